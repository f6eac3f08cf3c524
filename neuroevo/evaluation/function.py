"""A fitness function of your own, in place of an env."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.episodes import Episodes, Results
from neuroevo.evaluation.recipes import Recipe
from neuroevo.networks.interface import MAX_WIDTH, Interface
from neuroevo.networks.layout import Population
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling


class Candidate:
    """A network, as a fitness function gets it."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._memory: Any = None

    def __call__(self, inputs: ArrayLike) -> NDArray[np.float32]:
        """Outputs in [-1, 1] for inputs of shape (inputs,) or (batch, inputs).

        A recurrent network remembers each row from call to call, until `reset`.
        """
        outputs, self._memory = self.policy.predict(inputs, self._memory)
        return outputs

    def reset(self) -> None:
        self._memory = None


@dataclass(frozen=True)
class FitnessFunction:
    """Give this to an agent in place of an env. Each call counts as an episode of one timestep.

    Attributes:
        function: `function(network)` returns a number, higher for better. See `Candidate`.
        inputs, outputs: The network's sizes. Inputs are not normalised.
        noisy: The function draws random numbers. It is then called as `function(network, seed)`,
            and candidates that compete get the same seeds.
    """

    function: Callable[..., float]
    _: KW_ONLY
    inputs: int
    outputs: int
    noisy: bool = False

    def __post_init__(self) -> None:
        whole_number("inputs", self.inputs, most=MAX_WIDTH)
        whole_number("outputs", self.outputs, most=MAX_WIDTH)

    @property
    def name(self) -> str:
        return f"the fitness function {getattr(self.function, '__name__', '')}".strip()

    @property
    def id(self) -> None:
        return None

    @property
    def deterministic(self) -> bool:
        return not self.noisy

    def declared(self, name: str, default: Any) -> Any:
        return default

    def survey(self) -> bool:
        return False

    def recipe(self) -> Recipe:
        return Recipe(None, {}, complete=False)

    def spaces(self) -> tuple[spaces.Box, spaces.Box]:
        return spaces.Box(-np.inf, np.inf, (self.inputs,)), spaces.Box(-1, 1, (self.outputs,))


class FunctionEvaluator:
    def __init__(self, task: FitnessFunction, interface: Interface) -> None:
        self._task, self._interface = task, interface

    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        task, returns = self._task, np.empty((len(population), episodes.each))
        for index, row in enumerate(returns):
            policy = Policy(population[index], self._interface, scaling)
            for episode in range(episodes.each):
                seeds = [episodes.seed(index * episodes.each + episode)] if task.noisy else []
                row[episode] = self._checked(task.function(Candidate(policy), *seeds), seeds)
        return Results(returns, np.ones(returns.shape, np.int64), np.ones(returns.shape, np.bool_), returns.size)

    def _checked(self, fitness: Any, seeds: list[int]) -> float:
        if np.ndim(fitness) or np.asarray(fitness).dtype.kind not in "biuf" or not math.isfinite(fitness):
            where = f" for seed {seeds[0]}" if seeds else ""
            raise UsageError(f"{self._task.name} must return one finite number, but gave {fitness!r}{where}")
        return float(fitness)
