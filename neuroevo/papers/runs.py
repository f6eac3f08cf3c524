"""A reproduction's table of runs. Its figures and verdicts come from this alone, so a CSV file redraws them."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo import spreadsheet
from neuroevo.errors import UsageError
from neuroevo.experiments.experiment import MAX_RUNS
from neuroevo.experiments.records import Run
from neuroevo.experiments.statistics import Values

FORMAT_VERSION = 1

Row = dict[str, Any]
_IDENTITY = ("format_version", "env", "agent", "seed")
_PLACE = "read from"

# What a column may hold, by its name without any number at the end.
_MOST = 10**15
_COUNTS = dict.fromkeys(("seed", "evaluations_to_drive", "neurons", "connections", "from_input"), (0, _MOST)) | {
    "format_version": (1, _MOST),
    "evaluations": (1, _MOST),
    "solved": (0, 1),
}
_SCORES = ("score", "fitness")  # Mean numbers of waypoints.


def identity(run: Run) -> Row:
    return dict(zip(_IDENTITY, (FORMAT_VERSION, run.definition.env, run.definition.agent, run.seed), strict=True))


class Runs:
    """Rows of numbers, by env and agent. `source` names them in errors."""

    def __init__(self, rows: list[Row], source: str) -> None:
        self._source, self._read = source, set[tuple[str, str]]()
        self._groups: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
        # Bootstrap intervals depend on the order of the runs, and a spreadsheet may have sorted them.
        for row in sorted(rows, key=lambda row: self._number(row, "seed")):
            if self._number(row, "format_version") != FORMAT_VERSION:
                raise UsageError(f"{self._place(row)} has format version {row['format_version']}: upgrade gym-neuroevo")
            if self._groups[row["env"], row["agent"]].setdefault(row["seed"], row) is not row:
                raise UsageError(f"{self._place(row)} repeats the run of {_name(row)}")

    def __contains__(self, env_and_agent: tuple[str, str]) -> bool:
        return env_and_agent in self._groups

    @property
    def fewest(self) -> int:
        """The runs of the agent that has the fewest."""
        return min(map(len, self._groups.values()), default=0)

    def of(self, env: str, agent: str, column: str) -> Values:
        """One value for each run."""
        if (env, agent) not in self._groups:
            raise UsageError(f"{self._source} has no run of {agent} on {env}. Is it from this paper, and whole?")
        self._read.add((env, agent))
        return np.array([self._number(row, column) for row in self._groups[env, agent].values()])

    def check_all_were_read(self) -> None:
        """A misspelt label must not drop its run without a word."""
        for (env, agent), rows in self._groups.items():
            if (env, agent) not in self._read:
                place = self._place(next(iter(rows.values())))
                raise UsageError(f"{place} has a run of {agent!r} on {env!r}, which this paper has not")

    def _number(self, row: Row, column: str) -> float:
        if row.get(column, "") == "":
            raise UsageError(f"{self._place(row)} has no number for {column} of {_name(row)}")
        return float(row[column])

    def _place(self, row: Row) -> str:
        return row.get(_PLACE, self._source)


def _name(row: Row) -> str:
    return f"{row['agent']} on {row['env']} with seed {row['seed']}"


def read_runs(path: Path) -> Runs:
    rows = spreadsheet.read_rows(path, _IDENTITY)
    if len(rows) > MAX_RUNS:
        raise UsageError(f"{path} has more than {MAX_RUNS:,} runs, which is the limit")
    return Runs(list(map(_checked, rows)), str(path))


def _checked(row: spreadsheet.Row) -> Row:
    """The columns that are ours, as numbers. An empty cell is refused only if a figure or a claim needs it."""
    values: Row = {"env": row.cells["env"], "agent": row.cells["agent"], _PLACE: row.place}
    for column, text in row.cells.items():
        kind = re.sub(r"_[0-9]+$", "", column)
        if kind in _COUNTS and (text or column in _IDENTITY):
            values[column] = int(row.number(column, *_COUNTS[kind], whole=True))
        elif kind in _SCORES and text:
            values[column] = row.number(column, 0, _MOST)
    return values
