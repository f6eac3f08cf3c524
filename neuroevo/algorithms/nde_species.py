"""NDE's species: one by one, for births and removals, and padded together, for each generation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neuroevo.algorithms.integrity import check_array, check_weights, require
from neuroevo.algorithms.search import Champion, Fitness, Search
from neuroevo.networks.layout import Layout, Network, Population, Weights, positions_within

Masks = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Species:
    """Arrays have a row for each chromosome. A new species' fitness is UNSCORED."""

    layout: Layout
    born: int
    weights: Weights
    masks: Masks
    fitness: Fitness

    @property
    def neurons(self) -> int:
        """Hidden ones."""
        return sum(self.layout.hidden)


@dataclass(frozen=True, eq=False)
class Ecosystem:
    """All species, smallest first, in the layout of the largest. Axes are species, chromosome, weight.

    Attributes:
        usable: Shape (species, weights): the connections that a species has the neurons for.
    """

    layouts: tuple[Layout, ...]
    born: tuple[int, ...]
    usable: Masks
    weights: Weights
    masks: Masks
    fitness: Fitness

    def __len__(self) -> int:
        return len(self.layouts)

    @property
    def neurons(self) -> tuple[int, ...]:
        return tuple(sum(layout.hidden) for layout in self.layouts)

    def split(self) -> list[Species]:
        parts = zip(self.layouts, self.born, self.usable, self.weights, self.masks, self.fitness, strict=True)
        return [
            Species(layout, born, weights[:, own], masks[:, own], fitness)
            for layout, born, own, weights, masks, fitness in parts
        ]

    def best_of(self, index: int, first: int = 0) -> Champion:
        """A species' best, from chromosome `first` on."""
        best = index, first + self.fitness[index, first:].argmax()
        weights = (self.weights[best] * self.masks[best])[self.usable[index]]
        return Champion(Network(self.layouts[index], weights), float(self.fitness[best]))

    def with_chromosomes(self, weights: Weights, masks: Masks, fitness: Fitness) -> Ecosystem:
        return Ecosystem(self.layouts, self.born, self.usable, weights, masks, fitness)

    def networks(self, weights: Weights, masks: Masks) -> Population:
        return Population(self.layouts[-1], (weights * masks).reshape(-1, self.layouts[-1].size))

    def scored(self, search: Search) -> Ecosystem:
        """With new species evaluated."""
        new = np.isnan(self.fitness[:, 0])
        if not new.any():
            return self
        fitness = self.fitness.copy()
        fitness[new] = search.evaluate(self.networks(self.weights[new], self.masks[new])).reshape(-1, fitness.shape[1])
        return self.with_chromosomes(self.weights, self.masks, fitness)

    def check(self, chromosomes: int) -> None:
        """Refuse loaded arrays that do not fit the layouts."""
        is_ordered = list(self.neurons) == sorted(set(self.neurons))
        require(len(self) == len(self.born) > 0 and is_ordered, "state.species are missing, repeated or out of order")
        largest = self.layouts[-1]
        shape = (len(self), chromosomes, largest.size)
        check_weights("state.species.weights", self.weights, shape)
        check_array("state.species.masks", self.masks, shape, np.bool_)
        check_array("state.species.usable", self.usable, (len(self), largest.size), np.bool_)
        check_array("state.species.fitness", self.fitness, shape[:2], np.float64)
        for layout, usable, masks, fitness in zip(self.layouts, self.usable, self.masks, self.fitness, strict=True):
            fits = np.array_equal(np.flatnonzero(usable), positions_within(layout, largest))
            require(fits and not masks[:, ~usable].any(), "state.species have connections that their layouts lack")
            require(np.isnan(fitness).all() or np.isfinite(fitness).all(), "state.species are scored only in part")


def assembled(species: list[Species]) -> Ecosystem:
    species = sorted(species, key=lambda each: each.neurons)
    largest = species[-1]
    weights = np.zeros((len(species), *largest.weights.shape), np.float32)
    masks, usable = (np.zeros(weights.shape, np.bool_), np.zeros((len(species), largest.layout.size), np.bool_))
    for index, each in enumerate(species):
        own = positions_within(each.layout, largest.layout)
        weights[index][:, own], masks[index][:, own], usable[index, own] = (each.weights, each.masks, True)
    layouts, born = tuple(each.layout for each in species), tuple(each.born for each in species)
    return Ecosystem(layouts, born, usable, weights, masks, np.array([each.fitness for each in species]))
