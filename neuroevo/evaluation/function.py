"""A fitness function of your own, in place of an env."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.episodes import Episodes, Evaluator, Results
from neuroevo.networks.interface import MAX_WIDTH
from neuroevo.networks.layout import Population
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.generators import GlobalDraws
from neuroevo.tasks.task import Task


class Candidate:
    """A network, as a fitness function gets it."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._memory: Any = None

    def __call__(self, inputs: ArrayLike) -> NDArray[np.float32]:
        """Outputs, within the task's `bounds`, for inputs of shape (inputs,) or (batch, inputs).

        A recurrent network remembers each row from call to call, until `reset`.
        """
        outputs, self._memory = self.policy.predict(inputs, self._memory)
        return outputs

    def reset(self) -> None:
        self._memory = None


@dataclass(frozen=True)
class FitnessFunction(Task):
    """Give this to an agent in place of an env. Each call counts as an episode of one timestep.

    Attributes:
        function: `function(network)` returns a number, higher for better. It calls the network on inputs,
            singly or in batches.
        inputs, outputs: The network's sizes. Inputs are not normalised.
        bounds: The lowest and highest output. None leaves outputs unbounded, as regression needs.
        noisy: The function draws random numbers. It is then called as `function(network, seed)`,
            and candidates that compete get the same seeds.
    """

    function: Callable[..., float]
    _: KW_ONLY
    inputs: int
    outputs: int
    bounds: tuple[float, float] | None = (-1.0, 1.0)
    noisy: bool = False
    draws: GlobalDraws = field(default_factory=GlobalDraws, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        whole_number("inputs", self.inputs, most=MAX_WIDTH)
        whole_number("outputs", self.outputs, most=MAX_WIDTH)
        if self.bounds is not None and not (np.shape(self.bounds) == (2,) and self.bounds[0] < self.bounds[1]):
            raise UsageError(f"bounds must be (lowest, highest) or None, not {self.bounds!r}")

    @property
    def name(self) -> str:
        return f"the fitness function {getattr(self.function, '__name__', '')}".strip()

    @property
    def deterministic(self) -> bool:
        return not self.noisy

    def spaces(self) -> tuple[Box, Box]:
        low, high = self.bounds or (-math.inf, math.inf)
        return Box(-np.inf, np.inf, (self.inputs,)), Box(float(low), float(high), (self.outputs,))


class FunctionEvaluator(Evaluator):
    task: FitnessFunction
    description = "a fitness function, called in Python"

    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        def call(jobs: Sequence[int], seed_generators: Callable[[int], None] | None) -> list[float]:
            returns = []
            for job in jobs:
                seeds = [episodes.seed(job)] if self.task.noisy else []
                if seed_generators:
                    seed_generators(*seeds)
                candidate = Candidate(Policy(population[job // episodes.each], self.interface, scaling))
                returns.append(self._checked(self.task.function(candidate, *seeds), seeds))
            return returns

        jobs = range(len(population) * episodes.each)
        fitness = self.task.draws.repeatably(call, jobs) if self.task.noisy else call(jobs, None)
        returns = np.array(fitness).reshape(-1, episodes.each)
        return Results(returns, np.ones(returns.shape, np.int64), np.ones(returns.shape, np.bool_), returns.size)

    def _checked(self, fitness: Any, seeds: list[int]) -> float:
        if np.ndim(fitness) or np.asarray(fitness).dtype.kind not in "biuf" or not math.isfinite(fitness):
            where = f" for seed {seeds[0]}" if seeds else ""
            raise UsageError(f"{self.task.name} must return one finite number, but gave {fitness!r}{where}")
        return float(fitness)
