"""Python's operators on lanes, with NumPy's results.

None of them traps, since idle lanes hold junk: an integer divided by zero gives 0, as in NumPy.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba.core import types
from numba.extending import lower_builtin, type_callable

from gym_compiled.exponentials import power
from gym_compiled.formula import Rule, floats, in_float64, numbers, typing_and_lowering, where
from gym_compiled.lanes import Lanes, LanesType, common_dtype, width_of
from gym_compiled.maths import copysign, floor, fmod


def _divide_integers(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    # The CPU traps on a divisor of 0, and on the lowest integer divided by -1.
    negates = (b == -1) & b.is_signed
    divisor = where((b == 0) | negates, 1, b)
    quotient = a.new((a.builder.sdiv if a.is_signed else a.builder.udiv)(a.vector, divisor.vector))
    rest = a - quotient * divisor
    rounded_up = (rest != 0) & ((rest ^ b) < 0)
    quotient = where(b == 0, 0, where(negates, -a, quotient - rounded_up))
    return quotient, where(rounded_up, rest + b, rest)


@in_float64
def _floor_divide_floats(a: Lanes, b: Lanes) -> Lanes:
    # Not floor(a / b), whose division can round up to a whole number: 1 // 0.1 is 9.
    rest, ratio = fmod(a, b), a / b
    quotient = (a - rest) / b - ((rest != 0) & ((rest < 0) != (b < 0)))
    whole = floor(quotient)
    whole = where(quotient == 0, copysign(a.like(0), ratio), whole + (quotient - whole > 0.5))
    return where((b == 0) | ((rest != rest) & (a - a == 0)), ratio, whole)


def _floor_divide(a: Lanes, b: Lanes) -> Lanes:
    return _floor_divide_floats(a, b) if a.is_float else _divide_integers(a, b)[0]


def _modulo(a: Lanes, b: Lanes) -> Lanes:
    if not a.is_float:
        return _divide_integers(a, b)[1]
    rest = fmod(a, b)
    return copysign(where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest), b)


def _shift_left(a: Lanes, count: Lanes) -> Lanes:
    last = a.dtype.bitwidth - 1
    return where((count & last) == count, a << (count & last), 0)


def _shift_right(a: Lanes, count: Lanes) -> Lanes:
    last = a.dtype.bitwidth - 1
    return where((count & last) == count, a >> (count & last), -a.like(a < 0))


def _not_floats(rule: Rule) -> Rule:
    return lambda *operands: None if isinstance(rule(*operands), types.Float) else rule(*operands)


def _define_unary(function: Callable[..., Any], rule: Rule, emit: Callable[..., Any] | None = None) -> None:
    typer, lower = typing_and_lowering(emit or function, rule)
    type_callable(function)(lambda context: lambda a: typer(a) if width_of(a) else None)
    lower_builtin(function, LanesType)(lower)


def _define_binary(
    name: str, rule: Rule, emit: Callable[..., Any] | None = None, result: types.Type | None = None
) -> None:
    typer, lower = typing_and_lowering(emit or getattr(operator, name), rule, result)
    for spelling in [name] if result else [name, "i" + name.rstrip("_")]:
        function = getattr(operator, spelling)
        type_callable(function)(lambda context: lambda a, b: typer(a, b) if width_of(a, b) else None)
        lower_builtin(function, LanesType, LanesType)(lower)
        for scalar in (types.Number, types.Boolean):
            lower_builtin(function, LanesType, scalar)(lower)
            lower_builtin(function, scalar, LanesType)(lower)


for _name in ("add", "sub", "mul"):
    _define_binary(_name, numbers)
for _name in ("and_", "or_", "xor"):
    _define_binary(_name, _not_floats(common_dtype))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    _define_binary(_name, common_dtype, result=types.boolean)
_define_binary("truediv", floats)
_define_binary("floordiv", numbers, _floor_divide)
_define_binary("mod", numbers, _modulo)
_define_binary("pow", numbers, power)
_define_binary("lshift", _not_floats(numbers), _shift_left)
_define_binary("rshift", _not_floats(numbers), _shift_right)
_define_unary(operator.neg, numbers)
_define_unary(operator.pos, numbers, lambda a: a)
_define_unary(operator.invert, _not_floats(common_dtype))
_define_unary(abs, numbers)
