"""Worker processes on this machine. Starting one takes a second, so evaluators borrow them call by call."""

import contextlib
import functools
import gc
import importlib
import multiprocessing.connection
import multiprocessing.util
import os
import pickle
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from neuroevo.evaluation.batches import WorkerError, answer
from neuroevo.evaluation.crew import CLOSING_SECONDS, Crew, Worker
from neuroevo.evaluation.plain import policy_actor
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Layout, Network
from neuroevo.networks.policy import Policy
from neuroevo.workers import kill, start_process

_IDLE_SECONDS = 300
_DOWN = "took its worker process down"


def _serve(connection: Any, modules: Sequence[str]) -> None:
    """In the worker. It says hello only after all that is slow, since its parent may have better to do than wait."""
    for module in modules:
        importlib.import_module(module)
    layout, box = Layout(inputs=1, hidden=(), outputs=1), spaces.Box(-1, 1, (1,))
    policy_actor(Policy(Network(layout, np.zeros(layout.size, np.float32)), Interface(box, box), None))(np.zeros(1))
    gc.freeze()  # Or the parent, as it exits, would wait while all that Numba has made is collected.
    with contextlib.suppress(EOFError, OSError):
        connection.send_bytes(b"")
        while message := connection.recv_bytes():
            connection.send_bytes(answer(message))


class _Process(Worker):
    """It is reached by a bare pipe: an executor's queues and threads take several times as long."""

    def __init__(self, modules: Sequence[str]) -> None:
        self.process, self.connection = start_process(_serve, modules)
        self.has_started = self.is_busy = False
        self.last_used = time.monotonic()
        self.code: dict[Any, Any] = {}  # That it may have imported.
        self._last_code: dict[Any, Any] | None = None
        # Unlike `atexit`'s functions, this runs before multiprocessing waits for its children, and in those too.
        self.stop = multiprocessing.util.Finalize(None, self._stop, exitpriority=0)

    def _stop(self) -> None:
        if (self.is_busy or not self.has_started) and self.process.is_alive():
            kill(self.process)
        with contextlib.suppress(OSError), self.connection:
            self.connection.send_bytes(b"")  # A forked child of ours may be holding the pipe open.

    def takes_on(self, code: dict[Any, Any]) -> bool:
        """False if the env's module has been reloaded since this imported it."""
        if code is not self._last_code:
            if self.code | code != code | self.code:
                return False
            self.code, self._last_code = self.code | code, code
        return True

    def send(self, message: bytes) -> None:
        self.is_busy = True
        try:
            self.connection.send_bytes(message)
        except OSError:
            raise WorkerError(_DOWN) from None

    def receive(self) -> bytes:
        self.is_busy = True  # Should Ctrl-C strike, half a message may be left in the pipe.
        try:
            reply: bytes = self.connection.recv_bytes()
        except EOFError, OSError:
            raise WorkerError(_DOWN if self.has_started else "could not be given a worker process") from None
        self.has_started, self.is_busy = True, False
        return reply


class _Pool:
    """The idle workers. Each keeps the env that it last had, and ends if it is not needed for a while."""

    def __init__(self) -> None:
        self._idle: list[_Process] = []
        self._lock = threading.RLock()
        threading.Thread(target=self._retire, name="neuroevo-workers", daemon=True).start()

    def borrow(self, owner: bytes, most: int | None = None) -> list[_Process]:
        """So many, the owner's first, or else just the owner's."""
        with self._lock:
            ranked = sorted(self._idle, key=lambda each: (each.owner != owner, not each.has_started))
            chosen = [each for each in ranked if each.owner == owner] if most is None else ranked[:most]
            self._idle = [each for each in self._idle if each not in chosen]
        return chosen

    def give_back(self, workers: list[_Process]) -> None:
        for worker in workers:
            worker.last_used = time.monotonic()
            if worker.is_busy:
                worker.stop()
            else:
                with self._lock:
                    self._idle.append(worker)

    def _retire(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS / 10)
            with self._lock:
                for worker in [each for each in self._idle if time.monotonic() - each.last_used > _IDLE_SECONDS]:
                    self._idle.remove(worker)
                    worker.stop()


@functools.cache
def _pool(process: int) -> _Pool:
    """Keyed by process, because a forked child must leave its parent's workers alone."""
    return _Pool()


class Processes(Crew):
    """Args:
    code: The env's, from `Blueprint.code`.
    modules: For a new worker to import as it starts.
    """

    advice = "With threads=1 it is stepped in this process"
    latency = 4e-4

    def __init__(self, count: int, code: dict[Any, Any], modules: Sequence[str] = ()) -> None:
        self.place = f"in {count} processes"
        self._count, self._code, self._modules = count, code, modules
        self._hired: list[_Process] = []

    @contextlib.contextmanager
    def hired(self, owner: bytes, jobs: int) -> Iterator[None]:
        pool, count = _pool(os.getpid()), min(self._count, jobs)
        self._hired = pool.borrow(owner, count)
        try:
            for worker in list(self._hired):
                if worker.process.is_alive() and worker.takes_on(self._code):
                    if not worker.has_started and worker.connection.poll():
                        worker.receive()
                    continue
                self._hired.remove(worker)
                worker.stop()
                if not worker.has_started and worker.process.exitcode == 1:  # Another would fail in the same way.
                    raise WorkerError("could not be given a worker process")
            while len(self._hired) < count:
                self._hired.append(_Process(self._modules))
                self._hired[-1].takes_on(self._code)
            yield
        finally:
            pool.give_back(self._hired)

    def workers(self) -> Sequence[Worker]:
        return [each for each in self._hired if each.has_started]

    def send(self, worker: Any, message: bytes) -> None:
        worker.send(message)

    def replies(self) -> list[tuple[Worker, bytes]]:
        awaited = {each.connection: each for each in self._hired if each.is_busy or not each.has_started}
        ready = multiprocessing.connection.wait(list(awaited), 1)
        if not ready and not all(each.process.is_alive() for each in awaited.values()):
            raise WorkerError(_DOWN)  # A child of its own is keeping its pipe open.
        return [(awaited[each], reply) for each in ready if (reply := awaited[each].receive())]

    def release(self, owner: bytes) -> None:
        pool = _pool(os.getpid())
        workers = pool.borrow(owner)
        try:
            for worker in workers:
                with contextlib.suppress(WorkerError):  # At exit it has ended already, and closed its env.
                    worker.owner = worker.setup = b""
                    worker.send(pickle.dumps(owner))
            for worker in workers:
                with contextlib.suppress(WorkerError, OSError):
                    if worker.connection.poll(CLOSING_SECONDS):
                        worker.receive()
        finally:
            pool.give_back(workers)
