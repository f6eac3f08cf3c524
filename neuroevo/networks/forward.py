"""The forward pass, from observation to action: the only one, for every layout and every caller.

`values` and `sums` have a row for each node, with one lane or LANES. `weights` has a row for each
weight, with as many lanes, or with one that all lanes share. The arithmetic is the same in each
case, so a network acts alike in training and in `predict`, bit for bit.
"""

from typing import Any

import numpy as np

from gym_compiled import Lanes, Mask, Record, Rows, clamp, fma, inline, like, maximum, minimum, tanh, where
from gym_compiled.blocks import local_rows, record_at, rows_at, rows_from
from neuroevo.networks.interface import BOUNDED, CHOICE, HEAD, Interface
from neuroevo.networks.layout import Layer, Layout
from neuroevo.networks.scaling import CLIP, Scaling

LAYER = np.dtype([(name, np.int64) for name in Layer._fields])
PLAN = np.dtype(
    [
        (name, np.int64)
        for name in (
            "inputs", "nodes", "outputs", "weights", "layer_count", "head_count", "bias",
            "remembers", "rectifies", "activated_nodes", "pivot", "scales",
            "layers", "heads", "scaling", "signs",  # Addresses.
        )
    ]
    + [(name, np.float32) for name in ("rest", "swing", "gain")],
    align=True,
)  # fmt: skip
_LAYER_BYTES, _HEAD_BYTES = LAYER.itemsize, HEAD.itemsize
_NO_MIRROR = -1
_TILE = 4  # Neurons summed together: each source is loaded once, and the additions overlap.


class Plan:
    """All that the forward pass needs apart from weights, as a PLAN record at `address`."""

    def __init__(self, layout: Layout, interface: Interface) -> None:
        if (layout.inputs, layout.outputs) != (interface.inputs, interface.outputs):
            raise ValueError(
                f"the network has {layout.inputs} inputs and {layout.outputs} outputs, "
                f"but the env needs {interface.inputs} and {interface.outputs}"
            )
        mirror = interface.mirror
        self._scaling: Scaling | None = None
        self._tables = (
            np.array(list(layout.layers), LAYER),
            interface.heads,
            np.zeros((2, layout.inputs), np.float32),
            np.array(mirror.observation_signs + mirror.action_signs if mirror else (), np.float32),
        )
        self._record = np.array(
            (
                *(layout.inputs, layout.nodes, layout.outputs, layout.size),
                *(len(layout.layers), len(interface.heads), layout.bias, layout.remembers),
                layout.activation == "relu",
                layout.nodes if layout.wiring == "graph" else layout.nodes - layout.outputs,
                mirror.pivot % layout.inputs if mirror else _NO_MIRROR,
                False,
                *(table.ctypes.data for table in self._tables),
                *layout.neuron,
            ),
            PLAN,
        )
        self.address: int = self._record.ctypes.data

    def scale_by(self, scaling: Scaling | None) -> None:
        if scaling is not self._scaling:
            self._scaling = None  # Should Ctrl-C strike below, the next call must start again.
            if scaling is not None:
                self._tables[2][0], self._tables[2][1] = scaling.shift, scaling.scale
            self._record["scales"] = scaling is not None
            self._scaling = scaling


@inline
def receive(plan: Record, values: Rows) -> tuple[Mask, Mask]:
    """Mirror the observations in `values` where they call for it.

    Returns the lanes that were mirrored, and those that have a non-finite observation.
    """
    poison = like(values[0], 0)
    for node in range(plan.inputs):
        poison = fma(values[node], 0, poison)
    mirrored = (values[max(plan.pivot, 0)] < 0) & (plan.pivot != _NO_MIRROR)
    if plan.pivot != _NO_MIRROR:
        _reflect(values, plan.inputs, rows_at(plan.signs, np.float32, 1), mirrored)
    return mirrored, poison != 0


@inline
def _reflect(rows: Rows, count: int, signs: Rows, mirrored: Mask) -> None:
    for row in range(count):
        rows[row] = where(mirrored, rows[row] * signs[row, 0], rows[row])


@inline
def tally(plan: Record, values: Rows, moments: Rows) -> None:
    """Add the observations to float64 rows: first their sums, then the sums of their squares."""
    for node in range(plan.inputs):
        value = like(moments[0], values[node])
        moments[node] += value
        moments[plan.inputs + node] += value * value


@inline
def scale(plan: Record, values: Rows) -> None:
    if plan.scales:
        table = rows_at(plan.scaling, np.float32, 1)
        for node in range(plan.inputs):
            scaled = (values[node] - table[node, 0]) * table[plan.inputs + node, 0]
            values[node] = clamp(scaled, -CLIP, CLIP)


@inline
def think(plan: Record, weights: Rows, values: Rows, sums: Rows) -> None:
    """Update every neuron once."""
    rest, swing, gain, rectifies = plan.rest, plan.swing, plan.gain, plan.rectifies
    for index in range(plan.layer_count):
        layer = record_at(plan.layers + index * _LAYER_BYTES, LAYER)
        done = 0
        while layer.neurons - done >= _TILE:
            done += _sum_neurons(layer, plan.bias, weights, values, sums, done, _TILE)
        if layer.neurons - done >= 2:
            done += _sum_neurons(layer, plan.bias, weights, values, sums, done, 2)
        if layer.neurons > done:
            _sum_neurons(layer, plan.bias, weights, values, sums, done, 1)
        for node in range(layer.first_neuron, min(layer.first_neuron + layer.neurons, plan.activated_nodes)):
            values[node] = maximum(sums[node], 0) if rectifies else fma(swing, tanh(gain * sums[node]), rest)


@inline
def _sum_neurons(layer: Record, bias: int, weights: Rows, values: Rows, sums: Rows, first: int, count: int) -> int:
    """The weighted sums of `count` neurons. Once inlined, `count` is constant and loops unroll."""
    stride = layer.sources + bias
    own = rows_from(weights, layer.first_weight + first * stride)
    totals = local_rows(values, _TILE)
    for neuron in range(count):
        totals[neuron] = _weight(own, neuron * stride + layer.sources, values) if bias else like(values[0], 0)
    for source in range(layer.sources):
        value = values[layer.first_source + source]
        for neuron in range(count):
            totals[neuron] = fma(_weight(own, neuron * stride + source, values), value, totals[neuron])
    for neuron in range(count):
        sums[layer.first_neuron + first + neuron] = totals[neuron]
    return count


@inline
def _weight(weights: Rows, index: int, values: Rows) -> Lanes:
    return like(values[0], weights[index])


@inline
def act(plan: Record, sums: Rows, mirrored: Mask, actions: Rows) -> None:
    """Turn the outputs' sums into one row for each number of the action."""
    output = plan.nodes - plan.outputs
    for index in range(plan.head_count):
        head = record_at(plan.heads + index * _HEAD_BYTES, HEAD)
        if head.kind == CHOICE:
            actions[index] = head.low + _largest(rows_from(sums, output), head.outputs)
        else:
            level = tanh(plan.gain * sums[output]) if head.kind == BOUNDED else sums[output]
            # In this order an overflow's NaN becomes `low`, and so stays within the space.
            actions[index] = minimum(maximum(fma(head.reach, level, head.centre), head.low), head.high)
        output += head.outputs
    if plan.pivot != _NO_MIRROR:
        signs = rows_from(rows_at(plan.signs, np.float32, 1), plan.inputs)
        _reflect(actions, plan.head_count, signs, mirrored)


@inline
def _largest(rows: Rows, count: int) -> Any:
    """The index of the largest row, the first on ties."""
    best, choice = rows[0], like(rows[0], 0)
    for row in range(1, count):
        choice = where(rows[row] > best, row, choice)
        best = maximum(rows[row], best)
    return choice
