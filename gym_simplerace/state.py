"""What a race consists of. Units are pixels, steps and radians; y points down."""

from gym_compiled import F32, I32, U64, Block, Flag, Lanes, fma, inline

FIELD_SIZE = 400.0
DISTANCE_UNIT = 565.0  # The field's diagonal, as the competition's sensors rounded it.


class Point(Block):
    x: F32
    y: F32


class Car(Block):
    x: F32
    y: F32
    vx: F32
    vy: F32
    heading: F32
    spin: F32
    cos: F32  # Of the heading, kept because motion, sensors and drivers all need them.
    sin: F32
    speed_before: F32  # The forward speed at the start of the last step.
    hit: Flag  # It collided in the last step.
    taken: F32  # Waypoints taken in the last step.
    score: F32


class Race(Block):
    a: Car  # The agent's.
    b: Car  # All zero when absent.
    waypoint: Point
    next_waypoint: Point
    opponent: I32  # Who drives car B: a number from `drivers`.
    stream: U64


@inline
def in_car_frame(car: Car, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """The parts of the vector (x, y) that point ahead of the car and to its left."""
    return fma(x, car.cos, y * car.sin), fma(x, car.sin, -(y * car.cos))


@inline
def seen_from(car: Car, target: Car | Point) -> tuple[Lanes, Lanes]:
    """How far the target is ahead of the car and to its left."""
    return in_car_frame(car, target.x - car.x, target.y - car.y)


@inline
def forward_speed(car: Car) -> Lanes:
    return fma(car.vx, car.cos, car.vy * car.sin)


@inline
def squared_distance(one: Car | Point, other: Car | Point) -> Lanes:
    """For all lanes or for one, by the same arithmetic."""
    dx, dy = one.x - other.x, one.y - other.y
    return dx * dx + dy * dy
