"""Could another reading of the memetic paper explain why its simultaneous climber did not learn?

Such a reading must stop that climber, and spare the hill-climber. Usage: simultaneous_readings.py OUT
"""

import dataclasses
import math
import sys
from dataclasses import dataclass
from typing import Literal

import neuroevo
from neuroevo.algorithms.climbers import Masked, Simultaneous, fitter, mutate_both, rescored


@dataclass(frozen=True, kw_only=True)
class Reading(Simultaneous):
    """With `flip_probability=0` it is the hill-climber under the same reading."""

    reading: Literal["champion scored once", "first fitness kept", "mask not restored"] = "champion scored once"

    def advance(self, state: Masked, search: neuroevo.Search) -> Masked:
        champion = rescored(state, search, fresh=True) if math.isnan(state.fitness) else state
        contender = mutate_both(champion, search, self)
        contender = contender.scored(search.evaluate(contender.population())[0])
        if self.reading == "mask not restored":  # As if copying a network shared its mask.
            return fitter(contender, dataclasses.replace(champion, mask=contender.mask), search, self)
        if contender.fitness < champion.fitness:
            return champion
        return contender.scored(champion.fitness) if self.reading == "first fitness kept" else contender


class Reread(neuroevo.SimultaneousClimber):
    name, algorithm_class = "reading", Reading


if __name__ == "__main__":
    neuroevo.AGENTS[Reread.name] = Reread
    env = "SimpleRace-standard-v0"
    readings = ["champion scored once", "first fitness kept", "mask not restored"]
    agents = [
        {"name": "simultaneous", "grid": {"flip_probability": [0.0, 0.05, 0.2, 0.5]}},
        {"name": "simultaneous", "settings": {"connected": 0.0}},
        {
            "name": Reread.name,
            "label": "reread",
            "grid": {"reading": readings},
        },
        {
            "name": Reread.name,
            "label": "reread hill",
            "settings": {"flip_probability": 0.0},
            "grid": {"reading": readings[:2]},
        },
    ]
    print(neuroevo.compare(env, agents, seeds=10, first_seed=1000, evaluations=4000, episodes=300, out=sys.argv[1]))
