"""An evolved run after a whole generation: all that is needed to go on with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neuroevo.agents.files import Counter, Seconds, damaged
from neuroevo.agents.target import Evidence
from neuroevo.algorithms.integrity import check_array, require
from neuroevo.algorithms.search import Champion
from neuroevo.networks.interface import Interface
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.seeds import Seeds


@dataclass(eq=False, kw_only=True, slots=True)
class Progress:
    """Once it is the agent's, it is replaced in one assignment and never changed.

    Attributes:
        state: The algorithm's.
        scaling: That under which the champion was scored.
        moments: Of all observations so far, for the next generation's scaling.
        kept: An earlier champion, if new statistics have left the algorithm's own with a lower fitness.
        tested: A digest of the last policy that took the success tests.
        winner: The network that passed them.
        evidence: That the champion has reached a target return.
    """

    state: Any
    rng: dict[str, Any]
    seeds: Seeds
    scaling: Scaling | None
    moments: NDArray[np.float64]
    generation: Counter = 0
    evaluations: Counter = 0
    timesteps: Counter = 0
    seeds_used: Counter = 0
    seconds: Seconds = 0.0
    test_timesteps: Counter = 0
    test_seconds: Seconds = 0.0
    kept: Champion | None = None
    tested: str = ""
    winner: Champion | None = None
    evidence: Evidence = Evidence()

    @property
    def champion(self) -> Champion:
        return self.winner or self.kept or self.state.champion

    def check(self, interface: Interface, normalise: bool) -> None:
        """For one from a file."""
        check_array("moments", self.moments, (3, interface.inputs * normalise), np.float64)
        require(np.isfinite(self.moments).all() and (self.moments[::2] >= 0).all(), "its moments are impossible")
        for array in (self.scaling.shift, self.scaling.scale) if self.scaling else ():
            check_array("scaling", array, (interface.inputs,), np.float32)
            require(np.isfinite(array).all(), "its scaling is not finite")
        seeds = self.seeds
        require(0 <= seeds.offset < seeds.span <= 2**61 and 2**30 <= seeds.first <= 2**31, "its seeds are impossible")
        try:
            np.random.PCG64(0).state = self.rng  # type: ignore[assignment]
        except (TypeError, ValueError, LookupError, OverflowError) as error:
            raise damaged(f"its random generator is impossible ({error})") from None
