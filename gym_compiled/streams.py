"""Random numbers for kernels: one SplitMix64 stream per lane, in a `U64` field named `stream`.

The whole state is a 64-bit counter, so an episode depends on its seed alone, whichever lane, thread
or process plays it.
"""

from typing import Any

import numpy as np

from gym_compiled.jit import inline

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


@inline
def mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * _MIX_1
    bits = (bits ^ (bits >> np.uint64(27))) * _MIX_2
    return bits ^ (bits >> np.uint64(31))


@inline
def seed_stream(lane: Any, seed: int, episode: int) -> None:
    """Start `lane.stream` for the `episode`-th episode after a reset with `seed`."""
    lane.stream = mix(mix(np.uint64(seed) + GOLDEN_GAMMA) + np.uint64(episode))


@inline
def uniform(lane: Any, low: float, high: float) -> float:
    """The next number of `lane.stream`, uniform in [low, high)."""
    lane.stream += GOLDEN_GAMMA
    return low + (high - low) * (np.int64(mix(lane.stream) >> np.uint64(11)) * 2.0**-53)
