"""Casts, rounding and the other exact functions on lanes. All take plain numbers too."""

import math
from collections.abc import Sequence

from numba.core import types

from gym_compiled.formula import first_value, floats, formula, in_float64, numbers, where
from gym_compiled.jit import inline
from gym_compiled.lanes import Lanes, Mask

ROUNDER = 1.5 * 2.0**52
"""Adding this rounds a float64 to a whole number, and leaves that number in the sum's low bits."""

# tanh(x) / x in float32, as a ratio of polynomials in x². Exported networks use it too.
_TANH_ABOVE = (1.0, 0.12924958392066233, 2.950262476630808e-3, 1.1420537302510155e-5)
_TANH_BELOW = (1.0, 0.46258187780371685, 2.3812430766302607e-2, 2.3856320458941473e-4,
               2.456780120910868e-7)  # fmt: skip
TANH_SATURATION = 8.0
TANH_COEFFICIENTS = (_TANH_ABOVE, _TANH_BELOW)


@formula(lambda _: types.float32)
def as_float32(x: Lanes) -> Lanes:
    """`x`, rounded to float32."""
    return x


@formula(lambda _: types.float64)
def as_float64(x: Lanes) -> Lanes:
    """`x` as float64."""
    return x


@formula(lambda _: types.int64)
def as_int64(x: Lanes) -> Lanes:
    """Rounded towards zero. NaN, and whatever is out of range, gives -2**63."""
    return x


@formula(lambda _: types.boolean)
def as_bool(x: Lanes) -> Mask:
    """Where `x` is not zero."""
    return x


@formula(floats)
def fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    """a * b + c, rounded once."""
    return first_value(a, b, c).like(a).call("fma", b, c)


@formula(floats)
def sqrt(x: Lanes) -> Lanes:
    """The square root, exactly rounded."""
    return x.call("sqrt")


@formula(floats)
def copysign(size: Lanes, sign: Lanes) -> Lanes:
    """The magnitude of `size` with the sign of `sign`."""
    return size.call("copysign", sign)


@formula(floats)
def rint(x: Lanes) -> Lanes:
    """The nearest whole number, still as floats. Halves go to the even one."""
    return x.call("rint")


@formula(numbers)
def floor(x: Lanes) -> Lanes:
    """Rounded down. Floats stay floats."""
    return x.call("floor") if x.is_float else x


@formula(numbers)
def ceil(x: Lanes) -> Lanes:
    """Rounded up. Floats stay floats."""
    return x.call("ceil") if x.is_float else x


@formula(numbers)
def trunc(x: Lanes) -> Lanes:
    """Rounded towards zero. Floats stay floats."""
    return x.call("trunc") if x.is_float else x


@formula(numbers)
def sign(x: Lanes) -> Lanes:
    """-1, 0 or 1. NaN stays NaN."""
    return where(x > 0, 1, where(x < 0, -1, abs(x)))


@formula(floats, types.boolean)
def isnan(x: Lanes) -> Mask:
    """Where `x` is NaN."""
    return x != x


@formula(floats, types.boolean)
def isinf(x: Lanes) -> Mask:
    """Where `x` is infinite."""
    return abs(x) == math.inf


@formula(floats, types.boolean)
def isfinite(x: Lanes) -> Mask:
    """Where `x` is neither infinite nor NaN."""
    return abs(x) < math.inf


@formula(floats)
@in_float64
def fmod(a: Lanes, b: Lanes) -> Lanes:
    """The exact remainder with the sign of `a`. It may be NaN if `a` is over 1e30 times `b`."""
    rest, size = abs(a), abs(b)
    for _ in range(2):  # Each round removes 52 bits of the quotient.
        rest = fma(trunc(rest / size), -size, rest)
    rest = where(rest < 0, rest + size, rest)
    rest = where((rest >= 0) & (rest < size), rest, math.nan)
    return where(abs(a) < size, a, copysign(rest, a))


@formula(numbers)
def minimum(a: Lanes, b: Lanes) -> Lanes:
    """The lower of the two, or `b` if either is NaN."""
    return where(a < b, a, b)


@formula(numbers)
def maximum(a: Lanes, b: Lanes) -> Lanes:
    """The higher of the two, or `b` if either is NaN."""
    return where(a > b, a, b)


@formula(numbers)
def clamp(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """`x` limited to [low, high]. NaN stays NaN."""
    x = where(x < low, low, x)
    return where(x > high, high, x)


@inline
def hypot(x: Lanes, y: Lanes) -> Lanes:
    """`sqrt(x * x + y * y)`."""
    return sqrt(fma(x, x, y * y))


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """For use in formulas. The lowest power comes first."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total
