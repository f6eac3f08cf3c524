"""The claims of section IV of Togelius, Gomez and Schmidhuber (2008), judged on unseen races."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import stats

from neuroevo.experiments.statistics import SIGNIFICANCE, Estimate, Values, estimate, probability_of_improvement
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

# The paper's words as numbers. Each must hold for the whole of our interval.
_BARELY_ABOVE_RANDOM = 3  # Its own description of this fitness.
_POOR = 5
_NEARLY_ALL = 0.9
_NOT_MUCH_LESS = 2 / 3
_ALIKE = 1  # Waypoint.
_HARDLY_SOONER = 0.7
_RELIABLY = 2 / 3


def tables(runs: Runs) -> list[Table]:
    slowly = (claim._replace(assumed=True) for claim in _constrained_climber(runs, SLOWLY_CONSTRAINED))
    sections = {
        "The hill-climber and the simultaneous climber": _hill_climbers(runs),
        "The memetic climber": _memetic_climber(runs),
        "The constrained climber, as printed": _constrained_climber(runs, CONSTRAINED),
        "The constrained climber, with a first stage of 50": slowly,
        "The inverse climber": _inverse_climber(runs),
        "All climbers on standard inputs": _on_standard_inputs(runs),
        "All climbers on extended inputs": _on_extended_inputs(runs),
    }
    claims = [claims_table(title, section, runs.fewest) for title, section in sections.items()]
    return [_outcomes(runs), *claims]


def _hill_climbers(runs: Runs) -> Iterator[Claim]:
    standard, extended = ({p: runs.of(env, label, "score") for p, label in HILLS.items()} for env in ENVS)
    yield Claim(f"On standard inputs hill drives well (over {DRIVING})", "", _drives(standard[1.0]))
    yield Claim("There, more connections are better (rank correlation with p)", "", _rises(standard))

    means = [estimate(np.mean, scores) for scores in extended.values()]
    stuck = Finding(interval(max(means)), all(mean.high < _POOR for mean in means))
    yield Claim(f"On extended inputs no p learns to drive (best mean under {_POOR})", "about 3.0", stuck)
    dense = np.concatenate([extended[0.75], extended[1.0]])
    for p, spread in ((0.25, 3.2), (0.5, 2.3)):
        yield Claim(f"There, p = {p} beats p = 0.75 and 1", "", higher(extended[p], dense))
        yield Claim("Its standard deviation", str(spread), same_figure(deviation, extended[p], spread, _RUNS))

    for env in ENVS:
        mean = estimate(np.mean, runs.of(env, SIMULTANEOUS, "score"))
        flat = Finding(interval(mean), mean.high < _BARELY_ABOVE_RANDOM)
        yield Claim(f"On {env} inputs simultaneous does not learn (under {_BARELY_ABOVE_RANDOM})", "", flat)


def _memetic_climber(runs: Runs) -> Iterator[Claim]:
    starts = [runs.of(STANDARD, start, "score") for start in (ALL_ON, ALL_OFF)]
    yield Claim("On standard inputs it drives well from all on, and from all off", "", all_of(*map(_drives, starts)))
    yield Claim(f"There, both end alike (within {_ALIKE})", "", _alike(*starts))
    yield Claim("There, all on learns sooner than all off", "", _sooner(runs, STANDARD, ALL_ON, ALL_OFF))
    ratio = estimate(_ratio, runs.of(EXTENDED, ALL_OFF, "score"), runs.of(EXTENDED, HILL, "score"))
    tenfold = Finding(interval(ratio), ratio.low >= 10)
    yield Claim("On extended inputs it scores an order of magnitude above hill (ratio)", "", tenfold)
    yield Claim("There, all off learns sooner than all on", "", _sooner(runs, EXTENDED, ALL_OFF, ALL_ON))

    yield _connections(runs, STANDARD, ALL_OFF, 31.0, 3.4, ", from all off")
    yield _connections(runs, STANDARD, ALL_ON, 31.0, 3.71, ", from all on")
    yield _connections(runs, EXTENDED, ALL_OFF, 55.0, 5.6, ", from all off")
    yield _connections(runs, EXTENDED, ALL_ON, 54.6, 5.0, ", from all on")
    shares = np.hstack([input_shares(runs, start) for start in (ALL_ON, ALL_OFF)])
    yield _input_use(shares, 0.51, 0.45)
    lowest = estimate(np.mean, shares[shares.mean(axis=1).argmin()] / shares.mean())
    none_ignored = Finding(interval(lowest), lowest.low > _NOT_MUCH_LESS)
    yield Claim(f"No input is connected much less (under {_NOT_MUCH_LESS:.2f} of the average)", "", none_ignored)


def _constrained_climber(runs: Runs, label: str) -> Iterator[Claim]:
    yield from _on_both_envs(runs, label)
    slower = all_of(*(_sooner(runs, env, MEMETIC[env], label) for env in ENVS))
    yield Claim("Memetic learns sooner, on both", "", slower)
    yield Claim("Memetic has more connections, on both", "", _denser(runs, ALL_OFF, label))
    yield Claim("So has inverse", "", _denser(runs, INVERSE, label))
    yield _connections(runs, STANDARD, label, 22.3, 1.1)
    yield _connections(runs, EXTENDED, label, 44.4, 0.9)
    yield _input_use(input_shares(runs, label), 0.33, 0.28)
    last = all_of(*(_sooner(runs, env, INVERSE, label) for env in ENVS))
    yield Claim("Inverse learns sooner too, on both", "", last)


def _inverse_climber(runs: Runs) -> Iterator[Claim]:
    yield from _on_both_envs(runs, INVERSE)
    yield Claim("Memetic has more connections, on both", "", _denser(runs, ALL_OFF, INVERSE))
    yield _connections(runs, STANDARD, INVERSE, 27.7, 4.2)
    yield _connections(runs, EXTENDED, INVERSE, 50.8, 5.0)
    yield _input_use(input_shares(runs, INVERSE), 0.48, 0.42)


def _on_standard_inputs(runs: Runs) -> Iterator[Claim]:
    three = _three_climbers(runs, STANDARD)
    yield from _against_hill(runs, STANDARD)
    alike = all_of(*(_alike(three["memetic"], three[other]) for other in (CONSTRAINED, INVERSE)))
    yield Claim(f"Memetic ends like constrained, and inverse (within {_ALIKE})", "", alike)
    hill_first = _chance_of_driving_first(runs, STANDARD, HILL, ALL_ON)
    matched = Finding(interval(hill_first), hill_first.high < _HARDLY_SOONER)
    yield Claim(f"Hill learns hardly sooner than memetic (under {_HARDLY_SOONER})", "", matched)
    yield Claim("Memetic learns sooner than inverse", "", _sooner(runs, STANDARD, ALL_ON, INVERSE))
    early = estimate(_ratio, runs.of(STANDARD, ALL_ON, "score_2500"), three["memetic"])
    nearly_there = Finding(interval(early), early.low >= _NEARLY_ALL)
    yield Claim(f"After 50 generations memetic has nearly its final score (over {_NEARLY_ALL} of it)", "", nearly_there)


def _on_extended_inputs(runs: Runs) -> Iterator[Claim]:
    three = _three_climbers(runs, EXTENDED)
    yield from _against_hill(runs, EXTENDED)
    for other in ("memetic", CONSTRAINED):
        yield Claim(f"Inverse beats {other}", "", higher(three[INVERSE], three[other]))
    yield Claim("Inverse learns sooner than memetic", "", _sooner(runs, EXTENDED, INVERSE, ALL_OFF))
    spreads = (same_figure(deviation, *pair, _RUNS) for pair in zip(three.values(), (3.9, 4.0, 2.1), strict=True))
    yield Claim("Standard deviations of memetic, constrained and inverse", "3.9; 4.0; 2.1", all_of(*spreads))
    steadier = all_of(*(_varies_more(three[other], three[INVERSE]) for other in ("memetic", CONSTRAINED)))
    yield Claim("Memetic's and constrained's are above inverse's", "1.8; 1.9", steadier)
    shares = [estimate(np.mean, (scores >= DRIVING).astype(np.float64)) for scores in three.values()]
    reliable = all_of(*(Finding(interval(share), share.low > _RELIABLY) for share in shares))
    yield Claim(f"All three solve the task reliably (over {_RELIABLY:.2f} of runs reach {DRIVING})", "", reliable)
    hill = runs.of(EXTENDED, HILL, "score")
    yield Claim("Hill never does", "", Finding(_drivers(hill), bool(hill.max() < DRIVING)))


def _three_climbers(runs: Runs, env: str) -> dict[str, Values]:
    labels = {"memetic": MEMETIC[env], CONSTRAINED: CONSTRAINED, INVERSE: INVERSE}
    return {name: runs.of(env, label, "score") for name, label in labels.items()}


def _against_hill(runs: Runs, env: str) -> Iterator[Claim]:
    for name, scores in _three_climbers(runs, env).items():
        yield Claim(f"{name.capitalize()} beats hill", "", higher(scores, runs.of(env, HILL, "score")))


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


def _input_use(shares: Values, standard: float, extra: float) -> Claim:
    groups = zip(np.split(shares, [STANDARD_INPUTS]), (standard, extra), strict=True)
    finding = all_of(*(same_figure(np.mean, group.mean(axis=0), figure, _RUNS) for group, figure in groups))
    return Claim("Share on from inputs 1 to 8, and from 9 to 17", f"{standard}; {extra}", finding)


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


def _alike(one: Values, other: Values) -> Finding:
    gap = estimate(difference, one, other)
    return Finding(interval(gap), gap.low > -_ALIKE and gap.high < _ALIKE)


def _varies_more(one: Values, other: Values) -> Finding:
    gap = estimate(lambda one, other, axis: deviation(one, axis) - deviation(other, axis), one, other)
    return Finding(interval(gap), gap.low > 0)


def _denser(runs: Runs, one: str, other: str) -> Finding:
    return all_of(*(higher(runs.of(env, one, "connections"), runs.of(env, other, "connections")) for env in ENVS))


def _sooner(runs: Runs, env: str, one: str, other: str) -> Finding:
    chance = _chance_of_driving_first(runs, env, one, other)
    return Finding(interval(chance), chance.low > 0.5)


def _chance_of_driving_first(runs: Runs, env: str, one: str, other: str) -> Estimate:
    """By ranks, since some runs never get there."""
    first, second = (-runs.of(env, label, "evaluations_to_drive") for label in (one, other))
    return estimate(probability_of_improvement, first, second)
