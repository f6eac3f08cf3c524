"""The population methods that section V of "Learning What to Ignore" proposes, from the climbers' parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from neuroevo.algorithms.climbers import Masked, Mutation, Simultaneous
from neuroevo.algorithms.search import Champion, Fitness, Search, wiring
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


def survivors(
    incumbents: tuple[Masked, ...], newcomers: list[Masked], search: Search, *, are_new: bool = True
) -> Ranked:
    """(μ + λ) selection, with all scored on the same episodes. Newcomers win ties, as contenders do.

    Args:
        are_new: Whether scoring the newcomers counts as evaluations.
    """
    new = _together(newcomers)
    scores = search.evaluate(new) if are_new else search.rescore(new, _known(newcomers), fresh=True)
    scores = np.append(scores, search.rescore(_together(incumbents), _known(incumbents)))
    everyone = [*newcomers, *incumbents]
    return Ranked(
        tuple(
            everyone[i].scored(scores[i])
            for i in np.argsort(-scores, kind="stable")[: len(incumbents)]
        )
    )


def _together(networks: Sequence[Masked]) -> Population:
    return Population(networks[0].layout, np.array([each.weights * each.mask for each in networks]))


def _known(networks: Sequence[Masked]) -> Fitness:
    return np.array([each.fitness for each in networks])


def founders(climber: Simultaneous, count: int, search: Search) -> Ranked:
    search.layout(
        climber.hidden, wiring(climber.recurrent), copies=2 * count
    )  # Refuses too many weights.
    return Ranked(tuple(Simultaneous.start(climber, search) for _ in range(count)))


@dataclass(frozen=True, kw_only=True)
class MemeticPopulation(Simultaneous):
    """Memetic climbers side by side: the successful have offspring, and the others are removed.

    Attributes:
        local_steps, patience: As for the memetic climber.
        crossover: "mask_and_weights" joins one parent's mask to another's weights. "similar_masks"
            mixes a parent, connection by connection, with the member whose mask is nearest.
        crossover_probability: The share of children that have two parents.
    """

    population: Size = 4
    local_steps: Count = 50
    patience: Count | None = None
    crossover: Literal["none", "mask_and_weights", "similar_masks"] = "mask_and_weights"
    crossover_probability: Probability = 0.5

    def start(self, search: Search) -> Ranked:  # type: ignore[override]
        return founders(self, self.population, search)

    def advance(self, state: Ranked, search: Search) -> Ranked:  # type: ignore[override]
        children = [
            self.mutate_topology(self._conceive(state.members, search), search)
            for _ in state.members
        ]
        children = [
            self.climb(child, self.mutate_weights, search, self.local_steps, self.patience)
            for child in children
        ]
        return survivors(state.members, children, search, are_new=False)

    def _conceive(self, members: tuple[Masked, ...], search: Search) -> Masked:
        rank = search.rng.integers(len(members), size=2).min()  # A tournament of two.
        mother, others = members[rank], members[:rank] + members[rank + 1 :]
        if self.crossover == "none" or search.rng.random() >= self.crossover_probability:
            return mother
        if self.crossover == "mask_and_weights":
            return Masked(
                mother.layout, mother.weights, others[search.rng.integers(len(others))].mask
            )
        father = min(others, key=lambda other: np.count_nonzero(other.mask != mother.mask))
        hers = search.rng.random(len(mother.mask)) < 0.5
        return Masked(
            mother.layout,
            np.where(hers, mother.weights, father.weights),
            np.where(hers, mother.mask, father.mask),
        )


@dataclass(frozen=True, kw_only=True)
class SharedMask(Simultaneous):
    """One mask for a population of weights: the memetic climber, with a (μ + μ) strategy as its local search.

    Attributes:
        local_generations: Of the weights, after each mutation of the mask.
    """

    population: Size = 4
    local_generations: Count = 12

    def start(self, search: Search) -> Ranked:  # type: ignore[override]
        first = founders(self, self.population, search).members[0]
        return Ranked((first,) * self.population)

    def advance(self, state: Ranked, search: Search) -> Ranked:  # type: ignore[override]
        mask = self.mutate_topology(state.members[0], search).mask
        trial = Ranked(tuple(Masked(each.layout, each.weights, mask) for each in state.members))
        for _ in range(self.local_generations):
            trial = _evolved(trial.members, self.mutate_weights, search)
        [winner] = survivors(state.members[:1], [trial.members[0]], search, are_new=False).members
        kept = trial if winner.mask is mask else state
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
class Coevolution(Simultaneous):
    """Masks and weights in populations of their own, each scored with the other's best.

    Attributes:
        local_generations: Of the weights, after each generation of the masks.
    """

    population: Size = 4
    local_generations: Count = 1

    def start(self, search: Search) -> Cooperators:  # type: ignore[override]
        return Cooperators(
            founders(self, self.population, search), founders(self, self.population, search)
        )

    def advance(self, state: Cooperators, search: Search) -> Cooperators:  # type: ignore[override]
        best = state.weights.members[0]
        masks = _evolved(
            [Masked(best.layout, best.weights, each.mask) for each in state.masks.members],
            self.mutate_topology,
            search,
        )
        weights = Ranked(
            tuple(
                Masked(best.layout, each.weights, masks.members[0].mask)
                for each in state.weights.members
            )
        )
        for _ in range(self.local_generations):
            weights = _evolved(weights.members, self.mutate_weights, search)
        return Cooperators(masks, weights)


def _evolved(members: Sequence[Masked], mutate: Mutation, search: Search) -> Ranked:
    return survivors(tuple(members), [mutate(each, search) for each in members], search)
