"""What is kept of each run of the memetic paper, and the labels that `memetic.toml` gives its agents."""

from neuroevo.experiments.records import Run
from neuroevo.papers.runs import Row, identity

STANDARD, EXTENDED = ENVS = "standard", "extended"
STANDARD_INPUTS, EXTENDED_INPUTS, HIDDEN = 8, 17, 6

HILLS = {p: f"hill connected={p}" for p in (1.0, 0.75, 0.5, 0.25)}
HILL, SIMULTANEOUS = HILLS[1.0], "simultaneous"
ALL_ON, ALL_OFF = "memetic connected=1.0", "memetic connected=0.0"
CONSTRAINED, SLOWLY_CONSTRAINED, INVERSE = "constrained", "constrained first_stage=50", "inverse"
SCALED_HILL, SCALED_MEMETIC = "hill scaled", "memetic scaled"
MEMETIC = {STANDARD: ALL_ON, EXTENDED: ALL_OFF}
"""The start that figures 7 and 8 use on each env."""
SWEEP = {m: ALL_OFF if m == 50 else f"memetic local_steps={m}" for m in (1, 5, 10, 20, 50, 100, 200, 500, 1000)}

DRIVING = 10
"""The score that we take "works well" and "solved" to mean."""
CHECKPOINTS = (*range(0, 3000, 500), *range(3000, 20_001, 1000))


def row(run: Run) -> Row:
    final, driving = run.final, run.reaching(DRIVING)
    assert final.fitness is not None
    assert final.input_connections is not None
    values = identity(run) | {"score": round(final.score, 3), "fitness": round(final.fitness, 3)}
    # A run that never got there ranks behind all that did.
    values["evaluations_to_drive"] = driving.evaluations if driving else int(run.definition.budget.amount) + 1
    values["connections"] = run.connections
    inputs = dict(enumerate(final.input_connections, 1))
    values |= {f"from_input_{number}": inputs.get(number, "") for number in range(1, EXTENDED_INPUTS + 1)}
    points = {mark: [point for point in run.curve if point.evaluations <= mark][-1] for mark in CHECKPOINTS}
    values |= {f"score_{mark}": round(point.score, 1) for mark, point in points.items()}
    for mark in CHECKPOINTS[1:]:
        fitness = points[mark].fitness  # None until a generation is done.
        values[f"fitness_{mark}"] = "" if fitness is None else round(fitness, 1)
    return values
