"""Python 3.15's `lazy import` leaves a stand-in among a module's globals, until the name is first used."""

import contextlib
import types
from collections.abc import Iterable
from typing import Any

_STAND_IN: Any = getattr(types, "LazyImportType", None)


def finish_imports(namespace: dict[str, Any], names: Iterable[str]) -> None:
    """Do what using these names would, so that code which is read and not run sees the same objects."""
    for name in names:
        if type(namespace.get(name)) is _STAND_IN:
            with contextlib.suppress(ImportError):  # It may be optional, and needed only to render.
                namespace[name] = namespace[name].resolve()
