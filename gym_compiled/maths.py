"""Elementary functions on lanes.

libm's take one number at a time and differ between platforms. These polynomials do neither. Their
coefficients, lowest power first, are Chebyshev or minimax fits in x², and each docstring gives the
absolute error that the tests hold it to.
"""

import math
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from gym_compiled.jit import inline
from gym_compiled.lanes import Lanes, LanesType, copysign, fma, like, rint, sqrt, where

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
_TANH_ABOVE = (1.0, 0.12924958392066233, 2.950262476630808e-3, 1.1420537302510155e-5)
_TANH_BELOW = (1.0, 0.46258187780371685, 2.3812430766302607e-2, 2.3856320458941473e-4,
               2.456780120910868e-7)  # fmt: skip
TANH_SATURATION = 8.0
TANH_COEFFICIENTS = (_TANH_ABOVE, _TANH_BELOW)

_TINY = float(np.finfo(np.float32).tiny)


@intrinsic
def _is_double(_: Any, x: LanesType) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.boolean, x.dtype == types.float64)

    return types.boolean(x), emit


@inline
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return where(a < b, a, b)


@inline
def maximum(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@inline
def clamp(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    """`x` limited to [low, high]. NaN stays NaN."""
    x = where(x < low, low, x)
    return where(x > high, high, x)


@inline
def hypot(x: Lanes, y: Lanes) -> Lanes:
    return sqrt(fma(x, x, y * y))


@inline
def _polynomial(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    total = like(x, coefficients[-1])
    for power in range(len(coefficients) - 2, -1, -1):
        total = fma(total, x, coefficients[power])
    return total


@inline
def wrap_angle(angle: Lanes) -> Lanes:
    """The same direction, in [-π, π]."""
    return fma(rint(angle * (1 / math.tau)), -math.tau, angle)


@inline
def sincos(angle: Lanes) -> tuple[Lanes, Lanes]:
    """Sine and cosine. Over [-2π, 2π], within 4e-7 in float32 and 1e-14 in float64."""
    half_turns = rint(angle * (1 / math.pi))
    rest = fma(half_turns, -math.pi, angle)
    square = rest * rest
    if _is_double(angle):
        sin, cos = _polynomial(square, _SIN_64), _polynomial(square, _COS_64)
    else:
        sin, cos = _polynomial(square, _SIN_32), _polynomial(square, _COS_32)
    turns = 0.5 * half_turns
    odd = rint(turns) != turns
    return sin * where(odd, -rest, rest), where(odd, -cos, cos)


@inline
def atan2(y: Lanes, x: Lanes) -> Lanes:
    """The direction of (x, y), in [-π, π], within 1e-6. That of (0, 0) is 0."""
    across, along = abs(y), abs(x)
    slope = minimum(across, along) / maximum(maximum(across, along), _TINY)
    angle = slope * _polynomial(slope * slope, _ATAN)
    angle = where(across > along, math.pi / 2 - angle, angle)
    return copysign(where(x < 0, math.pi - angle, angle), y)


@inline
def tanh(x: Lanes) -> Lanes:
    """The hyperbolic tangent, within 5e-7, and exactly odd."""
    x = clamp(x, -TANH_SATURATION, TANH_SATURATION)
    square = x * x
    return x * _polynomial(square, _TANH_ABOVE) / _polynomial(square, _TANH_BELOW)
