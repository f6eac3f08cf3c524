"""Getting an env from an id, an instance or a factory."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.wrappers import TimeLimit

from gym_compiled import KernelEnv
from neuroevo.errors import UsageError, suggestion, whole_number
from neuroevo.evaluation.recipes import Outline, Recipe, can_be_saved
from neuroevo.evaluation.wrappers import Env, is_bare, kernel_env, time_limit

EnvLike: TypeAlias = str | Env | Callable[[], Env]


@functools.cache
def announced_ids() -> list[str]:
    """Import the packages in the `neuroevo.envs` entry-point group, and give the ids they register."""
    packages = {entry.load().__name__ for entry in importlib.metadata.entry_points(group="neuroevo.envs")}
    return [id for id, spec in gym.registry.items() if _package_of(spec) in packages]


def _package_of(spec: EnvSpec) -> str:
    entry = spec.entry_point
    module = entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
    return module.partition(".")[0]


def make(id: str | EnvSpec, arguments: Mapping[str, Any]) -> Env:
    """`gym.make`, with its failures as messages for the user."""
    ours = announced_ids()
    if arguments.get("max_episode_steps") not in (None, -1):
        limit = whole_number("max_episode_steps", arguments["max_episode_steps"])
        arguments = {**arguments, "max_episode_steps": limit}
    try:
        return gym.make(id, **arguments)
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
        hint = suggestion(id, list(gym.registry)) if "Did you mean" not in str(error) else ""
        raise UsageError(
            f"unknown env id {id!r}: {error}{hint} Choose from {', '.join(ours)}, any of "
            "Gymnasium's ids, or module:Id for an env that a module of yours registers"
        ) from None
    except (gym.error.Error, ImportError, TypeError, ValueError) as error:
        raise UsageError(f"cannot make {getattr(id, 'id', id)}: {error}") from error


class EnvSource:
    """An env, and the means to make more like it where there are any.

    Attributes:
        id: The registered id, which presets go by.
    """

    def __init__(self, env: EnvLike, arguments: Mapping[str, Any] | None = None) -> None:
        self._given, self._arguments = env, dict(arguments or {})
        if isinstance(env, str):
            self.env = make(env, self._arguments)
        elif set(self._arguments) - {"max_episode_steps"}:
            raise UsageError("env arguments go with an id, not with an env or a function")
        else:
            self.env = _build(env, self._arguments.get("max_episode_steps"))
        spec = self.env.unwrapped.spec
        self.id = spec.id if spec else None
        self.name = self.id or type(self.env.unwrapped).__name__
        self._outline: Outline | None = None
        self._recipe: Recipe | None = None

    @classmethod
    def from_recipe(cls, recipe: Recipe, **extra: Any) -> "EnvSource":
        advice = "Give the env: env= in Python, or --env on the command line"
        if recipe.id is None or ":" in recipe.id or not recipe.complete:
            changed = "" if ":" in (recipe.id or ":") else "a wrapped or changed "
            origin = changed + (recipe.id or "an env without an id")
            raise UsageError(f"this agent was trained on {origin}, which its file cannot rebuild. {advice}")
        try:
            return cls(recipe.id, recipe.arguments | extra)
        except UsageError as error:
            raise UsageError(f"{error}. {advice}") from None

    @classmethod
    def named_for(cls, recipe: Recipe, id: str, given: Mapping[str, Any]) -> "EnvSource":
        """Naming a saved agent's own env again, as `module:Id` needs, keeps the arguments that it had."""
        if not recipe.names(id):
            return cls(id, given)
        for name in recipe.unsaved:
            if name not in given:
                raise UsageError(
                    f"the env's argument {name} could not be saved: give it again, with --env-arg, "
                    "or in Python give the env itself"
                )
        return cls(id, {**recipe.arguments, **given})

    @functools.cached_property
    def factory(self) -> Callable[[], Env] | None:
        """Makes another, in any process. None for an instance: `deepcopy` silently resets many envs."""
        if isinstance(self._given, str):
            return functools.partial(make, _portable_spec(self.env), self._arguments)
        if isinstance(self._given, gym.Env):
            return None
        spec = _portable_spec(self.env) if self.id in gym.registry else None
        factory = functools.partial(_build, self._given, self._arguments.get("max_episode_steps"), spec)
        second = factory()
        if second.unwrapped is self.env.unwrapped:  # As `lambda: env` gives.
            return None
        second.close()
        return factory

    def spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        return self.env.observation_space, self.env.action_space

    def declared(self, name: str, default: Any) -> Any:
        """An attribute that the env itself may declare, such as `success_tests`."""
        return getattr(self.env.unwrapped, name, default)

    @property
    def deterministic(self) -> bool:
        """An env's word for this counts only if no wrapper, or subclass of a kernel's env, could add noise."""
        is_itself = kernel_env(self.env) is not None if isinstance(self.env.unwrapped, KernelEnv) else is_bare(self.env)
        return is_itself and self.declared("deterministic", False) is True

    def survey(self) -> bool:
        """Reset the env and note how it stands. Returns whether it has changed since the last time."""
        before, self._outline = self._outline, Outline.of(self.env)
        changed = before is not None and not self._outline.is_like(before)
        if changed:
            self._recipe = None
        return changed

    def watch(self) -> Callable[[], bool]:
        """A quick check of whether a kernel's setup has changed since the last check.

        A kernel copies its setup, whereas any other env reads its attributes as it steps.
        """
        inner = kernel_env(self.env)
        if inner is None:
            return lambda: False
        seen = inner.setup({})

        def has_changed() -> bool:
            nonlocal seen
            before, seen = seen, inner.setup({})
            # Bytes compare much faster, but may differ in their padding alone.
            return seen.tobytes() != before.tobytes() and bool(seen != before)

        return has_changed

    def recipe(self) -> Recipe:
        """For the env as last surveyed. It leaves the env alone, which may be in mid-episode."""
        if self._recipe is None:
            self._recipe = self._work_out_recipe()
        return self._recipe

    def _work_out_recipe(self) -> Recipe:
        spec = self.env.unwrapped.spec
        if isinstance(self._given, str):
            id, arguments = self._given, dict(self._arguments)
        elif spec is not None:
            id, arguments = spec.id, spec.kwargs | {"max_episode_steps": time_limit(self.env) or -1}
        else:
            return Recipe(None, {}, complete=False)
        arguments.pop("render_mode", None)
        unsaved = tuple(name for name, value in arguments.items() if not can_be_saved(value))
        arguments = {name: value for name, value in arguments.items() if name not in unsaved}
        complete = not unsaved and ":" not in id and (isinstance(self._given, str) or self._is_made_by(id, arguments))
        return Recipe(id, arguments, complete, unsaved)

    def _is_made_by(self, id: str, arguments: Mapping[str, Any]) -> bool:
        if self._outline is None:
            self.survey()
        try:
            with warnings.catch_warnings(action="ignore"), contextlib.closing(make(id, arguments)) as fresh:
                return self._outline is not None and self._outline.is_like(Outline.of(fresh))
        except Exception:  # Perhaps only one may exist at a time. That must not prevent a save.
            return False


def _build(env: Any, step_limit: int | None, spec: EnvSpec | None = None) -> Env:
    announced_ids()
    if spec is not None:  # A function may call `gym.make` in a worker that never saw the id registered.
        gym.registry.setdefault(spec.id, spec)
    made = env() if callable(env) and not isinstance(env, gym.Env) else env
    if not isinstance(made, gym.Env):
        raise UsageError(
            f"env must be an id, a single gymnasium.Env, or a function that makes one, not {type(made).__name__}"
        )
    if step_limit is None:
        return made
    if whole_number("max_episode_steps", step_limit) > (time_limit(made) or step_limit):
        raise UsageError(f"this env already ends after {time_limit(made):,} steps: give gym.make the longer limit")
    return TimeLimit(made, int(step_limit))


def _portable_spec(env: Env) -> EnvSpec:
    """The registry's entry, with its creator loaded: a worker may not have seen it registered."""
    assert env.unwrapped.spec is not None
    spec = gym.spec(env.unwrapped.spec.id)
    creator: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    return dataclasses.replace(spec, entry_point=creator)


def takes_wide_seeds(env: Env) -> bool:
    """False for an env that passes its seed to NumPy's legacy generator, which stops at 2³²."""
    try:
        env.reset(seed=2**62)
    except (ValueError, OverflowError, TypeError):
        return False
    return True
