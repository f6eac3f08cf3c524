"""Learning curves. They are beneath the reports, and so without their style, because an agent draws its own."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from neuroevo.agents.picture import Picture
from neuroevo.errors import UsageError, unknown

_AXES = {
    "timesteps": "env steps",
    "seconds": "training time (s)",
    "evaluations": "evaluations",
    "generation": "generation",
}
_WIDEST_LINEAR_RATIO = 20  # Of the longest run to the shortest.


def learning_curves(
    histories: Sequence[NDArray[np.void]], x: str, title: str = "", styles: Iterable[dict[str, Any]] | None = None
) -> Picture:
    """A line for each history: its fitness against the column `x`."""
    if x not in _AXES:
        raise unknown("x axis", x, _AXES)
    if not all(map(len, histories)):
        raise UsageError("there is nothing to plot for an agent that has not been trained")
    ends = [history[x][-1] for history in histories]
    if x == "evaluations" and not all(ends):
        raise UsageError("a baseline makes no evaluations: plot it against timesteps or seconds")
    picture = Picture((6.4, 3.6), layout="constrained")
    axes = picture.add_subplot(xlabel=_AXES[x], ylabel="training fitness")
    for history, style in zip(histories, styles or itertools.repeat({}), strict=False):
        axes.plot(history[x], history["fitness"], linewidth=1.3, marker="o", markersize=4, markevery=[-1], **style)
    if max(ends) > _WIDEST_LINEAR_RATIO * min(ends):
        axes.set_xscale("log")
        axes.xaxis.set_minor_formatter("")
    else:
        axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter("{x:g}" if x == "seconds" else _thousands)
    axes.set_title(title, fontsize="medium", parse_math=False, usetex=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return picture


def _thousands(value: float, _: object) -> str:
    return EngFormatter(sep="")(value).replace("G", "B") if value >= 1e4 else f"{value:,g}"
