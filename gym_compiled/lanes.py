"""A Numba number type that holds one value for each lane and computes on all at once.

Arithmetic, comparisons, `&`, `|`, `~` and `abs` work as on scalars, and become SIMD instructions
without relying on the auto-vectoriser. A plain number in such an expression takes the lanes'
precision. There is no `if` on lanes: choose with `where`, or loop over the lanes where a condition
holds with `for lane in mask`.

Every operation is exactly rounded IEEE arithmetic, so a result depends neither on its neighbours,
nor on the number of lanes, nor on the CPU.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

LANES = 32
"""Episodes in a block: two AVX-512 registers of float32, which hide each other's latency."""

Lanes: TypeAlias = Any
Mask: TypeAlias = Any

_I32 = ir.IntType(32)


class LanesType(types.IterableType):
    def __init__(self, dtype: types.Type, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{dtype}x{width}")

    @property
    def iterator_type(self) -> types.Type:
        return _LaneIteratorType()

    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        return _common(self, other)

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        # What lets a block's field be assigned a plain number, or lanes of another precision.
        return Conversion.unsafe if _common(self, other) else None


class _LaneIteratorType(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("lane_iterator", types.intp)


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


@register_model(_LaneIteratorType)
class _LaneIteratorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, iterator: _LaneIteratorType) -> None:
        super().__init__(manager, iterator, ir.IntType(64).as_pointer())  # The bits still to visit.


def convert(context: Any, builder: Any, value: Any, source: types.Type, target: LanesType) -> Any:
    """Emit the conversion of a scalar, or of lanes of another precision, to `target`."""
    vector = context.get_value_type(target)
    if not isinstance(source, LanesType):
        scalar = context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(vector(ir.Undefined), scalar, _I32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_I32, target.width)(None))
    if source.width != target.width:  # One lane, shared by all.
        return convert(context, builder, builder.extract_element(value, _I32(0)), source.dtype, target)
    old, new = source.dtype, target.dtype
    if old == new:
        return value
    if old == types.boolean:
        return builder.select(value, vector(1), vector(0))
    if isinstance(old, types.Float) and isinstance(new, types.Float):
        return (builder.fpext if new.bitwidth > old.bitwidth else builder.fptrunc)(value, vector)
    if isinstance(old, types.Float):
        return builder.fptosi(value, vector)
    if isinstance(new, types.Float):
        return builder.sitofp(value, vector)
    return (builder.sext if new.bitwidth > old.bitwidth else builder.trunc)(value, vector)


@lower_cast(LanesType, LanesType)
@lower_cast(types.Number, LanesType)
@lower_cast(types.Boolean, LanesType)
def _cast(context: Any, builder: Any, source: types.Type, target: LanesType, value: Any) -> Any:
    return convert(context, builder, value, source, target)


def _common(*operands: types.Type) -> LanesType | None:
    """The type an operation is done in: that of its most precise lanes."""
    lanes = [operand for operand in operands if isinstance(operand, LanesType)]
    if not lanes or not all(isinstance(o, LanesType | types.Number | types.Boolean) for o in operands):
        return None
    return max(lanes, key=lambda o: (isinstance(o.dtype, types.Float), getattr(o.dtype, "bitwidth", 0)))


def _operands(context: Any, builder: Any, sources: Any, values: Any, target: Any) -> list[Any]:
    pairs = zip(values, sources, strict=True)
    return [convert(context, builder, value, source, target) for value, source in pairs]


def _call_llvm(builder: Any, name: str, *values: Any) -> Any:
    vector = values[0].type
    suffix = f"v{vector.count}{vector.element.intrinsic_name}"
    signature = ir.FunctionType(vector, [vector] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values)


def _define_binary(name: str, on_floats: str, on_integers: str, comparison: str = "") -> None:
    def typer(a: types.Type, b: types.Type) -> LanesType | None:
        common = _common(a, b)
        if common is None or not (on_floats if isinstance(common.dtype, types.Float) else on_integers):
            return None
        return LanesType(types.boolean, common.width) if comparison else common

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        common: Any = _common(*signature.args)
        operands = _operands(context, builder, signature.args, values, common)
        emit = getattr(builder, on_floats if isinstance(common.dtype, types.Float) else on_integers)
        return emit(comparison, *operands) if comparison else emit(*operands)

    for spelling in [name] if comparison else [name, "i" + name.rstrip("_")]:
        function = getattr(operator, spelling)
        type_callable(function)(lambda context: typer)
        lower_builtin(function, LanesType, LanesType)(lower)
        for scalar in (types.Number, types.Boolean):
            lower_builtin(function, LanesType, scalar)(lower)
            lower_builtin(function, scalar, LanesType)(lower)


def _define_unary(function: Callable[..., Any], kind: type, emit: Callable[..., Any]) -> None:
    def typer(a: types.Type) -> types.Type | None:
        return a if isinstance(a, LanesType) and isinstance(a.dtype, kind) else None

    type_callable(function)(lambda context: typer)
    lower_builtin(function, LanesType)(lambda context, builder, _, values: emit(builder, *values))


_define_binary("add", "fadd", "add")
_define_binary("sub", "fsub", "sub")
_define_binary("mul", "fmul", "mul")
_define_binary("truediv", "fdiv", "")
_define_binary("and_", "", "and_")
_define_binary("or_", "", "or_")
_define_binary("xor", "", "xor")
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_binary(_name, "fcmp_ordered", "icmp_signed", _symbol)
_define_binary("ne", "fcmp_unordered", "icmp_signed", "!=")
_define_unary(operator.neg, types.Float, lambda builder, x: builder.fneg(x))
_define_unary(operator.invert, types.Boolean, lambda builder, x: builder.xor(x, x.type(1)))
_define_unary(abs, types.Float, lambda builder, x: _call_llvm(builder, "fabs", x))


def _llvm_function(name: str, *operands: types.Type) -> Any:
    common = _common(*operands)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call_llvm(builder, name, *_operands(context, builder, signature.args, values, common))

    return None if common is None else (common(*operands), emit)


@intrinsic
def fma(_: Any, a: Lanes, b: Lanes, c: Lanes) -> Any:
    """a * b + c, rounded once."""
    return _llvm_function("fma", a, b, c)


@intrinsic
def sqrt(_: Any, x: Lanes) -> Any:
    """The square root."""
    return _llvm_function("sqrt", x)


@intrinsic
def rint(_: Any, x: Lanes) -> Any:
    """The nearest whole number, still as floats."""
    return _llvm_function("rint", x)


@intrinsic
def copysign(_: Any, size: Lanes, sign: Lanes) -> Any:
    """The magnitude of `size` with the sign of `sign`."""
    return _llvm_function("copysign", size, sign)


@intrinsic
def where(_: Any, mask: Mask, yes: Lanes, no: Lanes) -> Any:
    """`yes` in the lanes of `mask` and `no` in the others. Two plain numbers give float32."""
    common = _common(yes, no) or LanesType(types.float32, mask.width)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        choices = _operands(context, builder, signature.args[1:], values[1:], common)
        return builder.select(values[0], *choices)

    return common(mask, yes, no), emit


@intrinsic
def like(_: Any, model: Lanes, value: Lanes) -> Any:
    """`value`, a number or lanes, with the width and precision of `model`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return convert(context, builder, values[1], value, model)

    return model(model, value), emit


def _to_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


@intrinsic
def any_lane(_: Any, mask: Mask) -> Any:
    """Whether the mask holds in at least one lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.is_not_null(builder, _to_bits(builder, values[0]))

    return types.boolean(mask), emit


@lower_builtin("getiter", LanesType)
def _iterate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.alloca_once_value(builder, _to_bits(builder, values[0]))


@lower_builtin("iternext", _LaneIteratorType)
@iternext_impl(RefType.UNTRACKED)
def _next_lane(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    bits = builder.load(values[0])
    result.set_valid(cgutils.is_not_null(builder, bits))
    result.yield_(builder.cttz(bits, cgutils.false_bit))
    builder.store(builder.and_(bits, builder.sub(bits, bits.type(1))), values[0])
