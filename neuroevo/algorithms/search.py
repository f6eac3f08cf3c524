"""What an algorithm is, and all that it sees of the world."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuroevo.errors import UsageError
from neuroevo.networks.embedding import embedded
from neuroevo.networks.layout import BIAS, Activation, Layout, Network, Population, Weights, Wiring, alone
from neuroevo.networks.scaling import Scaling
from neuroevo.settings import widths_of

type Fitness = NDArray[np.float64]

UNSCORED = math.nan
WEIGHT_LIMIT = 1e4
"""Operators that could make a weight grow without end stop it here."""
MAX_WEIGHTS = 2**20
"""In one network."""
MAX_POPULATION_WEIGHTS = 2**26
"""In all the networks of a generation."""


_shared_layout = functools.lru_cache(maxsize=256)(Layout)  # Each works out its tables only once.


@dataclass(frozen=True, eq=False, slots=True)
class Champion:
    """A network and its latest fitness."""

    network: Network
    fitness: float = UNSCORED


class Played(NamedTuple):
    """What happened in each episode.

    Attributes:
        returns, lengths: Shape (networks, episodes).
        last_observations, mean_observations: If asked for, shape (networks, episodes, inputs), flat and in the env's
            own units. The last is what the episode ended with, and the mean is over those that were acted on.
    """

    returns: NDArray[np.float64]
    lengths: NDArray[np.int64]
    last_observations: NDArray[np.float64] | None = None
    mean_observations: NDArray[np.float64] | None = None

    def without(self, alive_bonus: float) -> NDArray[np.float64]:
        """The returns, had each step's reward been this much less."""
        return self.returns - alive_bonus * self.lengths


class Search(ABC):
    """An algorithm's random numbers, and its way to score networks. Fitness is the mean return.

    Attributes:
        rng: The only source of randomness that keeps a run repeatable and resumable.
        generation: How many generations are complete.
        deterministic: Whether the env plays every seed alike.
        discrete: Whether every action is a choice, made by the largest of some outputs.
        episodes: How many `evaluate` plays with each network.
        scaling: Of the inputs, in this generation. None if they are not normalised.
        init: The network that the run starts from, if it was given one. See `initial`.
    """

    rng: np.random.Generator
    generation: int
    deterministic: bool
    inputs: int
    outputs: int
    bias: bool
    scaling: Scaling | None = None
    discrete: bool = False
    episodes: int = 1
    init: Network | None = None

    @abstractmethod
    def evaluate(self, *populations: Population, in_pairs: bool = False) -> Fitness:
        """The fitness of new candidates, all on the same fresh episodes.

        Args:
            in_pairs: Give each two consecutive networks episodes of their own.
        """

    @abstractmethod
    def rescore(self, population: Population, known: Fitness, *, fresh: bool = False) -> Fitness:
        """The fitness of incumbents on the episodes of the last `evaluate`, or on `fresh` ones.

        This counts no evaluation. Where scores cannot change it just returns `known`, unless some
        of that is UNSCORED.
        """

    @abstractmethod
    def defend(self, champion: Champion, challenger: Champion) -> Champion:
        """The better of two, the champion on a tie.

        Where scores can change, both play a rematch on fresh episodes: the best of a population
        owes part of its score to luck.
        """

    def play(
        self, population: Population, episodes: int | None = None, *, in_pairs: bool = False, observations: bool = False
    ) -> Played:
        """`evaluate`, episode by episode, and on as many as are asked for.

        Args:
            observations: Also give the last and the mean one of each episode, to describe its behaviour by.
        """
        raise NotImplementedError

    def match(self, policies: Sequence[tuple[Network, Scaling | None]], episodes: int) -> Fitness:
        """The fitness of networks, each with its own scaling, on the same fresh episodes. It counts no evaluation."""
        raise NotImplementedError

    def fitness(self, network: Network) -> float:
        """`evaluate` for one network."""
        return float(self.evaluate(alone(network))[0])

    def draw_seed(self) -> int:
        """A seed from `rng`, for a compiled operator."""
        return int(self.rng.bit_generator.random_raw()) >> 1

    def initial(self, fresh: Network) -> Network:
        """The network to start from: `fresh`, or else `init` in its layout. Spare neurons keep their fresh inputs."""
        return fresh if self.init is None else embedded(self.init, fresh)

    def layout(
        self,
        hidden: int | tuple[int, ...],
        wiring: Wiring = "layered",
        *,
        activation: Activation | None = None,
        slope: float = 1.0,
        copies: int = 1,
        max_weights: int = MAX_WEIGHTS,
    ) -> Layout:
        """A layout that fits the env, unless `copies` networks of it would be too large.

        A recurrent network without hidden neurons keeps its memory in its outputs. Neurons are by default
        tanh, or those of `init`. If that has grown a topology, which no layers could hold, its wiring is kept.
        """
        if self.init is not None:
            given = self.init.layout
            activation, slope = (activation, slope) if activation else (given.activation, given.slope)
            if given.hidden and given.wiring in ("cascade", "graph"):
                wiring = free_wiring(wiring in ("recurrent", "graph"))
        widths = widths_of(hidden)
        layout = _shared_layout(
            inputs=self.inputs,
            hidden=widths,
            outputs=self.outputs,
            wiring="graph" if wiring == "recurrent" and not widths else wiring,
            bias=self.bias,
            activation=activation or "tanh",
            slope=slope,
        )
        most = min(max_weights, MAX_POPULATION_WEIGHTS // copies)
        if layout.size > most:
            raise UsageError(
                f"a network of {self.inputs:,} inputs, hidden={hidden} and {self.outputs:,} outputs "
                f"has {layout.size:,} weights, and this agent, which holds {copies:,} at a time, "
                f"takes at most {most:,}. Use fewer inputs, hidden neurons or candidates"
            )
        return layout


@dataclass(frozen=True, kw_only=True)
class Algorithm(ABC):
    """Settings, as fields, and the two functions of a search.

    A state is a dataclass of numbers, arrays, tuples and other such dataclasses, and has a
    `champion`. It is saved as `start`'s return annotation describes it. `advance` must not change
    the state that it is given: Ctrl-C falls back on that one.

    Attributes:
        training_defaults: Defaults of `Training` settings that suit this algorithm better.
        measures: `Training` settings that it finds for itself, so that an env's conventions leave them alone.
        step_shares: With `init`, the most that each of these settings is by default, as a share of a typical weight.
            Steps that suit a blank network undo a tuned one.
    """

    training_defaults: ClassVar[Mapping[str, Any]] = {}
    measures: ClassVar[tuple[str, ...]] = ()
    step_shares: ClassVar[Mapping[str, float]] = {"sigma": 0.1, "learning_rate": 0.02, "weight_range": 1.0}

    @abstractmethod
    def start(self, search: Search) -> Any:
        """The first state. Nothing can be evaluated yet."""

    @abstractmethod
    def advance(self, state: Any, search: Search) -> Any:
        """The state one generation later."""

    def nominee(self, state: Any) -> Champion:
        """Whom to put to the env's success tests after this generation."""
        return state.champion

    def champion_scaling(self, state: Any) -> Scaling | None:
        """The inputs' scaling that belongs to the champion, if the algorithm keeps the two together itself."""
        return None

    def retuned(self, state: Any, setting: str, search: Search) -> Any:
        """For a setting that `start` reads: the state with its new value put in, or None if there is no way."""
        return None

    def check(self, state: Any, search: Search) -> None:  # noqa: B027
        """Refuse a loaded state that this algorithm could not have made, with the helpers in `integrity`."""


def wiring(recurrent: bool) -> Wiring:
    return "recurrent" if recurrent else "layered"


def logistic(centred: bool) -> Activation:
    return "centred logistic" if centred else "logistic"


def free_wiring(recurrent: bool) -> Wiring:
    """For algorithms that grow a topology: any link, or any that leads forward."""
    return "graph" if recurrent else "cascade"


def best_of(population: Population, fitness: Fitness) -> Champion:
    index = fitness.argmax()
    return Champion(population[index], float(fitness[index]))


def random_weights(layout: Layout, rng: np.random.Generator) -> Weights:
    """Gaussian weights that keep each layer's values of order 1, with biases of zero."""
    sources, targets = layout.connections
    spread = np.where(sources == BIAS, 0, 1 / np.sqrt(np.bincount(targets)[targets]))
    return (spread * rng.standard_normal(layout.size)).astype(np.float32)
