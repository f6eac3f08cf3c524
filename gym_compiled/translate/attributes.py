"""`value.name`: Python's rules for finding and assigning attributes."""

import collections
import enum
import functools
import types
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gym_compiled.translate.arrays import rearranged
from gym_compiled.translate.errors import Refused, Untranslatable
from gym_compiled.translate.heap import Array, Bound, Dict, Flat, List, Record, type_of
from gym_compiled.translate.numbers import evaluate
from gym_compiled.translate.operators import is_generated
from gym_compiled.translate.paths import split, tracer
from gym_compiled.translate.sequences import is_missing, or_raise
from gym_compiled.translate.values import MISSING, Choice, Scalar, Symbolic, Unknown, Value, holds, without

_TUPLE_FIELD = type(collections.namedtuple("Pair", "first").first)  # type: ignore[attr-defined]
_C_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType, type(np.random.Generator.random))
_ARRAY_ATTRIBUTES = {
    "shape": lambda array: array.shape,
    "ndim": lambda array: len(array.shape),
    "size": lambda array: array.index.size,
    "dtype": lambda array: array.dtype,
    "flat": lambda array: Flat(array.buffer, array.index.ravel(), array.dtype, array.shift),
    "T": lambda array: rearranged(array, np.transpose),
}


@dataclass(frozen=True, eq=False)
class Super(Symbolic):
    after: type
    instance: Value


def get_attribute(value: Value, name: str) -> Value:
    return or_raise(find_attribute(value, name), AttributeError(name))


def find_attribute(value: Value, name: str) -> Value:
    """An attribute, which is MISSING where there is none."""
    live = tracer().live
    match value:
        case Choice():
            return split(value, lambda option: find_attribute(option, name))
        case Unknown():
            return replace(value, may_alias=True)
        case Super():
            owner = value.instance if isinstance(value.instance, type) else type_of(value.instance)
            return _bind(live.class_attribute(owner, name, value.after), name, value.instance)
        case _ if name == "__class__":
            return type_of(value)
        case Record():
            return _of_record(value, name)
        case Array() if name in _ARRAY_ATTRIBUTES:
            return _ARRAY_ATTRIBUTES[name](value)
        case Scalar() if name in ("shape", "ndim", "size", "dtype"):
            return getattr(value.type(0), name, MISSING)
        case Scalar() if name == "real" and value.type is not bool:
            return value
        case List(type=collections.deque) if name == "maxlen":
            return value.maxlen
        case Symbolic() if (
            not isinstance(value, Array | Scalar | List | Dict) and type_of(value) is not np.random.Generator
        ):
            raise Untranslatable(f"the attribute `{name}` of a function or iterator")
        case Symbolic() | tuple():
            return _bind(live.class_attribute(type_of(value), name), name, value)
        case types.ModuleType():
            if name not in vars(value):
                getattr(value, name, None)  # Some modules import their parts when these are first asked for.
            return live.adopt(live.watch.item(vars(value), name), name, is_global=True)
        case type():
            return _of_class(value, name)
        case enum.Enum():
            found = live.class_attribute(type(value), name)
            if isinstance(found, property | types.FunctionType):
                return _bind(found, name, value)
    return live.adopt(
        live.watch.attribute(value, name)
        if isinstance(value, types.FunctionType)
        else evaluate(getattr, value, name, MISSING),
        name,
        is_global=True,
    )


def _of_class(owner: type, name: str) -> Value:
    live = tracer().live
    found = live.class_attribute(owner, name)
    if isinstance(found, staticmethod):
        return found.__func__
    if isinstance(found, classmethod):
        return Bound(found.__func__, (owner,))
    if found is MISSING or isinstance(owner, enum.EnumMeta) or isinstance(found, types.ClassMethodDescriptorType):
        found = evaluate(getattr, owner, name, MISSING)
    return live.adopt(found, name, is_global=True)


def _of_record(record: Record, name: str) -> Value:
    live = tracer().live
    if isinstance(live.class_attribute(record.type, "__getattribute__"), types.FunctionType):
        raise Untranslatable(f"{record.type.__name__}.__getattribute__")
    if name == "__dict__" and record.real is not None:
        raise Refused(f"`vars` or `__dict__` of a {record.type.__name__}, through which a change could go unseen")
    inherited = live.class_attribute(record.type, name)
    if isinstance(inherited, property):
        return _bind(inherited, name, record)
    if isinstance(inherited, types.MemberDescriptorType):
        inherited = MISSING
    elif hasattr(type(inherited), "__set__"):
        raise Untranslatable(f"{record.type.__name__}.{name}, which is not written in Python")

    def from_class() -> Value:
        fallback = live.class_attribute(record.type, "__getattr__") if inherited is MISSING else MISSING
        return _bind(inherited, name, record) if fallback is MISSING else tracer().call(fallback, record, name)

    own = record.get(name)
    return tracer().branch(holds(own, is_missing), from_class, lambda: without(own, is_missing))


def _bind(found: Any, name: str, instance: Value) -> Value:
    """What an attribute of its class is for an instance."""
    if isinstance(found, (types.FunctionType, *_C_METHODS)):
        return Bound(found, (instance,))
    if isinstance(found, staticmethod):
        return found.__func__
    if isinstance(found, classmethod):
        return Bound(found.__func__, (instance if isinstance(instance, type) else type_of(instance),))
    if isinstance(found, property):
        return tracer().call(found.fget, instance)
    if isinstance(found, functools.cached_property):
        instance.set(name, value := tracer().call(found.func, instance))
        return value
    if isinstance(found, _TUPLE_FIELD):
        return found.__get__(instance)
    if hasattr(type(found), "__get__"):
        raise Untranslatable(f"the attribute `{name}` of a {type_of(instance).__name__}")
    return tracer().live.adopt(found, name, is_global=True)


def set_attribute(target: Value, name: str, value: Value) -> None:
    if isinstance(target, Choice):
        split(target, lambda option: set_attribute(option, name, value))
    elif isinstance(target, type | types.ModuleType | types.FunctionType):
        raise Refused(f"`{name}` is global or belongs to a class, so a change outlasts the episode")
    elif not isinstance(target, Record):
        raise Untranslatable(f"assigning to `{name}` of a {type_of(target).__name__}")
    elif isinstance(method := tracer().live.class_attribute(target.type, "__setattr__"), types.FunctionType):
        if is_generated(method):
            tracer().throw(AttributeError(f"{target.type.__name__} is frozen"))
        tracer().call(method, target, name, value)
    elif method not in (object.__setattr__, types.SimpleNamespace.__setattr__):
        raise Untranslatable(f"assigning to `{name}` of a {target.type.__name__}")
    else:
        store_attribute(target, name, value)


def store_attribute(target: Record, name: str, value: Value) -> None:
    """`object.__setattr__`."""
    inherited = tracer().live.class_attribute(target.type, name)
    if isinstance(inherited, property):
        tracer().call(inherited.fset, target, value)
    elif hasattr(type(inherited), "__set__") and not isinstance(inherited, types.MemberDescriptorType):
        raise Untranslatable(f"{target.type.__name__}.{name}, which is not written in Python")
    else:
        target.set(name, value)
