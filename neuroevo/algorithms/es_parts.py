"""The parts that evolution strategies are made of: sampling, fitness shaping, an optimiser and a schedule."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_compiled.jit import compiled
from neuroevo.algorithms.search import Fitness
from neuroevo.networks.layout import Network, Population, Weights

_MOMENTUM_DECAY, _SQUARES_DECAY, _EPSILON = 0.9, 0.999, 1e-8


def antithetic(centre: Network, noise: Weights, sigma: float) -> Population:
    """For each row of `noise`, the centre plus sigma times that row, and then the centre minus it."""
    pairs = np.empty((2 * len(noise), centre.layout.size), np.float32)
    _mirror_around(centre.weights, noise, np.float32(sigma), pairs)
    return Population(centre.layout, pairs)


@compiled
def _mirror_around(centre: Weights, noise: Weights, sigma: np.float32, pairs: Weights) -> None:
    for pair in range(len(noise)):
        row, plus, minus = noise[pair], pairs[2 * pair], pairs[2 * pair + 1]
        for index in range(len(centre)):
            plus[index], minus[index] = centre[index] + sigma * row[index], centre[index] - sigma * row[index]


def signed_ranks(differences: Fitness) -> Fitness:
    """Ranks by size, within ±1: one lucky pair must not outweigh the rest."""
    sizes = np.abs(differences)
    ranks = np.sort(sizes).searchsorted(sizes, "right") / len(sizes)
    return np.sign(differences) * ranks


def top_differences(plus: Fitness, minus: Fitness, count: int) -> tuple[NDArray[np.intp], Fitness]:
    """The pairs whose better side is highest, and their differences in units of their returns' deviation."""
    best = np.argsort(-np.maximum(plus, minus), kind="stable")[:count]
    return best, (plus[best] - minus[best]) / (np.std([plus[best], minus[best]]) or 1)


def search_gradient(noise: Weights, utilities: Fitness) -> Weights:
    """The mean of the rows of `noise`, each times its utility."""
    total = np.zeros(noise.shape[1], np.float32)
    _add_rows(noise, utilities, total)
    total /= len(noise)
    return total


@compiled
def _add_rows(rows: Weights, factors: Fitness, total: Weights) -> None:
    """Not BLAS, whose rounding depends on the CPU."""
    for number in range(len(rows)):
        row, factor = rows[number], np.float32(factors[number])
        for index in range(len(total)):
            total[index] += factor * row[index]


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
