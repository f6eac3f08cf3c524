"""NEAT's genomes, a whole population in flat arrays: their distance, and their networks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gym_compiled import helper, inline
from gym_compiled.jit import compiled
from neuroevo.networks.layout import BIAS, Network, Weights

type Genes = NDArray[np.void]
type Integers = NDArray[np.int64]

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

    def joined(self, others: Genomes) -> Genomes:
        # As bytes, because NumPy copies records field by field.
        genes = np.concatenate([self.genes.view(np.uint8), others.genes.view(np.uint8)]).view(GENE)
        return Genomes(genes, np.concatenate([self.starts, self.starts[-1] + others.starts[1:]]))

    def chosen(self, indices: Integers) -> Genomes:
        lengths = np.diff(self.starts)[indices]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        return Genomes(
            self.genes.take(np.repeat(self.starts[indices] - starts[:-1], lengths) + np.arange(starts[-1])), starts
        )


def genome_of(network: Network) -> Genes:
    """The genes that `express` turns into this network, which is a cascade or a graph. Innovations count from 0."""
    layout, (sources, targets) = network.layout, network.layout.connections
    neurons, first_output = sum(layout.hidden), layout.inputs + layout.bias
    hidden = np.arange(neurons)
    numbers = np.r_[: layout.inputs, first_output + layout.outputs + hidden, first_output + np.arange(layout.outputs)]
    depths = np.r_[np.zeros(layout.inputs), (hidden + 1) / (neurons + 1), np.ones(layout.outputs)]
    kept = (network.weights != 0) | (sources == 0)  # A node exists only through a gene that leads to it.
    genes = np.zeros(np.count_nonzero(kept), GENE)
    genes["innovation"], genes["weight"] = np.arange(len(genes)), network.weights[kept]
    genes["source"] = np.where(sources == BIAS, layout.inputs, numbers[sources])[kept]
    genes["target"], genes["target_depth"], genes["enabled"] = numbers[targets[kept]], depths[targets[kept]], True
    return genes


@inline
def is_compatible(
    genes: Genes,
    one: tuple[int, int],
    other: tuple[int, int],
    coefficients: tuple[float, float, float],
    threshold: float,
) -> bool:
    """Equation 1 for two ranges of genes: c1 E + c2 D + c3 W < δt. N is 1, as in the paper's code."""
    (i, one_end), (j, other_end), (c1, c2, c3) = one, other, coefficients
    # Most pairs are far apart, and these bounds show it after few genes or none.
    if min(c1, c2) * abs((one_end - i) - (other_end - j)) >= threshold:
        return False
    most_matching, disjoint, matching, difference = min(one_end - i, other_end - j), 0, 0, 0.0
    while i < one_end and j < other_end:
        own, others = genes[i].innovation, genes[j].innovation
        is_match = own == others
        matching, disjoint = matching + is_match, disjoint + (not is_match)
        difference += is_match * abs(genes[i].weight - genes[j].weight)
        if c3 * difference >= (threshold - c2 * disjoint) * most_matching:
            return False
        i, j = i + (own <= others), j + (others <= own)
    excess = one_end - i + other_end - j
    return c1 * excess + c2 * disjoint + c3 * difference / max(matching, 1) < threshold


@compiled
def speciate(
    genes: Genes, starts: Integers, existing: int, coefficients: tuple[float, float, float], threshold: float
) -> Integers:
    """Each genome's species: the first whose representative is near enough, or else a new one.

    The first `existing` genomes are the old species' representatives, and get no species themselves.
    """
    count, total = len(starts) - 1, existing
    species, representatives = np.empty(count - existing, np.int64), np.arange(count)
    for index in range(existing, count):
        genome, found = (starts[index], starts[index + 1]), 0
        while found < total:
            other = representatives[found]
            if is_compatible(genes, genome, (starts[other], starts[other + 1]), coefficients, threshold):
                break
            found += 1
        if found == total:
            representatives[total], total = index, total + 1
        species[index - existing] = found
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
    counts, nodes, depths = (np.empty(len(starts) - 1, np.int64), np.empty(most, np.int64), np.empty(most))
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
                neuron = (
                    position(nodes, count, gene.target)
                    if gene.target >= first_hidden
                    else room + gene.target - first_output
                )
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
