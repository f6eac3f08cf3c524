"""How code is compiled: one set of Numba options, and a disk cache that notices edits.

There is no `fastmath`, which lets a result depend on the CPU and on whether code came from the
cache, and no `parallel`, whose OpenMP runtime changes torch's thread count and breaks `fork`.
"""

import contextlib
import functools
import glob
import hashlib
import logging
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, ccallback, event, types
from numba.extending import register_jitable

from gym_compiled.generated import module_from_source as module_from_source

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)

_OPTIONS = {"error_model": "numpy"}
_LIBRARIES = {"numba", "numpy", "llvmlite"}
_IMPORTED_AT = time.time()


def inline(function: Function) -> Function:
    """Mark a helper for compiled code. It is merged into each caller, so it costs no call."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """Mark a helper that is large or rarely run, and so is better called than merged."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def compiled(function: Function, *, release_gil: bool = False) -> Function:
    """Compile, at its first call, a function that Python calls."""
    dispatcher = numba.njit(nogil=release_gil, no_cfunc_wrapper=True, **_OPTIONS)(function)
    dispatcher._cache = _cache_for(function)
    return cast(Function, dispatcher)


def compiled_without_gil(function: Function) -> Function:
    """Like `compiled`, for a long call that should let other threads run."""
    return compiled(function, release_gil=True)


def callbacks(function: Callable[..., None], *signatures: tuple[types.Type, ...]) -> list[int]:
    return [_callback(function, *arguments).address for arguments in signatures]


@functools.cache
def _callback(function: Callable[..., None], *arguments: types.Type) -> ccallback.CFunc:
    """Compile a function that other compiled code calls by address.

    Called that way, neither side is part of the other's cached code.
    """
    result = ccallback.CFunc(function, (arguments, types.void), locals={}, options=dict(_OPTIONS))
    result._cache = _cache_for(function)
    result.compile()
    return result


class _CompileClock(event.Listener):
    """Adds up the time that Numba spends compiling, or loading compiled code."""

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
event.register("numba:compiler_lock", compile_clock)


def working_time() -> float:
    """A clock, in seconds, that stands still while Numba compiles."""
    return time.perf_counter() - compile_clock.seconds


class _SourceAwareCache(caching.FunctionCache):
    """Numba's cache, which watches one file, made to watch those of all callees too."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Worked out now and not at import, when functions further down the file do not exist yet.
        sources, base = _watched_files(self._py_func), self._impl.filename_base
        digest = hashlib.sha256(b"\0".join(file.read_bytes() for file in sources)).hexdigest()[:16]
        changes = (moment for status in map(Path.stat, sources) for moment in (status.st_mtime, status.st_ctime))
        if any(_IMPORTED_AT < moment <= time.time() for moment in changes):
            self.disable()  # What was imported may not be what the digest stands for.
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, f"{base}.{digest}", digest)
        cached = super().load_overload(sig, target_context)
        if cached is None:
            log.info("compiling %s.%s", self._py_func.__module__, self._py_func.__name__)
            for file in Path(self.cache_path).glob(f"{glob.escape(base)}.*.nb[ic]"):
                if digest not in file.name:
                    with contextlib.suppress(OSError):
                        file.unlink()
        return cached


def _cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _SourceAwareCache(function)
    except RuntimeError:  # No folder is writable, or the function has no source file.
        return caching.NullCache()


def _watched_files(function: FunctionType) -> list[Path]:
    # Whole folders count, because a constant does not say which file it was imported from.
    folders = {file.parent for file in _source_files(function, set())} | {Path(__file__).parent}
    return sorted(file for folder in folders for file in folder.glob("*.py") if file.is_file())


def _source_files(function: FunctionType, seen: set[FunctionType]) -> Iterator[Path]:
    """The files of a function and of the functions and modules that it names."""
    seen.add(function)
    yield Path(function.__code__.co_filename)
    for name in function.__code__.co_names:
        named = function.__globals__.get(name)
        named = getattr(named, "py_func", named)
        if isinstance(named, FunctionType):
            if named not in seen and named.__module__.partition(".")[0] not in _LIBRARIES:
                yield from _source_files(named, seen)
        elif isinstance(named, ModuleType) and named.__name__.partition(".")[0] not in _LIBRARIES:
            file = getattr(named, "__file__", None) or ""
            if file.endswith(".py"):
                yield Path(file)
