"""The public names, which `neuroevo` re-exports."""

from neuroevo.agents.agent import Agent
from neuroevo.agents.callbacks import Checkpoint, ProgressLog, TensorBoard
from neuroevo.agents.catalogue import (
    AGENTS,
    CMAES,
    ES,
    ESP,
    NDE,
    NEAT,
    ConstrainedClimber,
    HillClimber,
    InverseClimber,
    MemeticClimber,
    SimultaneousClimber,
    load,
)
from neuroevo.algorithms.search import Algorithm, Champion, Search
from neuroevo.errors import UsageError
from neuroevo.evaluation.function import FitnessFunction
from neuroevo.evaluation.scoring import evaluate, run_success_tests
from neuroevo.experiments.compare import compare
from neuroevo.networks.layout import Layout, Network, Population

__all__ = [
    "AGENTS", "CMAES", "ES", "ESP", "NDE", "NEAT", "Agent", "Algorithm", "Champion", "Checkpoint", "ConstrainedClimber", "FitnessFunction",
    "HillClimber", "InverseClimber", "Layout", "MemeticClimber", "Network", "Population",
    "ProgressLog", "Search", "SimultaneousClimber", "TensorBoard", "UsageError", "compare", "evaluate", "load",
    "run_success_tests",
]
