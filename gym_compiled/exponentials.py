"""Exponentials, logarithms, powers and hyperbolic functions on lanes.

As in `trigonometry`, they are polynomials, and each docstring gives the error that the tests hold
it to. Zeros, negative numbers, infinities and NaN give what NumPy gives. Where 53 bits are too few,
a number is a pair of floats, `high` and `low`, that stands for their sum.
"""

import math
import sys

from numba.core import types

from gym_compiled.formula import floats, formula, in_float64, numbers, where
from gym_compiled.lanes import Lanes
from gym_compiled.maths import (
    ROUNDER,
    TANH_COEFFICIENTS,
    TANH_SATURATION,
    clamp,
    copysign,
    fma,
    isfinite,
    isinf,
    polynomial,
    rint,
    sqrt,
)

Pair = tuple[Lanes, Lanes]

_LN_2 = (0.6931471805599453, 2.3190468138462996e-17)
_LOG2_E = (1.4426950408889634, 2.0355273740931033e-17)
_LOG10_E = (0.4342944819032518, 1.098319650216765e-17)
_THIRD = (1 / 3, 2.0**-54 / 3)

_EXP_SERIES = [1 / math.factorial(n) for n in range(2, 15)]  # From x² on.
_ATANH_SERIES = [1 / n for n in range(5, 27, 2)]  # From x⁵ on, in x².

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_BEYOND_FLOATS = 750.0  # exp of this is infinite, and of its negative 0.


def _add(a: Lanes, b: Lanes) -> Pair:
    """The exact sum, if `a` is 0 or no smaller than `b`."""
    high = a + b
    return high, (a - high) + b


def _multiply(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    return high, fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], -high)))


def _two_to_the(whole: Lanes) -> Lanes:
    return ((whole + (ROUNDER + _EXPONENT_BIAS)).view(types.int64) << _MANTISSA_BITS).view(types.float64)


def _reduce(high: Lanes, low: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """(k, a, b) such that exp(high + low) is 2**k * (1 + a + b), with b much the smallest."""
    doublings = rint(high * _LOG2_E[0])
    rest = fma(doublings, -_LN_2[0], high)
    error = fma(doublings, -_LN_2[1], low)
    curve = rest * rest * polynomial(rest, _EXP_SERIES)
    return doublings, rest, fma(error, 1 + rest + curve, curve)


def _exp(high: Lanes, low: Lanes = 0.0, halvings: int = 0) -> Lanes:
    if not isinstance(low, float):
        low = where(abs(high) < _BEYOND_FLOATS, low, 0)
    doublings, rest, small = _reduce(clamp(high, -_BEYOND_FLOATS, _BEYOND_FLOATS), low)
    head, tail = _add(1, rest)
    half = rint(0.5 * doublings)  # Near the ends of the range, 2**k itself is no float.
    return (head + (tail + small)) * _two_to_the(half) * _two_to_the(doublings - half - halvings)


@formula(floats)
@in_float64
def exp(x: Lanes) -> Lanes:
    """e to the power `x`, within 1 ulp."""
    return _exp(x)


@formula(floats)
@in_float64
def expm1(x: Lanes) -> Lanes:
    """exp(x) - 1, within 2 ulp."""
    doublings, rest, small = _reduce(clamp(x, -40, 710), 0)
    half = _two_to_the(doublings - 1)
    return where(abs(x) < 1e-17, x, 2 * fma(half, rest + small, half - 0.5))


def _log(x: Lanes) -> Pair:
    """The logarithm of a positive, finite number, to about 64 bits."""
    subnormal = x < sys.float_info.min
    bits = where(subnormal, x * 2.0**54, x).view(types.int64)
    # x is 2**exponent * mantissa, with the mantissa between √½ and √2.
    exponent = (bits - x.like(math.sqrt(0.5)).view(types.int64)) >> _MANTISSA_BITS
    mantissa = (bits - (exponent << _MANTISSA_BITS)).view(types.float64)
    exponent = (exponent + x.like(ROUNDER).view(types.int64)).view(types.float64) - ROUNDER
    exponent = where(subnormal, exponent - 54, exponent)
    # log(m) = 2 atanh(s) = 2 (s + s³/3 + s⁵/5 + ...), where s = (m - 1) / (m + 1).
    above = mantissa - 1
    below, below_low = _add(2, above)
    reciprocal = 1 / below
    s = above * reciprocal
    ratio = (s, fma(-s, below_low, fma(-s, below, above)) * reciprocal)
    square = _multiply(ratio, ratio)
    cube = _multiply(square, ratio)
    third = _multiply(cube, _THIRD)
    high, low = _add(s, third[0])
    low = fma(cube[0] * square[0], polynomial(square[0], _ATANH_SERIES), low + (ratio[1] + third[1]))
    whole = _multiply((exponent, 0), _LN_2)
    high, carry = _add(whole[0], 2 * high)
    return _add(high, fma(2, low, carry + whole[1]))


def _with_log_limits(x: Lanes, logarithm: Lanes) -> Lanes:
    limit = where(x == 0, -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), logarithm, limit)


@formula(floats)
@in_float64
def log(x: Lanes) -> Lanes:
    """The natural logarithm, within 1 ulp."""
    return _with_log_limits(x, _log(x)[0])


@formula(floats)
@in_float64
def log2(x: Lanes) -> Lanes:
    """The logarithm to base 2, within 1 ulp, and exact at powers of 2."""
    high, low = _multiply(_log(x), _LOG2_E)
    return _with_log_limits(x, high + low)


@formula(floats)
@in_float64
def log10(x: Lanes) -> Lanes:
    """The logarithm to base 10, within 1 ulp, and exact at powers of 10."""
    high, low = _multiply(_log(x), _LOG10_E)
    return _with_log_limits(x, high + low)


@formula(floats)
@in_float64
def log1p(x: Lanes) -> Lanes:
    """log(1 + x), within 2 ulp."""
    total = 1 + x
    high, low = _log(total)
    lost = (x - (total - 1)) / total
    return where(x == 0, x, _with_log_limits(total, high + (low + lost)))


@in_float64
def _float_power(base: Lanes, exponent: Lanes) -> Lanes:
    size = abs(base)
    high, low = _log(size)
    result = _exp(*_multiply((_with_log_limits(size, high), low), (exponent, 0)))
    result = where((exponent == 0) | (base == 1) | ((size == 1) & isinf(exponent)), 1, result)
    whole, half = rint(exponent) == exponent, 0.5 * exponent
    result = where(whole & (rint(half) != half), copysign(result, base), result)
    result = where(~whole & (base < 0) & isfinite(base), math.nan, result)
    # With one of these as a constant exponent, LLVM drops all the rest.
    square = base * base
    root = where(size == math.inf, size, abs(sqrt(base)))
    for simple, shortcut in {1: base, 2: square, 3: square * base, 4: square * square, -1: 1 / base, 0.5: root}.items():
        result = where(exponent == simple, shortcut, result)
    return result


def _integer_power(base: Lanes, exponent: Lanes) -> Lanes:
    # Past 63, only the powers of 0, 1 and -1 fit, and those depend on the last bit alone.
    bits = where((exponent & 63) == exponent, exponent, exponent | 62)
    result, square = base.like(1), base
    for bit in range(6):
        result, square = where((bits & (1 << bit)) != 0, result * square, result), square * square
    return where((exponent < 0) & (abs(base) != 1), 0, result)


@formula(numbers)
def power(base: Lanes, exponent: Lanes) -> Lanes:
    """`base ** exponent`, within 2 ulp. Integers give an integer: exact if it fits, and 0 for a fraction."""
    return _float_power(base, exponent) if base.is_float else _integer_power(base, exponent)


@formula(floats)
@in_float64
def cbrt(x: Lanes) -> Lanes:
    """The cube root, within 1 ulp."""
    root = copysign(_exp(*_multiply(_log(abs(x)), _THIRD)), x)
    return where(isfinite(x) & (x != 0), root, x)


@formula(floats)
@in_float64
def sinh(x: Lanes) -> Lanes:
    """The hyperbolic sine, within 3 ulp."""
    grown = expm1(abs(x))
    return copysign(where(abs(x) > 20, _exp(abs(x), halvings=1), 0.5 * (grown + grown / (grown + 1))), x)


@formula(floats)
@in_float64
def cosh(x: Lanes) -> Lanes:
    """The hyperbolic cosine, within 2 ulp."""
    half = _exp(abs(x), halvings=1)
    return half + 0.25 / half


@formula(floats)
def tanh(x: Lanes) -> Lanes:
    """Exactly odd, and within 3 ulp in float64. In float32 it is quicker, and within 5e-7."""
    if x.dtype == types.float64:
        grown = expm1(2 * clamp(abs(x), 0, 20))
        return copysign(grown / (grown + 2), x)
    x = clamp(x, -TANH_SATURATION, TANH_SATURATION)
    square = x * x
    above, below = (polynomial(square, fit) for fit in TANH_COEFFICIENTS)
    return x * above / below
