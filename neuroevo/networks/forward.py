"""The forward pass, from observation to action: the only one, for every layout and every caller.

`values` and `sums` have a row for each node, with one lane or LANES. `weights` has a row for each
weight, with as many lanes, or with one that all lanes share. The arithmetic is the same in each
case, so a network acts alike in training and in `predict`, bit for bit.
"""

from typing import Any

import numpy as np

from gym_compiled import LANES, Mask, Record, Rows, clamp, fma, inline, like, maximum, minimum, tanh, where
from gym_compiled.blocks import record_at, rows_at, rows_from
from gym_compiled.lanes import HAS_AVX512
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
_LOWEST = float(np.finfo(np.float32).min)

type Some = Rows | None
"""The only values that need work, because all others are zero: how many, and then their indices. None means all."""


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
            np.zeros(2 * layout.inputs + LANES, np.float32),  # With room to be read LANES at a time.
            np.array(mirror.observation_signs + mirror.action_signs if mirror else (), np.float32),
        )
        self._shift, self._scale = self._tables[2][:-LANES].reshape(2, -1)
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
                self._shift[:], self._scale[:] = scaling.shift, scaling.scale
            self._record["scales"] = scaling is not None
            self._scaling = scaling


@inline
def _count(some: Some, everyone: int) -> int:
    return everyone if some is None else some[0, 0]


@inline
def _nth(some: Some, index: int) -> int:
    return index if some is None else some[1 + index, 0]


@inline
def receive(plan: Record, values: Rows, some: Some) -> tuple[Mask, Mask]:
    """Mirror the observations in `values` where they call for it.

    Returns the lanes that were mirrored, and those that have a non-finite observation.
    """
    poison = like(values[0], 0)
    for index in range(_count(some, plan.inputs)):
        poison = fma(values[_nth(some, index)], 0, poison)
    mirrored = (values[max(plan.pivot, 0)] < 0) & (plan.pivot != _NO_MIRROR)
    if plan.pivot != _NO_MIRROR:
        _reflect(values, plan.inputs, rows_at(plan.signs, np.float32, 1), mirrored)
    return mirrored, poison != 0


@inline
def _reflect(rows: Rows, count: int, signs: Rows, mirrored: Mask) -> None:
    for row in range(count):
        rows[row] = where(mirrored, rows[row] * signs[row, 0], rows[row])


@inline
def tally(plan: Record, values: Rows, moments: Rows, some: Some) -> None:
    """Add the observations to float64 rows: first their sums, then the sums of their squares."""
    for index in range(_count(some, plan.inputs)):
        node = _nth(some, index)
        value = like(moments[0], values[node])
        moments[node] += value
        moments[plan.inputs + node] += value * value


@inline
def scale(plan: Record, values: Rows, some: Some) -> None:
    if plan.scales:
        table = rows_at(plan.scaling, np.float32, 1)
        for index in range(_count(some, plan.inputs)):
            node = _nth(some, index)
            scaled = (values[node] - table[node, 0]) * table[plan.inputs + node, 0]
            values[node] = clamp(scaled, -CLIP, CLIP)


@inline
def layer_of(plan: Record, index: int) -> Record:
    return record_at(plan.layers + index * _LAYER_BYTES, LAYER)


@inline
def think(plan: Record, weights: Rows, values: Rows, sums: Rows) -> None:
    """Update every neuron once."""
    for index in range(plan.layer_count):
        layer = layer_of(plan, index)
        own, sources = rows_from(weights, layer.first_weight), rows_from(values, layer.first_source)
        weigh(own, sources, layer.sources, plan.bias, rows_from(sums, layer.first_neuron), layer.neurons, None)
        activate(plan, layer, values, sums)


@inline
def activate(plan: Record, layer: Record, values: Rows, sums: Rows) -> None:
    rest, swing, gain, rectifies = plan.rest, plan.swing, plan.gain, plan.rectifies
    for node in range(layer.first_neuron, min(layer.first_neuron + layer.neurons, plan.activated_nodes)):
        values[node] = maximum(sums[node], 0) if rectifies else fma(swing, tanh(gain * sums[node]), rest)


@inline
def weigh(weights: Rows, values: Rows, sources: int, bias: int, sums: Rows, rows: int, some: Some) -> None:
    """Fill so many rows of `sums`. Each has a weight for each source, and then its bias."""
    done = 0
    while HAS_AVX512 and rows - done >= 4:  # Four totals would take all of AVX2's registers, and spill.
        done += _weigh_together(weights, values, sources, bias, sums, done, 4, some)
    while rows - done >= 2:
        done += _weigh_together(weights, values, sources, bias, sums, done, 2, some)
    if rows > done:
        _weigh_together(weights, values, sources, bias, sums, done, 1, some)


@inline
def _weigh_together(
    weights: Rows, values: Rows, sources: int, bias: int, sums: Rows, first: int, count: int, some: Some
) -> int:
    """1, 2 or 4 rows at once: each source is loaded once, and the additions overlap.

    Once inlined, `count` is a constant, and the spare totals vanish. An array of them would stay in memory.
    """
    stride, zero = sources + bias, like(sums[0], 0)
    for_a = rows_from(weights, first * stride)
    for_b, for_c = rows_from(for_a, (1 % count) * stride), rows_from(for_a, (2 % count) * stride)
    for_d = rows_from(for_a, (3 % count) * stride)
    a = b = c = d = zero
    if bias:
        a, b = like(zero, for_a[sources]), like(zero, for_b[sources])
        c, d = like(zero, for_c[sources]), like(zero, for_d[sources])
    for index in range(_count(some, sources)):
        source = _nth(some, index)
        value = like(zero, values[source])
        a, b = fma(like(zero, for_a[source]), value, a), fma(like(zero, for_b[source]), value, b)
        c, d = fma(like(zero, for_c[source]), value, c), fma(like(zero, for_d[source]), value, d)
    sums[first] = a
    if count > 1:
        sums[first + 1] = b
    if count > 2:
        sums[first + 2], sums[first + 3] = c, d
    return count


@inline
def restrict(plan: Record, sums: Rows, mirrored: Mask, legal: Rows) -> Mask:
    """Bend the outputs' sums, so that `act` picks legal actions. `legal` is a mask as sb3-contrib lays it out.

    Returns the lanes that have no legal action.
    """
    output, flag, fewest = plan.nodes - plan.outputs, 0, like(sums[0], 1)
    for index in range(plan.head_count):
        head = record_at(plan.heads + index * _HEAD_BYTES, HEAD)
        flags, allowed = head.outputs if head.kind == CHOICE else 2, like(sums[0], 0)
        for choice in range(flags):
            allowed += abs(legal[flag + choice])
        if head.kind == CHOICE:
            is_negated = plan.pivot != _NO_MIRROR and rows_at(plan.signs, np.float32, 1)[plan.inputs + index, 0] < 0
            for choice in range(head.outputs):
                given = where(mirrored & is_negated, legal[flag + head.outputs - 1 - choice], legal[flag + choice])
                # Even a sum that has overflowed must beat an illegal one.
                sums[output + choice] = where(given != 0, maximum(sums[output + choice], _LOWEST), -np.inf)
        else:  # A bit, with a flag for 0 and one for 1.
            sums[output] = where(legal[flag] == 0, np.inf, where(legal[flag + 1] == 0, -np.inf, sums[output]))
        output, flag, fewest = output + head.outputs, flag + flags, minimum(fewest, allowed)
    return fewest == 0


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
