"""A Stable-Baselines3 model as a `Learner`."""

import contextlib
import itertools
import math
import random
import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

from gym_compiled.jit import working_time
from neuroevo import settings as settings_module
from neuroevo.agents.budget import Budget
from neuroevo.agents.files import Saved, restored
from neuroevo.agents.learner import FilePath, Learner, Status
from neuroevo.agents.training import Seeds
from neuroevo.baselines.policy import VARIANCE_FLOOR, BaselinePolicy, Parameters, torch_threads
from neuroevo.baselines.settings import Common
from neuroevo.baselines.vec_env import FlatSpaces, TrainingVecEnv, can_copy, make_lanes
from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.choice import Task
from neuroevo.evaluation.envs import EnvLike, EnvSource, takes_wide_seeds
from neuroevo.networks.interface import Interface
from neuroevo.networks.scaling import CLIP

MIN_GENERATION_STEPS = 256
"""A baseline's generation is the fewest whole rollouts, with their updates, that take this many."""

_EPISODES_TO_TRUST = 20
_MOST_ANNEALED_BY_OWN_ROLLOUT = 0.1


@dataclass(frozen=True, eq=False)
class Snapshot:
    parameters: Parameters
    generation: int = 0
    timesteps: int = 0
    seconds: float = 0.0
    fitness: float = math.nan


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
        **settings: Any,
    ) -> None:
        source = self._begin(env, seed, env_args, max_episode_steps)
        if not isinstance(source, EnvSource):
            raise UsageError(f"{self.name} needs an env, not a fitness function")
        self.interface = Interface(*source.spaces())
        self._configure(settings_module.preset(self.name, source.id) | settings, threads)
        kind = type(FlatSpaces(self.interface).action_space).__name__
        if kind not in self.action_spaces:
            raise UsageError(
                f"{self.name} needs a {' or '.join(self.action_spaces)} action space, "
                f"and {source.name} has {self.interface.action_space}"
            )
        self._source = source
        self._idle_generators: Any = None
        self._annealing, self._episodes_are_stale = _Annealing(None, 0.0), False
        with self._generators_swapped(), torch_threads(self.threads):
            self.model = self._make_model()
        self._snapshot = Snapshot(self._parameters())

    @classmethod
    def settings_classes(cls) -> tuple[type[Any], ...]:
        return (cls.settings_class,)

    def _configure(self, settings: Mapping[str, Any], threads: int | None) -> None:
        self.threads = whole_number("threads", 1 if threads is None else threads, most=1024)
        [self._settings] = settings_module.build(self.settings_classes(), settings, self.name)
        self.settings = settings_module.as_dict(self._settings)
        self._policy: BaselinePolicy | None = None

    def _make_model(self) -> Any:
        settings, source, keywords = self._settings, self._source, self._settings.model_keywords()
        count = settings.n_envs if can_copy(source) else 1
        if "n_steps" in keywords:
            keywords["n_steps"] *= settings.n_envs // count
        if settings.anneal:
            keywords["learning_rate"] = lambda _: settings.learning_rate * (1 - self._annealing.done)
        entropy = self._episode_entropy()
        seeds, used = Seeds.drawn(entropy, takes_wide_seeds(source.env)), itertools.count()
        self._lanes = TrainingVecEnv(make_lanes(source, count), source.name, self.interface, lambda: seeds[next(used)])
        env = VecNormalize(
            self._lanes,
            norm_obs=settings.normalise and bool(self.interface.continuous().any()),
            norm_reward=settings.normalise_reward,
            gamma=settings.gamma,
            clip_obs=CLIP,
            epsilon=VARIANCE_FLOOR,
        )
        seed = int(entropy.generate_state(3)[-1])
        model = self.model_class(
            self.policy_name, env, seed=seed, device="cpu", policy_kwargs=settings.policy_keywords(), **keywords
        )
        model.set_logger(Logger(None, []))  # SB3's own makes a temporary folder for each run.
        return model

    @contextlib.contextmanager
    def _generators_swapped(self) -> Iterator[None]:
        """SB3 draws from, and reseeds, the global generators. It and the caller each keep a set."""

        def swap() -> None:
            waiting, self._idle_generators = self._idle_generators, _random_states()
            _set_random_states(waiting or self._idle_generators)

        swap()
        try:
            yield
        finally:
            swap()

    def _parameters(self) -> Parameters:
        weights = {name: tensor.numpy().copy() for name, tensor in self.model.policy.state_dict().items()}
        env = self.model.get_vec_normalize_env()
        statistics = (env.obs_rms.mean.copy(), env.obs_rms.var.copy()) if env.norm_obs else (None, None)
        return Parameters(weights, *statistics)

    @property
    def policy(self) -> BaselinePolicy:
        parameters = self._snapshot.parameters
        if self._policy is None or self._policy.parameters is not parameters:
            policy_class = self.model_class.policy_aliases[self.policy_name]
            self._policy = BaselinePolicy(policy_class, self._settings.policy_keywords(), self.interface, parameters)
        return self._policy

    @property
    def status(self) -> Status:
        now = self._snapshot
        return Status(now.generation, 0, now.timesteps, now.seconds, now.fitness)

    def export(self, path: FilePath) -> None:
        raise UsageError(f"only evolved agents can be exported, and this is {self.name}")

    def check_can_learn(self, total: Budget) -> None:
        if self.model is None:
            raise UsageError(f"a saved {self.name} agent can act but cannot resume: only evolved agents can")
        if total.unit == "evaluations":
            raise UsageError(f"{self.name} makes no evaluations: give its budget in timesteps or seconds")

    def _prepare(self) -> None:
        # The survey itself resets an env that is the one and only lane.
        self._episodes_are_stale |= self._source.survey() or not can_copy(self._source)

    def _restart_episodes(self) -> None:
        """As SB3's `_setup_learn` does."""
        model, self._episodes_are_stale = self.model, False
        model._last_obs, model._last_episode_starts = model.env.reset(), np.ones(model.n_envs, np.bool_)
        model._last_original_obs = model.env.get_original_obs()

    def _ask(self, goes_on: Callable[[], bool]) -> bool:
        """Callbacks may draw random numbers, and play the very env that is being trained on."""
        env = self._source.env.unwrapped
        generator = env.np_random  # A seeded reset replaces it.
        with self._generators_swapped():
            answer = goes_on()
        self._episodes_are_stale |= env.np_random is not generator and not can_copy(self._source)
        return answer

    def _train(self, goes_on: Callable[[], bool]) -> None:
        model, goal, started = self.model, self.goal, working_time()
        assert goal is not None
        if self._annealing.goal != goal:
            self._annealing = _Annealing(goal, self.spent(goal.unit))

        def seconds() -> float:
            return self._snapshot.seconds + working_time() - started

        def update_schedules(timesteps: int, _: int) -> None:
            spent = seconds() if goal.unit == "seconds" else timesteps
            model._current_progress_remaining = max(0.0, 1 - spent / goal.amount)
            self._annealing.advance(spent)

        def between_rollouts() -> None:
            nonlocal started
            if model.num_timesteps - self._snapshot.timesteps >= MIN_GENERATION_STEPS:
                returns, spent = self._lanes.recent_returns, seconds()
                fitness = statistics.fmean(returns) if returns else math.nan
                self._snapshot = Snapshot(
                    self._parameters(), self._snapshot.generation + 1, model.num_timesteps, spent, fitness
                )
                if not self._ask(goes_on):
                    raise _Finished
                started = working_time()
                if self._episodes_are_stale:
                    self._restart_episodes()

        # SB3 reckons progress in steps only, and the budget may be in seconds.
        model._update_current_progress_remaining = update_schedules
        with self._generators_swapped(), torch_threads(self.threads), contextlib.suppress(_Finished):
            if self._episodes_are_stale or model._last_obs is None:
                self._restart_episodes()
            model.learn(2**60, _BetweenRollouts(between_rollouts), log_interval=None, reset_num_timesteps=False)

    def _has_reached(self, target_return: float) -> bool:
        return len(self._lanes.recent_returns) >= _EPISODES_TO_TRUST and self._snapshot.fitness >= target_return

    def _progress_to_save(self) -> Snapshot:
        return self._snapshot

    def _restore(self, saved: Saved, threads: int | None) -> None:
        self._configure(saved.settings, threads)
        self._snapshot = restored(saved.progress, Snapshot)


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


def _random_states() -> tuple[Any, Any, Any]:
    return random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002


def _set_random_states(states: tuple[Any, Any, Any]) -> None:
    random.setstate(states[0])
    np.random.set_state(states[1])  # noqa: NPY002
    torch.set_rng_state(states[2])
