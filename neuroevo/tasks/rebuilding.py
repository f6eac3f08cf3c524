"""A saved agent's env, made again from what its file says."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from neuroevo.errors import UsageError
from neuroevo.tasks.generators import turns
from neuroevo.tasks.making import EnvLike
from neuroevo.tasks.recipes import VECTOR, Recipe
from neuroevo.tasks.task import EnvTask, Task
from neuroevo.tasks.vector_task import task_for

_GIVE_THE_ENV = "Give the env: env= in Python, or --env on the command line"


def rebuilt(recipe: Recipe, **extra: Any) -> EnvTask:
    """The env that the agent trained on, with any further arguments."""
    if not recipe.complete:
        changed = "a wrapped or changed " * bool(recipe.id and (recipe.alteration or recipe.unsaved))
        origin = changed + (recipe.id or "an env without an id")
        if recipe.alteration.startswith(VECTOR):
            origin = "a vector env" + (f" of {recipe.id}" if recipe.id else "")
        raise UsageError(f"this agent was trained on {origin}, which its file cannot rebuild. {_GIVE_THE_ENV}")
    try:
        task = task_for(recipe.id or "", recipe.arguments | extra)
        if not extra.keys() - {"render_mode"}:
            _check_is_the_same(task, recipe)
    except UsageError as error:
        raise UsageError(f"{error}. {_GIVE_THE_ENV}") from None
    return task


def _check_is_the_same(task: EnvTask, recipe: Recipe) -> None:
    """An id may make another env than it did, as when it reads a config that has since changed."""
    now = task.track().checks() if recipe.checks else {}
    if unlike := [key for key, check in recipe.checks.items() if now.get(key, check) != check]:
        task.close()  # What differs between any two new envs, such as a port, does not count.
        with contextlib.closing(EnvTask(recipe.id or "", recipe.arguments)) as twin:
            again = twin.track().checks()
        if unlike := [key for key in unlike if again.get(key) == now[key]]:
            what = unlike[0].rpartition("/")[2]
            raise UsageError(f"{task.name} now has another {what} than when this agent was trained on it")


def named(recipe: Recipe, id: str, given: Mapping[str, Any]) -> EnvTask:
    """The env that the user names for it. Its own id, as `module:Id` needs, keeps the arguments that it had."""
    if not recipe.names(id):
        return task_for(id, given)
    for name in recipe.unsaved:
        if name not in given:
            raise UsageError(
                f"the env's argument {name} could not be saved: give it again, with --env-arg, "
                "or in Python give the env itself"
            )
    return task_for(id, {**recipe.arguments, **given})


@contextlib.contextmanager
def task_to_play(agent: Any, env: EnvLike | Task | None) -> Iterator[Task]:
    """The env to score or show anything with `predict` on: by default its own. One that is made here is closed here."""
    is_ours = hasattr(type(agent), "task") and hasattr(agent, "recipe")
    if env is None and not is_ours:
        raise UsageError(f"give the env for this {type(agent).__name__} to play")
    given = agent.task if env is None else env
    if isinstance(given, Task):
        yield given
        return
    if is_ours and isinstance(given, str) and agent.recipe().names(given):
        task = named(agent.recipe(), given, {})
    else:
        task = task_for(given, draws=turns.callers_states())
    with contextlib.closing(task):
        yield task
