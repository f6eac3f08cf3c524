"""Tables in the terminal."""

import io
import sys
from typing import IO, Literal

import rich.table
from rich import box
from rich.console import Console

from neuroevo.experiments.results import Findings
from neuroevo.reports.tables import Table, tables


def plain_console(file: IO[str] | None = None) -> Console:
    """With markup and emoji codes off, since labels are users' text."""
    width = None if (file or sys.stdout).isatty() else 120
    return Console(file=file, width=width, markup=False, emoji=False, highlight=False)


def show_table(table: Table, console: Console, justify: Literal["left", "right"] = "right") -> None:
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(table.header):
        drawn.add_column(name, justify=justify if index else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*row)
    console.print(table.title, drawn)


def show(comparison: Findings, console: Console) -> None:
    for env in comparison.envs:
        console.print(f"\n{env.label}", style="bold")
        for table in tables(env, comparison.experiment.thresholds):
            show_table(table, console)
        for note in env.notes:
            console.print(note, soft_wrap=True)
        for failure in env.failures:
            console.print(f"Failed: {failure.definition.agent}, seed {failure.seed}: {failure.error}", soft_wrap=True)


class Comparison(Findings):
    """What `compare` returns. Printing it gives the tables."""

    def __str__(self) -> str:
        text = io.StringIO()
        show(self, plain_console(text))
        return text.getvalue()
