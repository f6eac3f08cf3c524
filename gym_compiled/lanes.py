"""A Numba number type that holds one value for each lane and computes on all at once.

Python's operators work as on scalars (see `operators`), and become SIMD instructions without
relying on the auto-vectoriser. A plain number in such an expression takes the lanes' precision.
There is no `if` on lanes: choose with `where`, or loop over the lanes where a condition
holds with `for lane in mask`.

Every operation is exactly rounded IEEE arithmetic, so a result depends neither on its neighbours,
nor on the number of lanes, nor on the CPU.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config, errors, types
from numba.core.imputils import RefType, iternext_impl
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

LANES = 32
"""Episodes in a block: two AVX-512 registers of float32, which hide each other's latency."""

HAS_AVX512 = "+avx512f" in (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES)
"""Whether code is compiled for it. It decides how many values fit in registers, and never a result."""

type Lanes = Any
"""For annotations: a number for each lane."""
type Mask = Any
"""For annotations: true or false for each lane, as a comparison gives."""

_I32 = ir.IntType(32)


class LanesType(types.IterableType):
    def __init__(self, dtype: types.Type, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{dtype}x{width}")

    @property
    def iterator_type(self) -> types.Type:
        if isinstance(self.dtype, types.Float):  # Or else max(x) would compile, and give a lane's index.
            raise errors.TypingError("Only a mask can be looped over, as in `for lane in x > 0:`.")
        return _LaneIteratorType()

    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        return common_type(self, other)

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        # What lets a block's field be assigned a plain number, or lanes of another precision.
        return Conversion.unsafe if common_type(self, other) else None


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
    return cast(builder, value, source.dtype, target.dtype, vector)


def cast(builder: Any, value: Any, old: types.Type, new: types.Type, vector: ir.VectorType) -> Any:
    """Emit NumPy's `astype`. A float that no integer can hold becomes the lowest integer."""
    if old == new:
        return value
    if old == types.boolean:
        return builder.select(value, vector(1), vector(0))
    if new == types.boolean:
        compare = builder.fcmp_unordered if isinstance(old, types.Float) else builder.icmp_signed
        return compare("!=", value, value.type(0))
    if isinstance(old, types.Float) and isinstance(new, types.Float):
        return (builder.fpext if new.bitwidth > old.bitwidth else builder.fptrunc)(value, vector)
    if isinstance(old, types.Float):
        # Out of range, LLVM's conversion is undefined, and may take the code that uses it along.
        lowest, beyond = value.type(float(new.minval)), value.type(float(new.maxval + 1))
        fits = builder.and_(builder.fcmp_ordered(">", value, lowest), builder.fcmp_ordered("<", value, beyond))
        return (builder.fptosi if new.signed else builder.fptoui)(builder.select(fits, value, lowest), vector)
    if isinstance(new, types.Float):
        return (builder.sitofp if old.signed else builder.uitofp)(value, vector)
    widen = builder.sext if old.signed else builder.zext
    return (widen if new.bitwidth > old.bitwidth else builder.trunc)(value, vector)


@lower_cast(LanesType, LanesType)
@lower_cast(types.Number, LanesType)
@lower_cast(types.Boolean, LanesType)
def _cast(context: Any, builder: Any, source: types.Type, target: LanesType, value: Any) -> Any:
    return convert(context, builder, value, source, target)


def are_numbers(*operands: types.Type) -> bool:
    return all(isinstance(operand, LanesType | types.Float | types.Integer | types.Boolean) for operand in operands)


def _precision(dtype: types.Type) -> tuple[int, int]:
    kind = 2 if isinstance(dtype, types.Float) else int(isinstance(dtype, types.Integer))
    return kind, getattr(dtype, "bitwidth", 0)


def common_dtype(*operands: types.Type) -> types.Type:
    """What an operation is done in: the dtype of its most precise lanes.

    A plain number counts only if lanes of its kind are missing: integer lanes times 0.5 are float64.
    """
    lanes = [operand.dtype for operand in operands if isinstance(operand, LanesType)]
    best = max(lanes or map(types.unliteral, operands), key=_precision)
    kind = max(_precision(operand)[0] for operand in operands)
    return (types.boolean, types.int64, types.float64)[kind] if kind > _precision(best)[0] else best


def width_of(*operands: types.Type) -> int:
    """How many lanes an operation has: 0 if it is on plain numbers."""
    return max(operand.width if isinstance(operand, LanesType) else 0 for operand in operands)


def common_type(*operands: types.Type) -> LanesType | None:
    if not are_numbers(*operands) or not width_of(*operands):
        return None
    return LanesType(common_dtype(*operands), width_of(*operands))


@intrinsic
def like(_: Any, model: Lanes, value: Lanes) -> Any:
    """`value`, a number or lanes, with the width and precision of `model`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return convert(context, builder, values[1], value, model)

    return model(model, value), emit


def _to_bits(context: Any, builder: Any, kind: LanesType, value: Any) -> Any:
    mask = convert(context, builder, value, kind, LanesType(types.boolean, kind.width))
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


@intrinsic
def any_lane(_: Any, mask: Mask) -> Any:
    """Whether the mask holds in at least one lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.is_not_null(builder, _to_bits(context, builder, signature.args[0], values[0]))

    return types.boolean(mask), emit


@lower_builtin("getiter", LanesType)
def _iterate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.alloca_once_value(builder, _to_bits(context, builder, signature.args[0], values[0]))


@lower_builtin("iternext", _LaneIteratorType)
@iternext_impl(RefType.UNTRACKED)
def _next_lane(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    bits = builder.load(values[0])
    result.set_valid(cgutils.is_not_null(builder, bits))
    result.yield_(builder.cttz(bits, cgutils.false_bit))
    builder.store(builder.and_(bits, builder.sub(bits, bits.type(1))), values[0])
