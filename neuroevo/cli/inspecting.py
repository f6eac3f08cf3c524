"""`neuroevo evaluate`, `export` and `list`."""

import inspect
import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from neuroevo.cli.options import (
    AgentFile,
    EnvArgs,
    OtherEnv,
    Threads,
    agent_from,
    check_new,
    env_for,
    key_values,
    lineage_of,
)


def evaluate(
    file: AgentFile,
    env: OtherEnv = None,
    env_arg: EnvArgs = None,
    episodes: Annotated[int, Option(metavar="N", help="Episode i has seed S + i.")] = 300,
    seed: Annotated[int, Option(metavar="S", help="No agent trains on a seed below 2**30.")] = 0,
    threads: Threads = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, with every return.")] = False,
) -> None:
    """Score a saved agent on unseen episodes, and run the env's success tests."""
    from neuroevo.evaluation import scoring

    arguments = key_values(env_arg)
    agent = agent_from(file, arguments)
    task = env_for(agent, env, arguments)
    returns = scoring.evaluate(agent, task, episodes, seed, threads=threads)
    verdicts = scoring.run_success_tests(agent, task, threads=threads)
    deviation = float(returns.std(ddof=1)) if returns.max() > returns.min() else 0.0
    if as_json:
        result = {"agent": agent.name, "env": task.name, "episodes": episodes, "seed": seed}
        result |= {"mean": returns.mean(), "std": deviation, "returns": returns.tolist()}
        if lineage := lineage_of(agent):
            result["lineage"] = lineage
        if verdicts:
            result["solved"] = all(verdict.passed for verdict in verdicts)
            result["success_tests"] = [verdict._asdict() | {"passed": verdict.passed} for verdict in verdicts]
        print(json.dumps(result))
        return
    print(
        f"{agent.name} on {task.name}: mean return {returns.mean():.4g} over {episodes:,} episodes "
        f"(standard error {deviation / episodes**0.5:.2g}, from {returns.min():.4g} to {returns.max():.4g})"
    )
    for verdict, test in zip(verdicts, task.declared("success_tests", ()), strict=True):
        print(
            f"{verdict.name}: {'passed' if verdict.passed else 'failed'}, lasting {test.steps:,} steps "
            f"from {verdict.passes} of {verdict.starts} starts ({verdict.passes_needed} needed)"
        )
    for line in lineage_of(agent):
        print(line)


def export(
    file: AgentFile,
    out: Annotated[Path, Argument(metavar="OUT", help="A new file, ending in .py or .onnx.")],
    action_masks: Annotated[
        bool | None, Option(help="Give the model an input for legal actions. By default, if it trained with masks.")
    ] = None,
) -> None:
    """Write an evolved policy as a Python file that needs only NumPy, or as an ONNX model."""
    check_new(out)
    agent_from(file).export(out, action_masks=action_masks)
    print(f"Wrote {out}")


def list_choices(
    name: Annotated[str | None, Argument(metavar="[AGENT]", help="Show this agent's settings.")] = None,
) -> None:
    """List the envs and agents, or one agent's settings."""
    from neuroevo.agents.catalogue import AGENTS
    from neuroevo.catalogue import BASELINES, agent_class
    from neuroevo.tasks.making import announced_ids

    if name is not None:
        _list_settings(agent_class(name))
        return
    print("Envs (any other Gymnasium id works too, and module:Id):", *announced_ids(), sep="\n  ")
    width = max(map(len, AGENTS))
    described = (f"{name:{width}}  {(agent.__doc__ or '').strip().splitlines()[0]}" for name, agent in AGENTS.items())
    print("\nEvolved agents:", *described, sep="\n  ")
    print("\nStable-Baselines3 baselines (the sb3 extra):\n ", ", ".join(BASELINES))


def _list_settings(agent: Any) -> None:
    from neuroevo import settings
    from neuroevo.agents.presets import presets_of

    defaults = agent.default_settings()
    if defaults.get("masks") is False:
        defaults |= {"masks": "True if the env has them"}
    print(f"Defaults of {agent.name}:", *(f"{key}={value}" for key, value in defaults.items()), sep="\n  ")
    for entry in presets_of(agent):
        if values := [f"{key}={value}" for key, value in entry.settings.items()]:
            print(f"\n{'Preset for' if entry.agents else 'Conventions of'} {', '.join(entry.globs)}:\n ", *values)
    for each in agent.settings_classes():
        for base in each.__mro__:
            _, found, attributes = inspect.cleandoc(base.__doc__ or "").partition("Attributes:\n")
            if found and settings.names_of(base):
                print(f"\n{attributes}")
