"""One network, one observation at a time: the forward pass with neurons side by side, in place of episodes.

Each neuron still adds its sources in the same order, and sources that are zero add nothing. So a network
acts as it does in the lanes of a kernel, bit for bit, while a one-hot input costs only its own row of weights.
"""

import numpy as np
from numpy.typing import NDArray

from gym_compiled import LANES, Record, Rows, any_lane, helper, inline
from gym_compiled.blocks import aligned_zeros, record_at, rows_at, rows_from
from gym_compiled.jit import compiled
from neuroevo.networks.forward import PLAN, Plan, act, activate, layer_of, receive, restrict, scale, tally, weigh
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Layer, Layout, Weights

NOT_FINITE = 2**31
"""What `decide` returns for an observation that holds NaN or infinity, or a mask that allows nothing."""

_FEWEST_SIDE_BY_SIDE = 8  # A narrower layer would waste too much of a row.
_FLOAT_BYTES = 4

SEAT = np.dtype(
    [(name, np.int64) for name in ("plan", "weights", "values", "sums", "some", "actions", "moments", "legal")]
)
"""The addresses of what a step needs. `legal` may be 0."""


class Stepper:
    """The memory in which one network at a time plays an episode.

    Write an observation to `inputs`, and any mask to `legal`. Call `decide(stepper.address, ...)`, and read `actions`.
    """

    def __init__(self, layout: Layout, interface: Interface) -> None:
        self.plan = Plan(layout, interface)
        self._weights = aligned_zeros(arranged_size(layout), np.float32)
        self.values, self._sums, self._some = np.zeros((3, layout.nodes + LANES), np.float32)
        self.inputs = self.values[: layout.inputs]
        self.actions = np.zeros(len(interface.heads), np.float32)
        self.moments = np.zeros((2, layout.inputs))
        self.legal = np.ones(interface.flags, np.float32)
        arrays = (self._weights, self.values, self._sums, self._some, self.actions, self.moments)
        legal = self.legal.ctypes.data if interface.masked else 0
        self._record = np.array((self.plan.address, *(each.ctypes.data for each in arrays), legal), SEAT)
        self.address: int = self._record.ctypes.data

    def take(self, weights: Weights) -> None:
        """Play with this network from now on."""
        arrange(self.plan.address, weights, self._weights)

    def start(self) -> None:
        """Begin an episode, with nothing remembered."""
        self.values[:] = self.moments[:] = 0


def arranged_size(layout: Layout) -> int:
    return sum(_rows_of_weights(layer, layout.bias) for layer in layout.layers) * LANES


@inline
def _rows_of_weights(layer: Layer, bias: int) -> int:
    if layer.neurons < _FEWEST_SIDE_BY_SIDE:
        return _rows_for(layer.neurons * (layer.sources + bias))
    return _rows_for(layer.neurons) * (layer.sources + bias)


@inline
def _rows_for(count: int) -> int:
    return (count + LANES - 1) // LANES


@compiled
def arrange(plan_address: int, weights: Weights, arranged: Weights) -> None:
    """Lay a network's weights out for `step`: in a wide layer, LANES neurons' weights from one source make a row."""
    plan, start = record_at(plan_address, PLAN), 0
    old, new = rows_at(weights.ctypes.data, np.float32, 1), rows_at(arranged.ctypes.data, np.float32, 1)
    for index in range(plan.layer_count):
        layer = layer_of(plan, index)
        stride, width = layer.sources + plan.bias, 1 if layer.neurons < _FEWEST_SIDE_BY_SIDE else LANES
        for first in range(0, layer.neurons, width):
            given, group = rows_from(old, layer.first_weight + first * stride), rows_from(new, start + first * stride)
            for source in range(stride):
                for lane in range(min(width, layer.neurons - first)):
                    group[source * width + lane] = given[lane * stride + source]
        start += _rows_of_weights(layer, plan.bias) * LANES


@inline
def _list_nonzero(values: int, others: int, count: int, some: Rows) -> None:
    """Fill a `Some` with the places where either of two arrays is not zero. Both are read up to LANES too far."""
    one, other, found = rows_at(values, np.float32, LANES), rows_at(others, np.float32, LANES), 0
    for row in range(_rows_for(count)):
        for lane in (one[row] != 0) | (other[row] != 0):
            if row * LANES + lane >= count:
                break
            found += 1
            some[found, 0] = row * LANES + lane
    some[0, 0] = found


@inline
def _think(plan: Record, weights: int, values: int, sums: int, some: Rows) -> None:
    for index in range(plan.layer_count):
        layer = layer_of(plan, index)
        first_source, first_sum = values + layer.first_source * _FLOAT_BYTES, sums + layer.first_neuron * _FLOAT_BYTES
        _list_nonzero(first_source, first_source, layer.sources, some)
        sources = rows_at(first_source, np.float32, 1)
        if layer.neurons < _FEWEST_SIDE_BY_SIDE:
            own, totals = rows_at(weights, np.float32, 1), rows_at(first_sum, np.float32, 1)
            weigh(own, sources, layer.sources, plan.bias, totals, layer.neurons, some)
        else:  # The last row spills into the sums of later layers, which are yet to be worked out.
            rows, wide_totals = rows_at(weights, np.float32, LANES), rows_at(first_sum, np.float32, LANES)
            weigh(rows, sources, layer.sources, plan.bias, wide_totals, _rows_for(layer.neurons), some)
        activate(plan, layer, rows_at(values, np.float32, 1), rows_at(sums, np.float32, 1))
        weights += _rows_of_weights(layer, plan.bias) * LANES * _FLOAT_BYTES


@helper
def step(seat: Record, tallied: bool) -> bool:
    """Take a SEAT's step. False if the observation is not finite, or no action is legal."""
    plan, some = record_at(seat.plan, PLAN), rows_at(seat.some, np.int32, 1)
    values, sums = rows_at(seat.values, np.float32, 1), rows_at(seat.sums, np.float32, 1)
    _list_nonzero(seat.values, plan.scaling, plan.inputs, some)  # A zero stays zero unless it is shifted.
    mirrored, poisoned = receive(plan, values, some)
    if tallied:
        tally(plan, values, rows_at(seat.moments, np.float64, 1), some)
    scale(plan, values, some)
    _think(plan, seat.weights, seat.values, seat.sums, some)
    if seat.legal:
        poisoned |= restrict(plan, sums, mirrored, rows_at(seat.legal, np.float32, 1))
    act(plan, sums, mirrored, rows_at(seat.actions, np.float32, 1))
    return not any_lane(poisoned)


@compiled
def decide(address: int, tallied: bool) -> int:
    """Take a `Stepper`'s step. Returns NOT_FINITE, or the action if it is one `Discrete` number."""
    seat = record_at(address, SEAT)
    if not step(seat, tallied):
        return NOT_FINITE
    return int(min(max(rows_at(seat.actions, np.float32, 1)[0, 0], -(2**30)), 2**30))


@compiled
def decide_each(
    plan_address: int,
    arranged: Weights,
    inputs: NDArray[np.float32],
    legal: NDArray[np.float32],
    memory: NDArray[np.float32],
    actions: NDArray[np.float32],
) -> bool:
    """A step for each row, in memory of its own, so that threads can share a network. `legal` may have no rows."""
    plan, seats = record_at(plan_address, PLAN), np.zeros(1, SEAT)
    seat, scratch = seats[0], np.zeros((3, plan.nodes + LANES), np.float32)
    seat.plan, seat.weights = plan_address, arranged.ctypes.data
    seat.values, seat.sums, seat.some = scratch[0].ctypes.data, scratch[1].ctypes.data, scratch[2].ctypes.data
    is_finite = True
    for row in range(len(inputs)):
        for node in range(plan.inputs):
            scratch[0, node] = inputs[row, node]
        for node in range(memory.shape[1]):
            scratch[0, plan.inputs + node] = memory[row, node]
        seats[0].actions, seats[0].legal = actions[row].ctypes.data, legal[row].ctypes.data if len(legal) else 0
        is_finite &= step(seats[0], False)
        for node in range(memory.shape[1]):
            memory[row, node] = scratch[0, plan.inputs + node]
    return is_finite
