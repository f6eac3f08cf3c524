"""The three pole tasks as kernels."""

from typing import Annotated

import numpy as np

from gym_compiled import (
    F64,
    LANES,
    U64,
    Block,
    Kernel,
    Mask,
    Outcome,
    Record,
    Rows,
    clamp,
    inline,
    maximum,
    seed_stream,
    uniform,
    where,
)
from gym_polebalance.dynamics import MAX_FORCE, Cart, Pole, is_within_limits, push

POSITION_UNIT, ANGLE_UNIT, SPEED_UNIT = 4.8, 0.52, 2.0

# Gruau's fitness.
SCORED_STEPS = 1000
WINDOW = 100
SURVIVAL_WEIGHT, CALM_WEIGHT = 0.1, 0.9 * 0.75
LEAST_WOBBLE = 1e-12  # A cart that starts and stays exactly at rest would score infinity.

SETUP = np.dtype(
    [
        ("short_pole", [(name, np.float64) for name in Pole._fields]),
        ("state", np.float64, 6),
        ("scatter", np.float64, 4),  # The first four start uniformly within this of `state`.
    ]
)


class Balance(Block):
    cart: Cart
    stream: U64


class Damping(Block):
    cart: Cart
    stream: U64
    steps: F64  # Those that ended within limits, up to SCORED_STEPS.
    fitness: F64  # Had the episode ended now.
    wobble: F64  # The sum of the lane's last WINDOW rows of `history`.
    history: Annotated[Rows, np.dtype((np.float64, (WINDOW, LANES)))]
    oldest: int  # The row that this step overwrites, in every lane.


def reset(carts: Balance, lane: int, seed: int, episode: int, setup: Record) -> None:
    _start(carts[lane], seed, episode, setup)


def reset_damping(carts: Damping, lane: int, seed: int, episode: int, setup: Record) -> None:
    one = carts[lane]
    _start(one, seed, episode, setup)
    one.steps = one.fitness = one.wobble = 0


@inline
def _start(one: Balance | Damping, seed: int, episode: int, setup: Record) -> None:
    cart, short, given = one.cart, one.cart.short_pole, setup.short_pole
    short.mass, short.moment, short.drag, short.agility = (given.mass, given.moment, given.drag, given.agility)
    state, scatter = setup.state, setup.scatter
    cart.x, cart.x_dot, cart.theta1, cart.theta1_dot = state[0], state[1], state[2], state[3]
    cart.theta2, cart.theta2_dot = state[4], state[5]
    if scatter[0]:
        seed_stream(one, seed, episode)
        cart.x += uniform(one, -scatter[0], scatter[0])
        cart.x_dot += uniform(one, -scatter[1], scatter[1])
        cart.theta1 += uniform(one, -scatter[2], scatter[2])
        cart.theta1_dot += uniform(one, -scatter[3], scatter[3])


def observe_positions(state: Balance | Damping, out: Rows) -> None:
    cart = state.cart
    out[0] = cart.x * (1 / POSITION_UNIT)
    out[1], out[2] = cart.theta1 * (1 / ANGLE_UNIT), cart.theta2 * (1 / ANGLE_UNIT)


def observe_all(state: Balance, out: Rows) -> None:
    cart = state.cart
    out[0], out[1] = cart.x * (1 / POSITION_UNIT), cart.x_dot * (1 / SPEED_UNIT)
    out[2], out[3] = cart.theta1 * (1 / ANGLE_UNIT), cart.theta1_dot * (1 / SPEED_UNIT)
    out[4], out[5] = cart.theta2 * (1 / ANGLE_UNIT), cart.theta2_dot * (1 / SPEED_UNIT)


@inline
def _act(cart: Cart, actions: Rows, outcome: Outcome) -> Mask:
    push(cart, MAX_FORCE * clamp(actions[0], -1, 1))
    within = is_within_limits(cart)
    outcome.terminated = ~within
    return within


def step(state: Balance, actions: Rows, outcome: Outcome) -> None:
    outcome.reward = where(_act(state.cart, actions, outcome), 1, 0)


def step_damping(state: Damping, actions: Rows, outcome: Outcome) -> None:
    """The reward is the change in Gruau's fitness, so the return is that fitness at any time limit."""
    cart = state.cart
    counts = _act(cart, actions, outcome) & (state.steps < SCORED_STEPS)
    steps = where(counts, state.steps + 1, state.steps)

    newest = abs(cart.x) + abs(cart.x_dot) + abs(cart.theta1) + abs(cart.theta1_dot)
    state.wobble += newest - where(steps > WINDOW, state.history[state.oldest], 0)
    state.history[state.oldest] = newest
    state.oldest = (state.oldest + 1) % WINDOW

    calm = where(steps > WINDOW, CALM_WEIGHT / maximum(state.wobble, LEAST_WOBBLE), 0)
    fitness = where(counts, steps * (SURVIVAL_WEIGHT / SCORED_STEPS) + calm, state.fitness)
    outcome.reward = fitness - state.fitness
    state.steps, state.fitness = steps, fitness


KERNELS = {
    "markov": Kernel(state=Balance, setup=SETUP, reset=reset, observe=observe_all, step=step),
    "nonmarkov": Kernel(state=Balance, setup=SETUP, reset=reset, observe=observe_positions, step=step),
    "damping": Kernel(state=Damping, setup=SETUP, reset=reset_damping, observe=observe_positions, step=step_damping),
}
