"""A comparison's tables, as text that the terminal and the HTML report both show."""

import math
from typing import NamedTuple

from neuroevo.experiments.records import Reference
from neuroevo.experiments.statistics import AgentSummary, EnvSummary, Estimate, reference_score


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def number(value: float) -> str:
    """Three significant digits, with large numbers in thousands (k), millions or billions."""
    rounded = float(f"{float(f'{value:.12g}'):.3g}")  # The order of a sum must not decide a tie.
    for least, size, suffix in ((1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if 1e12 > abs(rounded) >= least:
            return f"{rounded / size:g}{suffix}"
    return f"{rounded:g}"


def interval(estimate: Estimate) -> str:
    value, low, high = map(number, estimate)
    return value if math.isnan(estimate.low) else f"{value} [{low}, {high}]"


def as_markdown(table: Table) -> str:
    """For our own words and numbers: nothing is escaped."""
    header, *rows = ("| " + " | ".join(cells) + " |\n" for cells in (table.header, *table.rows))
    return header + "|---" * len(table.header) + "|\n" + "".join(rows)


def tables(env: EnvSummary, thresholds: list[float]) -> list[Table]:
    if not env.agents:
        return []
    candidates = [_scores(env), _references(env), _solving(env), _reaching(env, thresholds), _contrasts(env)]
    return [table for table in candidates if table.rows]


def _name(agent: AgentSummary, env: EnvSummary) -> str:
    return f"{agent.label} ({agent.definition.budget})" if env.budgets_differ else agent.label


def _scores(env: EnvSummary) -> Table:
    budget = "unequal budgets" if env.budgets_differ else f"{env.agents[0].definition.budget} a run"
    return Table(
        f"Score on {env.agents[0].definition.episodes:,} unseen episodes, {budget}"
        + " (imported runs: as their files say)" * any(agent.is_imported for agent in env.agents),
        ["agent", "runs", "IQM [95% CI]", "worst", "best", "steps", "seconds"],
        [
            [
                _name(agent, env),
                str(len(agent.runs)),
                interval(agent.score),
                *map(
                    number, (agent.scores.min(), agent.scores.max(), agent.median("timesteps"), agent.median("seconds"))
                ),
            ]
            for agent in env.agents
        ],
    )


def _references(env: EnvSummary) -> Table:
    def row(reference: Reference) -> list[str]:
        score = reference_score(reference)
        counts = [(agent, sum(agent.scores > score.value)) for agent in env.agents]
        above = [f"{agent.label} {count}/{len(agent.runs)}" for agent, count in counts if count]
        view = f" (on {reference.scored_on})" if reference.scored_on else ""
        return [reference.label + view, interval(score), ", ".join(above) or "none"]

    return Table(
        "References: finished policies, on the same episodes and with no budget",
        ["reference", "score [95% CI over episodes]", "runs above it"],
        list(map(row, env.references)),
    )


def _solving(env: EnvSummary) -> Table:
    return Table(
        "Success tests (an unsolved run costs its whole budget)",
        ["agent", "solved", "mean cost [95% CI]", "unit"],
        [
            [agent.label, f"{agent.solved} of {len(agent.runs)}", interval(agent.cost), agent.definition.budget.unit]
            for agent in env.trained
            if env.has_success_tests
        ],
    )


def _reaching(env: EnvSummary, thresholds: list[float]) -> Table:
    def cell(agent: AgentSummary, threshold: float) -> str:
        runs, seconds, timesteps = agent.reaching(threshold)
        cost = f"{number(seconds)} s, {number(timesteps)} steps" if math.isfinite(seconds) else "not reached"
        return f"{cost} ({runs}/{len(agent.runs)})"

    return Table(
        "Median cost to reach a score (and the runs that did)",
        ["agent", *(f"{threshold:g}" for threshold in thresholds)],
        [[agent.label, *(cell(agent, each) for each in thresholds)] for agent in env.agents if thresholds],
    )


def _contrasts(env: EnvSummary) -> Table:
    return Table(
        f"{env.leader.label} against the others",
        ["against", "P(improvement) [95% CI]", "Welch p"],
        [
            [each.other.label, interval(each.improvement), "n/a" if math.isnan(each.p_value) else f"{each.p_value:.2g}"]
            for each in env.contrasts
        ],
    )
