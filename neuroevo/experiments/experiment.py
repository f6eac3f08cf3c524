"""An experiment: which agents, on which envs, with which seeds and budget."""

import dataclasses
import itertools
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from neuroevo import settings
from neuroevo.agents.budget import Budget, budget_from
from neuroevo.errors import UsageError, unknown

MAX_RUNS = 100_000
MAX_REFERENCES = 100
SB3_FILES = re.compile(r"(?P<algorithm>\w{2,}):(?P<model>.+?\.zip)(?::(?P<statistics>.+))?", re.IGNORECASE)

Label = Annotated[str, Meta(min_length=1, max_length=10_000)]
Grid = dict[str, Annotated[list[Any], Meta(min_length=1)]]


@dataclass(frozen=True, kw_only=True)
class Budgeted:
    timesteps: float | None = None
    evaluations: float | None = None
    seconds: float | None = None

    def budget(self) -> Budget | None:
        amounts = (self.timesteps, self.evaluations, self.seconds)
        return None if amounts == (None, None, None) else budget_from(*amounts)


@dataclass(frozen=True, kw_only=True)
class EnvEntry:
    """An `[[env]]` table. `id` may, from Python, be a function that makes the env."""

    id: Any
    label: Label | None = None
    args: dict[str, Any] = field(default_factory=dict)
    grid: Grid = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class AgentEntry(Budgeted):
    """An `[[agent]]` table.

    Attributes:
        envs: The labels or ids of the envs that it runs on. By default, all.
        max_seeds: Use only the first so many of the experiment's seeds.
    """

    name: str
    label: Label | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    grid: Grid = field(default_factory=dict)
    envs: list[str] | None = None
    max_seeds: Annotated[int, Meta(ge=1)] | None = None


@dataclass(frozen=True, kw_only=True)
class ReferenceEntry:
    """A `[[reference]]` table.

    Attributes:
        policy: The name of one that the env has built in, a saved agent's path, or `SB3_FILES`. From Python,
            also anything with `predict`.
        scored_on: The id under which the same task gives the observations that this policy reads.
    """

    policy: Any
    label: Label | None = None
    envs: list[str] | None = None
    scored_on: str | None = None


@dataclass(frozen=True, kw_only=True)
class ImportEntry:
    """An `[[imported]]` table: a CSV file of another library's runs."""

    file: str
    envs: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Experiment(Budgeted):
    """Attributes:
    seeds, first_seed: How many runs of each agent, and the first one's seed.
    episodes: The unseen episodes, with seeds from 0, on which every policy is scored.
    points: About how many policies of each run are scored for its curve.
    thresholds: Scores for which the time and steps to reach them are reported.
    until_solved: Stop runs that pass the env's success tests, and rank by the cost of that. By
        default, if the env asks for it and all its agents are evolved.
    compile: For every agent: demand that the envs run as kernels, or forbid it.
    hang_seconds: Stop a run that finishes no generation for so long. By default, only with a budget in seconds.
    video: Show each env's best run playing, in the report.
    """

    title: str = ""
    env: list[Any]
    agent: list[Any]
    reference: list[Any] = field(default_factory=list)
    imported: list[Any] = field(default_factory=list)
    seeds: Annotated[int, Meta(ge=1, le=MAX_RUNS)] = 5
    first_seed: Annotated[int, Meta(ge=0, le=2**62)] = 0
    episodes: Annotated[int, Meta(ge=1, le=10**6)] = 120
    points: Annotated[int, Meta(ge=1, le=1000)] = 30
    thresholds: list[Annotated[float, Meta(ge=-1e300, le=1e300)]] = field(default_factory=list)
    until_solved: bool | None = None
    compile: bool | None = None
    hang_seconds: settings.Positive | None = None
    video: bool | None = None

    @property
    def seed_range(self) -> range:
        return range(self.first_seed, self.first_seed + self.seeds)


def experiment_from(values: Mapping[str, Any]) -> Experiment:
    """Check plain data, and expand its grids into entries with labels of their own."""
    values = dict(values)
    for key in ("env", "agent", "reference", "imported"):
        values[key] = listed(values.get(key, []))
    [experiment] = settings.build([Experiment], values, "experiment")
    for key in ("env", "agent"):
        if not values[key]:
            raise UsageError(f"an experiment needs at least one [[{key}]]")

    envs = list(map(_env_entry, values["env"]))
    agents = [_entry(AgentEntry, each, "name", "[[agent]]") for each in values["agent"]]
    count = experiment.seeds * math.prod(
        sum(math.prod(map(len, each.grid.values())) for each in entries) for entries in (envs, agents)
    )
    if count > MAX_RUNS:
        raise UsageError(f"this experiment has {count:,} runs, and the limit is {MAX_RUNS:,}")

    envs = _expanded(envs, "args", [each.label or _describe(name_of(each.id), each.args) for each in envs])
    agents = _expanded(agents, "settings", [each.label or _describe(each.name, each.settings) for each in agents])
    if experiment.budget() is None and any(agent.budget() is None for agent in agents):
        budget_from()
    references = list(map(_reference_entry, values["reference"]))
    if len(references) > MAX_REFERENCES:
        raise UsageError(f"this experiment has {len(references):,} references, and the limit is {MAX_REFERENCES}")
    imported = [_entry(ImportEntry, _paths_as_text(each), "file", "[[imported]]") for each in values["imported"]]

    known = list(dict.fromkeys(name for each in envs for name in names_of_env(each)))
    for entry in (*agents, *references, *imported):
        for name in entry.envs or ():
            if name not in known:
                raise unknown(f"env, in the envs of {getattr(entry, 'file', None) or entry.label},", name, known)
    for env in envs:
        _check_distinct([each.label for each in references if is_on(each, env)], "references")
    return dataclasses.replace(experiment, env=envs, agent=agents, reference=references, imported=imported)


def listed(entries: Any) -> list[Any]:
    return list(entries) if isinstance(entries, list | tuple) else [entries]


def names_of_env(env: EnvEntry) -> tuple[str, str]:
    return str(env.label), name_of(env.id)


def is_on(entry: AgentEntry | ReferenceEntry | ImportEntry, env: EnvEntry) -> bool:
    return entry.envs is None or any(name in entry.envs for name in names_of_env(env))


def agents_on(experiment: Experiment, env: EnvEntry) -> list[AgentEntry]:
    agents = [agent for agent in experiment.agent if is_on(agent, env)]
    _check_distinct([agent.label for agent in agents], "agents")
    return agents


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _paths_as_text(each) for key, each in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _reference_entry(value: Any) -> ReferenceEntry:
    entry = _entry(ReferenceEntry, _paths_as_text(value), "policy", "[[reference]]")
    policy = entry.policy
    if isinstance(policy, str):
        files = SB3_FILES.fullmatch(policy)
        name = f"{files['algorithm']}:{Path(files['model']).name}" if files else policy
    else:
        name = str(getattr(policy, "name", type(policy).__name__))
    return dataclasses.replace(entry, label=entry.label or name)


def _entry(entry_class: type[Any], value: Any, key: str, owner: str) -> Any:
    return settings.build([entry_class], value if isinstance(value, Mapping) else {key: value}, owner)[0]


def _env_entry(value: Any) -> EnvEntry:
    """Checking makes lists of tuples and arrays, and an env must get what it was given."""
    entry, given = _entry(EnvEntry, value, "id", "[[env]]"), value if isinstance(value, Mapping) else {}
    args = {name: _as_given(each) for name, each in given.get("args", {}).items()}
    grid = {name: list(map(_as_given, choices)) for name, choices in given.get("grid", {}).items()}
    return dataclasses.replace(entry, args=args, grid=grid)


def _as_given(value: Any) -> Any:
    """But for NumPy's numbers, which a grid from `np.arange` holds, and an env may not take for numbers."""
    return value.item() if isinstance(value, np.generic) else value


def name_of(env: Any) -> str:
    return env if isinstance(env, str) else getattr(env, "__name__", type(env).__name__).strip("<>")


def _describe(name: str, values: Mapping[str, Any]) -> str:
    return " ".join([name, *(f"{key}={settings.plain(value)}" for key, value in values.items())])


def _expanded(entries: Sequence[Any], fixed: str, labels: Sequence[str]) -> list[Any]:
    expanded = []
    for entry, label in zip(entries, labels, strict=True):
        if both := entry.grid.keys() & getattr(entry, fixed).keys():
            raise UsageError(f"{label} has {', '.join(sorted(both))} both in its {fixed} and in its grid")
        for combination in itertools.product(*entry.grid.values()):
            chosen = dict(zip(entry.grid, combination, strict=True))
            changes = {fixed: getattr(entry, fixed) | chosen, "grid": {}, "label": _describe(label, chosen)}
            expanded.append(dataclasses.replace(entry, **changes))
    if fixed == "args":
        _check_distinct([entry.label for entry in expanded], "envs")
    return expanded


def _check_distinct(labels: list[str | None], kind: str) -> None:
    seen = set()
    for label in labels:
        if label in seen:
            raise UsageError(f"two {kind} are both called {label!r}: drop one, or give each a label")
        seen.add(label)
