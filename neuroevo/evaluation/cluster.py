"""The workers of a Dask cluster, which may come and go."""

import asyncio
import contextlib
import logging
import math
import pickle
import time
from collections.abc import Iterator, Sequence
from concurrent import futures
from typing import Any

from neuroevo.errors import UsageError, import_extra
from neuroevo.evaluation.batches import WorkerError, answer, new_id
from neuroevo.evaluation.crew import CLOSING_SECONDS, DEADLY, Crew, Worker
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


async def _exchange(client: Any, address: str, message: bytes) -> bytes:
    """On the client's event loop, where any number can be under way, and each can be cancelled."""
    key, task = f"neuroevo-{new_id().hex()}", pickle.dumps(_Answer(message))
    future = client.submit(pickle.loads, task, key=key, workers=[address])
    result = asyncio.ensure_future(future)
    result.add_done_callback(lambda _: result.cancelled() or result.exception())  # Or asyncio logs an abandoned one.
    try:
        return bytes(await asyncio.shield(result))  # Dask fetches results together: cancelling one would cancel all.
    finally:
        future.release()


class Cluster(Crew):
    """Each batch is a Dask task for one worker, which holds the env.

    A lost worker's task is taken back. With `allow_other_workers` Dask would move it, but not to one that joins later.

    Args:
        where: A scheduler's address, a Dask cluster, or a `distributed.Client`, which is left open.
    """

    place = "on a Dask cluster"
    advice = "Each of the cluster's workers needs gym-neuroevo and the env's modules, and memory for one env"
    latency = 0.02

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
        self._awaited: dict[futures.Future[bytes], _Remote] = {}
        self._counted_at = -math.inf
        self._said: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return Cluster, (self._address,)  # A copy of an agent makes its own connection.

    def warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning("%s", message)

    def client(self) -> Any:
        if self._is_ours and (self._client is None or self._client.status == "closed"):
            self._client = connect(self._address)
        return self._client

    @contextlib.contextmanager
    def hired(self, owner: bytes, jobs: int) -> Iterator[None]:
        try:
            yield
        finally:
            for reply in self._awaited:
                reply.cancel()
            self._awaited = {}

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[Any]:
        client = self.client()
        try:
            yield client
        except self._dask.KilledWorker:
            raise WorkerError(DEADLY) from None
        except ImportError as error:
            raise WorkerError(f"could not be sent to a worker. {type(error).__name__}: {error}") from None
        except Exception as error:
            if client.status == "running" and not isinstance(error, OSError | futures.CancelledError):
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

    def send(self, worker: Any, message: bytes) -> None:
        with self._explaining() as client:
            exchange = _exchange(client, worker.address, message)
            self._awaited[asyncio.run_coroutine_threadsafe(exchange, client.loop.asyncio_loop)] = worker

    def replies(self) -> Sequence[tuple[Worker, bytes | None]]:
        if not self._awaited:
            time.sleep(_ROLL_CALL_SECONDS)
        if lost := [each for each, to in self._awaited.items() if to.address not in self._workers and each.cancel()]:
            return [(self._awaited.pop(each), None) for each in lost]
        done = futures.wait(self._awaited, _ROLL_CALL_SECONDS, futures.FIRST_COMPLETED).done
        with self._explaining():
            return [(self._awaited.pop(each), each.result()) for each in done]

    def release(self, owner: bytes) -> None:
        if self._client is None or self._client.status != "running":
            return
        self._counted_at = -math.inf
        with contextlib.suppress(UsageError), self.hired(owner, 0):
            for worker in self.workers() if self._workers else ():
                if worker.owner == owner:
                    self.send(worker, pickle.dumps(owner))
            futures.wait(self._awaited, CLOSING_SECONDS)
        self._workers, self._counted_at = {}, -math.inf
        if self._is_ours:
            self._client.close()
            self._client = None
