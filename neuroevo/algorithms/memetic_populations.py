"""The population methods that section V of "Learning What to Ignore" proposes."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from neuroevo.algorithms.climbers import (
    Masked,
    Mutation,
    Rewiring,
    TwoLevel,
    blank,
    mutate_topology,
    mutate_weights,
    tuned_contender,
)
from neuroevo.algorithms.search import UNSCORED, Champion, Fitness, Search
from neuroevo.networks.layout import Population
from neuroevo.settings import Count, Probability

Size = Annotated[int, Meta(ge=2, le=10**4)]


@dataclass(frozen=True, eq=False)
class Ranked:
    """Masked networks, best first."""

    members: tuple[Masked, ...]

    @property
    def champion(self) -> Champion:
        return self.members[0].champion


def founders(count: int, search: Search, settings: Rewiring) -> Ranked:
    return Ranked(tuple(blank(search, settings, copies=2 * count) for _ in range(count)))


def survivors(incumbents: Sequence[Masked], newcomers: Sequence[Masked], search: Search, *, are_new: bool) -> Ranked:
    """(μ + λ) selection, with all scored on the same episodes. Newcomers win ties.

    Args:
        are_new: Whether scoring the newcomers counts as evaluations.
    """
    if are_new:
        scores = search.evaluate(_together(newcomers))
    else:
        scores = search.rescore(_together(newcomers), _known(newcomers), fresh=True)
    scores = np.append(scores, search.rescore(_together(incumbents), _known(incumbents)))
    everyone = [*newcomers, *incumbents]
    best = np.argsort(-scores, kind="stable")[: len(incumbents)]
    return Ranked(tuple(everyone[index].scored(scores[index]) for index in best))


def evolved(members: Sequence[Masked], mutate: Mutation, search: Search, settings: Rewiring) -> Ranked:
    """One generation of a (μ + μ) strategy."""
    return survivors(members, [mutate(each, search, settings) for each in members], search, are_new=True)


def _together(networks: Sequence[Masked]) -> Population:
    return Population(networks[0].layout, np.array([each.weights * each.mask for each in networks]))


def _known(networks: Sequence[Masked]) -> Fitness:
    return np.array([each.fitness for each in networks])


def _joined(weights_of: Masked, mask_of: Masked) -> Masked:
    return dataclasses.replace(weights_of, mask=mask_of.mask, fitness=UNSCORED)


@dataclass(frozen=True, kw_only=True)
class MemeticPopulation(TwoLevel):
    """Memetic climbers side by side: the successful have offspring, and the others are removed.

    Attributes:
        population: How many climbers there are.
        crossover: "mask_and_weights" joins one parent's mask to another's weights. "similar_masks"
            mixes a parent, connection by connection, with the member whose mask is nearest.
        crossover_probability: The share of children that have two parents.
    """

    population: Size = 4
    crossover: Literal["mask_and_weights", "similar_masks"] = "mask_and_weights"
    crossover_probability: Probability = 0.5

    def start(self, search: Search) -> Ranked:
        return founders(self.population, search, self)

    def advance(self, state: Ranked, search: Search) -> Ranked:
        children = [self._conceive(state.members, search) for _ in state.members]
        children = [tuned_contender(each, mutate_topology, mutate_weights, search, self) for each in children]
        return survivors(state.members, children, search, are_new=False)

    def retuned(self, state: Ranked, setting: str, search: Search) -> Ranked | None:
        retune = super().retuned
        return (
            Ranked(tuple(retune(each, setting, search) for each in state.members)) if setting == "local_steps" else None
        )

    def _conceive(self, members: tuple[Masked, ...], search: Search) -> Masked:
        rank = search.rng.integers(len(members), size=2).min()  # A tournament of two.
        mother, others = members[rank], members[:rank] + members[rank + 1 :]
        if search.rng.random() >= self.crossover_probability:
            return mother
        if self.crossover == "mask_and_weights":
            return _joined(mother, others[search.rng.integers(len(others))])
        father = min(others, key=lambda other: np.count_nonzero(other.mask != mother.mask))
        hers = search.rng.random(len(mother.mask)) < 0.5
        weights = np.where(hers, mother.weights, father.weights)
        return dataclasses.replace(mother, weights=weights, mask=np.where(hers, mother.mask, father.mask))


@dataclass(frozen=True, kw_only=True)
class SharedMask(Rewiring):
    """One mask for a population of weights: the memetic climber, with a (μ + μ) local search.

    Attributes:
        population: How many sets of weights there are.
        local_generations: Of the weights, after each mutation of the mask.
    """

    population: Size = 4
    local_generations: Count = 12

    def start(self, search: Search) -> Ranked:
        return Ranked((blank(search, self, copies=2 * self.population),) * self.population)

    def advance(self, state: Ranked, search: Search) -> Ranked:
        rewired = mutate_topology(state.members[0], search, self)
        trial = Ranked(tuple(_joined(each, rewired) for each in state.members))
        for _ in range(self.local_generations):
            trial = evolved(trial.members, mutate_weights, search, self)
        [winner] = survivors(state.members[:1], trial.members[:1], search, are_new=False).members
        kept = trial if winner.mask is rewired.mask else state
        return Ranked((winner, *kept.members[1:]))


@dataclass(frozen=True, eq=False)
class Cooperators:
    """Two populations. Each member carries the partner that it was last scored with."""

    masks: Ranked
    weights: Ranked

    @property
    def champion(self) -> Champion:
        return self.weights.champion


@dataclass(frozen=True, kw_only=True)
class Coevolution(Rewiring):
    """Masks and weights in populations of their own, each scored with the other's best.

    Attributes:
        population: The size of each of the two.
        local_generations: Of the weights, after each generation of the masks.
    """

    population: Size = 4
    local_generations: Count = 1

    def start(self, search: Search) -> Cooperators:
        return Cooperators(founders(self.population, search, self), founders(self.population, search, self))

    def advance(self, state: Cooperators, search: Search) -> Cooperators:
        partnered = [_joined(state.weights.members[0], each) for each in state.masks.members]
        masks = evolved(partnered, mutate_topology, search, self)
        weights = Ranked(tuple(_joined(each, masks.members[0]) for each in state.weights.members))
        for _ in range(self.local_generations):
            weights = evolved(weights.members, mutate_weights, search, self)
        return Cooperators(masks, weights)
