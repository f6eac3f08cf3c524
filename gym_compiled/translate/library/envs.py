"""The parts of Gymnasium that only check, and a hand-written kernel beneath Python code.

The rest of Gymnasium, wrappers and spaces included, is translated like any other code.
"""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker
from numpy.lib.recfunctions import repack_fields

from gym_compiled.env import KernelEnv
from gym_compiled.translate import graph
from gym_compiled.translate.arrays import values_of, whole_number
from gym_compiled.translate.coercion import with_arrays
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.graph import BOOL, F64, Node
from gym_compiled.translate.heap import Array, Buffer, Dict, Record, as_cells
from gym_compiled.translate.library.table import equivalent, primitive
from gym_compiled.translate.numbers import convert, is_finite, require, within
from gym_compiled.translate.operators import truth
from gym_compiled.translate.paths import tracer
from gym_compiled.translate.values import KINDS, Scalar, Unknown, Value, holds, node_of, without


@equivalent(PassiveEnvChecker.step, OrderEnforcing.step)
def _step_through(self: Any, action: Any) -> Any:
    return self.env.step(action)


@equivalent(PassiveEnvChecker.reset, OrderEnforcing.reset)
def _reset_through(self: Any, *, seed: Any = None, options: Any = None) -> Any:
    return self.env.reset(seed=seed, options=options)


@equivalent(KernelEnv.reset)
def _reset_kernel_env(self: Any, *, seed: Any = None, options: Any = None) -> Any:
    gym.Env.reset(self, seed=None if seed is None else int(seed))
    return _restart(self, seed, options), {}


@dataclass
class Inner:
    """The hand-written kernel that the translated one calls."""

    env: KernelEnv
    setup: np.ndarray[Any, Any]
    fields: dict[tuple[str, ...], Array]


def _inner(record: Record) -> Inner:
    trace, env = tracer(), record.real
    live = trace.live
    if live.inner is None:
        if env is None or env.render_mode == "human":
            raise Untranslatable("a kernel env that is made, or drawn, during an episode")
        for name in ("kernel", "observation_space", "action_space", "render_mode"):
            live.watch.attribute(env, name)
        live.inner = Inner(env, env.setup({}), {})
        packed = repack_fields(env.kernel.setup, recurse=True)  # The padding between fields holds junk.
        setup = live.inner.setup.astype(packed).tobytes()
        live.watch.condition(lambda: env.setup({}).astype(packed).tobytes() == setup)
    if live.inner.env is not env or trace.loops:
        raise Untranslatable("a kernel that is stepped in a loop, or beside another")
    return live.inner


def wrongly_stepped() -> Node:
    """The lanes that the inner kernel has stepped although their own code did not: it steps all or none."""
    return graph.any_of(graph.negate(each.args[0]) for each in tracer().effects if each.op == "inner step")


def _read(place: str, of_type: type) -> Scalar:
    """What the kernel's state holds just now. It is dropped if nothing uses it."""
    return Scalar(graph.unique("read", KINDS[of_type], detail=place), of_type)


def _observation(env: KernelEnv) -> Array:
    shape = env.observation_space.shape
    cells = (_read(f"inner_observations[{row}]", np.float32) for row in range(int(np.prod(shape))))
    return Array.of(as_cells(cells, shape), np.dtype(np.float32))


@primitive(splits=1)
def _restart(self: Record, seed: Value, options: Value) -> Array:
    trace, inner = tracer(), _inner(self)
    if (
        trace.stage != "reset"
        or truth(options) is not graph.FALSE
        or any(each.op == "inner reset" for each in trace.effects)
    ):
        raise Untranslatable("resetting a kernel with options, or anywhere but once in reset")
    goes_on = holds(seed, lambda each: each is None)
    if seed is None:
        raise Untranslatable("resetting a kernel without the seed")
    number = whole_number(without(seed, lambda each: each is None))
    trace.effect("inner reset", BOOL, within(number, 0, graph.MAX_INT, "a negative seed"), goes_on)
    return _observation(inner.env)


@primitive(KernelEnv.step, splits=1)
def _step_kernel_env(self: Record, action: Value) -> Value:
    trace, env = tracer(), _inner(self).env
    space: Any = env.action_space
    if trace.stage != "step":
        raise Untranslatable("stepping a kernel in reset")

    def numbers(array: Array) -> tuple[Value, ...]:
        is_discrete = isinstance(space, gym.spaces.Discrete)
        if array.shape != space.shape or array.dtype.kind not in ("iu" if is_discrete else "iuf"):
            raise Untranslatable(f"an action that {space} does not take")
        for each in map(node_of, values_of(array)):
            first, count = (int(space.start), int(space.n)) if is_discrete else (0, 0)
            is_valid = (
                graph.between(each, first, first + count - 1) if is_discrete else is_finite(graph.cast(each, F64))
            )
            require(is_valid, f"an action that {space} does not take")
        return tuple(convert(each, float) for each in values_of(array))

    rows = [node_of(each) for each in with_arrays([action], numbers)]
    trace.flag("a kernel that is stepped under a condition", wrongly_stepped())
    trace.effect("inner step", BOOL, *rows)
    outcome = (
        _read(f"inner_outcome.{name}", kind)
        for name, kind in (("reward", float), ("terminated", bool), ("truncated", bool))
    )
    return _observation(env), *outcome, Dict({})


class _Field(Buffer):
    """A field of the inner kernel. `fields()` gives views, so each read sees the latest step."""

    place: str
    type: type

    @property
    def content(self) -> Any:
        tracer().flag("a kernel that is stepped under a condition", wrongly_stepped())
        if tracer().loops:
            raise Untranslatable("reading a kernel's fields in a loop")
        return as_cells([_read(self.place, self.type)])

    @content.setter
    def content(self, content: Any) -> None:
        raise Untranslatable("changing a kernel's fields")


@primitive(KernelEnv.fields)
def _fields(self: Record) -> Value:
    inner = _inner(self)

    def view(dtype: np.dtype[Any], path: tuple[str, ...]) -> Value:
        if dtype.names:
            return Dict({name: view(dtype[name], (*path, name)) for name in dtype.names})
        if dtype.ndim != 1 or dtype.base.type not in KINDS:
            return Unknown(f"the kernel's field `{path[-1]}`", tracer().place, may_alias=True)
        buffer = _Field.existing(tuple, place=".".join(path), type=dtype.base.type)
        return inner.fields.setdefault(path, Array(buffer, np.zeros((), np.intp), dtype.base))

    return view(inner.env.kernel.state.dtype, ("inner",))
