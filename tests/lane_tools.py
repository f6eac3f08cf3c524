"""Running lane code over NumPy arrays."""

import numba
import numpy as np

import gym_compiled
from gym_compiled import LANES
from gym_compiled.blocks import rows_at


def on_lanes(expressions, x, y=None, *, width=LANES, out=None, **names):
    """Each expression in `x` and `y`, worked out `width` lanes at a time, or on plain numbers if that is 0."""
    count, step = len(x), width or 1
    x, y = (np.resize(values, -(-count // step) * step) for values in (x, x if y is None else y))
    results = np.zeros((len(expressions), len(x)), out or x.dtype)
    index = "row" if width else "row, 0"
    lines = [
        "def apply(xs, ys, results, rows):",
        "    for row in range(rows):",
        f"        x, y = rows_at(xs, X, {step})[{index}], rows_at(ys, Y, {step})[{index}]",
        f"        out = rows_at(results, OUT, {step})",
        *(f"        out[{n} * rows + {index}] = {expression}" for n, expression in enumerate(expressions)),
    ]
    scope = vars(gym_compiled) | names | {"rows_at": rows_at, "__name__": __name__}
    scope |= {"X": x.dtype.type, "Y": y.dtype.type, "OUT": results.dtype.type}
    exec("\n".join(lines), scope)
    numba.njit(scope["apply"])(x.ctypes.data, y.ctypes.data, results.ctypes.data, len(x) // step)
    return dict(zip(expressions, results[:, :count], strict=True))


def same_bits(ours, theirs):
    """Equal, with the same signs of zero. Any NaN is as good as another."""
    np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(np.signbit(ours[ours == 0]), np.signbit(np.asarray(theirs)[ours == 0]))
