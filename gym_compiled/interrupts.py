"""Ctrl-C while Numba compiles, or loads compiled code.

Python raises KeyboardInterrupt in whatever code is running. In a callback from LLVM, or in one of
llvmlite's finalisers, it is lost, and may leave LLVM with half an object. So while the main thread
is in the compiler, what a signal's handler raises is held, until the next compiler pass or the end.
"""

import _thread
import functools
import signal
import sys
import threading
from collections.abc import Callable
from typing import Any

from numba.core import event

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_RETRY_SECONDS = 0.01


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class _Hold(event.Listener):
    """Listens to the compiler's lock, from the moment that a thread asks for it."""

    def __init__(self, guarded: event.Listener) -> None:
        self.held: BaseException | None = None
        self._guarded = guarded
        self._depth = 0
        self._handlers: dict[int, Callable[..., Any]] = {}

    def on_start(self, happening: event.Event) -> None:
        if _in_main_thread():
            if self._depth == 0:
                self._take_over()
            self._depth += 1
        self._guarded.on_start(happening)

    def on_end(self, happening: event.Event) -> None:
        self._guarded.on_end(happening)
        if _in_main_thread():
            self._depth -= 1
            if self._depth == 0:
                self._hand_back()

    def _take_over(self) -> None:
        for number in _SIGNALS:
            handler = signal.getsignal(number)
            if callable(handler) and handler != self._handle:  # A signal may have cut `_hand_back` short.
                self._handlers[number] = handler
                signal.signal(number, self._handle)

    def _handle(self, number: int, frame: Any) -> None:
        try:
            self._handlers[number](number, frame)
        except BaseException as error:
            if self._depth == 0:
                raise
            self.held = self.held or error

    def _hand_back(self) -> None:
        held, self.held = self.held, None
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._handle:  # Or else the handler has chosen its successor.
                signal.signal(number, handler)
        if held is not None and held is not sys.exception():
            raise held


class _Deliver(event.Listener):
    """Listens to compiler passes, between which Numba is ready for an error."""

    def __init__(self, hold: _Hold) -> None:
        self._hold = hold

    def on_start(self, _: event.Event) -> None:
        # Numba would take an ordinary exception for a failure to type, and remember it. Any other
        # thread that gets here has the lock that the main thread is waiting for, and stops too.
        held = self._hold.held
        if held is not None and not isinstance(held, Exception):
            raise held

    def on_end(self, _: event.Event) -> None:
        pass


def _interrupt_again(report: Callable[[Any], object], lost: Any) -> None:
    """The compiler's garbage is finalised at any later time, when an interrupt can still be lost."""
    raising = [number for number in _SIGNALS if signal.getsignal(number) is signal.default_int_handler]
    if lost.exc_type is KeyboardInterrupt and raising:
        # From another thread, since an interrupt inside this hook would be lost as well.
        threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, raising[:1]).start()
    else:
        report(lost)


def protect_compiler(listener: event.Listener) -> None:
    """Make interrupts safe from now on. `listener` hears of the compiler's lock, and is never interrupted."""
    hold = _Hold(listener)
    event.register("numba:compiler_lock", hold)
    event.register("numba:run_pass", _Deliver(hold))
    sys.unraisablehook = functools.partial(_interrupt_again, sys.unraisablehook)
