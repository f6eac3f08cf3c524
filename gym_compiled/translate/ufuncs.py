"""NumPy's element-by-element functions. NumPy itself says which dtypes each one works in."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.arrays import cast_cells, cells_of, collapse, element, map_cells, write
from gym_compiled.translate.coercion import NotConstant, absorb, as_array, is_sequence, realise
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.graph import BOOL, F64, INT, Node, apply, both, call, cast, compare, either, negate, where
from gym_compiled.translate.heap import Array, as_cells
from gym_compiled.translate.numbers import (
    absolute,
    convert,
    evaluate,
    is_finite,
    is_nan,
    negative,
    plain,
    power,
    require,
    wrapped,
)
from gym_compiled.translate.paths import split_all, unknown
from gym_compiled.translate.values import KINDS, Choice, Symbolic, Value, node_of, number_type, scalar, unknown_among


def precisely(function: str) -> Callable[..., Node]:
    """A function of the lane maths, worked out in float64."""
    return lambda *args: call(function, *(cast(each, F64) for each in args))


def _rounding(function: str) -> Callable[[Node], Node]:
    return lambda a: a if a.kind == INT else call(function, a)


def lower(a: Node, b: Node) -> Node:
    """The lower of two numbers, or `a` if either is NaN."""
    return where(compare("lt", b, a), b, a)


def higher(a: Node, b: Node) -> Node:
    return where(compare("gt", b, a), b, a)


def _keeping_nan(choose: Callable[[Node, Node], Node]) -> Callable[[Node, Node], Node]:
    return lambda a, b: where(is_nan(b), b, choose(a, b))


def _sign(a: Node) -> Node:
    return where(
        compare("gt", a, 0), 1, where(compare("lt", a, 0), -1, graph.constant(0) if a.kind == INT else absolute(a))
    )


def _power(base: Node, exponent: Node) -> Node:
    if base.kind == INT:
        require(compare("le", 0, exponent), "a whole number to a negative power")
    return power(base, exponent)


def _hypot(a: Node, b: Node) -> Node:
    length = precisely("hypot")(a, b)
    require(is_finite(length), "a length whose square is not finite")
    return length


def _arcsinh(a: Node) -> Node:
    size = absolute(cast(a, F64))
    excess = apply("mul", size, apply("truediv", size, apply("add", _hypot(size, graph.constant(1, F64)), 1)))
    return call("copysign", call("log1p", apply("add", size, excess)), cast(a, F64))


def _arccosh(a: Node) -> Node:
    return _arcsinh(apply("mul", *(call("sqrt", apply(op, cast(a, F64), 1)) for op in ("sub", "add"))))


def _arctanh(a: Node) -> Node:
    return apply("mul", apply("sub", precisely("log1p")(a), precisely("log1p")(negative(a))), 0.5)


def _shift(op: str, a: Node, b: Node) -> Node:
    require(graph.between(b, 0, 63), "a shift that is negative or over 63")
    return apply(op, a, b)


def _truths(function: Callable[..., Node]) -> Callable[..., Node]:
    return lambda *args: function(*(cast(each, BOOL) for each in args))


UFUNCS: dict[Any, Callable[..., Node]] = {
    np.add: partial(apply, "add"),
    np.subtract: partial(apply, "sub"),
    np.multiply: partial(apply, "mul"),
    np.divide: partial(apply, "truediv"),
    np.floor_divide: partial(apply, "floordiv"),
    np.remainder: partial(apply, "mod"),
    np.bitwise_and: partial(apply, "and_"),
    np.bitwise_or: partial(apply, "or_"),
    np.bitwise_xor: partial(apply, "xor"),
    np.left_shift: partial(_shift, "lshift"),
    np.right_shift: partial(_shift, "rshift"),
    np.invert: lambda a: apply("xor", a, -1),
    np.less: partial(compare, "lt"),
    np.less_equal: partial(compare, "le"),
    np.greater: partial(compare, "gt"),
    np.greater_equal: partial(compare, "ge"),
    np.equal: partial(compare, "eq"),
    np.not_equal: partial(compare, "ne"),
    np.logical_and: _truths(both),
    np.logical_or: _truths(either),
    np.logical_xor: _truths(partial(compare, "ne")),
    np.logical_not: _truths(negate),
    np.negative: negative,
    np.positive: lambda a: a,
    np.absolute: absolute,
    np.fabs: absolute,
    np.sign: _sign,
    np.square: lambda a: apply("mul", a, a),
    np.power: _power,
    np.float_power: _power,
    np.minimum: _keeping_nan(lower),
    np.maximum: _keeping_nan(higher),
    np.fmin: lambda a, b: where(is_nan(a), b, lower(a, b)),
    np.fmax: lambda a, b: where(is_nan(a), b, higher(a, b)),
    np.isnan: is_nan,
    np.isfinite: lambda a: is_finite(cast(a, F64)),
    np.isinf: lambda a: compare("eq", absolute(cast(a, F64)), math.inf),
    np.floor: _rounding("floor"),
    np.ceil: _rounding("ceil"),
    np.trunc: _rounding("trunc"),
    np.rint: _rounding("rint"),
    np.sqrt: partial(call, "sqrt"),
    np.copysign: partial(call, "copysign"),
    np.deg2rad: lambda a: apply("mul", a, math.pi / 180),
    np.radians: lambda a: apply("mul", a, math.pi / 180),
    np.rad2deg: lambda a: apply("mul", a, 180 / math.pi),
    np.degrees: lambda a: apply("mul", a, 180 / math.pi),
    np.exp2: lambda a: power(graph.constant(2, F64), cast(a, F64)),
    np.heaviside: lambda a, at_zero: where(compare("eq", a, 0), at_zero, higher(_sign(a), graph.constant(0, a.kind))),
    np.logaddexp: lambda a, b: apply(
        "add",
        higher(a, b),
        call("log1p", call("exp", negative(absolute(where(compare("eq", a, b), 0, apply("sub", a, b)))))),
    ),
    np.hypot: _hypot,
    np.arcsinh: _arcsinh,
    np.arccosh: _arccosh,
    np.arctanh: _arctanh,
    np.arcsin: precisely("asin"),
    np.arccos: precisely("acos"),
    np.arctan: precisely("atan"),
    np.arctan2: precisely("atan2"),
    **{
        getattr(np, name): precisely(name)
        for name in "sin cos tan sinh cosh tanh exp expm1 log log1p log2 log10 cbrt fmod".split()  # noqa: SIM905
    },
}
"""Each gets nodes of the dtypes that NumPy would compute in. Booleans come as integers."""

_LOGICAL = {np.invert: np.logical_not, np.bitwise_and: np.logical_and, np.bitwise_or: np.logical_or}
_COMPARING = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)


def ufunc(function: np.ufunc, *operands: Value) -> Value:
    """Call a ufunc on numbers, arrays or sequences."""
    return split_all([collapse(each) for each in operands], partial(_on_known_types, function))


def _on_known_types(function: np.ufunc, *operands: Value) -> Value:
    if (inherited := unknown_among(operands)) is not None:
        return inherited
    if any(map(is_sequence, operands)):
        return ufunc(function, *(as_array(each) if is_sequence(each) else each for each in operands))
    try:
        return absorb(evaluate(function, *map(realise, operands)))
    except NotConstant:
        pass
    # NumPy takes a subclass of int for an int64, and not for a number that adapts to the other operand.
    operands = tuple(each if plain(each) is each else np.int64(each) for each in operands)
    if any(isinstance(each, Array) and each.dtype.kind in "SU" for each in operands):
        out, on_cells = np.dtype(bool), partial(_on_texts, function)
    elif function not in UFUNCS:
        return unknown(f"np.{function.__name__}")
    else:
        dtypes = [_promotes_as(each) for each in operands]
        dtypes = dtypes if any(isinstance(each, np.dtype) for each in dtypes) else list(map(np.dtype, dtypes))
        *inputs, out = evaluate(function.resolve_dtypes, (*dtypes, None))
        on_cells = partial(_on_numbers, function, inputs, out)
    if not any(isinstance(each, Array) for each in operands):
        return on_cells(*operands)
    cells = [cells_of(each) if isinstance(each, Array) else as_cells([each], ()) for each in operands]
    return element(Array.of(map_cells(on_cells, *cells), out))


def _on_texts(function: np.ufunc, *texts: Value) -> Value:
    if any(isinstance(each, Choice) for each in texts):
        return split_all(texts, partial(_on_texts, function))
    if function not in _COMPARING or any(isinstance(each, Symbolic) for each in texts):
        raise Untranslatable(f"np.{function.__name__} on text")
    return evaluate(function, *texts)


def _promotes_as(operand: Value) -> Any:
    if isinstance(operand, Array):
        return operand.dtype
    of_type = number_type(operand)
    if of_type is None:
        raise Untranslatable(f"NumPy's arithmetic on a {type(operand).__name__}")
    return of_type if of_type in (int, float) else np.dtype(of_type)


def _on_numbers(function: np.ufunc, inputs: list[np.dtype[Any]], out: np.dtype[Any], *numbers: Value) -> Value:
    if any(isinstance(each, Choice) for each in numbers):
        return split_all(numbers, partial(_on_numbers, function, inputs, out))
    if (inherited := unknown_among(numbers)) is not None:
        return inherited
    if out.type not in KINDS or any(each.type not in KINDS for each in inputs):
        raise Untranslatable(f"arithmetic in {inputs[0]}")
    if not any(isinstance(each, Symbolic) for each in numbers):
        return evaluate(function, *numbers)
    if function in _COMPARING and inputs[0].kind in "iu":  # By value, even if one does not fit the other's dtype.
        nodes = [cast(node_of(each), INT) for each in numbers]
    else:
        nodes = [node_of(convert(each, dtype.type)) for each, dtype in zip(numbers, inputs, strict=True)]
    if inputs[0].kind == "b":
        function, nodes = _LOGICAL.get(function, function), [cast(each, INT) for each in nodes]
    if function is np.fmod and nodes[0].kind == INT:
        raise Untranslatable("np.fmod on whole numbers")
    result = cast(UFUNCS[function](*nodes), KINDS[out.type])
    return scalar(wrapped(result, out.type) if result.kind == INT else result, out.type)


def store_result(target: Array, result: Value) -> Array:
    """Put a result into the array that was given as `out`, or that an operator such as `+=` changes."""

    def store(array: Value) -> None:
        if not isinstance(array, Array):
            array.use()
        evaluate(np.empty(0, array.dtype).astype, target.dtype, casting="same_kind")
        write(target, cast_cells(cells_of(array), target.dtype))

    split_all([collapse(as_array(result))], store)
    return target
