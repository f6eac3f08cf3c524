"""The plain data of a run: what was asked, and what came out."""

import sys
from dataclasses import dataclass, field
from typing import Annotated, Any

from msgspec import Meta

from neuroevo.agents.budget import Budget
from neuroevo.agents.files import Counter, Seconds
from neuroevo.agents.identity import Identity
from neuroevo.tasks.recipes import Recipe


@dataclass(frozen=True, kw_only=True)
class Definition:
    """All that decides a run's result, apart from its seed.

    Attributes:
        env, agent: Labels.
        given: The names of the settings that the experiment gave. None in a version 1 record.
        newer_defaults: Today's values, for the settings that keep those of the folder's first runs.
    """

    env: str
    agent: str
    env_id: str | None
    env_args: dict[str, Any]
    agent_name: str
    settings: dict[str, Any]
    budget: Budget
    episodes: int
    points: int
    until_solved: bool
    given: list[str] | None = None
    newer_defaults: dict[str, Any] = field(default_factory=dict)

    def identity(self, seed: int) -> Identity:
        terms = {"budget": str(self.budget), "episodes to score on": self.episodes, "points": self.points}
        terms["until_solved"] = self.until_solved
        return Identity(self.agent_name, seed, self.settings, Recipe(self.env_id, self.env_args), terms)


@dataclass(frozen=True, kw_only=True)
class Point:
    """A policy, and what its run had spent when it had that policy.

    Attributes:
        score: Its mean return on the unseen episodes.
        fitness: Its return in training, if it has one.
        input_connections: For an evolved network, the connections that are on from each input.
    """

    generation: Counter
    evaluations: Counter
    timesteps: Counter
    seconds: Seconds
    score: Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
    fitness: float | None = None
    input_connections: list[int] | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    """Attributes:
    curve: From the untrained policy to the last one within the budget.
    solved_at: The index in `curve` of the first policy that passed the env's success tests.
    setup_seconds, scoring_seconds: For imports, compiling and making the agent; and for scores and
        success tests. Neither is in the budget.
    neurons, connections: Of the final evolved network. Outputs count as neurons.
    deviation: Of the final policy's returns.
    repeats: Whether the env gave the same episode twice for one seed, so that its score can be had again.
    compiled: Whether it trained on a kernel. None in a version 1 record.
    machine: Versions and hardware.
    source: For an imported run, its file's name. Its curve may start anywhere, and has no generations or evaluations.
    """

    definition: Definition
    seed: int
    curve: list[Point]
    has_success_tests: bool = False
    solved_at: int | None = None
    episodes_identical: bool = False
    deviation: float | None = None
    repeats: bool = True
    compiled: bool | None = None
    neurons: int | None = None
    connections: int | None = None
    input_names: list[str] = field(default_factory=list)
    setup_seconds: float = 0.0
    scoring_seconds: float = 0.0
    machine: dict[str, str] = field(default_factory=dict)
    source: str | None = None

    def __post_init__(self) -> None:
        if not self.curve:
            raise ValueError("its curve is empty")
        if self.solved_at is not None and not 0 <= self.solved_at < len(self.curve):
            raise ValueError("solved_at is no point of its curve")
        if len({len(point.input_connections or ()) for point in self.curve}) > 1:
            raise ValueError("its points have different numbers of inputs")

    @property
    def final(self) -> Point:
        return self.curve[-1]

    @property
    def solution(self) -> Point | None:
        return None if self.solved_at is None else self.curve[self.solved_at]

    @property
    def cost(self) -> float:
        """What it spent until solved, in its budget's unit. Unsolved, it counts in full."""
        budget = self.definition.budget
        return getattr(self.solution, budget.unit, budget.amount)

    def reaching(self, score: float) -> Point | None:
        """The first point of the curve with at least this score."""
        return next((point for point in self.curve if point.score >= score), None)


@dataclass(frozen=True)
class Failure:
    definition: Definition
    seed: int
    error: str


@dataclass(frozen=True)
class Reference:
    """A finished policy's returns on an experiment's episodes.

    Attributes:
        scored_on: The id of the env that it played, if that is another view of the experiment's.
    """

    env: str
    label: str
    returns: list[float] = field(repr=False)
    scored_on: str | None = None
