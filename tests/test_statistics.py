"""The statistics, on results made up for the purpose."""

import dataclasses
import math

import numpy as np
import pytest
from scipy import stats

from neuroevo.agents.budget import Budget
from neuroevo.experiments.records import Definition, Failure, Point, Run
from neuroevo.experiments.statistics import AgentSummary, EnvSummary, estimate, probability_of_improvement, welch

DEFINITION = Definition(
    env="env", agent="", env_id=None, env_args={}, agent_name="hill", settings={},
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


def test_a_winner_needs_welchs_test_and_the_probability_of_improvement():
    # One disaster leaves the means too uncertain, though every run of a beats every run of b.
    unsure = EnvSummary("env", [agent("a", HIGH), agent("b", [9, 9, 9, 9, -1000])], [])
    [contrast] = unsure.contrasts
    assert (contrast.improvement.low, contrast.p_value > 0.3, unsure.winner) == (1, True, None)
    # A few high runs carry the mean, though a run of a beats a run of b less than half the time.
    lucky = EnvSummary("env", [agent("a", [100] * 8 + [0] * 12), agent("b", [1] * 20)], [])
    [contrast] = lucky.contrasts
    assert (lucky.leader.label, contrast.p_value < 0.01, lucky.winner) == ("a", True, None)
    assert contrast.improvement.value == pytest.approx(0.4)


def test_a_winner_needs_rivals_and_must_beat_them_all():
    assert EnvSummary("env", [agent("a", HIGH)], []).winner is None
    assert EnvSummary("env", [agent("a", HIGH), agent("b", LOW), agent("c", [9, 10, 11, 12, 14])], []).winner is None


def test_runs_that_never_vary_differ_if_their_values_do():
    assert [welch(np.full(5, 2.0), np.full(5, other)) for other in (2.0, 3.0)] == [1, 0]


def test_an_interval_is_for_95_percent():
    values = stats.norm.ppf(np.linspace(0.005, 0.995, 100))  # Their mean has a standard error of 0.1.
    assert tuple(estimate(np.mean, values)) == pytest.approx((0, -0.196, 0.196), abs=0.015)


def changed(summary, **changes):
    return AgentSummary([dataclasses.replace(run, **changes) for run in summary.runs])


@pytest.mark.parametrize(("unit", "is_fair"), [("seconds", False), ("timesteps", True)])
def test_timed_runs_on_different_hardware_have_no_winner(unit, is_fair):
    agents = [
        changed(agent(cpu, scores, budget=Budget(unit, 1000)), machine={"cpu": cpu})
        for cpu, scores in (("fast", HIGH), ("slow", LOW))
    ]
    assert (EnvSummary("env", agents, []).winner is not None) == is_fair


def test_solving_in_few_generations_is_not_too_small_a_budget():
    quick = agent("a", HIGH, generations=2, until_solved=True)
    assert EnvSummary("env", [changed(quick, solved_at=2)], []).objections == []
    assert "too small" in EnvSummary("env", [quick], []).objections[0]
