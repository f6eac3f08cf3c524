"""What NEAT's compiled operators take for granted, checked for genomes that came from a file."""

import numpy as np

from neuroevo.algorithms.integrity import check_array, check_weights, require
from neuroevo.algorithms.neat_genomes import GENE, Genes, Genomes, Integers


def check_genomes(name: str, genomes: Genomes, count: int, rules: np.void) -> None:
    """`rules` is a record of `neat_operators.RULES`."""
    genes, starts = genomes.genes, genomes.starts
    check_array(f"{name}.genes", genes, (genes.size,), GENE)
    check_array(f"{name}.starts", starts, (count + 1,), np.int64)
    divides = starts[0] == 0 and starts[-1] == len(genes) and (starts[:-1] < starts[1:]).all()
    require(divides, f"{name}.starts do not divide the genes into genomes")
    owners = np.repeat(np.arange(count), np.diff(starts))

    nodes = rules["first_hidden"] + rules["next_innovation"]
    limits = {
        "innovation": (0, rules["next_innovation"] - 1),
        "source": (0, nodes - 1),
        "target": (rules["first_output"], nodes - 1),
        "target_depth": (0, 1),
        "enabled": (0, 1),
    }
    for field, (low, high) in limits.items():
        is_within = (low <= genes[field]) & (genes[field] <= high)
        require(is_within.all(), f"{name} have a gene whose {field} is not from {low} to {high}")
    check_weights(f"{name}.genes", genes["weight"], genes.shape)
    is_ordered = (np.diff(genes["innovation"]) > 0) | (np.diff(owners) > 0)
    require(is_ordered.all(), f"{name} have genes out of order")
    _check_graphs(name, genes, owners, int(nodes), rules)


def _check_graphs(name: str, genes: Genes, owners: Integers, nodes: int, rules: np.void) -> None:
    """A genome's hidden nodes are those that its genes lead to. Each is keyed by its genome and its number."""
    sources, targets, target_depths = genes["source"], genes["target"], genes["target_depth"]
    to_hidden, from_hidden = targets >= rules["first_hidden"], sources >= rules["first_hidden"]
    hidden, first, which = np.unique((owners * nodes + targets)[to_hidden], return_index=True, return_inverse=True)
    most = np.bincount(hidden // nodes).max(initial=0)
    require(most <= rules["max_neurons"], f"{name} have more hidden nodes than max_neurons")
    depths = target_depths[to_hidden][first]
    agree = (depths[which] == target_depths[to_hidden]).all() and (target_depths[~to_hidden] == 1).all()
    require(agree, f"{name} have a node at two depths")

    hidden_sources = (owners * nodes + sources)[from_hidden]
    require(np.isin(hidden_sources, hidden).all(), f"{name} have a link from a node that is not there")
    source_depths = np.where(sources < rules["first_output"], 0.0, 1.0)
    source_depths[from_hidden] = depths[np.searchsorted(hidden, hidden_sources)]
    require(rules["recurrent"] or (source_depths < target_depths).all(), f"{name} have a link that leads backward")
