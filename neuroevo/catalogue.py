"""Evolved agents and baselines by name, and opening their files."""

from typing import Any

from neuroevo.agents.catalogue import AGENTS
from neuroevo.agents.files import read_saved
from neuroevo.agents.learner import FilePath, Learner
from neuroevo.errors import import_extra, unknown
from neuroevo.tasks.making import EnvLike
from neuroevo.tasks.task import Task

BASELINES = ("ppo", "a2c", "dqn", "sac", "recurrentppo", "maskableppo")
"""Stable-Baselines3's agents, which need the `sb3` extra."""


def agent_class(name: str) -> type[Learner]:
    """The class of an evolved agent or a baseline, such as `agent_class("ppo")(env, seed=0)`."""
    if name in AGENTS:
        return AGENTS[name]
    if name not in BASELINES:
        raise unknown("agent", name, [*AGENTS, *BASELINES])
    import_extra("sb3_contrib", "sb3")
    from neuroevo.baselines.catalogue import CLASSES

    return CLASSES[name]


def load(path: FilePath, env: EnvLike | Task | None = None, **options: Any) -> Any:
    """Open a saved agent. It can `predict` at once, and an evolved one can go on learning.

    Args:
        path: Its file, or a folder that `neuroevo train` wrote.
        env: Needed for training or scoring only if the file cannot rebuild its env: one that had no
            id, was wrapped or changed, or whose id names a module. Its own id keeps its saved arguments.
        **options: `threads`, `cluster` and `compile`, as for a new agent, and settings to go on with, such as
            `sigma=0.05`. Those are recorded in `agent.changes`, or refused if the search cannot take them.
    """
    saved = read_saved(path)
    return agent_class(saved.agent).from_saved(saved, env, **options)
