"""The progress bar, in a terminal or a notebook, and the settings that go above it."""

import contextlib
import io
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from neuroevo.agents.notebook import Output, notebook_shell
from neuroevo.agents.summary import as_text, folded, settings_of, title_of

_REFRESH_SECONDS = 0.1
_SPEED_SECONDS = 3600  # The time left is reckoned from this much of the past.


def progress_display(disable: bool = False) -> Progress:
    if notebook_shell() and not disable:
        return _InNotebook()
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    return Progress(*columns, console=Console(stderr=True), speed_estimate_period=_SPEED_SECONDS, disable=disable)


class _InNotebook(Progress):
    """One bar in plain HTML. rich's own needs ipywidgets, and is gone when the notebook is opened again."""

    def __init__(self) -> None:
        # rich keeps the counts and draws nothing. Its console claims to be a terminal, since the bar moves as in one.
        console = Console(file=io.StringIO(), force_jupyter=False, force_terminal=True)
        super().__init__(console=console, speed_estimate_period=_SPEED_SECONDS, disable=True)
        self._output, self._has_ended = Output(), False

    def update(self, *arguments: Any, **changes: Any) -> None:
        super().update(*arguments, **changes)
        self.refresh()

    def stop(self) -> None:
        self._has_ended = True
        self.refresh()

    def refresh(self) -> None:
        for task in self.tasks:
            left = None if self._has_ended or not task.time_remaining else timedelta(seconds=task.time_remaining)
            text = f"{task.percentage:.0f}%, {task.description}" + (f", {left} left" if left else "")
            bar = f'<progress value="{task.percentage:.0f}" max="100" style="vertical-align: middle"></progress>'
            self._output.show({"text/html": f"<div>{bar} {as_text(text)}</div>", "text/plain": text})


class ProgressBar:
    leaves_env_alone = True

    @contextlib.contextmanager
    def session(self, agent: Any) -> Iterator[None]:
        assert agent.goal is not None
        self._unit, self._due, self._display = agent.goal.unit, 0.0, progress_display()
        settings, stepping = f"{title_of(agent)}: {settings_of(agent)}", agent.stepping
        text = f"{settings}\n{stepping}"
        if notebook_shell():
            Output().show({"text/html": folded(f"{stepping} Click for the settings.", settings), "text/plain": text})
        else:
            self._display.console.print(text, markup=False, highlight=False, soft_wrap=True)
        self._bar = self._display.add_task(agent.name, total=agent.goal.amount, completed=int(agent.spent(self._unit)))
        with self._display:
            try:
                yield
            finally:
                self._update(agent)

    def __call__(self, agent: Any) -> None:
        if time.monotonic() >= self._due:
            self._update(agent)

    def _update(self, agent: Any) -> None:
        status, self._due = agent.status, time.monotonic() + _REFRESH_SECONDS
        description = f"fitness {status.fitness:.4g} after {status.timesteps:,} steps" + ", solved" * agent.solved
        self._display.update(self._bar, completed=agent.spent(self._unit), description=description)
