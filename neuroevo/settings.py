"""Settings: frozen dataclasses, filled from presets and keywords, and checked at the boundary."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, NoReturn, TypeAliasType, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from neuroevo.conversion import converted
from neuroevo.errors import UsageError, unknown

type Probability = Annotated[float, Meta(ge=0, le=1)]
type Positive = Annotated[float, Meta(gt=0, le=1e9)]
type NonNegative = Annotated[float, Meta(ge=0, le=1e9)]
type Count = Annotated[int, Meta(ge=1, le=10**6)]
type Hidden = (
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
        choices = _choices_in(get_type_hints(settings_class).get(name)) if name in values else []
        advice = f". Choose from: {', '.join(choices)}" if choices else ""
        raise UsageError(f"invalid {owner} {subject}: {problem}{advice}") from None


def _choices_in(hint: Any) -> list[str]:
    if isinstance(hint, TypeAliasType):
        return _choices_in(hint.__value__)
    if get_origin(hint) is Literal:
        return list(map(str, get_args(hint)))
    return [choice for part in get_args(hint) for choice in _choices_in(part)]


class ReadOnly(dict[str, Any]):
    """An agent's settings. A dictionary in all but that an edit, which could have no effect, is refused."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("an agent's settings are read-only: give them as keywords when you make it")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return ReadOnly, (dict(self),)


def plain(value: Any) -> Any:
    """NumPy numbers and arrays as Python's own, and tuples as lists."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def as_dict(*settings: Any) -> dict[str, Any]:
    return {name: getattr(each, name) for each in settings for name in names_of(type(each))}


def defaults_of(*classes: type[Any]) -> dict[str, Any]:
    fields = [field for each in classes for field in dataclasses.fields(each)]
    return {field.name: field.default for field in fields if field.default is not dataclasses.MISSING}
