"""The distributions that NumPy makes from simpler draws."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from gym_compiled.translate.graph import Node
from gym_compiled.translate.heap import Generator
from gym_compiled.translate.library.draws import Methods, draw_each
from gym_compiled.translate.library.table import equivalent, primitive
from gym_compiled.translate.paths import tracer
from gym_compiled.translate.values import Value, node_of, scalar


def _formula(method: Any, result: type = float) -> Callable[[Callable[..., Any]], None]:
    """Register a distribution by how one number is made from simpler draws. Its parameters come as floats."""

    def register(function: Callable[..., Any]) -> None:
        signature = inspect.signature(equivalent()(function))
        count = len(signature.parameters) - 1

        def sample(rng: Generator, *args: Value, size: Value = None, **keywords: Value) -> Value:
            bound = signature.bind(rng, *args[:count], **keywords)
            bound.apply_defaults()

            def one(*parameters: Node) -> Node:
                return node_of(tracer().call(function, rng, *(scalar(each, np.float64) for each in parameters)))

            (size,) = args[count:] or [size]
            return draw_each(one, list(bound.args[1:]), [float] * count, size, result)

        primitive(method, splits=1)(sample)

    return register


@equivalent()
def _positive(number: Any) -> Any:
    if not number > 0:
        raise NotImplementedError("a draw with a parameter that is not positive")
    return number


@_formula(Methods.standard_gamma)
def _standard_gamma(rng: Any, shape: Any) -> Any:
    return rng.gamma(shape)


@_formula(Methods.chisquare)
def _chi_square(rng: Any, df: Any) -> Any:
    return 2 * rng.gamma(_positive(df) / 2)


@_formula(Methods.standard_t)
def _student(rng: Any, df: Any) -> Any:
    return np.sqrt(_positive(df) / 2) * rng.standard_normal() / np.sqrt(rng.gamma(df / 2))


@_formula(Methods.standard_cauchy)
def _cauchy(rng: Any) -> Any:
    return np.divide(rng.standard_normal(), rng.standard_normal())


@_formula(Methods.rayleigh)
def _rayleigh(rng: Any, scale: Any = 1.0) -> Any:
    return _positive(scale) * np.sqrt(2 * rng.standard_exponential())


@_formula(Methods.weibull)
def _weibull(rng: Any, a: Any) -> Any:
    return np.power(rng.standard_exponential(), 1 / _positive(a))


@_formula(Methods.pareto)
def _pareto(rng: Any, a: Any) -> Any:
    return np.expm1(rng.standard_exponential() / _positive(a))


@_formula(Methods.gumbel)
def _gumbel(rng: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    return loc - _positive(scale) * np.log(-np.log(1 - _positive(rng.random())))


@_formula(Methods.logistic)
def _logistic(rng: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
    share = _positive(rng.random())
    return loc + _positive(scale) * np.log(share / (1 - share))


@_formula(Methods.vonmises)
def _von_mises(rng: Any, mu: Any, kappa: Any) -> Any:
    """Best and Fisher (1979)."""
    if not 1e-5 <= kappa <= 1e6:
        raise NotImplementedError("vonmises with a kappa that is tiny or huge")
    r = 1 + np.sqrt(1 + 4 * kappa * kappa)
    rho = (r - np.sqrt(2 * r)) / (2 * kappa)
    s = (1 + rho * rho) / (2 * rho)
    while True:
        z = np.cos(np.pi * rng.random())
        w = (1 + s * z) / (s + z)
        y, v = kappa * (s - w), rng.random()
        if y * (2 - y) >= v or np.log(y / v) + 1 >= y:
            break
    angle = mu + np.arccos(w) * (-1 if rng.random() < 0.5 else 1)
    return (np.fmod(abs(angle) + np.pi, 2 * np.pi) - np.pi) * (-1 if angle < 0 else 1)


@_formula(Methods.negative_binomial, int)
def _negative_binomial(rng: Any, n: Any, p: Any) -> Any:
    return rng.poisson(rng.gamma(_positive(n), (1 - p) / _positive(p)))


@equivalent()
def _rows(size: Any, width: Any) -> Any:
    return (width,) if size is None else (*size, width) if np.ndim(size) else (size, width)


@equivalent(Methods.multivariate_normal)
def _multivariate_normal(rng: Any, mean: Any, cov: Any, size: Any = None) -> Any:
    axes, variances, _ = np.linalg.svd(np.asarray(cov, float))
    return np.asarray(mean) + rng.standard_normal(_rows(size, len(mean))) @ (axes * np.sqrt(variances)).T


@equivalent(Methods.dirichlet)
def _dirichlet(rng: Any, alpha: Any, size: Any = None) -> Any:
    if np.max(alpha) < 0.1:
        raise NotImplementedError("dirichlet with only small parameters")
    shares = rng.gamma(alpha, size=_rows(size, len(alpha)))
    return shares * (1 / np.cumsum(shares, -1)[..., -1:])


@equivalent(Methods.multinomial)
def _multinomial(rng: Any, n: Any, pvals: Any) -> Any:
    shares = np.asarray(pvals, float)
    if n < 0 or not np.all((shares >= 0) & (shares <= 1)) or shares[:-1].sum() > 1 + 1e-12:
        raise ValueError("pvals does not hold probabilities")
    counts, left, rest = np.zeros(len(shares), np.int64), operator.index(n), 1.0
    for place, share in enumerate(shares[:-1]):
        if left > 0:
            counts[place] = rng.binomial(left, share / rest)
        left, rest = left - counts[place], rest - share
    counts[-1] = left
    return counts
