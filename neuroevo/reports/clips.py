"""A report's videos: each env's best run, playing."""

import contextlib
from typing import NamedTuple

from neuroevo.catalogue import load
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Run
from neuroevo.experiments.store import Store, key_of
from neuroevo.reports.viewing import check_can_be_watched, clip_of


class Clip(NamedTuple):
    run: Run
    source: str


def check_can_be_filmed(jobs: list[Job]) -> None:
    for job in {job.definition.env: job for job in jobs}.values():
        with contextlib.closing(job.task()) as task:
            check_can_be_watched(task)


def clips(runs: list[Run], jobs: list[Job], store: Store) -> dict[str, Clip]:
    """By the env's label."""
    planned, found = {key_of(job): job for job in jobs}, {}
    best = {run.definition.env: run for run in sorted(runs, key=lambda run: run.final.score)}
    for env, run in best.items():
        with contextlib.closing(planned[key_of(run)].task()) as task:
            found[env] = Clip(run, clip_of(load(store.agent_file(run)), task))
    return found
