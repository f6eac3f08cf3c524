"""Noticing that something which a translation read has changed."""

import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from gym_compiled.translate.values import MISSING, same


class Watch:
    """What was read from the live env. The checks run in C loops, since they follow every generation."""

    def __init__(self) -> None:
        self._seen: set[tuple[int, Any]] = set()
        self._probes: list[Callable[[], Any]] = []
        self._expected: list[Any] = []
        self._collections: list[Collection[Any]] = []
        self._lengths: list[int] = []
        self._members: list[Any] = []
        self._conditions: list[Callable[[], bool]] = []

    def _probe(self, owner: object, key: Any, probe: Callable[[], Any]) -> Any:
        value = probe()
        if (id(owner), key) not in self._seen:
            self._seen.add((id(owner), key))
            self._probes.append(probe)
            self._expected.append(value)
        return value

    def item(self, mapping: Mapping[Any, Any], key: Any) -> Any:
        """`mapping[key]`, or MISSING."""
        return self._probe(mapping, key, partial(mapping.get, key, MISSING))

    def class_item(self, owner: type, name: str) -> Any:
        return self._probe(owner, name, partial(vars(owner).get, name, MISSING))

    def attribute(self, owner: object, name: str) -> Any:
        """An attribute that no Python code works out, or MISSING."""
        return self._probe(owner, (name,), partial(getattr, owner, name, MISSING))

    def members(self, collection: Collection[Any]) -> None:
        self._collections.append(collection)
        self._lengths.append(len(collection))
        self._members += collection

    def array(self, array: np.ndarray[Any, Any], cells: Any = ...) -> None:
        """The shape of an array, and some of its numbers in memory order."""
        shape, numbers = array.shape, array.ravel("K")[cells].tobytes()
        self.condition(lambda: array.shape == shape and array.ravel("K")[cells].tobytes() == numbers)

    def condition(self, holds: Callable[[], bool]) -> None:
        self._conditions.append(holds)

    def is_unchanged(self) -> bool:
        return (
            _are_same(lambda: map(operator.call, self._probes), self._expected)
            and list(map(len, self._collections)) == self._lengths
            and _are_same(lambda: chain.from_iterable(self._collections), self._members)
            and all(map(operator.call, self._conditions))
        )


def _are_same(read: Callable[[], Iterable[Any]], expected: list[Any]) -> bool:
    return all(map(operator.is_, read(), expected, strict=True)) or all(map(same, read(), expected, strict=True))
