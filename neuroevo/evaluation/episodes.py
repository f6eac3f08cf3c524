"""What an evaluator is asked to play, and what it answers."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from neuroevo.errors import UsageError
from neuroevo.networks.layout import Population
from neuroevo.networks.scaling import Moments, Scaling

FIRST_TRAINING_SEED = 2**31
"""Training episodes take seeds from here up, and evaluation episodes the ones below."""

MAX_EPISODES = 10**7
"""The most episodes that one call plays."""

ENDLESS = 100_000
"""Without a time limit, an episode that lasts this many steps is taken never to end."""

TALLIED = 32
"""The observations of a call's first so many episodes go into the normalisation statistics."""

EVERYONE = 2**62


class Episodes(NamedTuple):
    """The episodes that each network of a population plays.

    Attributes:
        group: This many consecutive networks play the same seeds; the next ones the next seeds.
        starts: The `options` of each episode's `reset`.
        step_limit: Takes the place of the env's time limit.
    """

    first_seed: int
    each: int
    group: int = EVERYONE
    starts: Sequence[Mapping[str, Any]] | None = None
    step_limit: int | None = None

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
    """

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    terminated: NDArray[np.bool_]
    steps: int
    moments: Moments | None = None

    @classmethod
    def of(cls, jobs: NDArray[np.void], each: int, steps: int, sums: NDArray[np.float64] | None) -> "Results":
        """From a record for each job, and the tallied ones' sums, shape (episodes, 2, inputs)."""
        returns, lengths = jobs["total"].reshape(-1, each), jobs["length"].reshape(-1, each)
        moments = None if sums is None else _total_moments(sums, jobs["length"])
        return cls(returns, lengths, jobs["terminated"].reshape(-1, each), steps, moments)


class Evaluator(Protocol):
    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results: ...


def _total_moments(each: NDArray[np.float64], lengths: NDArray[np.int64]) -> Moments:
    """Moments from episodes' own sums, shape (episodes, 2, inputs), always added in one order."""
    count = np.full((1, each.shape[2]), lengths[: len(each)].sum(), np.float64)
    return np.concatenate([count, each.sum(axis=0)])


def not_finite(env: str, what: str, step: int, seed: int) -> UsageError:
    return UsageError(f"{env} gave a NaN or infinite {what} at step {step} of the episode with seed {seed}")


def endless(env: str, seed: int) -> UsageError:
    return UsageError(
        f"{env} has no time limit, and its episode with seed {seed} is still going after {ENDLESS:,} "
        "steps. Give it a limit: max_episode_steps=N, or --env-arg max_episode_steps=N"
    )
