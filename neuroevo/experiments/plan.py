"""From an experiment to its jobs, refusing beforehand whatever could not run."""

import contextlib
import functools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neuroevo.agents.agent import Agent
from neuroevo.agents.budget import Budget
from neuroevo.agents.catalogue import AGENTS
from neuroevo.agents.identity import as_json
from neuroevo.catalogue import agent_class
from neuroevo.errors import UsageError
from neuroevo.experiments.experiment import AgentEntry, EnvEntry, Experiment, agents_on
from neuroevo.experiments.records import Definition
from neuroevo.tasks.blueprints import Blueprint
from neuroevo.tasks.probing import Seeding, probe_seeding, shared_history
from neuroevo.tasks.statistics import keeps_statistics
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.vector_task import task_for
from neuroevo.tasks.wrappers import kernel_env

_GRACE_SECONDS = 30

log = logging.getLogger("neuroevo")


@dataclass(frozen=True)
class Job:
    """One run. It pickles, and needs no file and no registration in the process that runs it.

    Attributes:
        agent: A baseline's name, so that only the workers that run one import torch; else a class.
        hang_seconds: How long it may go without finishing a generation. None for no limit.
        checkpoint: The file in which it keeps its progress, and from which it goes on.
    """

    definition: Definition
    seed: int
    env: Blueprint
    agent: str | type[Agent]
    seeding: Seeding
    compile: bool | None
    has_kernel: bool
    hang_seconds: float | None = None
    checkpoint: Path | None = None

    @property
    def name(self) -> str:
        return f"{self.definition.agent} on {self.definition.env} with seed {self.seed}"

    def task(self) -> EnvTask:
        return task_for(functools.partial(self.env.build, set()))


def plan(experiment: Experiment) -> list[Job]:
    """The jobs, seed by seed, so that a stopped experiment has as many runs of each agent."""
    jobs = []
    for env in experiment.env:
        with contextlib.closing(task_for(env.id, env.args)) as task:
            jobs += _jobs_on(experiment, env, task)
    if not jobs:
        raise UsageError("this experiment has no runs: no agent's envs name any of its envs")
    return sorted(jobs, key=lambda job: job.seed)


def _jobs_on(experiment: Experiment, env: EnvEntry, task: EnvTask) -> list[Job]:
    if not task.has_maker:
        raise uncopyable(task)
    agents, seeding = agents_on(experiment, env), probe_seeding(task)
    _check_is_fair(task, seeding)
    until_solved, jobs = _is_until_solved(experiment, task, agents), []
    has_kernel, masks = kernel_env(task.env) is not None, _is_masked(task, agents)
    for agent in agents:
        try:
            definition = _define(experiment, env, task, agent, until_solved, masks)
        except UsageError as error:
            raise UsageError(f"{agent.label} on {env.label}: {error}") from None
        runner = AGENTS.get(agent.name, agent.name)
        hang_seconds = experiment.hang_seconds or _far_past(definition.budget)
        jobs += [
            Job(definition, seed, task.blueprint(), runner, seeding, experiment.compile, has_kernel, hang_seconds)
            for seed in experiment.seed_range[: agent.max_seeds]
        ]
    return jobs


def _far_past(budget: Budget) -> float | None:
    return 2 * budget.amount + _GRACE_SECONDS if budget.unit == "seconds" else None


def _check_is_fair(task: EnvTask, seeding: Seeding) -> None:
    if keeps_statistics(task):
        raise UsageError(
            f"a wrapper of {task.name} keeps statistics of its own, so agents would be scored on different envs. "
            "Leave it out: agents normalise their observations themselves"
        )
    if not seeding.repeats and (name := shared_history(task)):
        raise UsageError(
            f"{task.name}'s episodes depend on the ones before, and all its copies share {name}, so agents would be "
            "scored on different episodes. Draw each episode from self.np_random, or keep that on the env itself"
        )


def uncopyable(task: EnvTask) -> UsageError:
    return UsageError(
        f"each run needs an env of its own, and this {task.name} cannot be rebuilt from an id. "
        "Give a function that makes a new one"
    )


def _is_until_solved(experiment: Experiment, task: EnvTask, agents: list[AgentEntry]) -> bool:
    baselines = [agent.name for agent in agents if agent.name not in AGENTS]
    if experiment.imported:
        baselines.append("imported runs")
    if experiment.until_solved is None:
        return bool(task.declared("stop_when_solved", False)) and not baselines
    if experiment.until_solved and baselines:
        raise UsageError(
            f"until_solved is for evolved agents, not {baselines[0]}. Without it, the report still "
            "gives the cost of the first policy on each curve that passes the success tests"
        )
    return experiment.until_solved


def _is_masked(task: EnvTask, agents: list[AgentEntry]) -> bool:
    """Action masks make a task easier, so all agents get them or none does."""
    defaults = {each.label: agent_class(each.name).default_settings() for each in agents}
    unable = [each.label for each in agents if "masks" not in defaults[each.label]]
    asked = {each.label: each.settings.get("masks", defaults[each.label].get("masks") or None) for each in agents}
    wanting, without = ([label for label in asked if asked[label] is wish] for wish in (True, False))
    if wanting and (without or unable):
        raise UsageError(
            f"action masks must apply to all agents or to none, but {wanting[0]} has them, "
            f"and {(without + unable)[0]} {'does not' if without else 'cannot'}"
        )
    if unable and not without and task.has_masks():
        log.warning("No agent gets %s's action masks, because %s cannot take them.", task.name, unable[0])
    return bool(wanting) or (task.has_masks() and not without and not unable)


def _define(
    experiment: Experiment,
    env: EnvEntry,
    task: EnvTask,
    entry: AgentEntry,
    until_solved: bool,
    masks: bool,
) -> Definition:
    budget, settings = entry.budget() or experiment.budget(), dict(entry.settings)
    assert budget is not None
    shared = ("seed", "env_args", "max_episode_steps", "stop_when_solved", "compile")
    for name in (*shared, "threads", "cluster", "evaluator"):
        if name in settings:
            raise UsageError(f"{name} cannot be set for one agent: all runs of an experiment get it alike")
    if "init" in settings:
        raise UsageError("init cannot be used in a comparison: the budget would leave out what that policy cost")
    if entry.name in AGENTS:
        settings["stop_when_solved"] = until_solved
    make: Any = agent_class(entry.name)
    if "masks" in make.default_settings():
        settings["masks"] = masks
    agent = make(task, seed=0, compile=experiment.compile or False, **settings)
    agent.check_can_learn(budget)
    return Definition(
        env=str(env.label),
        agent=str(entry.label),
        env_id=env.id if isinstance(env.id, str) else task.id,
        env_args=as_json(env.args),
        agent_name=entry.name,
        settings=as_json(agent.settings),
        budget=budget,
        episodes=experiment.episodes,
        points=experiment.points,
        until_solved=until_solved,
        given=list(entry.settings),
    )
