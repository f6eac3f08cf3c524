"""All that the competition's entries could read, in the car's frame and scaled to about ±1.

Each value is a closed-form function of the present state: nothing is simulated ahead. Values about
the other car are 0 when it is absent, except its distances, which then read as far away.
"""

import math

from gym_compiled import Lanes, Rows, atan2, clamp, fma, hypot, inline, maximum, sqrt, where
from gym_simplerace.drivers import NOBODY
from gym_simplerace.sensors import MAX_DISTANCE, Sensor
from gym_simplerace.state import FIELD_SIZE, Car, Race, in_car_frame, seen_from, squared_distance

LENGTH_UNIT = FIELD_SIZE / 2
SPEED_UNIT = 5.0
SPIN_UNIT = 0.2
FAR_AWAY = 2 * LENGTH_UNIT
BRAKING = 0.3  # Pixels per step², from reverse thrust and drag at a typical speed.
CLOSE = 40.0  # Pixels: the scale of the inputs that resolve small distances.

# A name that ends in one of these changes sign when the race is mirrored.
_ODD = ("left", "spin", "angle", "sin")
NAMES = (
    "speed", "slip left", "spin",
    "waypoint ahead", "waypoint left", "waypoint angle", "waypoint cos", "waypoint sin",
    "waypoint closeness", "closing speed", "drift left", "braking room",
    "next ahead", "next left", "next cos", "next sin", "next closeness", "next closing speed",
    "leg length", "turn cos", "turn sin",
    "other present", "other ahead", "other left", "other closeness",
    "other velocity ahead", "other velocity left", "other heading cos", "other heading sin", "other spin",
    "other to waypoint", "other closing speed", "other aim", "other to next", "lead",
    "centre ahead", "centre left", "heading cos", "heading sin",
    "scored", "other scored", "collided",
)  # fmt: skip
FULL = tuple(Sensor(name, MAX_DISTANCE / LENGTH_UNIT) for name in NAMES)
MIRROR_SIGNS = tuple(-1 if name.endswith(_ODD) else 1 for name in NAMES)


@inline
def _polar(ahead: Lanes, left: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """A vector's length, and the cosine and sine of its angle."""
    length = hypot(ahead, left)
    inverse = 1 / maximum(length, 1e-3)
    return length, ahead * inverse, left * inverse


@inline
def _closeness(distance: Lanes) -> Lanes:
    return 2 * CLOSE / (CLOSE + distance)


@inline
def sense_full(race: Race, car: Car, other: Car, out: Rows) -> None:
    per_length, per_speed = 1 / LENGTH_UNIT, 1 / SPEED_UNIT
    speed, slip = in_car_frame(car, car.vx, car.vy)
    out[0], out[1], out[2] = speed * per_speed, slip * per_speed, car.spin * (1 / SPIN_UNIT)

    ahead, left = seen_from(car, race.waypoint)
    distance, cos, sin = _polar(ahead, left)
    closing = fma(speed, cos, slip * sin)
    out[3], out[4] = ahead * per_length, left * per_length
    out[5], out[6], out[7] = atan2(left, ahead) * (2 / math.pi), cos, sin
    out[8], out[9] = _closeness(distance), closing * per_speed
    out[10] = fma(slip, cos, -speed * sin) * per_speed
    out[11] = fma(closing * abs(closing), -0.5 / BRAKING, distance) * per_length

    next_ahead, next_left = seen_from(car, race.next_waypoint)
    next_distance, next_cos, next_sin = _polar(next_ahead, next_left)
    out[12], out[13] = next_ahead * per_length, next_left * per_length
    out[14], out[15], out[16] = next_cos, next_sin, _closeness(next_distance)
    out[17] = fma(speed, next_cos, slip * next_sin) * per_speed
    leg, leg_cos, leg_sin = _polar(next_ahead - ahead, next_left - left)
    out[18] = leg * per_length
    out[19], out[20] = fma(leg_cos, cos, leg_sin * sin), fma(leg_sin, cos, -leg_cos * sin)

    present = race.opponent != NOBODY
    shown = where(present, 1, 0)
    other_ahead, other_left = seen_from(car, other)
    out[21] = shown
    out[22], out[23] = shown * other_ahead * per_length, shown * other_left * per_length
    out[24] = shown * _closeness(hypot(other_ahead, other_left))
    out[25], out[26] = in_car_frame(car, other.vx * per_speed, other.vy * per_speed)
    out[27], out[28] = in_car_frame(car, shown * other.cos, shown * other.sin)
    out[29] = other.spin * (1 / SPIN_UNIT)

    gap, toward_x, toward_y = _polar(race.waypoint.x - other.x, race.waypoint.y - other.y)
    out[30] = where(present, gap, FAR_AWAY) * per_length
    out[31] = fma(other.vx, toward_x, other.vy * toward_y) * per_speed
    out[32] = shown * fma(other.cos, toward_x, other.sin * toward_y)
    out[33] = where(present, sqrt(squared_distance(other, race.next_waypoint)), FAR_AWAY) * per_length
    out[34] = where(present, clamp((gap - distance) * (1 / CLOSE), -1, 1), 1)

    centre = FIELD_SIZE / 2
    out[35], out[36] = in_car_frame(car, (centre - car.x) * per_length, (centre - car.y) * per_length)
    out[37], out[38] = car.cos, car.sin
    out[39], out[40], out[41] = car.taken, other.taken, car.hit
