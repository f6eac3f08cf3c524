"""Your own algorithm: the cross-entropy method. Budgets, saving and evaluators come with `Agent`."""

from dataclasses import dataclass

import numpy as np

import neuroevo
from neuroevo import Champion, Network, Population, Search


@dataclass(frozen=True)
class State:
    mean: np.ndarray
    spread: np.ndarray
    champion: Champion


@dataclass(frozen=True, kw_only=True)
class CrossEntropy(neuroevo.Algorithm):
    """Fits a Gaussian to each generation's best."""

    hidden: int = 4
    population: int = 40
    elite: int = 8

    def start(self, search: Search) -> State:
        layout = search.layout(self.hidden)
        first = search.initial(Network(layout, np.zeros(layout.size)))  # These zeros, or the policy given as init=.
        return State(first.weights, np.ones(layout.size), Champion(first))

    def advance(self, state: State, search: Search) -> State:
        layout = state.champion.network.layout
        weights = search.rng.normal(state.mean, state.spread, (self.population, layout.size))
        population = Population(layout, weights)
        fitness = search.evaluate(population)
        best = np.argsort(-fitness, kind="stable")[: self.elite]
        champion = search.defend(state.champion, Champion(population[best[0]], fitness[best[0]]))
        return State(weights[best].mean(axis=0), weights[best].std(axis=0) + 0.02, champion)


class CEM(neuroevo.Agent):
    """The cross-entropy method."""

    name, algorithm_class = "cem", CrossEntropy


neuroevo.AGENTS["cem"] = CEM  # Now `load` and `compare` know it.

CEM("CartPole-v1", seed=0, elite=5).learn(20_000).save("cem.npz")
agent = neuroevo.load("cem.npz").learn(500_000, target_return=500)
print(f"Mean return: {neuroevo.evaluate(agent, episodes=20).mean():.0f}")
