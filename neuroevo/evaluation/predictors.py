"""Episodes for anything with Stable-Baselines3's `predict`.

They are played in turn on the env itself, unless playing them side by side is sure to give the same.
"""

import copy
import functools
import inspect
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from numpy.typing import NDArray

from gym_compiled import KernelEnv, KernelVectorEnv
from neuroevo.errors import UsageError
from neuroevo.evaluation.episodes import RESULT, Episodes, Results
from neuroevo.evaluation.plain import Actor, play_in_turn
from neuroevo.evaluation.seating import IDLE, LaneActor, play_on_lanes
from neuroevo.networks.interface import Interface
from neuroevo.tasks.episode import ENDLESS, Arena, Ending, endless, not_finite
from neuroevo.tasks.generators import seed_all, turns
from neuroevo.tasks.probing import independent_copies
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.vector_task import VectorTask
from neuroevo.tasks.wrappers import Env, kernel_env, time_limit

_KERNEL_LANES, _PLAIN_LANES = 1024, 16


def play_predictor(agent: Any, task: EnvTask, episodes: Episodes) -> Results:
    if isinstance(task, VectorTask) and task.lane is not None and episodes.step_limit is not None:  # A success test.
        with task.turn():
            return play_predictor(agent, task.lane, episodes)
    is_masked = plays_with_masks(agent, task)
    batches = _is_sb3_model(agent) or getattr(agent, "predicts_batches", False)
    agent = as_trained(agent)
    if isinstance(task, VectorTask):
        actor = _lanes_at_once if batches else _lanes_in_turn
        lane_actor = functools.partial(actor, agent, task, _masks_of(task) if is_masked else None)
        results, _ = play_on_lanes(task, episodes, episodes.each, lane_actor)
        return Results.of(results, episodes.each, int(results["length"].sum()), None)

    batches = batches and not is_masked
    inner, endings = kernel_env(task.env), None
    with task.lock:
        if batches and inner is not None:
            chunks = _chunks(episodes.each, _KERNEL_LANES)
            endings = [each for jobs in chunks for each in _play_on_kernel(agent, inner, task, episodes, jobs)]
        elif batches and episodes.each > 1 and episodes.step_limit is None:
            endings = _play_on_copies(agent, task, episodes)
        if endings is None:
            task.interruptions += 1
            arena, jobs = Arena(task.env, task.name), range(episodes.each)
            masks = arena.masks() if is_masked else None

            def actor_for(job: int) -> Actor:
                return _seated_actor(agent, task, job, len(jobs)) if batches else actor_of(agent, masks)

            endings = play_in_turn(arena, task.draws, episodes, jobs, actor_for)
    results = np.array(endings, RESULT)
    return Results.of(results, episodes.each, int(results["length"].sum()), None)


def plays_with_masks(agent: Any, task: EnvTask) -> bool:
    """Ours do if they were made to, and others' if they can."""
    if "action_masks" not in inspect.signature(agent.predict).parameters:
        return False
    if isinstance(interface := getattr(agent, "interface", None), Interface):
        return interface.masked
    return task.has_masks() or (isinstance(task, VectorTask) and hasattr(task.env.unwrapped, "action_masks"))


def as_trained(agent: Any) -> Any:
    """The agent, for observations as the plain env gives them."""
    return _Normalised(agent) if _is_sb3_model(agent) and agent.get_vec_normalize_env() is not None else agent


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


def actor_of(agent: Any, masks: Any = None) -> Actor:
    """For one episode. `masks` gives the legal actions, as sb3-contrib's `action_masks` does."""
    memory, starting = None, True

    def act(observation: Any) -> Any:
        nonlocal memory, starting
        legal = {} if masks is None else {"action_masks": masks()}
        action, memory = agent.predict(
            observation, state=memory, episode_start=np.array([starting]), deterministic=True, **legal
        )
        starting = False
        # Table-driven envs use the action as a key.
        return action[()] if isinstance(action, np.ndarray) and action.ndim == 0 else action

    return act


def _masks_of(task: VectorTask) -> Any:
    """A function that gives each lane's legal actions."""
    inner = task.env.unwrapped
    if hasattr(inner, "call") and task.lane is not None and task.lane.env.has_wrapper_attr("action_masks"):
        return functools.partial(inner.call, "action_masks")
    if masks := getattr(task.env, "action_masks", None) or getattr(inner, "action_masks", None):
        return masks
    raise UsageError(f"this agent takes action masks, so {task.name} must be a single env, or have action_masks()")


def _lanes_at_once(agent: Any, task: VectorTask, masks: Any, seats: NDArray[np.void]) -> LaneActor:
    """One call of `predict` for all lanes of a vector env."""
    memory, lengths = None, seats["length"]

    def act(observations: Any) -> Any:
        nonlocal memory
        legal = {} if masks is None else {"action_masks": np.stack(masks())}
        actions, memory = agent.predict(
            observations, state=memory, episode_start=lengths == 0, deterministic=True, **legal
        )
        return actions

    return act


def _lanes_in_turn(agent: Any, task: VectorTask, masks: Any, seats: NDArray[np.void]) -> LaneActor:
    """A call of `predict` for each lane that has a job. The others repeat an action, unless that may be illegal."""
    space, split = copy.deepcopy(task.spaces()[1]), task.arena.split
    space.seed(0)
    actions, actors, legal = [space.sample()] * len(seats), dict[int, Actor](), list[Any]()

    def act(observations: Any) -> Any:
        legal[:] = masks() if masks else ()
        jobs, lengths = seats["job"].tolist(), seats["length"].tolist()
        for lane, observation in enumerate(split(observations)):
            if lengths[lane] == 0:
                actors[lane] = actor_of(agent, masks and functools.partial(legal.__getitem__, lane))
            if jobs[lane] != IDLE or masks:
                actions[lane] = actors[lane](observation)
        batch: Any = create_empty_array(space, len(seats))
        return concatenate(space, actions, batch)

    return act


def _seated_actor(agent: Any, task: EnvTask, job: int, jobs: int) -> Actor:
    """For one episode, in the row and the size of batch that it would have had side by side: torch rounds by those."""
    lane = job % _PLAIN_LANES
    act = _batch_actor(agent, task, width := min(_PLAIN_LANES, jobs - job + lane))
    return lambda observation: act([observation] * width)[lane]


def _batch_actor(agent: Any, task: EnvTask, width: int) -> Callable[[list[Any]], list[Any]]:
    """For so many episodes that start together."""
    observed, acted = task.spaces()
    acted, memory, starting = batch_space(acted, width), None, np.ones(width, np.bool_)

    def act(observations: list[Any]) -> list[Any]:
        nonlocal memory, starting
        try:
            batch = _stacked(observations, observed)
        except (ValueError, LookupError) as error:
            raise UsageError(f"{task.name} gave an observation that is not of its space {observed}: {error}") from None
        actions, memory = agent.predict(batch, state=memory, episode_start=starting, deterministic=True)
        starting = np.zeros(width, np.bool_)
        return list(iterate(acted, actions))

    return act


def _play_on_copies(agent: Any, task: EnvTask, episodes: Episodes) -> list[Ending] | None:
    """None if the env turns out to carry anything from one episode to the next, or to use the global generators."""

    def play_all() -> list[Ending]:
        chunks = _chunks(episodes.each, _PLAIN_LANES) if lanes.envs else []
        return [each for jobs in chunks for each in _play_side_by_side(agent, lanes.envs, task, episodes, jobs)]

    with independent_copies(task, min(episodes.each, _PLAIN_LANES)) as lanes:
        generators, endings = turns.callers_states(), play_all()
        if generators and turns.callers_have_moved_from(generators):
            # By a rare draw of the env's, or by another thread.
            with turns.take():
                seed_all(0)
                task.draws.seen = task.draws.seen or play_all() != endings
    return endings if lanes.were_independent and not task.draws.seen else None


def _play_side_by_side(agent: Any, envs: list[Env], task: EnvTask, episodes: Episodes, jobs: range) -> list[Ending]:
    """A lane that has finished keeps its last observation in the batch, so that the others' sums round as ever."""
    live = {
        lane: Arena(env, task.name).episode(episodes.seed(job), episodes.options(job))
        for lane, (env, job) in enumerate(zip(envs, jobs, strict=False))
    }
    observations, endings = [next(episode) for episode in live.values()], {}
    act = _batch_actor(agent, task, len(jobs))
    while live:
        for lane, action in enumerate(act(observations)):
            if lane in live:
                answer = live[lane].send(action)
                if type(answer) is Ending:
                    endings[lane] = answer
                    del live[lane]
                else:
                    observations[lane] = answer
    return [endings[lane] for lane in range(len(jobs))]


def _stacked(observations: list[Any], space: Any) -> Any:
    """Unlike Gymnasium's `concatenate`, this neither broadcasts nor casts."""
    if isinstance(space, spaces.Dict):
        return {key: _stacked([each[key] for each in observations], part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_stacked([each[index] for each in observations], part) for index, part in enumerate(space))
    batch = np.array(observations)
    if batch.shape[1:] != space.shape:
        raise ValueError(f"it has shape {batch.shape[1:]}")
    return batch


def _play_on_kernel(agent: Any, env: KernelEnv, task: EnvTask, episodes: Episodes, jobs: range) -> list[Ending]:
    """One episode in each lane of a vector env. What a lane does after its episode is ignored."""
    limit = episodes.step_limit or time_limit(task.env)
    lanes = KernelVectorEnv(env, len(jobs), limit)
    seeds: Any = [episodes.seed(job) for job in jobs]
    observations, _ = lanes.reset(seed=seeds)
    for lane, job in enumerate(jobs if episodes.starts else ()):
        options = {**(episodes.options(job) or {}), "reset_mask": np.arange(len(jobs)) == lane}
        observations, _ = lanes.reset(seed=seeds, options=options)

    totals, lengths = np.zeros(len(jobs)), np.zeros(len(jobs), np.int64)
    live, failed, memory = np.ones(len(jobs), np.bool_), np.zeros(len(jobs), np.bool_), None
    for step in range(1, (limit or ENDLESS) + 1):
        starting = np.full(len(jobs), step == 1)
        actions, memory = agent.predict(observations, state=memory, episode_start=starting, deterministic=True)
        observations, rewards, terminated, truncated, _ = lanes.step(actions)
        np.add(totals, rewards, out=totals, where=live)
        if not math.isfinite(totals.sum()):
            raise not_finite(task.name, "reward", step, seeds[np.argmin(np.isfinite(totals))])
        lengths += live
        failed |= live & terminated
        live &= ~(terminated | truncated)
        if not live.any():
            return list(map(Ending, totals.tolist(), lengths.tolist(), failed.tolist(), strict=True))
    raise endless(task.name, seeds[np.argmax(live)])
