"""An env's kernel, with what is needed to use it safely."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gym_compiled.batch import Batch
from gym_compiled.generated import module_from_source
from gym_compiled.kernel import Kernel
from gym_compiled.spaces import Flattener
from gym_compiled.translate.check import first_mismatch, mismatch_with
from gym_compiled.translate.emit import emit
from gym_compiled.translate.episode import trace_env
from gym_compiled.translate.errors import Unlikely, Untranslatable


class Translation:
    """A kernel that plays the same episodes as an env. `translate` makes one.

    The kernel's `observe` gives flat rows, with discrete numbers one-hot, and its `step` takes a row for each
    number of the flattened action. An episode that meets what only the real env can do is *flagged*: from then
    on its rewards are NaN, and the caller must play it on the real env.

    Attributes:
        source: The kernel's source.
        time_limit: That of the env's outermost wrappers, which the caller must apply. One further in is in the kernel.
        flags: What could flag an episode, the likeliest first.
        observation_size, action_size: The kernel's numbers of rows.
    """

    def __init__(self, env: gym.Env[Any, Any], origin: ArrayLike | None = None, *, for_vector: bool = False) -> None:
        self.env = env
        try:
            with warnings.catch_warnings(action="ignore"):
                program = trace_env(env, for_vector)
        except Untranslatable:
            raise
        except Exception as error:
            raise Untranslatable(f"{type(env.unwrapped).__name__} does something unforeseen ({error!r})") from error
        self.observations, self.actions = Flattener(env.observation_space), Flattener(env.action_space)
        self.observation_size, self.action_size = sum(leaf.width for leaf in program.observed), self.actions.size
        origin = None if origin is None else np.asarray(origin, np.float64)
        if origin is not None and (origin.shape != (self.observation_size,) or not np.isfinite(origin).all()):
            raise ValueError(f"origin needs {self.observation_size} finite numbers, not {origin!r}")
        self.source, self._parameters = emit(program, origin, saves_generators=for_vector)
        self.time_limit, self.generators = program.time_limit, program.generators
        self.flags = list({str(each): each for each in program.reset.reasons + program.step.reasons}.values())
        self.flags.sort(key=lambda each: isinstance(each, Unlikely))
        self._inner, self._watch = program.inner, program.watch

    @functools.cached_property
    def _module(self) -> Any:
        return module_from_source(self.source)

    @property
    def kernel(self) -> Kernel:
        return self._module.KERNEL

    @property
    def path(self) -> str:
        """A file that holds `source`."""
        return self._module.__file__

    def entry_points(self) -> NDArray[np.void]:
        """The kernel's addresses in this process, compiling it if need be."""
        return self.kernel.entry_points(self.observation_size, self.action_size)

    resets_in_python = False
    """Whether `setups` gives a record for each seed. It never does: `reset` is compiled too."""

    def setups(self, seeds: Sequence[int] = (), options: Mapping[str, Any] | None = None) -> NDArray[np.void]:
        """The one record that the kernel's `reset` needs, for any seeds. It is valid only in this process."""
        if options:
            raise Untranslatable("options for reset")
        records = np.zeros(1, self.kernel.setup)
        for name, value in self._parameters.items():
            records[name] = value
        if self._inner is not None:
            records["inner_kernel"], records["inner"] = self._inner.env.entry_points(), self._inner.setup
        return records

    def is_current(self) -> bool:
        """Whether all that the translation read is unchanged. Playing episodes on the env changes none of it."""
        return self._watch.is_unchanged()

    def batch(self, count: int, time_limit: int | None) -> Batch:
        """Some episodes of the kernel, to step from Python."""
        rows = [gym.spaces.Box(-np.inf, np.inf, (size,)) for size in (self.observation_size, self.action_size)]
        batch = Batch(self.kernel, rows[0], rows[1], count, time_limit)
        batch.setup[...] = self.setups()[0]
        return batch

    @functools.cached_property
    def one_lane(self) -> Batch:
        """For replays, which would otherwise spend longer on making it than on playing."""
        return self.batch(1, self.time_limit)

    def mismatch(self, seeds: Sequence[int], *, steps: int = 100, episodes: int = 1) -> str | None:
        """Play the start of each seed's episodes on the kernel and on the env, and describe the first disagreement."""
        return first_mismatch(self, seeds, steps, episodes)

    def mismatch_with(self, seed: int, act: Callable[[Any], Any], steps: int) -> str | None:
        """Likewise for one episode, with the actions that `act` gives for the env's observations."""
        return mismatch_with(self, seed, act, steps)


def translate(env: gym.Env[Any, Any], origin: ArrayLike | None = None) -> Translation:
    """Read an env's Python, wrappers included, and write a kernel for it. The env is not run or changed.

    Args:
        env: An env that has been reset at least once.
        origin: What to subtract from each row of the observation before it is rounded to float32.

    Raises:
        Untranslatable: With the file, line and construct that is in the way.
    """
    return Translation(env, origin)
