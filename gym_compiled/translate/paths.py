"""Control flow without jumps: lanes take different paths, so every path is run and the results merged.

A `World` is what holds on one path: the conditions that lead there, and the contents of whatever is
mutable. A branch copies the world, and where paths meet their worlds are merged with `where`.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn, Self

from gym_compiled.translate import graph
from gym_compiled.translate.errors import Place, Raises, Refused, TooLarge, Untranslatable
from gym_compiled.translate.graph import FALSE, TRUE, Node
from gym_compiled.translate.values import Choice, Symbolic, Unknown, Value, select

MAX_WORK = 20_000
"""The most statements and branches that one run through `reset` or `step` may take, constant or not."""


class PathEnded(Exception):
    """No lane goes on from here: they returned, raised, left a loop or were flagged."""


class Retrace(Exception):
    """The trace rests on something that has proved false, and must be made again."""


class Mutable(Symbolic):
    """Something whose content differs from world to world. A content is replaced, and never changed.

    Attributes:
        serial: Its place in the order of creation, or -1 if it was there before the episode.
        is_dead: Whether nothing can look at it any more.
        copied_in: If it is a copy of an object that has other names too, the variable or attribute that keeps it.
    """

    serial, is_dead, is_read_only, copied_in = -1, False, False, ""
    changed_at = Place()

    def __init__(self, content: Any) -> None:
        trace = tracer()
        self.serial, trace.objects = trace.objects, trace.objects + 1
        self.content = content

    @property
    def content(self) -> Any:
        return tracer().world.content_of(self)

    @content.setter
    def content(self, content: Any) -> None:
        trace = tracer()
        if self.is_read_only:
            raise Untranslatable("changing an array that is read-only, or shares its memory")
        if self.copied_in:
            trace.live.changes.remedies.escalate(self.copied_in)
        self.changed_at = trace.place
        trace.world.write(self, content)

    def original(self) -> Any:
        """The content before the episode."""
        raise Untranslatable("an object that was made on another path")

    @classmethod
    def existing(cls, read_original: Callable[[], Any], **attributes: Any) -> Self:
        """The stand-in for an object that was there before the episode. It is read when first needed."""
        made = cls.__new__(cls)
        vars(made).update(attributes, original=functools.cache(read_original))
        return made

    def merge(self, condition: Node, if_true: Any, if_false: Any) -> Any:
        return select(condition, if_true, if_false)


class Write(NamedTuple):
    """A link in a world's journal, from which two worlds learn where they differ."""

    target: Any
    earlier: Any
    depth: int


@dataclass(eq=False)
class World:
    path: tuple[Node, ...] = ()
    store: dict[Mutable, Any] = field(default_factory=dict)
    journal: Write = Write(None, None, 0)  # noqa: RUF009

    def copy(self, *conditions: Node) -> World:
        return World(self.path + conditions, self.store.copy(), self.journal)

    def content_of(self, target: Mutable) -> Any:
        return self.store[target] if target in self.store else target.original()

    def write(self, target: Mutable, content: Any) -> None:
        self.store[target] = content
        self.journal = Write(target, self.journal, self.journal.depth + 1)

    def differences(self, other: World) -> tuple[Write, list[Mutable]]:
        """The last write that both worlds saw, and what either has written since."""
        mine, theirs = self.journal, other.journal
        written: dict[Mutable, None] = {}
        while mine is not theirs:
            if mine.depth < theirs.depth:
                mine, theirs = theirs, mine
            written[mine.target], mine = None, mine.earlier
        return mine, [target for target in reversed(written) if not target.is_dead]


class Exit(NamedTuple):
    """Lanes that are on their way to `target`: the end of a function or loop, or an `except`."""

    target: object
    world: World
    value: Value


class Trace:
    """One run through `reset` or `step`.

    Attributes:
        failed: Where the episode is flagged: it has met something that only the real env can do.
        reasons: What those things are.
        effects: The nodes that must be run even if their values are not used.
        abandoned: The worlds of paths that ended in a flag.
        unsupported: How many paths have ended in something other than the env's own exception.
        handlers: The `try` statements being run, innermost last.
        loops: How many loops that stay loops in the kernel are being run.
        order_in_doubt: Whether this statement has read an array that may not be in C order. NumPy's results
            follow their operands' order, so then any new array may not be.
        live: The `Live` env that is being read.
        call: Calls a value. Operators need it for methods such as `__add__`, and it needs them.
    """

    def __init__(self, live: Any, call: Callable[..., Value]) -> None:
        self.live, self.call, self.world, self.place = live, call, World(), Place()
        self.exits: list[Exit] = []
        self.handlers: list[object] = []
        self.in_library = self.order_in_doubt = False
        self.objects = self.loops = self.depth = self.unsupported = 0
        self.begin(self.world, "reset")

    def begin(self, world: World, stage: str) -> None:
        self.world, self.stage, self.failed = world, stage, FALSE
        self.work, graph.current_graph.get().room = 0, graph.MAX_OPERATIONS
        self.reasons: list[Untranslatable] = []
        self.effects: list[Node] = []
        self.abandoned: list[World] = []

    def checkpoint(self) -> Callable[[], None]:
        """A function that undoes everything traced from now on."""
        world, failed, sizes = self.world.copy(), self.failed, (len(self.reasons), len(self.effects), len(self.exits))

        nodes = graph.current_graph.get()
        room = nodes.room

        def restore() -> None:
            nodes.room = room
            self.world, self.failed = world.copy(), failed
            del self.reasons[sizes[0] :], self.effects[sizes[1] :], self.exits[sizes[2] :]

        return restore

    def spend(self, work: int = 1) -> None:
        self.work += work
        if self.work > MAX_WORK:
            raise TooLarge(f"over {MAX_WORK:,} statements, once its loops are spelt out")

    @property
    def mask(self) -> Node:
        return graph.all_of(self.world.path)

    def decide(self, condition: Node) -> Node:
        """TRUE or FALSE if the path settles the condition, and otherwise the condition."""
        if condition.is_constant or not self.world.path:
            return condition
        if condition in self.world.path:
            return TRUE
        if graph.negate(condition) in self.world.path:
            return FALSE
        related = graph.all_of(
            each for each in self.world.path if each.atoms and not each.atoms.isdisjoint(condition.atoms or ())
        )
        together = graph.both(related, condition)
        return FALSE if together is FALSE else TRUE if together is related else condition

    def effect(self, op: str, kind: str, *args: Node, detail: Any = None, bounds: graph.Bounds | None = None) -> Node:
        """A node that acts on the lanes of this path. Its first argument is their mask."""
        self.effects.append(graph.unique(op, kind, self.mask, *args, detail=detail, bounds=bounds))
        return self.effects[-1]

    def flag(self, reason: Untranslatable | str, condition: Node = TRUE) -> None:
        """Hand the episodes on this path in which `condition` holds over to the real env."""
        error = (Untranslatable(reason) if isinstance(reason, str) else reason).located(self.place)
        flagged = graph.both(self.mask, self.decide(condition))
        if flagged is not FALSE:
            self.failed = graph.either(self.failed, flagged)
            self.reasons.append(error)
        if self.failed is TRUE:
            raise error

    def throw(self, error: BaseException) -> NoReturn:
        """The env's code raises an exception here."""
        # Within the library, these are more likely to mean that its version falls short of the real function.
        if self.in_library and isinstance(error, NotImplementedError | TypeError | AttributeError | NameError):
            raise Untranslatable(str(error), self.place)
        if self.handlers:
            self.leave(self.handlers[-1], error)
        raise Raises(f"it raises {type(error).__name__}: {error}".removesuffix(": "), self.place)

    def throw_if(self, condition: Node, error: BaseException) -> None:
        if condition is not FALSE:
            self.branch(condition, lambda: self.throw(error), lambda: None)

    def leave(self, target: object, value: Value = None) -> NoReturn:
        self.exits.append(Exit(target, self.world, value))
        raise PathEnded

    def attempt(self, world: World, run: Callable[[], Value]) -> list[Exit]:
        """Run some code in a world. Gives how it came to its end, or nothing if no lane does."""
        self.world, place = world, self.place
        try:
            value = run()
            return [Exit(None, self.world, value)]
        except PathEnded:
            return []
        except Refused as error:
            raise error.located(self.place) from None
        except Untranslatable as error:
            self.flag(error)
            self.abandoned.append(self.world)
            self.unsupported += not isinstance(error, Raises)
            return []
        finally:
            self.place = place

    def cases(self, cases: Iterable[tuple[Node, Callable[[], Value]]]) -> Value:
        """Run each piece of code where its condition holds. Exactly one holds in each lane."""
        open_cases = [(self.decide(condition), run) for condition, run in cases]
        open_cases = [case for case in open_cases if case[0] is not FALSE]
        for condition, run in open_cases:
            if condition is TRUE or len(open_cases) == 1:
                return run()
        self.spend(len(open_cases))
        start, pending = self.world, len(self.exits)
        ends = [end for condition, run in open_cases for end in self.attempt(start.copy(condition), run)]
        return self.join(ends, start.path, pending)

    def branch(self, condition: Node, if_true: Callable[[], Value], if_false: Callable[[], Value]) -> Value:
        if condition.is_constant:
            return if_true() if condition is TRUE else if_false()
        return self.cases([(condition, if_true), (graph.negate(condition), if_false)])

    def scope(self, target: object, run: Callable[[], Value], finish: Callable[[], None] = lambda: None) -> Value:
        """Run code that lanes can `leave` for `target`, and carry on with them all."""
        path, pending = self.world.path, len(self.exits)
        ends = self.attempt(self.world, run)
        finish()
        return self.join(self.arrivals(target, pending) + ends, path, pending)

    def arrivals(self, target: object, pending: int) -> list[Exit]:
        """Take the lanes that have left for `target`."""
        recent = self.exits[pending:]
        self.exits[pending:] = [each for each in recent if each.target is not target]
        return [each for each in recent if each.target is target]

    def join(self, ends: Sequence[Exit], path: tuple[Node, ...], pending: int) -> Value:
        """Carry on with the lanes of `ends`, which set out on `path` when `pending` exits were under way."""
        if not ends:
            raise PathEnded
        _, world, value = ends[-1]
        self.world = World(path, world.store, world.journal)  # If they cannot be merged, all are flagged.
        for earlier in reversed(ends[:-1]):
            world, condition = _merge(earlier.world, world)
            value = select(condition, earlier.value, value)
        if len(self.exits) == pending:  # The only lanes missing are flagged, and what they do no longer matters.
            world.path = path
        self.world = world
        return value


def _merge(a: World, b: World) -> tuple[World, Node]:
    """The world of both sets of lanes, and what tells a's from b's."""
    shared = 0
    while shared < min(len(a.path), len(b.path)) and a.path[shared] is b.path[shared]:
        shared += 1
    own, other = a.path[shared:], b.path[shared:]
    in_a, in_b = graph.all_of(own), graph.all_of(other)
    condition = own[0] if own and other and own[0] is graph.negate(other[0]) else in_a
    reached = graph.either(in_a, in_b)
    journal, written = a.differences(b)
    merged = World(a.path[:shared] + (() if reached is TRUE else (reached,)), b.store.copy(), journal)
    for target in written:
        if target.serial >= 0 and not (target in a.store and target in b.store):
            merged.write(target, (a if target in a.store else b).store[target])  # Only one path made it.
        else:
            mine, theirs = a.content_of(target), b.content_of(target)
            merged.write(target, mine if mine is theirs else target.merge(condition, mine, theirs))
    return merged, condition


current_trace: ContextVar[Trace] = ContextVar("trace")
tracer = current_trace.get


def split(value: Value, function: Callable[[Value], Value]) -> Value:
    """Apply a function to each thing that a value can be."""
    if not isinstance(value, Choice):
        return function(value)
    return tracer().cases(
        (value.chosen(index), lambda option=option: function(option)) for index, option in enumerate(value.options)
    )


def split_all(values: Sequence[Value], function: Callable[..., Value]) -> Value:
    """Call a function on each combination of what its arguments can be."""
    for index, value in enumerate(values):
        if isinstance(value, Choice):
            before, after = values[:index], values[index + 1 :]
            return split(value, lambda option: split_all([*before, option, *after], function))  # noqa: B023
    return function(*values)


def split_range(node: Node, function: Callable[[int], Value], limit: int = 64) -> Value:
    """Apply a function to each whole number that a node can be."""
    if node.high - node.low > limit:
        raise Untranslatable("a whole number that depends on the episode, where a fixed one is needed")
    return tracer().cases(
        (graph.compare("eq", node, number), lambda number=number: function(number))
        for number in range(node.low, node.high + 1)
    )


def known(value: Value) -> Value:
    """A value that is about to be used, without its Unknown options."""
    return split(value, lambda option: option.use() if isinstance(option, Unknown) else option)


def unknown(reason: str, may_alias: bool = False) -> Unknown:
    """The result of something that has no effects but cannot be translated."""
    trace = tracer()
    if trace.handlers:  # It might raise, and that would decide what is run next.
        raise Untranslatable(reason)
    return Unknown(reason, trace.place, may_alias)
