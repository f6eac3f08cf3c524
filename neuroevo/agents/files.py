"""The saved file: one `.npz` with a JSON header and plain arrays. Nothing in it is ever executed."""

import dataclasses
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gym_compiled import Mirror
from neuroevo.agents.budget import Budget
from neuroevo.conversion import converted
from neuroevo.disk import replacing
from neuroevo.errors import UsageError
from neuroevo.evaluation.recipes import Recipe
from neuroevo.networks.interface import Interface, Space

FORMAT = "gym-neuroevo agent"
FORMAT_VERSION = 1

_ARRAY, _TUPLE = "$array", "$tuple"

Kind = TypeVar("Kind")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Saved:
    """A file's contents. Once read, `progress` is plain data for `restored`."""

    agent: str
    seed: int
    settings: dict[str, Any]
    env: Recipe
    spaces: list[Any]
    mirror: Mirror | None
    goal: Budget | None
    progress: Any

    @property
    def generation(self) -> int:
        return int(self.progress["generation"])

    def interface(self) -> Interface:
        try:
            observed, acted = map(_space_from, self.spaces)
        except (KeyError, TypeError, ValueError, AssertionError) as error:
            raise UsageError(f"the file is damaged: its spaces make no sense ({error})") from None
        return Interface(observed, acted, self.mirror)


def write_saved(path: str | os.PathLike[str], saved: Saved) -> None:
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "format_version": FORMAT_VERSION} | _without_arrays(saved, "", arrays)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, header=np.array(json.dumps(header).encode()), **arrays)


def read_saved(path: str | os.PathLike[str]) -> Saved:
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            if header["format"] != FORMAT:
                raise KeyError(FORMAT)
            version = header["format_version"]
            contents = _with_arrays(header, archive) if version == FORMAT_VERSION else None
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise UsageError(f"{path} is truncated, damaged, or not an .npz file") from None
    except (KeyError, TypeError, ValueError):
        raise UsageError(f"{path} is not an agent that gym-neuroevo saved, or is damaged") from None
    if contents is None:
        raise UsageError(
            f"{path} has format version {version}, and this release reads version {FORMAT_VERSION}. "
            "A newer gym-neuroevo wrote it: upgrade to open it"
        )
    return restored(contents, Saved)


def restored(data: Any, kind: type[Kind]) -> Kind:
    """Plain data from a file as the dataclass that the caller, not the file, names."""

    def keep_array(_: type, value: Any) -> NDArray[Any]:
        if not isinstance(value, np.ndarray):
            raise TypeError("Expected an array")
        return value

    try:
        return converted(data, kind, dec_hook=keep_array)
    except msgspec.ValidationError as error:
        raise UsageError(f"the file is damaged: {error}") from None


def _without_arrays(value: Any, path: str, arrays: dict[str, Any]) -> Any:
    """JSON for a value, with each array moved to `arrays` under its path."""
    if isinstance(value, np.ndarray):
        arrays[path[1:]] = value
        return {_ARRAY: path[1:]}
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return {key: _without_arrays(each, f"{path}.{key}", arrays) for key, each in value.items()}
    if isinstance(value, list | tuple):
        items = [_without_arrays(each, f"{path}.{index}", arrays) for index, each in enumerate(value)]
        return {_TUPLE: items} if isinstance(value, tuple) else items
    return value.item() if isinstance(value, np.generic) else value


def _with_arrays(value: Any, archive: Any) -> Any:
    if isinstance(value, list):
        return [_with_arrays(each, archive) for each in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY in value:
        return archive[value[_ARRAY]]
    if _TUPLE in value:
        return tuple(_with_arrays(value[_TUPLE], archive))
    return {key: _with_arrays(each, archive) for key, each in value.items()}


def describe_space(space: Space) -> dict[str, Any]:
    match space:
        case spaces.Box():
            return {"kind": "Box", "low": space.low, "high": space.high}
        case spaces.Discrete():
            return {"kind": "Discrete", "n": space.n, "start": space.start, "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            return {"kind": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
        case spaces.MultiBinary():
            return {"kind": "MultiBinary", "n": space.n}
        case spaces.Tuple():
            return {"kind": "Tuple", "parts": [describe_space(part) for part in space]}
        case spaces.Dict():
            return {"kind": "Dict", "parts": [[key, describe_space(part)] for key, part in space.items()]}
    raise TypeError(f"cannot describe {space}")


def _space_from(described: dict[str, Any]) -> Space:
    match described:
        case {"kind": "Box", "low": np.ndarray() as low, "high": high}:
            return spaces.Box(low, high, low.shape, low.dtype.type)
        case {"kind": "Discrete", "n": n, "start": start, "dtype": dtype}:
            return spaces.Discrete(n, start=start, dtype=dtype)
        case {"kind": "MultiDiscrete", "nvec": np.ndarray() as nvec, "start": start}:
            return spaces.MultiDiscrete(nvec, nvec.dtype.type, start=start)
        case {"kind": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
        case {"kind": "Tuple", "parts": parts}:
            return spaces.Tuple(map(_space_from, parts))
        case {"kind": "Dict", "parts": parts}:
            return spaces.Dict([(key, _space_from(part)) for key, part in parts])
    raise ValueError(described)
