"""Figures 1 to 8 of the memetic paper, and those that it lacks."""

import numpy as np
from matplotlib.figure import Figure

from neuroevo.experiments.statistics import estimate
from neuroevo.papers.memetic_claims import input_shares
from neuroevo.papers.memetic_runs import (
    ALL_OFF,
    ALL_ON,
    CHECKPOINTS,
    CONSTRAINED,
    ENVS,
    EXTENDED,
    EXTENDED_INPUTS,
    HILL,
    HILLS,
    INVERSE,
    MEMETIC,
    SCALED_HILL,
    SCALED_MEMETIC,
    SIMULTANEOUS,
    SLOWLY_CONSTRAINED,
    STANDARD,
    STANDARD_INPUTS,
    SWEEP,
)
from neuroevo.papers.runs import Runs
from neuroevo.reports.figures import COLOURS, titled_axes

_TOP_SCORE = 16  # One scale, so that the figures can be read side by side.

Curves = dict[str, tuple[str, str]]
"""From a legend's entry to an env and an agent."""


def figures(runs: Runs) -> dict[str, Figure]:
    def on_both(label: str, note: str = "") -> Curves:
        return {f"{env}{note}": (env, label) for env in ENVS}

    def hills(env: str) -> Curves:
        return {f"p = {p:g}": (env, label) for p, label in HILLS.items()}

    def starts(env: str) -> Curves:
        return {"from all on": (env, ALL_ON), "from all off": (env, ALL_OFF)}

    def climbers(env: str) -> Curves:
        labels = {"hill": HILL, "memetic": MEMETIC[env], "constrained": CONSTRAINED, "inverse": INVERSE}
        return {name: (env, label) for name, label in labels.items()}

    scaling = {"hill": HILL, "memetic": ALL_OFF, "hill, scaled": SCALED_HILL, "memetic, scaled": SCALED_MEMETIC}
    constrained = on_both(CONSTRAINED) | on_both(SLOWLY_CONSTRAINED, ", first stage 50")
    learning = {
        "figure-1": ("Figure 1. Hill-climber, standard inputs", hills(STANDARD)),
        "figure-2": ("Figure 2. Hill-climber, extended inputs", hills(EXTENDED)),
        "figure-3": ("Figure 3. Memetic climber, standard inputs", starts(STANDARD)),
        "figure-4": ("Figure 4. Memetic climber, extended inputs", starts(EXTENDED)),
        "figure-5": ("Figure 5. Constrained climber", constrained),
        "figure-6": ("Figure 6. Inverse climber", on_both(INVERSE)),
        "figure-7": ("Figure 7. All climbers, standard inputs", climbers(STANDARD)),
        "figure-8": ("Figure 8. All climbers, extended inputs", climbers(EXTENDED)),
        "simultaneous": ("Simultaneous climber", on_both(SIMULTANEOUS)),
        "scaled-inputs": (
            "Extended inputs, raw and scaled",
            {name: (EXTENDED, each) for name, each in scaling.items()},
        ),
    }
    drawn = {name: _learning_curves(runs, *each) for name, each in learning.items()}
    return drawn | {"local-steps": _sweep(runs), "inputs": _input_use(runs)}


def _learning_curves(runs: Runs, title: str, curves: Curves) -> Figure:
    figure, axes = titled_axes(title, "evaluations", "waypoints a race, mean of runs")
    for (name, (env, label)), colour in zip(curves.items(), COLOURS, strict=False):
        scores = np.array([runs.of(env, label, f"score_{mark}") for mark in CHECKPOINTS])
        fitness = [runs.of(env, label, f"fitness_{mark}").mean() for mark in CHECKPOINTS[1:]]
        mean, low, high = estimate(np.mean, scores)
        axes.fill_between(CHECKPOINTS, low, high, color=colour, alpha=0.18, linewidth=0)
        axes.plot(CHECKPOINTS, mean, color=colour, label=name)
        axes.plot(CHECKPOINTS[1:], fitness, ":", color=colour)
    axes.set(xlim=(0, CHECKPOINTS[-1]), ylim=(0, _TOP_SCORE), xticks=np.linspace(0, CHECKPOINTS[-1], 5))
    axes.plot([], "-", color="0.3", label="on unseen races")
    axes.plot([], ":", color="0.3", label="in training")
    figure.legend(loc="outside lower center", ncols=len(curves) // 2 + 1, fontsize=9)
    return figure


def _sweep(runs: Runs) -> Figure:
    figure, axes = titled_axes("Memetic climber, extended inputs", "m, the steps of local search", "final score")
    for m, label in SWEEP.items():
        scores = runs.of(EXTENDED, label, "score")
        mean, low, high = estimate(np.mean, scores)
        spread = np.geomspace(1 / 1.2, 1.2, len(scores) + 2)[1:-1]
        [dots] = axes.plot(m * spread, scores, "o", markersize=3, alpha=0.6, color=COLOURS[0])
        axes.vlines(m, low, high, color=COLOURS[1])
        [bar] = axes.plot(m, mean, "_", markersize=14, color=COLOURS[1])
    axes.set(xscale="log", ylim=(0, _TOP_SCORE))
    axes.set_xticks(list(SWEEP), map(str, SWEEP))
    axes.minorticks_off()
    figure.legend([dots, bar], ["a run", "mean, with 95% interval"], loc="outside lower center", ncols=2, fontsize=9)
    return figure


def _input_use(runs: Runs) -> Figure:
    figure, axes = titled_axes("Connections from each extended input", "input", "share that is on at the end")
    labels = {
        "memetic": ALL_OFF,
        "constrained": CONSTRAINED,
        "inverse": INVERSE,
        "constrained, first stage 50": SLOWLY_CONSTRAINED,
    }
    numbers = np.arange(1, EXTENDED_INPUTS + 1)
    for (name, label), colour, shift in zip(
        labels.items(), COLOURS, np.linspace(-0.24, 0.24, len(labels)), strict=False
    ):
        mean, low, high = estimate(np.mean, input_shares(runs, label))
        axes.vlines(numbers + shift, low, high, color=colour, linewidth=1)
        axes.plot(numbers + shift, mean, "o", markersize=3, color=colour, label=name)
    axes.axvline(STANDARD_INPUTS + 0.5, color="0.3", linewidth=0.8)
    axes.set(xticks=numbers, ylim=(0, 1))
    figure.legend(loc="outside lower center", ncols=2, fontsize=9)
    return figure
