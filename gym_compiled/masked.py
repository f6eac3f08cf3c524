"""How a draw that is written for one lane is also offered on all the lanes of a mask."""

import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from gym_compiled.blocks import _OneLaneType
from gym_compiled.formula import lanes_or_plain, load
from gym_compiled.generator import Generator, is_generator
from gym_compiled.jit import compiled
from gym_compiled.lanes import LanesType, are_numbers, width_of

_ONE_LANE = _OneLaneType(Generator.dtype)
_DTYPES = {"float": types.float64, "float32": types.float32, "int": types.int64}


def draw(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let compiled code call `function(rng, *parameters)` for one lane, or with a mask after them for many.

    The function is compiled once, for the types in its annotations, and is cached apart from the
    kernels that use it.
    """
    *parameters, result = (_DTYPES[hint.__name__] for name, hint in get_type_hints(function).items() if name != "rng")
    dispatcher, count = compiled(function), len(parameters)
    names = inspect.signature(function).parameters.values()
    with_mask = inspect.Signature(
        [*names, inspect.Parameter("mask", inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None)]
    )

    def typer(*arguments: types.Type, **named: types.Type) -> types.Type | None:
        rng, *operands = with_mask.bind(*arguments, **named).args
        if not is_generator(rng):
            return None
        if isinstance(rng, _OneLaneType):
            plain = are_numbers(*operands[:count]) and not width_of(rng, *operands)
            return result if plain and not are_numbers(*operands[count:] or [types.none]) else None
        return lanes_or_plain(result, rng.width) if len(operands) > count and are_numbers(*operands) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = types.Dispatcher(dispatcher)
        one_lane = callee.get_call_type(context.typing_context, (_ONE_LANE, *parameters), {})
        call = context.get_function(callee, one_lane)

        def draw_one(rng: Any, numbers: Any) -> Any:
            return context.cast(builder, call(builder, [rng, *numbers]), one_lane.return_type, result)

        operands = list(zip(values[1:], signature.args[1:], [*parameters, types.boolean], strict=False))
        if not isinstance(signature.return_type, LanesType):
            return draw_one(values[0], [context.cast(builder, *operand) for operand in operands[:count]])
        width = signature.return_type.width
        *vectors, mask = (load(context, builder, *operand, width).vector for operand in operands)
        inputs = [_spill(builder, vector) for vector in vectors]
        results = context.get_value_type(signature.return_type)
        output, bits = _spill(builder, results(None)), builder.bitcast(mask, ir.IntType(width))
        with cgutils.for_range(builder, cgutils.intp_t(width)) as loop:
            chosen = builder.lshr(builder.zext(bits, cgutils.intp_t), loop.index)
            with builder.if_then(builder.trunc(chosen, cgutils.bool_t)):
                rng = cgutils.make_anonymous_struct(builder, [values[0], loop.index])
                number = draw_one(rng, [builder.load(builder.gep(each, [loop.index])) for each in inputs])
                builder.store(number, builder.gep(output, [loop.index]))
        return builder.load(builder.bitcast(output, results.as_pointer()), align=1)

    typer.__signature__ = with_mask  # type: ignore[attr-defined]
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(lower)
    return function


def _spill(builder: Any, vector: Any) -> Any:
    """A vector's numbers on the stack, where a loop can index them."""
    return builder.bitcast(cgutils.alloca_once_value(builder, vector), vector.type.element.as_pointer())
