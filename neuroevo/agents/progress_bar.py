"""The progress bar, and the settings that are printed above it."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

_REFRESH_SECONDS = 0.1


def describe(agent: Any) -> str:
    settings = " ".join(f"{name}={str(value).replace(' ', '')}" for name, value in agent.settings.items())
    return f"{agent.name} on {agent.task.name}, seed {agent.seed}: {settings}"


def progress_display(disable: bool = False) -> Progress:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    return Progress(*columns, console=Console(stderr=True), speed_estimate_period=3600, disable=disable)


class ProgressBar:
    leaves_env_alone = True

    @contextlib.contextmanager
    def session(self, agent: Any) -> Iterator[None]:
        assert agent.goal is not None
        self._unit, self._due, self._display = agent.goal.unit, 0.0, progress_display()
        self._display.console.print(describe(agent), markup=False, highlight=False, soft_wrap=True)
        self._display.console.print(agent.stepping, markup=False, highlight=False, soft_wrap=True)
        self._bar = self._display.add_task(agent.name, total=agent.goal.amount, completed=int(agent.spent(self._unit)))
        with self._display:
            yield
            self._update(agent)

    def __call__(self, agent: Any) -> None:
        if time.monotonic() >= self._due:
            self._update(agent)

    def _update(self, agent: Any) -> None:
        status, self._due = agent.status, time.monotonic() + _REFRESH_SECONDS
        description = f"fitness {status.fitness:.4g} after {status.timesteps:,} steps"
        self._display.update(self._bar, completed=agent.spent(self._unit), description=description)
