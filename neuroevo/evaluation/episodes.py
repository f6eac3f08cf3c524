"""What an evaluator is asked to play, and what it answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Population
from neuroevo.networks.scaling import Moments, Scaling
from neuroevo.tasks.task import Task

TALLIED = 32
"""The observations of a call's first so many episodes go into the normalisation statistics."""

EVERYONE = 2**62
_WEIGHTS_IN_A_PART = 2**22

RESULT = np.dtype([("total", np.float64), ("length", np.int64), ("terminated", np.bool_)], align=True)
"""A job's result. A job is one network's play of one episode."""


class Episodes(NamedTuple):
    """The episodes that each network of a population plays.

    Attributes:
        group: This many consecutive networks play the same seeds; the next ones the next seeds.
        starts: The `options` of each episode's `reset`.
        step_limit: Takes the place of the env's time limit.
        described: If they are tallied, tally them all, and keep each one's last observation.
    """

    first_seed: int
    each: int
    group: int = EVERYONE
    starts: Sequence[Mapping[str, Any]] | None = None
    step_limit: int | None = None
    described: bool = False

    @property
    def tallied_jobs(self) -> int:
        return EVERYONE if self.described else TALLIED

    @property
    def rows(self) -> int:
        """In a job's tally: its observations' sum, the sum of their squares, and the last one if described."""
        return 2 + self.described

    def seed(self, job: int) -> int:
        """The seed of a job. Jobs run network by network, and episode by episode within."""
        network, episode = divmod(job, self.each)
        return self.first_seed + network // self.group * self.each + episode

    def options(self, job: int) -> dict[str, Any] | None:
        return None if self.starts is None else dict(self.starts[job % self.each])


class Results(NamedTuple):
    """Attributes:
    returns, lengths, terminated: Shape (networks, episodes).
    moments: Of the first TALLIED episodes' observations, if they were asked for.
    tallies: Of each tallied job, shape (jobs, rows, inputs).
    """

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    terminated: NDArray[np.bool_]
    steps: int
    moments: Moments | None = None
    tallies: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, jobs: NDArray[np.void], each: int, steps: int, sums: NDArray[np.float64] | None) -> Results:
        """From a record for each job, and the tallies."""
        returns, lengths = jobs["total"].reshape(-1, each), jobs["length"].reshape(-1, each)
        moments = None if sums is None else _total_moments(sums[:TALLIED, :2], jobs["length"])
        return cls(returns, lengths, jobs["terminated"].reshape(-1, each), steps, moments, sums)


class Evaluator(ABC):
    """Plays networks on a task, as that stood when this was made. Use it inside `task.in_use()`.

    Attributes:
        compiled: Whether whole episodes run in compiled code.
        description: How the task is stepped, in a few words for the user.
        obstacle: What kept it from being compiled, if that was tried.
        failure: Why it can no longer keep to the real env's episodes.
    """

    compiled = False
    obstacle: str | None = None
    failure: str | None = None
    description: str

    def __init__(self, task: Task, interface: Interface) -> None:
        self.task, self.interface, self._revision = task, interface, task.revision

    @property
    def deterministic(self) -> bool:
        """Whether it promises a network the same return whatever the seed, so that one episode is enough."""
        return self.task.deterministic

    def is_current(self) -> bool:
        """False once the task has changed, and a new evaluator is needed."""
        return self._revision == self.task.revision

    def audit(self, policy: Any, seed: int) -> str | None:
        """How its episode for a policy differs from the real env's, unless it promises that none can."""
        return None

    @abstractmethod
    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results: ...

    def play_in_parts(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool, lanes: int
    ) -> Results:
        """For a population that is not in memory. Each part fills the lanes, and the first has all the tallied jobs."""
        size = TALLIED * math.ceil(max(lanes, _WEIGHTS_IN_A_PART // population.layout.size) / TALLIED)
        parts = []
        for first in range(0, len(population), size):
            own = episodes._replace(first_seed=episodes.seed(first * episodes.each))
            is_tallied = tallied and (episodes.described or not first)
            parts.append(self.play(population.part(first, first + size), scaling, own, is_tallied))
        returns, lengths, terminated, steps, moments, tallies = zip(*parts, strict=True)
        every = np.concatenate(tallies) if episodes.described else tallies[0]
        return Results(np.vstack(returns), np.vstack(lengths), np.vstack(terminated), sum(steps), moments[0], every)


type Player = Callable[[Episodes], Results]
"""Plays episodes with one policy."""


def _total_moments(each: NDArray[np.float64], lengths: NDArray[np.int64]) -> Moments:
    """Moments from episodes' own sums, shape (episodes, 2, inputs), always added in one order."""
    moments = np.empty((3, each.shape[2]))
    moments[0], moments[1:] = np.add.reduce(lengths[: len(each)]), np.add.reduce(each)
    return moments
