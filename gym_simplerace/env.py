"""The race as a Gymnasium env."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gym_compiled import KernelEnv, Mirror, check_options, option_array, vector_entry_point
from gym_compiled.env import Painter
from gym_simplerace.drivers import COMBINED, DRIVERS, NOBODY, SENSIBLE
from gym_simplerace.full_sensors import FULL, MIRROR_SIGNS, NAMES
from gym_simplerace.kernels import CAR_FIELDS, GRID, SCENARIOS, SETUP, race_kernel
from gym_simplerace.sensors import EXTENDED, STANDARD

SENSORS = {"standard": STANDARD, "extended": EXTENDED, "full": FULL}
OPPONENTS = {
    "competition": (NOBODY, SENSIBLE, COMBINED),
    "none": (NOBODY,) * SCENARIOS,
    **{name: (driver,) * SCENARIOS for name, driver in DRIVERS.items()},
}


class SimpleRaceEnv(KernelEnv):
    """Drive through more waypoints than the other car, by the CEC 2007 competition's rules.

    ## Actions
    `Box(-1, 1, (2,))`: drive, then steer. Each counts as -1 (reverse, left) below -0.3, as +1
    (forward, right) above 0.3, and as 0 between. With `discrete=True`, `Discrete(9)`: the number
    3 (drive + 1) + (steer + 1).

    ## Observations
    `standard` has 8 values, `extended` 17 and `full` 42, named in `observation_names`.

    ## Rewards
    1 for a waypoint taken in this step.

    ## Start
    At rest at (200, 180), facing right; the other car at (200, 220), facing left. `reset` takes the
    options `cars`, one or two rows of [x, y, vx, vy, heading, spin, hit], and `waypoints`, the
    current and next [x, y]. One row means driving alone. Two need an opponent: where the
    competition's turn would be to drive alone, `sensible` drives.

    ## End
    The race never terminates. The registered ids truncate it after 1,000 steps.

    ## Arguments
    - `opponent`: "none", "greedy", "sensible", "combined", or "competition", which picks none,
      sensible or combined by seed mod 3 and cycles on through unseeded resets.
    - `discrete`: see Actions.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 25}  # noqa: RUF012

    def __init__(
        self,
        sensors: str = "standard",
        opponent: str | None = "competition",
        discrete: bool = False,
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(discrete, bool | np.bool_):
            raise ValueError(f"discrete must be True or False, not {discrete!r}")
        self._sensors = sensors
        inputs = look_up("sensors", sensors, SENSORS)
        self.opponent = "none" if opponent is None else opponent
        look_up("opponent", self.opponent, OPPONENTS)
        self.observation_names = tuple(sensor.name for sensor in inputs)
        self.action_names = COMMAND_NAMES if discrete else ("drive", "steer")
        if sensors == "full" and not discrete:
            pivot = NAMES.index("waypoint left")
            self.mirror = Mirror(observation_signs=MIRROR_SIGNS, action_signs=(1, -1), pivot=pivot)
        bounds = np.array([sensor.bound for sensor in inputs], np.float32)
        actions = spaces.Discrete(len(COMMAND_NAMES)) if discrete else spaces.Box(-1, 1, (2,))
        super().__init__(race_kernel(sensors, discrete), spaces.Box(-bounds, bounds), actions, render_mode)

    def setup(self, options: Mapping[str, Any]) -> NDArray[np.void]:
        check_options(options, ("cars", "waypoints"))
        opponents = look_up("opponent", self.opponent, OPPONENTS)
        cars: Any = GRID
        if "cars" in options:
            cars = option_array(options, "cars", (1, len(CAR_FIELDS)), (2, len(CAR_FIELDS)))
            if len(cars) == 2 and not any(opponents):
                raise ValueError("option 'cars' places two cars, but the opponent is 'none'")
            opponents = [(each or SENSIBLE) if len(cars) == 2 else NOBODY for each in opponents]
        given = "waypoints" in options
        waypoints = option_array(options, "waypoints", (2, 2)) if given else 0
        return np.array((opponents, _placing(cars[0]), _placing(cars[-1]), given, waypoints), SETUP)

    def painter(self) -> Painter:
        from gym_simplerace.drawing import RacePainter  # pygame is slow to import.

        return RacePainter()

    def action_for_keys(self, right: int, up: int) -> Any:
        """The action of a person at the arrow keys. Each argument is -1, 0 or 1."""
        if isinstance(self.action_space, spaces.Discrete):
            return 3 * (up + 1) + right + 1
        return np.array([up, right], np.float32)

    def built_in_policies(self) -> dict[str, Any]:
        """The drivers, by name, for this env's actions."""
        from gym_simplerace import driver

        return {name: driver(name, discrete=isinstance(self.action_space, spaces.Discrete)) for name in DRIVERS}

    def against(self, rival: Any) -> gym.Env[Any, Any]:
        """This race, with anything that has `predict` for its spaces in the other car."""
        from gym_simplerace.duel import AgainstRival

        return AgainstRival(self._sensors, isinstance(self.action_space, spaces.Discrete), self.render_mode, rival)

    @property
    def cars(self) -> NDArray[np.float64]:
        """A row [x, y, vx, vy, heading, spin, hit] for each car in the race, the agent's first."""
        return np.array([[car[name] for name in CAR_FIELDS] for car in self._cars()], np.float64)

    @property
    def scores(self) -> NDArray[np.int64]:
        """The waypoints that each car has taken."""
        return np.array([car["score"] for car in self._cars()], np.int64)

    @property
    def waypoints(self) -> NDArray[np.float64]:
        """[x, y] of the current waypoint and of the next."""
        race = self.fields()
        return np.array([[race[name][axis] for axis in "xy"] for name in ("waypoint", "next_waypoint")], np.float64)

    def _cars(self) -> list[dict[str, Any]]:
        race = self.fields()
        return [race["a"], race["b"]] if race["opponent"] != NOBODY else [race["a"]]


COMMAND_NAMES = tuple(
    f"{drive} {steer}" for drive in ("reverse", "coast", "forward") for steer in ("left", "straight", "right")
)

make_vector_env = vector_entry_point(SimpleRaceEnv)


def look_up(argument: str, name: object, choices: Mapping[str, Any]) -> Any:
    if not isinstance(name, str) or name not in choices:
        raise ValueError(f"unknown {argument} {name!r}; choose from {', '.join(choices)}")
    return choices[name]


def _placing(car: Sequence[float]) -> tuple[float, ...]:
    x, y, vx, vy, heading, spin, hit = car
    return (x, y, vx, vy, math.remainder(heading, math.tau), spin, hit, math.cos(heading), math.sin(heading))
