"""One episode of a Python env. Everything that plays one, to train, score, probe or watch, goes through here."""

import inspect
from collections.abc import Callable, Generator
from math import isfinite
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv

from neuroevo.errors import UsageError
from neuroevo.tasks.masks import InfoMasks, Masks, method_of
from neuroevo.tasks.wrappers import Env, is_bare, time_limit

ENDLESS = 100_000
"""Without a time limit, an episode that lasts this many steps is taken never to end."""

_OLD_API = "which is the old Gym API. Port it to Gymnasium's, or wrap it with the shimmy package"


class Ending(NamedTuple):
    total: float
    length: int
    terminated: bool


type Episode = Generator[Any, Any]
"""Yields each observation and is sent each action. Last it yields an `Ending`."""


class BadObservation(Exception):
    """Raised by whoever acts, for the episode to say where it happened. With no message, it was not finite."""


class Arena:
    """An env, ready to play episodes.

    Attributes:
        env: What is stepped. `gym.make`'s own wrappers cost a tenth of a cheap step, and of them only the time
            limit has any effect, so they are left out, unless `is_checked` and they can reset it.
        first_info, last_observation: From the latest reset, and from the end of the latest episode.
    """

    def __init__(self, env: Env, name: str, is_checked: bool = False) -> None:
        if isinstance(env, VectorEnv):
            raise needs_single_env(name)
        self.name, self._time_limit = name, time_limit(env)
        is_checked = is_checked and "options" in inspect.signature(env.unwrapped.reset).parameters
        self.env, self._counts_steps = (env.unwrapped, True) if is_bare(env) and not is_checked else (env, False)

    def masks(self) -> Masks:
        """Ask before the first reset."""
        if method_of(self.env) is None:
            self.env = InfoMasks(self.env)
        return self.env.get_wrapper_attr("action_masks")

    def reset(self, seed: int | None, options: dict[str, Any] | None = None) -> Any:
        try:
            answer = self.env.reset(seed=seed) if options is None else self.env.reset(seed=seed, options=options)
        except TypeError as error:
            self._check_reset_takes(str(error))
            raise
        if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[1], dict | None)):
            raise UsageError(f"{self.name}'s reset must return (observation, info), not an observation, {_OLD_API}")
        self.first_info = answer[1]
        return answer[0]

    def _check_reset_takes(self, complaint: str) -> None:
        for name in ("seed", "options"):
            if repr(name) in complaint and name not in inspect.signature(self.env.unwrapped.reset).parameters:
                raise UsageError(
                    f"{self.name}'s reset takes no {name}. Define it as reset(self, *, seed=None, options=None), "
                    "and return (observation, info)"
                ) from None

    def episode(
        self, seed: int | None, options: dict[str, Any] | None = None, step_limit: int | None = None
    ) -> Episode:
        """`step_limit` takes the place of the time limit, which the caller must have lifted from any wrappers."""
        limit = step_limit or (self._time_limit if self._counts_steps else None)
        step_env, total, length, answer = self.env.step, 0.0, 0, None
        try:
            observation = self.reset(seed, options)
            for length in range(1, (limit or max(self._time_limit or 0, ENDLESS)) + 1):
                answer = step_env((yield observation))
                try:
                    observation, reward, terminated, truncated, _ = answer
                    total += float(reward)
                    ended = terminated or truncated
                except TypeError, ValueError, DeprecationWarning:
                    observation, reward, terminated, truncated = self._understood(answer)
                    total, ended = total + reward, terminated or truncated
                if not isfinite(total):
                    raise not_finite(self.name, "reward", length, seed)
                if ended:
                    break
            else:
                if limit is None and self._time_limit is None:
                    raise endless(self.name, seed)
        except BadObservation as problem:
            if not problem.args:
                raise not_finite(self.name, "observation", length - 1, seed) from None
            raise UsageError(f"{self.name}, at step {length - 1} of the episode with seed {seed}: {problem}") from None
        except UsageError:
            raise
        except Exception as error:
            self._check_for_old_step(error)
            error.add_note(f"This was at step {length} of {self.name}'s episode with seed {seed}.")
            raise
        self.last_observation = observation
        yield Ending(total, length, bool(terminated))

    def step(self, action: Any, number: int) -> tuple[Any, float, bool, bool]:
        """An episode's `number`-th step, for a learner that acts one step at a time."""
        try:
            answer = self.env.step(action)
        except ValueError as error:
            self._check_for_old_step(error)
            raise
        try:
            observation, reward, terminated, truncated, _ = answer
            reward, terminated, truncated = float(reward), bool(terminated), bool(truncated)
        except TypeError, ValueError, DeprecationWarning:
            observation, reward, terminated, truncated = self._understood(answer)
        return observation, reward, terminated, truncated or (self._counts_steps and number == self._time_limit)

    def _check_for_old_step(self, error: Exception) -> None:
        """Under a wrapper, it is the wrapper that fails to unpack the answer."""
        if isinstance(error, ValueError) and "(expected 5, got 4)" in str(error):
            self._understood((None,) * 4)

    def _understood(self, answer: Any) -> tuple[Any, float, bool, bool]:
        """A step's observation, reward and two flags, where these came as arrays of one number. Else an error."""
        if not (isinstance(answer, tuple | list) and len(answer) == 5):
            given = f"four values, {_OLD_API}" if isinstance(answer, tuple) and len(answer) == 4 else repr(answer)
            raise UsageError(
                f"{self.name}'s step must return (observation, reward, terminated, truncated, info), not {given}"
            ) from None
        numbers = [np.asarray(each) for each in answer[1:4]]
        for name, number in zip(("reward", "terminated", "truncated"), numbers, strict=True):
            if number.size != 1 or (name == "reward" and number.dtype.kind not in "biuf"):
                raise UsageError(f"{self.name}'s step must give one number as its {name}, not {number!r}") from None
        return answer[0], float(numbers[0].item()), bool(numbers[1].item()), bool(numbers[2].item())


def play(episode: Episode, act: Callable[[Any], Any]) -> Ending:
    """Play an episode to its end."""
    send = episode.send
    observation = send(None)
    try:
        while type(observation) is not Ending:
            observation = send(act(observation))
    except BadObservation as problem:
        episode.throw(problem)
    return observation


def total_so_far(episode: Any) -> float:
    """Of an episode that has not ended. It is a local variable there, since an attribute would slow each step."""
    return float(inspect.getgeneratorlocals(episode)["total"])


def not_finite(env: str, what: str, step: int, seed: int | None) -> UsageError:
    return UsageError(f"{env} gave a NaN or infinite {what} at step {step} of the episode with seed {seed}")


def needs_single_env(env: str) -> UsageError:
    return UsageError(f"this needs a single env, and {env} is a vector env")


def endless(env: str, seed: int | None) -> UsageError:
    return UsageError(
        f"{env} has no time limit, and its episode with seed {seed} is still going after {ENDLESS:,} "
        "steps. Give it a limit: max_episode_steps=N, or --env-arg max_episode_steps=N"
    )
