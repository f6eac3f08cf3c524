"""The table of library functions, and the two ways to add one.

An `@equivalent` is ordinary Python that does what the function does, in terms of functions that are
already here. It is translated like the env's own code. A `@primitive` is run by the translator itself,
on values. NumPy's ufuncs have a table of their own, `ufuncs.UFUNCS`.
"""

import math
import operator
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    """Attributes:
    splits: How many leading arguments a primitive gets as one option at a time, or None for all.
    only_reads: Whether the result is new, so that a constant argument can be replaced by a copy.
    """

    function: Callable[..., Any]
    is_interpreted: bool
    splits: int | None
    only_reads: bool


LIBRARY: dict[Any, Rule] = {}


def primitive[Function: Callable[..., Any]](
    *targets: Any, splits: int | None = None, only_reads: bool = True
) -> Callable[[Function], Function]:
    """With no targets, the function stands for itself, and equivalents can call it."""

    def register(function: Function) -> Function:
        LIBRARY.update(dict.fromkeys(targets or [function], Rule(function, False, splits, only_reads)))
        return function

    return register


def equivalent[Function: Callable[..., Any]](*targets: Any, only_reads: bool = True) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        LIBRARY.update(dict.fromkeys(targets or [function], Rule(function, True, None, only_reads)))
        return function

    return register


def numpy_and_method(name: str) -> list[Any]:
    """`np.name`, and the method of that name of arrays and of NumPy's scalars."""
    return [getattr(owner, name) for owner in (np, np.ndarray, np.generic) if hasattr(owner, name)]


_PURE_BUILTINS = {
    abs, all, any, bin, bool, bytes, chr, divmod, float, format, frozenset, int, len, max, min, ord, pow, range, repr,
    round, slice, sorted, str, sum, operator.index,
}  # fmt: skip
_PURE_NUMPY = {
    np.array, np.asarray, np.asanyarray, np.arange, np.zeros, np.ones, np.full, np.eye, np.identity, np.indices,
    np.dtype, np.finfo, np.iinfo, np.issubdtype, np.isscalar, np.ascontiguousarray, np.tri, np.triu_indices,
    np.tril_indices, np.diag_indices, np.hanning, np.hamming,
}  # fmt: skip
_IMMUTABLE_TYPES = (str, bytes, int, float, frozenset, range, np.generic)
_WITH_EFFECTS = {
    "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask", "save", "savetxt", "savez",
    "savez_compressed", "empty_like", "byteswap", "dump", "fill", "partition", "resize", "setfield", "setflags",
    "tofile", "shares_memory", "may_share_memory",
}  # fmt: skip


def is_pure(function: Any) -> bool:
    """Whether a function has no effects, and gives a result that depends only on its arguments."""
    if function in _PURE_BUILTINS or function in _PURE_NUMPY or isinstance(function, np.ufunc):
        return True
    if isinstance(function, type):
        return issubclass(function, np.number | np.bool_) and function.__module__ == "numpy"
    name, owner = getattr(function, "__name__", ""), getattr(function, "__objclass__", None)
    if owner is np.ndarray:
        return name not in _WITH_EFFECTS and name != "sort" and not name.startswith("__")
    if isinstance(function, type(np.sum)):
        return name not in _WITH_EFFECTS
    return getattr(math, name, None) is function or (owner is not None and issubclass(owner, _IMMUTABLE_TYPES))


def name_of(function: Any) -> str:
    """What a user calls a function."""
    owner = getattr(function, "__objclass__", function)
    module = getattr(owner, "__module__", None) or ("numpy" if isinstance(function, np.ufunc) else "builtins")
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None) or type(function).__name__
    name = function.__name__ if isinstance(function, types.BuiltinFunctionType) else name
    return f"{module}.{name}".removeprefix("builtins.").replace("numpy.", "np.", 1)
