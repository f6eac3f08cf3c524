"""Telling what someone changed in an env from what playing it changes."""

import zlib
from collections.abc import Callable
from typing import Any

from neuroevo.tasks.digests import Digest
from neuroevo.tasks.fingerprint import (
    TIME_LIMIT,
    Fingerprint,
    Path,
    differences,
    is_shared,
)
from neuroevo.tasks.wrappers import Env


class EditTracker:
    """Follows one env. Whoever plays it calls `before_playing` and `after_playing`.

    Attributes:
        original: The env's digests when tracking began, after `reset`.
        state: The paths that playing has been seen to change.
        edited: Those that someone else has changed, to values that outlast a reset.
        revision: Counts the times that `edited` or its values changed.
        reconfigurations: Counts those that were to a setting: not to state, which may have been
            someone else's play, nor to what the env never reads.
    """

    def __init__(self, env: Env, reset: Callable[[], object]) -> None:
        self.env, self._latest = env, Fingerprint(env)
        self._seen = self._latest.digests
        self.state: set[Path] = set()
        self.edited: dict[Path, Digest | None] = {}
        self.revision = self.reconfigurations = self._players = 0
        self._touched: set[Path] = set()
        self._overridden: set[Path] = set()
        reset()
        self.state |= self._look()
        self.original = self._seen

    def __getstate__(self) -> dict[str, Any]:
        # Addresses mean nothing in a copy, so what was known by address alone counts as state there.
        opaque = {path for path, digest in self._seen.items() if digest.kind == "opaque"}
        return vars(self) | {"_latest": None, "_players": 0, "state": self.state | opaque}

    @property
    def now(self) -> Fingerprint:
        """As of the last look."""
        if self._latest is None:
            self._latest = Fingerprint(self.env)
        return self._latest

    def _look(self) -> set[Path]:
        """The paths that have changed since the last look."""
        if not self.now.is_current():
            self._latest = Fingerprint(self.env)
        before, self._seen = self._seen, self.now.digests
        return set() if before is self._seen else differences(before, self._seen)

    def go_on_from(self, earlier: EditTracker) -> None:
        """For an env that was made again from the earlier one's blueprint."""
        self.original = {path: digest for path, digest in self.original.items() if path not in earlier.edited}
        self.original |= {path: digest for path, digest in earlier.original.items() if path in earlier.edited}
        self.state |= earlier.state
        self._overridden = earlier._overridden
        self.edited, self.revision, self.reconfigurations = earlier.edited, earlier.revision, earlier.reconfigurations

    def catch_up(self) -> None:
        (self.state if self._players else self._touched).update(self._look())

    def before_playing(self, reset: Callable[[], object]) -> None:
        """After any change it resets the env, to see whether that was an edit or only someone else's play."""
        self.catch_up()
        self._players += 1
        if not self._touched:
            return
        try:
            reset()
        except BaseException:
            self._players -= 1
            raise
        self.state |= self._look() - self._touched
        edited = {path: self._seen.get(path) for path in self._touched | self.edited.keys() if self._is_edit(path)}
        if self._touched <= edited.keys():  # Nobody has played, so even what play changes was set on purpose.
            self._overridden |= self._touched & self.state
        # A value that is back as it was must be put back in the copies too.
        edited |= {path: self._seen.get(path) for path in self.edited}
        changed = [path for path, digest in edited.items() if self.edited.get(path, self.original.get(path)) != digest]
        self.revision += bool(changed)
        self.reconfigurations += any(map(self._is_setting, changed))
        self.edited, self._touched = edited, set()

    def after_playing(self) -> None:
        self.catch_up()
        self._players -= 1

    def _is_edit(self, path: Path) -> bool:
        old, new = self.original.get(path), self._seen.get(path)
        if self.now.drawn.intersection(path[1:2]):
            return False
        if new is not None and new.kind == "opaque" and not callable(self.now.values.get(path)):
            return old != new and path not in self.state and old is not None and old.summary != "None"
        return old != new

    def alterations(self) -> set[Path]:
        """Where the env is no longer what it was, other than through being played. This leaves the env alone."""
        self.catch_up()
        return {path for path in self._touched | self.edited.keys() if self._is_edit(path) and self._is_setting(path)}

    def _is_state(self, path: Path) -> bool:
        return any(path[:length] in self.state for length in range(1, len(path) + 1))

    def _is_setting(self, path: Path) -> bool:
        is_state = self._is_state(path) and path not in self._overridden
        return not (is_state or self.now.drawn.intersection(path[1:2])) and self.now.may_be_read(path)

    def configures(self, path: Path, new: EditTracker) -> bool:
        """Whether a difference from a new env makes this another env. Counts of episodes, for one, do not."""
        own, other = self.original.get(path), new.original.get(path)
        if not self._is_setting(path) or new._is_state(path) or (own is not None and own.kind == "opaque"):
            return own is not None and own.kind == "opaque" and callable(self.now.values.get(path))
        if other is None and len(path) == 2:  # What a new env lacks was mostly left by `step`.
            return hasattr(type(self.now.values[path[:1]]), path[1]) or path[1] in self.now.strings
        return other is not None or len(path) == 1 or path[:2] in new.original

    def settings(self, kind: str = "plain") -> dict[Path, Digest]:
        """The values of one kind that playing leaves alone, and that the env's code could be reading."""
        return {path: digest for path, digest in self._seen.items() if digest.kind == kind and self._is_setting(path)}

    def lasting(self, reset: Callable[[], object]) -> set[Path]:
        """Where playing has left plain data that outlasts a reset, such as a count of episodes."""
        reset()
        self.state |= self._look()
        changed = differences(self.original, self._seen) & self.state & self.original.keys()
        return {path for path in changed if self.original[path].kind in ("plain", "whole")}

    def key(self, path: Path) -> str:
        """A name for a path in a file."""
        owner = self._seen.get(path[:1]) if path != TIME_LIMIT else None
        return "/".join(map(str, (*path, owner.summary) if owner and path[0] else path))

    def checks(self, kind: str = "plain") -> dict[str, int]:
        """For a file. Of a shared dictionary, such as a script's options, only the keys that the env names count."""
        return {
            self.key(path): checksum(digest.summary)
            for path, digest in self.settings(kind).items()
            if not (is_shared(path) and isinstance(path[-1], str)) or path[-1] in self.now.names
        }


def checksum(value: object) -> int:
    return zlib.crc32(repr(value).encode())
