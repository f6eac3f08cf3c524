"""Copies of objects, and the functions of `dataclasses`."""

import copy
import dataclasses
from typing import Any

import numpy as np

from gym_compiled.translate.arrays import cells_of
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.heap import Array, Dict, Entry, Items, List, Record, type_of
from gym_compiled.translate.library.table import equivalent, primitive
from gym_compiled.translate.operators import special_method
from gym_compiled.translate.paths import split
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


@equivalent(dataclasses.astuple)
def _as_tuple(obj: Any) -> Any:
    values = [getattr(obj, name) for name in _field_names(obj)]
    if not all(each is None or np.isscalar(each) or isinstance(each, np.ndarray) for each in values):
        raise NotImplementedError("astuple or asdict of anything but numbers, text and arrays")
    return tuple([copy.copy(each) for each in values])


@equivalent(dataclasses.asdict)
def _as_dict(obj: Any) -> Any:
    return dict(zip(_field_names(obj), dataclasses.astuple(obj), strict=True))


@equivalent(dataclasses.replace)
def _replace(obj: Any, /, **changes: Any) -> Any:
    return type(obj)(**{name: getattr(obj, name) for name in _field_names(obj)} | changes)
