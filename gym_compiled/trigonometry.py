"""Angles on lanes.

libm's functions take one number at a time and differ between platforms. These polynomials do
neither. Each docstring gives the error that the tests hold it to; an ulp is the gap between two
neighbouring floats.
"""

import math

import numpy as np
from numba.core import types

from gym_compiled.formula import floats, formula, in_float64, where
from gym_compiled.lanes import Lanes
from gym_compiled.maths import ROUNDER, copysign, fma, maximum, minimum, polynomial, rint, sqrt

# Chebyshev or minimax fits in x², for the functions that put speed first.
_SIN_32 = (1.0, -0.1666666596326316, 8.333242080932106e-3, -1.9822732180693118e-4,
           2.6347327186387516e-6)  # fmt: skip
_COS_32 = (1.0, -0.499999999639172, 4.166665935422676e-2, -1.3888651506409103e-3,
           2.477456909725691e-5, -2.62972709641964e-7)  # fmt: skip
_SIN_64 = (1.0, -0.1666666666666665, 8.333333333325924e-3, -1.9841269836464245e-4,
           2.755731805475644e-6, -2.505197284086259e-8, 1.60509690477946e-10,
           -7.408007795516067e-13)  # fmt: skip
_COS_64 = (1.0, -0.49999999999999684, 4.166666666654108e-2, -1.388888888074322e-3,
           2.4801585319521206e-5, -2.755708941399029e-7, 2.0863062631733997e-9,
           -1.1064910747100625e-11)  # fmt: skip
_ATAN = (0.9999961115193564, -0.33317367956264804, 0.19807814668094645, -0.13233338650251508,
         7.962360881134589e-2, -3.360416483958066e-2, 6.81177464857316e-3)  # fmt: skip
_TINY = float(np.finfo(np.float32).tiny)

# Taylor series in x², after their first term, for those that put accuracy first.
_SIN_SERIES = [(-1) ** n / math.factorial(2 * n + 1) for n in range(1, 9)]
_COS_SERIES = [(-1) ** n / math.factorial(2 * n) for n in range(1, 9)]
_ATAN_SERIES = [(-1) ** n / (2 * n + 1) for n in range(1, 9)]

_HALF_PI = (math.pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33)  # Their sum has 160 bits right.
_ATAN_OF_QUARTERS = (0.24497866312686414, 0.4636476090008061, 0.6435011087932844, math.pi / 4)
_WIDEST_ANGLE = 1e15  # Neighbouring floats are 7 degrees apart here.


@formula(floats)
def wrap_angle(angle: Lanes) -> Lanes:
    """The same direction, in [-π, π]."""
    return fma(rint(angle * (1 / math.tau)), -math.tau, angle)


@formula(floats, count=2)
def sincos(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Sine and cosine, quickly. Over [-2π, 2π], within 4e-7 in float32 and 1e-14 in float64.

    For angles that wind up, or for the last digits, use `sin` and `cos`.
    """
    half_turns = rint(angle * (1 / math.pi))
    rest = fma(half_turns, -math.pi, angle)
    square = rest * rest
    fits = (_SIN_64, _COS_64) if angle.dtype == types.float64 else (_SIN_32, _COS_32)
    sin, cos = (polynomial(square, fit) for fit in fits)
    turns = 0.5 * half_turns
    odd = rint(turns) != turns
    return sin * where(odd, -rest, rest), where(odd, -cos, cos)


def _sine_and_cosine(angle: Lanes) -> tuple[Lanes, Lanes]:
    """LLVM drops the half that is not used, and shares the work of `sin(x)` and `cos(x)`."""
    rounded = fma(angle, 2 / math.pi, ROUNDER)
    rest = where(abs(angle) <= _WIDEST_ANGLE, angle, math.nan)
    for part in _HALF_PI:
        rest = fma(rounded - ROUNDER, -part, rest)
    square = rest * rest
    sine = fma(rest * square, polynomial(square, _SIN_SERIES), rest)
    cosine = fma(square, polynomial(square, _COS_SERIES), 1)
    quarter_turns = rounded.view(types.int64)
    odd, half_turn = (quarter_turns << 63) < 0, (quarter_turns << 62).view(types.float64)
    sign = copysign(angle.like(1), half_turn)
    return where(angle == 0, angle, sign * where(odd, cosine, sine)), sign * where(odd, -sine, cosine)


@formula(floats)
@in_float64
def sin(angle: Lanes) -> Lanes:
    """The sine, within 2 ulp up to ±1e15, and NaN beyond."""
    return _sine_and_cosine(angle)[0]


@formula(floats)
@in_float64
def cos(angle: Lanes) -> Lanes:
    """The cosine, within 2 ulp up to ±1e15, and NaN beyond."""
    return _sine_and_cosine(angle)[1]


@formula(floats)
@in_float64
def tan(angle: Lanes) -> Lanes:
    """The tangent, within 4 ulp up to ±1e15, and NaN beyond."""
    sine, cosine = _sine_and_cosine(angle)
    return sine / cosine


def _atan2_float32(y: Lanes, x: Lanes) -> Lanes:
    across, along = abs(y), abs(x)
    slope = minimum(across, along) / maximum(maximum(across, along), _TINY)
    angle = slope * polynomial(slope * slope, _ATAN)
    angle = where(across > along, math.pi / 2 - angle, angle)
    return copysign(where(x < 0, math.pi - angle, angle), y)


def _atan2_float64(y: Lanes, x: Lanes) -> Lanes:
    across, along = abs(y), abs(x)
    steep = across > along
    slope = where(steep, along, across) / where(steep, across, along)
    slope = where(across == along, y.like(across != 0), slope)  # 0 / 0 and ∞ / ∞.
    # The series is short if it starts from the nearest quarter, whose angle is known.
    nearest = 0.25 * rint(4 * slope)
    rest = (slope - nearest) / fma(slope, nearest, 1)
    known = y.like(0)
    for quarters, angle in enumerate(_ATAN_OF_QUARTERS, 1):
        known = where(nearest == quarters / 4, angle, known)
    square = rest * rest
    direction = known + fma(rest * square, polynomial(square, _ATAN_SERIES), rest)
    direction = where(steep, _HALF_PI[0] - (direction - _HALF_PI[1]), direction)
    return copysign(where(x.view(types.int64) < 0, math.pi - direction, direction), y)


@formula(floats)
def atan2(y: Lanes, x: Lanes) -> Lanes:
    """The direction of (x, y), in [-π, π]. That of (0, 0) is 0.

    Within 3 ulp in float64. In float32 it is quicker, within 1e-6, and for finite numbers only.
    """
    return _atan2_float64(y, x) if y.dtype == types.float64 else _atan2_float32(y, x)


@formula(floats)
@in_float64
def atan(x: Lanes) -> Lanes:
    """The inverse tangent, within 3 ulp."""
    return atan2(x, x.like(1))


@formula(floats)
@in_float64
def asin(x: Lanes) -> Lanes:
    """The inverse sine, within 4 ulp."""
    return atan2(x, sqrt(fma(-x, x, 1)))


@formula(floats)
@in_float64
def acos(x: Lanes) -> Lanes:
    """The inverse cosine, within 4 ulp."""
    return atan2(sqrt(fma(-x, x, 1)), x)
