"""What evolved agents and deep RL baselines share: budgets, callbacks, stopping and `predict`."""

import contextlib
import hashlib
import json
import math
import os
import secrets
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from neuroevo.agents.budget import Budget, Unit, budget_from, checked
from neuroevo.agents.files import Saved, describe_space, read_saved, write_saved
from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.choice import Task
from neuroevo.evaluation.envs import EnvLike, EnvSource
from neuroevo.evaluation.function import FitnessFunction
from neuroevo.evaluation.recipes import Recipe
from neuroevo.evaluation.scoring import task_from
from neuroevo.networks.interface import Interface

Callback: TypeAlias = Callable[[Any], object]
Reason: TypeAlias = Literal["budget", "solved", "target", "callback"]
FilePath: TypeAlias = str | os.PathLike[str]


class Learner(ABC):
    """Base class of everything that trains.

    Attributes:
        name: As in `AGENTS` and on the command line.
        settings: Every setting in force: the defaults, then the env's preset, then those given.
        goal: The total that the last `learn` aimed at.
        stopped_by: Why the last `learn` returned.
    """

    name: ClassVar[str]
    settings: dict[str, Any]
    interface: Interface
    goal: Budget | None = None
    stopped_by: Reason | None = None

    _task: Task | None = None
    _recipe: Recipe | None = None  # From the file. It stands for the task until that is needed.

    def _begin(
        self,
        env: EnvLike | FitnessFunction | Task,
        seed: int | None,
        env_args: Mapping[str, Any] | None,
        max_episode_steps: int | None,
    ) -> Task:
        self.seed = secrets.randbits(32) if seed is None else whole_number("seed", seed, 0, 2**64)
        limit = {} if max_episode_steps is None else {"max_episode_steps": max_episode_steps}
        self._task = task_from(env, {**(env_args or {}), **limit})
        self._task.survey()
        return self._task

    @property
    def task(self) -> Task:
        """What the agent trains on. After loading, the env is made when this is first read."""
        if self._task is None:
            task = EnvSource.from_recipe(self.recipe())
            self.interface.check_fits(*task.spaces())
            self._task = task
        return self._task

    def recipe(self) -> Recipe:
        """The env's id and arguments, and whether they fully rebuild it."""
        return self._recipe if self._task is None and self._recipe else self.task.recipe()

    def may_follow(self, saved: Saved) -> bool:
        """Whether a file could hold this run, now or earlier."""
        is_alike = (saved.agent, saved.seed, saved.settings) == (self.name, self.seed, self.settings)
        is_on_its_env = any(saved.env.names(each.id) for each in (self.recipe(), self._recipe) if each)
        return is_alike and is_on_its_env and saved.generation <= self.status.generation

    @classmethod
    @abstractmethod
    def settings_classes(cls) -> tuple[type[Any], ...]:
        """The dataclasses whose fields are this agent's settings."""

    def _episode_entropy(self) -> np.random.SeedSequence:
        """Runs that differ in seed, agent or settings train on different episodes."""
        identity = json.dumps([self.name, self.interface.inputs, self.settings], sort_keys=True)
        return np.random.SeedSequence([self.seed, int.from_bytes(hashlib.sha256(identity.encode()).digest())])

    @property
    @abstractmethod
    def policy(self) -> Any:
        """The current policy, as a snapshot with `predict` that further training leaves alone."""

    @property
    @abstractmethod
    def status(self) -> "Status": ...

    @property
    def num_timesteps(self) -> int:
        """Every env step of training, re-scoring included. Success tests are counted apart."""
        return self.status.timesteps

    @property
    def num_evaluations(self) -> int:
        """How many candidates have been scored. Re-scoring an incumbent does not count."""
        return self.status.evaluations

    @property
    def solved(self) -> bool:
        """Whether the policy passed the env's success tests during training."""
        return False

    def spent(self, unit: Unit) -> float:
        return getattr(self.status, unit)

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Any, Any]:
        """The action and the next memory, for one observation or a batch, as in Stable-Baselines3."""
        return self.policy.predict(observation, state, episode_start, deterministic)

    predict.defers_to_policy = True  # type: ignore[attr-defined]

    def learn(
        self,
        total_timesteps: int | None = None,
        callback: Callback | Iterable[Callback] | None = None,
        *,
        evaluations: int | None = None,
        seconds: float | None = None,
        target_return: float | None = None,
        progress_bar: bool | None = None,
    ) -> Self:
        """Train for one budget more, finishing the last generation.

        For an evolved agent, `learn(a)` and then `learn(b)` is the same run as `learn(a + b)`.
        After Ctrl-C the agent is as it was after its last whole generation.

        Args:
            seconds: Of training alone: not of compiling, callbacks or success tests.
            callback: Each is called with the agent after every generation, and stops training by
                returning False. One that has a `session(agent)` context is run inside it.
            target_return: Stop once the policy's mean return reaches this.
            progress_bar: By default, shown if standard error is a terminal.
        """
        more = budget_from(total_timesteps, evaluations, seconds)
        done = self.spent(more.unit)
        if self.goal is not None and self.goal.unit == more.unit:
            done = min(done, self.goal.amount)  # The last generation's overshoot is not added on.
        total = Budget(more.unit, done + more.amount)
        return self.learn_until(total, callback, target_return=target_return, progress_bar=progress_bar)

    def learn_until(
        self,
        total: Budget,
        callback: Callback | Iterable[Callback] | None = None,
        *,
        target_return: float | None = None,
        progress_bar: bool | None = None,
    ) -> Self:
        """Like `learn`, for a budget that counts from the start of the run: `Budget("timesteps", 1e6)`."""
        total = checked(total)
        if target_return is not None and not math.isfinite(target_return):
            raise UsageError(f"target_return must be a finite number, not {target_return}")
        self.check_can_learn(total)
        callbacks = _listed(callback)
        if wants_progress_bar(progress_bar):
            from neuroevo.agents.progress_bar import ProgressBar  # rich is slow to import.

            callbacks.append(ProgressBar())

        def goes_on() -> bool:
            # First, since confirming a target spends steps that a checkpoint must include.
            reason = self._reason_to_stop(total, target_return)
            is_stopped = False
            for each in callbacks:
                answer = each(self)
                is_stopped |= answer is False or answer is np.False_
            if callbacks and env_has_changed():
                self._prepare()
                reason = self._reason_to_stop(total, None)  # A target must be reached on the new env.
            self.stopped_by = reason or ("callback" if is_stopped else None)
            return self.stopped_by is None

        self._prepare()
        env_has_changed = self.task.watch() if isinstance(self.task, EnvSource) else lambda: False
        # A total that was passed long ago must not become the base of the next `learn`.
        reached = self.goal.amount if self.goal and self.goal.unit == total.unit else math.inf
        self.goal = Budget(total.unit, max(total.amount, min(reached, self.spent(total.unit))))
        self.stopped_by = self._reason_to_stop(total, target_return)
        with contextlib.ExitStack() as sessions:
            for each in callbacks:
                if hasattr(each, "session"):
                    sessions.enter_context(each.session(self))
            if self.stopped_by is None:
                self._train(goes_on)
        return self

    def _reason_to_stop(self, total: Budget, target_return: float | None) -> Reason | None:
        if self.solved:
            return "solved"
        if target_return is not None and self._has_reached(target_return):
            return "target"
        return "budget" if self.spent(total.unit) >= total.amount else None

    def check_can_learn(self, total: Budget) -> None:
        """Raise `UsageError` if this agent cannot train toward such a budget."""
        self.task.spaces()

    @abstractmethod
    def _prepare(self) -> None:
        """Get ready to train on the task as it now stands."""

    @abstractmethod
    def _train(self, goes_on: Callable[[], bool]) -> None:
        """Train, calling `goes_on` after each generation, until it returns False."""

    @abstractmethod
    def _has_reached(self, target_return: float) -> bool: ...

    def save(self, path: FilePath) -> None:
        """Write the agent to one `.npz` file, without pickles. The write is all or nothing."""
        spaces = (self.interface.observation_space, self.interface.action_space)
        saved = Saved(
            agent=self.name,
            seed=self.seed,
            settings=self.settings,
            env=self.recipe(),
            spaces=[describe_space(space) for space in spaces],
            mirror=self.interface.mirror,
            goal=self.goal,
            progress=self._progress_to_save(),
        )
        write_saved(path, saved)

    @classmethod
    def load(cls, path: FilePath, env: EnvLike | FitnessFunction | None = None, **options: Any) -> Self:
        """Open a file that this class saved. See `neuroevo.load`."""
        saved = read_saved(path)
        if saved.agent != cls.name:
            raise UsageError(f"{path} holds a {saved.agent!r} agent, not a {cls.name!r}")
        return cls.from_saved(saved, env, **options)

    @classmethod
    def from_saved(cls, saved: Saved, env: EnvLike | Task | None = None, *, threads: int | None = None) -> Self:
        agent = cls.__new__(cls)
        agent.seed, agent.goal, agent._recipe = saved.seed, saved.goal, saved.env
        agent.interface = saved.interface()
        if env is not None:
            agent._task = EnvSource.named_for(saved.env, env, {}) if isinstance(env, str) else task_from(env)
            agent.interface.check_fits(*agent._task.spaces())
            agent._task.survey()
        agent._restore(saved, threads)
        return agent

    @abstractmethod
    def _progress_to_save(self) -> Any: ...

    @abstractmethod
    def _restore(self, saved: Saved, threads: int | None) -> None: ...


def wants_progress_bar(choice: bool | None) -> bool:
    return sys.stderr is not None and sys.stderr.isatty() if choice is None else choice


def _listed(callback: Callback | Iterable[Callback] | None) -> list[Callback]:
    callbacks = [] if callback is None else list(callback) if isinstance(callback, Iterable) else [callback]
    for each in callbacks:
        if not callable(each):
            raise UsageError(f"a callback is a function of the agent, and this {type(each).__name__} cannot be called")
    return callbacks


class Status(NamedTuple):
    """How far a run has come: a row of `progress.csv`.

    Attributes:
        fitness: The champion's latest mean return; for a baseline, that of its last 100 episodes.
    """

    generation: int = 0
    evaluations: int = 0
    timesteps: int = 0
    seconds: float = 0.0
    fitness: float = math.nan
    test_timesteps: int = 0
    test_seconds: float = 0.0
