"""A disk cache for Numba that goes by what is compiled in.

Numba's own goes by the file of the outermost function, and so misses a change to a callee or to a
constant. Here each result has one file, named by its digest, so processes that use different
values, or that write at the same time, leave each other's results alone.
"""

import contextlib
import hashlib
import itertools
import logging
import pickle
import secrets
import weakref
from pathlib import Path
from typing import Any

from numba.core import bytecode, caching, serialize, types
from numba.core.dispatcher import Dispatcher

from gym_compiled.folders import fetch, store
from gym_compiled.ingredients import Ingredients, overloads_of

log = logging.getLogger("gym_compiled.jit")

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_compiled_from: weakref.WeakKeyDictionary[Any, tuple[str, str]] = weakref.WeakKeyDictionary()


class DiskCache(caching.NullCache):
    """Numba calls `load_overload`, and if that finds nothing, compiles and calls `save_overload`."""

    def __init__(self, function: Any, ingredients: Ingredients | None = None) -> None:
        self._function, self._ingredients = function, ingredients
        self._format: Any = None
        self._files: dict[Any, Path] = {}

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        # If not given, worked out now and not at import, when functions further down the file do not exist yet.
        ingredients = self._ingredients or Ingredients(self._function)
        with contextlib.suppress(RuntimeError):  # No folder is writable, or the function has no source file.
            self._format = self._format or caching.CompileResultCacheImpl(self._function)
        if self._format:
            arguments = [_describe_type(each) for each in getattr(signature, "args", signature)]
            key = repr((ingredients.digest, arguments, context.codegen().magic_tuple()))
            name = f"{self._function.__name__.strip('<>')}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.compiled"
            file = self._files[signature] = Path(self._format.locator.get_cache_path(), name)
            content = fetch(file)
            checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(pickled).digest():
                return self._format.rebuild(context, pickle.loads(pickled))
        log.info("compiling %s.%s", self._function.__module__, self._function.__name__)
        _prepare_to_compile(self._function, ingredients)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._format and self._format.check_cachable(result):
            pickled = serialize.dumps(self._format.reduce(result))
            with contextlib.suppress(OSError):  # A full disk costs only the next process's time.
                store(self._files[signature], hashlib.sha256(pickled).digest() + pickled)


def _describe_type(kind: types.Type) -> object:
    if isinstance(kind, types.BaseTuple):  # The name of a named tuple's type leaves out its fields.
        return str(kind), getattr(kind, "fields", ()), [_describe_type(each) for each in kind]
    return str(kind)


def _prepare_to_compile(function: Any, ingredients: Ingredients) -> None:
    # Numba tells symbols apart by a counter, which starts at 1 in every process. Two versions of a
    # function, cached by two processes and loaded by a third, could then both run the first's code.
    bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(60))
    # Numba also keeps each callee as it first compiled it in this process.
    for callee in ingredients.callees:
        if getattr(callee, "py_func", callee) is function:
            continue
        now = Ingredients(callee).digest, ingredients.indirect
        for holder in [callee] if isinstance(callee, Dispatcher) else overloads_of(callee):
            if _compiled_from.get(holder) != now:
                _compiled_from[holder] = now
                if isinstance(holder, Dispatcher):
                    holder.recompile()
                else:
                    holder._impl_cache.clear()
