"""Single numbers: conversions between types, and Python's own arithmetic. NumPy's is in `ufuncs`."""

import enum
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.errors import Unlikely, Untranslatable
from gym_compiled.translate.graph import BOOL, F64, INT, MAX_INT, MIN_INT, Node, apply, both, compare, negate
from gym_compiled.translate.paths import split, tracer
from gym_compiled.translate.values import KINDS, Scalar, Symbolic, Unknown, Value, limits, node_of, scalar

COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_HALF_RANGE = 2**62 - 1


def evaluate(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    """Really call a function without effects. What it raises is raised in the env's code."""
    try:
        return function(*args, **keywords)
    except Untranslatable:
        raise
    except Exception as error:
        if "read-only" in str(error):  # It does have effects.
            raise Untranslatable(f"{function.__name__} changing an array") from None
        tracer().throw(error)


def plain(value: Value) -> Value:
    """A member of an IntEnum as the number that it is in arithmetic, and anything else as it is."""
    return int(value) if isinstance(value, enum.Enum) and isinstance(value, int) else value


def require(condition: Node, otherwise: str) -> None:
    """Flag the episodes in which a condition fails."""
    tracer().flag(Unlikely(otherwise), negate(condition))


def within(a: Node, low: int, high: int, otherwise: str) -> Node:
    require(graph.between(a, low, high), otherwise)
    return graph.assume(a, low, high)


def is_finite(a: Node) -> Node:
    return compare("lt", absolute(a), np.inf)


def is_nan(a: Node) -> Node:
    return compare("ne", a, a)


def absolute(a: Node) -> Node:
    if a.kind != INT:
        return graph.call("abs", a)
    size = graph.where(compare("lt", a, 0), negative(a), a)
    return size if a.low == MIN_INT else graph.assume(size, 0, max(-a.low, a.high))


def negative(a: Node) -> Node:
    return apply("sub", 0, a) if a.kind == INT else graph.node("neg", a.kind, a)


def wrapped(a: Node, integer_type: type) -> Node:
    """What a fixed-width integer holds after an overflow."""
    low, high = limits(integer_type)
    if low <= a.low and a.high <= high:
        return a
    if high == MAX_INT:
        return within(a, low, high, "a uint64 of 2**63 or more")
    return apply("add", apply("and_", apply("sub", a, low), high - low), low)


def convert(value: Value, target: type, wrap: bool = False) -> Value:
    """`target(value)`. With `wrap`, an integer that does not fit is cut down, as by `astype`."""
    return split(value, lambda option: _convert(option, target, wrap))


def _convert(value: Value, target: type, wrap: bool) -> Value:
    if isinstance(value, Unknown):
        return value
    if not isinstance(value, Symbolic):
        if isinstance(value, tuple):
            raise Untranslatable("a tuple where a number is needed")
        return (
            np.asarray(value).astype(target)[()] if wrap and isinstance(value, np.generic) else evaluate(target, value)
        )
    if not isinstance(value, Scalar) or target not in KINDS:
        raise Untranslatable(f"this conversion to {target.__name__}")
    node = value.node
    if KINDS[target] == INT and node.kind != BOOL:
        too_large = f"a number that does not fit {np.dtype(target)}"
        if node.kind != INT:
            require(compare("lt", absolute(node), 2.0**63), too_large)
            node, wrap = graph.cast(node, INT), False
        node = wrapped(node, target) if wrap else within(node, *limits(target), too_large)
    return scalar(graph.cast(node, KINDS[target]), target)


def python_arithmetic(op: str, left: Value, right: Value) -> Value:
    """An operator, by its name in the `operator` module, on Python's bool, int and float."""
    a, b = node_of(left), node_of(right)
    if a.kind == b.kind == BOOL and op in ("and_", "or_", "xor"):
        return scalar({"and_": both, "or_": graph.either}[op](a, b) if op != "xor" else compare("ne", a, b), bool)
    in_floats = F64 in (a.kind, b.kind) or op == "truediv" or (op == "pow" and b.high < 0)
    a, b = (graph.cast(each, F64 if in_floats else INT) for each in (a, b))
    if op in COMPARISONS:
        return scalar(compare(op, a, b), bool)
    if op in ("truediv", "floordiv", "mod"):
        tracer().throw_if(negate(graph.cast(node_of(right), BOOL)), ZeroDivisionError("division by zero"))
    if not in_floats:
        return scalar(_whole_arithmetic(op, a, b), int)
    if op == "pow":
        return scalar(_python_power(a, b), float)
    evaluate(getattr(operator, op), 1.0, 1.0)
    return scalar(apply(op, a, b), float)


def _whole_arithmetic(op: str, a: Node, b: Node) -> Node:
    """Python's integers have no limit, so an episode in which one outgrows 64 bits is flagged."""
    too_large = "a whole number beyond 64 bits"
    if op in ("lshift", "rshift"):
        b = within(b, 0, 62, "a shift that is negative or over 62")
        return apply(op, a, b) if op == "rshift" else _whole_arithmetic("mul", a, graph.gather(2 ** np.arange(63), b))
    if op == "pow":
        require(compare("le", 0, b), "a whole number to a negative power")
        require(compare("lt", absolute(power(graph.cast(a, F64), graph.cast(b, F64))), 2.0**62), too_large)
        return power(a, b)
    if op == "floordiv":
        require(graph.either(compare("ne", a, MIN_INT), compare("ne", b, -1)), too_large)
    low, high = graph.exact_bounds(op, a, b)
    if low < MIN_INT or high > MAX_INT:
        if op == "mul":
            product = apply("mul", graph.cast(a, F64), graph.cast(b, F64))
            require(compare("lt", absolute(product), 2.0**62), too_large)
        elif op != "floordiv" and b.is_constant:
            step = b.detail if op == "add" else -b.detail
            require(graph.between(a, MIN_INT - step, MAX_INT - step), too_large)
        else:
            require(both(*(graph.between(each, -_HALF_RANGE, _HALF_RANGE) for each in (a, b))), too_large)
    return apply(op, a, b)


def power(base: Node, exponent: Node) -> Node:
    """The commonest powers are quick, and exact wherever the result can be."""
    if exponent.is_constant and exponent.detail in range(5):
        half = power(base, graph.constant(exponent.detail // 2)) if exponent.detail else graph.constant(1, base.kind)
        square = apply("mul", half, half)
        return apply("mul", square, base) if exponent.detail % 2 else square
    if exponent.is_constant and exponent.detail == 0.5:
        return graph.call("sqrt", base)
    return graph.call("power", base, exponent)


def _python_power(base: Node, exponent: Node) -> Node:
    result = power(base, exponent)
    # Where NumPy gives NaN or infinity, Python raises or gives a complex number.
    require(is_finite(result), "a power that is too large, or not a real number")
    return result
