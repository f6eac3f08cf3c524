"""Copies of objects, and the functions of dataclasses and named tuples."""

import collections
import copy
import dataclasses
from typing import Any

from gym_compiled.translate.arrays import cells_of
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.heap import Array, Dict, Entry, Items, List, Record, type_of
from gym_compiled.translate.library.table import equivalent, primitive
from gym_compiled.translate.operators import special_method
from gym_compiled.translate.paths import split, tracer
from gym_compiled.translate.sequences import content_of, mapping_of
from gym_compiled.translate.values import (
    Scalar,
    Symbolic,
    Unknown,
    Value,
    tuple_like,
)


@primitive(copy.copy)
def _shallow_copy(value: Value) -> Value:
    return _copy(value, lambda each: each)


@primitive(copy.deepcopy)
def _deep_copy(value: Value) -> Value:
    seen: set[int] = set()

    def copied(each: Value) -> Value:
        if isinstance(each, Array | List | Dict | Record):
            if id(each) in seen:
                raise Untranslatable("a deep copy of something that holds one object twice")
            seen.add(id(each))
        return _copy(each, lambda part: split(part, copied))

    return copied(value)


def _copy(value: Value, part: Any) -> Value:
    match value:
        case Array():
            return Array.of(cells_of(value), value.dtype)
        case tuple():
            return tuple_like(type(value), map(part, value))
        case List():
            items = content_of(value)
            entries = tuple(Entry(present, part(item)) for present, item in items.entries)
            return List(Items(entries, items.packed), value.type, value.maxlen)
        case Dict():
            return Dict({key: part(each) for key, each in mapping_of(value).items()}, value.type, value.factory)
        case Record():
            hooks = ("copy", "deepcopy", "getstate", "setstate", "reduce", "reduce_ex")
            if value.real is None and all(special_method(value, hook) is None for hook in hooks):
                return Record(value.type, {name: part(each) for name, each in value.content.items()})
    if isinstance(value, Symbolic) and not isinstance(value, Scalar | Unknown):
        raise Untranslatable(f"copying a {type_of(value).__name__}")
    return value


@primitive()
def _field_names(instance: Record) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(instance.type))


@primitive(dataclasses.is_dataclass)
def _is_dataclass(obj: Value) -> bool:
    return dataclasses.is_dataclass(obj if isinstance(obj, type) else type_of(obj))


@primitive(dataclasses.fields)
def _fields(instance: Value) -> Value:
    return tracer().live.adopt(dataclasses.fields(instance if isinstance(instance, type) else type_of(instance)))


@equivalent()
def _unpacked(value: Any, unpack: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return unpack(value)
    if type(value) in (list, tuple):
        return type(value)([_unpacked(each, unpack) for each in value])
    if isinstance(value, (list, tuple, dict)):
        raise NotImplementedError("astuple or asdict of a dictionary or a named tuple")
    return copy.deepcopy(value)


@equivalent(dataclasses.astuple)
def _as_tuple(obj: Any) -> Any:
    return tuple([_unpacked(getattr(obj, name), dataclasses.astuple) for name in _field_names(obj)])


@equivalent(dataclasses.asdict)
def _as_dict(obj: Any) -> Any:
    return {name: _unpacked(getattr(obj, name), dataclasses.asdict) for name in _field_names(obj)}


@equivalent(dataclasses.replace)
def _replace(obj: Any, /, **changes: Any) -> Any:
    return type(obj)(**{name: getattr(obj, name) for name in _field_names(obj)} | changes)


_Example = collections.namedtuple("_Example", ())  # Each named tuple has its own methods, with the same code.


@equivalent(_Example._replace.__code__)
def _replace_items(self: Any, /, **changes: Any) -> Any:
    return type(self)(**self._asdict() | changes)


@equivalent(_Example._asdict.__code__)
def _items_by_name(self: Any) -> Any:
    return dict(zip(self._fields, self, strict=True))


@equivalent(_Example._make.__code__)
def _make(cls: Any, iterable: Any) -> Any:
    return cls(**dict(zip(cls._fields, iterable, strict=True)))
