"""Augmented Random Search: version V2-t of Algorithm 2 in Mania, Guy and Recht (2018)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from neuroevo.algorithms.es_parts import Antithetic, top_differences
from neuroevo.algorithms.integrity import check_like_start
from neuroevo.algorithms.search import Algorithm, Champion, Search, random_weights, wiring
from neuroevo.networks.layout import Network
from neuroevo.settings import Count, Hidden, Positive


@dataclass(frozen=True, eq=False)
class State:
    centre: Network
    champion: Champion


@dataclass(frozen=True, kw_only=True)
class ARS(Algorithm):
    """Steps along the best of some random directions. The policy is linear, unless `hidden` is set.

    Attributes:
        hidden: The width of the hidden layer, a width for each of several, or 0 for a linear policy.
        recurrent: Give the network memory.
        pairs: The paper's N: directions, each tried forwards and backwards on episodes of its own.
        top: The paper's b: how many directions make the step. By default half of them.
        sigma, learning_rate: The paper's ν and α: the size of a trial's perturbation, and of a step.
        alive_bonus: Taken off each step's reward while searching, so that standing still does not pay.
            Logged fitness is still the env's return.
    """

    training_defaults: ClassVar = {"episodes": 1, "rematch_episodes": 2, "bias": False}

    hidden: Hidden = 0
    recurrent: bool = False
    pairs: Count = 8
    top: Count | None = None
    sigma: Positive = 0.03
    learning_rate: Positive = 0.02
    alive_bonus: Annotated[float, Meta(ge=-1e9, le=1e9)] = 0.0

    def __post_init__(self) -> None:
        if (self.top or 1) > self.pairs:
            raise ValueError(f"top={self.top} is more than pairs={self.pairs}")

    def start(self, search: Search) -> State:
        layout = search.layout(self.hidden, wiring(self.recurrent))
        # With a hidden layer of zeros, a direction and its opposite would act alike.
        weights = random_weights(layout, search.rng) if layout.hidden else np.zeros(layout.size, np.float32)
        centre = search.initial(Network(layout, weights))
        return State(centre, Champion(centre))

    def advance(self, state: State, search: Search) -> State:
        centre = state.centre
        candidates = Antithetic(centre, self.sigma, search.draw_seed(), self.pairs)  # Line 4.
        played = search.play(candidates, in_pairs=True)  # Line 5.
        plus, minus = played.without(self.alive_bonus).mean(axis=1).reshape(-1, 2).T
        best, utilities = top_differences(plus, minus, self.top or (self.pairs + 1) // 2)  # Line 6.
        step = np.float32(self.learning_rate) * candidates.gradient(utilities, best)  # Line 7.
        moved = Network(centre.layout, centre.weights + step)
        return State(moved, search.defend(state.champion, Champion(moved)))

    def check(self, state: State, search: Search) -> None:
        check_like_start(self, state, search)
