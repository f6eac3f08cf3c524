"""The agents, by name."""

import importlib
from typing import Any

from neuroevo.agents.agent import Agent
from neuroevo.agents.files import read_saved
from neuroevo.agents.learner import FilePath, Learner
from neuroevo.algorithms import climbers, cmaes, es, esp, memetic_populations, nde, neat
from neuroevo.errors import import_extra, unknown
from neuroevo.evaluation.envs import EnvLike
from neuroevo.evaluation.function import FitnessFunction


class HillClimber(Agent):
    """Mutates the weights of one network, and keeps what is no worse."""

    name, algorithm_class = "hill", climbers.Hill


class SimultaneousClimber(Agent):
    """Mutates weights and topology in the same step."""

    name, algorithm_class = "simultaneous", climbers.Simultaneous


class MemeticClimber(Agent):
    """Mutates the topology, and tunes the weights before judging it."""

    name, algorithm_class = "memetic", climbers.Memetic


class ConstrainedClimber(Agent):
    """The memetic climber, with a growing cap on connections."""

    name, algorithm_class = "constrained", climbers.Constrained


class InverseClimber(Agent):
    """Mutates the weights, and searches topologies before judging them."""

    name, algorithm_class = "inverse", climbers.Inverse


class MemeticPopulation(Agent):
    """A population of memetic climbers, with crossover."""

    name, algorithm_class = "population", memetic_populations.MemeticPopulation


class SharedMask(Agent):
    """One evolving mask for a population of weights."""

    name, algorithm_class = "sharedmask", memetic_populations.SharedMask


class Coevolution(Agent):
    """Masks and weights that evolve in two cooperating populations."""

    name, algorithm_class = "coevolution", memetic_populations.Coevolution


class NDE(Agent):
    """Neuro Differential Evolution: DE on weights and a GA on topology, growing from one neuron."""

    name, algorithm_class = "nde", nde.NDE


class NEAT(Agent):
    """NeuroEvolution of Augmenting Topologies."""

    name, algorithm_class = "neat", neat.NEAT


class ESP(Agent):
    """Enforced SubPopulations: one subpopulation for each neuron."""

    name, algorithm_class = "esp", esp.ESP


class CMAES(Agent):
    """Covariance matrix adaptation with restarts, for small networks."""

    name, algorithm_class = "cmaes", cmaes.CMAES


class ES(Agent):
    """Antithetic evolution strategies with Adam, for large networks."""

    name, algorithm_class = "es", es.ES


AGENTS: dict[str, type[Agent]] = {agent.name: agent for agent in Agent.__subclasses__()}
"""The evolved agents. Add your own to have `load` and `compare` know it."""

BASELINES = ("ppo", "a2c", "dqn", "sac", "recurrentppo")
"""Stable-Baselines3's agents, which need the `sb3` extra."""


def agent_class(name: str) -> type[Learner]:
    """The class of an evolved agent or a baseline, such as `agent_class("ppo")(env, seed=0)`."""
    if name in AGENTS:
        return AGENTS[name]
    if name not in BASELINES:
        raise unknown("agent", name, [*AGENTS, *BASELINES])
    import_extra("sb3_contrib", "sb3")
    return importlib.import_module("neuroevo.baselines.catalogue").CLASSES[name]


def load(path: FilePath, env: EnvLike | FitnessFunction | None = None, *, threads: int | None = None) -> Any:
    """Open a saved agent. It can `predict` at once, and an evolved one can go on learning.

    Args:
        env: Needed for training or scoring only if the file cannot rebuild its env: one that had no
            id, was wrapped or changed, or whose id names a module. Its own id keeps its saved arguments.
    """
    saved = read_saved(path)
    return agent_class(saved.agent).from_saved(saved, env, threads=threads)
