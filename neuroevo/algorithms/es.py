"""Evolution strategies with antithetic pairs and Adam (Salimans and others, 2017)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta

from neuroevo.algorithms.es_parts import Antithetic, Ascent, adam, annealed, signed_ranks
from neuroevo.algorithms.integrity import check_like_start, require
from neuroevo.algorithms.search import Algorithm, Champion, Fitness, Search, random_weights, wiring
from neuroevo.errors import UsageError
from neuroevo.networks.layout import BIAS, Network, Weights
from neuroevo.settings import Count, Hidden, NonNegative, Positive, Probability


@dataclass(frozen=True, eq=False)
class State:
    centre: Network
    momentum: Weights
    squares: Weights
    champion: Champion


@dataclass(frozen=True, kw_only=True)
class ES(Algorithm):
    """Climbs the gradient that mirrored perturbations of one network reveal.

    A variant overrides `utilities`, `ascent` or both.

    Attributes:
        hidden: The width of the hidden layer, a width for each of several, or 0 for a linear policy.
        recurrent: Give the network memory.
        activation: By default relu, or tanh if recurrent: a loop of relu can grow without bound.
        output_biases: Those that the outputs start with, to begin the search from one behaviour.
        pairs: Each is the centre plus and minus one perturbation, on episodes of the pair's own.
        sigma: The perturbations' standard deviation.
        learning_rate: The size of Adam's steps.
        weight_decay: The share of each weight that is lost per unit of learning rate. By default 0.005, and 0.1
            with discrete actions, where weights that outgrow sigma leave no perturbation able to change a choice.
        anneal_generations: Over this many, the learning rate and sigma fall linearly. 0 keeps them constant.
        final_rate, final_sigma: The shares of their first values to which those two fall.
    """

    training_defaults: ClassVar = {"episodes": 1}

    hidden: Hidden = (16, 16)
    recurrent: bool = False
    activation: Literal["tanh", "relu"] | None = None
    output_biases: tuple[Annotated[float, Meta(ge=-100, le=100)], ...] | None = None
    pairs: Count = 32
    sigma: Positive = 0.2
    learning_rate: Positive = 0.05
    weight_decay: NonNegative | None = None
    anneal_generations: Annotated[int, Meta(ge=0)] = 0
    final_rate: Probability = 0.05
    final_sigma: Annotated[float, Meta(gt=0, le=1)] = 0.5

    def start(self, search: Search) -> State:
        activation = self.activation or (None if search.init else "tanh" if self.recurrent else "relu")
        layout = search.layout(self.hidden, wiring(self.recurrent), activation=activation)
        weights, zeros = random_weights(layout, search.rng), np.zeros(layout.size, np.float32)
        if self.output_biases is not None:
            if not search.bias or len(self.output_biases) != layout.outputs:
                raise UsageError(f"output_biases needs bias=True, and {layout.outputs} numbers")
            weights[np.flatnonzero(layout.connections[0] == BIAS)[-layout.outputs :]] = self.output_biases
        centre = search.initial(Network(layout, weights))
        return State(centre, zeros, zeros, Champion(centre))

    def advance(self, state: State, search: Search) -> State:
        centre, step = state.centre, search.generation + 1
        sigma = annealed(self.sigma, self.final_sigma, step, self.anneal_generations)
        rate = annealed(self.learning_rate, self.final_rate, step, self.anneal_generations)

        candidates = Antithetic(centre, sigma, search.draw_seed(), self.pairs)
        plus, minus = search.evaluate(candidates, in_pairs=True).reshape(-1, 2).T
        ascent = self.ascent(candidates.gradient(self.utilities(plus, minus)), state, step)
        if not np.count_nonzero(plus != minus):  # A plateau has no gradient: try elsewhere on it.
            moved = candidates[0]
        else:
            decay = (0.1 if search.discrete else 0.005) if self.weight_decay is None else self.weight_decay
            change = np.float32(rate) * (ascent.direction - np.float32(decay) * centre.weights)
            moved = Network(centre.layout, centre.weights + change)
        return State(moved, ascent.momentum, ascent.squares, search.defend(state.champion, Champion(moved)))

    def utilities(self, plus: Fitness, minus: Fitness) -> Fitness:
        """Fitness shaping: how much each pair's perturbation counts in the gradient."""
        return signed_ranks(plus - minus)

    def ascent(self, gradient: Weights, state: State, step: int) -> Ascent:
        """The optimiser."""
        return adam(gradient, state.momentum, state.squares, step)

    def check(self, state: State, search: Search) -> None:
        check_like_start(self, state, search)
        require((state.squares >= 0).all(), "state.squares has negative numbers")
