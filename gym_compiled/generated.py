"""Modules whose source text is made at run time."""

import contextlib
import hashlib
import linecache
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.misc.appdirs import AppDirs

from gym_compiled.folders import fetch, store

_importing = threading.RLock()


class GeneratedModule(ModuleType):
    """A module that pickles as its text, since another process could not import it by name."""

    __source__: str

    def __reduce__(self) -> tuple[Any, ...]:
        return module_from_source, (self.__source__,)


def module_from_source(text: str) -> ModuleType:
    """Run `text` as a module, once in each process. What is compiled from it is cached on disk.

    The module's `__file__` is a copy of the text, for people to read: editing it changes nothing.
    If no cache folder is writable, there is no such file, and each process compiles for itself.
    The module, and a `Kernel` made of its functions, can be pickled.
    """
    content = text.encode()
    name = f"generated_{hashlib.sha256(content).hexdigest()[:24]}"
    with _importing:
        if name in sys.modules:
            return sys.modules[name]
        module = GeneratedModule(name)
        module.__source__, module.__file__ = text, f"<{name}>"
        with contextlib.suppress(OSError):
            file = _folder() / f"{name}.py"
            if fetch(file) != content:
                store(file, content)
            module.__file__ = str(file)
        # Tracebacks and `inspect` then show the text, with or without the file.
        linecache.cache[module.__file__] = (len(text), None, text.splitlines(keepends=True), module.__file__)
        sys.modules[name] = module
        try:
            exec(compile(text, module.__file__, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
        return module


def _folder() -> Path:
    """Inside the folder that Numba uses for code that it cannot cache beside its source."""
    numbas = numba.config.CACHE_DIR or AppDirs(appname="numba", appauthor=False).user_cache_dir
    return Path(numbas).absolute() / "gym_compiled_generated"
