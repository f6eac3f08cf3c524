"""Stage 2, first half: evaluating expressions."""

import ast
import operator
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from gym_compiled.translate import graph, operators
from gym_compiled.translate.attributes import Super, get_attribute, set_attribute
from gym_compiled.translate.errors import Place, Untranslatable
from gym_compiled.translate.frames import Frame, Function
from gym_compiled.translate.graph import FALSE, Node
from gym_compiled.translate.heap import Dict, Entry, Items, List, Stream, is_fixed
from gym_compiled.translate.logs import Unread
from gym_compiled.translate.numbers import evaluate
from gym_compiled.translate.operators import binary, truth
from gym_compiled.translate.paths import split_all, tracer, unknown
from gym_compiled.translate.sequences import dict_entries, fixed, for_each_length, is_ordered, iterate, unpack
from gym_compiled.translate.source import Definition
from gym_compiled.translate.subscripts import get_item, set_item
from gym_compiled.translate.values import (
    IGNORED,
    Choice,
    Scalar,
    Unknown,
    Value,
    node_of,
    options_of,
    scalar,
    unknown_among,
)

OPERATORS = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor", ast.LShift: "lshift",
    ast.RShift: "rshift", ast.MatMult: "matmul", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert",
    ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne",
}  # fmt: skip


def quoted(node: ast.AST) -> str:
    text = ast.unparse(node).partition("\n")[0]
    return f"`{text}`" if len(text) <= 60 else f"`{text[:57]}...`"


def locate(node: ast.stmt | ast.expr, frame: Frame) -> None:
    if not frame.around.is_library:
        tracer().place = Place(frame.around.file, node.lineno)


def value_of(node: ast.expr, frame: Frame) -> Value:
    match node:
        case ast.Name():
            return frame.load(node.id)
        case ast.Constant():
            return node.value
        case ast.Attribute():
            return get_attribute(value_of(node.value, frame), frame.mangled(node.attr))
        case ast.BinOp():
            return binary(OPERATORS[type(node.op)], value_of(node.left, frame), value_of(node.right, frame))
        case ast.Call():
            return _call(node, frame)
        case ast.Subscript():
            return get_item(value_of(node.value, frame), value_of(node.slice, frame))
        case ast.Compare(left=ast.Call(func=ast.Name(id="len"), args=[measured]), ops=[op], comparators=[other]):
            measure, container = frame.load("len"), value_of(measured, frame)
            length, limit = tracer().call(measure, container), value_of(other, frame)
            for each in options_of(container):
                if isinstance(each, List) and isinstance(limit, int | np.integer) and limit > 1:
                    each.limit = max(each.limit, int(limit))
            return _compare(op, length, limit)
        case ast.Compare():
            return _chain(value_of(node.left, frame), node.ops, node.comparators, frame)
        case ast.UnaryOp(op=ast.Not()):
            return scalar(graph.negate(condition_of(node.operand, frame)), bool)
        case ast.UnaryOp():
            return operators.unary(OPERATORS[type(node.op)], value_of(node.operand, frame))
        case ast.BoolOp():
            return _short_circuit(isinstance(node.op, ast.And), node.values, frame)
        case ast.IfExp():
            condition = condition_of(node.test, frame)
            return tracer().branch(condition, lambda: value_of(node.body, frame), lambda: value_of(node.orelse, frame))
        case ast.Tuple():
            if not any(isinstance(each, ast.Starred) for each in node.elts):
                return tuple([value_of(each, frame) for each in node.elts])
            return for_each_length(_display(node.elts, frame), tuple)
        case ast.List():
            return List(_display(node.elts, frame))
        case ast.Set():
            return _as_set(Stream(iter(_display(node.elts, frame).entries)))
        case ast.Dict():
            return _dictionary(node, frame)
        case ast.Slice():
            return slice(*(each and value_of(each, frame) for each in (node.lower, node.upper, node.step)))
        case ast.GeneratorExp():
            return _comprehension(node.elt, node.generators, frame.capture())
        case ast.ListComp():
            items = _comprehension(node.elt, node.generators, frame)
            return items if isinstance(items, Unknown) else tracer().call(list, items)
        case ast.SetComp():
            return _as_set(_comprehension(node.elt, node.generators, frame))
        case ast.DictComp():
            return tracer().call(
                dict, _comprehension(ast.Tuple([node.key, node.value], ast.Load()), node.generators, frame)
            )
        case ast.Lambda():
            return define(node, frame)
        case ast.NamedExpr():
            frame.store(node.target.id, value := value_of(node.value, frame))
            return value
        case ast.JoinedStr():
            return _text([value_of(each, frame) for each in node.values], lambda *parts: "".join(parts))
        case ast.FormattedValue():
            parts = [value_of(node.value, frame), value_of(node.format_spec or ast.Constant(""), frame)]
            conversion = "" if node.conversion < 0 else f"!{chr(node.conversion)}"
            return _text(parts, f"{{0{conversion}:{{1}}}}".format)
    raise Untranslatable(quoted(node))


def condition_of(node: ast.expr, frame: Frame) -> Node:
    """`bool(expression)`, without building the operand that `and` or `or` would give."""
    if not isinstance(node, ast.BoolOp):
        return truth(value_of(node, frame))
    is_and, result = isinstance(node.op, ast.And), condition_of(node.values[0], frame)
    for operand in node.values[1:]:
        goes_on = result if is_and else graph.negate(result)
        rest = partial(lambda each: scalar(condition_of(each, frame), bool), operand)
        result = node_of(tracer().branch(goes_on, rest, lambda: not is_and))
    return result


def _short_circuit(is_and: bool, operands: Sequence[ast.expr], frame: Frame) -> Value:
    first = value_of(operands[0], frame)
    if len(operands) == 1:
        return first
    return _unless_settled(is_and, first, lambda: _short_circuit(is_and, operands[1:], frame))


def _unless_settled(is_and: bool, first: Value, rest: Value) -> Value:
    """`first and rest()`, or `first or rest()`."""
    condition = truth(first)
    if isinstance(first, Scalar) and first.node.kind == graph.BOOL:
        first = first.type(not is_and)
    return tracer().branch(condition if is_and else graph.negate(condition), rest, lambda: first)


def _chain(left: Value, ops: Sequence[ast.cmpop], rest: Sequence[ast.expr], frame: Frame) -> Value:
    right = value_of(rest[0], frame)
    result = _compare(ops[0], left, right)
    return result if len(ops) == 1 else _unless_settled(True, result, lambda: _chain(right, ops[1:], rest[1:], frame))


def _compare(op: ast.cmpop, left: Value, right: Value) -> Value:
    if type(op) in OPERATORS:
        return binary(OPERATORS[type(op)], left, right)
    if (inherited := unknown_among((left, right))) is not None:
        return inherited
    holds = operators.identical(left, right) if isinstance(op, ast.Is | ast.IsNot) else operators.contains(right, left)
    return scalar(holds if isinstance(op, ast.Is | ast.In) else graph.negate(holds), bool)


def _display(elements: Sequence[ast.expr], frame: Frame) -> Items:
    entries: list[Entry] = []
    for each in elements:
        if isinstance(each, ast.Starred):
            entries += iterate(value_of(each.value, frame))
        else:
            entries.append(Entry(graph.TRUE, value_of(each, frame)))
    return Items.sparse(entries)


def _as_set(items: Value) -> Value:
    made = tracer().call(set, items)
    made.is_ordered = False  # CPython builds these in ways of its own.
    return made


def _dictionary(node: ast.Dict, frame: Frame) -> Dict:
    made = Dict({})
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            tracer().call(dict.update, made, value_of(value, frame))
        else:
            set_item(made, value_of(key, frame), value_of(value, frame))
    return made


def _text(parts: list[Value], join: Value) -> Value:
    def joined(*options: Value) -> Value:
        return evaluate(join, *options) if is_fixed(options) else unknown("text that depends on the episode")

    few_choices = sum(isinstance(part, Choice) for part in parts) <= 2
    inherited = unknown_among(parts)
    return inherited if inherited is not None else split_all(parts, joined) if few_choices else joined(*parts)


def _call(node: ast.Call, frame: Frame) -> Value:
    match node:  # Text that depends on the episode is not worked out, but this needs none.
        case ast.Call(
            ast.Attribute(ast.Call(ast.Name("bin") as name, [number], []), "count"), [ast.Constant("1")], []
        ) if value_of(name, frame) is bin and not isinstance(number, ast.Starred):
            return tracer().call(int.bit_count, tracer().call(operator.index, value_of(number, frame)))
    function = value_of(node.func, frame)
    if function is super and not node.args:
        return Super(frame.load("__class__"), frame.first_argument)
    args: list[Value] = []
    for each in node.args:
        args += fixed(value_of(each.value, frame)) if isinstance(each, ast.Starred) else [value_of(each, frame)]
    keywords = {}
    for keyword in node.keywords:
        value = value_of(keyword.value, frame)
        if keyword.arg is not None:
            keywords[keyword.arg] = value
        else:
            keywords.update(zip(fixed(value), (each for _, _, each in dict_entries(value)), strict=True))
    locate(node, frame)
    return tracer().call(function, *args, **keywords)


def define(definition: Definition, frame: Frame) -> Function:
    spec = definition.args
    defaults = tuple([value_of(each, frame) for each in spec.defaults])
    named = {
        arg.arg: value_of(each, frame) for arg, each in zip(spec.kwonlyargs, spec.kw_defaults, strict=True) if each
    }
    return Function(definition, frame.around, frame.capture(), defaults, named)


def _comprehension(element: ast.expr, clauses: Sequence[ast.comprehension], frame: Frame) -> Value:
    source = value_of(clauses[0].iter, frame)
    if isinstance(source, List) and isinstance(source.content, Unread) and len(clauses) == 1:
        parts = [each for part in (element, *clauses[0].ifs) for each in ast.walk(part)]
        if not any(isinstance(each, ast.Call | ast.NamedExpr) for each in parts):  # It may be only for `info`.
            return source.content.alone()
    turns = _turns(element, clauses, iterate(source, in_order=False), graph.TRUE, frame)
    return Stream(turns) if is_ordered(source) else Stream(_without_effects(turns), is_ordered=False)


def _without_effects(turns: Iterator[Entry]) -> Iterator[Entry]:
    """The turns of a comprehension over a set. A draw or a change in one would make their order matter."""
    trace = tracer()
    while True:
        before, effects, objects = trace.world.copy(), len(trace.effects), trace.objects
        entry = next(turns, None)
        draws = any(each.op in ("draw", "order") for each in trace.effects[effects:])
        if draws or any(each.serial < objects for each in trace.world.differences(before)[1]):
            raise Untranslatable("depending on the order of a set")
        if entry is None:
            return
        yield entry


class _Turn(Frame):
    """One turn of a comprehension. Lanes that skip the turn never look at its names."""

    def unassigned(self, name: str) -> Value:
        return IGNORED


def _turns(
    element: ast.expr, clauses: Sequence[ast.comprehension], source: Iterator[Entry], outer: Node, frame: Frame
) -> Iterator[Entry]:
    trace, clause = tracer(), clauses[0]
    names = {each.id for each in ast.walk(clause.target) if isinstance(each, ast.Name)}
    for present, item in source:
        turn = _Turn(frame.around, frame, names, {})

        def enter(turn: _Turn = turn, item: Value = item) -> Value:
            assign(clause.target, item, turn)
            return scalar(condition_of(ast.BoolOp(ast.And(), clause.ifs or [ast.Constant(True)]), turn), bool)

        kept = node_of(trace.branch(graph.both(outer, present), enter, lambda: False))
        inner = element if len(clauses) == 1 else clauses[1].iter
        if trace.decide(kept) is not FALSE:
            value = trace.branch(kept, partial(value_of, inner, turn), lambda: IGNORED)
            if value is not IGNORED and len(clauses) == 1:
                yield Entry(kept, value)
            elif value is not IGNORED:
                yield from _turns(element, clauses[1:], iterate(value), kept, turn)
        turn.has_moved_on = True


def assign(target: ast.expr, value: Value, frame: Frame) -> None:
    match target:
        case ast.Name():
            frame.store(target.id, value)
        case ast.Attribute():
            set_attribute(value_of(target.value, frame), frame.mangled(target.attr), value)
        case ast.Subscript():
            set_item(value_of(target.value, frame), value_of(target.slice, frame), value)
        case ast.Tuple(elts=targets) | ast.List(elts=targets):
            for each, item in zip(targets, _unpacked(targets, value), strict=True):
                assign(each.value if isinstance(each, ast.Starred) else each, item, frame)
        case _:
            raise Untranslatable(quoted(target))


def _unpacked(targets: Sequence[ast.expr], value: Value) -> list[Value]:
    star = next((index for index, each in enumerate(targets) if isinstance(each, ast.Starred)), None)
    if star is None or isinstance(value, Unknown):
        return unpack(value, len(targets))
    items = fixed(value)
    end = len(items) - (len(targets) - star - 1)
    if end < star:
        tracer().throw(ValueError("not enough values to unpack"))
    return [*items[:star], List(Items.of(items[star:end])), *items[end:]]
