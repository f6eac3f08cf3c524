"""The evaluator that hands out a Python env's episodes to workers, each with a copy of the env, as they fall idle."""

import math
import pickle
from collections import Counter
from collections.abc import Iterable, Sequence

import cloudpickle
import numpy as np

from neuroevo.errors import UsageError
from neuroevo.evaluation.batches import Batch, Call, Failed, Parcel, Setup, WorkerError, new_id
from neuroevo.evaluation.crew import DEADLY, Crew, Worker
from neuroevo.evaluation.episodes import Episodes
from neuroevo.evaluation.plain import JobResults, PlainEvaluator
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import LazyPopulation, Population, checked_weights
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.task import EnvTask

_SHORTEST_BATCH, _LONGEST_BATCH = 5, 100  # In latencies.
_MEMORY = 0.9
_MOST_TRIES = 4  # At one batch.


class Pace:
    """How long a task's latest episodes took, on average."""

    def __init__(self) -> None:
        self._seconds = self._jobs = 0.0

    def note(self, seconds: float, jobs: int) -> None:
        self._seconds, self._jobs = _MEMORY * self._seconds + seconds, _MEMORY * self._jobs + jobs

    def jobs_in(self, seconds: float) -> int:
        """How many take so long. 1 if none has been timed."""
        return max(1, int(seconds * self._jobs / self._seconds)) if self._seconds > 0 else 1


def batch_size(left: int, total: int, workers: int, pace: Pace, latency: float) -> int:
    """Half a worker's share of what is left: large batches save waiting, and small ones let all end together."""
    least = min(pace.jobs_in(_SHORTEST_BATCH * latency), math.ceil(total / workers))
    return min(max(math.ceil(left / (2 * workers)), least), pace.jobs_in(_LONGEST_BATCH * latency), left)


def joined(parts: Iterable[JobResults]) -> JobResults:
    results, sums = zip(*parts, strict=True)
    return np.concatenate(results), np.concatenate(sums)


class _Copies:
    """Stands for the workers' copies of a task's env, so that they are closed with the task."""

    def __init__(self) -> None:
        self.owner = new_id()
        self.crews: dict[type, Crew] = {}

    def close(self) -> None:
        for crew in self.crews.values():
            crew.release(self.owner)


class WorkersTraceback(Exception):
    """Shown as the cause of an error that was raised in a worker."""


class ParallelEvaluator(PlainEvaluator):
    def __init__(self, task: EnvTask, interface: Interface, crew: Crew) -> None:
        super().__init__(task, interface)
        self.description = f"stepped in Python, {crew.place}"
        self._crew, self._pace, copies = crew, task.resource(Pace), task.resource(_Copies)
        self._owner, copies.crews[type(crew)] = copies.owner, crew
        setup = Setup(self._owner, task.blueprint(), interface)
        try:
            self._setup = Parcel(new_id(), cloudpickle.dumps(setup))
        except Exception as error:
            raise self._explained(f"could not be sent to a worker process. {type(error).__name__}: {error}") from None

    def _explained(self, problem: object) -> UsageError:
        return UsageError(f"{self.task.name} {problem}. {self._crew.advice}")

    def ready_workers(self, jobs: int) -> int:
        """How many could begin on so many jobs at once. Any more that are needed are started."""
        with self._crew.hired(self._owner, jobs):
            return len(self._crew.workers())

    def play_jobs(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool, jobs: Sequence[int]
    ) -> JobResults:
        is_brief = isinstance(population, LazyPopulation) or len(population) <= 2
        call = Call(population.layout, population if is_brief else None, scaling, episodes, tallied)
        parcel, weights = Parcel(new_id(), cloudpickle.dumps(call)), None if is_brief else checked_weights(population)

        def message(worker: Worker, some: Sequence[int], in_full: bool) -> bytes:
            batch = Batch(
                self._setup if in_full or worker.setup != self._setup.id else Parcel(self._setup.id),
                parcel if in_full or worker.call != parcel.id else Parcel(parcel.id),
                some,
                None if weights is None else weights[some[0] // episodes.each : some[-1] // episodes.each + 1],
            )
            worker.owner, worker.setup, worker.call = self._owner, self._setup.id, parcel.id
            return pickle.dumps(batch)

        crew, left = self._crew, jobs
        busy: dict[Worker, Sequence[int]] = {}
        returned: list[Sequence[int]] = []  # By a worker that has gone, or that lacked a parcel.
        tries: Counter[int] = Counter()
        parts: dict[int, JobResults] = {}
        try:
            with crew.hired(self._owner, len(jobs)):
                while left or returned or busy:
                    workers = crew.workers()
                    for worker in (each for each in workers if each not in busy and (left or returned)):
                        if in_full := bool(returned):
                            busy[worker] = returned.pop()
                        else:
                            size = batch_size(len(left), len(jobs), len(workers), self._pace, crew.latency)
                            busy[worker], left = left[:size], left[size:]
                        crew.send(worker, message(worker, busy[worker], in_full))
                    for worker, reply in crew.replies():
                        some = busy.pop(worker)
                        tries[some[0]] += 1
                        if (played := self._opened(reply, len(some))) is not None:
                            parts[some[0]] = played
                        elif tries[some[0]] < _MOST_TRIES:
                            returned.append(some)
                        else:
                            raise WorkerError(DEADLY)
        except WorkerError as problem:
            raise self._explained(problem) from None
        return joined(parts[first] for first in sorted(parts))

    def _opened(self, reply: bytes | None, jobs: int) -> JobResults | None:
        answer = None if reply is None else pickle.loads(reply)
        if answer is None:
            return None
        if isinstance(answer, Failed):
            raise answer.error from WorkersTraceback(f"\n{answer.traceback}")
        self._pace.note(answer.seconds, jobs)
        played: JobResults = answer.played
        return played
