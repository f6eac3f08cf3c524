"""The experiment that the arguments of `compare` ask for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from neuroevo.errors import UsageError
from neuroevo.experiments.experiment import Experiment, experiment_from, listed
from neuroevo.experiments.plan import uncopyable
from neuroevo.experiments.toml_file import read_experiment_file, with_files_in
from neuroevo.settings import as_dict
from neuroevo.tasks.vector_task import task_for


def experiment_of(
    env: Any, agents: Any, env_args: Mapping[str, Any] | None, references: Any, imported: Any, options: dict[str, Any]
) -> Experiment:
    """`options` override a file's keys. `references` and `imported` add to its tables."""
    outside = {"reference": _labelled(references), "imported": imported}
    values = _values(env, agents, env_args, options)
    if is_experiment_file(env):
        located = with_files_in(Path(env).parent, experiment_from(values))
        values |= {key: list(map(as_dict, getattr(located, key))) for key in outside}
    for key, more in outside.items():
        values[key] = [*listed(values.get(key, [])), *listed([] if more is None else more)]
    return with_files_in(Path.cwd(), experiment_from(values))


def _labelled(references: Any) -> Any:
    if not isinstance(references, Mapping) or "policy" in references:
        return references
    return [
        {**(each if isinstance(each, Mapping) else {"policy": each}), "label": label}
        for label, each in references.items()
    ]


def _values(env: Any, agents: Any, env_args: Mapping[str, Any] | None, options: dict[str, Any]) -> dict[str, Any]:
    options = {name: value for name, value in options.items() if value is not None}
    if "total_timesteps" in options:  # As `learn` calls it.
        options["timesteps"] = options.pop("total_timesteps")
    if "max_episode_steps" in options:  # As an agent takes it.
        env_args = {**(env_args or {}), "max_episode_steps": options.pop("max_episode_steps")}
    if isinstance(agents, str):
        agents = [name.strip() for name in agents.split(",") if name.strip()]
    if is_experiment_file(env):
        if env_args or agents is not None:
            raise UsageError(f"agents and env arguments go in {env} itself")
        values = read_experiment_file(Path(env))
        budgets = {"timesteps", "evaluations", "seconds"}
        if budgets & options.keys():
            tables = values.get("agent")
            for table in [values, *(tables if isinstance(tables, list) else [tables])]:
                for key in budgets & table.keys() if isinstance(table, dict) else ():
                    del table[key]
        return values | options
    if not agents:
        raise UsageError("name the agents to compare, such as hill,memetic,ppo")
    envs = env if isinstance(env, list | tuple) else [env]
    entries = [each if isinstance(each, Mapping) else _env_table(each, env_args) for each in envs]
    return {"env": entries, "agent": list(agents), **options}


def _env_table(env: Any, arguments: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(env, gym.Env | gym.vector.VectorEnv):
        return {"id": env, "args": dict(arguments or {})}
    task = task_for(env, arguments)
    recipe = task.recipe()
    if not recipe.complete:
        raise uncopyable(task)
    defaults = recipe.registered_arguments()
    changed = {name: value for name, value in recipe.arguments.items() if repr(value) != repr(defaults.get(name))}
    return {"id": recipe.id, "args": changed}


def is_experiment_file(env: object) -> bool:
    return isinstance(env, os.PathLike) or (isinstance(env, str) and env.lower().endswith(".toml"))
