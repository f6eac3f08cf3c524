"""Options that several commands share."""

import ast
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from neuroevo.errors import UsageError

INTERRUPTED = 130

AgentFile = Annotated[
    str, Argument(metavar="FILE", help="A saved agent, its folder, or an env id for our shipped controller.")
]
OtherEnv = Annotated[str | None, Option("--env", metavar="ENV", help="By default, the one it was trained on.")]
EnvArgs = Annotated[list[str] | None, Option("--env-arg", metavar="KEY=VALUE", help="An argument of gym.make.")]
Compile = Annotated[bool | None, Option(help="Demand a compiled env, or forbid one. By default, if possible.")]
Threads = Annotated[int | None, Option(metavar="N", help="Cores to use. Results do not depend on it.")]
Timesteps = Annotated[float | None, Option(metavar="N", help="A budget in env steps, such as 2e6.")]
Evaluations = Annotated[float | None, Option(metavar="N", help="A budget in candidates scored.")]
Seconds = Annotated[float | None, Option(metavar="S", help="A budget in seconds of training.")]

_WORDS = {"true": True, "false": False}


def key_values(pairs: list[str] | None) -> dict[str, Any]:
    """Values are Python literals, true or false, and otherwise text."""
    values: dict[str, Any] = {}
    for pair in pairs or ():
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise UsageError(f"expected KEY=VALUE, not {pair!r}")
        if key in values:
            raise UsageError(f"{key} is given twice")
        try:
            values[key] = _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
        except ValueError, SyntaxError, TypeError:
            values[key] = text
    return values


def default_folder(*parts: object) -> Path:
    return Path("runs", re.sub(r"[^\w.]+", "-", "-".join(map(str, parts))))


def check_new(path: Path) -> None:
    if path.exists():
        raise UsageError(f"{path} already exists. Choose another name, or delete it")


def agent_from(file: str, arguments: dict[str, Any] | None = None) -> Any:
    from neuroevo.agents.shipped import pretrained
    from neuroevo.catalogue import load
    from neuroevo.tasks.making import announced_ids

    if not Path(file).exists() and file in announced_ids():
        return pretrained(file, **(arguments or {}))
    return load(file)


def lineage_of(agent: Any) -> list[str]:
    """A sentence on the policy that its run started from, and one on each change of a setting."""
    return [str(each) for each in (agent.init, *agent.changes) if each]


def env_for(agent: Any, env: str | None, arguments: dict[str, Any]) -> Any:
    """The env to run a saved agent on: the one given, or else its own with any new arguments."""
    from neuroevo.tasks.rebuilding import named, rebuilt

    recipe = agent.recipe()
    if env is None:
        return rebuilt(recipe, **arguments)
    return named(recipe, env, arguments)
