"""Python's operators, on values of any sort."""

import dataclasses
import enum
import operator
from functools import partial
from types import FunctionType

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.arrays import collapse, values_of
from gym_compiled.translate.coercion import absorb, is_sequence
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.graph import BOOL, FALSE, TRUE, Node
from gym_compiled.translate.heap import Array, Dict, Items, Keys, List, Record, Stream, is_fixed, type_of
from gym_compiled.translate.logs import Tail
from gym_compiled.translate.numbers import (
    COMPARISONS,
    absolute,
    evaluate,
    is_nan,
    negative,
    plain,
    python_arithmetic,
    require,
)
from gym_compiled.translate.paths import split, split_all, split_range, tracer, unknown
from gym_compiled.translate.sequences import (
    is_missing,
    items_of,
    joined,
    mapping_of,
    varying_pairs,
    without_varying_keys,
)
from gym_compiled.translate.ufuncs import store_result, ufunc
from gym_compiled.translate.values import (
    MISSING,
    Choice,
    Scalar,
    Symbolic,
    Unknown,
    Value,
    holds,
    node_of,
    number_type,
    scalar,
    unknown_among,
)

_UFUNCS = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "floordiv": np.floor_divide,
    "mod": np.remainder, "pow": np.power, "and_": np.bitwise_and, "or_": np.bitwise_or, "xor": np.bitwise_xor,
    "lshift": np.left_shift, "rshift": np.right_shift, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal, "eq": np.equal, "ne": np.not_equal,
    "neg": np.negative, "pos": np.positive, "invert": np.invert, "abs": np.absolute,
}  # fmt: skip
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_SET_METHODS = {
    "or_": set.union,
    "and_": set.intersection,
    "sub": set.difference,
    "le": set.issubset,
    "ge": set.issuperset,
    "xor": set.symmetric_difference,
}


def special_method(value: Value, name: str) -> Value | None:
    """A method such as `__add__` that a class written in Python gives a value."""
    if not isinstance(value, Record | enum.Enum | tuple) or type(value) is tuple:
        return None
    method = tracer().live.class_attribute(type_of(value), f"__{name.rstrip('_')}__")
    if isinstance(method, FunctionType):
        return None if method.__module__ == "enum" else method
    if isinstance(value, Record) and method is not MISSING and method is not getattr(object, f"__{name}__", None):
        raise Untranslatable(f"{value.type.__name__}.__{name}__, which is not written in Python")
    return None


def truth(value: Value) -> Node:
    """`bool(value)`."""
    if isinstance(value, Scalar):
        return graph.cast(value.node, BOOL)
    if isinstance(value, Choice):
        return node_of(split(value, lambda option: scalar(truth(option), bool)))
    for name in ("bool", "len"):
        if (method := special_method(value, name)) is not None:
            return truth(tracer().call(method, value))
    match value:
        case Unknown():
            value.use()
        case Array():
            if value.index.size != 1:
                tracer().throw(ValueError("the truth of an array that has not one element is ambiguous"))
            return truth(values_of(value)[0])
        case List() | Dict():
            return graph.cast(length(value), BOOL)
    return TRUE if isinstance(value, Symbolic) else graph.constant(evaluate(bool, value), BOOL)


def length(value: Value) -> Node:
    if isinstance(value, Choice):
        if all(isinstance(each, List) for each in value.options):
            return items_of(value, in_order=False).length()
        return node_of(split(value, lambda option: scalar(length(option), int)))
    if (method := special_method(value, "len")) is not None:
        return node_of(tracer().call(int, tracer().call(method, value)))
    if isinstance(value, Dict):
        entries = mapping_of(without_varying_keys(value)).values()
        fixed = graph.count(graph.negate(holds(each, is_missing)) for each in entries)
        return graph.apply("add", fixed, varying_pairs(value).length())
    if isinstance(value, List) and isinstance(value.content, Tail):
        return value.content.count()
    if isinstance(value, List | Stream | Unknown):
        return items_of(value, in_order=False).length()
    return graph.constant(evaluate(len, value.index if isinstance(value, Array) else value))


def unary(op: str, value: Value) -> Value:
    """`op` is neg, pos, invert or abs."""
    if isinstance(value, Choice):
        return split(collapse(value), partial(unary, op))
    if (method := special_method(value, op)) is not None:
        return tracer().call(method, value)
    if isinstance(value, Unknown):
        return value
    if _is_numpy(value):
        return ufunc(_UFUNCS[op], value)
    if not isinstance(value, Scalar):
        return evaluate(getattr(operator, op), value)
    if value.type is float and op != "invert":
        return value if op == "pos" else scalar((negative if op == "neg" else absolute)(value.node), float)
    if op == "abs":
        require(graph.compare("ne", graph.cast(value.node, graph.INT), graph.MIN_INT), "a whole number beyond 64 bits")
        return scalar(node_of(ufunc(np.absolute, python_arithmetic("add", value, 0))), int)
    return python_arithmetic(*{"neg": ("sub", 0, value), "pos": ("add", value, 0), "invert": ("xor", value, -1)}[op])


def _is_numpy(value: Value) -> bool:
    return isinstance(value, Array) or issubclass(number_type(value) or object, np.generic)


def binary(op: str, a: Value, b: Value) -> Value:
    """An arithmetic operator or a comparison, by its name in the `operator` module."""
    if isinstance(a, Choice) or isinstance(b, Choice):
        return split_all([collapse(a), collapse(b)], partial(binary, op))
    if (inherited := unknown_among((a, b))) is not None:
        return inherited
    if (result := _by_methods(op, a, b)) is not NotImplemented:
        return result
    if is_fixed(a) and is_fixed(b):
        return absorb(evaluate(getattr(operator, op), a, b))
    if op == "matmul":
        return tracer().call(np.matmul, a, b)
    are_numbers = [number_type(plain(each)) is not None for each in (a, b)]
    if op == "mul" and any(are_numbers) and any(isinstance(each, tuple | List | str) for each in (a, b)):
        return _repeated(*((b, a) if are_numbers[0] else (a, b)))
    if any(isinstance(each, Array) for each in (a, b)) and not any(each is None for each in (a, b)):
        return ufunc(_UFUNCS[op], a, b)
    if (_is_numpy(a) or _is_numpy(b)) and all(
        is_number or is_sequence(each) for is_number, each in zip(are_numbers, (a, b), strict=True)
    ):
        return ufunc(_UFUNCS[op], a, b)
    if all(are_numbers):
        return python_arithmetic(op, plain(a), plain(b))
    if op in ("eq", "ne"):
        equal = _equal_objects(a, b)
        return scalar(equal if op == "eq" else graph.negate(equal), bool)
    return _on_containers(op, a, b)


def _by_methods(op: str, a: Value, b: Value) -> Value:
    if op in COMPARISONS and isinstance(a, Record) and _has_generated_comparison(a.type, op):
        if type_of(b) is not a.type:
            return NotImplemented
        names = [field.name for field in dataclasses.fields(a.type) if field.compare]
        return binary(op, *(tuple(tracer().call(getattr, each, name) for name in names) for each in (a, b)))
    for receiver, name, other in ((a, op, b), (b, _MIRRORED.get(op, f"r{op}"), a)):
        if isinstance(receiver, Record) and op in COMPARISONS and _has_generated_comparison(receiver.type, op):
            continue
        method = special_method(receiver, name)
        negated = method is None and name == "ne"
        if (method := special_method(receiver, "eq") if negated else method) is not None:
            result = tracer().call(method, receiver, other)
            if holds(result, lambda each: each is NotImplemented) is FALSE:
                return scalar(graph.negate(truth(result)), bool) if negated else result
            if result is not NotImplemented:
                raise Untranslatable("an operator that is NotImplemented in only some episodes")
    return NotImplemented


def is_generated(method: object) -> bool:
    """Whether `dataclasses` wrote this method."""
    return isinstance(method, FunctionType) and method.__code__.co_qualname.startswith("__create_fn__")


def _has_generated_comparison(of_type: type, op: str) -> bool:
    return is_generated(tracer().live.class_attribute(of_type, "__eq__" if op == "ne" else f"__{op}__"))


def _repeated(sequence: Value, times: Value) -> Value:
    if isinstance(sequence, str):
        return unknown("text that depends on the episode")
    if node_of(plain(times)).kind not in (graph.INT, BOOL):
        raise Untranslatable("a sequence times a fraction")
    if isinstance(times, Scalar):
        return split_range(graph.cast(times.node, graph.INT), partial(_repeated, sequence))
    if isinstance(sequence, tuple):
        return evaluate(operator.mul, sequence, times)
    if sequence.type is not list:
        raise Untranslatable(f"repeating a {sequence.type.__name__}")
    return List(Items.sparse(evaluate(operator.mul, items_of(sequence).entries, times)))


def _on_containers(op: str, a: Value, b: Value) -> Value:
    if isinstance(a, str) and op == "mod":
        return unknown("text that depends on the episode")
    if isinstance(a, tuple) and isinstance(b, tuple) and op == "add":
        return (*a, *b)
    kinds = type_of(a), type_of(b)
    if kinds == (list, list) and op == "add":
        return List(joined(items_of(a), items_of(b)))
    if op in COMPARISONS and (kinds == (list, list) or all(issubclass(each, tuple) for each in kinds)):
        return _in_order(op, tracer().call(tuple, a), tracer().call(tuple, b))
    if op in _SET_METHODS and set(kinds) <= {set, frozenset}:
        return tracer().call(_SET_METHODS[op], a, b)
    if op == "or_" and kinds == (dict, dict):
        merged = tracer().call(dict, a)
        tracer().call(dict.update, merged, b)
        return merged
    raise Untranslatable(f"the operator `{op.rstrip('_')}` on {kinds[0].__name__} and {kinds[1].__name__}")


def _in_order(op: str, a: Value, b: Value) -> Value:
    """Tuples are compared by their first items that differ."""
    if isinstance(a, Choice) or isinstance(b, Choice):
        return split_all([a, b], partial(_in_order, op))
    if not a or not b:
        return getattr(operator, op)(len(a), len(b))
    return tracer().branch(matches(a[0], b[0]), lambda: _in_order(op, a[1:], b[1:]), lambda: binary(op, a[0], b[0]))


def _equal_objects(a: Value, b: Value) -> Node:
    a, b = (tracer().call(set, each) if isinstance(each, Keys) else each for each in (a, b))
    kinds = [tuple if isinstance(each, tuple) else type_of(each) for each in (a, b)]
    if kinds == [dict, dict] and list(mapping_of(a)) == list(mapping_of(b)):
        return _equal_objects(*(tuple(mapping_of(each).values()) for each in (a, b)))
    if any(isinstance(each, Array | Dict | Stream) for each in (a, b)) or set(kinds) & {set, frozenset}:
        if set(kinds) <= {set, frozenset}:
            return graph.both(truth(binary("le", a, b)), truth(binary("le", b, a)))
        raise Untranslatable(f"comparing a {kinds[0].__name__} with a {kinds[1].__name__}")
    if any(isinstance(each, Scalar) for each in (a, b)) and any(hasattr(each, "__float__") for each in (a, b)):
        raise Untranslatable(f"comparing a {kinds[0].__name__} with a {kinds[1].__name__}")
    if kinds == [tuple, tuple] and len(a) == len(b) and _is_simple(a) and _is_simple(b):
        return graph.all_of(map(matches, a, b, strict=True))
    if kinds[0] is not kinds[1] or not (is_sequence(a) and is_sequence(b)):
        return graph.constant(a is b, BOOL)
    left, right = items_of(a).pack(), items_of(b).pack()
    equal = graph.compare("eq", left.length(), right.length())
    for (present, one), (_, other) in zip(left.entries, right.entries, strict=False):
        equal = graph.both(
            equal, graph.either(graph.negate(present), _matches_where(graph.both(equal, present), one, other))
        )
    return equal


def _matches_where(needed: Node, a: Value, b: Value) -> Node:
    """`matches`, which can raise or run the env's code only where it is `needed`."""
    if _is_simple(a) and _is_simple(b):
        return matches(a, b)
    return node_of(tracer().branch(needed, lambda: scalar(matches(a, b), bool), lambda: False))


def _is_simple(value: Value) -> bool:
    return all(map(_is_simple, value)) if type(value) is tuple else number_type(value) is not None


def matches(a: Value, b: Value) -> Node:
    """`a is b or a == b`, which is how containers compare their items."""
    if isinstance(a, Choice) or isinstance(b, Choice):
        return node_of(split_all([a, b], lambda x, y: scalar(matches(x, y), bool)))
    if isinstance(a, Scalar) and isinstance(b, Scalar) and a.node.kind == b.node.kind:
        require(graph.negate(graph.both(is_nan(a.node), is_nan(b.node))), "comparing sequences that hold NaN")
    elif a is b and not isinstance(a, Unknown):
        return TRUE
    return truth(binary("eq", a, b))


def contains(container: Value, item: Value) -> Node:
    """`item in container`."""
    if isinstance(container, Choice) and not all(isinstance(each, List) for each in container.options):
        return node_of(split(container, lambda option: scalar(contains(option, item), bool)))
    if (method := special_method(container, "contains")) is not None:
        return truth(tracer().call(method, container, item))
    if isinstance(container, Array):
        return truth(tracer().call(np.any, ufunc(np.equal, container, item)))
    if isinstance(container, Dict):
        absent = object()
        return holds(tracer().call(dict.get, container, item, absent), lambda each: each is not absent)
    if is_fixed(container) and (is_fixed(item) or isinstance(container, str | bytes)):
        return node_of(split(item, lambda each: evaluate(operator.contains, container, _fixed(each))))
    if (
        isinstance(container, range)
        and container.step == 1
        and isinstance(item, Scalar)
        and item.node.kind == graph.INT
    ):
        return graph.between(item.node, container.start, container.stop - 1)
    if isinstance(container, Stream):
        return truth(tracer().call(operator.contains, container, item))
    found = FALSE
    for present, value in items_of(container, in_order=False).entries:
        needed = TRUE if _is_simple(value) and _is_simple(item) else graph.both(present, graph.negate(found))
        found = graph.either(found, graph.both(present, _matches_where(needed, value, item)))
    return found


def _fixed(value: Value) -> Value:
    if not is_fixed(value):
        raise Untranslatable("looking in text for something that depends on the episode")
    return value


def same_key(key: Value, item: Value) -> Node:
    """Whether a dictionary takes `item` for one of its keys."""
    if isinstance(key, Choice) or isinstance(item, Choice):
        return node_of(split_all([key, item], lambda *options: scalar(same_key(*options), bool)))
    if isinstance(item, Symbolic) and not isinstance(item, Scalar):
        raise Untranslatable(f"a {type_of(item).__name__} as a key")
    if isinstance(key, tuple) and isinstance(item, tuple):
        return graph.all_of(map(same_key, key, item, strict=True)) if len(key) == len(item) else FALSE
    if isinstance(key, tuple) or isinstance(item, tuple):
        return FALSE
    # Keys are equal by their exact values, whatever their dtypes.
    exact = [tracer().call(float, each) if number_type(each) is np.float32 else each for each in (key, item)]
    return truth(binary("eq", *exact))


def identical(a: Value, b: Value) -> Node:
    """`a is b`."""
    if isinstance(a, Choice) or isinstance(b, Choice):
        return node_of(split_all([a, b], lambda x, y: scalar(identical(x, y), bool)))
    if type_of(a) is not type_of(b):
        return FALSE
    if type_of(a) in (bool, np.bool_):
        return graph.compare("eq", node_of(a), node_of(b))
    is_copy = any(getattr(each.buffer if isinstance(each, Array) else each, "copied_in", "") for each in (a, b))
    if is_copy or (
        isinstance(a, Scalar | tuple | str | bytes | int | float | np.generic) and not isinstance(a, enum.Enum)
    ):
        raise Untranslatable(f"`is` between two values of type {type_of(a).__name__}")
    return graph.constant(a is b, BOOL)


def in_place(op: str, a: Value, b: Value) -> Value:
    """An operator such as `+=`. Returns what is then assigned."""
    if isinstance(a, Choice):
        return split(a, lambda option: in_place(op, option, b))
    if isinstance(a, Unknown) and a.may_alias:
        a.use()
    if (method := special_method(a, f"i{op}")) is not None:
        return tracer().call(method, a, b)
    if isinstance(a, Array):
        return store_result(a, binary(op, a, b))
    if isinstance(a, List) and isinstance(b, Choice):
        return split(b, partial(in_place, op, a))
    if isinstance(a, List) and (isinstance(b, Array) or (_is_numpy(b) and op != "mul")):  # NumPy takes over.
        return binary(op, a, b)
    if isinstance(a, List) and op == "add":
        tracer().call(a.type.extend, a, b)  # type: ignore[attr-defined]
        return a
    if isinstance(a, List | Dict):
        result = binary(op, a, b)
        if not isinstance(result, type(a)):
            raise Untranslatable(f"this change to a {a.type.__name__}")
        a.content = result.content
        if isinstance(a, List) and a.type is set:
            a.is_ordered = False
        return a
    return binary(op, a, b)
