"""An unfinished evolved run on disk: its agent, and the policies kept for its curve, in one file."""

import io
import logging
import math
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neuroevo.agents.files import read_saved, restored
from neuroevo.agents.identity import Identity
from neuroevo.agents.learner import Learner
from neuroevo.agents.status import Status
from neuroevo.disk import replacing
from neuroevo.errors import UsageError
from neuroevo.experiments.plan import Job
from neuroevo.experiments.recorder import Recorder
from neuroevo.networks.layout import Network
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.edits import checksum

FORMAT_VERSION = 1
EVERY_SECONDS = 5.0
_WORK_PER_SAVE = 100  # A large state or a slow disk is saved less often, so that saving takes 1% of the time.

log = logging.getLogger("neuroevo")


@dataclass(frozen=True, kw_only=True)
class _Contents:
    """Attributes:
    agent: Its `.npz` file.
    env_code, first_return: A digest of the env's methods, and the untrained policy's return on one episode.
    cpus: Those that it has trained on.
    """

    format_version: int
    agent: bytes
    kept: list[tuple[Status, Network, Scaling | None]]
    env_code: int
    first_return: float
    cpus: list[str]


class Checkpoints:
    """A callback, to follow the run's `recorder`, that saves the run to `job.checkpoint` if there is one.

    Attributes:
        agent: The one to train: the checkpoint's, or else the new one that was given.
    """

    leaves_env_alone = True

    def __init__(self, job: Job, agent: Learner, first_return: float, cpu: str) -> None:
        self._job, self._first_return, self._due = job, first_return, time.monotonic() + EVERY_SECONDS
        self._env_code = checksum(sorted(job.env.code().values()))
        self.agent, self.cpus = agent, [cpu]
        self.recorder = Recorder(agent, job.definition.budget, job.definition.points)
        # A cluster's worker may not share the disk.
        self._path = job.checkpoint if job.checkpoint and job.checkpoint.parent.parent.is_dir() else None
        if self._path and self._path.exists():
            try:
                self._resume(self._path)
            except UsageError as error:
                log.warning("%s starts again, and not from %s: %s.", job.name, self._path, error)

    def _resume(self, path: Path) -> None:
        job, new, contents = self._job, self.agent, _read(path)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "agent.npz").write_bytes(contents.agent)
            saved = read_saved(Path(folder, "agent.npz"))
        asked = Identity(new.name, new.seed, new.settings, new.recipe())
        if difference := saved.identity.difference(asked, new.default_settings()):
            raise UsageError(f"that is of another run, with {difference}")
        is_repeatable = job.seeding.repeats and contents.cpus[-1:] == self.cpus
        is_same_return = math.isclose(contents.first_return, self._first_return, rel_tol=1e-9)
        if contents.env_code != self._env_code or (is_repeatable and not is_same_return):
            raise UsageError("the env has been changed since")

        self.agent = type(new).from_saved(saved, new.task, threads=1)
        kept = [(status, Policy(network, self.agent.interface, scaling)) for status, network, scaling in contents.kept]
        self.recorder = Recorder(self.agent, job.definition.budget, job.definition.points, kept)
        self.cpus = [cpu for cpu in contents.cpus if cpu not in self.cpus] + self.cpus

    def __call__(self, _: Learner) -> None:
        if self._path is None or (started := time.monotonic()) < self._due:
            return
        contents = _Contents(
            format_version=FORMAT_VERSION,
            agent=file_of(self.recorder.last_within_budget),
            kept=[(status, policy.network, policy.scaling) for status, policy in self.recorder.kept],
            env_code=self._env_code,
            first_return=self._first_return,
            cpus=self.cpus,
        )
        with replacing(self._path) as file:
            file.write(msgspec.msgpack.encode(contents, enc_hook=_packed))
        self._due = time.monotonic() + max(EVERY_SECONDS, _WORK_PER_SAVE * (time.monotonic() - started))


def file_of(agent: Learner) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        agent.save(Path(folder, "agent.npz"))
        return Path(folder, "agent.npz").read_bytes()


def _packed(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    np.save(stream := io.BytesIO(), value, allow_pickle=False)
    return msgspec.msgpack.Ext(0, stream.getvalue())


def _read(path: Path) -> _Contents:
    try:
        data = msgspec.msgpack.decode(path.read_bytes(), ext_hook=lambda _, array: np.load(io.BytesIO(array)))
    except (msgspec.DecodeError, ValueError, EOFError) as error:
        raise UsageError(f"the file is damaged: {error}") from None
    contents = restored(data, _Contents)
    if contents.format_version != FORMAT_VERSION:
        raise UsageError(f"the file has format version {contents.format_version}")
    return contents
