"""Objects that an env keeps under several names.

A layout keeps objects by value, so a change made under one name would not show under another. There are three
remedies, and each is tried only when a trace has shown that the one before will not do:

1. Each name gets a copy, which may not be changed in place. This suits a queue of observations.
2. The first name is the object's home, and the others refer to it. This suits `self.player = self.agents[0]`.
3. The names are taken to hold different objects, and an episode in which they do not is flagged. This suits a
   list of obstacles that move up as others are removed.
"""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.graph import FALSE, Node
from gym_compiled.translate.heap import Array
from gym_compiled.translate.paths import Retrace, tracer
from gym_compiled.translate.slots import Alias, Content, Variant
from gym_compiled.translate.values import Value


@dataclass
class Remedies:
    """Attributes:
    finds_homes: Whether the second remedy is in use.
    distinct: The variables and attributes to which the third applies.
    """

    finds_homes: bool = False
    distinct: set[str] = field(default_factory=set)

    def escalate(self, root: str) -> NoReturn:
        """A copy that is kept in `root` is being changed."""
        if self.finds_homes:
            self.distinct.add(root)
        self.finds_homes = True
        raise Retrace


def owner_of(value: Value) -> Value:
    """The mutable object that a value is, or is a view of."""
    return value.buffer if isinstance(value, Array) else value.owner if isinstance(value, Content) else value


def _overlap(a: Value, b: Value) -> bool:
    return not isinstance(a, Array) or bool(a.shift or b.shift or np.isin(a.index, b.index).any())


class Sightings:
    """The objects that have been met in one walk through a layout."""

    def __init__(self) -> None:
        self._remedies: Remedies = tracer().live.changes.remedies
        self._homes: dict[int, list[tuple[Variant, Value]]] = {}
        self._keepers: dict[int, list[tuple[Variant, Value]]] = {}
        self._held: dict[int, dict[tuple[Value, bool], Node]] = {}

    @property
    def needs_conditions(self) -> bool:
        return bool(self._remedies.distinct)

    def add_home(self, variant: Variant, value: Value) -> None:
        if self._remedies.finds_homes and variant.root not in self._remedies.distinct:
            self._homes.setdefault(id(owner_of(value)), []).append((variant, value))

    def alias_for(self, value: Value) -> Any:
        """An Alias if the value has a home, and otherwise the value."""
        for home, kept in self._homes.get(id(owner_of(value)), ()):
            if value is kept:
                return Alias(home, None)
            if value.shift is None and kept.shift is None and np.isin(value.index, kept.index).all():
                return Alias(home, np.argmax(value.index[..., None] == kept.index.ravel(), axis=-1))
        return value

    def mark_copies(self, variant: Variant, value: Value) -> int:
        """Note that a variant keeps a value. Returns how many variants are newly found to keep copies."""
        keepers = self._keepers.setdefault(id(owner_of(value)), [])
        others = [other for other, kept in keepers if other is not variant and _overlap(value, kept)]
        keepers.append((variant, value))
        sharing = [variant, *others] if others or owner_of(value).copied_in else []
        marked = {each for each in sharing if not each.is_copy and each.root not in self._remedies.distinct}
        for each in marked:
            each.is_copy = True
        return len(marked)

    def flag_if_shared(self, variant: Variant, value: Value, held: Node) -> None:
        """For the third remedy: a variant keeps a value where `held`."""
        is_distinct = variant.root in self._remedies.distinct
        known = self._held.setdefault(id(owner_of(value)), {})
        shared = graph.any_of(
            where
            for (kept, must_differ), where in known.items()
            if (is_distinct or must_differ) and _overlap(value, kept)
        )
        if is_distinct and owner_of(value).copied_in:
            shared = graph.TRUE
        tracer().flag("an object that is kept under two names, and changed in place", graph.both(held, shared))
        known[value, is_distinct] = graph.either(known.get((value, is_distinct), FALSE), held)
