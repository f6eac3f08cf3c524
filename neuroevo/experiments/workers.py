"""Where jobs run: in worker processes, or on a Dask cluster."""

import multiprocessing
import tempfile
import threading
import warnings
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, wait
from pathlib import Path
from pickle import PicklingError
from typing import Any

from neuroevo.errors import import_extra
from neuroevo.experiments.job import Outcome, run_job
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Failure
from neuroevo.experiments.watchdog import hang_in, has_rung
from neuroevo.workers import can_start_workers, connect, new_worker

_ALARM_CHECK_SECONDS = 0.5

_one_child_at_a_time = threading.Lock()


def on_processes(jobs: list[Job], count: int) -> Generator[Outcome]:
    """Outcomes as they finish."""
    yield from _on_workers(jobs, count) if can_start_workers() else map(run_job, jobs)


def _on_workers(jobs: list[Job], count: int) -> Generator[Outcome]:
    waiting = jobs[::-1]
    running: dict[Any, tuple[Any, Job, Path]] = {}
    idle = [new_worker() for _ in range(min(count, len(jobs)))]
    alarms = tempfile.TemporaryDirectory(prefix="neuroevo-", ignore_cleanup_errors=True)
    try:
        while waiting or running:
            while waiting and idle:
                worker, job, alarm = idle.pop(), waiting.pop(), Path(alarms.name, str(len(waiting)))
                running[worker.submit(run_job, job, alarm)] = worker, job, alarm
            done = wait(running, _ALARM_CHECK_SECONDS, FIRST_COMPLETED).done
            for future in [each for each, (*_, alarm) in running.items() if each in done or has_rung(alarm)]:
                worker, job, alarm = running.pop(future)
                has_hung = future not in done
                if has_hung or future.exception() is not None:
                    worker.shutdown(kill_workers=True)
                    worker = new_worker()
                idle.append(worker)
                yield Failure(job.definition, job.seed, hang_in(alarm)) if has_hung else _outcome(future, job)
    finally:
        for worker, *_ in running.values():
            worker.shutdown(kill_workers=True)
        for worker in idle:
            worker.shutdown(wait=False)
        alarms.cleanup()


def _on_dask_worker(job: Job) -> Outcome:
    """Only a process can be stopped, so a run that may have to be gets one of its own."""
    if job.hang_seconds is None:
        return run_job(job)
    with _one_child_at_a_time:
        # Dask's workers are daemons, which may have no children lest these be orphaned. Ours end with their parent.
        process = multiprocessing.current_process()
        was_daemon, process.daemon = process.daemon, False
        try:
            [outcome] = _on_workers([job], 1)
        finally:
            process.daemon = was_daemon
    return outcome


def on_cluster(jobs: list[Job], address: str) -> Generator[Outcome]:
    """Outcomes as they finish. Dask gives the jobs of a lost worker to another."""
    distributed = import_extra("distributed", "cluster")
    with connect(address) as client:
        if not client.nthreads():
            warnings.warn(f"the scheduler at {address} has no workers yet: waiting for some", stacklevel=2)
        futures = {
            client.submit(_on_dask_worker, job, pure=False, priority=-rank): job for rank, job in enumerate(jobs)
        }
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
            lines = str(error.__cause__).strip('"\n').splitlines()
            problem += " " + [line for line in lines if not line.startswith("when serializing")][-1]
        return Failure(job.definition, job.seed, problem)
