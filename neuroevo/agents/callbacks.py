"""Callbacks that keep a long run's work: checkpoints and logs."""

import contextlib
import csv
import functools
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neuroevo.agents.files import read_saved
from neuroevo.agents.history import ROW, History
from neuroevo.agents.learner import FilePath, Learner
from neuroevo.agents.status import Status
from neuroevo.errors import UsageError, import_extra


def _in_the_way(path: FilePath, difference: str | None = None) -> UsageError:
    reason = f", with {difference}" if difference else ""
    return UsageError(
        f"{path} holds other training{reason}. Load that agent to go on, choose another path, or pass overwrite=True"
    )


class Checkpoint:
    """Saves the agent every so many seconds, and when `learn` ends, for whatever reason.

    Args:
        overwrite: Replace the file even if it holds another run, or a later moment of this one.
    """

    leaves_env_alone = True

    def __init__(self, path: FilePath, every_seconds: float = 30.0, *, overwrite: bool = False) -> None:
        if not every_seconds >= 0:
            raise UsageError(f"the seconds between checkpoints must be 0 or more, not {every_seconds}")
        self.path, self.every_seconds, self.overwrite = path, every_seconds, overwrite

    def obstacle(self, agent: Learner) -> str | None:
        """How the file differs from this run, now or earlier, if it does. An untrained agent's is no loss."""
        saved = read_saved(self.path) if Path(self.path).exists() else None
        return agent.difference_from(saved) if saved and saved.holds_work else None

    @contextlib.contextmanager
    def session(self, agent: Learner) -> Iterator[None]:
        if not self.overwrite and (difference := self.obstacle(agent)):
            raise _in_the_way(self.path, difference)
        self._save(agent)  # Fails now, not hours later, if the path cannot be written.
        try:
            yield
        finally:
            self._save(agent)

    def __call__(self, agent: Learner) -> None:
        if time.monotonic() >= self._due:
            self._save(agent)

    def _save(self, agent: Learner) -> None:
        agent.save(self.path)
        self._due = time.monotonic() + self.every_seconds


class ProgressLog:
    """Writes a CSV row of the agent's `status` after each generation.

    A resumed run goes on in the same file, after dropping the rows that its checkpoint had not seen.
    A file whose rows do not lead up to this agent is refused, unless told to `overwrite`.
    """

    leaves_env_alone = True

    def __init__(self, path: FilePath, *, overwrite: bool = False) -> None:
        self.path, self.overwrite = Path(path), overwrite

    @contextlib.contextmanager
    def session(self, agent: Learner) -> Iterator[None]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        # Line buffering keeps the log from ever being behind a checkpoint.
        with self.path.open("a", newline="", buffering=1) as file:
            kept, last_row = self._length_through(agent.status.generation)
            if not (self.overwrite or _shows(last_row, agent.status)) and (last_row or kept < file.tell()):
                raise _in_the_way(self.path)
            # Not yet, since another callback may still refuse this agent.
            self._drop_later_rows: Callable[[], object] = functools.cache(lambda: file.truncate(kept))
            self._writer = csv.writer(file, lineterminator="\n")
            if self.overwrite or not kept:
                self._drop_later_rows()
            if not kept:
                self._writer.writerow(Status._fields)
            self._logged = agent.status.generation
            try:
                yield
                self._drop_later_rows()
            finally:
                self(agent)  # Ctrl-C may have come between a generation and its row.

    def _length_through(self, generation: int) -> tuple[int, bytes]:
        """The bytes up to that generation's row, and the last row among them."""
        with self.path.open("rb") as file:
            header, last_row = file.readline(), b""
            if not header.endswith(b"\n"):
                return 0, last_row
            if header.rstrip() != ",".join(Status._fields).encode():
                raise UsageError(f"{self.path} is not a progress log as this wrote it; move it away")
            length = len(header)
            for row in file:
                first = row.partition(b",")[0]
                if not (row.endswith(b"\n") and first.isdigit() and int(first) <= generation):
                    break
                length, last_row = length + len(row), row
            return length, last_row

    def __call__(self, agent: Learner) -> None:
        status = agent.status
        if status.generation > self._logged:
            self._logged = status.generation
            self._drop_later_rows()
            self._writer.writerow(status)


def read_log(path: Path) -> NDArray[np.void]:
    """What a `ProgressLog` wrote, as the agent's `history` would have it."""
    history, status = History(), Status()
    kinds = [int if ROW[name].kind == "i" else float for name in Status._fields]
    try:
        with path.open(encoding="utf-8") as file:
            if file.readline().rstrip() != ",".join(Status._fields):
                raise ValueError
            for row in file:
                if row.endswith("\n"):  # A kill may have cut the last one short.
                    status = Status._make(kind(text) for kind, text in zip(kinds, row.split(","), strict=True))
                    if not status.generation % history.stride:
                        history.record(status)
        return history.table(status)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except ValueError, OverflowError:
        raise UsageError(f"{path} is not a progress log as training wrote it. Give the agent's file instead") from None


def _shows(row: bytes, status: Status) -> bool:
    """Confirming a target return adds timesteps and no row, so the same fitness will do instead."""
    logged = dict(zip(Status._fields, row.decode(errors="replace").split(","), strict=False))
    same = {name for name, text in logged.items() if text == str(getattr(status, name)) != "nan"}
    return {"generation", "evaluations"} <= same and bool(same & {"timesteps", "fitness"})


class TensorBoard:
    """Logs the agent's `status` against timesteps. Needs the `tensorboard` extra."""

    leaves_env_alone = True

    def __init__(self, folder: FilePath, every_seconds: float = 0.1) -> None:
        self._summary = import_extra("tensorboard.summary", "tensorboard")
        self.folder, self.every_seconds = folder, every_seconds

    @contextlib.contextmanager
    def session(self, agent: Learner) -> Iterator[None]:
        self._due = 0.0
        with contextlib.closing(self._summary.Writer(str(self.folder))) as self._writer:
            yield
            self._write(agent.status)

    def __call__(self, agent: Learner) -> None:
        if time.monotonic() >= self._due:
            self._write(agent.status)
            self._due = time.monotonic() + self.every_seconds

    def _write(self, status: Status) -> None:
        for name in ("fitness", "generation", "evaluations", "seconds"):
            self._writer.add_scalar(f"train/{name}", getattr(status, name), step=status.timesteps)
