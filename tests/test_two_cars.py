"""The two-car race."""

import gymnasium as gym
import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test
from toy_envs import play

import gym_simplerace


@pytest.mark.parametrize(("sensors", "discrete"), [("standard", False), ("extended", True), ("full", False)])
def test_pettingzoos_api_and_seed_tests(sensors, discrete):
    def make():
        return gym_simplerace.parallel_env(sensors=sensors, discrete=discrete, max_cycles=60)

    parallel_api_test(make(), num_cycles=100)
    parallel_seed_test(make)


@pytest.mark.parametrize("discrete", [False, True])
def test_a_driver_in_the_second_seat_gives_the_one_car_envs_race(discrete):
    first, second = (gym_simplerace.driver(name, discrete=discrete) for name in ("greedy", "sensible"))
    single = gym.make("SimpleRace-full-v0", opponent="sensible", discrete=discrete)
    both, scores = gym_simplerace.parallel_env(discrete=discrete), np.zeros(2)
    observations, _ = both.reset(seed=3)
    single.reset(seed=3)
    while both.agents:
        actions = {"car_0": first.predict(observations["car_0"])[0], "car_1": second.predict(observations["car_1"])[0]}
        observations, rewards, _, truncated, _ = both.step(actions)
        observation, reward, _, over, _ = single.step(actions["car_0"])
        assert (observation.tolist(), reward, over) == (
            observations["car_0"].tolist(),
            rewards["car_0"],
            truncated["car_1"],
        )
        scores += list(rewards.values())
    assert scores.tolist() == single.unwrapped.scores.tolist()
    assert scores.min() > 3
    assert play(first, gym.wrappers.TimeLimit(single.unwrapped.against(second), 1000), 3) == scores[0]


def test_bad_input():
    env = gym_simplerace.parallel_env(discrete=True)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="each of"):
        env.step({"car_0": 1})
    with pytest.raises(ValueError, match="from 0 to 8"):
        env.step({"car_0": 1, "car_1": 9})
    with pytest.raises(ValueError, match="greedy, sensible, combined"):
        gym_simplerace.driver("fast")
    with pytest.raises(ValueError, match="SimpleRace-full-v0"):
        gym_simplerace.driver("greedy").predict(np.zeros(8))
