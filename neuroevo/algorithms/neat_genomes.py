"""NEAT's genomes, a whole population in flat arrays: their distance, and their networks."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gym_compiled import helper, inline
from gym_compiled.jit import compiled
from neuroevo.networks.layout import Weights

Genes: TypeAlias = NDArray[np.void]
Integers: TypeAlias = NDArray[np.int64]

GENE = np.dtype(
    [
        ("innovation", np.int64),
        ("source", np.int64),
        ("target", np.int64),
        ("target_depth", np.float64),
        ("weight", np.float32),
        ("enabled", np.int32),
    ]
)
"""A connection. Nodes are numbered: inputs, the bias if any, outputs, then hidden nodes as they arise.

Inputs lie at depth 0, outputs at 1, and a hidden node midway along the link that it split. Links that
lead deeper cannot form a loop.
"""


@dataclass(frozen=True, eq=False)
class Genomes:
    """Genome i is genes[starts[i] : starts[i + 1]], in order of innovation."""

    genes: Genes
    starts: Integers

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> Genes:
        return self.genes[self.starts[index] : self.starts[index + 1]]

    def chosen(self, indices: Integers) -> "Genomes":
        lengths = np.diff(self.starts)[indices]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        return Genomes(self.genes[np.repeat(self.starts[indices] - starts[:-1], lengths) + np.arange(starts[-1])], starts)


@inline
def distance(one: Genes, other: Genes, coefficients: tuple[float, float, float]) -> float:
    """Equation 1: c1 E + c2 D + c3 W. Its N is 1, as in the paper's code."""
    i = j = disjoint = matching = 0
    difference = 0.0
    while i < len(one) and j < len(other):
        own, others = one[i].innovation, other[j].innovation
        if own == others:
            matching += 1
            difference += abs(one[i].weight - other[j].weight)
        else:
            disjoint += 1
        i, j = i + (own <= others), j + (others <= own)
    excess = len(one) - i + len(other) - j
    return coefficients[0] * excess + coefficients[1] * disjoint + coefficients[2] * difference / max(matching, 1)


@compiled
def speciate(
    genes: Genes,
    starts: Integers,
    old_genes: Genes,
    old_starts: Integers,
    coefficients: tuple[float, float, float],
    threshold: float,
) -> Integers:
    """Each genome's species: the first whose representative is near enough, or else a new one.

    The old genomes represent the existing species. New species are numbered on from those.
    """
    count, existing = len(starts) - 1, len(old_starts) - 1
    species, founders, total = np.empty(count, np.int64), np.empty(count, np.int64), existing
    for index in range(count):
        genome, found = genes[starts[index] : starts[index + 1]], 0
        while found < total:
            if found < existing:
                representative = old_genes[old_starts[found] : old_starts[found + 1]]
            else:
                representative = genes[starts[founders[found - existing]] : starts[founders[found - existing] + 1]]
            if distance(genome, representative, coefficients) < threshold:
                break
            found += 1
        if found == total:
            founders[total - existing], total = index, total + 1
        species[index] = found
    return species


@helper
def list_hidden(genome: Genes, first_hidden: int, nodes: Integers, depths: NDArray[np.float64]) -> int:
    """Write the genome's hidden nodes and their depths, shallowest first, and return their number."""
    count = 0
    for gene in genome:
        if gene.target >= first_hidden and position(nodes, count, gene.target) == count:
            place = count
            while place and depths[place - 1] > gene.target_depth:
                nodes[place], depths[place] = nodes[place - 1], depths[place - 1]
                place -= 1
            nodes[place], depths[place], count = gene.target, gene.target_depth, count + 1
    return count


@inline
def position(nodes: Integers, count: int, node: int) -> int:
    """Where a node is among the first `count`, or `count` if it is not."""
    place = 0
    while place < count and nodes[place] != node:
        place += 1
    return place


@compiled
def count_hidden(genes: Genes, starts: Integers, first_hidden: int, most: int) -> Integers:
    counts, nodes, depths = np.empty(len(starts) - 1, np.int64), np.empty(most, np.int64), np.empty(most)
    for index in range(len(counts)):
        counts[index] = list_hidden(genes[starts[index] : starts[index + 1]], first_hidden, nodes, depths)
    return counts


@compiled
def express(
    genes: Genes, starts: Integers, chosen: Integers, shape: tuple[int, int, int, int], rows: Integers
) -> Weights:
    """The chosen genomes as weights of one layout.

    Args:
        shape: The layout's inputs, bias (0 or 1), hidden neurons and outputs.
        rows: Where each neuron's weights begin, and last where all end.
    """
    inputs, bias, room, outputs = shape
    first_output, first_hidden = inputs + bias, inputs + bias + outputs
    weights = np.zeros((len(chosen), rows[-1]), np.float32)
    nodes, depths = np.empty(room, np.int64), np.empty(room)
    for row, index in enumerate(chosen):
        genome = genes[starts[index] : starts[index + 1]]
        count = list_hidden(genome, first_hidden, nodes, depths)
        for gene in genome:
            if gene.enabled:
                neuron = position(nodes, count, gene.target) if gene.target >= first_hidden else room + gene.target - first_output
                if gene.source < inputs:
                    column = rows[neuron] + gene.source
                elif gene.source < first_output:
                    column = rows[neuron + 1] - 1
                elif gene.source < first_hidden:
                    column = rows[neuron] + inputs + room + gene.source - first_output
                else:
                    column = rows[neuron] + inputs + position(nodes, count, gene.source)
                weights[row, column] = gene.weight
    return weights
