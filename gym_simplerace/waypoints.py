"""Drawing and awarding waypoints."""

from gym_compiled import Mask, inline, uniform
from gym_simplerace.state import FIELD_SIZE, Car, Race, squared_distance

MARGIN = 30.0
RADIUS = 20.0


@inline
def draw_waypoint(race: Race) -> None:
    """In one lane, make the next waypoint current and draw a new next one."""
    race.waypoint.x, race.waypoint.y = race.next_waypoint.x, race.next_waypoint.y
    race.next_waypoint.x = uniform(race, MARGIN, FIELD_SIZE - MARGIN)
    race.next_waypoint.y = uniform(race, MARGIN, FIELD_SIZE - MARGIN)


@inline
def award_waypoints(race: Race, both_present: Mask) -> None:
    """Give the current waypoint to a car that has reached it, and set both cars' `taken`."""
    race.a.taken = race.b.taken = 0
    for lane in _has_reached(race.a, race) | (both_present & _has_reached(race.b, race)):
        one = race[lane]
        first, second = one.a, one.b
        if one.opponent and uniform(one, 0, 1) < 0.5:
            first, second = second, first
        _offer(first, one)
        if one.opponent:
            _offer(second, one)


@inline
def _has_reached(car: Car, race: Race) -> Mask:
    return squared_distance(car, race.waypoint) <= RADIUS**2


@inline
def _offer(car: Car, race: Race) -> None:
    if _has_reached(car, race):
        car.taken = 1
        car.score += 1
        draw_waypoint(race)
