"""Which processes are at work in a folder. Each claims a range of seeds, and a kill releases its claim."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import filelock

from neuroevo.errors import UsageError


def turn_in(folder: Path) -> filelock.BaseFileLock:
    """Held briefly, to make a claim or to write the report."""
    return filelock.FileLock(folder / ".lock")


@contextlib.contextmanager
def claiming(folder: Path, seeds: range) -> Iterator[None]:
    """Keep a second process, such as a requeued job, from running any of these seeds in the folder."""
    own = folder / f".seeds-{seeds[0]}-{seeds[-1]}.lock"
    with turn_in(folder):
        for path in folder.glob(".seeds-[0-9]*-[0-9]*.lock"):
            first, last = map(int, path.stem.split("-")[1:])
            if first <= seeds[-1] and seeds[0] <= last and _is_held(path):
                raise UsageError(
                    f"another process is writing to {folder}, with seeds {first} to {last}. "
                    "Wait for it, stop it, or choose other seeds or another output folder"
                )
        claim = filelock.FileLock(own).acquire()
    with claim:
        yield


def _is_held(path: Path) -> bool:
    try:
        with filelock.FileLock(path, blocking=False):
            return False
    except filelock.Timeout:
        return True
