"""`container[key]`: reading, assigning and deleting."""

import itertools
import operator
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gym_compiled.translate import arrays, graph
from gym_compiled.translate.arrays import cells_of, collapse, for_each_slice, is_constant, rearranged, whole_number
from gym_compiled.translate.coercion import absorb, as_array, is_sequence
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.graph import FALSE, Node
from gym_compiled.translate.heap import Array, Dict, Entry, Flat, Items, List, as_cells, boxed, is_fixed, type_of
from gym_compiled.translate.logs import NeedsRoom, Tail
from gym_compiled.translate.numbers import evaluate, plain
from gym_compiled.translate.operators import same_key, special_method
from gym_compiled.translate.paths import split, split_all, split_range, tracer
from gym_compiled.translate.sequences import (
    content_of,
    for_each_length,
    is_missing,
    item_at,
    items_of,
    joined,
    mapping_of,
    matches_position,
    or_raise,
    position,
    varying_pairs,
    without_varying_keys,
)
from gym_compiled.translate.values import (
    IGNORED,
    MISSING,
    VARYING_KEYS,
    Choice,
    Scalar,
    Symbolic,
    Unknown,
    Value,
    holds,
    node_of,
    options_of,
    pick,
    select,
    unknown_among,
    without,
)

_LARGEST_DENSE_KEY, _FEW_KEYS, _LONGEST_TAIL = 100_000, 64, 64


def get_item(container: Value, key: Value) -> Value:
    parts = key if isinstance(key, tuple) else (key,)
    if (inherited := unknown_among((container, *parts))) is not None:
        return replace(inherited, may_alias=True)
    if isinstance(container, Choice):
        return _from_choice(container, key)
    if (method := special_method(container, "getitem")) is not None:
        return tracer().call(method, container, key)
    if isinstance(container, Flat):
        container = Array.of(cells_of(container), container.dtype)
    if isinstance(container, Array):
        return _with_array_key(key, partial(_from_array, container))
    if isinstance(container, Dict):
        return _from_dict(container, key)
    if isinstance(container, List) and isinstance(container.content, Tail) and (reach := _reach_from_end(key)):
        container = List(_last_items(container.content, reach), container.type)
    if isinstance(key, slice):
        return _sliced(container, key)
    if not isinstance(container, Symbolic) and is_fixed(key):
        found = evaluate(operator.getitem, container, key)
        return found if isinstance(container, tuple) else absorb(found)
    if is_sequence(container) or isinstance(container, str | bytes):
        return item_at(items_of(container), whole_number(key))
    if isinstance(key, Choice):
        return split(key, partial(get_item, container))
    raise Untranslatable(f"indexing a {type_of(container).__name__}")


def _reach_from_end(key: Value) -> int:
    """How many of a list's last items settle what a key such as -2 or `-5:` gives, or 0 if it is not such a key."""
    if isinstance(key, slice):
        is_from_end = key.step is None and (key.stop is None or _reach_from_end(key.stop))
        return _reach_from_end(key.start) if is_from_end else 0
    return -int(key) if isinstance(key, int | np.integer) and -_LONGEST_TAIL <= key < 0 else 0


def _last_items(tail: Tail, count: int) -> Items:
    if count > len(tail.last):
        raise NeedsRoom(tail, count)
    entries = [Entry(graph.compare("gt", tail.count(), age), item) for age, item in enumerate(tail.last[:count])]
    decide = tracer().decide
    return Items.sparse(Entry(decide(present), item) for present, item in reversed(entries) if item is not IGNORED)


def _from_choice(container: Choice, key: Value) -> Value:
    """A table of tables is read without a branch for each row."""
    rows = container.options
    if all(type(row) is List and row.type is not set for row in rows) and not isinstance(key, slice):
        return item_at(items_of(container), whole_number(key))
    if all(isinstance(row, Dict) and row.type is dict and VARYING_KEYS not in row.content for row in rows):
        keys = {each: None for row in rows for each in mapping_of(row)}
        return _from_dict(Dict({each: pick(container.selector, [row.get(each) for row in rows]) for each in keys}), key)
    return split(container, lambda option: get_item(option, key))


def _sliced(container: Value, part: slice) -> Value:
    if type_of(container) not in (list, str, bytes, range) and not isinstance(container, tuple):
        raise Untranslatable(f"slicing a {type_of(container).__name__}")
    if not isinstance(container, List):
        return for_each_slice(part, len(container), lambda each: evaluate(operator.getitem, container, each))
    items = content_of(container)
    if part.start is part.stop is part.step is None:
        return List(items)
    if part.stop is None and _reach_from_end(part) >= max(len(items.entries), 1):
        made = List(items)
        made.limit = _reach_from_end(part)
        return made
    if items.is_fixed and isinstance(part.start, Symbolic) and (found := arrays.window(part, len(items.entries))):
        return List(Items.of(pick(found[0], items.values[offset:]) for offset in range(found[1])))

    def cut(values: list[Value]) -> Value:
        return for_each_slice(part, len(values), lambda each: List(Items.of(evaluate(operator.getitem, values, each))))

    made = List(items_of(for_each_length(items, cut)))
    made.limit = -part.start if isinstance(part.start, int) and part.start < 0 else 0
    return made


def look_up(dictionary: Dict, key: Value) -> Value:
    """The value of a key, which is MISSING where the key is not there."""
    found = _look_up_among_fixed(without_varying_keys(dictionary), key)
    for present, (each, value) in varying_pairs(dictionary).entries:
        found = select(graph.both(present, same_key(each, key)), value, found)
    return found


def _look_up_among_fixed(dictionary: Dict, key: Value) -> Value:
    if is_fixed(key):
        found = evaluate(dictionary.content.get, key, MISSING)
        return found if not isinstance(found, Unknown) else mapping_of(dictionary)[key]
    if isinstance(key, Choice):
        return split(key, partial(_look_up_among_fixed, dictionary))
    entries = mapping_of(dictionary)
    is_dense = all(type(plain(each)) in (int, np.int64) and 0 <= each < _LARGEST_DENSE_KEY for each in entries)  # type: ignore[operator]
    if entries and is_dense and isinstance(key, Scalar) and key.node.kind == graph.INT:
        last = int(max(entries))  # type: ignore[type-var, call-overload]
        found = pick(key.node, [entries.get(each, MISSING) for each in range(last + 1)])
        tracer().spend(last // 8)
        return select(graph.between(key.node, 0, last), found, MISSING)
    selector = graph.constant(len(entries))
    for number, each in enumerate(entries):
        selector = graph.where(same_key(each, key), number, selector)
    return pick(selector, [*entries.values(), MISSING])


def _from_dict(dictionary: Dict, key: Value) -> Value:
    found = look_up(dictionary, key)
    if dictionary.type is Counter:
        return select(holds(found, is_missing), 0, without(found, is_missing))
    if dictionary.factory is None:
        return or_raise(found, KeyError(key if is_fixed(key) else "a key that depends on the episode"))

    def add_default() -> Value:
        set_item(dictionary, key, default := tracer().call(dictionary.factory))
        return default

    return tracer().branch(holds(found, is_missing), add_default, lambda: without(found, is_missing))


def _with_array_key(key: Value, use: Any) -> Value:
    """Call `use(*parts)`, where sequences among a key's parts have become arrays."""
    if isinstance(key, Choice):
        return split(collapse(key), lambda option: _with_array_key(option, use))
    parts = key if isinstance(key, tuple) else (key,)
    return split_all([_index_array(each) for each in parts], use)


def _index_array(part: Value) -> Value:
    if not any(map(is_sequence, options_of(part))):
        return collapse(part)
    # An empty sequence holds indices, although as an array it would hold floats.
    return collapse(split(as_array(part), lambda each: each if each.index.size else as_array(each, np.intp)))


def _varies(part: Value) -> bool:
    return isinstance(part, Array) and not is_constant(part)


def _from_array(array: Array, *key: Value) -> Value:
    key = tuple(arrays.element(part) if isinstance(part, Array) and part.dtype.kind != "b" else part for part in key)
    if not any(map(_varies, key)):
        return arrays.indexed(array, key, lambda view, fixed: rearranged(view, lambda index: index[fixed]))
    if len(key) == 1 and key[0].dtype.kind == "b":
        rest = array.shape[len(key[0].shape) :]
        return for_each_length(arrays.rows_where(array, key[0]), lambda rows: _stacked(rows, (len(rows), *rest), array))
    shape, keys = _scattered(key)
    return _stacked([_from_array(array, *each) for each in keys], shape + array.shape[len(key) :], array)


def _stacked(rows: list[Value], shape: tuple[int, ...], model: Array) -> Array:
    cells = (
        cell for row in map(collapse, rows) for cell in (arrays.values_of(row) if isinstance(row, Array) else [row])
    )
    return Array.of(as_cells(cells, shape), model.dtype)


def _scattered(key: tuple[Value, ...]) -> tuple[tuple[int, ...], list[tuple[Value, ...]]]:
    """The shape of some arrays of indices, and the keys that they hold."""
    if any(
        part is None or part is ... or isinstance(part, slice) or getattr(part, "dtype", 0) == np.bool_ for part in key
    ):
        raise Untranslatable("mixing slices or masks with indices that depend on the episode")
    cells = [cells_of(part) if isinstance(part, Array) else as_cells([part], ()) for part in key]
    keys = arrays.map_cells(lambda *indices: indices, *cells)
    return keys.shape, list(keys.flat)


def set_item(container: Value, key: Value, value: Value) -> None:
    if (used := unknown_among((container, *(key if isinstance(key, tuple) else (key,))))) is not None:
        used.use()
    if isinstance(container, Choice):
        split(container, lambda option: set_item(option, key, value))
    elif (method := special_method(container, "setitem")) is not None:
        tracer().call(method, container, key, value)
    elif isinstance(container, Array):
        if isinstance(value, Unknown):
            value = Array.of(as_cells([value], ()), container.dtype)
        source = collapse(as_array(collapse(value), container.dtype))
        split(source, lambda array: _with_array_key(key, partial(_into_array, container, cells_of(array))))
    elif isinstance(container, Dict):
        _into_dict(container, key, value)
    elif isinstance(container, List) and container.type is not set:
        _into_list(container, key, value)
    else:
        raise Untranslatable(f"assigning to an item of a {type_of(container).__name__}")


def _into_array(array: Array, cells: Any, *key: Value) -> None:
    key = tuple(arrays.element(part) if isinstance(part, Array) and part.dtype.kind != "b" else part for part in key)
    if not any(map(_varies, key)):

        def write(view: Array, fixed: tuple[Any, ...]) -> None:
            index = evaluate(operator.getitem, view.index, fixed)
            fitted = evaluate(_assigned, view.index.shape, fixed, np.arange(cells.size).reshape(cells.shape))
            arrays.write(
                replace(view, index=np.asarray(index)), cells.ravel()[np.ravel(fitted)].reshape(np.shape(index))
            )

        arrays.indexed(array, key, write)
    elif len(key) == 1 and key[0].dtype.kind == "b":
        mask = key[0]
        if cells.ndim == 1 and array.shape == mask.shape:
            cells = _dealt(cells, mask)
        elif cells.ndim > len(array.shape) - len(mask.shape) or array.shape[: len(mask.shape)] != mask.shape:
            raise Untranslatable("assigning several values through a mask that depends on the episode")
        arrays.write(array, cells, cells_of(mask).reshape(mask.shape + (1,) * (len(array.shape) - len(mask.shape))))
    else:
        shape, keys = _scattered(key)
        spread = evaluate(np.broadcast_to, cells, shape + array.shape[len(key) :])
        for place, each in zip(np.ndindex(shape), keys, strict=True):
            _into_array(array, spread[(*place, ...)], *each)


def _dealt(cells: Any, mask: Array) -> Any:
    """For each element of a mask, which of the cells it is given if it is set."""
    values, taken, dealt = list(boxed(cells)) or [IGNORED], graph.constant(0), []
    for chosen in arrays.values_of(mask):
        dealt.append(pick(taken, values))
        taken = graph.apply("add", taken, graph.cast(node_of(chosen), graph.INT))
    if len(cells) != 1:
        tracer().throw_if(graph.compare("ne", taken, len(cells)), ValueError("the mask needs more or fewer values"))
    return as_cells(dealt, mask.shape)


def _assigned(shape: tuple[int, ...], key: tuple[Any, ...], numbers: Any) -> Any:
    """Which of `numbers` each element that a key selects is given, by NumPy's own rules."""
    target = np.zeros(shape, np.intp)
    target[key] = numbers
    return target[key]


def _into_dict(dictionary: Dict, key: Value, value: Value) -> None:
    has_varying_keys = VARYING_KEYS in dictionary.content
    if is_fixed(key) and not has_varying_keys:
        evaluate(hash, key)
        dictionary.set(key, value)
    elif isinstance(key, Choice):
        split(key, lambda option: _into_dict(dictionary, option, value))
    elif isinstance(key, Scalar) and key.node.high - key.node.low < _FEW_KEYS and not has_varying_keys:
        split_range(whole_number(key), lambda number: dictionary.set(key.type(number), value))
    else:
        entries, pairs = mapping_of(without_varying_keys(dictionary)), varying_pairs(dictionary)
        is_paired = graph.any_of(graph.both(present, same_key(pair[0], key)) for present, pair in pairs.entries)
        found = {each: graph.both(same_key(each, key), graph.negate(is_paired)) for each in entries}
        content = {each: select(found[each], value, old) for each, old in entries.items()}
        is_new = graph.negate(graph.any_of(found.values()))
        if has_varying_keys or (is_new is not FALSE and not _has_every_key(entries)):
            content[VARYING_KEYS] = List(_with_pair(pairs, key, value, is_new), set)
        else:
            tracer().flag("adding a key that depends on the episode", is_new)
        dictionary.content = content


def _has_every_key(entries: dict[Any, Value]) -> bool:
    """A guess: a dictionary that starts with several keys is a table, and is not added to."""
    return len(entries) > 1


def _with_pair(pairs: Items, key: Value, value: Value, is_new: Node) -> Items:
    entries = []
    for present, (each, old) in pairs.entries:
        here = graph.both(present, same_key(each, key))
        entries.append(Entry(present, (each, select(here, value, old))))
        is_new = graph.both(is_new, graph.negate(here))
    return joined(Items(tuple(entries), pairs.packed), Items.sparse([Entry(is_new, (key, value))]))


def _into_list(container: List, key: Value, value: Value) -> None:
    if isinstance(key, slice):
        if container.type is not list:
            raise Untranslatable(f"slicing a {container.type.__name__}")
        new = items_of(value)
        if key == slice(None):
            container.content = new
            return
        old = content_of(container)
        if not (old.is_fixed and new.is_fixed and is_fixed((key.start, key.stop, key.step))):
            raise Untranslatable("assigning to a slice of a list whose length depends on the episode")
        evaluate(operator.setitem, values := old.values, key, new.values)
        container.content = Items.of(values)
        return
    items = content_of(container)
    found = matches_position(items, position(items, whole_number(key)))
    entries = (
        entry if here is FALSE else Entry(entry.present, select(here, value, entry.value))
        for here, entry in zip(found, items.entries, strict=True)
    )
    container.content = Items(tuple(entries), items.packed)


def remove_entries(container: List, removed: list[Node]) -> None:
    """Take out at most one of a list's entries."""
    items = content_of(container)
    pairs = zip(items.entries, removed, strict=True)
    container.content = Items.sparse(
        Entry(graph.both(present, graph.negate(gone)), value) for (present, value), gone in pairs
    )


def delete_item(container: Value, key: Value) -> None:
    if isinstance(container, Choice):
        split(container, lambda option: delete_item(option, key))
    elif isinstance(container, Dict) and container.type is not Counter and list(container.content) == [VARYING_KEYS]:
        or_raise(look_up(container, key), KeyError("a key that is not there"))
        kept = List(varying_pairs(container), set)
        remove_entries(kept, [same_key(each, key) for each, _ in content_of(kept).values])
        container.set(VARYING_KEYS, kept)
    elif isinstance(container, Dict) and container.type is not Counter:
        mapping_of(container)
        or_raise(look_up(container, key), KeyError("a key that is not there"))
        if is_fixed(key):
            container.content = {each: value for each, value in container.content.items() if each != key}
        else:
            _into_dict(container, key, MISSING)
    elif isinstance(container, List) and container.type is not set:
        if isinstance(key, slice):
            _into_list(container, key, ())
        elif (index := whole_number(key)).high == index.low == 0:  # A queue stays packed.
            position(items := content_of(container).pack(), index)
            container.content = Items(items.entries[1:], items.packed - 1)
        elif index.high == index.low == -1 and (items := content_of(container)).is_packed:  # And so does a stack.
            position(items, index)
            pairs = itertools.pairwise(items.entries)
            container.content = Items.sparse(
                (Entry(later.present, own.value) for own, later in pairs), items.packed - 1
            )
        else:
            items = content_of(container)
            remove_entries(container, matches_position(items, position(items, index)))
    else:
        raise Untranslatable(f"deleting an item of a {type_of(container).__name__}")
