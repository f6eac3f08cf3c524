"""The claims of section IV of Togelius, Gomez and Schmidhuber (2008), judged on unseen races."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

from neuroevo.experiments.statistics import SIGNIFICANCE, Values, estimate, probability_of_improvement
from neuroevo.papers.claims import (
    Claim,
    Finding,
    Published,
    all_of,
    claims_table,
    deviation,
    higher,
    mean_of,
    same_figure,
    same_mean,
)
from neuroevo.papers.memetic_runs import (
    ALL_OFF,
    ALL_ON,
    CONSTRAINED,
    DRIVING,
    ENVS,
    EXTENDED,
    EXTENDED_INPUTS,
    HIDDEN,
    HILL,
    HILLS,
    INVERSE,
    MEMETIC,
    SCALED_HILL,
    SCALED_MEMETIC,
    SIMULTANEOUS,
    SLOWLY_CONSTRAINED,
    STANDARD,
    STANDARD_INPUTS,
    SWEEP,
)
from neuroevo.papers.runs import Runs
from neuroevo.reports.tables import Table, interval, number

_RUNS = 50
_BARELY_ABOVE_RANDOM = 3.0  # The paper's own description of this fitness.
_RELIABLE_SHARE = 0.75


def tables(runs: Runs) -> list[Table]:
    sections = {
        "Hill-climbing, alone and with topology": _hill_climbers,
        "The memetic climber": _memetic_climber,
        "The constrained climber": _constrained_climber,
        "The inverse climber": _inverse_climber,
        "The climbers compared": _comparisons,
    }
    claims = [claims_table(title, section(runs), runs.fewest) for title, section in sections.items()]
    return [_outcomes(runs), *claims]


def _hill_climbers(runs: Runs) -> Iterator[Claim]:
    standard, extended = ({p: runs.of(env, label, "score") for p, label in HILLS.items()} for env in ENVS)
    yield Claim("The hill-climber drives well on standard inputs", "", _drives(standard[1.0]))
    yield Claim("There, more connections are better (rank correlation with p)", "", _rises(standard))

    best = max(extended.values(), key=np.mean)
    stuck = estimate(np.mean, best).low <= _BARELY_ABOVE_RANDOM
    yield Claim("On extended inputs no p learns to drive (best mean)", "about 3.0", Finding(mean_of(best), stuck))
    sparse, dense = (np.concatenate([extended[p] for p in pair]) for pair in ((0.25, 0.5), (0.75, 1.0)))
    yield Claim("There, p = 0.25 and 0.5 beat p = 0.75 and 1", "", higher(sparse, dense))
    spreads = (same_figure(deviation, extended[p], figure, _RUNS) for p, figure in ((0.25, 3.2), (0.5, 2.3)))
    yield Claim("Their standard deviations", "3.2; 2.3", all_of(*spreads))

    for env in ENVS:
        scores = runs.of(env, SIMULTANEOUS, "score")
        flat = Finding(mean_of(scores), estimate(np.mean, scores).low <= _BARELY_ABOVE_RANDOM)
        yield Claim(f"The simultaneous climber does not learn on {env} inputs", "", flat)


def _memetic_climber(runs: Runs) -> Iterator[Claim]:
    both = all_of(*(_drives(runs.of(STANDARD, start, "score")) for start in (ALL_ON, ALL_OFF)))
    yield Claim("On standard inputs it drives well from all on, and from all off", "", both)
    yield Claim("There, all on learns sooner than all off", "", _sooner(runs, STANDARD, ALL_ON, ALL_OFF))
    ratio = estimate(_ratio, runs.of(EXTENDED, ALL_OFF, "score"), runs.of(EXTENDED, HILL, "score"))
    tenfold = Finding(f"{interval(ratio)} times", ratio.low > 1 and ratio.high >= 10)
    yield Claim("On extended inputs it scores an order of magnitude above the hill-climber", "", tenfold)
    yield Claim("There, all off learns sooner than all on", "", _sooner(runs, EXTENDED, ALL_OFF, ALL_ON))

    yield _connections(runs, STANDARD, ALL_OFF, 31.0, 3.4, ", from all off")
    yield _connections(runs, STANDARD, ALL_ON, 31.0, 3.71, ", from all on")
    yield _connections(runs, EXTENDED, ALL_OFF, 55.0, 5.6, ", from all off")
    yield _connections(runs, EXTENDED, ALL_ON, 54.6, 5.0, ", from all on")
    shares = np.hstack([input_shares(runs, start) for start in (ALL_ON, ALL_OFF)])
    yield _input_use(shares, 0.51, 0.45)
    lowest = estimate(np.mean, shares[shares.mean(axis=1).argmin()])
    none_ignored = Finding(interval(lowest), lowest.value > 2 / 3 * shares.mean())
    yield Claim("No input is connected much less than the rest (lowest share)", "", none_ignored)


def _constrained_climber(runs: Runs) -> Iterator[Claim]:
    yield from _on_both_envs(runs, CONSTRAINED)
    slower = all_of(*(_sooner(runs, env, MEMETIC[env], CONSTRAINED) for env in ENVS))
    yield Claim("The memetic climber learns sooner, on both", "", slower)
    for label, note in ((CONSTRAINED, ""), (SLOWLY_CONSTRAINED, ", with a first stage of 50")):
        claims = (
            _connections(runs, STANDARD, label, 22.3, 1.1, note),
            _connections(runs, EXTENDED, label, 44.4, 0.9, note),
            _input_use(input_shares(runs, label), 0.33, 0.28, note),
        )
        yield from (claim._replace(assumed=label == SLOWLY_CONSTRAINED) for claim in claims)


def _inverse_climber(runs: Runs) -> Iterator[Claim]:
    yield from _on_both_envs(runs, INVERSE)
    yield _connections(runs, STANDARD, INVERSE, 27.7, 4.2)
    yield _connections(runs, EXTENDED, INVERSE, 50.8, 5.0)
    yield _input_use(input_shares(runs, INVERSE), 0.48, 0.42)


def _comparisons(runs: Runs) -> Iterator[Claim]:
    three = {env: [runs.of(env, label, "score") for label in (MEMETIC[env], CONSTRAINED, INVERSE)] for env in ENVS}
    for env in ENVS:
        gains = all_of(*(higher(scores, runs.of(env, HILL, "score")) for scores in three[env]))
        yield Claim(f"On {env} inputs memetic, constrained and inverse each beat hill", "", gains)

    hill_first = _sooner(runs, STANDARD, HILL, ALL_ON)
    yield Claim(
        "On standard inputs hill learns no sooner than memetic", "", hill_first._replace(holds=not hill_first.holds)
    )
    order = all_of(_sooner(runs, STANDARD, ALL_ON, INVERSE), _sooner(runs, STANDARD, INVERSE, CONSTRAINED))
    yield Claim("There, memetic learns sooner than inverse, and inverse than constrained", "", order)
    early = estimate(_ratio, runs.of(STANDARD, ALL_ON, "score_2500"), runs.of(STANDARD, ALL_ON, "score"))
    nearly_there = Finding(interval(early), early.high >= 0.9)
    yield Claim("There, memetic is near its final score after 50 generations (share of it)", "", nearly_there)

    memetic, constrained, inverse = three[EXTENDED]
    ahead = all_of(higher(inverse, memetic), higher(inverse, constrained))
    yield Claim("On extended inputs inverse ends above memetic and constrained", "", ahead)
    sooner = all_of(*(_sooner(runs, EXTENDED, INVERSE, other) for other in (ALL_OFF, CONSTRAINED)))
    yield Claim("It also learns sooner than both", "", sooner)
    spreads = (same_figure(deviation, *pair, _RUNS) for pair in zip(three[EXTENDED], (3.9, 4.0, 2.1), strict=True))
    yield Claim("There, the standard deviations of memetic, constrained and inverse", "3.9; 4.0; 2.1", all_of(*spreads))
    reliable = (Finding(_drivers(scores), (scores >= DRIVING).mean() >= _RELIABLE_SHARE) for scores in three[EXTENDED])
    yield Claim("There, those three solve the task reliably", "", all_of(*reliable))
    hill = runs.of(EXTENDED, HILL, "score")
    yield Claim("There, hill never does", "", Finding(_drivers(hill), hill.max() < DRIVING))


def _outcomes(runs: Runs) -> Table:
    on_both = [*HILLS.values(), SIMULTANEOUS, ALL_ON, ALL_OFF, CONSTRAINED, SLOWLY_CONSTRAINED, INVERSE]
    additions = [SCALED_HILL, SCALED_MEMETIC, *(label for label in SWEEP.values() if label != ALL_OFF)]
    rows = []
    for env, labels in ((STANDARD, on_both), (EXTENDED, on_both + additions)):
        for label in labels:
            scores, fitness = runs.of(env, label, "score"), runs.of(env, label, "fitness")
            rows.append([label, env, mean_of(scores), number(fitness.mean()), _drivers(scores)])
    return Table("Final scores", ["Climber", "Inputs", "Score", "Training fitness", f"Runs at {DRIVING} or more"], rows)


def input_shares(runs: Runs, label: str) -> Values:
    """Shape (inputs, runs): the share of each extended input's connections that are on at the end."""
    return np.array([runs.of(EXTENDED, label, f"from_input_{i + 1}") for i in range(EXTENDED_INPUTS)]) / HIDDEN


def _input_use(shares: Values, standard: float, extra: float, note: str = "") -> Claim:
    groups = zip(np.split(shares, [STANDARD_INPUTS]), (standard, extra), strict=True)
    finding = all_of(*(same_figure(np.mean, group.mean(axis=0), figure, _RUNS) for group, figure in groups))
    return Claim(f"Share on from inputs 1 to 8, and from 9 to 17{note}", f"{standard}; {extra}", finding)


def _connections(runs: Runs, env: str, label: str, mean: float, spread: float, note: str = "") -> Claim:
    finding = same_mean(runs.of(env, label, "connections"), Published(mean, spread, _RUNS))
    return Claim(f"Connections on {env} inputs{note}", f"{mean} ± {spread}", finding)


def _on_both_envs(runs: Runs, label: str) -> Iterator[Claim]:
    standard, extended = (runs.of(env, label, "score") for env in ENVS)
    yield Claim("It drives well on standard and on extended inputs", "", all_of(_drives(standard), _drives(extended)))
    yield Claim("It ends higher on standard inputs", "", higher(standard, extended))


def _drives(scores: Values) -> Finding:
    return Finding(mean_of(scores), estimate(np.mean, scores).low >= DRIVING)


def _drivers(scores: Values) -> str:
    return f"{np.count_nonzero(scores >= DRIVING)} of {len(scores)}"


def _ratio(one: Values, other: Values, axis: int = -1) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):  # A few runs of the hill-climber may all score 0.
        return one.mean(axis) / other.mean(axis)


def _rises(scores: dict[float, Values]) -> Finding:
    shares = np.repeat(list(scores), [len(each) for each in scores.values()])
    result = stats.spearmanr(shares, np.concatenate(list(scores.values())))
    return Finding(f"{result.statistic:.2f}", result.statistic > 0 and result.pvalue < SIGNIFICANCE)


def _sooner(runs: Runs, env: str, one: str, other: str) -> Finding:
    """By ranks, since some runs never get there. Shows the chance that a run of `one` drives first."""
    first, second = (-runs.of(env, label, "evaluations_to_drive") for label in (one, other))
    chance = estimate(probability_of_improvement, first, second)
    return Finding(interval(chance), chance.low > 0.5)
