"""An algorithm's `Search`, over an evaluator: training seeds, counting, and re-scoring."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neuroevo.algorithms.search import Champion, Fitness, Played, Search
from neuroevo.errors import UsageError
from neuroevo.evaluation.episodes import Episodes, Evaluator, Results
from neuroevo.networks.interface import CHOICE, Interface
from neuroevo.networks.layout import Network, Population, alone
from neuroevo.networks.scaling import Moments, Scaling
from neuroevo.settings import Count
from neuroevo.tasks.seeds import MAX_EPISODES, Seeds

NOISY_EPISODES = 5
_MOST_DESCRIBED = 2**25


@dataclass(frozen=True, kw_only=True)
class Training:
    """The settings that every evolved agent has.

    Attributes:
        episodes: How many each candidate plays. Left at None, it is 1 if the env declares itself deterministic, else 5.
        rematch_episodes: The fewest episodes on which a champion is compared with a challenger, when scores are noisy.
        normalise: Standardise observations by their running mean and deviation.
        bias: Give each neuron a bias weight.
        mirror: Use the env's declared mirror symmetry, so that only one side must be learnt.
        masks: Take only the actions that the env's masks allow. By default, if it has any.
        stop_when_solved: Run the env's success tests after each generation, and stop when they
            pass. By default, as the env asks.
    """

    episodes: Count | None = None
    rematch_episodes: Count = 10
    normalise: bool = True
    bias: bool = True
    mirror: bool = False
    masks: bool = False
    stop_when_solved: bool | None = None


class TrainingSearch(Search):
    """Its counters and moments are those of the generation in progress.

    Attributes:
        exact: Whether a network's fitness cannot change, so that re-scoring is needless.
        moments: Of the observations in this generation's first call, if normalising.
    """

    evaluator: Evaluator

    def __init__(self, training: Training, interface: Interface, seeds: Seeds, rng: np.random.Generator) -> None:
        self.inputs, self.outputs, self.bias = interface.inputs, interface.outputs, training.bias
        self.rng, self._seeds, self._training = rng, seeds, training
        self.episodes, self.discrete = training.episodes or 1, bool((interface.heads["kind"] == CHOICE).all())
        self.exact = self.deterministic = False
        self.generation = self.evaluations = self.timesteps = self.seeds_used = 0
        self.scaling: Scaling | None = None
        self.moments: Moments | None = None
        self._last = self._latest = Episodes(seeds[0], self.episodes)

    def evaluate(self, *populations: Population, in_pairs: bool = False) -> Fitness:
        episodes = self._for_candidates(sum(map(len, populations)), self.episodes, in_pairs)
        if len(populations) == 1:
            return self._play(populations[0], episodes)
        return np.concatenate([self._play(population, episodes) for population in populations])

    def play(
        self, population: Population, episodes: int | None = None, *, in_pairs: bool = False, observations: bool = False
    ) -> Played:
        plan = self._for_candidates(len(population), episodes or self.episodes, in_pairs)
        if not observations:
            return Played(*self._results(population, plan)[:2])
        interface = self.evaluator.interface
        if interface.mirror is not None:
            raise UsageError("with mirror=True, observations are mirrored, and so do not describe an episode")
        if len(population) * plan.each * self.inputs > _MOST_DESCRIBED:
            raise UsageError(f"with observations, population × episodes × inputs may be at most {_MOST_DESCRIBED:,}")
        results = self._results(population, plan._replace(described=True))
        if results.tallies is None:
            raise UsageError(f"{self.evaluator.task.name} has no observations")
        tallies = results.tallies.reshape(len(population), plan.each, -1, self.inputs)
        means, origin = tallies[:, :, 0] / results.lengths[..., None], interface.origin
        offset = 0 if origin is None else origin
        return Played(results.returns, results.lengths, tallies[:, :, 2] + offset, means + offset)

    def _for_candidates(self, count: int, each: int, in_pairs: bool) -> Episodes:
        self.evaluations += count
        self._last = self._fresh(each, (count + 1) // 2 if in_pairs else 1)
        return self._last._replace(group=2) if in_pairs else self._last

    def match(self, policies: Sequence[tuple[Network, Scaling | None]], episodes: int) -> Fitness:
        self._fresh(episodes)
        return np.array([self.replay(*policy) for policy in policies])

    def rescore(self, population: Population, known: Fitness, *, fresh: bool = False) -> Fitness:
        if fresh:
            self._last = self._fresh(self.episodes)
        if self.exact and not math.isnan(np.add.reduce(known)):
            return known
        return self._play(population, self._last)

    def defend(self, champion: Champion, challenger: Champion) -> Champion:
        is_blank = math.isnan(champion.fitness) and self.init is None
        contestants = [challenger] if is_blank else [champion, challenger]
        if not self.exact:
            networks = [each.network for each in contestants]
            contestants = list(map(Champion, networks, self._rematch(networks), strict=True))
        else:
            if math.isnan(challenger.fitness):
                contestants[-1] = Champion(challenger.network, self.fitness(challenger.network))
            if math.isnan(contestants[0].fitness):
                contestants[0] = Champion(champion.network, self._rematch([champion.network])[0])
        return max(contestants, key=lambda each: each.fitness)

    def _rematch(self, networks: list[Network]) -> list[float]:
        episodes = self._fresh(max(self.episodes, 1 if self.deterministic else self._training.rematch_episodes))
        if len({network.layout for network in networks}) > 1:
            return [float(self._play(alone(network), episodes)[0]) for network in networks]
        together = Population(networks[0].layout, np.array([network.weights for network in networks]))
        return list(self._play(together, episodes).tolist())

    def _fresh(self, each: int, groups: int = 1) -> Episodes:
        first_seed = self._seeds[self.seeds_used]
        self.seeds_used += each * groups
        self._latest = Episodes(first_seed, each)
        return self._latest

    def replay(self, network: Network, scaling: Scaling | None) -> float:
        """The fitness of a policy that has a scaling of its own, on the generation's latest episodes."""
        return float(np.add.reduce(self._counted(alone(network), scaling, self._latest).returns[0])) / self._latest.each

    def sample(self, network: Network, scaling: Scaling | None, episodes: int) -> Results:
        """A policy's results on so many fresh episodes."""
        return self._counted(alone(network), scaling, self._fresh(episodes))

    def _counted(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        results = self.evaluator.play(population, scaling, episodes, tallied)
        self.timesteps += results.steps
        return results

    def _results(self, population: Population, episodes: Episodes) -> Results:
        if len(population) * episodes.each > MAX_EPISODES:
            raise UsageError(f"population × episodes may be at most {MAX_EPISODES:,}")
        tallied = self.scaling is not None and self.moments is None
        results = self._counted(population, self.scaling, episodes, tallied or episodes.described)
        if tallied:
            self.moments = results.moments
        return results

    def _play(self, population: Population, episodes: Episodes) -> Fitness:
        returns = self._results(population, episodes).returns
        fitness: Fitness = returns[:, 0].copy() if episodes.each == 1 else np.add.reduce(returns, 1) / episodes.each
        return fitness
