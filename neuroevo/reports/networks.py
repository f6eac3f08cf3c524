"""Pictures of evolved networks: their live connections, and which inputs they used over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from neuroevo.agents.picture import Picture
from neuroevo.experiments.statistics import AgentSummary
from neuroevo.networks.layout import BIAS, Network
from neuroevo.reports.figures import AXIS_NAMES, COLOURS, make_logarithmic
from neuroevo.reports.labels import distinct_labels, title_lines

MAX_DRAWN_NODES = 300
_LONGEST_NAME = 32
_POSITIVE, _NEGATIVE = COLOURS[:2]
_INK, _UNUSED = "#212529", "#b0b5ba"


def names_or_numbers(names: Sequence[str], count: int, kind: str) -> list[str]:
    return (
        distinct_labels(names, _LONGEST_NAME) if len(names) == count else [f"{kind} {index}" for index in range(count)]
    )


def live_connections(network: Network) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """The sources, targets and weights of the connections that can affect an output."""
    layout, (sources, targets) = network.layout, network.layout.connections
    sources = np.where(sources == BIAS, layout.nodes, sources)
    on = network.weights != 0
    matters = np.arange(layout.nodes + 1) >= layout.nodes - layout.outputs
    matters[layout.nodes] = False
    # A logistic neuron gives ½ when nothing feeds it. Any other is silent until something does.
    speaks = np.arange(layout.nodes + 1) < (layout.nodes if layout.activation == "logistic" else layout.inputs)
    speaks[layout.nodes] = True
    for _ in range(layout.nodes - layout.inputs):
        matters[sources[on & matters[targets]]] = True
        speaks[targets[on & speaks[sources]]] = True
    live = on & matters[targets] & speaks[sources]
    return sources[live], targets[live], network.weights[live]


def draw_network(network: Network, input_names: Sequence[str], output_names: Sequence[str], title: str) -> Picture:
    """Inputs on the left and outputs on the right. The bias is drawn as the last input."""
    layout, (sources, targets, weights) = network.layout, live_connections(network)
    first_output, used = layout.nodes - layout.outputs, {*sources.tolist(), *targets.tolist()}
    inputs = [*range(layout.inputs), *[layout.nodes] * layout.bias]
    columns = [inputs, *_hidden_columns(network, sources, targets, used), list(range(first_output, layout.nodes))]
    tallest = max(map(len, columns))
    place = {
        node: (x, (row - (len(column) - 1) / 2) * min(3, tallest / len(column)) + 0.35 * (x % 2) * (len(columns) > 3))
        for x, column in enumerate(columns)
        for row, node in enumerate(column)
    }

    figure = Picture((3.6 + 1.5 * min(len(columns), 6), max(3.2, 1.2 + 0.24 * tallest)), layout="constrained")
    axes = figure.subplots()
    strength = np.abs(weights) / (np.abs(weights).max() if len(weights) else 1)
    width = 1 / max(1, len(weights) / 150) ** 0.5  # Thinner, where many would blot each other out.
    forward = []
    for source, target, weight, size in sorted(
        zip(sources, targets, weights, strength, strict=True), key=lambda link: link[3]
    ):
        colour = (_POSITIVE if weight > 0 else _NEGATIVE, 0.3 + 0.6 * size)
        (x0, y0), (x1, y1), thickness = place[source], place[target], width * (0.5 + 2.5 * size)
        if source == target:
            loop = axes.transData + ScaledTranslation(0, 0.13, figure.dpi_scale_trans)
            axes.plot(
                x0,
                y0,
                "o",
                markersize=17,
                fillstyle="none",
                markeredgecolor=colour,
                markeredgewidth=thickness,
                transform=loop,
            )
        elif x1 <= x0 or (layout.wiring == "graph" and x0 > 0):
            arc: dict[str, Any] = {
                "connectionstyle": "arc3,rad=0.25",
                "arrowstyle": "-|>",
                "mutation_scale": 11,
                "shrinkA": 7,
                "shrinkB": 7,
            }
            axes.add_patch(FancyArrowPatch((x0, y0), (x1, y1), color=colour, linewidth=thickness, **arc))
        else:
            forward.append(([(x0, y0), (x1, y1)], colour, thickness))
    if forward:
        segments, colours, thicknesses = zip(*forward, strict=True)
        axes.add_collection(LineCollection(segments, colors=colours, linewidths=thicknesses))

    labels = dict(zip(inputs, [*names_or_numbers(input_names, layout.inputs, "input"), "bias"], strict=False))
    labels |= dict(zip(columns[-1], names_or_numbers(output_names, layout.outputs, "output"), strict=True))
    for node, (x, y) in place.items():
        ink = _INK if node in used else _UNUSED
        axes.plot(x, y, "o", markersize=10, color="white", markeredgecolor=ink, zorder=3, clip_on=False)
        if node in labels:
            side: dict[str, Any] = {"xytext": (12, 0), "ha": "left"} if x else {"xytext": (-10, 0), "ha": "right"}
            axes.annotate(labels[node], (x, y), textcoords="offset points", va="center", color=ink, **side)
    axes.set(xlim=(-0.05, len(columns) - 0.9), ylim=(tallest / 2 + 0.3, -tallest / 2 - 0.3))
    axes.set_axis_off()
    figure.suptitle(title_lines(f"{title}: {len(weights):,} live connections", figure.get_figwidth()))
    key = "Blue adds and orange subtracts; width is weight; grey is unused."
    figure.supxlabel(key + " Arrows and rings carry the last step's value." * layout.remembers, fontsize=8)
    return figure


def _hidden_columns(
    network: Network, sources: NDArray[np.intp], targets: NDArray[np.intp], used: set[int]
) -> list[list[int]]:
    layout = network.layout
    hidden = [node for node in range(layout.inputs, layout.nodes - layout.outputs) if node in used]
    if layout.wiring in ("layered", "recurrent"):
        depth = {node: sum(node >= layer.first_neuron for layer in layout.layers) for node in hidden}
    else:
        depth = {}
        for node in hidden:
            depth[node] = 1 + max((depth.get(source, 0) for source in sources[targets == node].tolist()), default=0)
    return [[node for node in hidden if depth[node] == level] for level in sorted(set(depth.values()))]


def has_masks(agent: AgentSummary) -> bool:
    """Whether the agent switches connections on and off, and its runs recorded which."""
    first = agent.runs[0]
    return (
        "flip_probability" in agent.definition.settings and len(first.curve) > 1 and bool(first.final.input_connections)
    )


def draw_input_use(agent: AgentSummary) -> Figure:
    """A row for each input along training, pale while few connections from it were on."""
    unit = agent.definition.budget.unit
    marks = [getattr(point, unit) for run in agent.runs for point in run.curve[1:]]
    spent = np.geomspace(min(marks), max(marks), 60)
    connections = agent.curve(unit, spent, "input_connections").mean(axis=1)
    names = names_or_numbers(agent.runs[0].input_names, connections.shape[1], "input")
    figure = Figure((5.2, 1.5 + 0.22 * len(names)), layout="constrained")
    axes = figure.subplots()
    edges = np.append(spent, spent[-1] * 1.15)
    mesh = axes.pcolormesh(edges, np.arange(len(names) + 1) - 0.5, connections.T, cmap="Blues", vmin=0, rasterized=True)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=AXIS_NAMES[unit], ylim=(len(names) - 0.5, -0.5))
    axes.grid(visible=False)
    make_logarithmic(axes)
    figure.colorbar(mesh, label=f"connections on, mean of {len(agent.runs)} runs", aspect=40)
    figure.suptitle(title_lines(f"Inputs used by {agent.label}", figure.get_figwidth()))
    return figure
