"""Stage 2, second half: running statements and the bodies of functions."""

import ast
import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from gym_compiled.translate import graph, loops
from gym_compiled.translate.attributes import get_attribute, set_attribute
from gym_compiled.translate.errors import Raises, Refused, TooLarge, Untranslatable
from gym_compiled.translate.expressions import OPERATORS, assign, condition_of, define, locate, quoted, value_of
from gym_compiled.translate.frames import Frame, Function
from gym_compiled.translate.graph import FALSE, TRUE, Node
from gym_compiled.translate.heap import Entry, Items, List, Stream, type_of
from gym_compiled.translate.logs import NeedsRoom
from gym_compiled.translate.operators import binary, identical, in_place, truth
from gym_compiled.translate.paths import Exit, Mutable, PathEnded, Retrace, World, tracer
from gym_compiled.translate.sequences import fixed, is_ordered, iterate
from gym_compiled.translate.source import YIELDED, local_names
from gym_compiled.translate.subscripts import delete_item, get_item, set_item
from gym_compiled.translate.values import MISSING, NO_EFFECT, Choice, Unknown, Value, node_of, scalar

MAX_DEPTH = 40


@dataclass(frozen=True)
class Context:
    """Where statements run: their frame, and the innermost loop."""

    frame: Frame
    loop: loops.Loop | None = None


def run_function(function: Function, args: tuple[Value, ...], keywords: dict[str, Value]) -> Value:
    trace, definition = tracer(), function.definition
    if trace.depth >= MAX_DEPTH:
        raise Untranslatable(f"calls that are nested over {MAX_DEPTH} deep")
    frame = Frame(function.around, function.parent, local_names(definition), function.bind(args, keywords))
    frame.first_argument = args[0] if args else MISSING

    def body() -> Value:
        if isinstance(definition, ast.FunctionDef):
            return run(definition.body, Context(frame))
        locate(definition, frame)
        return value_of(definition.body, frame)

    if YIELDED in frame.names:
        return Stream(_generated(frame, body))

    def finish() -> None:
        frame.is_dead = not frame.is_captured

    in_library, trace.in_library = trace.in_library, trace.in_library or function.around.is_library
    trace.depth += 1
    try:
        return trace.scope(frame, body, finish)
    finally:
        trace.depth, trace.in_library = trace.depth - 1, in_library


def _generated(frame: Frame, body: Callable[[], Value]) -> Iterator[Entry]:
    """A generator's items. It is run all at once, which is right only if it and its caller leave each other alone."""
    trace, items = tracer(), List(Items.of(()))
    frame.set(YIELDED, items)
    before, effects, handlers, trace.handlers = trace.world.copy(), len(trace.effects), trace.handlers, []
    try:
        trace.scope(frame, body)
    finally:
        trace.handlers = handlers
    for entry in [*items.content.entries, None]:
        changed = trace.world.differences(before)[1]
        if len(trace.effects) > effects or any(_can_see(frame, each) for each in changed):
            raise Untranslatable("a generator function that draws random numbers, or during which something is changed")
        if entry is not None:
            yield entry


def _can_see(frame: Frame, changed: Mutable) -> bool:
    is_elsewhere = isinstance(changed, Frame) and frame.parent is None
    return changed.serial < frame.serial and not is_elsewhere


def run(statements: Sequence[ast.stmt], context: Context) -> None:
    trace = tracer()
    for index, statement in enumerate(statements):
        trace.spend()
        locate(statement, context.frame)
        unsupported = trace.unsupported
        trace.order_in_doubt &= trace.in_library
        try:
            _run(statement, context)
        except Refused, Raises, Retrace:
            raise
        except PathEnded:
            if trace.unsupported > unsupported:  # Within a call or a loop.
                _look_ahead(statements[index:], context, trace.abandoned[-1])
            raise
        except Untranslatable:
            _look_ahead(statements[index:], context, trace.world)
            raise
        except Exception as error:  # A case that nothing here foresaw is one that is not supported.
            if context.frame.around.is_library:
                raise
            _look_ahead(statements[index:], context, trace.world)
            raise Untranslatable(quoted(statement)) from error


def _look_ahead(statements: Sequence[ast.stmt], context: Context, world: World) -> None:
    """Learn what the real env may go on to change, from a statement that flags an episode: it may outlast it."""
    trace, (failed, *rest) = tracer(), statements
    if not world.path or context.frame.around.is_library:
        return
    undo, pending, before = trace.checkpoint(), len(trace.exits), (trace.place, trace.work, trace.unsupported)
    result = Unknown("what could not be translated", trace.place)
    steps: list[Callable[[], None]] = [partial(assign, each, result, context.frame) for each in _targets(failed)]
    steps += [partial(run, getattr(failed, name, ()), context) for name in ("body", "orelse")]
    steps.append(partial(run, rest, context))
    trace.world, trace.failed = world.copy(), FALSE
    for step in steps:
        with contextlib.suppress(NeedsRoom, TooLarge):
            trace.attempt(trace.world, step)
        trace.abandoned.append(trace.world.copy())
    trace.abandoned += [*(each.world for each in trace.exits[pending:]), world]
    undo()
    trace.place, trace.work, trace.unsupported = before


def _targets(statement: ast.stmt) -> list[ast.expr]:
    """What a statement itself assigns to or deletes."""
    match statement:
        case ast.Assign() | ast.Delete():
            return statement.targets
        case ast.AugAssign() | ast.AnnAssign() | ast.For():
            return [statement.target]
        case ast.With():
            return [item.optional_vars for item in statement.items if item.optional_vars]
    return []


def _run(node: ast.stmt, context: Context) -> None:
    trace, frame = tracer(), context.frame
    match node:
        case ast.Assign():
            value = value_of(node.value, frame)
            for target in node.targets:
                assign(target, value, frame)
        case ast.AnnAssign():
            if node.value is not None:
                assign(node.target, value_of(node.value, frame), frame)
        case ast.AugAssign():
            _augment(node, frame)
        case ast.Expr(value=ast.Yield(value=item)):
            trace.call(list.append, frame.load(YIELDED), item and value_of(item, frame))
        case ast.Expr(value=ast.YieldFrom(value=items)):
            trace.call(list.extend, frame.load(YIELDED), value_of(items, frame))
        case ast.Expr():
            value_of(node.value, frame)
        case ast.If():
            trace.branch(
                condition_of(node.test, frame), partial(run, node.body, context), partial(run, node.orelse, context)
            )
        case ast.Return():
            trace.leave(frame, node.value and value_of(node.value, frame))
        case ast.For() | ast.While():
            _loop(node, context)
        case ast.Break() | ast.Continue() if context.loop is not None:
            trace.leave(context.loop.end if isinstance(node, ast.Break) else context.loop.end_of_turn)
        case ast.Assert():
            if __debug__:
                trace.throw_if(graph.negate(condition_of(node.test, frame)), AssertionError(ast.unparse(node.test)))
        case ast.Raise(exc=ast.expr() as raised):
            error = value_of(raised, frame)
            error = trace.call(error) if isinstance(error, type) else error
            if not isinstance(error, BaseException):
                raise Untranslatable(quoted(node))
            trace.throw(error)
        case ast.Try():
            _try(node, context)
        case ast.Match():
            _match(value_of(node.subject, frame), node.cases, context)
        case ast.With(items=[ast.withitem(context_expr=manager, optional_vars=None)]):
            if value_of(manager, frame) is not NO_EFFECT:
                raise Untranslatable(quoted(node))
            run(node.body, context)
        case ast.FunctionDef(decorator_list=[]):
            frame.store(node.name, define(node, frame))
        case ast.Delete():
            for target in node.targets:
                _delete(target, frame)
        case ast.Import() | ast.ImportFrom(level=0):
            _import(node, frame)
        case ast.Pass() | ast.Global() | ast.Nonlocal():
            pass
        case _:
            raise Untranslatable(quoted(node))


def _augment(node: ast.AugAssign, frame: Frame) -> None:
    def updated(old: Value) -> Value:
        return in_place(OPERATORS[type(node.op)], old, value_of(node.value, frame))

    match node.target:
        case ast.Name(id=name):
            frame.store(name, updated(frame.load(name)))
        case ast.Attribute() as target:
            owner, name = value_of(target.value, frame), frame.mangled(target.attr)
            set_attribute(owner, name, updated(get_attribute(owner, name)))
        case ast.Subscript() as target:
            container, key = value_of(target.value, frame), value_of(target.slice, frame)
            set_item(container, key, updated(get_item(container, key)))


def _delete(target: ast.expr, frame: Frame) -> None:
    if isinstance(target, ast.Name):
        frame.store(target.id, MISSING)
    elif isinstance(target, ast.Subscript):
        delete_item(value_of(target.value, frame), value_of(target.slice, frame))
    else:
        raise Untranslatable(f"deleting {quoted(target)}")


def _import(node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
    for alias in node.names:
        name = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
        if name not in sys.modules:
            raise Untranslatable(f"importing {name} for the first time")
        if isinstance(node, ast.ImportFrom):
            frame.store(alias.asname or alias.name, get_attribute(sys.modules[name], alias.name))
        else:
            top = name.partition(".")[0]
            frame.store(alias.asname or top, sys.modules[name if alias.asname else top])


def _loop(node: ast.For | ast.While, context: Context) -> None:
    frame, loop = context.frame, loops.Loop()
    body, otherwise = partial(run, node.body, replace(context, loop=loop)), partial(run, node.orelse, context)
    if isinstance(node, ast.While):
        loop.run_while(lambda: condition_of(node.test, frame), body, otherwise)
        return

    def turn(item: Value) -> None:
        assign(node.target, item, frame)
        body()

    names = {each.id for statement in node.body for each in ast.walk(statement) if isinstance(each, ast.Name)}
    only_counts = isinstance(node.target, ast.Name) and node.target.id not in names
    iterable = value_of(node.iter, frame)
    if not is_ordered(iterable) and _only_marks(node):
        iterable = Stream(iterate(iterable, in_order=False))
    loop.run_for(iterable, turn, otherwise, only_counts)


def _only_marks(node: ast.For) -> bool:
    """Whether a loop is like `for cell in cells: grid[cell] = 1`, in which order cannot matter."""

    def names(*parts: ast.AST) -> set[str]:
        return {
            ast.unparse(each) for part in parts for each in ast.walk(part) if isinstance(each, ast.Name | ast.Attribute)
        }

    match node.body:
        case [ast.Assign(targets=[ast.Subscript() as target], value=mark)] if not node.orelse:
            parts = [each for part in (target, mark) for each in ast.walk(part)]
            reads_cells = any(isinstance(each, ast.Subscript) for each in ast.walk(mark))
            calls = any(isinstance(each, ast.Call | ast.NamedExpr) for each in parts)
            return not (reads_cells or calls or names(mark) & names(node.target, target) - {"self"})
    return False


def _try(node: ast.Try, context: Context) -> None:
    trace, target = tracer(), object()
    path, pending = trace.world.path, len(trace.exits)
    trace.handlers.append(target)
    try:
        ends = trace.attempt(trace.world, partial(run, node.body, context))
    finally:
        trace.handlers.pop()
    raised = trace.arrivals(target, pending)
    ends = [end for each in ends for end in trace.attempt(each.world, partial(run, node.orelse, context))]
    for each in raised:
        ends += trace.attempt(each.world, partial(_handle, each.value, node.handlers, context))
    if node.finalbody:
        leaving, trace.exits[pending:] = trace.exits[pending:], []
        for each in leaving:
            after = trace.attempt(each.world, partial(run, node.finalbody, context))
            trace.exits += [Exit(each.target, end.world, each.value) for end in after]
    trace.join(ends, path, pending)
    run(node.finalbody, context)


def _handle(error: BaseException, handlers: Sequence[ast.ExceptHandler], context: Context) -> None:
    trace = tracer()
    for handler in handlers:
        if handler.type is None or isinstance(error, value_of(handler.type, context.frame)):
            if handler.name:
                context.frame.store(handler.name, Unknown("an exception that was caught", trace.place))
            run(handler.body, context)
            return
    trace.throw(error)


def _match(subject: Value, cases: Sequence[ast.match_case], context: Context) -> None:
    if cases:
        case, frame = cases[0], context.frame
        guard = case.guard or ast.Constant(True)
        chosen = _if_then(_fits(subject, case.pattern, frame), lambda: condition_of(guard, frame))
        tracer().branch(chosen, partial(run, case.body, context), partial(_match, subject, cases[1:], context))


def _if_then(first: Node, second: Callable[[], Node]) -> Node:
    return node_of(tracer().branch(first, lambda: scalar(second(), bool), lambda: False))


def _fits(subject: Value, pattern: ast.pattern, frame: Frame) -> Node:
    match pattern:
        case ast.MatchValue():
            return truth(binary("eq", subject, value_of(pattern.value, frame)))
        case ast.MatchSingleton():
            return identical(subject, pattern.value)
        case ast.MatchOr() if not any(getattr(each, "name", None) for each in ast.walk(pattern)):
            return graph.any_of(_fits(subject, each, frame) for each in pattern.patterns)
        case ast.MatchAs(pattern=None):
            if pattern.name:
                frame.store(pattern.name, subject)
            return TRUE
        case ast.MatchSequence() if not isinstance(subject, Choice):
            has_star = any(isinstance(each, ast.MatchStar) for each in pattern.patterns)
            if not has_star and (
                isinstance(subject, tuple) or (isinstance(subject, List) and type_of(subject) is list)
            ):
                return _all_fit(fixed(subject), pattern.patterns, frame)
    raise Untranslatable(f"the pattern {quoted(pattern)}")


def _all_fit(items: list[Value], patterns: Sequence[ast.pattern], frame: Frame) -> Node:
    if len(items) != len(patterns):
        return FALSE
    pairs = list(zip(items, patterns, strict=True))
    # Names are bound only once the rest has matched.
    result = graph.all_of(_fits(item, each, frame) for item, each in pairs if not isinstance(each, ast.MatchAs))
    names = [(item, each) for item, each in pairs if isinstance(each, ast.MatchAs)]
    return _if_then(result, lambda: graph.all_of(_fits(item, each, frame) for item, each in names))
