"""Worker processes, the way to a cluster, and how many the machine has cores for."""

import contextlib
import functools
import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from neuroevo.errors import UsageError, import_extra

_CONNECT_SECONDS = 10
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_TOPOLOGY = Path("/sys/devices/system/cpu")


@functools.cache
def available_cores() -> int:
    """Within this process's affinity and its container's quota. Hyperthreads count."""
    import joblib  # Slow to import.

    return int(joblib.cpu_count())


def physical_cores() -> int:
    """Those of the available cores that share no hardware, so that timed runs on them do not slow each other."""
    import joblib

    count = int(joblib.cpu_count(only_physical_cores=True))
    # Under an affinity, as a job scheduler sets, joblib counts hyperthreads after all.
    with contextlib.suppress(OSError, AttributeError):
        siblings = {
            (_TOPOLOGY / f"cpu{cpu}/topology/thread_siblings_list").read_text() for cpu in os.sched_getaffinity(0)
        }
        count = min(count, len(siblings))
    return count


def can_start_workers() -> bool:
    """A daemon, such as a worker of `multiprocessing.Pool`, may have no children."""
    return not multiprocessing.current_process().daemon


def is_a_worker() -> bool:
    """Whether this process is one of somebody's pool, which will be using the other cores."""
    return multiprocessing.parent_process() is not None


def new_worker() -> Any:
    """An executor of one process, so that a crash costs only what that process was doing."""
    from joblib.externals import loky

    return loky.ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD)


def start_process(serve: Callable[..., None], *arguments: Any) -> tuple[Any, Any]:
    """A process that runs `serve(connection, *arguments)`, and the other end of that connection.

    Unlike one of multiprocessing's, it does not import the main script, which therefore needs no guard.
    """
    from joblib.externals import loky

    ours, theirs = multiprocessing.Pipe()
    with theirs:
        process = loky.backend.get_context("loky").Process(
            target=_run, args=(os.getpid(), theirs, pickle.dumps((serve, arguments))), env=_ONE_THREAD
        )
        process.start()
    return process, ours


def _run(parent_id: int, connection: Any, work: bytes) -> None:
    _follow(parent_id)  # Before the slow imports that unpickling brings.
    serve, arguments = pickle.loads(work)
    serve(connection, *arguments)


def kill(process: Any) -> None:
    """With its own children, such as a simulator."""
    from joblib.externals.loky.backend.utils import kill_process_tree

    kill_process_tree(process)


def connect(address: str) -> Any:
    """A Dask client that leaves the user's default one alone."""
    distributed = import_extra("distributed", "cluster")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def _follow(parent_id: int) -> None:
    """Leave Ctrl-C to the parent, and end with it: an orphan would slow whatever is started next."""
    import psutil

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
