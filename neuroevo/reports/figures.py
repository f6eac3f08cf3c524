"""A comparison's figures. No pyplot: its global state and back end are the user's."""

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from neuroevo.experiments.statistics import AgentSummary, EnvSummary, estimate, interquartile_mean
from neuroevo.reports.labels import distinct_labels, font_families, width_of
from neuroevo.reports.tables import number

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
AXIS_NAMES = {"seconds": "training time (s)", "timesteps": "env steps", "evaluations": "evaluations"}

_CURVE_POINTS = 80
_WIDTH, _HEIGHT, _ROW = 5.2, 3.3, 0.22  # Inches.
_LONGEST_LABEL = 44


def style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(
        {
            "text.parse_math": False,  # Labels are users' text.
            "text.usetex": False,
            "font.family": font_families(),
            "font.size": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "grid.alpha": 0.25,
            "legend.frameon": False,
            "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
            "svg.hashsalt": "neuroevo",
        }
    )


def titled_axes(title: str, x_name: str, y_name: str) -> tuple[Figure, Axes]:
    """With room for a short legend below."""
    figure = Figure((_WIDTH, _HEIGHT + 2 * _ROW), layout="constrained")
    return figure, figure.add_subplot(title=title, xlabel=x_name, ylabel=y_name)


def line_styles() -> Iterator[dict[str, Any]]:
    for dashes, colour in itertools.cycle(itertools.product(("-", "--", ":", "-."), COLOURS)):
        yield {"color": colour, "linestyle": dashes}


def figures(env: EnvSummary) -> dict[str, Figure]:
    """By name. Time and steps are always both shown: evolution tends to win on one, RL on the other."""
    units = ["seconds", "timesteps"]
    if all(agent.definition.budget.unit == "evaluations" for agent in env.agents):
        units.append("evaluations")
    return {f"score-by-{unit}": curves(env, unit) for unit in units} | {"runs": final_values(env)}


def curves(env: EnvSummary, unit: str) -> Figure:
    labels = distinct_labels([agent.label for agent in env.agents], _LONGEST_LABEL)
    columns = 2 if max(map(width_of, labels)) <= 26 else 1
    figure = Figure((_WIDTH, _HEIGHT + _ROW * np.ceil(len(env.agents) / columns)), layout="constrained")
    axes = figure.subplots()
    lines = [_draw_curve(axes, agent, unit, line) for agent, line in zip(env.agents, line_styles(), strict=False)]
    axes.set(xlabel=AXIS_NAMES[unit], ylabel="score on unseen episodes")
    make_logarithmic(axes)
    figure.legend(lines, labels, loc="outside lower center", ncols=columns)
    return figure


def _draw_curve(axes: Axes, agent: AgentSummary, unit: str, line: dict[str, Any]) -> Any:
    """Steps, not slopes: a slope would credit a policy with experience that it had not yet had."""
    spent = [getattr(point, unit) for run in agent.runs for point in run.curve[1:]] or [1]
    at = np.geomspace(min(spent), max(spent), _CURVE_POINTS)
    value, low, high = estimate(interquartile_mean, agent.curve(unit, at))
    axes.fill_between(at, low, high, step="post", color=line["color"], alpha=0.18, linewidth=0)
    return axes.step(at, value, where="post", marker="o", markersize=4, markevery=[-1], **line)[0]


def final_values(env: EnvSummary) -> Figure:
    """A dot for each run, and a bar for each agent's estimate."""
    figure = Figure((_WIDTH, 1.1 + 0.42 * len(env.agents)), layout="constrained")
    axes = figure.subplots()
    for row, (agent, line) in enumerate(zip(env.agents, line_styles(), strict=False)):
        values, (middle, low, high) = (agent.costs, agent.cost) if env.until_solved else (agent.scores, agent.score)
        spread = np.linspace(-0.2, 0.2, len(values) + 2)[1:-1]
        axes.plot(values, row + spread, "o", markersize=4, alpha=0.75, color=line["color"])
        axes.barh(row, high - low, 0.62, low, color=line["color"], alpha=0.18)
        axes.vlines(middle, row - 0.31, row + 0.31, color=line["color"])
    axes.set_yticks(range(len(env.agents)), distinct_labels([agent.label for agent in env.agents], 28))
    axes.set(ylim=(len(env.agents) - 0.5, -0.5), xlabel="final score of each run")
    axes.use_sticky_edges = False
    axes.grid(axis="y", visible=False)
    if env.until_solved:
        units = {agent.definition.budget.unit for agent in env.agents}
        axes.set_xlabel(f"{' or '.join(sorted(units))} until solved, in each run")
        make_logarithmic(axes)
    return figure


def make_logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high < 100 * low:  # Too narrow to be sure of two powers of ten.
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    # Left alone, the axis writes its ticks as formulas, which `style` turns off.
    axes.xaxis.set_major_formatter(lambda value, _: number(value))
    axes.xaxis.set_minor_formatter(lambda value, _: "")
