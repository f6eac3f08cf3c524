"""An env as Stable-Baselines3 wants it: a `VecEnv` with flat spaces and honest seeds."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from gym_compiled import KernelVectorEnv
from neuroevo.errors import UsageError
from neuroevo.networks.interface import BOUNDED, CHOICE, Interface, Space
from neuroevo.tasks.episode import Arena
from neuroevo.tasks.statistics import keeps_statistics
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.wrappers import Env, kernel_env, time_limit

Inputs = NDArray[np.float32]
Step = tuple[Inputs, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[int, Inputs]]
"""Inputs, rewards, terminated, truncated, and the last inputs of each lane that has begun a new episode."""


class FlatSpaces:
    """SB3 gets the very inputs that an evolved network gets, and like it, acts between -1 and 1.

    Args:
        in_env_units: Leave actions unscaled, as the policies in version 1 files need.
    """

    def __init__(self, interface: Interface, in_env_units: bool = False) -> None:
        self._interface, heads = interface, interface.heads
        self.observation_space = spaces.Box(-np.inf, np.inf, (interface.inputs,))
        self.action_space: Space
        self._to_numbers: Callable[[NDArray[Any]], NDArray[Any]] = lambda actions: actions
        if (heads["kind"] == CHOICE).all():
            counts = heads["outputs"].astype(np.int64)
            self.action_space = spaces.Discrete(counts[0]) if len(heads) == 1 else spaces.MultiDiscrete(counts)
            self._to_numbers = lambda actions: actions + heads["low"]
        elif isinstance(interface.action_space, spaces.MultiBinary):
            self.action_space = spaces.MultiBinary(len(heads))
        elif not (heads["kind"] == BOUNDED).all():
            raise UsageError(
                "Stable-Baselines3 needs actions that are all discrete, or all continuous with finite "
                f"bounds, not {interface.action_space}"
            )
        elif in_env_units:
            self.action_space = spaces.Box(heads["low"].copy(), heads["high"].copy())
        else:
            self.action_space = spaces.Box(-1, 1, (len(heads),))
            low, high, centre, reach = (heads[name].copy() for name in ("low", "high", "centre", "reach"))
            self._to_numbers = lambda actions: np.minimum(np.maximum(centre + reach * actions, low), high)

    def numbers(self, actions: NDArray[Any]) -> NDArray[np.float32]:
        """A batch of SB3's actions, as `Interface.decode` takes them."""
        return np.asarray(self._to_numbers(actions.reshape(len(actions), -1)), np.float32)


class Lanes(Protocol):
    """Envs side by side, each of which begins a new episode as soon as its last has ended."""

    count: int

    def reset(self, seeds: list[int]) -> Inputs: ...

    def step(self, numbers: NDArray[np.float32]) -> Step: ...


class VectorLanes:
    def __init__(self, envs: VectorEnv[Any, Any, Any], interface: Interface) -> None:
        self._envs, self._interface, self.count = envs, interface, envs.num_envs

    def reset(self, seeds: Any) -> Inputs:
        return self._interface.encode(self._envs.reset(seed=seeds)[0])

    def step(self, numbers: NDArray[np.float32]) -> Step:
        encode = self._interface.encode
        observations, rewards, terminated, truncated, info = self._envs.step(self._interface.decode(numbers))
        finals = {lane: encode(info["final_obs"][lane]) for lane in (terminated | truncated).nonzero()[0]}
        return encode(observations), rewards, terminated, truncated, finals


class PythonLanes:
    """Gymnasium's `SyncVectorEnv` would merge the lanes' `info`s, which fails on many that are legal."""

    def __init__(self, envs: Sequence[Env], name: str, interface: Interface) -> None:
        self._arenas, self._interface, self.count = [Arena(env, name) for env in envs], interface, len(envs)
        self._inputs = np.zeros((len(envs), interface.inputs), np.float32)
        self._writers = [interface.writer(row) for row in self._inputs]
        self._steps = [0] * len(envs)

    def _observe(self, lane: int, observation: Any) -> None:
        try:
            self._writers[lane](observation)
        except (ValueError, TypeError, LookupError) as error:
            raise UsageError(f"{self._arenas[lane].name}: {self._interface.misfit(error)}") from None

    def _restart(self, lane: int, seed: int | None) -> None:
        self._steps[lane] = 0
        self._observe(lane, self._arenas[lane].reset(seed))

    def reset(self, seeds: list[int]) -> Inputs:
        for lane, seed in enumerate(seeds):
            self._restart(lane, seed)
        return self._inputs.copy()

    def step(self, numbers: NDArray[np.float32]) -> Step:
        rewards, (terminated, truncated), finals = np.empty(self.count), np.empty((2, self.count), np.bool_), {}
        for lane, arena in enumerate(self._arenas):
            self._steps[lane] += 1
            answer = arena.step(self._interface.decode(numbers[lane]), self._steps[lane])
            observation, rewards[lane], terminated[lane], truncated[lane] = answer
            self._observe(lane, observation)
            if answer[2] or answer[3]:
                finals[lane] = self._inputs[lane].copy()
                self._restart(lane, None)
        return self._inputs.copy(), rewards, terminated, truncated, finals


def python_envs(task: EnvTask, count: int) -> list[Env]:
    """So many copies, or else the task's env alone. A kernel needs none."""
    if kernel_env(task.env) is not None:
        return []
    return (task.copies(count) if count > 1 and not keeps_statistics(task) else []) or [task.env]


def lanes_for(task: EnvTask, envs: list[Env], count: int, interface: Interface) -> Lanes:
    """Of the envs that `python_envs` gave, as they now stand."""
    inner = kernel_env(task.env)
    if envs or inner is None:
        return PythonLanes(envs, task.name, interface)
    return VectorLanes(KernelVectorEnv(inner, count, time_limit(task.env), AutoresetMode.SAME_STEP), interface)


class TrainingVecEnv(VecEnv):
    """Left alone, SB3 seeds lane i with seed + i, so that runs share episodes with each other and
    with the evaluation. This takes each lane's seed from `next_seed` and ignores SB3's.

    Attributes:
        gain: Multiplies the inputs, if given.
    """

    def __init__(
        self, lanes: Lanes, name: str, interface: Interface, next_seed: Callable[[], int], gain: Inputs | None = None
    ) -> None:
        self.lanes, self.name, self.gain, self._next_seed = lanes, name, gain, next_seed
        self._flat = FlatSpaces(interface)
        self.recent_returns: deque[float] = deque(maxlen=100)
        super().__init__(lanes.count, self._flat.observation_space, self._flat.action_space)

    def _amplified(self, inputs: Inputs) -> Inputs:
        return inputs if self.gain is None else inputs * self.gain

    def reset(self) -> Inputs:
        self._lane_seeds = [self._next_seed() for _ in range(self.num_envs)]
        self._returns, self._steps = np.zeros(self.num_envs), 0
        return self._checked(self.lanes.reset(self._lane_seeds))

    def _checked(self, inputs: Inputs) -> Inputs:
        if not math.isfinite(np.add.reduce(self._returns) + np.add.reduce(inputs, None, np.float64)):
            lane = np.argmin(np.isfinite(self._returns + inputs.sum(axis=1, dtype=np.float64)))
            raise UsageError(
                f"{self.name} gave a NaN or infinite observation or reward at step {self._steps} "
                f"after a reset with seed {self._lane_seeds[lane]}"
            )
        return self._amplified(inputs)

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Any, Any, list[dict[str, Any]]]:
        inputs, rewards, terminated, truncated, finals = self.lanes.step(self._flat.numbers(self._actions))
        self._returns += rewards
        self._steps += 1
        inputs = self._checked(inputs)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for lane, final in finals.items():
            infos[lane] = {"terminal_observation": self._amplified(final), "TimeLimit.truncated": not terminated[lane]}
            self.recent_returns.append(float(self._returns[lane]))
            self._returns[lane] = 0
        return inputs, rewards.astype(np.float32), terminated | truncated, infos

    def close(self) -> None:
        """The task closes its envs itself."""

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        if attr_name != "render_mode":
            raise AttributeError("read attributes from the env that the agent was given")
        return [None for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError("set attributes on the env that the agent was given")

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        raise AttributeError("call methods on the env that the agent was given")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
