"""An experiment's results, grouped by env and agent, and as rows of plain values."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from neuroevo.experiments.experiment import Experiment
from neuroevo.experiments.records import Failure, Reference, Run
from neuroevo.experiments.statistics import AgentSummary, EnvSummary, reference_score

_COSTS = ("evaluations", "timesteps", "seconds")
_NOT_IMPORTED = ("evaluations", "generation", "generations", "budget", "setup_seconds", "scoring_seconds")


@dataclass(frozen=True)
class Findings:
    """Attributes:
    runs: The finished runs, by env, agent and seed, and then the imported ones.
    command: What repeats the experiment.
    is_partial: Whether its folder has runs of other seeds too, so that no report was written.
    """

    experiment: Experiment
    runs: list[Run]
    failures: list[Failure]
    command: str
    references: list[Reference] = field(default_factory=list)
    is_partial: bool = False

    @functools.cached_property
    def envs(self) -> list[EnvSummary]:
        grouped: dict[str, dict[str, list[Run]]] = {env.label: defaultdict(list) for env in self.experiment.env}
        for run in self.runs:
            grouped[run.definition.env][run.definition.agent].append(run)
        summaries = [
            EnvSummary(
                label,
                [AgentSummary(runs) for runs in agents.values()],
                [failure for failure in self.failures if failure.definition.env == label],
                [reference for reference in self.references if reference.env == label],
            )
            for label, agents in grouped.items()
        ]
        return [summary for summary in summaries if summary.agents or summary.failures]

    def rows(self) -> list[dict[str, Any]]:
        """One for each finished run, as in `results.csv`."""
        return [_marked(run, _row(run)) for run in self.runs]

    def curve_rows(self) -> list[dict[str, Any]]:
        """One for each point of each curve, as in `curves.csv`."""
        return [
            _marked(run, _identity(run) | vars(point) | {"input_connections": _joined(point.input_connections)})
            for run in self.runs
            for point in run.curve
        ]

    def reference_rows(self) -> list[dict[str, Any]]:
        """One for each reference on each env, as in `references.csv`."""
        return [
            {"env": each.env, "reference": each.label, "episodes": len(each.returns), "scored_on": each.scored_on}
            | dict(zip(("score", "score_low", "score_high"), map(float, reference_score(each)), strict=True))
            for each in self.references
        ]

    def summary_rows(self) -> list[dict[str, Any]]:
        """One for each agent on each env, as in `summary.csv`."""
        rows = []
        for env in self.envs:
            contrasts = {contrast.other.label: contrast for contrast in env.contrasts}
            for agent in env.agents:
                row: dict[str, Any] = {"env": env.label, "agent": agent.label, "runs": len(agent.runs)}
                row |= dict(zip(("iqm", "iqm_low", "iqm_high"), map(float, agent.score), strict=True))
                row |= {"mean": float(agent.scores.mean()), "winner": agent is env.winner}
                contrast = contrasts.get(agent.label)
                row["leader_improves_probability"] = contrast and float(contrast.improvement.value)
                row["welch_p_against_leader"] = contrast and contrast.p_value
                was_tested = env.has_success_tests and not agent.is_imported
                row["solved"] = agent.solved if was_tested else None
                row["mean_cost_to_solve"] = float(agent.cost.value) if was_tested else None
                for threshold in self.experiment.thresholds:
                    reach = agent.reaching(threshold)._asdict()
                    row |= {f"{name}_to_{threshold:g}": value for name, value in reach.items()}
                rows.append(row | {"imported": agent.is_imported})
        return rows


def _identity(run: Run) -> dict[str, Any]:
    return {"env": run.definition.env, "agent": run.definition.agent, "seed": run.seed}


def _row(run: Run) -> dict[str, Any]:
    return {
        **_identity(run),
        **{name: getattr(run.final, name) for name in ("score", "timesteps", "seconds", "evaluations", "fitness")},
        "generations": run.final.generation,
        "budget": f"{run.definition.budget.amount:.15g} {run.definition.budget.unit}",
        "solved": run.solved_at is not None if run.has_success_tests else None,
        **{f"{unit}_to_solve": getattr(run.solution, unit, None) for unit in _COSTS},
        **{name: getattr(run, name) for name in ("neurons", "connections", "setup_seconds", "scoring_seconds")},
    }


def _marked(run: Run, row: dict[str, Any]) -> dict[str, Any]:
    """Says whether the run was imported. If so, what its file did not give is left empty."""
    is_imported = run.source is not None
    return row | {name: None for name in _NOT_IMPORTED if is_imported and name in row} | {"imported": is_imported}


def _joined(counts: list[int] | None) -> str:
    return " ".join(map(str, counts or ()))
