"""The Gymnasium `VectorEnv` around a kernel."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gym_compiled.batch import INVALID_ACTION, MAX_SEED, Batch, advance, check_seed
from gym_compiled.env import KernelEnv, Painter, checked_actions, has_own_generator, invalid_action

MAX_ENVS = 2**20


class BatchVectorEnv(VectorEnv[Any, Any, Any]):
    """Seeds and autoresets for a `Batch`. A subclass makes the batch, and converts actions and observations."""

    _batch: Batch

    def __init__(self, env: gym.Env[Any, Any], num_envs: int, autoreset_mode: str | AutoresetMode) -> None:
        if not 1 <= num_envs <= MAX_ENVS:
            raise ValueError(f"num_envs must be from 1 to {MAX_ENVS:,}, not {num_envs}")
        self.num_envs, self.autoreset_mode = num_envs, AutoresetMode(autoreset_mode)
        self.metadata = env.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = (env.observation_space, env.action_space)
        self.observation_space = batch_space(env.observation_space, num_envs)
        self.action_space = batch_space(env.action_space, num_envs)
        self._restarts_next_step = self.autoreset_mode is AutoresetMode.NEXT_STEP
        self._restarts_same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        self._started = False

    def _setup(self, options: Mapping[str, Any]) -> NDArray[np.void]:
        raise NotImplementedError

    def _advance(self, actions: Any) -> int:
        """Step the batch, and return how many episodes ended."""
        raise NotImplementedError

    def _observations(self, lanes: Any = slice(None)) -> Any:
        """A new copy of the observations of all lanes, or of one."""
        raise NotImplementedError

    def _restart(self, chosen: NDArray[np.bool_]) -> None:
        self._batch.restart(chosen)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start episodes. One seed gives lane i `seed + i`; a sequence gives each lane its own."""
        options = dict(options or {})
        chosen = np.array(options.pop("reset_mask", np.ones(self.num_envs)), np.bool_)
        if chosen.shape != (self.num_envs,):
            raise ValueError(f"reset_mask needs shape ({self.num_envs},), not {chosen.shape}")
        if not (self._started or chosen.all()):
            raise gym.error.ResetNeeded("reset every env once before using a reset_mask")
        batch, setup, seeds = self._batch, self._setup(options), self._lane_seeds(seed)
        for lane, lane_seed in enumerate(seeds):
            if lane_seed is not None and chosen[lane]:
                batch.episodes[lane] = (lane_seed, -1, 0)
        batch.setup[...] = setup
        self._restart(chosen)
        batch.setup[...] = self._setup({})  # Automatic resets take no options.
        self._started = True
        return self._observations(), {}

    def _lane_seeds(self, seed: int | Sequence[int | None] | None) -> Sequence[int | None]:
        if seed is None:
            seeds: Sequence[int | None] = [None] * self.num_envs
        elif isinstance(seed, Sequence | np.ndarray):
            seeds = seed
        else:
            check_seed(seed)
            seeds = range(seed, seed + self.num_envs)
        if len(seeds) != self.num_envs:
            raise ValueError(f"{self.num_envs} envs need {self.num_envs} seeds, not {len(seeds)}")
        for each in seeds:
            if each is not None:
                check_seed(each)
        if (first := seeds[0]) is not None and all(each is not None for each in seeds):
            super().reset(seed=int(first))
        if self._started and not has_own_generator(self):
            return seeds
        return [int(self.np_random.integers(MAX_SEED)) if each is None else each for each in seeds]

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if not self._started:
            raise gym.error.ResetNeeded("call reset() before step()")
        batch, ended = self._batch, self._advance(actions)
        rewards, terminated, truncated = (batch.rewards.copy(), batch.terminated.copy(), batch.truncated.copy())
        info = self._restart_now(terminated | truncated) if ended and self._restarts_same_step else {}
        return self._observations(), rewards, terminated, truncated, info

    def _restart_now(self, ended: NDArray[np.bool_]) -> dict[str, Any]:
        final = np.full(self.num_envs, None, object)
        for lane in np.flatnonzero(ended):
            final[lane] = self._observations(lane)
        self._restart(ended)
        return {"final_obs": final, "_final_obs": ended, "final_info": {}, "_final_info": ended.copy()}


class KernelVectorEnv(BatchVectorEnv):
    """Many episodes of a `KernelEnv`, stepped in one compiled call.

    Lane i gives exactly what that env gives with the same seeds and actions. All three of
    Gymnasium's autoreset modes work, and `reset(options={"reset_mask": mask})`.
    """

    def __init__(
        self,
        env: KernelEnv,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
    ) -> None:
        super().__init__(env, num_envs, autoreset_mode)
        if max_episode_steps is not None and max_episode_steps < 1 and max_episode_steps != -1:
            raise ValueError(f"max_episode_steps must be positive or -1 (none), not {max_episode_steps}")
        if env.render_mode == "human":
            raise ValueError("a vector env renders to 'rgb_array'; wrap it in HumanRendering to see it")
        self.env, self.render_mode, self.max_episode_steps = env, env.render_mode, max_episode_steps
        self._batch = Batch(env.kernel, env.observation_space, env.action_space, num_envs, max_episode_steps)
        self._painters: list[Painter] = []

    def _setup(self, options: Mapping[str, Any]) -> NDArray[np.void]:
        return self.env.setup(options)

    def _advance(self, actions: Any) -> int:
        batch, space, shape = self._batch, self.single_action_space, (self.num_envs,)
        batch.actions[...] = checked_actions(actions, space, shape).reshape(batch.actions.shape)
        ended = advance(batch.address, self._restarts_next_step)
        if ended == INVALID_ACTION:
            raise invalid_action(actions, space, shape)
        return ended

    def _observations(self, lanes: Any = slice(None)) -> Any:
        return self._batch.observations[lanes].copy()

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._painters = self._painters or [self.env.painter() for _ in range(self.num_envs)]
        steps = self._batch.episodes["steps"].tolist()
        return tuple(paint(self._batch.state(i), steps[i]) for i, paint in enumerate(self._painters))


def vector_entry_point(make_env: Callable[..., KernelEnv]) -> Callable[..., KernelVectorEnv]:
    """What to register as `vector_entry_point` for a `KernelEnv` class."""

    def make(
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        **arguments: Any,
    ) -> KernelVectorEnv:
        return KernelVectorEnv(make_env(**arguments), num_envs, max_episode_steps, autoreset_mode)

    return make
