"""Presets: agents' settings on an env, which the env's package ships in a `neuroevo.toml`. Ours has Gymnasium's."""

import fnmatch
import functools
import sys
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from neuroevo.errors import UsageError
from neuroevo.settings import names_of
from neuroevo.tasks.making import announced_packages
from neuroevo.tasks.task import EnvTask, Task

FILE_NAME = "neuroevo.toml"


class Preset(msgspec.Struct, forbid_unknown_fields=True):
    """Attributes:
    env: A glob over ids, or several.
    agents: Their names. Without them it holds the env's conventions, for every evolved agent.
    """

    env: str | list[str]
    settings: dict[str, Any]
    agents: list[str] | None = None

    @property
    def globs(self) -> list[str]:
        return [self.env] if isinstance(self.env, str) else self.env

    def is_for(self, id: str) -> bool:
        return any(fnmatch.fnmatchcase(id, glob) for glob in self.globs)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    preset: list[Preset] = []


def preset_for(agent: Any, task: Task) -> dict[str, Any]:
    """What an agent's class gets on a task."""
    if not isinstance(task, EnvTask) or task.id is None:
        return {}
    env, inner = task.sample, task.sample.unwrapped
    packages = [kind.__module__.partition(".")[0] for kind in reversed(type(inner).__mro__)]
    # Some of ours turn normalisation off, which suits only the env's own units.
    spaces = ("observation_space", "action_space")
    has_own_spaces = all(getattr(env, name, None) == getattr(inner, name, None) for name in spaces)
    matching = (each for each in presets_of(agent, packages, ours=has_own_spaces) if each.is_for(task.id))
    return {name: value for each in matching for name, value in each.settings.items()}


def presets_of(agent: Any, packages: Iterable[str] = (), ours: bool = True) -> list[Preset]:
    """Later ones override earlier: conventions, those for the agents that it derives from, and then its own."""
    sources = dict.fromkeys([*["neuroevo"] * ours, *announced_packages(), *packages])
    presets = [each for package in sources for each in _read(package)]
    known = names_of(*agent.settings_classes())
    conventions = []
    if hasattr(agent, "algorithm_class"):
        followed = set(known) - set(agent.algorithm_class.measures)
        conventions = [
            Preset(each.env, {name: value for name, value in each.settings.items() if name in followed})
            for each in presets
            if each.agents is None
        ]
    own = [
        each
        for kind in reversed(agent.__mro__)
        if "name" in vars(kind) and set(names_of(*kind.settings_classes())) <= set(known)
        for each in presets
        if kind.name in (each.agents or ())
    ]
    return conventions + own


@functools.cache
def _read(package: str) -> Sequence[Preset]:
    module = sys.modules.get(package)
    file = Path(getattr(module, "__file__", None) or "").parent / FILE_NAME
    if not (hasattr(module, "__path__") and file.is_file()):
        return ()
    try:
        return msgspec.convert(tomllib.loads(file.read_text("utf-8-sig")), _File).preset
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"{file} is not a valid file of presets: {error}") from None
