"""Gymnasium's spaces as flat lists of numbers: the leaves of a nested space, in order."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

type Space = spaces.Space[Any]

_LEAVES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Leaf(NamedTuple):
    """A space that contains no other, and where its values sit in the whole."""

    path: tuple[Any, ...]
    space: Any

    @property
    def size(self) -> int:
        return math.prod(self.space.shape)

    @property
    def choices(self) -> tuple[NDArray[np.int64], NDArray[np.int64]] | None:
        """For a discrete space, the first choice and the number of choices of each element."""
        if isinstance(self.space, spaces.Discrete):
            return np.ravel(self.space.start).astype(np.int64), np.ravel(self.space.n).astype(np.int64)
        if isinstance(self.space, spaces.MultiDiscrete):
            return np.ravel(self.space.start).astype(np.int64), np.ravel(self.space.nvec).astype(np.int64)
        return None

    @property
    def width(self) -> int:
        """The inputs or outputs that it takes: one per number, or one per choice."""
        return self.size if self.choices is None else int(self.choices[1].sum())

    def within(self, whole: Any) -> Any:
        for key in self.path:
            whole = whole[key]
        return whole


def parts_of(space: Any) -> Iterable[tuple[Any, Space]]:
    return space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)


def leaves(space: Space, path: tuple[Any, ...] = ()) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in parts_of(space):
            yield from leaves(part, (*path, key))
    elif isinstance(space, _LEAVES):
        yield Leaf(path, space)
    else:
        raise ValueError(
            f"the space {space} is not supported. Use Box, Discrete, MultiDiscrete or MultiBinary, "
            "or a Tuple or Dict of them"
        )


def assemble(space: Space, values: Iterator[Any], as_dict: Callable[[dict[Any, Any]], Any] = dict) -> Any:
    """A member of a space, from the values of its leaves."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return next(values)
    parts = {key: assemble(part, values, as_dict) for key, part in parts_of(space)}
    return as_dict(parts) if isinstance(space, spaces.Dict) else tuple(parts.values())


class Flattener:
    """Converts between a space's members, single or batched, and their numbers along a last axis."""

    def __init__(self, space: Space) -> None:
        self.space, self.leaves = space, list(leaves(space))
        ends = np.cumsum([leaf.size for leaf in self.leaves]).tolist()
        self._slices = [slice(end - leaf.size, end) for leaf, end in zip(self.leaves, ends, strict=True)]
        self.size = sum(leaf.size for leaf in self.leaves)

    def flatten(self, member: Any) -> NDArray[np.float64]:
        parts = [np.array(leaf.within(member), np.float64).ravel() for leaf in self.leaves]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def unflatten(self, numbers: NDArray[Any]) -> Any:
        """New arrays in the leaves' own dtypes. A single member of a `Discrete` space is a NumPy integer."""
        values = []
        for leaf, part in zip(self.leaves, self._slices, strict=True):
            value = (
                numbers[..., part].astype(leaf.space.dtype, order="C").reshape(numbers.shape[:-1] + leaf.space.shape)
            )
            values.append(value[()] if isinstance(leaf.space, spaces.Discrete) else value)
        return assemble(self.space, iter(values))
