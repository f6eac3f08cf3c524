"""The mutable values: objects, dictionaries, lists and arrays. Each is a reference, as in Python."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_compiled.translate import graph
from gym_compiled.translate.errors import Place, TooLarge, Untranslatable
from gym_compiled.translate.graph import FALSE, TRUE, Node
from gym_compiled.translate.logs import Tail
from gym_compiled.translate.paths import Mutable, tracer
from gym_compiled.translate.values import (
    IGNORED,
    MISSING,
    Symbolic,
    Unknown,
    Value,
    identity,
    same,
    select,
    unknown_among,
)

type Cells = NDArray[Any]
"""An array of values: of dtype object if any depends on the episode."""

MAX_CELLS = 1024
"""The most numbers in an array that depends on the episode."""


class Namespace(Mutable):
    """Values by name. The content holds only those that have been assigned."""

    def unassigned(self, name: Any) -> Value:
        return MISSING

    def get(self, name: Any) -> Value:
        content = self.content
        return content[name] if name in content else self.unassigned(name)

    def set(self, name: Any, value: Value) -> None:
        self.content = {**self.content, name: value}

    def merge(self, condition: Node, if_true: Any, if_false: Any) -> Any:
        return {
            name: select(
                condition, *(side[name] if name in side else self.unassigned(name) for side in (if_true, if_false))
            )
            for name in if_false | if_true
        }


class Record(Namespace):
    """An instance of a class.

    Attributes:
        real: The object itself, if it was there before the episode.
    """

    real: Any = None

    def __init__(self, of_type: type, content: dict[str, Value]) -> None:
        self.type = of_type
        self.places: dict[str, Place] = {}
        super().__init__(content)

    def unassigned(self, name: str) -> Value:
        return MISSING if self.real is None else tracer().live.attribute(self, name)

    def set(self, name: str, value: Value) -> None:
        self.places[name] = tracer().place
        super().set(name, value)


class Dict(Namespace):
    """A dictionary. A key's value may be MISSING in some episodes. Keys that vary are under VARYING_KEYS."""

    def __init__(self, content: dict[Hashable, Value], of_type: type = dict, factory: Value = None) -> None:
        self.type, self.factory = of_type, factory
        super().__init__(content)

    def merge(self, condition: Node, if_true: Any, if_false: Any) -> Any:
        if [key for key in if_true if key in if_false] != [key for key in if_false if key in if_true]:
            raise Untranslatable("a dictionary whose order depends on the episode")
        return super().merge(condition, if_true, if_false)


class Entry(NamedTuple):
    present: Node
    value: Value


class Items(NamedTuple):
    """The content of a sequence whose length may depend on the episode: the entries that are present.

    Attributes:
        packed: Among this many leading entries, no absent one comes before a present one.
    """

    entries: tuple[Entry, ...]
    packed: int

    @classmethod
    def of(cls, values: Iterable[Value]) -> Items:
        entries = tuple(Entry(TRUE, value) for value in values)
        return cls(entries, len(entries))

    @classmethod
    def sparse(cls, entries: Iterable[Entry], packed: int = 0) -> Items:
        """Entries of which at least the first `packed` are known to be packed."""
        given = tuple(entries)
        kept = tuple(entry for entry in given if entry.present is not FALSE)
        certain = next((index for index, entry in enumerate(kept) if entry.present is not TRUE), len(kept))
        known = sum(entry.present is not FALSE for entry in given[:packed])
        return cls(kept, min(len(kept), max(known, certain + 1)))

    @property
    def is_fixed(self) -> bool:
        return self.is_packed and (not self.entries or self.entries[-1].present is TRUE)

    @property
    def is_packed(self) -> bool:
        return self.packed == len(self.entries)

    @property
    def values(self) -> list[Value]:
        return [entry.value for entry in self.entries]

    def entry(self, index: int) -> Entry:
        return self.entries[index] if index < len(self.entries) else Entry(FALSE, IGNORED)

    def length(self) -> Node:
        return graph.constant(len(self.entries)) if self.is_fixed else graph.count(e.present for e in self.entries)

    def pack(self) -> Items:
        """The same items, with item i in entry i."""
        entries = list(self.entries[: self.packed])
        for present, value in self.entries[self.packed :]:
            tracer().spend(len(entries))
            before = TRUE
            for index, (taken, old) in enumerate([*entries, Entry(FALSE, IGNORED)]):
                entries[index : index + 1] = [
                    Entry(graph.either(taken, graph.both(before, present)), select(taken, old, value))
                ]
                before = taken
        return Items(tuple(entries), len(entries))


class List(Mutable):
    """A list, deque or set. Its content is `Items`, or an Unknown.

    Attributes:
        is_ordered: False for a set whose order of iteration is not known.
        limit: A length that the code has been seen to hold it to, or 0. It is only a hint of how much room it needs.
    """

    is_ordered, limit = True, 0

    def __init__(self, content: Any, of_type: type = list, maxlen: int | None = None) -> None:
        self.type, self.maxlen, self.is_ordered = of_type, maxlen, of_type is not set
        super().__init__(content)

    def merge(self, condition: Node, if_true: Any, if_false: Any) -> Any:
        if (inherited := unknown_among((if_true, if_false))) is not None:
            if not isinstance(inherited, Tail):
                return inherited
            return if_true.merged(condition, if_false) if inherited is if_true else inherited.alone()
        size = max(len(if_true.entries), len(if_false.entries))
        pairs = [(if_true.entry(index), if_false.entry(index)) for index in range(size)]
        entries = [
            a if a is b else Entry(graph.where(condition, a.present, b.present), select(condition, a.value, b.value))
            for a, b in pairs
        ]
        return Items.sparse(entries, min(size if side.is_packed else side.packed for side in (if_true, if_false)))


class Stream(Symbolic):
    """An iterator. Its entries are worked out as they are asked for, in the world of whoever asks."""

    def __init__(self, entries: Iterator[Entry], is_ordered: bool = True) -> None:
        self._entries: Iterator[Entry] | None = entries
        self.is_ordered, self._loops = is_ordered, tracer().loops

    def take(self) -> Iterator[Entry]:
        entries, self._entries = self._entries, None
        if entries is None or tracer().loops != self._loops:
            raise Untranslatable("an iterator that is used twice")
        return entries


class Keys(Stream):
    """`dict.keys()`, which is compared as a set."""


def boxed(cells: Cells) -> Cells:
    """The same cells, as an array of objects."""
    if cells.dtype == object:
        return cells
    if cells.size > MAX_CELLS:
        raise TooLarge(f"it computes with an array of over {MAX_CELLS:,} numbers")
    return np.fromiter(cells.flat, object, cells.size).reshape(cells.shape)


def as_cells(values: Iterable[Value], shape: tuple[int, ...] = (-1,)) -> Cells:
    return np.fromiter(values, object).reshape(shape)


class Buffer(Mutable):
    """The memory of an array and its views. Its content is flat `Cells`."""

    def merge(self, condition: Node, if_true: Any, if_false: Any) -> Any:
        tracer().spend(len(if_true) // 8)
        pairs = zip(boxed(if_true), boxed(if_false), strict=True)
        return as_cells(a if same(a, b) else select(condition, a, b) for a, b in pairs)


class ViewOrCopy(Buffer):
    """What `ravel` or `reshape` gives when the order is in doubt. It is good until either array is changed."""

    source: Buffer
    seen: Cells
    REASON = "`ravel` or `reshape` that is a view or a copy, depending on an array's order in memory: use `flatten`"

    @property
    def content(self) -> Any:
        if self.source.content is not self.seen:
            raise Untranslatable(self.REASON)
        return self.original()

    @content.setter
    def content(self, content: Any) -> None:
        raise Untranslatable(self.REASON)


def _is_transposed(array: NDArray[Any]) -> bool:
    strides = [abs(stride) for stride in array.squeeze().strides if stride]
    return strides != sorted(strides, reverse=True)


class Shift(NamedTuple):
    """How far along its buffer a view lies, if that depends on the episode, and how far it can."""

    node: Node
    possible: NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Array(Symbolic):
    """A view of a buffer. NumPy itself works out what slicing or reshaping does, on `index`.

    Attributes:
        index: Where each element lies in the buffer.
        order_in_doubt: Whether the real array may lie in memory otherwise than `index` says.
    """

    buffer: Buffer
    index: NDArray[np.intp]
    dtype: np.dtype[Any]
    shift: Shift | None = None
    order_in_doubt: bool = False

    @classmethod
    def of(cls, cells: Cells, dtype: np.dtype[Any]) -> Array:
        """A new array. The cells must already be of this dtype."""
        if dtype.kind not in "biufSU":
            raise Untranslatable(f"an array of dtype {dtype}")
        flat = cells.flatten()
        if flat.dtype == object and not any(isinstance(cell, Symbolic) for cell in flat):
            flat = flat.astype(dtype)
        trace = tracer()
        trace.order_in_doubt |= _is_transposed(cells)
        in_doubt = trace.order_in_doubt and cells.squeeze().ndim > 1
        return cls(Buffer(flat), np.arange(cells.size).reshape(cells.shape), dtype, order_in_doubt=in_doubt)

    def pass_on_order(self) -> None:
        """Note that new arrays may take after this one."""
        if self.index.ndim > 1 and (self.order_in_doubt or _is_transposed(self.index)):
            tracer().order_in_doubt = True

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index.shape


class Flat(Array):
    """`array.flat`, whose slices are copies."""


@dataclass(frozen=True, eq=False)
class Bound(Symbolic):
    """A function with some arguments given: a bound method, or a `functools.partial`."""

    function: Value
    args: tuple[Value, ...]
    keywords: tuple[tuple[str, Value], ...] = ()

    def identity(self) -> Hashable:
        return identity((self.function, self.args, self.keywords))


@dataclass(frozen=True, eq=False)
class Generator(Symbolic):
    """A NumPy generator that `reset` seeds. It lives in the field of the kernel's state that has this name."""

    name: str

    def identity(self) -> Hashable:
        return Generator, self.name


def type_of(value: Value) -> type:
    """The class of a value that is not a Choice."""
    if not isinstance(value, Symbolic):
        return type(value)
    if isinstance(value, Array):
        return np.ndarray
    if isinstance(value, Generator):
        return np.random.Generator
    if isinstance(value, Unknown):
        value.use()
    return getattr(value, "type", Iterator if isinstance(value, Stream) else Callable)  # type: ignore[arg-type]


def is_fixed(value: Value) -> bool:
    """Whether a value is immutable, and the same in every episode."""
    return all(map(is_fixed, value)) if isinstance(value, tuple) else not isinstance(value, Symbolic)
