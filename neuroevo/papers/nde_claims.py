"""The claims of Mason, Duggan and Howley (2017).

The paper gives neither NDE's settings nor the poles' lengths, so every verdict rests on assumptions.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

from neuroevo.experiments.statistics import SIGNIFICANCE, Values, estimate
from neuroevo.papers.claims import (
    Claim,
    Finding,
    Published,
    claims_table,
    deviation,
    difference,
    higher,
    mean_of,
    p_text,
    same_mean,
)
from neuroevo.papers.nde_runs import (
    AGENTS,
    BIASED,
    BIASED_AT_BASE,
    ESP,
    FORMER,
    FORMER_BIASED,
    LENGTHS,
    NDE,
    NEAT,
    UNBIASED,
    Lineup,
)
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
        "Table 1, without a bias": _table_1(runs, UNBIASED),
        "Table 1, with a bias": _table_1(runs, BIASED),
        "Conclusions, without a bias": _conclusions(runs, UNBIASED),
        "Conclusions, with a bias": _conclusions(runs, BIASED),
    }
    judged = [
        claims_table(title, (claim._replace(assumed=True) for claim in claims), runs.fewest)
        for title, claims in sections.items()
    ]
    unbiased, biased = (list(itertools.product(LENGTHS, labels)) for labels in (AGENTS, BIASED.values()))
    biased += [(LENGTHS[0], label) for label in BIASED_AT_BASE]
    for cells, label in ((unbiased, FORMER), (biased, FORMER_BIASED)):
        cells += [(env, label) for env in LENGTHS if (env, label) in runs]
    return [_outcomes(runs, "Runs without a bias", unbiased), _outcomes(runs, "Runs with a bias", biased), *judged]


def _table_1(runs: Runs, lineup: Lineup) -> Iterator[Claim]:
    for (k, env), method in itertools.product(enumerate(LENGTHS), lineup):
        paper = PUBLISHED[method][k]
        finding = same_mean(runs.of(env, lineup[method], "evaluations"), paper)
        yield Claim(f"{method} at {env}", f"{number(paper.mean)} ± {number(paper.deviation)}", finding)


def _conclusions(runs: Runs, lineup: Lineup) -> Iterator[Claim]:
    def saving(k: int, winner: str, loser: str) -> Claim:
        """The paper prints no p-value, so its column has the one that its table 1 gives."""
        fewer, more = (PUBLISHED[method][k] for method in (winner, loser))
        ours = (runs.of(LENGTHS[k], lineup[method], "evaluations") for method in (loser, winner))
        paper = f"{number(more.mean - fewer.mean)}, {p_text(more.p_against(fewer))}"
        return Claim(f"{winner} beats {loser} at {LENGTHS[k]}", paper, higher(*ours))

    yield from (saving(0, NEAT, other) for other in (NDE, ESP))
    yield from (saving(k, NDE, rival) for k in range(1, len(LENGTHS)) for rival in _RIVALS)
    yield from (_scales_better(runs, lineup, rival) for rival in _RIVALS)
    yield from (_fails_less(runs, lineup, rival) for rival in _RIVALS)
    yield Claim("NDE's solutions have the fewest neurons that suffice", "", _is_smallest(runs, lineup[NDE]))


def _scales_better(runs: Runs, lineup: Lineup, rival: str) -> Claim:
    def extra_growth(its_last: Values, its_first: Values, last: Values, first: Values, axis: int = -1) -> Any:
        return difference(its_last, its_first, axis) - difference(last, first, axis)

    ends = [runs.of(LENGTHS[k], lineup[method], "evaluations") for method in (rival, NDE) for k in (-1, 0)]
    paper = PUBLISHED[rival][-1].mean - PUBLISHED[rival][0].mean - (PUBLISHED[NDE][-1].mean - PUBLISHED[NDE][0].mean)
    ours = estimate(extra_growth, *ends)
    # Costs are capped, so an NDE that starts badly has little room to grow.
    finding = Finding(interval(ours), ours.low > 0 and bool(ends[0].mean() > ends[2].mean()))
    return Claim(f"{rival}'s cost grows more than NDE's, and ends higher", number(paper), finding)


def _fails_less(runs: Runs, lineup: Lineup, rival: str) -> Claim:
    nde, other = (
        np.concatenate([runs.of(env, lineup[each], "solved") for env in LENGTHS[1:]]) for each in (NDE, rival)
    )
    counts = [[np.count_nonzero(solved == outcome) for outcome in (0, 1)] for solved in (nde, other)]
    p = stats.fisher_exact(counts).pvalue
    text = f"{counts[0][0]} against {counts[1][0]} of {len(other)}, {p_text(p)}"
    finding = Finding(text, nde.mean() > other.mean() and p < SIGNIFICANCE)
    return Claim(f"NDE fails less than {rival} on the longer poles", "", finding)


def _is_smallest(runs: Runs, nde: str) -> Finding:
    """The least that suffices is the least that any agent solved that length with."""
    excess = []
    for env in LENGTHS:
        least = np.concatenate([_neurons(runs, env, agent) for agent in (*AGENTS, nde)]).min(initial=np.inf)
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
