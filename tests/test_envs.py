"""What must hold for every env: Gymnasium's API, the vector env, rendering and bad input."""

import copy
import math

import gymnasium as gym
import numpy as np
import pytest
import toy_envs  # noqa: F401
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from gym_compiled.window import draw_circle, load_pygame, to_frame

RACES = [f"SimpleRace-{sensors}-v0" for sensors in ("standard", "extended", "full")]
POLES = [f"DoublePole-{task}-v0" for task in ("markov", "nonmarkov", "damping")]
VARIANTS = [
    *((id, {"discrete": discrete}) for id in RACES for discrete in (False, True)),
    *((id, {"random_start": True, "pole_increase": 2}) for id in POLES),
    (POLES[0], {}),
]


@pytest.mark.parametrize(("id", "arguments"), VARIANTS)
def test_both_checkers_are_silent(id, arguments):
    check_env(gym.make(id, **arguments).unwrapped)  # Warnings are errors in this suite.
    sb3_check_env(gym.make(id, **arguments))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(("id", "arguments"), VARIANTS[2:4] + VARIANTS[-2:])
def test_the_vector_env_equals_separate_envs(id, arguments, mode):
    arguments = arguments | {"max_episode_steps": 25}
    native = gym.make_vec(id, 35, autoreset_mode=mode, **arguments)
    separate = gym.make_vec(id, 35, "sync", vector_kwargs={"autoreset_mode": mode}, **arguments)
    assert np.array_equal(native.reset(seed=7)[0], separate.reset(seed=7)[0])
    native.action_space.seed(0)
    for _ in range(60):
        actions = native.action_space.sample()
        (*ours, our_info), (*theirs, their_info) = native.step(actions), separate.step(actions)
        assert all(map(np.array_equal, ours, theirs, strict=True))
        assert ours[0] in native.observation_space
        ended = ours[2] | ours[3]
        if ended.any() and mode is AutoresetMode.SAME_STEP:
            assert all(map(np.array_equal, our_info["final_obs"], their_info["final_obs"], strict=True))
        if ended.any() and mode is AutoresetMode.DISABLED:
            assert np.array_equal(*(env.reset(options={"reset_mask": ended})[0] for env in (native, separate)))


@pytest.mark.parametrize("id", [RACES[0], POLES[0]])
def test_a_copy_continues_the_same_episode_on_its_own(id):
    env = gym.make(id)
    env.reset(seed=1)
    action = np.full(env.action_space.shape, 0.5, np.float32)
    env.step(action)
    twin = copy.deepcopy(env)
    expected = [env.step(action)[0] for _ in range(3)]
    assert np.array_equal([twin.step(action)[0] for _ in range(3)], expected)


@pytest.mark.parametrize("id", [RACES[0], POLES[0]])
def test_rendering(id):
    env, window = gym.make(id, render_mode="rgb_array"), gym.make(id, render_mode="human")
    for each in (env, window):
        each.reset(seed=1)
    first = env.render()
    for each in (env, window):
        each.step(np.ones(env.action_space.shape, np.float32))
    assert first.dtype == np.uint8
    assert not np.array_equal(first, env.render())

    import pygame

    assert np.array_equal(pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1), env.render())
    window.close()
    lanes = gym.make_vec(id, 2, render_mode="rgb_array")
    lanes.reset(seed=0)
    assert np.array_equal(lanes.render()[1], first)


@pytest.mark.parametrize("id", [RACES[0], POLES[0]])
def test_drawing_needs_nothing_that_plain_pygame_lacks(id, monkeypatch):
    import pygame

    monkeypatch.delattr(pygame, "FRect", raising=False)
    monkeypatch.delattr(pygame.draw, "aacircle", raising=False)
    env = gym.make(id, render_mode="rgb_array")
    env.reset(seed=1)
    assert (env.render() == (0, 114, 178)).all(axis=-1).any()  # The agent's blue.


@pytest.mark.parametrize(("width", "area"), [(0, math.pi * 100), (2, math.pi * (100 - 64))])
def test_a_circle_has_its_area_and_its_centre(width, area):
    surface = load_pygame().Surface((40, 40))
    draw_circle(surface, (255, 255, 255), (15.3, 22.8), 10, width)
    ink = to_frame(surface)[..., 0] / 255
    assert ink.sum() == pytest.approx(area, rel=0.02)
    assert [np.average(range(40), weights=ink.sum(axis)) for axis in (0, 1)] == pytest.approx([15.3, 22.8], abs=0.05)


@pytest.mark.parametrize(
    ("discrete", "action", "message"),
    [
        (False, [1.0], r"shape \(2,\)"),
        (False, np.ones((1, 2)), r"shape \(2,\)"),
        (False, 1, r"shape \(2,\)"),
        (False, "ab", r"shape \(2,\)"),
        (False, np.array([0, math.nan], np.float32), "no NaN"),
        (True, 9, "from 0 to 8"),
        (True, -1, "from 0 to 8"),
        (True, 2.5, "whole numbers"),
        (True, [1, 2], r"shape \(\)"),
    ],
)
def test_a_bad_action_is_refused_and_changes_nothing(discrete, action, message):
    env = gym.make(RACES[0], discrete=discrete).unwrapped
    env.reset(seed=1)
    before = env.cars
    with pytest.raises(ValueError, match=message):
        env.step(action)
    assert np.array_equal(env.cars, before)


@pytest.mark.parametrize("actions", [np.zeros(2), np.zeros((3, 2)), [[0, 0], [0, math.inf]]])
def test_bad_vector_actions_are_refused(actions):
    lanes = gym.make_vec(RACES[0], 2)
    lanes.reset(seed=0)
    with pytest.raises(ValueError, match=r"invalid action(.|\n)*shape \(2, 2\)"):
        lanes.step(actions)


@pytest.mark.parametrize(
    ("id", "arguments", "options", "message"),
    [
        (RACES[0], {"opponent": "fast"}, None, "choose from competition, none, greedy, sensible, combined"),
        (RACES[0], {"discrete": "no"}, None, "True or False"),
        (RACES[0], {}, {"car": []}, "'cars', 'waypoints'"),
        (RACES[0], {}, {"cars": [[1, 2]]}, r"shape \(1, 7\) or \(2, 7\)"),
        (RACES[0], {"opponent": "none"}, {"cars": np.zeros((2, 7))}, "opponent is 'none'"),
        (POLES[0], {"pole_increase": 4}, None, "from 0 to 3"),
        (POLES[0], {}, {"state": [math.nan] * 6}, "finite numbers"),
    ],
)
def test_bad_arguments_and_options_name_the_choices(id, arguments, options, message):
    with pytest.raises(ValueError, match=message):
        gym.make(id, **arguments).reset(options=options)


def test_the_competition_cycles_through_its_scenarios():
    def race(opponent, seed, resets):
        env = gym.make(RACES[1], opponent=opponent)
        env.reset(seed=seed)
        for _ in range(resets):
            env.reset()
        return [env.step(np.array([1, 1], np.float32))[0] for _ in range(300)]

    for seed, resets in [(0, 0), (1, 0), (2, 0), (2**40, 0), (1, 1), (1, 2), (2, 4)]:
        opponent = ("none", "sensible", "combined")[(seed + resets) % 3]
        assert np.array_equal(race("competition", seed, resets), race(opponent, seed, resets))
    assert not np.array_equal(race("none", 0, 1), race("none", 1, 0))


def test_the_dead_zone_and_the_time_limit():
    env = gym.make(RACES[0], opponent="none")
    speeds = []
    for drive in (-0.31, -0.3, 0.3, 0.31, 50):
        env.reset(seed=0)
        speeds.append(env.step(np.array([drive, 0], np.float32))[0][1])
    assert speeds == pytest.approx([-0.2, 0, 0, 0.4, 0.4])
    ends = [env.step(np.array([1, 0], np.float32)) for _ in range(999)]
    assert [step[3] for step in ends] == [False] * 998 + [True]
    assert ends[-1][0] in env.observation_space  # Some 19,000 pixels out.


def test_the_full_observation_is_mirrored_as_declared():
    env, rng = gym.make(RACES[2], opponent="sensible"), np.random.default_rng(0)
    cars = np.column_stack([rng.uniform(0, 400, (2, 2)), rng.normal(size=(2, 4)), [0, 0]])
    waypoints = rng.uniform(30, 370, (2, 2))
    mirrored = {
        "cars": cars * [1, -1, 1, -1, -1, -1, 1] + [0, 400, 0, 0, 0, 0, 0],
        "waypoints": waypoints * [1, -1] + [0, 400],
    }
    one, other = (env.reset(seed=0, options=each)[0] for each in ({"cars": cars, "waypoints": waypoints}, mirrored))
    assert one * env.unwrapped.mirror.observation_signs == pytest.approx(other, abs=1e-5)
