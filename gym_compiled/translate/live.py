"""Reading the live env, without running or changing it.

Each real object gets one stand-in. What episodes never change is read as a constant, and watched. What
they do change is never read at all: until `reset` sets it, it is `Stale`. Which is which is learnt by
tracing, so a trace that finds a new change is thrown away and made again.
"""

import collections
import enum
import functools
import types
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gym_compiled.translate.aliases import Remedies
from gym_compiled.translate.errors import Place, Refused, Untranslatable
from gym_compiled.translate.graph import FALSE
from gym_compiled.translate.heap import Array, Bound, Buffer, Dict, Generator, Items, List, Record, boxed, is_fixed
from gym_compiled.translate.paths import Mutable, World
from gym_compiled.translate.values import MISSING, VARYING_KEYS, Marker, Stale, Value, holds, same, tuple_like
from gym_compiled.translate.watch import Watch

_IMMUTABLE = (
    type(None), int, float, complex, str, bytes, range, slice, frozenset, type, type(...), type(NotImplemented),
    enum.Enum, np.generic, np.dtype, np.ufunc, np.finfo, np.iinfo, type(np.sum), type(np.random.default_rng),
    types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodDescriptorType,
    types.WrapperDescriptorType, types.UnionType,
)  # fmt: skip
_DICTS = (dict, collections.OrderedDict, collections.defaultdict)
_LISTS = (list, collections.deque, set)
_LENGTH = object()  # The key of a change to a list's length, or to which keys a dictionary has.


class Origin(NamedTuple):
    """A real object, what the env calls it, and whether it is reached through a global or a class."""

    real: Any
    name: str
    is_global: bool


@dataclass
class Changes:
    """What episodes change, as found so far.

    Attributes:
        places: By the id of a real object and then by key, where it is changed.
        generators: Which generator an attribute holds from one episode to the next.
        remedies: For objects that are kept under several names.
    """

    places: dict[int, dict[Any, Place]] = field(default_factory=dict)
    generators: dict[tuple[int, str], Generator] = field(default_factory=dict)
    remedies: Remedies = field(default_factory=Remedies)


class Live:
    def __init__(self, changes: Changes) -> None:
        self.changes, self.watch = changes, Watch()
        self.inner: Any = None  # The hand-written kernel beneath, if there is one.
        self.origins: dict[Mutable, Origin] = {}
        self._stand_ins: dict[int, tuple[Any, Value]] = {}
        self._buffers: dict[int, Buffer] = {}
        self._attributes: dict[tuple[Record, str], Value] = {}
        self._class_attributes: dict[tuple[type, str, type | None], Any] = {}

    def adopt(self, real: Any, name: str = "", is_global: bool = False) -> Value:
        """The value that stands for a real object."""
        if isinstance(real, tuple):
            return tuple_like(type(real), [self.adopt(item, name, is_global) for item in real])
        owner = (
            getattr(real, "__self__", None) if isinstance(real, types.MethodType | types.BuiltinMethodType) else None
        )
        if owner is not None and not isinstance(owner, types.ModuleType):
            if isinstance(real, types.MethodType):
                return Bound(real.__func__, (self.adopt(owner, name, is_global),))
            if not isinstance(owner, type) and hasattr(type(owner), real.__name__):
                return Bound(getattr(type(owner), real.__name__), (self.adopt(owner, name, is_global),))
        if isinstance(real, _IMMUTABLE) and not (type(real) is frozenset and not is_fixed(self.adopt(tuple(real)))):
            return real
        if id(real) not in self._stand_ins:
            self._stand_ins[id(real)] = real, self._stand_in(Origin(real, name, is_global))
        return self._stand_ins[id(real)][1]

    def _stand_in(self, origin: Origin) -> Value:
        real, name, is_global = origin
        made: Mutable
        if type(real) is functools.partial:
            keywords = tuple((key, self.adopt(value, key, is_global)) for key, value in real.keywords.items())
            return Bound(self.adopt(real.func), self.adopt(real.args, name, is_global), keywords)
        if type(real) is np.ndarray and real.dtype.kind in "biufSU":
            return self._array(origin)
        if type(real) in _LISTS:
            made = List.existing(lambda: self._items(origin), type=type(real), maxlen=getattr(real, "maxlen", None))
        elif type(real) in _DICTS:
            factory = self.adopt(getattr(real, "default_factory", None))
            made = Dict.existing(lambda: self._entries(origin), type=type(real), factory=factory)
        else:
            made = Record.existing(dict, type=self.watch.attribute(real, "__class__"), real=real, places={})
        self.origins[made] = origin
        return made

    def _stale(self, origin: Origin, key: Hashable) -> Stale | None:
        place = self.changes.places.get(id(origin.real), {}).get(key)
        name = key if isinstance(key, str) and type(origin.real) not in _DICTS else origin.name
        reason = f"`{name}` outlasts the episode: it is changed here, and reset does not set it afresh"
        return None if place is None else Stale(reason, place)

    def attribute(self, record: Record, name: str) -> Value:
        """An attribute of the instance itself, as it is before `reset`."""
        if (record, name) not in self._attributes:
            origin = self.origins[record]
            value = self.changes.generators.get((id(record.real), name), self._stale(origin, name))
            if value is None:
                if isinstance(self.class_attribute(record.type, name), types.MemberDescriptorType):
                    real = self.watch.attribute(record.real, name)
                elif type(record.real).__dictoffset__:
                    real = self.watch.item(self.watch.attribute(record.real, "__dict__"), name)
                else:
                    real = MISSING
                value = self.adopt(real, name, origin.is_global)
            self._attributes[record, name] = value
        return self._attributes[record, name]

    def class_attribute(self, owner: type, name: str, after: type | None = None) -> Any:
        """The real object that a class or its bases give this name, or MISSING."""
        key = (owner, name, after)
        if key not in self._class_attributes:
            bases = owner.__mro__[owner.__mro__.index(after) + 1 :] if after else owner.__mro__
            found = (self.watch.class_item(base, name) for base in bases)
            self._class_attributes[key] = next((each for each in found if each is not MISSING), MISSING)
        return self._class_attributes[key]

    def _items(self, origin: Origin) -> Items | Stale:
        real, name, is_global = origin
        if (stale := self._stale(origin, _LENGTH)) is not None:
            return stale
        changed = self.changes.places.get(id(real), {})
        if changed:
            size, kept = len(real), [(index, item) for index, item in enumerate(real) if index not in changed]
            self.watch.condition(lambda: len(real) == size and all(same(real[index], item) for index, item in kept))
        else:
            self.watch.members(real)
        return Items.of(
            self._stale(origin, index) if index in changed else self.adopt(item, name, is_global)
            for index, item in enumerate(real)
        )

    def _entries(self, origin: Origin) -> dict[Hashable, Value]:
        real, name, is_global = origin
        if not is_fixed(self.adopt(tuple(real))):
            raise Untranslatable(f"`{name}`, whose keys are objects")
        changed = self.changes.places.get(id(real), {})
        if not changed:
            self.watch.members(real)
            self.watch.members(real.values())
            return {key: self.adopt(value, name, is_global) for key, value in real.items()}
        if VARYING_KEYS in changed:
            return dict.fromkeys((MISSING, VARYING_KEYS), self._stale(origin, VARYING_KEYS))
        kept = [key for key in real if key not in changed]
        self.watch.condition(lambda: [key for key in real if key not in changed] == kept)
        entries = {
            key: self._stale(origin, key) if key in changed else self.adopt(self.watch.item(real, key), name, is_global)
            for key in (*real, *changed)
        }
        if _LENGTH in entries:  # Then even whether a key is there is stale, which the marker's own entry says.
            entries[Marker.MISSING] = entries.pop(_LENGTH)
        return entries

    def _array(self, origin: Origin) -> Array:
        real = root = origin.real
        while isinstance(root.base, np.ndarray):
            root = root.base
        if root.dtype != real.dtype or not root.flags.forc or any(step % real.itemsize for step in real.strides):
            root = real
        if id(root) not in self._buffers:
            whole = origin._replace(real=root)
            # Changes to memory that is shared in ways that NumPy does not show could not be followed.
            is_read_only = (root.base is not None and not root.flags.forc) or not real.flags.writeable
            self._buffers[id(root)] = Buffer.existing(lambda: self._cells(whole), is_read_only=is_read_only)
            self.origins[self._buffers[id(root)]] = whole
        positions = np.arange(root.size)
        if not root.flags.forc or not real.size:
            return Array(self._buffers[id(root)], positions[: real.size].reshape(real.shape), real.dtype)
        start, *steps = (
            size // real.itemsize * positions.itemsize for size in (real.ctypes.data - root.ctypes.data, *real.strides)
        )
        return Array(self._buffers[id(root)], np.ndarray(real.shape, np.intp, positions, start, steps), real.dtype)

    def _cells(self, origin: Origin) -> Any:
        real = origin.real
        cells, changed = real.flatten("K" if real.flags.forc else "C"), self.changes.places.get(id(real), {})
        if not changed:
            self.watch.array(real)
            return cells
        self.watch.array(real, np.setdiff1d(np.arange(real.size), np.array(list(changed))))
        cells = boxed(cells)
        for index in changed:
            cells[index] = self._stale(origin, index)
        return cells

    def note_changes(self, world: World) -> bool:
        """Learn what a trace changed. Returns whether it had taken any of that for a constant."""
        misread = False
        for target, content in world.store.items():
            if target not in self.origins:
                continue
            real, name, is_global = self.origins[target]
            for key in self._changed_keys(target, content):
                place = target.places[key] if isinstance(target, Record) else target.changed_at  # type: ignore[index]
                if is_global:
                    raise Refused(f"`{name}` is global or belongs to a class, so a change outlasts the episode", place)
                known = self.changes.places.setdefault(id(real), {})
                if key not in known:
                    known[key] = place
                    misread |= not isinstance(target, Record) or (target, key) in self._attributes
        return misread

    def _changed_keys(self, target: Mutable, content: Any) -> Iterator[Hashable]:
        before = target.original()
        if isinstance(target, Record):
            yield from content
        elif isinstance(target, Dict):
            for key in before | content:
                old, new = before.get(key, MISSING), content.get(key, MISSING)
                if key is not MISSING and not same(old, new):
                    yield key
                    if old is MISSING or holds(new, lambda each: each is MISSING) is not FALSE:
                        yield _LENGTH
        elif isinstance(target, Buffer):
            pairs = enumerate(zip(boxed(before), boxed(content), strict=True))
            yield from (index for index, (old, new) in pairs if not same(old, new))
        elif isinstance(target, List) and content is not before:
            if (
                not (isinstance(before, Items) and isinstance(content, Items))
                or target.type is set
                or not content.is_fixed
                or len(content.entries) != len(before.entries)
            ):
                yield _LENGTH
            else:
                pairs = enumerate(zip(before.values, content.values, strict=True))
                yield from (index for index, (old, new) in pairs if not same(old, new))
        elif not isinstance(target, List):
            raise Untranslatable(f"changing a {type(self.origins[target].real).__name__}")
