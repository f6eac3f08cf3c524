"""Collisions between the two cars, on whole-pixel corners as in the original simulator."""

import math

from gym_compiled import Mask, helper, inline
from gym_simplerace.state import Car, Race, squared_distance

HALF_LENGTH = 10.0
HALF_WIDTH = 5.0
KICK_PER_SPEED = 1 / 20

# Truncation never enlarges a car, but it moves each by up to √2 pixels.
REACH = 2 * math.hypot(HALF_LENGTH, HALF_WIDTH) + 2 * math.sqrt(2)

type Corner = tuple[int, int]
type Corners = tuple[Corner, Corner, Corner, Corner]


@inline
def collide(race: Race, both_present: Mask) -> None:
    """Resolve any collision, and set both cars' `hit`."""
    a, b = race.a, race.b
    near = both_present & (squared_distance(a, b) < REACH**2)
    a.hit &= near
    b.hit &= near
    for lane in near:
        _resolve(a[lane], b[lane])


@helper
def _resolve(a: Car, b: Car) -> None:
    a_corners, b_corners = _corners(a), _corners(b)
    a_count, (ax, ay) = _first_inside(a_corners, b_corners)
    b_count, (bx, by) = _first_inside(b_corners, a_corners)
    contacts = a_count + b_count
    if contacts:
        a.vx, a.vy, b.vx, b.vy = b.vx, b.vy, a.vx, a.vy
        for car in (a, b):
            _bounce(car, (ax + bx) / contacts, (ay + by) / contacts)
    a.hit = b.hit = contacts > 0


@inline
def _corners(car: Car) -> Corners:
    x, y = int(car.x), int(car.y)
    nose_x, nose_y = int(HALF_LENGTH * car.cos), int(HALF_LENGTH * car.sin)
    side_x, side_y = int(HALF_WIDTH * car.sin), -int(HALF_WIDTH * car.cos)
    return (
        (x + nose_x + side_x, y + nose_y + side_y),
        (x + nose_x - side_x, y + nose_y - side_y),
        (x - nose_x - side_x, y - nose_y - side_y),
        (x - nose_x + side_x, y - nose_y + side_y),
    )


@inline
def _first_inside(corners: Corners, outline: Corners) -> tuple[int, Corner]:
    """1 and the first corner inside the outline, or 0 and (0, 0)."""
    for corner in corners:
        if _is_inside(corner, outline):
            return 1, corner
    return 0, (0, 0)


@inline
def _is_inside(point: Corner, outline: Corners) -> bool:
    """The even-odd rule, with a ray toward +x."""
    x, y = point
    inside = False
    x0, y0 = outline[3]
    for x1, y1 in outline:
        spans = (y0 <= y) != (y1 <= y)
        is_left = ((y - y0) * (x1 - x0) - (x - x0) * (y1 - y0)) * (y1 - y0) > 0
        inside ^= spans & is_left
        x0, y0 = x1, y1
    return inside


@inline
def _bounce(car: Car, contact_x: float, contact_y: float) -> None:
    """Push a car one pixel from the contact and, unless it was touching already, spin it."""
    dx, dy = car.x - contact_x, car.y - contact_y
    distance = math.sqrt(dx * dx + dy * dy)
    car.x += dx / distance if distance else 1.0
    car.y += dy / distance if distance else 0.0
    if car.hit:
        return
    kick = KICK_PER_SPEED * (math.sqrt(car.vx * car.vx + car.vy * car.vy) + car.speed_before)
    nearest, least = 0, math.inf
    for index, (x, y) in enumerate(_corners(car)):
        gap = int(math.sqrt((x - contact_x) ** 2 + (y - contact_y) ** 2))
        if gap < least:
            nearest, least = index, gap
    car.spin += kick if nearest % 2 else -kick
