"""One run of an experiment, in a worker: train, keep policies along the way, then score them."""

import contextlib
import copy
import functools
import importlib.metadata
import math
import platform
import tempfile
import threading
from pathlib import Path
from typing import Any

import llvmlite.binding
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gym_compiled.jit import compile_clock, working_time
from neuroevo.agents.budget import Budget
from neuroevo.agents.learner import Learner
from neuroevo.agents.status import Status
from neuroevo.catalogue import agent_class
from neuroevo.errors import summary_of
from neuroevo.evaluation.episodes import Episodes
from neuroevo.evaluation.scoring import evaluate, player, solves
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Failure, Point, Run
from neuroevo.networks.policy import Policy
from neuroevo.tasks.task import EnvTask
from neuroevo.workers import available_cores

Outcome = tuple[Run, bytes] | Failure
"""A run with its final agent's file, or why there is none."""

_MAX_TRACKED_INPUTS = 256
_SMALLEST_SHARE = 1e-3  # Of the budget, at which a curve's first point is taken.

# A Dask worker may have several threads. Runs would then share a core.
_one_at_a_time = threading.Lock()


def run_job(job: Job) -> Outcome:
    with _one_at_a_time:
        try:
            return _run(job)
        except (Exception, SystemExit) as error:  # Whatever one run raises, the others must finish.
            return Failure(job.definition, job.seed, summary_of(error))


def _run(job: Job) -> tuple[Run, bytes]:
    definition = job.definition
    started, compiling_before = working_time(), compile_clock.seconds
    make: Any = agent_class(job.agent) if isinstance(job.agent, str) else job.agent
    task = job.task()
    with threadpool_limits(1), contextlib.closing(task):
        agent = make(task, seed=job.seed, threads=1, compile=job.compile, **definition.settings)
        recorder = Recorder(agent, definition.budget, definition.points)
        evaluate(agent, task, 1, threads=1)  # An env that cannot be scored should fail now, not after training.
        compiled = agent.compiled
        set_up = working_time() - started
        agent.learn_until(definition.budget, recorder, progress_bar=False)

        scoring_started = working_time()
        kept, final = recorder.finish(), recorder.last_within_budget
        compiled &= agent.compiled
        earlier = [returns_of(policy, task, job, exact=not compiled) for _, policy in kept[:-1]]
        returns = [*earlier, returns_of(kept[-1][1], task, job)]
        tests = task.declared("success_tests", ())
        if definition.until_solved:
            solved_at = len(kept) - 1 if final.solved else None
        else:
            passing = (i for i, (_, policy) in enumerate(kept) if _solves(policy, task, job))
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
            machine=machine(),
        )
        with tempfile.TemporaryDirectory() as folder:
            final.save(Path(folder, "agent.npz"))
            return run, Path(folder, "agent.npz").read_bytes()


def returns_of(policy: Any, task: EnvTask, job: Job, exact: bool = True) -> NDArray[np.float64]:
    """The one way in which every policy of a comparison is scored. Final ones are exact: on the real env."""
    with player(policy, _as_new(task, job), 1, exact=exact) as play:
        return play(Episodes(0, job.definition.episodes)).returns[0].copy()


def _solves(policy: Any, task: EnvTask, job: Job) -> bool:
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


class Recorder:
    """Keeps, for each of some marks along the budget, the last policy that had not passed it."""

    leaves_env_alone = True

    def __init__(self, agent: Learner, budget: Budget, points: int) -> None:
        # Both spacings, because curves are read on logarithmic axes and on linear ones.
        early: Any = np.geomspace(_SMALLEST_SHARE, 1, points - points // 3, endpoint=False) if points > 1 else []
        shares = {*early, *np.linspace(0, 1, points // 3 + 1)[1:-1]}
        self._marks = sorted((budget.amount * share for share in shares), reverse=True)
        self._budget, self._kept = budget, [(agent.status, agent.policy)]
        self.last_within_budget = copy.copy(agent)

    def __call__(self, agent: Learner) -> None:
        spent = agent.spent(self._budget.unit)
        while self._marks and spent > self._marks[-1]:
            self._marks.pop()
            self._keep()
        if spent <= self._budget.amount:
            self.last_within_budget = copy.copy(agent)

    def _keep(self) -> None:
        status = self.last_within_budget.status
        if status.generation != self._kept[-1][0].generation:
            self._kept.append((status, self.last_within_budget.policy))

    def finish(self) -> list[tuple[Status, Any]]:
        self._keep()
        return self._kept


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
