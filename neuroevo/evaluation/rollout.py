"""The compiled loop in which networks play a kernel's episodes, LANES at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled import F64, I32, I64, LANES, Block, Flag, Outcome, Record, any_lane, inline
from gym_compiled.blocks import CACHE_LINE, block_at, record_at, rows_at, rows_from
from gym_compiled.jit import compiled_without_gil
from gym_compiled.kernel import ENTRY_POINTS, call_observe, call_reset, call_step
from neuroevo.networks.forward import PLAN, act, receive, scale, tally, think

TASK = np.dtype(
    [("kernel", ENTRY_POINTS)] + [(name, np.int64) for name in ("state_bytes", "step_limit", "setups", "setup_stride")]
)
"""An env as the loop sees it. Episode i's setup lies at the address setups + i * setup_stride."""

RESULT = np.dtype([("total", np.float64), ("length", np.int64), ("terminated", np.bool_)], align=True)
"""A job's result. A total that is not finite marks a non-finite reward or observation."""


class Seats(Block):
    """Who is playing in each lane."""

    job: I64
    network: I64  # Whose weights the lane holds.
    steps_left: I32
    total: F64
    live: Flag
    outcome: Outcome


_SEATS_BYTES, _ROW_BYTES = Seats.dtype.itemsize, 4 * LANES
_MOSTLY_FULL = 0.75


@compiled_without_gil
def play_jobs(
    task_address: int,
    plan_address: int,
    weights: NDArray[np.float32],
    first_seed: int,
    episodes: int,
    group: int,
    first_job: int,
    end_job: int,
    results: NDArray[np.void],
    moments: NDArray[np.float64],
) -> int:
    """Play a range of jobs into `results`, and the first ones' observations into `moments`.

    Returns the number of steps taken.
    """
    task, plan = record_at(task_address, TASK), record_at(plan_address, PLAN)
    # Lanes that share one network's weights run faster, if its episodes nearly fill them.
    share = len(weights) == 1 or episodes >= _MOSTLY_FULL * LANES * np.ceil(episodes / LANES)
    rows = 2 * plan.nodes + 2 * plan.head_count + 4 * plan.inputs + (0 if share else plan.weights)
    memory = np.zeros(CACHE_LINE + task.state_bytes + _SEATS_BYTES + rows * _ROW_BYTES, np.uint8)
    state: Any = (np.int64(memory.ctypes.data) + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE

    steps = 0
    while first_job < end_job:
        last = min(end_job, (first_job // episodes + 1) * episodes) if share else end_job
        schedule = (first_seed, episodes, group, first_job, last)
        steps += _play(task, plan, weights, share, schedule, state, results, moments)
        first_job = last
    return steps + 0 * memory[0]  # Using `memory` here stops Numba from freeing it earlier.


@inline
def _play(
    task: Record,
    plan: Record,
    weights: NDArray[np.float32],
    share: bool,
    schedule: tuple[int, int, int, int, int],
    state: int,
    results: NDArray[np.void],
    moments: NDArray[np.float64],
) -> int:
    first_seed, episodes, group, next_job, end_job = schedule
    seats = block_at(state + task.state_bytes, Seats)
    doubles = state + task.state_bytes + _SEATS_BYTES
    actions = rows_at(doubles, np.float64, LANES)
    tallies = rows_from(actions, plan.head_count)
    values = rows_at(doubles + 2 * _ROW_BYTES * (plan.head_count + 2 * plan.inputs), np.float32, LANES)
    sums, lane_weights = rows_from(values, plan.nodes), rows_from(values, 2 * plan.nodes)
    shared_weights = rows_at(weights[next_job // episodes].ctypes.data, np.float32, 1)

    seats.network, lanes_in_use = -1, end_job - next_job
    vacant, steps, playing, tallying = ~seats.live, 0, 0, 0
    while True:
        for lane in vacant:
            if next_job == end_job:
                break
            network, episode = divmod(next_job, episodes)
            seat = seats[lane]
            if not share and seat.network != network:
                for index in range(plan.weights):
                    lane_weights[index, lane] = weights[network, index]
            for node in range(plan.inputs, plan.nodes if plan.remembers else 0):
                values[node, lane] = 0
            if next_job < len(moments):
                tallying += 1
                for row in range(2 * plan.inputs):
                    tallies[row, lane] = 0
            seed = first_seed + network // group * episodes + episode
            call_reset(task.kernel, state, lane, seed, 0, task.setups + episode * task.setup_stride)
            seat.job, seat.network, seat.live = next_job, network, True
            seat.steps_left, seat.total = task.step_limit, 0
            next_job, playing = next_job + 1, playing + 1
        if not playing:
            return steps

        while True:
            call_observe(task.kernel, state, values)
            mirrored, poisoned = receive(plan, values)
            if tallying:
                tally(plan, values, tallies)
            scale(plan, values)
            if share:
                think(plan, shared_weights, values, sums)
            else:
                think(plan, lane_weights, values, sums)
            act(plan, sums, mirrored, actions)
            call_step(task.kernel, state, actions, seats.outcome, lanes_in_use)
            seats.total += seats.outcome.reward
            seats.steps_left -= 1
            failed = poisoned | (seats.total * 0 != 0)
            vacant = seats.live & (seats.outcome.terminated | (seats.steps_left == 0) | failed)
            if any_lane(vacant):
                break

        for lane in vacant:
            seat = seats[lane]
            result = results[seat.job]
            result.total, result.length = seat.total, task.step_limit - seat.steps_left
            result.terminated, seat.live = seat.outcome.terminated, False
            steps, playing = steps + result.length, playing - 1
            if seat.job < len(moments):
                tallying -= 1
                for row in range(2 * plan.inputs):
                    moments[seat.job, row] = tallies[row, lane]
        for lane in vacant & poisoned:
            result = results[seats[lane].job]
            result.total, result.length = np.nan, result.length - 1
