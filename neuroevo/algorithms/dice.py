"""Random numbers for compiled operators, from one seed.

Numba can take a NumPy generator, but passing one in costs as much as a whole small generation.
"""

from typing import Any, TypeAlias

import numpy as np

from gym_compiled import inline, seed_stream, uniform

Dice: TypeAlias = Any

_DICE = np.dtype([("stream", np.uint64)])


@inline
def dice_from(seed: int) -> Dice:
    holder = np.zeros(1, _DICE)
    seed_stream(holder[0], seed, 0)
    return holder


@inline
def chance(dice: Dice, probability: float) -> bool:
    return uniform(dice[0], 0, 1) < probability


@inline
def between(dice: Dice, low: float, high: float) -> float:
    return uniform(dice[0], low, high)


@inline
def below(dice: Dice, count: int) -> int:
    """A whole number from 0 to count - 1."""
    return int(uniform(dice[0], 0, count))
