"""A Gymnasium `VectorEnv` for any env that can be translated."""

import collections
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from gym_compiled.batch import INVALID_ACTION, advance
from gym_compiled.env import KernelEnv, check_options, checked_actions, invalid_action
from gym_compiled.generator import read_generator, write_generator
from gym_compiled.lanes import LANES
from gym_compiled.translate.check import differences, observed_numbers
from gym_compiled.translate.episode import trace_env
from gym_compiled.translate.errors import Untranslatable
from gym_compiled.translate.translation import Translation
from gym_compiled.vector import BatchVectorEnv

type Env = gym.Env[Any, Any]

_LONGEST_REPLAY = 100_000
_FORGETS_EVERY = 256  # Steps.
_SAME_EPISODE = 1e-3  # How far rounding may have carried a replay from the episode that it repeats.


class CannotReplay(RuntimeError):
    """An episode needs the real env, which cannot be brought to where the kernel had got."""


@dataclass
class _RealEnv:
    """A real env, where its generators are kept, and the lane whose episode it is in the middle of."""

    env: Env
    generators: dict[str, tuple[Any, str]]
    lane: int | None = None


class TranslatedVectorEnv(BatchVectorEnv):
    """Many episodes of a translated env, stepped in one compiled call. `make_vec` makes one.

    Lane i gives what a `SyncVectorEnv` gives, to rounding, except that `info` holds nothing of the env's.
    Actions are first given the action space's dtype. An episode that the kernel flags is replayed on a real env,
    and goes on there. It has no `render`, and `reset` takes no option but `reset_mask`.
    """

    _make_env: Callable[[], Env] | None = None  # Gymnasium also closes an env whose `__init__` raised.

    def __init__(
        self,
        env: Env,
        num_envs: int,
        autoreset_mode: str | AutoresetMode,
        make_env: Callable[[], Env] | None = None,
        *,
        watches_env: bool = False,
    ) -> None:
        """Without `watches_env`, the caller must see to it that `translation` is current."""
        super().__init__(env, num_envs, autoreset_mode)
        self._watches_env = watches_env
        env.reset(seed=0)
        self.translation = translation = Translation(env, for_vector=True)
        if problem := translation.mismatch(range(8), episodes=2):
            raise Untranslatable(problem)
        self._batch = translation.batch(num_envs, translation.time_limit)
        self._real_envs, self._make_env = [_RealEnv(env, translation.generators)], make_env
        self._actions: collections.deque[NDArray[np.float64]] = collections.deque(maxlen=_LONGEST_REPLAY)
        self._numbers = np.zeros((num_envs, translation.observations.size))
        self._steps = self._batch.episodes["steps"]

    def _setup(self, options: Mapping[str, Any]) -> NDArray[np.void]:
        check_options(options, ())
        self._check_unchanged()
        return self.translation.setups()[0]

    def _check_unchanged(self) -> None:
        if self._watches_env and not self.translation.is_current():
            raise RuntimeError("the env has been changed since make_vec translated it: call make_vec again")

    def _observations(self, lanes: Any = slice(None)) -> Any:
        return self.translation.observations.unflatten(self._numbers[lanes])

    def _restart(self, chosen: NDArray[np.bool_]) -> None:
        self._release(chosen)
        super()._restart(chosen)
        self._numbers[chosen] = observed_numbers(self._batch)[chosen]
        for lane in np.flatnonzero(chosen & ~self._live()).tolist():
            self._play_for_real(lane, None)

    def _live(self) -> NDArray[np.bool_]:
        return self._batch.blocks["live"].ravel()[: self.num_envs]

    def _advance(self, actions: Any) -> int:
        self._check_unchanged()
        batch, column, shape = self._batch, 0, (self.num_envs,)
        for leaf in self.translation.actions.leaves:
            given = _checked(leaf.within(actions), leaf, shape)
            batch.actions[:, column : column + leaf.size] = given.reshape(self.num_envs, -1)
            column += leaf.size
        if self._restarts_next_step and any(real.lane is not None for real in self._real_envs):
            self._release(batch.terminated | batch.truncated)
        if (ended := advance(batch.address, self._restarts_next_step)) == INVALID_ACTION:
            raise invalid_action(actions, self.single_action_space, shape)
        self._actions.append(batch.actions.copy())
        if len(self._actions) % _FORGETS_EVERY == 0:
            for _ in range(len(self._actions) - self._steps.max()):
                self._actions.popleft()
        before, self._numbers = self._numbers, observed_numbers(batch).astype(np.float64)
        live = self._live()
        if not live.all():
            for lane in np.flatnonzero(np.isnan(batch.rewards) | ~(live | (self._steps > 0))).tolist():
                self._play_for_real(lane, before[lane])
                ended = int(np.count_nonzero(batch.terminated | batch.truncated))
        if ended:  # The kernel does not know of the time limit, and would go on drawing random numbers.
            batch.blocks["live"].flat[np.flatnonzero(batch.truncated)] = False
        return ended

    def _play_for_real(self, lane: int, before: NDArray[np.float64] | None) -> None:
        """Replace a flagged lane's latest reset or step by the real env's."""
        batch, steps, flatten = self._batch, int(self._steps[lane]), self.translation.observations.flatten
        batch.blocks["live"][divmod(lane, LANES)] = False
        real = next((each for each in self._real_envs if each.lane == lane), None)
        if real is None:
            real, observation = self._replay(lane, max(steps - 1, 0))
            if steps and not differences(flatten(observation), before).max() <= _SAME_EPISODE:  # type: ignore[arg-type]
                raise CannotReplay(
                    f"env {lane} needs the real env at step {steps}, but rounding has made a replay of its episode "
                    "go another way. Use gymnasium.make_vec for this env"
                )
        if steps:
            action = self.translation.actions.unflatten(batch.actions[lane])
            observation, batch.rewards[lane], batch.terminated[lane], batch.truncated[lane], _ = real.env.step(action)
        self._numbers[lane] = flatten(observation)
        for name, (owner, attribute) in real.generators.items():  # The lane's next episode goes on from here.
            write_generator(batch.blocks[lane // LANES][name], lane % LANES, getattr(owner, attribute))

    def _replay(self, lane: int, steps: int) -> tuple[_RealEnv, Any]:
        """A real env after the first steps of a lane's episode, and its observation."""
        if not self.translation.is_current():
            raise CannotReplay(f"env {lane} needs the real env, which has changed since it was translated")
        seed, number, taken = self._batch.episodes[lane].tolist()
        if taken > len(self._actions):
            raise CannotReplay(f"env {lane} needs the real env, but its episode is too long to replay")
        real = self._spare_env()
        real.lane = lane
        observation, _ = real.env.reset(seed=seed)
        if number:
            for _ in range(number - 1 if isinstance(real.env.unwrapped, KernelEnv) else 0):
                KernelEnv.reset(real.env.unwrapped)  # type: ignore[arg-type]
            block = self._batch.blocks[lane // LANES]
            for name, (owner, attribute) in real.generators.items():
                at_start = read_generator(block[f"{name}_at_start"], lane % LANES)
                getattr(owner, attribute).bit_generator.state = at_start.bit_generator.state
            observation, _ = real.env.reset()
        for actions in list(self._actions)[len(self._actions) - taken :][:steps]:
            observation, *_ = real.env.step(self.translation.actions.unflatten(actions[lane]))
        return real, observation

    def _spare_env(self) -> _RealEnv:
        for real in self._real_envs:
            if real.lane is None:
                return real
        if self._make_env is None:  # An instance cannot be copied, so lanes take turns with it.
            return self._real_envs[0]
        (env := self._make_env()).reset(seed=0)
        self._real_envs.append(_RealEnv(env, trace_env(env).generators))
        return self._real_envs[-1]

    def _release(self, restarted: NDArray[np.bool_]) -> None:
        for real in self._real_envs:
            if real.lane is not None and restarted[real.lane]:
                real.lane = None

    def close_extras(self, **keywords: Any) -> None:
        for real in self._real_envs if self._make_env else ():
            real.env.close()


def _checked(actions: Any, leaf: Any, shape: tuple[int]) -> NDArray[Any]:
    space, given = leaf.space, np.asarray(actions)
    given = checked_actions(given.astype(np.int8) if given.dtype == bool else given, space, shape)
    if (
        isinstance(space, gym.spaces.MultiDiscrete)
        and ((given < space.start) | (given >= space.start + space.nvec)).any()
    ):
        raise ValueError(f"invalid action {actions!r} for {space}")
    return given.astype(space.dtype, copy=False)


def make_vec(
    env: str | Env | Callable[[], Env],
    num_envs: int = 1,
    autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
    **arguments: Any,
) -> TranslatedVectorEnv:
    """Compile an env into a vector env, after checking the kernel against the env.

    Args:
        env: An id, a function that makes the env, or the env itself, which the vector env then resets and steps.
        arguments: For `gym.make`, or for the function.

    Raises:
        Untranslatable: With what is in the way. `gymnasium.make_vec` takes any env.
    """
    if isinstance(env, gym.Env):
        if arguments:
            raise ValueError(f"an env that is already made takes no arguments, but got {', '.join(arguments)}")
        return TranslatedVectorEnv(env, num_envs, autoreset_mode, watches_env=True)
    make_env = (
        functools.partial(gym.make, env, **arguments) if isinstance(env, str) else functools.partial(env, **arguments)
    )
    return TranslatedVectorEnv(make_env(), num_envs, autoreset_mode, make_env, watches_env=True)
