"""Episodes on a vector env: which lane plays which job, and when it takes the next.

A lane gets its job as an episode begins and plays that to its end, so short episodes are not favoured. A step that a
lane takes without a job, such as NEXT_STEP's reset, is not counted.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from gym_compiled import inline
from gym_compiled.jit import compiled
from neuroevo.errors import UsageError
from neuroevo.evaluation.episodes import RESULT, Episodes
from neuroevo.tasks.episode import ENDLESS, endless, not_finite
from neuroevo.tasks.vector_arena import VectorArena
from neuroevo.tasks.vector_task import VectorTask

IDLE = -1

SEAT = np.dtype(
    [(name, np.int64) for name in ("job", "length", "next_job")]
    + [(name, np.float64) for name in ("total", "reward")]
    + [(name, np.bool_) for name in ("terminated", "truncated", "had_ended", "restarts", "is_needed")],
    align=True,
)
"""One lane. `restarts` asks for it to be reset now, and `is_needed` says that it has a job or may yet get one."""

_TABLE = np.dtype(
    [
        (name, np.int64)
        for name in ("refill", "resets_itself", "has_shares", "step_limit", "longest", "next_job", "playing", "needed")
    ]
)

# When a lane that has no job may take one.
_AT_ONCE, _AS_IT_ENDS, _A_STEP_AFTER_IT_ENDS, _WITH_ALL_OTHERS = range(4)
# What a step calls for. A lane's number means that its episode has gone wrong.
_NOTHING, _RESTARTS, _ALL_IDLE = -1, -2, -3

type LaneActor = Callable[[Any], Any]
"""Gives all lanes' actions from their observations. A lane's episode has just begun if its length is 0."""

type AtEnd = Callable[[int, Any], None]
"""Is told a job that has ended, and its last observation."""


class BadLane(Exception):
    """Raised by whoever acts, with the lane whose observation is not finite."""


def play_on_lanes[Actor: LaneActor](
    task: VectorTask,
    episodes: Episodes,
    jobs: int,
    actor_for: Callable[[NDArray[np.void]], Actor],
    at_end: AtEnd | None = None,
) -> tuple[NDArray[np.void], Actor]:
    """Each job's RESULT record, and the actor that played. `actor_for` gets the SEAT records, which change in place."""

    def play(_: Any, seed_generators: Callable[[int], None] | None) -> list[tuple[NDArray[np.void], Actor]]:
        seating = _Seating(arena, episodes, jobs, task.time_limit, at_end)
        if seed_generators:
            seed_generators(episodes.first_seed)
        actor = actor_for(seating.seats)
        return [(seating.play(actor), actor)]

    with task.turn() as arena:
        return task.draws.repeatably(play, range(1))[0]


def _refill(arena: VectorArena) -> int:
    if arena.seeds_lanes or arena.mode is AutoresetMode.DISABLED:
        return _AT_ONCE if arena.restarts_lanes else _WITH_ALL_OTHERS
    if arena.step_limit and arena.restarts_lanes:
        return _AT_ONCE
    return _AS_IT_ENDS if arena.mode is AutoresetMode.SAME_STEP else _A_STEP_AFTER_IT_ENDS


class _Seating:
    def __init__(
        self, arena: VectorArena, episodes: Episodes, jobs: int, time_limit: int | None, at_end: AtEnd | None
    ) -> None:
        self._at_end = at_end
        self._arena, self._episodes, self._results = arena, episodes, np.zeros(jobs, RESULT)
        self.seats, self._table = np.zeros(arena.count, SEAT), np.zeros(1, _TABLE)
        self.seats["job"] = IDLE
        # Lanes may differ, and one with short episodes must not play more than its share of a policy's score.
        # A pool's cannot.
        self.seats["next_job"] = (np.arange(arena.count) - episodes.first_seed % arena.count) % arena.count
        has_shares = jobs == episodes.each and not arena.skips_lanes
        resets_itself = arena.mode is not AutoresetMode.DISABLED
        longest = max(time_limit or 0, arena.step_limit or 0, ENDLESS)
        self._table[0] = (_refill(arena), resets_itself, has_shares, arena.step_limit or 0, longest, 0, 0, 0)

    def play(self, act: LaneActor) -> NDArray[np.void]:
        first_seed: int | None = self._episodes.first_seed
        try:
            while _seat_all(self.seats, self._table, len(self._results)):
                seeds = self._seeds(np.ones(self._arena.count, np.bool_)) or first_seed
                self._play_until_idle(self._arena.reset(seeds), act)
                first_seed = None  # An env with one seed for all its lanes goes on from there.
        except BadLane as problem:
            raise self._error(problem.args[0], "observation") from None
        return self._results

    def _seeds(self, chosen: NDArray[np.bool_]) -> list[Any] | None:
        if not self._arena.seeds_lanes:
            return None
        seeds: list[int | None] = [None] * len(chosen)
        for lane, job in zip(chosen.nonzero()[0].tolist(), self.seats["job"][chosen].tolist(), strict=True):
            seeds[lane] = self._episodes.seed(max(job, 0))
        return seeds

    def _play_until_idle(self, observations: Any, act: LaneActor) -> None:
        arena, seats, table, results = self._arena, self.seats, self._table, self._results
        rewards, terminated, truncated = seats["reward"], seats["terminated"], seats["truncated"]
        restarts, is_needed, needed = seats["restarts"], seats["is_needed"], table["needed"]
        step: Any = arena.step
        skips, lanes, info, at_end = arena.skips_lanes, np.arange(arena.count), None, self._at_end
        while True:
            if skips and needed[0] < len(seats):
                lanes = lanes if len(lanes) == needed[0] else is_needed.nonzero()[0]
                answer = arena.step_some(observations, act(observations), lanes)
                observations, rewards[lanes], terminated[lanes], truncated[lanes] = answer
            else:
                observations, rewards[...], terminated[...], truncated[...], info = step(act(observations))
                step = arena.env.step  # The first answer has been checked.
            jobs = seats["job"].copy() if at_end else None
            call = _settle(seats, table, results)
            if at_end:
                for lane in np.flatnonzero((jobs != IDLE) & (jobs != seats["job"])).tolist():
                    at_end(jobs[lane], self._last_observation(lane, observations, info))  # type: ignore[index]
            if call == _NOTHING:
                continue
            if call == _ALL_IDLE:
                return
            if call != _RESTARTS:
                raise self._error(call, "reward")
            observations = arena.restart(observations, restarts, self._seeds(restarts))

    def _last_observation(self, lane: int, observations: Any, info: Any) -> Any:
        arena = self._arena
        if not (arena.mode is AutoresetMode.SAME_STEP and self.seats["had_ended"][lane]):
            return arena.observation_of(lane, observations)
        if (final := arena.final_observation(lane, info)) is None:
            raise UsageError(f'{arena.name} does not tell an episode\'s last observation, in info["final_obs"]')
        return final

    def _error(self, lane: int, what: str) -> UsageError:
        seat, name = self.seats[lane], f"lane {lane} of {self._arena.name}"
        seed = self._episodes.seed(int(seat["job"])) if self._arena.seeds_lanes else self._episodes.first_seed
        if what == "reward" and math.isfinite(seat["total"]):
            return endless(name, seed)
        return not_finite(name, what, int(seat["length"]), seed)


@inline
def _take_job(seat: Any, table: Any, lanes: int, jobs: int) -> bool:
    job = seat.next_job if table.has_shares else table.next_job
    if job >= jobs:
        return False
    seat.job, seat.length, seat.total = job, 0, 0
    seat.next_job, table.next_job, table.playing = job + lanes, table.next_job + 1, table.playing + 1
    return True


@inline
def _mark_needed(seats: NDArray[np.void], table: Any, jobs: int) -> None:
    table.needed = 0
    for seat in seats:
        seat.is_needed = seat.job != IDLE or (seat.next_job if table.has_shares else table.next_job) < jobs
        table.needed += seat.is_needed


@compiled
def _seat_all(seats: NDArray[np.void], tables: NDArray[np.void], jobs: int) -> int:
    """For a reset of the whole env. Returns how many lanes have a job."""
    table = tables[0]
    for seat in seats:
        seat.had_ended = seat.terminated = seat.truncated = False
        _take_job(seat, table, len(seats), jobs)
    _mark_needed(seats, table, jobs)
    return table.playing


@compiled
def _settle(seats: NDArray[np.void], tables: NDArray[np.void], results: NDArray[np.void]) -> int:
    """Count a step, close the episodes that it ended, and give out jobs."""
    table, call, has_changed = tables[0], _NOTHING, False
    for lane in range(len(seats)):
        seat = seats[lane]
        ended = seat.terminated or seat.truncated
        if seat.job != IDLE:
            seat.total += seat.reward
            seat.length += 1
            if not math.isfinite(seat.total):
                return lane
            if ended or seat.length == table.step_limit:
                result = results[seat.job]
                result.total, result.length, result.terminated = seat.total, seat.length, seat.terminated
                seat.job, table.playing, has_changed = IDLE, table.playing - 1, True
            elif seat.length >= table.longest:
                return lane
        seat.restarts = ended and not table.resets_itself
        if seat.job == IDLE:
            may_begin = ended if table.refill == _AS_IT_ENDS else table.refill == _AT_ONCE
            may_begin |= seat.had_ended and table.refill == _A_STEP_AFTER_IT_ENDS
            if may_begin and _take_job(seat, table, len(seats), len(results)):
                seat.restarts, has_changed = table.refill == _AT_ONCE, True
        seat.had_ended = ended
        call = _RESTARTS if seat.restarts else call
    if has_changed:
        _mark_needed(seats, table, len(results))
    return call if table.playing else _ALL_IDLE
