"""Reading anything that can be iterated over, and dictionaries."""

import operator
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from types import FunctionType

from gym_compiled.translate import graph
from gym_compiled.translate.arrays import element
from gym_compiled.translate.errors import TooLarge, Untranslatable
from gym_compiled.translate.graph import FALSE, TRUE, Node
from gym_compiled.translate.heap import Array, Dict, Entry, Items, List, Record, Stream, type_of
from gym_compiled.translate.numbers import evaluate
from gym_compiled.translate.paths import MAX_WORK, split_range, tracer
from gym_compiled.translate.values import (
    IGNORED,
    MISSING,
    VARYING_KEYS,
    Choice,
    Symbolic,
    Unknown,
    Value,
    holds,
    options_of,
    pick,
    select,
    without,
)

_TIMED_TURNS, _FAR_TOO_MUCH = 3, 1.5


def is_missing(value: Value) -> bool:
    return value is MISSING


def or_raise(value: Value, error: Exception) -> Value:
    """A value, on the paths where it is not MISSING. The others raise."""
    if value is MISSING:
        tracer().throw(error)
    if isinstance(value, Choice) and any(map(is_missing, value.options)):
        tracer().throw_if(value.holds(is_missing), error)
        return without(value, is_missing)
    return value


def content_of(container: List) -> Items:
    content = container.content
    if isinstance(content, Unknown):
        content.use()
    return content


def mapping_of(value: Dict) -> dict[Hashable, Value]:
    """A dictionary's entries, for code that depends on which keys it has."""
    content = value.content
    if MISSING in content:
        content[MISSING].use()
    if VARYING_KEYS in content:
        raise Untranslatable("this use of a dictionary whose keys depend on the episode")
    return content


def varying_pairs(value: Dict) -> Items:
    pairs = value.content.get(VARYING_KEYS, MISSING)
    return items_of(select(holds(pairs, is_missing), (), without(pairs, is_missing)), in_order=False)


def without_varying_keys(value: Dict) -> Dict:
    """For reading only."""
    if VARYING_KEYS not in value.content:
        return value
    return Dict({key: each for key, each in value.content.items() if key is not VARYING_KEYS})


def dict_entries(value: Dict) -> Iterator[tuple[Node, Hashable, Value]]:
    """Whether each key is there, the key, and its value."""
    if list(content := value.content) == [VARYING_KEYS]:  # Then its pairs are in the order in which they came.
        for present, (key, item) in varying_pairs(value).entries:
            yield present, key, item
            if value.content is not content:
                raise Untranslatable("changing a dictionary whose keys depend on the episode while going through it")
        return
    keys = list(mapping_of(value))
    there = [tracer().decide(graph.negate(holds(value.get(key), is_missing))) for key in keys]
    if sum(each is not TRUE for each in there) > 1:
        raise Untranslatable("going through a dictionary whose keys depend on the episode")
    for key, present in zip(keys, there, strict=True):
        yield present, key, without(value.get(key), is_missing)
        if list(value.content) != keys:
            raise Untranslatable("changing a dictionary's keys while going through it")


def is_ordered(value: Value) -> bool:
    return all(
        getattr(each, "is_ordered", True) and not (isinstance(each, List) and each.type is set and _is_changed(each))
        for each in options_of(value)
        if isinstance(each, List | Stream)
    )


def _is_changed(container: List) -> bool:
    return container.serial < 0 and container in tracer().world.store


def iterate(value: Value, in_order: bool = True) -> Iterator[Entry]:
    """The entries of an iterable. Each is read only when it is asked for, as in Python."""
    if in_order and not is_ordered(value):
        raise Untranslatable("depending on the order of a set")
    match value:
        case Stream():
            return value.take()
        case List():
            return _paced(_walk(lambda: content_of(value)), len(content_of(value).entries))
        case Choice() if all(isinstance(each, List) for each in value.options):
            return _walk(lambda: items_of(value, in_order=False))
        case Choice():
            return _walk_choice(value)
        case Array() if value.shape:
            return (Entry(TRUE, element(replace(value, index=value.index[row, ...]))) for row in range(value.shape[0]))
        case Dict():
            return (Entry(present, key) for present, key, _ in dict_entries(value))
        case Unknown():
            value.use()
        case Record() if isinstance(method := tracer().live.class_attribute(value.type, "__iter__"), FunctionType):
            return iterate(tracer().call(method, value))
        case Record():
            raise Untranslatable(f"going through a {value.type.__name__}")
        case Symbolic():
            tracer().throw(TypeError(f"{type_of(value).__name__} is not iterable"))
    return _paced((Entry(TRUE, item) for item in evaluate(iter, value)), operator.length_hint(value))


def _paced(entries: Iterator[Entry], count: int) -> Iterator[Entry]:
    """Give up early if the first few of `count` entries show that the rest will be far too much."""
    trace, nodes = tracer(), graph.current_graph.get()
    room = work = 0
    for number, entry in enumerate(entries):
        if number == 1:  # The first turn also does what later ones share.
            room, work = nodes.room, trace.work
        if number == 1 + _TIMED_TURNS:
            share = max((room - nodes.room) / graph.MAX_OPERATIONS, (trace.work - work) / MAX_WORK) / _TIMED_TURNS
            if share * count > _FAR_TOO_MUCH:
                raise TooLarge(f"a loop that comes to over {graph.MAX_OPERATIONS:,} operations")
        trace.spend()
        yield entry


def _walk(read: Callable[[], Items]) -> Iterator[Entry]:
    first = read()
    for index in range(len(first.entries) + 1):
        now = read()
        if now is not first and [each.present for each in now.entries] != [each.present for each in first.entries]:
            raise Untranslatable("changing a list's length while going through it")
        yield from now.entries[index : index + 1]


def _walk_choice(value: Choice) -> Iterator[Entry]:
    watched = [each.buffer if isinstance(each, Array) else each for each in value.options]
    before = [(each, each.content) for each in watched if hasattr(type(each), "content")]
    for entry in items_of(value, in_order=False).entries:
        if any(each.content is not content for each, content in before):
            raise Untranslatable("changing one of several sequences while going through it")
        yield entry


def items_of(value: Value, in_order: bool = True) -> Items:
    """All that an iterable holds now."""
    if in_order and not is_ordered(value):
        raise Untranslatable("depending on the order of a set")
    if isinstance(value, List):
        return content_of(value)
    if isinstance(value, tuple):
        return Items.of(value)
    if not isinstance(value, Choice):
        return Items.sparse(iterate(value, in_order))
    rows = [_items_if_chosen(value, index) for index in range(len(value.options))]
    size = max((len(row.entries) for row in rows if row is not None), default=0)
    entries = [
        Entry(
            graph.lookup(value.selector, [None if row is None else row.entry(index).present for row in rows]),
            pick(value.selector, [IGNORED if row is None else row.entry(index).value for row in rows]),
        )
        for index in range(size)
    ]
    return Items.sparse(entries, min((row.packed for row in rows if row and not row.is_packed), default=size))


def _items_if_chosen(value: Choice, index: int) -> Items | None:
    option, trace = value.options[index], tracer()
    if isinstance(option, tuple | str | bytes | range | frozenset) or (
        isinstance(option, List) and isinstance(option.content, Items)
    ):
        return items_of(option, in_order=False)
    read: list[Items] = []  # Any other sort may fail, which concerns only the lanes that have it.
    trace.branch(value.chosen(index), lambda: read.append(items_of(option, in_order=False)), lambda: None)
    return read[0] if read else None


def fixed(value: Value) -> list[Value]:
    """The items of an iterable whose length must be the same in every episode."""
    items = items_of(value)
    if not all(tracer().decide(entry.present) is TRUE for entry in items.entries):
        raise Untranslatable("a sequence whose length depends on the episode")
    return items.values


def for_each_length(items: Items, function: Callable[[list[Value]], Value]) -> Value:
    """Apply a function to each list that some items can be."""
    if items.is_fixed:
        return function(items.values)
    values = items.pack().values
    return split_range(items.length(), lambda length: function(values[:length]), max(len(values), 64))


def unpack(value: Value, count: int) -> list[Value]:
    if isinstance(value, Unknown):
        return [value] * count
    items = items_of(value, in_order=count > 1)
    tracer().throw_if(graph.compare("ne", items.length(), count), ValueError(f"{count} values are needed to unpack"))
    return items.pack().values[:count]


def position(items: Items, index: Node) -> Node:
    """An index counted from the front. One out of range raises."""
    length = items.length()
    index = graph.where(graph.compare("lt", index, 0), graph.apply("add", index, length), index)
    inside = graph.both(graph.compare("le", 0, index), graph.compare("lt", index, length))
    tracer().throw_if(graph.negate(inside), IndexError("index out of range"))
    return graph.assume(index, 0, len(items.entries) - 1)


def matches_position(items: Items, index: Node) -> list[Node]:
    """For each entry, whether it is item number `index`."""
    if items.is_packed:
        return [graph.compare("eq", index, number) for number in range(len(items.entries))]
    found, before = [], graph.constant(0)
    for present, _ in items.entries:
        found.append(graph.both(present, graph.compare("eq", before, index)))
        before = graph.apply("add", before, graph.cast(present, graph.INT))
    return found


def item_at(items: Items, index: Node) -> Value:
    if index.is_constant and items.is_fixed:
        return evaluate(items.entries.__getitem__, index.detail).value
    index = position(items, index)
    if items.is_packed:
        return pick(index, items.values)
    result = IGNORED
    for here, value in zip(matches_position(items, index), items.values, strict=True):
        result = result if here is FALSE else select(here, value, result)
    return result


def joined(first: Items, second: Items) -> Items:
    return Items.sparse(
        first.entries + second.entries, len(first.entries) + second.packed if first.is_fixed else first.packed
    )
