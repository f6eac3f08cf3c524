"""Figure 1 of the NDE paper, and its table 1 as a picture."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neuroevo.papers.nde_claims import PUBLISHED
from neuroevo.papers.nde_runs import AGENTS, LENGTHS
from neuroevo.papers.runs import Runs
from neuroevo.reports.figures import COLOURS, titled_axes
from neuroevo.reports.tables import number

_INCREASES = np.arange(len(LENGTHS))
_SLOT = 0.16  # The width of one agent at one length.
_SHIFTS = _SLOT * (np.arange(len(AGENTS)) - (len(AGENTS) - 1) / 2)


def figures(runs: Runs) -> dict[str, Figure]:
    return {"figure-1": _failures(runs), "evaluations": _costs(runs)}


def _failures(runs: Runs) -> Figure:
    most = max(len(runs.of(env, agent, "solved")) for env in LENGTHS for agent in AGENTS)
    figure, axes = titled_axes("Figure 1. Failed runs", "increase of the short pole", f"failed runs, of {most}")
    for agent, colour, shift in zip(AGENTS, COLOURS, _SHIFTS, strict=False):
        failed = [np.count_nonzero(runs.of(env, agent, "solved") == 0) for env in LENGTHS]
        axes.bar_label(axes.bar(_INCREASES + shift, failed, _SLOT, color=colour, label=agent), color=colour, fontsize=8)
    axes.set(xticks=_INCREASES, ylim=(0, 1.08 * most))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.grid(axis="x", visible=False)
    figure.legend(loc="outside lower center", ncols=3, fontsize=9)
    return figure


def _costs(runs: Runs) -> Figure:
    figure, axes = titled_axes("Each run's cost", "increase of the short pole", "evaluations")
    key = {}
    for agent, colour, shift in zip(AGENTS, COLOURS, _SHIFTS, strict=False):
        for k, env in enumerate(LENGTHS):
            costs = runs.of(env, agent, "evaluations")
            spread = np.linspace(-_SLOT / 3, _SLOT / 3, len(costs) + 2)[1:-1]
            [key[agent]] = axes.plot(k + shift + spread, costs, "o", markersize=3, alpha=0.7, color=colour)
            [ours] = axes.plot(k + shift, costs.mean(), "k_", markersize=10)
        if agent in PUBLISHED:
            [papers] = axes.plot(_INCREASES + shift, [each.mean for each in PUBLISHED[agent]], "kx", markersize=5)
    axes.set(xticks=_INCREASES, yscale="log")
    axes.yaxis.set_major_formatter(lambda value, _: number(value))
    axes.minorticks_off()
    axes.grid(axis="x", visible=False)
    key |= {"our mean": ours, "paper's mean": papers}
    figure.legend(
        key.values(), key, loc="outside lower center", ncols=4, fontsize=9, columnspacing=0.8, handletextpad=0.2
    )
    return figure
