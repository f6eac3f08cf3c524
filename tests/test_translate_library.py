"""Each function that the translator knows gives Python's result, of Python's type. One line tests one function."""

import numpy as np
import pytest
from translate_tools import assert_same, small_env

INPUTS = """
x, y, n = rng.uniform(-3, 3), rng.uniform(0.1, 3), int(rng.integers(-9, 10))
v, w, k = rng.normal(size=3), rng.random(3, np.float32), rng.integers(-4, 5, 3)
m, f, i, b = rng.normal(size=(2, 2)), w[0], int(action), rng.random() < 0.5
"""

DEFINITIONS = """
import heapq, statistics
Pair, SPACE = collections.namedtuple("Pair", "a b"), spaces.Dict(a=spaces.Discrete(2))
Nest = dataclasses.make_dataclass("Nest", ["egg"])
"""

RESET = "self.other = np.random.Generator(np.random.PCG64(seed + 1))"

EXPRESSIONS = {
    "python_numbers": """
        n // 4, n % 4, n // -4, n % -4, x // y, x % -y, n / 7, divmod(n, 3), -n, +b, ~n, abs(n), abs(x), b + b, b & b
        n**2, 2**i, y**x, y**-2, pow(x, 3), n << i, n >> i, n & 6, n | 6, n ^ i
        int(x), float(n), bool(n), round(x), round(x, 2), round(n), round(f), round(v[0], 1), round(i / 8 + 0.05, 1)
        n or x, n and b, not n, -2 < n <= i, x if b else n, n == x, n in (1, 2), n in range(3), n not in {0, i}
        min(x, n), max(n, i, 2), min([x, y], key=abs), max(v), sum([x, n]), sum(k), any(k), all(w > 0.2)
        f * x, f + n, k[0] * f, k[0] / 2, k[0] // 3, np.int8(100) * k.astype(np.int8), np.uint8(i) - np.uint8(2)
        isinstance(x, float), isinstance(f, float), isinstance(k[0], (int, np.integer)), np.isscalar(x)
    """,
    "math": """
        math.sin(x), math.cos(f), math.tan(x), math.atan(x), math.atan2(x, y), math.asin(f), math.acos(f)
        math.exp(x), math.expm1(x), math.log(y), math.log(y, 3), math.log2(y), math.log10(y), math.log1p(y)
        math.sinh(x), math.cosh(x), math.tanh(x), math.sqrt(y), math.cbrt(x), math.pow(y, x), math.fmod(x, y)
        math.floor(x), math.ceil(x), math.trunc(x), math.fabs(n), math.copysign(2, x), math.degrees(x), math.radians(n)
        math.remainder(n, 2), math.remainder(x, -y)
        math.hypot(x, y, n), math.dist(v, w), math.prod([x, n]), math.isclose(n, 0), math.isnan(x), math.isfinite(x)
        math.erf(x), math.erfc(3 * x), math.asinh(x), math.acosh(y + 1), math.atanh(f), math.exp2(x), math.modf(x)
        math.fsum([x, 1e17, y, -1e17]), math.gcd(n, 6), math.factorial(i), math.comb(5, i), bin(n).count("1")
        bin(n * 999).count("1"), n.bit_length()
        (n / 2).is_integer(), x.real, statistics.mean([n, 2]), statistics.mean(v), statistics.median([x, n, y])
    """,
    "ufuncs": """
        np.sin(f), np.cos(n), np.tan(x), np.arctan2(x, f), np.arcsin(f), np.arccos(f), np.arctan(x), np.hypot(x, n)
        np.exp(x), np.exp2(x), np.log(x), np.sqrt(v), np.square(k), np.power(y, x), np.tanh(x), np.abs(k), np.sign(v)
        np.floor(x), np.ceil(f), np.trunc(x), np.rint(x), np.deg2rad(x), np.rad2deg(f), np.mod(k, -3), k // 2, ~k
        np.minimum(v, 0), np.maximum(k, f), np.fmin(np.log(x), 0), np.heaviside(n, 0.5), np.sign(n), np.isnan(np.log(x))
        np.logical_and(n, b), np.logical_or(k, b), np.logical_xor(n, b), np.logical_not(k), ~(v > 0), (v > 0) + (k > 0)
        np.clip(x, -1, 1), np.clip(w, 0.2, y), np.clip(k, -1.5, 2), k.clip(0), np.clip(n, 0, 4), np.clip(w, v, 0.7)
        np.where(v > 0, w, 0.1), np.where(b, n, 2), np.round(v, 1), np.isclose(k, 1), np.nan_to_num(np.log(v))
    """,
    "arrays": """
        np.array([x, n]), np.array([n, b]), np.array([f, f])
        np.array([f, 1.0]), np.array([x if b else 0, 1]), np.float32(v)
        v.astype(int), k.astype(np.uint8), k.astype(bool), v.tolist(), f.item(), np.zeros_like(k), np.ones_like(w)
        np.full(2, n), np.full_like(k, x), np.concatenate([w, [x]])
        np.append(k, f), np.stack([v, w], 1), np.hstack([n, k])
        np.vstack([m, [x, y]]), m.T, m.reshape(-1), m.flatten()
        np.flip(m, 0), np.roll(v, 1), np.tile(k, 2), np.delete(v, 1)
        v[i % 3], v[-(i % 3) - 1], m[i // 2, i % 2], m[i % 2], m[:, i % 2], v[k % 3], v[[2, 0]], v[i % 2 : i % 2 + 2]
        v[:n].sum(), np.eye(4)[i], np.take(m, i), np.diff(v), np.diag(m)
        np.unravel_index(i, (2, 2)), np.ravel_multi_index((i, 1), (4, 2)), np.interp(x, [-1, 0, 2], [3, 5, 4])
        np.pad(m, 1, constant_values=x), np.pad(k, 1, "wrap"), np.insert(k, 1, x), np.split(v, [1]), m.flat[i]
        list(np.ndenumerate(m)), v[[]].sum(), np.split(m, 2), np.divmod(k, 2), np.linspace(n, x, 4)
        np.r_[w, 1.0], np.r_[k, x, v], np.c_[v, k], np.fromiter(k, float), np.divide(v, y, out=w * 0.0, where=k > 0)
        np.roll(k, i), np.rot90(m, k=i), np.diff(m, axis=0), np.diff(v, 2), np.gradient(v, y), np.block([[m], [x, y]])
        np.fill_diagonal(d := m.copy(), x) or d
        np.select([v > 1, v > 0], [1, w], 3), np.logaddexp(x, n)
        np.take(m, [i % 2], 1), np.take(v, n, mode="wrap"), np.take_along_axis(m, m.argmax(1)[:, None], 1), m.item(i)
        np.put(e := v.copy(), [i % 3], x) or e, np.add.at(g := v.copy(), k % 3, w) or g, np.meshgrid(v[:2], k)
        np.ascontiguousarray(m.T), np.modf(w * n), np.sinc(k / 2), np.array_split(v, 2), np.dstack([m, m])
        np.diff(k, prepend=x), np.pad(k, 1, "reflect"), np.interp(n, [0, 1], [3, 5], -1, 9), np.arange(i).sum()
        np.diag(k[:2], -1), np.diag(m, 1), np.triu(m, 1), np.tril(m), np.linspace(w, 1, 3)
        m[np.triu_indices(2)], (m.T * 2).ravel()
    """,
    "reductions": """
        v.sum(), np.sum(k), np.sum(v > 0), m.sum(0), np.prod(w)
        v.min(), np.max(m, axis=1), np.mean(k), w.mean(), v.std()
        np.argmax(k), v.argmin(), np.argmax(k > 0), np.any(k > 3)
        (m > -1).all(), np.cumsum(k), np.cumprod(v), np.var(m)
        np.count_nonzero(k), np.array_equal(k[:2], [i, 1]), np.allclose(k, 0, atol=3), np.isin(k, [0, 1]), n in k
        v @ w, m @ m, m @ v[:2], v[:2] @ m, np.dot(k, k), np.outer(v[:2], k), np.cross(v, w), np.trace(m)
        np.linalg.norm(v), np.linalg.norm(k, 1), np.linalg.norm(m, axis=1), np.linalg.norm(w, np.inf)
        np.linalg.solve(m + 9 * np.eye(2)[::-1], v[:2]), np.linalg.inv(m + 9 * np.eye(2))
        np.sort(k), np.argsort(v), np.digitize(x, [-1, 0, 1]), np.searchsorted([0, 1, 2], k), v[v > 0].sum()
        len(np.argwhere(m > 0)), np.flatnonzero(k > 0).sum(), np.where(k > 0)[0].size, np.median(k), np.ptp(v)
        k.astype(np.uint8).sum() * 2, np.average(k, weights=w), np.polyval(k, x)
        np.einsum("ij,kj->ki", m, m + 1), np.trapezoid(v, dx=y)
        np.inner(m, v[:2]), np.bincount([i, 1], minlength=4)
        np.cumsum(m, 0), np.maximum.accumulate(k), np.minimum.reduce([v, w]), np.subtract.outer(k[:2], w)
        np.max(k, initial=1), np.sort(m, 0), np.median(m, 1), np.percentile(v, [30, 90]), np.average(m, 0, w[:2])
        np.unique(k).sum(), np.unique(k, return_counts=True)[1].max(), np.setdiff1d([3, 0, 1], [i]).sum()
        np.nanmean(np.sqrt([x, y])), np.nanmax(np.sqrt([x, y])), np.nanmin(k), np.histogram(k, 2, (-2, 2))
        np.bincount([i]).size, np.median(np.append(v[v > 0], 1)), np.cov(m, rowvar=False), np.corrcoef(v, w)
        np.linalg.det(m), np.linalg.det([v, w, v * v]), np.linalg.norm(m, "fro"), np.linalg.norm(w, 3), np.vdot(m, m)
        np.linalg.matrix_power(m, 2), np.linalg.multi_dot([m, m.T, v[:2]]), np.polyfit(range(3), v, 1)
        np.convolve(k, [1, 2]), np.convolve([1, 2], v, "same"), np.convolve(v, w[:2], "valid")
    """,
    "containers": """
        [10, 2.5, 30, 40][i], (x, y)[b], {0: 1, 2: x}.get(i, -1), {(0, 1): 5}.get((i % 2, i // 2), 6), "abcd"[i] == "c"
        len([e for e in k if e > 0]), sum(e for e in v if e > 0), [e for e in (*k, 9) if e > 0][0], len({n % 3, i, 1})
        sorted([x, y, 0.5]), sorted(k, key=abs, reverse=True), list(reversed(k)), [a * c for a, c in zip(k, v)]
        sum(j for j, e in enumerate(e for e in k if e > 0)), list(map(abs, k))
        len(list(filter(None, k))), sum(range(i))
        next((j for j in range(3) if k[j] > 0), -1), [0, 1, 2, 3].index(i), [1, 1, n].count(1), (n, i) < (0, 2)
        functools.reduce(max, k, n), list(itertools.pairwise(k))
        dict.fromkeys("ab", n)["b"], (c := collections.Counter(k))[1], len(c), max(c.values()), c.most_common(1)
        bisect.bisect([0, 1, 2], n), bisect.bisect_left([0, 1], n)
        min([(1, x), (2, 0.0)], key=operator.itemgetter(1)), operator.attrgetter("size")(v)
        (n, i) == (1, 1), [n, i] in [[1, 1], [2, 0]], dict(a=x, **{"b": n})["b"], len({0, 1} - {i}), len({0, 1} | {i})
        [p + q for p, q in itertools.product((n, 1), (x, 2))], list(itertools.chain(k, [x])), copy.deepcopy([v, [n]])
        list(itertools.accumulate(k)), list(itertools.permutations(k, 2))[i], list(itertools.islice(k, 1, 2))
        list(itertools.repeat(x, 2)), list(itertools.starmap(max, [k])), sum(itertools.compress(v, k > 0))
        operator.neg(n), operator.itemgetter(2, 0)(v), heapq.nlargest(2, k)
        heapq.heappush(h := [-3, 0, -1, 2], n) or heapq.heappop(h), h, bisect.insort(s := [0, 1], n) or s
        {1, 2}.isdisjoint({i}), {1, 2} >= {i}, len({1, 2} ^ {i}), {"a": n, "b": i} == {"a": n, "b": 1}
        sum((c & collections.Counter([0, 1, 1])).values())
        collections.Counter()[i], c.get(0, -1), sum(range(i, 2, 1 if b else -1))
        Pair._make([x, n])._replace(b=i)._asdict()["b"], dataclasses.astuple(Nest([Nest(x)])), {"a": i} in SPACE
    """,
    "draws": """
        rng.random(), rng.random(2), rng.uniform(-y, [y, 4])
        rng.normal(x, y), rng.standard_normal(2), rng.exponential(y)
        rng.integers(5), rng.integers(n, 12, 2)
        rng.integers(3, size=3, dtype=np.int8), rng.integers(1, 6, endpoint=True)
        rng.choice(4), rng.choice([1.5, 2.5])
        rng.choice(k, 2), rng.choice(3, p=[0.2, 0.3, 0.5]), rng.choice(6, 3, False)
        rng.choice([e for e in range(5) if e != i]), rng.permutation(4)
        rng.permutation(m), rng.poisson(y), rng.binomial(9, f)
        rng.random() if b else 0.0, b and rng.random() < 0.5, rng.beta(y, 2)
        rng.gamma(y), rng.laplace(), rng.lognormal()
        rng.dirichlet([y, 1, 2]), rng.choice([{"a": x}, {"a": 1}])["a"]
        rng.multinomial(i, [0.2, 0.5, 0.3])
        rng.triangular(-4, x, 4), rng.geometric(0.3), rng.random(dtype=np.float32)
        rng.multivariate_normal([x, y], [[2, 1], [1, 3]]), rng.choice(3 + i, 2, replace=False)
        rng.standard_gamma(y), rng.chisquare(3), rng.standard_t([3, 4]), rng.standard_cauchy(2), rng.rayleigh(y)
        rng.weibull(y), rng.pareto(3, size=1), rng.gumbel(x), rng.logistic(scale=y), rng.negative_binomial(3, 0.2)
        rng.choice(4, 3, False, [0.7, 0.1, 0.1, 0.1]), rng.dirichlet([y, 1], 2), self.other.vonmises(x, y)
    """,
}


@pytest.mark.parametrize("group", EXPRESSIONS)
def test_expressions_give_pythons_values_and_types(group):
    lines = [line.strip() for line in EXPRESSIONS[group].strip().splitlines()]
    step = INPUTS + "return (\n" + "".join(f"    ({line}),\n" for line in lines) + ")"
    with np.errstate(all="ignore"):
        assert_same(small_env(step, RESET if group == "draws" else "pass", before=DEFINITIONS), steps=3, tolerance=1e-6)
