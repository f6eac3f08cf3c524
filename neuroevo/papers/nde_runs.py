"""What is kept of each run of the NDE paper, and the labels that `nde.toml` gives its agents."""

from neuroevo.experiments.records import Run
from neuroevo.papers.runs import Row, identity

LENGTHS = tuple(f"increase {k}" for k in range(4))
NDE, NEAT, ESP, RESTARTING_NDE, CMAES = AGENTS = "NDE", "NEAT", "ESP", "NDE with restarts", "CMA-ES"
WITH_BIAS = {agent: f"{agent}, bias" for agent in AGENTS}
AS_PUBLISHED = {agent: f"{agent}, published neurons" for agent in (NEAT, ESP)}


def row(run: Run) -> Row:
    """An unsolved run counts as its whole budget, as the paper's means seem to."""
    evaluations = run.solution.evaluations if run.solution else int(run.definition.budget.amount)
    network = {"neurons": run.neurons, "connections": run.connections}
    return identity(run) | {"solved": int(run.solution is not None), "evaluations": evaluations} | network
