"""NEAT's crossover and mutations (sections 3.1 and 3.2 of the paper), compiled."""

import numpy as np
from numpy.typing import NDArray

from gym_compiled import Record, helper, inline
from gym_compiled.jit import compiled
from neuroevo.algorithms.compiled_random import Generator, bernoulli, randrange, seeded_generator, uniform
from neuroevo.algorithms.neat_genomes import GENE, Genes, Integers, list_hidden
from neuroevo.algorithms.search import WEIGHT_LIMIT

_COUNTS = ("first_output", "first_hidden", "max_neurons", "recurrent", "next_innovation")
_RATES = (
    "add_link", "add_node", "averaging", "mutation_power", "stay_disabled",
    "weight_mutation", "weight_range", "weight_redraw",
)  # fmt: skip
RULES = np.dtype([(name, np.int64) for name in _COUNTS] + [(name, np.float64) for name in _RATES])
"""The settings that the operators need, and the innovation counter, which they advance."""

NO_FATHER, COPY = -1, -2

_LINK_ATTEMPTS = 20
_MOST_NEW_GENES = 2
_SPLIT = -1  # In the innovation table, the "target" that marks a split of the link with that number.


@compiled
def reproduce(
    genes: Genes, starts: Integers, mothers: Integers, fathers: Integers, rules_array: NDArray[np.void], seed: int
) -> tuple[Genes, Integers]:
    """A child for each mother. She is the fitter parent; a father may be NO_FATHER or COPY."""
    rng, rules, room = seeded_generator(seed), rules_array[0], 0
    for mother in mothers:
        room += starts[mother + 1] - starts[mother] + _MOST_NEW_GENES
    children, child_starts = np.empty(room, GENE), np.zeros(len(mothers) + 1, np.int64)
    nodes, depths = np.empty(rules.max_neurons, np.int64), np.empty(rules.max_neurons)
    innovations = np.full((4 * len(mothers), 3), -1, np.int64)

    for index, mother in enumerate(mothers):
        length, father = starts[mother + 1] - starts[mother], fathers[index]
        child = children[child_starts[index] :]
        for place in range(length):
            child[place] = genes[starts[mother] + place]
        if father >= 0:
            _cross(child[:length], genes[starts[father] : starts[father + 1]], rules, rng)
        if father != COPY:
            if bernoulli(rng, rules.weight_mutation):
                _mutate_weights(child[:length], rules, rng)
            hidden = list_hidden(child[:length], rules.first_hidden, nodes, depths)
            if bernoulli(rng, rules.add_node) and hidden < rules.max_neurons:
                length = _add_node(child, length, rules, innovations, rng)
            elif bernoulli(rng, rules.add_link):
                length = _add_link(child, length, nodes[:hidden], rules, innovations, rng)
        child_starts[index + 1] = child_starts[index] + length
    return children[: child_starts[-1]], child_starts


@helper
def _cross(child: Genes, father: Genes, rules: Record, rng: Generator) -> None:
    """Matching genes come from either parent, or both. The rest stay the fitter parent's."""
    place, averages = 0, bernoulli(rng, rules.averaging)
    for gene in child:
        while place < len(father) and father[place].innovation < gene.innovation:
            place += 1
        disabled = not gene.enabled
        if place < len(father) and father[place].innovation == gene.innovation:
            disabled |= not father[place].enabled
            if averages:
                gene.weight = (gene.weight + father[place].weight) / 2
            elif bernoulli(rng, 0.5):
                gene.weight = father[place].weight
        gene.enabled = not (disabled and bernoulli(rng, rules.stay_disabled))


@helper
def _mutate_weights(genome: Genes, rules: Record, rng: Generator) -> None:
    for gene in genome:
        kept = 0 if bernoulli(rng, rules.weight_redraw) else gene.weight
        changed = kept + uniform(rng, -rules.mutation_power, rules.mutation_power)
        gene.weight = min(max(changed, -WEIGHT_LIMIT), WEIGHT_LIMIT)


@helper
def _add_node(genome: Genes, length: int, rules: Record, innovations: Integers, rng: Generator) -> int:
    """Split an enabled link: the way in has weight 1, and the way out the old weight."""
    for _ in range(_LINK_ATTEMPTS):
        split = genome[randrange(rng, length)]
        if split.enabled:
            split.enabled = False
            source, target, target_depth, weight = (split.source, split.target, split.target_depth, split.weight)
            number = _innovation(innovations, split.innovation, _SPLIT, 2, rules)
            node = rules.first_hidden + number  # As unique as the innovation.
            depth = (_depth(genome[:length], source, rules) + target_depth) / 2
            _append(genome, length, number, source, node, depth, 1.0)
            _append(genome, length + 1, number + 1, node, target, target_depth, weight)
            return length + 2
    return length


@helper
def _add_link(
    genome: Genes, length: int, hidden: Integers, rules: Record, innovations: Integers, rng: Generator
) -> int:
    """Join two nodes that are not yet joined."""
    for _ in range(_LINK_ATTEMPTS):
        source, target = (_any_node(0, hidden, rules, rng), _any_node(rules.first_output, hidden, rules, rng))
        depth = _depth(genome[:length], target, rules)
        allowed = rules.recurrent or _depth(genome[:length], source, rules) < depth
        for gene in genome[:length]:
            allowed = allowed and (gene.source != source or gene.target != target)
        if allowed:
            number = _innovation(innovations, source, target, 1, rules)
            _append(
                genome, length, number, source, target, depth, uniform(rng, -rules.weight_range, rules.weight_range)
            )
            return length + 1
    return length


@inline
def _any_node(first: int, hidden: Integers, rules: Record, rng: Generator) -> int:
    node = first + randrange(rng, rules.first_hidden + len(hidden) - first)
    return node if node < rules.first_hidden else hidden[node - rules.first_hidden]


@helper
def _depth(genome: Genes, node: int, rules: Record) -> float:
    if node >= rules.first_hidden:
        for gene in genome:
            if gene.target == node:
                return gene.target_depth
    return 0.0 if node < rules.first_output else 1.0


@helper
def _innovation(table: Integers, source: int, target: int, numbers: int, rules: Record) -> int:
    """The same change within a generation gets the same number. `table` is an open hash table."""
    slot = (source * 7919 + target) % len(table)
    while table[slot, 0] >= 0 and (table[slot, 0] != source or table[slot, 1] != target):
        slot = (slot + 1) % len(table)
    if table[slot, 0] < 0:
        table[slot, 0], table[slot, 1], table[slot, 2] = source, target, rules.next_innovation
        rules.next_innovation += numbers
    return table[slot, 2]


@helper
def _append(genome: Genes, length: int, innovation: int, source: int, target: int, depth: float, weight: float) -> None:
    """Append a gene. It is newer than all inherited ones, so the order of innovations holds."""
    gene = genome[length]
    gene.innovation, gene.source, gene.target = innovation, source, target
    gene.target_depth, gene.weight, gene.enabled = depth, weight, True
