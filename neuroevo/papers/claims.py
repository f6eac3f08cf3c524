"""A paper's claims, and the tests that turn runs into verdicts. All are two-sided, at the 5% level."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from neuroevo.experiments.statistics import MIN_SEEDS, SIGNIFICANCE, Values, estimate, welch
from neuroevo.reports.tables import Table, interval

_NEAR = 2  # A factor.


class Finding(NamedTuple):
    """What we measured, and whether that bears a claim out."""

    ours: str
    holds: bool


class Claim(NamedTuple):
    """Attributes:
    paper: Its number, if it gives one.
    assumed: Whether the test needs something that the paper does not state.
    """

    text: str
    paper: str
    finding: Finding
    assumed: bool = False

    @property
    def verdict(self) -> str:
        if not self.finding.holds:
            return "not confirmed"
        return "rests on an assumption" if self.assumed else "confirmed"


class Published(NamedTuple):
    """A mean and a standard deviation over runs."""

    mean: float
    deviation: float
    runs: int

    @classmethod
    def of(cls, values: Values) -> Published:
        return cls(float(values.mean()), float(deviation(values)), len(values))

    def p_against(self, other: Published) -> float:
        """By Welch's test."""
        if min(self.runs, other.runs) < 2:
            return math.nan
        return float(stats.ttest_ind_from_stats(*self, *other, equal_var=False).pvalue)


def claims_table(title: str, claims: Iterable[Claim], runs: int) -> Table:
    rows = [
        [claim.text, claim.paper, claim.finding.ours, claim.verdict if runs >= MIN_SEEDS else "too few runs"]
        for claim in claims
    ]
    return Table(title, ["Claim", "Paper", "Ours", "Verdict"], rows)


def deviation(values: Values, axis: int = -1) -> Any:
    return np.std(values, axis, ddof=1) if values.shape[axis] > 1 else math.nan


def mean_of(values: Values) -> str:
    return interval(estimate(np.mean, values))


def p_text(p: float) -> str:
    if math.isnan(p):
        return "no p"
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def all_of(*findings: Finding) -> Finding:
    return Finding("; ".join(finding.ours for finding in findings), all(finding.holds for finding in findings))


def same_mean(values: Values, published: Published) -> Finding:
    """Ten runs can vary so much that a tenfold gap passes the test, so the means must be near too."""
    p, is_near = Published.of(values).p_against(published), 1 / _NEAR <= values.mean() / published.mean <= _NEAR
    return Finding(f"{mean_of(values)}, {p_text(p)}", p >= SIGNIFICANCE and bool(is_near))


def same_figure(statistic: Any, values: Values, figure: float, runs: int) -> Finding:
    """For a figure from `runs` runs that was published with no error: take its runs to vary as ours do."""
    value, low, high = ours = estimate(statistic, values)
    widening = math.sqrt(1 + len(values) / runs)
    return Finding(interval(ours), value - widening * (value - low) <= figure <= value + widening * (high - value))


def difference(one: Values, other: Values, axis: int = -1) -> Any:
    return one.mean(axis) - other.mean(axis)


def higher(one: Values, other: Values) -> Finding:
    """Whether the first mean is significantly the higher. Shows the difference."""
    p, gap = welch(one, other), estimate(difference, one, other)
    return Finding(f"{interval(gap)}, {p_text(p)}", gap.value > 0 and p < SIGNIFICANCE)
