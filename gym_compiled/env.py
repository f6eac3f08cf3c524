"""The Gymnasium `Env` around a kernel."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gym_compiled.batch import INVALID_ACTION, MAX_SEED, Batch, advance, check_seed
from gym_compiled.kernel import Kernel, Mirror, SuccessTest
from gym_compiled.window import Window

type Frame = NDArray[np.uint8]
type Painter = Callable[[dict[str, Any], int], Frame]
"""Draws an episode's state, given its fields and the number of steps so far."""

_THE_EPISODE = np.ones(1, np.bool_)


class KernelEnv(gym.Env[NDArray[np.float32], Any]):
    """Base class of an env whose rules are a `Kernel`. `max_episode_steps` is left to `TimeLimit`.

    A subclass gives its kernel and spaces to `__init__`, and may override `setup` and `painter`.

    Attributes:
        deterministic: Whether every seed gives the same episode, so that one trial is enough.
        success_tests: Tests that a policy must all pass to have solved the task.
        stop_when_solved: Whether training should end once they are passed.
        mirror: A symmetry that agents may use to halve what they must learn.
        observation_names, action_names: Labels for drawings of networks.
    """

    success_tests: Sequence[SuccessTest] = ()
    stop_when_solved = False
    mirror: Mirror | None = None
    observation_names: Sequence[str] = ()
    action_names: Sequence[str] = ()

    observation_space: spaces.Box[Any]

    def __init__(
        self,
        kernel: Kernel,
        observation_space: spaces.Box,
        action_space: spaces.Box | spaces.Discrete,
        render_mode: str | None = None,
    ) -> None:
        modes = self.metadata["render_modes"]
        if render_mode is not None and render_mode not in modes:
            raise ValueError(f"unknown render_mode {render_mode!r}; choose from {modes} or None")
        self.kernel, self.render_mode = kernel, render_mode
        self.observation_space, self.action_space = observation_space, action_space
        self._paint: Painter | None = None
        self._window = Window()
        self._build()

    def _build(self) -> None:
        self._batch = Batch(self.kernel, self.observation_space, self.action_space, count=1)
        self._started = False
        self._bind()

    def _current_batch(self) -> Batch:
        """The batch, built anew if the kernel or a space has been replaced."""
        if not self._batch.is_for(self.kernel, self.observation_space, self.action_space):
            self._build()
        return self._batch

    def _bind(self) -> None:
        """Look up once what `step` needs: at a microsecond a step, each lookup counts."""
        batch, space = self._batch, self.action_space
        self._observation = batch.observations[0]
        self._action = batch.actions[0].reshape(space.shape or 1)
        self._reward: Any = batch.rewards.data  # A memoryview gives Python numbers.
        self._terminated: Any = batch.terminated.data
        self._truncated: Any = batch.truncated.data
        self._action_shape = space.shape if isinstance(space, spaces.Box) else None
        self._choices = choices_of(space)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_reward", "_terminated", "_truncated", "_paint")) | {"_window": Window()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._bind()

    @property
    def deterministic(self) -> bool:
        return False

    def setup(self, options: Mapping[str, Any]) -> NDArray[np.void]:
        """The record that the kernel's `reset` gets. It may depend only on attributes and options."""
        check_options(options, ())
        return np.zeros((), self.kernel.setup)

    def painter(self) -> Painter:
        """A new function that draws one episode, frame after frame."""
        raise NotImplementedError(f"{type(self).__name__} cannot be rendered")

    def entry_points(self) -> NDArray[np.void]:
        """The compiled kernel, for code that steps it directly. A ValueError if it does not fit the spaces."""
        batch = self._current_batch()
        if not (self._started or batch.fills_every_row):
            batch.setup[...] = self.setup({})
            batch.restart(_THE_EPISODE)
        return batch.entry_points

    def fields(self) -> dict[str, Any]:
        """The state of the current episode, by the names of the kernel's fields."""
        return self._batch.state(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        batch = self._current_batch()
        if seed is not None:
            check_seed(seed)
            super().reset(seed=int(seed))
        elif not self._started or has_own_generator(self):
            seed = int(self.np_random.integers(MAX_SEED))
        batch.setup[...] = self.setup(options or {})
        if seed is not None:
            batch.episodes[0] = (seed, -1, 0)
        batch.restart(_THE_EPISODE)
        self._started = True
        if self.render_mode == "human":
            self.render()
        return self._observation.copy(), {}

    def step(self, action: Any) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        if type(action) is np.ndarray and action.shape == self._action_shape:
            self._action[...] = action
        elif type(action) in _WHOLE_NUMBERS and action in self._choices:
            self._action[0] = action
        else:
            self._action[...] = checked_actions(action, self.action_space, ())
        if not self._started:
            raise gym.error.ResetNeeded("call reset() before step()")
        if advance(self._batch.address, False) == INVALID_ACTION:
            raise invalid_action(action, self.action_space)
        if self.render_mode == "human":
            self.render()
        return self._observation.copy(), self._reward[0], self._terminated[0], self._truncated[0], {}

    def render(self) -> Any:
        if self.render_mode is None:
            gym.logger.warn("render() needs gym.make(..., render_mode='rgb_array') or 'human'")
            return None
        self._paint = self._paint or self.painter()
        frame = self._paint(self.fields(), int(self._batch.episodes[0]["steps"]))
        if self.render_mode == "human":
            return self._window.show(frame, type(self).__name__, self.metadata["render_fps"])
        return frame

    def close(self) -> None:
        self._window.close()


_WHOLE_NUMBERS = frozenset({int, np.int64, np.int32})


def has_own_generator(env: gym.Env[Any, Any] | gym.vector.VectorEnv[Any, Any, Any]) -> bool:
    """Whether `np_random` has been assigned since the last seed, which Gymnasium marks with a seed of -1."""
    return env.np_random_seed == -1


def choices_of(space: spaces.Space[Any]) -> frozenset[int]:
    """The actions of a `Discrete` space; none for any other."""
    if isinstance(space, spaces.Discrete):
        return frozenset(range(int(space.start), int(space.start + space.n)))
    return frozenset()


def check_options(options: Mapping[str, Any], known: Sequence[str]) -> None:
    """Refuse reset options that are not among `known`."""
    for name in options:
        if name not in known:
            raise ValueError(f"unknown reset option {name!r}; this env takes {list(known) or 'none'}")


def option_array(options: Mapping[str, Any], name: str, *shapes: tuple[int, ...]) -> NDArray[np.float64]:
    """A reset option as an array of finite numbers that has one of `shapes`."""
    wanted = " or ".join(map(str, shapes))
    problem = ValueError(f"option {name!r} needs finite numbers of shape {wanted}, not {options[name]!r}")
    try:
        values = np.asarray(options[name], np.float64)
    except TypeError, ValueError:
        raise problem from None
    if values.shape not in shapes or not np.isfinite(values).all():
        raise problem
    return values


def checked_actions(actions: Any, space: spaces.Space[Any], batch: tuple[int, ...]) -> NDArray[Any]:
    """`actions` as an array of shape `batch + space.shape`. NaN is left to the compiled step."""
    try:
        array = np.asarray(actions)
    except ValueError:
        raise invalid_action(actions, space, batch) from None
    if array.shape != batch + (space.shape or ()) or array.dtype.kind not in "iuf":
        raise invalid_action(actions, space, batch)
    if isinstance(space, spaces.Discrete) and (
        array.dtype.kind == "f" or array.min() < space.start or array.max() >= space.start + space.n
    ):
        raise invalid_action(actions, space, batch)
    return array


def invalid_action(actions: Any, space: spaces.Space[Any], batch: tuple[int, ...] = ()) -> ValueError:
    if isinstance(space, spaces.Discrete):
        wanted = f"whole numbers from {space.start} to {space.start + space.n - 1}"
    else:
        wanted = "finite numbers (no NaN or infinity)"
    shape = batch + (space.shape or ())
    return ValueError(f"invalid action {actions!r}: {space} takes {wanted}, in shape {shape}")
