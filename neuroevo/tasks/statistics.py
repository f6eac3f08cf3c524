"""Wrappers that learn as they are played, as `NormalizeObservation` does. What they learn belongs to the policy."""

import contextlib
from collections.abc import Container, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from neuroevo.tasks.edits import checksum
from neuroevo.tasks.fingerprint import assign, is_shared
from neuroevo.tasks.task import EnvTask, Task
from neuroevo.tasks.vector_statistics import normalisers_of, restore_normalisers
from neuroevo.tasks.vector_task import VectorTask
from neuroevo.tasks.wrappers import custom_layers

type Statistics = dict[str, NDArray[Any]]


def _wrappers(task: Task, kind: Any = gym.Wrapper) -> list[int]:
    layers = custom_layers(task.env) if isinstance(task, EnvTask) else []
    return [index for index, layer in enumerate(layers) if isinstance(layer, kind)]


def _kind_of(value: Any) -> str:
    return np.asarray(value).dtype.kind if isinstance(value, int | float | np.number | np.ndarray) else "O"


def _start_of(task: EnvTask, layer: int) -> tuple[str, NDArray[Any]]:
    """A wrapper that starts otherwise, say with a noise of its own, is another wrapper. A normaliser never is."""
    tracker, wrapper = task.track(), custom_layers(task.env)[layer]
    is_normaliser = any(
        {"mean", "count"} <= set(getattr(part, "__dict__", ())) for part in (wrapper, *vars(wrapper).values())
    )
    digests = [] if is_normaliser else tracker.original.items()
    plain = {repr((path, each)) for path, each in digests if path[0] == layer and each.kind == "plain"}
    return tracker.key((layer,)), np.array(checksum(sorted(plain)))


def statistics_of(task: Task, kind: Any = gym.Wrapper, also: Container[str] = ()) -> Statistics:
    """The numbers that playing has changed in each wrapper that keeps more than counts, and any under `also`."""
    if isinstance(task, VectorTask):
        return normalisers_of(task, kind is gym.ObservationWrapper)
    layers = _wrappers(task, kind)
    if not (layers and isinstance(task, EnvTask) and task.is_tracked):
        return {}
    tracker = task.track()
    tracker.catch_up()
    numbers = {
        path: value
        for path, value in tracker.now.values.items()
        if path[0] in layers and not is_shared(path) and _kind_of(value) in "iuf"
        if path in tracker.state or tracker.key(path) in also
    }
    keepers = {path[0] for path, value in numbers.items() if _kind_of(value) == "f" or tracker.key(path) in also}
    starts = dict(_start_of(task, layer) for layer in keepers)
    return starts | {tracker.key(path): np.array(value) for path, value in numbers.items() if path[0] in keepers}


def restore_statistics(task: Task, statistics: Statistics, kind: Any = gym.Wrapper) -> None:
    """For such of those wrappers as this env has too, at the same depth."""
    if not (statistics and isinstance(task, EnvTask)):
        return
    if isinstance(task, VectorTask):
        with task.in_use():
            restore_normalisers(task, statistics, kind is gym.ObservationWrapper)
        return
    starts = {layer: _start_of(task, layer) for layer in _wrappers(task, kind)}
    layers = [layer for layer, (key, start) in starts.items() if np.array_equal(statistics.get(key, ()), start)]
    tracker = task.track()
    with task.in_use():
        tracker.catch_up()
        for path, old in tracker.now.values.items():
            if path[0] in layers and _kind_of(old) in "iuf" and (new := statistics.get(tracker.key(path))) is not None:
                assign(tracker.now, path, new.copy() if new.ndim or isinstance(old, np.ndarray) else new.item())
                tracker.state.add(path)


def keeps_statistics(task: EnvTask) -> bool:
    """Whether copies of the env would each come to transform observations or rewards in their own way."""
    if isinstance(task, VectorTask):
        return bool(statistics_of(task))
    if _wrappers(task, gym.wrappers.NormalizeReward):
        return True
    if not (layers := _wrappers(task, gym.ObservationWrapper)):
        return False
    tracker = task.track()
    with observing_with(task, statistics_of(task, gym.ObservationWrapper)):  # They must not learn from this reset.
        return "f" in [_kind_of(tracker.now.values.get(path)) for path in task.lasting() if path[0] in layers]


@contextlib.contextmanager
def observing_with(task: Task, statistics: Statistics) -> Iterator[None]:
    """For scoring: observation wrappers start from an agent's statistics, and afterwards have their own again."""
    is_vector = isinstance(task, VectorTask)
    if not (statistics and isinstance(task, EnvTask) and (is_vector or _wrappers(task, gym.ObservationWrapper))):
        yield
        return
    with task.lock:
        task.seed_range()  # From then on, changes are tracked.
        own = statistics_of(task, gym.ObservationWrapper, statistics)
        restore_statistics(task, statistics, gym.ObservationWrapper)
        try:
            yield
        finally:
            restore_statistics(task, own, gym.ObservationWrapper)
