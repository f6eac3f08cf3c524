"""The settings that an experiment leaves open: a folder keeps those it began with, and the report says what ran."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from neuroevo.agents.identity import as_json
from neuroevo.catalogue import BASELINES, agent_class
from neuroevo.errors import UsageError
from neuroevo.experiments.experiment import agents_on, experiment_from
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Definition, Run
from neuroevo.experiments.toml_file import read_experiment_file
from neuroevo.settings import defaults_of

Labels = tuple[str, str]
"""An env's and an agent's."""


def former_defaults(agent_name: str) -> dict[str, Any]:
    """The values that stand for settings which did not yet exist when a run was stored."""
    return as_json(defaults_of(*agent_class(agent_name).settings_classes()))


def is_of_former_algorithm(held: Definition) -> bool:
    """Release 0.1's `nde` had one DE across a species, which no settings bring back."""
    return held.agent_name == "nde" and "vectors" not in held.settings


def with_kept_settings(jobs: list[Job], runs: Iterable[Run], experiment_file: Path) -> list[Job]:
    """The jobs, with the stored runs' value for each setting that neither they nor the experiment were given.

    Nothing is refused here: whatever still differs is for `Identity` to find.
    """
    stored: dict[Labels, list[Definition]] = defaultdict(list)
    for run in runs:
        stored[_labels(run.definition)].append(run.definition)
    in_file = _given_in(experiment_file)
    definitions = {_labels(job.definition): job.definition for job in jobs}
    for labels in definitions.keys() & stored.keys():
        given = [set(in_file.get(labels, ()) if each.given is None else each.given) for each in stored[labels]]
        definitions[labels] = _keeping(definitions[labels], stored[labels][0], set.intersection(*given))
    return [dataclasses.replace(job, definition=definitions[_labels(job.definition)]) for job in jobs]


def _labels(definition: Definition) -> Labels:
    return definition.env, definition.agent


def _given_in(experiment_file: Path) -> dict[Labels, list[str]]:
    """Version 1 records do not say which settings were given. A folder has this file once it has a report."""
    with contextlib.suppress(UsageError):
        experiment = experiment_from(read_experiment_file(experiment_file))
        pairs = [(env, agent) for env in experiment.env for agent in agents_on(experiment, env)]
        return {(env.label, str(agent.label)): list(agent.settings) for env, agent in pairs}
    return {}


def _keeping(asked: Definition, held: Definition, given_then: set[str]) -> Definition:
    if held.agent_name != asked.agent_name:
        return asked
    then = former_defaults(held.agent_name) | held.settings
    given = {*given_then, *(asked.given or ()), "stop_when_solved"}  # The last comes from `until_solved`.
    newer = {name: now for name, now in asked.settings.items() if name not in given and then.get(name, now) != now}
    return dataclasses.replace(
        asked, settings=asked.settings | {name: then[name] for name in newer}, newer_defaults=newer
    )


def notes_on_settings(definitions: Sequence[Definition]) -> list[str]:
    """What a reader must know about the settings of the agents on one env."""
    notes = []
    if untuned := [each.agent for each in definitions if _is_untuned(each)]:
        notes.append(
            f"Untuned on this env: {', '.join(untuned)} ran with no preset and no settings given. "
            "A win over an untuned baseline says little."
        )
    if masked := [each.agent for each in definitions if each.settings.get("masks")]:
        everyone = len(masked) == len(definitions)
        notes.append(
            "Every agent had the env's action masks, in training and in scoring. With them, PPO is MaskablePPO."
            if everyone
            else f"Only {', '.join(masked)} had the env's action masks, so this comparison is not fair."
        )
    for each in definitions:
        if kept := [f"{name}={each.settings[name]} (now {now})" for name, now in each.newer_defaults.items()]:
            notes.append(
                f"{each.agent} keeps the settings that this folder began with, and a new folder would get "
                f"today's defaults: {', '.join(kept)}."
            )
    return notes


def _is_untuned(definition: Definition) -> bool:
    """By its values, since a folder may have begun before the env had a preset."""
    name = definition.agent_name
    if name not in BASELINES or definition.given not in ([], ["masks"]):
        return False
    return definition.settings | {"masks": None} == former_defaults(name) | {"masks": None}
