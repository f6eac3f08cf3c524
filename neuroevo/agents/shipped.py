"""The trained controllers that come with the package."""

import importlib.resources
from typing import Any

from neuroevo.agents.catalogue import AGENTS
from neuroevo.agents.files import Saved, read_saved
from neuroevo.errors import UsageError
from neuroevo.tasks.task import EnvTask


def pretrained(env_id: str, **arguments: Any) -> Any:
    """The shipped controller for an env id, on the env that `gym.make(env_id, **arguments)` gives.

    Where there are several for an id, as for the pole's lengths, the arguments choose among them.
    """
    folder = importlib.resources.files("neuroevo.agents") / "controllers"
    shipped = [read_saved(str(file)) for file in sorted(folder.iterdir(), key=str) if file.name.endswith(".npz")]
    for_id = [saved for saved in shipped if saved.env.names(env_id)]
    if for_id:
        task = EnvTask(for_id[0].env.id or "", arguments)
        for saved in for_id:
            if all(task.declared(name, None) == saved.env.arguments[name] for name in _deciding(for_id)):
                return AGENTS[saved.agent].from_saved(saved, task)
    choices = "; ".join(
        " ".join([saved.env.id or "", *(f"{key}={value}" for key, value in saved.env.arguments.items())])
        for saved in shipped
    )
    raise UsageError(f"no controller is shipped for {env_id} {arguments or ''}. There are: {choices}")


def _deciding(alternatives: list[Saved]) -> list[str]:
    """The env arguments that tell controllers apart."""
    first = alternatives[0].env.arguments
    return [name for name in first if any(each.env.arguments[name] != first[name] for each in alternatives)]
