"""A comparison in the terminal."""

import io

from rich import box
from rich.console import Console
from rich.table import Table

from neuroevo.experiments.results import Comparison
from neuroevo.reports.tables import tables


def show(comparison: Comparison, console: Console) -> None:
    """`console` must have markup and emoji codes off, since labels are users' text."""
    for env in comparison.envs:
        console.print(f"\n{env.label}", style="bold")
        for title, header, rows in tables(env, comparison.experiment.thresholds):
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
            for index, name in enumerate(header):
                table.add_column(name, justify="right" if index else "left", overflow="fold")
            for row in rows:
                table.add_row(*row)
            console.print(title, table)
        for note in env.notes:
            console.print(note, soft_wrap=True)
        for failure in env.failures:
            console.print(f"Failed: {failure.definition.agent}, seed {failure.seed}: {failure.error}", soft_wrap=True)


def as_text(comparison: Comparison) -> str:
    text = io.StringIO()
    show(comparison, Console(file=text, width=120, markup=False, emoji=False, highlight=False))
    return text.getvalue()
