"""A reproduction's table of runs. Its figures and verdicts come from this alone, so a CSV file redraws them."""

import csv
import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from neuroevo.errors import UsageError
from neuroevo.experiments.experiment import MAX_RUNS
from neuroevo.experiments.records import Run
from neuroevo.experiments.statistics import Values

FORMAT_VERSION = 1

Row = dict[str, Any]
_IDENTITY = ("format_version", "env", "agent", "seed")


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
                raise UsageError(f"{source} has format version {row['format_version']}: upgrade gym-neuroevo")
            if self._groups[row["env"], row["agent"]].setdefault(row["seed"], row) is not row:
                raise UsageError(f"{source} has {_name(row)} twice")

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
        for env, agent in self._groups:
            if (env, agent) not in self._read:
                raise UsageError(f"{self._source} has a run of {agent!r} on {env!r}, which this paper has not")

    def _number(self, row: Row, column: str) -> float:
        try:
            value = float(row.get(column, ""))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise UsageError(f"{self._source} has no number for {column} of {_name(row)}: {row.get(column, '')!r}")
        return value


def _name(row: Row) -> str:
    return f"{row['agent']} on {row['env']} with seed {row['seed']}"


def read_runs(path: Path) -> Runs:
    rows = []
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, skipinitialspace=True, strict=True)
            lines = (cells for line in reader if any(cells := [cell.strip() for cell in line]))
            header = next(lines, [])
            if missing := [name for name in _IDENTITY if header.count(name) != 1]:
                raise UsageError(
                    f"{path} needs one column {missing[0]}: give a reproduction's comma-separated runs.csv"
                )
            for cells in lines:
                if len(cells) != len(header):
                    raise UsageError(f"{path}, line {reader.line_num}, has {len(cells)} cells, not {len(header)}")
                rows.append(dict(zip(header, cells, strict=True)))
                if len(rows) > MAX_RUNS:
                    raise UsageError(f"{path} has more than {MAX_RUNS:,} runs, which is the limit")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (UnicodeDecodeError, csv.Error) as error:
        raise UsageError(f"{path} is not a CSV file in UTF-8 ({error})") from None
    return Runs(rows, str(path))
