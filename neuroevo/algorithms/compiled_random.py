"""Random numbers for compiled operators, from one seed.

Numba can take a NumPy generator, but passing one in costs as much as a whole small generation.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled import LANES, as_float32, as_float64, inline, log, seed_stream, sincos, sqrt
from gym_compiled import uniform as stream_uniform
from gym_compiled.blocks import rows_at
from gym_compiled.jit import compiled
from gym_compiled.streams import GOLDEN_GAMMA, mix

type Generator = Any

_STATE = np.dtype([("stream", np.uint64)])


@inline
def seeded_generator(seed: int) -> Generator:
    rng = np.zeros(1, _STATE)
    seed_stream(rng[0], seed, 0)
    return rng


@inline
def bernoulli(rng: Generator, probability: float) -> bool:
    return stream_uniform(rng[0], 0, 1) < probability


@inline
def uniform(rng: Generator, low: float, high: float) -> float:
    return stream_uniform(rng[0], low, high)


@inline
def randrange(rng: Generator, count: int) -> int:
    """A whole number from 0 to count - 1."""
    return int(stream_uniform(rng[0], 0, count))


def standard_normal(seed: int, shape: tuple[int, int], first_row: int = 0) -> NDArray[np.float32]:
    """Rows of the seed's endless table of this width. Any row can be drawn without those before it.

    Several times as fast as NumPy's, which on a compiled env can take longer than the episodes.
    """
    blocks_before, start = divmod(first_row * shape[1], 2 * LANES)
    end = start + shape[0] * shape[1]
    numbers = np.empty(math.ceil(end / (2 * LANES)) * 2 * LANES, np.float32)
    _fill_with_normals(seed, blocks_before * LANES, numbers)
    return numbers[start:end].reshape(shape)


@compiled
def _fill_with_normals(seed: int, draws_before: int, numbers: NDArray[np.float32]) -> None:
    """By Box and Muller's method: two numbers from each 64 random bits."""
    stream, halves = seeded_generator(seed)[0].stream, np.empty((2, LANES), np.int32)
    stream += np.uint64(draws_before) * GOLDEN_GAMMA
    normals, bits = rows_at(numbers.ctypes.data, np.float32, LANES), rows_at(halves.ctypes.data, np.int32, LANES)
    for row in range(0, len(numbers) // LANES, 2):
        for lane in range(LANES):
            stream += GOLDEN_GAMMA
            drawn = mix(stream)
            halves[0, lane], halves[1, lane] = drawn >> np.uint64(33), drawn & np.uint64(2**31 - 1)
        radius = sqrt(as_float32(-2 * log((as_float64(bits[0]) + 0.5) * 2.0**-31)))
        sine, cosine = sincos(as_float32(bits[1]) * (math.tau * 2.0**-31))
        normals[row], normals[row + 1] = radius * sine, radius * cosine
