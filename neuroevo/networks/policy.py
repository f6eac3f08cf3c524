"""One network as a controller, stepped from Python."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled.blocks import aligned_zeros
from neuroevo.errors import UsageError
from neuroevo.networks.forward import Plan
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Network, Weights, alone, checked_weights
from neuroevo.networks.scaling import Scaling
from neuroevo.networks.stepper import arrange, arranged_size, decide_each

_NO_MASKS = np.zeros((0, 0), np.float32)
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
        arranged = aligned_zeros(arranged_size(layout), np.float32)
        arrange(plan.address, checked_weights(alone(self.network))[0], arranged)
        return plan, arranged

    def __reduce__(self) -> tuple[Any, ...]:
        return Policy, (self.network, self.interface, self.scaling)

    def predict(
        self,
        observation: Any,
        state: tuple[NDArray[Any], ...] | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, tuple[NDArray[np.float32]] | None]:
        """The action for an observation, or the actions for a batch, as in Stable-Baselines3.

        Args:
            state: The memory that the last call returned. None starts afresh.
            episode_start: For each observation, whether to clear its memory first.
            deterministic: Ignored: an evolved policy always is.
            action_masks: For each observation, which actions are legal, as in sb3-contrib.

        Returns:
            The action, and the memory for the next call, which is None if the network has none.
        """
        is_flat = type(observation) is np.ndarray and observation.shape == self._flat_shape
        inputs = observation if is_flat else self.interface.encode(observation)
        batch = np.array(inputs, np.float32, order="C", ndmin=2)
        memory = self._recall(len(batch), state, episode_start)
        actions = np.empty((len(batch), len(self.interface.heads)), np.float32)
        plan, weights = self._ready
        legal = _NO_MASKS if action_masks is None else self.interface.legal(action_masks, len(batch))
        if not decide_each(plan.address, weights, batch, legal, memory, actions):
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
