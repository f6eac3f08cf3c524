"""The `math` module, and `round`. Where NumPy gives NaN or infinity, these raise."""

import math
import operator
from functools import partial
from typing import Any

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.graph import F64, Node, apply, compare, either
from gym_compiled.translate.library.python import to_number
from gym_compiled.translate.library.table import equivalent, primitive
from gym_compiled.translate.numbers import absolute, convert, evaluate, is_finite, negative, require
from gym_compiled.translate.paths import split, tracer
from gym_compiled.translate.ufuncs import UFUNCS
from gym_compiled.translate.values import Scalar, Symbolic, Value, node_of, scalar

_NEVER_RAISE = {
    "atan": np.arctan, "atan2": np.arctan2, "tanh": np.tanh, "fabs": np.fabs, "copysign": np.copysign, "cbrt": np.cbrt,
    "radians": np.radians, "degrees": np.degrees, "isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite,
}  # fmt: skip
_MAY_RAISE = {
    "sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "sinh": np.sinh, "cosh": np.cosh,
    "exp": np.exp, "expm1": np.expm1, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "sqrt": np.sqrt,
    "pow": np.power, "fmod": np.fmod, "exp2": np.exp2, "asinh": np.arcsinh, "acosh": np.arccosh, "atanh": np.arctanh,
}  # fmt: skip


def _as_float(value: Value) -> Node:
    return node_of(split(value, partial(to_number, target=float)))


def _like(ufunc: np.ufunc, may_raise: bool, *args: Value) -> Value:
    if len(args) != ufunc.nin:
        raise Untranslatable(f"these arguments to {ufunc.__name__}")
    result = UFUNCS[ufunc](*map(_as_float, args))
    if may_raise:
        require(is_finite(result), f"a number outside the domain or range of math's {ufunc.__name__}")
    return scalar(result, bool if result.kind == graph.BOOL else float)


for _name, _ufunc in (_NEVER_RAISE | _MAY_RAISE).items():
    primitive(getattr(math, _name), splits=0)(partial(_like, _ufunc, _name in _MAY_RAISE))


@primitive(math.log, splits=0)
def _log(x: Value, *base: Value) -> Value:
    logs = [tracer().call(math.log, each) for each in base]
    return tracer().call(operator.truediv, _like(np.log, True, x), *logs) if base else _like(np.log, True, x)


@equivalent(math.hypot)
def _hypot(*sides: Any) -> Any:
    length = 0.0
    for side in sides:
        length = float(np.hypot(length, float(side)))
    return length


@equivalent(math.dist)
def _dist(p: Any, q: Any) -> Any:
    return math.hypot(*[float(a) - float(b) for a, b in zip(p, q, strict=True)])


@equivalent(math.prod)
def _prod(iterable: Any, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


@equivalent(math.remainder)
def _remainder(x: Any, y: Any) -> Any:
    size = math.fabs(y)
    rest = math.fmod(x, 2 * size)  # Of two periods, so that a tie goes to the even multiple.
    periods = 2 if abs(rest) >= 1.5 * size else 1 if abs(rest) > size / 2 else 0
    return rest - math.copysign(periods * size, rest)


@equivalent(math.isclose)
def _is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = float(a), float(b)
    gap = abs(a - b)
    return a == b or (math.isfinite(gap) and (gap <= abs(rel_tol * a) or gap <= abs(rel_tol * b) or gap <= abs_tol))


@equivalent(math.fsum)
def _exact_sum(seq: Any) -> Any:
    """Neumaier's method, which keeps what each addition loses."""
    total = lost = 0.0
    for item in map(float, seq):
        rounded = total + item
        lost += total - rounded + item if abs(total) >= abs(item) else item - rounded + total
        total = rounded
    if not math.isfinite(total):
        raise NotImplementedError("math.fsum that is not finite")
    return total + lost


@equivalent(math.modf)
def _fraction_and_whole(x: Any) -> Any:
    return tuple(map(float, np.modf(float(x))))


@equivalent(float.is_integer)
def _is_integer(self: Any) -> Any:
    return math.isfinite(self) and bool(np.floor(self) == self)


@equivalent(int.bit_count)
def _bit_count(self: Any) -> Any:
    rest, count = abs(self), 0
    while rest:
        rest, count = rest & (rest - 1), count + 1
    return count


@equivalent(math.gcd)
def _greatest_divisor(a: Any, b: Any) -> Any:
    a, b = abs(operator.index(a)), abs(operator.index(b))
    while b:
        a, b = b, a % b
    return a


_ERFC_END = 26.0  # Beyond this, erfc is below 1e-295.
_ERFC_FIT = np.polynomial.Chebyshev.interpolate(
    np.vectorize(lambda t: math.erfc(2 / t - 2) * math.exp((2 / t - 2) ** 2) / t), 26, (2 / (2 + _ERFC_END), 1)
)
"""In t = 2 / (2 + x), what is left of erfc(x) without t exp(-x²) is so smooth that this has 13 digits of it."""
_ERFC_TERMS, _ERFC_MAP = tuple(map(float, _ERFC_FIT.coef)), tuple(map(float, _ERFC_FIT.mapparms()))
_ERF_SERIES = tuple((-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in reversed(range(12)))


@equivalent(math.erfc)
def _erfc(x: Any) -> Any:
    x = float(x)
    t = 2 / (2 + min(abs(x), _ERFC_END))
    u, last, before = _ERFC_MAP[0] + _ERFC_MAP[1] * t, 0.0, 0.0
    for term in _ERFC_TERMS[:0:-1]:  # Clenshaw's recurrence.
        last, before = term + 2 * u * last - before, last
    tail = float(t * np.exp(-x * x) * (_ERFC_TERMS[0] + u * last - before))
    return 1.0 if x == 0 else 2 - tail if x < 0 else tail


@equivalent(math.erf)
def _erf(x: Any) -> Any:
    x = float(x)
    if abs(x) < 0.5:
        return 2 / math.sqrt(math.pi) * x * float(np.polyval(_ERF_SERIES, x * x))
    return math.copysign(1 - math.erfc(abs(x)), x)


def _to_whole(function: str, x: Value) -> Value:
    if not isinstance(x, Symbolic):
        return evaluate(getattr(math, function), x)
    if not isinstance(x, Scalar):
        raise Untranslatable(f"{function} of an array or an object")
    return convert(x if x.node.kind in (graph.INT, graph.BOOL) else Scalar(graph.call(function, x.node), x.type), int)


for _name in ("floor", "ceil", "trunc"):
    primitive(getattr(math, _name))(partial(_to_whole, _name))


@primitive(round)
def _round(number: Value, ndigits: Value = None) -> Value:
    if not isinstance(number, Scalar):
        return evaluate(round, number, ndigits)
    if ndigits is None:
        return _to_whole("rint", number)
    if number.type not in (int, float):
        return tracer().call(np.round, number, ndigits)
    if ndigits not in range(23):
        raise Untranslatable("rounding to this many digits")
    if number.type is int:
        return number
    # Python rounds the exact value, so what the product loses decides a seeming tie.
    scale = graph.constant(10**ndigits, F64)
    product = apply("mul", number.node, scale)
    lost, nearest = graph.call("fma", number.node, scale, negative(product)), graph.call("rint", product)
    require(compare("lt", absolute(product), 2.0**52), "rounding a number that is very large")
    is_clear = either(compare("ne", absolute(apply("sub", product, nearest)), 0.5), compare("eq", lost, 0))
    nudged = apply("add", product, graph.call("copysign", graph.constant(0.5, F64), lost))
    return scalar(
        apply("truediv", graph.where(is_clear, nearest, graph.call("copysign", nudged, product)), scale), float
    )
