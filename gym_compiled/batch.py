"""A kernel's episodes in memory, stepped from Python: what the Env and VectorEnv shells share."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gym_compiled.blocks import Record, aligned_zeros, block_at, lane_view, record_at, rows_at, rows_from
from gym_compiled.jit import compiled, inline
from gym_compiled.kernel import ENTRY_POINTS, Kernel, Outcome, RowCountError, call_observe, call_reset, call_step
from gym_compiled.lanes import LANES

MAX_SEED = 2**63 - 1

# Handing Numba one address costs a fraction of handing it each array.
_BATCH = np.dtype(
    [("kernel", ENTRY_POINTS)]
    + [
        (name, np.int64)
        for name in (
            "count", "state_bytes", "time_limit",
            # Addresses.
            "states", "setup", "observation_rows", "action_rows", "outcome", "episodes",
            "observations", "actions", "rewards", "terminated", "truncated",
        )
    ]
)  # fmt: skip
_EPISODE = np.dtype([("seed", np.int64), ("number", np.int64), ("steps", np.int64)])
_EPISODE_BYTES = _EPISODE.itemsize
_UNWRITTEN = 0x7FC0_FFEE  # The bits of a float32 NaN that no arithmetic gives.


class Batch:
    """`count` episodes of one kernel. Results are left in arrays that the next call overwrites.

    Attributes:
        actions: float64 (count, action size), read by each step.
        observations: float32 (count, *observation shape).
        rewards, terminated, truncated: (count,).
        fills_every_row: Whether a restart has shown that `observe` leaves no row unwritten.
        entry_points: The kernel, as compiled for these spaces.
        episodes: Records of each episode's `seed`, `number` since that seed, and `steps`.
    """

    def __init__(
        self,
        kernel: Kernel,
        observation_space: spaces.Box,
        action_space: spaces.Space[Any],
        count: int,
        time_limit: int | None = None,
    ) -> None:
        observation_size = math.prod(observation_space.shape)
        action_size = math.prod(action_space.shape or ())
        self._arguments = (kernel, observation_space, action_space, count, time_limit)
        self._arrays = {
            "states": aligned_zeros(math.ceil(count / LANES), kernel.state.dtype),
            "setup": np.zeros((), kernel.setup),
            "observation_rows": aligned_zeros((observation_size, LANES), np.float32),
            "action_rows": aligned_zeros((action_size, LANES), np.float64),
            "outcome": aligned_zeros(1, Outcome.dtype),
            "episodes": np.zeros(count, _EPISODE),
            "observations": aligned_zeros((count, *observation_space.shape), np.float32),
            "actions": np.zeros((count, action_size)),
            "rewards": np.zeros(count),
            "terminated": np.zeros(count, np.bool_),
            "truncated": np.zeros(count, np.bool_),
        }
        self.setup, self.episodes = self._arrays["setup"], self._arrays["episodes"]
        self.observations, self.actions = self._arrays["observations"], self._arrays["actions"]
        self.rewards, self.blocks = self._arrays["rewards"], self._arrays["states"]
        self.terminated, self.truncated = self._arrays["terminated"], self._arrays["truncated"]
        sizes = (count, kernel.state.dtype.itemsize, time_limit or -1)
        addresses = (array.ctypes.data for array in self._arrays.values())
        self.entry_points = kernel.entry_points(observation_size, action_size)
        self._record = np.array((self.entry_points, *sizes, *addresses), _BATCH)
        self.address = self._record.ctypes.data
        self._arrays["observation_rows"].view(np.uint32)[...] = _UNWRITTEN
        self.fills_every_row = False

    def is_for(self, kernel: Kernel, observation_space: spaces.Box, action_space: spaces.Space[Any]) -> bool:
        """Whether it was made from these very objects."""
        own = self._arguments
        return own[0] is kernel and own[1] is observation_space and own[2] is action_space

    def restart(self, chosen: NDArray[np.bool_]) -> None:
        """Begin the next episode wherever `chosen`, which the first time is everywhere."""
        _restart_chosen(self.address, chosen)
        if not self.fills_every_row:
            observed = self.observations.reshape(len(chosen), -1).view(np.uint32)
            written = (observed != _UNWRITTEN).all(axis=0)
            if not written.all():
                raise RowCountError("observe", int(written.sum()), len(written))
            self.fills_every_row = True

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy needs addresses of its own.
        return Batch, self._arguments, self._arrays

    def __setstate__(self, arrays: dict[str, NDArray[Any]]) -> None:
        for name, array in arrays.items():
            self._arrays[name][...] = array

    def state(self, index: int) -> dict[str, Any]:
        """One episode's fields, by name."""
        return lane_view(self.blocks[index // LANES], index % LANES)


def check_seed(seed: object) -> None:
    if not isinstance(seed, int | np.integer) or not 0 <= seed <= MAX_SEED:
        raise ValueError(f"seed must be a whole number from 0 to 2**63 - 1, not {seed!r}")


@inline
def _episode(batch: Record, index: int) -> Record:
    return record_at(batch.episodes + index * _EPISODE_BYTES, _EPISODE)


@inline
def _restart(batch: Record, index: int) -> None:
    episode = _episode(batch, index)
    episode.number += 1
    episode.steps = 0
    state = batch.states + index // LANES * batch.state_bytes
    call_reset(batch.kernel, state, index % LANES, episode.seed, episode.number, batch.setup)


@inline
def _observe(batch: Record, block: int) -> None:
    rows, size = rows_at(batch.observation_rows, np.float32, LANES), batch.kernel.observation_size
    call_observe(batch.kernel, batch.states + block * batch.state_bytes, rows)
    observations = rows_from(rows_at(batch.observations, np.float32, 1), block * LANES * size)
    for lane in range(min(LANES, batch.count - block * LANES)):
        for row in range(size):
            observations[lane * size + row] = rows[row, lane]


@inline
def _actions_are_valid(batch: Record) -> bool:
    actions = rows_at(batch.actions, np.float64, 1)
    valid = True
    for index in range(batch.count * batch.kernel.action_size):
        valid &= math.isfinite(actions[index, 0])
    return valid


@compiled
def _restart_chosen(address: int, chosen: NDArray[np.bool_]) -> None:
    batch = record_at(address, _BATCH)
    for block in range((batch.count + LANES - 1) // LANES):
        restarted = False
        for index in range(block * LANES, min(batch.count, (block + 1) * LANES)):
            if chosen[index]:
                _restart(batch, index)
                rows_at(batch.terminated, np.bool_, 1)[index] = False
                rows_at(batch.truncated, np.bool_, 1)[index] = False
                restarted = True
        if restarted:
            _observe(batch, block)


INVALID_ACTION = -1


@compiled
def advance(address: int, restart_ended: bool) -> int:
    """Step every episode, and return how many ended, or INVALID_ACTION with nothing changed.

    With `restart_ended`, an episode that had ended before spends this step on a restart.
    """
    batch = record_at(address, _BATCH)
    if not _actions_are_valid(batch):
        return INVALID_ACTION
    actions, size = rows_at(batch.actions, np.float64, 1), batch.kernel.action_size
    action_rows, outcome = (rows_at(batch.action_rows, np.float64, LANES), block_at(batch.outcome, Outcome))
    rewards = rows_at(batch.rewards, np.float64, 1)
    terminated, truncated = (rows_at(batch.terminated, np.bool_, 1), rows_at(batch.truncated, np.bool_, 1))
    ended = 0
    for block in range((batch.count + LANES - 1) // LANES):
        first, lanes = block * LANES, min(LANES, batch.count - block * LANES)
        for row in range(size):
            for lane in range(lanes):
                action_rows[row, lane] = actions[(first + lane) * size + row, 0]
        call_step(batch.kernel, batch.states + block * batch.state_bytes, action_rows, outcome, lanes)
        for lane in range(lanes):
            index = first + lane
            if restart_ended and (terminated[index, 0] | truncated[index, 0]):
                _restart(batch, index)
                rewards[index], terminated[index], truncated[index] = 0.0, False, False
            else:
                episode = _episode(batch, index)
                episode.steps += 1
                rewards[index] = outcome[lane].reward
                terminated[index] = outcome[lane].terminated
                truncated[index] = outcome[lane].truncated | (episode.steps == batch.time_limit)
                ended += terminated[index, 0] | truncated[index, 0]
        _observe(batch, block)
    return ended
