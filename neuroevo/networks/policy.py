"""One network as a controller, stepped from Python."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled import Record, any_lane, helper, inline
from gym_compiled.blocks import record_at, rows_at
from gym_compiled.jit import compiled
from neuroevo.errors import UsageError
from neuroevo.networks.forward import PLAN, Plan, act, receive, scale, tally, think
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Layout, Network, Weights, alone, checked_weights
from neuroevo.networks.scaling import Scaling

_ADDRESSES = np.dtype([(name, np.int64) for name in ("plan", "weights", "values", "sums", "actions", "moments")])

NOT_FINITE = 2**31
"""What `decide` returns for an observation that holds NaN or infinity."""


class Stepper:
    """The memory in which one network at a time plays an episode.

    Write an observation to `inputs`, call `decide(stepper.address, ...)`, and read `actions`.
    """

    def __init__(self, layout: Layout, interface: Interface) -> None:
        self.plan = Plan(layout, interface)
        self.weights = np.zeros(layout.size, np.float32)
        self.values, self._sums = np.zeros((2, layout.nodes), np.float32)
        self.inputs = self.values[: layout.inputs]
        self.actions = np.zeros(len(interface.heads), np.float32)
        self.moments = np.zeros((2, layout.inputs))
        arrays = (self.weights, self.values, self._sums, self.actions, self.moments)
        self._record = np.array((self.plan.address, *(a.ctypes.data for a in arrays)), _ADDRESSES)
        self.address: int = self._record.ctypes.data

    def start(self, weights: Weights) -> None:
        """Begin an episode, with nothing remembered."""
        self.weights[:] = weights
        self.values[:] = self.moments[:] = 0


@helper
def _decide(plan: Record, weights: int, values: int, sums: int, actions: int, moments: int) -> bool:
    """One step in one lane, in memory given by address. `moments` may be 0. False if not finite."""
    nodes, totals = rows_at(values, np.float32, 1), rows_at(sums, np.float32, 1)
    mirrored, poisoned = receive(plan, nodes)
    if moments:
        tally(plan, nodes, rows_at(moments, np.float64, 1))
    scale(plan, nodes)
    think(plan, rows_at(weights, np.float32, 1), nodes, totals)
    act(plan, totals, mirrored, rows_at(actions, np.float32, 1))
    return not any_lane(poisoned)


@compiled
def decide(address: int, tallied: bool) -> int:
    """Take a `Stepper`'s step. Returns NOT_FINITE, or the action if it is one `Discrete` number."""
    at = record_at(address, _ADDRESSES)
    if not _decide(record_at(at.plan, PLAN), at.weights, at.values, at.sums, at.actions, at.moments * tallied):
        return NOT_FINITE
    return int(min(max(rows_at(at.actions, np.float32, 1)[0, 0], -(2**30)), 2**30))


@compiled
def _decide_each(
    plan_address: int,
    weights: Weights,
    inputs: NDArray[np.float32],
    memory: NDArray[np.float32],
    actions: NDArray[np.float32],
) -> bool:
    plan = record_at(plan_address, PLAN)
    values, sums = np.zeros(plan.nodes, np.float32), np.empty(plan.nodes, np.float32)
    for row in range(len(inputs)):
        for node in range(plan.inputs):
            values[node] = inputs[row, node]
        for node in range(memory.shape[1]):
            values[plan.inputs + node] = memory[row, node]
        if not _decide(plan, _at(weights), _at(values), _at(sums), _at(actions[row]), 0):
            return False
        for node in range(memory.shape[1]):
            memory[row, node] = values[plan.inputs + node]
    return True


@inline
def _at(array: NDArray[np.float32]) -> int:
    return np.int64(array.ctypes.data)  # type: ignore[return-value]


_unscaled_plan = functools.lru_cache(maxsize=32)(Plan)


class Policy:
    """A network with its input scaling and spaces: all that is needed to act."""

    predicts_batches = True

    def __init__(self, network: Network, interface: Interface, scaling: Scaling | None) -> None:
        self.network, self.interface, self.scaling = network, interface, scaling
        layout = network.layout
        self._memory_size = (layout.nodes - layout.inputs) * layout.remembers
        self._flat_shape = (layout.inputs,) if interface.plain_shape == (layout.inputs,) else None

    @functools.cached_property
    def _ready(self) -> tuple[Plan, Weights]:
        """Made on first use, since a run may take a snapshot of its policy in every generation."""
        layout = self.network.layout
        plan = _unscaled_plan(layout, self.interface) if self.scaling is None else Plan(layout, self.interface)
        plan.scale_by(self.scaling)
        return plan, checked_weights(alone(self.network))[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.network, self.interface, self.scaling)

    def predict(
        self,
        observation: Any,
        state: tuple[NDArray[Any], ...] | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, tuple[NDArray[np.float32]] | None]:
        """The action for an observation, or the actions for a batch, as in Stable-Baselines3.

        Args:
            state: The memory that the last call returned. None starts afresh.
            episode_start: For each observation, whether to clear its memory first.
            deterministic: Ignored: an evolved policy always is.

        Returns:
            The action, and the memory for the next call, which is None if the network has none.
        """
        is_flat = type(observation) is np.ndarray and observation.shape == self._flat_shape
        inputs = observation if is_flat else self.interface.encode(observation)
        batch = np.array(inputs, np.float32, order="C", ndmin=2)
        memory = self._recall(len(batch), state, episode_start)
        actions = np.empty((len(batch), len(self.interface.heads)), np.float32)
        plan, weights = self._ready
        if not _decide_each(plan.address, weights, batch, memory, actions):
            raise UsageError(f"the observation holds NaN or infinity: {observation}")
        action = self.interface.decode(actions[0] if inputs.ndim == 1 else actions)
        return action, (memory,) if self._memory_size else None

    def _recall(self, count: int, state: Any, episode_start: Any) -> NDArray[np.float32]:
        shape = (count, self._memory_size)
        if state is None or not self._memory_size:
            return np.zeros(shape, np.float32)
        memory = np.array(state[0], np.float32, order="C")
        if memory.shape != shape:
            raise UsageError(f"state has shape {memory.shape}, but these observations need {shape}")
        if episode_start is not None:
            memory[np.asarray(episode_start, np.bool_).reshape(count)] = 0
        return memory
