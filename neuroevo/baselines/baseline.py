"""A Stable-Baselines3 model as a `Learner`."""

import contextlib
import dataclasses
import math
import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

from gym_compiled.jit import working_time
from neuroevo.agents.budget import Budget
from neuroevo.agents.files import Counter, Saved, Seconds, restored
from neuroevo.agents.learner import FilePath, Learner
from neuroevo.agents.status import Status
from neuroevo.agents.target import Evidence
from neuroevo.baselines.lanes import Lanes, lanes_for
from neuroevo.baselines.policy import VARIANCE_FLOOR, BaselinePolicy, Parameters, torch_threads
from neuroevo.baselines.settings import Common
from neuroevo.baselines.vec_env import FlatSpaces, TrainingVecEnv
from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.episodes import Episodes, Results
from neuroevo.evaluation.predictors import play_predictor
from neuroevo.evaluation.translated import is_audited
from neuroevo.networks.scaling import CLIP
from neuroevo.tasks.generators import States, turns
from neuroevo.tasks.making import EnvLike
from neuroevo.tasks.seeds import Seeds, episode_entropy
from neuroevo.tasks.task import EnvTask, Task

MIN_GENERATION_STEPS = 256
"""A baseline's generation is the fewest whole rollouts, with their updates, that take this many."""

_TINY_INPUT = 1e-3  # `VecNormalize` takes a variance near 1e-8 for none.
_MOST_ANNEALED_BY_OWN_ROLLOUT = 0.1


@dataclass(frozen=True, eq=False)
class Snapshot:
    parameters: Parameters
    generation: Counter = 0
    timesteps: Counter = 0
    seconds: Seconds = 0.0
    fitness: float = math.nan
    evidence: Evidence = Evidence()


@dataclass
class _Annealing:
    """The share of one `learn` that is done. SB3's own counts from the run's start and to the end of
    the rollout, so that short or later calls would learn little or nothing.
    """

    goal: Budget | None
    start: float
    done: float = 0.0
    _gathered: float = 0.0

    def advance(self, spent: float) -> None:
        assert self.goal is not None
        before, self._gathered = self._gathered, min(1.0, (spent - self.start) / (self.goal.amount - self.start))
        self.done = min(self._gathered, before + _MOST_ANNEALED_BY_OWN_ROLLOUT)


class Baseline(Learner):
    """Base class of the baselines. Arguments are as for `Agent`; `threads` is torch's, by default 1.

    A saved baseline holds its policy and normalisation. It can act, but cannot go on learning.
    """

    model_class: ClassVar[Any]
    masked_model_class: ClassVar[Any]  # For one that has the setting `masks`.
    policy_name: ClassVar[str] = "MlpPolicy"
    settings_class: ClassVar[type[Common]]
    action_spaces: ClassVar[tuple[str, ...]] = ("Box", "Discrete", "MultiDiscrete", "MultiBinary")

    model: Any = None
    """The SB3 model, which sees flat, normalised observations."""

    def __init__(
        self,
        env: EnvLike | Task,
        *,
        seed: int | None = None,
        threads: int | None = None,
        env_args: Mapping[str, Any] | None = None,
        max_episode_steps: int | None = None,
        compile: bool | None = None,
        **settings: Any,
    ) -> None:
        self._equip(threads)
        self._choose_compiling(compile)
        task = self._an_env(self._begin(env, seed, env_args, max_episode_steps, settings))
        self.interface = self._interface_for(task, None, self._common.normalise)
        kind = type(FlatSpaces(self.interface).action_space).__name__
        if kind not in self.action_spaces:
            raise UsageError(
                f"{self.name} needs a {' or '.join(self.action_spaces)} action space, "
                f"and {task.name} has {self.interface.action_space}"
            )
        if kind != "Box" and self.settings.get("use_sde"):
            if "use_sde" in settings:
                raise UsageError(f"use_sde needs continuous actions, and {task.name} has {self.interface.action_space}")
            self._configure({**self.settings, "use_sde": False})  # The preset is for the env's continuous form.
        self._annealing, self._generators = _Annealing(None, 0.0), States.now()
        self._seeds, self._seeds_used = Seeds.drawn(episode_entropy(self.seed, self.name), task.seed_range()), 0
        self._reconfigurations: int | None = task.reconfigurations  # The task's, when it was last trained on.
        with task.in_use():
            lanes = lanes_for(task, self.interface, self._common.n_envs, compile)
        self._episodes_began: object = None  # What `_disturbances` was when they did.
        with self._own_turn():
            self.model = self._make_model(task, lanes)
        self._snapshot = Snapshot(self._parameters())

    @classmethod
    def settings_classes(cls) -> tuple[type[Any], ...]:
        return (cls.settings_class,)

    def _equip(self, threads: int | None) -> None:
        self.threads = whole_number("threads", 1 if threads is None else threads, most=1024)
        self._policy: BaselinePolicy | None = None

    @property
    def _common(self) -> Common:
        return self._settings[0]

    @property
    def _sb3_class(self) -> Any:
        return self.masked_model_class if self.interface.masked else self.model_class

    def _an_env(self, task: Task) -> EnvTask:
        if not isinstance(task, EnvTask):
            raise UsageError(f"{self.name} needs an env, not a fitness function")
        return task

    def _fresh_seeds(self, count: int = 1) -> int:
        """The first of so many."""
        self._seeds_used += count
        return self._seeds[self._seeds_used - count]

    def _make_model(self, task: EnvTask, lanes: Lanes) -> Any:
        settings = self._common
        keywords = settings.model_keywords(lanes.count, lambda: 1 - self._annealing.done)
        normalise = settings.normalise and bool(self.interface.continuous().any())
        gain = self._gain(task) if normalise else None
        self._vec_env = TrainingVecEnv(lanes, task.name, self.interface, self._fresh_seeds, gain)
        env = VecNormalize(
            self._vec_env,
            norm_obs=normalise,
            norm_reward=settings.normalise_reward,
            gamma=settings.gamma,
            clip_obs=CLIP,
            epsilon=VARIANCE_FLOOR,
        )
        seed = int(episode_entropy(self.seed, self.name).generate_state(3)[-1])
        model = self._sb3_class(
            self.policy_name, env, seed=seed, device="cpu", policy_kwargs=settings.policy_keywords(), **keywords
        )
        model.set_logger(Logger(None, []))  # SB3's own makes a temporary folder for each run.
        return model

    def _gain(self, task: EnvTask) -> Any:
        """Evolved agents normalise inputs however small they are, and so must baselines."""
        sizes = np.abs(list(map(self.interface.exactly, task.first_observations(task.seed_range()[:2])))).max(axis=0)
        is_tiny = (sizes > np.finfo(np.float32).eps ** 2) & (sizes < _TINY_INPUT)
        return (1 / np.where(is_tiny, sizes, 1)).astype(np.float32) if is_tiny.any() else None

    @contextlib.contextmanager
    def _own_turn(self) -> Iterator[None]:
        """SB3 draws from, and reseeds, the global generators. Each baseline keeps a set of its own."""
        with self._an_env(self.task).lock, turns.take(), torch_threads(self.threads):
            self._generators.restore()
            try:
                yield
            finally:
                self._generators = States.now()

    def _parameters(self) -> Parameters:
        weights = {name: tensor.numpy().copy() for name, tensor in self.model.policy.state_dict().items()}
        env = self.model.get_vec_normalize_env()
        mean, variance = (env.obs_rms.mean.copy(), env.obs_rms.var.copy()) if env.norm_obs else (None, None)
        return Parameters(weights, mean, variance, self._vec_env.gain)

    @property
    def policy(self) -> BaselinePolicy:
        parameters = self._snapshot.parameters
        if self._policy is None or self._policy.parameters is not parameters:
            policy_class = self._sb3_class.policy_aliases[self.policy_name]
            keywords = self._common.policy_keywords()
            if self.settings.get("use_sde"):  # In training, it is the model that tells its policy.
                keywords["use_sde"] = True
            self._policy = BaselinePolicy(policy_class, keywords, self.interface, parameters)
        return self._policy

    @property
    def status(self) -> Status:
        now = self._snapshot
        return Status(now.generation, 0, now.timesteps, now.seconds, now.fitness)

    def export(self, path: FilePath, *, action_masks: bool = False) -> None:
        raise UsageError(f"only evolved agents can be exported, and this is {self.name}")

    def to_torch(self) -> None:
        self.export("")

    def check_can_learn(self, total: Budget) -> None:
        if self.model is None:
            raise UsageError(f"a saved {self.name} agent can act but cannot resume: only evolved agents can")
        if total.unit == "evaluations":
            raise UsageError(f"{self.name} makes no evaluations: give its budget in timesteps or seconds")

    def _meet_task(self, task: Task, is_new: bool) -> None:
        task = self._an_env(task)
        if self.model is not None:
            with task.in_use():
                self._replace_lanes(task)
            self._seeds, self._reconfigurations = self._seeds.within(task.seed_range()), None

    def _replace_lanes(self, task: EnvTask) -> None:
        old, compile = self._vec_env.lanes, False if self._mismatch else self._compile
        self._vec_env.lanes, self._vec_env.name = lanes_for(task, self.interface, old.count, compile, old), task.name
        self._episodes_began = None

    def _stepper(self) -> Lanes:
        self.check_can_learn(Budget("timesteps", 1))
        if not self._vec_env.lanes.is_current():
            self._replace_lanes(self._an_env(self.task))
        return self._vec_env.lanes

    def _prepare(self) -> bool:
        self._stepper()
        known, self._reconfigurations = self._reconfigurations, self.task.reconfigurations
        if known != self._reconfigurations:
            self._vec_env.recent_returns.clear()
            self._snapshot = dataclasses.replace(self._snapshot, evidence=self._snapshot.evidence.outdated())
        return known != self._reconfigurations

    def _disturbances(self) -> object:
        """This changes when someone else plays the task's own env, if that is the one that is being trained on."""
        task = self._an_env(self.task)
        if not any(env is task.env for env in self._vec_env.lanes.envs):
            return ()
        return task.disturbances()

    def _restart_episodes_if_disturbed(self) -> None:
        """As SB3's `_setup_learn` does."""
        model = self.model
        if self._episodes_began != self._disturbances():
            model._last_obs, model._last_episode_starts = model.env.reset(), np.ones(model.n_envs, np.bool_)
            model._last_original_obs = model.env.get_original_obs()

    def _train(self, goes_on: Callable[[], bool]) -> None:
        model, goal, started = self.model, self.goal, working_time()
        assert goal is not None
        if self._annealing.goal != goal:
            self._annealing = _Annealing(goal, self.spent(goal.unit))

        def seconds() -> float:
            return self._snapshot.seconds + working_time() - started

        def counted(timesteps: int) -> int:
            return timesteps - self._vec_env.lanes.reset_steps + self._snapshot.evidence.timesteps

        def update_schedules(timesteps: int, _: int) -> None:
            spent = seconds() if goal.unit == "seconds" else counted(timesteps)
            model._current_progress_remaining = max(0.0, 1 - spent / goal.amount)
            self._annealing.advance(spent)

        def between_rollouts() -> None:
            nonlocal started
            before = self._snapshot
            timesteps = counted(model.num_timesteps)
            if timesteps - before.timesteps >= MIN_GENERATION_STEPS:
                returns = self._vec_env.recent_returns
                fitness = statistics.fmean(returns) if returns else math.nan
                self._snapshot = Snapshot(
                    self._parameters(), before.generation + 1, timesteps, seconds(), fitness, before.evidence.outdated()
                )
                self._episodes_began = self._disturbances()
                turn.close()  # Callbacks may draw random numbers, and other threads may be waiting.
                self._audit()
                if not goes_on():
                    raise _Finished
                turn.enter_context(self._own_turn())
                started = working_time()
                self._restart_episodes_if_disturbed()

        # SB3 reckons progress in steps only, and the budget may be in seconds.
        model._update_current_progress_remaining = update_schedules
        with contextlib.ExitStack() as turn, contextlib.suppress(_Finished):
            turn.enter_context(self._own_turn())
            started = working_time()
            self._restart_episodes_if_disturbed()
            self._episodes_began = None  # Until a generation is whole.
            model.learn(2**60, _BetweenRollouts(between_rollouts), log_interval=None, reset_num_timesteps=False)

    def _audit(self) -> None:
        lanes = self._vec_env.lanes
        is_due = lanes.compiled and (lanes.failure or is_audited(self._snapshot.generation))
        if is_due and (mismatch := lanes.audit(self.policy, self._seeds[self._seeds_used])):
            self._go_on_in_python(mismatch)
            self._replace_lanes(self._an_env(self.task))

    def _has_reached(self, target_return: float) -> bool:
        """Training episodes, with their exploration, only say when to look. What is looked at is `predict`."""
        now = self._snapshot
        if now.fitness >= target_return and now.evidence.may_look(now.timesteps):
            started = working_time()
            evidence = now.evidence.after_look(target_return, self._sample, now.timesteps)
            timesteps, seconds = evidence.timesteps - now.evidence.timesteps, working_time() - started
            self._snapshot = dataclasses.replace(
                now, evidence=evidence, timesteps=now.timesteps + timesteps, seconds=now.seconds + seconds
            )
        return self._snapshot.evidence.shows(target_return)

    def _sample(self, episodes: int) -> Results:
        return play_predictor(self.policy, self._an_env(self.task), Episodes(self._fresh_seeds(episodes), episodes))

    def _progress_to_save(self) -> Snapshot:
        return self._snapshot

    def _restore(self, saved: Saved, threads: int | None = None) -> None:  # type: ignore[override]
        self._equip(threads)
        self._snapshot = restored(saved.progress, Snapshot)
        self._snapshot.parameters.check(self.interface.inputs)


class _Finished(Exception):
    """Ends `learn` between rollouts. SB3's own way, from `_on_step`, would take a step more."""


class _BetweenRollouts(BaseCallback):
    def __init__(self, function: Callable[[], None]) -> None:
        super().__init__()
        self._function = function

    def _on_rollout_start(self) -> None:
        self._function()

    def _on_step(self) -> bool:
        return True
