"""Getting an env from an id, an instance or a function."""

import contextlib
import dataclasses
import functools
import gc
import importlib.metadata
import inspect
import multiprocessing
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import SyncVectorEnv, VectorEnv
from gymnasium.wrappers import TimeLimit

from neuroevo.errors import UsageError, suggestion, summary_of, whole_number
from neuroevo.tasks.episode import needs_single_env
from neuroevo.tasks.generators import States, seed_all, turns
from neuroevo.tasks.vector_layers import StepLimit, Vector, simplified
from neuroevo.tasks.wrappers import Env, time_limit

_MOST_PARTS = 64
_DEFAULT_LANES = 16

type Maker = Callable[[], Env]
type Made = tuple[Env, Maker | None]
type EnvLike = str | Env | Vector | Callable[[], Env | Vector]


@functools.cache
def announced_packages() -> list[str]:
    """Import the packages in the `neuroevo.envs` entry-point group, and give their names."""
    return sorted(entry.load().__name__ for entry in importlib.metadata.entry_points(group="neuroevo.envs"))


def announced_ids() -> list[str]:
    packages = announced_packages()
    return [id for id, spec in gym.registry.items() if _package_of(spec) in packages]


def _package_of(spec: EnvSpec) -> str:
    entry = spec.entry_point
    module = entry.partition(":")[0] if isinstance(entry, str) else getattr(entry, "__module__", "")
    return module.partition(".")[0]


def make(id: str | EnvSpec, arguments: Mapping[str, Any]) -> Env:
    """`gym.make`, or `gym.make_vec` for an id that has no single env, with its failures as messages for the user."""
    announced_packages()
    if arguments.get("max_episode_steps") not in (None, -1):
        limit = whole_number("max_episode_steps", arguments["max_episode_steps"])
        arguments = {**arguments, "max_episode_steps": limit}
    try:
        spec = _vector_only(id)
        return gym.make(id, **arguments) if spec is None else _make_vector(spec, dict(arguments))
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
        hint = suggestion(id, list(gym.registry)) if "Did you mean" not in str(error) else ""
        raise UsageError(
            f"unknown env id {id!r}: {error}{hint} Choose from {', '.join(announced_ids())}, any of "
            "Gymnasium's ids, or module:Id for an env that a module of yours registers"
        ) from None
    except (gym.error.Error, ImportError, TypeError, ValueError) as error:
        raise UsageError(f"cannot make {getattr(id, 'id', id)}: {error}") from error
    except Exception as error:
        given = "".join(f" {name}={value!r}" for name, value in arguments.items())
        raise UsageError(f"cannot make {getattr(id, 'id', id)}{given}: {summary_of(error)}") from error


def _vector_only(id: str | EnvSpec) -> EnvSpec | None:
    """The id's spec, if that has only a `vector_entry_point`."""
    if isinstance(id, str) and ":" in id:
        module, _, id = id.partition(":")
        with contextlib.suppress(ModuleNotFoundError):  # `gym.make` explains that.
            importlib.import_module(module)
    spec = gym.registry.get(id) if isinstance(id, str) else id
    return spec if spec is not None and spec.entry_point is None else None


def _make_vector(spec: EnvSpec, arguments: dict[str, Any]) -> Any:
    """Only an env that is registered with a time limit is sure to take one."""
    if "render_mode" in arguments:
        raise needs_single_env(spec.id)
    count = whole_number("num_envs", arguments.pop("num_envs", spec.kwargs.get("num_envs", _DEFAULT_LANES)), most=2**20)
    limit = arguments.pop("max_episode_steps", None)
    own_limit = spec.max_episode_steps and (None if limit == -1 else limit or spec.max_episode_steps)
    spec = dataclasses.replace(spec, max_episode_steps=own_limit, kwargs=spec.kwargs | {"num_envs": count})
    env = gym.make_vec(spec, **arguments)
    return env if own_limit or limit in (None, -1) else StepLimit(env, limit)


def first_env(given: EnvLike, arguments: Mapping[str, Any], draws: States | None = None) -> Made:
    """The env, and what makes another in any process. An instance has no maker: `deepcopy` resets many envs.

    Args:
        draws: The global generators' states that each is made with. By default, those of seed 0.
    """
    if isinstance(given, str):
        env = _repeatably(draws, make, given, arguments)
        return env, functools.partial(_repeatably, draws, make, _portable_spec(env), arguments)
    if set(arguments) - {"max_episode_steps"}:
        raise UsageError("env arguments go with an id, not with an env or a function")
    existing, limit = _envs_within(given), arguments.get("max_episode_steps")
    env = _repeatably(draws, _build, given, limit)
    if any(env.unwrapped is each.unwrapped for each in existing):
        return env, None
    inner: Any = env.unwrapped
    sample = inner.envs[0] if isinstance(inner, SyncVectorEnv) else env
    spec = _portable_spec(sample) if getattr(sample.unwrapped.spec, "id", None) in gym.registry else None
    return env, functools.partial(_repeatably, draws, _build, given, limit, spec)


def _repeatably(draws: States | None, build: Callable[..., Env], *arguments: Any) -> Env:
    """An env that draws its maze from `np.random` must be the same env each time that it is made."""
    with turns.take(), _usual_start_method():
        draws.restore() if draws else seed_all(0)
        return build(*arguments)


@contextlib.contextmanager
def _usual_start_method() -> Iterator[None]:
    """In our workers the default is loky's, which cannot hand an `AsyncVectorEnv`'s shared memory to its processes."""
    if multiprocessing.get_start_method(allow_none=True) != "loky":
        yield
        return
    multiprocessing.set_start_method(None, force=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method("loky", force=True)


def _envs_within(value: Any, depth: int = 3) -> list[Env]:
    """The caller's envs that a function could hand out, as `lambda: envs[0]` does."""
    if isinstance(value, gym.Env | VectorEnv):
        return [simplified(value)]
    if not depth or isinstance(value, type) or inspect.ismodule(value):
        return []
    if inspect.isfunction(value):
        cells = [each for cell in value.__closure__ or () for each in gc.get_referents(cell)]
        parts = [*cells, *map(value.__globals__.get, value.__code__.co_names), *(value.__defaults__ or ())]
    else:
        parts = gc.get_referents(value)[:_MOST_PARTS]
    return [env for part in parts for env in _envs_within(part, depth - 1)]


def _build(env: Any, step_limit: int | None, spec: EnvSpec | None = None) -> Any:
    announced_packages()
    if spec is not None:  # A function may call `gym.make` in a worker that never saw the id registered.
        gym.registry.setdefault(spec.id, spec)
    made = simplified(env() if callable(env) and not isinstance(env, gym.Env | VectorEnv) else env)
    if not isinstance(made, gym.Env | VectorEnv):
        raise UsageError(
            f"env must be an id, a gymnasium.Env or VectorEnv, or a function that makes one, not {type(made).__name__}"
        )
    if step_limit is None:
        return made
    if isinstance(made, VectorEnv):
        return StepLimit(made, whole_number("max_episode_steps", step_limit))
    if whole_number("max_episode_steps", step_limit) > (time_limit(made) or step_limit):
        raise UsageError(f"this env already ends after {time_limit(made):,} steps: give gym.make the longer limit")
    return TimeLimit(made, int(step_limit))


def _portable_spec(env: Env) -> EnvSpec:
    """The registry's entry, with its creator loaded: a worker may not have seen it registered."""
    assert env.unwrapped.spec is not None
    spec = gym.spec(env.unwrapped.spec.id)
    field = "vector_entry_point" if spec.entry_point is None else "entry_point"
    entry = getattr(spec, field)
    creator: Any = load_env_creator(entry) if isinstance(entry, str) else entry
    return dataclasses.replace(spec, **{field: creator})
