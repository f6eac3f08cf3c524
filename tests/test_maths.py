"""The lane type's arithmetic, and the error bounds that the polynomials claim."""

import functools
import itertools
import math

import numba
import numpy as np
import pytest
from lane_tools import on_lanes, same_bits

from gym_compiled import LANES
from gym_compiled.streams import seed_stream, uniform

SPECIAL = np.array([0, 5e-324, 1e-310, 0.5, 1, 2, 3, 4, 5, 2.5, 710, 746, 1e308, np.inf, np.nan])
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])

# The most ulp that each may be off by, and NumPy's name for it.
BOUNDS = {
    "exp(x)": (1, np.exp), "expm1(x)": (2, np.expm1), "log(x)": (1, np.log), "log1p(x)": (2, np.log1p),
    "log2(x)": (1, np.log2), "log10(x)": (1, np.log10), "cbrt(x)": (1, np.cbrt), "sinh(x)": (3, np.sinh),
    "cosh(x)": (2, np.cosh), "tanh(x)": (3, np.tanh), "sin(x)": (2, np.sin), "cos(x)": (2, np.cos),
    "tan(x)": (4, np.tan), "asin(x)": (4, np.arcsin), "acos(x)": (4, np.arccos), "atan(x)": (3, np.arctan),
    "atan2(x, y)": (3, np.arctan2), "power(x, y)": (2, np.power),
}  # fmt: skip


@pytest.fixture(autouse=True)
def _no_float_warnings():
    with np.errstate(all="ignore"):
        yield


def pairs(values, dtype):
    return np.array(list(itertools.product(values, repeat=2)), dtype).T


@functools.cache
def elementary_results():
    rng, count = np.random.default_rng(0), 20_000
    signs = rng.choice([-1.0, 1.0], count)
    near_one = 1 + signs * 10 ** rng.uniform(-16, -0.3, count)
    parts = [
        pairs(SPECIAL, float),
        rng.uniform(-1, 1, (2, count)),
        rng.uniform(-8, 8, (2, count)),
        (rng.uniform(-750, 750, count), rng.integers(-100, 100, count)),
        (signs * 10 ** rng.uniform(-320, 308, count), rng.uniform(-1, 1, count)),
        (signs * 10 ** rng.uniform(-17, 15, count), rng.uniform(-20, 20, count)),
        (near_one, rng.uniform(-700, 700, count) / (np.log(near_one) + 1e-30)),
        (np.rint(10 ** rng.uniform(0, 12, count)) * (math.pi / 2), signs),
    ]
    x, y = np.concatenate(parts, axis=1)
    return x, y, on_lanes(BOUNDS, x, y, width=4)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs floats more precise than those under test")
@pytest.mark.parametrize("expression", BOUNDS)
def test_elementary_functions_keep_their_error_bounds(expression):
    x, y, results = elementary_results()
    (bound, function), ours = BOUNDS[expression], results[expression]
    exact = function(*(np.longdouble(x), np.longdouble(y))[: function.nin])
    if function in (np.sin, np.cos, np.tan):
        exact[abs(x) > 1e15] = np.nan
    rounded = np.float64(exact)
    ordinary = np.isfinite(rounded) & (exact != 0)
    same_bits(ours[~ordinary], rounded[~ordinary])
    assert (abs(ours - exact) / np.spacing(abs(rounded)))[ordinary].max() <= bound


def test_results_that_are_whole_numbers_are_exact():
    base, exponent = pairs(range(1, 15), float)
    results = on_lanes(["x ** y", "cbrt(x * x * x)", "log2(2 ** y)", "log10(10 ** y)"], base, exponent, width=2)
    powers = [int(a) ** int(b) for a, b in zip(base, exponent, strict=True)]
    assert np.array_equal(list(results.values()), [powers, base, exponent, exponent])


def test_bits_do_not_depend_on_the_number_of_lanes():
    x, y, results = elementary_results()
    for width in (0, LANES):
        for expression, ours in on_lanes(["sin(x)", "power(x, y)", "atan2(x, y)"], x, y, width=width).items():
            same_bits(ours, results[expression])


def test_float32_lanes_get_the_rounded_float64_result():
    x, y = np.random.default_rng(0).uniform(0, 9, (2, 1000)).astype(np.float32)
    results = on_lanes(["exp(x)", "cos(x)", "power(x, y)"], x, y, width=4, out=np.float64)
    for expression, ours in results.items():
        function = BOUNDS[expression][1]
        same_bits(ours, np.float32(function(*(np.float64(x), np.float64(y))[: function.nin])))


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 4e-7), (np.float64, 1e-14)])
def test_quick_sine_and_cosine(dtype, bound):
    x = np.linspace(-math.tau, math.tau, LANES * 20_000, dtype=dtype)
    sine, cosine = on_lanes(["sincos(x)[0]", "sincos(x)[1]"], x).values()
    assert np.abs(sine - np.sin(np.float64(x))).max() < bound
    assert np.abs(cosine - np.cos(np.float64(x))).max() < bound


def test_atan2_in_float32():
    x, y = (np.random.default_rng(0).standard_cauchy((2, LANES * 20_000))).astype(np.float32)
    x[:5], y[:5] = [0, 1, -1, 0, 0], [0, 0, 0, 1, -1]
    (ours,) = on_lanes(["atan2(y, x)"], x, y).values()
    assert np.abs(ours - np.arctan2(np.float64(y), np.float64(x))).max() < 1e-6


def test_tanh_in_float32():
    x = np.linspace(0, 12, LANES * 20_000, dtype=np.float32)
    x[-1] = np.inf
    above, below = on_lanes(["tanh(x)", "tanh(-x)"], x).values()
    assert np.abs(above - np.tanh(np.float64(x))).max() < 5e-7
    assert np.array_equal(above, -below)


def assert_as_in_numpy(expressions, x, y, width=4, out=None):
    for expression, ours in on_lanes(expressions, x, y, width=width, out=out).items():
        same_bits(ours, eval(expression, vars(np) | {"x": x, "y": y}))


def test_plain_numbers_take_the_lanes_precision():
    x, y = np.random.default_rng(0).normal(size=(2, LANES * 100)).astype(np.float32)
    assert_as_in_numpy(["where((x > y) & ~(y >= 0.1), 0.1 * x - y / 3, abs(-x))"], x, y, LANES, np.float64)


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint64])
def test_integer_operators_are_numpys(dtype):
    limits = np.iinfo(dtype)
    values = [n for n in (*range(-7, 8), 31, 32, 63, 64, 65, limits.min, limits.max) if n >= limits.min]
    expressions = ["x // y", "x % y", "x // 3", "x % 3", "x << y", "x >> y", "-x", "abs(x)", "~x", "sign(x)"]
    assert_as_in_numpy([*expressions, "x ** (y & 63)", "where(x < y, x, 5)", "floor(x)"], *pairs(values, dtype))


def test_integers_and_masks_are_promoted_where_they_must_be():
    x, y = pairs(range(-4, 5), np.int64)
    expressions = ["x / y", "x * 0.5", "x < 2.5", "(x > 0) * 0.1", "(x > 0) * 3", "(x > 0) < (y > 0)", "2.0 ** x"]
    assert_as_in_numpy([*expressions, "~where(x > y, True, False)", "where(x > 0, y > 0, y < 0)"], x, y, out=float)
    total, powers = on_lanes(["(x > 0) + (y > 0)", "x ** (y * 33)"], x, y, width=4).values()
    assert total.tolist() == [(a > 0) + (b > 0) for a, b in zip(x.tolist(), y.tolist(), strict=True)]
    fits = (abs(x) == 1) | (y <= 0) | (x == 0)
    assert np.array_equal(powers[fits], np.nan_to_num(np.float64(x) ** (y * 33), posinf=0).astype(int)[fits])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_float_remainders_and_rounding_are_numpys(dtype):
    rng = np.random.default_rng(0)
    tenths = np.arange(-30, 31) / 10
    values = [*tenths, math.pi, math.tau, -0.0, 1e-3, np.inf, -np.inf, np.nan]
    x, y = np.concatenate([pairs(values, dtype), rng.normal(size=(2, 5000)).astype(dtype)], axis=1)
    expressions = ["x // y", "x % y", "fmod(x, y)", "floor(x)", "ceil(x)", "trunc(x)", "rint(x)", "sign(x)"]
    assert_as_in_numpy([*expressions, "isnan(x)", "isinf(x)", "isfinite(x)", "x ** 2"], x, y)


def test_remainders_of_huge_numbers_are_exact_or_nan():
    rng = np.random.default_rng(0)
    x, y = rng.choice([-1, 1], 9000) * 10 ** rng.uniform(0, 45, 9000), rng.uniform(1, 9, 9000)
    (ours,) = on_lanes(["x % y"], x, y, width=4).values()
    assert ((ours == x % y) | (np.isnan(ours) & (abs(x / y) > 1e30))).all()


@pytest.mark.parametrize("width", [0, 4])
def test_casts(width):
    x = np.array([0.0, -0.0, 0.1, -2.9, 2.9, 2.0**62, 2.0**63, -1e30, np.inf, np.nan])
    whole, truth = on_lanes(["as_int64(x)", "as_bool(x)"], x, width=width, out=np.int64).values()
    assert whole.tolist() == [0, 0, 0, -2, 2, 2**62, *[-(2**63)] * 4]
    assert truth.tolist() == [0, 0, *[1] * 8]
    (rounded,) = on_lanes(["as_float64(as_float32(x)) * 0.1"], x, width=width).values()
    same_bits(rounded, np.float64(np.float32(x)) * 0.1)


def test_gather_clamps_its_indices():
    index, table = np.array([0, 3, 1, -1, 4, 2**62, -(2**63), 2]), np.array([1.5, 2.5, 3.5, 4.5])
    rows, nearest = np.arange(16.0).reshape(4, 4), np.clip(index, 0, 3)
    expressions = ["gather(table, x)", "gather(flags, x)", f"gather(rows_at({rows.ctypes.data}, OUT, 4), x, 4)"]
    results = on_lanes(expressions, index, width=4, out=float, table=table, flags=table > 3)
    assert np.array_equal(list(results.values()), [table[nearest], nearest > 1, rows[nearest, np.arange(8) % 4]])


def test_streams_are_uniform_and_unrelated_between_neighbouring_seeds_and_episodes():
    @numba.njit
    def first_draws(holder, seeds, episodes):
        draws = np.empty((len(seeds), 2))
        for index in range(len(seeds)):
            seed_stream(holder[0], seeds[index], episodes[index])
            draws[index, 0], draws[index, 1] = uniform(holder[0], 0, 1), uniform(holder[0], 0, 1)
        return draws

    draws = first_draws(np.zeros(1, [("stream", np.uint64)]), *np.divmod(np.arange(40_000), 200))
    assert len(np.unique(draws)) == draws.size
    assert np.abs(np.histogram(draws, 10, (0, 1))[0] / 8000 - 1).max() < 0.05
    for one, other in [draws.T, (draws[1:, 0], draws[:-1, 0]), (draws[200:, 0], draws[:-200, 0])]:
        assert abs(np.corrcoef(one, other)[0, 1]) < 0.02
