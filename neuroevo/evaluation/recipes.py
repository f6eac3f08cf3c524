"""Whether an id and arguments fully rebuild an env, as a saved file must record."""

import dataclasses
import enum
import types
import zlib
from typing import Any

import gymnasium as gym
import numpy as np

from gym_compiled import KernelEnv
from neuroevo.evaluation.episodes import FIRST_TRAINING_SEED
from neuroevo.evaluation.wrappers import Env, is_patched, is_standard, layers_of, time_limit

_OPAQUE = ...  # Unlike `object()`, it is still itself after copying.
_DEEPEST = 6
_UNIMPORTANT = ("render_mode", "metadata", "spec", "_cached_spec")


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What a saved file says of its env.

    Attributes:
        complete: Whether `gym.make(id, **arguments)` gives that very env, and imports no module
            that the id names.
        unsaved: The names of arguments whose values are not plain data.
    """

    id: str | None
    arguments: dict[str, Any]
    complete: bool
    unsaved: tuple[str, ...] = ()

    def names(self, id: str | None) -> bool:
        """Whether this has that id, with or without a module before either."""
        return (self.id or "").rpartition(":")[2] == (id or "").rpartition(":")[2]

    @property
    def was_altered(self) -> bool:
        """Whether the env is known to have been more than its id and arguments say."""
        return not (self.complete or self.unsaved or ":" in (self.id or ""))


@dataclasses.dataclass(frozen=True)
class Outline:
    """An env's classes and plain attributes just after a seeded reset."""

    time_limit: int | None
    layers: list[tuple[type, bool, dict[str, Any]]]

    @classmethod
    def of(cls, env: Env) -> "Outline":
        env.reset(seed=FIRST_TRAINING_SEED)
        layers = [each for each in layers_of(env) if not is_standard(each)]
        return cls(time_limit(env), [(type(each), is_patched(each), _attributes(each)) for each in layers])

    def is_like(self, fresh: "Outline") -> bool:
        """Attributes that a fresh env lacks altogether were left by `step`, and configure nothing."""
        if (self.time_limit, [each[:2] for each in self.layers]) != (
            fresh.time_limit,
            [each[:2] for each in fresh.layers],
        ):
            return False
        return all(
            name in others and value == others[name]
            for (kind, _, own), (_, _, others) in zip(self.layers, fresh.layers, strict=True)
            for name, value in own.items()
            if name in others or hasattr(kind, name)
        )


def _attributes(layer: Env) -> dict[str, Any]:
    names = [name for name in vars(layer) if name not in _UNIMPORTANT]
    if isinstance(layer, KernelEnv):  # Its private attributes are buffers.
        names = [name for name in names if not name.startswith("_")]
    return {name: _comparable(getattr(layer, name), _DEEPEST) for name in names}


def _comparable(value: Any, depth: int) -> Any:
    """A copy of plain data. Other objects, such as a physics engine's, cannot be looked into."""
    if value is None or isinstance(value, int | float | str | bytes | np.generic | enum.Enum):
        return value if value == value else "nan"
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.shape, zlib.crc32(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
    if isinstance(value, gym.Space | set | frozenset):
        return value.copy() if isinstance(value, set) else value
    if isinstance(value, types.SimpleNamespace):
        value = vars(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if depth and isinstance(value, dict):
        return {key: _comparable(each, depth - 1) for key, each in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_comparable(each, depth - 1) for each in value]
    return _OPAQUE


def can_be_saved(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and key[:1] != "$" and can_be_saved(each) for key, each in value.items())
    if type(value) in (list, tuple):
        return all(map(can_be_saved, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return value is None or type(value) in (bool, int, float, str)
