"""Stage 4, first half: the statements of one generated function.

The same graph can be written for all lanes at once (`step`), or for one lane in plain numbers (`reset`).
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from gym_compiled.translate.graph import BOOL, F32, F64, INT, MIN_INT, TRUE, Node

_SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "and_": "&", "or_": "|",
    "xor": "^", "lshift": "<<", "rshift": ">>", "and": "&", "or": "|", "lt": "<", "le": "<=", "eq": "==",
}  # fmt: skip
_CASTS = {INT: "as_int64", F32: "as_float32", F64: "as_float64", BOOL: "as_bool"}
_INPUTS = ("state", "action", "read", "draw", "carried")
_LONGEST_INLINED = 48

NUMBER = "\0"
"""Stands on each side of a number's text, until it is decided whether the number is written out."""


def needs(node: Node) -> Iterable[Node]:
    return (*node.args, node.detail) if node.op == "carried" and node.detail is not None else node.args


class Body:
    """Args:
    nodes: All that the function evaluates.
    results: Those whose text will be asked for.
    name_of: The name of a state's field, or of a table.
    """

    def __init__(self, nodes: set[Node], results: list[Node], on_lanes: bool, name_of: Callable[[Node], str]) -> None:
        self.lines: list[str] = []
        self._on_lanes, self._name_of = on_lanes, name_of
        self._text: dict[Node, str] = {}
        self._has_lanes: set[Node] = set()
        self._uses = Counter([*results, *(each for node in nodes for each in needs(node))])
        self._order = sorted(nodes, key=lambda node: node.serial)
        self._loops: list[Node] = []
        self._variables = 0
        self.has_loops = any(node.op == "loop" for node in nodes)
        if self.has_loops:
            self.line(f"stuck = {'live & False' if on_lanes else 'False'}")
        self._declare_kept()
        for node in self._order:
            if on_lanes and (node.op in _INPUTS or any(each in self._has_lanes for each in node.args)):
                self._has_lanes.add(node)
            self._write(node)

    def line(self, text: str) -> None:
        self.lines.append("    " * (1 + len(self._loops)) + text)

    def text(self, node: Node) -> str:
        return _literal(node, is_typed=True) if node.is_constant else self._text[node]

    def _operand(self, node: Node, beside_lanes: bool = False) -> str:
        text = _literal(node, is_typed=not beside_lanes) if node.is_constant else self._text[node]
        return text if _is_atom(text) else f"({text})"

    def _spread(self, node: Node) -> str:
        """Text that has lanes, even if the node is the same in all."""
        if not self._on_lanes or node in self._has_lanes:
            return self.text(node)
        return f"like({_CASTS[node.kind]}(live), {self.text(node)})"

    def _variable(self, node: Node, prefix: str = "v") -> str:
        if node not in self._text:
            self._variables += 1
            self._text[node] = f"{prefix}{self._variables}"
        return self._text[node]

    def _declare_kept(self) -> None:
        """Within a loop, a lane that has left keeps its draws, and the variables of inner loops."""
        depth = 0
        for node in self._order:
            depth += (node.op == "loop") - (node.op == "repeat")
            if (self._on_lanes and (node.op, depth > 1) == ("carried", True)) or (
                self._on_lanes and node.op == "draw" and depth
            ):
                self.line(f"{self._variable(node)} = {_CASTS[node.kind]}(stuck)")

    def _active(self, mask: Node) -> str:
        """The lanes that an effect acts on."""
        around = self._text[self._loops[-1]] if self._loops else "live"
        return around if mask is TRUE else f"{around} & {self._operand(mask)}"

    def _write(self, node: Node) -> None:
        match node.op:
            case "constant" | "carried":
                pass
            case "argument":
                self._text[node] = node.detail
            case "state":
                self._text[node] = self._name_of(node)
                self.line(f"{self._text[node]} = state.{self._text[node]}")
            case "loop":
                self._begin_loop(node)
            case "repeat":
                self._end_loop(*node.args)
            case "draw":
                self._draw(node)
            case "seed":
                self._if_chosen(node.args[0], f"seed_generator(own.{node.detail}, {self.text(node.args[1])})")
            case "order":
                self._draw_order(node)
            case "inner reset":
                self._if_chosen(
                    node.args[0], "reset_inner(state, lane, {}, {}, setup)".format(*map(self.text, node.args[1:]))
                )
            case "inner step":
                for row, number in enumerate(node.args[1:]):
                    self.line(f"state.inner_actions[{row}] = {self.text(number)}")
                self.line("step_inner(state)")
            case "read":
                place = f"state.{node.detail}" if self._on_lanes else f"own.{node.detail}".replace("]", ", lane]")
                self.line(f"{self._variable(node)} = {f'as_int64({place})' if node.kind == INT else place}")
            case _:
                text = self._expression(node)
                if _is_name(text) or (self._uses[node] == 1 and len(text) <= _LONGEST_INLINED):
                    self._text[node] = text
                else:
                    self.line(f"{self._variable(node)} = {text}")

    def _expression(self, node: Node) -> str:
        args, has_lanes = node.args, node in self._has_lanes
        match node.op:
            case "action":
                return f"actions[{node.detail}]"
            case "assume":
                return self.text(args[0])
            case "not" | "neg":
                return ("~" if node.op == "not" else "-") + self._operand(args[0])
            case "cast":
                return f"{_CASTS[node.kind]}({self.text(args[0])})"
            case "gather":
                return f"gather({self._name_of(node)}, {self.text(args[0])})"
            case "call":
                return f"{node.detail}({', '.join(map(self.text, args))})"
            case "where":
                is_untyped = has_lanes and not any(each in self._has_lanes for each in args[1:])
                yes = self._spread(args[1]) if is_untyped else self.text(args[1])
                return f"where({self.text(args[0])}, {yes}, {self.text(args[2])})"
        return f"{self._operand(args[0], has_lanes)} {_SYMBOLS[node.op]} {self._operand(args[1], has_lanes)}"

    def _if_chosen(self, mask: Node, statement: str) -> None:
        if mask is not TRUE:
            self.line(f"if {self.text(mask)}:")
        self.line("    " * (mask is not TRUE) + statement)

    def _draw(self, node: Node) -> None:
        (generator, function), (mask, *parameters), name = node.detail, node.args, self._variable(node)
        arguments = ", ".join([f"{'state' if self._on_lanes else 'own'}.{generator}", *map(self.text, parameters)])
        if not self._on_lanes:
            if mask is not TRUE:
                self.line(f"{name} = {_CASTS[node.kind]}(0)")
            self._if_chosen(mask, f"{name} = draws.{function}({arguments})")
            return
        drawn = f"draws.{function}({arguments}, {self._active(mask)})"
        self.line(
            f"{name} = where({self._text[self._loops[-1]]}, {drawn}, {name})" if self._loops else f"{name} = {drawn}"
        )

    def _draw_order(self, node: Node) -> None:
        (generator, function, rows, count), (mask, population) = node.detail, node.args
        arguments = f"state.{generator}, state.{rows}, {count}"
        if self._on_lanes:
            self.line(f"{function}_where({arguments}, {self._spread(population)}, {self._active(mask)})")
        else:
            self._if_chosen(mask, f"{function}({arguments}, {self.text(population)}, lane)")

    def _carried_by(self, loop: Node) -> list[Node]:
        return [node for node in self._order if node.op == "carried" and node.args[0] is loop]

    def _begin_loop(self, loop: Node) -> None:
        for node in self._carried_by(loop):
            name, initial = self._variable(node), self._spread(node.args[1])
            if self._on_lanes and self._loops:
                initial = f"where({self._text[self._loops[-1]]}, {initial}, {name})"
            self.line(f"{name} = {initial}")
        entering = self._active(loop.args[0]) if self._on_lanes else self._operand(loop.args[0])
        running = self._variable(loop, "running")
        self.line(f"{running}, turns_{running} = {entering} & ~stuck, 0")
        self.line("while True:")
        self._loops.append(loop)

    def _end_loop(self, loop: Node, again: Node) -> None:
        running = self._text[loop]
        self.line(f"{running}, turns_{running} = {running} & {self._operand(again)} & ~stuck, turns_{running} + 1")
        self.line(f"if ~{f'any_lane({running})' if self._on_lanes else running} | (turns_{running} == MAX_TURNS):")
        self.line("    break")
        changed = [node for node in self._carried_by(loop) if node.detail not in (None, node)]
        for node in changed:
            update = self.text(node.detail)
            self.line(
                f"next_{self._text[node]} = "
                + (f"where({running}, {update}, {self._text[node]})" if self._on_lanes else update)
            )
        for node in changed:
            self.line(f"{self._text[node]} = next_{self._text[node]}")
        self._loops.pop()
        self.line(f"stuck = stuck | {running}")


def _literal(node: Node, is_typed: bool) -> str:
    """Beside lanes a plain number takes their precision. Elsewhere a float32 must say that it is one."""
    if node.kind == BOOL:
        return str(node.detail)
    if node.detail == MIN_INT and node.kind == INT:
        return "MIN_INT"
    text = (
        f"{NUMBER}{node.detail!r}{NUMBER}"
        if math.isfinite(node.detail)
        else str(node.detail).replace("inf", "np.inf").replace("nan", "np.nan")
    )
    return f"as_float32({text})" if node.kind == F32 and is_typed else text


def _is_name(text: str) -> bool:
    return text.isidentifier()


def _is_atom(text: str) -> bool:
    """Whether it needs no brackets around it."""
    while (shorter := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text)) != text:
        text = shorter
    return " " not in text


def table_text(table: np.ndarray[tuple[int], np.dtype[np.generic]]) -> str:
    numbers = ", ".join(map(repr, table.tolist())).replace("inf", "np.inf").replace("nan", "np.nan")
    return f"np.array([{numbers}], np.{table.dtype})"
