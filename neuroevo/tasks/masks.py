"""Action masks: an env's `action_masks()`, as sb3-contrib has it, or its `info["action_mask"]`, as Taxi has it."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from neuroevo.errors import UsageError
from neuroevo.tasks.wrappers import Env

METHOD, KEY = "action_masks", "action_mask"

type Masks = Callable[[], Any]
"""Gives the mask for an env's next action."""


def can_be_masked(space: gym.Space[Any]) -> bool:
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def method_of(env: Env) -> Masks | None:
    method = env.get_wrapper_attr(METHOD) if env.has_wrapper_attr(METHOD) else None
    return method if callable(method) else None


def random_legal(space: Any, mask: Any) -> Any:
    """An action from the space's own generator."""
    flags = np.hstack(mask).astype(np.int8)
    if isinstance(space, spaces.Discrete):
        return space.sample(flags)
    counts = np.ravel(getattr(space, "nvec", np.full(space.shape, 2)))
    choices = [space.np_random.choice(np.flatnonzero(each)) for each in np.split(flags, np.cumsum(counts)[:-1])]
    return (np.reshape(choices, space.shape) + getattr(space, "start", 0)).astype(space.dtype)


class InfoMasks(gym.Wrapper[Any, Any, Any, Any]):
    """Turns the second kind of mask into the first."""

    def reset(self, **keywords: Any) -> Any:
        observation, self._info = self.env.reset(**keywords)
        return observation, self._info

    def step(self, action: Any) -> Any:
        answer = self.env.step(action)
        self._info = answer[-1]
        return answer

    def action_masks(self) -> Any:
        if KEY not in self._info:
            raise UsageError(f'with masks=True, the env needs {METHOD}(), or info["{KEY}"] before every action')
        return self._info[KEY]


class MaskFirst(gym.Wrapper[Any, Any, Any, Any]):
    """For compiling an env with `Discrete` actions: it observes (mask, observation), so that a kernel gives both.

    A kernel is checked with random actions, so an illegal one is replaced by the first legal one.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        choices: Any = env.action_space
        self.observation_space = spaces.Tuple((spaces.Box(0, 1, (int(choices.n),)), env.observation_space))
        self._masks, self._first, self._legal = method_of(env), int(choices.start), np.ones(choices.n, np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        self._look(info)
        return (self._legal, observation), {}

    def step(self, action: Any) -> Any:
        if not self._legal[action - self._first]:
            action = self._first + np.argmax(self._legal)
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not (terminated or truncated):
            self._look(info)
        return (self._legal, observation), reward, terminated, truncated, {}

    def _look(self, info: dict[str, Any]) -> None:
        self._legal = np.array(info[KEY] if self._masks is None else self._masks(), np.float32)
