"""What goes into a compiled function: its code, its constants, and those of all that it calls.

Numba freezes each global, module attribute, closure variable and default into the machine code.
So these values, wherever they came from, say whether compiled code is still right.
"""

import dis
import enum
import functools
import hashlib
import inspect
import random
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import types
from numba.core.dispatcher import Dispatcher
from numba.core.typing.templates import builtin_registry

from gym_compiled.lazy_imports import finish_imports

# No function names the code that lowers `lanes + 1` or `block.x`, so this folder counts as part of
# the compiler. It is read now, since a later edit is not what this process runs.
_COMPILER = hashlib.sha256(
    repr((sys.version, numba.__version__, llvmlite.__version__, np.__version__)).encode()
    + b"\0".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py")) if file.is_file())
).hexdigest()

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, slice, type(...)})
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


class Ingredients:
    """A function as it would be compiled now.

    Attributes:
        digest: Changes if anything that would be compiled in does. The same in every process.
        callees: All the functions that it reaches, each after those that it calls.
        indirect: The values read from modules and objects that are passed around whole.
        random_draws: Where it uses NumPy's or Python's random numbers, as (function, expression).
    """

    def __init__(self, function: Any) -> None:
        self.callees: list[Any] = []
        self.random_draws: list[tuple[str, str]] = []
        self._seen: dict[int, tuple[int, object]] = {}  # Holding an object keeps its id its own.
        self._names = {"__init__"}
        self._namespaces: list[object] = []
        direct = self._describe(function)
        self.indirect = repr(self._describe_attributes())
        self.digest = hashlib.sha256(repr((_COMPILER, direct, self.indirect)).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ingredients) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def _describe(self, value: Any) -> object:
        """Nested lists and tuples of plain values."""
        if type(value) in _PLAIN:
            return value
        if id(value) in self._seen:
            return "as before", self._seen[id(value)][0]
        if isinstance(value, np.ndarray | np.generic):
            return str(value.dtype), value.shape, value.strides, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, enum.Enum):
            return value.name, self._describe(value.value), self._describe(type(value))
        if isinstance(value, np.dtype | types.Type | int | float | complex | str | bytes):
            return type(value).__name__, str(value)
        if isinstance(value, tuple):
            return self._describe(type(value)), [self._describe(each) for each in value]
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, list):
            return [self._describe(each) for each in value]
        if isinstance(value, dict):
            return "dict", [self._describe(item) for item in value.items()]
        if isinstance(value, set | frozenset):
            return "set", sorted(repr(self._describe(each)) for each in value)
        if isinstance(value, property | staticmethod):
            return self._describe(value.fget if isinstance(value, property) else value.__func__)
        return self._describe_object(value)

    def _describe_object(self, value: Any) -> object:
        named = value if hasattr(value, "__name__") else type(value)
        module = value.__name__ if isinstance(value, ModuleType) else getattr(named, "__module__", None) or "builtins"
        parts: list[object] = [module, getattr(named, "__qualname__", named.__name__)]
        if isinstance(value, FunctionType):
            if _is_compilers(value):
                return parts
            if not _is_library(value.__globals__.get("__name__", "")):
                parts += [self._describe_function(value), self._describe(getattr(value, "__wrapped__", None))]
        elif isinstance(value, Dispatcher):
            declared = [] if value._can_compile else [str(each) for each in value.nopython_signatures]
            parts.append(self._describe((value.py_func, value.targetoptions, dict(value.locals), declared)))
        elif callable(value) and hasattr(value, "__wrapped__"):  # An intrinsic, a ufunc or a cfunc.
            parts.append(self._describe(value.__wrapped__))
        elif not _is_library(module):
            self._namespaces.append(value)
            if isinstance(value, type):
                parts.append(self._describe(_layout(value)))
        overloads = overloads_of(value)
        for overload in overloads:
            parts.append(self._describe((overload._overload_func, overload._jit_options)))
        if isinstance(value, Dispatcher) or overloads:
            self.callees.append(value)
        return parts

    def _describe_function(self, function: FunctionType) -> object:
        code, names, paths = _read(function.__code__)
        self._names |= names
        scope = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        values = [function.__defaults__, function.__kwdefaults__]
        finish_imports(function.__globals__, [name for is_global, name, *_ in paths if is_global])
        for is_global, name, *attributes in paths:
            try:
                value = function.__globals__[name] if is_global else scope[name].cell_contents
            except KeyError, ValueError:  # A builtin, a local, or a mistake that Numba will report.
                values.append(None)
                continue
            for attribute in attributes:
                if isinstance(value, ModuleType):
                    value, name = getattr(value, attribute, None), f"{name}.{attribute}"
            if _is_random(value):
                self.random_draws.append((function.__qualname__, name))
            values.append(value)
        return code, [self._describe(value) for value in values]

    def _describe_attributes(self) -> list[object]:
        """Attributes whose owner is known only to the compiler. Any name that any of the code uses may be one."""
        found: dict[tuple[int, str], object] = {}
        size = None
        while size != (size := (len(self._names), len(self._namespaces))):
            for name in sorted(self._names):
                for index, owner in enumerate(self._namespaces):
                    if (index, name) not in found:
                        found[index, name] = self._describe(inspect.getattr_static(owner, name, None))
                if (-1, name) not in found:
                    found[-1, name] = [self._describe(each._overload_func) for each in _overloads().get(name, ())]
        return [item for item in found.items() if item[1] not in (None, [])]


@functools.lru_cache(maxsize=4096)
def _read(code: CodeType) -> tuple[str, frozenset[str], tuple[tuple[Any, ...], ...]]:
    """A digest of the code, the attributes that it names, and its paths such as (is global, "np", "pi")."""
    paths: list[list[Any]] = []
    names: set[str] = set()
    path: list[Any] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            paths.append(path := [instruction.opname == "LOAD_GLOBAL", instruction.argval])
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            path.append(instruction.argval)
            names.add(instruction.argval)
        elif instruction.opname != "EXTENDED_ARG":
            path = []
    constants: list[object] = []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, inner_names, inner_paths = _read(constant)
            names |= inner_names
            paths += map(list, inner_paths)
        constants.append(sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant)
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames
    text = repr((code.co_code, code.co_exceptiontable, code.co_names, arguments, constants))
    return hashlib.sha256(text.encode()).hexdigest(), frozenset(names), tuple(dict.fromkeys(map(tuple, paths)))


def _layout(kind: Any) -> tuple[object, ...]:
    """What compiled code takes from a block's class, a named tuple's, an enum or a jitclass."""
    members = {name: each.value for name, each in getattr(kind, "__members__", {}).items()}
    struct = dict(getattr(getattr(kind, "class_type", None), "struct", {}))
    return members, struct, *(getattr(kind, name, None) for name in ("dtype", "_fields", "_field_defaults"))


def _is_random(value: object) -> bool:
    owner = getattr(value, "__self__", value)
    return owner is random or owner is np.random or isinstance(owner, _GENERATORS) or value is np.random.default_rng


def _is_compilers(function: FunctionType) -> bool:
    """Whether the function's name says all about it, given this folder's source."""
    return function.__globals__.get("__package__") == __package__ and "<" not in function.__qualname__


@functools.cache
def _is_library(module: str) -> bool:
    """Whether the version numbers in the digest cover this module."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:  # A user's own `turtle.py` is not.
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return not file.endswith(".py") or Path(file).is_relative_to(sysconfig.get_path("stdlib"))
    return package in ("numba", "numpy", "llvmlite")


def overloads_of(function: object) -> list[Any]:
    """Numba's templates for a function that was given `inline`, `helper` or an `@overload` outside Numba."""
    return _overloads().get(id(function), [])


def _overloads() -> Mapping[int | str, list[Any]]:
    return _index_overloads(len(builtin_registry.globals), len(builtin_registry.attributes))


@functools.lru_cache(maxsize=1)
def _index_overloads(*sizes: int) -> Mapping[int | str, list[Any]]:
    """By a function's id, or an attribute's name. The registry only grows, so its sizes date the index."""
    index = defaultdict(list)
    for key, template in _templates():
        implementation = getattr(template, "_overload_func", None)
        if implementation is None:
            continue
        # `register_jitable` implements a function by itself, through a wrapper of Numba's.
        author = template.key if implementation.__module__ == "numba.core.extending" else implementation
        if not _is_library(getattr(author, "__module__", None) or "builtins"):
            index[key].append(template)
    return index


def _templates() -> Iterator[tuple[int | str, Any]]:
    for function, kind in builtin_registry.globals:
        yield from ((id(function), template) for template in getattr(kind, "templates", ()))
    for template in builtin_registry.attributes:
        yield getattr(template, "_attr", ""), template
