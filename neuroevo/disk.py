"""Writing that a kill or a second process cannot spoil."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import filelock

from neuroevo.errors import UsageError


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Write a file all or nothing: even a kill leaves either the old one or the new one."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep a second process, such as a requeued job, out of a folder. A kill releases the lock."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock", blocking=False).acquire()
    except filelock.Timeout:
        raise UsageError(f"another process is writing to {folder}. Stop it, or choose another output folder") from None
    with held:
        yield
