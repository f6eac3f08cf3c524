"""Random numbers for compiled operators, from one seed.

Numba can take a NumPy generator, but passing one in costs as much as a whole small generation.
"""

from typing import Any, TypeAlias

import numpy as np

from gym_compiled import inline, seed_stream
from gym_compiled import uniform as stream_uniform

Generator: TypeAlias = Any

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
