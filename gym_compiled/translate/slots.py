"""The parts that a `Layout` is made of."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gym_compiled.translate import graph
from gym_compiled.translate.heap import Buffer, List
from gym_compiled.translate.values import Unknown, Value


@dataclass(eq=False)
class Slot:
    name: str
    kind: str
    bounds: graph.Bounds | None = None
    widenings: int = 0


@dataclass(eq=False)
class Variant:
    """One sort of thing that a position can hold.

    Attributes:
        example: The first that it held.
        root: The variable or attribute that it is part of.
        is_constant: For a number, whether it has always been that one.
        is_copy: Whether it has been an object that had another name too.
        size, packed, growths: For a list: its entries, how many are packed, and how often it has grown.
        capacity: For a list that keeps growing: its room, or 0 while nothing is known to read it.
        last, limit: While that is 0, how many of its last items are kept, and the room that it seems to need.
        unknown: For a list whose content has not been known, why.
    """

    example: Value
    root: str
    parts: dict[Hashable, Position] = field(default_factory=dict)
    is_constant: bool = True
    is_copy: bool = False
    size: int = 0
    packed: int = 2**31
    growths: int = -1
    capacity: int | None = None
    last: int = 0
    limit: int = 0
    unknown: Unknown | None = None


@dataclass(eq=False)
class Position:
    """A variable, an attribute, or a part of one. `slots` holds its numbers by kind, and its variant under None."""

    name: str
    root: str
    depth: int = 0
    variants: dict[Hashable, Variant] = field(default_factory=dict)
    slots: dict[str | None, Slot] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Content:
    """What is in a list or buffer that stays the same object."""

    owner: List | Buffer


@dataclass(frozen=True, eq=False)
class Alias:
    """An object that is kept elsewhere in the layout, or the view of such an array that has these elements."""

    home: Variant
    elements: NDArray[np.intp] | None
