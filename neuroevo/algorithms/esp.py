"""Enforced SubPopulations (Gomez and Miikkulainen, 1999; Gomez, 2003).

Each hidden neuron is evolved in a subpopulation of its own. A member's genes are the weights into
that neuron and those from it to the outputs.
"""

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from neuroevo.algorithms.integrity import check_grown_champions, check_numbers, check_weights
from neuroevo.algorithms.search import (
    UNSCORED,
    WEIGHT_LIMIT,
    Algorithm,
    Champion,
    Fitness,
    Search,
    best_of,
    logistic,
    wiring,
)
from neuroevo.networks.embedding import cannot_hold
from neuroevo.networks.layout import BIAS, Layout, Network, Population, Weights, alone, positions_within
from neuroevo.settings import Count, Positive, Probability


@dataclass(frozen=True, eq=False)
class State:
    """Attributes:
    members: Shape (members, weights). Row i holds member i of every subpopulation, each in the
        columns that `owners` gives to its neuron.
    best: The best network with the present number of neurons. Bursts start from it.
    record, stagnation, bursts: The fitness of `best` when it last improved by more than the
        tolerance, and the generations and bursts since.
    leader: The last generation's best.
    """

    members: Weights
    best: Champion
    champion: Champion
    leader: Champion
    record: float = UNSCORED
    stagnation: int = 0
    bursts: int = 0


@dataclass(frozen=True, kw_only=True)
class ESP(Algorithm):
    """Cooperative coevolution of logistic neurons, with burst mutation and a changing network size.

    Attributes:
        hidden: The number of hidden neurons at the start.
        recurrent: Feed the hidden neurons their own last values, which gives the network memory.
        subpopulation: The members for each neuron.
        trials: The networks that each member takes part in, per generation.
        mutation_probability, mutation_scale: A child's chance of Cauchy noise on one weight, and
            that noise's scale, which bursts use too.
        stagnation: Generations without a better network before a burst.
        tolerance: A gain of less than this share of the fitness does not count as better.
        restarts: After a burst that brought nothing, start afresh, and do not add or remove a neuron.
        lesion_threshold: A neuron is removed if this share of the fitness remains without it.
        centred, slope: Of the logistic function, as for NEAT.
        weight_range: New weights are uniform within this of zero.
        max_neurons: The network never gets more hidden neurons than this.
    """

    step_shares: ClassVar = {"mutation_scale": 0.02, "weight_range": 1.0}

    hidden: Annotated[int, Meta(ge=1, le=4096)] = 5
    recurrent: bool = False
    subpopulation: Annotated[int, Meta(ge=8, le=10**5)] = 20
    trials: Count = 10
    mutation_probability: Probability = 0.4
    mutation_scale: Positive = 0.3
    stagnation: Count = 20
    tolerance: Probability = 0.0
    restarts: bool = False
    lesion_threshold: Probability = 0.8
    weight_range: Positive = 6.0
    centred: bool = False
    slope: Positive = 1.0
    max_neurons: Annotated[int, Meta(ge=1, le=4096)] = 32

    def start(self, search: Search) -> State:
        self._layout(max(self.hidden, self.max_neurons), search)  # Refuses now what would be too large later.
        layout = self._layout(self.hidden, search)
        members = self._random(layout, search)
        first = Champion(search.initial(Network(layout, members[0])))
        if search.init is not None:
            if layout.wiring != wiring(self.recurrent):
                raise cannot_hold(f"it is a {layout.wiring} network, and ESP evolves one layer of neurons")
            members = np.vstack([first.network.weights, first.network.weights + self._noise(members[1:].shape, search)])
        return State(members, first, first, first)

    def advance(self, state: State, search: Search) -> State:
        if state.stagnation >= self.stagnation:
            last_resort = self._restarted if self.restarts else self._resized
            state = last_resort(state, search) if state.bursts else self._burst(state, search)
        layout, members = state.best.network.layout, state.members
        owner = owners(layout)

        # Shuffled copies of the members' numbers give every member the same number of trials.
        numbers = np.tile(np.arange(len(members)), (int(owner.max()) + 1, self.trials))
        teams = search.rng.permuted(numbers, axis=1)
        population = Population(layout, members[teams.T[:, owner], np.arange(layout.size)])
        fitness = search.evaluate(population)
        totals = np.array([np.bincount(team, fitness) for team in teams])
        ranking = np.argsort(-totals, axis=1, kind="stable")
        members = self._recombined(members[ranking.T[:, owner], np.arange(layout.size)], layout, search)

        leader = best_of(population, fitness)
        champion = search.defend(state.champion, leader)
        is_first = search.init is not None and search.generation == 0  # The champion may be `init`, now scored.
        best = champion if is_first else Champion(state.best.network, _rescored(state.best, search))
        best = best if best.fitness >= leader.fitness else leader
        if not best.fitness <= state.record + self.tolerance * abs(state.record):
            return State(members, best, champion, leader, best.fitness)
        return State(members, best, champion, leader, state.record, state.stagnation + 1, state.bursts)

    def nominee(self, state: State) -> Champion:
        return state.leader

    def retuned(self, state: State, setting: str, search: Search) -> State | None:
        return state if setting == "weight_range" else None

    def check(self, state: State, search: Search) -> None:
        neurons = range(1, max(self.hidden, self.max_neurons) + 1)
        check_grown_champions(state, lambda count: self._layout(count, search), neurons)
        check_weights("state.members", state.members, (self.subpopulation, state.best.network.layout.size))
        check_numbers(state)

    def _layout(self, neurons: int, search: Search) -> Layout:
        copies = self.subpopulation * self.trials
        return search.layout(
            neurons, wiring(self.recurrent), activation=logistic(self.centred), slope=self.slope, copies=copies
        )

    def _random(self, layout: Layout, search: Search) -> Weights:
        shape = (self.subpopulation, layout.size)
        return search.rng.uniform(-self.weight_range, self.weight_range, shape).astype(np.float32)

    def _recombined(self, ranked: Weights, layout: Layout, search: Search) -> Weights:
        """Each of the top quarter mates with a better member, and the children replace the bottom half."""
        rng, owner, place = search.rng, owners(layout), _places(layout)
        genes, parents = np.bincount(owner), len(ranked) // 4
        rank = np.arange(parents)[:, None]
        # The best has no better, and mates with any of the top quarter.
        mates = rng.integers(np.where(rank, rank, parents), size=(parents, len(genes)))
        own, other = ranked[:parents], ranked[mates[:, owner], np.arange(layout.size)]
        before_cut = place < rng.integers(genes, size=mates.shape)[:, owner]
        children = np.concatenate([np.where(before_cut, own, other), np.where(before_cut, other, own)])

        shape = (len(children), len(genes))
        noise = self._noise(shape, search) * (rng.random(shape) < self.mutation_probability)
        children += noise[:, owner] * (place == rng.integers(genes, size=shape)[:, owner])
        return np.concatenate([ranked[: -len(children)], children])

    def _noise(self, shape: tuple[int, ...], search: Search) -> Weights:
        """Cauchy noise, cut off at 10 as in the published code."""
        reach = math.atan(10 / self.mutation_scale)
        return (self.mutation_scale * _tan(search.rng.uniform(-reach, reach, shape))).astype(np.float32)

    def _burst(self, state: State, search: Search) -> State:
        """Refill every subpopulation with perturbed copies of the best network's neuron."""
        members = (state.best.network.weights + self._noise(state.members.shape, search)).clip(
            -WEIGHT_LIMIT, WEIGHT_LIMIT
        )
        return dataclasses.replace(state, members=members, stagnation=0, bursts=state.bursts + 1)

    def _restarted(self, state: State, search: Search) -> State:
        return dataclasses.replace(self.start(search), champion=state.champion)

    def _resized(self, state: State, search: Search) -> State:
        """After a burst that brought nothing: remove a neuron that is hardly missed, or add one."""
        layout, weights = state.best.network.layout, state.best.network.weights
        neurons, (sources, targets) = layout.hidden[0], layout.connections
        nodes = layout.inputs + np.arange(neurons)[:, None]
        spared = (sources != nodes) & (targets != nodes)
        lesioned = search.evaluate(Population(layout, weights * spared))
        whole = _rescored(state.best, search)
        least_missed = spared[lesioned.argmax()]

        # Written as a loss, the threshold also means something for negative returns.
        if neurons > 1 and whole - lesioned.max() <= (1 - self.lesion_threshold) * abs(whole):
            layout, members = self._layout(neurons - 1, search), state.members[:, least_missed]
        elif neurons < self.max_neurons:
            smaller, layout = layout, self._layout(neurons + 1, search)
            members = self._random(layout, search)
            members[:, owners(layout) != neurons] = 0  # The old neurons do not listen to the new one yet.
            members[:, positions_within(smaller, layout)] = state.members
        else:
            return self._burst(state, search)
        return State(members, Champion(Network(layout, members[0].copy()), UNSCORED), state.champion, state.leader)


def _rescored(best: Champion, search: Search) -> float:
    known: Fitness = np.array([best.fitness])
    return best.fitness if math.isnan(best.fitness) else float(search.rescore(alone(best.network), known)[0])


_tan = np.vectorize(math.tan, otypes=[np.float64])  # NumPy's own rounds differently on some CPUs.


@functools.lru_cache(maxsize=64)
def owners(layout: Layout) -> NDArray[np.intp]:
    """The hidden neuron whose genes each weight is among. The first also has the outputs' biases."""
    sources, targets = layout.connections
    is_hidden = targets < layout.nodes - layout.outputs
    return np.where(is_hidden, targets, np.where(sources == BIAS, layout.inputs, sources)) - layout.inputs


@functools.lru_cache(maxsize=64)
def _places(layout: Layout) -> NDArray[np.intp]:
    """Each weight's position among its owner's genes."""
    owner, places = owners(layout), np.empty(layout.size, np.intp)
    places[np.argsort(owner, kind="stable")] = np.concatenate([np.arange(count) for count in np.bincount(owner)])
    return places
