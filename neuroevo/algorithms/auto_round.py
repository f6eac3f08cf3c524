"""One round of `auto`: the `Search` that it gives to CMA-ES or ES, and what that measures meanwhile."""

import math

import numpy as np
from numpy.typing import NDArray

from neuroevo.algorithms.search import Champion, Fitness, Search, best_of
from neuroevo.networks.layout import Network, Population


class Round(Search):
    """Gives shaped fitness on the episodes that `auto` chose, and plays no rematches.

    Attributes:
        scores: For each generation, the env's own mean return in the better half of the candidates.
        played: The number of episodes so far.
        agreement: How alike two evaluations would rank the first generation, from -1 to 1. None if not measured.
    """

    def __init__(self, search: Search, generation: int, episodes: int, alive_bonus: float, measures: bool) -> None:
        self.rng, self.deterministic = search.rng, search.deterministic
        self.inputs, self.outputs, self.bias = search.inputs, search.outputs, search.bias
        self.generation, self.episodes, self.played = generation, episodes, 0
        self._search, self._alive_bonus, self._measures = search, alive_bonus, measures
        self.scores: list[float] = []
        self.agreement: float | None = None
        self._leaders: list[Champion] = []
        self._centres: list[Network] = []

    def evaluate(self, *populations: Population, in_pairs: bool = False) -> Fitness:
        [population] = populations
        measures = self._measures and not (self.scores or in_pairs)  # Pairs share no episodes to be ranked on.
        played = self._search.play(population, max(self.episodes, 1 + measures), in_pairs=in_pairs)
        shaped, returns = played.without(self._alive_bonus), played.returns.mean(axis=1)
        if measures:
            halves = rank_correlation(shaped[:, 0::2].mean(axis=1), shaped[:, 1::2].mean(axis=1))
            self.agreement = halves if self.episodes == 1 else 2 * halves / (1 + abs(halves))  # Spearman and Brown.
        self.played += shaped.size
        self.scores.append(float(np.sort(returns)[len(returns) // 2 :].mean()))
        self._leaders.append(best_of(population, returns))
        return shaped.mean(axis=1)

    def rescore(self, population: Population, known: Fitness, *, fresh: bool = False) -> Fitness:
        return self.evaluate(population)

    def defend(self, champion: Champion, challenger: Champion) -> Champion:
        self._centres.append(challenger.network)
        return challenger

    def challenger(self) -> Network:
        """The best candidate, if that can be no luck. Else the mean of the later centres, which jitter."""
        if self.deterministic:
            return max(self._leaders, key=lambda each: each.fitness).network
        later = self._centres[len(self._centres) // 2 :]
        return Network(later[0].layout, np.mean([each.weights for each in later], axis=0))


def rank_correlation(one: NDArray[np.float64], other: NDArray[np.float64]) -> float:
    """Spearman's, and 0 if either has only ties."""
    x, y = (np.sign(each[:, None] - each).sum(axis=1) for each in (one, other))  # Twice the centred ranks.
    return float((x * y).sum() / (math.sqrt((x * x).sum() * (y * y).sum()) or 1))
