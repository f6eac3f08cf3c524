"""An env as Stable-Baselines3 wants it: a `VecEnv` with flat spaces and honest seeds."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from neuroevo.baselines.lanes import Inputs, Lanes, PythonLanes
from neuroevo.errors import UsageError
from neuroevo.networks.interface import BOUNDED, CHOICE, Interface, Space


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
        if attr_name not in ("render_mode", "action_masks"):  # MaskablePPO asks only whether the second exists.
            raise AttributeError("read attributes from the env that the agent was given")
        return [None for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise AttributeError("set attributes on the env that the agent was given")

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        if method_name == "action_masks" and isinstance(self.lanes, PythonLanes):
            return self.lanes.action_masks()
        raise AttributeError("call methods on the env that the agent was given")

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
