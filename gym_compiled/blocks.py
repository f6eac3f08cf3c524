"""Memory as compiled code sees it: blocks of named per-lane fields, and rows of lanes.

A `Block` subclass declares fields. In compiled code `block.x` reads or writes all lanes, and
`block[lane].x` one of them, as a scalar. In Python the same memory is a NumPy structured array.
`Rows` is a table with a column for each lane: `rows[i]` is a row, and `rows[i, lane]` a scalar.
Only the rows that a kernel is handed check their row index.
"""

import math
import operator
import zlib
from typing import Annotated, Any, ClassVar, Self, TypeAliasType, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
)
from numpy.typing import DTypeLike, NDArray

from gym_compiled.lanes import LANES, LanesType, convert

CACHE_LINE = 64  # Bytes. A vector that straddles two lines loads at half the rate.

type F32 = Annotated[Any, np.dtype((np.float32, LANES))]
"""A field of a `Block` that holds a float32 for each lane."""
type F64 = Annotated[Any, np.dtype((np.float64, LANES))]
"""A field of a `Block` that holds a float64 for each lane."""
type I32 = Annotated[Any, np.dtype((np.int32, LANES))]
"""A field of a `Block` that holds an int32 for each lane."""
type I64 = Annotated[Any, np.dtype((np.int64, LANES))]
"""A field of a `Block` that holds an int64 for each lane."""
type U64 = Annotated[Any, np.dtype((np.uint64, LANES))]
"""A field of a `Block` that holds a uint64 for each lane."""
type Flag = Annotated[Any, np.dtype((np.bool_, LANES))]
"""A field of a `Block` that holds true or false for each lane."""
type Rows = Any
"""For annotations: a table with a column for each lane, such as a kernel's observations or actions."""
type Record = Any
"""For annotations: one NumPy record with named fields, such as a kernel's `setup`."""

_BYTES = ir.IntType(8).as_pointer()


class _BlockClass(type):
    """Lets compiled code name a block's class."""


class Block(metaclass=_BlockClass):
    """Base class of a kernel's state.

    A field is `F32`, `F64`, `I32`, `I64`, `U64`, `Flag`, another block, `Annotated[Rows, dtype]`
    with a dtype of shape (rows, LANES), or an `int` that all lanes share. All start as zero.
    """

    dtype: ClassVar[np.dtype[np.void]]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls, include_extras=True)
        names = [name for name in hints if name != "dtype"]
        formats = [_field_dtype(hints[name]) for name in names]
        sizes = [math.ceil(each.itemsize / CACHE_LINE) * CACHE_LINE for each in formats]
        offsets = [sum(sizes[:index]) for index in range(len(sizes))]
        layout: Any = {"names": names, "formats": formats, "offsets": offsets, "itemsize": sum(sizes)}
        cls.dtype = np.dtype(layout)

    def __getitem__(self, lane: int) -> Self:
        raise TypeError("blocks are indexed by lane only in compiled code")


def _field_dtype(hint: Any) -> np.dtype[Any]:
    if isinstance(hint, TypeAliasType):
        return _field_dtype(hint.__value__)
    return np.dtype(hint.__metadata__[0] if hasattr(hint, "__metadata__") else getattr(hint, "dtype", hint))


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Like `np.zeros`, starting on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    spare = np.zeros(size + CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % CACHE_LINE
    return spare[start : start + size].view(dtype).reshape(shape)


def lane_view(block: np.void, lane: int) -> dict[str, Any]:
    """One lane of a block, as nested dictionaries of NumPy values."""
    fields: dict[str, Any] = {name: block[name] for name in block.dtype.names or ()}
    return {
        name: lane_view(field, lane) if field.dtype.names else field[..., lane] if field.ndim else field
        for name, field in fields.items()
    }


class BlockType(types.Type):
    """A block, of which operations touch the first `width` lanes."""

    def __init__(self, dtype: np.dtype[np.void], width: int = LANES) -> None:
        self.layout, self.width = dtype, width
        super().__init__(f"{type(self).__name__}_{zlib.crc32(str(dtype).encode()):x}x{width}")

    @property
    def key(self) -> Any:
        return self.layout, self.width

    def field(self, name: str) -> tuple[np.dtype[Any], int]:
        fields: Any = self.layout.fields
        return fields[name]


class _OneLaneType(BlockType):
    """A block with its lane chosen: every field is a scalar."""


class _BlockClassType(types.Opaque):
    def __init__(self, block: BlockType) -> None:
        self.block = block
        super().__init__(f"class_{block}")


register_model(_BlockClassType)(models.OpaqueModel)
typeof_impl.register(_BlockClass)(lambda block, _: _BlockClassType(BlockType(block.dtype)))


class RowsType(types.Type):
    """Rows that lie `stride` numbers apart, of which operations touch the first `width`."""

    def __init__(self, dtype: types.Type, width: int = LANES, stride: int = LANES) -> None:
        self.dtype, self.width, self.stride = dtype, width, stride
        super().__init__(f"rows_{dtype}x{width}of{stride}")


class CheckedRowsType(RowsType):
    """The `count` rows that a kernel is handed. Any other row is replaced by a spare one, and reported.

    The report is a number at the address `overrun`: how many rows it would have taken, or a
    negative index. Since `count` is part of the type, the compiler drops each check whose index
    it can work out, which in most kernels is all of them.
    """

    def __init__(self, dtype: types.Type, width: int, count: int) -> None:
        super().__init__(dtype, width)
        self.count = count
        self.name = f"{type(self).__name__}_{count}_{dtype}x{width}"

    @property
    def shifted(self) -> _ShiftedRowsType:
        return _ShiftedRowsType(self.dtype, self.width, self.count)

    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        return self.shifted if isinstance(other, CheckedRowsType) and other.shifted == self.shifted else None


class _ShiftedRowsType(CheckedRowsType):
    """Checked rows that are counted from row `first`."""


@register_model(CheckedRowsType)
@register_model(_ShiftedRowsType)
class _CheckedRowsModel(models.StructModel):
    def __init__(self, manager: Any, rows: types.Type) -> None:
        first = [("first", types.intp)] if isinstance(rows, _ShiftedRowsType) else []
        super().__init__(manager, rows, [("start", types.voidptr), ("overrun", types.CPointer(types.intp)), *first])


@lower_cast(CheckedRowsType, _ShiftedRowsType)
def _as_shifted(context: Any, builder: Any, source: types.Type, target: types.Type, value: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [*cgutils.unpack_tuple(builder, value), cgutils.intp_t(0)])


@register_model(BlockType)
@register_model(RowsType)
class _PointerModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pointer: types.Type) -> None:
        super().__init__(manager, pointer, _BYTES)

    def as_argument(self, builder: Any, value: Any) -> Any:
        # Unless a function asks for this, LLVM spills its lanes across cache lines, and even across pages.
        builder.function.attributes.alignstack = CACHE_LINE
        builder.function.attributes.add("nounwind")  # True of all Numba's code. llvmlite omits a lone `alignstack`.
        return value

    from_argument = as_argument


@register_model(_OneLaneType)
class _OneLaneModel(models.StructModel):
    def __init__(self, manager: Any, view: types.Type) -> None:
        super().__init__(manager, view, [("block", types.voidptr), ("lane", types.intp)])


def _load(context: Any, builder: Any, pointer: Any, kind: types.Type) -> Any:
    if not isinstance(kind, LanesType):
        return context.unpack_value(builder, kind, _typed(context, builder, pointer, kind))
    value = builder.load(_typed(context, builder, pointer, kind), align=1)
    return builder.icmp_signed("!=", value, value.type(0)) if kind.dtype == types.boolean else value


def _store(context: Any, builder: Any, pointer: Any, kind: Any, value: Any, source: Any) -> None:
    pointer = _typed(context, builder, pointer, kind)
    if isinstance(kind, LanesType):
        value = convert(context, builder, value, source, kind)
        if kind.dtype == types.boolean:
            value = builder.zext(value, ir.VectorType(ir.IntType(8), kind.width))
        builder.store(value, pointer, align=1)
    else:
        context.pack_value(builder, kind, context.cast(builder, value, source, kind), pointer)


def _typed(context: Any, builder: Any, pointer: Any, kind: Any) -> Any:
    if isinstance(kind, LanesType):
        stored = ir.VectorType(context.get_data_type(kind.dtype), kind.width)
    else:
        stored = context.get_data_type(kind)
    return builder.bitcast(pointer, stored.as_pointer())


def _field_type(block: BlockType, name: str) -> types.Type:
    dtype, _ = block.field(name)
    if dtype.names:
        return type(block)(dtype, block.width)
    scalar = numba.from_dtype(dtype.base)
    if dtype.ndim == 2:
        return RowsType(scalar, block.width)
    return scalar if dtype.ndim == 0 or isinstance(block, _OneLaneType) else LanesType(scalar, block.width)


def _field_pointer(builder: Any, block: BlockType, value: Any, name: str) -> Any:
    dtype, offset = block.field(name)
    position = cgutils.intp_t(offset)
    if isinstance(block, _OneLaneType):
        value, lane = cgutils.unpack_tuple(builder, value, 2)
        if dtype.ndim == 1:
            position = builder.add(position, builder.mul(lane, lane.type(dtype.base.itemsize)))
    return builder.gep(value, [position], inbounds=True)


@infer_getattr
class _FieldTyping(AttributeTemplate):
    key = BlockType

    def generic_resolve(self, block: BlockType, name: str) -> types.Type | None:
        return _field_type(block, name) if name in (block.layout.names or ()) else None


@lower_getattr_generic(BlockType)
def _get_field(context: Any, builder: Any, block: BlockType, value: Any, name: str) -> Any:
    kind, pointer = _field_type(block, name), _field_pointer(builder, block, value, name)
    if isinstance(kind, _OneLaneType):
        return builder.insert_value(value, pointer, 0)
    return pointer if isinstance(kind, BlockType | RowsType) else _load(context, builder, pointer, kind)


@lower_setattr_generic(BlockType)
def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    block, source = signature.args
    pointer = _field_pointer(builder, block, values[0], name)
    _store(context, builder, pointer, _field_type(block, name), values[1], source)


def _item_type(container: types.Type, index: types.Type) -> types.Type | None:
    if isinstance(container, BlockType) and isinstance(index, types.Integer):
        return _OneLaneType(container.layout, container.width)
    if isinstance(container, RowsType) and isinstance(index, types.Integer):
        return LanesType(container.dtype, container.width)
    if isinstance(container, RowsType) and isinstance(index, types.BaseTuple) and len(index) == 2:
        return container.dtype
    return None


@infer_global(operator.getitem)
class _GetItemTyping(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        kind = _item_type(*arguments)
        return None if kind is None else kind(*arguments)


@infer_global(operator.setitem)
class _SetItemTyping(AbstractTemplate):
    def generic(self, arguments: Any, keywords: Any) -> Any:
        writable = isinstance(arguments[0], RowsType) and _item_type(*arguments[:2]) is not None
        return types.none(*arguments) if writable else None


def _cell_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows, index = signature.args[:2]
    if isinstance(index, types.Integer):
        row, lane = context.cast(builder, values[1], index, types.intp), cgutils.intp_t(0)
    else:
        parts = zip(cgutils.unpack_tuple(builder, values[1]), index, strict=True)
        row, lane = (context.cast(builder, part, kind, types.intp) for part, kind in parts)
    if isinstance(rows, CheckedRowsType):
        start = _checked_row(context, builder, rows, values[0], row)
    else:
        start = _row(context, builder, rows, values[0], row)
    return builder.gep(start, [lane], inbounds=True)


def _row(context: Any, builder: Any, rows: RowsType, start: Any, row: Any) -> Any:
    offset = builder.mul(row, row.type(rows.stride))
    return builder.gep(_typed(context, builder, start, rows.dtype), [offset], inbounds=True)


def _checked_row(context: Any, builder: Any, rows: CheckedRowsType, value: Any, row: Any) -> Any:
    start, overrun, first = cgutils.unpack_tuple(builder, context.cast(builder, value, rows, rows.shifted))
    row = builder.add(first, row)
    outside = builder.icmp_unsigned(">=", row, row.type(rows.count))
    with builder.if_then(outside, likely=False):
        report = builder.select(cgutils.is_neg_int(builder, row), row, builder.add(row, row.type(1)))
        earlier = builder.load(overrun)
        builder.store(builder.select(builder.icmp_unsigned(">", report, earlier), report, earlier), overrun)
    kind = ir.ArrayType(context.get_data_type(rows.dtype), rows.stride)
    name = f"spare_row_{rows.dtype}"
    spare = builder.module.globals.get(name)
    if spare is None:
        spare = cgutils.add_global_variable(builder.module, kind, name)
        spare.linkage, spare.initializer = "internal", kind(None)
    inside = _row(context, builder, rows, start, row)
    return builder.select(outside, builder.bitcast(spare, inside.type), inside)


@lower_builtin(operator.getitem, RowsType, types.Any)
def _get_row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = _cell_pointer(context, builder, signature, values)
    return _load(context, builder, pointer, signature.return_type)


@lower_builtin(operator.setitem, RowsType, types.Any, types.Any)
def _set_row(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = _cell_pointer(context, builder, signature, values)
    _store(context, builder, pointer, _item_type(*signature.args[:2]), values[2], signature.args[2])
    return context.get_dummy_value()


@lower_builtin(operator.getitem, BlockType, types.Integer)
def _choose_lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lane = context.cast(builder, values[1], signature.args[1], types.intp)
    return cgutils.make_anonymous_struct(builder, [values[0], lane])


def _view(kind: types.Type, address: types.Type, *others: types.Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(kind))

    return kind(address, *others), emit


@intrinsic
def block_at(_: Any, address: Any, block_class: Any) -> Any:
    """The block of the given class at an address."""
    return _view(block_class.block, address, block_class)


@intrinsic
def record_at(_: Any, address: Any, dtype: Any) -> Any:
    """The NumPy record at an address. `dtype` is a global that holds its dtype."""
    return _view(dtype.dtype, address, dtype)


@intrinsic(prefer_literal=True)
def rows_at(_: Any, address: Any, dtype: Any, width: Any) -> Any:
    """The rows at an address, such as `rows_at(address, np.float32, LANES)`."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    return _view(RowsType(dtype.dtype, width.literal_value, width.literal_value), address, dtype, width)


@intrinsic
def rows_from(_: Any, rows: Any, first: Any) -> Any:
    """The same rows, counted from row `first`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(_cell_pointer(context, builder, signature, values), _BYTES)

    def emit_checked(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shifted = context.cast(builder, values[0], rows, rows.shifted)
        total = builder.add(builder.extract_value(shifted, 2), context.cast(builder, values[1], first, types.intp))
        return builder.insert_value(shifted, total, 2)

    if isinstance(rows, CheckedRowsType):
        return rows.shifted(rows, first), emit_checked
    return rows(rows, first), emit
