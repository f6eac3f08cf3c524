"""Telling what someone changed in an env from what playing it changes, and making the same changes in a copy."""

import io
import os
import pickle
import types
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import cloudpickle
from gymnasium.wrappers import TimeLimit

from neuroevo.errors import UsageError
from neuroevo.tasks.fingerprint import (
    DELETED,
    TIME_LIMIT,
    Digest,
    Fingerprint,
    Path,
    assign,
    describe,
    differences,
    is_shared,
)
from neuroevo.tasks.making import Maker
from neuroevo.tasks.wrappers import Env, custom_layers, layers_of


class EditTracker:
    """Follows one env. Whoever plays it calls `before_playing` and `after_playing`.

    Attributes:
        original: The env's digests when tracking began, after `reset`.
        state: The paths that playing has been seen to change.
        edited: Those that someone else has changed, to values that outlast a reset.
        revision: Counts the times that `edited` or its values changed.
        reconfigurations: Counts those that were not only to state, which may have been someone else's play.
    """

    def __init__(self, env: Env, reset: Callable[[], object]) -> None:
        self._env, self._latest = env, Fingerprint(env)
        self._seen = self._latest.digests
        self.state: set[Path] = set()
        self.edited: dict[Path, Digest | None] = {}
        self.revision = self.reconfigurations = self._players = 0
        self._touched: set[Path] = set()
        reset()
        self.state |= self._look()
        self.original = self._seen

    def __getstate__(self) -> dict[str, Any]:
        # Addresses mean nothing in a copy, so what was known by address alone counts as state there.
        opaque = {path for path, digest in self._seen.items() if digest.kind == "opaque" or _is_code(self.now, path)}
        return vars(self) | {"_latest": None, "_players": 0, "state": self.state | opaque}

    @property
    def now(self) -> Fingerprint:
        """As of the last look."""
        if self._latest is None:
            self._latest = Fingerprint(self._env)
        return self._latest

    def _look(self) -> set[Path]:
        """The paths that have changed since the last look."""
        if not self.now.is_current():
            self._latest = Fingerprint(self._env)
        before, self._seen = self._seen, self.now.digests
        return set() if before is self._seen else differences(before, self._seen)

    def go_on_from(self, earlier: "EditTracker") -> None:
        """For an env that was made again from the earlier one's blueprint."""
        self.original = {path: digest for path, digest in self.original.items() if path not in earlier.edited}
        self.original |= {path: digest for path, digest in earlier.original.items() if path in earlier.edited}
        self.state |= earlier.state
        self.edited, self.revision, self.reconfigurations = earlier.edited, earlier.revision, earlier.reconfigurations

    def catch_up(self) -> None:
        (self.state if self._players else self._touched).update(self._look())

    def before_playing(self, reset: Callable[[], object]) -> bool:
        """Returns whether it had to reset the env, to see whether changes were edits or only someone else's play."""
        self.catch_up()
        self._players += 1
        if not self._touched:
            return False
        try:
            reset()
        except BaseException:
            self._players -= 1
            raise
        self.state |= self._look() - self._touched
        edited = {path: self._seen.get(path) for path in self._touched | self.edited.keys() if self._is_edit(path)}
        # A value that is back as it was must be put back in the copies too.
        edited |= {path: self._seen.get(path) for path in self.edited}
        changed = [path for path, digest in edited.items() if self.edited.get(path, self.original.get(path)) != digest]
        self.revision += bool(changed)
        self.reconfigurations += not all(map(self._is_state, changed))
        self.edited, self._touched = edited, set()
        return True

    def after_playing(self) -> None:
        self.catch_up()
        self._players -= 1

    def _is_edit(self, path: Path) -> bool:
        old, new = self.original.get(path), self._seen.get(path)
        if new is not None and new.kind == "opaque":  # Such as the window that rendering opened.
            return old != new and path not in self.state and (old is not None and old.summary != "None")
        return old != new

    def alterations(self) -> set[Path]:
        """Where the env is no longer what it was, other than through being played. This leaves the env alone."""
        self.catch_up()
        return {path for path in self._touched | self.edited.keys() if self._is_edit(path) and not self._is_state(path)}

    def _is_state(self, path: Path) -> bool:
        return any(path[:length] in self.state for length in range(1, len(path) + 1))

    def configures(self, path: Path, new: "EditTracker") -> bool:
        """Whether a difference from a new env makes this another env. Counts of episodes, for one, do not."""
        own, other = self.original.get(path), new.original.get(path)
        if self._is_state(path) or new._is_state(path) or (own is not None and own.kind == "opaque"):
            return own is not None and own.kind == "opaque" and callable(self.now.values.get(path))
        if other is None and len(path) == 2:  # What a new env lacks was mostly left by `step`.
            return hasattr(type(self.now.values[path[:1]]), path[1]) or path[1] in self.now.strings
        return other is not None or len(path) == 1 or path[:2] in new.original

    def settings(self) -> dict[Path, Digest]:
        """The plain values that playing leaves alone, and that the env's code could be reading."""
        return {
            path: digest
            for path, digest in self._seen.items()
            if digest.kind == "plain" and not self._is_state(path) and self._may_be_read(path)
        }

    def _may_be_read(self, path: Path) -> bool:
        """A script's `args` holds much that its env has no use for."""
        return not is_shared(path) or not isinstance(path[-1], str) or path[-1] in self.now.names

    def remembers(self, reset: Callable[[], object]) -> bool:
        """Whether playing has left plain data that outlasts a reset, such as a count of episodes."""
        reset()
        self.state |= self._look()
        changed = differences(self.original, self._seen) & self.state & self.original.keys()
        return any(self.original[path].kind in ("plain", "whole") for path in changed)

    def key(self, path: Path) -> str:
        """A name for a path in a file."""
        owner = self._seen.get(path[:1]) if path != TIME_LIMIT else None
        return "/".join(map(str, (*path, owner.summary) if owner and path[0] else path))

    def checks(self) -> dict[str, int]:
        return {self.key(path): checksum(digest) for path, digest in self.settings().items()}

    def blueprint(self, make: Maker, name: str) -> "Blueprint":
        edited = self.alterations() | self.edited.keys()
        values, settings = self.now.values, self.settings()
        edits = _outermost(_assignable(values, path) for path in edited)
        pickles = {path: _pickled(values, path, self._env) for path in edits | settings.keys()}
        return Blueprint(make, name, self._seen, edits, set(settings), pickles)


def checksum(value: object) -> int:
    return zlib.crc32(repr(value).encode())


def _is_code(fingerprint: Fingerprint, path: Path) -> bool:
    return isinstance(fingerprint.values.get(path), types.FunctionType | types.CodeType)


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
            since, or is as it was on import.
    """

    make: Maker
    name: str
    digests: dict[Path, Digest]
    edits: set[Path]
    settings: set[Path]
    pickles: dict[Path, bytes | str | None]

    def build(self, unsteady: set[Path]) -> Env:
        """`unsteady` gathers the paths, such as a port's or a timestamp's, where no two new envs agree."""
        env = self.make()
        made = Fingerprint(env)
        strays = self.settings & made.digests.keys() & differences(made.digests, self.digests)
        strays = {path for path in strays - self.edits if not _is_process_id(made.values[path])}
        if strays - unsteady:
            env.close()
            env = self.make()
            unsteady |= differences(made.digests, Fingerprint(env).digests)
        self.update(env, strays - unsteady)
        return env

    def update(self, env: Env, strays: Iterable[Path] = ()) -> None:
        paths = self.edits.union(strays)
        if not paths:
            return
        copy = Fingerprint(env)
        # What the two envs share, such as a list that both append to, is left as it is.
        unlike = {path[:length] for path in differences(copy.digests, self.digests) for length in range(len(path) + 1)}
        for path in sorted(paths & unlike, key=len):
            pickled = self.pickles[path]
            if isinstance(pickled, str):
                raise _cannot_follow(self.name, path, pickled)
            value = DELETED if pickled is None else _unpickled(pickled, env)
            try:
                _set_time_limit(env, value) if path == TIME_LIMIT else assign(copy, path, value)
            except (LookupError, AttributeError, TypeError, ValueError) as error:
                raise _cannot_follow(self.name, path, f"{type(error).__name__}: {error}") from None


def _is_process_id(value: Any) -> bool:
    return type(value) is int and value == os.getpid()


def _set_time_limit(env: Env, steps: Any) -> None:
    for layer in layers_of(env):
        if isinstance(layer, TimeLimit):
            layer._max_episode_steps = steps
