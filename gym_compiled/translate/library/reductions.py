"""NumPy's functions that combine an array's elements: sums, extremes, products and norms."""

import functools
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.arrays import cast_cells, cells_of, element, rearranged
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
    if not keywords.keys() <= {"dtype", "keepdims"}:
        raise Untranslatable(f"these arguments to np.{name}")

    def reduce(array: Array) -> Value:
        model = evaluate(getattr(np, name), np.ones(array.shape, array.dtype), axis=realise(axis), **keywords)
        if not array.index.size:
            return absorb(model)
        axes = np.arange(len(array.shape)) if axis is None else np.ravel(realise(axis))
        cells = cells_of(array) if name.startswith("arg") else cast_cells(cells_of(array), model.dtype)
        rows = np.moveaxis(boxed(cells), axes, np.arange(-len(axes), 0)).reshape(model.size, -1)
        return element(Array.of(as_cells((combine(list(row)) for row in rows), model.shape), model.dtype))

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


def _accumulating(function: np.ufunc, a: Value) -> Value:
    def accumulate(array: Array) -> Value:
        dtype = np.cumsum(np.ones(1, array.dtype)).dtype
        numbers = boxed(cast_cells(cells_of(array), dtype)).flat
        return Array.of(as_cells(itertools.accumulate(numbers, partial(ufunc, function))), dtype)

    return with_arrays([a], accumulate)


primitive(*numpy_and_method("cumsum"), splits=0)(partial(_accumulating, np.add))
primitive(*numpy_and_method("cumprod"), splits=0)(partial(_accumulating, np.multiply))


@equivalent(*numpy_and_method("var"))
def _variance(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    a = np.asarray(a)
    squares = np.square(a - np.mean(a, axis, keepdims=True))
    return np.sum(squares, axis) / max((a.size if axis is None else a.shape[axis]) - ddof, 0)


@equivalent(*numpy_and_method("std"))
def _deviation(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    return np.sqrt(np.var(a, axis, ddof=ddof))


@equivalent(np.median)
def _median(a: Any) -> Any:
    ordered = np.sort(np.ravel(a))
    return np.mean(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1])


@equivalent(np.average)
def _average(a: Any, *, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a)
    a, weights = np.asarray(a) * 1.0, np.asarray(weights)
    total = np.sum(weights, dtype=(a * weights).dtype)
    if a.shape != weights.shape or total == 0:
        raise NotImplementedError("np.average with these weights")
    return np.sum(a * weights) / total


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
    count = np.sum(np.asarray(a) != 0, axis)
    return int(count) if type(np.count_nonzero(0)) is int and axis is None else count  # NumPy 2.3 changed this.


@equivalent(np.array_equal)
def _array_equal(a1: Any, a2: Any) -> Any:
    if a1 is None or a2 is None:
        return a1 is None and a2 is None
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.asarray(a1) == np.asarray(a2)))


@equivalent(np.allclose)
def _all_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return bool(np.all(np.isclose(a, b, rtol, atol)))


@equivalent(np.isin)
def _is_in(element: Any, test_elements: Any) -> Any:
    return np.asarray(np.any(np.asarray(element)[..., None] == np.ravel(test_elements), axis=-1))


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
def _sort(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim != 1:
        raise NotImplementedError("np.sort in several dimensions")
    return np.array(sorted(a), a.dtype)


@equivalent(np.ndarray.sort)
def _sort_in_place(self: Any) -> None:
    self[:] = np.sort(self)


@equivalent(np.argsort, np.ndarray.argsort)
def _argsort(a: Any, *, kind: Any = None) -> Any:
    a = np.asarray(a)
    order = np.array(sorted(range(len(a)), key=lambda index: a[index]))
    if a.ndim != 1 or (kind != "stable" and np.any(a[order][1:] == a[order][:-1])):
        raise NotImplementedError("np.argsort in several dimensions, or with ties")
    return order


@equivalent(np.matmul)
def _matmul(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError("the shapes do not fit a product")
    products = a * b if b.ndim == 1 else a[:, None] * b if a.ndim == 1 else a[..., None] * b[..., None, :, :]
    return np.sum(products, axis=-min(b.ndim, 2), dtype=products.dtype)


@equivalent(np.dot, np.ndarray.dot)
def _dot(a: Any, b: Any) -> Any:
    if np.ndim(b) > 2:
        raise NotImplementedError("np.dot in over two dimensions")
    return np.matmul(a, b) if np.ndim(a) and np.ndim(b) else np.asarray(a) * np.asarray(b)


@equivalent(np.einsum)
def _einsum(subscripts: Any, *operands: Any) -> Any:
    given, arrow, kept = subscripts.replace(" ", "").partition("->")
    names, letters = given.split(","), kept
    if not arrow or "." in given or len(names) < 2 or any(len(set(name)) < len(name) for name in names):
        raise NotImplementedError("np.einsum without `->`, with `...`, of one array or of a diagonal")
    for letter in given.replace(",", ""):
        letters += "" if letter in letters else letter
    factors = []
    for name, operand in zip(names, operands, strict=True):
        ordered = np.transpose(operand, [name.index(each) for each in letters if each in name])
        factors.append(ordered[tuple([slice(None) if each in name else None for each in letters])])
    product = functools.reduce(np.multiply, factors)
    return np.sum(product, axis=tuple(range(len(kept), len(letters))), dtype=product.dtype)


@equivalent(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0) -> Any:
    y = np.asarray(y)
    return np.sum((dx if x is None else np.diff(x)) * (y[..., 1:] + y[..., :-1]) / 2.0, axis=-1)


@equivalent(np.inner)
def _inner(a: Any, b: Any) -> Any:
    return np.dot(a, np.transpose(b))


@equivalent(np.bincount)
def _bincount(x: Any, *, minlength: Any) -> Any:
    if np.any(np.less(x, 0) | np.greater_equal(x, minlength)):
        raise NotImplementedError("np.bincount of a number outside minlength")
    return np.sum(np.asarray(x) == np.arange(minlength)[:, None], axis=1)


@equivalent(np.outer)
def _outer(a: Any, b: Any) -> Any:
    return np.ravel(a)[:, None] * np.ravel(b)


@equivalent(np.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.shape == b.shape == (2,):
        return np.asarray(a[0] * b[1] - a[1] * b[0])
    if a.shape[-1] != 3 or b.shape[-1] != 3:
        raise NotImplementedError("np.cross of these shapes")
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


@equivalent(np.trace, np.ndarray.trace)
def _trace(a: Any) -> Any:
    return np.sum(np.diag(np.asarray(a)[:, :]))


@equivalent(np.diag, np.diagonal, np.ndarray.diagonal, only_reads=False)
def _diagonal(v: Any) -> Any:
    v = np.asarray(v)
    if v.ndim == 1:
        return np.where(np.eye(len(v), dtype=bool), v, v.dtype.type(0))
    return _diagonal_view(v)


@primitive(only_reads=False)
def _diagonal_view(matrix: Array) -> Value:
    return rearranged(matrix, np.diagonal)


@equivalent(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = np.asarray(x)
    x = x if x.dtype.kind == "f" else x.astype(float)
    if ord is not None and not (isinstance(axis, int) or x.ndim == 1):
        raise NotImplementedError("a matrix norm")
    if ord is None or ord == 2:
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    if ord == 1:
        return np.sum(abs(x), axis, keepdims=keepdims)
    if ord == np.inf:
        return np.max(abs(x), axis, keepdims=keepdims)
    raise NotImplementedError("this norm")


@equivalent(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    """Gaussian elimination with partial pivoting, as LAPACK does it."""
    a, b = np.asarray(a), np.asarray(b)
    size = len(a)
    if a.shape != (size, size) or b.ndim > 2:
        raise NotImplementedError("np.linalg.solve of these shapes")
    rows = [row.astype(float) for row in np.column_stack((a, b))]
    for column in range(size):
        for other in range(column + 1, size):
            swaps = abs(rows[other][column]) > abs(rows[column][column])
            rows[column], rows[other] = (
                np.where(swaps, rows[other], rows[column]),
                np.where(swaps, rows[column], rows[other]),
            )
        if rows[column][column] == 0:
            raise np.linalg.LinAlgError("Singular matrix")
        for other in range(column + 1, size):
            rows[other] = rows[other] - rows[other][column] / rows[column][column] * rows[column]
    for column in reversed(range(size)):
        for other in range(column + 1, size):
            rows[column][size:] -= rows[column][other] * rows[other][size:]
        rows[column][size:] /= rows[column][column]
    dtype = np.float32 if a.dtype == b.dtype == np.float32 else float
    return np.array([row[size:] for row in rows], dtype).reshape(b.shape)


@equivalent(np.linalg.inv)
def _inverse(a: Any) -> Any:
    return np.linalg.solve(a, np.eye(len(a), dtype=np.asarray(a).dtype))
