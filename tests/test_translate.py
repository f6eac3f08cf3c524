"""Translated kernels play the same episodes as the envs that they were read from."""

import gymnasium as gym
import numpy as np
import pytest
import translate_envs
from gymnasium import wrappers
from translate_programs import random_env
from translate_tools import assert_same, play_both, small_env

import gym_polebalance  # noqa: F401
from gym_compiled.batch import advance
from gym_compiled.translate import translate


@pytest.mark.parametrize("name", ["CartPole-v1", "Acrobot-v1", "MountainCarContinuous-v0", "FrozenLake-v1"])
def test_gymnasiums_own_envs(name):
    assert_same(gym.make(name), tolerance=1e-6)


@pytest.mark.parametrize("name", ["GridWorld", "Coins", "Lander", "Trading", "Noughts", "Maze"])
def test_envs_in_many_styles(name):
    assert_same(getattr(translate_envs, name)())


@pytest.mark.parametrize("seed", [1, 2])
def test_random_programs_give_the_same_bits(seed):
    flagged, _ = play_both(random_env(seed), steps=5, tolerance=0)
    assert flagged.mean() < 0.5


def test_an_object_with_two_names_is_changed_under_both():
    reset = "self.all = rng.random(4); self.tail, self.lists = self.all[2:], [[0]] * 2"
    step = "self.tail += action; self.all[3] *= 2; self.lists[0][0] += 1\nreturn self.all, self.tail, self.lists"
    assert_same(small_env(step, reset), steps=4, tolerance=0)


def test_adding_an_array_to_a_list_makes_a_new_array():
    assert_same(small_env("at = old = [1, 2]\nat += np.array([action, 1])\nreturn at, old"), steps=1, tolerance=0)


def test_objects_come_and_go_from_a_list_while_they_are_changed_in_place():
    step = """
        self.pipes.append({"x": 1.0})
        for pipe in self.pipes:
            pipe["x"] -= action / 4
        if len(self.pipes) > 3 or self.pipes[0]["x"] < 0:
            self.pipes.pop(0)
        return len(self.pipes), sum(pipe["x"] for pipe in self.pipes)
    """
    assert_same(small_env(step, "self.pipes = []"), steps=8, tolerance=0)


def test_a_dictionary_gains_keys_that_depend_on_the_episode():
    step = (
        "self.visits[action, 1] = self.visits.get((action, 1), 0) + 1\nreturn len(self.visits), (0, 1) in self.visits"
    )
    assert_same(small_env(step, "self.visits.clear()", "self.visits = {}"), steps=6, tolerance=0)


def test_copies_are_not_views_and_zip_draws_only_what_it_takes():
    step = """
        starts = np.zeros((3, 2))
        place, part = rng.choice(starts), starts.flat[1:]
        place += 1
        part += 2
        return starts, list(zip(range(2), (rng.random() for _ in range(5)))), rng.random()
    """
    assert_same(small_env(step), steps=2, tolerance=0)


def test_a_history_that_is_read_only_at_its_end_has_no_limit_and_a_deck_runs_down():
    step = """
        if action:
            self.history.append(rng.random())
            self.log.append({"cost": action})
        info = {"total": sum(row["cost"] for row in self.log)}
        change = self.history[-1] - self.history[-2] if len(self.history) >= 2 else 0.0
        return len(self.history), change, sum(self.history[-3:]), self.deck.pop() if self.deck else -1
    """
    env = small_env(step, "self.history, self.log, self.deck = [], [], list(range(40))")
    assert_same(env, steps=120, lanes=4, tolerance=1e-12)


def test_values_are_dealt_through_a_mask_and_a_defaultdict_fills_up():
    step = """
        again = self.dice < 2 * action
        self.dice[again] = rng.integers(1, 7, again.sum())
        for name, die in zip("ab", self.dice):
            self.totals[name] += die
        self.turns.rotate(action)
        return self.dice, max(self.totals.values()), self.turns[0]
    """
    reset = """
        self.dice, self.totals = np.ones(3, int), collections.defaultdict(int)
        self.turns = collections.deque([1, 2, 3])
    """
    assert_same(small_env(step, reset), steps=4, tolerance=0)


def test_dataclasses_are_ordered_by_the_fields_that_compare():
    job = "@dataclasses.dataclass(order=True)\nclass Job:\n due: int\n size: int = dataclasses.field(compare=False)\n"
    step = "return min(Job(2, 9), Job(action, 1)).size, Job(action, 0) >= Job(2, 1)"
    assert_same(small_env(step, before=job), steps=1, tolerance=0)


def test_keys_that_depend_on_the_episode_keep_their_order_and_a_short_loop_may_fill_a_list():
    reset = "self.food = {(int(rng.integers(4)), 0): worth for worth in (1, 2, 3)}; self.visits = collections.Counter()"
    step = """
        eaten = self.food.pop((action, 0), 0)
        self.visits[action] += 1
        (count,) = {dict(self.visits).get(1, 0)}
        row, merged, at = list(self.food.values()), [], 0
        while at < len(row):
            merged.append(row[at])
            at += 2 if row[at] > 1 else 1
        return eaten, next(iter(self.food), (9, 9)), len(merged), sum(merged), self.visits[2], count
    """
    assert_same(small_env(step, reset), steps=3, tolerance=0)


def test_a_length_whose_square_overflows_is_flagged():
    flagged, _ = play_both(small_env("return np.hypot(1e200 * (rng.random() < 0.5), 1)"), steps=1)
    assert 0 < flagged.sum() < len(flagged)


def test_only_the_episodes_that_meet_what_cannot_be_translated_are_flagged():
    step = """
        number = rng.integers(12)
        if number == 0:
            print("rare")
        root, large = math.sqrt(number - 3 * (number == 2)), (2**62 + int(number)) + (2**62 - 11)
        return 1 / int(number - 1), root, large % 7, [1][int(number == 3)]
    """
    flagged, _ = play_both(small_env(step), steps=1, lanes=64)
    first_draws = np.array([np.random.default_rng(seed).integers(12) for seed in range(64)])
    # Printing, division by zero, a domain error, an index out of range, and a sum beyond 64 bits.
    assert set(first_draws) >= {0, 1, 2, 3, 10, 11}
    assert (flagged == np.isin(first_draws, [0, 1, 2, 3, 11])).all()


def test_wrappers_over_python_with_a_time_limit_that_they_see():
    env = wrappers.RescaleAction(gym.make("Pendulum-v1", max_episode_steps=7), np.float32(-1), np.float32(1))
    env = wrappers.FrameStackObservation(wrappers.TimeAwareObservation(wrappers.ClipAction(env)), 3)
    env = wrappers.TransformReward(wrappers.FlattenObservation(env), lambda reward: reward / 3)
    env = wrappers.TimeLimit(wrappers.ClipReward(env, -2, 0), 50)
    assert_same(env, tolerance=1e-6)
    assert translate(env).time_limit == 50


class Repeated(gym.Wrapper):
    def step(self, action):
        assert self.action_space.contains(action)
        total = self.np_random.random()
        for _ in range(2):
            observation, reward, terminated, truncated, info = self.env.step(action / 20)
            total += reward - abs(self.unwrapped.state[0])
            if terminated or truncated:
                break
        return observation[:3], total, terminated, truncated, info


def test_a_wrapper_over_a_kernel_that_reads_its_fields_and_skips_frames():
    env = Repeated(gym.make("DoublePole-nonmarkov-v0", random_start=True))
    assert_same(env, steps=30, tolerance=0)


def test_observe_gives_one_hot_rows_less_the_origin():
    space = gym.spaces.Dict(a=gym.spaces.Discrete(3, start=5), b=gym.spaces.Box(0, 2e9, (), np.float64))
    env = wrappers.TransformObservation(small_env("return 0"), lambda _: {"a": 6, "b": 1e9 + 0.25}, space)
    batch = translate(env, origin=[0, 0.5, 0, 1e9]).batch(1, None)
    batch.restart(np.ones(1, bool))
    advance(batch.address, False)
    assert batch.observations.tolist() == [[0, 0.5, 0, 0.25]]
