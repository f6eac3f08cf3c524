"""Writing that a kill or a second process cannot spoil."""

import contextlib
import os
import platform
import secrets
import shutil
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import filelock
import psutil

from neuroevo.errors import UsageError

_RETRY_WAITS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 1)  # Seconds.
_LONGEST_WRITE = 24 * 3600  # Seconds.
_HOST = f"{zlib.crc32(platform.node().encode()):08x}"


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Write a file all or nothing: even a kill leaves either the old one or the new one.

    As with `open`, a link is followed and an old file keeps its mode. Of several writers, the last to finish wins.
    """
    if Path(path).exists() and not Path(path).is_file():  # A device or a pipe must stay one.
        with Path(path).open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_drafts(target.parent)
    draft = target.with_name(f".neuroevo-{_HOST}-{os.getpid()}-{secrets.token_hex(8)}.partial")
    try:
        with draft.open("xb") as file:
            with contextlib.suppress(OSError):  # There is no old file, or the file system has no modes.
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(target, draft)
    finally:
        draft.unlink(missing_ok=True)


def _replace(target: Path, draft: Path) -> None:
    """Windows refuses while another program has the target open, which is seldom for long."""
    for wait in _RETRY_WAITS:
        try:
            draft.replace(target)
            return
        except PermissionError:
            time.sleep(wait)
    kept = draft.replace(target.with_name(f"unsaved-{secrets.token_hex(3)}-{target.name}"))
    raise PermissionError(f"cannot replace {target}: is it open in another program? What was to be saved is in {kept}")


def _remove_abandoned_drafts(folder: Path) -> None:
    """Those of killed writers. For a writer on another machine, only the draft's age can tell."""
    for draft in folder.glob(".neuroevo-*-*-*.partial"):
        _, host, process, *_ = draft.name.split("-")
        with contextlib.suppress(OSError, ValueError):  # Another writer removed it first, or it is not ours.
            was_killed = host == _HOST and not psutil.pid_exists(int(process))
            if was_killed or time.time() - draft.stat().st_mtime > _LONGEST_WRITE:
                draft.unlink()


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
