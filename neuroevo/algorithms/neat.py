"""NEAT: Stanley and Miikkulainen, "Evolving Neural Networks through Augmenting Topologies" (2002)."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, NamedTuple

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from neuroevo.algorithms.integrity import MAX_COUNT, check_array, check_grown_champions, check_numbers, require
from neuroevo.algorithms.neat_genomes import GENE, Genes, Genomes, Integers, count_hidden, express, genome_of, speciate
from neuroevo.algorithms.neat_integrity import check_genomes
from neuroevo.algorithms.neat_operators import COPY, NO_FATHER, RULES, reproduce
from neuroevo.algorithms.search import Algorithm, Champion, Fitness, Search, free_wiring, logistic
from neuroevo.networks.layout import Layout, Network, Population
from neuroevo.settings import Count, NonNegative, Positive, Probability

SPECIES = np.dtype([("record", np.float64), ("stagnation", np.int64), ("tested", np.bool_)])
"""A species' best fitness so far, the generations since, and whether it had a nominee since."""

_LARGE_SPECIES = 5  # One that has, or will have, more members keeps its champion unchanged.
_THRESHOLD_STEP = 1.1


@dataclass(frozen=True, eq=False)
class State:
    """Attributes:
    genomes: The population to be evaluated next.
    species, representatives: A SPECIES record, and a member from the last generation, for each.
    stagnation: Generations since any species beat `record`.
    """

    genomes: Genomes
    species: NDArray[np.void]
    representatives: Genomes
    next_innovation: int
    threshold: float
    champion: Champion
    nominee: Champion
    record: float = -math.inf
    stagnation: int = 0


class Ranking(NamedTuple):
    """`members` lists the genomes species by species, each from its best down, starting at `firsts`."""

    fitness: Fitness
    members: Integers
    firsts: Integers
    sizes: Integers

    @classmethod
    def of(cls, fitness: Fitness, membership: Integers) -> Ranking:
        sizes = np.bincount(membership)
        return cls(fitness, np.lexsort((-fitness, membership)), np.cumsum(sizes) - sizes, sizes)

    @property
    def bests(self) -> Fitness:
        return self.fitness[self.members[self.firsts]]

    @property
    def means(self) -> Fitness:
        return np.add.reduceat(self.fitness[self.members], self.firsts) / self.sizes


@dataclass(frozen=True, kw_only=True)
class NEAT(Algorithm):
    """Grows networks from inputs joined to outputs, protecting new structure in species.

    Attributes:
        population: The networks in a generation.
        recurrent: Allow any link, and update all nodes together once per action. Otherwise links
            lead forward, and a signal crosses the network within one step.
        excess, disjoint, weight_difference, threshold: The distance's c1, c2 and c3, and δt.
        target_species: If given, the threshold moves each generation toward this many species.
        stagnation: A species that has not improved for this long has no offspring, unless it holds
            the generation's best.
        population_stagnation: If none has for this long, only the best two species have offspring.
        survival: The share of each species that may be parents.
        mutation_only, interspecies: The shares of children with no father, and with a foreign one.
        averaging: The share of crossovers that average matching weights, and do not choose.
        weight_mutation, weight_redraw, mutation_power: A genome's chance of weight mutation; each
            weight's chance then to be redrawn and not perturbed; and the reach of both.
        stay_disabled: The chance that a gene disabled in either parent is disabled in the child.
        add_node, add_link: A mutation's chance of adding a neuron, and failing that, of adding a link.
        max_neurons: No network gets more hidden neurons than this.
        weight_range: A new link's weight is uniform within this of zero.
        centred: Neurons pass on their logistic value less ½. Otherwise that ½ acts as a bias even
            with `bias=False`, which a tanh network does not suffer.
        slope: Of the logistic function.
    """

    step_shares: ClassVar = {"mutation_power": 0.1, "weight_range": 1.0, "weight_redraw": 0.0}

    population: Annotated[int, Meta(ge=2, le=10**5)] = 150
    recurrent: bool = False
    excess: NonNegative = 1.0
    disjoint: NonNegative = 1.0
    weight_difference: NonNegative = 0.4
    threshold: Positive = 3.0
    target_species: Count | None = None
    stagnation: Count = 15
    population_stagnation: Count = 20
    survival: Annotated[float, Meta(gt=0, le=1)] = 0.2
    mutation_only: Probability = 0.25
    interspecies: Probability = 0.001
    averaging: Probability = 0.4
    weight_mutation: Probability = 0.8
    weight_redraw: Probability = 0.1
    mutation_power: Positive = 1.5
    stay_disabled: Probability = 0.75
    add_link: Probability = 0.3
    add_node: Probability = 0.02
    weight_range: Positive = 1.0
    centred: bool = False
    slope: Positive = 4.9
    max_neurons: Annotated[int, Meta(ge=1, le=1024)] = 64

    def start(self, search: Search) -> State:
        self._layout(self.max_neurons, search)  # Refuses now what would be too large later.
        neurons = min(sum(search.init.layout.hidden), self.max_neurons) if search.init else 0
        # A gene takes ten times a weight's memory.
        search.layout(neurons, "cascade", copies=self.population * GENE.itemsize // 4)
        genes = self._copies_of_init(neurons, search) if search.init else self._minimal_genomes(search)
        links = genes.shape[1]
        genomes = Genomes(genes.ravel(), np.arange(self.population + 1) * links)
        first = Champion(self._networks(genomes, np.array([0]), neurons, search)[0])
        return State(genomes, np.zeros(0, SPECIES), genomes.chosen(np.arange(0)), links, self.threshold, first, first)

    def _minimal_genomes(self, search: Search) -> Genes:
        sources = search.inputs + search.bias
        links = sources * search.outputs
        genes = np.zeros((self.population, links), GENE)
        genes["innovation"], genes["enabled"], genes["target_depth"] = np.arange(links), True, 1
        genes["source"], genes["target"] = (np.arange(links) % sources, sources + np.arange(links) // sources)
        genes["weight"] = search.rng.uniform(-self.weight_range, self.weight_range, genes.shape)
        return genes

    def _copies_of_init(self, neurons: int, search: Search) -> Genes:
        """All but the first have their weights perturbed."""
        layout = self._layout(neurons, search)
        genome = genome_of(search.initial(Network(layout, np.zeros(layout.size, np.float32))))
        genes = np.tile(genome, (self.population, 1))
        genes["weight"][1:] += search.rng.uniform(-self.mutation_power, self.mutation_power, genes[1:].shape)
        return genes

    def advance(self, state: State, search: Search) -> State:
        genomes = state.genomes
        hidden = count_hidden(genomes.genes, genomes.starts, _first_hidden(search), self.max_neurons)
        fitness = self._evaluate(genomes, hidden, search)
        species, membership = self._speciated(state)
        ranking = Ranking.of(fitness, membership)
        _note_progress(species, ranking.bests)

        def best_in(index: int) -> Champion:
            best = ranking.members[ranking.firsts[index]]
            return Champion(self._networks(genomes, np.array([best]), hidden[best], search)[0], float(fitness[best]))

        leader, nominee = best_in(int(ranking.bests.argmax())), best_in(_next_to_test(species, ranking.bests))
        stagnation = 0 if leader.fitness > state.record else state.stagnation + 1
        refocus = stagnation > self.population_stagnation
        offspring = self._offspring(ranking, self._fertile(species, ranking.bests, refocus))
        mothers, fathers = self._parents(ranking, offspring, search)
        rules = self._rules(state, search)
        return State(
            genomes=Genomes(*reproduce(genomes.genes, genomes.starts, mothers, fathers, rules, search.draw_seed())),
            species=species,
            representatives=genomes.chosen(ranking.members[ranking.firsts + search.rng.integers(ranking.sizes)]),
            next_innovation=int(rules["next_innovation"][0]),
            threshold=self._next_threshold(state.threshold, len(species)),
            champion=search.defend(state.champion, leader),
            nominee=nominee,
            record=max(state.record, leader.fitness),
            stagnation=0 if refocus else stagnation,
        )

    def nominee(self, state: State) -> Champion:
        """The best of the best species that has not been tested since it last improved."""
        return state.nominee

    def retuned(self, state: State, setting: str, search: Search) -> State | None:
        if setting == "population":
            spread = np.arange(self.population) * len(state.genomes) // self.population
            return replace(state, genomes=state.genomes.chosen(spread))
        return {"threshold": replace(state, threshold=self.threshold), "weight_range": state}.get(setting)

    def check(self, state: State, search: Search) -> None:
        check_grown_champions(state, lambda count: self._layout(count, search), range(self.max_neurons + 1))
        check_numbers(state)
        species, rules = state.species, self._rules(state, search)[0]
        check_array("state.species", species, (species.size,), SPECIES)
        check_genomes("state.genomes", state.genomes, self.population, rules)
        check_genomes("state.representatives", state.representatives, len(species), rules)
        is_counted = (species["stagnation"] >= 0) & (species["stagnation"] <= MAX_COUNT)
        require((is_counted & np.isfinite(species["record"])).all(), "state.species have impossible records")
        require(0 < state.threshold < math.inf, f"state.threshold is {state.threshold}")
        require(not math.isnan(state.record), "state.record is not a number")

    def _layout(self, neurons: int, search: Search) -> Layout:
        return search.layout(
            neurons,
            free_wiring(self.recurrent),
            activation=logistic(self.centred),
            slope=self.slope,
            copies=self.population,
        )

    def _networks(self, genomes: Genomes, chosen: Integers, neurons: int, search: Search) -> Population:
        layout = self._layout(int(neurons), search)
        shape = (search.inputs, int(search.bias), int(neurons), search.outputs)
        return Population(layout, express(genomes.genes, genomes.starts, chosen, shape, _rows(layout)))

    def _evaluate(self, genomes: Genomes, hidden: Integers, search: Search) -> Fitness:
        """Networks of similar size share a layout, so that a few large ones do not slow the rest."""
        order = np.argsort(hidden, kind="stable")
        cuts = np.unique(np.searchsorted(hidden[order], _SIZE_CLASSES, side="right"))
        groups = [group for group in np.split(order, cuts) if len(group)]
        fitness = np.empty(len(genomes))
        fitness[order] = search.evaluate(
            *(self._networks(genomes, group, hidden[group[-1]], search) for group in groups)
        )
        return fitness

    def _speciated(self, state: State) -> tuple[NDArray[np.void], Integers]:
        """The living species, and each genome's index among them."""
        old = state.representatives
        everyone = old.joined(state.genomes)
        coefficients = (self.excess, self.disjoint, self.weight_difference)
        found = speciate(everyone.genes, everyone.starts, len(old), coefficients, state.threshold)
        species = np.zeros(max(len(old), int(found.max()) + 1), SPECIES)
        species["record"] = -math.inf
        species[: len(old)] = state.species
        living = np.bincount(found, minlength=len(species)) > 0
        return species[living], (np.cumsum(living) - 1)[found]

    def _next_threshold(self, threshold: float, species_count: int) -> float:
        if self.target_species is None or species_count == self.target_species:
            return threshold
        moved = threshold * _THRESHOLD_STEP if species_count > self.target_species else threshold / _THRESHOLD_STEP
        return min(max(moved, 1e-3), 1e9)

    def _fertile(self, species: NDArray[np.void], bests: Fitness, refocus: bool) -> NDArray[np.bool_]:
        if refocus:  # The best two get a new lease, and all others end.
            species["stagnation"] = self.stagnation
            species["stagnation"][np.argsort(-bests, kind="stable")[:2]] = 0
        fertile: NDArray[np.bool_] = species["stagnation"] < self.stagnation
        fertile[bests.argmax()] = True
        return fertile

    def _offspring(self, ranking: Ranking, fertile: NDArray[np.bool_]) -> Integers:
        """Equation 2: with fitness shared, a species' claim is its mean fitness.

        Where returns are negative, fitness counts from the generation's worst.
        """
        claims = np.where(fertile, np.maximum(ranking.means - min(ranking.fitness.min(), 0), 0), 0)
        cumulative = np.cumsum(claims if claims.any() else fertile)
        offspring = np.diff(np.rint(cumulative / cumulative[-1] * (self.population - 1)), prepend=0).astype(np.int64)
        offspring[ranking.bests.argmax()] += 1  # The best genome's line never dies by rounding.
        return offspring

    def _parents(self, ranking: Ranking, offspring: Integers, search: Search) -> tuple[Integers, Integers]:
        """Each child's mother, who is the fitter, and father."""
        rng, (fitness, members, firsts, sizes) = search.rng, ranking
        eligible = np.minimum(sizes, (self.survival * sizes + 1).astype(np.int64))

        def drawn_from(species: Integers) -> Integers:
            return members[firsts[species] + (rng.random(len(species)) * eligible[species]).astype(np.int64)]

        home = np.repeat(np.arange(len(sizes)), offspring)
        away = np.where(rng.random(len(home)) < self.interspecies, rng.integers(len(sizes), size=len(home)), home)
        one, other = drawn_from(home), drawn_from(away)
        alone = rng.random(len(home)) < self.mutation_only
        swapped = ~alone & (fitness[other] > fitness[one])
        mothers = np.where(swapped, other, one)
        fathers = np.where(alone, NO_FATHER, np.where(swapped, one, other))

        keeps_champion = (offspring > 0) & (np.maximum(sizes, offspring) > _LARGE_SPECIES)
        first_children = (np.cumsum(offspring) - offspring)[keeps_champion]
        mothers[first_children], fathers[first_children] = members[firsts[keeps_champion]], COPY
        return mothers, fathers

    def _rules(self, state: State, search: Search) -> NDArray[np.void]:
        known = vars(self) | {
            "first_output": search.inputs + search.bias,
            "first_hidden": _first_hidden(search),
            "next_innovation": state.next_innovation,
        }
        return np.array([tuple(known[name] for name in RULES.names or ())], RULES)


_SIZE_CLASSES = np.array([2, 5, 10, 20, 40, 80, 160, 320])


def _note_progress(species: NDArray[np.void], bests: Fitness) -> None:
    improved = bests > species["record"]
    species["record"] = np.maximum(bests, species["record"])
    species["stagnation"] = np.where(improved, 0, species["stagnation"] + 1)
    species["tested"] &= ~improved


def _next_to_test(species: NDArray[np.void], bests: Fitness) -> int:
    index = int((bests if species["tested"].all() else np.where(species["tested"], -math.inf, bests)).argmax())
    species["tested"][index] = True
    return index


def _first_hidden(search: Search) -> int:
    return search.inputs + search.bias + search.outputs


@functools.lru_cache(maxsize=256)
def _rows(layout: Layout) -> Integers:
    """Where each neuron's weights begin, and last where all end."""
    return np.searchsorted(layout.connections[1], np.arange(layout.inputs, layout.nodes + 1))
