"""Looking through a vector env's wrappers, to see what it is made of."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.wrappers import TimeLimit

from gym_compiled import KernelVectorEnv
from neuroevo.tasks.wrappers import is_patched, kernel_env

type Vector = VectorEnv[Any, Any, Any]

_ABOUT_LANES = ("num_envs", "vectorization_mode", "vector_kwargs", "wrappers", "autoreset_mode")


class StepLimit(VectorWrapper):
    """Marks where episodes are to be cut short. Whoever plays does that, since not every env can reset one lane."""

    def __init__(self, env: Vector, steps: int) -> None:
        super().__init__(env)
        self.steps = steps


def _all_layers(env: Vector) -> Iterator[Vector]:
    while isinstance(env, VectorWrapper):
        yield env
        env = env.env
    yield env


def vector_layers(env: Vector) -> list[Any]:
    """The env itself, and then its user's wrappers, from the inside out."""
    return [layer for layer in _all_layers(env) if not isinstance(layer, StepLimit)][::-1]


def step_limit(env: Vector) -> int | None:
    return min((layer.steps for layer in _all_layers(env) if isinstance(layer, StepLimit)), default=None)


def is_just(env: Vector, *kinds: type[Any]) -> bool:
    """Whether it is of one of these very classes, with no wrapper and no patch."""
    inner, *wrappers = vector_layers(env)
    return not wrappers and type(inner) in kinds and not is_patched(inner)


def is_pool(env: Vector) -> bool:
    """Whether there is an EnvPool within. Its classes are made at run time, each with the same mixin."""
    return any(kind.__name__ == "EnvPoolMixin" for kind in type(env.unwrapped).__mro__)


def autoreset_mode(env: Vector) -> AutoresetMode:
    return AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))


def lane_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Of those given to `gym.make_vec`, the ones that `gym.make` takes too."""
    return {name: value for name, value in arguments.items() if name not in _ABOUT_LANES}


def simplified(env: Any) -> Any:
    """A kernel's vector env gives way to its single env, whose episodes are the same and run in the compiled loop."""
    if not (isinstance(env, VectorEnv) and is_just(env, KernelVectorEnv) and env is env.unwrapped):
        return env
    assert isinstance(env, KernelVectorEnv)
    single = kernel_env(env.env)
    if single is None:
        return env
    if single.spec is None and env.spec is not None:
        arguments = lane_arguments(env.spec.kwargs)
        arguments.pop("max_episode_steps", None)
        single.spec = dataclasses.replace(env.spec, kwargs=arguments, max_episode_steps=None)
    return single if env.max_episode_steps in (None, -1) else TimeLimit(single, env.max_episode_steps)
