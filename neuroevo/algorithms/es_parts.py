"""The parts that evolution strategies are made of: sampling, fitness shaping, an optimiser and a schedule."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_compiled.jit import compiled
from neuroevo.algorithms.compiled_random import standard_normal
from neuroevo.algorithms.search import Fitness
from neuroevo.networks.layout import LazyPopulation, Network, Population, Weights

_MOMENTUM_DECAY, _SQUARES_DECAY, _EPSILON = 0.9, 0.999, 1e-8
_MOST_KEPT = 2**22  # Weights in a population.


class Antithetic(LazyPopulation):
    """For each row of a seed's noise, the centre plus sigma times that row, and then the centre minus it.

    A small population is made once. A large one draws each row again when it is needed, and so takes no memory.
    """

    def __init__(self, centre: Network, sigma: float, seed: int, pairs: int, most_kept: int = _MOST_KEPT) -> None:
        self._centre, self._sigma, self._seed, self._pairs = centre, sigma, seed, pairs
        self.is_in_memory = 2 * pairs * centre.layout.size <= most_kept
        vars(self)["layout"] = centre.layout
        if self.is_in_memory:
            self._noise = self._drawn(0, pairs)
            vars(self)["weights"] = self._mirrored(self._noise)

    def __reduce__(self) -> tuple[Any, ...]:
        return Antithetic, (self._centre, self._sigma, self._seed, self._pairs, 0)  # A worker plays only a few.

    def __len__(self) -> int:
        return 2 * self._pairs

    def part(self, first: int, end: int) -> Population:
        if self.is_in_memory:
            return Population(self.layout, self.weights[first:end])
        weights = self._mirrored(self._drawn(first // 2, min((end + 1) // 2, self._pairs)))
        return Population(self.layout, weights[first % 2 :][: end - first])

    def gradient(self, utilities: Fitness, chosen: NDArray[np.intp] | None = None) -> Weights:
        """The mean of the pairs' rows of noise, or of the chosen pairs', each times its utility."""
        total = np.zeros(self.layout.size, np.float32)
        if self.is_in_memory:
            _add_rows(self._noise if chosen is None else self._noise[chosen], utilities, total)
        else:
            for number, pair in enumerate(range(self._pairs) if chosen is None else chosen.tolist()):
                _add_rows(self._drawn(pair, pair + 1), utilities[number : number + 1], total)
        total /= len(utilities)
        return total

    def _drawn(self, first: int, end: int) -> Weights:
        return standard_normal(self._seed, (end - first, self.layout.size), first)

    def _mirrored(self, noise: Weights) -> Weights:
        weights = np.empty((2 * len(noise), self.layout.size), np.float32)
        _mirror_around(self._centre.weights, noise, np.float32(self._sigma), weights)
        return weights


@compiled
def _mirror_around(centre: Weights, noise: Weights, sigma: np.float32, pairs: Weights) -> None:
    for pair in range(len(noise)):
        row, plus, minus = noise[pair], pairs[2 * pair], pairs[2 * pair + 1]
        for index in range(len(centre)):
            plus[index], minus[index] = centre[index] + sigma * row[index], centre[index] - sigma * row[index]


@compiled
def _add_rows(rows: Weights, factors: Fitness, total: Weights) -> None:
    """Not BLAS, whose rounding depends on the CPU."""
    for number in range(len(rows)):
        row, factor = rows[number], np.float32(factors[number])
        for index in range(len(total)):
            total[index] += factor * row[index]


def signed_ranks(differences: Fitness) -> Fitness:
    """Ranks by size, within ±1: one lucky pair must not outweigh the rest."""
    sizes = np.abs(differences)
    ranks = np.sort(sizes).searchsorted(sizes, "right") / len(sizes)
    return np.sign(differences) * ranks


def top_differences(plus: Fitness, minus: Fitness, count: int) -> tuple[NDArray[np.intp], Fitness]:
    """The pairs whose better side is highest, and their differences in units of their returns' deviation."""
    best = np.argsort(-np.maximum(plus, minus), kind="stable")[:count]
    return best, (plus[best] - minus[best]) / (np.std([plus[best], minus[best]]) or 1)


class Ascent(NamedTuple):
    """A step for a learning rate of 1, and the running means of the gradient and of its square."""

    direction: Weights
    momentum: Weights
    squares: Weights


def adam(gradient: Weights, momentum: Weights, squares: Weights, step: int) -> Ascent:
    """Algorithm 1 of Kingma and Ba (2015). Steps count from 1."""
    momentum = _MOMENTUM_DECAY * momentum + (1 - _MOMENTUM_DECAY) * gradient
    squares = _SQUARES_DECAY * squares + (1 - _SQUARES_DECAY) * gradient**2
    direction = momentum / (1 - _MOMENTUM_DECAY**step) / (np.sqrt(squares / (1 - _SQUARES_DECAY**step)) + _EPSILON)
    return Ascent(direction, momentum, squares)


def annealed(first: float, final_share: float, step: int, steps: int) -> float:
    """A value that falls linearly over `steps` to a share of `first`. With no steps it stays `first`."""
    progress = min(1, step / steps) if steps else 0
    return first * (1 - progress * (1 - final_share))
