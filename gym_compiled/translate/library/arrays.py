"""NumPy's functions that make, rearrange and join arrays, or work on them element by element."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gym_compiled.translate import arrays
from gym_compiled.translate.arrays import cast_cells, cells_of, collapse, element, map_cells, rearranged, values_of
from gym_compiled.translate.coercion import absorb, as_array, is_sequence, realise, with_arrays
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.heap import Array, Items, List, ViewOrCopy, as_cells, boxed
from gym_compiled.translate.library.table import equivalent, numpy_and_method, primitive
from gym_compiled.translate.numbers import convert, evaluate
from gym_compiled.translate.operators import truth
from gym_compiled.translate.paths import split, split_all, split_range, tracer
from gym_compiled.translate.sequences import for_each_length, items_of
from gym_compiled.translate.subscripts import get_item
from gym_compiled.translate.ufuncs import store_result
from gym_compiled.translate.values import KINDS, NO_EFFECT, Scalar, Unknown, Value, number_type, select

primitive(np.asarray, np.asanyarray, splits=0, only_reads=False)(lambda a, dtype=None: as_array(a, dtype))


@primitive(np.array, splits=0)
def _array(object: Value, dtype: Any = None, *, copy: bool = True, ndmin: int = 0) -> Value:
    def new(array: Value) -> Value:
        if isinstance(array, Unknown):
            return array
        return Array.of(cells_of(array).reshape((1,) * (ndmin - len(array.shape)) + array.shape), array.dtype)

    if copy is not True:
        raise Untranslatable("np.array without copying")
    return split(collapse(as_array(collapse(object), dtype)), new)


primitive(np.copy, np.ndarray.copy)(lambda a: _array(a))
primitive(np.generic.copy)(lambda a: a)


@primitive(np.ndarray.astype, np.astype, only_reads=False)
def _astype(array: Array, dtype: Any, copy: bool = True) -> Value:
    dtype = evaluate(np.dtype, dtype)
    return array if dtype == array.dtype and not copy else Array.of(cast_cells(cells_of(array), dtype), dtype)


primitive(np.generic.astype)(lambda number, dtype: convert(number, np.dtype(dtype).type, wrap=True))


def _as_type(target: type, value: Value) -> Value:
    if isinstance(value, Array) or is_sequence(value):
        return split(as_array(value, target), element)
    return convert(value, target, wrap=number_type(value) is not int)


for _type in KINDS:
    if issubclass(_type, np.generic):
        primitive(_type, only_reads=False)(partial(_as_type, _type))


def _python_number(number: Value, dtype: np.dtype[Any]) -> Value:
    return convert(number, type(np.zeros((), dtype).item()))


@primitive(np.ndarray.item, np.generic.item)
def _item(a: Value, *place: Value) -> Value:
    if len(place) == 1 and not isinstance(place[0], tuple):
        return split(get_item(split(as_array(a), lambda array: rearranged(array, np.ravel)), *place), _item)
    if place:
        return split(get_item(a, place if len(place) > 1 else place[0]), _item)
    return with_arrays(
        [a], lambda array: _python_number(values_of(rearranged(array, lambda index: index.reshape(1)))[0], array.dtype)
    )


@primitive(np.ndarray.tolist, np.generic.tolist)
def _tolist(a: Value) -> Value:
    if not isinstance(a, Array) or not a.shape:
        return _item(a)
    return List(Items.of(_tolist(replace(a, index=a.index[row, ...])) for row in range(a.shape[0])))


def _rearranging(function: Callable[..., Any], a: Value, *args: Value, **keywords: Value) -> Value:
    varying = next((each for each in (*args, *keywords.values()) if isinstance(each, Scalar)), None)

    def with_number(number: int) -> Value:
        named = {key: number if each is varying else each for key, each in keywords.items()}
        return _rearranging(function, a, *(number if each is varying else each for each in args), **named)

    if varying is not None:  # Such as how far to roll or rotate.
        return split_range(arrays.whole_number(varying), with_number)
    options = [realise(each) for each in args], {key: realise(each) for key, each in keywords.items()}
    if any(isinstance(each, str) and each.upper() in "KA" for each in (*args, *keywords.values())):
        raise Untranslatable("depending on an array's order in memory")

    def move(array: Array) -> Value:
        moved = rearranged(array, lambda index: function(index, *options[0], **options[1]))
        if not array.order_in_doubt or function.__name__ not in ("ravel", "reshape"):
            return moved
        if function.__name__ == "reshape" and moved.index.squeeze().shape == array.index.squeeze().shape:
            return moved
        cells = cells_of(moved).ravel()
        buffer = ViewOrCopy.existing(lambda: cells, source=array.buffer, seen=array.buffer.content)
        return Array(buffer, np.arange(cells.size).reshape(moved.shape), array.dtype, order_in_doubt=True)

    return split(as_array(a), move)


for _name in [
    "reshape",
    "ravel",
    "flatten",
    "squeeze",
    "transpose",
    "swapaxes",
    "moveaxis",
    "expand_dims",
    "atleast_1d",
    "atleast_2d",
    "flip",
    "fliplr",
    "flipud",
    "rot90",
    "roll",
    "repeat",
    "tile",
    "delete",
    "diagonal",
]:
    for _function in numpy_and_method(_name):
        _on_arrays = getattr(np.ndarray, _name) if getattr(_function, "__objclass__", None) is np.generic else _function
        primitive(_function, only_reads=False)(partial(_rearranging, _on_arrays))


def _joining(
    function: Callable[..., Any], parts: Value, *args: Value, out: Value = None, dtype: Any = None, **keywords: Value
) -> Value:
    def join(*given: Array) -> Value:
        common = np.result_type(*(each.dtype for each in given))
        if dtype is not None:
            common = evaluate(np.empty(0, common).astype, dtype, casting="same_kind").dtype
        cells = [boxed(cast_cells(cells_of(each), common)) for each in given]
        joined = Array.of(evaluate(function, cells, *map(realise, args), **keywords), common)
        return joined if out is None else store_result(out, joined)

    return for_each_length(items_of(parts), lambda values: with_arrays(values, join))


for _function in (np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack):
    primitive(_function, splits=0)(partial(_joining, _function))


@equivalent(type(np.r_).__getitem__)
def _join_parts(self: Any, key: Any) -> Any:
    parts = key if isinstance(key, tuple) else (key,)
    if not (self is np.r_ or self is np.c_) or any(isinstance(each, (str, slice)) for each in parts):
        raise NotImplementedError("np.r_ or np.c_ with a slice or a text")
    arrays = [np.atleast_1d(each) for each in parts]
    if any(type(each) in (int, float) for each in parts):  # Python's numbers adapt to the others' dtype.
        total = sum(each if type(each) in (int, float) else np.zeros((), np.asarray(each).dtype) for each in parts)
        arrays = [np.array(each, np.asarray(total).dtype, ndmin=1) for each in parts]
    return np.concatenate(arrays) if self is np.r_ else np.column_stack(arrays)


@equivalent(np.fromiter)
def _from_iterable(iter: Any, dtype: Any, count: Any = -1) -> Any:
    items = list(iter)
    if count not in (-1, len(items)):
        raise NotImplementedError("np.fromiter of only some of the items")
    return np.array(items, dtype)


@equivalent(np.append)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    return np.concatenate((arr, values), axis=axis)


@equivalent(np.full)
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    made = np.zeros(shape, np.asarray(fill_value).dtype if dtype is None else dtype)
    made[...] = fill_value
    return made


@equivalent(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    return np.full(np.shape(a), fill_value, np.asarray(a).dtype if dtype is None else dtype)


@equivalent(np.zeros_like)
def _zeros_like(a: Any, dtype: Any = None) -> Any:
    return np.full_like(a, 0, dtype)


@equivalent(np.ones_like)
def _ones_like(a: Any, dtype: Any = None) -> Any:
    return np.full_like(a, 1, dtype)


@primitive(np.empty)
def _empty(shape: Value, dtype: Any = float) -> Array:
    model, unset = (
        evaluate(np.zeros, realise(shape), dtype),
        Unknown("a number that np.empty left unset", tracer().place),
    )
    return Array.of(as_cells([unset] * model.size, model.shape), model.dtype)


@equivalent(np.empty_like)
def _empty_like(a: Any, dtype: Any = None) -> Any:
    return np.empty(np.shape(a), np.asarray(a).dtype if dtype is None else dtype)


@equivalent(np.ndarray.fill)
def _fill(self: Any, value: Any) -> None:
    self[...] = value


@equivalent(np.copyto)
def _copy_to(dst: Any, src: Any) -> None:
    dst[...] = src


primitive(np.shape, splits=0)(lambda a: with_arrays([a], lambda array: array.shape))
primitive(np.ndim, splits=0)(lambda a: with_arrays([a], lambda array: len(array.shape)))
primitive(np.size, splits=0)(lambda a, axis=None: with_arrays([a], lambda array: evaluate(np.size, array.index, axis)))
primitive(np.isscalar)(lambda value: number_type(value) is not None or isinstance(value, str | bytes))


@primitive(np.errstate)
def _errstate(**settings: str) -> Value:
    if not set(settings.values()) <= {"ignore", "warn"}:
        raise Untranslatable("np.errstate that raises")
    return NO_EFFECT


@primitive(np.where, splits=0)
def _where(condition: Value, *choices: Value) -> Value:
    if not choices:
        return tracer().call(np.nonzero, condition)

    def choose(*options: Value) -> Value:
        # Python's numbers adapt to the other operand's dtype.
        samples = [number_type(each)(0) if number_type(each) in (int, float) else None for each in options]  # type: ignore[misc]

        def on_arrays(mask: Array, *given: Array) -> Value:
            dtype = np.result_type(
                *(each.dtype if sample is None else sample for each, sample in zip(given, samples, strict=True))
            )
            cells = [cast_cells(cells_of(each), dtype) for each in given]
            return Array.of(
                map_cells(lambda chosen, yes, no: select(truth(chosen), yes, no), cells_of(mask), *cells), dtype
            )

        return with_arrays([condition, *options], on_arrays)

    return split_all([collapse(each) for each in choices], choose)


@primitive(np.argwhere, splits=0)
def _argwhere(a: Value) -> Value:
    def places(array: Array) -> Value:
        mask, rank = as_array(array, bool), len(array.shape)
        grid = absorb(np.moveaxis(np.indices(array.shape), 0, -1))  # NumPy's result is transposed too.

        def stacked(rows: list[Value]) -> Array:
            return Array.of(
                as_cells((cell for row in rows for cell in values_of(collapse(row))), (len(rows), rank)),
                np.dtype(np.intp),
            )

        return for_each_length(arrays.rows_where(grid, mask), stacked)

    return with_arrays([a], places)


@equivalent(*numpy_and_method("nonzero"))
def _nonzero(a: Any) -> Any:
    places = np.argwhere(a)
    return tuple([places[:, axis] for axis in range(np.ndim(a))])


@equivalent(np.flatnonzero)
def _flat_nonzero(a: Any) -> Any:
    return np.nonzero(np.ravel(a))[0]


@equivalent(*numpy_and_method("clip"))
def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    a = np.asarray(a)
    if high is not None:  # It has a say in the dtype before any rounding is done.
        a = np.where(True, a, high)
    a = a if low is None else np.maximum(a, low)
    return np.positive(a, out=out) if high is None else np.minimum(a, high, out=out)


@equivalent(*numpy_and_method("round"), np.around)
def _round(a: Any, decimals: Any = 0) -> Any:
    a = np.asarray(a)
    if a.dtype.kind in "iu" and decimals >= 0:
        return a + 0
    if a.dtype.kind != "f":
        raise NotImplementedError("np.round of whole numbers")
    return (
        np.rint(a * 10.0**decimals) / 10.0**decimals
        if decimals >= 0
        else np.rint(a / 10.0**-decimals) * 10.0**-decimals
    )
