"""What a run's present settings do not tell: the policy that it started from, and the settings that it has changed."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from neuroevo.networks.layout import Network
from neuroevo.networks.policy import Policy


@dataclass(frozen=True, eq=False)
class Init:
    """Attributes:
    source: Where the policy came from, in words.
    digest: Of all that decides how it acts.
    """

    source: str
    digest: str
    network: Network = field(repr=False)

    def __str__(self) -> str:
        return f"Started from {self.source} (policy {self.digest})."


@dataclass(frozen=True)
class Change:
    """A setting got a new value, after so many generations and timesteps."""

    setting: str
    old: Any
    new: Any
    generation: int
    timesteps: int

    def __str__(self) -> str:
        return f"Changed {self.setting} from {self.old} to {self.new} after generation {self.generation:,}."


def digest_of(policy: Policy) -> str:
    network, interface, scaling = policy.network, policy.interface, policy.scaling
    layout, mirror = network.layout, interface.mirror
    shape = [layout.inputs, *layout.hidden, layout.outputs, layout.bias, layout.slope]
    signs = (mirror.pivot, *mirror.observation_signs, *mirror.action_signs) if mirror else ()
    digest = hashlib.sha256(f"{layout.wiring} {layout.activation}".encode() + (scaling.as_bytes() if scaling else b""))
    for numbers in (shape, network.weights, signs, () if interface.origin is None else interface.origin):
        digest.update(np.asarray(numbers, "<f8").tobytes() + b"|")
    return digest.hexdigest()[:16]
