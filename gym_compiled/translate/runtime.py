"""What generated kernels use, besides the public lane maths."""

from typing import Any

from gym_compiled import draws
from gym_compiled.blocks import Record, Rows
from gym_compiled.generator import Generator
from gym_compiled.jit import compiled, inline
from gym_compiled.kernel import call_observe, call_reset, call_step
from gym_compiled.lanes import LANES, Lanes, Mask

__all__ = [
    "MAX_TURNS", "copy_generator", "reset_inner", "sampled", "sampled_where", "shuffled", "shuffled_where",
    "step_inner",
]  # fmt: skip

MAX_TURNS = 10_000
"""An episode in which one loop takes more turns than this is flagged."""


@inline
def reset_inner(state: Any, lane: int, seed: int, goes_on: bool, setup: Record) -> None:
    """Start an episode of the hand-written kernel beneath. With `goes_on`, there is no new seed."""
    kernel, given, own = state.inner_kernel, setup.inner_kernel, state[lane]
    kernel.observe, kernel.step, kernel.step_few = given.observe, given.step, given.step_few
    kernel.observation_size, kernel.action_size = given.observation_size, given.action_size
    if goes_on:
        own.inner_episode += 1
    else:
        own.inner_seed, own.inner_episode = seed, 0
    call_reset(given, state.inner, lane, own.inner_seed, own.inner_episode, setup.inner)
    call_observe(given, state.inner, state.inner_observations)


@inline
def step_inner(state: Any) -> None:
    call_step(state.inner_kernel, state.inner, state.inner_actions, state.inner_outcome, LANES)
    call_observe(state.inner_kernel, state.inner, state.inner_observations)


@inline
def copy_generator(source: Generator, target: Generator) -> None:
    target.state_high, target.state_low = source.state_high, source.state_low
    target.increment_high, target.increment_low = source.increment_high, source.increment_low
    target.has_spare_half, target.spare_half = source.has_spare_half, source.spare_half


@compiled
def shuffled(rng: Generator, rows: Rows, count: int, population: int, lane: int) -> None:
    """Fill one lane of the rows with the order in which `shuffle` would put `count` items."""
    for row in range(count):
        rows[row, lane] = row
    draws.shuffle(rng[lane], rows, lane, count)


@compiled
def sampled(rng: Generator, rows: Rows, count: int, population: int, lane: int) -> None:
    """Fill one lane of the rows with `choice(population, count, replace=False)`."""
    if population >= count:
        draws.sample(rng[lane], population, rows, lane, count)


@inline
def shuffled_where(rng: Generator, rows: Rows, count: int, population: Lanes, mask: Mask) -> None:
    for lane in mask:
        shuffled(rng, rows, count, count, lane)


@inline
def sampled_where(rng: Generator, rows: Rows, count: int, population: Lanes, mask: Mask) -> None:
    rows[count] = population  # There is a spare row, where each lane can read its own.
    for lane in mask:
        sampled(rng, rows, count, rows[count, lane], lane)
