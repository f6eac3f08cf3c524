"""What compiled envs share: the kernel protocol, maths on lanes, and the Gymnasium shells."""

from gym_compiled.blocks import F32, F64, I32, I64, U64, Block, Flag, Record, Rows
from gym_compiled.env import KernelEnv, check_options, option_array
from gym_compiled.jit import helper, inline
from gym_compiled.kernel import Kernel, Mirror, Outcome, SuccessTest
from gym_compiled.lanes import LANES, Lanes, Mask, any_lane, copysign, fma, like, rint, sqrt, where
from gym_compiled.maths import atan2, clamp, hypot, maximum, minimum, sincos, tanh, wrap_angle
from gym_compiled.streams import seed_stream, uniform
from gym_compiled.vector import KernelVectorEnv, vector_entry_point

__all__ = [
    "F32", "F64", "I32", "I64", "LANES", "U64", "Block", "Flag", "Kernel", "KernelEnv",
    "KernelVectorEnv", "Lanes", "Mask", "Mirror", "Outcome", "Record", "Rows", "SuccessTest", "any_lane",
    "atan2", "check_options", "clamp", "copysign", "fma", "helper", "hypot", "inline", "like",
    "maximum", "minimum", "option_array", "rint", "seed_stream", "sincos", "sqrt", "tanh",
    "uniform", "vector_entry_point", "where", "wrap_angle",
]  # fmt: skip
