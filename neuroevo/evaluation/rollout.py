"""The compiled loop in which networks play a kernel's episodes, LANES at a time."""

import numpy as np
from numpy.typing import NDArray

from gym_compiled import F64, I32, I64, LANES, Block, Flag, Outcome, Record, any_lane, inline
from gym_compiled.blocks import aligned_zeros, block_at, record_at, rows_at
from gym_compiled.jit import compiled_without_gil
from gym_compiled.kernel import ENTRY_POINTS, call_observe, call_reset, call_step
from neuroevo.networks.forward import PLAN, Plan, act, receive, restrict, scale, tally, think
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Layout

GAME = np.dtype([("kernel", ENTRY_POINTS)] + [(name, np.int64) for name in ("step_limit", "setups", "setup_stride")])
"""An env as the loop sees it. The setup for seed `first_seed + i` lies at the address setups + i * setup_stride."""


class Seats(Block):
    """Who is playing in each lane."""

    job: I64
    network: I64  # Whose weights the lane holds.
    steps_left: I32
    total: F64
    live: Flag
    outcome: Outcome


_PARTS = ("state", "seats", "actions", "tallies", "legal", "values", "sums", "lane_weights")
_WORKSPACE = np.dtype([(name, np.int64) for name in (*_PARTS, "plan", "shares_weights", "is_cancelled")])
_MOSTLY_FULL = 0.75


def shares_weights(networks: int, episodes: int) -> bool:
    """Lanes that share one network's weights run faster, if its episodes nearly fill them."""
    return networks == 1 or episodes >= _MOSTLY_FULL * LANES * -(-episodes // LANES)


class Workspace:
    """The memory in which one thread plays networks of one layout."""

    def __init__(
        self, state: type[Block], plan: Plan, layout: Layout, interface: Interface, shares_weights: bool
    ) -> None:
        heads, flags = len(interface.heads), interface.flags * interface.masked
        parts = np.dtype(
            [
                ("state", state.dtype),
                ("seats", Seats.dtype),
                ("actions", np.float64, (heads, LANES)),
                ("tallies", np.float64, (2 * layout.inputs, LANES)),
                ("legal", np.float32, (flags, LANES)),  # A kernel observes these first, and then the inputs.
                ("values", np.float32, (layout.nodes, LANES)),
                ("sums", np.float32, (layout.nodes, LANES)),
                ("lane_weights", np.float32, (0 if shares_weights else layout.size, LANES)),
            ]
        )
        self.memory, self.plan = aligned_zeros(parts.itemsize, np.uint8), plan
        self._record = np.zeros((), _WORKSPACE)
        for name, (_, offset, *_) in (parts.fields or {}).items():
            self._record[name] = self.memory.ctypes.data + offset
        self._record["plan"], self._record["shares_weights"] = plan.address, shares_weights
        self.address: int = self._record.ctypes.data

    def cancel(self) -> None:
        """Have the thread that plays here give up at its next step. The workspace is then of no more use."""
        self._record["is_cancelled"] = True


@compiled_without_gil
def play_jobs(
    game_address: int,
    workspace_address: int,
    memory: NDArray[np.uint8],
    weights: NDArray[np.float32],
    first_seed: int,
    episodes: int,
    group: int,
    first_job: int,
    end_job: int,
    results: NDArray[np.void],
    moments: NDArray[np.float64],
) -> int:
    """Play a range of jobs into `results`, and the first ones' tallies into `moments`.

    A total that is not finite marks a non-finite reward or observation. Returns the number of steps taken.
    """
    game, workspace = record_at(game_address, GAME), record_at(workspace_address, _WORKSPACE)
    for index in range(len(memory)):
        memory[index] = 0
    if not workspace.shares_weights:
        schedule = (first_seed, episodes, group, first_job, end_job)
        return _play(game, workspace, weights, False, schedule, results, moments)
    steps = 0
    while first_job < end_job and not workspace.is_cancelled:
        last = min(end_job, (first_job // episodes + 1) * episodes)
        steps += _play(game, workspace, weights, True, (first_seed, episodes, group, first_job, last), results, moments)
        first_job = last
    return steps


@inline
def _play(
    game: Record,
    workspace: Record,
    weights: NDArray[np.float32],
    share: bool,
    schedule: tuple[int, int, int, int, int],
    results: NDArray[np.void],
    moments: NDArray[np.float64],
) -> int:
    """Once inlined, `share` is a constant, and each case gets a loop of its own."""
    first_seed, episodes, group, next_job, end_job = schedule
    plan = record_at(workspace.plan, PLAN)
    state, seats = workspace.state, block_at(workspace.seats, Seats)
    actions, tallies = rows_at(workspace.actions, np.float64, LANES), rows_at(workspace.tallies, np.float64, LANES)
    values, sums = rows_at(workspace.values, np.float32, LANES), rows_at(workspace.sums, np.float32, LANES)
    lane_weights = rows_at(workspace.lane_weights, np.float32, LANES)
    legal, is_masked = rows_at(workspace.legal, np.float32, LANES), workspace.legal != workspace.values
    shared_weights = rows_at(weights[next_job // episodes].ctypes.data, np.float32, 1)

    seats.network, lanes_in_use, keeps_last = -1, end_job - next_job, moments.shape[1] > 2 * plan.inputs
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
            offset = network // group * episodes + episode
            call_reset(game.kernel, state, lane, first_seed + offset, 0, game.setups + offset * game.setup_stride)
            seat.job, seat.network, seat.live = next_job, network, True
            seat.steps_left, seat.total = game.step_limit, 0
            next_job, playing = next_job + 1, playing + 1
        if not playing or workspace.is_cancelled:
            return steps

        while True:
            call_observe(game.kernel, state, legal)
            mirrored, poisoned = receive(plan, values, None)
            if tallying:
                tally(plan, values, tallies, None)
            scale(plan, values, None)
            if share:
                think(plan, shared_weights, values, sums)
            else:
                think(plan, lane_weights, values, sums)
            if is_masked:
                poisoned |= restrict(plan, sums, mirrored, legal)
            act(plan, sums, mirrored, actions)
            call_step(game.kernel, state, actions, seats.outcome, lanes_in_use)
            seats.total += seats.outcome.reward
            seats.steps_left -= 1
            failed = poisoned | (seats.total * 0 != 0)
            ended = seats.outcome.terminated | seats.outcome.truncated | (seats.steps_left == 0)
            vacant = seats.live & (ended | failed)
            if any_lane(vacant) or workspace.is_cancelled:
                break

        if keeps_last:
            call_observe(game.kernel, state, legal)
        for lane in vacant:
            seat = seats[lane]
            result = results[seat.job]
            result.total, result.length = seat.total, game.step_limit - seat.steps_left
            result.terminated, seat.live = seat.outcome.terminated, False
            steps, playing = steps + result.length, playing - 1
            if seat.job < len(moments):
                tallying -= 1
                for row in range(2 * plan.inputs):
                    moments[seat.job, row] = tallies[row, lane]
                for node in range(plan.inputs * keeps_last):
                    moments[seat.job, 2 * plan.inputs + node] = values[node, lane]
        for lane in vacant & poisoned:
            result = results[seats[lane].job]
            result.total, result.length = np.nan, result.length - 1
