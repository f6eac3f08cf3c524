"""Neuro Differential Evolution: Algorithm 1 of Mason, Duggan and Howley (GECCO 2017).

The paper gives the algorithm's structure and nothing else. The network, the operators and every
value here are assumed. A chromosome is a connection mask with its weights, and a species is a
number of neurons. The first has only the outputs: for one action, one neuron. "Apply DE to weights
of c" is read as a DE search of its own for each chromosome's topology. Those searches do not
interact, so each step of them all is scored in one call.
"""

import dataclasses
import functools
import itertools
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from neuroevo.algorithms.integrity import check_grown_champions, check_grown_layout, check_numbers, require
from neuroevo.algorithms.nde_operators import HALVINGS, breed, differential_trials
from neuroevo.algorithms.nde_species import Ecosystem, Species, assembled
from neuroevo.algorithms.search import UNSCORED, WEIGHT_LIMIT, Algorithm, Champion, Search, free_wiring
from neuroevo.networks.layout import Layout, Network, positions_within
from neuroevo.settings import Count, NonNegative, Positive, Probability


@dataclass(frozen=True, eq=False)
class State:
    """Attributes:
    record, last_improvement: The best fitness so far, and the generations since.
    nominee: A new leader, once it has stood for a generation. Otherwise the best child of each
        species in turn: on long poles the fittest networks often do not pass the tests.
    """

    species: Ecosystem
    champion: Champion
    nominee: Champion
    record: float = -math.inf
    last_improvement: int = 0


@dataclass(frozen=True, kw_only=True)
class NDE(Algorithm):
    """Differential evolution on weights and a GA on topology, growing from one neuron.

    Attributes:
        recurrent: Let any neuron feed any other, and itself, which gives the network memory.
        chromosomes: The paper's c, in each species.
        max_species, stagnation_time: Its maxSpecies and stagnationTime.
        mutation_probability: Its mp: the chance that a child has one connection switched.
        species_probability: Its sm: the chance, per species and generation, of a new species.
        fresh_start: The chance that a new species is random, and not bred from the best network.
        vectors, de_steps: The size and the length of each chromosome's DE search.
        scatter: That search starts with vectors whose weights lie within this of the chromosome's.
        keeps_weights: One of those vectors is the chromosome's own, so that the search cannot make it worse.
        differential_weight, crossover_rate: DE/rand/1/bin's F and CR.
        overshoot: How far beyond either parent a child's weights may lie, in parent distances.
        weight_range: New weights are uniform within this of zero.
        max_neurons: No species gets more hidden neurons than this.
    """

    recurrent: bool = False
    chromosomes: Annotated[int, Meta(ge=4, le=10**5)] = 4
    max_species: Annotated[int, Meta(ge=1, le=100)] = 2
    stagnation_time: Count = 5
    mutation_probability: Probability = 0.25
    species_probability: Probability = 0.01
    fresh_start: Probability = 0.5
    vectors: Annotated[int, Meta(ge=4, le=10**4)] = 6
    de_steps: Count = 3
    scatter: Positive = 1.2
    keeps_weights: bool = True
    differential_weight: Positive = 0.7
    crossover_rate: Probability = 0.9
    overshoot: NonNegative = 0.6
    weight_range: Positive = 3.0
    max_neurons: Annotated[int, Meta(ge=1, le=4096)] = 32

    def start(self, search: Search) -> State:
        self._layout(self.max_neurons, search)  # Refuses now what would be too large later.
        species = assembled([self._first_species(search)])
        return State(species, species.best_of(0), species.best_of(0))

    def advance(self, state: State, search: Search) -> State:
        species, waited = state.species, state.last_improvement
        while len(species) > self.max_species:
            species = self._without_worst(species, search)
        if waited > self.stagnation_time:
            species, waited = self._with_new_species(species, search), 0

        species = self._evolve_topology(self._evolve_weights(species, search), search)
        leader = species.best_of(int(species.fitness.max(axis=1).argmax()))
        waited = 0 if leader.fitness > state.record else waited + 1
        nominee = leader if waited == 1 else species.best_of(search.generation % len(species), first=1)

        for _ in range(search.rng.binomial(len(species), self.species_probability)):
            species = self._with_new_species(species, search)
        champion = search.defend(state.champion, leader)
        return State(species, champion, nominee, max(leader.fitness, state.record), waited)

    def nominee(self, state: State) -> Champion:
        return state.nominee

    def retuned(self, state: State, setting: str, search: Search) -> State | None:
        return state if setting == "weight_range" else None

    def check(self, state: State, search: Search) -> None:
        layout_with, neurons = functools.partial(self._layout, search=search), range(self.max_neurons + 1)
        check_grown_champions(state, layout_with, neurons)
        for layout in state.species.layouts:
            check_grown_layout("one of state.species.layouts", layout, layout_with, neurons)
        state.species.check(self.chromosomes)
        check_numbers(state)
        require(not math.isnan(state.record), "state.record is not a number")

    def _evolve_weights(self, species: Ecosystem, search: Search) -> Ecosystem:
        """DE: a trial takes its target's place if it is no worse. Each chromosome gets its search's best."""
        shape = (species.fitness.size, 1, -1)
        own, masks = species.weights.reshape(shape), species.masks.reshape(shape)
        noise = search.rng.uniform(-self.scatter, self.scatter, (len(own), self.vectors, own.shape[2]))
        noise[:, : self.keeps_weights] = 0
        if search.init is not None:  # A trained network needs small steps too.
            noise /= 2 ** (np.arange(self.vectors) % HALVINGS)[:, None]
        vectors = (own + masks * noise).clip(-WEIGHT_LIMIT, WEIGHT_LIMIT).astype(np.float32)
        fitness = search.evaluate(species.networks(vectors, masks))
        for _ in range(self.de_steps):
            trials = differential_trials(vectors, self.differential_weight, self.crossover_rate, search.draw_seed())
            challenge = search.evaluate(species.networks(trials, masks))
            defence = search.rescore(species.networks(vectors, masks), fitness)
            vectors = np.where((challenge >= defence).reshape(len(own), -1, 1), trials, vectors)
            fitness = np.maximum(challenge, defence)
        scores = fitness.reshape(*species.fitness.shape, -1)
        best = vectors[np.arange(len(own)), scores.argmax(axis=2).ravel()]
        return species.with_chromosomes(best.reshape(species.weights.shape), species.masks, scores.max(axis=2))

    def _evolve_topology(self, species: Ecosystem, search: Search) -> Ecosystem:
        """The GA: each species keeps its best, and replaces the rest with children."""
        rates = (self.mutation_probability, self.weight_range, self.overshoot)
        weights, masks = breed(
            species.weights, species.masks, species.usable, species.fitness, *rates, search.draw_seed()
        )
        fitness = np.empty_like(species.fitness)
        fitness[:, 0] = species.fitness.max(axis=1)
        fitness[:, 1:] = search.evaluate(species.networks(weights[:, 1:], masks[:, 1:])).reshape(len(species), -1)
        return species.with_chromosomes(weights, masks, fitness)

    def _without_worst(self, species: Ecosystem, search: Search) -> Ecosystem:
        """Remove the species whose best is worst; of equals, the largest.

        One that has not yet had `stagnation_time` generations is spared, if another but the best has.
        """
        ranked = sorted(species.scored(search).split(), key=lambda each: -each.fitness.max())
        mature = [each for each in ranked[1:] if search.generation - each.born >= self.stagnation_time]
        ranked.remove((mature or ranked)[-1])
        return assembled(ranked)

    def _with_new_species(self, species: Ecosystem, search: Search) -> Ecosystem:
        """Add a species of the next size above the best one's that is not alive."""
        living, is_fresh = species.split(), search.rng.random() < self.fresh_start
        best = int(np.nan_to_num(species.fitness.max(axis=1), nan=-math.inf).argmax())
        parent = species.best_of(best).network
        neurons = next(count for count in itertools.count(species.neurons[best]) if count not in species.neurons)
        if neurons > self.max_neurons:
            return species
        newcomer = self._random_species(neurons, search)
        return assembled([*living, newcomer if is_fresh else _scattered_around(parent, newcomer)])

    def _first_species(self, search: Search) -> Species:
        if search.init is None:
            return self._random_species(0, search)
        random = self._random_species(min(sum(search.init.layout.hidden), self.max_neurons), search)
        parent = search.initial(Network(random.layout, random.weights[0]))
        species = _scattered_around(parent, random)
        species.weights[0] = parent.weights
        return species

    def _random_species(self, neurons: int, search: Search) -> Species:
        """In half of it the hidden neurons feed nothing, so that simple networks get their chance."""
        layout = self._layout(neurons, search)
        weights = search.rng.uniform(-self.weight_range, self.weight_range, (self.chromosomes, layout.size))
        masks, sources = np.ones(weights.shape, np.bool_), layout.connections[0]
        masks[::2, (sources >= layout.inputs) & (sources < layout.inputs + neurons)] = False
        return Species(
            layout, search.generation, weights.astype(np.float32), masks, np.full(self.chromosomes, UNSCORED)
        )

    def _layout(self, neurons: int, search: Search) -> Layout:
        copies = (2 * self.max_species + 1) * self.chromosomes * self.vectors
        return search.layout(neurons, free_wiring(self.recurrent), copies=copies)


def _scattered_around(parent: Network, newcomer: Species) -> Species:
    """The parent network, plus from a little to all of each of the newcomer's random ones.

    Near copies keep the new species alive among older ones, and DE needs differences to work with.
    """
    layout, weights, targets = (newcomer.layout, newcomer.weights.copy(), newcomer.layout.connections[1])
    is_new_neurons = (targets >= layout.inputs + sum(parent.layout.hidden)) & (
        targets < layout.inputs + newcomer.neurons
    )
    weights[:, ~is_new_neurons] /= 2 ** (np.arange(len(weights)) * HALVINGS // len(weights))[:, None]
    weights[:, positions_within(parent.layout, layout)] += parent.weights
    return dataclasses.replace(newcomer, weights=weights, masks=np.ones_like(newcomer.masks))
