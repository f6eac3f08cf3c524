"""Functions on lanes that are written as formulas, and emit their own instructions.

Numba takes about a tenth of a second over each small `@inline` function. A formula is instead run
once, by Python, on `Value`s whose operators emit LLVM instructions, which takes a millisecond. It
has no branches, and so serves lanes and plain numbers alike, with the same bits.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, type_callable

from gym_compiled.lanes import Lanes, LanesType, Mask, are_numbers, cast, common_dtype, convert, width_of

type Rule = Callable[..., types.Type | None]
"""From the operands' types to the dtype that they are converted to, or None to refuse them."""

_FIRST = ir.IntType(32)(0)


def _instruction(on_floats: str, on_integers: str, *, swapped: bool = False) -> Callable[..., Any]:
    def apply(self: Value, other: Any) -> Value:
        operands = (self.vector, self.like(other).vector)
        emit = getattr(self.builder, on_floats if self.is_float else on_integers)
        return self.new(emit(*(operands[::-1] if swapped else operands)))

    return apply


def _comparison(symbol: str) -> Callable[..., Any]:
    def apply(self: Value, other: Any) -> Value:
        if self.is_float:
            emit = self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered
        else:
            emit = self.builder.icmp_signed if self.is_signed else self.builder.icmp_unsigned
        return self.new(emit(symbol, self.vector, self.like(other).vector), types.boolean)

    return apply


class Value:
    """Lanes while their code is being emitted. The right operand takes the dtype of the left.

    The operators are the CPU's: `>>` and `<<` need a count within the word, and `/` needs floats.
    """

    def __init__(self, context: Any, builder: Any, vector: Any, dtype: types.Type) -> None:
        self.context, self.builder, self.vector, self.dtype = context, builder, vector, dtype
        self.is_float, self.is_signed = isinstance(dtype, types.Float), getattr(dtype, "signed", False)

    def new(self, vector: Any, dtype: types.Type | None = None) -> Value:
        return Value(self.context, self.builder, vector, dtype or self.dtype)

    def _vector_type(self, dtype: types.Type) -> ir.VectorType:
        return ir.VectorType(self.context.get_value_type(dtype), self.vector.type.count)

    def like(self, other: Any) -> Value:
        """A number or a `Value`, in this one's dtype."""
        if isinstance(other, Value):
            return other.astype(self.dtype)
        # Spelt once and spread, because LLVM would be slow to parse a copy for every lane.
        constant = self.context.get_constant(self.dtype, float(other) if self.is_float else int(other))
        lanes = LanesType(self.dtype, self.vector.type.count)
        return self.new(convert(self.context, self.builder, constant, self.dtype, lanes))

    def astype(self, dtype: types.Type) -> Value:
        return self.new(cast(self.builder, self.vector, self.dtype, dtype, self._vector_type(dtype)), dtype)

    def view(self, dtype: types.Type) -> Value:
        """The same bits, read as another dtype."""
        return self.new(self.builder.bitcast(self.vector, self._vector_type(dtype)), dtype)

    def call(self, name: str, *others: Any) -> Value:
        """One of LLVM's functions on floats."""
        vector, operands = self.vector.type, [self.vector, *(self.like(other).vector for other in others)]
        name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(
            self.builder.module, ir.FunctionType(vector, [vector] * len(operands)), name
        )
        return self.new(self.builder.call(function, operands))

    __add__, __radd__ = _instruction("fadd", "add"), _instruction("fadd", "add", swapped=True)
    __sub__, __rsub__ = _instruction("fsub", "sub"), _instruction("fsub", "sub", swapped=True)
    __mul__, __rmul__ = _instruction("fmul", "mul"), _instruction("fmul", "mul", swapped=True)
    __truediv__, __rtruediv__ = _instruction("fdiv", ""), _instruction("fdiv", "", swapped=True)
    __and__, __or__, __xor__ = _instruction("", "and_"), _instruction("", "or_"), _instruction("", "xor")
    __lshift__ = _instruction("", "shl")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __rshift__(self, count: Any) -> Value:
        return _instruction("", "ashr" if self.is_signed else "lshr")(self, count)

    def __neg__(self) -> Value:
        return self.new(self.builder.fneg(self.vector)) if self.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ (1 if self.dtype == types.boolean else -1)

    def __abs__(self) -> Value:
        return self.call("fabs") if self.is_float else where(self < 0, -self, self)

    def __bool__(self) -> bool:
        raise TypeError("a formula cannot branch on lanes: use where")


def first_value(*operands: Any) -> Value:
    return next(operand for operand in operands if isinstance(operand, Value))


def numbers(*operands: types.Type) -> types.Type:
    """The rule of arithmetic, in which masks count as 0 and 1."""
    dtype = common_dtype(*operands)
    return types.int64 if dtype == types.boolean else dtype


def floats(*operands: types.Type) -> types.Type:
    """The rule of functions whose results are fractions."""
    dtype = common_dtype(*operands)
    return dtype if isinstance(dtype, types.Float) else types.float64


def load(context: Any, builder: Any, value: Any, source: types.Type, dtype: types.Type, width: int) -> Value:
    """An operand as a `Value`. Plain numbers among themselves (width 0) become one lane."""
    if not isinstance(source, LanesType):
        own = LanesType(types.unliteral(source), width or 1)
        value, source = convert(context, builder, value, source, own), own
    return Value(context, builder, convert(context, builder, value, source, LanesType(dtype, width or 1)), dtype)


def unload(result: Any, width: int) -> Any:
    if isinstance(result, tuple):
        return cgutils.pack_array(result[0].builder, [unload(part, width) for part in result])
    return result.vector if width else result.builder.extract_element(result.vector, _FIRST)


def lanes_or_plain(dtype: types.Type, width: int) -> types.Type:
    return LanesType(dtype, width) if width else dtype


def typing_and_lowering(
    function: Callable[..., Any], rule: Rule, result: types.Type | None = None, count: int = 1
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """What Numba needs to compile a formula, with the arguments of `formula`."""

    def typer(*operands: types.Type) -> types.Type | None:
        if not are_numbers(*operands) or (dtype := rule(*operands)) is None:
            return None
        kind = lanes_or_plain(result or dtype, width_of(*operands))
        return kind if count == 1 else types.UniTuple(kind, count)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        dtype, width = rule(*signature.args), width_of(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return unload(function(*(load(context, builder, *pair, dtype, width) for pair in pairs)), width)

    return typer, lower


def formula[Function: Callable[..., Any]](
    rule: Rule, result: types.Type | None = None, count: int = 1
) -> Callable[[Function], Function]:
    """Let compiled code call a function of `Value`s, on lanes or on plain numbers.

    It returns `count` numbers of dtype `result`, by default the dtype that `rule` gives its operands.
    """

    def register(function: Function) -> Function:
        typer, lower = typing_and_lowering(function, rule, result, count)
        parameters = inspect.signature(function)

        def named_typer(*operands: types.Type, **named: types.Type) -> types.Type | None:
            return typer(*parameters.bind(*operands, **named).args)

        named_typer.__signature__ = parameters  # type: ignore[attr-defined]
        type_callable(function)(lambda context: named_typer)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def in_float64(function: Callable[..., Any]) -> Callable[..., Any]:
    """Work a formula out in float64, and round its result to the operands' precision."""

    @functools.wraps(function)
    def rounded(*operands: Value) -> Value:
        return operands[0].like(function(*(operand.astype(types.float64) for operand in operands)))

    return rounded


def where(mask: Mask, yes: Lanes, no: Lanes) -> Lanes:
    """`yes` in the lanes of `mask` and `no` in the others. Two plain numbers give float32 lanes."""
    model = first_value(yes, no)
    return model.new(model.builder.select(mask.vector, model.like(yes).vector, model.like(no).vector))


@type_callable(where)
def _type_where(context: Any) -> Any:
    def typer(mask: types.Type, yes: types.Type, no: types.Type) -> types.Type | None:
        if not are_numbers(mask, yes, no):
            return None
        dtype = common_dtype(yes, no)
        if width_of(mask) and not width_of(yes, no) and dtype != types.boolean:
            dtype = types.float32
        return lanes_or_plain(dtype, width_of(mask, yes, no))

    return typer


@lower_builtin(where, types.Any, types.Any, types.Any)
def _lower_where(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    dtype, width = common_dtype(signature.return_type), width_of(signature.return_type)
    operands = zip(values, signature.args, (types.boolean, dtype, dtype), strict=True)
    return unload(where(*(load(context, builder, *operand, width) for operand in operands)), width)
