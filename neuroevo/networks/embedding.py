"""Putting one network into another's layout, so that it acts as it did."""

import numpy as np
from numpy.typing import NDArray

from neuroevo.errors import UsageError
from neuroevo.networks.layout import BIAS, Layout, Network


def embedded(guest: Network, host: Network) -> Network:
    """`guest` in the layout of `host`. Spare neurons keep the host's weights into them, and feed only each other."""
    small, large = guest.layout, host.layout
    live = np.flatnonzero(guest.weights)
    sources, targets = (nodes[live] for nodes in small.connections)
    is_late, from_neuron = _is_late(small)[live], sources >= small.inputs
    if (sources == BIAS).any() and not large.bias:
        raise cannot_hold("it has biases, and this agent has bias=False")
    if is_late.any() and not large.remembers:
        raise cannot_hold("it has memory, and this agent's network has none")
    (rest, swing, gain), (own_rest, own_swing, own_gain) = small.neuron, large.neuron
    are_alike = rest == own_rest and (small.activation == "relu") == (large.activation == "relu")
    if (len(live) and gain != own_gain) or (from_neuron.any() and not are_alike):
        raise cannot_hold(f"its neurons are {_neurons(small)}, and this agent's are {_neurons(large)}")

    places = _places(small, large)
    keys = _keys(large, *large.connections, _is_late(large))
    wanted = _keys(large, np.where(sources == BIAS, BIAS, places[sources]), places[targets], is_late)
    positions = np.searchsorted(keys, wanted).clip(max=large.size - 1)
    if (keys[positions] != wanted).any():
        raise cannot_hold(f"it is {_shape(small)}, and this agent's, {_shape(large)}, lacks some of its links")
    weights = np.where(np.isin(large.connections[1], places), 0, host.weights).astype(np.float32)
    weights[positions] = guest.weights[live] * np.where(from_neuron, swing / own_swing, 1)
    return Network(large, weights)


def cannot_hold(reason: str) -> UsageError:
    return UsageError(f"this agent cannot start from the policy in init: {reason}")


def _places(small: Layout, large: Layout) -> NDArray[np.intp]:
    """The node of `large` for each node of `small`: layer by layer if `large` has as many layers, else in order."""
    widths, room = small.hidden, large.hidden
    if large.wiring in ("cascade", "graph") or len(widths) != len(room):
        widths, room = (sum(widths),), (sum(room),)
    if any(width > most for width, most in zip(widths, room, strict=True)):
        raise cannot_hold(f"it is {_shape(small)}, and this agent's, {_shape(large)}, has too few neurons")
    firsts = np.cumsum([0, large.inputs, *room])
    counts = (small.inputs, *widths, small.outputs)
    return np.concatenate([first + np.arange(count) for first, count in zip(firsts, counts, strict=True)])


def _is_late(layout: Layout) -> NDArray[np.bool_]:
    """Which weights take their source's value from the step before."""
    sizes = [layer.neurons * (layer.sources + layout.bias) for layer in layout.layers]
    return layout.connections[0] >= np.repeat([layer.first_neuron for layer in layout.layers], sizes)


def _keys(
    layout: Layout, sources: NDArray[np.intp], targets: NDArray[np.intp], is_late: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """A number for each link, rising in the order of the layout's weights."""
    return 2 * (targets * (layout.nodes + 1) + sources % (layout.nodes + 1)) + is_late


def _shape(layout: Layout) -> str:
    hidden = f"hidden={','.join(map(str, layout.hidden))}" if layout.hidden else "no hidden neurons"
    return f"a {layout.wiring} network with {hidden}"


def _neurons(layout: Layout) -> str:
    return layout.activation + f" with slope {layout.slope:g}" * (layout.slope != 1)
