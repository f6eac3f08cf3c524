"""A baseline's policy at one moment, as plain arrays."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from neuroevo.agents.files import damaged
from neuroevo.algorithms.integrity import require
from neuroevo.baselines.vec_env import FlatSpaces
from neuroevo.errors import UsageError
from neuroevo.networks.interface import Interface
from neuroevo.networks.scaling import CLIP
from neuroevo.tasks.generators import turns

VARIANCE_FLOOR = 1e-8


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    with turns.lock:
        before = torch.get_num_threads()
        try:
            torch.set_num_threads(count)
            yield
        finally:
            torch.set_num_threads(before)


@dataclass(frozen=True, eq=False)
class Parameters:
    """Attributes:
    weights: The torch policy's `state_dict`.
    mean, variance: `VecNormalize`'s statistics, or None if observations are not normalised.
    gain: Multiplies inputs that are too small for `VecNormalize`, before it sees them.
    acts_in_env_units: See `FlatSpaces`.
    """

    weights: dict[str, NDArray[np.float32]]
    mean: NDArray[np.float64] | None
    variance: NDArray[np.float64] | None
    gain: NDArray[np.float32] | None = None
    acts_in_env_units: bool = False

    def check(self, inputs: int) -> None:
        """For those from a file."""
        statistics = [each for each in (self.mean, self.variance, self.gain) if each is not None]
        require(all(each.shape == (inputs,) for each in statistics), "its normalisation does not fit its spaces")
        arrays = [*self.weights.values(), *statistics]
        require(all(each.dtype.kind == "f" and np.isfinite(each).all() for each in arrays), "a weight is not finite")
        require(self.mean is None if self.variance is None else (self.variance >= 0).all(), "it has no variance")


class BaselinePolicy:
    """An SB3 policy with its normalisation, acting in the env's own spaces."""

    predicts_batches = True

    def __init__(
        self, policy_class: Any, keywords: dict[str, Any], interface: Interface, parameters: Parameters
    ) -> None:
        self._class, self._keywords = policy_class, keywords
        self.interface, self.parameters = interface, parameters

    def __reduce__(self) -> tuple[Any, ...]:
        return BaselinePolicy, (self._class, self._keywords, self.interface, self.parameters)

    @functools.cached_property
    def _flat(self) -> FlatSpaces:
        return FlatSpaces(self.interface, self.parameters.acts_in_env_units)

    @functools.cached_property
    def _network(self) -> Any:
        with turns.take():  # Building a policy draws weights.
            network = self._class(
                self._flat.observation_space, self._flat.action_space, lambda _: 0.0, **self._keywords
            )
        try:
            network.load_state_dict({name: torch.tensor(array) for name, array in self.parameters.weights.items()})
        except RuntimeError:
            raise damaged("its weights do not fit its settings") from None
        return network

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        if action_masks is not None and not self.interface.masked:
            raise UsageError("this baseline takes no action masks: only ppo does, if it was trained with them")
        inputs = self.interface.encode(observation)
        batch, mean, variance = (np.atleast_2d(inputs), self.parameters.mean, self.parameters.variance)
        if not np.isfinite(batch).all():
            raise UsageError(f"the observation holds NaN or infinity: {observation}")
        if self.parameters.gain is not None:
            batch = batch * self.parameters.gain
        if mean is not None and variance is not None:
            batch = np.clip((batch - mean) / np.sqrt(variance + VARIANCE_FLOOR), -CLIP, CLIP).astype(np.float32)
        legal = {} if action_masks is None else {"action_masks": self.interface.legal(action_masks, len(batch))}
        with torch_threads(1):  # More gain nothing on so small a network, and crawl on a busy machine.
            if not deterministic and self._keywords.get("use_sde"):
                self._network.reset_noise(len(batch))  # Else it is one draw for ever, at the untrained size.
            actions, state = self._network.predict(batch, state, episode_start, deterministic, **legal)
        numbers = self._flat.numbers(actions)
        return self.interface.decode(numbers if inputs.ndim == 2 else numbers[0]), state
