"""The statistics, on results made up for the purpose."""

import dataclasses
import math

import numpy as np
import pytest
from scipy import stats

from neuroevo.agents.budget import Budget
from neuroevo.experiments.records import Definition, Failure, Point, Run
from neuroevo.experiments.statistics import AgentSummary, EnvSummary, probability_of_improvement

DEFINITION = Definition(
    env="env", agent="", env_id=None, env_args={}, env_behaviour=None, agent_name="hill", settings={},
    budget=Budget("timesteps", 1000), episodes=1, points=1, until_solved=False,
)  # fmt: skip


def point(timesteps, score, generation=10):
    return Point(generation=generation, evaluations=0, timesteps=timesteps, seconds=timesteps / 100, score=score)


def agent(label, scores, generations=10, **changes):
    definition = dataclasses.replace(DEFINITION, agent=label, **changes)
    curves = [[point(0, 0), point(100, score / 2), point(900, score, generations)] for score in scores]
    return AgentSummary([Run(definition=definition, seed=seed, curve=curve) for seed, curve in enumerate(curves)])


def test_the_interquartile_mean_and_its_interval():
    value, low, high = agent("a", [-100, 1, 2, 3, 4, 5, 6, 1000]).score
    assert low < value == 3.5 < high
    assert tuple(agent("a", [7] * 5).score) == (7, 7, 7)
    assert math.isnan(agent("a", [7]).score.low)


def test_the_probability_of_improvement_and_welchs_test():
    one, other = np.array([1.0, 3, 3, 9, 7]), np.array([3.0, 2, 0])
    pairs = np.mean([(a > b) + (a == b) / 2 for a in one for b in other])
    assert probability_of_improvement(one, other) == pytest.approx(pairs)
    [contrast] = EnvSummary("env", [agent("b", other), agent("a", one)], []).contrasts
    assert contrast.p_value == stats.ttest_ind(one, other, equal_var=False).pvalue


HIGH, LOW = [10, 11, 12, 13, 14], [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("rival", "failures", "note"),
    [
        (agent("b", LOW), [], "Winner: a"),
        (agent("b", [9, 10, 11, 12, 14]), [], "not significantly"),
        (agent("b", HIGH), [], "not significantly"),
        (agent("b", LOW[:4]), [], "Too few seeds"),
        (agent("b", LOW, generations=9), [], "b finished under 10 generations"),
        (agent("b", LOW, budget=Budget("timesteps", 999)), [], "unequal"),
        (agent("b", LOW), [Failure(DEFINITION, 9, "")], "failed"),
    ],
)
def test_a_winner_is_named_only_when_earned(rival, failures, note):
    env = EnvSummary("env", [agent("a", HIGH), rival], failures)
    assert note in " ".join(env.notes)
    assert (env.winner is not None) == note.startswith("Winner")


def test_curves_and_thresholds_never_look_ahead():
    runs = agent("a", [8, 20, 4])
    assert runs.curve("timesteps", np.array([99, 100, 899, 900, 5000]))[:, 0].tolist() == [0, 4, 4, 8, 8]
    assert tuple(runs.reaching(8)) == (2, 9, 900)
    assert tuple(runs.reaching(10)) == (1, math.inf, math.inf)


def test_an_unsolved_run_costs_its_whole_budget_and_cheaper_leads():
    def solving(label, solved_at):
        runs = agent(label, HIGH, until_solved=True).runs
        return AgentSummary([dataclasses.replace(run, solved_at=at) for run, at in zip(runs, solved_at, strict=True)])

    slow, fast = solving("slow", [2, 2, 2, None, None]), solving("fast", [1] * 5)
    assert (slow.solved, slow.cost.value) == (3, 940)
    assert EnvSummary("env", [slow, fast], []).winner is fast
