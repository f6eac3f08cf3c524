"""Tuples, lists, deques, sets and dictionaries."""

import itertools
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

from gym_compiled.translate import graph
from gym_compiled.translate.arrays import whole_number
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.graph import TRUE
from gym_compiled.translate.heap import Dict, Entry, Items, Keys, List, Record, Stream, is_fixed, type_of
from gym_compiled.translate.library.python import in_any_order
from gym_compiled.translate.library.table import equivalent, primitive
from gym_compiled.translate.logs import Tail
from gym_compiled.translate.numbers import evaluate
from gym_compiled.translate.operators import contains, matches
from gym_compiled.translate.paths import split, split_range, tracer
from gym_compiled.translate.sequences import (
    content_of,
    dict_entries,
    for_each_length,
    is_missing,
    is_ordered,
    items_of,
    joined,
)
from gym_compiled.translate.subscripts import look_up, remove_entries
from gym_compiled.translate.values import Scalar, Stale, Unknown, Value, holds, options_of, select, without


def _methods(name: str, *owners: type) -> list[Any]:
    return [getattr(owner, name) for owner in owners or (list, deque)]


@primitive(tuple, splits=0)
def _tuple(iterable: Value = ()) -> Value:
    return iterable if isinstance(iterable, Unknown) else for_each_length(items_of(iterable), tuple)


@primitive(list, list.copy, splits=0)
def _list(iterable: Value = ()) -> Value:
    if isinstance(iterable, List) and isinstance(iterable.content, Unknown):
        return List(iterable.content)
    return List(items_of(iterable))


@primitive(deque, splits=0)
def _deque(iterable: Value = (), maxlen: Any = None) -> Value:
    made = List(Items.of(()), deque, None if maxlen is None else int(maxlen))
    tracer().call(deque.extend, made, iterable)
    return made


@equivalent(deque.copy)
def _copy_deque(self: Any) -> Any:
    return deque(self, self.maxlen)


@primitive(*_methods("append"), splits=1)
def _append(self: List, item: Value) -> None:
    if isinstance(self.content, Tail):
        self.content = self.content.with_item(item)
    if isinstance(self.content, Unknown) and not isinstance(self.content, Stale):
        return
    items = joined(content_of(self), Items.of([item]))
    if self.maxlen is not None and len(items.entries) > self.maxlen:
        entries = items.pack().entries
        full = entries[self.maxlen].present
        pairs = itertools.pairwise(entries[: self.maxlen + 1])
        items = Items(
            tuple(Entry(own.present, select(full, later.value, own.value)) for own, later in pairs), self.maxlen
        )
    self.content = items


@primitive(deque.appendleft, splits=1)
def _append_left(self: List, item: Value) -> None:
    entries = joined(Items.of([item]), content_of(self)).pack().entries[: self.maxlen]
    self.content = Items(entries, len(entries))


@equivalent(*_methods("extend"))
def _extend(self: Any, iterable: Any) -> None:
    for item in list(iterable):
        self.append(item)


@equivalent(deque.extendleft)
def _extend_left(self: Any, iterable: Any) -> None:
    for item in list(iterable):
        self.appendleft(item)


@equivalent(deque.rotate)
def _rotate(self: Any, n: Any = 1) -> None:
    items = list(self)
    self.clear()
    self.extend([items[(place - n) % len(items)] for place, _ in enumerate(items)])


@primitive(*_methods("insert"), splits=2)
def _insert(self: List, index: Value, item: Value) -> None:
    items = content_of(self)
    if isinstance(index, Scalar) and items.is_fixed:
        split_range(whole_number(index), lambda place: _insert(self, place, item))
        return
    if self.maxlen is not None or not is_fixed(index) or not (items.is_fixed or index == 0):
        raise Untranslatable("inserting at a place that depends on the episode")
    entries = list(items.entries)
    entries.insert(index, Entry(TRUE, item))
    self.content = Items.sparse(entries, items.packed + 1)


@equivalent(*_methods("pop"))
def _pop(self: Any, index: Any = -1) -> Any:
    item = self[index]
    del self[index]
    return item


@equivalent(deque.popleft)
def _pop_left(self: Any) -> Any:
    return _pop(self, 0)


def _first_matches(sequence: Value, wanted: Value) -> tuple[list[graph.Node], graph.Node]:
    """For each entry, whether it is the first that equals `wanted`, and whether any is."""
    firsts, found = [], graph.FALSE
    for present, item in items_of(sequence, in_order=False).entries:
        firsts.append(graph.both(present, graph.negate(found), matches(item, wanted)))
        found = graph.either(found, firsts[-1])
    return firsts, found


@primitive(*_methods("remove", list, deque, set), splits=1)
def _remove(self: List, item: Value) -> None:
    firsts, found = _first_matches(self, item)
    tracer().throw_if(graph.negate(found), (KeyError if self.type is set else ValueError)("it is not there"))
    remove_entries(self, firsts)


@equivalent(*_methods("index", list, deque, tuple))
def _index(self: Any, wanted: Any) -> Any:
    for index, item in enumerate(self):
        if wanted in (item,):
            return index
    raise ValueError("it is not there")


@equivalent(*_methods("count", list, deque, tuple))
def _count(self: Any, wanted: Any) -> Any:
    return sum(wanted in (item,) for item in self)


@primitive(*_methods("clear", list, deque, set))
def _clear(self: List) -> None:
    self.content = Items.of(())


@primitive(*_methods("reverse"))
def _reverse(self: List) -> None:
    self.content = Items.sparse(reversed(content_of(self).entries))


@equivalent(list.sort)
def _sort(self: Any, *, key: Any = None, reverse: Any = False) -> None:
    self[:] = sorted(self, key=key, reverse=reverse)


@primitive(set, set.copy, splits=0)
def _set(iterable: Value = ()) -> Value:
    items = items_of(iterable, in_order=False)
    if items.is_fixed and is_fixed(tuple(items.values)):
        made = List(Items.of(evaluate(set, items.values)), set)
        # Given the same items one by one, a real set has the same order.
        made.is_ordered = is_ordered(iterable) and all(
            type_of(each) in (list, tuple, range) for each in options_of(iterable)
        )
        return made
    made = List(Items.of(()), set)
    for present, item in items.entries:
        _add_if(present, made, item)
    return made


def _add_if(condition: graph.Node, target: List, item: Value) -> None:
    if any(isinstance(each, List | Dict) for each in options_of(item)):
        raise Untranslatable("a mutable item in a set")
    is_new = graph.both(condition, graph.negate(contains(target, item)))
    target.content, target.is_ordered = joined(content_of(target), Items.sparse([Entry(is_new, item)])), False


@primitive(set.add, splits=1)
def _add(self: List, item: Value) -> None:
    if not isinstance(self.content, Unknown) or isinstance(self.content, Stale):
        _add_if(TRUE, self, item)


@primitive(set.discard, splits=1)
def _discard(self: List, item: Value) -> None:
    remove_entries(self, _first_matches(self, item)[0])


@equivalent(set.update)
def _update_set(self: Any, *others: Any) -> None:
    for other in others:
        for item in list(in_any_order(other)):
            self.add(item)


@equivalent(set.union)
def _union(self: Any, *others: Any) -> Any:
    return {item for each in (self, *others) for item in in_any_order(each)}


@equivalent(set.intersection)
def _intersection(self: Any, other: Any) -> Any:
    return {item for item in self if item in other}


@equivalent(set.difference)
def _difference(self: Any, other: Any) -> Any:
    return {item for item in self if item not in other}


@equivalent(set.issubset)
def _is_subset(self: Any, other: Any) -> Any:
    return all(item in other for item in self)


@equivalent(set.issuperset)
def _is_superset(self: Any, other: Any) -> Any:
    return set.issubset(set(other), self)


@equivalent(set.isdisjoint)
def _is_disjoint(self: Any, other: Any) -> Any:
    return not any(item in self for item in other)


@equivalent(set.symmetric_difference)
def _symmetric_difference(self: Any, other: Any) -> Any:
    other = set(other)
    return (self - other) | (other - self)


@equivalent(set.difference_update)
def _difference_update(self: Any, other: Any) -> None:
    self -= set(other)


def _of_dicts(name: str) -> list[Any]:
    return _methods(name, dict, OrderedDict, defaultdict)


@primitive(dict, splits=0)
def _dict_or_copy(*others: Value, **keywords: Value) -> Value:
    if len(others) == 1 and all(isinstance(each, Dict) for each in options_of(others[0])) and not keywords:
        return split(others[0], lambda each: Dict(each.content))  # A copy needs no order of keys.
    return _dict(*others, **keywords)


def _dict(*others: Value, **keywords: Value) -> Dict:
    tracer().call(dict.update, made := Dict({}), *others, **keywords)
    return made


@equivalent(dict.fromkeys)
def _from_keys(iterable: Any, value: Any = None) -> Any:
    return {key: value for key in iterable}  # noqa: C420


class _Tally(Counter[Any]):
    """A `Counter` that is only read. `pairs` holds each item with its count, in the order of first appearance."""

    pairs: list[tuple[Any, int]]

    def __getitem__(self, wanted: Any) -> int:
        return sum(count for item, count in self.pairs if wanted in (item,))

    def __contains__(self, wanted: Any) -> bool:
        return self[wanted] > 0

    def __len__(self) -> int:
        return len(self.pairs)

    def __iter__(self) -> Any:
        return (item for item, _ in self.pairs)

    def values(self) -> Any:
        return (count for _, count in self.pairs)

    def items(self) -> Any:
        return iter(self.pairs)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] or default

    def __and__(self, other: Any) -> Any:
        return _tally_of([(item, min(count, other[item])) for item, count in self.pairs if other[item] > 0])

    def most_common(self, n: Any = None) -> Any:
        return sorted(self.pairs, key=lambda pair: -pair[1])[: n and max(n, 0)]


@primitive()
def _tally_of(pairs: Value) -> Record:
    return Record(_Tally, {"pairs": pairs})


@primitive()
def _empty_counter() -> Dict:
    return Dict({}, Counter)


@equivalent(Counter)
def _counter(iterable: Any = None) -> Any:
    if iterable is None:
        return _empty_counter()
    if isinstance(iterable, dict):
        raise NotImplementedError("a Counter of anything but a sequence")
    items = list(iterable)
    return _tally_of([(item, items.count(item)) for place, item in enumerate(items) if items.index(item) == place])


@primitive(OrderedDict, splits=0)
def _ordered_dict(*others: Value, **keywords: Value) -> Dict:
    return Dict(_dict(*others, **keywords).content, OrderedDict)


@primitive(defaultdict)
def _default_dict(factory: Value) -> Dict:
    return Dict({}, defaultdict, factory)


@primitive(*_of_dicts("copy"))
def _copy_dict(self: Dict) -> Dict:
    return Dict(self.content, self.type, self.factory)


@equivalent(*_of_dicts("update"))
def _update(self: Any, other: Any = (), /, **keywords: Any) -> None:
    for key, value in other.items() if isinstance(other, dict) else other:
        self[key] = value
    for key, value in keywords.items():
        self[key] = value


@primitive(dict.get, splits=1)
def _get(self: Dict, key: Value, default: Value = None) -> Value:
    found = look_up(self, key)
    return select(holds(found, is_missing), default, without(found, is_missing))


@equivalent(*_of_dicts("setdefault"))
def _set_default(self: Any, key: Any, default: Any = None) -> Any:
    if key not in self:
        self[key] = default
    return self[key]


@equivalent(*_of_dicts("pop"))
def _pop_key(self: Any, key: Any, *default: Any) -> Any:
    if key in self:
        return _pop(self, key)
    if default:
        return default[0]
    raise KeyError(key)


@primitive(*_of_dicts("clear"))
def _clear_dict(self: Dict) -> None:
    self.content = {}


@primitive(*_of_dicts("keys"))
def _keys(self: Dict) -> Stream:
    return Keys(Entry(present, key) for present, key, _ in dict_entries(self))


@primitive(*_of_dicts("values"))
def _values(self: Dict) -> Stream:
    return Stream(Entry(present, value) for present, _, value in dict_entries(self))


@primitive(*_of_dicts("items"))
def _items(self: Dict) -> Stream:
    return Stream(Entry(present, (key, value)) for present, key, value in dict_entries(self))
