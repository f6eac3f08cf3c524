"""How code is compiled: one set of Numba options, and a clock that leaves compiling out.

There is no `fastmath`, which lets a result depend on the CPU and on whether code came from the
cache, and no `parallel`, whose OpenMP runtime changes torch's thread count and breaks `fork`.
"""

import functools
import threading
import time
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import ccallback, event, types
from numba.extending import register_jitable

from gym_compiled.cache import DiskCache
from gym_compiled.generated import module_from_source as module_from_source
from gym_compiled.ingredients import Ingredients
from gym_compiled.interrupts import protect_compiler
from gym_compiled.mistakes import explaining_mistakes

_OPTIONS = {"error_model": "numpy"}


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a helper for compiled code. It is merged into each caller, so it costs no call."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a helper that is large or rarely run, and so is better called than merged."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def compiled[Function: Callable[..., Any]](function: Function, *, release_gil: bool = False) -> Function:
    """Compile, at its first call, a function that Python calls."""
    dispatcher = numba.njit(nogil=release_gil, no_cfunc_wrapper=True, **_OPTIONS)(function)
    dispatcher._cache = DiskCache(function)
    return cast(Function, dispatcher)


def compiled_without_gil[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `compiled`, for a long call that should let other threads run."""
    return compiled(function, release_gil=True)


def callbacks(function: Callable[..., None], *signatures: tuple[types.Type, ...]) -> list[int]:
    """Compile a kernel's function, with its constants as they are now, and give an address for each signature.

    When compiled code calls it by address, neither side is part of the other's cached code.
    """
    ingredients = Ingredients(function)
    for caller, expression in ingredients.random_draws:
        raise ValueError(
            f"{caller} uses {expression}, which an episode's seed does not control. In a kernel, draw with "
            "gym_compiled.uniform, from a stream that reset starts with gym_compiled.seed_stream"
        )
    return [_callback(function, ingredients, arguments).address for arguments in signatures]


@functools.cache
def _callback(
    function: Callable[..., None], ingredients: Ingredients, arguments: tuple[types.Type, ...]
) -> ccallback.CFunc:
    result = ccallback.CFunc(function, (arguments, types.void), locals={}, options=dict(_OPTIONS))
    result._cache = DiskCache(function, ingredients)
    with explaining_mistakes(function, arguments):
        result.compile()
    return result


class _CompileClock(event.Listener, threading.local):
    """Adds up the time that this thread spends compiling, loading compiled code, or waiting its turn to."""

    seconds = _started = 0.0
    _depth = 0

    def on_start(self, _: event.Event) -> None:
        if self._depth == 0:
            self._started = time.perf_counter()
        self._depth += 1

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.perf_counter() - self._started


compile_clock = _CompileClock()
protect_compiler(compile_clock)


def working_time() -> float:
    """This thread's clock, in seconds, which stands still while Numba compiles for it."""
    return time.perf_counter() - compile_clock.seconds
