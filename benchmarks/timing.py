"""What the speed benchmarks share. It must also import in the peers' environment."""

import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

Work = Callable[[], float]
"""Does some work, and returns how much."""


def rate(work: Work) -> float:
    started = time.perf_counter()
    return work() / (time.perf_counter() - started)


def stepping(env: gym.Env[Any, Any], actions: list[Any], steps: int = 100_000) -> Work:
    """Step an env with two actions in turn, and reset it when an episode ends."""

    def work() -> float:
        env.reset(seed=0)
        for index in range(steps):
            _, _, terminated, truncated, _ = env.step(actions[index & 1])
            if terminated or truncated:
                env.reset()
        return steps

    return work


def yardstick() -> Work:
    """Y is the rate of this."""
    return stepping(gym.make("CartPole-v1"), [0, 1])


def vector_stepping(env: Any, count: int, space: gym.Space[Any]) -> Work:
    space.seed(0)
    actions = [np.array([space.sample() for _ in range(count)]) for _ in range(8)]
    calls = min(5000, 1_000_000 // count)
    env.reset()

    def work() -> float:
        for index in range(calls):
            env.step(actions[index & 7])
        return calls * count

    return work


def repeating(call: Callable[[], object], times: int) -> Work:
    def work() -> float:
        for _ in range(times):
            call()
        return times

    return work
