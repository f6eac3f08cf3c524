"""Giving your env a kernel: the boat of own_env.py, stepped 32 at a time in compiled code."""

import gymnasium as gym
import numpy as np

import neuroevo
from gym_compiled import F32, U64, Block, Kernel, KernelEnv, seed_stream, uniform, vector_entry_point

SETUP = np.dtype([("farthest_start", np.float64)])


class Boat(Block):
    position: F32
    speed: F32
    stream: U64  # For random numbers.


def reset(boats, lane, seed, episode, setup):
    boat = boats[lane]  # One lane, whose fields are plain numbers.
    seed_stream(boat, seed, episode)
    boat.position = uniform(boat, -setup.farthest_start, setup.farthest_start)
    boat.speed = 0


def observe(boats, observations):
    observations[0], observations[1] = boats.position, boats.speed  # All lanes at once.


def step(boats, actions, outcome):
    boats.speed += actions[0]
    boats.position += boats.speed
    outcome.reward = -abs(boats.position) / 50


class Docking(KernelEnv):
    def __init__(self, farthest_start=50.0):
        self.farthest_start = farthest_start
        kernel = Kernel(state=Boat, setup=SETUP, reset=reset, observe=observe, step=step)
        super().__init__(kernel, gym.spaces.Box(-1e4, 1e4, (2,)), gym.spaces.Discrete(3, start=-1))

    def setup(self, options):
        return np.array((self.farthest_start,), SETUP)


gym.register("FastDocking-v0", Docking, max_episode_steps=30, vector_entry_point=vector_entry_point(Docking))

agent = neuroevo.CMAES("FastDocking-v0", seed=0, hidden=4, episodes=32).learn(total_timesteps=5_000_000)
print(f"Mean return: {neuroevo.evaluate(agent).mean():.1f}")
print(f"Million steps a second: {agent.num_timesteps / agent.status.seconds / 1e6:.0f}")
