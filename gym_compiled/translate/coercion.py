"""Between values and NumPy's or Python's own objects: `np.asarray`, and constants in and out."""

import collections
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gym_compiled.translate.arrays import cast_cells, cells_of, collapse, is_constant, real_array
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.heap import Array, Cells, Dict, Items, List, Record, Stream, as_cells, boxed, is_fixed
from gym_compiled.translate.numbers import evaluate, plain
from gym_compiled.translate.paths import split, split_all, tracer
from gym_compiled.translate.sequences import for_each_length, items_of
from gym_compiled.translate.values import (
    Choice,
    Scalar,
    Symbolic,
    Unknown,
    Value,
    options_of,
    tuple_like,
    unknown_among,
)


class NotConstant(Exception):
    """A value depends on the episode."""


def realise(value: Value, deep: bool = True) -> Any:
    """A real copy of a value. Without `deep`, what a container holds must be immutable."""
    inner = realise if deep else _immutable
    match value:
        case tuple():
            return tuple_like(type(value), map(inner, value))
        case slice():
            return slice(*map(_immutable, (value.start, value.stop, value.step)))
        case Array() if is_constant(value):
            real = real_array(value)
            real.flags.writeable = False  # So that a function which would change it fails.
            return real
        case List(content=Items(is_fixed=True) as items) if value.type is not set:
            values = [inner(each) for each in items.values]
            return values if value.type is list else collections.deque(values, value.maxlen)
        case Symbolic():
            raise NotConstant
    if callable(value) and not (isinstance(value, type) and value.__module__ in ("builtins", "numpy")):
        raise NotConstant  # It might be called, and nothing is known of its effects.
    return value


def _immutable(value: Value) -> Any:
    if not is_fixed(value):
        raise NotConstant
    return value


def absorb(real: Any) -> Value:
    """The value of something that a function has just made."""
    if isinstance(real, tuple):
        return tuple_like(type(real), map(absorb, real))
    if type(real) is np.ndarray:
        if not real.flags.writeable:
            raise Untranslatable("this kind of view of an array")
        return Array.of(real, real.dtype)
    if type(real) is list:
        return List(Items.of(map(absorb, real)))
    if type(real) is dict:
        return Dict({key: absorb(value) for key, value in real.items()})
    value = tracer().live.adopt(real)
    if isinstance(value, Symbolic):
        raise Untranslatable(f"a {type(real).__name__}")
    return value


def is_sequence(value: Value) -> bool:
    return isinstance(value, tuple | range) or (isinstance(value, List) and value.type is not set)


def as_array(value: Value, dtype: Any = None) -> Value:
    """`np.asarray`. Gives a Choice if the shape or the dtype depends on the episode."""
    wanted = None if dtype is None else evaluate(np.dtype, dtype)
    if isinstance(value, Array) and (wanted is None or wanted == value.dtype):
        return value
    if isinstance(value, Choice) and any(isinstance(each, Array) for each in value.options):
        return split(value, lambda option: as_array(option, dtype))
    if isinstance(value, Unknown):
        return Unknown(value.reason, value.place, may_alias=True) if type(value) is Unknown else value
    try:
        return absorb(evaluate(np.array, realise(value), wanted))
    except NotConstant:
        return _nested(value, lambda cells: _typed(cells, wanted, wrap=isinstance(value, Array)))


def _nested(value: Value, then: Callable[[Cells], Value]) -> Value:
    """Call a function with the cells of nested sequences, for each shape that they can have."""
    value = collapse(value)
    if all(map(is_sequence, options_of(value))):
        return for_each_length(items_of(value), lambda parts: _stacked(parts, [], then))
    if isinstance(value, Choice) and any(is_sequence(each) or isinstance(each, Array) for each in value.options):
        return split(value, lambda option: _nested(option, then))
    if isinstance(value, Array):
        return then(boxed(cells_of(value)))
    if any(isinstance(each, Record | Dict | List | Stream) for each in options_of(value)):
        raise Untranslatable("an array of objects")
    return then(as_cells([value], ()))


def _stacked(parts: list[Value], done: list[Cells], then: Callable[[Cells], Value]) -> Value:
    done = list(done)
    for part in parts[len(done) :]:
        if _has_one_shape(part):
            _nested(part, done.append)
        else:
            return _nested(part, lambda cells: _stacked(parts, [*done, cells], then))
    return then(evaluate(np.stack, done) if done else as_cells([]))


def _has_one_shape(value: Value) -> bool:
    if isinstance(value, Choice):
        return not any(is_sequence(each) or isinstance(each, Array) for each in value.options)
    return not is_sequence(value) or ((items := items_of(value)).is_fixed and all(map(_has_one_shape, items.values)))


def _typed(cells: Cells, dtype: np.dtype[Any] | None, wrap: bool) -> Value:
    if dtype is not None:
        return Array.of(cast_cells(cells, dtype, wrap), dtype)
    if (inherited := unknown_among(cells.flat)) is not None:
        return inherited
    dtypes = [cell.map(_dtype_of) if isinstance(cell, Choice) else _dtype_of(cell) for cell in cells.flat]
    # Certain dtypes come first, since they often settle the others.
    dtypes.sort(key=lambda each: isinstance(each, Choice))
    common = functools.reduce(lambda a, b: split_all([a, b], _promote), dtypes or [np.dtype(float)])
    return split(common, lambda each: Array.of(cast_cells(cells, each), each))


def _dtype_of(cell: Value) -> Value:
    if isinstance(cell, Unknown):
        return cell
    return _canonical(np.dtype(cell.type) if isinstance(cell, Scalar) else np.asarray(plain(cell)).dtype)


def _promote(a: Value, b: Value) -> Value:
    for each in (a, b):
        if isinstance(each, Unknown):
            each.use()
    return _canonical(np.promote_types(a, b))


@functools.cache
def _canonical(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """One object for equal dtypes, so that a choice between them is no choice."""
    return dtype


def with_arrays(values: list[Value], function: Callable[..., Value]) -> Value:
    """Call a function that only reads its arguments with each as an Array."""

    def unless_unknown(*arrays: Value) -> Value:
        inherited = unknown_among(arrays)
        return function(*arrays) if inherited is None else inherited

    return split_all([collapse(as_array(collapse(value))) for value in values], unless_unknown)
