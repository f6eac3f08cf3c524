"""What the Env and VectorEnv shells promise to someone who writes a kernel."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest

import gym_simplerace  # noqa: F401
import neuroevo
from gym_compiled import F32, LANES, Block, Kernel, KernelEnv, KernelVectorEnv
from gym_compiled.blocks import rows_from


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


def observe_three(walkers, observations):
    observations[0], observations[1], observations[2] = walkers.position, 1, 2


def observe_eight_in_a_loop(walkers, observations):
    for _ in range(8):
        observations[0] = walkers.position
        observations = rows_from(observations, 1)


def observe_one_hot(walkers, observations):
    observations[0] = observations[1] = 0
    for lane in range(LANES):
        observations[int(walkers[lane].position), lane] = 1


def step_with_three_when_far(walkers, actions, outcome):
    walkers.position += actions[0]
    for lane in walkers.position > 1.5:
        walkers[lane].position += actions[2, lane]


@pytest.mark.parametrize(
    ("observe", "size", "message"),
    [
        (observe_three, 2, "writes 3 rows, but the observation space has 2 "),
        (observe_eight_in_a_loop, 2, "writes 8 rows, but the observation space has 2 "),
        (observe, 2, "writes 1 row, but the observation space has 2 "),
    ],
)
def test_a_kernel_that_does_not_fit_its_observation_space_is_refused(observe, size, message):
    replaced = walk()
    replaced.reset(seed=0)
    replaced.kernel = dataclasses.replace(replaced.kernel, observe=observe)
    replaced.observation_space = gym.spaces.Box(-1, 1, (size,))
    for use in (
        walk(size, observe=observe).reset,
        KernelVectorEnv(walk(size, observe=observe), 40).reset,
        lambda: neuroevo.HillClimber(gym.wrappers.TimeLimit(walk(size, observe=observe), 5)).learn(100),
        replaced.entry_points,
        replaced.reset,
    ):
        with pytest.raises(ValueError, match=message):
            use()


@pytest.mark.parametrize(("action", "message"), [(1, "writes 3 rows"), (-2, "writes row -1")])
def test_a_row_that_depends_on_the_state_is_refused_once_it_is_outside(action, message):
    env = walk(2, observe=observe_one_hot)
    assert env.reset(seed=0)[0].tolist() == [1, 0]
    assert env.step([1])[0].tolist() == [0, 1]
    with pytest.raises(ValueError, match=message):
        env.step([action])


def test_an_action_row_that_is_rarely_read_is_refused():
    env = walk(step=step_with_three_when_far)
    env.reset(seed=0)
    env.step([1])
    with pytest.raises(ValueError, match="step reads 3 rows, but the action space has 1 "):
        env.step([1])


def test_a_replaced_kernel_is_stepped_from_the_next_reset():
    env = walk(2, observe=observe_one_hot)
    env.reset(seed=0)
    env.kernel = dataclasses.replace(env.kernel, observe=observe)
    env.observation_space = gym.spaces.Box(-9, 9, (1,))
    assert env.reset(seed=7)[0].tolist() == [7]


RACE = "SimpleRace-full-v0"


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make(RACE),
        lambda: gym.make_vec(RACE, 3),
        lambda: gym.make(RACE).unwrapped.against(None),
    ],
)
def test_unseeded_resets_follow_an_assigned_generator_until_the_next_seed(make):
    def starts(seed, generator):
        env = make()
        seeded = [env.reset(seed=seed)[0], env.reset()[0]]
        env.np_random = np.random.default_rng(generator)
        following = np.array([env.reset()[0] for _ in range(2)])
        assert np.array_equal([env.reset(seed=seed)[0], env.reset()[0]], seeded)
        return following

    assert np.array_equal(starts(1, generator=5), starts(2, generator=5))
    assert not np.array_equal(starts(1, generator=5), starts(1, generator=6))
    assert not np.array_equal(*starts(1, generator=5))
