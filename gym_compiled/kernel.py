"""The kernel protocol: an env's rules as three compiled functions over a block of lanes."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from gym_compiled.blocks import F64, Block, BlockType, CheckedRowsType, Flag, Record, RowsType
from gym_compiled.generated import GeneratedModule
from gym_compiled.jit import callbacks, inline
from gym_compiled.lanes import LANES


class Outcome(Block):
    """Each lane's `reward`, `terminated` and `truncated`. A field that `step` never writes stays zero."""

    reward: F64
    terminated: Flag
    truncated: Flag  # For limits of the env's own. `max_episode_steps` is applied outside the kernel.


FEW_LANES = 8
"""`step` is compiled a second time for just this many, which is faster when no more are in use."""

ENTRY_POINTS = np.dtype(
    [(name, np.intp) for name in ("reset", "observe", "step", "step_few", "observation_size", "action_size")]
)


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """An env's rules, written once for `Env.step`, the vector env and compiled evaluators.

    Lanes must not affect each other. Lanes that are unused or finished are stepped all the same,
    from a zeroed or stale state, and their results are ignored. Using a row that the env's spaces
    lack raises a ValueError. Constants are compiled in with the values they have when an env is made.

    Attributes:
        state: The `Block` subclass that holds the state of LANES episodes.
        setup: The structured dtype of what `reset` is told: the env's arguments and reset options.
        reset: `reset(state, lane, seed, episode, setup)` starts one lane. `episode` counts the
            resets since `seed` was given, from 0.
        observe: `observe(state, observations)` fills one float32 row per observed number.
        step: `step(state, actions, outcome)` advances every lane. `actions` has one row per
            number of a `Box` action, not yet clipped, or one row that holds a `Discrete` action.
            Agents give float32, but the rows are float64, so that a recorded action replays exactly.
        skips_idle_lanes: Whether `step` is quick by itself when few lanes are in use, and so is compiled only once.
    """

    state: type[Block]
    setup: np.dtype[np.void]
    reset: Callable[..., None]
    observe: Callable[..., None]
    step: Callable[..., None]
    skips_idle_lanes: bool = False

    def entry_points(self, observation_size: int, action_size: int) -> NDArray[np.void]:
        """The functions' addresses in this process, compiled if need be for spaces of these sizes."""
        signatures = _signatures(self.state, self.setup, observation_size, action_size, self.skips_idle_lanes)
        functions = zip((self.reset, self.observe, self.step), signatures, strict=True)
        addresses = [address for function, each in functions for address in callbacks(function, *each)]
        return np.array((*addresses, observation_size, action_size), ENTRY_POINTS)

    def __reduce__(self) -> tuple[Any, ...]:
        # Functions pickle by name, so the generated modules that hold them must be unpickled first.
        modules = [sys.modules.get(part.__module__) for part in (self.state, self.reset, self.observe, self.step)]
        return _blank, (type(self), [each for each in modules if isinstance(each, GeneratedModule)]), vars(self)


@functools.cache
def _signatures(
    state: type[Block], setup: np.dtype[np.void], observed: int, acted: int, once: bool
) -> tuple[list[Any], ...]:
    """Those of `reset`, `observe` and `step`, in the order of ENTRY_POINTS."""
    block, number = BlockType(state.dtype), types.int64
    steps = [
        (BlockType(state.dtype, width), CheckedRowsType(types.float64, width, acted), BlockType(Outcome.dtype, width))
        for width in (LANES, LANES if once else FEW_LANES)
    ]
    observe = block, CheckedRowsType(types.float32, LANES, observed)
    return [(block, number, number, number, numba.from_dtype(setup))], [observe], steps


def _blank(kind: type[Kernel], modules: list[GeneratedModule]) -> Kernel:
    return object.__new__(kind)


@dataclass(frozen=True, kw_only=True)
class SuccessTest:
    """A test that an env declares, in its `success_tests` attribute, for calling a task solved.

    A start is passed by lasting `steps` steps from it without termination.

    Attributes:
        starts: The `options` of `reset` for each start.
        passes_needed: How many starts must be passed.
    """

    name: str
    starts: Sequence[Mapping[str, Any]]
    steps: int
    passes_needed: int


@dataclass(frozen=True, kw_only=True)
class Mirror:
    """A symmetry that an env declares, in its `mirror` attribute: the mirror image of a good action
    is as good in the mirror image of the situation.

    Attributes:
        observation_signs, action_signs: -1 for each number that changes sign in the mirror, else 1.
        pivot: The index of an observed number that changes sign, and tells the two sides apart.
    """

    observation_signs: tuple[int, ...]
    action_signs: tuple[int, ...]
    pivot: int


class RowCountError(ValueError):
    """A kernel uses more rows, or fewer, than its space has numbers."""

    def __str__(self) -> str:
        function, used, size = self.args
        verb, space = ("writes", "observation") if function == "observe" else ("reads", "action")
        rows = f"row {used}" if used < 0 else f"{used} row{'s' * (used != 1)}"
        return (
            f"the kernel's {function} {verb} {rows}, but the {space} space has {size} number{'s' * (size != 1)}: "
            "each number needs one row, counted from 0"
        )


@intrinsic
def _call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address. Addresses among the arguments are passed as integers.

    Rows are passed as checked rows. Returns their `overrun`, which is 0 if all is well.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        overrun = cgutils.alloca_once_value(builder, cgutils.intp_t(0))
        unpacked = [
            cgutils.make_anonymous_struct(builder, [value, overrun]) if isinstance(kind, RowsType) else value
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True)
        ]
        function = ir.FunctionType(ir.VoidType(), [value.type for value in unpacked])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), unpacked)
        return builder.load(overrun)

    return types.intp(address, arguments), emit


@inline
def call_reset(kernel: Record, state: int, lane: int, seed: int, episode: int, setup: int) -> None:
    _call(kernel.reset, (state, lane, seed, episode, setup))


@inline
def call_observe(kernel: Record, state: int, observations: Any) -> None:
    overrun = _call(kernel.observe, (state, observations))
    if overrun:
        raise RowCountError("observe", overrun, kernel.observation_size)


@inline
def call_step(kernel: Record, state: int, actions: Any, outcome: Outcome, lanes_in_use: int) -> None:
    overrun = _call(kernel.step_few if lanes_in_use <= FEW_LANES else kernel.step, (state, actions, outcome))
    if overrun:
        raise RowCountError("step", overrun, kernel.action_size)
