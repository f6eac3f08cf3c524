"""The double pole against recordings of the Shark library's, and against its own formulas."""

import csv
import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import play

import neuroevo

FIELDS = ("x", "x_dot", "theta1", "theta1_dot", "theta2", "theta2_dot")
DAMPING = "DoublePole-damping-v0"


def rows(name):
    with (Path(__file__).parent / "data" / name).open() as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


def start(row):
    env = gym.make("DoublePole-markov-v0", pole_increase=round(row["short_half_length"] / 0.05 - 1, 9))
    env.reset(options={"state": [row[name] for name in FIELDS]})
    return env


def test_every_recorded_transition():
    transitions = rows("pole_steps.csv")
    assert len(transitions) == 600
    for row in transitions:
        env = start(row)
        env.step(np.array([row["force"] / 10]))
        assert env.unwrapped.state == pytest.approx([row[f"next_{name}"] for name in FIELDS], abs=1e-9, rel=0)


def test_recorded_trajectories_fail_at_the_same_step():
    for _, steps in itertools.groupby(rows("pole_trajectories.csv"), lambda row: row["trajectory"]):
        steps = list(steps)
        env = start(steps[0])
        outcomes = [env.step(np.array([row["force"] / 10]))[1:3] for row in steps]
        assert outcomes == [(1 - row["failed"], row["failed"]) for row in steps]


@pytest.mark.parametrize(("field", "limit"), [(0, 2.4), (2, 0.628329), (4, 0.628329)])
@pytest.mark.parametrize("side", [-1, 1])
def test_each_limit(field, limit, side):
    env, outcomes = gym.make("DoublePole-markov-v0"), set()
    for value in np.linspace(limit - 0.06, limit + 0.01, 50):
        env.reset(options={"state": np.eye(6)[field] * side * value})
        terminated = env.step(np.zeros(1, np.float32))[2]
        assert terminated == (abs(env.unwrapped.state[field]) > limit)
        outcomes.add(terminated)
    assert outcomes == {False, True}


def test_observations_clipping_and_starts():
    state = np.array([1.2, 0.4, 0.13, -0.6, -0.26, 0.8])
    markov, hidden = (gym.make("DoublePole-markov-v0"), gym.make("DoublePole-nonmarkov-v0", random_start=True))
    assert markov.reset(options={"state": state})[0] == pytest.approx([0.25, 0.2, 0.25, -0.3, -0.5, 0.4])
    assert hidden.reset(options={"state": state})[0] == pytest.approx([0.25, 0.25, -0.5])
    markov.step(np.array([7.0]))
    hidden.step(np.array([1.0]))
    assert markov.unwrapped.state.tolist() == hidden.unwrapped.state.tolist()

    markov.reset(seed=3)
    assert markov.unwrapped.state.tolist() == [0, 0, 0.07, 0, 0, 0]
    starts = [hidden.reset(seed=seed) and hidden.unwrapped.state for seed in range(500)]
    span = 0.9 * np.array([2.16, 1.35, 0.06283152, 0.15009752, 0, 0])
    assert np.max(starts, 0) == pytest.approx(span, rel=0.03)
    assert np.min(starts, 0) == pytest.approx(-span, rel=0.03)


@pytest.fixture(scope="module")
def solved():
    return neuroevo.CMAES(DAMPING, seed=0).learn(evaluations=50_000)


@pytest.mark.parametrize(
    ("limit", "let_go_at"),
    [(1, 9), (100, 999), (101, 999), (350, 999), (1000, 20), (1000, 300), (1000, 9999), (1500, 1200)],
)
def test_the_damping_return_is_gruaus_fitness(solved, limit, let_go_at):
    env = gym.make(DAMPING, max_episode_steps=limit)
    observation, _ = env.reset()
    total, memory, within_limits = 0.0, None, []
    for step in range(limit):
        action, memory = solved.predict(observation, memory)
        observation, reward, terminated, *_ = env.step(action * (step < let_go_at))
        total += reward
        if terminated:
            break
        within_limits.append(env.unwrapped.state)
    assert terminated == (let_go_at < limit)
    scored = np.array(within_limits[:1000])
    calm = 0.75 / np.abs(scored[-100:, :4]).sum() if len(scored) > 100 else 0
    assert total == pytest.approx(0.1 * len(scored) / 1000 + 0.9 * calm, rel=1e-9)


def test_a_solved_controller_passes_again_after_loading_through_the_ordinary_env(solved, tmp_path):
    assert solved.solved
    assert solved.stopped_by == "solved"
    assert solved.status.test_timesteps > 300_000
    solved.save(tmp_path / "agent.npz")
    agent = neuroevo.load(tmp_path / "agent.npz")
    assert agent.solved
    assert agent.learn(evaluations=100).num_evaluations == solved.num_evaluations

    assert play(agent, gym.make("DoublePole-nonmarkov-v0", max_episode_steps=100_000), 0) == 100_000
    env, scales = (gym.make("DoublePole-nonmarkov-v0"), np.array([2.16, 1.35, 0.06283152, 0.15009752]))
    grid = itertools.product([-0.9, -0.5, 0, 0.5, 0.9], repeat=4)
    passes = sum(play(agent, env, 0, {"state": [*(scales * levels), 0, 0]}) == 1000 for levels in grid)
    assert passes >= 200
    assert [verdict.passes for verdict in neuroevo.run_success_tests(agent)] == [1, passes]


def test_success_tests_agree_on_wrapped_envs_and_for_foreign_policies(solved):
    class Foreign:
        def __init__(self, predicts_batches):
            self.predicts_batches, self.predict = predicts_batches, solved.policy.predict

    def shortened(env):
        first, second = env.unwrapped.success_tests
        env.unwrapped.success_tests = [
            type(first)(**vars(first) | {"steps": 1500}),
            type(second)(**vars(second) | {"starts": second.starts[::32], "passes_needed": 1}),
        ]
        return env

    expected = neuroevo.run_success_tests(solved, shortened(gym.make(DAMPING)))
    assert expected[0].steps_taken == 1500
    assert 0 < expected[1].passes < 20
    for agent, wrap in itertools.product([solved, Foreign(True), Foreign(False)], [lambda env: env, gym.Wrapper]):
        assert neuroevo.run_success_tests(agent, wrap(shortened(gym.make(DAMPING)))) == expected


def test_solved_is_earned_again_on_a_longer_pole(solved, tmp_path):
    solved.save(tmp_path / "agent.npz")
    agent = neuroevo.load(tmp_path / "agent.npz", env=gym.make(DAMPING, pole_increase=3))
    assert not agent.learn(evaluations=50_000, callback=lambda _: False).solved


def test_only_the_damping_task_stops_by_default():
    agent = neuroevo.CMAES("DoublePole-markov-v0", seed=0).learn(evaluations=3000)
    assert (agent.status.fitness, agent.solved, agent.status.test_timesteps) == (1000, False, 0)
