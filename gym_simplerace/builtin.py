"""The built-in drivers as policies that read `SimpleRace-full-v0`'s observations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gym_compiled import LANES, Rows, fma, inline, where
from gym_compiled.blocks import aligned_zeros, block_at, rows_at
from gym_compiled.jit import compiled
from gym_simplerace.drivers import DRIVERS, command
from gym_simplerace.env import look_up
from gym_simplerace.full_sensors import LENGTH_UNIT, NAMES, SPEED_UNIT
from gym_simplerace.state import FIELD_SIZE, Car, Point, Race

_SPEED, _PRESENT, _HEADING = map(NAMES.index, ("speed", "other present", "heading cos"))
_WAYPOINT, _NEXT, _OTHER, _CENTRE = (NAMES.index(f"{name} ahead") for name in ("waypoint", "next", "other", "centre"))


class Driver:
    """A built-in driver, with Stable-Baselines3's `predict`."""

    predicts_batches = True
    env_id = "SimpleRace-full-v0"

    def __init__(self, name: str, *, discrete: bool = False) -> None:
        self.name, self.discrete = name, discrete
        self._number = look_up("driver", name, DRIVERS)
        self._race = aligned_zeros(1, Race.dtype)
        self._rows = aligned_zeros((len(NAMES), LANES), np.float32)

    def predict(
        self, observation: ArrayLike, state: object = None, episode_start: object = None, deterministic: bool = True
    ) -> tuple[NDArray[Any], None]:
        """The action for one observation, or the actions for a batch of them."""
        observations = np.asarray(observation, np.float32)
        if observations.ndim not in (1, 2) or observations.shape[-1] != len(NAMES):
            raise ValueError(
                f"the built-in drivers read the {len(NAMES)} values of SimpleRace-full-v0, "
                f"not an observation of shape {observations.shape}"
            )
        batch = np.array(observations, ndmin=2, order="C")
        commands = _drive(self._number, batch, self._race.view(np.uint8), self._rows)
        commands = commands.reshape(*observations.shape[:-1], 2)
        return ((commands + 1) @ (3, 1)).astype(np.int64) if self.discrete else commands, None


@compiled
def _drive(
    driver: int, observations: NDArray[np.float32], memory: NDArray[np.uint8], rows: NDArray[np.float32]
) -> NDArray[np.float32]:
    race, seen = block_at(memory.ctypes.data, Race), rows_at(rows.ctypes.data, np.float32, LANES)
    race.opponent = driver
    commands = np.empty((len(observations), 2), np.float32)
    for first in range(0, len(observations), LANES):
        lanes = min(LANES, len(observations) - first)
        for lane in range(lanes):
            for row in range(len(rows)):
                seen[row, lane] = observations[first + lane, row]
        _rebuild(race, seen)
        seen[0], seen[1] = command(race.opponent, race.a, race.b, race)
        for lane in range(lanes):
            commands[first + lane, 0], commands[first + lane, 1] = seen[0, lane], seen[1, lane]
    return commands


@inline
def _rebuild(race: Race, seen: Rows) -> None:
    """The race as the car sees it: itself at the origin, facing along x."""
    race.a.cos, race.a.vx = 1, seen[_SPEED] * SPEED_UNIT
    _locate(race.waypoint, seen, _WAYPOINT)
    _locate(race.next_waypoint, seen, _NEXT)
    _locate(race.b, seen, _OTHER)
    # An absent car counts as standing at the field's corner (0, 0).
    cos, sin, half = seen[_HEADING], seen[_HEADING + 1], FIELD_SIZE / 2
    absent = seen[_PRESENT] == 0
    race.b.x = where(absent, fma(seen[_CENTRE], LENGTH_UNIT, -half * (cos + sin)), race.b.x)
    race.b.y = where(absent, fma(seen[_CENTRE + 1], -LENGTH_UNIT, half * (sin - cos)), race.b.y)


@inline
def _locate(target: Car | Point, seen: Rows, ahead: int) -> None:
    target.x, target.y = seen[ahead] * LENGTH_UNIT, seen[ahead + 1] * -LENGTH_UNIT
