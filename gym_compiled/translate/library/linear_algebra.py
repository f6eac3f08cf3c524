"""Products, norms and inverses of small matrices."""

import functools
from typing import Any

import numpy as np

from gym_compiled.translate.library.table import equivalent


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


@equivalent(np.inner)
def _inner(a: Any, b: Any) -> Any:
    return np.dot(a, np.transpose(b))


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


@equivalent(np.diag, only_reads=False)
def _diag(v: Any, k: Any = 0) -> Any:
    v = np.asarray(v)
    if v.ndim != 1:
        return np.diagonal(v, k)
    made = np.zeros((len(v) + abs(k),) * 2, v.dtype)
    made[np.arange(len(v)) + max(-k, 0), np.arange(len(v)) + max(k, 0)] = v
    return made


@equivalent(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x = np.asarray(x)
    x = x if x.dtype.kind == "f" else x.astype(float)
    if ord == "fro" and x.ndim == 2 and axis is None:
        ord = None
    if ord is not None and not (isinstance(axis, int) or x.ndim == 1):
        raise NotImplementedError("a matrix norm")
    if ord is None or ord == 2:
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    if ord == 1:
        return np.sum(abs(x), axis, keepdims=keepdims)
    if ord == np.inf:
        return np.max(abs(x), axis, keepdims=keepdims)
    if ord > 0:
        return np.sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)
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


@equivalent(np.linalg.det)
def _determinant(a: Any) -> Any:
    a = np.asarray(a)
    if a.shape not in ((2, 2), (3, 3)):
        raise NotImplementedError("np.linalg.det of anything but a 2 by 2 or 3 by 3 matrix")
    rows = a.astype(float)
    result = np.cross(rows[0], rows[1])[()] if len(a) == 2 else np.cross(rows[0], rows[1]) @ rows[2]
    if abs(result) < 1e-9 * np.prod(np.linalg.norm(rows, axis=1)):  # Then rounding decides whether it is 0.
        raise NotImplementedError("np.linalg.det of a matrix that is nearly singular")
    return np.float32(result) if a.dtype == np.float32 else result


@equivalent(np.linalg.multi_dot)
def _multi_dot(arrays: Any) -> Any:
    return functools.reduce(np.dot, arrays[2:], np.dot(arrays[0], arrays[1]))


@equivalent(np.linalg.matrix_power, only_reads=False)
def _matrix_power(a: Any, n: Any) -> Any:
    if n < 1:
        raise NotImplementedError("np.linalg.matrix_power below 1")
    return functools.reduce(np.matmul, [np.asarray(a)] * n)


@equivalent(np.vdot)
def _flat_dot(a: Any, b: Any) -> Any:
    return np.ravel(a) @ np.ravel(b)


@equivalent(np.triu)
def _upper_triangle(m: Any, k: Any = 0) -> Any:
    return np.where(np.tri(np.shape(m)[-2], np.shape(m)[-1], k - 1, bool), np.zeros_like(m), m)


@equivalent(np.tril)
def _lower_triangle(m: Any, k: Any = 0) -> Any:
    return np.where(np.tri(np.shape(m)[-2], np.shape(m)[-1], k, bool), m, np.zeros_like(m))


@equivalent(np.convolve)
def _convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    a, v = np.atleast_1d(a), np.atleast_1d(v)
    a, v = (v, a) if len(v) > len(a) else (a, v)
    spans = [(max(end - len(v) + 1, 0), min(end + 1, len(a)), end) for end in range(len(a) + len(v) - 1)]
    first = {"full": 0, "same": (len(v) - 1) // 2, "valid": len(v) - 1}[mode]
    spans = spans[first : first + len(a)] if mode == "same" else spans[first : len(spans) - first]
    return np.array([a[low:high] @ v[end - np.arange(low, high)] for low, high, end in spans])


@equivalent(np.polyfit)
def _polynomial_fit(x: Any, y: Any, deg: Any) -> Any:
    powers = np.vander(np.asarray(x, float), deg + 1)
    if len(x) <= deg or np.linalg.cond(powers) > 1e4:
        raise NotImplementedError("np.polyfit at points that hardly settle the fit")
    return np.linalg.pinv(powers) @ np.asarray(y, float)
