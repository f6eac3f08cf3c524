"""What the Env and VectorEnv shells promise to someone who writes a kernel."""

import gymnasium as gym
import numpy as np

from gym_compiled import F32, Block, Kernel, KernelEnv, KernelVectorEnv


class Walker(Block):
    position: F32


def reset(walkers, lane, seed, episode, setup):
    walkers[lane].position = seed % 1000


def observe(walkers, observations):
    observations[0] = walkers.position


def step(walkers, actions, outcome):
    walkers.position += actions[0]
    outcome.truncated = walkers.position >= 3


def walk(observed=1, acted=1, **parts):
    parts = {"reset": reset, "observe": observe, "step": step} | parts
    kernel = Kernel(state=Walker, setup=np.dtype([("unused", np.float64)]), **parts)
    return KernelEnv(kernel, gym.spaces.Box(-1e4, 1e4, (observed,)), gym.spaces.Box(-1, 1, (acted,)))


def test_a_kernel_can_truncate():
    env = walk()
    env.reset(seed=0)
    assert [env.step([1])[2:4] for _ in range(3)] == [(False, False), (False, False), (False, True)]

    lanes = KernelVectorEnv(env, 3, max_episode_steps=2)
    lanes.reset(seed=0)
    assert lanes.step(np.ones((3, 1)))[3].tolist() == [False, False, True]
    observations, _, terminated, truncated, _ = lanes.step(np.ones((3, 1)))
    assert observations.ravel().tolist() == [2, 3, 2]  # The last lane has restarted.
    assert truncated.tolist() == [True, True, False]
    assert not terminated.any()
