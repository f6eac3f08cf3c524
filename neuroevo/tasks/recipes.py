"""What a saved file says of its env."""

import dataclasses
from typing import Any

import gymnasium as gym
import numpy as np

VECTOR = "vector "
"""Begins the `alteration` of a vector env."""


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Attributes:
    id, arguments: For `gym.make`.
    unsaved: The names of arguments whose values are not plain data.
    alteration: Empty if the id and arguments made that very env. Else a digest of the env as it was.
    checks: A digest of each plain value that the env read, which one that is made again must match.
    """

    id: str | None
    arguments: dict[str, Any]
    unsaved: tuple[str, ...] = ()
    alteration: str = ""
    checks: dict[str, int] = dataclasses.field(default_factory=dict)

    @property
    def complete(self) -> bool:
        """Whether `gym.make(id, **arguments)` gives that very env, and imports no module that the id names."""
        return not (self.id is None or ":" in self.id or self.unsaved or self.alteration)

    @property
    def bare_id(self) -> str | None:
        return self.id and self.id.rpartition(":")[2]

    def names(self, id: str | None) -> bool:
        """Whether this has that id, with or without a module before either."""
        return self.bare_id == Recipe(id, {}).bare_id

    def registered_arguments(self) -> dict[str, Any]:
        """Those that the id implies."""
        spec = gym.registry.get(self.bare_id or "")
        return {} if spec is None else spec.kwargs | {"max_episode_steps": spec.max_episode_steps or -1}


def can_be_saved(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and key[:1] != "$" and can_be_saved(each) for key, each in value.items())
    if type(value) in (list, tuple):
        return all(map(can_be_saved, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return value is None or type(value) in (bool, int, float, str)
