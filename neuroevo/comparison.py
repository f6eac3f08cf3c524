"""Running a comparison, from plan to report."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo.agents.learner import wants_progress_bar
from neuroevo.errors import UsageError, whole_number
from neuroevo.experiments.arguments import experiment_of
from neuroevo.experiments.imported import import_runs
from neuroevo.experiments.locks import turn_in
from neuroevo.experiments.plan import Job, plan
from neuroevo.experiments.records import Failure, Run
from neuroevo.experiments.references import score_references
from neuroevo.experiments.store import Key, Store, key_of
from neuroevo.reports.clips import check_can_be_filmed, clips
from neuroevo.workers import available_cores, physical_cores

if TYPE_CHECKING:
    from neuroevo.reports.terminal import Comparison


def compare(
    env: Any,
    agents: Sequence[str | Mapping[str, Any]] | str | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    env_args: Mapping[str, Any] | None = None,
    references: Any = None,
    imported: Any = None,
    progress_bar: bool | None = None,
    command: str | None = None,
    **options: Any,
) -> "Comparison":
    """Train each agent with several seeds under one budget, and score all on the same unseen episodes.

    Args:
        env: An id, a function that makes an env, an env that its id rebuilds, a list of those, or a TOML file.
        agents: Names, or dictionaries with the keys of an `[[agent]]` table.
        out: A folder for the runs and the report. Runs that it already holds are not repeated, and unfinished
            evolved ones go on. With `first_seed`, other processes may use it for other seeds.
        jobs: Worker processes. By default, one for each core.
        cluster: The address of a Dask scheduler to run on instead.
        references: Finished policies to show as lines: a list, or a dictionary by label. Each is anything with
            `predict`, a saved agent's path, the name of one that the env has built in, "ppo:model.zip" (a pickle,
            so only one that you trust), or a dictionary with the keys of a `[[reference]]` table.
        imported: CSV files of other libraries' runs, with the columns agent, seed, timesteps, seconds and score.
        command: For the report: what repeats this. By default, its `experiment.toml` does.
        **options: The keys of an experiment file: `seeds`, one of `timesteps`, `evaluations` and
            `seconds`, `episodes` and so on. They override a file's. `max_episode_steps` is the envs' time limit.
    """
    experiment = experiment_of(env, agents, env_args, references, imported, options)
    planned = plan(experiment)
    workers = _worker_count(jobs, cluster, planned)
    # Before any training, so that a bad file costs nothing.
    if experiment.video:
        check_can_be_filmed(planned)
    outside_runs, lines = import_runs(experiment, planned), score_references(experiment, planned)
    store = None if out is None else Store(Path(out), is_shared=options.get("first_seed") is not None)
    with contextlib.ExitStack() as locks:
        planned, done = (planned, {}) if store is None else locks.enter_context(store.opened(planned))
        failures = _run(planned, done, store, workers, cluster, wants_progress_bar(progress_bar))

        # SciPy, matplotlib and Jinja are slow to import, and neither workers nor `train` need them.
        from neuroevo.reports.terminal import Comparison

        order = {key: rank for rank, key in enumerate(dict.fromkeys(key_of(job)[:2] for job in planned))}
        runs = [done[key] for key in sorted(done, key=lambda key: (order[key[:2]], key[2]))]
        command = command or "neuroevo compare experiment.toml --out again"
        comparison = Comparison(experiment, runs + outside_runs, failures, command, lines)
        if store is None:
            return comparison
        locks.enter_context(turn_in(store.folder))
        if any(seed not in experiment.seed_range for seed in store.seeds()):
            return dataclasses.replace(comparison, is_partial=True)

        from neuroevo.reports.report import write_report

        write_report(comparison, store.folder, clips(runs, planned, store) if experiment.video else None)
        return comparison


def _worker_count(jobs: int | None, cluster: str | None, planned: list[Job]) -> int:
    if jobs is not None and cluster is not None:
        raise UsageError("give jobs or a cluster, not both: a cluster's workers set how many run at once")
    is_timed = any(job.definition.budget.unit == "seconds" for job in planned)
    cores = physical_cores() if is_timed else available_cores()
    count = cores if jobs is None else whole_number("jobs", jobs, most=4096)
    if count > cores and is_timed:
        raise UsageError(f"a budget in seconds needs a core for each run: jobs can be 1 to {cores} here, not {count}")
    return count


def _run(
    planned: list[Job], done: dict[Key, Run], store: Store | None, workers: int, cluster: str | None, show: bool
) -> list[Failure]:
    """Run what is not yet in `done`, adding each run to it and to the store as it finishes."""
    from neuroevo.agents.progress_bar import progress_display
    from neuroevo.experiments.workers import on_cluster, on_processes

    waiting = [job for job in planned if key_of(job) not in done]
    failures: list[Failure] = []
    if not waiting:
        return failures
    outcomes = on_processes(waiting, workers) if cluster is None else on_cluster(waiting, cluster)
    display = progress_display(disable=not show)
    with display, contextlib.closing(outcomes), warnings.catch_warnings():
        # joblib takes a worker's import of torch for a leak, and replaces the worker. No run is harmed.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")
        bar = display.add_task(f"{len(done)} of {len(planned)} runs", total=len(planned), completed=len(done))
        display.advance(bar, 0)  # Else the time left is reckoned from the first run's end, and is wild at first.
        for outcome in outcomes:
            if isinstance(outcome, Failure):
                failures.append(outcome)
            else:
                done[key_of(outcome[0])] = outcome[0]
                if store is not None:
                    store.add(*outcome)
            description = f"{len(done)} of {len(planned)} runs" + f", {len(failures)} failed" * bool(failures)
            display.update(bar, advance=1, description=description)
            if show and not display.console.is_terminal:
                left = display.tasks[bar].time_remaining
                display.console.print(description + (f", {timedelta(seconds=left)} left" if left else ""))
    return failures
