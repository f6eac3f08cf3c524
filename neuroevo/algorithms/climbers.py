"""The five climbers of Togelius, Gomez and Schmidhuber, "Learning What to Ignore" (CEC 2008).

The paper's pseudo-code never re-evaluates the champion, and its text does so every generation.
This follows the text, at both levels of the search.
"""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from neuroevo.algorithms.search import UNSCORED, Algorithm, Champion, Search, wiring
from neuroevo.networks.layout import Layout, Network, Population, Weights
from neuroevo.settings import Count, Hidden, Positive, Probability

_ADAPTATION = 1.3
_LONGEST = 8


@dataclass(frozen=True, eq=False, slots=True)
class Masked:
    """A network whose connections can be switched off. They keep, and mutate, their weights.

    Attributes:
        local_steps: The length of the local search that found it, if one did.
    """

    layout: Layout
    weights: Weights
    mask: NDArray[np.bool_]
    fitness: float = UNSCORED
    local_steps: float | None = None

    @property
    def champion(self) -> Champion:
        return Champion(Network(self.layout, self.weights * self.mask), self.fitness)

    def population(self) -> Population:
        return Population(self.layout, (self.weights * self.mask)[None])

    def scored(self, fitness: float) -> "Masked":
        return Masked(self.layout, self.weights, self.mask, float(fitness), self.local_steps)


Mutation: TypeAlias = Callable[[Masked, Search], Masked]


@dataclass(frozen=True, kw_only=True)
class Hill(Algorithm):
    """Algorithm 1: a (1+1) evolution strategy on the weights.

    Attributes:
        connected: The share of connections that are on at the start.
        sigma: The standard deviation of the noise that a mutation adds to every weight.
        same_episodes: Compare champion and contender on the same episodes, not each on its own.
    """

    hidden: Hidden = 6
    recurrent: bool = False
    connected: Probability = 1.0
    sigma: Positive = 0.1
    same_episodes: bool = True

    def start(self, search: Search) -> Masked:
        layout = search.layout(self.hidden, wiring(self.recurrent))
        mask = search.rng.random(layout.size) < self.connected
        return Masked(layout, np.zeros(layout.size, np.float32), mask)

    def advance(self, state: Masked, search: Search) -> Masked:
        return self.climb(state, self.mutate_weights, search)

    def mutate_weights(self, parent: Masked, search: Search) -> Masked:
        noise = search.rng.standard_normal(len(parent.weights), np.float32)
        return Masked(parent.layout, parent.weights + self.sigma * noise, parent.mask)

    def climb(
        self,
        champion: Masked,
        mutate: Mutation,
        search: Search,
        steps: int = 1,
        patience: int | None = None,
    ) -> Masked:
        """Take `steps` steps, or stop early after `patience` in a row that set no record."""
        record, waited = -math.inf, 0
        for _ in range(steps):
            contender = mutate(champion, search)
            contender = contender.scored(search.evaluate(contender.population())[0])
            champion = self.fitter(contender, champion, search)
            record, waited = (
                (champion.fitness, 0) if champion.fitness > record else (record, waited + 1)
            )
            if waited == patience:
                break
        return champion

    def fitter(self, contender: Masked, champion: Masked, search: Search) -> Masked:
        """The contender, which was just scored, unless the champion now does strictly better."""
        champion = rescored(champion, search, fresh=not self.same_episodes)
        return contender if contender.fitness >= champion.fitness else champion


def rescored(network: Masked, search: Search, *, fresh: bool) -> Masked:
    return network.scored(
        search.rescore(network.population(), np.array([network.fitness]), fresh=fresh)[0]
    )


@dataclass(frozen=True, kw_only=True)
class Simultaneous(Hill):
    """Algorithm 2: mutate weights and topology in the same step.

    Attributes:
        flip_probability: The chance that a topology mutation switches each connection on or off.
    """

    flip_probability: Probability = 0.05

    def advance(self, state: Masked, search: Search) -> Masked:
        return self.climb(state, self.mutate_both, search)

    def mutate_topology(self, parent: Masked, search: Search) -> Masked:
        flips = search.rng.random(len(parent.mask)) < self.flip_probability
        return Masked(parent.layout, parent.weights, parent.mask ^ flips)

    def mutate_both(self, parent: Masked, search: Search) -> Masked:
        return self.mutate_topology(self.mutate_weights(parent, search), search)


@dataclass(frozen=True, kw_only=True)
class Memetic(Simultaneous):
    """Algorithm 3: keep a new topology only if it wins after its weights have been tuned.

    Attributes:
        local_steps: The paper's m: steps of local search after each global mutation.
        patience: End a local search early, after this many steps without a better fitness.
        adapt_local_steps: Let m evolve from `local_steps`: each contender tries a longer or shorter
            search, and hands its length on if it wins.
    """

    local_steps: Count = 50
    patience: Count | None = None
    adapt_local_steps: bool = False

    def advance(self, state: Masked, search: Search) -> Masked:
        steps = self._local_steps(state, search)
        contender = self.mutate_globally(state, search)
        contender = self.climb(contender, self.mutate_locally, search, round(steps), self.patience)
        contender = dataclasses.replace(contender, local_steps=steps)
        return self.fitter(rescored(contender, search, fresh=True), state, search)

    def _local_steps(self, parent: Masked, search: Search) -> float:
        if not self.adapt_local_steps:
            return self.local_steps
        change = _ADAPTATION if search.rng.random() < 0.5 else 1 / _ADAPTATION
        # Longer searches win more often whatever they cost, so they need a ceiling.
        return min(
            max((parent.local_steps or self.local_steps) * change, 1), _LONGEST * self.local_steps
        )

    def mutate_globally(self, parent: Masked, search: Search) -> Masked:
        return self.mutate_topology(parent, search)

    def mutate_locally(self, parent: Masked, search: Search) -> Masked:
        return self.mutate_weights(parent, search)


@dataclass(frozen=True, kw_only=True)
class Constrained(Memetic):
    """Algorithm 4: the memetic climber, with a cap on connections that doubles in stages.

    Attributes:
        first_share: The paper's p: the share of connections allowed at first.
        first_stage: The paper's k. The cap doubles after generations k + 1, 2k + 1, 4k + 1 and so on.
    """

    connected: Probability = 0.0
    first_share: Probability = 0.05
    first_stage: Count = 4

    def mutate_globally(self, parent: Masked, search: Search) -> Masked:
        mask = self.mutate_topology(parent, search).mask
        on = np.flatnonzero(mask)
        # Small networks would otherwise spend whole stages with no connection at all.
        allowed = max(1, math.floor(self.share_allowed(search.generation) * len(mask)))
        mask[search.rng.permutation(on)[allowed:]] = False
        return Masked(parent.layout, parent.weights, mask)

    def share_allowed(self, generations_done: int) -> float:
        p, k = self.first_share, self.first_stage
        while generations_done > k:  # Lines 20 to 23.
            p, k = 2 * p, 2 * k
        return p


@dataclass(frozen=True, kw_only=True)
class Inverse(Memetic):
    """Algorithm 5: keep new weights only if they win after a topology has been found for them."""

    connected: Probability = 0.0

    def mutate_globally(self, parent: Masked, search: Search) -> Masked:
        return self.mutate_weights(parent, search)

    def mutate_locally(self, parent: Masked, search: Search) -> Masked:
        return self.mutate_topology(parent, search)
