"""NumPy's functions that are written in terms of simpler ones: padding, differences, indices and the like."""

import copy
import itertools
import operator
from typing import Any

import numpy as np

from gym_compiled.translate.library.table import equivalent


@equivalent(np.isclose)
def _is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    a, b = a if np.isscalar(a) else np.asarray(a), b if np.isscalar(b) else np.asarray(b)
    b = b * 1.0
    return np.less_equal(abs(a - b), atol + rtol * abs(b)) & np.isfinite(b) | np.equal(a, b)


@equivalent(np.nan_to_num)
def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = np.array(x)
    if x.dtype.kind == "f":
        largest = np.finfo(x.dtype).max
        above, below = x == np.inf, x == -np.inf
        x[np.isnan(x)] = nan
        x[above], x[below] = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return x[()] if x.ndim == 0 else x


@equivalent(np.pad)
def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    array = np.asarray(array)
    places = np.arange(array.size).reshape(array.shape)
    if mode in ("edge", "wrap", "reflect", "symmetric"):
        return array.ravel()[np.pad(places, pad_width, mode)]
    if mode != "constant" or np.ndim(constant_values):
        raise NotImplementedError("this mode of np.pad")
    values = np.append(array, np.full(1, constant_values, array.dtype))
    return values[np.pad(places, pad_width, constant_values=array.size)]


@equivalent(np.insert)
def _insert(arr: Any, obj: Any, values: Any) -> Any:
    flat, index = np.ravel(arr), operator.index(obj)
    if not -len(flat) <= index <= len(flat):
        raise IndexError("index out of range")
    return np.concatenate((flat[:index], np.ravel(np.asarray(values, flat.dtype)), flat[index:]))


@equivalent(np.split, only_reads=False)
def _split(ary: Any, indices_or_sections: Any) -> Any:
    cuts = indices_or_sections
    if np.ndim(cuts) == 0:
        if len(ary) % cuts:
            raise ValueError("the array does not split evenly")
        cuts = range(len(ary) // cuts, len(ary), len(ary) // cuts)
    return [ary[start:stop] for start, stop in zip((0, *cuts), (*cuts, None), strict=True)]


@equivalent(np.array_split, only_reads=False)
def _array_split(ary: Any, indices_or_sections: Any) -> Any:
    cuts = indices_or_sections
    if np.ndim(cuts) == 0:
        size, extra = divmod(len(ary), cuts)
        cuts = [part * size + min(part, extra) for part in range(1, cuts)]
    return np.split(np.asarray(ary), cuts)


@equivalent(np.divmod)
def _divmod(a: Any, b: Any) -> Any:
    return np.floor_divide(a, b), np.remainder(a, b)


@equivalent(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


@equivalent(np.linspace)
def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    if num < 2:
        raise NotImplementedError("np.linspace of fewer than two points")
    dtype = (np.add(start, stop) * 1.0).dtype
    start, stop = np.asarray(start, dtype), np.asarray(stop, dtype)
    points = np.multiply.outer(np.arange(num, dtype=dtype), (stop - start) / int(num - endpoint)) + start
    points[-1] = stop if endpoint else points[-1]
    return points


@equivalent(np.ndindex)
def _ndindex(*shape: Any) -> Any:
    return itertools.product(*[range(size) for size in (shape[0] if isinstance(shape[0], tuple) else shape)])


@equivalent(np.ndenumerate)
def _ndenumerate(arr: Any) -> Any:
    return ((place, arr[place]) for place in np.ndindex(arr.shape))


@equivalent(np.diff)
def _diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    if n < 1:
        raise NotImplementedError("np.diff of an order below 1")
    if prepend is not None or append is not None:
        a = np.concatenate([np.atleast_1d(each) for each in (prepend, a, append) if each is not None], axis)
    a = np.moveaxis(a, axis, -1)
    for _ in range(n):
        a = (operator.ne if a.dtype == bool else operator.sub)(a[..., 1:], a[..., :-1])
    return np.moveaxis(a, -1, axis)


@equivalent(np.gradient)
def _gradient(f: Any, spacing: Any = 1.0) -> Any:
    f = np.asarray(f) * 1.0
    if f.ndim != 1 or np.ndim(spacing):
        raise NotImplementedError("np.gradient in several dimensions, or with uneven spacing")
    return np.r_[(f[1] - f[0]) / spacing, (f[2:] - f[:-2]) / (2.0 * spacing), (f[-1] - f[-2]) / spacing].astype(f.dtype)


@equivalent(np.fill_diagonal)
def _fill_diagonal(a: Any, val: Any) -> None:
    if a.ndim != 2 or np.ndim(val):
        raise NotImplementedError("np.fill_diagonal with anything but a matrix and a number")
    for place in range(min(a.shape)):
        a[place, place] = val


@equivalent(np.block)
def _block(arrays: Any) -> Any:
    if not isinstance(arrays[0], list):
        return np.concatenate([np.atleast_1d(each) for each in arrays], axis=-1)
    if any(isinstance(each, list) for each in arrays[0]):
        raise NotImplementedError("np.block in over two dimensions")
    return np.concatenate([np.atleast_2d(_block(row)) for row in arrays], axis=-2)


@equivalent(np.take, np.ndarray.take)
def _take(a: Any, indices: Any, axis: Any = None, *, mode: Any = "raise") -> Any:
    a, indices = np.ravel(a) if axis is None else np.moveaxis(np.asarray(a), axis, 0), np.asarray(indices)
    if indices.dtype == bool or (indices.ndim > 1 and axis):
        raise NotImplementedError("np.take with these indices")
    taken = copy.copy(a[{"raise": indices, "wrap": indices % len(a), "clip": np.clip(indices, 0, len(a) - 1)}[mode]])
    return np.moveaxis(taken, 0, axis).copy() if axis and indices.ndim else taken


@equivalent(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: Any) -> Any:
    places = list(np.indices(arr.shape, sparse=True))
    places[axis] = indices
    if indices.ndim != arr.ndim:
        raise ValueError("the indices need the array's number of dimensions")
    return arr[tuple(places)]


@equivalent(np.put, np.ndarray.put)
def _put(a: Any, ind: Any, v: Any) -> None:
    values = np.array(v, a.dtype).ravel()
    for place, index in enumerate(np.array(ind).ravel()):
        a.flat[index] = values[place % len(values)]


@equivalent(np.meshgrid)
def _meshgrid(x: Any, y: Any, *, indexing: Any = "xy") -> Any:
    rows, columns = np.indices({"xy": (np.size(y), np.size(x)), "ij": (np.size(x), np.size(y))}[indexing])
    return np.ravel(x)[columns if indexing == "xy" else rows], np.ravel(y)[rows if indexing == "xy" else columns]


@equivalent(np.ascontiguousarray, only_reads=False)
def _contiguous(a: Any, dtype: Any = None) -> Any:
    return np.asarray(a, dtype).ravel().reshape(np.shape(a) or 1)


@equivalent(np.modf)
def _fraction_and_whole(x: Any) -> Any:
    whole = np.trunc(np.multiply(x, 1.0))
    return np.copysign(np.where(np.isinf(x), 0, x - whole), whole), whole


@equivalent(np.sinc)
def _sinc(x: Any) -> Any:
    angle = np.pi * np.where(np.equal(x, 0), 1e-20, x)
    return np.sin(angle) / angle


@equivalent(np.unravel_index)
def _unravel_index(indices: Any, shape: Any) -> Any:
    if np.any(np.less(indices, 0) | np.greater_equal(indices, np.prod(shape))):
        raise ValueError("index out of range")
    return tuple(
        [np.int64(indices) // np.prod(shape[axis + 1 :], dtype=int) % shape[axis] for axis in range(len(shape))]
    )


@equivalent(np.ravel_multi_index)
def _ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    flat = np.int64(0)
    for index, size in zip(multi_index, dims, strict=True):
        if np.any(np.less(index, 0) | np.greater_equal(index, size)):
            raise ValueError("index out of range")
        flat = flat * size + index
    return flat


@equivalent(np.interp)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = np.asarray(x, float), np.asarray(xp, float), np.asarray(fp, float)
    if np.any(np.diff(xp) <= 0):
        raise NotImplementedError("np.interp at points that do not increase")
    at = np.clip(np.searchsorted(xp, x, "right") - 1, 0, len(xp) - 2)
    between = (fp[at + 1] - fp[at]) / (xp[at + 1] - xp[at]) * (x - xp[at]) + fp[at]
    ends = [fp[0] if left is None else float(left), fp[0], fp[-1] if right is None else float(right), fp[-1]]
    return np.select([x < xp[0], x == xp[0], x > xp[-1], x == xp[-1]], ends, between)[()]
