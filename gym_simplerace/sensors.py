"""The paper's two sets of inputs."""

import math
from typing import NamedTuple

from gym_compiled import Lanes, Rows, atan2, hypot, inline, where
from gym_simplerace.drivers import NOBODY
from gym_simplerace.state import DISTANCE_UNIT, Car, Point, Race, forward_speed, seen_from

# Gymnasium wants finite bounds, and the field has no walls. These hold for 300,000 steps.
MAX_SPEED = 30.0
MAX_SPIN = 1e3
MAX_COORDINATE = 1e7
MAX_DISTANCE = 3 * MAX_COORDINATE


class Sensor(NamedTuple):
    name: str
    bound: float  # On its magnitude.


def _bearing_sensors(target: str) -> tuple[Sensor, Sensor]:
    return Sensor(f"{target} angle", math.pi), Sensor(f"{target} distance", MAX_DISTANCE / DISTANCE_UNIT)


STANDARD = (
    Sensor("constant", 1.0),
    Sensor("speed", MAX_SPEED),
    *_bearing_sensors("waypoint"),
    *_bearing_sensors("next waypoint"),
    *_bearing_sensors("other car"),
)
EXTENDED = (
    *STANDARD,
    Sensor("heading", math.pi),
    Sensor("spin", MAX_SPIN),
    Sensor("other car speed", MAX_SPEED),
    *(Sensor(f"{owner} {axis}", MAX_COORDINATE) for owner in ("own", "other car", "waypoint") for axis in "xy"),
)


@inline
def _bearing(car: Car, target: Car | Point) -> tuple[Lanes, Lanes]:
    """The angle to the target, positive on the left, and its distance."""
    ahead, left = seen_from(car, target)
    return atan2(left, ahead), hypot(ahead, left) * (1 / DISTANCE_UNIT)


@inline
def sense_standard(race: Race, car: Car, other: Car, out: Rows) -> None:
    alone = race.opponent == NOBODY
    out[0] = 1
    out[1] = forward_speed(car)
    out[2], out[3] = _bearing(car, race.waypoint)
    out[4], out[5] = _bearing(car, race.next_waypoint)
    angle, distance = _bearing(car, other)
    out[6], out[7] = where(alone, 0, angle), where(alone, 1, distance)


@inline
def sense_extended(race: Race, car: Car, other: Car, out: Rows) -> None:
    sense_standard(race, car, other, out)
    out[8], out[9] = car.heading, car.spin
    out[10] = forward_speed(other)
    out[11], out[12] = car.x, car.y
    out[13], out[14] = other.x, other.y
    out[15], out[16] = race.waypoint.x, race.waypoint.y
