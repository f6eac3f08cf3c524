"""Neuro Differential Evolution: Algorithm 1 of Mason, Duggan and Howley (GECCO 2017).

The paper gives the algorithm's structure and nothing else. The network, the operators and every
value here are assumed. A chromosome is a connection mask with its weights, and a species is a
number of neurons. The first has only the outputs: for one action, one neuron. Species do not interact within a generation, so each of its two phases,
DE and then the GA, scores all species in one call.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from neuroevo.algorithms.nde_operators import HALVINGS, breed, differential_trials
from neuroevo.algorithms.search import UNSCORED, Algorithm, Champion, Fitness, Search, free_wiring
from neuroevo.networks.layout import Layout, Network, Population, Weights, positions_within
from neuroevo.settings import Count, NonNegative, Positive, Probability


@dataclass(frozen=True, eq=False)
class State:
    """Every species, in the layout of the largest. The arrays' first axes are species, chromosome.

    Attributes:
        neurons: Each species' number of hidden neurons, in rising order.
        usable: Shape (species, weights): the connections that a species has the neurons for.
        record, last_improvement: The best fitness so far, and the generations since.
        leader: The best network that this generation made.
    """

    layout: Layout
    neurons: tuple[int, ...]
    usable: NDArray[np.bool_]
    weights: Weights
    masks: NDArray[np.bool_]
    fitness: Fitness
    champion: Champion
    leader: Champion
    record: float = -math.inf
    last_improvement: int = 0


@dataclass(frozen=True, kw_only=True)
class NDE(Algorithm):
    """Differential evolution on weights and a GA on topology, growing from one neuron.

    Attributes:
        chromosomes: The paper's c, in each species.
        max_species, stagnation_time: Its maxSpecies and stagnationTime.
        mutation_probability: Its mp: the chance that a child has one connection switched.
        species_probability: Its sm: the chance, per species and generation, of a new species.
        differential_weight, crossover_rate: DE/rand/1/bin's F and CR.
        overshoot: How far beyond either parent a child's weights may lie, in parent distances.
        weight_range: New weights are uniform within this of zero.
        max_neurons: No species gets more hidden neurons than this.
    """

    recurrent: bool = False
    chromosomes: Annotated[int, Meta(ge=4, le=10**5)] = 32
    max_species: Annotated[int, Meta(ge=1, le=100)] = 3
    stagnation_time: Count = 20
    mutation_probability: Probability = 0.1
    species_probability: Probability = 0.01
    differential_weight: Positive = 0.9
    crossover_rate: Probability = 0.9
    overshoot: NonNegative = 0.6
    weight_range: Positive = 3.0
    max_neurons: Annotated[int, Meta(ge=1, le=4096)] = 32

    def start(self, search: Search) -> State:
        self._layout(self.max_neurons, search)  # Refuses now what would be too large later.
        layout = self._layout(0, search)
        weights = self._random((1, self.chromosomes, layout.size), search)
        masks, fitness = np.ones(weights.shape, np.bool_), np.full(weights.shape[:2], UNSCORED)
        first = Champion(Network(layout, weights[0, 0]))
        return State(layout, (0,), masks[:, 0], weights, masks, fitness, first, first)

    def advance(self, state: State, search: Search) -> State:
        while len(state.neurons) > self.max_species:
            state = self._without_worst_species(state, search)
        if state.last_improvement > self.stagnation_time:
            state = dataclasses.replace(self._with_new_species(state, search), last_improvement=0)
        layout, masks, fitness = state.layout, state.masks, _scored(state, search)

        # DE on the weights. A trial takes its target's place if it is no worse.
        trials = differential_trials(state.weights, self.differential_weight, self.crossover_rate, search.draw_seed())
        trial_fitness = search.evaluate(_networks(layout, trials, masks)).reshape(fitness.shape)
        fitness = search.rescore(_networks(layout, state.weights, masks), fitness.ravel()).reshape(fitness.shape)
        weights = np.where((trial_fitness >= fitness)[..., None], trials, state.weights)
        leader = self._best(state, trials, masks, trial_fitness, search)

        # The GA on the topology. Each species' best comes first in its next generation, unchanged.
        fitness = np.maximum(fitness, trial_fitness)
        weights, masks = breed(weights, masks, state.usable, fitness, self.mutation_probability, self.weight_range, self.overshoot, search.draw_seed())
        children = search.evaluate(_networks(layout, weights[:, 1:], masks[:, 1:])).reshape(len(fitness), -1)
        if children.max() > leader.fitness:
            leader = self._best(state, weights[:, 1:], masks[:, 1:], children, search)
        fitness = np.concatenate([fitness.max(axis=1, keepdims=True), children], axis=1)

        champion = search.defend(state.champion, leader)
        waited = 0 if leader.fitness > state.record else state.last_improvement + 1
        record = max(leader.fitness, state.record)
        state = State(layout, state.neurons, state.usable, weights, masks, fitness, champion, leader, record, waited)
        for _ in range(search.rng.binomial(len(state.neurons), self.species_probability)):
            state = self._with_new_species(state, search)
        return state

    def nominee(self, state: State) -> Champion:
        return state.leader

    def _layout(self, neurons: int, search: Search) -> Layout:
        return search.layout(neurons, free_wiring(self.recurrent), copies=(2 * self.max_species + 1) * self.chromosomes)

    def _random(self, shape: tuple[int, ...], search: Search) -> Weights:
        return search.rng.uniform(-self.weight_range, self.weight_range, shape).astype(np.float32)

    def _best(self, state: State, weights: Weights, masks: NDArray[np.bool_], fitness: Fitness, search: Search) -> Champion:
        """The fittest chromosome, as a network of just its own neurons."""
        best = divmod(int(fitness.argmax()), fitness.shape[1])
        layout = self._layout(state.neurons[best[0]], search)
        return Champion(Network(layout, (weights[best] * masks[best])[state.usable[best[0]]]), float(fitness[best]))

    def _with_new_species(self, state: State, search: Search) -> State:
        """Add a species with one neuron more than the largest, scattered around that one's best.

        The scatter runs from slight to total: near copies keep the species alive among older ones,
        and DE needs differences to work with.
        """
        neurons = state.neurons[-1] + 1
        if neurons > self.max_neurons:
            return state
        layout = self._layout(neurons, search)
        old = positions_within(state.layout, layout)

        def widened(array: NDArray[Any], newcomer: NDArray[Any]) -> NDArray[Any]:
            wide = np.zeros((*array.shape[:-1], layout.size), array.dtype)
            wide[..., old] = array
            return np.concatenate([wide, newcomer[None]])

        weights = self._random((self.chromosomes, layout.size), search)
        masks = np.ones(weights.shape, np.bool_)
        is_new_neurons = layout.connections[1] == layout.inputs + neurons - 1
        weights[:, ~is_new_neurons] *= 0.5 ** (np.arange(self.chromosomes) * HALVINGS // self.chromosomes)[::-1, None]
        parent = np.nan_to_num(state.fitness[-1]).argmax()
        weights[:, old] += state.weights[-1, parent] * state.masks[-1, parent]
        return dataclasses.replace(
            state,
            layout=layout,
            neurons=(*state.neurons, neurons),
            usable=widened(state.usable, masks[-1]),
            weights=widened(state.weights, weights),
            masks=widened(state.masks, masks),
            fitness=np.concatenate([state.fitness, np.full((1, self.chromosomes), UNSCORED)]),
        )

    def _without_worst_species(self, state: State, search: Search) -> State:
        """Remove the species whose best is worst; of equals, the largest."""
        fitness = _scored(state, search)
        worst = len(fitness) - 1 - fitness.max(axis=1)[::-1].argmin()
        kept = [index for index in range(len(fitness)) if index != worst]
        columns = state.usable[kept[-1]]
        usable, weights, masks = (
            np.ascontiguousarray(array[kept][..., columns]) for array in (state.usable, state.weights, state.masks)
        )
        neurons = tuple(state.neurons[index] for index in kept)
        layout = self._layout(neurons[-1], search)
        return dataclasses.replace(
            state, layout=layout, neurons=neurons, usable=usable, weights=weights, masks=masks, fitness=fitness[kept]
        )


def _networks(layout: Layout, weights: Weights, masks: NDArray[np.bool_]) -> Population:
    return Population(layout, (weights * masks).reshape(-1, layout.size))


def _scored(state: State, search: Search) -> Fitness:
    """The state's fitness, with that of new species filled in."""
    new = np.isnan(state.fitness[:, 0])
    if not new.any():
        return state.fitness
    fitness = state.fitness.copy()
    fitness[new] = search.evaluate(_networks(state.layout, state.weights[new], state.masks[new])).reshape(-1, fitness.shape[1])
    return fitness
