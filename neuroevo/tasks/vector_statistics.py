"""What Gymnasium's normalising wrappers have learnt, around a vector env or around each of its lanes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from numpy.typing import NDArray

from neuroevo.tasks.vector_layers import vector_layers
from neuroevo.tasks.vector_task import VectorTask

_FIELDS = ("mean", "var", "count")
_LANES = "lanes"


def _normalisers(task: VectorTask, observations_only: bool) -> Iterator[tuple[object, str, list[Any]]]:
    """The place and attribute of each, with its `RunningMeanStd`s. Those of worker processes are copies."""
    inner, *wrappers = vector_layers(task.env)
    for name in ("obs_rms",) if observations_only else ("obs_rms", "return_rms"):
        if isinstance(inner, SyncVectorEnv | AsyncVectorEnv) and task.lane and task.lane.env.has_wrapper_attr(name):
            yield _LANES, name, list(inner.get_attr(name))
        yield from ((depth, name, [vars(each)[name]]) for depth, each in enumerate(wrappers) if name in vars(each))


def normalisers_of(task: VectorTask, observations_only: bool) -> dict[str, NDArray[Any]]:
    return {
        f"vector/{place}/{name}/{field}": np.array([getattr(each, field) for each in moments])
        for place, name, moments in _normalisers(task, observations_only)
        for field in _FIELDS
    }


def restore_normalisers(task: VectorTask, statistics: dict[str, NDArray[Any]], observations_only: bool) -> None:
    """For such as this env has too. If it has more lanes, they take the saved ones in turn."""
    for place, name, moments in _normalisers(task, observations_only):
        for field in _FIELDS:
            saved = statistics.get(f"vector/{place}/{name}/{field}", ())
            for lane, each in enumerate(moments if len(saved) else ()):
                value = saved[lane % len(saved)]
                setattr(each, field, value.copy() if value.ndim else value.item())
        if place == _LANES:
            task.env.unwrapped.set_attr(name, moments)
