"""A vector env, ready to play: what it can do lane by lane, and how each kind is asked to."""

import copy
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, iterate
from gymnasium.wrappers.vector import NormalizeObservation
from numpy.typing import NDArray

from gym_compiled.spaces import assemble, leaves
from gym_compiled.vector import BatchVectorEnv
from neuroevo.errors import UsageError
from neuroevo.tasks.digests import digest
from neuroevo.tasks.vector_layers import Vector, autoreset_mode, is_just, is_pool, step_limit, vector_layers

Flags = NDArray[np.bool_]

_PROBING_SEED, _PROBING_RESTARTS, _MOST_FLUSHES = 2**30, 4, 1000


class VectorArena:
    """Attributes:
    count: Of its lanes, which are the envs that it steps side by side.
    mode: How a lane gets from one episode to the next, if left to itself.
    step_limit: Where the player must cut an episode short.
    skips_lanes: Whether `step_some` works.
    """

    def __init__(self, env: Vector, name: str) -> None:
        for attribute in ("num_envs", "single_observation_space", "single_action_space"):
            if getattr(env, attribute, None) is None:
                raise UsageError(f"{name} needs a {attribute}, as every Gymnasium VectorEnv does")
        self.env, self.name, self.count = env, name, int(env.num_envs)
        self.mode, self.step_limit = autoreset_mode(env), step_limit(env)
        self._inner, *self._wrappers = vector_layers(env)
        self._is_pool = is_pool(env)
        self.skips_lanes = self._is_pool and not self._wrappers
        if self._is_pool and self._inner.is_async:
            raise UsageError(f"{name} steps only some of its envs at a time. Make the pool without batch_size")
        if self._is_pool and self._inner.config["max_num_players"] != 1:
            raise UsageError(f"{name} has several players in each env, and an agent plays alone")
        # Such a worker still takes the step after an episode's end for a reset, even if it has been reset since.
        self._forgets_resets = (
            isinstance(self._inner, AsyncVectorEnv)
            and not self._inner.shared_memory
            and self.mode is AutoresetMode.NEXT_STEP
        )

    @functools.cached_property
    def seeds_lanes(self) -> bool:
        """Whether `reset` takes a seed for each lane, which decides that lane's episode alone."""
        if self._is_pool or is_just(self.env, SyncVectorEnv, AsyncVectorEnv):
            return not self._is_pool
        seeds = list(range(_PROBING_SEED, _PROBING_SEED + self.count))
        try:
            first, other, again = (self._starts(each) for each in (seeds, [seeds[0] - 1, *seeds[1:]], seeds))
        except Exception:  # No rule says which error a list of seeds gets.
            return False
        return first == again and first[1:] == other[1:]

    @functools.cached_property
    def restarts_lanes(self) -> bool:
        """Whether `restart` works. An env that ignored the mask would silently spoil its other lanes' episodes."""
        if self.mode is AutoresetMode.DISABLED or self.skips_lanes:
            return True
        if self._is_pool or self._forgets_resets or not all(map(_passes_masks, self._wrappers)):
            return False
        if type(self._inner).reset in (SyncVectorEnv.reset, AsyncVectorEnv.reset, BatchVectorEnv.reset):
            return True
        return self.seeds_lanes and self._has_shown_restarts()

    def _has_shown_restarts(self) -> bool:
        """Only starts that all differ can show that the other lanes were left alone."""
        seen = [self._starts(list(range(_PROBING_SEED, _PROBING_SEED + self.count)))]
        try:
            for number in range(1, _PROBING_RESTARTS + 1):
                seeds = [_PROBING_SEED - number, *[None] * (self.count - 1)]
                seen.append(self._starts(seeds, {"reset_mask": np.arange(self.count) == 0}))
        except Exception:
            return False
        return len({each[0] for each in seen}) == len(seen) and all(each[1:] == seen[0][1:] for each in seen)

    def _starts(self, seeds: Any, options: dict[str, Any] | None = None) -> list[object]:
        return list(map(digest, self.split(self.env.reset(seed=seeds, options=options)[0])))

    @functools.cached_property
    def _batch_space(self) -> Any:
        return batch_space(self.env.single_observation_space, self.count)  # A pool's own is that of one lane.

    def split(self, observations: Any) -> list[Any]:
        """Each lane's observation."""
        return list(iterate(self._batch_space, observations))

    def observation_of(self, lane: int, observations: Any) -> Any:
        return _rows(self.env.single_observation_space, observations, lane)

    def final_observation(self, lane: int, info: Any) -> Any:
        """Of a lane that SAME_STEP has just reset. None if the env does not tell it."""
        if isinstance(info, list):
            return info[lane].get("final_obs")
        if (final := info.get("final_obs")) is None:
            return None
        return final[lane] if np.ndim(final) else self.observation_of(lane, final)

    def reset(self, seed: int | Sequence[int] | None) -> Any:
        """Begin an episode in every lane, with a seed for each if `seeds_lanes`. Returns the observations."""
        if self._forgets_resets:
            self._flush()
        if self._is_pool:
            self._inner.recv()  # After Ctrl-C in mid-step, it would otherwise answer each call with the one before.
        given: Any = None if self._is_pool else seed  # A pool would ignore it, with a warning.
        answer = self.env.reset(seed=given)
        if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[1], dict | list)):
            raise UsageError(f"{self.name}'s reset must return (observations, infos)")
        return answer[0]

    def _flush(self) -> None:
        """Step until no lane has just ended."""
        space = copy.deepcopy(self._inner.action_space)
        space.seed(0)
        self._inner.reset()
        for _ in range(_MOST_FLUSHES):
            if not np.any(self._inner.step(space.sample())[2:4]):
                return
        raise UsageError(f"{self.name} cannot be reset cleanly. Give it shared_memory=True, or another autoreset_mode")

    def restart(self, observations: Any, chosen: Flags, seeds: Any = None) -> Any:
        """Begin an episode in the chosen lanes, and return all lanes' observations."""
        if self.skips_lanes:
            lanes = np.flatnonzero(chosen)
            return self._merged(observations, lanes, self._inner.reset(lanes)[0])
        return self.env.reset(seed=seeds, options={"reset_mask": chosen.copy()})[0]

    def step(self, actions: Any) -> tuple[Any, ...]:
        """As the env's, for a step whose answer is worth the time to check."""
        answer = self.env.step(actions)
        if not (isinstance(answer, tuple | list) and len(answer) == 5):
            raise UsageError(f"{self.name}'s step must return (observations, rewards, terminated, truncated, infos)")
        for name, values in zip(("rewards", "terminated", "truncated"), answer[1:4], strict=True):
            if np.shape(values) != (self.count,):
                raise UsageError(f"{self.name}'s {name} must have shape ({self.count},), not {np.shape(values)}")
        return tuple(answer)

    def step_some(self, observations: Any, actions: Any, lanes: NDArray[np.intp]) -> tuple[Any, ...]:
        """All lanes' observations, and the rewards and two flags of those stepped, which a pool keeps in order."""
        some = actions[lanes] if type(actions) is np.ndarray else _rows(self.env.single_action_space, actions, lanes)
        observed, *outcomes, _ = self._inner.step(some, lanes)
        return self._merged(observations, lanes, observed), *outcomes

    def _merged(self, observations: Any, lanes: NDArray[np.intp], new: Any) -> Any:
        """In place: a pool gives new arrays at each call."""
        if type(observations) is np.ndarray:
            observations[lanes] = new
        else:
            for leaf in leaves(self.env.single_observation_space):
                leaf.within(observations)[lanes] = leaf.within(new)
        return observations


def _rows(space: Any, batch: Any, lanes: NDArray[np.intp] | int) -> Any:
    return assemble(space, (leaf.within(batch)[lanes] for leaf in leaves(space)))


def _passes_masks(wrapper: VectorWrapper) -> bool:
    """A `reset` that is not Gymnasium's own may clear what the wrapper keeps for every lane."""
    is_gymnasiums = getattr(wrapper.reset, "__module__", "").startswith("gymnasium.")
    return is_gymnasiums and not isinstance(wrapper, NormalizeObservation)
