"""The five climbers of Togelius, Gomez and Schmidhuber, "Learning What to Ignore" (CEC 2008).

They are one climbing loop, composed in five ways. The paper's pseudo-code never re-evaluates the
champion, and its text does so every generation. This follows the text, at both levels of search.
"""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neuroevo.algorithms.integrity import MAX_COUNT, check_like_start, parts_of, require
from neuroevo.algorithms.search import UNSCORED, Algorithm, Champion, Search, wiring
from neuroevo.networks.layout import Layout, Network, Population, Weights
from neuroevo.settings import Count, Hidden, Positive, Probability

# An adapting local search changes length by this factor, up to this many times its first length.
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

    def scored(self, fitness: float) -> Masked:
        return Masked(self.layout, self.weights, self.mask, float(fitness), self.local_steps)


@dataclass(frozen=True, kw_only=True)
class Climbing(Algorithm):
    """The settings of every climber.

    Attributes:
        hidden: The width of the hidden layer, a width for each of several, or 0 for a linear policy.
        recurrent: Give the network memory.
        connected: The share of connections that are on at the start.
        sigma: The standard deviation of the noise that a mutation adds to every weight.
        same_episodes: Compare champion and contender on the same episodes, not each on its own.
    """

    # It keeps any contender that is lucky once, so on a noisy env it drifts as far as its steps let it.
    step_shares: ClassVar = {"sigma": 0.02}

    hidden: Hidden = 6
    recurrent: bool = False
    connected: Probability = 1.0
    sigma: Positive = 0.1
    same_episodes: bool = True

    def check(self, state: Any, search: Search) -> None:
        check_like_start(self, state, search)
        for name, part in parts_of(state):
            if isinstance(part, Masked) and part.local_steps is not None:
                require(1 <= part.local_steps <= MAX_COUNT, f"{name}.local_steps is {part.local_steps}")


@dataclass(frozen=True, kw_only=True)
class Rewiring(Climbing):
    """Attributes:
    flip_probability: The chance that a topology mutation switches each connection on or off.
    """

    flip_probability: Probability = 0.05


@dataclass(frozen=True, kw_only=True)
class TwoLevel(Rewiring):
    """Attributes:
    local_steps: The paper's m: steps of local search after each global mutation.
    patience: End a local search early, after this many steps without a better fitness.
    adapt_local_steps: Let m evolve from `local_steps`: each contender tries a longer or shorter
        search, and hands its length on if it wins.
    """

    local_steps: Count = 50
    patience: Count | None = None
    adapt_local_steps: bool = False

    def retuned(self, state: Any, setting: str, search: Search) -> Any:
        """An adapting local search starts again from its new length."""
        return dataclasses.replace(state, local_steps=None) if setting == "local_steps" else None


type Mutation = Callable[[Masked, Search, Any], Masked]


def blank(search: Search, settings: Climbing, copies: int = 1) -> Masked:
    layout = search.layout(settings.hidden, wiring(settings.recurrent), copies=copies)
    mask = search.rng.random(layout.size) < settings.connected
    weights = search.initial(Network(layout, np.zeros(layout.size, np.float32))).weights
    return Masked(layout, weights, mask | (weights != 0))


def mutate_weights(parent: Masked, search: Search, settings: Climbing) -> Masked:
    noise = search.rng.standard_normal(len(parent.weights), np.float32)
    return Masked(parent.layout, parent.weights + settings.sigma * noise, parent.mask)


def mutate_topology(parent: Masked, search: Search, settings: Rewiring) -> Masked:
    flips = search.rng.random(len(parent.mask)) < settings.flip_probability
    return Masked(parent.layout, parent.weights, parent.mask ^ flips)


def mutate_both(parent: Masked, search: Search, settings: Rewiring) -> Masked:
    return mutate_topology(mutate_weights(parent, search, settings), search, settings)


def mutate_and_prune(parent: Masked, search: Search, settings: Constrained) -> Masked:
    mask = mutate_topology(parent, search, settings).mask
    # Small networks would otherwise spend whole stages with no connection at all.
    allowed = max(1, math.floor(settings.share_allowed(search.generation) * len(mask)))
    if search.init is not None:  # A lower cap would tear every contender apart.
        allowed = max(allowed, int(np.count_nonzero(search.init.weights)))
    mask[search.rng.permutation(np.flatnonzero(mask))[allowed:]] = False
    return Masked(parent.layout, parent.weights, mask)


def climb(
    champion: Masked, mutate: Mutation, search: Search, settings: Climbing, steps: int = 1, patience: int | None = None
) -> Masked:
    """Take `steps` steps, or stop early after `patience` in a row that set no record."""
    record, waited = -math.inf, 0
    for _ in range(steps):
        contender = mutate(champion, search, settings)
        contender = contender.scored(search.evaluate(contender.population())[0])
        champion = fitter(contender, champion, search, settings)
        waited = 0 if champion.fitness > record else waited + 1
        record = max(record, champion.fitness)
        if waited == patience:
            break
    return champion


def fitter(contender: Masked, champion: Masked, search: Search, settings: Climbing) -> Masked:
    """The contender, which was just scored, unless the champion now does strictly better."""
    champion = rescored(champion, search, fresh=not settings.same_episodes)
    return contender if contender.fitness >= champion.fitness else champion


def rescored(network: Masked, search: Search, *, fresh: bool) -> Masked:
    known = np.array([network.fitness])
    return network.scored(search.rescore(network.population(), known, fresh=fresh)[0])


def tuned_contender(parent: Masked, rarely: Mutation, often: Mutation, search: Search, settings: TwoLevel) -> Masked:
    """One mutation of one kind, and then a climb with the other."""
    steps = float(settings.local_steps)
    if settings.adapt_local_steps:
        change = _ADAPTATION if search.rng.random() < 0.5 else 1 / _ADAPTATION
        # Longer searches win more often whatever they cost, so they need a ceiling.
        steps = min(max((parent.local_steps or steps) * change, 1), _LONGEST * steps)
    contender = climb(rarely(parent, search, settings), often, search, settings, round(steps), settings.patience)
    return dataclasses.replace(contender, local_steps=steps)


def memetic_generation(
    champion: Masked, rarely: Mutation, often: Mutation, search: Search, settings: TwoLevel
) -> Masked:
    contender = tuned_contender(champion, rarely, often, search, settings)
    return fitter(rescored(contender, search, fresh=True), champion, search, settings)


@dataclass(frozen=True, kw_only=True)
class Hill(Climbing):
    """Algorithm 1: a (1+1) evolution strategy on the weights."""

    def start(self, search: Search) -> Masked:
        return blank(search, self)

    def advance(self, state: Masked, search: Search) -> Masked:
        return climb(state, mutate_weights, search, self)


@dataclass(frozen=True, kw_only=True)
class Simultaneous(Rewiring):
    """Algorithm 2: mutate weights and topology in the same step."""

    def start(self, search: Search) -> Masked:
        return blank(search, self)

    def advance(self, state: Masked, search: Search) -> Masked:
        return climb(state, mutate_both, search, self)


@dataclass(frozen=True, kw_only=True)
class Memetic(TwoLevel):
    """Algorithm 3: keep a new topology only if it wins after its weights have been tuned."""

    def start(self, search: Search) -> Masked:
        return blank(search, self)

    def advance(self, state: Masked, search: Search) -> Masked:
        return memetic_generation(state, mutate_topology, mutate_weights, search, self)


@dataclass(frozen=True, kw_only=True)
class Constrained(TwoLevel):
    """Algorithm 4: the memetic climber, with a cap on connections that doubles in stages.

    Attributes:
        first_share: The paper's p: the share of connections allowed at first.
        first_stage: The paper's k. The cap doubles after generations k + 1, 2k + 1, 4k + 1, ...
    """

    connected: Probability = 0.0
    first_share: Probability = 0.05
    first_stage: Count = 4

    def start(self, search: Search) -> Masked:
        return blank(search, self)

    def advance(self, state: Masked, search: Search) -> Masked:
        return memetic_generation(state, mutate_and_prune, mutate_weights, search, self)

    def share_allowed(self, generations_done: int) -> float:
        p, k = self.first_share, self.first_stage
        while generations_done > k:  # Lines 20 to 23.
            p, k = 2 * p, 2 * k
        return p


@dataclass(frozen=True, kw_only=True)
class Inverse(TwoLevel):
    """Algorithm 5: keep new weights only if they win after a topology has been found for them."""

    connected: Probability = 0.0

    def start(self, search: Search) -> Masked:
        return blank(search, self)

    def advance(self, state: Masked, search: Search) -> Masked:
        return memetic_generation(state, mutate_weights, mutate_topology, search, self)
