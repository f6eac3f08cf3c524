"""Worker processes, and how many the machine has cores for."""

import contextlib
import functools
import multiprocessing
import os
import signal
import threading
import time
from pathlib import Path
from typing import Any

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


def new_worker(idle_seconds: float | None = None) -> Any:
    """An executor of one process, so that a crash costs only what that process was doing."""
    from joblib.externals import loky

    return loky.ProcessPoolExecutor(
        1, timeout=idle_seconds, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD
    )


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
