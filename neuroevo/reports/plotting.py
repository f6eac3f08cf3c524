"""Several runs' learning curves in one figure, from agents, their files or their folders."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from neuroevo.agents.callbacks import read_log
from neuroevo.agents.files import read_saved
from neuroevo.agents.history import checked
from neuroevo.agents.learner import FilePath, Learner
from neuroevo.catalogue import load
from neuroevo.errors import UsageError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_RUNS = 32  # As many as there are styles of line.
_LONGEST_LABEL, _LEGEND_ROW = 64, 0.22  # Letters, and inches.


def plot(
    *runs: Learner | FilePath, file: FilePath | None = None, x: str = "timesteps", labels: Sequence[str] | None = None
) -> "Figure":
    """Like `agent.plot`, for up to 32 runs in one figure.

    Args:
        runs: Agents, saved agents, or folders that `neuroevo train` wrote.
        labels: One for each run, for the legend.
    """
    from neuroevo.agents.curves import learning_curves  # matplotlib is slow to import.
    from neuroevo.reports.figures import line_styles, style
    from neuroevo.reports.labels import distinct_labels, width_of

    if not 1 <= len(runs) <= MAX_RUNS:
        raise UsageError(f"a figure takes 1 to {MAX_RUNS} runs, not {len(runs)}")
    if labels is not None and (isinstance(labels, str) or len(labels) != len(runs)):
        raise UsageError(f"give a list of {len(runs)} labels, one for each run")
    histories, names = list(map(_history_of, runs)), _names_of(runs)
    for name, history in zip(names, histories, strict=True):
        if not len(history):
            raise UsageError(f"there is nothing to plot for {name}, which has not been trained")
    with style():
        picture = learning_curves(histories, x, styles=line_styles())
        shown = distinct_labels(names if labels is None else labels, _LONGEST_LABEL)
        columns = min(len(runs), max(1, _LONGEST_LABEL // (max(map(width_of, shown)) + 6)))
        picture.legend(picture.axes[0].lines, shown, loc="outside lower center", ncols=columns)
        picture.set_figheight(picture.get_figheight() + _LEGEND_ROW * -(-len(runs) // columns))
        return picture.deliver(file)


def _names_of(runs: Sequence[Learner | FilePath]) -> list[str]:
    envs = {run.env_name for run in runs if isinstance(run, Learner)}
    names = [
        f"{run.name}{f' on {run.env_name}' * (len(envs) > 1)}, seed {run.seed}"
        if isinstance(run, Learner)
        else str(run)
        for run in runs
    ]
    return names if len(set(names)) == len(names) else [f"{number}. {name}" for number, name in enumerate(names, 1)]


def _history_of(run: object) -> NDArray[np.void]:
    if isinstance(run, Learner):
        return run.history
    if not isinstance(run, str | os.PathLike):
        raise UsageError(
            f"a run is an agent, its file or its folder, not a {type(run).__name__}. List them: plot(a, b)"
        )
    path = Path(run)
    if (path / "experiment.toml").exists() and not (path / "agent.npz").exists():
        raise UsageError(f"{path} holds a comparison, whose curves are in its report.html and its figures folder")
    if path.suffix.lower() == ".csv":
        return read_log(path)
    saved, log = read_saved(path).history, path / "progress.csv"  # A baseline's can be read without torch.
    history = load(path).history if saved is None else checked(saved)
    is_partial = len(history) and history["generation"][0] > 1  # Files of version 1 kept none.
    return max(history, read_log(log), key=len) if is_partial and log.exists() else history
