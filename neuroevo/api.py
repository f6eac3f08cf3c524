"""The public names, which `neuroevo` re-exports."""

from neuroevo.agents.agent import Agent
from neuroevo.agents.budget import Budget
from neuroevo.agents.callbacks import Checkpoint, ProgressLog, TensorBoard
from neuroevo.agents.catalogue import (
    AGENTS,
    ARS,
    CMAES,
    ES,
    ESP,
    NDE,
    NEAT,
    Auto,
    Coevolution,
    ConstrainedClimber,
    HillClimber,
    InverseClimber,
    MemeticClimber,
    MemeticPopulation,
    SharedMask,
    SimultaneousClimber,
)
from neuroevo.agents.problem import Problem
from neuroevo.agents.shipped import pretrained
from neuroevo.algorithms.search import Algorithm, Champion, Search
from neuroevo.catalogue import agent_class, load
from neuroevo.comparison import compare
from neuroevo.errors import UsageError
from neuroevo.evaluation.function import FitnessFunction
from neuroevo.evaluation.scoring import evaluate, run_success_tests
from neuroevo.networks.layout import Layout, Network, Population
from neuroevo.reports.plotting import plot
from neuroevo.reports.viewing import draw, watch

__all__ = [
    "AGENTS",
    "ARS",
    "CMAES",
    "ES",
    "ESP",
    "NDE",
    "NEAT",
    "Agent",
    "Algorithm",
    "Auto",
    "Budget",
    "Champion",
    "Checkpoint",
    "Coevolution",
    "ConstrainedClimber",
    "FitnessFunction",
    "HillClimber",
    "InverseClimber",
    "Layout",
    "MemeticClimber",
    "MemeticPopulation",
    "Network",
    "Population",
    "Problem",
    "ProgressLog",
    "Search",
    "SharedMask",
    "SimultaneousClimber",
    "TensorBoard",
    "UsageError",
    "agent_class",
    "compare",
    "draw",
    "evaluate",
    "load",
    "plot",
    "pretrained",
    "run_success_tests",
    "watch",
]
