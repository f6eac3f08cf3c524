"""An env as a function of weight vectors, for other people's optimisers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from neuroevo.agents.agent import Agent
from neuroevo.agents.catalogue import ES
from neuroevo.agents.training import TrainingSearch
from neuroevo.algorithms.search import Algorithm, Champion, Played, Search, random_weights, wiring
from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.episodes import TALLIED
from neuroevo.evaluation.translated import is_audited
from neuroevo.networks.layout import Network, Population, Weights
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling, scaling_from
from neuroevo.settings import Hidden
from neuroevo.tasks.making import EnvLike


@dataclass(frozen=True, eq=False)
class _State:
    champion: Champion


@dataclass(frozen=True, kw_only=True)
class _Shape(Algorithm):
    hidden: Hidden = 8
    recurrent: bool = False
    activation: Literal["tanh", "relu"] | None = None

    def start(self, search: Search) -> _State:
        layout = search.layout(self.hidden, wiring(self.recurrent), activation=self.activation)
        return _State(Champion(search.initial(Network(layout, random_weights(layout, search.rng)))))

    def advance(self, state: _State, search: Search) -> _State:
        """Random networks show what the observations are like."""
        layout = state.champion.network.layout
        search.play(Population(layout, np.array([random_weights(layout, search.rng) for _ in range(TALLIED)])), 1)
        return state


class _Host(Agent):
    """An agent's task, evaluator and seeds, with no search of its own."""

    name, algorithm_class = "Problem", _Shape

    def __init__(self, env: EnvLike, **options: Any) -> None:
        super().__init__(env, **options)
        self.scaling: Scaling | None = self._progress.scaling
        if self.training.normalise and self.init is None:
            with self.task.in_use():
                self._stepper()
                self._progress = self._next_generation()
            self.scaling = scaling_from(self._progress.moments, self.interface.continuous())
            self._progress.evaluations = 0

    def played(self, population: Population, play: Callable[[TrainingSearch], Played]) -> Played:
        """As in training, if the best network shows a kernel to be wrong, all play again on the real env."""
        with self.task.in_use():
            evaluator, now = self._stepper(), self._progress
            search = self._search_at(now)
            search.scaling, search.moments = self.scaling, now.moments  # With moments at hand, none are gathered.
            played, mismatch = play(search), evaluator.failure
            if mismatch is None and is_audited(now.generation + 1):
                best = population[played.returns.sum(axis=1).argmax()]
                mismatch = evaluator.audit(Policy(best, self.interface, self.scaling), now.seeds[now.seeds_used])
        if mismatch is not None:
            self._go_on_in_python(mismatch)
            self._search = None
            return self.played(population, play)
        now.generation, now.evaluations = now.generation + 1, search.evaluations
        now.timesteps, now.seeds_used = search.timesteps, search.seeds_used
        return played


class Problem:
    """Scores weight vectors on an env, at the speed of the built-in agents. Higher is better.

    A vector means the same policy in every call: inputs are normalised by statistics that are measured once, on 32
    episodes of random networks.

    Args:
        env: Anything that an agent takes.
        **options: `hidden` (8), `recurrent`, `activation` ("tanh"), `episodes`, `normalise`, `bias`, `mirror` and
            `masks`, and an agent's `seed`, `init`, `threads`, `cluster`, `env_args`, `max_episode_steps` and `compile`.

    Attributes:
        size: The number of weights.
        layout: The networks' shape.
        initial: A vector to start from: small random weights, or those of `init`.
    """

    def __init__(self, env: EnvLike, **options: Any) -> None:
        self._host = _Host(env, **options)
        self._equipment = {name: options[name] for name in ("threads", "cluster", "compile") if name in options}
        first = self._host.state.champion.network
        self.layout, self.size, self.initial = first.layout, first.layout.size, first.weights.astype(np.float64)

    def __call__(self, weights: ArrayLike) -> Any:
        """The mean return of each row, all on the same fresh episodes. One vector gives one number."""
        returns = self.play(weights, observations=False).returns
        means = np.add.reduce(returns, 1) / returns.shape[1]
        return float(means[0]) if np.ndim(weights[0]) == 0 else means  # type: ignore[index]

    def play(self, weights: ArrayLike, episodes: int | None = None, *, observations: bool = True) -> Played:
        """Each episode's return and length, and its last and mean observation: descriptors for quality-diversity."""
        population = Population(self.layout, self._checked(weights))
        each = None if episodes is None else whole_number("episodes", episodes)
        return self._host.played(population, lambda search: search.play(population, each, observations=observations))

    def _checked(self, weights: ArrayLike) -> Weights:
        try:
            with np.errstate(over="ignore"):
                rows = np.array(weights, np.float32, ndmin=2, order="C", copy=None)
        except (TypeError, ValueError) as error:
            raise UsageError(f"weights must be rows of {self.size} numbers: {error}") from None
        if rows.ndim != 2 or rows.shape[1] != self.size or not len(rows):
            raise UsageError(f"weights must have shape (n, {self.size}) or ({self.size},), not {np.shape(weights)}")
        if not np.isfinite(rows).all():
            row = np.argmin(np.isfinite(rows).all(axis=1))
            raise UsageError(f"row {row} of the weights has a NaN, or a number too large for float32")
        return rows

    def agent(self, vector: ArrayLike) -> Agent:
        """An `es` agent that acts as the vector does: to score, save, watch, export, or train further."""
        rows, host = self._checked(vector), self._host
        if len(rows) != 1:
            raise UsageError(f"an agent needs one vector, not {len(rows)}")
        policy = Policy(Network(self.layout, rows[0]), host.interface, host.scaling)
        return ES(host.task, seed=host.seed, init=policy, masks=host.interface.masked, **self._equipment)

    @property
    def num_timesteps(self) -> int:
        """Every env step so far, those that measured the inputs included."""
        return self._host.num_timesteps

    @property
    def num_evaluations(self) -> int:
        """How many vectors have been scored."""
        return self._host.num_evaluations

    @property
    def compiled(self) -> bool:
        """Whether the env runs as a kernel."""
        return self._host.compiled

    def close(self) -> None:
        """Close every env that the problem made."""
        self._host.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Problem({self._host.task.name}, {self.size:,} weights, episodes={self._host.training.episodes})"
