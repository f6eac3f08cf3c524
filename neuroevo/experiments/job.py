"""One run of an experiment, in a worker: train, keep policies along the way, then score them."""

import contextlib
import functools
import importlib.metadata
import math
import platform
import threading
from pathlib import Path
from typing import Any

import llvmlite.binding
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gym_compiled.jit import compile_clock, working_time
from neuroevo.agents.status import Status
from neuroevo.catalogue import agent_class
from neuroevo.errors import summary_of
from neuroevo.evaluation.episodes import Episodes
from neuroevo.evaluation.scoring import player, solves
from neuroevo.experiments.checkpoints import Checkpoints, file_of
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Failure, Point, Run
from neuroevo.experiments.watchdog import Watchdog, watching
from neuroevo.networks.policy import Policy
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.wrappers import time_limit
from neuroevo.workers import available_cores

Outcome = tuple[Run, bytes] | Failure
"""A run with its final agent's file, or why there is none."""

_MAX_TRACKED_INPUTS = 256

# A Dask worker may have several threads. Runs would then share a core.
_one_at_a_time = threading.Lock()


def run_job(job: Job, alarm: Path | None = None) -> Outcome:
    """If the run hangs, that is written to the file `alarm`, for another process to act on."""
    with _one_at_a_time:
        try:
            with watching(alarm, job.hang_seconds) as watchdog:
                return _run(job, watchdog)
        except (Exception, SystemExit) as error:  # Whatever one run raises, the others must finish.
            return Failure(job.definition, job.seed, summary_of(error))


def _run(job: Job, watchdog: Watchdog) -> tuple[Run, bytes]:
    definition = job.definition
    started, compiling_before = working_time(), compile_clock.seconds
    make: Any = agent_class(job.agent) if isinstance(job.agent, str) else job.agent
    watchdog.restart()
    task = job.task()
    with threadpool_limits(1), contextlib.closing(task):
        agent = make(task, seed=job.seed, threads=1, compile=job.compile, **definition.settings)
        first_return, step_seconds = _first_episode(agent, task)
        checkpoints = Checkpoints(job, agent, first_return, machine()["cpu"])
        agent, recorder = checkpoints.agent, checkpoints.recorder
        compiled = agent.compiled
        set_up = working_time() - started

        tests = task.declared("success_tests", ())
        testing = [(len(test.starts), test.steps) for test in tests]
        watchdog.allow(testing * definition.until_solved, step_seconds)
        agent.learn_until(definition.budget, [recorder, checkpoints, watchdog], progress_bar=False)

        scoring_started = working_time()
        step_seconds = max(step_seconds, agent.status.seconds / max(1, agent.status.timesteps))
        watchdog.allow([*testing, (definition.episodes, time_limit(task.env))], step_seconds)
        kept, final = recorder.finish(), recorder.last_within_budget
        compiled &= agent.compiled
        returns = []
        for index, (_, policy) in enumerate(kept, 1):
            returns.append(returns_of(policy, task, job, exact=not compiled or index == len(kept)))
            watchdog()
        if definition.until_solved:
            solved_at = len(kept) - 1 if final.solved else None
        else:
            passing = (i for i, (_, policy) in enumerate(kept) if _solves(policy, task, job, watchdog))
            solved_at = next(passing, None)
        scoring = working_time() - scoring_started + agent.status.test_seconds

        network = final.policy.network if isinstance(final.policy, Policy) else None
        run = Run(
            definition=definition,
            seed=job.seed,
            curve=[_point(*each, scores) for each, scores in zip(kept, returns, strict=True)],
            has_success_tests=bool(tests),
            solved_at=solved_at,
            episodes_identical=not job.seeding.matters and all(np.ptp(scores) == 0 for scores in returns),
            compiled=compiled,
            deviation=float(returns[-1].std()),
            repeats=job.seeding.repeats,
            neurons=network.layout.nodes - network.layout.inputs if network else None,
            connections=int(np.count_nonzero(network.weights)) if network else None,
            input_names=list(task.declared("observation_names", ())),
            setup_seconds=set_up + compile_clock.seconds - compiling_before,
            scoring_seconds=scoring,
            machine=machine() | {"cpu": " and ".join(sorted(checkpoints.cpus))},
        )
        return run, file_of(final)


def _first_episode(agent: Any, task: EnvTask) -> tuple[float, float]:
    """Its return, and the seconds that a step took. An env that cannot be scored should fail before training."""
    with player(agent, task, 1) as play:
        started, results = working_time(), play(Episodes(0, 1))
        return float(results.returns[0, 0]), (working_time() - started) / max(1, results.steps)


def returns_of(policy: Any, task: EnvTask, job: Job, exact: bool = True) -> NDArray[np.float64]:
    """The one way in which every policy of a comparison is scored. Final ones are exact: on the real env."""
    with player(policy, _as_new(task, job), 1, exact=exact) as play:
        return play(Episodes(0, job.definition.episodes)).returns[0].copy()


def _solves(policy: Any, task: EnvTask, job: Job, watchdog: Watchdog) -> bool:
    watchdog()
    tests = task.declared("success_tests", ())
    if not tests:
        return False
    with player(policy, _as_new(task, job), 1) as play:
        return solves(play, tests)[0]


def _as_new(task: EnvTask, job: Job) -> EnvTask:
    """An env that carries anything from one episode to the next is made again."""
    if not job.seeding.repeats or task.lasting():
        task.renew()
    return task


def _point(status: Status, policy: Any, returns: Any) -> Point:
    tracked = isinstance(policy, Policy) and policy.interface.inputs <= _MAX_TRACKED_INPUTS
    return Point(
        generation=status.generation,
        evaluations=status.evaluations,
        timesteps=status.timesteps,
        seconds=status.seconds,
        score=float(returns.mean()),
        fitness=None if math.isnan(status.fitness) else status.fitness,
        input_connections=policy.network.input_connections().tolist() if tracked else None,
    )


@functools.cache
def machine() -> dict[str, str]:
    facts = {"python": platform.python_version()}
    for package in ("gym-neuroevo", "gymnasium", "numpy", "numba", "stable-baselines3", "sb3-contrib", "torch"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            facts[package] = importlib.metadata.version(package)
    cpu = f"{llvmlite.binding.get_host_cpu_name()} ({platform.machine()}), {available_cores()} cores"
    return facts | {"system": platform.system(), "cpu": cpu}
