"""Checking a state that came from a file. Compiled code trusts every shape and index that it is given."""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neuroevo.algorithms.search import MAX_POPULATION_WEIGHTS, Algorithm, Champion, Search
from neuroevo.errors import UsageError
from neuroevo.networks.layout import Layout, Network, Population

DAMAGED = "the file is damaged: "
MAX_COUNT = 2**40
_LARGEST = {np.dtype(np.float32): 1e18, np.dtype(np.float64): 1e100}  # Their squares are still finite.


def check_state(algorithm: Algorithm, state: Any, search: Search, *others: Champion | None) -> None:
    """Raise a UsageError unless `algorithm` could have made `state`, and any other champions.

    This evaluates and compiles nothing. Of any algorithm it asks only what the agent relies on: networks
    that match their layouts, and a champion that fits the env. The algorithm's own `check` knows the rest.
    """
    parts = dict(parts_of(state)) | dict(parts_of(others, "champions"))
    for name, part in parts.items():
        if isinstance(part, Layout):
            require(_is_possible(part), f"{name} is impossible, or too large")
    for name, part in parts.items():
        if isinstance(part, Network | Population):
            weights, axes = np.asarray(part.weights), 1 if isinstance(part, Network) else 2
            fits = weights.ndim == axes and weights.shape[-1] == part.layout.size and weights.dtype.kind in "fiub"
            require(fits, f"{name}.weights do not fit their layout, which has {part.layout.size:,}")

    if _has_own_check(algorithm):
        algorithm.check(state, search)

    try:
        network = state.champion.network
    except (ValueError, LookupError, TypeError) as error:  # A champion may be worked out from the rest.
        raise _damaged(f"state has no champion ({error})") from None
    for each in (network, *(other.network for other in others if other)):
        has, needs = (each.layout.inputs, each.layout.outputs), (search.inputs, search.outputs)
        require(has == needs, f"state.champion has {has} inputs and outputs, and its spaces need {needs}")
        require(np.isfinite(each.weights).all(), "state.champion has weights that are not finite")


def check_network(name: str, network: Network, search: Search) -> None:
    layout = network.layout
    fits = (layout.inputs, layout.outputs) == (search.inputs, search.outputs)
    require(fits and _is_possible(layout), f"{name} has an impossible layout")
    check_weights(name, network.weights, (layout.size,))


def require(holds: object, problem: str) -> None:
    if not holds:
        raise _damaged(problem)


def check_array(name: str, array: NDArray[Any], shape: tuple[int, ...], dtype: DTypeLike) -> None:
    dtype = np.dtype(dtype)
    require(array.dtype == dtype, f"{name} holds {array.dtype}, not {dtype}")
    require(array.shape == shape, f"{name} has shape {array.shape}, not {shape}")


def check_weights(name: str, array: NDArray[Any], shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> None:
    check_array(name, array, shape, dtype)
    require((np.abs(array) <= _LARGEST[array.dtype]).all(), f"{name} has numbers that are not finite, or are huge")


def check_numbers(state: Any) -> None:
    """For a state whose whole numbers all count something, and whose scores are never infinitely good."""
    for name, part in parts_of(state):
        require(not isinstance(part, int) or 0 <= part <= MAX_COUNT, f"{name} is negative or huge")
        require(not isinstance(part, float) or part != math.inf, f"{name} is infinite")


def check_like_start(algorithm: Algorithm, state: Any, search: Search) -> None:
    """For a state that keeps the layouts, lengths, shapes and types that it starts with."""
    search = copy.copy(search)
    search.rng = np.random.default_rng(0)  # The run's own must not move on.
    parts = dict(parts_of(state))
    for name, first in parts_of(algorithm.start(search)):
        part = parts[name]
        if isinstance(first, Layout):
            require(part == first, f"{name} does not fit the settings and spaces")
        elif isinstance(first, tuple):
            require(len(part) == len(first), f"{name} has {len(part)} items, not {len(first)}")
        elif isinstance(first, np.ndarray):
            (check_weights if first.dtype in _LARGEST else check_array)(name, part, first.shape, first.dtype)
    check_numbers(state)


def check_grown_layout(name: str, layout: Layout, layout_with: Callable[[int], Layout], neurons: range) -> None:
    """For algorithms that add hidden neurons: `layout_with` makes the layout for a number of them."""
    count = sum(layout.hidden)
    require(count in neurons and layout == layout_with(count), f"{name} does not fit the settings and spaces")


def check_grown_champions(state: Any, layout_with: Callable[[int], Layout], neurons: range) -> None:
    for name, part in parts_of(state):
        if isinstance(part, Champion):
            layout = part.network.layout
            check_grown_layout(f"{name}.network.layout", layout, layout_with, neurons)
            check_weights(f"{name}.network.weights", part.network.weights, (layout.size,))


def _damaged(problem: str) -> UsageError:
    return UsageError(DAMAGED + problem)


def parts_of(value: Any, name: str = "state") -> Iterator[tuple[str, Any]]:
    """A value and all that it holds, by name, each before its own parts."""
    yield name, value
    if dataclasses.is_dataclass(value) and not isinstance(value, Layout):
        for field in dataclasses.fields(value):
            yield from parts_of(getattr(value, field.name), f"{name}.{field.name}")
    elif isinstance(value, dict | list | tuple):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from parts_of(each, f"{name}[{key!r}]")


def _is_possible(layout: Layout) -> bool:
    # A cascade's size takes a step for each neuron to work out, and grows with their square.
    most = math.isqrt(2 * MAX_POPULATION_WEIGHTS) if layout.wiring == "cascade" else MAX_POPULATION_WEIGHTS
    return (
        min(layout.inputs, layout.outputs, *layout.hidden) >= 0
        and sum(layout.hidden) <= most
        and layout.size <= MAX_POPULATION_WEIGHTS
        and math.isfinite(layout.slope)
    )


def _has_own_check(algorithm: Algorithm) -> bool:
    """What a built-in algorithm checks need not hold for a subclass that searches in its own way."""

    def is_built_in(method: Callable[..., Any]) -> bool:
        return method.__module__.startswith(f"{__package__}.")

    if not callable(algorithm.check):  # A setting has taken the name.
        return False
    return not is_built_in(algorithm.check) or (is_built_in(algorithm.start) and is_built_in(algorithm.advance))
