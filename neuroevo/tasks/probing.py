"""Finding out, with some random steps, whether an env's episodes depend on their seeds alone."""

import contextlib
import copy
import functools
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector.utils import batch_space

from neuroevo.tasks.digests import digest
from neuroevo.tasks.edits import EditTracker
from neuroevo.tasks.episode import Arena, Ending, play
from neuroevo.tasks.fingerprint import Path, assign, describe, is_shared
from neuroevo.tasks.masks import random_legal
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.vector_task import VectorTask
from neuroevo.tasks.wrappers import Env, time_limit

_STEPS = 100


class Seeding(NamedTuple):
    """Attributes:
    repeats: Whether a seed gave the same episode again, after another had been played.
    matters: Whether two seeds gave different episodes.
    trace: A digest of the first episode.
    """

    repeats: bool
    matters: bool
    trace: object = None


def probe_seeding(task: EnvTask, env: Env | None = None) -> Seeding:
    """Of the task's env, or of a copy of it."""
    if isinstance(task, VectorTask):
        return _probe_vector(task)
    first_seed = task.seed_range().start
    arena = Arena(task.env if env is None else env, task.name)
    actions, masks = copy.deepcopy(task.spaces()[1]), arena.masks() if task.has_masks() else None
    limit = min(_STEPS, time_limit(task.env) or _STEPS)

    def trace(seed: int, seed_generators: Any) -> tuple[bytes, Ending]:
        seen = hashlib.sha256()

        def act(observation: Any) -> Any:
            seen.update(repr(digest(observation)).encode())
            return actions.sample() if masks is None else random_legal(actions, masks())

        if seed_generators:
            seed_generators(seed)
        actions.seed(0)
        ending = play(arena.episode(seed, step_limit=limit), act)
        return seen.digest(), ending

    with task.in_use(), task.lock:
        task.interruptions += env is None
        seeds = (first_seed, first_seed + 1, first_seed)
        first, other, again = task.draws.seeded(lambda some, seed: [trace(each, seed) for each in some], seeds)
    return Seeding(first == again, first != other, first)


def _probe_vector(task: VectorTask) -> Seeding:
    """Up to the end of any lane's episode."""

    def trace(seed: int, seed_generators: Any) -> list[object]:
        seed_generators(seed)
        actions.seed(0)
        seen: list[object] = [digest(arena.reset(seed))]
        for _ in range(_STEPS):
            answer = arena.step(actions.sample())
            seen += map(digest, answer[:2])
            if np.any(answer[2:4]):
                break
        return seen

    first_seed = task.seed_range().start
    with task.in_use(), task.turn() as arena:
        actions = batch_space(task.spaces()[1], arena.count)
        seeds = (first_seed, first_seed + arena.count, first_seed)
        first, other, again = task.draws.seeded(lambda some, seed: [trace(each, seed) for each in some], seeds)
    return Seeding(first == again, first != other)


def shared_history(task: EnvTask) -> str | None:
    """A class attribute or global through which earlier episodes decide later ones, even in a new env."""
    if isinstance(task, VectorTask):
        return None
    tracker = task.track()
    shared = {path: tracker.now.values.get(path) for path in sorted(filter(is_shared, tracker.state), key=repr)}
    try:
        before = copy.deepcopy(shared)
    except Exception:
        return None
    traces = []
    for _ in range(2 if shared else 0):
        task.renew()
        with task.in_use():
            for path, value in copy.deepcopy(before).items():
                with contextlib.suppress(LookupError, TypeError, AttributeError):
                    assign(task.track().now, path, value)
        traces.append(probe_seeding(task).trace)
    if not traces or traces[0] != traces[1]:  # Putting them back does not make it repeat, so they are not to blame.
        return None
    task.renew()
    return describe(next(iter(shared))) if probe_seeding(task).trace != traces[0] else None


@dataclass
class Copies:
    envs: list[Env]
    were_independent: bool = False


class _Spares:
    """Copies of a task's env that are kept for scoring. None at all once they have proved unfit."""

    def __init__(self) -> None:
        self.envs: list[Env] = []
        self.are_fit = True


@contextlib.contextmanager
def independent_copies(task: EnvTask, count: int) -> Iterator[Copies]:
    """Copies on which episodes may run side by side, if there can be any.

    Afterwards, `were_independent` says whether nothing outlasted an episode.
    """
    spares = task.resource(_Spares)
    spares.are_fit &= not task.draws.seen
    if spares.are_fit and task.has_maker and not spares.envs:
        spares.envs = task.copies(1)
        spares.are_fit = bool(spares.envs) and _is_independent(task, spares.envs[0])
    if spares.are_fit and 0 < len(spares.envs) < count:
        spares.envs += task.copies(count - len(spares.envs))
    lanes = Copies(spares.envs[:count] if spares.are_fit and len(spares.envs) >= count else [])
    checks = [_memory_check(task, env) for env in lanes.envs]
    yield lanes
    lanes.were_independent = spares.are_fit = spares.are_fit and bool(checks) and not any(check() for check in checks)


def _is_independent(task: EnvTask, env: Env) -> bool:
    remembers = _memory_check(task, env)
    return probe_seeding(task, env).repeats and not task.draws.seen and not remembers()


def _memory_check(task: EnvTask, env: Env) -> Callable[[], set[Path]]:
    reset = functools.partial(task.reset, task.seed_range().start, env)
    return functools.partial(EditTracker(env, reset).lasting, reset)
