"""Translated kernels play the same episodes as the envs that they were read from."""

import gymnasium as gym
import pytest

from gym_compiled.translate import translate


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1"])
def test_gymnasiums_own_envs(name):
    env = gym.make(name)
    env.reset(seed=0)
    translation = translate(env)
    assert translation.mismatch(range(8)) is None
    assert translation.is_current()
