"""From an experiment to its jobs, refusing beforehand whatever could not run."""

import copy
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from neuroevo.agents.agent import Agent
from neuroevo.agents.catalogue import AGENTS, agent_class
from neuroevo.errors import UsageError
from neuroevo.evaluation.envs import EnvSource
from neuroevo.evaluation.episodes import FIRST_TRAINING_SEED
from neuroevo.evaluation.wrappers import Env, layers_of, time_limit
from neuroevo.experiments.experiment import AgentEntry, EnvEntry, Experiment, agents_on
from neuroevo.experiments.records import Definition
from neuroevo.settings import plain

_PROBE_STEPS = 200


@dataclass(frozen=True)
class Job:
    """One run. It pickles, and needs no file and no registration in the process that runs it.

    Attributes:
        agent: A baseline's name, so that only the workers that run one import torch; else a class.
        starts_alike: Whether different seeds gave the env's probe the same episode.
    """

    definition: Definition
    seed: int
    make_env: Callable[[], Env]
    agent: str | type[Agent]
    starts_alike: bool


def plan(experiment: Experiment) -> list[Job]:
    """The jobs, seed by seed, so that a stopped experiment has as many runs of each agent."""
    jobs = []
    for env in experiment.env:
        source, agents = _source_of(env), agents_on(experiment, env)
        until_solved = _is_until_solved(experiment, source, agents)
        first, again, other = (_behaviour(source.env, FIRST_TRAINING_SEED + offset) for offset in (0, 0, 1))
        for agent in agents:
            try:
                definition = _define(experiment, env, source, agent, until_solved, first if first == again else None)
            except UsageError as error:
                raise UsageError(f"{agent.label} on {env.label}: {error}") from None
            assert source.factory is not None
            seeds = range(experiment.first_seed, experiment.first_seed + experiment.seeds)[: agent.max_seeds]
            runner = AGENTS.get(agent.name, agent.name)
            jobs += [Job(definition, seed, source.factory, runner, first == other) for seed in seeds]
        source.env.close()
    if not jobs:
        raise UsageError("this experiment has no runs: no agent's envs name any of its envs")
    return sorted(jobs, key=lambda job: job.seed)


def _source_of(entry: EnvEntry) -> EnvSource:
    source = EnvSource(entry.id, entry.args)
    if source.factory is None:
        raise uncopyable(source)
    for layer in layers_of(source.env):
        if isinstance(layer, gym.wrappers.NormalizeObservation | gym.wrappers.NormalizeReward):
            raise UsageError(
                f"{type(layer).__name__} keeps statistics of its own, so agents would be scored on different envs. "
                "Leave it out: agents normalise their observations themselves"
            )
    return source


def uncopyable(source: EnvSource) -> UsageError:
    return UsageError(
        f"each run needs an env of its own, and this {source.name} cannot be rebuilt from an id. "
        "Give a function that makes a new one"
    )


def _is_until_solved(experiment: Experiment, source: EnvSource, agents: list[AgentEntry]) -> bool:
    baselines = [agent.name for agent in agents if agent.name not in AGENTS]
    if experiment.until_solved is None:
        return bool(source.declared("stop_when_solved", False)) and not baselines
    if experiment.until_solved and baselines:
        raise UsageError(
            f"until_solved is for evolved agents, not {baselines[0]}. Without it, the report still "
            "gives the cost of the first policy on each curve that passes the success tests"
        )
    return experiment.until_solved


def _define(
    experiment: Experiment,
    env: EnvEntry,
    source: EnvSource,
    entry: AgentEntry,
    until_solved: bool,
    behaviour: str | None,
) -> Definition:
    budget, settings = entry.budget() or experiment.budget(), dict(entry.settings)
    assert budget is not None
    for name in ("seed", "threads", "env_args", "max_episode_steps", "stop_when_solved"):
        if name in settings:
            raise UsageError(f"{name} cannot be set for one agent: all runs of an experiment get it alike")
    if entry.name in AGENTS:
        settings["stop_when_solved"] = until_solved
    make: Any = agent_class(entry.name)
    agent = make(source, seed=0, **settings)
    agent.check_can_learn(budget)
    return Definition(
        env=str(env.label),
        agent=str(entry.label),
        env_id=env.id if isinstance(env.id, str) else source.id,
        env_args=_as_json(env.args),
        env_behaviour=behaviour,
        agent_name=entry.name,
        settings=_as_json(agent.settings),
        budget=budget,
        episodes=experiment.episodes,
        points=experiment.points,
        until_solved=until_solved,
    )


def _as_json(values: dict[str, Any]) -> Any:
    """As the values will read when they come back from a file."""
    return json.loads(json.dumps(plain(values), default=repr))


def _behaviour(env: Env, seed: int) -> str:
    """A digest of some steps under fixed actions. It shows only edits to the env that they reach."""
    actions = copy.deepcopy(env.action_space)
    actions.seed(0)
    digest = hashlib.sha256(repr((time_limit(env), env.action_space)).encode())
    observation, reward = env.reset(seed=seed)[0], 0.0
    for _ in range(_PROBE_STEPS):
        numbers = np.append(np.asarray(gym.spaces.flatten(env.observation_space, observation)), reward)
        digest.update(numbers.astype(np.float32).tobytes())
        observation, step_reward, terminated, truncated, _ = env.step(actions.sample())
        reward = float(step_reward)
        if terminated or truncated:
            seed += 2  # Probes of neighbouring seeds must not meet.
            observation = env.reset(seed=seed)[0]
    return digest.hexdigest()[:16]
