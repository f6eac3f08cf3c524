"""Python's builtins, and a little of its standard library."""

import functools
import itertools
import logging
import operator
import time
import typing
from collections.abc import Iterator
from typing import Any

import numpy as np

from gym_compiled.translate import graph, operators
from gym_compiled.translate.arrays import values_of, whole_number
from gym_compiled.translate.attributes import Super, find_attribute, get_attribute, set_attribute, store_attribute
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.frames import Function
from gym_compiled.translate.heap import Array, Bound, Entry, Items, List, Record, Stream, type_of
from gym_compiled.translate.library.table import equivalent, primitive
from gym_compiled.translate.loops import Span
from gym_compiled.translate.numbers import COMPARISONS, convert, evaluate, is_nan, plain
from gym_compiled.translate.operators import truth
from gym_compiled.translate.paths import split, split_range, tracer, unknown
from gym_compiled.translate.sequences import content_of, is_missing, is_ordered, items_of, iterate
from gym_compiled.translate.values import (
    IGNORED,
    MISSING,
    Scalar,
    Unknown,
    Value,
    holds,
    node_of,
    options_of,
    scalar,
    select,
    without,
)

_NO_DEFAULT = ...
_UNEVEN_DRAWS = "random draws within a zip whose length depends on the episode"


def to_number(value: Value, target: type) -> Value:
    if isinstance(value, Array):
        evaluate(target, np.zeros(value.shape))  # Whether an array of one number will do depends on NumPy's version.
        (value,) = values_of(value)
    return convert(plain(value), target)


primitive(int)(functools.partial(to_number, target=int))
primitive(float)(functools.partial(to_number, target=float))
primitive(operator.index)(lambda value: scalar(whole_number(value), int))
primitive(bool, splits=0)(lambda value: scalar(truth(value), bool))
primitive(len, splits=0)(lambda value: scalar(operators.length(value), int))
primitive(abs)(functools.partial(operators.unary, "abs"))
primitive(slice, splits=0)(slice)
primitive(super, splits=0)(Super)
primitive(type, only_reads=False)(type_of)
primitive(setattr, splits=2, only_reads=False)(set_attribute)
primitive(object.__setattr__, splits=2)(store_attribute)
primitive(object.__init__, splits=0)(lambda instance: None)
primitive(typing.cast, splits=0)(lambda of_type, value: value)
primitive(functools.partial, splits=0)(
    lambda function, *args, **keywords: Bound(function, args, tuple(keywords.items()))
)
primitive(callable)(
    lambda value: (
        isinstance(value, Function | Bound)
        or callable(getattr(value, "real", value) if isinstance(value, Record) else value)
    )
)
primitive(time.time, time.perf_counter, time.monotonic, time.process_time)(lambda: unknown("the time"))
for _name in ("neg", "pos", "invert", "abs"):
    primitive(getattr(operator, _name))(functools.partial(operators.unary, _name))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor", *COMPARISONS):
    primitive(getattr(operator, _name), splits=0)(functools.partial(operators.binary, _name))
primitive(pow, splits=0)(functools.partial(operators.binary, "pow"))


@equivalent(divmod)
def _divmod(a: Any, b: Any) -> Any:
    return a // b, a % b


@primitive(isinstance, only_reads=False)
def _isinstance(value: Value, classes: Any) -> Value:
    return value if isinstance(value, Unknown) else evaluate(issubclass, type_of(value), classes)


@primitive(issubclass)
def _issubclass(of_type: type, classes: Any) -> Value:
    return evaluate(issubclass, of_type, classes)


@primitive(getattr, splits=2, only_reads=False)
def _getattr(value: Value, name: str, default: Value = MISSING) -> Value:
    if default is MISSING:
        return get_attribute(value, name)
    found = _find_surely(value, name)
    return select(holds(found, is_missing), default, without(found, is_missing))


@primitive(hasattr, only_reads=False)
def _hasattr(value: Value, name: str) -> Value:
    found = _find_surely(value, name)
    return split(found, lambda each: each if isinstance(each, Unknown) else each is not MISSING)


def _find_surely(value: Value, name: str) -> Value:
    """An attribute, which is MISSING also where a property or `__getattr__` raises AttributeError."""
    trace, target = tracer(), object()
    if not isinstance(value, Record) or trace.live.class_attribute(value.type, "__getattr__") is MISSING:
        return find_attribute(value, name)
    path, pending = trace.world.path, len(trace.exits)
    trace.handlers.append(target)
    try:
        ends = trace.attempt(trace.world, lambda: find_attribute(value, name))
    finally:
        trace.handlers.pop()
    for raised in trace.arrivals(target, pending):
        absent = functools.partial(
            lambda error: MISSING if isinstance(error, AttributeError) else trace.throw(error), raised.value
        )
        ends += trace.attempt(raised.world, absent)
    return trace.join(ends, path, pending)


@primitive(range, splits=0)
def _range(*ends: Value) -> Value:
    start, stop, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
    if not whole_number(step).is_constant:
        return split_range(whole_number(step), lambda each: _range(start, stop, each), limit=4)
    if whole_number(step).detail == 0:
        tracer().throw(ValueError("a range's step must not be zero"))
    return Span(scalar(whole_number(start), int), scalar(whole_number(stop), int), whole_number(step).detail)


@primitive(iter, splits=0)
def _iter(iterable: Value) -> Stream:
    return Stream(iterate(iterable, in_order=False), is_ordered(iterable))


@primitive(splits=0)
def in_any_order(iterable: Value) -> Value:
    """An iterable, for a result that does not depend on its order."""
    return Stream(iterate(iterable, in_order=False))


@primitive(enumerate, splits=0)
def _enumerate(iterable: Value, start: Value = 0) -> Stream:
    def entries(source: Iterator[Entry]) -> Iterator[Entry]:
        number = whole_number(start)
        for present, item in source:
            yield Entry(present, (scalar(number, int), item))
            number = graph.apply("add", number, graph.cast(present, graph.INT))

    return Stream(entries(iterate(iterable)))


@primitive(zip, splits=0)
def _zip(*iterables: Value, strict: bool = False) -> Stream:
    def entries(sources: list[Iterator[Entry]]) -> Iterator[Entry]:
        trace = tracer()
        while sources:
            row: list[Entry] = []
            present, effects = graph.TRUE, None
            for source in sources:
                if present is not graph.TRUE and effects is None:
                    effects = len(trace.effects)
                row.append(next(source, Entry(graph.FALSE, None)))
                present = graph.both(present, row[-1].present)
                if present is graph.FALSE and not strict:
                    break
            if effects not in (None, len(trace.effects)):
                raise Untranslatable(_UNEVEN_DRAWS)
            if strict:
                uneven = graph.both(graph.any_of(each.present for each in row), graph.negate(present))
                trace.flag("zip(strict=True) of sequences that differ in length", uneven)
            if present is graph.FALSE:
                return
            yield Entry(present, tuple(each.value for each in row))

    return Stream(entries([_without_gaps(each, iterate(each)) for each in iterables]))


def _without_gaps(iterable: Value, entries: Iterator[Entry]) -> Iterator[Entry]:
    """Item i as entry i. From the first entry that may be absent, they all have to be read at once."""
    trace = tracer()
    for entry in entries:
        if entry.present is graph.TRUE or (isinstance(iterable, List) and content_of(iterable).is_packed):
            yield entry
            continue
        effects, lists = len(trace.effects), [each for each in options_of(iterable) if isinstance(each, List)]
        rest, before = Items.sparse([entry, *entries]).pack(), [each.content for each in lists]
        if len(trace.effects) > effects:
            raise Untranslatable(_UNEVEN_DRAWS)
        for later in rest.entries:
            if any(each.content is not content for each, content in zip(lists, before, strict=True)):
                raise Untranslatable("changing a list while zip goes through it")
            yield later


@primitive(reversed, splits=0)
def _reversed(sequence: Value) -> Stream:
    entries = items_of(sequence).entries
    watched = sequence.buffer if isinstance(sequence, Array) else sequence
    before = getattr(watched, "content", None)

    def backwards() -> Iterator[Entry]:
        for entry in reversed(entries):
            if getattr(watched, "content", None) is not before:
                raise Untranslatable("changing a sequence while going through it backwards")
            yield entry

    return Stream(backwards())


@equivalent(map)
def _map(function: Any, *iterables: Any, strict: bool = False) -> Any:
    return (function(*items) for items in zip(*iterables, strict=strict))


@equivalent(filter)
def _filter(function: Any, iterable: Any) -> Any:
    return (item for item in iterable if (function or bool)(item))


@equivalent(next)
def _next(iterator: Any, default: Any = _NO_DEFAULT) -> Any:
    for item in iterator:
        return item
    if default is _NO_DEFAULT:
        raise StopIteration
    return default


@equivalent(operator.contains)
def _contains(iterable: Any, wanted: Any) -> Any:
    return any(wanted in (item,) for item in iterable)


@equivalent(any)
def _any(iterable: Any) -> Any:
    for item in in_any_order(iterable):  # noqa: SIM110
        if item:
            return True
    return False


@equivalent(all)
def _all(iterable: Any) -> Any:
    return not any(not item for item in iterable)


@equivalent(sum)
def _sum(iterable: Any, start: Any = 0) -> Any:
    for item in in_any_order(iterable):
        start = start + item
    return start


@equivalent()
def _extreme(beats: Any, args: Any, key: Any, default: Any) -> Any:
    items = args[0] if len(args) == 1 else args
    best, best_key = default, _NO_DEFAULT
    for item in in_any_order(items) if key is None else items:
        item_key = item if key is None else key(item)
        if best_key is _NO_DEFAULT or beats(item_key, best_key):
            best, best_key = item, item_key
    if best is _NO_DEFAULT:
        raise ValueError("the least or greatest of nothing")
    return best


@equivalent(min)
def _min(*args: Any, key: Any = None, default: Any = _NO_DEFAULT) -> Any:
    return _extreme(operator.lt, args, key, default)


@equivalent(max)
def _max(*args: Any, key: Any = None, default: Any = _NO_DEFAULT) -> Any:
    return _extreme(operator.gt, args, key, default)


def _is_less(a: Value, b: Value) -> Value:
    return scalar(truth(operators.binary("lt", a, b)), bool)


@primitive(sorted, splits=0)
def _sorted(iterable: Value, key: Value = None, reverse: Value = False) -> Value:
    """Each item goes to the place that counts those before it. That is stable, as Python's sort is."""
    trace, items = tracer(), items_of(iterable, in_order=key is not None)
    keys = [
        item if key is None else trace.branch(present, functools.partial(trace.call, key, item), lambda: IGNORED)
        for present, item in items.entries
    ]
    trace.spend(len(keys) ** 2)
    places = [graph.constant(0)] * len(keys)
    for early, late in itertools.combinations(range(len(keys)), 2):
        present = graph.both(items.entries[early].present, items.entries[late].present)
        pair = (keys[early], keys[late]) if reverse else (keys[late], keys[early])
        overtakes = node_of(trace.branch(present, functools.partial(_is_less, *pair), lambda: False))
        places[early] = graph.apply("add", places[early], graph.cast(overtakes, graph.INT))
        places[late] = graph.apply(
            "add", places[late], graph.cast(graph.both(present, graph.negate(overtakes)), graph.INT)
        )
    for (present, _), each in zip(items.entries, keys, strict=True):
        if isinstance(each, Scalar):
            trace.flag("sorting NaN", graph.both(present, is_nan(each.node)))
    entries, length = [], items.length()
    for place in range(len(keys)):
        value = IGNORED
        for (present, item), own in zip(items.entries, places, strict=True):
            value = select(graph.both(present, graph.compare("eq", own, place)), item, value)
        entries.append(Entry(graph.compare("lt", place, length), value))
    return List(Items.sparse(entries, len(entries)))


def _log(level: int, logger: Record, *args: Value, **keywords: Value) -> None:
    real = logger.real
    if real.isEnabledFor(level):
        tracer().flag("logging")
    else:
        tracer().live.watch.condition(lambda: not real.isEnabledFor(level))


primitive(logging.Logger.debug, splits=1)(functools.partial(_log, logging.DEBUG))
primitive(logging.Logger.info, splits=1)(functools.partial(_log, logging.INFO))
