"""What is kept of each run of the NDE paper, and the labels that `nde.toml` gives its agents."""

from neuroevo.experiments.records import Run
from neuroevo.papers.runs import Row, identity

LENGTHS = tuple(f"increase {k}" for k in range(4))
NDE, NEAT, ESP, CMAES = AGENTS = "NDE", "NEAT", "ESP", "CMA-ES"
BIASED_AT_BASE = tuple(f"{agent}, bias" for agent in AGENTS if agent != NDE)
FORMER, FORMER_BIASED = "NDE with restarts", "NDE with restarts, bias"  # In tables that release 0.1 wrote.

# Who stands for each of the paper's three methods.
Lineup = dict[str, str]
UNBIASED: Lineup = {NDE: NDE, NEAT: NEAT, ESP: ESP}
BIASED: Lineup = {NDE: "NDE, bias", NEAT: "NEAT, published neurons", ESP: "ESP, published neurons"}


def row(run: Run) -> Row:
    """An unsolved run counts as its whole budget, as in the paper's means."""
    network = {"neurons": run.neurons, "connections": run.connections}
    return identity(run) | {"solved": int(run.solution is not None), "evaluations": int(run.cost)} | network
