"""Files in cache folders, which many processes share and any of them may prune."""

import contextlib
import os
import uuid
from pathlib import Path

KEPT_FILES = 400
"""Of one kind, in one folder. Most hold some tens of kilobytes."""


def store(file: Path, content: bytes) -> None:
    """Write a file in one move, and delete the least recently used of its kind beyond KEPT_FILES."""
    file.parent.mkdir(parents=True, exist_ok=True)
    # With the same suffix, what a killed process leaves is pruned in its turn.
    partial = file.with_stem(uuid.uuid4().hex)
    try:
        partial.write_bytes(content)
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # Another process is pruning too.
        files = sorted(file.parent.glob(f"*{file.suffix}"), key=lambda each: each.stat().st_mtime_ns)
        for old in files[:-KEPT_FILES]:
            old.unlink()


def fetch(file: Path) -> bytes:
    """A file's content, which is empty if it cannot be read. The file counts as just used."""
    content = b""
    with contextlib.suppress(OSError):
        content = file.read_bytes()
        os.utime(file)
    return content
