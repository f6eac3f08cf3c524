"""Observation normalisation: running moments, and the scaling that they give."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Moments: TypeAlias = NDArray[np.float64]
"""Shape (3, inputs): the count of observations, their sum, and the sum of their squares."""

CLIP = 10.0
"""Scaled inputs are limited to this many standard deviations."""


@dataclass(frozen=True, eq=False)
class Scaling:
    """An input is (observation - shift) * scale, limited to ±CLIP."""

    shift: NDArray[np.float32]
    scale: NDArray[np.float32]

    def is_like(self, other: "Scaling | None") -> bool:
        return other is not None and np.array_equal(self.shift, other.shift) and np.array_equal(self.scale, other.scale)


def scaling_from(moments: Moments, continuous: NDArray[np.bool_]) -> Scaling:
    """Standardise each continuous input that has varied.

    Any other keeps its sign and at most size 1, so that a constant can still serve as a bias.
    """
    count, total, squares = moments
    mean, mean_square = total / np.maximum(count, 1), squares / np.maximum(count, 1)
    variance = mean_square - mean * mean
    varies = continuous & (variance > 1e-12 * mean_square + 1e-30)
    spread = np.sqrt(np.where(varies, variance, np.maximum(mean_square, 1)))
    return Scaling((mean * varies).astype(np.float32), (1 / spread).astype(np.float32))
