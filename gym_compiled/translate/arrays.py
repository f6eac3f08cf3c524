"""Reading, writing and indexing arrays. What is computed from them is in `ufuncs` and the library."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.graph import BOOL, INT, Node, apply, compare
from gym_compiled.translate.heap import Array, Cells, Entry, Items, Shift, as_cells, boxed
from gym_compiled.translate.numbers import convert, evaluate, plain, require
from gym_compiled.translate.paths import split_range, tracer
from gym_compiled.translate.values import (
    KINDS,
    Choice,
    Scalar,
    Symbolic,
    Unknown,
    Value,
    node_of,
    number_type,
    pick,
    scalar,
    select,
)


def cells_of(array: Array) -> Cells:
    content = array.buffer.content
    array.pass_on_order()
    if array.shift is None:
        return content[array.index.ravel()].reshape(array.shape)
    return as_cells((_read(content, at, array.shift) for at in array.index.ravel().tolist()), array.shape)


def _read(content: Cells, at: int, shift: Shift) -> Value:
    if content.dtype.type in KINDS and content.dtype != np.uint64:
        table = content.astype(KINDS[content.dtype.type], copy=False)
        return scalar(graph.gather(table, apply("add", shift.node, at)), content.dtype.type)
    tracer().spend(len(shift.possible) // 8)
    first, last = int(shift.possible[0]), int(shift.possible[-1])
    options = np.full(last - first + 1, content[at + first], object)
    options[shift.possible - first] = boxed(content[at + shift.possible])
    return pick(apply("sub", shift.node, first), list(options))


def values_of(array: Array) -> list[Value]:
    return list(boxed(cells_of(array)).flat)


def element(array: Array) -> Value:
    """The number in an array of no dimensions, and any other array as it is."""
    return array if array.shape else cells_of(array)[()]


def write(array: Array, cells: Cells, condition: Cells | None = None) -> None:
    """Store cells, which are of the array's dtype, wherever `condition` holds."""
    cells, old = evaluate(np.broadcast_to, cells, array.shape), array.buffer.content
    if array.shift is None and condition is None and object not in (old.dtype, cells.dtype):
        content = old.copy()
        content[array.index] = cells
        array.buffer.content = content
        return
    content = boxed(old).copy()
    shifts = [(graph.TRUE, 0)]
    if array.shift is not None:
        shifts = [(compare("eq", array.shift.node, each), each) for each in array.shift.possible.tolist()]
    tracer().spend(len(shifts) * cells.size // 8)
    masks = (
        [graph.TRUE] * cells.size if condition is None else map(node_of, np.broadcast_to(condition, array.shape).flat)
    )
    for at, value, mask in zip(array.index.flat, boxed(cells).flat, masks, strict=True):
        for here, shift in shifts:
            content[at + shift] = select(graph.both(here, mask), value, content[at + shift])
    is_constant = not any(isinstance(cell, Symbolic) for cell in content)
    array.buffer.content = content.astype(array.dtype) if is_constant else content


def map_cells(function: Callable[..., Value], *operands: Cells) -> Cells:
    """Apply a function cell by cell, with broadcasting."""
    spread = evaluate(np.broadcast_arrays, *map(boxed, operands))
    tracer().spend(boxed(spread[0]).size)
    return as_cells(map(function, *(each.flat for each in spread), strict=True), spread[0].shape)


def cast_cells(cells: Cells, dtype: np.dtype[Any], wrap: bool = True) -> Cells:
    if cells.dtype != object:
        return evaluate(cells.astype, dtype)
    if dtype.kind in "SU":
        return map_cells(lambda cell: _as_text(cell, dtype), cells)
    return map_cells(lambda cell: cell if number_type(cell) is dtype.type else convert(cell, dtype.type, wrap), cells)


def _as_text(cell: Value, dtype: np.dtype[Any]) -> Value:
    if isinstance(cell, Choice):
        return cell.map(lambda option: _as_text(option, dtype))
    if isinstance(cell, Scalar):
        raise Untranslatable("a number that depends on the episode, as text")
    return cell if isinstance(cell, Unknown) else np.array(cell, dtype)[()]


def rearranged(array: Array, function: Callable[[Any], Any]) -> Value:
    """What a NumPy function that only moves elements about gives: a view wherever NumPy's is one."""
    index = evaluate(function, array.index)
    if isinstance(index, list | tuple):
        raise Untranslatable("splitting an array")
    moved = replace(array, index=np.asarray(index))
    if not isinstance(index, np.ndarray):
        return element(moved)
    if index is array.index:
        return array
    return moved if np.may_share_memory(index, array.index) else Array.of(cells_of(moved), array.dtype)


def collapse(value: Value) -> Value:
    """For reading only: a choice among arrays, with those of one shape and dtype merged into one."""
    if not isinstance(value, Choice):
        return value
    groups: dict[Any, dict[int, Array]] = {}
    for number, option in enumerate(value.options):
        if isinstance(option, Array):
            groups.setdefault((option.shape, option.dtype), {})[number] = option
    options = list(value.options)
    for (shape, dtype), members in groups.items():
        if len(members) > 1:
            rows = {number: values_of(array) for number, array in members.items()}
            spare = next(iter(rows.values()))
            columns = zip(*(rows.get(number, spare) for number in range(len(options))), strict=True)
            merged = Array.of(as_cells((pick(value.selector, column) for column in columns), shape), dtype)
            for number in members:
                options[number] = merged
    return pick(value.selector, options) if any(len(members) > 1 for members in groups.values()) else value


def whole_number(value: Value) -> Node:
    """A value that is used as an index or a count."""
    value = plain(element(value) if isinstance(value, Array) else value)
    if isinstance(value, Choice):
        return node_of(
            tracer().cases((value.chosen(i), functools.partial(_as_int, o)) for i, o in enumerate(value.options))
        )
    if isinstance(value, Unknown):
        value.use()
    if KINDS.get(number_type(value) or object) not in (INT, BOOL):
        raise Untranslatable("an index or a count that is not a whole number")
    return graph.cast(node_of(value), INT)


def _as_int(value: Value) -> Value:
    return scalar(whole_number(value), int)


def is_constant(array: Array) -> bool:
    return cells_of(array).dtype != object or not any(isinstance(cell, Symbolic) for cell in values_of(array))


def real_array(array: Array) -> np.ndarray[Any, Any]:
    """A copy of an array that `is_constant`."""
    return cells_of(array).astype(array.dtype)


def _along(size: int, index: Node) -> Node:
    tracer().throw_if(graph.negate(graph.between(index, -size, size - 1)), IndexError("index out of range"))
    index = graph.assume(index, -size, size - 1)
    return graph.assume(graph.where(compare("lt", index, 0), apply("add", index, size), index), 0, size - 1)


def _shifted(array: Array, axis: int, start: Node, extent: int) -> Array:
    """The `extent` elements from `start` along an axis, which are known to be in range."""
    places = np.moveaxis(array.index, axis, -1).reshape(-1, array.shape[axis])[0]
    stride = int(places[1] - places[0]) if len(places) > 1 else 0
    if (np.diff(array.index, axis=axis) != stride).any():
        raise Untranslatable("an index that depends on the episode, into elements that are unevenly spaced")
    old = array.shift or Shift(graph.constant(0), np.zeros(1, np.intp))
    steps = stride * np.arange(max(start.low, 0), min(start.high, array.shape[axis] - extent) + 1)
    shift = Shift(apply("add", old.node, apply("mul", start, stride)), np.unique(np.add.outer(old.possible, steps)))
    return replace(array, index=array.index[(slice(None),) * axis + (slice(extent),)], shift=shift)


def window(part: slice, size: int) -> tuple[Node, int] | None:
    """The start and length of a slice such as `t - 5 : t`, which must lie within `size` items."""
    if part.start is None or part.stop is None or part.step is not None:
        return None
    start = whole_number(part.start)
    (base, low), (other, high) = graph.base_and_offset(start), graph.base_and_offset(whole_number(part.stop))
    if base is not other or not 0 < high - low <= size:
        return None
    require(graph.between(start, 0, size - (high - low)), "a slice that reaches past either end")
    return graph.assume(start, 0, size - (high - low)), high - low


def for_each_slice(part: slice, size: int, function: Callable[[slice], Value]) -> Value:
    """Apply a function to each fixed slice of `size` items that a slice can be."""
    ends = [part.start, part.stop, part.step]
    for which, end in enumerate(ends):
        if isinstance(end, Symbolic):
            node = whole_number(end)
            if which < 2:  # Ends beyond the items all mean the same.
                node = graph.where(compare("gt", node, size), size, node)
                node = graph.where(compare("lt", node, -size - 1), -size - 1, node)

            def with_end(number: int, which: int = which) -> Value:
                return for_each_slice(slice(*[*ends[:which], number, *ends[which + 1 :]]), size, function)

            return split_range(node, with_end)
    return function(part)


def indexed(array: Array, key: tuple[Value, ...], use: Callable[[Array, tuple[Any, ...]], Value]) -> Value:
    """Call `use(view, fixed_key)`, having turned the parts of a key that vary into a shift of the view."""
    axes = [0 if part is None or part is ... else _axes_taken(part) for part in key]
    if sum(axes) > len(array.shape):
        tracer().throw(IndexError("too many indices"))
    parts, axis = list(key), 0
    for number, part in enumerate(key):
        if isinstance(part, Array):
            parts[number] = real_array(part)
        elif isinstance(part, slice) and any(isinstance(end, Symbolic) for end in (part.start, part.stop, part.step)):
            if (found := window(part, array.shape[axis])) is None:
                return for_each_slice(
                    part,
                    array.shape[axis],
                    lambda each: indexed(array, (*parts[:number], each, *key[number + 1 :]), use),  # noqa: B023
                )
            array, parts[number] = _shifted(array, axis, *found), slice(None)
        elif isinstance(part, Symbolic):
            if isinstance(part, Scalar) and part.node.kind == BOOL:
                raise Untranslatable("indexing an array with True or False")
            array, parts[number] = _shifted(array, axis, _along(array.shape[axis], whole_number(part)), 1), 0
        axis += len(array.shape) - sum(axes) if part is ... else axes[number]
    return use(array, tuple(parts))


def _axes_taken(part: Value) -> int:
    return len(part.shape) if isinstance(part, Array | np.ndarray) and part.dtype.kind == "b" else 1


def rows_where(array: Array, mask: Array) -> Items:
    """The items of `array[mask]`, for a mask that depends on the episode."""
    if array.shape[: len(mask.shape)] != mask.shape:
        tracer().throw(IndexError("the mask does not have the array's shape"))
    places: Iterable[Any] = np.ndindex(mask.shape)
    rows = (element(replace(array, index=array.index[(*place, ...)])) for place in places)
    return Items.sparse(Entry(node_of(chosen), row) for chosen, row in zip(values_of(mask), rows, strict=True))
