"""Calling a value: a function that is entered, a class, or something that the library knows."""

import dataclasses
import enum
import math
import random
import sys
import types
from typing import Any

import numpy as np

from gym_compiled.translate.arrays import collapse
from gym_compiled.translate.attributes import set_attribute, store_attribute
from gym_compiled.translate.coercion import NotConstant, absorb, realise
from gym_compiled.translate.errors import Refused, Untranslatable
from gym_compiled.translate.frames import Function, Surroundings
from gym_compiled.translate.graph import INT
from gym_compiled.translate.heap import Array, Bound, Dict, List, Record, Stream, is_fixed, type_of
from gym_compiled.translate.library import LIBRARY, Rule, is_pure, name_of
from gym_compiled.translate.library.draws import UNSEEDED
from gym_compiled.translate.logs import Tail
from gym_compiled.translate.numbers import evaluate
from gym_compiled.translate.operators import is_generated, special_method
from gym_compiled.translate.paths import split, split_all, split_range, tracer, unknown
from gym_compiled.translate.sequences import is_missing, or_raise
from gym_compiled.translate.source import source_of
from gym_compiled.translate.statements import run_function
from gym_compiled.translate.subscripts import look_up
from gym_compiled.translate.ufuncs import store_result, ufunc
from gym_compiled.translate.values import (
    MISSING,
    Choice,
    Scalar,
    Unknown,
    Value,
    holds,
    options_of,
    tuple_like,
    unknown_among,
)

_NOT_ENTERED = sys.stdlib_module_names | {"numpy", "scipy", "numba", "torch", "jax", "pandas", "pygame", "matplotlib"}
_MAKE_TEXT = (str, repr, format, str.format)  # Text is seldom used, and a log of it has no end of cases.
_FEW_CASES = 64
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)


def call(function: Value, /, *args: Value, **keywords: Value) -> Value:
    match function:
        case Bound():
            return call(function.function, *function.args, *args, **dict(function.keywords) | keywords)
        case Function():
            return run_function(function, args, keywords)
        case Choice():
            return split(function, lambda option: call(option, *args, **keywords))
        case Unknown():
            function.use()
        case Record() if isinstance(function.real, types.GenericAlias):
            return call(function.real.__origin__, *args, **keywords)
    _refuse_unseeded(function, args)
    if function is vars and args:
        return call(getattr, *args, "__dict__")
    rule = LIBRARY.get(function) or LIBRARY.get(getattr(function, "__code__", None))
    for each in options_of(args[0] if args else next(iter(keywords.values()), None)):
        if isinstance(each, Array):  # Such as for `np.zeros_like`, which reads no cells.
            each.pass_on_order()
    if isinstance(function, np.ufunc) and function.nout == 1 and keywords.keys() == {"out", "where"}:
        results = call(np.where, keywords["where"], ufunc(function, *args), keywords["out"])
        return split(keywords["out"], lambda out: store_result(out, results))
    if is_pure(function) and keywords.get("out") is None:
        keywords.pop("out", None)
        return _call_pure(function, rule, args, keywords)
    if rule is not None:
        return _follow(rule, args, keywords)
    if isinstance(function, np.ufunc) and function.nout == 1 and keywords.keys() == {"out"}:
        return store_result(keywords["out"], ufunc(function, *args))
    if hasattr(function, "dispatch") and isinstance(function, types.FunctionType):  # functools.singledispatch
        return split(args[0], lambda first: call(function.dispatch(type_of(first)), first, *args[1:], **keywords))  # type: ignore[attr-defined]
    if isinstance(function, type) and (made := _instantiate(function, args, keywords)) is not MISSING:
        return made
    if isinstance(function, types.FunctionType) and _is_entered(function):
        return run_function(prepared(function), args, keywords)
    if isinstance(function, Record) and isinstance(function.type.__call__, types.FunctionType):
        return call(special_method(function, "call"), function, *args, **keywords)
    # Tracing goes on, to see whether what follows outlasts the episode.
    reason = f"a call to {name_of(function.real if isinstance(function, Record) else function)}"
    tracer().flag(reason)
    if args and function is not print:
        _refuse_if_lasting(args[0], reason)
    return Unknown(reason, tracer().place)


def _refuse_if_lasting(argument: Value, reason: str) -> None:
    """A function such as `heapq.heappush` changes its first argument."""
    trace, owner = tracer(), argument.buffer if isinstance(argument, Array) else argument
    if isinstance(argument, Array | List | Dict) and owner in trace.live.origins and owner not in trace.world.store:
        name = trace.live.origins[owner].name
        raise Refused(f"{reason}, which may change `{name}` in a way that outlasts the episode")


def _is_entered(function: types.FunctionType) -> bool:
    return function.__globals__.get("__name__", "").partition(".")[0] not in _NOT_ENTERED


def _refuse_unseeded(function: Any, args: tuple[Value, ...]) -> None:
    receiver = args[0] if args else None
    real = function.real if isinstance(function, Record) else function
    if real is random.Random or real is np.random.RandomState:
        raise Refused(f"a generator made by {real.__name__}(): use self.np_random, or np.random.default_rng(seed)")
    is_global = isinstance(getattr(real, "__self__", None), _GENERATORS) or real is np.random.seed
    if is_global or (
        isinstance(receiver, Record) and isinstance(receiver.real, _GENERATORS) and _is_method(real, receiver)
    ):
        raise Refused(UNSEEDED)


def _is_method(function: Any, receiver: Record) -> bool:
    return getattr(receiver.type, getattr(function, "__name__", ""), None) is function


def prepared(function: types.FunctionType, is_library: bool = False) -> Function:
    live = tracer().live
    read = getattr if is_library else live.watch.attribute
    code = read(function, "__code__")
    definition, class_name = source_of(code)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    around = Surroundings(code.co_filename, class_name, function.__globals__, cells, is_library)
    defaults = live.adopt(read(function, "__defaults__") or (), "a default argument", is_global=True)
    named = read(function, "__kwdefaults__") or {}
    keyword_defaults = {name: live.adopt(live.watch.item(named, name), name, is_global=True) for name in named}
    return Function(definition, around, None, defaults, keyword_defaults)


def _follow(rule: Rule, args: tuple[Value, ...], keywords: dict[str, Value]) -> Value:
    if rule.is_interpreted:
        return run_function(prepared(rule.function, is_library=True), args, keywords)  # type: ignore[arg-type]
    count = len(args) if rule.splits is None else rule.splits
    known = [collapse(each) for each in args[:count]] if rule.only_reads else args[:count]
    return split_all(known, lambda *options: rule.function(*options, *args[count:], **keywords))


def _call_pure(function: Any, rule: Rule | None, args: tuple[Value, ...], keywords: dict[str, Value]) -> Value:
    """Call a function without effects: really if it can be, and otherwise by its rule."""
    given = [*args, *keywords.values()]
    if rule and function in (len, bool) and isinstance(args and args[0], List) and isinstance(args[0].content, Tail):
        return _follow(rule, args, keywords)
    inherited = unknown_among(each.content if isinstance(each, List) else each for each in given)
    if inherited is not None:
        return dataclasses.replace(inherited, may_alias=inherited.may_alias or name_of(function).startswith("np."))
    if isinstance(function, np.ufunc) and len(args) > function.nin:
        return call(function, *args[: function.nin], out=args[function.nin], **keywords)
    if rule is None or rule.only_reads:
        try:
            deep = name_of(function).startswith(("np.", "math."))  # Builtins may keep what a container holds.
            real = [realise(each, deep) for each in args], {key: realise(each, deep) for key, each in keywords.items()}
        except NotConstant:
            pass
        else:
            return absorb(evaluate(function, *real[0], **real[1]))
    if rule is not None:
        return _follow(rule, args, keywords)
    if isinstance(function, np.ufunc) and function.nout == 1 and not keywords:
        return ufunc(function, *args)
    if any(isinstance(each, Choice) for each in args):
        return split_all(args, lambda *options: call(function, *options, **keywords))
    if function not in _MAKE_TEXT and (place := _few_valued(args)) is not None:
        number, before, after = args[place], args[:place], args[place + 1 :]
        return split_range(number.node, lambda each: call(function, *before, number.type(each), *after, **keywords))
    if any(isinstance(each, Function | Bound | Stream | types.FunctionType) for each in given):
        raise Untranslatable(f"a call to {name_of(function)}")
    return unknown(
        f"{name_of(function)} of something that depends on the episode", any(isinstance(e, Array) for e in given)
    )


def _few_valued(args: tuple[Value, ...]) -> int | None:
    """Which argument to try each value of, if all that varies is whole numbers with few values among them."""
    places = [place for place, each in enumerate(args) if not is_fixed(each)]
    if not places or not all(isinstance(args[place], Scalar) and args[place].node.kind == INT for place in places):
        return None
    cases = math.prod(args[place].node.high - args[place].node.low + 1 for place in places)
    return places[0] if cases <= _FEW_CASES else None


def _instantiate(of_type: Any, args: tuple[Value, ...], keywords: dict[str, Value]) -> Value:
    """A new instance, or MISSING if the class is not one that Python code fully describes."""
    live = tracer().live
    if issubclass(of_type, BaseException):
        return of_type.__new__(of_type, *(each if is_fixed(each) else "..." for each in args))
    if isinstance(of_type, enum.EnumMeta):
        found = look_up(Dict({each.value: each for each in of_type} | {each: each for each in of_type}), *args)  # type: ignore[var-annotated]
        tracer().flag(f"a value that {of_type.__name__} does not have", holds(found, is_missing))
        return or_raise(found, ValueError())
    new, initialise = (live.class_attribute(of_type, name) for name in ("__new__", "__init__"))
    if issubclass(of_type, tuple) and getattr(new, "__func__", new).__module__.startswith("namedtuple_"):
        given = live.adopt(tuple(of_type._field_defaults.items()))
        fields = dict(given) | dict(zip(of_type._fields, args, strict=False)) | keywords
        if len(fields) != len(of_type._fields) or len(args) > len(fields):
            raise Untranslatable(f"these arguments to {of_type.__name__}")
        return tuple_like(of_type, [fields[name] for name in of_type._fields])
    if of_type is types.SimpleNamespace and not args:
        return Record(of_type, keywords)
    if new is not object.__new__ or type(of_type).__call__ is not type.__call__:
        return MISSING
    made = Record(of_type, {})
    if is_generated(initialise):
        _initialise_dataclass(made, initialise, args, keywords)
    elif initialise is not object.__init__:
        call(initialise, made, *args, **keywords)
    return made


def _initialise_dataclass(made: Record, initialise: Any, args: tuple[Value, ...], keywords: dict[str, Value]) -> None:
    live, code = tracer().live, initialise.__code__
    owner = next(base for base in made.type.__mro__ if vars(base).get("__init__") is initialise)
    given = dict(zip(code.co_varnames[1 : code.co_argcount], args, strict=False)) | keywords
    for field in dataclasses.fields(owner):
        if field.name in given:
            value = given.pop(field.name)
        elif field.default_factory is not dataclasses.MISSING:
            value = call(live.adopt(field.default_factory))
        elif field.default is not dataclasses.MISSING:
            value = live.adopt(field.default, field.name, is_global=True)
        elif field.init:
            raise Untranslatable(f"{owner.__name__} without `{field.name}`")
        else:
            continue
        (store_attribute if owner.__dataclass_params__.frozen else set_attribute)(made, field.name, value)  # type: ignore[attr-defined]
    if given or len(args) >= code.co_argcount:
        raise Untranslatable(f"these arguments to {owner.__name__}")
    if (finish := live.class_attribute(made.type, "__post_init__")) is not MISSING:
        call(finish, made)
