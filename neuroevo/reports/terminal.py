"""Tables in the terminal."""

import io
import sys
from typing import IO, Literal

import rich.table
from rich import box
from rich.console import Console

from neuroevo.experiments.results import Findings
from neuroevo.experiments.statistics import AgentSummary, EnvSummary, reference_score
from neuroevo.reports.tables import Table, number, tables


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
    if comparison.is_partial:
        console.print(
            "\nThe folder has other seeds too, so no report was written. For that, compare again with all the seeds.",
            soft_wrap=True,
        )


class Comparison(Findings):
    """What `compare` returns. Printing it gives the tables, and a notebook shows the figures too."""

    def __str__(self) -> str:
        text = io.StringIO()
        show(self, plain_console(text))
        return text.getvalue()

    def __repr__(self) -> str:
        return f"<Comparison {' | '.join(map(_in_brief, self.envs))}>"

    def _repr_html_(self) -> str:
        from neuroevo.reports.report import as_html  # matplotlib is slow to import.

        return as_html(self)


def _in_brief(env: EnvSummary) -> str:
    def result(agent: AgentSummary) -> str:
        runs = f"{len(agent.runs)} run" + "s" * (len(agent.runs) > 1)
        if env.until_solved:
            return f"{number(agent.cost.value)} {agent.definition.budget.unit} ({agent.solved} of {runs} solved)"
        return f"{number(agent.score.value)} ({runs})"

    parts = [f"{agent.label} {result(agent)}" for agent in env.agents]
    parts += [f"{each.label} {number(reference_score(each).value)} (reference)" for each in env.references]
    parts += [f"{len(env.failures)} failed"] * bool(env.failures)
    return f"on {env.label}: {', '.join(parts)}; " + (f"winner: {env.winner.label}" if env.winner else "no winner")
