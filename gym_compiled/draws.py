"""The methods of `np.random.Generator` for kernels, giving the same numbers from the same stream.

`normal(state[lane].rng, 0, 1)` draws a plain number for one lane. `normal(state.rng, 0, 1, mask)`
draws for the lanes in the mask, and gives lanes, which hold 0 elsewhere; its parameters may be lanes.
NumPy's `size=n` is n draws in a row.

Idle lanes hold junk, so nothing may raise or loop for ever. Where NumPy would refuse its
parameters, the number that comes back means nothing.
"""

import math
from typing import Any

import numpy as np
from numba.np.random import distributions

from gym_compiled.blocks import Rows
from gym_compiled.generator import Generator, next_double, next_uint32, next_uint64, wide_product
from gym_compiled.jit import helper, inline
from gym_compiled.lanes import Lanes, Mask
from gym_compiled.masked import draw
from gym_compiled.maths import as_float64, as_int64

_ZERO, _ONE, _HALF_WORD, _LOW_HALF = map(np.uint64, (0, 1, 32, 2**32 - 1))

# NumPy's own limits and thresholds.
_LARGEST_POISSON_MEAN = 9.223372006484771e18
_TINY_BETA = 3e-103
_LARGE_POPULATION, _LARGE_SHARE = 10_000, 50


@draw
def random(rng: Generator) -> float:
    """Uniform in [0, 1)."""
    return next_double(rng)


@draw
def random_float32(rng: Generator) -> np.float32:
    """`random(dtype=np.float32)`."""
    return np.float32(np.int64(next_uint32(rng) >> np.uint64(8)) * 2.0**-24)


@draw
def uniform(rng: Generator, low: float, high: float) -> float:
    """Uniform in [low, high)."""
    return low + (high - low) * next_double(rng)


@draw
def integers(rng: Generator, low: int, high: int) -> int:
    """From `low` to `high - 1`, by Lemire's method, for dtypes of 32 or 64 bits."""
    if np.int64(np.uint64(high) - _ONE) <= low:  # Unsigned, so that `high` can be 2**63.
        return low
    count = np.uint64(high) - np.uint64(low)
    while True:
        if count <= _LOW_HALF + _ONE:
            product = next_uint32(rng) * count
            offset, fraction, excess = product >> _HALF_WORD, product & _LOW_HALF, _LOW_HALF + _ONE - count
        else:
            offset, fraction = wide_product(next_uint64(rng), count)
            excess = _ZERO - count
        if fraction >= count or fraction >= excess % count:
            return np.int64(np.uint64(low) + offset)  # type: ignore[return-value]


@draw
def narrow_integers(rng: Generator, low: int, high: int, bits: int, index: int) -> int:
    """Item `index` of one call of `integers` with a dtype of 16 or 8 bits, or of 1 for bool.

    Such a call cuts 32 bits into several numbers, and drops what is left when it ends.
    """
    if index == 0:
        rng.narrow_bits_left = 0
    count, values = high - low, 1 << bits
    if not (1 <= bits <= 16 and 1 < count <= values):
        return low
    while True:
        if rng.narrow_bits_left < bits:
            rng.narrow_bits, rng.narrow_bits_left = next_uint32(rng), 32
        product = np.int64(rng.narrow_bits) % values * count
        rng.narrow_bits >>= np.uint64(bits)
        rng.narrow_bits_left -= np.uint64(bits)
        if product % values >= values % count:
            return low + int(product >> bits)


@draw
def interval(rng: Generator, highest: int) -> int:
    """From 0 to `highest` inclusive, as `shuffle` and `permutation` draw it."""
    if highest <= 0:
        return 0
    ones = 1
    while ones < highest:
        ones = 2 * ones + 1
    while True:
        number = np.int64(next_uint32(rng) if highest < 2**32 else next_uint64(rng)) & ones
        if number <= highest:
            return int(number)


@draw
def standard_normal(rng: Generator) -> float:
    """Normal, with mean 0 and standard deviation 1."""
    return distributions.random_standard_normal(rng)


@draw
def normal(rng: Generator, loc: float, scale: float) -> float:
    """Normal, with mean `loc` and standard deviation `scale`."""
    return loc + scale * standard_normal(rng)


@draw
def lognormal(rng: Generator, mean: float, sigma: float) -> float:
    """A number whose logarithm is `normal(mean, sigma)`."""
    return math.exp(normal(rng, mean, sigma))


@draw
def standard_exponential(rng: Generator) -> float:
    """Exponential, with mean 1."""
    return distributions.random_standard_exponential(rng)


@draw
def exponential(rng: Generator, scale: float) -> float:
    """Exponential, with mean `scale`."""
    return scale * standard_exponential(rng)


@draw
def laplace(rng: Generator, loc: float, scale: float) -> float:
    """Double exponential, centred on `loc`."""
    return distributions.random_laplace(rng, loc, scale)


@draw
def triangular(rng: Generator, left: float, mode: float, right: float) -> float:
    """From `left` to `right`, and likeliest at `mode`."""
    return distributions.random_triangular(rng, left, mode, right) if left < right else math.nan


@draw
def gamma(rng: Generator, shape: float, scale: float) -> float:
    """Gamma distributed, with mean `shape * scale`."""
    return distributions.random_gamma(rng, shape, scale) if 0 <= shape < math.inf else math.nan


@draw
def beta(rng: Generator, a: float, b: float) -> float:
    """Beta distributed between 0 and 1, with mean `a / (a + b)`."""
    # Not Numba's, which leaves NumPy's stream when a power underflows.
    if not (a > 0 and b > 0):
        return math.nan
    if a > 1 or b > 1:
        first = gamma(rng, a, 1)
        return first / (first + gamma(rng, b, 1))
    if a < _TINY_BETA and b < _TINY_BETA:
        return 1.0 if (a + b) * next_double(rng) < a else 0.0
    while True:  # Jöhnk's method.
        u, v = next_double(rng), next_double(rng)
        x, y = u ** (1 / a), v ** (1 / b)
        if x + y <= 1 and u + v > 0:
            if x > 0 and y > 0:
                return x / (x + y)
            log_odds = math.log(u) / a - math.log(v) / b
            return math.exp(min(log_odds, 0.0) - math.log1p(math.exp(-abs(log_odds))))


@draw
def poisson(rng: Generator, lam: float) -> int:
    """A count of events, with mean `lam`."""
    if not 0 < lam <= _LARGEST_POISSON_MEAN:
        return 0
    if lam < 10:
        return distributions.random_poisson_mult(rng, lam)
    # Hörmann's PTRS (1993), with his symbols. Not Numba's, which rounds a candidate of -0.5 up to 0.
    b = 0.931 + 2.53 * math.sqrt(lam)
    a = -0.059 + 0.02483 * b
    while True:
        u, v = next_double(rng) - 0.5, next_double(rng)
        us = 0.5 - abs(u)
        if us < 0.013 and v > us:
            continue
        k = np.floor((2 * a / us + b) * u + lam + 0.43)
        if us >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return int(k)
        hat = np.log(v) + np.log(1.1239 + 1.1328 / (b - 3.4)) - np.log(a / (us * us) + b)
        if k >= 0 and hat <= -lam + k * np.log(lam) - distributions.random_loggam(k + 1):
            return int(k)


@draw
def binomial(rng: Generator, n: int, p: float) -> int:
    """The successes in `n` trials that each have the chance `p`."""
    if not (n > 0 and 0 < p <= 1):
        return 0
    return distributions.random_binomial(rng, n, p)


@draw
def geometric(rng: Generator, p: float) -> int:
    """The trials up to and including the first success, if each has the chance `p`."""
    if not 0 < p <= 1:
        return 0
    trials = distributions.random_geometric(rng, p)
    return int(trials) if trials < 2.0**63 else 2**63 - 1


@inline
def choice(rng: Generator, p: Any, mask: Mask = None) -> Lanes:
    """`choice(len(p), p=p)`, where `p` is an array, a tuple of floats or a tuple of lanes."""
    drawn = random(rng, mask)
    total = below = 0 * drawn
    for share in p:
        total = total + as_float64(share)
    index = as_int64(below)
    for share in p:
        below = below + as_float64(share)
        index = index + (below / total <= drawn)
    return index


@helper
def shuffle(rng: Generator, rows: Rows, lane: int, count: int) -> None:
    """Shuffle one lane's first `count` rows. `permutation` is this, on a copy."""
    for last in range(count - 1, 0, -1):
        other = interval(rng, last)
        rows[last, lane], rows[other, lane] = rows[other, lane], rows[last, lane]


@helper
def _is_among(number: int, rows: Rows, lane: int, count: int) -> bool:
    found = False
    for row in range(count):
        found |= rows[row, lane] == number
    return found


@helper
def sample(rng: Generator, population: int, rows: Rows, lane: int, count: int) -> None:
    """Put `choice(population, count, replace=False)` in one lane's first `count` rows."""
    first = population - count
    if population > _LARGE_POPULATION and count > population // _LARGE_SHARE:
        # NumPy shuffles the end of range(population). Follow its swaps back, without that array.
        for row in range(count - 1, -1, -1):
            rows[row, lane] = integers(rng, 0, first + row + 1)
        for row in range(count):
            for earlier_swap in range(row + 1, count):
                if rows[earlier_swap, lane] == rows[row, lane]:
                    rows[row, lane] = first + earlier_swap
        return
    for row in range(count):  # Floyd's method.
        number = integers(rng, 0, first + row + 1)
        rows[row, lane] = first + row if _is_among(number, rows, lane, row) else number
    for last in range(count - 1, 0, -1):
        other = integers(rng, 0, last + 1)
        rows[last, lane], rows[other, lane] = rows[other, lane], rows[last, lane]


@helper
def weighted_sample(rng: Generator, p: Any, rows: Rows, lane: int, count: int) -> None:
    """Put `choice(len(p), count, replace=False, p=p)` in one lane's first `count` rows."""
    found = 0
    while found < count:  # Each round draws all that are missing, from those not yet found.
        before, total = found, 0.0
        for item in range(len(p)):
            total += 0.0 if _is_among(item, rows, lane, before) else p[item]
        for _ in range(count - before):
            drawn, below = next_double(rng), 0.0
            for item in range(len(p)):
                below += 0.0 if _is_among(item, rows, lane, before) else p[item]
                if below / total > drawn:
                    if not _is_among(item, rows, lane, found):
                        rows[found, lane] = item
                        found += 1
                    break
        if found == before:  # Too few items have a chance.
            return
