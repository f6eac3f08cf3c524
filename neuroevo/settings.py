"""Settings: frozen dataclasses, filled from presets and keywords, and checked at the boundary."""

import dataclasses
import fnmatch
import functools
import importlib.resources
import tomllib
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypeAlias

import msgspec
from msgspec import Meta

from neuroevo.conversion import converted
from neuroevo.errors import UsageError, unknown

Probability: TypeAlias = Annotated[float, Meta(ge=0, le=1)]
Positive: TypeAlias = Annotated[float, Meta(gt=0, le=1e9)]
NonNegative: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]
Count: TypeAlias = Annotated[int, Meta(ge=1, le=10**6)]
Hidden: TypeAlias = (
    Annotated[int, Meta(ge=0, le=4096)]
    | Annotated[tuple[Annotated[int, Meta(ge=1, le=4096)], ...], Meta(max_length=16)]
)
"""The width of the one hidden layer, 0 for none, or the width of each."""


def widths_of(hidden: int | tuple[int, ...]) -> tuple[int, ...]:
    return hidden if isinstance(hidden, tuple) else (hidden,) * (hidden > 0)


def names_of(*classes: type[Any]) -> list[str]:
    return [field.name for each in classes for field in dataclasses.fields(each)]


def build(classes: Sequence[type[Any]], values: Mapping[str, Any], owner: str) -> list[Any]:
    """An instance of each settings class, from the values that bear its fields' names."""
    known = names_of(*classes)
    for name in values:
        if name not in known:
            raise unknown(f"{owner} setting", name, known)
    return [_build(each, values, owner) for each in classes]


def _build(settings_class: type[Any], values: Mapping[str, Any], owner: str) -> Any:
    own = {name: plain(values[name]) for name in names_of(settings_class) if name in values}
    try:
        return converted(own, settings_class, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        name = path.rstrip("`").partition("[")[0]
        subject = f"setting {name}={values[name]!r}" if name in values else "settings"
        raise UsageError(f"invalid {owner} {subject}: {problem}") from None


def plain(value: Any) -> Any:
    """NumPy numbers and arrays as Python's own, and tuples as lists."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def as_dict(*settings: Any) -> dict[str, Any]:
    return {name: getattr(each, name) for each in settings for name in names_of(type(each))}


def preset(agent: str, env_id: str | None) -> dict[str, Any]:
    """What `presets.toml` sets for an agent on an env. Later entries override earlier ones."""
    values: dict[str, Any] = {}
    for entry in presets_of(agent):
        if fnmatch.fnmatchcase(env_id or "", entry["env"]):
            values |= entry["settings"]
    return values


@functools.cache
def presets_of(agent: str) -> list[dict[str, Any]]:
    text = importlib.resources.files("neuroevo").joinpath("presets.toml").read_text("utf-8")
    return [entry for entry in tomllib.loads(text)["preset"] if agent in entry["agents"]]
