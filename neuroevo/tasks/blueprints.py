"""Making a copy of an env as it stands, with the changes that its user has made."""

import io
import pickle
import types
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cloudpickle
from gymnasium.wrappers import TimeLimit

from neuroevo.errors import UsageError
from neuroevo.tasks.digests import Digest
from neuroevo.tasks.edits import EditTracker
from neuroevo.tasks.fingerprint import (
    DELETED,
    TIME_LIMIT,
    Fingerprint,
    Path,
    assign,
    describe,
    differences,
    is_shared,
)
from neuroevo.tasks.making import Maker
from neuroevo.tasks.wrappers import Env, custom_layers, layers_of

_THIS_PROCESS = uuid.uuid4()


def _assignable(values: dict[Path, Any], path: Path) -> Path:
    """A part of a tuple, or of a method, can only be replaced together with the whole."""
    fixed = (tuple, types.MethodType, property, staticmethod, classmethod)
    while len(path) > 2 and (isinstance(values.get(path[:-1]), fixed) or path[-1] in ("func", "args", "keywords")):
        if isinstance(values.get(path[:-1]), dict):
            break
        path = path[:-1]
    return path


def _outermost(paths: Iterable[Path]) -> set[Path]:
    every = set(paths)
    return {path for path in every if not any(path[:length] in every for length in range(1, len(path)))}


def _pickled(values: dict[Path, Any], path: Path, env: Env) -> bytes | str | None:
    """Or why it cannot be. None for a value that was deleted. What refers to the env will refer to its copy."""
    if path not in values:
        return None
    layers, stream = {id(layer): index for index, layer in enumerate(custom_layers(env))}, io.BytesIO()

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            return layers.get(id(value))

    try:
        Pickler(stream).dump(values[path])
    except Exception as error:
        return str(error)
    return stream.getvalue()


def _unpickled(pickled: bytes, copy: Env) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Env:
            return custom_layers(copy)[index]

    return Unpickler(io.BytesIO(pickled)).load()


def _cannot_follow(name: str, path: Path, reason: str) -> UsageError:
    return UsageError(
        f"{name}'s {describe(path)} was changed, and its copies cannot be given that change ({reason}). "
        "Train on one env, with threads=1 or, for a baseline, n_envs=1"
    )


@dataclass(frozen=True)
class Blueprint:
    """How to make a copy of an env as it stands, in any process.

    Attributes:
        settings: A new env may differ in these although nobody edited them: a global that it read has changed
            since, or is as it was on import. So may its code, if that was patched, or its file edited.
        home: The process that it was drawn up in, where a copy has the very same classes and globals.
    """

    make: Maker
    name: str
    digests: dict[Path, Digest]
    edits: set[Path]
    settings: set[Path]
    pickles: dict[Path, bytes | str | None]
    home: uuid.UUID = _THIS_PROCESS

    @classmethod
    def of(cls, tracker: EditTracker, make: Maker, name: str) -> Blueprint:
        edited, now = tracker.alterations() | tracker.edited.keys(), tracker.now
        edits = _outermost(_assignable(now.values, path) for path in edited)
        settings = {*tracker.settings(), *filter(is_shared, tracker.settings("local"))}
        settings |= {path[:-1] for path in settings if path[-1] == "__code__"}
        pickles = {path: _pickled(now.values, path, tracker.env) for path in edits | settings}
        settings = {
            path for path in settings if isinstance(pickles[path], bytes) and _assignable(now.values, path) == path
        }
        return cls(make, name, now.digests, edits, settings, pickles)

    def _is_ours_to_set(self, path: Path) -> bool:
        return self.home != _THIS_PROCESS or not is_shared(path)

    def code(self) -> dict[tuple[Any, Path], Any]:
        """A digest of each function, by its class and path."""
        paths = (path for path in self.digests if path[-1] == "__code__" and is_shared(path))
        return {(self.digests[path[:1]].summary, path[1:]): self.digests[path].summary for path in paths}

    def build(self, unsteady: set[Path]) -> Env:
        """`unsteady` gathers the paths, such as a port's or a timestamp's, where no two new envs agree."""
        env = self.make()
        made = Fingerprint(env)
        strays = self.settings & made.digests.keys() & differences(made.digests, self.digests)
        strays = {path for path in strays - self.edits if self._is_ours_to_set(path)}
        if strays - unsteady:
            self.update(env, filter(is_shared, strays))  # Its `__init__` may read these.
            env.close()
            env = self.make()
            unsteady |= _unsteady(made, Fingerprint(env), self.digests)
        self.update(env, strays - unsteady)
        return env

    def update(self, env: Env, strays: Iterable[Path] = ()) -> None:
        paths = set(filter(self._is_ours_to_set, self.edits.union(strays)))
        if not paths:
            return
        copy = Fingerprint(env)
        # What the two envs share, such as a list that both append to, is left as it is.
        unlike = {path[:length] for path in differences(copy.digests, self.digests) for length in range(len(path) + 1)}
        for path in sorted(paths & unlike, key=len):
            if isinstance(copy.values.get(path[:-1]), types.FunctionType):  # Which may just have been replaced.
                copy = Fingerprint(env)
            pickled = self.pickles[path]
            if isinstance(pickled, str):
                raise _cannot_follow(self.name, path, pickled)
            value = DELETED if pickled is None else _unpickled(pickled, env)
            try:
                _set_time_limit(env, value) if path == TIME_LIMIT else assign(copy, path, value)
            except (LookupError, AttributeError, TypeError, ValueError) as error:
                raise _cannot_follow(self.name, path, f"{type(error).__name__}: {error}") from None


def _unsteady(one: Fingerprint, other: Fingerprint, wanted: dict[Path, Digest]) -> set[Path]:
    return differences(one.digests, other.digests) & differences(other.digests, wanted)


def _set_time_limit(env: Env, steps: Any) -> None:
    for layer in layers_of(env):
        if isinstance(layer, TimeLimit):
            layer._max_episode_steps = steps
