"""Compiling long generated functions several times sooner than Numba's own pipeline does.

Numba works out each operation's type afresh, and then again until nothing changes, at some milliseconds an
operation. Generated code gives each variable one type, so one pass will do, and each distinct operation need be
looked up only once. The instructions still come from Numba's implementations, so the result is the same.
"""

import ast
import builtins
import functools
import inspect
import operator
from collections import ChainMap, Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from numba.core import cgutils, types
from numba.extending import intrinsic

from gym_compiled.blocks import BlockType, CheckedRowsType
from gym_compiled.lanes import LANES

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.BitAnd: operator.and_, ast.BitOr: operator.or_,
    ast.BitXor: operator.xor, ast.LShift: operator.lshift, ast.RShift: operator.rshift, ast.USub: operator.neg,
    ast.Invert: operator.invert, ast.Not: operator.not_, ast.Lt: operator.lt, ast.LtE: operator.le, ast.Eq: operator.eq,
}  # fmt: skip


def lowered_directly(width: int = LANES) -> Callable[[Any], Any]:
    """Mark a generated kernel function. A long `step` is faster, and compiles sooner, on `width` lanes at a time.

    It may use assignments, `if`, `return`, `while True` with `break`, and `for` over `range(count)`. A variable keeps
    the type that it is first given, and one that is assigned under an `if` must have been assigned before.
    """
    return functools.partial(_entry_point, width=width)


def _entry_point(function: Any, width: int) -> Any:
    @intrinsic
    def body(_: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = map(Typed, cgutils.unpack_tuple(builder, values[0]), arguments, strict=True)
            lowering = _Lowering(function, context, builder)
            if width < arguments[0].width:
                lowering.run_in_parts(list(given), width)
            else:
                lowering.run(list(given))
            return context.get_dummy_value()

        return types.none(arguments), emit

    code, scope = function.__code__, function.__globals__
    parameters = ", ".join(code.co_varnames[: code.co_argcount])
    scope[f"_{code.co_name}_body"] = body
    made: dict[str, Any] = {}
    text = "\n" * code.co_firstlineno + f"def {code.co_name}({parameters}): _{code.co_name}_body(({parameters},))"
    exec(compile(text, code.co_filename, "exec"), scope, made)
    made[code.co_name].__wrapped__ = function
    return made[code.co_name]


class Typed(NamedTuple):
    value: Any
    type: types.Type


class _Lowering:
    def __init__(self, function: Any, context: Any, builder: Any) -> None:
        self._context, self._typing, self._builder = context, context.typing_context, builder
        self._globals = function.__globals__
        self._definition: Any = ast.parse(inspect.getsource(function)).body[0]
        stores = Counter(
            each.id
            for each in ast.walk(self._definition)
            if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)
        )
        self._in_memory = {name for name, count in stores.items() if count > 1}
        self._variables: dict[str, Typed] = {}
        self._loop_ends: list[Any] = []
        self._first_lane: Any = None
        self._implementation = functools.cache(self._look_up)

    def run(self, arguments: list[Typed]) -> None:
        self._variables.update(zip((each.arg for each in self._definition.args.args), arguments, strict=True))
        self._end = self._builder.append_basic_block()
        self._run(self._definition.body)
        self._builder.branch(self._end)
        self._builder.position_at_end(self._end)

    def run_in_parts(self, arguments: list[Typed], width: int) -> None:
        """Run the function on some lanes at a time."""
        with cgutils.for_range(self._builder, cgutils.intp_t(arguments[0].type.width // width)) as loop:
            self._first_lane = self._builder.mul(loop.index, cgutils.intp_t(width))
            self.run([self._narrowed(each, width) for each in arguments])

    def _narrowed(self, given: Typed, width: int) -> Typed:
        value, kind = given
        if isinstance(kind, BlockType):
            return Typed(value, BlockType(kind.layout, width))
        start = self._moved(self._builder.extract_value(value, 0), kind.dtype.bitwidth // 8)
        return Typed(self._builder.insert_value(value, start, 0), CheckedRowsType(kind.dtype, width, kind.count))

    def _moved(self, pointer: Any, lane_bytes: int) -> Any:
        return self._builder.gep(pointer, [self._builder.mul(self._first_lane, cgutils.intp_t(lane_bytes))])

    def _owner(self, node: ast.Attribute) -> Typed:
        """The block that holds a field, placed so that the field begins at the first lane of this part."""
        value, kind = self._value(node.value)
        if self._first_lane is None:
            return Typed(value, kind)
        field, _ = kind.field(node.attr)
        (lane_bytes,) = {
            each.base.itemsize * bool(each.ndim) for each in [field[name] for name in field.names or ()] or [field]
        }
        return Typed(self._moved(value, lane_bytes), kind)

    def _run(self, statements: list[ast.stmt]) -> None:
        builder = self._builder
        for node in statements:
            match node:
                case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                    for target, value in zip(targets, list(map(self._value, values)), strict=True):
                        self._assign(target, value)
                case ast.Assign(targets=[target]):
                    self._assign(target, self._value(node.value))
                case ast.Expr():
                    self._value(node.value)
                case ast.If(orelse=[]):
                    with builder.if_then(self._value(node.test).value):
                        self._run(node.body)
                case ast.Return(value=None):
                    builder.branch(self._end)
                case ast.Break():
                    builder.branch(self._loop_ends[-1])
                case ast.While(test=ast.Constant(value=True)):
                    start, end = builder.append_basic_block(), builder.append_basic_block()
                    builder.branch(start)
                    builder.position_at_end(start)
                    self._loop_ends.append(end)
                    self._run(node.body)
                    builder.branch(start)
                    builder.position_at_end(self._loop_ends.pop())
                case ast.For(iter=ast.Call(args=[count])):
                    with cgutils.for_range(builder, self._value(count).value) as loop:
                        self._assign(node.target, Typed(loop.index, types.intp))
                        self._run(node.body)
                case _:
                    raise NotImplementedError(ast.unparse(node))

    def _assign(self, target: ast.expr, given: Typed) -> None:
        match target:
            case ast.Name(id=name) if name in self._in_memory:
                if name not in self._variables:
                    self._variables[name] = Typed(cgutils.alloca_once(self._builder, given.value.type), given.type)
                pointer, kind = self._variables[name]
                self._builder.store(self._cast(given, kind), pointer)
            case ast.Name(id=name):
                self._variables[name] = given
            case ast.Attribute():
                owner = self._owner(target)
                signature = self._typing.resolve_setattr(owner.type, target.attr, given.type)
                store = self._context.get_setattr(target.attr, signature)
                store(self._builder, (owner.value, self._cast(given, signature.args[1])))
            case ast.Subscript():
                self._call(operator.setitem, self._value(target.value), self._value(target.slice), given)

    def _value(self, node: ast.expr) -> Typed:
        context, builder = self._context, self._builder
        match node:
            case ast.Name(id=name) if name in self._variables:
                found = self._variables[name]
                return Typed(builder.load(found.value), found.type) if name in self._in_memory else found
            case ast.Attribute(value=ast.Name(id=name)) if name not in self._variables:
                return self._constant(self._global(node))
            case ast.Name():
                return self._constant(self._global(node))
            case ast.Constant():
                return self._constant(node.value)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
                return self._constant(ast.literal_eval(node))
            case ast.UnaryOp():
                return self._call(_OPERATORS[type(node.op)], self._value(node.operand))
            case ast.BinOp(op=op, left=left, right=right) | ast.Compare(ops=[op], left=left, comparators=[right]):
                return self._call(_OPERATORS[type(op)], self._value(left), self._value(right))
            case ast.Call():
                return self._call(self._global(node.func), *map(self._value, node.args))
            case ast.Subscript():
                return self._call(operator.getitem, self._value(node.value), self._value(node.slice))
            case ast.Attribute():
                value, kind = self._owner(node)
                found = context.get_getattr(kind, node.attr)(context, builder, kind, value, node.attr)
                return Typed(found, self._typing.resolve_getattr(kind, node.attr))
            case ast.Tuple():
                values, kinds = zip(*map(self._value, node.elts), strict=True)
                kind = types.BaseTuple.from_types(kinds)
                return Typed(context.make_tuple(builder, kind, values), kind)
        raise NotImplementedError(ast.unparse(node))

    def _global(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return getattr(self._global(node.value), node.attr)
        return ChainMap(self._globals, vars(builtins))[ast.unparse(node)]

    def _constant(self, value: Any) -> Typed:
        kind = types.int64 if type(value) is int else self._typing.resolve_value_type(value)
        return Typed(self._context.get_constant_generic(self._builder, kind, value), kind)

    def _cast(self, given: Typed, kind: types.Type) -> Any:
        return self._context.cast(self._builder, given.value, given.type, kind)

    def _look_up(self, function: Any, kinds: tuple[types.Type, ...]) -> tuple[Any, Any]:
        callee = self._typing.resolve_value_type(function)
        signature = self._typing.resolve_function_type(callee, kinds, {})
        return signature, self._context.get_function(callee, signature)

    def _call(self, function: Any, *arguments: Typed) -> Typed:
        signature, emit = self._implementation(function, tuple(each.type for each in arguments))
        values = [self._cast(each, kind) for each, kind in zip(arguments, signature.args, strict=True)]
        return Typed(emit(self._builder, values), signature.return_type)
