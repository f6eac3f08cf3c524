"""An env as Stable-Baselines3 wants it: a `VecEnv` with flat spaces and honest seeds."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from gym_compiled import KernelVectorEnv
from neuroevo.errors import UsageError
from neuroevo.evaluation.envs import EnvSource
from neuroevo.evaluation.wrappers import kernel_env, time_limit
from neuroevo.networks.interface import BOUNDED, CHOICE, Interface, Space


class FlatSpaces:
    """SB3 gets the very inputs that an evolved network gets, and actions in a form it supports."""

    def __init__(self, interface: Interface) -> None:
        self._interface, heads = interface, interface.heads
        self.observation_space = spaces.Box(-np.inf, np.inf, (interface.inputs,))
        self.action_space: Space
        self._first: Any = 0
        if (heads["kind"] == CHOICE).all():
            counts = heads["outputs"].astype(np.int64)
            self.action_space = spaces.Discrete(counts[0]) if len(heads) == 1 else spaces.MultiDiscrete(counts)
            self._first = heads["low"]
        elif isinstance(interface.action_space, spaces.MultiBinary):
            self.action_space = spaces.MultiBinary(len(heads))
        elif (heads["kind"] == BOUNDED).all():
            self.action_space = spaces.Box(heads["low"].copy(), heads["high"].copy())
        else:
            raise UsageError(
                "Stable-Baselines3 needs actions that are all discrete, or all continuous with finite "
                f"bounds, not {interface.action_space}"
            )

    def decode(self, actions: NDArray[Any], batched: bool = True) -> Any:
        numbers = actions.reshape(len(actions), -1) + self._first
        return self._interface.decode(np.asarray(numbers if batched else numbers[0], np.float32))


def can_copy(source: EnvSource) -> bool:
    return source.factory is not None or kernel_env(source.env) is not None


def make_lanes(source: EnvSource, count: int) -> VectorEnv[Any, Any, Any]:
    inner = kernel_env(source.env)
    if inner is not None:
        return KernelVectorEnv(inner, count, time_limit(source.env), AutoresetMode.SAME_STEP)
    return SyncVectorEnv([source.factory or (lambda: source.env)] * count, autoreset_mode=AutoresetMode.SAME_STEP)


class TrainingVecEnv(VecEnv):
    """Left alone, SB3 seeds lane i with seed + i, so that runs share episodes with each other and
    with the evaluation. This takes each lane's seed from `next_seed` and ignores SB3's.
    """

    def __init__(self, lanes: Any, name: str, interface: Interface, next_seed: Callable[[], int]) -> None:
        self._lanes, self._name, self._encode, self._next_seed = (lanes, name, interface.encode, next_seed)
        self._flat = FlatSpaces(interface)
        self.recent_returns: deque[float] = deque(maxlen=100)
        super().__init__(lanes.num_envs, self._flat.observation_space, self._flat.action_space)

    def reset(self) -> NDArray[np.float32]:
        self._lane_seeds: Any = [self._next_seed() for _ in range(self.num_envs)]
        self._returns, self._steps = np.zeros(self.num_envs), 0
        return self._encode(self._lanes.reset(seed=self._lane_seeds)[0])

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, Any, Any, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self._lanes.step(self._flat.decode(self._actions))
        inputs, ended = self._encode(observations), terminated | truncated
        self._returns += rewards
        self._steps += 1
        if not math.isfinite(np.add.reduce(self._returns) + np.add.reduce(inputs, None, np.float64)):
            lane = np.argmin(np.isfinite(self._returns + inputs.sum(axis=1, dtype=np.float64)))
            raise UsageError(
                f"{self._name} gave a NaN or infinite observation or reward at step {self._steps} "
                f"after a reset with seed {self._lane_seeds[lane]}"
            )
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for lane in ended.nonzero()[0]:
            infos[lane]["terminal_observation"] = self._encode(info["final_obs"][lane])
            infos[lane]["TimeLimit.truncated"] = not terminated[lane]
            self.recent_returns.append(float(self._returns[lane]))
            self._returns[lane] = 0
        return inputs, rewards.astype(np.float32), ended, infos

    def close(self) -> None:
        self._lanes.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._lanes, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError("set attributes on the env that the agent was given")

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        raise AttributeError("call methods on the env that the agent was given")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
