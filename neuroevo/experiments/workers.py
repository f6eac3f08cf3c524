"""Where jobs run: in worker processes, or on a Dask cluster."""

import warnings
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, wait
from pickle import PicklingError
from typing import Any

from neuroevo.errors import UsageError, import_extra
from neuroevo.experiments.job import Outcome, run_job
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Failure
from neuroevo.workers import can_start_workers, new_worker

_CONNECT_SECONDS = 10


def on_processes(jobs: list[Job], count: int) -> Generator[Outcome, None, None]:
    """Outcomes as they finish."""
    if not can_start_workers():
        yield from map(run_job, jobs)
        return
    waiting = jobs[::-1]
    running: dict[Any, tuple[Any, Job]] = {}
    idle = [new_worker() for _ in range(min(count, len(jobs)))]
    try:
        while waiting or running:
            while waiting and idle:
                worker, job = idle.pop(), waiting.pop()
                running[worker.submit(run_job, job)] = worker, job
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, job = running.pop(future)
                if future.exception() is not None:
                    worker.shutdown(kill_workers=True)
                    worker = new_worker()
                idle.append(worker)
                yield _outcome(future, job)
    finally:
        for worker, _ in running.values():
            worker.shutdown(kill_workers=True)
        for worker in idle:
            worker.shutdown(wait=False)


def on_cluster(jobs: list[Job], address: str) -> Generator[Outcome, None, None]:
    """Outcomes as they finish. Dask gives the jobs of a lost worker to another."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if not client.nthreads():
            warnings.warn(f"the scheduler at {address} has no workers yet: waiting for some", stacklevel=2)
        futures = {client.submit(run_job, job, pure=False, priority=-rank): job for rank, job in enumerate(jobs)}
        for future in distributed.as_completed(futures, loop=client.loop):
            outcome = _outcome(future, futures.pop(future))
            future.release()  # Or Dask would repeat a finished run to replace a lost worker's copy.
            yield outcome


def _outcome(future: Any, job: Job) -> Outcome:
    try:
        return future.result()
    except Exception as error:
        problem = f"its worker failed: {type(error).__name__}: {error}".splitlines()[0]
        if isinstance(error, PicklingError) and error.__cause__:  # A traceback, which ends in what could not be sent.
            problem += " " + str(error.__cause__).strip('"\n').splitlines()[-1]
        return Failure(job.definition, job.seed, problem)
