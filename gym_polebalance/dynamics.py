"""Two poles on a cart (Wieland, 1991), in SI units and float64: the short pole amplifies error."""

from typing import NamedTuple

from gym_compiled import F64, Block, Lanes, Mask, fma, inline, sincos, where

GRAVITY = -9.8
CART_MASS = 1.0
CART_FRICTION = 5e-4
HINGE_FRICTION = 2e-6
LONG_HALF_LENGTH, LONG_MASS = 0.5, 0.1
SHORT_HALF_LENGTH, SHORT_MASS = 0.05, 0.01
MAX_FORCE = 10.0
TIME_STEP = 0.01
STEPS_PER_ACTION = 2

TRACK_LIMIT = 2.4
ANGLE_LIMIT = 0.628329

STATE_FIELDS = ("x", "x_dot", "theta1", "theta1_dot", "theta2", "theta2_dot")


class Pole(NamedTuple):
    """A pole's mass m and half length l, in the combinations that the equations use."""

    mass: Lanes
    moment: Lanes  # m l
    drag: Lanes  # μp / (m l)
    agility: Lanes  # -3 / (4 l)


def pole(half_length: float, mass: float) -> Pole:
    return Pole(mass, mass * half_length, HINGE_FRICTION / (mass * half_length), -0.75 / half_length)


LONG_POLE = pole(LONG_HALF_LENGTH, LONG_MASS)


class ShortPole(Block):
    mass: F64
    moment: F64
    drag: F64
    agility: F64


class Cart(Block):
    x: F64
    x_dot: F64
    theta1: F64
    theta1_dot: F64
    theta2: F64
    theta2_dot: F64
    short_pole: ShortPole


class Triple(NamedTuple):
    """A position, velocity or acceleration of the cart and of each pole."""

    cart: Lanes
    long: Lanes
    short: Lanes


@inline
def _plus(base: Triple, factor: float, change: Triple) -> Triple:
    return Triple(
        fma(factor, change.cart, base.cart), fma(factor, change.long, base.long), fma(factor, change.short, base.short)
    )


@inline
def _effect(pole: Pole | ShortPole, angle: Lanes, spin: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """A pole's force on the cart and its effective mass; then its a and cos θ."""
    sin, cos = sincos(angle)
    a, leverage = fma(pole.drag, spin, GRAVITY * sin), 0.75 * pole.mass * cos
    return fma(pole.moment * spin * spin, sin, leverage * a), fma(-leverage, cos, pole.mass), a, cos


@inline
def _acceleration(short_pole: ShortPole, position: Triple, velocity: Triple, force: Lanes) -> Triple:
    force1, mass1, a1, cos1 = _effect(LONG_POLE, position.long, velocity.long)
    force2, mass2, a2, cos2 = _effect(short_pole, position.short, velocity.short)
    force = where(velocity.cart > 0, force - CART_FRICTION, where(velocity.cart < 0, force + CART_FRICTION, force))
    cart = (force + force1 + force2) / (CART_MASS + mass1 + mass2)
    return Triple(cart, LONG_POLE.agility * fma(cart, cos1, a1), short_pole.agility * fma(cart, cos2, a2))


# Classical Runge-Kutta: each stage's share of the result, and how far ahead the next one looks.
_STAGES = tuple(
    (share * TIME_STEP, reach * TIME_STEP) for share, reach in ((1 / 6, 0.5), (1 / 3, 0.5), (1 / 3, 1.0), (1 / 6, 0.0))
)


@inline
def push(cart: Cart, force: Lanes) -> None:
    """Hold a force, in newtons, for one action's time."""
    position = Triple(cart.x, cart.theta1, cart.theta2)
    velocity = Triple(cart.x_dot, cart.theta1_dot, cart.theta2_dot)
    for _ in range(STEPS_PER_ACTION):
        start, start_velocity = probe, probe_velocity = position, velocity
        for share, reach in _STAGES:
            acceleration = _acceleration(cart.short_pole, probe, probe_velocity, force)
            position, velocity = (_plus(position, share, probe_velocity), _plus(velocity, share, acceleration))
            probe, probe_velocity = (_plus(start, reach, probe_velocity), _plus(start_velocity, reach, acceleration))
    cart.x, cart.theta1, cart.theta2 = position
    cart.x_dot, cart.theta1_dot, cart.theta2_dot = velocity


@inline
def is_within_limits(cart: Cart) -> Mask:
    return (abs(cart.x) <= TRACK_LIMIT) & (abs(cart.theta1) <= ANGLE_LIMIT) & (abs(cart.theta2) <= ANGLE_LIMIT)
