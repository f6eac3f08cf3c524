"""`np.random.Generator`: the same numbers from the same seed, through `gym_compiled.draws`."""

import copy
import enum
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from gymnasium.utils import seeding

from gym_compiled.translate import graph
from gym_compiled.translate.arrays import cast_cells, cells_of, map_cells, whole_number
from gym_compiled.translate.coercion import realise, with_arrays
from gym_compiled.translate.errors import Refused, Untranslatable
from gym_compiled.translate.graph import BOOL, F32, F64, INT, MAX_INT, TRUE, Node, apply, both, compare
from gym_compiled.translate.heap import Array, Dict, Generator, Record, as_cells
from gym_compiled.translate.library.table import equivalent, primitive
from gym_compiled.translate.numbers import evaluate, is_finite, require, within
from gym_compiled.translate.paths import split_range, tracer
from gym_compiled.translate.sequences import items_of
from gym_compiled.translate.values import Scalar, Value, family, limits, node_of, number_type, scalar

Methods = np.random.Generator
UNSEEDED = "random numbers from a generator that reset(seed=...) does not seed: use self.np_random"


@primitive(np.random.default_rng)
def _default_rng(seed: Value = None) -> Generator:
    trace = tracer()
    if isinstance(seed, Generator):
        return seed
    if seed is None:
        raise Refused(UNSEEDED)
    if trace.stage != "reset" or trace.loops:
        raise Untranslatable("making a random generator anywhere but once in reset")
    made = Generator(f"generator_{sum(each.op == 'seed' for each in trace.effects)}")
    trace.effect("seed", BOOL, within(whole_number(seed), 0, MAX_INT, "a negative seed"), detail=made.name)
    return made


@primitive(np.random.PCG64)
def _bit_generator(seed: Value = None) -> Record:
    whole_number(0 if seed is None else seed)
    return Record(np.random.PCG64, {"": _default_rng(seed)})


primitive(np.random.Generator)(lambda bit_generator: bit_generator.content[""])


@equivalent(seeding.np_random)
def _np_random(seed: Any = None) -> Any:
    if seed is not None and not isinstance(seed, int):
        raise NotImplementedError("a seed that is not a Python integer")
    return np.random.default_rng(seed), seed


def _draw(rng: Generator, name: str, kind: str, *parameters: Node, bounds: graph.Bounds | None = None) -> Node:
    return tracer().effect("draw", kind, *parameters, detail=(rng.name, name), bounds=bounds)


def draw_each(one: Callable[..., Node], parameters: list[Value], dtypes: list[Any], size: Value, result: type) -> Value:
    """Draw a number for each cell of the parameters, or of `size`."""
    if isinstance(size, Scalar):
        return split_range(whole_number(size), lambda count: draw_each(one, parameters, dtypes, count, result))
    shape = None if size is None else evaluate(np.empty, realise(size), bool).shape

    def sample(*arrays: Array) -> Value:
        cells = [cast_cells(cells_of(each), np.dtype(dtype)) for each, dtype in zip(arrays, dtypes, strict=True)]
        if shape is None and not any(each.shape for each in arrays):
            return scalar(one(*(node_of(each[()]) for each in cells)), result)
        if shape is not None:
            cells = [evaluate(np.broadcast_to, each, shape) for each in cells]
        dtype, places = np.dtype(result), np.zeros(shape or (), bool)
        return Array.of(
            map_cells(lambda _, *given: scalar(one(*map(node_of, given)), dtype.type), places, *cells), dtype
        )

    return with_arrays(parameters, sample)


def _at_least_0(a: Node) -> Node:
    return both(compare("ge", a, 0), compare("lt", a, 1e18))


def _is_chance(p: Node) -> Node:
    return both(compare("ge", p, 0), compare("le", p, 1))


_DISTRIBUTIONS: dict[str, tuple[dict[str, Any], Callable[..., Node]]] = {
    "uniform": (
        {"low": 0.0, "high": 1.0},
        lambda low, high: both(is_finite(apply("sub", high, low)), compare("le", low, high)),
    ),
    "normal": ({"loc": 0.0, "scale": 1.0}, lambda loc, scale: _at_least_0(scale)),
    "lognormal": ({"mean": 0.0, "sigma": 1.0}, lambda mean, sigma: _at_least_0(sigma)),
    "laplace": ({"loc": 0.0, "scale": 1.0}, lambda loc, scale: _at_least_0(scale)),
    "standard_normal": ({}, lambda: TRUE),
    "standard_exponential": ({}, lambda: TRUE),
    "exponential": ({"scale": 1.0}, _at_least_0),
    "gamma": ({"shape": None, "scale": 1.0}, lambda shape, scale: both(_at_least_0(shape), _at_least_0(scale))),
    "beta": ({"a": None, "b": None}, lambda a, b: both(compare("gt", a, 0), compare("gt", b, 0))),
    "triangular": (
        {"left": None, "mode": None, "right": None},
        lambda left, mode, right: both(
            compare("le", left, mode), compare("le", mode, right), compare("lt", left, right)
        ),
    ),
    "poisson": ({"lam": 1.0}, _at_least_0),
    "binomial": ({"n": None, "p": None}, lambda n, p: both(compare("ge", n, 0), _is_chance(p))),
    "geometric": ({"p": None}, lambda p: both(compare("gt", p, 0), _is_chance(p))),
}
"""Each one's parameters, with their defaults, and where NumPy accepts them."""

_COUNTS = ("poisson", "binomial", "geometric")


def _distribution(name: str, rng: Generator, *args: Value, **keywords: Value) -> Value:
    defaults, accepts = _DISTRIBUTIONS[name]
    given = defaults | {"size": None} | dict(zip([*defaults, "size"], args, strict=False)) | keywords
    if len(given) != len(defaults) + 1 or len(args) > len(given):
        raise Untranslatable(f"these arguments to {name}")

    def one(*parameters: Node) -> Node:
        require(accepts(*parameters), f"parameters that {name} does not accept")
        return _draw(
            rng, name, INT if name in _COUNTS else F64, *parameters, bounds=(0, MAX_INT) if name in _COUNTS else None
        )

    dtypes = [int if each == "n" else float for each in defaults]
    return draw_each(one, [given[each] for each in defaults], dtypes, given["size"], int if name in _COUNTS else float)


for _name in _DISTRIBUTIONS:
    primitive(getattr(Methods, _name), splits=1)(partial(_distribution, _name))


@primitive(Methods.random)
def _random(rng: Generator, size: Value = None, dtype: Any = np.float64) -> Value:
    if np.dtype(dtype) == np.float64:
        return draw_each(partial(_draw, rng, "random", F64), [], [], size, float)
    if size is None:
        return scalar(graph.cast(_draw(rng, "random_float32", F32), F64), float)
    return draw_each(partial(_draw, rng, "random_float32", F32), [], [], size, np.float32)


@primitive(Methods.integers, splits=1)
def _integers(
    rng: Generator, low: Value, high: Value = None, size: Value = None, dtype: Any = np.int64, endpoint: bool = False
) -> Value:
    if isinstance(size, Scalar):  # Here too, since narrow integers are numbered within one call.
        return split_range(whole_number(size), lambda count: _integers(rng, low, high, count, dtype, endpoint))
    low, high = (0, low) if high is None else (low, high)
    result = dtype if dtype is int else np.dtype(dtype).type
    drawn: list[Node] = []
    bits, (least, most) = 8 * np.dtype(dtype).itemsize, limits(result)

    def one(first: Node, end: Node) -> Node:
        last = end if endpoint else apply("sub", end, 1)
        require(
            both(compare("le", least, first), compare("le", first, last), compare("le", last, min(most, MAX_INT - 1))),
            "an empty range of integers",
        )
        ends, bounds = (first, apply("add", last, 1)), (max(first.low, least), min(last.high, most))
        narrow = () if bits >= 32 else (graph.constant(bits), graph.constant(len(drawn)))
        drawn.append(_draw(rng, "narrow_integers" if narrow else "integers", INT, *ends, *narrow, bounds=bounds))
        return drawn[-1]

    return draw_each(one, [low, high], [int, int], size, result)


class Order(NamedTuple):
    """Some numbers below `population`, all different, which a function of the runtime draws into rows of the state."""

    generator: str
    function: str
    rows: str
    size: int


@primitive(splits=2)
def _order(rng: Generator, function: str, population: Value, count: Value) -> Value:
    trace, size = tracer(), whole_number(population)
    if isinstance(count, Scalar):
        return split_range(count.node, partial(_order, rng, function, population))
    rows = f"{trace.stage}_order_{sum(each.op == 'order' for each in trace.effects)}"
    require(compare("le", count, size), "a sample that is larger than its population")
    trace.effect("order", BOOL, size, detail=Order(rng.name, function, rows, int(count)))
    reads = (graph.unique("read", INT, detail=f"{rows}[{row}]", bounds=(0, size.high - 1)) for row in range(count))
    return Array.of(as_cells(Scalar(each, np.int64) for each in reads), np.dtype(np.int64))


@equivalent(Methods.shuffle)
def _shuffle(rng: Any, x: Any) -> None:
    order = _order(rng, "shuffled", len(x), len(x))
    x[:] = x[order] if isinstance(x, np.ndarray) else [x[index] for index in order]


@equivalent(Methods.permutation)
def _permutation(rng: Any, x: Any) -> Any:
    shuffled = np.arange(x) if isinstance(x, (int, np.integer)) else np.array(x)
    rng.shuffle(shuffled)
    return shuffled


@equivalent(Methods.choice)
def _choice(rng: Any, a: Any, size: Any = None, replace: Any = True, p: Any = None) -> Any:
    is_count = isinstance(a, (int, np.integer))
    population = a if is_count else len(a)
    if p is not None:
        shares = np.cumsum(np.asarray(p, float))
        if len(shares) != population or np.any(np.asarray(p) < 0) or not abs(shares[-1] - 1) <= _tolerance(p):
            raise ValueError("p does not hold a probability for each item")
        if replace or size is None or size == 1:
            index = np.sum(shares / shares[-1] <= np.asarray(rng.random(size))[..., None], axis=-1)
        else:
            index = _weighted_sample(rng, np.asarray(p, float), operator.index(size))
    elif replace or size is None:
        index = rng.integers(0, population, size)
    else:
        index = _order(rng, "sampled", population, int(np.prod(size))).reshape(size)
    if is_count:
        return int(index) if size is None else index
    if size is None and isinstance(a, list) and _is_uniform(a):  # An array for each length would be much larger.
        return np.asarray(a[index])[()]
    return a[index] if size is None and _holds_objects(a) else copy.copy(np.asarray(a)[index])


@equivalent()
def _weighted_sample(rng: Any, p: Any, size: Any) -> Any:
    """Each round draws as many as are missing, from those that earlier rounds did not find."""
    if np.count_nonzero(p) < size:
        raise ValueError("too few items have a chance")
    chosen, is_taken, shares, found, left = np.zeros(size, np.int64), np.zeros(len(p), bool), p, 0, 0
    while found < size:
        if left == 0:
            shares, left = np.cumsum(np.where(is_taken, 0, p)), size - found
        item, left = np.sum(shares / shares[-1] <= rng.random()), left - 1
        if not is_taken[item]:
            is_taken[item], chosen[found], found = True, item, found + 1
    return chosen


@primitive()
def _holds_objects(items: Value) -> bool:
    """Whether an array of these items would hold the very objects."""

    def is_object(item: Value) -> bool:
        is_member = isinstance(item, enum.Enum) and not isinstance(item, int | float | str | tuple | enum.Flag)
        return is_member or isinstance(item, Dict) or (isinstance(item, Record) and not hasattr(item.type, "__len__"))

    return not isinstance(items, Array) and all(map(is_object, items_of(items).values))


@equivalent()
def _tolerance(p: Any) -> Any:
    is_single = isinstance(p, np.ndarray) and p.dtype == np.float32
    return np.sqrt(np.finfo(np.float32 if is_single else float).eps)


@primitive()
def _is_uniform(items: Value) -> bool:
    """Whether a list holds only Python's integers, or only tuples of them of one length."""
    values = items_of(items).values
    flat = [each for value in values for each in (value if isinstance(value, tuple) else [value])]
    return len({family(each) for each in values}) == 1 and all(number_type(each) in (int, np.int64) for each in flat)
