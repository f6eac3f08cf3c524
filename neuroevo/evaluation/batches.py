"""What a worker is sent, and how it answers: the same in a process of this machine and on a cluster."""

import atexit
import contextlib
import os
import pickle
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cloudpickle

from gym_compiled.jit import working_time
from neuroevo.errors import summary_of
from neuroevo.evaluation.episodes import Episodes
from neuroevo.evaluation.plain import JobResults, NetworkPlayer
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Layout, Population, Weights
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.blueprints import Blueprint
from neuroevo.tasks.episode import Arena
from neuroevo.tasks.generators import GlobalDraws
from neuroevo.tasks.wrappers import Env


def new_id() -> bytes:
    return os.urandom(16)


class Parcel(NamedTuple):
    """Something that a worker keeps. `pickled` is left out if it should have that already."""

    id: bytes
    pickled: bytes | None = None


class Setup(NamedTuple):
    """How to make the env. `owner` stands for the task, so that a change to it need not make a new one."""

    owner: bytes
    blueprint: Blueprint
    interface: Interface


class Call(NamedTuple):
    """What the batches of one call of the evaluator share. Without a `population`, each brings its own weights."""

    layout: Layout
    population: Population | None
    scaling: Scaling | None
    episodes: Episodes
    tallied: bool


class Batch(NamedTuple):
    """Jobs to play, with parcels of a `Setup` and a `Call`. `weights` begin with those of the first job's network."""

    setup: Parcel
    call: Parcel
    jobs: Sequence[int]
    weights: Weights | None


class Done(NamedTuple):
    played: JobResults
    seconds: float


class Failed(NamedTuple):
    error: BaseException
    traceback: str


class WorkerError(Exception):
    """A failure of a worker itself, and not of an episode. The message goes on from the env's name."""


@dataclass
class _Held:
    owner: bytes
    env: Env
    setup: bytes = b""
    player: Any = None
    call_id: bytes = b""
    call: Any = None


_held: list[_Held] = []  # One env at most: another's setup may change globals that it reads.
_turn = threading.Lock()  # A Dask worker may have several threads.


def answer(message: bytes) -> bytes:
    """To a pickled `Batch`: `Done`, `Failed`, or None for a lack of parcels. An owner's id has its env closed."""
    with _turn:
        try:
            request = pickle.loads(message)
            if isinstance(request, Batch):
                return pickle.dumps(_play(request))
            if _held and _held[0].owner == request:
                close_env()
            return pickle.dumps(None)
        except Exception as error:
            failure = Failed(_portable(error), traceback.format_exc())
            with contextlib.suppress(Exception):
                close_env()  # It may be broken.
            return bytes(cloudpickle.dumps(failure))


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(summary_of(error))
    return error


@atexit.register
def close_env() -> None:
    while _held:
        _held.pop().env.close()


def _play(batch: Batch) -> Done | None:
    if not _held or _held[0].setup != batch.setup.id:
        if batch.setup.pickled is None:
            return None
        _set_up(batch.setup.id, batch.setup.pickled)
    held = _held[0]
    if held.call_id != batch.call.id:
        if batch.call.pickled is None:
            return None
        held.call_id, held.call = batch.call.id, pickle.loads(batch.call.pickled)
    layout, population, scaling, episodes, tallied = held.call
    first, started = 0, working_time()
    if batch.weights is not None:
        population, first = Population(layout, batch.weights), batch.jobs[0] // episodes.each
    played = held.player.play_jobs(population, scaling, episodes, tallied, batch.jobs, first)
    return Done(played, working_time() - started)


def _set_up(id: bytes, pickled: bytes) -> None:
    try:
        owner, blueprint, interface = pickle.loads(pickled)
    except Exception as error:
        raise WorkerError(f"could not be sent to a worker process. {type(error).__name__}: {error}") from error
    if _held and _held[0].owner == owner:
        blueprint.update(_held[0].env)
    else:
        close_env()
        _held.append(_Held(owner, blueprint.build(set())))
    _held[0].setup, _held[0].player = id, NetworkPlayer(Arena(_held[0].env, blueprint.name), GlobalDraws(), interface)
