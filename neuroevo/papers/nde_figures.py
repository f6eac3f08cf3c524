"""Figure 1 of the NDE paper, and its table 1 as a picture."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neuroevo.papers.nde_claims import PUBLISHED
from neuroevo.papers.nde_runs import AGENTS, BIASED, LENGTHS
from neuroevo.papers.runs import Runs
from neuroevo.reports.figures import COLOURS, titled_axes
from neuroevo.reports.tables import number

_INCREASES = np.arange(len(LENGTHS))
_SLOT = 0.16  # The width of one agent at one length.


def figures(runs: Runs) -> dict[str, Figure]:
    biased = list(BIASED.values())
    return {
        "figure-1": _failures(runs, "Figure 1. Failed runs, without a bias", AGENTS),
        "figure-1-bias": _failures(runs, "Figure 1. Failed runs, with a bias", biased),
        "evaluations": _costs(runs, "Each run's cost, without a bias", AGENTS),
        "evaluations-bias": _costs(runs, "Each run's cost, with a bias", biased),
    }


def _slots(agents: Sequence[str]) -> Iterator[tuple[str, str, Any]]:
    """Each agent with its colour, and its place at each length."""
    for index, agent in enumerate(agents):
        yield agent, COLOURS[index], _INCREASES + _SLOT * (index - (len(agents) - 1) / 2)


def _failures(runs: Runs, title: str, agents: Sequence[str]) -> Figure:
    most = max(len(runs.of(env, agent, "solved")) for env in LENGTHS for agent in agents)
    figure, axes = titled_axes(title, "increase of the short pole", f"failed runs, of {most}")
    for agent, colour, places in _slots(agents):
        failed = [np.count_nonzero(runs.of(env, agent, "solved") == 0) for env in LENGTHS]
        axes.bar_label(axes.bar(places, failed, _SLOT, color=colour, label=agent), color=colour, fontsize=8)
    axes.set(xticks=_INCREASES, ylim=(0, 1.08 * most))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.grid(axis="x", visible=False)
    figure.legend(loc="outside lower center", ncols=3, fontsize=9, columnspacing=0.8, handlelength=1)
    return figure


def _costs(runs: Runs, title: str, agents: Sequence[str]) -> Figure:
    """The first three agents are the paper's."""
    figure, axes = titled_axes(title, "increase of the short pole", "evaluations")
    key = {}
    for (agent, colour, places), published in zip_longest(_slots(agents), PUBLISHED.values()):
        for place, env in zip(places, LENGTHS, strict=True):
            costs = runs.of(env, agent, "evaluations")
            spread = np.linspace(-_SLOT / 3, _SLOT / 3, len(costs) + 2)[1:-1]
            [key[agent]] = axes.plot(place + spread, costs, "o", markersize=3, alpha=0.7, color=colour)
            [ours] = axes.plot(place, costs.mean(), "k_", markersize=10)
        if published:
            [papers] = axes.plot(places, [each.mean for each in published], "kx", markersize=5)
    axes.set(xticks=_INCREASES, yscale="log")
    axes.yaxis.set_major_formatter(lambda value, _: number(value))
    axes.minorticks_off()
    axes.grid(axis="x", visible=False)
    key |= {"our mean": ours, "paper's mean": papers}
    figure.legend(
        key.values(), key, loc="outside lower center", ncols=3, fontsize=9, columnspacing=0.5, handletextpad=0
    )
    return figure
