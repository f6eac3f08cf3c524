"""All the data that an env can reach, as a digest for each path to it.

A path leads from a layer of the env (the env itself, or a wrapper) through attributes, keys and indices. Through
the layer's class it also reaches class attributes, and the globals and closures that methods read.
"""

import contextlib
import dis
import functools
import operator
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import gymnasium as gym

from gym_compiled import KernelEnv
from gym_compiled.lazy_imports import finish_imports
from neuroevo.tasks.digests import MAX_PARTS, SCALARS, Digest, digest, is_immutable, is_plain
from neuroevo.tasks.wrappers import Env, custom_layers, kernel_env, time_limit

type Path = tuple[Any, ...]

CLASS = "__class__"
TIME_LIMIT: Path = ("max_episode_steps",)

_MAX_DEPTH, _MAX_PATHS = 12, 5000  # Past these, a value gets one digest for all its parts.
_IGNORED = {
    "render_mode", "metadata", "spec", "action_space", "observation_space", "success_tests", "observation_names",
    "action_names", "_cached_spec", "_np_random", "_np_random_seed", "_saved_kwargs", "_ezpickle_args",
    "_ezpickle_kwargs", "_action_space", "_observation_space", "_metadata", "_abc_impl",
}  # fmt: skip
_KERNEL_BUFFERS = {
    name for method in vars(KernelEnv).values() if hasattr(method, "__code__") for name in method.__code__.co_names
    if name.startswith("_")
}  # fmt: skip
_REFLECTION = {"getattr", "vars", "__dict__", "asdict", "astuple", "attrgetter", "eval"}
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))


class Fingerprint:
    """An env at one moment.

    Attributes:
        values: The live object at each path.
        names, strings: The names and strings that the env's code mentions once it is made, and its strings alone.
        drawn: The attributes that rendering or closing sets.
    """

    def __init__(self, env: Env) -> None:
        self.digests: dict[Path, Digest] = {}
        self.values: dict[Path, Any] = {}
        self.names: set[str] = set()
        self.strings: set[str] = set()
        self.drawn: set[str] = set()
        self._initial_names: set[str] = set()
        self._readings: list[tuple[Callable[[], Iterable[Any]], tuple[Any, ...]]] = []
        self._mutable: list[tuple[Callable[[], Any], Any]] = []
        layers = custom_layers(env)
        self._paths = {id(layer): (index,) for index, layer in enumerate(layers)}
        self._packages = {kind.__module__.partition(".")[0] for layer in layers for kind in type(layer).__mro__}

        self._add_leaf(TIME_LIMIT, time_limit(env))
        self._mutable.append((functools.partial(time_limit, env), time_limit(env)))
        compiled = kernel_env(env)
        if compiled is not None:  # A kernel knows nothing of Python but its setup.
            self.digests[0, "setup()"] = Digest("local", _setup_of(compiled))
            self._mutable.append((lambda: compiled.setup({}).tobytes(), compiled.setup({}).tobytes()))
        for index, layer in enumerate(layers):
            self.digests[index,], self.values[index,] = Digest("whole", type(layer).__qualname__), layer
            if compiled is None:  # First, so that a global that is also an attribute is known to be shared.
                self._add((index, CLASS), type(layer))
        for index, layer in enumerate(layers):
            self._add_parts((index,), layer)
        if "__init__" in self.names:  # As where `reset` calls it.
            self.names |= self._initial_names
        self._reads_any_name = compiled is not None or bool(self.names & _REFLECTION)

    def may_be_read(self, path: Path) -> bool:
        """False for an attribute that the env's code never names, such as most of a script's `args`."""
        is_attribute = len(path) > 1 and not isinstance(self.values.get(path[:-1], {}), dict | list | tuple)
        return not is_attribute or self._reads_any_name or path[-1] in self.names or _is_method(self.values.get(path))

    def is_current(self) -> bool:
        """A quick check. True only if a new fingerprint would be the same."""
        for read, parts in self._readings:
            now = tuple(read())
            if len(now) != len(parts) or not all(map(operator.is_, now, parts, strict=True)):
                return False
        return all(read() == reading for read, reading in self._mutable)

    def _add(self, path: Path, value: Any) -> None:
        if isinstance(value, SCALARS) or not self._has_parts(value) or len(path) >= _MAX_DEPTH:
            self._add_leaf(path, value)
        elif id(value) in self._paths:
            self.digests[path], self.values[path] = Digest("whole", self._paths[id(value)]), value
        elif len(self.digests) >= _MAX_PATHS:
            self._add_leaf(path, value)
        else:
            self._paths[id(value)] = path
            self.digests[path], self.values[path] = Digest("whole", _shape_of(value)), value
            self._add_parts(path, value)

    def _add_leaf(self, path: Path, value: Any) -> None:
        self.digests[path], self.values[path] = digest(value), value
        if self.digests[path].kind != "opaque" and not is_immutable(value):
            self._mutable.append((functools.partial(digest, value), self.digests[path]))

    def _has_parts(self, value: Any) -> bool:
        if isinstance(value, dict):
            return len(value) <= MAX_PARTS and all(isinstance(key, (*SCALARS, tuple)) for key in value)
        if isinstance(value, list | tuple):
            return len(value) <= MAX_PARTS and not is_plain(value)
        if isinstance(value, types.ModuleType):
            return self._belongs(value.__name__)
        if isinstance(value, types.FunctionType | type):
            return self._belongs(getattr(value, "__module__", None))
        if isinstance(value, types.MethodType | functools.partial | property | staticmethod | classmethod):
            return True
        kind = type(value)
        if kind.__name__ in ("SimpleNamespace", "Namespace") or id(value) in self._paths:
            return True
        is_python = any("__dict__" in vars(base) or "__slots__" in vars(base) for base in kind.__mro__)
        return is_python and self._belongs(getattr(kind, "__module__", None))

    def _belongs(self, module: str | None) -> bool:
        """Whether a module is the env's own or the user's, and not a library that they use."""
        package = (module := module or "builtins").partition(".")[0]
        if package == "gymnasium":
            return module.startswith(("gymnasium.envs.", "gymnasium.wrappers.")) and "registration" not in module
        if package in ("neuroevo", "gym_compiled", "builtins", "typing", "abc"):
            return False
        return not _is_compiled(module) and (package in self._packages or not _is_installed(package))

    def _add_parts(self, path: Path, whole: Any) -> None:
        read, keys = self._reader(whole)
        parts = tuple(read())
        self._readings.append((read, parts))
        is_env = isinstance(whole, gym.Env) or (isinstance(whole, type) and issubclass(whole, gym.Env))
        for key, part in zip(keys, parts, strict=False):
            if is_env and (key in _IGNORED or (isinstance(whole, KernelEnv) and key in _KERNEL_BUFFERS)):
                continue
            if (isinstance(whole, gym.Wrapper) and key == "env") or (_is_dunder(key) and isinstance(whole, type)):
                continue
            self._add((*path, key), part)

    def _reader(self, whole: Any) -> tuple[Callable[[], Iterable[Any]], list[Any]]:
        """A function that gives a value's parts as they then are, and their keys. A dictionary's may move."""
        if isinstance(whole, dict):
            return lambda: (*whole.values(), *whole), list(whole)
        if isinstance(whole, list | tuple):
            return whole.__iter__, list(range(len(whole)))
        if isinstance(whole, types.FunctionType):
            loaded, mentioned, strings, stored = _names_in(whole.__code__)
            (self._initial_names if whole.__name__ == "__init__" else self.names).update(mentioned, strings)
            self.strings |= strings
            if "render" in whole.__name__ or whole.__name__ == "close":
                self.drawn |= stored
            names = [name for name in loaded if name in whole.__globals__]
            finish_imports(whole.__globals__, names)
            keys = [*names, *whole.__code__.co_freevars, "__defaults__", "__code__"]
            return functools.partial(_read_function, whole, names), keys
        if isinstance(whole, type):
            bases = [base for base in whole.__bases__ if self._belongs(base.__module__)]
            keys = [*vars(whole), *(f"<{base.__qualname__}>" for base in bases)]
            return lambda: (*vars(whole).values(), *bases), keys
        if isinstance(whole, types.ModuleType):
            finish_imports(vars(whole), list(vars(whole)))
            keys = [name for name in vars(whole) if not _is_dunder(name) and not callable(vars(whole)[name])]
            keys += [
                name
                for name in vars(whole)
                if name in self.names | self._initial_names and name not in keys and not _is_dunder(name)
            ]
        elif isinstance(whole, types.MethodType | staticmethod | classmethod):
            keys = ["__func__", "__self__"]
        elif isinstance(whole, functools.partial):
            keys = ["func", "args", "keywords"]
        elif isinstance(whole, property):
            keys = ["fget"]
        elif hasattr(whole, "__dict__"):
            attributes = vars(whole)
            if isinstance(whole, gym.Env):
                return attributes.values, list(attributes)
            return lambda: (type(whole), *attributes.values()), [CLASS, *attributes]
        else:
            keys = [name for kind in type(whole).__mro__ for name in getattr(kind, "__slots__", ())]
        return lambda: [getattr(whole, key, None) for key in keys], keys


def differences(one: dict[Path, Digest], other: dict[Path, Digest]) -> set[Path]:
    return {path for path in one.keys() | other.keys() if one.get(path) != other.get(path)}


def is_shared(path: Path) -> bool:
    """Whether a path leads through a class, so that all envs in a process have the same object there."""
    return CLASS in path


def describe(path: Path) -> str:
    """A path as a user knows it. The way to a global, through methods, is of no interest."""
    if path == TIME_LIMIT or is_shared(path):
        return str(path[-1])
    return ".".join(map(str, path[1:])) or "wrappers"


DELETED = object()


def assign(fingerprint: Fingerprint, path: Path, value: Any) -> None:
    """Put a value at a path of the fingerprint's env."""
    holder, key = fingerprint.values[path[:-1]], path[-1]
    if isinstance(holder, types.FunctionType) and key not in ("__defaults__", "__code__"):
        if key in holder.__code__.co_freevars:
            (holder.__closure__ or ())[holder.__code__.co_freevars.index(key)].cell_contents = value
            return
        holder = holder.__globals__
    if value is DELETED:
        with contextlib.suppress(LookupError, AttributeError):
            holder.pop(key) if isinstance(holder, dict | list) else delattr(holder, key)
    elif isinstance(holder, dict | list):
        holder[key] = value
    elif isinstance(holder, type):
        setattr(holder, key, value)
    else:
        object.__setattr__(holder, key, value)  # It may be frozen.


def _is_method(value: Any) -> bool:
    return callable(value) or isinstance(value, types.CodeType)


def _is_dunder(name: Any) -> bool:
    return isinstance(name, str) and name[:2] == name[-2:] == "__" and name not in ("__init__", "__call__")


def _shape_of(whole: Any) -> Any:
    if isinstance(whole, list | tuple):
        return type(whole).__name__, len(whole)
    if isinstance(whole, types.FunctionType):
        return digest(whole.__code__).summary
    return type(whole).__qualname__


def _setup_of(env: KernelEnv) -> str:
    return repr(env.setup({}).tolist())  # Its bytes may differ in their padding alone.


def _read_function(function: types.FunctionType, names: list[str]) -> list[Any]:
    cells = [None if cell == _EMPTY_CELL else cell.cell_contents for cell in function.__closure__ or ()]
    return [*map(function.__globals__.get, names), *cells, function.__defaults__, function.__code__]


_EMPTY_CELL = types.CellType()


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> tuple[list[str], set[str], set[str], set[str]]:
    """The globals that some code loads, all the names that it mentions, its strings, and the attributes it sets."""
    loaded, mentioned, strings, stored = set(), set[str](), set(), set()
    for each in _nested(code):
        loaded |= {step.argval for step in dis.get_instructions(each) if step.opname in ("LOAD_GLOBAL", "STORE_GLOBAL")}
        stored |= {step.argval for step in dis.get_instructions(each) if step.opname == "STORE_ATTR"}
        mentioned |= {*each.co_names, *each.co_freevars}
        strings |= {constant for constant in each.co_consts if isinstance(constant, str)}
    return sorted(loaded), mentioned, strings, stored


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def _is_compiled(module: str) -> bool:
    return str(getattr(sys.modules.get(module), "__file__", "")).endswith((".so", ".pyd"))


@functools.cache
def _is_installed(package: str) -> bool:
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in sys.stdlib_module_names or file.startswith(_INSTALLED) or "-packages" in file
