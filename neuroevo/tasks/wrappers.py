"""Looking through an env's wrappers, to see which shortcuts cannot change a result."""

import contextlib
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from gym_compiled import KernelEnv

type Env = gym.Env[Any, Any]


def layers_of(env: Env) -> Iterator[Env]:
    """The env's wrappers, from the outside in, and last the env itself."""
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env
    yield env


def is_patched(layer: object) -> bool:
    """Whether an attribute of the instance hides one of its methods."""
    return any(callable(getattr(type(layer), name, None)) for name in vars(layer))


def is_standard(layer: Env) -> bool:
    """Whether this is one of the wrappers that `gym.make` adds."""
    return type(layer) in (PassiveEnvChecker, OrderEnforcing, TimeLimit) and not is_patched(layer)


def custom_layers(env: Env) -> list[Env]:
    """The env itself, and then, from the inside out, the wrappers that `gym.make` did not add."""
    return [layer for layer in layers_of(env) if not is_standard(layer)][::-1]


def is_bare(env: Env) -> bool:
    """Whether the env's wrappers are only `gym.make`'s own, so that it may be stepped directly."""
    *wrappers, _ = layers_of(env)
    return all(map(is_standard, wrappers))


def kernel_env(env: Env) -> KernelEnv | None:
    """The env within, if running its kernel is sure to give just what stepping `env` gives."""
    inner = env.unwrapped
    if not isinstance(inner, KernelEnv) or not is_bare(env) or is_patched(inner) or inner.render_mode == "human":
        return None
    kind = type(inner)
    # Only the class that brought the kernel may say how an episode is set up.
    overrides_setup = sum("setup" in vars(each) for each in kind.__mro__) > 2
    overrides_rules = kind.step is not KernelEnv.step or kind.reset is not KernelEnv.reset
    return None if overrides_setup or overrides_rules else inner


def time_limit(env: Env) -> int | None:
    return min((each._max_episode_steps for each in layers_of(env) if isinstance(each, TimeLimit)), default=None)


@contextlib.contextmanager
def time_limit_set(env: Env, steps: int | None) -> Iterator[None]:
    """Give the env's `TimeLimit` wrappers another limit for a while. None leaves them alone."""
    limits = [(each, each._max_episode_steps) for each in layers_of(env) if isinstance(each, TimeLimit)]
    try:
        for wrapper, limit in limits:
            wrapper._max_episode_steps = steps or limit
        yield
    finally:
        for wrapper, limit in limits:
            wrapper._max_episode_steps = limit
