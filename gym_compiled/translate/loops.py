"""Loops. They are unrolled while every lane takes the same turns, and otherwise stay loops in the kernel.

In the kernel, a lane that has left a loop keeps the values that it began its last turn with. Whenever
the other lanes take another turn, it works that last turn out again. So once all have left, every
node of the body holds each lane's last turn, and `break` and `return` need nothing special.
"""

from collections.abc import Callable, Iterator
from functools import partial

from gym_compiled.translate import graph
from gym_compiled.translate.errors import GrowsInLoop, Refused, TooLarge, Untranslatable
from gym_compiled.translate.graph import BOOL, FALSE, Node
from gym_compiled.translate.heap import Entry, Namespace, Stream
from gym_compiled.translate.layout import CAPACITY, MAX_ROUNDS, Layout
from gym_compiled.translate.operators import binary, truth
from gym_compiled.translate.paths import PathEnded, World, tracer
from gym_compiled.translate.runtime import MAX_TURNS
from gym_compiled.translate.sequences import iterate
from gym_compiled.translate.slots import Slot
from gym_compiled.translate.values import Value, node_of, scalar

_UNROLLED_TURNS = 8
_UNROLLED_NODES = 300
_LONGEST_UNROLLED = 256


class Span(Stream):
    """A `range` whose ends depend on the episode."""

    def __init__(self, start: Value, stop: Value, step: int) -> None:
        self.start, self.stop, self.step = start, stop, step
        first, last = node_of(start), node_of(stop)
        self.most = -((first.low - last.high) // step) if step > 0 else -((last.low - first.high) // -step)
        super().__init__(self._entries_if_few())

    def _entries_if_few(self) -> Iterator[Entry]:
        if self.most > _LONGEST_UNROLLED:
            raise Untranslatable("a range whose length depends on the episode, outside a `for` statement")
        for turn in range(self.most):
            number = binary("add", self.start, turn * self.step)
            yield Entry(truth(binary("lt" if self.step > 0 else "gt", number, self.stop)), number)


class Loop:
    """One `for` or `while` statement.

    Attributes:
        end, end_of_turn: Where `break` and `continue` lead.
    """

    def __init__(self) -> None:
        self.end, self.end_of_turn, self._exhausted = object(), object(), object()

    def _finish(self, turns: Callable[[], None], otherwise: Callable[[], None]) -> None:
        def run() -> None:
            tracer().scope(self._exhausted, turns)
            otherwise()

        tracer().scope(self.end, run)

    def _turn(self, condition: Node, body: Callable[[], None]) -> None:
        trace = tracer()
        trace.branch(condition, lambda: None, partial(trace.leave, self._exhausted))
        trace.scope(self.end_of_turn, body)

    def run_while(self, test: Callable[[], Node], body: Callable[[], None], otherwise: Callable[[], None]) -> None:
        trace = tracer()

        def turns() -> None:
            pending = len(trace.exits)
            for _ in range(_LONGEST_UNROLLED):
                undo, condition = trace.checkpoint(), trace.decide(test())
                if condition.is_constant:
                    self._turn(condition, body)
                if not condition.is_constant or len(trace.exits) > pending:
                    undo()
                    break
            try:
                roll(lambda: self._turn(test(), body), capacity=None)
            except GrowsInLoop:
                for _ in range(_UNROLLED_TURNS + 1):  # It may be sure to end soon, as `while i < len(row)` is.
                    self._turn(trace.decide(test()), body)
                raise

        self._finish(turns, otherwise)

    def run_for(
        self, iterable: Value, body: Callable[[Value], None], otherwise: Callable[[], None], only_counts: bool
    ) -> None:
        """With `only_counts`, the body does not use the item, and so loses nothing if the loop stays one."""
        trace = tracer()

        def turns() -> None:
            if isinstance(iterable, Span) and iterable.most > _UNROLLED_TURNS:
                iterable.take()
                self._count(iterable, body, iterable.most if iterable.most <= CAPACITY else None)
            if isinstance(iterable, range) and len(iterable) > (_UNROLLED_TURNS if only_counts else _LONGEST_UNROLLED):
                if len(iterable) > MAX_TURNS:
                    raise TooLarge(f"a loop of over {MAX_TURNS:,} turns")
                self._count_if_better(iterable, body)
            for present, item in iterate(iterable):
                trace.branch(present, partial(trace.scope, self.end_of_turn, partial(body, item)), lambda: None)

        self._finish(turns, otherwise)

    def _count(self, numbers: Span | range, body: Callable[[Value], None], capacity: int | None) -> None:
        counter = Namespace({"turn": numbers.start})

        def turn() -> None:
            number = counter.get("turn")
            goes_on = truth(binary("lt" if numbers.step > 0 else "gt", number, numbers.stop))
            counter.set("turn", scalar(graph.apply("add", node_of(number), numbers.step), int))
            self._turn(goes_on, partial(body, number))

        roll(turn, capacity)

    def _count_if_better(self, numbers: range, body: Callable[[Value], None]) -> None:
        """Keep the loop if one turn shows that unrolling it would make much code."""
        trace = tracer()
        undo, nodes = trace.checkpoint(), graph.current_graph.get()
        operations = nodes.operations
        goes_on = trace.attempt(trace.world, partial(trace.scope, self.end_of_turn, partial(body, numbers[0])))
        is_long = (nodes.operations - operations) * len(numbers) > _UNROLLED_NODES
        unsupported = trace.unsupported
        undo()
        if goes_on and is_long:
            try:
                self._count(numbers, body, capacity=None)
            except PathEnded:
                if trace.unsupported == unsupported:
                    raise
            except GrowsInLoop:
                pass
            except Refused:
                raise
            except Untranslatable:
                pass
            undo()


def roll(turn: Callable[[], None], capacity: int | None) -> None:
    """Make a loop in the kernel that takes turns until every lane has left it.

    `capacity` is the room for a list that grows and has no limit of its own, or None if there may be no such list.
    """
    trace = tracer()
    start, undo = trace.world.copy(), trace.checkpoint()
    layout = Layout(first_inner=trace.objects, capacity=capacity)
    trace.loops += 1
    try:
        for _ in range(MAX_ROUNDS):
            if _roll_with(layout, start, turn):
                raise PathEnded
            undo()
        raise Untranslatable("a loop whose variables keep changing their types or shapes")
    except Untranslatable:
        undo()
        raise
    finally:
        trace.loops -= 1


def _roll_with(layout: Layout, start: World, turn: Callable[[], None]) -> bool:
    """Trace one turn. Returns whether the layout had room for all that it changed."""
    trace = tracer()
    initial = layout.save(start)
    loop, failed_before, trace.failed = trace.effect("loop", BOOL), trace.failed, FALSE

    def carry(slot: Slot) -> Node:
        return graph.unique(
            "carried", slot.kind, loop, initial.get(slot) or graph.constant(0, slot.kind), bounds=slot.bounds
        )

    carried = layout.load(carry)
    before, again = trace.world.copy(), FALSE
    for end in trace.attempt(trace.world, turn):
        trace.world = end.world
        if layout.widen(start, before, end.world):
            return False
        for slot, update in layout.save(end.world).items():
            carried[slot].detail = update
        again = graph.both(*end.world.path[len(start.path) :], graph.negate(trace.failed))
    trace.effects.append(graph.unique("repeat", BOOL, loop, again))
    trace.failed = graph.either(failed_before, trace.failed)
    return True
