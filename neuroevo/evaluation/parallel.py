"""The evaluator that shares a Python env's episodes among worker processes, each with a copy of the env."""

import atexit
import contextlib
import itertools
import os
import threading
import uuid
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, field
from pickle import PicklingError
from typing import Any

import numpy as np

from neuroevo.errors import UsageError
from neuroevo.evaluation.episodes import Episodes
from neuroevo.evaluation.plain import NetworkPlayer, PlainEvaluator, Played
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Population
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.blueprints import Blueprint
from neuroevo.tasks.episode import Arena
from neuroevo.tasks.generators import GlobalDraws
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.wrappers import Env
from neuroevo.workers import new_worker

_IDLE_SECONDS, _CLOSING_SECONDS = 300, 10


@dataclass(eq=False)
class _Worker:
    """Starting one takes a second, so evaluators borrow them call by call. Each keeps the env that it last had."""

    executor: Any
    process: int
    holds: uuid.UUID | None = None
    code: dict[Any, Any] = field(default_factory=dict)  # That it has imported.


_idle: list[_Worker] = []
_idle_lock = threading.RLock()


def _borrowed(token: uuid.UUID, most: int, only_holders: bool = False) -> list[_Worker]:
    with _idle_lock:
        usable = [each for each in _idle if each.process == os.getpid() and (each.holds == token or not only_holders)]
        chosen = sorted(usable, key=lambda each: each.holds != token)[:most]
        _idle[:] = [each for each in _idle if each not in chosen]
    return chosen


class _RemoteCopies:
    """Stands for the workers' copies of a task's env, so that they are closed with the task."""

    def __init__(self) -> None:
        self.token = uuid.uuid4()

    def close(self) -> None:
        workers = _borrowed(self.token, len(_idle), only_holders=True)
        with contextlib.suppress(RuntimeError, TimeoutError):  # At exit, each worker closes its own.
            for future in [worker.executor.submit(_close_held) for worker in workers]:
                future.result(_CLOSING_SECONDS)
            _idle.extend(workers)


class ParallelEvaluator(PlainEvaluator):
    def __init__(self, task: EnvTask, interface: Interface, workers: int) -> None:
        super().__init__(task, interface)
        self.description = f"stepped in Python, in {workers} processes"
        self._count, self._blueprint = workers, task.blueprint()
        self._token = task.resource(_RemoteCopies).token
        self._version, self._code = uuid.uuid4(), self._blueprint.code()

    def play_jobs(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool, jobs: Sequence[int]
    ) -> Played:
        cuts = sorted({len(jobs) * part // self._count for part in range(self._count + 1)})
        calls = [(population, scaling, episodes, tallied, jobs[first:end]) for first, end in itertools.pairwise(cuts)]
        workers = _borrowed(self._token, len(calls))
        for worker in [each for each in workers if each.code | self._code != self._code | each.code]:
            worker.executor.shutdown(wait=False)  # The env's module has been reloaded since it started.
            workers.remove(worker)
        workers += [_Worker(new_worker(_IDLE_SECONDS), os.getpid()) for _ in calls[len(workers) :]]
        try:
            parts = self._gathered(workers, calls)
        except BaseException as error:
            for worker in workers:
                worker.executor.shutdown(wait=False, kill_workers=True)
            if isinstance(error, BrokenExecutor | PicklingError):
                raise UsageError(self._explained(error)) from None
            raise
        _idle.extend(workers)
        results, sums = map(np.concatenate, zip(*parts, strict=True))
        return results, sums

    def _gathered(self, workers: list[_Worker], calls: list[tuple[Any, ...]]) -> list[Played]:
        """The blueprint goes only to a worker that says that it needs it."""
        parts: list[Any] = [None] * len(calls)
        for orders in (None, (self._blueprint, self.interface)):
            futures = {
                index: worker.executor.submit(_play_in_worker, self._token, self._version, orders, calls[index])
                for index, worker in enumerate(workers)
                if parts[index] is None
            }
            for index, future in futures.items():
                parts[index], workers[index].holds = future.result(), self._token
                workers[index].code |= self._code
        return parts

    def _explained(self, error: BaseException) -> str:
        cause = str(error.__cause__ or "").strip("\"'\n").splitlines()[-1:]
        what = "could not be sent to a worker process" if cause else "took its worker process down"
        return " ".join([f"{self.task.name} {what}.", *cause, "With threads=1 it is stepped in this process"])


@dataclass
class _Held:
    """In a worker: the env that it keeps from call to call."""

    token: uuid.UUID
    env: Env
    version: uuid.UUID | None = None
    player: Any = None


_held: list[_Held] = []


@atexit.register
def _close_held() -> None:
    while _held:
        _held.pop().env.close()


def _play_in_worker(
    token: uuid.UUID, version: uuid.UUID, orders: tuple[Blueprint, Interface] | None, call: tuple[Any, ...]
) -> Played | None:
    if not _held or _held[0].version != version:
        if orders is None:
            return None
        blueprint, interface = orders
        if _held and _held[0].token == token:
            blueprint.update(_held[0].env)
        else:
            _close_held()
            _held.append(_Held(token, blueprint.build(set())))
        _held[0].player = NetworkPlayer(Arena(_held[0].env, blueprint.name), GlobalDraws(), interface)
        _held[0].version = version
    player: NetworkPlayer = _held[0].player
    return player.play_jobs(*call)
