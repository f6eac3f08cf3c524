"""The evaluator for any Gymnasium env: a Python loop around `step`, with the network compiled."""

import functools
import itertools
import uuid
from collections.abc import Callable
from math import isfinite
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gym_compiled.env import choices_of
from neuroevo.evaluation.episodes import ENDLESS, TALLIED, Episodes, Results, endless, not_finite
from neuroevo.evaluation.rollout import RESULT
from neuroevo.evaluation.wrappers import Env, is_bare, time_limit, time_limit_set
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Layout, Population, checked_weights
from neuroevo.networks.policy import NOT_FINITE, Stepper, decide
from neuroevo.networks.scaling import Scaling

Played = tuple[NDArray[np.void], NDArray[np.float64]]
"""Some jobs' RESULT records, and the observation sums of those that were tallied."""


class PlainEvaluator:
    """Steps one env, an episode at a time, so that any env or wrapper behaves as it would for you."""

    def __init__(self, env: Env, name: str, interface: Interface) -> None:
        self._name, self._interface, self._time_limit = name, interface, time_limit(env)
        # `gym.make`'s own wrappers cost a tenth of a cheap step, and only the time limit has effect.
        self._env = env.unwrapped if is_bare(env) else env
        self._counts_steps = is_bare(env) and self._time_limit is not None
        # As the NumPy integers that `predict` gives, which Gymnasium's envs also check fastest.
        space: Any = interface.action_space
        self._choices = {each: space.dtype.type(each) for each in choices_of(space)}
        self._stepper_for: Callable[[Layout], Stepper] = functools.lru_cache(maxsize=32)(
            lambda layout: Stepper(layout, interface)
        )

    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        jobs = range(len(population) * episodes.each)
        return _gather([self.play_jobs(population, scaling, episodes, tallied, jobs)], episodes, tallied)

    def play_jobs(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool, jobs: range
    ) -> Played:
        weights, stepper = checked_weights(population), self._stepper_for(population.layout)
        stepper.plan.scale_by(scaling)
        results, moments = [], []
        with time_limit_set(self._env, episodes.step_limit):
            for job in jobs:
                stepper.start(weights[job // episodes.each])
                is_tallied = tallied and job < TALLIED
                results.append(self._play_episode(stepper, episodes, job, is_tallied))
                if is_tallied:
                    moments.append(stepper.moments.copy())
        return np.array(results, RESULT), np.array(moments).reshape(-1, *stepper.moments.shape)

    def _play_episode(self, stepper: Stepper, episodes: Episodes, job: int, tallied: bool) -> tuple[float, int, bool]:
        interface, seed = self._interface, episodes.seed(job)
        observation, _ = self._env.reset(seed=seed, options=episodes.options(job))

        # The commonest spaces skip the general conversions, which would cost as much as a step.
        inputs, encode = stepper.inputs, None
        if (
            type(observation) is np.ndarray
            and isinstance(interface.observation_space, spaces.Box)
            and observation.shape == interface.observation_space.shape
        ):
            inputs = inputs.reshape(observation.shape)
        else:
            encode = interface.encode
        choices = self._choices
        address, actions, decode, step_env = stepper.address, stepper.actions, interface.decode, self._env.step

        limit = episodes.step_limit or (self._time_limit if self._counts_steps else None)
        total = 0.0
        for step in range(1, (limit or max(self._time_limit or 0, ENDLESS)) + 1):
            inputs[...] = observation if encode is None else encode(observation)
            choice = decide(address, tallied)
            if choice == NOT_FINITE:
                raise not_finite(self._name, "observation", step - 1, seed)
            observation, reward, terminated, truncated, _ = step_env(choices[choice] if choices else decode(actions))
            total += float(reward)
            if not isfinite(total):
                raise not_finite(self._name, "reward", step, seed)
            if terminated or truncated:
                return total, step, bool(terminated)
        if limit is None and self._time_limit is None:
            raise endless(self._name, seed)
        return total, step, False


class ParallelEvaluator:
    """Shares a call's episodes among worker processes, each with an env of its own."""

    def __init__(self, factory: Callable[[], Env], name: str, interface: Interface, workers: int) -> None:
        import joblib  # Slow to import, and few runs need it.

        self._recipe, self._workers = (uuid.uuid4(), factory, name, interface), workers
        self._parallel, self._delayed = joblib.Parallel(workers, max_nbytes=None), joblib.delayed

    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        jobs = len(population) * episodes.each
        cuts = sorted({jobs * part // self._workers for part in range(self._workers + 1)})
        parts = self._parallel(
            self._delayed(_play_in_worker)(self._recipe, population, scaling, episodes, tallied, range(*cut))
            for cut in itertools.pairwise(cuts)
        )
        return _gather(parts, episodes, tallied)


_workers_evaluator: dict[uuid.UUID, PlainEvaluator] = {}


def _play_in_worker(recipe: tuple[uuid.UUID, Callable[[], Env], str, Interface], *arguments: Any) -> Played:
    key, factory, name, interface = recipe
    if key not in _workers_evaluator:
        _workers_evaluator.clear()
        _workers_evaluator[key] = PlainEvaluator(factory(), name, interface)
    return _workers_evaluator[key].play_jobs(*arguments)


def _gather(parts: list[Played], episodes: Episodes, tallied: bool) -> Results:
    results, moments = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return Results.of(results, episodes.each, int(results["length"].sum()), moments if tallied else None)
