"""The race against recordings of the 2007 competition's simulator."""

import csv
import math
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import gym_simplerace

DATA = Path(__file__).parent / "data"
CAR = ("x", "y", "vx", "vy", "heading", "spin", "hit")
SENSORS = (
    "speed", "w1_angle", "w1_distance", "w2_angle", "w2_distance", "other_angle", "other_distance",
)  # fmt: skip


def rows(name):
    with (DATA / name).open() as file:
        return list(csv.DictReader(file))


def cars(row, prefix=""):
    present = "ab" if row["b_x"] else "a"
    return np.array([[float(row[f"{prefix}{car}_{name}"]) for name in CAR] for car in present])


def error(ours, recorded, angles):
    difference = np.asarray(ours, float) - recorded
    difference[..., angles] = (difference[..., angles] + math.pi) % math.tau - math.pi
    return np.abs(difference).max()


@pytest.mark.parametrize("discrete", [False, True])
def test_every_recorded_transition(discrete):
    transitions = rows("race_steps.csv")
    envs = {
        name: gym.make("SimpleRace-extended-v0", opponent=name, discrete=discrete)
        for name in {row["opponent"] for row in transitions}
    }
    assert len(transitions) == 1233
    for line, row in enumerate(transitions, start=2):
        env, before = envs[row["opponent"]], cars(row)
        waypoints = np.array([[float(row[f"w{n}_{axis}"]) for axis in "xy"] for n in (1, 2)])
        observation, _ = env.reset(seed=line, options={"cars": before, "waypoints": waypoints})
        other = before[1, :2] if len(before) == 2 else (0, 0)
        expected = [1, *(float(row[name]) for name in SENSORS), *before[0, 4:6]]
        expected += [float(row["other_speed"]), *before[0, :2], *other, *waypoints[0]]
        assert error(observation, expected, [2, 4, 6, 8]) < 1e-3, line

        number = int(row["a_action"])
        action = number if discrete else np.array(divmod(number, 3), np.float32) - 1
        _, reward, *_ = env.step(action)
        after = cars(row, "next_")
        assert error(env.unwrapped.cars, after, [4]) < 1e-3, line

        scored = [int(row["a_scored"]), int(row["b_scored"])][: len(after)]
        outcomes = [env.unwrapped.scores.tolist()]
        assert reward == outcomes[0][0]
        gaps = np.linalg.norm(after[:, None, :2] - waypoints, axis=2)
        if (gaps.min(axis=1) <= 20).sum() == 2:  # The unrecorded coin matters: see both its sides.
            for seed in range(8):
                env.reset(seed=seed, options={"cars": before, "waypoints": waypoints})
                env.step(action)
                outcomes.append(env.unwrapped.scores.tolist())
        assert scored in outcomes, line


@pytest.mark.parametrize("row", rows("race_scores.csv"), ids=lambda row: f"{row['driver']}-{row['opponent']}")
def test_driver_scores_and_collisions(row):
    races, rng = 1024, np.random.default_rng(0)
    env = gym.make_vec("SimpleRace-full-v0", races, opponent=row["opponent"], discrete=True)
    driver = None if row["driver"] == "random" else gym_simplerace.driver(row["driver"], discrete=True)
    names = env.env.observation_names
    observations, _ = env.reset(seed=0)
    totals = np.zeros((3, races))
    for _ in range(1000):
        actions = driver.predict(observations)[0] if driver else rng.integers(9, size=races)
        observations, rewards, *_ = env.step(actions)
        totals += [rewards, *observations[:, [names.index("other scored"), names.index("collided")]].T]

    for ours, prefix in zip(totals, ("", "opponent_", "collision_steps_"), strict=True):
        standard_error = math.sqrt(ours.var() / races + float(row[f"{prefix}sd"]) ** 2 / 4000)
        assert abs(ours.mean() - float(row[f"{prefix}mean"])) <= 4 * standard_error, prefix
