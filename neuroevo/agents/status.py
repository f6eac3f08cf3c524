"""How far a run has come."""

import math
from typing import NamedTuple


class Status(NamedTuple):
    """A row of `progress.csv`, and of an agent's `history`.

    Attributes:
        fitness: The champion's latest mean return; for a baseline, that of its last 100 episodes.
    """

    generation: int = 0
    evaluations: int = 0
    timesteps: int = 0
    seconds: float = 0.0
    fitness: float = math.nan
    test_timesteps: int = 0
    test_seconds: float = 0.0
