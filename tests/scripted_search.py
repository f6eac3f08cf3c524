"""A `Search` with no env, for holding an algorithm to values worked out by hand."""

import math

import numpy as np

from neuroevo import Champion, Search
from neuroevo.algorithms.search import Played
from neuroevo.networks.layout import alone


class ScriptedSearch(Search):
    """Scores each network by `function(weights)`, and keeps what it was asked.

    Attributes:
        evaluated: The weights of each population that was evaluated.
        calls: What was asked, in order: "evaluate", "evaluate in pairs", "rescore" or "rescore afresh".
        challengers: Those given to `defend`.
    """

    def __init__(self, function=lambda weights: 0, *, inputs=2, outputs=1, bias=True, deterministic=True, seed=0):
        self.function, self.inputs, self.outputs, self.bias = function, inputs, outputs, bias
        self.deterministic, self.rng, self.generation = deterministic, np.random.default_rng(seed), 0
        self.evaluated, self.calls, self.challengers = [], [], []

    def evaluate(self, *populations, in_pairs=False):
        self.calls.append("evaluate in pairs" if in_pairs else "evaluate")
        self.evaluated += [population.weights.copy() for population in populations]
        return np.concatenate([self._scores(population) for population in populations])

    def rescore(self, population, known, *, fresh=False):
        self.calls.append("rescore afresh" if fresh else "rescore")
        return self._scores(population)

    def play(self, population, episodes=None, *, in_pairs=False):
        returns = np.transpose([self.evaluate(population, in_pairs=in_pairs) for _ in range(episodes or 1)])
        return Played(returns, np.ones(returns.shape, np.int64))

    def match(self, policies, episodes):
        return np.array([self.rescore(alone(network), None)[0] for network, _ in policies])

    def defend(self, champion, challenger):
        self.challengers.append(challenger)
        challenger = Champion(challenger.network, float(self.function(challenger.network.weights)))
        return challenger if math.isnan(champion.fitness) or challenger.fitness > champion.fitness else champion

    def advance(self, algorithm, state, generations=1):
        for _ in range(generations):
            state = algorithm.advance(state, self)
            self.generation += 1
        return state

    def run(self, algorithm, generations=1):
        return self.advance(algorithm, algorithm.start(self), generations)

    def _scores(self, population):
        assert population.weights.shape[1:] == (population.layout.size,)
        return np.array([self.function(weights) for weights in population.weights], np.float64)
