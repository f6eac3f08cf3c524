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

from neuroevo.experiments.statistics import AgentSummary, EnvSummary, estimate, interquartile_mean, reference_score
from neuroevo.reports.labels import distinct_labels, font_families, width_of
from neuroevo.reports.tables import number

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
AXIS_NAMES = {"seconds": "training time (s)", "timesteps": "env steps", "evaluations": "evaluations"}

_CURVE_POINTS = 80
_REFERENCE_DASHES = ((5, 2), (1, 1.5), (6, 1.5, 1, 1.5), (10, 3), (2.5, 4), (4, 1.5, 1, 1.5, 1, 1.5))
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
    if {agent.definition.budget.unit for agent in env.trained} == {"evaluations"}:
        units.append("evaluations")
    return {f"score-by-{unit}": curves(env, unit) for unit in units} | {"runs": final_values(env)}


def curves(env: EnvSummary, unit: str) -> Figure:
    agents = env.trained if unit == "evaluations" else env.agents  # The imported come last, so colours stay put.
    labels = distinct_labels([*(agent.label for agent in agents), *_reference_labels(env)], _LONGEST_LABEL)
    columns = 2 if max(map(width_of, labels)) <= 26 else 1
    figure = Figure((_WIDTH, _HEIGHT + _ROW * np.ceil(len(labels) / columns)), layout="constrained")
    axes = figure.subplots()
    lines = [_draw_curve(axes, agent, unit, line) for agent, line in zip(agents, line_styles(), strict=False)]
    lines += _draw_references(axes.axhline, env)
    axes.set(xlabel=AXIS_NAMES[unit], ylabel="score on unseen episodes")
    make_logarithmic(axes)
    figure.legend(lines, labels, loc="outside lower center", ncols=columns)
    return figure


def _draw_curve(axes: Axes, agent: AgentSummary, unit: str, line: dict[str, Any]) -> Any:
    """Steps, not slopes: a slope would credit a policy with experience that it had not yet had."""
    spent = [amount for run in agent.runs for point in run.curve if (amount := getattr(point, unit)) > 0] or [1]
    start = max(min(spent), *(getattr(run.curve[0], unit) for run in agent.runs))  # Where every run has a score.
    at = np.geomspace(start, max(spent), _CURVE_POINTS).clip(start)
    value, low, high = estimate(interquartile_mean, agent.curve(unit, at))
    axes.fill_between(at, low, high, step="post", color=line["color"], alpha=0.18, linewidth=0)
    if start == max(spent):  # A band would have no width.
        axes.vlines(start, low[-1], high[-1], color=line["color"], alpha=0.3, linewidth=6)
    marker = "D" if agent.is_imported else "o"
    return axes.step(at, value, where="post", marker=marker, markersize=4, markevery=[-1], **line)[0]


def _reference_labels(env: EnvSummary) -> list[str]:
    return [f"{reference.label} (reference)" for reference in env.references]


def _draw_references(draw_line: Any, env: EnvSummary) -> list[Any]:
    styles = itertools.cycle(itertools.product(("#343a40", "#8c6d31"), _REFERENCE_DASHES))
    return [
        draw_line(reference_score(reference).value, color=colour, linestyle=(0, dashes), linewidth=1, zorder=1.5)
        for reference, (colour, dashes) in zip(env.references, styles, strict=False)
    ]


def final_values(env: EnvSummary) -> Figure:
    """A dot for each run, and a bar for each agent's estimate."""
    references = [] if env.until_solved else distinct_labels(_reference_labels(env), _LONGEST_LABEL)
    figure = Figure((_WIDTH, 1.1 + 0.42 * len(env.agents) + _ROW * len(references)), layout="constrained")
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
    if references:
        figure.legend(_draw_references(axes.axvline, env), references, loc="outside lower center")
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
