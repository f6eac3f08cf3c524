"""NumPy's functions that combine an array's elements: sums, extremes, comparisons and sorting."""

import functools
import itertools
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.arrays import cast_cells, cells_of, element
from gym_compiled.translate.coercion import absorb, realise, with_arrays
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.graph import BOOL, compare
from gym_compiled.translate.heap import Array, as_cells, boxed
from gym_compiled.translate.library.table import equivalent, numpy_and_method, primitive
from gym_compiled.translate.numbers import evaluate, is_nan
from gym_compiled.translate.ufuncs import ufunc
from gym_compiled.translate.values import Value, node_of, scalar

_PAIRWISE_WAYS, _PAIRWISE_BLOCK = 8, 128


def _fold(function: np.ufunc, numbers: list[Value]) -> Value:
    return functools.reduce(partial(ufunc, function), numbers)


def _pairwise_sum(numbers: list[Value]) -> Value:
    """In NumPy's order, so that it rounds alike."""
    whole = len(numbers) - len(numbers) % _PAIRWISE_WAYS
    if len(numbers) > _PAIRWISE_BLOCK:
        half = len(numbers) // 2 // _PAIRWISE_WAYS * _PAIRWISE_WAYS
        return ufunc(np.add, _pairwise_sum(numbers[:half]), _pairwise_sum(numbers[half:]))
    sums = [_fold(np.add, numbers[way:whole:_PAIRWISE_WAYS]) for way in range(_PAIRWISE_WAYS if whole else 0)]
    while len(sums) > 1:
        sums = [ufunc(np.add, a, b) for a, b in zip(sums[::2], sums[1::2], strict=True)]
    return _fold(np.add, sums + numbers[whole:])


def _place_of(beats: str, numbers: list[Value]) -> Value:
    """The index of the first extreme, or of the first NaN."""
    best, place = node_of(numbers[0]), graph.constant(0)
    if best.kind == BOOL:  # Working backwards needs no running extreme.
        for index, number in reversed(list(enumerate(numbers))):
            place = graph.where(node_of(number) if beats == "gt" else graph.negate(node_of(number)), index, place)
        return scalar(place, np.intp)
    for index, node in enumerate(map(node_of, numbers[1:]), 1):
        wins = graph.either(compare(beats, node, best), graph.both(is_nan(node), graph.negate(is_nan(best))))
        best, place = graph.where(wins, node, best), graph.where(wins, index, place)
    return scalar(place, np.intp)


def _reducing(
    name: str, combine: Callable[[list[Value]], Value], a: Value, axis: Value = None, **keywords: Value
) -> Value:
    """NumPy says what shape and dtype the result has, and `combine` works out each number."""
    initial = [keywords.pop("initial")] if "initial" in keywords and name.endswith(("min", "max")) else []
    if not keywords.keys() <= {"dtype", "keepdims"}:
        raise Untranslatable(f"these arguments to np.{name}")

    def reduce(array: Array) -> Value:
        start = {"initial": realise(initial[0])} if initial else {}
        model = evaluate(getattr(np, name), np.ones(array.shape, array.dtype), axis=realise(axis), **start, **keywords)
        if not array.index.size:
            return absorb(model)
        axes = np.arange(len(array.shape)) if axis is None else np.ravel(realise(axis))
        cells = cells_of(array) if name.startswith("arg") else cast_cells(cells_of(array), model.dtype)
        rows = np.moveaxis(boxed(cells), axes, np.arange(-len(axes), 0)).reshape(model.size, -1)
        first = [model.dtype.type(each) for each in initial]
        return element(Array.of(as_cells((combine([*first, *row]) for row in rows), model.shape), model.dtype))

    return with_arrays([a], reduce)


_COMBINERS: dict[str, Callable[[list[Value]], Value]] = {
    "sum": _pairwise_sum,
    "prod": partial(_fold, np.multiply),
    "min": partial(_fold, np.minimum),
    "max": partial(_fold, np.maximum),
    "amin": partial(_fold, np.minimum),
    "amax": partial(_fold, np.maximum),
    "any": partial(_fold, np.logical_or),
    "all": partial(_fold, np.logical_and),
    "argmin": partial(_place_of, "lt"),
    "argmax": partial(_place_of, "gt"),
    "mean": lambda numbers: ufunc(np.divide, _pairwise_sum(numbers), len(numbers)),
}
for _name, _combine in _COMBINERS.items():
    primitive(*numpy_and_method(_name), splits=0)(partial(_reducing, _name, _combine))


@primitive(splits=0)
def _running(function: np.ufunc, a: Value, dtype: Any) -> Value:
    def accumulate(array: Array) -> Value:
        result = evaluate(function.accumulate, np.ones(1, array.dtype), 0, dtype).dtype
        numbers = boxed(cast_cells(cells_of(array), result)).flat
        return Array.of(as_cells(itertools.accumulate(numbers, partial(ufunc, function))), result)

    return with_arrays([a], accumulate)


@equivalent(np.apply_along_axis, only_reads=False)
def _along_axis(func1d: Any, axis: Any, arr: Any) -> Any:
    rows = np.moveaxis(np.asarray(arr), axis, -1)
    results = [np.asarray(func1d(rows[place])) for place in np.ndindex(rows.shape[:-1])]
    made = np.array(results, results[0].dtype).reshape(rows.shape[:-1] + results[0].shape)
    if results[0].ndim > 1:
        raise NotImplementedError("np.apply_along_axis of a function that gives a matrix")
    return np.moveaxis(made, -1, axis) if results[0].ndim else made


@equivalent(np.ufunc.accumulate)
def _accumulate(self: Any, array: Any, axis: Any = 0, dtype: Any = None) -> Any:
    if np.ndim(array) == 1 and axis in (0, -1):
        return _running(self, array, dtype)
    return np.apply_along_axis(lambda row: _running(self, row, dtype), axis, array).copy()


@equivalent(*numpy_and_method("cumsum"))
def _cumulative_sum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.add.accumulate(np.ravel(a) if axis is None else a, axis or 0, dtype)


@equivalent(*numpy_and_method("cumprod"))
def _cumulative_product(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.multiply.accumulate(np.ravel(a) if axis is None else a, axis or 0, dtype)


_REDUCTIONS = (
    (np.add, np.sum), (np.multiply, np.prod), (np.minimum, np.min), (np.maximum, np.max), (np.logical_or, np.any),
    (np.logical_and, np.all),
)  # fmt: skip


@equivalent(np.ufunc.reduce)
def _reduce(self: Any, array: Any, axis: Any = 0) -> Any:
    for function, reduction in _REDUCTIONS:
        if self is function:
            return reduction(array, axis)
    return np.take(self.accumulate(array, axis), -1, operator.index(axis))


@equivalent(np.ufunc.outer)
def _outer(self: Any, a: Any, b: Any) -> Any:
    return self(np.reshape(a, np.shape(a) + (1,) * np.ndim(b)), np.asarray(b))


@equivalent(np.ufunc.at)
def _at(self: Any, a: Any, indices: Any, b: Any) -> None:
    parts = [np.array(each) for each in (indices if isinstance(indices, tuple) else (indices,))]
    if len(parts) != a.ndim or any(each.shape != parts[0].shape or each.dtype == bool for each in parts):
        raise NotImplementedError("a ufunc's `at` with these indices")
    operands = np.full(parts[0].shape, b)
    for place in np.ndindex(operands.shape):
        index = tuple([each[place] for each in parts])
        a[index] = self(a[index], operands[place]).astype(a.dtype)


@equivalent(np.ptp)
def _range_of(a: Any, axis: Any = None) -> Any:
    return np.max(a, axis) - np.min(a, axis)


@equivalent(np.polyval)
def _polynomial(p: Any, x: Any) -> Any:
    total = np.zeros_like(x)
    for coefficient in np.asarray(p):
        total = total * np.asarray(x) + coefficient
    return total


@equivalent(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None) -> Any:
    return np.sum(np.asarray(a) != 0, axis)


@equivalent(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    if a1 is None or a2 is None:
        return a1 is None and a2 is None
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.asarray(a1) == np.asarray(a2)))


@equivalent(np.allclose)
def _all_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return bool(np.all(np.isclose(a, b, rtol, atol)))


@equivalent(np.isin)
def _is_in(element: Any, test_elements: Any, *, invert: Any = False) -> Any:
    return np.asarray(np.any(np.asarray(element)[..., None] == np.ravel(test_elements), axis=-1) != bool(invert))


@equivalent(np.searchsorted, np.ndarray.searchsorted)
def _search_sorted(a: Any, v: Any, side: Any = "left") -> Any:
    a, v = np.asarray(a), np.asarray(v)[..., None]
    if not np.all(a[:-1] <= a[1:]):
        raise NotImplementedError("searching an array that is not sorted")
    return len(a) - np.sum(v <= a if side == "left" else v < a, axis=-1)


@equivalent(np.digitize)
def _digitize(x: Any, bins: Any, right: Any = False) -> Any:
    return np.searchsorted(bins, x, "left" if right else "right")


@equivalent(np.sort)
def _sort(a: Any, axis: Any = -1) -> Any:
    a = np.asarray(a)
    if axis is None or (a.ndim == 1 and axis in (0, -1)):
        return np.array(sorted(a.ravel()), a.dtype)
    return np.apply_along_axis(np.sort, axis, a).copy()


@equivalent(np.ndarray.sort)
def _sort_in_place(self: Any, axis: Any = -1) -> None:
    self[:] = np.sort(self, axis)


@equivalent(np.unique)
def _unique(ar: Any, *, return_counts: Any = False) -> Any:
    ordered = np.sort(ar, None)
    is_first = np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]
    if return_counts:
        return ordered[is_first], np.sum(ordered[:, None] == ordered, axis=1)[is_first]
    return ordered[is_first]


@equivalent(np.setdiff1d)
def _set_difference(ar1: Any, ar2: Any) -> Any:
    values = np.unique(ar1)
    return values[np.isin(values, ar2, invert=True)]


@equivalent(np.argsort, np.ndarray.argsort)
def _argsort(a: Any, *, kind: Any = None) -> Any:
    a = np.asarray(a)
    order = np.array(sorted(range(len(a)), key=lambda index: a[index]))
    if a.ndim != 1 or (kind != "stable" and np.any(a[order][1:] == a[order][:-1])):
        raise NotImplementedError("np.argsort in several dimensions, or with ties")
    return order


@equivalent(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    y = np.asarray(y)
    return np.sum((dx if x is None else np.diff(x)) * (y[..., 1:] + y[..., :-1]) / 2.0, axis=-1)
