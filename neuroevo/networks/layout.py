"""The shape of a network, and networks as flat vectors of weights."""

import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Weights = NDArray[np.float32]
type Activation = Literal["tanh", "logistic", "centred logistic", "relu"]
type Wiring = Literal["layered", "recurrent", "cascade", "graph"]


class Layer(NamedTuple):
    """Neurons that update together, each from the same consecutive nodes."""

    first_source: int
    sources: int
    first_neuron: int
    neurons: int
    first_weight: int


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Which connections a network can have. An absent connection is a weight of zero.

    Nodes are numbered inputs first, then hidden neurons, then outputs. Weights run layer by layer
    and neuron by neuron: one for each source, then the bias if there is one.

    Attributes:
        hidden: The width of each hidden layer.
        wiring: "layered" feeds each layer from the one before. "recurrent" also feeds a hidden
            layer its own last values. "cascade" feeds each hidden neuron, and then the outputs,
            from all earlier nodes. "graph" feeds every neuron, outputs too, from the inputs and
            every neuron's last value.
        activation, slope: Neurons give tanh(slope x), the logistic 1 / (1 + exp(-slope x)), that
            less ½ if centred, or max(x, 0).
    """

    inputs: int
    hidden: tuple[int, ...]
    outputs: int
    wiring: Wiring = "layered"
    bias: bool = True
    activation: Activation = "tanh"
    slope: float = 1.0

    def __getstate__(self) -> dict[str, object]:
        """Without the cached tables, which are several times the size of a network."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def nodes(self) -> int:
        """How many inputs, hidden neurons and outputs there are in all."""
        return self.inputs + sum(self.hidden) + self.outputs

    @property
    def remembers(self) -> bool:
        """Whether values carry over from one step to the next."""
        return self.wiring == "graph" or (self.wiring == "recurrent" and bool(self.hidden))

    @property
    def neuron(self) -> tuple[float, float, float]:
        """(rest, swing, gain): but for relu, a neuron's value is rest + swing * tanh(gain * sum)."""
        if self.activation in ("tanh", "relu"):
            return 0, 1, self.slope
        return 0.5 if self.activation == "logistic" else 0, 0.5, self.slope / 2

    @functools.cached_property
    def layers(self) -> tuple[Layer, ...]:
        layers, first_weight = [], 0
        for first_source, sources, first_neuron, neurons in self._spans():
            layers.append(Layer(first_source, sources, first_neuron, neurons, first_weight))
            first_weight += neurons * (sources + self.bias)
        return tuple(layers)

    def _spans(self) -> list[tuple[int, int, int, int]]:
        first_output = self.nodes - self.outputs
        if self.wiring == "graph":
            return [(0, self.nodes, self.inputs, self.nodes - self.inputs)]
        if self.wiring == "cascade":
            hidden = [(0, node, node, 1) for node in range(self.inputs, first_output)]
            return [*hidden, (0, first_output, first_output, self.outputs)]
        spans, first = [], 0
        for before, width in itertools.pairwise((self.inputs, *self.hidden, self.outputs)):
            loops = self.wiring == "recurrent" and first + before < first_output
            spans.append((first, before + width * loops, first + before, width))
            first += before
        return spans

    @functools.cached_property
    def size(self) -> int:
        """The number of weights."""
        last = self.layers[-1]
        return last.first_weight + last.neurons * (last.sources + self.bias)

    @functools.cached_property
    def connections(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The source node and the target node of each weight. The bias is source BIAS."""
        sources, targets = [], []
        for layer in self.layers:
            row = [*range(layer.first_source, layer.first_source + layer.sources), *[BIAS] * self.bias]
            sources.append(np.tile(row, layer.neurons))
            targets.append(np.repeat(np.arange(layer.neurons) + layer.first_neuron, len(row)))
        return np.concatenate(sources), np.concatenate(targets)


BIAS = -1


@functools.lru_cache(maxsize=256)
def positions_within(small: Layout, large: Layout) -> NDArray[np.intp]:
    """Where each weight of `small` lies in `large`, whose one hidden layer has more neurons."""

    def keys(layout: Layout) -> NDArray[np.intp]:
        sources, targets = (
            np.where(nodes < layout.nodes - layout.outputs, nodes, nodes + large.nodes - layout.nodes)
            for nodes in layout.connections
        )
        return targets * (large.nodes + 1) + sources % (large.nodes + 1)

    return np.searchsorted(keys(large), keys(small))


@dataclass(frozen=True, eq=False, slots=True)
class Network:
    """One network: `weights` has shape (layout.size,)."""

    layout: Layout
    weights: Weights

    def matrices(self) -> list[tuple[Weights, Weights]]:
        """For each of `layout.layers`, a copy of its weights, shaped (neurons, sources), and its biases, or zeros."""
        layout, matrices = self.layout, []
        for layer in layout.layers:
            rows = np.zeros((layer.neurons, layer.sources + 1), np.float32)
            own = rows[:, : layer.sources + layout.bias]
            own[:] = self.weights[layer.first_weight : layer.first_weight + own.size].reshape(own.shape)
            matrices.append((rows[:, :-1], rows[:, -1]))
        return matrices

    def input_connections(self) -> NDArray[np.intp]:
        """How many connections are on from each input."""
        sources = self.layout.connections[0][self.weights != 0]
        return np.bincount(sources[sources != BIAS], minlength=self.layout.inputs)[: self.layout.inputs]


@dataclass(frozen=True, eq=False)
class Population:
    """Networks of one layout: `weights` has shape (count, layout.size).

    Attributes:
        is_in_memory: If not, reading `weights` makes them all. Take a `part` at a time.
    """

    layout: Layout
    weights: Weights
    is_in_memory = True

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: int | np.integer) -> Network:
        return Network(self.layout, self.weights[index].astype(np.float32))

    def part(self, first: int, end: int) -> Population:
        """Some consecutive networks, in memory."""
        return Population(self.layout, self.weights[first:end])


class LazyPopulation(Population, ABC):
    """One that can make any of its networks from a short description, which is all that it pickles."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def part(self, first: int, end: int) -> Population: ...

    @functools.cached_property
    def weights(self) -> Weights:
        return self.part(0, len(self)).weights

    def __getitem__(self, index: int | np.integer) -> Network:
        first = range(len(self))[index]
        return self.part(first, first + 1)[0]


def alone(network: Network) -> Population:
    """A population of one."""
    return Population(network.layout, network.weights[None])


def checked_weights(population: Population) -> Weights:
    """The weights as compiled code needs them. It checks no index, so their shape must be right."""
    weights = np.ascontiguousarray(population.weights, np.float32)
    if weights.ndim != 2 or weights.shape[1] != population.layout.size:
        raise ValueError(
            f"this layout has {population.layout.size} weights a network, "
            f"but the population's weights have shape {weights.shape}"
        )
    return weights


def weights_reader(population: Population) -> Callable[[int], Weights]:
    """Gives the checked weights of one network after another, by number."""
    if population.is_in_memory:
        return checked_weights(population).__getitem__
    pair = functools.lru_cache(maxsize=1)(lambda first: checked_weights(population.part(first, first + 2)))
    return lambda index: pair(index - index % 2)[index % 2]
