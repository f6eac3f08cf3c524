"""An experiment's folder. Each finished run is one file, so that none is lost or repeated."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import math
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from neuroevo.catalogue import BASELINES, load
from neuroevo.disk import replacing
from neuroevo.errors import UsageError
from neuroevo.experiments.defaults import former_defaults, is_of_former_algorithm, with_kept_settings
from neuroevo.experiments.job import machine, returns_of
from neuroevo.experiments.locks import claiming
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Run

FORMAT_VERSION = 2

_STANDARD_ERRORS = 5  # Where a score cannot be had again exactly. Chance passes this in 1 of a million runs.

_OUR_NAMES = (
    "runs",
    "figures",
    "experiment.toml",
    "report.html",
    "results.csv",
    "curves.csv",
    "summary.csv",
    "references.csv",
    "agent.npz",
)

Key = tuple[str, str, int]


def key_of(run: Run | Job) -> Key:
    return run.definition.env, run.definition.agent, run.seed


def slug(label: str) -> str:
    """A safe file name that no other label shares, even where letter case does not count."""
    readable = re.sub(r"[^a-z0-9]+", "-", label.lower()).strip("-")[:60]
    return label if readable == label else f"{readable}-{hashlib.sha256(label.encode()).hexdigest()[:6]}".lstrip("-")


class Store:
    """Attributes:
    is_shared: Whether runs of other seeds may be in the folder, as when each task of a job array has its own range.
    """

    def __init__(self, folder: Path, is_shared: bool = False) -> None:
        self.folder, self.is_shared, self._runs = folder, is_shared, folder / "runs"
        self._marker = self._runs / ".experiment"

    @property
    def is_in_use(self) -> bool:
        """Whether an experiment has been started here."""
        return self._marker.exists()

    def seeds(self) -> set[int]:
        """Of the runs that are recorded by now, whichever process ran them."""
        return {int(path.stem.removeprefix("seed-")) for path in self._records()}

    def _records(self) -> list[Path]:
        return sorted(path for path in self._runs.glob("*/*/seed-*.json") if re.fullmatch(r"seed-\d+", path.stem))

    @contextlib.contextmanager
    def opened(self, jobs: list[Job]) -> Iterator[tuple[list[Job], dict[Key, Run]]]:
        """Claim the jobs' seeds. Give the jobs, with the folder's settings and checkpoints, and the runs that are done.

        Refuses a folder that holds anything else.
        """
        ours = (self.folder / name for name in _OUR_NAMES)
        taken = [path.name for path in ours if path.exists() and not _is_empty_folder(path)]
        # The marker is looked for last, since another process may be starting here too.
        if (taken or self.folder.is_file()) and not self.is_in_use:
            what = f"holds {taken[0]}, from something else" if taken else "is not a folder"
            raise UsageError(f"{self.folder} {what}. Choose another output folder")
        self._runs.mkdir(parents=True, exist_ok=True)
        self._marker.touch()
        seeds = range(min(job.seed for job in jobs), max(job.seed for job in jobs) + 1)
        with claiming(self.folder, seeds):
            records = {path: _read(path) for path in self._records()}
            jobs = with_kept_settings(jobs, records.values(), self.folder / "experiment.toml")
            done = self._done(jobs, records, seeds)
            for run in done.values():  # A kill may have come just after its record.
                self._remove_checkpoints(run)
            yield [job if key_of(job) in done else self._with_checkpoint(job) for job in jobs], done

    def _done(self, jobs: list[Job], records: dict[Path, Run], seeds: range) -> dict[Key, Run]:
        planned, definitions = {key_of(job): job for job in jobs}, {key_of(job)[:2]: job.definition for job in jobs}
        unfinished = {key[:2] for key in planned.keys() - set(map(key_of, records.values()))}
        for run in records.values():
            if (definition := definitions.get(key_of(run)[:2])) is None:
                raise self._refusal(run, "which this experiment lacks. Include it, or choose")
            if run.seed not in seeds and not self.is_shared:
                advice = "Include it, give --first-seed to run only a part, or choose"
                raise self._refusal(run, f"which this experiment lacks. {advice}")
            if key_of(run)[:2] in unfinished and is_of_former_algorithm(run.definition):
                raise self._refusal(run, "by an earlier form of that algorithm, so no runs can be added. Choose")
            defaults = former_defaults(definition.agent_name)
            if difference := run.definition.identity(run.seed).difference(definition.identity(run.seed), defaults):
                raise self._refusal(run, f"with {difference}. Choose")
        records = {path: run for path, run in records.items() if key_of(run) in planned}
        for _, group in itertools.groupby(records.items(), lambda record: record[1].definition.env):
            self._check_scores(list(group), planned)
        return {key_of(run): _as_planned(run, planned[key_of(run)]) for run in records.values()}

    def _check_scores(self, records: list[tuple[Path, Run]], planned: dict[Key, Job]) -> None:
        """A run on one env counts only if its agent still gets its score. Any edit to the env might matter."""
        with contextlib.closing(planned[key_of(records[0][1])].task()) as task:
            for path, run in records:
                job = planned[key_of(run)]
                try:
                    policy = load(path.with_suffix(".npz")).policy
                except UsageError as error:
                    raise UsageError(f"{error}. Delete {path} to have that run repeated") from None
                try:
                    returns = returns_of(policy, task, job)
                except UsageError as error:
                    raise self._refusal(run, f"when the env behaved differently: {error}. Choose") from None
                if not _agrees(returns, run, job):
                    scores = f"its agent scored {run.final.score:.6g} then, and {returns.mean():.6g} now"
                    raise self._refusal(run, f"when the env behaved differently: {scores}. Choose")

    def _refusal(self, run: Run, reason: str) -> UsageError:
        env, agent, seed = key_of(run)
        return UsageError(
            f"{self.folder} holds another run: {agent} on {env} with seed {seed}, {reason} another output folder"
        )

    def add(self, run: Run, agent_file: bytes) -> None:
        path = self._path(run, ".json")
        record = {"format_version": FORMAT_VERSION, "run": dataclasses.asdict(run)}
        # The record comes last: it is what marks the run as done.
        for target, contents in ((path.with_suffix(".npz"), agent_file), (path, json.dumps(record).encode())):
            with replacing(target) as file:
                file.write(contents)
        self._remove_checkpoints(run)

    def agent_file(self, run: Run) -> Path:
        return self._path(run, ".npz")

    def _path(self, run: Run | Job, suffix: str) -> Path:
        return self._runs / slug(run.definition.env) / slug(run.definition.agent) / f"seed-{run.seed}{suffix}"

    def _with_checkpoint(self, job: Job) -> Job:
        """Each definition has a file of its own, so that a mistyped budget neither takes nor spoils another's."""
        if job.definition.agent_name in BASELINES:
            return job
        identity = json.dumps(dataclasses.asdict(job.definition.identity(job.seed)), sort_keys=True)
        folder = self._path(job, ".checkpoint").absolute()
        folder.parent.mkdir(parents=True, exist_ok=True)  # By which a worker knows that it shares this disk.
        return dataclasses.replace(job, checkpoint=folder / hashlib.sha256(identity.encode()).hexdigest()[:16])

    def _remove_checkpoints(self, run: Run) -> None:
        shutil.rmtree(self._path(run, ".checkpoint"), ignore_errors=True)


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _as_planned(run: Run, job: Job) -> Run:
    """With any settings that were added since. In a version 1 run, only an env's own kernel was compiled."""
    compiled = job.has_kernel if run.compiled is None else run.compiled
    return dataclasses.replace(run, definition=job.definition, compiled=compiled)


def _agrees(returns: NDArray[np.float64], run: Run, job: Job) -> bool:
    """Exactly, unless the env does not repeat, or other hardware or libraries may have rounded otherwise."""
    if math.isclose(returns.mean(), run.final.score, rel_tol=1e-9, abs_tol=1e-12):
        return True
    is_alike = all(machine().get(name) == value for name, value in run.machine.items() if name != "gym-neuroevo")
    if is_alike and run.repeats and job.seeding.repeats:
        return False
    if len(returns) == 1 and not job.seeding.repeats:
        return True  # One episode says nothing of the noise.
    error = math.hypot(returns.std(), run.deviation or returns.std()) / math.sqrt(max(1, len(returns) - 1))
    return bool(abs(returns.mean() - run.final.score) <= _STANDARD_ERRORS * error + 1e-4 * abs(run.final.score))


def _read(path: Path) -> Run:
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] == 1:
            record["run"]["repeats"] = record["run"]["definition"]["env_behaviour"] is not None
        if record["format_version"] in (1, FORMAT_VERSION):
            return msgspec.convert(record["run"], Run)
    except (msgspec.ValidationError, ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is damaged ({error}). Delete it to have that run repeated") from None
    raise UsageError(f"{path} has format version {record['format_version']}: upgrade gym-neuroevo to read it")
