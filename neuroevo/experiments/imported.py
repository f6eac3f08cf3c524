"""Another library's runs, from a CSV file with a row for each run, or for each point of its curve."""

import dataclasses
import itertools
from collections import defaultdict
from pathlib import Path

from neuroevo import spreadsheet
from neuroevo.agents.budget import Budget
from neuroevo.errors import UsageError
from neuroevo.experiments.experiment import MAX_RUNS, EnvEntry, Experiment, ImportEntry, is_on, names_of_env
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Definition, Point, Run

COLUMNS = ("agent", "seed", "timesteps", "seconds", "score")
BUDGET_TOLERANCE = 0.1  # Other libraries finish their rollout, or log less often than they might.

_MOST = 10**15
_MOST_BYTES = 20_000_000

_Logged = tuple[Point, str]
"""A point, and its place in its file."""


def import_runs(experiment: Experiment, jobs: list[Job]) -> list[Run]:
    """By agent as the files have them, and then by seed: bootstrap intervals depend on the order of the runs."""
    ours = {job.definition.env: job.definition for job in reversed(jobs)}
    logs: dict[tuple[str, str], dict[int, list[_Logged]]] = defaultdict(lambda: defaultdict(list))
    sources: dict[tuple[str, str, int], Path] = {}
    for entry in experiment.imported:
        path, envs = Path(entry.file), [env for env in experiment.env if is_on(entry, env) and env.label in ours]
        for row in _rows(entry):
            env, agent = _env_of(row, envs), f"{row.text('agent')} (imported)"
            seed = int(row.number("seed", 0, _MOST, whole=True))
            if sources.setdefault((env, agent, seed), path) != path:
                raise UsageError(f"{row.place}: {sources[env, agent, seed]} has a run of this agent and seed too")
            logs[env, agent][seed].append((_point(row), row.place))
    if len(sources) > MAX_RUNS:
        raise UsageError(f"there are {len(sources):,} runs to import, and the limit is {MAX_RUNS:,}")
    if taken := logs.keys() & {(job.definition.env, job.definition.agent) for job in jobs}:
        raise UsageError(f"two agents are both called {min(taken)[1]!r}: give one another label")

    runs = []
    for (env, agent), seeds in logs.items():
        definition = _definition(ours[env], agent, experiment.budget() or ours[env].budget)
        for seed in sorted(seeds):
            curve = _within(definition.budget, _in_order(seeds[seed]))
            runs.append(Run(definition=definition, seed=seed, curve=curve, source=sources[env, agent, seed].name))
    return runs


def _rows(entry: ImportEntry) -> list[spreadsheet.Row]:
    path = Path(entry.file)
    if path.is_file() and path.stat().st_size > _MOST_BYTES:
        raise UsageError(f"{path} is larger than {_MOST_BYTES // 10**6} MB, which is the limit. Keep fewer points")
    rows = spreadsheet.read_rows(path, COLUMNS)
    if not rows:
        raise UsageError(f"{path} has headings, and no runs")
    return rows


def _env_of(row: spreadsheet.Row, envs: list[EnvEntry]) -> str:
    name = row.cells.get("env")
    found = [env for env in envs if env.label == name] or [env for env in envs if not name or name in names_of_env(env)]
    if len(found) != 1:
        problem = (
            f"its env, {name!r}, is not one of this experiment's" if name else "it does not say which env it is for"
        )
        labels = ", ".join(str(env.label) for env in envs)
        raise UsageError(f"{row.place}: {problem}. In a column named env, write one of: {labels}")
    return str(found[0].label)


def _point(row: spreadsheet.Row) -> Point:
    return Point(
        generation=0,
        evaluations=0,
        timesteps=int(row.number("timesteps", 0, _MOST, whole=True)),
        seconds=row.number("seconds", 0, _MOST),
        score=row.number("score", -_MOST, _MOST),
    )


def _definition(ours: Definition, label: str, budget: Budget) -> Definition:
    return dataclasses.replace(
        ours, agent=label, agent_name="imported", settings={}, budget=budget, given=None, newer_defaults={}
    )


def _in_order(log: list[_Logged]) -> list[Point]:
    log = sorted(log, key=lambda each: each[0].timesteps)
    for (before, other_place), (point, place) in itertools.pairwise(log):
        if point.timesteps == before.timesteps or point.seconds < before.seconds:
            problem = "the same timesteps" if point.timesteps == before.timesteps else "more timesteps in fewer seconds"
            raise UsageError(
                f"{place} has the same agent and seed as {other_place.rpartition(', ')[2]}, and {problem}. "
                "A run's rows are points of one curve, each counted from its start"
            )
    return [point for point, _ in log]


def is_near(budget: Budget, point: Point) -> bool:
    return bool(abs(getattr(point, budget.unit) - budget.amount) <= BUDGET_TOLERANCE * budget.amount)


def _within(budget: Budget, curve: list[Point]) -> list[Point]:
    """Up to the last point within the budget. One more if that is the only one near it, or the only one at all."""
    count = sum(getattr(point, budget.unit) <= budget.amount for point in curve)
    if count == 0 or (count < len(curve) and is_near(budget, curve[count]) and not is_near(budget, curve[count - 1])):
        count += 1
    return curve[:count]
