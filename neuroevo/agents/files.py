"""The saved file: one `.npz` with a JSON header and plain arrays. Nothing in it is ever executed."""

import dataclasses
import json
import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from gym_compiled import Mirror
from neuroevo.agents.budget import Budget, checked
from neuroevo.agents.identity import Identity
from neuroevo.agents.lineage import Change, Init
from neuroevo.agents.saved_spaces import space_from
from neuroevo.algorithms.integrity import DAMAGED, parts_of
from neuroevo.conversion import converted
from neuroevo.disk import replacing
from neuroevo.errors import UsageError
from neuroevo.networks.interface import Interface
from neuroevo.tasks.recipes import Recipe

FORMAT = "gym-neuroevo agent"
FORMAT_VERSION = 2

# What JSON lacks is written as an object with one of these keys.
_ARRAY, _TUPLE, _DICT, _FLOAT = "$array", "$tuple", "$dict", "$float"

Counter = Annotated[int, Meta(ge=0, le=2**62)]
Seconds = Annotated[float, Meta(ge=0, le=1e18)]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Saved:
    """A file's contents. Once read, `progress` is plain data for `restored`."""

    agent: str
    seed: int
    settings: dict[str, Any]
    env: Recipe
    spaces: list[Any]
    mirror: Mirror | None
    origin: NDArray[np.float64] | None
    wrapper_statistics: dict[str, NDArray[Any]]
    compile: bool | None = None
    mismatch: str | None = None
    init: Init | None = None
    changes: tuple[Change, ...] = ()
    goal: Budget | None
    progress: Any
    history: NDArray[np.void] | None = None

    @property
    def generation(self) -> int:
        return int(self.progress["generation"])

    @property
    def holds_work(self) -> bool:
        """Whether anything would be lost with the file. Given weights may have no other copy."""
        return self.generation > 0 or self.init is not None

    @property
    def identity(self) -> Identity:
        init = self.init.digest if self.init else None
        return Identity(self.agent, self.seed, self.settings, self.env, init=init, changes=self.changes)

    def interface(self) -> Interface:
        try:
            observed, acted = map(space_from, self.spaces)
            return Interface(observed, acted, self.mirror, self.origin, self.settings.get("masks") is True)
        except Exception as error:  # Gymnasium's spaces check their arguments in many ways.
            raise damaged(f"its spaces make no sense ({error})") from None


def damaged(problem: object) -> UsageError:
    return UsageError(f"{DAMAGED}{problem}")


def write_saved(path: str | os.PathLike[str], saved: Saved) -> None:
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "format_version": FORMAT_VERSION} | _as_json(saved, "", arrays)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, header=np.array(json.dumps(header, allow_nan=False).encode()), **arrays)


def read_saved(path: str | os.PathLike[str]) -> Saved:
    """A file, or the one in a run's folder."""
    try:
        path = Path(path, "agent.npz") if Path(path).is_dir() else path
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            if header["format"] != FORMAT:
                raise KeyError(FORMAT)
            version = header["format_version"]
            contents = _from_json(header, archive) if version in (1, FORMAT_VERSION) else None
            if version == 1:
                _upgrade_from_version_1(contents)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror or error}") from None
    except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, MemoryError:
        raise UsageError(f"{path} is truncated, damaged, or not an .npz file") from None
    except KeyError, TypeError, ValueError, AttributeError:
        raise UsageError(f"{path} is not an agent that gym-neuroevo saved, or is damaged") from None
    if contents is None:
        raise UsageError(
            f"{path} has format version {version}, and this release reads versions 1 to {FORMAT_VERSION}. "
            "A newer gym-neuroevo wrote it: upgrade to open it"
        )
    saved = restored(contents, Saved)
    if not (isinstance(saved.progress, dict) and type(saved.progress.get("generation")) is int and saved.seed >= 0):
        raise damaged("it has no seed, or no count of generations")
    try:
        return dataclasses.replace(saved, goal=saved.goal and checked(saved.goal))
    except UsageError as error:
        raise damaged(error) from None


def _upgrade_from_version_1(contents: Any) -> None:
    env, progress = contents["env"], contents["progress"]
    was_altered = not (env["complete"] or env.get("unsaved") or ":" in (env["id"] or ""))
    env["alteration"] = "unknown" * was_altered
    contents |= {"origin": None, "wrapper_statistics": {}}
    if "parameters" in progress:
        progress["parameters"] |= {"gain": None, "acts_in_env_units": True}


def restored[Kind](data: Any, kind: type[Kind]) -> Kind:
    """Plain data from a file as the dataclass that the caller, not the file, names."""

    def keep_array(_: type, value: Any) -> NDArray[Any]:
        if not isinstance(value, np.ndarray):
            raise TypeError("Expected an array")
        return value

    try:
        return converted(data, kind, dec_hook=keep_array, str_keys=True)
    except Exception as error:  # Beside msgspec's own, a misplaced array makes NumPy raise several kinds.
        raise damaged(error) from None


def check_can_be_saved(state: Any, kind: type[Any], owner: str) -> None:
    """Refuse an algorithm's state that would not come back from a file as it went in."""
    arrays: dict[str, Any] = {}
    try:
        again = restored(_from_json(json.loads(json.dumps(_as_json(state, ".state", arrays))), arrays), kind)
        for name, array in arrays.items():
            if array.dtype.hasobject:
                raise TypeError(f"{name} is an array of objects")
        found = dict(parts_of(again))
        for name, part in parts_of(state):
            if dataclasses.is_dataclass(part) and not dataclasses.is_dataclass(found.get(name)):
                raise TypeError(f"the annotation of {name} does not say that it is a {type(part).__name__}")
    except (TypeError, UsageError) as error:
        raise UsageError(
            f"{owner}'s state could not be saved and loaded again: {str(error).removeprefix(DAMAGED)}. It may "
            "hold numbers, strings, arrays, and tuples, lists, dictionaries and dataclasses of those, as annotated"
        ) from None


def _as_json(value: Any, path: str, arrays: dict[str, Any]) -> Any:
    """With each array moved to `arrays`, under its path."""
    if isinstance(value, np.ndarray):
        name = path[1:] + "'" * (path[1:] in arrays) * len(arrays)
        arrays[name] = value
        return {_ARRAY: name}
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _as_json(each, f"{path}.{key}", arrays) for key, each in value.items()}
        return {_DICT: _as_json(list(map(list, value.items())), path, arrays)}
    if isinstance(value, list | tuple):
        items = [_as_json(each, f"{path}.{index}", arrays) for index, each in enumerate(value)]
        return {_TUPLE: items} if isinstance(value, tuple) else items
    value = value.item() if isinstance(value, np.generic) else value
    return {_FLOAT: repr(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _from_json(value: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_from_json(each, arrays) for each in value]
    if not isinstance(value, dict):
        return value
    if _ARRAY in value:
        return arrays[value[_ARRAY]]
    for tag, kind in ((_TUPLE, tuple), (_DICT, dict), (_FLOAT, float)):
        if tag in value:
            return kind(_from_json(value[tag], arrays))
    return {key: _from_json(each, arrays) for key, each in value.items()}
