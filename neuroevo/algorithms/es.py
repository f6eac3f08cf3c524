"""Evolution strategies with antithetic pairs and Adam (Salimans and others, 2017)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from neuroevo.algorithms.search import Algorithm, Champion, Fitness, Search, random_weights, wiring
from neuroevo.errors import UsageError
from neuroevo.networks.layout import BIAS, Network, Population, Weights
from neuroevo.settings import Count, Hidden, NonNegative, Positive, Probability

_MOMENTUM_DECAY, _SQUARES_DECAY, _EPSILON = 0.9, 0.999, 1e-8


@dataclass(frozen=True, eq=False)
class State:
    centre: Network
    momentum: Weights
    squares: Weights
    champion: Champion


@dataclass(frozen=True, kw_only=True)
class ES(Algorithm):
    """Climbs the gradient that mirrored perturbations of one network reveal.

    Attributes:
        activation: By default relu, or tanh if recurrent: a loop of relu can grow without bound.
        output_biases: Those that the outputs start with, to begin the search from one behaviour.
        pairs: Each is the centre plus and minus one perturbation, on episodes of the pair's own.
        sigma: The perturbations' standard deviation.
        weight_decay: The share of each weight that is lost per unit of learning rate.
        anneal_generations: Over this many, the learning rate and sigma fall linearly to the shares
            `final_rate` and `final_sigma` of their first values. 0 keeps them constant.
    """

    training_defaults: ClassVar = {"episodes": 1}

    hidden: Hidden = (16, 16)
    recurrent: bool = False
    activation: Literal["tanh", "relu"] | None = None
    output_biases: tuple[Annotated[float, Meta(ge=-100, le=100)], ...] | None = None
    pairs: Count = 32
    sigma: Positive = 0.2
    learning_rate: Positive = 0.05
    weight_decay: NonNegative = 0.005
    anneal_generations: Annotated[int, Meta(ge=0)] = 0
    final_rate: Probability = 0.05
    final_sigma: Annotated[float, Meta(gt=0, le=1)] = 0.5

    def start(self, search: Search) -> State:
        layout = search.layout(
            self.hidden,
            wiring(self.recurrent),
            activation=self.activation or ("tanh" if self.recurrent else "relu"),
            copies=2 * self.pairs,
        )
        weights, zeros = random_weights(layout, search.rng), np.zeros(layout.size, np.float32)
        if self.output_biases is not None:
            if not search.bias or len(self.output_biases) != layout.outputs:
                raise UsageError(f"output_biases needs bias=True, and {layout.outputs} numbers")
            weights[np.flatnonzero(layout.connections[0] == BIAS)[-layout.outputs :]] = self.output_biases
        centre = Network(layout, weights)
        return State(centre, zeros, zeros, Champion(centre))

    def advance(self, state: State, search: Search) -> State:
        layout, centre, step = state.centre.layout, state.centre.weights, search.generation + 1
        annealed = min(1, step / self.anneal_generations) if self.anneal_generations else 0
        sigma = self.sigma * (1 - annealed * (1 - self.final_sigma))
        rate = self.learning_rate * (1 - annealed * (1 - self.final_rate))

        noise = search.rng.standard_normal((self.pairs, layout.size), np.float32)
        candidates = centre + noise[:, None] * np.array([[sigma], [-sigma]], np.float32)
        fitness = search.evaluate(Population(layout, candidates.reshape(-1, layout.size)), in_pairs=True)
        noise *= _advantages(fitness[0::2] - fitness[1::2])[:, None]
        gradient = np.add.reduce(noise) / self.pairs  # Not BLAS, whose rounding depends on the CPU.

        momentum = _MOMENTUM_DECAY * state.momentum + (1 - _MOMENTUM_DECAY) * gradient
        squares = _SQUARES_DECAY * state.squares + (1 - _SQUARES_DECAY) * gradient**2
        ascent = momentum / (1 - _MOMENTUM_DECAY**step) / (np.sqrt(squares / (1 - _SQUARES_DECAY**step)) + _EPSILON)
        if np.array_equal(fitness[0::2], fitness[1::2]):  # A plateau has no gradient: try elsewhere on it.
            moved = Network(layout, candidates[0, 0].copy())
        else:
            moved = Network(layout, centre + rate * (ascent - self.weight_decay * centre))
        return State(moved, momentum, squares, search.defend(state.champion, Champion(moved)))


def _advantages(differences: Fitness) -> Weights:
    """Signed ranks, within ±1: one lucky pair must not outweigh the rest."""
    sizes = np.abs(differences)
    ranks = np.searchsorted(np.sort(sizes), sizes, side="right") / len(sizes)
    return (np.sign(differences) * ranks).astype(np.float32)
