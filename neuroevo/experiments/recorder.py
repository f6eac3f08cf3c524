"""Keeping policies along a run, for its curve."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from neuroevo.agents.budget import Budget
from neuroevo.agents.learner import Learner
from neuroevo.agents.status import Status

_SMALLEST_SHARE = 1e-3  # Of the budget, at which a curve's first point is taken.

Kept = tuple[Status, Any]
"""A policy, and what its run had spent by then."""


class Recorder:
    """Keeps, for each of some marks along the budget, the last policy that had not passed it.

    Args:
        kept: For a resumed agent, what had been kept up to its checkpoint.
    """

    leaves_env_alone = True

    def __init__(self, agent: Learner, budget: Budget, points: int, kept: Sequence[Kept] = ()) -> None:
        # Both spacings, because curves are read on logarithmic axes and on linear ones.
        early: Any = np.geomspace(_SMALLEST_SHARE, 1, points - points // 3, endpoint=False) if points > 1 else []
        marks = (budget.amount * share for share in {*early, *np.linspace(0, 1, points // 3 + 1)[1:-1]})
        self._marks = sorted((mark for mark in marks if mark >= agent.spent(budget.unit)), reverse=True)
        self._budget, self.kept = budget, list(kept) or [(agent.status, agent.policy)]
        self.last_within_budget = copy.copy(agent)

    def __call__(self, agent: Learner) -> None:
        spent = agent.spent(self._budget.unit)
        while self._marks and spent > self._marks[-1]:
            self._marks.pop()
            self._keep()
        if spent <= self._budget.amount:
            self.last_within_budget = copy.copy(agent)

    def _keep(self) -> None:
        status = self.last_within_budget.status
        if status.generation != self.kept[-1][0].generation:
            self.kept.append((status, self.last_within_budget.policy))

    def finish(self) -> list[Kept]:
        self._keep()
        return self.kept
