"""What compiled envs share: the kernel protocol, maths on lanes, and the Gymnasium shells."""

from gym_compiled import draws, operators  # noqa: F401 (Importing operators gives them to lanes.)
from gym_compiled.blocks import F32, F64, I32, I64, U64, Block, Flag, Record, Rows
from gym_compiled.env import KernelEnv, check_options, option_array
from gym_compiled.exponentials import cbrt, cosh, exp, expm1, log, log1p, log2, log10, power, sinh, tanh
from gym_compiled.formula import where
from gym_compiled.generator import Generator, read_generator, seed_generator, write_generator
from gym_compiled.jit import helper, inline
from gym_compiled.kernel import Kernel, Mirror, Outcome, SuccessTest
from gym_compiled.lanes import LANES, Lanes, Mask, any_lane, like
from gym_compiled.maths import (
    as_bool,
    as_float32,
    as_float64,
    as_int64,
    ceil,
    clamp,
    copysign,
    floor,
    fma,
    fmod,
    hypot,
    isfinite,
    isinf,
    isnan,
    maximum,
    minimum,
    rint,
    sign,
    sqrt,
    trunc,
)
from gym_compiled.mistakes import KernelError
from gym_compiled.streams import seed_stream, uniform
from gym_compiled.tables import gather
from gym_compiled.trigonometry import acos, asin, atan, atan2, cos, sin, sincos, tan, wrap_angle
from gym_compiled.vector import KernelVectorEnv, vector_entry_point

__all__ = [
    "F32", "F64", "I32", "I64", "LANES", "U64", "Block", "Flag", "Generator", "Kernel", "KernelEnv", "KernelError",
    "KernelVectorEnv", "Lanes", "Mask", "Mirror", "Outcome", "Record", "Rows", "SuccessTest", "acos", "any_lane",
    "as_bool", "as_float32", "as_float64", "as_int64", "asin", "atan", "atan2", "cbrt", "ceil", "check_options",
    "clamp", "copysign", "cos", "cosh", "draws", "exp", "expm1", "floor", "fma", "fmod", "gather", "helper",
    "hypot", "inline", "isfinite", "isinf", "isnan", "like", "log", "log1p", "log2", "log10", "maximum", "minimum",
    "option_array", "power", "read_generator", "rint", "seed_generator", "seed_stream", "sign", "sin", "sincos",
    "sinh", "sqrt", "tan", "tanh", "trunc", "uniform", "vector_entry_point", "where", "wrap_angle",
    "write_generator",
]  # fmt: skip
