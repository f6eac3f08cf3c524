"""CMA-ES with active covariance updates and restarts that double the population.

Symbols and equation numbers are those of Hansen, "The CMA Evolution Strategy: A Tutorial" (2016).
The `cmaes` library's `ask` and `tell` cost more than the episodes do on the pole, so the update is
written here, and a test holds it to that library's. Large networks get the separable form of
Ros and Hansen (2008), which learns only the diagonal of C.
"""

import functools
import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from neuroevo.algorithms.integrity import check_like_start, require
from neuroevo.algorithms.search import MAX_POPULATION_WEIGHTS, MAX_WEIGHTS, Algorithm, Champion, Search, best_of, wiring
from neuroevo.networks.layout import Layout, Network, Population
from neuroevo.settings import Count, Hidden, Positive

Array = NDArray[np.float64]

MAX_FULL_WEIGHTS = 2000  # A full covariance matrix has their square, and its decomposition costs their cube.
_SPREAD_LIMITS = (1e-7, 1e4)  # Below, float32 weights are all alike; above, neurons all saturate.
_MAX_AXIS_RATIO = 1e7
_LARGEST = 1e18  # Of the mean and of sigma: samples must fit in float32.


class Constants(NamedTuple):
    """Table 1, for n weights and λ candidates."""

    w: Array
    mu: int
    mu_eff: float
    c_sigma: float
    d_sigma: float
    c_c: float
    c_1: float
    c_mu: float
    expected_norm: float


@functools.lru_cache(maxsize=64)
def constants(n: int, size: int, separable: bool = False) -> Constants:
    mu, w = size // 2, math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))  # (49)
    mu_eff, mu_eff_minus = (float(part.sum() ** 2 / (part**2).sum()) for part in (w[:mu], w[mu:]))
    haste = (n + 2) / 3 if separable else 1  # A diagonal has fewer numbers to learn.
    c_1 = haste * 2 / ((n + 1.3) ** 2 + mu_eff)  # (57)
    c_mu = min(1 - c_1 - 1e-8, haste * 2 * (mu_eff - 2 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))  # (58)
    alpha = min(1 + c_1 / c_mu, 1 + 2 * mu_eff_minus / (mu_eff + 2), (1 - c_1 - c_mu) / (n * c_mu))
    w = np.where(w >= 0, w / w[w > 0].sum(), alpha * w / -w[w < 0].sum())  # (53)
    c_sigma = (mu_eff + 2) / (n + mu_eff + 5)  # (55)
    d_sigma = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + c_sigma
    c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)  # (56)
    expected_norm = math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))
    return Constants(w, mu, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, expected_norm)


@dataclass(frozen=True, eq=False)
class Distribution:
    """N(mean, sigma² C), with C = B D² Bᵀ as of its last decomposition, and its evolution paths.

    A separable one holds only the diagonal of C, and its B is empty.
    """

    mean: Array
    sigma: float
    C: Array
    B: Array
    D: Array
    p_sigma: Array
    p_c: Array
    age: int = 0

    @classmethod
    def around(cls, mean: Array, sigma: float, separable: bool = False) -> Distribution:
        n = len(mean)
        C, B = (np.ones(n), np.empty(0)) if separable else (np.eye(n), np.eye(n))
        return cls(mean, sigma, C, B, np.ones(n), np.zeros(n), np.zeros(n))

    @property
    def separable(self) -> bool:
        return self.C.ndim == 1

    def steps(self, z: Array) -> Array:
        return z * self.D if self.separable else (z * self.D) @ self.B.T  # (39)

    def updated(self, z: Array, y: Array) -> Distribution:
        """Learn from standard normal samples and their steps, in rows from best to worst."""
        n, age = len(self.mean), self.age + 1
        w, mu, mu_eff, c_sigma, d_sigma, c_c, c_1, c_mu, expected_norm = constants(n, len(z), self.separable)
        y_w = w[:mu] @ y[:mu]  # (41)
        whitened = w[:mu] @ z[:mu] if self.separable else self.B @ (w[:mu] @ z[:mu])
        p_sigma = (1 - c_sigma) * self.p_sigma + math.sqrt(c_sigma * (2 - c_sigma) * mu_eff) * whitened  # (43)
        length = math.sqrt(p_sigma @ p_sigma) / expected_norm
        sigma = self.sigma * math.exp(min(1, c_sigma / d_sigma * (length - 1)))  # (44)

        h_sigma = length / math.sqrt(1 - (1 - c_sigma) ** (2 * age)) < 1.4 + 2 / (n + 1)
        p_c = (1 - c_c) * self.p_c + h_sigma * math.sqrt(c_c * (2 - c_c) * mu_eff) * y_w  # (45)
        w_circle = np.where(w >= 0, w, w * n / np.einsum("ij,ij->i", z, z))  # (46)
        kept = 1 + c_1 * (1 - h_sigma) * c_c * (2 - c_c) - c_1 - c_mu * np.add.reduce(w)
        if self.separable:
            C = kept * self.C + c_1 * p_c**2 + (c_mu * w_circle) @ y**2  # The diagonal of (47).
            return Distribution(self.mean + self.sigma * y_w, sigma, C, self.B, np.sqrt(C), p_sigma, p_c, age)
        C = kept * self.C + (c_1 * p_c)[:, None] * p_c + (y.T * (c_mu * w_circle)) @ y  # (47)

        B, D = self.B, self.D
        if age % max(1, int(1 / (2 * n * (c_1 + c_mu)))) == 0:  # C changes too slowly to need more.
            variances, B = np.linalg.eigh(C)
            D = np.sqrt(np.maximum(variances, 1e-30))
        return Distribution(self.mean + self.sigma * y_w, sigma, C, B, D, p_sigma, p_c, age)

    @property
    def is_degenerate(self) -> bool:
        shortest, longest = (self.D.min(), self.D.max()) if self.separable else (self.D[0], self.D[-1])
        low, high = _SPREAD_LIMITS
        return not (low < self.sigma * longest < high and longest < _MAX_AXIS_RATIO * shortest)

    @property
    def is_possible(self) -> bool:
        """Whether a search could be left with it: one that degenerates is replaced at once."""
        is_bounded = 0 < self.sigma <= _LARGEST and np.abs(self.mean).max() <= _LARGEST
        if self.separable:
            is_decomposition = (self.D > 0).all() and np.allclose(self.D**2, self.C, rtol=1e-9, atol=0)
        else:
            is_decomposition = self.D[0] > 0 and (np.diff(self.D) >= 0).all() and np.abs(self.B).max() < 1 + 1e-6
        is_new = self.age == 0 and (self.D == 1).all()
        return bool(is_bounded and is_decomposition and (is_new or not self.is_degenerate))


@dataclass(frozen=True, eq=False)
class State:
    """Attributes:
    record, stagnation: The best median fitness since the last restart, and the generations since.
    leader: The last generation's best.
    """

    distribution: Distribution
    champion: Champion
    leader: Champion
    restarts: int = 0
    record: float = -math.inf
    stagnation: int = 0


@dataclass(frozen=True, kw_only=True)
class CMAES(Algorithm):
    """Adapts a Gaussian over the weights, starting around zero, or around `init`.

    Attributes:
        hidden: The width of the hidden layer, or a tuple of widths. 0 gives a linear policy.
        recurrent: Give the network memory.
        sigma: The standard deviation of each weight at a start.
        population: λ before any restart. By default 4 + 3 ln n for n weights.
        patience: Restart after this many generations without a better median, or when the
            distribution has collapsed or diverged. By default 120 + 30 n / λ.
        doublings: So many restarts each double the population.
        separable: Learn a variance for each weight, and no correlations. By default above 2,000 weights.
    """

    hidden: Hidden = 8
    recurrent: bool = False
    sigma: Positive = 1.0
    population: Annotated[int, Meta(ge=4, le=10**5)] | None = None
    patience: Count | None = None
    doublings: Annotated[int, Meta(ge=0, le=10)] = 6
    separable: bool | None = None

    def start(self, search: Search) -> State:
        most = MAX_FULL_WEIGHTS if self.separable is False else MAX_WEIGHTS
        layout = search.layout(self.hidden, wiring(self.recurrent), copies=self.population or 1, max_weights=most)
        distribution = self._first_distribution(layout, search)
        first = Champion(Network(layout, distribution.mean.astype(np.float32)))
        return State(distribution, first, first)

    def _first_distribution(self, layout: Layout, search: Search) -> Distribution:
        mean = search.initial(Network(layout, np.zeros(layout.size, np.float32))).weights.astype(np.float64)
        return Distribution.around(mean, self.sigma, self.separable or layout.size > MAX_FULL_WEIGHTS)

    def advance(self, state: State, search: Search) -> State:
        layout, before = state.champion.network.layout, state.distribution
        n = layout.size
        first_size = self.population or 4 + int(3 * math.log(n))
        size = min(first_size << min(state.restarts, self.doublings), MAX_POPULATION_WEIGHTS // n)

        z = search.rng.standard_normal((size, n))
        with _one_blas_thread(n * size):
            y = before.steps(z)
        population = Population(layout, (before.mean + before.sigma * y).astype(np.float32))
        fitness = search.evaluate(population)
        order = np.argsort(-fitness, kind="stable")
        with _one_blas_thread(n * size):
            after = before.updated(z[order], y[order])

        leader = best_of(population, fitness)
        # Where scores are noisy, the mean is a surer bet than the luckiest sample.
        centre = Champion(Network(layout, after.mean.astype(np.float32)))
        champion = search.defend(state.champion, leader if search.deterministic else centre)
        median = float(fitness[order[size // 2]])
        stagnation = 0 if median > state.record else state.stagnation + 1
        if stagnation >= (self.patience or 120 + 30 * n / size) or after.is_degenerate:
            return State(self._first_distribution(layout, search), champion, leader, state.restarts + 1)
        return State(after, champion, leader, state.restarts, max(median, state.record), stagnation)

    def nominee(self, state: State) -> Champion:
        return state.leader

    def retuned(self, state: State, setting: str, search: Search) -> State | None:
        """C keeps its shape, with a mean variance of 1, so that the steps are of the size asked for."""
        if setting != "sigma":
            return None
        old = state.distribution
        size = math.sqrt(np.mean(old.D**2))
        new = replace(old, sigma=self.sigma, C=old.C / size**2, D=old.D / size, p_c=old.p_c / size)
        return replace(state, distribution=new)

    def check(self, state: State, search: Search) -> None:
        check_like_start(self, state, search)
        require(state.distribution.is_possible, "state.distribution has collapsed or diverged")
        require(not math.isnan(state.record), "state.record is not a number")


_thread_pools = functools.cache(ThreadpoolController)


def _one_blas_thread(work: int) -> AbstractContextManager[object]:
    """BLAS rounds differently on more threads. It never uses them for small matrices."""
    return _thread_pools().limit(limits=1, user_api="blas") if work > 256 else nullcontext()
