"""NDE's two operators, over arrays of shape (species, chromosomes, weights)."""

import numpy as np
from numpy.typing import NDArray

from gym_compiled import inline
from gym_compiled.jit import compiled
from neuroevo.algorithms.dice import Dice, below, between, chance, dice_from
from neuroevo.algorithms.search import WEIGHT_LIMIT, Fitness
from neuroevo.networks.layout import Weights

HALVINGS = 8
"""New weights come in this many sizes, each half the last: small ones disturb a tuned network least."""


@compiled
def differential_trials(weights: Weights, differential_weight: float, crossover_rate: float, seed: int) -> Weights:
    """DE/rand/1/bin within each species: a trial vector for every chromosome."""
    dice, trials = dice_from(seed), weights.copy()
    species_count, count, size = weights.shape
    for species in range(species_count):
        for target in range(count):
            a = _other_than(dice, count, target, target, target)
            b = _other_than(dice, count, target, a, a)
            c = _other_than(dice, count, target, a, b)
            forced = below(dice, size)
            for gene in range(size):
                if chance(dice, crossover_rate) or gene == forced:
                    difference = weights[species, b, gene] - weights[species, c, gene]
                    mutant = weights[species, a, gene] + differential_weight * difference
                    trials[species, target, gene] = _limited(mutant)
    return trials


@inline
def _limited(weight: float) -> float:
    return min(max(weight, -WEIGHT_LIMIT), WEIGHT_LIMIT)


@inline
def _other_than(dice: Dice, count: int, first: int, second: int, third: int) -> int:
    while True:
        drawn = below(dice, count)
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
    dice, new_weights, new_masks = dice_from(seed), np.empty_like(weights), np.empty_like(masks)
    species_count, count, size = weights.shape
    for species in range(species_count):
        best = np.argmax(fitness[species])
        for child in range(count):
            mother = _tournament(dice, fitness[species]) if child else best
            father = _tournament(dice, fitness[species]) if child else best
            blend = between(dice, -overshoot, 1 + overshoot)
            for gene in range(size):
                own, other = weights[species, mother, gene], weights[species, father, gene]
                new_weights[species, child, gene] = _limited(own + blend * (other - own))
                differs = masks[species, mother, gene] != masks[species, father, gene]
                new_masks[species, child, gene] = masks[species, mother, gene] ^ (differs and chance(dice, 0.5))
            if child and chance(dice, mutation_probability):
                gene = below(dice, size)
                while not usable[species, gene]:
                    gene = below(dice, size)
                new_masks[species, child, gene] ^= True
                nudge = between(dice, -weight_range, weight_range) / 2 ** below(dice, HALVINGS)
                new_weights[species, child, gene] = nudge
    return new_weights, new_masks


@inline
def _tournament(dice: Dice, fitness: Fitness) -> int:
    one, other = below(dice, len(fitness)), below(dice, len(fitness))
    return one if fitness[one] >= fitness[other] else other
