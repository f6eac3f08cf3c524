"""Stage 3: tracing `reset` and `step` until it is known what an episode's state is."""

import contextvars
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from gym_compiled.spaces import Leaf, assemble, leaves
from gym_compiled.translate import graph
from gym_compiled.translate.arrays import values_of
from gym_compiled.translate.attributes import get_attribute
from gym_compiled.translate.calls import call
from gym_compiled.translate.coercion import with_arrays
from gym_compiled.translate.errors import Place, Refused, TooLarge, Untranslatable
from gym_compiled.translate.graph import F64, INT, Node
from gym_compiled.translate.heap import MAX_CELLS, Array, Bound, Dict, Generator, Record, as_cells
from gym_compiled.translate.layout import MAX_ROUNDS, Layout
from gym_compiled.translate.library.envs import Inner, wrongly_stepped
from gym_compiled.translate.live import Changes, Live
from gym_compiled.translate.logs import NeedsRoom
from gym_compiled.translate.numbers import convert, require
from gym_compiled.translate.operators import truth
from gym_compiled.translate.paths import PathEnded, Retrace, Trace, World, current_trace, known, tracer
from gym_compiled.translate.sequences import unpack
from gym_compiled.translate.slots import Slot
from gym_compiled.translate.subscripts import get_item
from gym_compiled.translate.ufuncs import higher, lower
from gym_compiled.translate.values import Choice, Scalar, Value, node_of, scalar, select
from gym_compiled.translate.watch import Watch

_ONLY_COUNT_AND_CHECK = {kind: (kind.reset, kind.step) for kind in (TimeLimit, OrderEnforcing, PassiveEnvChecker)}
_FEW_ACTIONS = 8


@dataclass
class Stage:
    """What `reset` or `step` comes to.

    Attributes:
        state: The slots' new values.
        observation: A node for each number of the flattened observation.
        outcome: For `step`, the nodes of `reward`, `terminated` and `truncated`.
        failed, reasons, effects: As in `Trace`.
    """

    state: dict[Slot, Node]
    observation: list[Node]
    outcome: dict[str, Node]
    failed: Node
    reasons: list[Untranslatable]
    effects: list[Node]


@dataclass
class Program:
    """An env as graphs.

    Attributes:
        generators: For each generator that an attribute keeps, the real object and the attribute's name.
    """

    name: str
    reset: Stage
    step: Stage
    observed: list[Leaf]
    time_limit: int | None
    inner: Inner | None
    generators: dict[str, tuple[Any, str]]
    watch: Watch


def trace_env(env: gym.Env[Any, Any], for_vector: bool = False) -> Program:
    """With `for_vector`, resets may also be unseeded, and actions are not clipped to their space."""
    changes = Changes()
    program = _until_settled(env, changes, for_vector, unseeded=False)
    if not for_vector:
        return program
    changes.generators = {(id(owner), key): Generator(name) for name, (owner, key) in program.generators.items()}
    return _until_settled(env, changes, for_vector, unseeded=True)


def _until_settled(env: gym.Env[Any, Any], changes: Changes, for_vector: bool, unseeded: bool) -> Program:
    def attempt() -> Program:
        graph.current_graph.set(graph.Graph())
        current_trace.set(Trace(Live(changes), call))
        with np.errstate(all="ignore"):
            return _trace(env, for_vector, unseeded)

    for _ in range(MAX_ROUNDS):
        try:
            return contextvars.copy_context().run(attempt)
        except Retrace:
            continue
    raise Refused("it changes too many of its attributes in turn")


def _trace(env: gym.Env[Any, Any], for_vector: bool, unseeded: bool) -> Program:
    trace = tracer()
    whole = trace.live.adopt(env, "env")
    if get_attribute(whole, "render_mode") == "human":
        raise Refused('render_mode="human" draws every step')
    observed, action_space = _leaves(whole, "observation_space"), env.action_space
    acted = _leaves(whole, "action_space")
    inner, time_limit = _without_outer_limits(whole)

    seed: Value = Scalar(graph.unique("argument", INT, detail="seed", bounds=(0, graph.MAX_INT)), int)
    is_first = graph.compare("eq", graph.unique("argument", INT, detail="episode"), 0)
    if unseeded:
        seed = select(is_first, seed, None)

    def reset() -> tuple[list[Node], dict[str, Node]]:
        observation, _ = unpack(call(get_attribute(inner, "reset"), seed=seed, options=None), 2)
        return _flattened(observation, observed, graph.TRUE), {}

    def step() -> tuple[list[Node], dict[str, Node]]:
        rows = iter(range(MAX_CELLS))
        action = assemble(action_space, (_action(leaf, rows, clip=not for_vector) for leaf in acted), Dict)
        observation, reward, terminated, truncated, _ = unpack(call(get_attribute(inner, "step"), action), 5)
        outcome = {
            "reward": node_of(known(call(float, reward))),
            "terminated": truth(terminated),
            "truncated": truth(truncated),
        }
        goes_on = graph.negate(graph.either(outcome["terminated"], outcome["truncated"]))
        trace.flag("a kernel that is stepped under a condition", graph.both(goes_on, wrongly_stepped()))
        return _flattened(observation, observed, goes_on), outcome

    started = _run(inner, "reset", reset)
    if not unseeded:
        started.failed = graph.either(started.failed, graph.negate(is_first))
    start, layout = trace.world, Layout(first_inner=0, capacity=0)
    layout.widen(start, World(), start)
    stepped = _settle(layout, start, lambda: _run(inner, "step", step))
    graph.current_graph.get().room = graph.MAX_OPERATIONS
    stepped.state = layout.save(trace.world)
    stepped.failed = trace.failed
    if layout.stale and not unseeded:  # Without a seed, what the last seed was does outlast an episode.
        layout.stale[0].use()
    trace.world, trace.failed = start, started.failed
    started.state = layout.save(start)
    started.failed = trace.failed
    generators = {
        value.name: (target.real, key)
        for target, content in start.store.items()
        if isinstance(target, Record) and target.real is not None
        for key, value in content.items()
        if isinstance(value, Generator)
    }
    name = type(env.unwrapped).__name__
    return Program(name, started, stepped, observed, time_limit, trace.live.inner, generators, trace.live.watch)


def _settle(layout: Layout, start: World, step: Callable[[], Stage]) -> Stage:
    """Trace `step` from ever more general states, until it leads only to states of the same layout."""
    trace = tracer()
    for _ in range(MAX_ROUNDS):
        trace.begin(World(), "step")
        layout.load(lambda slot: graph.unique("state", slot.kind, detail=slot, bounds=slot.bounds))
        before = trace.world.copy()
        try:
            stage = step()
        except NeedsRoom as need:
            need.grant()
            layout.fit(start)
            continue
        if not layout.widen(start, before, trace.world):
            return stage
    raise Refused("its state keeps changing in type or shape from step to step")


def _run(env: Record, method: str, run: Callable[[], tuple[list[Node], dict[str, Node]]]) -> Stage:
    trace = tracer()
    code = getattr(getattr(type(env.real), method), "__code__", None)
    trace.place = Place(code.co_filename, code.co_firstlineno) if code else Place()
    try:
        observation, outcome = run()
    except PathEnded:
        raise trace.reasons[-1] from trace.reasons[-1].__cause__
    except Untranslatable as error:
        raise error.located(trace.place) from error.__cause__
    if any([trace.live.note_changes(world) for world in (trace.world, *trace.abandoned)]):  # noqa: C419
        raise Retrace
    return Stage({}, observation, outcome, trace.failed, trace.reasons, trace.effects)


def _leaves(env: Record, name: str) -> list[Leaf]:
    space, watch = get_attribute(env, name).real, tracer().live.watch
    try:
        found = list(leaves(space))
    except ValueError as error:
        raise Refused(str(error)) from None
    if not 0 < sum(leaf.size for leaf in found) <= MAX_CELLS:
        raise TooLarge(f"its {name} must have from 1 to {MAX_CELLS:,} numbers")
    watch.condition(lambda: all(leaf.within(space) is leaf.space for leaf in found))
    return found


def _without_outer_limits(env: Record) -> tuple[Record, int | None]:
    """The env within the outermost wrappers that `gym.make` adds, and their time limit."""
    limits = []
    while env.type in _ONLY_COUNT_AND_CHECK:
        methods = [get_attribute(env, name) for name in ("reset", "step")]
        if (
            tuple(each.function if isinstance(each, Bound) else None for each in methods)
            != _ONLY_COUNT_AND_CHECK[env.type]
        ):
            break
        if env.type is TimeLimit:
            limits.append(get_attribute(env, "_max_episode_steps"))
        env = get_attribute(env, "env")
    return env, min(limits, default=None)


def _action(leaf: Leaf, rows: Any, clip: bool) -> Value:
    """A leaf of the action, from the next of the kernel's float64 rows."""
    space, watch = leaf.space, tracer().live.watch
    nodes = [graph.unique("action", F64, detail=next(rows)) for _ in range(leaf.size)]
    if leaf.choices is not None:
        watch.attribute(space, "n" if isinstance(space, spaces.Discrete) else "nvec")
        cells = [
            scalar(_choice(*each), space.dtype.type)
            for each in zip(nodes, *(each.tolist() for each in leaf.choices), strict=True)
        ]
        return cells[0] if isinstance(space, spaces.Discrete) else Array.of(as_cells(cells, space.shape), space.dtype)
    if space.dtype.kind != "f":
        nodes = [graph.call("rint", each) for each in nodes]
    if clip and isinstance(space, spaces.Box) and space.dtype != np.float32:  # float32 cannot hold every bound.
        for bounds, limit in ((space.low, higher), (space.high, lower)):
            watch.array(bounds)
            nodes = [limit(each, graph.constant(bound, F64)) for each, bound in zip(nodes, bounds.flat, strict=True)]
    return Array.of(
        as_cells((convert(Scalar(each, float), space.dtype.type) for each in nodes), space.shape), space.dtype
    )


def _choice(row: Node, first: int, count: int) -> Node:
    if count > _FEW_ACTIONS:
        return graph.assume(graph.cast(row, INT), first, first + count - 1)
    result = graph.constant(first)  # As a choice among constants, most of what is done with it can be done now.
    for number in range(first + 1, first + count):
        result = graph.where(graph.compare("eq", row, number), number, result)
    return result


def _flattened(observation: Value, observed: list[Leaf], goes_on: Node) -> list[Node]:
    """An episode's last observation may lie outside a discrete space, since no agent acts on it."""
    nodes = []
    for leaf in observed:
        value = observation
        for key in leaf.path:
            value = get_item(value, key)
        numbers = known(with_arrays([value], lambda array, leaf=leaf: _numbers(array, leaf)))
        found = [node_of(convert(each, float) if isinstance(each, Choice) else each) for each in map(known, numbers)]
        for node, first, count in zip(found, *(leaf.choices or ((), ())), strict=False):
            is_inside = graph.between(node, int(first), int(first + count - 1))
            require(graph.either(is_inside, graph.negate(goes_on)), f"an observation outside {leaf.space}")
        nodes += found
    return nodes


def _numbers(array: Array, leaf: Leaf) -> tuple[Value, ...]:
    if array.shape != leaf.space.shape or array.dtype.kind not in ("biuf" if leaf.choices is None else "biu"):
        raise Untranslatable(f"an observation of shape {array.shape} and dtype {array.dtype}, for {leaf.space}")
    target = int if leaf.choices is not None else np.float32 if np.can_cast(array.dtype, np.float32) else float
    return tuple(convert(each, target) for each in values_of(array))
