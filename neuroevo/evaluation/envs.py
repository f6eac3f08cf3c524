"""Getting an env from an id, an instance or a factory, and seeing what is safe to do with it."""

import contextlib
import dataclasses
import functools
import importlib.metadata
import json
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from gym_compiled import KernelEnv
from neuroevo.errors import UsageError, suggestion, whole_number
from neuroevo.evaluation.episodes import FIRST_TRAINING_SEED

Env: TypeAlias = gym.Env[Any, Any]
EnvLike: TypeAlias = str | Env | Callable[[], Env]

_STANDARD_WRAPPERS = (PassiveEnvChecker, OrderEnforcing, TimeLimit)


@functools.cache
def announced_ids() -> list[str]:
    """Import the packages in the `neuroevo.envs` entry-point group, and give the ids they register."""
    packages = {
        entry.load().__name__ for entry in importlib.metadata.entry_points(group="neuroevo.envs")
    }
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


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What a saved file says of its env.

    Attributes:
        complete: Whether `gym.make(id, **arguments)` gives that very env, and imports no module
            that the id names.
    """

    id: str | None
    arguments: dict[str, Any]
    complete: bool

    def source(self, **extra: Any) -> "EnvSource":
        if not self.complete or self.id is None or ":" in self.id:
            origin = "an env without an id"
            if self.id:
                origin = self.id if ":" in self.id else f"a wrapped or changed {self.id}"
            raise UsageError(
                f"this agent was trained on {origin}, which its file cannot rebuild. "
                "Give the env: env= in Python, or --env on the command line"
            )
        try:
            return EnvSource(self.id, self.arguments | extra)
        except UsageError as error:
            raise UsageError(
                f"{error}. Give the env: env= in Python, or --env on the command line"
            ) from None


class EnvSource:
    """An env, and the means to make more like it where there are any.

    Attributes:
        factory: Makes another, in any process. None for an instance, since `deepcopy` silently
            resets many envs.
        id: The registered id, which presets go by.
    """

    def __init__(self, env: EnvLike, arguments: Mapping[str, Any] | None = None) -> None:
        self._given_id = env if isinstance(env, str) else None
        self._arguments = dict(arguments or {})
        self.factory: Callable[[], Env] | None = None
        if isinstance(env, str):
            self.env = make(env, self._arguments)
            self.factory = functools.partial(make, _portable_spec(self.env), self._arguments)
        else:
            if set(self._arguments) - {"max_episode_steps"}:
                raise UsageError("env arguments go with an id, not with an env or a function")
            self.env = _build(env, self._arguments.get("max_episode_steps"))
            if not isinstance(env, gym.Env):
                self.factory = functools.partial(
                    _build, env, self._arguments.get("max_episode_steps")
                )
        spec = self.env.unwrapped.spec
        self.id = spec.id if spec else None
        self.name = self.id or type(self.env.unwrapped).__name__

    def spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        return self.env.observation_space, self.env.action_space

    def declared(self, name: str, default: Any) -> Any:
        """An attribute that the env itself may declare, such as `success_tests`."""
        return getattr(self.env.unwrapped, name, default)

    @property
    def deterministic(self) -> bool:
        """An env's word for this counts only if no wrapper could have added noise."""
        return self.declared("deterministic", False) is True and is_bare(self.env)

    def fingerprint(self) -> object:
        """Changes when an attribute that a kernel's episodes depend on does."""
        inner = kernel_env(self.env)
        return time_limit(self.env), None if inner is None else inner.setup({}).tobytes()

    def recipe(self) -> Recipe:
        spec = self.env.unwrapped.spec
        if self._given_id is not None:
            id, arguments = self._given_id, dict(self._arguments)
        elif spec is not None:
            id, arguments = spec.id, spec.kwargs | {"max_episode_steps": time_limit(self.env) or -1}
        else:
            return Recipe(None, {}, complete=False)
        arguments.pop("render_mode", None)
        plain = {name: value for name, value in arguments.items() if _survives_json(value)}
        complete = (
            len(plain) == len(arguments) and ":" not in id and _is_rebuilt_by(self.env, id, plain)
        )
        return Recipe(id, plain, complete)


def _build(env: Any, step_limit: int | None) -> Env:
    made = env() if callable(env) and not isinstance(env, gym.Env) else env
    if not isinstance(made, gym.Env):
        raise UsageError(
            "env must be a Gymnasium id, a single gymnasium.Env, or a function that makes one, "
            f"not {type(made).__name__}"
        )
    return (
        made
        if step_limit is None
        else TimeLimit(made, whole_number("max_episode_steps", step_limit))
    )


def _portable_spec(env: Env) -> EnvSpec:
    """The registry's entry, with its creator loaded: a worker may not have seen it registered."""
    assert env.unwrapped.spec is not None
    spec = gym.spec(env.unwrapped.spec.id)
    entry: Any = spec.entry_point
    load: Any = load_env_creator
    return dataclasses.replace(spec, entry_point=load(entry) if isinstance(entry, str) else entry)


def layers_of(env: Env) -> Iterator[Env]:
    """The env's wrappers, from the outside in, and last the env itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def is_bare(env: Env) -> bool:
    """Whether the env's wrappers are only `gym.make`'s own, so that it may be stepped directly."""
    *wrappers, _ = layers_of(env)
    return all(map(_is_standard, wrappers))


def _is_patched(env: Env) -> bool:
    return any(callable(getattr(type(env), name, None)) for name in vars(env))


def kernel_env(env: Env) -> KernelEnv | None:
    """The env within, if running its kernel is sure to give just what stepping `env` gives."""
    inner = env.unwrapped
    if (
        not (isinstance(inner, KernelEnv) and is_bare(env))
        or _is_patched(inner)
        or inner.render_mode == "human"
    ):
        return None
    kind = type(inner)
    # Only the class that brought the kernel may say how an episode is set up.
    overrides_setup = sum("setup" in vars(each) for each in kind.__mro__) > 2
    return (
        inner
        if kind.step is KernelEnv.step and kind.reset is KernelEnv.reset and not overrides_setup
        else None
    )


def time_limit(env: Env) -> int | None:
    limits = [each._max_episode_steps for each in layers_of(env) if isinstance(each, TimeLimit)]
    return min(limits, default=None)


@contextlib.contextmanager
def time_limit_set(env: Env, steps: int | None) -> Iterator[None]:
    """Give the env's `TimeLimit` wrappers another limit for a while. None leaves them alone."""
    limits = {
        each: each._max_episode_steps for each in layers_of(env) if isinstance(each, TimeLimit)
    }
    try:
        for wrapper, limit in limits.items():
            wrapper._max_episode_steps = steps or limit
        yield
    finally:
        for wrapper, limit in limits.items():
            wrapper._max_episode_steps = limit


def takes_wide_seeds(env: Env) -> bool:
    """False for an env that passes its seed to NumPy's legacy generator, which stops at 2³²."""
    try:
        env.reset(seed=2**62)
    except (ValueError, OverflowError, TypeError):
        return False
    return True


def _survives_json(value: Any) -> bool:
    try:
        return bool(json.loads(json.dumps(value)) == value)
    except (TypeError, ValueError):
        return False


def _is_rebuilt_by(env: Env, id: str, arguments: Mapping[str, Any]) -> bool:
    """Compare the env with a fresh one: wrappers, class, and attributes just after a reset."""
    try:
        with warnings.catch_warnings(action="ignore"):
            fresh = make(id, arguments)
    except UsageError:
        return False
    with contextlib.closing(fresh):
        own, rebuilt = (
            [each for each in layers_of(e) if not _is_standard(each)] for e in (env, fresh)
        )
        if [type(each) for each in own] != [type(each) for each in rebuilt]:
            return False
        for each in (env, fresh):
            each.reset(seed=FIRST_TRAINING_SEED)
        return time_limit(env) == time_limit(fresh) and all(map(_has_same_attributes, own, rebuilt))


def _is_standard(layer: Env) -> bool:
    return type(layer) in _STANDARD_WRAPPERS and not _is_patched(layer)


def _has_same_attributes(own: Env, fresh: Env) -> bool:
    # An attribute that a fresh env lacks altogether was left by `step`, and configures nothing.
    names = {name for name in vars(own) if hasattr(fresh, name)} - {"render_mode", "metadata"}
    return not _is_patched(own) and all(_is_same(getattr(own, n), getattr(fresh, n)) for n in names)


def _is_same(own: Any, fresh: Any) -> bool:
    """Equality of plain data. Other objects, such as a physics engine's, cannot be looked into."""
    if isinstance(fresh, dict) and isinstance(own, dict):
        return own.keys() == fresh.keys() and all(_is_same(own[key], fresh[key]) for key in own)
    if isinstance(fresh, list | tuple) and isinstance(own, list | tuple):
        return len(own) == len(fresh) and all(map(_is_same, own, fresh))
    if isinstance(fresh, gym.Space):
        return bool(own == fresh)
    plain = int | float | str | np.ndarray | np.generic
    return not (isinstance(own, plain) or isinstance(fresh, plain)) or np.array_equal(own, fresh)
