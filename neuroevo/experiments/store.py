"""An experiment's folder. Each finished run is one file, so that none is lost or repeated."""

import contextlib
import dataclasses
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from neuroevo.disk import exclusive, replacing
from neuroevo.errors import UsageError
from neuroevo.experiments.plan import Job
from neuroevo.experiments.records import Definition, Run

FORMAT_VERSION = 1

_OUR_NAMES = (
    "runs",
    "figures",
    "experiment.toml",
    "report.html",
    "results.csv",
    "curves.csv",
    "summary.csv",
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
    def __init__(self, folder: Path) -> None:
        self.folder, self._runs = folder, folder / "runs"
        self._marker = self._runs / ".experiment"

    @property
    def is_in_use(self) -> bool:
        """Whether an experiment has been started here."""
        return self._marker.exists()

    @contextlib.contextmanager
    def opened(self, jobs: list[Job]) -> Iterator[dict[Key, Run]]:
        """Lock the folder, and give the runs that are already done. Refuses one that holds anything else."""
        if not self.is_in_use and self.folder.exists():
            ours = (self.folder / name for name in _OUR_NAMES)
            taken = [path.name for path in ours if path.exists() and not _is_empty_folder(path)]
            if taken or not self.folder.is_dir():
                what = f"holds {taken[0]}, from something else" if taken else "is not a folder"
                raise UsageError(f"{self.folder} {what}. Choose another output folder")
        with exclusive(self.folder):
            done = self._done(jobs)
            self._runs.mkdir(exist_ok=True)
            self._marker.touch()
            yield done

    def _done(self, jobs: list[Job]) -> dict[Key, Run]:
        planned = {key_of(job): job.definition for job in jobs}
        done = {key_of(run): run for run in map(_read, sorted(self._runs.glob("*/*/seed-*.json")))}
        for key, run in done.items():
            held = f"{self.folder} holds another run: {key[1]} on {key[0]} with seed {key[2]}"
            if key not in planned:
                raise UsageError(f"{held}, which this experiment lacks. Include it, or choose another output folder")
            if run.definition != planned[key]:
                raise UsageError(f"{held}, {_difference(run.definition, planned[key])}. Choose another output folder")
        return done

    def add(self, run: Run, agent_file: bytes) -> None:
        path = self._runs / slug(run.definition.env) / slug(run.definition.agent) / f"seed-{run.seed}.json"
        record = {"format_version": FORMAT_VERSION, "run": dataclasses.asdict(run)}
        # The record comes last: it is what marks the run as done.
        for target, contents in ((path.with_suffix(".npz"), agent_file), (path, json.dumps(record).encode())):
            with replacing(target) as file:
                file.write(contents)


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.iterdir())


def _read(path: Path) -> Run:
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] == FORMAT_VERSION:
            return msgspec.convert(record["run"], Run)
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is damaged ({error}). Delete it to have that run repeated") from None
    raise UsageError(f"{path} has format version {record['format_version']}: upgrade gym-neuroevo to read it")


def _difference(old: Definition, new: Definition) -> str:
    def flat(definition: Definition) -> dict[str, Any]:
        values = vars(definition) | definition.settings | definition.env_args
        return values | {"settings": None, "env_args": None, "episodes to score on": definition.episodes}

    before, after = flat(old), flat(new)
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    if changed == ["env_behaviour"]:
        return "when the env behaved differently"
    return "with " + "; ".join(
        f"{name} {before.get(name)}, not {after.get(name)}" for name in changed if name != "env_behaviour"
    )
