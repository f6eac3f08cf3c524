"""A policy as a `torch.nn.Module`."""

from typing import Any

import torch

from neuroevo.networks import portable
from neuroevo.networks.export_python import spec_of
from neuroevo.networks.policy import Policy


class _Tensors(portable.Arrays):
    library = torch

    def __init__(self, device: Any) -> None:
        self._device = device

    def cast(self, values: Any, dtype: str) -> Any:
        return torch.as_tensor(values, dtype=getattr(torch, dtype), device=self._device)


class TorchPolicy(torch.nn.Module):
    """Attributes:
    weights, biases: A parameter for each layer, as in `Network.matrices`. They are copies.
    """

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.spec = spec_of(policy)
        self.weights, self.biases = (
            torch.nn.ParameterList(map(torch.tensor, arrays)) for arrays in zip(*policy.network.matrices(), strict=True)
        )

    def forward(
        self, observation: Any, state: Any = None, episode_start: Any = None, action_masks: Any = None
    ) -> tuple[Any, Any]:
        """`predict`, in tensors: the action and the next state, for one observation or a batch."""
        xp, layers = _Tensors(self.weights[0].device), zip(self.weights, self.biases, strict=True)
        return portable.predict(xp, self.spec, layers, observation, state, episode_start, action_masks)
