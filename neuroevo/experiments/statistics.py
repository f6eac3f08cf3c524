"""What runs show: interquartile means, their intervals, and whether one agent beat another."""

import functools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from neuroevo.experiments.defaults import notes_on_settings
from neuroevo.experiments.imported import BUDGET_TOLERANCE, is_near
from neuroevo.experiments.records import Definition, Failure, Point, Reference, Run

Values = NDArray[np.float64]

MIN_SEEDS = 5
MIN_GENERATIONS = 10
SIGNIFICANCE = 0.05
_RESAMPLES = 2000


class Estimate(NamedTuple):
    """A value with its 95% percentile bootstrap interval over runs, which is NaN for a single run."""

    value: Any
    low: Any
    high: Any


def interquartile_mean(values: Values, axis: int = -1) -> Any:
    return stats.trim_mean(values, 0.25, axis=axis)


def estimate(statistic: Any, *samples: Values) -> Estimate:
    """Runs lie along each sample's last axis."""
    value = statistic(*samples, axis=-1)
    if min(sample.shape[-1] for sample in samples) < 2:
        return Estimate(value, value * math.nan, value * math.nan)
    # The default method gives NaN when all runs tie.
    result = stats.bootstrap(samples, statistic, n_resamples=_RESAMPLES, batch=250, axis=-1, method="percentile", rng=0)
    return Estimate(value, *result.confidence_interval)


def reference_score(reference: Reference) -> Estimate:
    """Its mean return, with Student's 95% interval over episodes."""
    returns = np.array(reference.returns)
    margin = stats.t.ppf(0.975, len(returns) - 1) * stats.sem(returns) if len(returns) > 1 else math.nan
    return Estimate(returns.mean(), returns.mean() - margin, returns.mean() + margin)


def probability_of_improvement(one: Values, other: Values, axis: int = -1) -> Any:
    """The chance that a run of `one` beats a run of `other`, with ties counting half."""
    ranks = stats.rankdata(np.concatenate([one, other], axis), axis=axis)[..., : one.shape[axis]]
    return (ranks.mean(axis) - (one.shape[axis] + 1) / 2) / other.shape[axis]


def welch(one: Values, other: Values) -> float:
    """The two-sided p-value of Welch's t-test. NaN with a single run on either side."""
    if min(len(one), len(other)) < 2:
        return math.nan
    if np.ptp(one) == np.ptp(other) == 0:
        return float(one[0] == other[0])
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # About ties on one side.
        return float(stats.ttest_ind(one, other, equal_var=False).pvalue)


@dataclass(frozen=True)
class AgentSummary:
    """One agent's finished runs on one env."""

    runs: Sequence[Run]

    @property
    def definition(self) -> Definition:
        return self.runs[0].definition

    @property
    def label(self) -> str:
        return self.definition.agent

    @property
    def is_imported(self) -> bool:
        return self.runs[0].source is not None

    @functools.cached_property
    def scores(self) -> Values:
        return np.array([run.final.score for run in self.runs])

    @functools.cached_property
    def score(self) -> Estimate:
        return estimate(interquartile_mean, self.scores)

    @property
    def solved(self) -> int:
        return sum(run.solved_at is not None for run in self.runs)

    @functools.cached_property
    def costs(self) -> Values:
        return np.array([run.cost for run in self.runs], np.float64)

    @functools.cached_property
    def cost(self) -> Estimate:
        return estimate(np.mean, self.costs)

    @property
    def merits(self) -> Values:
        """What agents are ranked by; higher is better."""
        return -self.costs if self.definition.until_solved else self.scores

    @property
    def merit(self) -> float:
        return float(-self.cost.value if self.definition.until_solved else self.score.value)

    def median(self, name: str) -> float:
        return float(np.median([getattr(run.final, name) for run in self.runs]))

    def reaching(self, threshold: float) -> Reach:
        points = [run.reaching(threshold) for run in self.runs]
        return Reach(sum(map(bool, points)), *(_median_cost(points, unit) for unit in ("seconds", "timesteps")))

    def curve(self, unit: str, at: Values, name: str = "score") -> Values:
        """Shape (len(at), runs): each run's last point that had spent no more than each amount.

        No amount may come before a run's first point.
        """
        columns = []
        for run in self.runs:
            spent = [getattr(point, unit) for point in run.curve]
            values = np.array([getattr(point, name) for point in run.curve], np.float64)
            columns.append(values[np.searchsorted(spent, at, side="right") - 1])
        return np.array(columns).swapaxes(0, 1)


class Reach(NamedTuple):
    """How many runs reached a score, and the median cost of all: infinite unless most did."""

    runs: int
    seconds: float
    timesteps: float


def _median_cost(points: Sequence[Point | None], unit: str) -> float:
    return float(np.median([getattr(point, unit, math.inf) for point in points]))


class Contrast(NamedTuple):
    """The leading agent against another."""

    other: AgentSummary
    improvement: Estimate
    p_value: float


@dataclass(frozen=True)
class EnvSummary:
    """All agents on one env."""

    label: str
    agents: Sequence[AgentSummary]
    failures: Sequence[Failure]
    references: Sequence[Reference] = ()

    @property
    def trained(self) -> list[AgentSummary]:
        """The agents that ran here, and were not imported."""
        return [agent for agent in self.agents if not agent.is_imported]

    @property
    def until_solved(self) -> bool:
        return any(agent.definition.until_solved for agent in self.agents)

    @property
    def has_success_tests(self) -> bool:
        return any(agent.runs[0].has_success_tests for agent in self.agents)

    @property
    def budgets_differ(self) -> bool:
        return len({agent.definition.budget for agent in self.agents}) > 1

    @functools.cached_property
    def leader(self) -> AgentSummary:
        return max(self.agents, key=lambda agent: agent.merit)

    @functools.cached_property
    def contrasts(self) -> list[Contrast]:
        return [
            Contrast(
                other,
                estimate(probability_of_improvement, self.leader.merits, other.merits),
                welch(self.leader.merits, other.merits),
            )
            for other in self.agents
            if other is not self.leader
        ]

    @functools.cached_property
    def objections(self) -> list[str]:
        """Reasons not to name a winner, whatever the scores."""
        reasons = []
        if few := [agent.label for agent in self.agents if len(agent.runs) < MIN_SEEDS]:
            reasons.append(f"Too few seeds: fewer than {MIN_SEEDS} runs of {', '.join(few)}.")
        if short := [agent.label for agent in self.trained if any(map(_was_cut_short, agent.runs))]:
            reasons.append(f"The budget is too small: {', '.join(short)} finished under {MIN_GENERATIONS} generations.")
        if self.budgets_differ:
            reasons.append("The budgets are unequal.")
        if self.failures:
            reasons.append(f"{len(self.failures)} of the runs failed.")
        timed = [run for agent in self.trained for run in agent.runs if run.definition.budget.unit == "seconds"]
        if len({run.machine.get("cpu") for run in timed}) > 1:
            reasons.append("The budget is in seconds, and the runs had different hardware.")
        if len({run.compiled for run in timed}) > 1:
            reasons.append("The budget is in seconds, and only some of the runs had a compiled env.")
        return reasons + [reason for agent in self.agents if (reason := _objection_to_import(agent))]

    @property
    def winner(self) -> AgentSummary | None:
        """The leader, if Welch's test and the probability of improvement both set it above each other."""
        if self.objections or len(self.agents) < 2:
            return None
        clear = all(each.p_value < SIGNIFICANCE and each.improvement.low > 0.5 for each in self.contrasts)
        return self.leader if clear else None

    @property
    def notes(self) -> list[str]:
        """The verdict, and whatever a reader must know beside it."""
        if self.winner is not None:
            measure = "solves the task at the least cost" if self.until_solved else "scores highest"
            notes = [f"Winner: {self.leader.label} {measure}, significantly against each other agent."]
        elif self.objections or len(self.agents) < 2:
            notes = ["No winner is named.", *self.objections]
        else:
            notes = [f"No winner is named: {self.leader.label} leads, but not significantly against all."]
        if self.trained and all(run.episodes_identical for agent in self.trained for run in agent.runs):
            notes.append("Every evaluation episode is identical, so scores say nothing of unseen starts.")
        if files := sorted({run.source for agent in self.agents for run in agent.runs if run.source}):
            notes.append(
                f"Imported scores, steps and seconds are as given in {', '.join(files)}: "
                "they were not measured here, on these episodes or this hardware."
            )
        return notes + notes_on_settings([agent.definition for agent in self.trained])


def _objection_to_import(agent: AgentSummary) -> str | None:
    budget = agent.definition.budget
    if not agent.is_imported:
        return None
    if budget.unit == "evaluations":
        return f"The budget is in evaluations, which {agent.label} does not count."
    if far := [run for run in agent.runs if not is_near(budget, run.final)]:
        return (
            f"The budgets are unequal: {len(far)} of the runs of {agent.label} have no score "
            f"within {BUDGET_TOLERANCE:.0%} of {budget}."
        )
    return f"The budget is in seconds, and {agent.label} was timed elsewhere." if budget.unit == "seconds" else None


def _was_cut_short(run: Run) -> bool:
    stopped_as_solved = run.definition.until_solved and run.solved_at is not None
    return run.final.generation < MIN_GENERATIONS and not stopped_as_solved
