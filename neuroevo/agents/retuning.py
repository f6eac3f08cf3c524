"""Going on with a search under changed settings, where its state allows."""

import copy
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from neuroevo.agents.training import Training
from neuroevo.algorithms.integrity import DAMAGED, check_state, parts_of
from neuroevo.algorithms.search import Algorithm, Search
from neuroevo.errors import UsageError
from neuroevo.networks.layout import Layout

_OF_THE_INTERFACE = ("normalise", "mirror", "masks")


def retuned(
    state: Any,
    algorithm: Algorithm,
    training: Training,
    old: Mapping[str, Any],
    search_for: Callable[[Training], Search],
) -> Any:
    """The state to go on from. `old` has the earlier value of each setting that has changed.

    A setting that makes a difference to the first state lives on in the state. Unless the algorithm
    knows how to put a new value there, the change would have no effect, or a wrong one.
    """

    def first_state(**changes: Any) -> Any:
        own, shared = copy.copy(algorithm), copy.copy(training)
        for name, value in changes.items():  # Not `replace`: half of a change may be an invalid setting.
            object.__setattr__(shared if hasattr(shared, name) else own, name, value)
        search = search_for(shared)
        search.init = None  # Its weights would hide those that the settings give.
        return own.start(search)

    for name, value in old.items():
        if (updated := algorithm.retuned(state, name, search_for(training))) is not None:
            state = updated
        elif name in _OF_THE_INTERFACE or not _are_equal(first_state(), first_state(**{name: value})):
            raise UsageError(
                f"{name} cannot be changed: this run's networks or search were built with {name}={value}. "
                "Start a new run from its policy instead, with init= or --init"
            )
    algorithm.start(search_for(training))  # It refuses what is too large.
    try:
        check_state(algorithm, state, search_for(training))
    except UsageError as error:
        problem = str(error).removeprefix(DAMAGED)
        raise UsageError(f"the search as it now stands does not allow this {' and '.join(old)}: {problem}") from None
    return state


def _are_equal(one: Any, other: Any) -> bool:
    def contents(state: Any) -> list[Any]:
        return [
            (name, (part.shape, part.tobytes()) if isinstance(part, np.ndarray) else repr(part))
            for name, part in parts_of(state)
            if not isinstance(part, dict | list | tuple)
            and (isinstance(part, Layout) or not dataclasses.is_dataclass(part))
        ]

    return contents(one) == contents(other)
