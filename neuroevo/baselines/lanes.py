"""A baseline's envs side by side: as a kernel where there can be one, as copies in Python, or as a vector env."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from gym_compiled import KernelVectorEnv
from neuroevo.errors import UsageError
from neuroevo.evaluation.choice import cannot_compile
from neuroevo.evaluation.compiled import KernelEvaluator
from neuroevo.evaluation.plain import PlainEvaluator
from neuroevo.evaluation.translated import COMPILED, LASTING_CHANGE, audit
from neuroevo.evaluation.vector import describe
from neuroevo.networks.interface import Interface
from neuroevo.tasks.episode import Arena
from neuroevo.tasks.statistics import keeps_statistics
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.vector_task import VectorTask
from neuroevo.tasks.wrappers import Env, kernel_env, time_limit

Inputs = NDArray[np.float32]
Step = tuple[Inputs, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[int, Inputs]]
"""Inputs, rewards, terminated, truncated, and the last inputs of each lane that has begun a new episode."""


class Lanes(ABC):
    """Each begins a new episode as soon as its last has ended. Attributes and `audit` are as for an `Evaluator`.

    Attributes:
        envs: The real envs that they step, or may.
        reset_steps: Those so far that only reset a lane, and so are not counted.
    """

    compiled = True
    reset_steps = 0
    description: str
    obstacle: str | None = None

    def __init__(self, task: EnvTask, interface: Interface, count: int, envs: Sequence[Env] = ()) -> None:
        self._task, self._interface, self.count, self.envs = task, interface, count, list(envs)
        self._reconfigurations = task.reconfigurations

    def is_current(self) -> bool:
        return self._reconfigurations == self._task.reconfigurations and all(map(self._task.is_open, self.envs))

    @property
    def failure(self) -> str | None:
        return None

    def audit(self, policy: Any, seed: int) -> str | None:
        return None

    @abstractmethod
    def reset(self, seeds: list[int]) -> Inputs: ...

    @abstractmethod
    def step(self, numbers: NDArray[np.float32]) -> Step: ...


class KernelLanes(Lanes):
    description = KernelEvaluator.description

    def __init__(self, task: EnvTask, interface: Interface, vector: Any) -> None:
        super().__init__(task, interface, vector.num_envs)
        self._vector = vector

    def reset(self, seeds: list[int]) -> Inputs:
        return self._interface.encode(self._vector.reset(seed=seeds)[0])

    def step(self, numbers: NDArray[np.float32]) -> Step:
        encode = self._interface.encode
        observations, rewards, terminated, truncated, info = self._vector.step(self._interface.decode(numbers))
        finals = {lane: encode(info["final_obs"][lane]) for lane in (terminated | truncated).nonzero()[0]}
        return encode(observations), rewards, terminated, truncated, finals


class TranslatedLanes(KernelLanes):
    description = COMPILED

    def __init__(self, task: EnvTask, interface: Interface, count: int, spares: list[Env]) -> None:
        from gym_compiled.translate import TranslatedVectorEnv, translate

        translate(task.env)  # Refuses before any copy is made.
        spares, used = [env for env in spares if task.is_open(env)], list[Env]()

        def real_env() -> Env:
            used.append(spares.pop() if spares else (task.copies(1) or [task.env])[0])
            return used[-1]

        first = real_env()
        vector = TranslatedVectorEnv(first, count, AutoresetMode.SAME_STEP, None if first is task.env else real_env)
        super().__init__(task, interface, vector)
        self.envs = used
        self._failed_replay: str | None = None

    @property
    def failure(self) -> str | None:
        """To be read before anyone else has had a chance to change the env."""
        return self._failed_replay or (None if self._vector.translation.is_current() else LASTING_CHANGE)

    def is_current(self) -> bool:
        return super().is_current() and bool(self._vector.translation.is_current())

    def audit(self, policy: Any, seed: int) -> str | None:
        from gym_compiled.translate import translate

        return self.failure or audit(translate(self._task.env), self._task, policy, seed)

    def reset(self, seeds: list[int]) -> Inputs:
        self._seeds, self._inputs = seeds, super().reset(seeds)
        return self._inputs

    def step(self, numbers: NDArray[np.float32]) -> Step:
        from gym_compiled.translate.vector import CannotReplay

        try:
            answer = super().step(numbers)
        except CannotReplay as error:  # All episodes are cut short here, as by a time limit.
            self._failed_replay = str(error)
            finals, cut = dict(enumerate(self._inputs)), np.ones(self.count, np.bool_)
            return self.reset([seed + self.count for seed in self._seeds]), np.zeros(self.count), ~cut, cut, finals
        self._inputs = answer[0]
        return answer


class PythonLanes(Lanes):
    """Gymnasium's `SyncVectorEnv` would merge the lanes' `info`s, which fails on many that are legal."""

    compiled, description = False, PlainEvaluator.description

    def __init__(self, task: EnvTask, interface: Interface, envs: Sequence[Env]) -> None:
        super().__init__(task, interface, len(envs), envs)
        self._arenas = [Arena(env, task.name) for env in envs]
        self._inputs = np.zeros((len(envs), interface.inputs), np.float32)
        self._writers = [interface.writer(row) for row in self._inputs]
        self._steps = [0] * len(envs)
        self._masks = [arena.masks() for arena in self._arenas if interface.masked]

    def action_masks(self) -> list[NDArray[np.float32]]:
        return [self._interface.legal(masks(), 1)[0] for masks in self._masks]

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


class VectorLanes(Lanes):
    """The lanes of the user's own vector env.

    SB3 needs a step from every lane. So where NEXT_STEP's reset step cannot be avoided, it is put at the end of the
    episode before, with no reward, and no step leads from one episode into another.
    """

    compiled = False
    _task: VectorTask

    def __init__(self, task: VectorTask, interface: Interface) -> None:
        super().__init__(task, interface, task.arena.count, [task.env])
        self._arena, self.description = task.arena, describe(task)
        self._resets_at_once = self._arena.mode is AutoresetMode.SAME_STEP
        self._restarts = self._arena.restarts_lanes
        if self._arena.step_limit and not self._restarts:
            raise UsageError(
                f"{task.name} cannot reset one lane alone, so a baseline cannot cut its episodes short. "
                "Give the time limit to whatever makes the env"
            )

    def _encoded(self, observations: Any) -> Inputs:
        return self._interface.encode(observations).copy()  # An env may use its array again.

    def reset(self, seeds: list[int]) -> Inputs:
        self._lengths, self._delayed = np.zeros(self.count, np.int64), np.zeros((2, self.count), np.bool_)
        with self._task.turn() as arena:
            self._inputs = self._encoded(arena.reset(seeds if arena.seeds_lanes else seeds[0]))
        return self._inputs

    def step(self, numbers: NDArray[np.float32]) -> Step:
        arena, before = self._arena, self._inputs
        observations, rewards, *flags, info = arena.step(self._interface.decode(numbers))
        rewards, (terminated, truncated) = np.array(rewards, np.float64), np.array(flags, np.bool_)
        self._inputs = last = self._encoded(observations)
        is_reset = (terminated | truncated) & self._resets_at_once
        if self._restarts:
            self._lengths += 1
            truncated |= self._lengths == arena.step_limit
            self._lengths[terminated | truncated] = 0
            if (chosen := (terminated | truncated) & ~is_reset).any():
                self._inputs = self._encoded(arena.restart(observations, chosen))
        elif not self._resets_at_once:
            (terminated, truncated), self._delayed, last = self._delayed, np.array([terminated, truncated]), before
            rewards[terminated | truncated] = 0
            self.reset_steps += int(np.count_nonzero(terminated | truncated))
        finals = {
            lane: self._final(info, lane, before) if is_reset[lane] else last[lane]
            for lane in (terminated | truncated).nonzero()[0]
        }
        return self._inputs, rewards, terminated, truncated, finals

    def _final(self, info: Any, lane: int, before: Inputs) -> Inputs:
        """The last but one stands in, if the env does not tell an episode's last observation."""
        final = self._arena.final_observation(lane, info)
        return before[lane] if final is None else self._interface.encode(final)


def lanes_for(task: EnvTask, interface: Interface, count: int, compile: bool | None, old: Lanes | None = None) -> Lanes:
    """So many, or else the task's env alone. `old` ones lend their copies, and fix the count."""
    if not isinstance(task, VectorTask):
        lanes = _single_lanes(task, interface, count, compile, old)
    elif compile:
        raise cannot_compile(task, "it is a vector env")
    elif old is not None and task.arena.count != count:
        raise UsageError(f"this baseline steps {count} envs at a time, and {task.name} has {task.arena.count} lanes")
    else:
        lanes = VectorLanes(task, interface)
    lanes.reset_steps = 0 if old is None else old.reset_steps
    return lanes


def _single_lanes(task: EnvTask, interface: Interface, count: int, compile: bool | None, old: Lanes | None) -> Lanes:
    inner, obstacle = kernel_env(task.env), None
    if interface.masked and compile is not False:
        obstacle = "a baseline reads action masks from the env itself"
        if compile:
            raise cannot_compile(task, obstacle)
        compile = False
    if compile is not False and inner is not None:
        return KernelLanes(
            task, interface, KernelVectorEnv(inner, count, time_limit(task.env), AutoresetMode.SAME_STEP)
        )
    if compile is not False:
        from gym_compiled.translate import Untranslatable

        try:
            with task.lock:
                return TranslatedLanes(task, interface, count, old.envs if isinstance(old, TranslatedLanes) else [])
        except Untranslatable as error:
            if compile:
                raise cannot_compile(task, error) from None
            obstacle = str(error)
    envs = [env for env in old.envs if task.is_open(env)] if isinstance(old, PythonLanes) else []
    if len(envs) != count:
        envs = (task.copies(count) if count > 1 and not keeps_statistics(task) else []) or [task.env]
    if old is not None and len(envs) != count:
        raise UsageError(
            f"this baseline steps {count} envs at a time, and {task.name} can now be neither compiled nor copied. "
            "Give an id or a function that makes it, or start with compile=False"
        )
    lanes = PythonLanes(task, interface, envs)
    lanes.obstacle = obstacle
    return lanes
