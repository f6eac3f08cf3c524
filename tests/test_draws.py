"""A kernel's generator gives NumPy's numbers, and stays in step with NumPy's stream."""

import re
from pathlib import Path
from typing import Annotated

import numba
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.utils.seeding import np_random

from gym_compiled import (
    LANES,
    Block,
    Generator,
    KernelEnv,
    Rows,
    draws,
    read_generator,
    seed_generator,
    write_generator,
)
from gym_compiled.blocks import aligned_zeros, block_at, rows_at
from gym_compiled.jit import module_from_source

SEEDS = [0, 1, 2**32 - 1, 2**32, 2**63 - 1, *np.random.default_rng(0).integers(2**63, size=LANES - 5).tolist()]


class Table(Block):
    rng: Generator
    cards: Annotated[Rows, np.dtype((np.int64, (300, LANES)))]


def seeded_table():
    table, generators = aligned_zeros(1, Table.dtype), [np_random(seed)[0] for seed in SEEDS]
    for lane, generator in enumerate(generators):
        write_generator(table[0]["rng"], lane, generator)
    return table, generators


def assert_in_step(table, generators):
    for lane, generator in enumerate(generators):
        assert read_generator(table[0]["rng"], lane).bit_generator.state == generator.bit_generator.state


def compile_lines(arguments, *lines):
    scope = dict(globals(), block_at=block_at, rows_at=rows_at, draws=draws)
    exec("\n    ".join([f"def run(address, {arguments}):", "table = block_at(address, Table)", *lines]), scope)
    return numba.njit(scope["run"])


def test_seeding_is_gymnasiums():
    @numba.njit
    def seed_all(address, seeds):
        for lane in range(LANES):
            seed_generator(block_at(address, Table)[lane].rng, seeds[lane])

    table = aligned_zeros(1, Table.dtype)
    table[0]["rng"]["has_spare_half"] = 1  # Left by the last episode.
    seed_all(table.ctypes.data, np.array(SEEDS))
    assert_in_step(table, [np_random(seed)[0] for seed in SEEDS])


# Parameters on each side of every threshold at which NumPy changes its method.
PARAMETERS = {
    "random": [()],
    "random_float32": [()],
    "uniform": [(-0.05, 0.05), (3, 3)],
    "integers": [(0, 1), (-3, 4), (0, 3 * 2**30), (0, 2**32 - 1), (5, 2**32 + 5), (0, 2**32 + 1), (-(2**63), 2**62)],
    "standard_normal": [()],
    "normal": [(1, 0.3), (2, 0)],
    "lognormal": [(0.5, 2)],
    "standard_exponential": [()],
    "exponential": [(2.5,)],
    "laplace": [(1, 2)],
    "triangular": [(-1, 0.5, 4), (0, 0, 1)],
    "gamma": [(0, 1), (0.3, 2), (1, 2), (7.5, 0.1)],
    "beta": [(0.5, 0.7), (2, 0.5), (1, 1), (1e-3, 2e-3), (1e-200, 1e-200)],
    "poisson": [(0,), (3,), (10,), (4000.5,)],
    "binomial": [(0, 0.5), (9, 0), (9, 1), (20, 0.3), (20, 0.8), (900, 0.4), (100_000, 0.9)],
    "geometric": [(1,), (0.4,), (0.01,), (1e-30,)],
}


@pytest.fixture(scope="module")
def draw_kinds():
    """Draws a number of each given kind, for the first lane."""
    lines = []
    for kind, (name, parameters) in enumerate(PARAMETERS.items()):
        source = "wholes" if name == "integers" else "floats"
        arguments = "".join(f", {source}[n, {index}]" for index in range(len(parameters[0])))
        lines.append(f"    if kinds[n] == {kind}: {source}[n, 3] = draws.{name}(table[0].rng{arguments})")
    run = compile_lines("kinds, floats, wholes", "for n in range(len(kinds)):", *lines)

    def draw_kinds(table, calls):
        kinds = np.array([list(PARAMETERS).index(name) for name, _ in calls])
        padded = [(*parameters, 0, 0, 0, 0)[:4] for _, parameters in calls]
        floats = np.array(padded, float)
        wholes = np.array([row if call[0] == "integers" else [0] * 4 for row, call in zip(padded, calls, strict=True)])
        run(table.ctypes.data, kinds, floats, wholes)
        return [(wholes if name == "integers" else floats)[n, 3].item() for n, (name, _) in enumerate(calls)]

    return draw_kinds


def test_interleaved_draws_of_every_kind_are_numpys(draw_kinds):
    table, generators = seeded_table()
    cases = [(name, each) for name, parameters in PARAMETERS.items() for each in parameters]
    calls = [cases[index] for index in np.random.default_rng(0).integers(len(cases), size=100_000)]
    for (name, parameters), ours in zip(calls, draw_kinds(table, calls), strict=True):
        if name == "random_float32":
            theirs = generators[0].random(dtype=np.float32)
        else:
            theirs = getattr(generators[0], name)(*parameters)
        assert ours == (theirs if name == "integers" else float(theirs)), (name, parameters)
    assert_in_step(table, generators)


@pytest.mark.parametrize(
    ("name", "parameters"), [("poisson", (10,)), ("binomial", (10_000, 0.01)), ("binomial", (300, 0.6))]
)
def test_rare_rejections_are_numpys(draw_kinds, name, parameters):
    table, generators = seeded_table()
    ours = draw_kinds(table, [(name, parameters)] * 100_000)
    assert ours == getattr(generators[0], name)(*parameters, 100_000).tolist()


def test_junk_parameters_and_unseeded_lanes_neither_hang_nor_raise(draw_kinds):
    junk, rng = [0, -1, 0.5, 1, 3, 1e-320, 1e18, 1e308, np.inf, -np.inf, np.nan], np.random.default_rng(0)
    calls = [(name, rng.choice(junk, 3)) for name in PARAMETERS if name != "integers" for _ in range(1000)]
    table = aligned_zeros(1, Table.dtype)
    assert draw_kinds(table, [("integers", (0, 3)), ("integers", (5, 5)), ("integers", (5, -5)), *calls])[1:3] == [5, 5]


def test_only_the_lanes_in_the_mask_draw():
    run = compile_lines(
        "numbers",
        "rows = rows_at(numbers.ctypes.data, np.float64, LANES)",
        "x = rows[0]",
        "rows[1] = draws.normal(table.rng, x, 2, x > 0.5)",
        "rows[2] = draws.integers(table.rng, -2, 100 * x, mask=x > 0.2)",
        "rows[3] = draws.random_float32(table.rng, True)",
        "rows[4] = draws.choice(table.rng, (x / 2, 1 - x, x / 2), x > -1)",
    )
    (table, generators), numbers = seeded_table(), np.zeros((5, LANES))
    for numbers[0] in np.random.default_rng(0).random((20, LANES)):
        run(table.ctypes.data, numbers)
        for (x, *ours), rng in zip(numbers.T, generators, strict=True):
            assert ours == [
                rng.normal(x, 2) if x > 0.5 else 0,
                rng.integers(-2, int(100 * x)) if x > 0.2 else 0,
                rng.random(dtype=np.float32),
                rng.choice(3, p=(x / 2, 1 - x, x / 2)),
            ]
    assert_in_step(table, generators)


def test_draws_of_several_numbers_are_numpys():
    chances = np.array([0.5, 0.0, 0.05, 0.25, 0.1, 0.1])
    run = compile_lines(
        "lane, kind, a, b, p",
        "rng, cards = table[lane].rng, table.cards",
        "if kind == 0: draws.shuffle(rng, cards, lane, a)",
        "if kind == 1: draws.sample(rng, a, cards, lane, b)",
        "if kind == 2: draws.weighted_sample(rng, p, cards, lane, a)",
        "for n in range(7):",
        "    if kind == 3: cards[n, lane] = draws.narrow_integers(rng, 0, a, b, n)",
        "    if kind == 4: cards[n, lane] = draws.choice(rng, p)",
        "    if kind == 5: cards[n, lane] = draws.integers(rng, 0, a)",
        "    if kind == 6: cards[n, lane] = draws.integers(rng, 0, 2**63)",
        "    if kind == 7: cards[n, lane] = draws.interval(rng, a)",
    )
    table, generators = seeded_table()
    for lane, rng in enumerate(generators):

        def check(kind, a, b, theirs, lane=lane):
            table[0]["cards"][:, lane] = np.arange(300)
            run(table.ctypes.data, lane, kind, a, b, chances)
            assert table[0]["cards"][: len(theirs), lane].tolist() == list(theirs)

        for count in (1, 2, 52):
            check(0, count, 0, rng.permutation(count))
        for population, count in [(5, 5), (52, 7), (10_001, 200), (10_001, 201), (10_000, 300), (2**40, 3)]:
            check(1, population, count, rng.choice(population, count, replace=False))
        for count in (1, 3, 5):
            check(2, count, 0, rng.choice(6, count, replace=False, p=chances))
        for high, bits, dtype in [(2, 1, bool), (1, 8, "i1"), (100, 8, "i1"), (256, 8, "u1"), (40_000, 16, "u2")]:
            check(3, high, bits, rng.integers(0, high, 7, dtype))
        check(4, 0, 0, rng.choice(6, 7, p=chances))
        check(5, 10, 0, rng.choice(10, 7))
        check(5, 10**9, 0, rng.integers(10**9, size=7, dtype=np.int32))
        check(6, 0, 0, rng.integers(2**63, size=7))
        # The old interface draws its integers as `shuffle` does, and reaches further.
        check(7, 2**40, 0, np.random.RandomState(rng.bit_generator).randint(2**40 + 1, size=7))
    assert_in_step(table, generators)


def test_other_bit_generators_are_refused():
    with pytest.raises(ValueError, match="PCG64, not MT19937"):
        write_generator(aligned_zeros(1, Generator.dtype)[0], 0, np.random.Generator(np.random.MT19937(0)))


def test_the_kernel_in_the_docs_plays_the_episodes_of_a_python_env():
    page = (Path(__file__).parents[1] / "docs/kernels.md").read_text(encoding="utf-8")
    kernel = module_from_source(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]).kernel

    class Sailing(KernelEnv):
        def setup(self, options):
            return np.zeros((), kernel.setup)

    env, (rng, _) = Sailing(kernel, Box(-99, 99, (1,)), Box(-1, 1, (1,))), np_random(7)
    for seed in (7, None):
        position = rng.uniform(-1, 1)
        assert env.reset(seed=seed)[0] == np.float32(position)
        for action in np.float32([[1], [0.5], [-1], [-1], [-1], [-1], [1], [1], [1], [1]]):
            position += np.sin(float(action[0])) + (rng.normal(0, 0.1) if position > 0 else 0)
            assert env.step(action)[0] == pytest.approx(position, abs=1e-6)
