"""NDE's two operators, each over many groups at once: arrays have shape (groups, members, weights)."""

import numpy as np
from numpy.typing import NDArray

from gym_compiled import inline
from gym_compiled.jit import compiled
from neuroevo.algorithms.compiled_random import Generator, bernoulli, randrange, seeded_generator, uniform
from neuroevo.algorithms.search import WEIGHT_LIMIT, Fitness
from neuroevo.networks.layout import Weights

HALVINGS = 8
"""New weights come in this many sizes, each half the last: small ones disturb a tuned network least."""


@compiled
def differential_trials(weights: Weights, differential_weight: float, crossover_rate: float, seed: int) -> Weights:
    """DE/rand/1/bin within each search: a trial for every vector."""
    rng, trials = seeded_generator(seed), weights.copy()
    searches, count, size = weights.shape
    for search in range(searches):
        for target in range(count):
            a = _other_than(rng, count, target, target, target)
            b = _other_than(rng, count, target, a, a)
            c = _other_than(rng, count, target, a, b)
            forced = randrange(rng, size)
            for gene in range(size):
                if bernoulli(rng, crossover_rate) or gene == forced:
                    difference = weights[search, b, gene] - weights[search, c, gene]
                    mutant = weights[search, a, gene] + differential_weight * difference
                    trials[search, target, gene] = _limited(mutant)
    return trials


@inline
def _limited(weight: float) -> float:
    return min(max(weight, -WEIGHT_LIMIT), WEIGHT_LIMIT)


@inline
def _other_than(rng: Generator, count: int, first: int, second: int, third: int) -> int:
    while True:
        drawn = randrange(rng, count)
        if (drawn != first) & (drawn != second) & (drawn != third):
            return drawn


@compiled
def breed(
    weights: Weights,
    masks: NDArray[np.bool_],
    usable: NDArray[np.bool_],
    fitness: Fitness,
    mutation_probability: float,
    weight_range: float,
    overshoot: float,
    seed: int,
) -> tuple[Weights, NDArray[np.bool_]]:
    """Each species' next generation: its best, then children of parents from tournaments of two.

    A child takes each connection's presence from either parent, and may have one switched, with a
    new weight. Its other weights lie on the line through its parents': mixing weights one by one
    breaks networks whose weights work only together.
    """
    rng, new_weights, new_masks = seeded_generator(seed), np.empty_like(weights), np.empty_like(masks)
    species_count, count, size = weights.shape
    for species in range(species_count):
        best = np.argmax(fitness[species])
        for child in range(count):
            mother = _tournament(rng, fitness[species]) if child else best
            father = _tournament(rng, fitness[species]) if child else best
            blend = uniform(rng, -overshoot, 1 + overshoot)
            for gene in range(size):
                own, other = weights[species, mother, gene], weights[species, father, gene]
                new_weights[species, child, gene] = _limited(own + blend * (other - own))
                differs = masks[species, mother, gene] != masks[species, father, gene]
                new_masks[species, child, gene] = masks[species, mother, gene] ^ (differs and bernoulli(rng, 0.5))
            if child and bernoulli(rng, mutation_probability):
                gene = randrange(rng, size)
                while not usable[species, gene]:
                    gene = randrange(rng, size)
                new_masks[species, child, gene] ^= True
                nudge = uniform(rng, -weight_range, weight_range) / 2 ** randrange(rng, HALVINGS)
                new_weights[species, child, gene] = nudge
    return new_weights, new_masks


@inline
def _tournament(rng: Generator, fitness: Fitness) -> int:
    one, other = randrange(rng, len(fitness)), randrange(rng, len(fitness))
    return one if fitness[one] >= fitness[other] else other
