"""The evolved agents, by name."""

from neuroevo.agents.agent import AGENTS, Agent
from neuroevo.algorithms import ars, auto, climbers, cmaes, es, esp, memetic_populations, nde, neat


class Auto(Agent):
    """The one to start with: it finds its own network, episodes and restarts."""

    name, algorithm_class = "auto", auto.Auto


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


class ARS(Agent):
    """Augmented Random Search, for linear policies."""

    name, algorithm_class = "ars", ars.ARS


AGENTS.update({agent.name: agent for agent in Agent.__subclasses__()})
