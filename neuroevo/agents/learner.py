"""What evolved agents and deep RL baselines share: their task, the `learn` loop, `predict`, and saving."""

import contextlib
import dataclasses
import logging
import math
import numbers
import os
import secrets
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from gym_compiled import Mirror
from neuroevo.agents import summary
from neuroevo.agents.budget import Budget, Unit, budget_from, checked
from neuroevo.agents.files import Saved, read_saved, write_saved
from neuroevo.agents.history import History
from neuroevo.agents.identity import Identity
from neuroevo.agents.lineage import Change, Init
from neuroevo.agents.notebook import notebook_shell
from neuroevo.agents.presets import preset_for
from neuroevo.agents.saved_spaces import describe_space
from neuroevo.agents.status import Status
from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.choice import cannot_compile
from neuroevo.networks.interface import Interface
from neuroevo.settings import ReadOnly, as_dict, build, defaults_of, names_of
from neuroevo.tasks.making import EnvLike
from neuroevo.tasks.rebuilding import named, rebuilt
from neuroevo.tasks.recipes import Recipe
from neuroevo.tasks.statistics import Statistics, restore_statistics, statistics_of
from neuroevo.tasks.task import EnvTask, Task
from neuroevo.tasks.vector_task import VectorTask, task_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Callback = Callable[[Any], object]
type Reason = Literal["budget", "solved", "target", "callback"]
type FilePath = str | os.PathLike[str]


log = logging.getLogger("neuroevo")


class Stepping(Protocol):
    """An evaluator, or a baseline's lanes. See `Evaluator`."""

    compiled: bool
    description: str
    obstacle: str | None


class Learner(ABC):
    """Base class of everything that trains.

    Attributes:
        name: As in `AGENTS` and on the command line.
        goal: The total that the last `learn` aimed at.
        stopped_by: Why the last `learn` returned.
        init: The policy that the run started from, if it was given one.
        changes: Each setting that has been changed on loading, oldest first.
    """

    name: ClassVar[str]
    interface: Interface
    goal: Budget | None = None
    stopped_by: Reason | None = None
    init: Init | None = None
    changes: tuple[Change, ...] = ()

    _equipment: ClassVar[tuple[str, ...]] = ("threads",)  # The options that `_restore` takes.
    _seed: int
    _compile: bool | None = None
    _mismatch: str | None = None  # Where a kernel was found to disagree with the env.
    _settings: list[Any]
    _history: History
    _task: Task | None = None
    _recipes: dict[str | None, Recipe]  # The env that it was loaded with, under None, and last saved with, by path.
    _saved_statistics: Statistics  # From the file. With its recipe, they stand for the task until that is needed.

    def _begin(
        self,
        env: EnvLike | Task,
        seed: int | None,
        env_args: Mapping[str, Any] | None,
        max_episode_steps: int | None,
        settings: Mapping[str, Any],
    ) -> Task:
        self._seed = secrets.randbits(32) if seed is None else whole_number("seed", seed, 0, 2**64)
        limit = {} if max_episode_steps is None else {"max_episode_steps": max_episode_steps}
        self._task = env if isinstance(env, Task) else task_for(env, {**(env_args or {}), **limit})
        self._recipes, self._history = {}, History()
        self._configure(self.default_settings(self._task) | preset_for(type(self), self._task) | dict(settings))
        return self._task

    def _interface_for(self, task: Task, mirror: Mirror | None, normalise: bool) -> Interface:
        interface, seeds = Interface(*task.spaces(), mirror, None, self._is_masked(task)), task.seed_range()
        interface.check_mirror()
        if not (normalise and isinstance(task, EnvTask) and interface.continuous().any()):
            return interface
        origin = interface.origin_for(*task.first_observations(seeds[:2]))
        return Interface(*task.spaces(), mirror, origin, interface.masked)

    def _is_masked(self, task: Task) -> bool:
        masks = bool(self.settings.get("masks"))
        if masks and not task.has_masks():
            raise UsageError(
                f'masks=True needs discrete actions and action_masks() or info["action_mask"], which {task.name} lacks'
            )
        if masks and isinstance(task, VectorTask):
            raise UsageError(f"training with action masks needs a single env. Give {task.name} as one, or masks=False")
        return masks

    @classmethod
    @abstractmethod
    def settings_classes(cls) -> tuple[type[Any], ...]:
        """The dataclasses whose fields are this agent's settings."""

    @classmethod
    def default_settings(cls, task: Task | None = None) -> dict[str, Any]:
        """Before any preset."""
        defaults = defaults_of(*cls.settings_classes())
        return defaults | {"masks": task.has_masks()} if task is not None and "masks" in defaults else defaults

    @classmethod
    def checked_settings(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        """Every setting, as an agent that was given these would have it."""
        return as_dict(*cls._built(values))

    @classmethod
    def _built(cls, values: Mapping[str, Any]) -> list[Any]:
        if "hidden" in values and "hidden" not in names_of(*cls.settings_classes()):
            raise UsageError(f"{cls.name} has no setting 'hidden'. To choose the network's size, use cmaes or es")
        return build(cls.settings_classes(), values, cls.name)

    def _configure(self, values: Mapping[str, Any]) -> None:
        self._settings = self._built(values)

    @property
    def seed(self) -> int:
        """The run's seed: the one given, or else the one that was drawn."""
        return self._seed

    @property
    def settings(self) -> Mapping[str, Any]:
        """Every setting in force: the defaults, then the env's preset, then those given. They are read-only."""
        return ReadOnly(as_dict(*self._settings))

    @property
    def task(self) -> Task:
        """What the agent trains on. After loading, the env is made when this is first read."""
        if self._task is None:
            self._attach(rebuilt(self.recipe()), is_given=False)
        assert self._task is not None
        return self._task

    @property
    def env_name(self) -> str:
        """Its id if it has one. Reading this does not make the env."""
        return self.recipe().id or "its task" if self._task is None else self._task.name

    def set_env(self, env: EnvLike | Task) -> None:
        """Go on training, and scoring, on another env with the same spaces. The old one is closed, if ours.

        Args:
            env: The agent's own id keeps the arguments that it had.
        """
        before = self._task
        task = named(self.recipe(), env, {}) if isinstance(env, str) else env
        self._attach(task if isinstance(task, Task) else task_for(task), is_given=True)
        if before is not None and not before.shares_env_with(self.task):
            before.close()

    def _attach(self, task: Task, is_given: bool) -> None:
        self.interface.check_fits(*task.spaces())
        task.seed_range()
        restore_statistics(task, self.wrapper_statistics())
        is_new = self._task is not None or (is_given and self._is_another(task.recipe()))
        self._mismatch = None if is_new else self._mismatch
        self._meet_task(task, is_new)
        self._task = task

    def _is_another(self, recipe: Recipe) -> bool:
        own = Identity(self.name, self.seed, {}, self.recipe())
        return own.difference(dataclasses.replace(own, env=recipe), {}) is not None

    @abstractmethod
    def _meet_task(self, task: Task, is_new: bool) -> None:
        """The task is about to be replaced: by another, or by what a file says that it was."""

    def _choose_compiling(self, compile: bool | None) -> None:
        if not isinstance(compile, bool | None):
            raise UsageError(f"compile must be True, False or None, not {compile!r}")
        self._compile = compile

    def _go_on_in_python(self, mismatch: str) -> None:
        if self._compile:
            raise cannot_compile(self.task, mismatch)
        self._mismatch = mismatch
        log.warning("%s's kernel does not agree with it: %s. Going on in Python.", self.task.name, mismatch)

    @abstractmethod
    def _stepper(self) -> Stepping:
        """What steps the task as it now stands."""

    @property
    def compiled(self) -> bool:
        """Whether training runs the env as a kernel."""
        with self.task.in_use():
            return self._stepper().compiled

    @property
    def stepping(self) -> str:
        """How training steps the env, in one line."""
        with self.task.in_use():
            stepper = self._stepper()
        obstacle = stepper.obstacle or (self._mismatch and f"its kernel disagreed {self._mismatch}")
        return f"{self.task.name} is {stepper.description}" + (f": {obstacle}" if obstacle else ".")

    def close(self) -> None:
        """Close every env that the agent made. One that it was given is left open. `predict` goes on working."""
        if self._task is not None:
            self._task.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def recipe(self) -> Recipe:
        """The env's id and arguments, and whether they fully rebuild it."""
        return self._recipes[None] if self._task is None else self._task.recipe()

    def wrapper_statistics(self) -> Statistics:
        """What the env's wrappers have learnt along with the policy."""
        return self._saved_statistics if self._task is None else statistics_of(self._task)

    def difference_from(self, saved: Saved) -> str | None:
        """Why a file cannot hold this run, now or earlier, if it cannot."""
        held, own = saved.identity, Identity(self.name, self.seed, self.settings, self.recipe())
        own = dataclasses.replace(own, init=self.init.digest if self.init else None, changes=self.changes)
        own = own.as_at(saved.generation, len(saved.changes))
        if saved.env in self._recipes.values():  # The run has gone on to another env since.
            own = dataclasses.replace(own, env=saved.env)
        later = f"{saved.generation:,} generations, not {self.status.generation:,}"
        return held.difference(own, self.default_settings()) or (
            later if saved.generation > self.status.generation else None
        )

    @property
    @abstractmethod
    def policy(self) -> Any:
        """The current policy, as a snapshot with `predict` that further training leaves alone."""

    @property
    @abstractmethod
    def status(self) -> Status: ...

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

    @property
    def history(self) -> NDArray[np.void]:
        """A table of `status` by generation, as a structured array: `pd.DataFrame(agent.history)` takes it.

        It has at most 2,048 rows. A longer run keeps its first and last generations, and a sample of the others.
        """
        return self._history.table(self.status)

    def plot(self, file: FilePath | None = None, *, x: str = "timesteps") -> "Figure":
        """Draw the training fitness so far. A notebook shows it. In a script, give a file, or call its `show`.

        Args:
            file: A .png, .pdf or .svg file to write.
            x: "timesteps", "seconds", "evaluations" or "generation".
        """
        from neuroevo.agents.curves import learning_curves  # matplotlib is slow to import.

        return learning_curves([self.history], x, summary.title_of(self)).deliver(file)

    def __repr__(self) -> str:
        try:
            return summary.as_line(self)
        except AttributeError, LookupError:  # A debugger may ask while the agent is being made.
            return super().__repr__()

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def spent(self, unit: Unit | Literal["generation"]) -> float:
        return getattr(self.status, unit)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """The action and the next memory, for one observation or a batch, as in Stable-Baselines3 and sb3-contrib."""
        return self.policy.predict(observation, state, episode_start, deterministic, action_masks)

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
            total_timesteps: A budget in env steps. Give exactly one of the three budgets.
            evaluations: A budget in candidates scored.
            seconds: A budget in seconds of training alone: not of compiling, callbacks or success tests.
            callback: Each is called with the agent after every generation, and stops training by
                returning False. One that has a `session(agent)` context is run inside it.
            target_return: Stop once fresh episodes show that the policy's mean return has reached this.
            progress_bar: By default, shown in a notebook, or if standard error is a terminal.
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
        if target_return is not None and not (isinstance(target_return, numbers.Real) and math.isfinite(target_return)):
            raise UsageError(f"target_return must be a finite number, not {target_return}")
        self.check_can_learn(total)
        callbacks = _listed(callback)
        if wants_progress_bar(progress_bar):
            from neuroevo.agents.progress_bar import ProgressBar  # rich is slow to import.

            callbacks.append(ProgressBar())

        # Looking for changes to the env can cost as much as a short generation.
        may_change_env = not all(vars(type(each)).get("leaves_env_alone") for each in callbacks)
        in_use = contextlib.ExitStack()

        def take_task() -> bool:
            """Returns whether it was reconfigured since the last time."""
            in_use.enter_context(self.task.in_use())
            return self._prepare()

        def goes_on() -> bool:
            # First, since confirming a target spends steps that a checkpoint must include.
            reason = self._reason_to_stop(total, target_return)
            if not self.spent("generation") % self._history.stride:
                self._history.record(self.status)
            if may_change_env:
                in_use.close()
            is_stopped = False
            for each in callbacks:
                answer = each(self)
                is_stopped |= answer is False or answer is np.False_
            if may_change_env and take_task():
                reason = self._reason_to_stop(total, target_return)  # On the env as it now is.
            self.stopped_by = reason or ("callback" if is_stopped else None)
            return self.stopped_by is None

        with contextlib.ExitStack() as sessions, in_use:
            take_task()
            # A total that was passed long ago must not become the base of the next `learn`.
            reached = self.goal.amount if self.goal and self.goal.unit == total.unit else math.inf
            self.goal = Budget(total.unit, max(total.amount, min(reached, self.spent(total.unit))))
            self.stopped_by = self._reason_to_stop(total, target_return)
            self._history.record(self.status)  # Ctrl-C may have come between the last generation and its row.
            if in_session := [each for each in callbacks if hasattr(each, "session")]:
                in_use.close()
                for each in in_session:
                    sessions.enter_context(each.session(self))
                take_task()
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
    def _prepare(self) -> bool:
        """Get ready to train on the task as it now stands. Returns whether it is another than last time."""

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
            settings=dict(self.settings),
            env=self.recipe(),
            spaces=[describe_space(space) for space in spaces],
            mirror=self.interface.mirror,
            origin=self.interface.origin,
            wrapper_statistics=self.wrapper_statistics(),
            compile=self._compile,
            mismatch=self._mismatch,
            init=self.init,
            changes=self.changes,
            goal=self.goal,
            progress=self._progress_to_save(),
            history=self.history,
        )
        write_saved(path, saved)
        self._recipes[os.fspath(path)] = saved.env

    @classmethod
    def load(cls, path: FilePath, env: EnvLike | Task | None = None, **options: Any) -> Self:
        """Open a file that this class saved. See `neuroevo.load`."""
        saved = read_saved(path)
        if saved.agent != cls.name:
            raise UsageError(f"{path} holds a {saved.agent!r} agent, not a {cls.name!r}")
        return cls.from_saved(saved, env, **options)

    @classmethod
    def from_saved(cls, saved: Saved, env: EnvLike | Task | None = None, **options: Any) -> Self:
        agent = cls.__new__(cls)
        agent._seed, agent.goal, agent._recipes = saved.seed, saved.goal, {None: saved.env}
        agent.interface, agent._saved_statistics = saved.interface(), saved.wrapper_statistics
        agent._configure(saved.settings)
        agent._mismatch = None if "compile" in options else saved.mismatch
        agent._choose_compiling(options.pop("compile", saved.compile))
        agent.init, agent.changes = saved.init, saved.changes
        agent._restore(saved, **{name: options.pop(name) for name in cls._equipment if name in options})
        agent._history = History(saved.history)
        if env is not None:
            agent.set_env(env)
        if options:
            agent._change_settings(options)
        return agent

    def _change_settings(self, values: Mapping[str, Any]) -> None:
        if self.checked_settings({**self.settings, **values}) != self.settings:
            raise UsageError(f"a saved {self.name} agent can act but cannot resume, so its settings cannot be changed")

    @abstractmethod
    def _progress_to_save(self) -> Any: ...

    @abstractmethod
    def _restore(self, saved: Saved, **options: Any) -> None:
        """`options` are those of the constructor that are no settings, such as `threads`."""


def wants_progress_bar(choice: bool | None) -> bool:
    if choice is not None:
        return choice
    return notebook_shell() is not None or (sys.stderr is not None and sys.stderr.isatty())


def _listed(callback: Callback | Iterable[Callback] | None) -> list[Callback]:
    callbacks = [] if callback is None else list(callback) if isinstance(callback, Iterable) else [callback]
    for each in callbacks:
        if not callable(each):
            raise UsageError(f"a callback is a function of the agent, and this {type(each).__name__} cannot be called")
    return callbacks
