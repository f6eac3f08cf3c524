"""Looking numbers up with a different index in each lane."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from gym_compiled.blocks import Rows, RowsType
from gym_compiled.formula import lanes_or_plain, load, unload
from gym_compiled.lanes import Lanes, are_numbers, width_of
from gym_compiled.maths import clamp


def gather(table: Rows, index: Lanes, count: int | None = None) -> Lanes:
    """`table[index]` in each lane, from a 1-D array, or from the first `count` of some `Rows`.

    An index out of range, such as an idle lane's, reads the nearest end. So -1 reads the first item.
    """
    raise TypeError("gather works only in compiled code")


@type_callable(gather)
def _type_gather(context: Any) -> Any:
    def typer(table: types.Type, index: types.Type, count: types.Type | None = None) -> types.Type | None:
        if not are_numbers(index):
            return None
        if isinstance(table, types.Array) and table.ndim == 1 and count is None:
            return lanes_or_plain(table.dtype, width_of(index))
        if isinstance(table, RowsType) and isinstance(count, types.Integer):
            return lanes_or_plain(table.dtype, table.width)
        return None

    return typer


def _gather(context: Any, builder: Any, signature: Any, index: Any, count: Any, read: Any) -> Any:
    table, width = signature.args[0], width_of(signature.return_type)
    index = load(context, builder, index, signature.args[1], types.intp, width)
    index = clamp(index, 0, load(context, builder, count, types.intp, types.intp, width) - 1)
    result = ir.VectorType(context.get_value_type(table.dtype), width or 1)(ir.Undefined)
    for lane in map(cgutils.intp_t, range(width or 1)):
        result = builder.insert_element(result, read(builder.extract_element(index.vector, lane), lane), lane)
    return unload(index.new(result, table.dtype), width)


@lower_builtin(gather, types.Array, types.Any)
def _gather_from_array(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])

    def read(index: Any, lane: Any) -> Any:
        pointer = cgutils.get_item_pointer(context, builder, kind, array, [index])
        return context.unpack_value(builder, kind.dtype, pointer)

    return _gather(context, builder, signature, values[1], array.nitems, read)


@lower_builtin(gather, RowsType, types.Any, types.Integer)
def _gather_from_rows(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows, cell = signature.args[0], types.UniTuple(types.intp, 2)
    get_item = context.get_function(operator.getitem, rows.dtype(rows, cell))

    def read(row: Any, lane: Any) -> Any:
        return get_item(builder, [values[0], context.make_tuple(builder, cell, [row, lane])])

    count = context.cast(builder, values[2], signature.args[2], types.intp)
    return _gather(context, builder, signature, values[1], count, read)
