"""A baseline's policy at one moment, as plain arrays."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from neuroevo.baselines.vec_env import FlatSpaces
from neuroevo.networks.interface import Interface
from neuroevo.networks.scaling import CLIP

VARIANCE_FLOOR = 1e-8


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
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
    """

    weights: dict[str, NDArray[np.float32]]
    mean: Any
    variance: Any


class BaselinePolicy:
    """An SB3 policy with its normalisation, acting in the env's own spaces."""

    predicts_batches = True

    def __init__(
        self, policy_class: Any, keywords: dict[str, Any], interface: Interface, parameters: Parameters
    ) -> None:
        self._class, self._keywords = policy_class, keywords
        self.interface, self.parameters = interface, parameters

    @functools.cached_property
    def _flat(self) -> FlatSpaces:
        return FlatSpaces(self.interface)

    @functools.cached_property
    def _network(self) -> Any:
        with torch.random.fork_rng(devices=[]):  # Building a policy draws weights.
            network = self._class(
                self._flat.observation_space, self._flat.action_space, lambda _: 0.0, **self._keywords
            )
        network.load_state_dict({name: torch.tensor(array) for name, array in self.parameters.weights.items()})
        return network

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]:
        inputs = self.interface.encode(observation)
        batch, mean, variance = (np.atleast_2d(inputs), self.parameters.mean, self.parameters.variance)
        if mean is not None:
            batch = np.clip((batch - mean) / np.sqrt(variance + VARIANCE_FLOOR), -CLIP, CLIP).astype(np.float32)
        with torch_threads(1):  # More gain nothing on so small a network, and crawl on a busy machine.
            actions, state = self._network.predict(batch, state, episode_start, deterministic)
        return self._flat.decode(actions, batched=inputs.ndim == 2), state
