"""The claims of Mason, Duggan and Howley (2017).

The paper gives neither NDE's settings nor the poles' lengths, so every verdict rests on assumptions.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

from neuroevo.experiments.statistics import SIGNIFICANCE, Values, estimate
from neuroevo.papers.claims import (
    Claim,
    Finding,
    Published,
    all_of,
    claims_table,
    deviation,
    difference,
    higher,
    mean_of,
    p_text,
    same_mean,
)
from neuroevo.papers.nde_runs import AGENTS, AS_PUBLISHED, ESP, LENGTHS, NDE, NEAT, RESTARTING_NDE, WITH_BIAS
from neuroevo.papers.runs import Runs
from neuroevo.reports.tables import Table, interval, number

_TABLE_1 = {
    NDE: ((46313.8, 32991.3), (99028.5, 109294.0), (167100.3, 111380.5), (279708.6, 232386.9)),
    NEAT: ((30945.3, 22574.8), (239714.6, 401160.3), (459959.4, 447950.8), (918183.3, 258727.1)),
    ESP: ((64905.5, 38867.8), (150851.1, 57237.8), (327049.6, 260866.7), (453825.4, 169078.3)),
}
PUBLISHED = {agent: [Published(*cell, runs=10) for cell in column] for agent, column in _TABLE_1.items()}
_RIVALS = (NEAT, ESP)


def tables(runs: Runs) -> list[Table]:
    sections = {
        "Table 1: mean evaluations": _table_1(runs),
        "Conclusions, for Algorithm 1": _conclusions(runs, NDE),
        "Conclusions, for NDE with restarts": _conclusions(runs, RESTARTING_NDE),
    }
    judged = [
        claims_table(title, (claim._replace(assumed=True) for claim in claims), runs.fewest)
        for title, claims in sections.items()
    ]
    everywhere = [(env, agent) for env in LENGTHS for agent in AGENTS]
    biased = [(LENGTHS[0], agent) for agent in (*WITH_BIAS.values(), *AS_PUBLISHED.values())]
    return [_outcomes(runs, "Without a bias", everywhere), _outcomes(runs, "With a bias", biased), *judged]


def _table_1(runs: Runs) -> Iterator[Claim]:
    def cell(agent: str, label: str, k: int) -> Claim:
        paper = PUBLISHED[agent][k]
        finding = same_mean(runs.of(LENGTHS[k], label, "evaluations"), paper)
        return Claim(f"{label}, {LENGTHS[k]}", f"{number(paper.mean)} ± {number(paper.deviation)}", finding)

    yield from (cell(agent, agent, k) for k in range(len(LENGTHS)) for agent in PUBLISHED)
    yield from (cell(agent, AS_PUBLISHED.get(agent, WITH_BIAS[agent]), 0) for agent in PUBLISHED)


def _conclusions(runs: Runs, nde: str) -> Iterator[Claim]:
    def saving(k: int, winner: str, loser: str) -> Claim:
        """The paper prints no p-value, so its column has the one that its table 1 gives."""
        fewer, more = (PUBLISHED[agent][k] for agent in (winner, loser))
        ours = (runs.of(LENGTHS[k], nde if agent == NDE else agent, "evaluations") for agent in (loser, winner))
        paper = f"{number(more.mean - fewer.mean)}, {p_text(more.p_against(fewer))}"
        return Claim(f"At {LENGTHS[k]} {winner} needs fewer evaluations than {loser}", paper, higher(*ours))

    yield from (saving(0, NEAT, other) for other in (NDE, ESP))
    yield from (saving(k, NDE, rival) for k in range(1, len(LENGTHS)) for rival in _RIVALS)
    yield from (_scales_better(runs, nde, rival) for rival in _RIVALS)
    yield Claim(
        "On the longer poles NDE fails less than NEAT, and ESP",
        "",
        all_of(*(_fails_less(runs, nde, rival) for rival in _RIVALS)),
    )
    yield Claim("NDE's solutions have the fewest neurons that suffice", "", _is_smallest(runs, nde))


def _scales_better(runs: Runs, nde: str, rival: str) -> Claim:
    def extra_growth(its_last: Values, its_first: Values, last: Values, first: Values, axis: int = -1) -> Any:
        return difference(its_last, its_first, axis) - difference(last, first, axis)

    ends = [runs.of(LENGTHS[k], agent, "evaluations") for agent in (rival, nde) for k in (-1, 0)]
    paper = PUBLISHED[rival][-1].mean - PUBLISHED[rival][0].mean - (PUBLISHED[NDE][-1].mean - PUBLISHED[NDE][0].mean)
    ours = estimate(extra_growth, *ends)
    return Claim(
        f"From increase 0 to 3, {rival}'s cost grows more than NDE's",
        number(paper),
        Finding(interval(ours), ours.low > 0),
    )


def _fails_less(runs: Runs, nde: str, rival: str) -> Finding:
    ours, theirs = (np.concatenate([runs.of(env, agent, "solved") for env in LENGTHS[1:]]) for agent in (nde, rival))
    counts = [[np.count_nonzero(solved == outcome) for outcome in (0, 1)] for solved in (ours, theirs)]
    p = stats.fisher_exact(counts).pvalue
    text = f"{counts[0][0]} against {counts[1][0]} of {len(theirs)}, {p_text(p)}"
    return Finding(text, ours.mean() > theirs.mean() and p < SIGNIFICANCE)


def _is_smallest(runs: Runs, nde: str) -> Finding:
    """The least that suffices is the least that any agent solved that length with."""
    excess = []
    for env in LENGTHS:
        least = np.concatenate([_neurons(runs, env, agent) for agent in AGENTS]).min(initial=np.inf)
        excess += list(_neurons(runs, env, nde) - least)
    return Finding(f"{excess.count(0)} of {len(excess)}", bool(excess) and not any(excess))


def _neurons(runs: Runs, env: str, agent: str) -> Values:
    """Of each solution, with its output."""
    return runs.of(env, agent, "neurons")[runs.of(env, agent, "solved") == 1]


def _outcomes(runs: Runs, title: str, cells: list[tuple[str, str]]) -> Table:
    rows = []
    for env, agent in cells:
        costs, neurons = runs.of(env, agent, "evaluations"), _neurons(runs, env, agent)
        sizes = "{:g} ({:g} to {:g})".format(*np.percentile(neurons, [50, 0, 100])) if len(neurons) else ""
        spread = number(deviation(costs)) if len(costs) > 1 else ""
        solved = f"{len(neurons)} of {len(costs)}"
        rows.append([agent, env, solved, mean_of(costs), spread, number(float(np.median(costs))), sizes])
    return Table(title, ["Agent", "Pole", "Solved", "Mean evaluations", "Deviation", "Median", "Neurons"], rows)
