"""The evaluators for envs with a kernel: whole episodes in compiled code, on threads."""

import functools
import itertools
import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_compiled import LANES, Kernel, KernelEnv
from neuroevo.evaluation.episodes import RESULT, Episodes, Evaluator, Results
from neuroevo.evaluation.rollout import GAME, Workspace, play_jobs, shares_weights
from neuroevo.networks.forward import Plan
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Layout, Population, checked_weights
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.episode import ENDLESS, endless, not_finite
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.wrappers import time_limit

_WORTH_A_THREAD = 2e-4  # Seconds of work. Waking a thread and waiting for it takes a part of that.
_COST_OF_A_STEP = 200  # An env's, as a number of weights.
_TOO_LONG_TO_IGNORE_SIGNALS = 5e9  # Steps times weights: up to some tenths of a second.
_MAX_STEP_LIMIT = 2**31 - 1
_NO_MOMENTS = np.zeros((0, 0))


class Game(NamedTuple):
    """A GAME record's address, and what it points to."""

    address: int
    step_limit: int
    arrays: tuple[NDArray[Any], ...]


class Rollouts:
    """Runs the compiled loop on one kernel, with as many threads as pay."""

    def __init__(self, kernel: Kernel, entry_points: NDArray[np.void], interface: Interface, threads: int) -> None:
        self._kernel, self._entry_points, self._threads = kernel, entry_points, threads
        plan_for = functools.lru_cache(maxsize=32)(lambda layout: Plan(layout, interface))
        self._workspace = functools.lru_cache(maxsize=32 * threads)(
            lambda layout, share, _: Workspace(kernel.state, plan_for(layout), layout, interface, share)
        )
        self._seconds_per_job = math.inf
        self.lanes = LANES * threads

    def game(self, setups: Any, step_limit: int) -> Game:
        """`setups` has one record for all episodes, or one for each seed."""
        table, record = np.array(setups, self._kernel.setup), np.zeros((), GAME)
        record["kernel"], record["step_limit"] = self._entry_points, min(step_limit, _MAX_STEP_LIMIT)
        record["setups"], record["setup_stride"] = table.ctypes.data, table.itemsize if len(table) > 1 else 0
        return Game(record.ctypes.data, step_limit, (record, table))

    def play(
        self, game: Game, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool
    ) -> tuple[NDArray[np.void], NDArray[np.float64] | None, int]:
        """A RESULT for each job, the tallied ones' sums, and the steps."""
        weights, layout = checked_weights(population), population.layout
        jobs, share = len(weights) * episodes.each, shares_weights(len(weights), episodes.each)
        results = np.empty(jobs, RESULT)
        moments = (
            np.empty((min(jobs, episodes.tallied_jobs), episodes.rows * layout.inputs)) if tallied else _NO_MOMENTS
        )

        def play_range(workspace: Workspace, first: int, end: int) -> int:
            return play_jobs(
                game.address, workspace.address, workspace.memory, weights, *episodes[:3], first, end, results, moments
            )

        may_be_long = max(jobs, LANES) * game.step_limit * (layout.size + _COST_OF_A_STEP) > _TOO_LONG_TO_IGNORE_SIGNALS
        if (self._threads == 1 or jobs <= LANES) and not may_be_long:
            steps = play_range(self._ready(layout, share, scaling, 0), 0, jobs)
        else:
            cuts = itertools.pairwise(self._cuts(jobs, episodes.each))
            parts = [(self._ready(layout, share, scaling, index), *cut) for index, cut in enumerate(cuts)]
            steps = self._spread(play_range, parts, may_be_long)
        return results, moments.reshape(len(moments), episodes.rows, -1) if tallied else None, steps

    def _ready(self, layout: Layout, share: bool, scaling: Scaling | None, thread: int) -> Workspace:
        workspace = self._workspace(layout, share, thread)
        workspace.plan.scale_by(scaling)
        return workspace

    def _cuts(self, jobs: int, each: int) -> list[int]:
        """Share the jobs among as many threads as the last call's pace suggests are worth it."""
        unit = each if jobs >= each * self._threads and each > LANES // 2 else LANES  # Keeps lanes full.
        units = math.ceil(jobs / unit)
        threads = max(1, int(min(self._threads, units, jobs * self._seconds_per_job / _WORTH_A_THREAD)))
        return [min(jobs, unit * (units * part // threads)) for part in range(threads + 1)]

    def _spread(
        self, play_range: Callable[..., int], parts: list[tuple[Workspace, int, int]], may_be_long: bool
    ) -> int:
        """Compiled code ignores Ctrl-C, so the calling thread leaves work that may be long to the others."""
        workspace, _, first_cut = parts[0]
        futures = []
        try:
            if may_be_long:
                play_range(workspace, 0, 0)  # Compiling, too, must heed Ctrl-C.
            started = time.perf_counter()
            futures += [_thread_pool(os.getpid()).submit(play_range, *part) for part in parts[not may_be_long :]]
            steps = futures.pop(0).result() if may_be_long else play_range(*parts[0])
            self._seconds_per_job = (time.perf_counter() - started) / first_cut
            return steps + sum(future.result() for future in futures)
        except BaseException:
            for workspace, *_ in parts:
                workspace.cancel()
            self._workspace.cache_clear()
            raise


@functools.cache
def _thread_pool(process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool but not its threads. They start when needed."""
    return ThreadPoolExecutor(4096, "neuroevo")


class KernelEvaluator(Evaluator):
    """Plays a `KernelEnv`, and gives the very bits that stepping it would."""

    compiled = True
    description = "compiled, from the env's own kernel"

    def __init__(self, task: EnvTask, env: KernelEnv, interface: Interface, threads: int) -> None:
        super().__init__(task, interface)
        self._env, self._time_limit = env, time_limit(task.env)
        self._rollouts = Rollouts(env.kernel, env.entry_points(), interface, threads)
        self._usual_game = self._rollouts.game([env.setup({})], self._time_limit or ENDLESS)
        self._test_games: dict[tuple[int, int | None], tuple[object, Game]] = {}

    def _game_for(self, episodes: Episodes) -> Game:
        if episodes.starts is None and episodes.step_limit is None:
            return self._usual_game
        # A success test is run again and again, and setting up its starts costs more than playing them.
        key = (id(episodes.starts), episodes.step_limit)
        if key not in self._test_games:
            setups = [self._env.setup(start) for start in episodes.starts or [{}]]
            game = self._rollouts.game(setups, episodes.step_limit or self._time_limit or ENDLESS)
            self._test_games[key] = (episodes.starts, game)
        return self._test_games[key][1]

    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        if not population.is_in_memory:
            return self.play_in_parts(population, scaling, episodes, tallied, self._rollouts.lanes)
        results, sums, steps = self._rollouts.play(self._game_for(episodes), population, scaling, episodes, tallied)
        returns = results["total"]
        if not math.isfinite(np.add.reduce(returns)):
            job = int(np.argmin(np.isfinite(returns)))
            raise not_finite(self.task.name, "observation or reward", results["length"][job], episodes.seed(job))
        if self._time_limit is None and episodes.step_limit is None:
            refuse_endless(self.task.name, results, episodes)
        return Results.of(results, episodes.each, steps, sums)


def refuse_endless(name: str, results: NDArray[np.void], episodes: Episodes) -> None:
    """For episodes that were played with no time limit."""
    cut_off = np.logical_and(results["length"] == ENDLESS, ~results["terminated"])
    if cut_off.any():
        raise endless(name, episodes.seed(int(np.argmax(cut_off))))
