"""The kernel protocol: an env's rules as three compiled functions over a block of lanes."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from gym_compiled.blocks import F64, Block, BlockType, Flag, Record, RowsType
from gym_compiled.jit import callback, inline
from gym_compiled.lanes import LANES


class Outcome(Block):
    """What a step reports for each lane. A field that `step` never writes stays zero."""

    reward: F64
    terminated: Flag
    truncated: Flag  # For limits of the env's own. `max_episode_steps` is applied outside the kernel.


FEW_LANES = 8
"""`step` is compiled a second time for just this many, which is faster when no more are in use."""

ENTRY_POINTS = np.dtype([(name, np.intp) for name in ("reset", "observe", "step", "step_few")])


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """An env's rules, written once for `Env.step`, the vector env and compiled evaluators.

    Lanes must not affect each other. Lanes that are unused or finished are stepped all the same,
    from a zeroed or stale state, and their results are ignored.

    Attributes:
        state: The `Block` subclass that holds the state of LANES episodes.
        setup: The structured dtype of what `reset` is told: the env's arguments and reset options.
        reset: `reset(state, lane, seed, episode, setup)` starts one lane. `episode` counts the
            resets since `seed` was given, from 0.
        observe: `observe(state, observations)` fills one float32 row per observed number.
        step: `step(state, actions, outcome)` advances every lane. `actions` has one row per
            number of a `Box` action, not yet clipped, or one row that holds a `Discrete` action.
            Agents give float32, but the rows are float64, so that a recorded action replays exactly.
    """

    state: type[Block]
    setup: np.dtype[np.void]
    reset: Callable[..., None]
    observe: Callable[..., None]
    step: Callable[..., None]

    def entry_points(self) -> NDArray[np.void]:
        """The compiled functions' addresses in this process, compiling them if need be."""
        return _compile(self)


@functools.cache
def _compile(kernel: Kernel) -> NDArray[np.void]:
    state, rows, number = BlockType(kernel.state.dtype), RowsType(types.float32), types.int64
    functions = (
        callback(kernel.reset, state, number, number, number, numba.from_dtype(kernel.setup)),
        callback(kernel.observe, state, rows),
        *(
            callback(
                kernel.step,
                BlockType(kernel.state.dtype, width),
                RowsType(types.float64, width),
                BlockType(Outcome.dtype, width),
            )
            for width in (LANES, FEW_LANES)
        ),
    )
    return np.array(tuple(function.address for function in functions), ENTRY_POINTS)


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


@intrinsic
def _call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address. Addresses among the arguments are passed as integers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = [builder.extract_value(values[1], index) for index in range(len(arguments))]
        function = ir.FunctionType(ir.VoidType(), [value.type for value in unpacked])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), unpacked)
        return context.get_dummy_value()

    return types.none(address, arguments), emit


@inline
def call_reset(kernel: Record, state: int, lane: int, seed: int, episode: int, setup: int) -> None:
    _call(kernel.reset, (state, lane, seed, episode, setup))


@inline
def call_observe(kernel: Record, state: int, observations: Any) -> None:
    _call(kernel.observe, (state, observations))


@inline
def call_step(kernel: Record, state: int, actions: Any, outcome: Outcome, lanes_in_use: int) -> None:
    _call(kernel.step_few if lanes_in_use <= FEW_LANES else kernel.step, (state, actions, outcome))
