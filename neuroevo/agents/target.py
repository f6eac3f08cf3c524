"""Deciding, from noisy episodes, that a policy's mean return has reached a target.

A run looks again and again, so the k-th look may err only with chance 0.05 / (k (k + 1)). Those add up to 0.05.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neuroevo.agents.files import Counter
from neuroevo.evaluation.episodes import Results

_RISK = 0.05
_FIRST_EPISODES = 10
_RAREST_OUTCOME = 0.1  # A look is long enough to meet an outcome that has this chance, such as a fall.
_MOST_EPISODES = 2**16
_SHARE_OF_STEPS = 1 / 3


@dataclass(frozen=True)
class Evidence:
    """Attributes:
    looks, timesteps: What all looks of the run have taken.
    bound: The lower confidence bound of the present policy's mean return. None if it has not been looked at.
    passed: Whether the latest look found its target reached.
    """

    looks: Counter = 0
    timesteps: Counter = 0
    bound: float | None = None
    passed: bool = False

    def outdated(self) -> Evidence:
        """For another policy, or another env."""
        return self if self.bound is None else Evidence(self.looks, self.timesteps, None, self.passed)

    def may_look(self, run_timesteps: int) -> bool:
        """A policy that hovers at the target must not spend the budget on looks."""
        return self.bound is None and (self.passed or self.timesteps <= _SHARE_OF_STEPS * run_timesteps)

    def shows(self, target: float) -> bool:
        return self.bound is not None and self.bound >= target

    def after_look(self, target: float, play: Callable[[int], Results], run_timesteps: int) -> Evidence:
        """Have `play` double the number of fresh episodes until the matter is clear, or too costly."""
        from scipy.special import stdtrit  # Slow to import.

        looks, timesteps, returns = self.looks + 1, self.timesteps, np.empty(0)
        risk = _RISK / (looks * (looks + 1))
        least, count = math.ceil(-math.log(risk) / _RAREST_OUTCOME), _FIRST_EPISODES
        while True:
            results = play(count - len(returns))
            returns, timesteps = np.append(returns, results.returns), timesteps + results.steps
            mean = returns[0] if np.ptp(returns) == 0 else returns.mean()
            if mean < target:
                return Evidence(looks, timesteps, -math.inf)
            if count >= least:
                risk /= 2  # Each doubling is another chance to be lucky.
                bound = float(mean + stdtrit(count - 1, risk) * np.std(returns - returns[0], ddof=1) / math.sqrt(count))
                is_costly = timesteps > _SHARE_OF_STEPS * (run_timesteps + timesteps - self.timesteps)
                if bound >= target or is_costly or count >= _MOST_EPISODES:
                    return Evidence(looks, timesteps, bound, bound >= target)
            count = max(least, 2 * count)
