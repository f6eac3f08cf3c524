"""The plain data of a run: what was asked, and what came out."""

from dataclasses import dataclass, field
from typing import Any

from neuroevo.agents.budget import Budget


@dataclass(frozen=True, kw_only=True)
class Definition:
    """All that decides a run's result, apart from its seed.

    Attributes:
        env, agent: Labels.
        env_behaviour: A digest of what the env does under fixed seeds and actions.
    """

    env: str
    agent: str
    env_id: str | None
    env_args: dict[str, Any]
    env_behaviour: str | None
    agent_name: str
    settings: dict[str, Any]
    budget: Budget
    episodes: int
    points: int
    until_solved: bool


@dataclass(frozen=True, kw_only=True)
class Point:
    """A policy, and what its run had spent when it had that policy.

    Attributes:
        score: Its mean return on the unseen episodes.
        fitness: Its return in training, if it has one.
        input_connections: For an evolved network, the connections that are on from each input.
    """

    generation: int
    evaluations: int
    timesteps: int
    seconds: float
    score: float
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
    machine: Versions and hardware.
    """

    definition: Definition
    seed: int
    curve: list[Point]
    has_success_tests: bool = False
    solved_at: int | None = None
    episodes_identical: bool = False
    neurons: int | None = None
    connections: int | None = None
    input_names: list[str] = field(default_factory=list)
    setup_seconds: float = 0.0
    scoring_seconds: float = 0.0
    machine: dict[str, str] = field(default_factory=dict)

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
