"""The competition's built-in drivers."""

import math

from gym_compiled import Lanes, inline, where
from gym_simplerace.state import DISTANCE_UNIT, Car, Race, forward_speed, seen_from, squared_distance

NOBODY, GREEDY, SENSIBLE, COMBINED = range(4)
DRIVERS = {"greedy": GREEDY, "sensible": SENSIBLE, "combined": COMBINED}

CRUISING_SPEED = 7.0
# Waiting for the next waypoint, `combined` keeps to each speed when nearer than its distance.
WAITING_SPEEDS = ((0.2 * DISTANCE_UNIT, 3.0), (0.1 * DISTANCE_UNIT, 1.0), (0.04 * DISTANCE_UNIT, 0.0))


@inline
def command(driver: Lanes, car: Car, other: Car, race: Race) -> tuple[Lanes, Lanes]:
    """What each lane's driver does with `car`: drive and steer, each -1, 0 or 1."""
    beaten = squared_distance(other, race.waypoint) < squared_distance(car, race.waypoint)
    waits = (driver == COMBINED) & beaten

    limit = where(driver == GREEDY, math.inf, CRUISING_SPEED)
    to_next = squared_distance(car, race.next_waypoint)
    for distance, waiting_speed in WAITING_SPEEDS:
        limit = where(waits & (to_next < distance**2), waiting_speed, limit)
    speed = forward_speed(car)
    drive = where(speed > 2 * limit, -1, where(speed > limit, 0, 1))

    left = where(waits, seen_from(car, race.next_waypoint)[1], seen_from(car, race.waypoint)[1])
    return where(driver == NOBODY, 0, drive), where(left > 0, -1, 1)
