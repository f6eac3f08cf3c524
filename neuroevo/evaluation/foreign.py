"""Episodes for anything with Stable-Baselines3's `predict`."""

import contextlib
import math
import sys
from typing import Any

import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv

from gym_compiled import KernelVectorEnv
from neuroevo.evaluation.envs import EnvSource
from neuroevo.evaluation.episodes import ENDLESS, Episodes, Results, endless, not_finite
from neuroevo.evaluation.wrappers import kernel_env, time_limit, time_limit_set

_KERNEL_LANES, _PLAIN_LANES = 1024, 16


def play_predictor(agent: Any, source: EnvSource, episodes: Episodes) -> Results:
    """Side by side if the agent is known to take batches and the env can be copied; else in turn."""
    inner, limit = kernel_env(source.env), episodes.step_limit or time_limit(source.env)
    batches = _is_sb3_model(agent) or getattr(agent, "predicts_batches", False)
    if _is_sb3_model(agent) and agent.get_vec_normalize_env() is not None:
        agent = _Normalised(agent)

    played: list[tuple[float, int, bool]] = []
    if batches and inner is not None:
        for jobs in _chunks(episodes.each, _KERNEL_LANES):
            played += _play_lanes(agent, KernelVectorEnv(inner, len(jobs), limit), source, episodes, jobs)
    elif batches and source.factory is not None and episodes.step_limit is None:
        for jobs in _chunks(episodes.each, _PLAIN_LANES):
            with contextlib.closing(SyncVectorEnv([source.factory] * len(jobs))) as lanes:
                played += _play_lanes(agent, lanes, source, episodes, jobs)
    else:
        with time_limit_set(source.env, episodes.step_limit):
            played = [_play_one(agent, source, episodes, job) for job in range(episodes.each)]
    returns, lengths, terminated = map(np.array, zip(*played, strict=True))
    return Results(returns[None], lengths[None], terminated[None], int(lengths.sum()))


def _is_sb3_model(agent: Any) -> bool:
    base = sys.modules.get("stable_baselines3.common.base_class")
    return base is not None and isinstance(agent, base.BaseAlgorithm)


class _Normalised:
    """An SB3 model with the `VecNormalize` it was trained in, without which it sees nonsense."""

    def __init__(self, model: Any) -> None:
        self._model, self._normalise = model, model.get_vec_normalize_env().normalize_obs

    def predict(self, observation: Any, **keywords: Any) -> Any:
        return self._model.predict(self._normalise(observation), **keywords)


def _chunks(count: int, size: int) -> list[range]:
    return [range(first, min(count, first + size)) for first in range(0, count, size)]


def _step_cap(source: EnvSource, episodes: Episodes) -> int:
    return episodes.step_limit or time_limit(source.env) or ENDLESS


def _play_one(agent: Any, source: EnvSource, episodes: Episodes, job: int) -> tuple[float, int, bool]:
    seed, total, memory = episodes.seed(job), 0.0, None
    observation, _ = source.env.reset(seed=seed, options=episodes.options(job))
    for step in range(1, _step_cap(source, episodes) + 1):
        starting = np.array([step == 1])
        action, memory = agent.predict(observation, state=memory, episode_start=starting, deterministic=True)
        if isinstance(action, np.ndarray) and action.ndim == 0:
            action = action[()]  # Table-driven envs use the action as a key.
        observation, reward, terminated, truncated, _ = source.env.step(action)
        total += float(reward)
        if not math.isfinite(total):
            raise not_finite(source.name, "reward", step, seed)
        if terminated or truncated or step == episodes.step_limit:
            return total, step, bool(terminated)
    raise endless(source.name, seed)


def _play_lanes(
    agent: Any, lanes: VectorEnv[Any, Any, Any], source: EnvSource, episodes: Episodes, jobs: range
) -> list[tuple[float, int, bool]]:
    """One episode in each lane. What a lane does after its episode is ignored."""
    seeds: Any = [episodes.seed(job) for job in jobs]
    observations, _ = lanes.reset(seed=seeds)
    for lane, job in enumerate(jobs if episodes.starts else ()):
        options = {**(episodes.options(job) or {}), "reset_mask": np.arange(len(jobs)) == lane}
        observations, _ = lanes.reset(seed=seeds, options=options)

    totals, lengths = np.zeros(len(jobs)), np.zeros(len(jobs), np.int64)
    live, failed, memory = np.ones(len(jobs), np.bool_), np.zeros(len(jobs), np.bool_), None
    for step in range(1, _step_cap(source, episodes) + 1):
        starting = np.full(len(jobs), step == 1)
        actions, memory = agent.predict(observations, state=memory, episode_start=starting, deterministic=True)
        observations, rewards, terminated, truncated, _ = lanes.step(actions)
        np.add(totals, rewards, out=totals, where=live)
        if not math.isfinite(totals.sum()):
            raise not_finite(source.name, "reward", step, seeds[np.argmin(np.isfinite(totals))])
        lengths += live
        failed |= live & terminated
        live &= ~(terminated | truncated)
        if not live.any():
            return list(zip(totals, lengths, failed, strict=True))
    raise endless(source.name, seeds[np.argmax(live)])
