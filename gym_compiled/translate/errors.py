"""Why an env cannot be translated."""

from typing import Any, NamedTuple


class Place(NamedTuple):
    """A line of source. An empty `file` stands for the env as a whole."""

    file: str = ""
    line: int = 0


class Untranslatable(Exception):
    """The env does something that a kernel cannot.

    Met under a condition, it only flags the episodes that get there. Otherwise it refuses the env.

    Attributes:
        construct: What is in the way, in words.
        file, line: Where.
    """

    def __init__(self, construct: str, place: Place | None = None) -> None:
        super().__init__(construct)
        self.construct = " ".join(construct.split())
        self.file, self.line = place or Place()

    def located(self, place: Place) -> Untranslatable:
        """This error, at `place` unless it has a place already."""
        if not self.file:
            self.file, self.line = place
        return self

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.construct}" if self.file else self.construct

    def __reduce__(self) -> tuple[Any, ...]:
        return Untranslatable, (self.construct, Place(self.file, self.line))


class Refused(Untranslatable):
    """Refuses the env even under a condition, because replaying an episode would not put it right."""


class TooLarge(Refused):
    """The env would take too long to translate and compile."""

    def __init__(self, amount: str, place: Place | None = None) -> None:
        super().__init__(f"the code is too large: {amount}", place)


class GrowsInLoop(Refused):
    """A list gets longer with each turn of a loop that cannot be unrolled."""


class Unlikely(Untranslatable):
    """A check that an ordinary episode passes, such as that a number is in range."""


class Raises(Unlikely):
    """The env's own code raises an exception that it does not catch."""
