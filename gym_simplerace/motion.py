"""How a car moves in one step."""

import math

from gym_compiled import Lanes, clamp, fma, inline, minimum, sincos, where, wrap_angle
from gym_simplerace.state import Car, forward_speed, in_car_frame

MASS = 10.0
DRAG = 0.2  # Force per unit of speed.
FORWARD_FORCE = 4.0
REVERSE_FORCE = 2.0
TURNING_RADIUS = 25.0
STEERING_RESPONSE = 0.5  # The share of the wanted change of spin that one step brings.
MAX_SPIN_DEMAND = 0.2
MAX_GRIP = 2.0  # Sideways force.
GRIP_SLOPE = math.tan(math.pi / 16)  # The tyres resist slip angles above π/16.
NEGLIGIBLE_SPIN = 1e-12  # Spin halves every step, and denormal floats are slow.


@inline
def move(car: Car, drive: Lanes, steer: Lanes) -> None:
    """Apply a command. `drive` is -1 (reverse), 0 or 1; `steer` is -1 (left), 0 or 1."""
    speed = car.speed_before = forward_speed(car)
    thrust = drive * where(drive > 0, FORWARD_FORCE, REVERSE_FORCE)
    force_x = fma(thrust, car.cos, -DRAG * car.vx)
    force_y = fma(thrust, car.sin, -DRAG * car.vy)

    demand = fma(steer, speed * (1 / TURNING_RADIUS), -car.spin)
    spin = fma(STEERING_RESPONSE, clamp(demand, -MAX_SPIN_DEMAND, MAX_SPIN_DEMAND), car.spin)
    heading = car.heading + spin
    car.sin, car.cos = sincos(heading)
    car.heading = wrap_angle(heading)
    car.spin = where(abs(spin) < NEGLIGIBLE_SPIN, 0, spin)

    grip = _grip_to_left(car, speed)
    car.vx = fma(fma(grip, car.sin, force_x), 1 / MASS, car.vx)
    car.vy = fma(fma(grip, -car.cos, force_y), 1 / MASS, car.vy)
    car.x += car.vx
    car.y += car.vy


@inline
def _grip_to_left(car: Car, speed: Lanes) -> Lanes:
    """The tyres' force against slip. In reverse it has no cap, as in the original simulator."""
    ahead, left = in_car_frame(car, car.vx, car.vy)
    rolling = where(speed < 0, -ahead, ahead)
    strength = abs(minimum(speed, MAX_GRIP))
    return where(abs(left) > GRIP_SLOPE * rolling, where(left > 0, -strength, strength), 0)
