"""Fitting Python's values into numbered slots, so that they can be carried from step to step.

The same serves from turn to turn of a loop. A `Layout` starts with no slots, and is widened to fit each
world that it is shown: a number that has differed gets a slot, and a place that has held unlike things
gets a slot that says which. Tracing is repeated until the layout fits its own outcome.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.aliases import Sightings, owner_of
from gym_compiled.translate.arrays import values_of
from gym_compiled.translate.errors import GrowsInLoop, Place, Refused
from gym_compiled.translate.frames import Function
from gym_compiled.translate.graph import INT, Node
from gym_compiled.translate.heap import (
    Array,
    Bound,
    Buffer,
    Dict,
    Entry,
    Items,
    List,
    Namespace,
    Record,
    Stream,
    ViewOrCopy,
    as_cells,
    boxed,
)
from gym_compiled.translate.logs import Tail, Unread
from gym_compiled.translate.paths import Mutable, World, tracer
from gym_compiled.translate.slots import Alias, Content, Position, Slot, Variant
from gym_compiled.translate.values import (
    IGNORED,
    KINDS,
    MISSING,
    Choice,
    Scalar,
    Stale,
    Unknown,
    Value,
    family,
    limits,
    node_of,
    node_of_kind,
    number_type,
    options_of,
    pick,
    same,
    scalar,
    select,
    tuple_like,
)

MAX_ROUNDS = 24
CAPACITY = 64
"""The room in a list or set that grows, or less if its items are large. An episode that needs more is flagged."""

_PATIENT_ROUNDS = 3  # After these, what changes one item of a sequence is expected to reach them all.
_DEEPEST = 12


class Layout:
    """The slots for what changes in some objects.

    Args:
        first_inner: Objects with a serial below this keep their identity. Later ones are kept by value.
        capacity: The room for a list that grows: None if none may, and 0 to wait until it is read.

    Attributes:
        stale: What was left of earlier episodes in the world that was last saved.
    """

    def __init__(self, first_inner: int, capacity: int | None) -> None:
        self._first_inner, self._capacity = first_inner, capacity
        self._roots: dict[tuple[Mutable, Hashable], Position] = {}
        self._rounds, self._changes = 0, 0
        self._world = World()
        self.stale: list[Stale] = []
        self._loaded: dict[Variant, Value] = {}
        self._sightings = Sightings()

    def widen(self, first: World, before: World, after: World) -> bool:
        """Make room for what differs from `before` to `after`, there and in `first`. Returns whether any was made."""
        self._rounds, changes = self._rounds + 1, self._changes
        for target in after.differences(before)[1]:
            if target.serial >= self._first_inner:
                continue
            old, new = before.content_of(target), after.content_of(target)
            for key in _differing_keys(old, new) if isinstance(target, Namespace) else [] if old is new else [None]:
                if (target, key) not in self._roots:
                    origin = tracer().live.origins.get(target)
                    name = key if isinstance(key, str) else origin.name if origin else "item"
                    self._roots[target, key] = Position(name, name)
        self.fit(first)
        self.fit(after)
        if self._changes > changes and not self._capacity:
            self.fit(first)  # A list may have just come to be kept by its end.
        return self._changes > changes

    def fit(self, world: World) -> None:
        self._world, self._sightings = world, Sightings()
        for root, position in self._roots.items():
            self._fit(position, self._root_value(*root))

    def _root_value(self, target: Any, key: Hashable) -> Value:
        if not isinstance(target, Namespace):
            return Content(target)
        content = self._world.content_of(target)
        return content[key] if key in content else target.unassigned(key)

    def _is_inner(self, value: Value) -> bool:
        if isinstance(value, Array):
            return value.buffer.serial >= self._first_inner
        return isinstance(value, Record | Dict | List) and value.serial >= self._first_inner

    def _keepable(self, value: Value) -> Value:
        if isinstance(value, Function | Stream | slice):
            return Unknown("a function, iterator or slice that is kept for later", Place())
        if isinstance(value, Array) and isinstance(value.buffer, ViewOrCopy):
            return Unknown(ViewOrCopy.REASON, Place(), may_alias=True)
        return self._sightings.alias_for(value)

    def _sort(self, value: Value) -> Hashable:
        """What values must share to be one variant."""
        match value:
            case Content():
                return Content
            case Alias():
                return value.home, None if value.elements is None else (value.elements.shape, value.elements.tobytes())
            case Bound():
                return Bound, len(value.args), tuple(name for name, _ in value.keywords)
            case Array() if not self._is_inner(value):
                return id(value.buffer), value.shape, value.index.tobytes(), value.shift is None
            case Array():
                return Array, value.shape, value.dtype
            case List() if self._is_inner(value):
                return List, value.type, value.maxlen
            case Dict() if self._is_inner(value):
                return Dict, value.type, id(value.factory), tuple(self._world.content_of(value))
            case Record() if self._is_inner(value):
                return Record, value.type, frozenset(self._world.content_of(value))
        return family(value)

    def _parts(self, value: Value, variant: Variant, saving: bool) -> dict[Hashable, Value]:
        owner = value.owner if isinstance(value, Content) else value
        if isinstance(value, tuple):
            return dict(enumerate(value))
        if isinstance(value, Bound):
            return dict(enumerate((value.function, *value.args, *(each for _, each in value.keywords))))
        if owner is value and not self._is_inner(value):
            return {"shift": scalar(value.shift.node, int)} if isinstance(value, Array) and value.shift else {}
        if isinstance(owner, List):
            return self._entries(self._world.content_of(owner), owner, variant, saving)
        if isinstance(owner, Buffer):
            return dict(enumerate(boxed(self._world.content_of(owner))))
        if isinstance(owner, Array):
            trace = tracer()
            trace.world, world = self._world, trace.world
            cells, trace.world = values_of(owner), world
            return dict(enumerate(cells))
        return self._world.content_of(owner)

    def _entries(self, content: Value, owner: List, variant: Variant, saving: bool) -> dict[Hashable, Value]:
        is_own = isinstance(content, Unread) and content.variant is variant
        if isinstance(content, Unknown) and not is_own and variant.unknown is None:
            variant.unknown = content.alone() if isinstance(content, Unread) else content
            self._changes += 1
        if isinstance(content, Unknown):
            return _end_of(content, variant.last) if is_own else {}
        is_due = len(content.entries) > variant.size or variant.growths < 0 or (variant.capacity or 0) > variant.size
        if is_due and variant.capacity != 0:
            self._grow(variant, len(content.entries), owner)
        if variant.capacity == 0:
            return _end_of(content, variant.last)
        if variant.capacity:
            content = content.pack()
            if saving:
                too_long = f"a list in `{variant.root}` that grows beyond {variant.capacity} items"
                tracer().flag(too_long, content.entry(variant.capacity).present)
        elif not content.is_packed and content.packed < variant.packed:
            variant.packed, self._changes = content.packed, self._changes + 1
        entries = [content.entry(index) for index in range(variant.size)]
        flags = {(index, "present"): scalar(entry.present, bool) for index, entry in enumerate(entries)}
        return flags | {index: entry.value for index, entry in enumerate(entries)}

    def _grow(self, variant: Variant, size: int, owner: List) -> None:
        if variant.capacity is None:
            variant.growths += 1
            limit = owner.maxlen or (owner.limit if owner.limit <= CAPACITY else 0)
            if variant.growths > (0 if limit else 1):
                if self._capacity is None and not limit:
                    raise GrowsInLoop("a list that grows in a loop, with no limit in sight")
                waits = self._capacity == 0 and not owner.maxlen
                variant.capacity, variant.limit = 0 if waits else limit or self._capacity, limit
        if variant.capacity:
            size = variant.capacity = max(variant.capacity, variant.size)
            variant.packed = size
        if size != variant.size:
            for index in range(variant.size, size if variant.growths else 0):  # Earlier worlds lacked these.
                self._fit(self._part(variant, (index, "present"), Position("item", variant.root)), False)
            variant.size, self._changes = size, self._changes + 1

    def _part(self, variant: Variant, key: Hashable, whole: Position) -> Position:
        if key not in variant.parts:
            suffix = "_".join(map(str, key)) if isinstance(key, tuple) else key
            variant.parts[key] = Position(f"{whole.name}_{suffix}", whole.root, whole.depth + 1)
        return variant.parts[key]

    def _by_variant(self, position: Position, value: Value, saving: bool) -> tuple[list[Any], dict[Variant, Any]]:
        """The sort of each option of a value, and the parts of the value for each variant."""
        options = [self._keepable(each) for each in options_of(value)]
        sorts = [None if each is IGNORED else self._sort(each) for each in options]
        members: dict[Variant, dict[int, dict[Hashable, Value]]] = {}
        for index, (option, sort) in enumerate(zip(options, sorts, strict=True)):
            if sort is not None:
                if sort not in position.variants:
                    position.variants[sort], self._changes = Variant(option, position.root), self._changes + 1
                variant = position.variants[sort]
                members.setdefault(variant, {})[index] = self._parts(option, variant, saving)
                if not saving:
                    self._note(option, variant)
        for variant, rows in members.items():
            if len(rows) == 1 and self._is_inner(kept := options[next(iter(rows))]):
                self._sightings.add_home(variant, kept)
        selector = value.selector if isinstance(value, Choice) else graph.constant(0)
        return sorts, {
            variant: {
                key: pick(selector, [rows.get(index, {}).get(key, IGNORED) for index in range(len(options))])
                for key in {key: None for row in rows.values() for key in row}
            }
            for variant, rows in members.items()
        }

    def _note(self, option: Value, variant: Variant) -> None:
        if number_type(option) is not None:
            if isinstance(option, Scalar) or not same(option, variant.example):
                self._changes += variant.is_constant
                variant.is_constant = False
        elif isinstance(option, Array) and option.shift and not self._is_inner(option):
            known = variant.example.shift
            if not np.isin(option.shift.possible, known.possible).all():
                shift = known._replace(possible=np.union1d(known.possible, option.shift.possible))
                variant.example, self._changes = replace(option, shift=shift), self._changes + 1
        elif self._is_inner(option):
            self._changes += self._sightings.mark_copies(variant, option)
            if isinstance(option, Array) and _loses_order(option) and not _loses_order(variant.example):
                variant.example, self._changes = option, self._changes + 1

    def _fit(self, position: Position, value: Value) -> None:
        if position.depth > _DEEPEST:
            raise Refused(f"`{position.root}` holds objects that refer to each other")
        tracer().spend()
        for variant, parts in self._by_variant(position, value, saving=False)[1].items():
            widened, has_shrunk = [], False
            for key, part in parts.items():
                changes = self._changes
                self._fit(self._part(variant, key, position), part)
                if self._changes > changes and isinstance(key, int):
                    widened.append(part)
                has_shrunk |= self._changes > changes and isinstance(key, tuple)
            if isinstance(owner_of(variant.example), List | Buffer) and (
                self._rounds > _PATIENT_ROUNDS or variant.capacity
            ):
                self._spread(variant, widened[:1] + widened[-1:], position, has_shrunk or bool(variant.capacity))
        self._fit_slots(position, value)

    def _spread(self, variant: Variant, examples: list[Value], position: Position, may_be_absent: bool) -> None:
        sightings = self._sightings
        for key, part in variant.parts.items():
            presences = (True, False) if may_be_absent and isinstance(key, tuple) else ()
            for example in examples if isinstance(key, int) else presences:
                self._sightings = Sightings()
                self._fit(part, example)
        self._sightings = sightings

    def _fit_slots(self, position: Position, value: Value) -> None:
        if len(position.variants) > 1:
            position.slots.setdefault(None, Slot(f"{position.name}_sort", INT)).bounds = (0, len(position.variants) - 1)
        for variant in position.variants.values():
            if variant.is_constant:
                continue
            of_type = number_type(variant.example) or object
            kind, first = KINDS[of_type], node_of(variant.example)
            slot = position.slots.setdefault(kind, Slot(position.name, kind))
            for node in (first, node_of_kind(value, kind)) if kind == INT else ():
                low, high = slot.bounds or (first.low, first.high)
                if node is not None and (slot.bounds is None or node.low < low or node.high > high):
                    slot.bounds = (min(low, node.low), max(high, node.high))
                    slot.widenings, self._changes = slot.widenings + 1, self._changes + 1
                    if slot.widenings > 2:
                        slot.bounds = (min(slot.bounds[0], limits(of_type)[0]), max(slot.bounds[1], limits(of_type)[1]))

    def save(self, world: World) -> dict[Slot, Node]:
        """What each slot holds in a world that fits. Slots that do not matter there are left out."""
        self._world, self.stale, self._sightings = world, [], Sightings()
        saved: dict[Slot, Node] = {}
        for root, position in self._roots.items():
            self._save(position, self._root_value(*root), saved, graph.TRUE)
        return saved

    def _save(self, position: Position, value: Value, saved: dict[Slot, Node], held: Node) -> None:
        sorts, by_variant = self._by_variant(position, value, saving=True)
        kept = [*options_of(value), *(variant.unknown for variant in by_variant)]
        self.stale += [each for each in kept if isinstance(each, Stale)]
        for kind, slot in position.slots.items():
            if kind is None:
                tags = [None if sort is None else graph.constant(list(position.variants).index(sort)) for sort in sorts]
                node = graph.lookup(value.selector, tags) if isinstance(value, Choice) else tags[0]
            else:
                node = node_of_kind(value, kind)
            if node is not None:
                saved[slot] = node
        for variant, parts in by_variant.items():
            chosen = self._where_chosen(position, value, sorts, variant, held)
            for key, part in parts.items():
                present = graph.both(chosen, node_of(parts.get((key, "present"), True)))
                self._save(variant.parts[key], part, saved, present)

    def _where_chosen(self, position: Position, value: Value, sorts: list[Any], variant: Variant, held: Node) -> Node:
        """Where a position holds a variant, if that is needed to check that objects are distinct."""
        chosen = graph.FALSE
        for index, option in enumerate(options_of(value) if self._sightings.needs_conditions else ()):
            if position.variants.get(sorts[index]) is variant:
                here = graph.both(held, value.chosen(index) if isinstance(value, Choice) else graph.TRUE)
                chosen = graph.either(chosen, here)
                if self._is_inner(option) and not isinstance(variant.example, Alias):
                    self._sightings.flag_if_shared(variant, option, here)
        return chosen

    def load(self, node_for: Callable[[Slot], Node]) -> dict[Slot, Node]:
        """Fill the current world with values made of the slots. Returns their nodes."""
        nodes: dict[Slot, Node] = {}
        world = tracer().world
        self._loaded = {}
        for (target, key), position in self._roots.items():
            value = self._load(position, node_for, nodes)
            if isinstance(target, Namespace):
                value = {**world.content_of(target), key: value}
                if isinstance(target, Dict) and value[key] is MISSING:
                    del value[key]
            world.write(target, value)
        return nodes

    def _load(self, position: Position, node_for: Callable[[Slot], Node], nodes: dict[Slot, Node]) -> Value:
        nodes.update({slot: node_for(slot) for slot in position.slots.values()})
        options = []
        for variant in position.variants.values():
            parts = {key: self._load(part, node_for, nodes) for key, part in variant.parts.items()}
            if variant.is_constant:
                options.append(self._loaded.setdefault(variant, self._built(variant, parts, position.name)))
            else:
                of_type = number_type(variant.example) or object
                options.append(Scalar(nodes[position.slots[KINDS[of_type]]], of_type))
        return Choice(nodes[position.slots[None]], tuple(options)) if len(options) > 1 else (*options, IGNORED)[0]

    def _built(self, variant: Variant, parts: dict[Any, Value], name: str) -> Value:
        example = variant.example
        made: Mutable
        match example:
            case tuple():
                return tuple_like(type(example), parts.values())
            case Alias():
                if (home := self._loaded.get(example.home)) is None:
                    raise Refused(f"`{name}` is among objects that refer to each other")
                if example.elements is None:
                    return home
                has_gaps = bool((np.diff(example.elements.ravel()) != 1).any())
                return replace(home, index=np.asarray(example.elements), order_in_doubt=home.order_in_doubt or has_gaps)
            case Bound():
                function, *rest = parts.values()
                names = [name for name, _ in example.keywords]
                args, keywords = rest[: len(example.args)], rest[len(example.args) :]
                return Bound(function, tuple(args), tuple(zip(names, keywords, strict=True)))
            case Content(owner=Buffer()):
                return as_cells(parts.values())
            case Content():
                return self._items(variant, parts, name)
            case Array() if self._is_inner(example):
                array = Array.of(as_cells(parts.values(), example.shape), example.dtype)
                array.buffer.copied_in = variant.root if variant.is_copy else ""
                return replace(array, order_in_doubt=_loses_order(example))
            case Array() if example.shift:
                return replace(example, shift=example.shift._replace(node=node_of(parts["shift"])))
            case List() if self._is_inner(example):
                made = List(self._items(variant, parts, name), example.type, example.maxlen)
            case Dict() if self._is_inner(example):
                made = Dict(parts, example.type, example.factory)
            case Record() if self._is_inner(example):
                made = Record(example.type, parts)
            case _:
                return example
        made.copied_in = variant.root if variant.is_copy else ""
        return made

    def _room_for(self, variant: Variant) -> int:
        items = [each.example for part in variant.parts.values() for each in part.variants.values()]
        if any(map(self._is_inner, items)):
            return CAPACITY // 4
        is_set = owner_of(variant.example).type is set
        return CAPACITY // 2 if any(isinstance(each, tuple) for each in items) and not is_set else CAPACITY

    def _items(self, variant: Variant, parts: dict[Hashable, Value], name: str) -> Items | Unknown:
        if variant.unknown is not None:
            return variant.unknown
        if variant.capacity == 0:
            room, last = variant.limit or self._room_for(variant), range(-1, -1 - variant.last, -1)
            ends = parts["length"], tuple(parts.get(index, IGNORED) for index in last)
            tail = Tail(f"the list `{name}`", Place(), True, variant, room, *ends)
            return tail.alone() if owner_of(variant.example).type is set else tail
        entries = [
            Entry(node_of(parts[index, "present"]), parts[index]) for index in range(variant.size) if index in parts
        ]
        return Items.sparse((each for each in entries if each.value is not IGNORED), variant.packed)


def _loses_order(array: Array) -> bool:
    """Whether the real array may differ from one that is rebuilt from slots, which is in C order with no gaps."""
    return array.order_in_doubt or not array.index.flags.c_contiguous


def _end_of(content: Items | Unknown, count: int) -> dict[Hashable, Value]:
    """A list's length, and its last items under their negative indices."""
    if isinstance(content, Items):
        length, last = scalar(content.length(), int), [IGNORED] * count
        for present, item in content.entries:
            last = [select(present, new, old) for new, old in zip([item, *last], last, strict=False)]
    elif isinstance(content, Tail):
        length, last = content.length, list(content.last)
    else:
        length, last = content, []
    return {"length": length} | {-1 - age: item for age, item in enumerate(last)}


def _differing_keys(old: dict[Any, Value], new: dict[Any, Value]) -> list[Any]:
    """What is worked out from a Stale is that very Stale, and so counts as differing."""
    return [
        key
        for key in old | new
        if not same(old.get(key, IGNORED), new.get(key, IGNORED))
        or (isinstance(new[key], Stale) and key is not MISSING)
    ]
