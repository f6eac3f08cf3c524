"""What a Python value can be while translating.

- Anything immutable that does not depend on the episode is itself: a number, a string, a function.
- A tuple is a tuple of values.
- A `Scalar` is a number that depends on the episode.
- A `Choice` is one of several unlike values, such as None or a number, depending on the episode.
- An `Unknown` could not be worked out. That matters only if it is used.
- Lists, dictionaries, arrays and objects are in `heap`.
"""

import enum
import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.errors import Place, Refused, Untranslatable
from gym_compiled.translate.graph import BOOL, F32, F64, INT, Node

type Value = Any

KINDS: dict[type, str] = {
    **{np.dtype(code).type: INT for code in "bhilqBHILQ"},
    bool: BOOL,
    np.bool_: BOOL,
    int: INT,
    float: F64,
    np.float64: F64,
    np.float32: F32,
}
"""The types that a Scalar can have, and the kind of node that holds each."""

_FEW_OPTIONS = 3


class Marker(enum.Enum):
    MISSING = "a name or key that is not set"
    IGNORED = "a value that is never looked at"
    VARYING_KEYS = "the key under which a dictionary keeps a list of its pairs whose keys depend on the episode"
    NO_EFFECT = "a context manager that changes no result"


MISSING, IGNORED, VARYING_KEYS, NO_EFFECT = Marker


class Symbolic:
    """Base of the values that stand for others."""

    __slots__ = ()

    def identity(self) -> Hashable:
        return id(self)

    def __bool__(self) -> bool:
        raise Untranslatable("a value that depends on the episode, where a fixed one is needed")


@dataclass(frozen=True, eq=False, slots=True)
class Scalar(Symbolic):
    node: Node
    type: type

    def identity(self) -> Hashable:
        return self.node, self.type


@dataclass(frozen=True, eq=False, slots=True)
class Choice(Symbolic):
    """`options[selector]`. No option is itself a Choice."""

    selector: Node
    options: tuple[Value, ...]

    def chosen(self, index: int) -> Node:
        return graph.compare("eq", self.selector, index)

    def holds(self, test: Callable[[Value], bool]) -> Node:
        return graph.lookup(self.selector, [graph.constant(test(option), BOOL) for option in self.options])

    def map(self, function: Callable[[Value], Value]) -> Value:
        """The result of a function that has no effects and cannot fail."""
        return pick(self.selector, [function(option) for option in self.options])


@dataclass(frozen=True, eq=False)
class Unknown(Symbolic):
    """Attributes:
    reason, place: What to report if it is used.
    may_alias: Whether it may be a view of an array, so that changing it in place is a use.
    """

    reason: str
    place: Place
    may_alias: bool = False

    def use(self) -> NoReturn:
        raise Untranslatable(self.reason, self.place)


@dataclass(frozen=True, eq=False)
class Stale(Unknown):
    """What an earlier episode left behind, or anything worked out from that."""

    may_alias: bool = True

    def use(self) -> NoReturn:
        raise Refused(self.reason, self.place)


def unknown_among(values: Iterable[Value]) -> Unknown | None:
    """The Unknown that a result inherits from its operands, if any: the one that forbids most."""
    unknowns = [value for value in values if isinstance(value, Unknown)]
    return max(unknowns, key=lambda each: (isinstance(each, Stale), each.may_alias), default=None)


def options_of(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Choice) else (value,)


def holds(value: Value, test: Callable[[Value], bool]) -> Node:
    """Where a test that looks only at the sort of a value passes."""
    return value.holds(test) if isinstance(value, Choice) else graph.constant(test(value), BOOL)


def without(value: Value, test: Callable[[Value], bool]) -> Value:
    """A value, for code that runs only where `test` fails on it."""
    return value.map(lambda option: IGNORED if test(option) else option) if isinstance(value, Choice) else value


def number_type(value: Value) -> type | None:
    """The type of a number that a node can hold, or None for anything else."""
    if isinstance(value, Scalar):
        return value.type
    fits = type(value) is not int or graph.MIN_INT <= value <= graph.MAX_INT
    return type(value) if type(value) in KINDS and fits else None


def node_of(number: Value) -> Node:
    if isinstance(number, Unknown):
        number.use()
    if isinstance(number, Scalar):
        return number.node
    if number_type(number) is None:
        raise Untranslatable(f"a {type(number).__name__} where a number of at most 64 bits is needed")
    return graph.constant(number, KINDS[type(number)])


def scalar(node: Node, of_type: type) -> Value:
    return of_type(node.detail) if node.is_constant else Scalar(node, of_type)


@functools.cache
def limits(integer_type: type) -> graph.Bounds:
    """As far as a node can hold them, which leaves out the upper half of uint64."""
    info = np.iinfo(np.int64 if integer_type is int else integer_type)
    return int(info.min), min(int(info.max), graph.MAX_INT)


def tuple_like(model: type, items: Iterable[Value]) -> tuple[Value, ...]:
    """A tuple, or a named tuple of the given class."""
    return tuple.__new__(model, items)


def identity(value: Value) -> Any:
    """Equal for two values only if nothing can tell them apart."""
    if isinstance(value, Symbolic):
        return value.identity()
    if isinstance(value, tuple):
        return type(value), *map(identity, value)
    if type(value) in (int, str, bytes, range):
        return type(value), value
    if isinstance(value, float | np.generic):
        return type(value), repr(value)  # Tells 0.0 from -0.0, and NaN equals NaN.
    return id(value)


def same(a: Value, b: Value) -> bool:
    return a is b or identity(a) == identity(b)


def family(value: Value) -> Any:
    """Equal for values that can be merged into one that is not a Choice."""
    if (of_type := number_type(value)) is not None:
        return of_type
    if isinstance(value, tuple):
        return "tuple", type(value), len(value)
    return (value.reason, value.place, value.may_alias, type(value)) if isinstance(value, Unknown) else identity(value)


def select(condition: Node, if_true: Value, if_false: Value) -> Value:
    return if_true if if_true is if_false else pick(condition, (if_false, if_true))


def pick(selector: Node, options: Sequence[Value]) -> Value:
    """`options[selector]`, merged as far as can be."""
    if selector.is_constant:
        return options[min(max(selector.detail, 0), len(options) - 1)]
    first = next((option for option in options if option is not IGNORED), IGNORED)
    if all(option is first or option is IGNORED for option in options):
        return first
    if len(options) > _FEW_OPTIONS and len(set(map(type, options))) == 1:  # A shortcut for large tables.
        if type(first) in KINDS and (table := np.array(options)).dtype == np.dtype(type(first)) != np.uint64:
            return scalar(graph.gather(table.astype(KINDS[type(first)]), selector), type(first))
        if isinstance(first, tuple) and len(set(map(len, options))) == 1:
            return tuple_like(type(first), [pick(selector, column) for column in zip(*options, strict=True)])

    # For each family, its member within each option.
    families: dict[Hashable, dict[int, Value]] = {}
    for index, option in enumerate(options):
        for member in options_of(option):
            if member is not IGNORED:
                families.setdefault(family(member), {})[index] = member
    merged = [_merge(selector, options, members) for members in families.values()]
    if len(merged) == 1:
        return merged[0]
    numbers = {key: number for number, key in enumerate(families)}
    tags = [None if option is IGNORED else _tag(option, numbers) for option in options]
    return Choice(graph.lookup(selector, tags), tuple(merged))


def _tag(option: Value, numbers: dict[Hashable, int]) -> Node:
    tags = [graph.constant(numbers[family(member)]) for member in options_of(option)]
    return graph.lookup(option.selector, tags) if isinstance(option, Choice) else tags[0]


def _merge(selector: Node, options: Sequence[Value], members: dict[int, Value]) -> Value:
    first = next(iter(members.values()))
    if (of_type := number_type(first)) is not None:
        # Types of one kind share a node. Then code that meets "float or np.float64" is not done twice.
        return scalar(graph.lookup(selector, [node_of_kind(option, KINDS[of_type]) for option in options]), of_type)
    if isinstance(first, tuple) and len(members) > 1:
        rows = [members.get(index, (IGNORED,) * len(first)) for index in range(len(options))]
        return tuple_like(type(first), [pick(selector, column) for column in zip(*rows, strict=True)])
    return first


def node_of_kind(value: Value, kind: str) -> Node | None:
    """The node of a value wherever it is a number of this kind. None if it never is."""
    nodes = [
        node_of(option) if KINDS.get(number_type(option) or object) == kind else None for option in options_of(value)
    ]
    if not isinstance(value, Choice):
        return nodes[0]
    return graph.lookup(value.selector, nodes) if any(nodes) else None
