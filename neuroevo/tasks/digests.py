"""A short summary of any value, which changes when the value does."""

import contextlib
import dataclasses
import enum
import io
import marshal
import os
import pickle
import re
import time
import types
import warnings
import zlib
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

MAX_PARTS = 64
"""A longer container gets one digest for all its parts."""

SCALARS = (type(None), bool, int, float, complex, str, bytes, np.generic, enum.Enum)

_BY_ADDRESS = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, type, np.ufunc, gym.Space, gym.Env)
_PLACE_OR_SERIAL = re.compile(r"[/\\]|(\d\D*){4}")
_DAY = 86400  # Seconds.
_THESE_DAYS = range(int(time.time()) - _DAY, int(time.time()) + 100 * _DAY)


class Digest(NamedTuple):
    """Attributes:
    kind: "plain" data has the same summary in any process. "local" data may not, though nothing that matters
        differs: a path, a serial number, a pickle. A "whole" has parts, with digests of their own. An "opaque"
        object, which pickle cannot read, is known by its address alone.
    """

    kind: Literal["plain", "local", "whole", "opaque"]
    summary: Any


def digest(value: Any) -> Digest:
    if isinstance(value, SCALARS):
        number = value.item() if isinstance(value, np.generic) else value
        summary = repr(float(number) if type(number) is int and abs(number) < 2**53 else number)
        return Digest("local" if _names_a_place_or_time(number) else "plain", summary)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return Digest("plain", (value.shape, zlib.crc32(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)))
    if isinstance(value, types.CodeType):
        constants = [digest(each).summary for each in value.co_consts]
        return Digest("local", zlib.crc32(repr((value.co_code, value.co_names, constants)).encode()))
    if isinstance(value, list | tuple) and is_plain(value):
        parts = list(map(digest, value))
        kind: Any = "plain" if all(part.kind == "plain" for part in parts) else "local"
        return Digest(kind, zlib.crc32(repr([part.summary for part in parts]).encode()))
    if isinstance(value, _BY_ADDRESS):
        return Digest("opaque", id(value))
    if type(value) in (list, tuple, dict, set, frozenset):
        with contextlib.suppress(ValueError):  # It takes built-in types only. Version 2 ignores which are shared.
            return Digest("plain", zlib.crc32(marshal.dumps(value, 2)))
    return _pickled(value)


def _names_a_place_or_time(value: Any) -> bool:
    if isinstance(value, str):
        return _PLACE_OR_SERIAL.search(value, 0, 256) is not None
    if type(value) not in (int, float) or not 100 < value < 2**64:
        return False
    return value == os.getpid() or any(int(value) // unit in _THESE_DAYS for unit in (1, 10**3, 10**9) if value > 1e9)


class _Summariser(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """What leads back to the env is left out. Of what pickle cannot name, an object's attributes still count."""
        if isinstance(value, gym.Env) or (isinstance(value, types.FunctionType) and "<" in value.__qualname__):
            return str, ()
        if "<" in type(value).__qualname__ and hasattr(value, "__dict__"):
            return types.SimpleNamespace, (), vars(value)
        return NotImplemented


def _pickled(value: Any) -> Digest:
    stream, buffers = io.BytesIO(), list[pickle.PickleBuffer]()
    try:
        with warnings.catch_warnings(action="ignore"):
            _Summariser(stream, 5, buffer_callback=buffers.append).dump(value)
    except Exception:
        return Digest("opaque", id(value))
    checksum = zlib.crc32(stream.getbuffer())
    for buffer in buffers:
        checksum = zlib.crc32(buffer.raw(), checksum)
    return Digest("local", checksum)


def is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return len(value) <= MAX_PARTS and all(map(is_plain, value))
    return isinstance(value, SCALARS)


def is_immutable(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(is_immutable, value))
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("gym_compiled."):
        return True
    return isinstance(value, (*SCALARS, types.CodeType, frozenset, range, np.dtype))
