"""The evaluator for envs that offer a kernel: whole episodes in compiled code, on threads."""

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

from gym_compiled import LANES, KernelEnv
from neuroevo.evaluation.episodes import ENDLESS, TALLIED, Episodes, Results, endless, not_finite
from neuroevo.evaluation.rollout import RESULT, TASK, play_jobs
from neuroevo.networks.forward import Plan
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Layout, Population, checked_weights
from neuroevo.networks.scaling import Scaling

_WORTH_A_THREAD = 2e-4  # Seconds of work. Waking a thread and waiting for it takes a part of that.
_MAX_STEP_LIMIT = 2**31 - 1
_NO_MOMENTS = np.zeros((0, 0))


class _Task(NamedTuple):
    address: int
    keep_alive: tuple[NDArray[Any], ...]


class CompiledEvaluator:
    """Plays a `KernelEnv` as its attributes stand when this is made."""

    def __init__(self, env: KernelEnv, name: str, time_limit: int | None, interface: Interface, threads: int) -> None:
        self._env, self._name, self._time_limit, self._threads = env, name, time_limit, threads
        self._plan_for: Callable[[Layout], Plan] = functools.lru_cache(maxsize=32)(
            lambda layout: Plan(layout, interface)
        )
        self._usual_task = self._task([env.setup({})], time_limit or ENDLESS)
        self._test_tasks: dict[tuple[int, int | None], tuple[object, _Task]] = {}
        self._seconds_per_job = math.inf

    def _task(self, setups: list[NDArray[np.void]], step_limit: int) -> _Task:
        kernel = self._env.kernel
        table = np.array(setups, kernel.setup)
        stride = table.itemsize if len(table) > 1 else 0
        sizes = (kernel.state.dtype.itemsize, min(step_limit, _MAX_STEP_LIMIT))
        record = np.array((self._env.entry_points(), *sizes, table.ctypes.data, stride), TASK)
        return _Task(record.ctypes.data, (record, table))

    def _task_for(self, episodes: Episodes) -> _Task:
        if episodes.starts is None and episodes.step_limit is None:
            return self._usual_task
        # A success test is run again and again, and setting up its starts costs more than playing them.
        key = (id(episodes.starts), episodes.step_limit)
        if key not in self._test_tasks:
            setups = [self._env.setup(start) for start in episodes.starts or [{}]]
            task = self._task(setups, episodes.step_limit or self._time_limit or ENDLESS)
            self._test_tasks[key] = (episodes.starts, task)
        return self._test_tasks[key][1]

    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        weights = checked_weights(population)
        task, plan = self._task_for(episodes), self._plan_for(population.layout)
        plan.scale_by(scaling)
        jobs = len(weights) * episodes.each
        results = np.empty(jobs, RESULT)
        moments = np.empty((min(jobs, TALLIED), 2 * population.layout.inputs)) if tallied else _NO_MOMENTS

        def play_range(first: int, end: int) -> int:
            return play_jobs(task.address, plan.address, weights, *episodes[:3], first, end, results, moments)

        if self._threads == 1 or jobs <= LANES:
            steps = play_range(0, jobs)
        else:
            steps = self._spread(play_range, jobs, episodes.each)
        returns = results["total"]
        if not math.isfinite(np.add.reduce(returns)):
            job = int(np.argmin(np.isfinite(returns)))
            raise not_finite(self._name, "observation or reward", results["length"][job], episodes.seed(job))
        if self._time_limit is None and episodes.step_limit is None and not results["terminated"].all():
            raise endless(self._name, episodes.seed(int(np.argmin(results["terminated"]))))
        return Results.of(results, episodes.each, steps, moments.reshape(len(moments), 2, -1) if tallied else None)

    def _spread(self, play_range: Callable[[int, int], int], jobs: int, each: int) -> int:
        """Share the jobs among as many threads as the last call's pace suggests are worth it."""
        unit = each if jobs >= each * self._threads and each > LANES // 2 else LANES  # Keeps lanes full.
        units = math.ceil(jobs / unit)
        threads = max(1, int(min(self._threads, units, jobs * self._seconds_per_job / _WORTH_A_THREAD)))
        cuts = [min(jobs, unit * (units * part // threads)) for part in range(threads + 1)]
        own, *others = itertools.pairwise(cuts)
        futures = [_thread_pool(os.getpid(), self._threads - 1).submit(play_range, *part) for part in others]
        started = time.perf_counter()
        steps = play_range(*own)
        self._seconds_per_job = (time.perf_counter() - started) / own[1]
        return steps + sum(future.result() for future in futures)


@functools.cache
def _thread_pool(process: int, size: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits a pool but not its threads."""
    return ThreadPoolExecutor(size, "neuroevo")
