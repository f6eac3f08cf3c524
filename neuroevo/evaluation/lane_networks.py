"""A network in each lane of a vector env, all stepped by one compiled call."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled import LANES, Record, Rows, any_lane, inline
from gym_compiled.blocks import aligned_zeros, record_at, rows_at
from gym_compiled.jit import compiled
from neuroevo.errors import UsageError
from neuroevo.evaluation.seating import IDLE, BadLane
from neuroevo.networks.forward import PLAN, Plan, act, receive, scale, tally, think
from neuroevo.networks.interface import CHOICE, Interface
from neuroevo.networks.layout import Layout, Weights

_FEWEST_FOR_BLOCKS = 4
_MOST_BLOCK_WEIGHTS = 2**13  # In a network. Larger ones are not worth copying into blocks, and overflow the cache.
_MOST_HELD_WEIGHTS = 2**26
_FINE = -1


class LaneNetworks:
    """A `LaneActor`. Lanes are grouped in blocks, as a kernel's are, or else stepped one by one.

    Attributes:
        sums: Of the observations of the first so many jobs, shape (jobs, 2, inputs).
    """

    def __init__(
        self,
        plan: Plan,
        layout: Layout,
        interface: Interface,
        weights: Weights,
        each: int,
        tallied: int,
        seats: NDArray[np.void],
    ) -> None:
        count, heads = len(seats), interface.heads
        in_blocks = min(count, len(weights) * each) >= _FEWEST_FOR_BLOCKS
        in_blocks &= layout.size <= min(_MOST_BLOCK_WEIGHTS, _MOST_HELD_WEIGHTS // count)
        width, self._decide = (LANES, _decide_in_blocks) if in_blocks else (1, _decide_one_by_one)
        blocks = -(-count // width)
        self._interface, self._inputs = interface, np.zeros((count, layout.inputs), np.float32)
        self._shape = None if interface.plain_shape is None else (count, *interface.plain_shape)
        self._shaped = self._inputs.reshape(self._shape or -1)
        # A lane that never gets a job is still stepped, and needs an action that is in the space.
        self._actions = np.tile(np.where(heads["kind"] == CHOICE, heads["low"], heads["centre"]), (count, 1))
        self.sums = np.zeros((tallied, 2, layout.inputs))
        memory = (
            aligned_zeros((blocks, layout.nodes, width), np.float32),
            aligned_zeros((layout.nodes + len(heads), width), np.float32),
            aligned_zeros((blocks * in_blocks, layout.size, width), np.float32),
            np.full(count, IDLE),
        )
        self._arguments = (plan.address, each, seats, weights, self._inputs, self._actions, self.sums, *memory)

    def __call__(self, observations: Any) -> Any:
        if type(observations) is np.ndarray and observations.shape == self._shape:  # The commonest case saves a call.
            self._shaped[...] = observations
        elif (inputs := self._interface.encode(observations)).shape == self._inputs.shape:
            self._inputs[...] = inputs
        else:
            raise UsageError(f"a vector env of {len(self._inputs)} lanes must give as many observations")
        if (lane := self._decide(*self._arguments)) != _FINE:
            raise BadLane(lane)
        return self._interface.decode(self._actions)


@compiled
def _decide_in_blocks(
    plan_address: int,
    each: int,
    seats: NDArray[np.void],
    weights: Weights,
    inputs: NDArray[np.float32],
    actions: NDArray[np.float32],
    moments: NDArray[np.float64],
    values: NDArray[np.float32],
    scratch: NDArray[np.float32],
    held: NDArray[np.float32],
    holders: NDArray[np.int64],
) -> int:
    """Returns a lane whose observation is not finite, or _FINE. `holders` says whose weights each lane has."""
    plan = record_at(plan_address, PLAN)
    sums, outputs = rows_at(_at(scratch), np.float32, LANES), rows_at(_at(scratch[plan.nodes :]), np.float32, LANES)
    for block in range(len(values)):
        first, end, is_busy = block * LANES, min(len(seats), (block + 1) * LANES), False
        for lane in range(first, end):
            if seats[lane].job == IDLE:
                continue
            is_busy = True
            if seats[lane].length == 0 and holders[lane] != seats[lane].job // each:
                holders[lane] = network = seats[lane].job // each
                for index in range(plan.weights):
                    held[block, index, lane - first] = weights[network, index]
        if is_busy:
            own, nodes = rows_at(_at(held[block]), np.float32, LANES), rows_at(_at(values[block]), np.float32, LANES)
            lane = _decide(plan, seats, first, end, inputs, actions, moments, own, nodes, sums, outputs)
            if lane != _FINE:
                return lane
    return _FINE


@compiled
def _decide_one_by_one(
    plan_address: int,
    each: int,
    seats: NDArray[np.void],
    weights: Weights,
    inputs: NDArray[np.float32],
    actions: NDArray[np.float32],
    moments: NDArray[np.float64],
    values: NDArray[np.float32],
    scratch: NDArray[np.float32],
    held: NDArray[np.float32],
    holders: NDArray[np.int64],
) -> int:
    plan = record_at(plan_address, PLAN)
    sums, outputs = rows_at(_at(scratch), np.float32, 1), rows_at(_at(scratch[plan.nodes :]), np.float32, 1)
    for lane in range(len(seats)):
        if seats[lane].job != IDLE:
            own = rows_at(_at(weights[seats[lane].job // each]), np.float32, 1)
            nodes = rows_at(_at(values[lane]), np.float32, 1)
            if _decide(plan, seats, lane, lane + 1, inputs, actions, moments, own, nodes, sums, outputs) != _FINE:
                return lane
    return _FINE


@inline
def _decide(
    plan: Record,
    seats: NDArray[np.void],
    first: int,
    end: int,
    inputs: NDArray[np.float32],
    actions: NDArray[np.float32],
    moments: NDArray[np.float64],
    weights: Rows,
    values: Rows,
    sums: Rows,
    outputs: Rows,
) -> int:
    """One step of the lanes from `first` to `end`, which are those of the rows."""
    for lane in range(first, end):
        for node in range(plan.inputs):
            values[node, lane - first] = inputs[lane, node]
        if plan.remembers and seats[lane].length == 0:
            for node in range(plan.inputs, plan.nodes):
                values[node, lane - first] = 0
    mirrored, poisoned = receive(plan, values)
    if any_lane(poisoned):
        for lane in range(first, end):
            for node in range(plan.inputs if seats[lane].job != IDLE else 0):
                if not math.isfinite(inputs[lane, node]):
                    return lane
    for lane in range(first, end if len(moments) else first):
        job = seats[lane].job
        if job != IDLE and job < len(moments):
            for node in range(plan.inputs):
                inputs[lane, node] = values[node, lane - first]  # As mirrored.
            tally(plan, rows_at(_at(inputs[lane]), np.float32, 1), rows_at(_at(moments[job]), np.float64, 1))
    scale(plan, values)
    think(plan, weights, values, sums)
    act(plan, sums, mirrored, outputs)
    for lane in range(first, end):
        for head in range(plan.head_count if seats[lane].job != IDLE else 0):
            actions[lane, head] = outputs[head, lane - first]
    return _FINE


@inline
def _at(array: NDArray[Any]) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]
