"""Lists that only grow, such as a history. No more of one is kept than the env has been seen to read."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

from gym_compiled.translate import graph
from gym_compiled.translate.graph import Node
from gym_compiled.translate.paths import Retrace, known
from gym_compiled.translate.values import Scalar, Unknown, Value, node_of, scalar, select


@dataclass(eq=False)
class NeedsRoom(Retrace):
    """A part of a list that was not being kept has been read: the `last` so many items, or with 0 all."""

    content: Unread
    last: int = 0

    def grant(self) -> None:
        if self.last:
            self.content.variant.last = self.last
        else:
            self.content.variant.capacity = self.content.room


@dataclass(frozen=True, eq=False)
class Unread(Unknown):
    """The content of such a list, or anything worked out from it.

    Attributes:
        variant, room: Its place in the layout, and the capacity that it gets if it is read.
    """

    variant: Any = None
    room: int = 0

    def use(self) -> NoReturn:
        raise NeedsRoom(self)

    def alone(self) -> Unread:
        """With nothing known of its end."""
        return Unread(self.reason, self.place, True, self.variant, self.room)


@dataclass(frozen=True, eq=False)
class Tail(Unread):
    """The content of such a list whose `length` and `last` items, newest first, are known."""

    length: Value = 0
    last: tuple[Value, ...] = ()

    def count(self) -> Node:
        return node_of(known(self.length))

    def with_item(self, item: Value) -> Unread:
        if not isinstance(self.length, Scalar | int):
            return self.alone()
        length = graph.assume(graph.apply("add", node_of(self.length), 1), 1, graph.MAX_INT)
        return replace(self, length=scalar(length, int), last=(item, *self.last)[: len(self.last)])

    def merged(self, condition: Node, other: Any) -> Unread:
        """This where `condition` holds, and otherwise the other."""
        if not isinstance(other, Tail) or other.variant is not self.variant:
            return self.alone()
        last = tuple(select(condition, *pair) for pair in zip(self.last, other.last, strict=True))
        return replace(self, length=select(condition, self.length, other.length), last=last)
