"""NumPy's default random generator, PCG64 seeded by `SeedSequence`, with one state for each lane.

This is the source of bits; `draws` turns them into numbers. The constants are NumPy's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, overload
from numba.np.random import generator_core

from gym_compiled.blocks import U64, Block, BlockType
from gym_compiled.jit import compiled

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_ONE, _HALF_WORD, _LOW_HALF = map(np.uint64, (1, 32, 2**32 - 1))

_POOL_SIZE = 4
_POOL_HASH, _OUTPUT_HASH = (0x43B0D7E5, 0x931E8875), (0x8B51F9DD, 0x58F38DED)  # First key, and its multiplier.
_MIX = (0xCA01F9DD, 0x4973F715)

_I32, _I64, _I128 = ir.IntType(32), ir.IntType(64), ir.IntType(128)


class Generator(Block):
    """The state of a `np.random.Generator` in each lane."""

    state_high: U64
    state_low: U64
    increment_high: U64
    increment_low: U64
    has_spare_half: U64  # A 32-bit draw uses half of 64 bits, and keeps the rest for the next.
    spare_half: U64
    narrow_bits: U64  # What one call of `integers` with a narrow dtype has left of its last 32 bits.
    narrow_bits_left: U64


def is_generator(kind: types.Type) -> bool:
    return isinstance(kind, BlockType) and kind.layout == Generator.dtype


def write_generator(block: np.void, lane: int, generator: np.random.Generator) -> None:
    """From Python, make one lane of a `Generator` block go on from where `generator` is."""
    saved: Any = generator.bit_generator.state
    if saved["bit_generator"] != "PCG64":
        raise ValueError(f"a kernel can continue only NumPy's default generator, PCG64, not {saved['bit_generator']}")
    block["state_high"][lane], block["state_low"][lane] = divmod(saved["state"]["state"], 2**64)
    block["increment_high"][lane], block["increment_low"][lane] = divmod(saved["state"]["inc"], 2**64)
    block["has_spare_half"][lane], block["spare_half"][lane] = saved["has_uint32"], saved["uinteger"]


def read_generator(block: np.void, lane: int) -> np.random.Generator:
    """From Python, a generator that goes on from where one lane of a `Generator` block is."""
    words = {name: int(block[name][lane]) for name in Generator.dtype.names or ()}
    bits = np.random.PCG64(0)
    bits.state = {
        "bit_generator": "PCG64",
        "state": {
            "state": words["state_high"] << 64 | words["state_low"],
            "inc": words["increment_high"] << 64 | words["increment_low"],
        },
        "has_uint32": words["has_spare_half"],
        "uinteger": words["spare_half"],
    }
    return np.random.Generator(bits)


def _join(builder: Any, high: Any, low: Any) -> Any:
    return builder.or_(builder.shl(builder.zext(high, _I128), _I128(64)), builder.zext(low, _I128))


def _split(builder: Any, wide: Any) -> list[Any]:
    return [builder.trunc(builder.lshr(wide, _I128(64)), _I64), builder.trunc(wide, _I64)]


@intrinsic
def wide_product(_: Any, a: Any, b: Any) -> Any:
    """The high and low words of the product of two uint64s."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.mul(*(builder.zext(value, _I128) for value in values))
        return context.make_tuple(builder, signature.return_type, _split(builder, product))

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), emit


def _advanced(builder: Any, state: Any, increment: Any) -> Any:
    return builder.add(builder.mul(state, _I128(_MULTIPLIER)), increment)


@intrinsic
def _step(_: Any, high: Any, low: Any, increment_high: Any, increment_low: Any) -> Any:
    """The next state's two words, and the 64 random bits that it gives."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        high, low = _split(builder, _advanced(builder, _join(builder, *values[:2]), _join(builder, *values[2:])))
        folded, turn = builder.xor(high, low), builder.lshr(high, _I64(58))
        rotated = builder.trunc(builder.lshr(_join(builder, folded, folded), builder.zext(turn, _I128)), _I64)
        return context.make_tuple(builder, signature.return_type, [high, low, rotated])

    return types.UniTuple(types.uint64, 3)(*[types.uint64] * 4), emit


def _hasher(builder: Any, key: int, multiplier: int) -> Callable[[Any], Any]:
    """`SeedSequence`'s hash of 32 bits, whose key changes with every use."""

    def hashed(word: Any) -> Any:
        nonlocal key
        word = builder.xor(word, _I32(key))
        key = key * multiplier % 2**32
        return _fold(builder, builder.mul(word, _I32(key)))

    return hashed


def _fold(builder: Any, word: Any) -> Any:
    return builder.xor(word, builder.lshr(word, _I32(16)))


@intrinsic
def _first_state(_: Any, seed: Any) -> Any:
    """The words of the state and the increment of `PCG64(SeedSequence(seed))`.

    Python runs the loops, so that the hashes' keys are constants and the code has no branches.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = [builder.trunc(builder.lshr(values[0], _I64(shift)), _I32) for shift in (0, 32)]
        hashed = _hasher(builder, *_POOL_HASH)
        pool = [hashed(word) for word in (*halves, _I32(0), _I32(0))]
        for source in range(_POOL_SIZE):
            for target in range(_POOL_SIZE):
                if source != target:
                    kept = builder.mul(pool[target], _I32(_MIX[0]))
                    pool[target] = _fold(builder, builder.sub(kept, builder.mul(hashed(pool[source]), _I32(_MIX[1]))))
        hashed = _hasher(builder, *_OUTPUT_HASH)
        halves = [builder.zext(hashed(word), _I64) for word in pool * 2]
        words = [builder.or_(halves[at], builder.shl(halves[at + 1], _I64(32))) for at in range(0, len(halves), 2)]
        increment = builder.or_(builder.shl(_join(builder, *words[2:]), _I128(1)), _I128(1))
        state = _advanced(builder, builder.add(increment, _join(builder, *words[:2])), increment)
        return context.make_tuple(builder, signature.return_type, _split(builder, state) + _split(builder, increment))

    return types.UniTuple(types.uint64, 4)(types.uint64), emit


@compiled
def seed_generator(rng: Generator, seed: int) -> None:
    """Start one lane as `np.random.default_rng(seed)` starts, and so as `env.reset(seed=seed)` does."""
    rng.state_high, rng.state_low, rng.increment_high, rng.increment_low = _first_state(seed)
    rng.has_spare_half = rng.spare_half = 0


@compiled
def next_uint64(rng: Generator) -> np.uint64:
    # An increment is odd. Without that bit, a lane never seeded would give zeros, and be rejected for ever.
    rng.state_high, rng.state_low, bits = _step(
        rng.state_high, rng.state_low, rng.increment_high, rng.increment_low | _ONE
    )
    return bits


@compiled
def next_uint32(rng: Generator) -> np.uint64:
    """32 bits, in a uint64 because Numba's arithmetic would widen them anyway."""
    rng.has_spare_half ^= _ONE
    if not rng.has_spare_half:
        return rng.spare_half
    bits = next_uint64(rng)
    rng.spare_half = bits >> _HALF_WORD
    return bits & _LOW_HALF


@compiled
def next_double(rng: Generator) -> float:
    return np.int64(next_uint64(rng) >> np.uint64(11)) * 2.0**-53


# Numba has NumPy's distributions, written over these two functions. Let them accept a lane of ours.
@overload(generator_core.next_uint64)
def _lend_uint64(rng):  # type: ignore[no-untyped-def]  # Numba wants the very signature of the lambda.
    return (lambda rng: next_uint64(rng)) if is_generator(rng) else None


@overload(generator_core.next_double)
def _lend_double(rng):  # type: ignore[no-untyped-def]  # Numba wants the very signature of the lambda.
    return (lambda rng: next_double(rng)) if is_generator(rng) else None
