"""Noticing that a run has hung. The timer is `faulthandler`'s, which goes off even if a C call holds the GIL."""

import contextlib
import faulthandler
import math
import re
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from numba.core import event

_SET_UP_SECONDS = 60  # On top of the limit, for imports and for making envs.
_SLOWDOWN = 3  # How much slower than so far an env's steps may get.
_LONGEST = 1e7  # Seconds. The timer overflows at some point.


class Watchdog(event.Listener):
    """Writes every thread's stack to the alarm file if it is not called, as a callback or otherwise, for too long.

    Time spent compiling does not count. With no file it does nothing.
    """

    leaves_env_alone = True

    def __init__(self, alarm: IO[bytes] | None, hang_seconds: float) -> None:
        self._alarm, self._hang_seconds, self._thread = alarm, hang_seconds, threading.get_ident()
        self._limit, self._restarted, self._compiling = hang_seconds + _SET_UP_SECONDS, 0.0, 0

    def allow(self, episodes: list[tuple[int, int | None]], step_seconds: float) -> None:
        """From now on, leave time for work that is in no budget: so many episodes, of at most so many steps."""
        self._limit = self._hang_seconds + sum(
            count * min(self._hang_seconds, _SLOWDOWN * step_seconds * steps if steps else math.inf)
            for count, steps in episodes
        )
        self.restart()

    def __call__(self, _: object = None) -> None:
        if time.monotonic() > self._restarted + self._hang_seconds / 100:  # A restart costs more than some generations.
            self.restart()

    def restart(self) -> None:
        self._restarted = time.monotonic()
        if self._alarm:
            faulthandler.dump_traceback_later(min(self._limit, _LONGEST), file=self._alarm)

    def on_start(self, _: event.Event) -> None:
        if threading.get_ident() == self._thread:
            self._compiling += 1
            faulthandler.cancel_dump_traceback_later()

    def on_end(self, _: event.Event) -> None:
        if threading.get_ident() == self._thread:
            self._compiling -= 1
            if not self._compiling:
                self.restart()


@contextlib.contextmanager
def watching(alarm: Path | None, hang_seconds: float | None) -> Iterator[Watchdog]:
    if alarm is None or hang_seconds is None:
        yield Watchdog(None, math.inf)
        return
    with alarm.open("wb") as file, event.install_listener("numba:compiler_lock", Watchdog(file, hang_seconds)) as dog:
        try:
            dog.restart()
            yield dog
        finally:
            faulthandler.cancel_dump_traceback_later()


def has_rung(alarm: Path) -> bool:
    return alarm.exists() and alarm.stat().st_size > 0


def hang_in(alarm: Path) -> str:
    """How long the run had hung, and where. The main thread's stack is written last."""
    text = alarm.read_text("utf-8", "replace")
    time_span = re.search(r"\((.*?)(\.\d+)?\)", text)
    frame = re.search(r'File "(.*)", line (\d+) in (.*)', text.rpartition("Thread 0x")[2])
    return (
        "it hung"
        + (f" for {time_span[1]}" if time_span else "")
        + (f" in {frame[3]} ({Path(frame[1]).name}, line {frame[2]})" if frame else "")
        + ", and was stopped. If it is only slow, raise hang_seconds (--hang-seconds)"
    )
