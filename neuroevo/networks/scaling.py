"""Observation normalisation: running moments, and the scaling that they give."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gym_compiled.jit import compiled

type Moments = NDArray[np.float64]
"""Shape (3, inputs): the count of observations, their sum, and the sum of their squares."""

CLIP = 10.0
"""Scaled inputs are limited to this many standard deviations."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """An input is (observation - shift) * scale, limited to ±CLIP."""

    shift: NDArray[np.float32]
    scale: NDArray[np.float32]

    def is_like(self, other: Scaling | None) -> bool:
        return other is not None and self.as_bytes() == other.as_bytes()

    def as_bytes(self) -> bytes:
        return self.shift.tobytes() + self.scale.tobytes()


def scaling_from(moments: Moments, continuous: NDArray[np.bool_]) -> Scaling:
    """Standardise each continuous input that has varied.

    Any other keeps its sign and at most size 1, so that a constant can still serve as a bias.
    """
    shift, scale = np.empty((2, len(continuous)), np.float32)
    _standardise(moments, continuous, shift, scale)
    return Scaling(shift, scale)


@compiled
def _standardise(
    moments: Moments, continuous: NDArray[np.bool_], shift: NDArray[np.float32], scale: NDArray[np.float32]
) -> None:
    for index in range(len(continuous)):
        count = max(moments[0, index], 1)
        mean, mean_square = moments[1, index] / count, moments[2, index] / count
        variance = mean_square - mean * mean
        varies = continuous[index] and variance > 1e-12 * mean_square + 1e-30
        shift[index], scale[index] = mean * varies, 1 / math.sqrt(variance if varies else max(mean_square, 1))
