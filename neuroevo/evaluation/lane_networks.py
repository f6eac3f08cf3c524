"""A network in each lane of a vector env, all stepped by one compiled call."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled import LANES, any_lane, inline
from gym_compiled.blocks import aligned_zeros, record_at, rows_at
from gym_compiled.jit import compiled
from neuroevo.errors import UsageError
from neuroevo.evaluation.seating import IDLE, BadLane
from neuroevo.networks.forward import PLAN, Plan, act, receive, scale, tally, think
from neuroevo.networks.interface import CHOICE, Interface
from neuroevo.networks.layout import Layout, Weights
from neuroevo.networks.stepper import SEAT, arrange, arranged_size, step

_FEWEST_FOR_BLOCKS = 4
_MOST_BLOCK_WEIGHTS = 2**13  # In a network. Larger ones are not worth copying into blocks, and overflow the cache.
_MOST_HELD_WEIGHTS = 2**26
_FINE = -1


class LaneNetworks:
    """A `LaneActor`. Lanes are grouped in blocks, as a kernel's are, or else stepped one by one, as by a `Stepper`.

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
        self._interface, self._inputs = interface, np.zeros((count, layout.inputs), np.float32)
        self._shape = None if interface.plain_shape is None else (count, *interface.plain_shape)
        self._shaped = self._inputs.reshape(self._shape or -1)
        # A lane that never gets a job is still stepped, and needs an action that is in the space.
        self._actions = np.tile(np.where(heads["kind"] == CHOICE, heads["low"], heads["centre"]), (count, 1))
        self.sums = np.zeros((tallied, 2, layout.inputs))
        if in_blocks:
            blocks, self._decide = -(-count // LANES), _decide_in_blocks
            shapes: Any = (
                (blocks, layout.nodes, LANES),
                (layout.nodes + len(heads), LANES),
                (blocks, layout.size, LANES),
            )
        else:
            holders, self._decide = count if len(weights) > 1 else 1, _decide_one_by_one
            shapes = (count, layout.nodes + LANES), (2, layout.nodes + LANES), (holders, arranged_size(layout))
        memory = (*(aligned_zeros(shape, np.float32) for shape in shapes), np.full(count, IDLE))
        self._arguments: Any = (plan.address, each, seats, weights, self._inputs, self._actions, self.sums, *memory)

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
    """Returns a lane whose observation is not finite, or _FINE. `holders` says whose weights are `held` in each."""
    plan = record_at(plan_address, PLAN)
    sums, outputs = rows_at(_at(scratch), np.float32, LANES), rows_at(_at(scratch[plan.nodes :]), np.float32, LANES)
    for block in range(len(values)):
        own, nodes = rows_at(_at(held[block]), np.float32, LANES), rows_at(_at(values[block]), np.float32, LANES)
        first, end, is_busy = block * LANES, min(len(seats), (block + 1) * LANES), False
        for lane in range(first, end):
            if seats[lane].job == IDLE:
                continue
            is_busy = True
            for node in range(plan.inputs):
                nodes[node, lane - first] = inputs[lane, node]
            if seats[lane].length == 0:
                network = seats[lane].job // each
                for index in range(plan.weights if holders[lane] != network else 0):
                    own[index, lane - first] = weights[network, index]
                for node in range(plan.inputs, plan.nodes):
                    nodes[node, lane - first] = 0
                holders[lane] = network
        if not is_busy:
            continue
        mirrored, poisoned = receive(plan, nodes, None)
        for lane in range(first, end if len(moments) or any_lane(poisoned) else first):
            job = seats[lane].job
            for node in range(plan.inputs if job != IDLE else 0):
                inputs[lane, node] = nodes[node, lane - first]  # As mirrored.
                if not math.isfinite(inputs[lane, node]):
                    return lane
            if job != IDLE and job < len(moments):
                tally(plan, rows_at(_at(inputs[lane]), np.float32, 1), rows_at(_at(moments[job]), np.float64, 1), None)
        scale(plan, nodes, None)
        think(plan, own, nodes, sums)
        act(plan, sums, mirrored, outputs)
        for lane in range(first, end):
            for head in range(plan.head_count if seats[lane].job != IDLE else 0):
                actions[lane, head] = outputs[head, lane - first]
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
    """As `_decide_in_blocks`. If weights are `held` only once, all lanes share them."""
    plan, addresses = record_at(plan_address, PLAN), np.zeros(1, SEAT)
    addresses[0].plan, addresses[0].sums, addresses[0].some = plan_address, _at(scratch[0]), _at(scratch[1])
    for lane in range(len(seats)):
        job, place = seats[lane].job, lane % len(held)
        if job == IDLE:
            continue
        if seats[lane].length == 0:
            values[lane] = 0
            if holders[place] != job // each:
                holders[place] = job // each
                arrange(plan_address, weights[job // each], held[place])
        for node in range(plan.inputs):
            values[lane, node] = inputs[lane, node]
        at, is_tallied = addresses[0], job < len(moments)
        at.weights, at.values, at.actions = _at(held[place]), _at(values[lane]), _at(actions[lane])
        at.moments = _at(moments[job]) if is_tallied else 0
        if not step(addresses[0], is_tallied):
            return lane
    return _FINE


@inline
def _at(array: NDArray[Any]) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]
