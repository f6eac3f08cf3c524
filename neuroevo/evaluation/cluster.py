"""The workers of a Dask cluster, which may come and go."""

import contextlib
import logging
import math
import pickle
import queue
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from neuroevo.errors import UsageError, import_extra
from neuroevo.evaluation.batches import WorkerError, answer, new_id
from neuroevo.evaluation.crew import CLOSING_SECONDS, Crew, Worker
from neuroevo.workers import connect

_ROLL_CALL_SECONDS = 1

log = logging.getLogger("neuroevo")


class _Remote(Worker):
    def __init__(self, address: str) -> None:
        self.address = address


class _Answer:
    """Unpickling this answers the message. The scheduler then sees only bytes, and need not import this package."""

    def __init__(self, message: bytes) -> None:
        self._message = message

    def __reduce__(self) -> tuple[Any, ...]:
        return answer, (self._message,)


class Cluster(Crew):
    """Each batch is a Dask task for the worker that is free. If that one is lost, Dask runs it on another.

    Args:
        where: A scheduler's address, a Dask cluster, or a `distributed.Client`, which is left open.
    """

    place = "on a Dask cluster"
    advice = "Each of the cluster's workers needs gym-neuroevo and the env's modules, and memory for one env"
    latency = 0.01

    def __init__(self, where: Any) -> None:
        self._dask = import_extra("distributed", "cluster")
        self._is_ours = not isinstance(where, self._dask.Client)
        self._client = None if self._is_ours else where
        address = (
            getattr(where, "scheduler_address", where) if self._is_ours else getattr(where.scheduler, "address", "")
        )
        if not (isinstance(address, str) and address):
            raise UsageError(f"cluster must be a Dask scheduler's address or an open distributed.Client, not {where!r}")
        self._address = address
        self._workers: dict[str, _Remote] = {}
        self._counted_at = -math.inf
        self._said: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cluster, (self._address,)  # A copy of an agent makes its own connection.

    def warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", message)

    def client(self) -> Any:
        if self._client is None:
            self._client = connect(self._address)
        return self._client

    @contextlib.contextmanager
    def hired(self, owner: bytes, jobs: int) -> Iterator[None]:
        self._running: dict[Any, Worker] = {}
        self._finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        try:
            yield
        finally:
            for future in self._running:
                future.release()

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[Any]:
        client = self.client()
        try:
            yield client
        except self._dask.KilledWorker:
            raise WorkerError("took several workers down, one after another") from None
        except ImportError as error:
            raise WorkerError(f"could not be sent to a worker. {type(error).__name__}: {error}") from None
        except Exception as error:
            if client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise UsageError(f"lost the connection to the Dask scheduler at {self._address}") from error

    def workers(self) -> Sequence[Worker]:
        if time.monotonic() - self._counted_at >= _ROLL_CALL_SECONDS:
            with self._explaining() as client:
                self._workers = {each: self._workers.get(each) or _Remote(each) for each in client.nthreads()}
            self._counted_at = time.monotonic()
            if not self._workers:
                self.warn_once(f"The scheduler at {self._address} has no workers: waiting for some.")
        return list(self._workers.values())

    def _submitted(self, client: Any, worker: Any, message: bytes) -> Any:
        key, task = f"neuroevo-{new_id().hex()}", pickle.dumps(_Answer(message))
        return client.submit(pickle.loads, task, key=key, workers=[worker.address], allow_other_workers=True)

    def send(self, worker: Worker, message: bytes) -> None:
        with self._explaining() as client:
            future = self._submitted(client, worker, message)
            self._running[future] = worker
            future.add_done_callback(self._finished.put)

    def replies(self) -> list[tuple[Worker, bytes]]:
        try:
            futures = [self._finished.get(timeout=_ROLL_CALL_SECONDS)]
        except queue.Empty:
            return []
        futures += [self._finished.get() for _ in range(self._finished.qsize())]
        with self._explaining() as client:
            replies = client.gather(futures)
        for future in futures:
            future.release()  # Or Dask would play it again to replace a lost worker's copy.
        return list(zip(map(self._running.pop, futures), replies, strict=True))

    def release(self, owner: bytes) -> None:
        client, workers, self._workers, self._counted_at = self._client, self._workers.values(), {}, -math.inf
        if client is None or client.status != "running":
            return
        with contextlib.suppress(Exception):  # A cluster that is shutting down closes its envs itself.
            deadline = time.monotonic() + CLOSING_SECONDS
            for future in [self._submitted(client, each, pickle.dumps(owner)) for each in workers if each.owner]:
                future.result(max(deadline - time.monotonic(), 0.01))
        if self._is_ours:
            self._client = None
            client.close()
