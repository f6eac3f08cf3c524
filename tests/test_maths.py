"""The lane type's arithmetic, and the error bounds that the polynomials claim."""

import math

import numba
import numpy as np
import pytest

import gym_compiled as lanes
from gym_compiled import LANES
from gym_compiled.blocks import rows_at
from gym_compiled.streams import seed_stream, uniform


def on_lanes(function, x, y=None):
    """`function(x, y)` over arrays, a block of lanes at a time."""
    function, dtype = lanes.inline(function), x.dtype.type

    @numba.njit
    def apply(x, y, out):
        xs, ys = rows_at(x.ctypes.data, dtype, LANES), rows_at(y.ctypes.data, dtype, LANES)
        results = rows_at(out.ctypes.data, dtype, LANES)
        for row in range(len(x) // LANES):
            results[row] = function(xs[row], ys[row])

    out = np.empty_like(x)
    apply(x, x if y is None else y, out)
    return out


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 4e-7), (np.float64, 1e-14)])
def test_sine_and_cosine(dtype, bound):
    x = np.linspace(-math.tau, math.tau, LANES * 20_000, dtype=dtype)
    assert np.abs(on_lanes(lambda x, _: lanes.sincos(x)[0], x) - np.sin(np.float64(x))).max() < bound
    assert np.abs(on_lanes(lambda x, _: lanes.sincos(x)[1], x) - np.cos(np.float64(x))).max() < bound


def test_atan2():
    x, y = (np.random.default_rng(0).standard_cauchy((2, LANES * 20_000))).astype(np.float32)
    x[:5], y[:5] = [0, 1, -1, 0, 0], [0, 0, 0, 1, -1]
    ours = on_lanes(lambda x, y: lanes.atan2(y, x), x, y)
    assert np.abs(ours - np.arctan2(np.float64(y), np.float64(x))).max() < 1e-6


def test_tanh():
    x = np.linspace(0, 12, LANES * 20_000, dtype=np.float32)
    x[-1] = np.inf
    above, below = on_lanes(lambda x, _: lanes.tanh(x), np.concatenate([x, -x])).reshape(2, -1)
    assert np.abs(above - np.tanh(np.float64(x))).max() < 5e-7
    assert np.array_equal(above, -below)


def test_plain_numbers_take_the_lanes_precision():
    x, y = np.random.default_rng(0).normal(size=(2, LANES * 100)).astype(np.float32)
    ours = on_lanes(lambda x, y: lanes.where((x > y) & ~(y >= 0.1), 0.1 * x - y / 3, abs(-x)), x, y)
    assert np.array_equal(ours, np.where((x > y) & ~(y >= np.float32(0.1)), 0.1 * x - y / 3, abs(x)))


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
