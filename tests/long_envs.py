"""Envs that stop a run part-way. A module of their own, so that workers import little."""

import ctypes
import os
import time

import gymnasium as gym
from toy_envs import Steer


class Stuck(Steer):
    """Hangs in training, whose seeds are large, or else in scoring's second episode."""

    def __init__(self, how):
        super().__init__()
        self.how = how

    def reset(self, *, seed=None, options=None):
        self.episode_seed = seed
        return super().reset(seed=seed)

    def step(self, action):
        is_in_a_run = os.getpid() != int(os.environ["TEST_PROCESS"])
        if is_in_a_run and self.how == "C" and self.episode_seed >= 2**30:
            ctypes.PyDLL(None).sleep(600)  # This keeps the GIL.
        if is_in_a_run and self.how == "sleep" and self.episode_seed == 1:
            time.sleep(600)
        return super().step(action)


gym.register("Stuck-v0", Stuck, max_episode_steps=8)
