"""Spreads, quantiles and histograms: NumPy's, and those of Python's `statistics`."""

import math
import statistics
from typing import Any

import numpy as np

from gym_compiled.translate.library.table import equivalent, numpy_and_method


@equivalent(*numpy_and_method("var"))
def _variance(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    squares = np.square(a - np.mean(a, axis, keepdims=True))
    return np.sum(squares, axis, keepdims=keepdims) / max((a.size if axis is None else a.shape[axis]) - ddof, 0)


@equivalent(*numpy_and_method("std"))
def _deviation(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.sqrt(np.var(a, axis, ddof=ddof, keepdims=keepdims))


@equivalent(np.median)
def _median(a: Any, axis: Any = None) -> Any:
    ordered = np.moveaxis(np.sort(a, axis), axis or 0, 0)
    return np.mean(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1], 0)


@equivalent(np.quantile)
def _quantile(a: Any, q: Any) -> Any:
    ordered, q = np.sort(a, None), np.asarray(q)
    if ordered.dtype not in (np.float64, np.int64) or q.dtype != np.float64 or not np.all((q >= 0) & (q <= 1)):
        raise NotImplementedError("a quantile of these types")  # Their results' types depend on NumPy's version.
    share, below = np.modf((len(ordered) - 1) * q)
    low, high = ordered[np.int64(below)], ordered[np.minimum(np.int64(below) + 1, len(ordered) - 1)]
    return np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))[()]


@equivalent(np.percentile)
def _percentile(a: Any, q: Any) -> Any:
    return np.quantile(a, np.divide(q, 100))


@equivalent(np.average)
def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return np.mean(a, axis)
    a, weights = np.asarray(a) * 1.0, np.asarray(weights)
    total = np.sum(weights, dtype=(a * weights).dtype)
    if weights.shape != (a.shape if axis is None else (a.shape[axis],)) or total == 0:
        raise NotImplementedError("np.average with these weights")
    return (np.sum(a * weights) if axis is None else np.sum(np.moveaxis(a, axis, -1) * weights, -1)) / total


@equivalent(np.cov)
def _covariance(m: Any, y: Any = None, rowvar: Any = True) -> Any:
    parts = [np.asarray(each, float) for each in (m, y) if each is not None]
    rows = np.vstack([each if rowvar else each.T for each in parts])
    if rows.ndim != 2 or rows.shape[1] < 2 or (not rowvar and any(len(each) == 1 for each in parts)):
        raise NotImplementedError("np.cov of these shapes")
    rows = rows - rows.mean(1, keepdims=True)
    return (rows @ rows.T * (1 / (rows.shape[1] - 1))).squeeze()


@equivalent(np.corrcoef)
def _correlation(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    covariances = np.cov(x, y, rowvar)
    if not covariances.ndim:
        raise NotImplementedError("np.corrcoef of one variable")
    deviations = np.sqrt(np.diagonal(covariances))
    return np.clip(covariances / deviations[:, None] / deviations, -1, 1)


@equivalent(np.nansum)
def _sum_without_nan(a: Any, axis: Any = None) -> Any:
    return np.sum(np.where(np.isnan(a), False, a), axis)


@equivalent(np.nanmean)
def _mean_without_nan(a: Any, axis: Any = None) -> Any:
    total = np.nansum(a, axis) * 1.0
    return total / np.sum(~np.isnan(a), axis).astype(total.dtype)


@equivalent(np.nanmin)
def _min_without_nan(a: Any, axis: Any = None) -> Any:
    return np.fmin.reduce(np.ravel(a) if axis is None else a, axis or 0)


@equivalent(np.nanmax)
def _max_without_nan(a: Any, axis: Any = None) -> Any:
    return np.fmax.reduce(np.ravel(a) if axis is None else a, axis or 0)


@equivalent(np.bincount)
def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    x = np.asarray(x)
    if x.dtype.kind not in "iub" or x.ndim != 1 or np.any(x < 0) or (minlength and np.any(x >= minlength)):
        raise NotImplementedError("np.bincount of a number outside minlength")
    is_here = x == np.arange(minlength or int(x.max()) + 1)[:, None]
    return np.sum(is_here if weights is None else np.where(is_here, np.asarray(weights, float), 0), axis=1)


@equivalent(np.histogram)
def _histogram(a: Any, bins: Any = 10, range: Any = None) -> Any:
    a = np.ravel(a)
    if isinstance(bins, str) or (range is None and np.ndim(bins) == 0):
        raise NotImplementedError("np.histogram with bins that depend on the numbers")
    edges = np.histogram_bin_edges(np.zeros(0, a.dtype), bins, range)
    return np.diff(np.append(np.sum(a < edges[:-1, None], axis=1), np.sum(a <= edges[-1]))), edges


@equivalent(statistics.fmean)
def _float_mean(data: Any) -> Any:
    items = list(data)
    if not items:
        raise NotImplementedError("the mean of nothing")
    return math.fsum(items) / len(items)


@equivalent(statistics.mean)
def _mean(data: Any) -> Any:
    items = list(data)
    if items and all(type(each) is int for each in items):
        return sum(items) / len(items) if sum(items) % len(items) else sum(items) // len(items)
    if not all(isinstance(each, float) or type(each) is int for each in items):
        raise NotImplementedError("statistics.mean of these types")
    mean = statistics.fmean(items)
    return np.float64(mean) if any(type(each) is np.float64 for each in items) else mean


@equivalent(statistics.median)
def _middle(data: Any) -> Any:
    items = sorted(data)
    if not items:
        raise NotImplementedError("the median of nothing")
    half = len(items) // 2
    return items[half] if len(items) % 2 else (items[half - 1] + items[half]) / 2
