"""The expression graph: whatever depends on the episode, as operations on lanes.

Equal expressions are one node, and each builder simplifies what it can, so that a condition which
cannot hold is seen to be FALSE. Integer nodes carry bounds, which save checks for overflow and range.
"""

import functools
import operator
import random
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from gym_compiled.translate.errors import TooLarge

BOOL, INT, F32, F64 = "bool", "int64", "float32", "float64"
MIN_INT, MAX_INT = -(2**63), 2**63 - 1
MAX_OPERATIONS = 10_000
"""The most that `reset` or `step` may come to, once their loops and arrays are spelt out."""

type Bounds = tuple[int, int]
_MAX_LEAVES, _MAX_ATOMS, _CASES = 8, 8, 2048
_LONGEST_JOINED = 4096
_ALL_CASES = 2**_CASES - 1


class Node:
    """One operation.

    Attributes:
        kind: BOOL, INT, F32 or F64.
        detail: What is known while translating: a constant's value, a table, a field's name.
        serial: Its place in the order of creation, which is also an order of evaluation.
        leaves: If it only chooses among a few constants, how many. Otherwise 0.
        atoms: For a condition, the comparisons and inputs that it is made of, or None if there are many.
        sample: For a condition, its truth in some random cases, a bit each. Only those that agree can be equal.
    """

    __slots__ = ("args", "atoms", "detail", "high", "kind", "leaves", "low", "op", "sample", "serial")

    def __init__(self, op: str, kind: str, args: tuple[Node, ...], detail: Any, bounds: Bounds | None) -> None:
        self.op, self.kind, self.args, self.detail, self.serial = op, kind, args, detail, -1
        self.low, self.high = bounds or ((0, 1) if kind == BOOL else (MIN_INT, MAX_INT))
        self.leaves = int(op == "constant")
        self.atoms: frozenset[Node] | None = frozenset()
        self.sample = _ALL_CASES if detail is True else 0

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"


TRUE, FALSE = Node("constant", BOOL, (), True, (1, 1)), Node("constant", BOOL, (), False, (0, 0))


class Graph:
    def __init__(self) -> None:
        self.shared: dict[Any, Node] = {}
        self.conditions: dict[int, Node] = {0: FALSE, _ALL_CASES: TRUE}  # By sample.
        self.random = random.Random(0)
        self.size = 0
        self.operations = 0  # How many have been asked for, whether or not they were there already.
        self.room = MAX_OPERATIONS

    def spend(self, operations: int) -> None:
        self.room -= operations
        if self.room < 0:
            raise TooLarge(f"over {MAX_OPERATIONS:,} operations")


current_graph: ContextVar[Graph] = ContextVar("graph")


def unique(op: str, kind: str, *args: Node, detail: Any = None, bounds: Bounds | None = None) -> Node:
    """A node that equals no other: an input, or something with an effect."""
    graph, made = current_graph.get(), Node(op, kind, args, detail, bounds)
    made.serial, graph.size = graph.size, graph.size + 1
    graph.spend(op != "constant")
    if kind == BOOL and op not in ("and", "or", "not"):
        made.atoms, made.sample = frozenset([made]), graph.random.getrandbits(_CASES)
        graph.conditions[made.sample] = made
    return made


def node(op: str, kind: str, *args: Node, detail: Any = None, bounds: Bounds | None = None) -> Node:
    graph = current_graph.get()
    graph.operations += op != "constant"
    shared = graph.shared
    key = (op, kind, args, detail.tobytes() if isinstance(detail, np.ndarray) else repr(detail))
    if key not in shared:
        shared[key] = unique(op, kind, *args, detail=detail, bounds=bounds)
    return shared[key]


def constant(value: Any, kind: str = INT) -> Node:
    if kind == BOOL:
        return TRUE if value else FALSE
    if kind == INT:
        whole = int(np.int64(int(value)))  # Raises if it does not fit.
        return node("constant", INT, detail=whole, bounds=(whole, whole))
    return node("constant", kind, detail=float(np.float32(value) if kind == F32 else value))


def _nodes(a: Node | float, b: Node | float) -> tuple[Node, Node]:
    """A plain number takes the kind of the other operand."""
    kind = a.kind if isinstance(a, Node) else b.kind if isinstance(b, Node) else INT
    return (a if isinstance(a, Node) else constant(a, kind), b if isinstance(b, Node) else constant(b, kind))


def negate(a: Node) -> Node:
    if a.is_constant:
        return FALSE if a is TRUE else TRUE
    return a.args[0] if a.op == "not" else _logic("not", a.sample ^ _ALL_CASES, a)


def _connect(op: str, neutral: Node, a: Node, b: Node) -> Node:
    if a is neutral or a is b:
        return b
    if b is neutral:
        return a
    if a.is_constant or b.is_constant or (a.op == "not" and a.args[0] is b) or (b.op == "not" and b.args[0] is a):
        return negate(neutral)
    a, b = (a, b) if a.serial < b.serial else (b, a)
    return _logic(op, a.sample & b.sample if op == "and" else a.sample | b.sample, a, b)


def _logic(op: str, sample: int, *args: Node) -> Node:
    """A condition, or an earlier one that is equal to it whatever their atoms are."""
    graph = current_graph.get()
    if (known := graph.shared.get((op, args))) is not None:
        return known
    made = unique(op, BOOL, *args)
    atoms = None if args[0].atoms is None or args[-1].atoms is None else args[0].atoms | args[-1].atoms
    made.atoms, made.sample = atoms if atoms is None or len(atoms) <= _MAX_ATOMS else None, sample
    if made.atoms is not None:
        earlier = graph.conditions.setdefault(sample, made)
        if earlier is not made and earlier.atoms is not None and earlier.atoms <= made.atoms:
            tables = dict(zip(made.atoms, _truth_tables(len(made.atoms)), strict=True))
            made = earlier if _truth_table(earlier, tables) == _truth_table(made, tables) else made
    graph.shared[op, args] = made
    return made


@functools.cache
def _truth_tables(count: int) -> list[int]:
    """For each of some atoms, the cases in which it holds. Every combination is among the cases."""
    return [sum(1 << case for case in range(2**_MAX_ATOMS) if case >> atom & 1) for atom in range(count)]


def _truth_table(condition: Node, known: dict[Node, int]) -> int:
    every_case = 2**2**_MAX_ATOMS - 1
    if condition not in known:
        parts = [_truth_table(each, known) for each in condition.args]
        if condition.op in ("and", "or"):
            known[condition] = parts[0] & parts[1] if condition.op == "and" else parts[0] | parts[1]
        else:
            known[condition] = parts[0] ^ every_case if parts else every_case * condition.detail
    return known[condition]


def all_of(conditions: Iterable[Node]) -> Node:
    result = TRUE
    for condition in conditions:
        result = _connect("and", TRUE, result, condition)
    return result


def any_of(conditions: Iterable[Node]) -> Node:
    result = FALSE
    for condition in conditions:
        result = _connect("or", FALSE, result, condition)
    return result


def both(*conditions: Node) -> Node:
    return all_of(conditions)


def either(*conditions: Node) -> Node:
    return any_of(conditions)


def where(condition: Node, if_true: Node | float, if_false: Node | float) -> Node:
    yes, no = _nodes(if_true, if_false)
    if condition.op == "not":
        condition, yes, no = condition.args[0], no, yes
    if yes.op == "where" and yes.args[0] is condition:
        yes = yes.args[1]
    if no.op == "where" and no.args[0] is condition:
        no = no.args[2]
    if condition is TRUE or yes is no:
        return yes
    if condition is FALSE:
        return no
    if yes.kind == BOOL:
        if yes is TRUE or no is TRUE:
            return either(condition, no) if yes is TRUE else either(negate(condition), yes)
        return either(both(condition, yes), both(negate(condition), no))
    if yes.op == no.op == "gather" and len(yes.detail) + len(no.detail) <= _LONGEST_JOINED:  # Lookups are slow.
        if yes.detail is no.detail:
            return gather(yes.detail, where(condition, yes.args[0], no.args[0]))
        index = where(condition, apply("add", yes.args[0], len(no.detail)), no.args[0])
        return gather(np.concatenate([no.detail, yes.detail]), index)
    bounds = min(yes.low, no.low), max(yes.high, no.high)
    if condition.op in ("lt", "le") and condition.args in ((yes, no), (no, yes)):
        extreme = min if condition.args[0] is yes else max
        bounds = extreme(yes.low, no.low), extreme(yes.high, no.high)
    made = node("where", yes.kind, condition, yes, no, bounds=bounds)
    if yes.leaves and no.leaves and yes.leaves + no.leaves <= _MAX_LEAVES:
        made.leaves = yes.leaves + no.leaves
    return made


def _map_leaves(tree: Node, function: Callable[[Any], Node]) -> Node:
    if tree.is_constant:
        return function(tree.detail)
    condition, yes, no = tree.args
    return where(condition, _map_leaves(yes, function), _map_leaves(no, function))


def assume(a: Node, low: int, high: int) -> Node:
    """`a`, for code that runs only where it lies within the bounds."""
    bounds = (max(a.low, low), min(a.high, high))
    if a.kind != INT or a.leaves or bounds == (a.low, a.high) or bounds[0] > bounds[1]:
        return a
    return node("assume", INT, a, detail=bounds, bounds=bounds)


def compare(op: str, left: Node | float, right: Node | float) -> Node:
    """`op` is one of lt, le, gt, ge, eq, ne."""
    a, b = _nodes(left, right)
    if op in ("gt", "ge"):
        op, a, b = "l" + op[1], b, a
    if op == "ne":
        return negate(compare("eq", a, b))
    if a.kind == BOOL:
        return where(a, b, negate(b)) if op == "eq" else compare(op, cast(a, INT), cast(b, INT))
    test = getattr(operator, op)
    if a.leaves and b.is_constant:
        return _map_leaves(a, lambda value: constant(test(value, b.detail), BOOL))
    if b.leaves and a.is_constant:
        return _map_leaves(b, lambda value: constant(test(a.detail, value), BOOL))
    if a.kind == INT:
        if a is b:
            return constant(op != "lt", BOOL)
        if op != "eq" and test(a.high, b.low):
            return TRUE
        if a.low > b.high or (op == "lt" and a.low == b.high) or (op == "eq" and b.low > a.high):
            return FALSE
        if op == "eq" and b.is_constant and (a.low + 1, a.high) == (b.detail, b.detail):
            return negate(compare("eq", a, a.low))
    return node(op, BOOL, a, b)


def between(a: Node, low: int, high: int) -> Node:
    return both(compare("le", max(low, MIN_INT), a), compare("le", a, min(high, MAX_INT)))


def cast(a: Node, kind: str) -> Node:
    """Floats become integers by truncation, and must be in range."""
    if a.kind == kind:
        return a
    if kind == BOOL:
        return compare("ne", a, 0)
    if a.kind == BOOL:
        return where(a, constant(1, kind), constant(0, kind))
    if a.leaves and kind != INT:
        return _map_leaves(a, lambda value: constant(value, kind))
    if a.op == "gather" and kind != INT:
        return gather(a.detail.astype(kind), a.args[0])
    if a.op == "cast" and (a.args[0].kind, a.kind, kind) == (F32, F64, F32):
        return a.args[0]
    return constant(a.detail) if a.is_constant and abs(a.detail) < MAX_INT else node("cast", kind, a)


def exact_bounds(op: str, a: Node, b: Node) -> Bounds:
    """The bounds of an integer operation if it did not overflow."""
    if op in ("add", "sub", "mul") or (op == "floordiv" and b.low > 0):
        corners = [getattr(operator, op)(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
        return min(corners), max(corners)
    if op == "mod" and b.low > 0:
        return 0, b.high - 1
    if op == "and_" and max(a.low, b.low) >= 0:
        return 0, min(each.high for each in (a, b) if each.low >= 0)
    if op in ("or_", "xor", "rshift") and min(a.low, b.low) >= 0:
        return 0, 2 ** max(a.high, b.high).bit_length() - 1
    return MIN_INT, MAX_INT


def apply(op: str, left: Node | float, right: Node | float) -> Node:
    """Arithmetic, by its name in the `operator` module, on operands of one kind. Integers wrap."""
    a, b = _nodes(left, right)
    if a.is_constant and b.is_constant:
        number = np.dtype(a.kind).type
        return constant(getattr(operator, op)(number(a.detail), number(b.detail)), a.kind)
    if op in ("add", "mul") and a.is_constant:
        a, b = b, a
    if b.is_constant and b.detail == 1 and op in ("mul", "truediv"):
        return a
    if a.kind != INT:
        return node(op, a.kind, a, b)
    if b.is_constant:
        if a.leaves:
            return _map_leaves(a, lambda value: apply(op, value, b))
        if op == "sub":
            return apply("add", a, apply("sub", 0, b))
        if op == "add" and b.detail == 0:
            return a
        if op == "mod" and a.low >= 0 and a.high < b.detail:
            return a
    low, high = exact_bounds(op, a, b)
    if low == high:
        return constant(low)
    return node(op, INT, a, b, bounds=(low, high) if low >= MIN_INT and high <= MAX_INT else None)


def base_and_offset(a: Node) -> tuple[Node, int]:
    """An integer node as another plus a constant."""
    if a.op == "assume":
        return base_and_offset(a.args[0])
    if a.op == "add" and a.args[1].is_constant:
        base, offset = base_and_offset(a.args[0])
        return base, offset + a.args[1].detail
    return a, 0


def call(function: str, *args: Node) -> Node:
    """A function of `gym_compiled`'s lane maths, on floats of one kind."""
    if function == "abs" and args[0].is_constant:
        return constant(abs(args[0].detail), args[0].kind)
    return node("call", args[0].kind, *args, detail=function)


def count(conditions: Iterable[Node]) -> Node:
    total = constant(0)
    for condition in conditions:
        total = apply("add", total, cast(condition, INT))
    return total


def gather(table: np.ndarray[Any, Any], index: Node) -> Node:
    """`table[index]`, where the table's dtype is a kind."""
    kind = table.dtype.name
    if index.leaves:
        return _map_leaves(index, lambda value: constant(table[min(max(value, 0), len(table) - 1)], kind))
    if table.tobytes() == table[:1].tobytes() * len(table):
        return constant(table[0], kind)
    if kind == BOOL:
        return cast(gather(table.astype(INT), index), BOOL)
    if kind == INT and abs(table).max() < 2**31 and (np.diff(table) == table[1] - table[0]).all():
        line = apply("add", apply("mul", index, int(table[1] - table[0])), int(table[0]))
        return assume(line, int(table.min()), int(table.max()))
    if index.op == "gather":
        return gather(table.take(index.detail, mode="clip"), index.args[0])
    bounds = (int(table.min()), int(table.max())) if kind == INT else None
    return node("gather", kind, index, detail=table, bounds=bounds)


def lookup(selector: Node, options: Sequence[Node | None]) -> Node:
    """`options[selector]`. None stands for an option whose value does not matter."""
    commonest = Counter(each for each in options if each is not None).most_common(1)[0][0]
    filled = [each or commonest for each in options]
    if selector.kind == BOOL:
        return where(selector, filled[1], filled[0])
    if selector.leaves:
        return _map_leaves(selector, lambda value: filled[min(max(value, 0), len(filled) - 1)])
    if len(filled) > 3:
        if all(each.is_constant for each in filled):
            return gather(np.array([each.detail for each in filled], commonest.kind), selector)
        if (merged := _gather_rows(selector, filled)) is not None:
            return merged
    result = commonest
    for index, option in enumerate(filled):
        if option is not commonest:
            result = where(compare("eq", selector, index), option, result)
    return result


def _gather_rows(row: Node, rows: Sequence[Node]) -> Node | None:
    """A lookup among lookups by one index is one lookup in a larger table."""
    varying = [each for each in rows if not each.is_constant]
    first = varying[0]
    if any(each.op != "gather" or each.args != first.args or len(each.detail) != len(first.detail) for each in varying):
        return None
    width = len(first.detail)
    table = np.concatenate([np.broadcast_to(each.detail, width) for each in rows]).astype(first.kind)
    return gather(table, apply("add", apply("mul", row, width), first.args[0]))
