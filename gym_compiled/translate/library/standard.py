"""`itertools`, `functools`, `operator`, `bisect` and `heapq`."""

import bisect
import functools
import heapq
import itertools
import operator
from typing import Any

import numpy as np

from gym_compiled.translate import graph
from gym_compiled.translate.heap import Entry, Stream
from gym_compiled.translate.library.table import equivalent, primitive
from gym_compiled.translate.sequences import fixed
from gym_compiled.translate.values import Value


@primitive(itertools.product, splits=0)
def _product(*iterables: Value, repeat: int = 1) -> Stream:
    return Stream(Entry(graph.TRUE, each) for each in itertools.product(*map(fixed, iterables), repeat=repeat))


def _selections(function: Any, iterable: Value, *size: int, **keywords: int) -> Stream:
    return Stream(Entry(graph.TRUE, each) for each in function(fixed(iterable), *size, **keywords))


for _function in (itertools.combinations, itertools.combinations_with_replacement, itertools.permutations):
    primitive(_function, splits=0)(functools.partial(_selections, _function))


@equivalent(itertools.chain)
def _chain(*iterables: Any) -> Any:
    return itertools.chain.from_iterable(iterables)


@equivalent(itertools.chain.from_iterable)
def _flattened(iterables: Any) -> Any:
    return (item for iterable in iterables for item in iterable)


@equivalent(itertools.accumulate)
def _accumulate(iterable: Any, func: Any = operator.add, *, initial: Any = None) -> Any:
    latest = [] if initial is None else [initial]

    def add(item: Any) -> Any:
        latest[:] = [func(latest[0], item) if latest else item]
        return latest[0]

    return itertools.chain(latest.copy(), map(add, iterable))


@equivalent(itertools.islice)
def _slice(iterable: Any, *ends: Any) -> Any:
    start, stop = (0, *ends) if len(ends) == 1 else (ends[0] or 0, ends[1])
    if len(ends) > 2 or start < 0 or (stop is not None and stop < start):
        raise NotImplementedError("islice with a step, or with ends that are out of order")
    numbered = enumerate(iterable) if stop is None else zip(range(stop), iterable)  # noqa: B905
    return (item for place, item in numbered if place >= start)


@equivalent(itertools.repeat)
def _repeat(object: Any, times: Any) -> Any:
    return (object for _ in range(times))


@equivalent(itertools.starmap)
def _starmap(function: Any, iterable: Any) -> Any:
    return (function(*items) for items in iterable)


@equivalent(itertools.compress)
def _compress(data: Any, selectors: Any) -> Any:
    return (item for item, is_chosen in zip(data, selectors) if is_chosen)  # noqa: B905


@equivalent(functools.reduce)
def _reduce(function: Any, iterable: Any, *initial: Any) -> Any:
    items = [*initial, *iterable]
    result = items[0]
    for item in items[1:]:
        result = function(result, item)
    return result


@equivalent(itertools.pairwise)
def _pairwise(iterable: Any) -> Any:
    items = list(iterable)
    return zip(items[:-1], items[1:])  # noqa: B905, RUF007


@equivalent(operator.itemgetter)
def _item_getter(key: Any, *more: Any) -> Any:
    return lambda container: tuple([container[each] for each in (key, *more)]) if more else container[key]


@equivalent(operator.attrgetter)
def _attribute_getter(name: Any) -> Any:
    if "." in name:
        raise NotImplementedError("attrgetter with a dotted name")
    return lambda instance: getattr(instance, name)


@equivalent(bisect.bisect_right)
def _bisect_right(a: Any, x: Any) -> Any:
    return int(np.searchsorted(a, x, "right"))


@equivalent(bisect.bisect_left)
def _bisect_left(a: Any, x: Any) -> Any:
    return int(np.searchsorted(a, x))


@equivalent(bisect.insort_right)
def _insort(a: Any, x: Any) -> None:
    a.insert(bisect.bisect_right(a, x), x)


@equivalent(heapq.nsmallest)
def _smallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key)[: max(n, 0)]


@equivalent(heapq.nlargest)
def _largest(n: Any, iterable: Any, key: Any = None) -> Any:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


@equivalent()
def _rise(heap: Any, place: Any, item: Any) -> None:
    while place > 0 and item < (parent := heap[(place - 1) // 2]):
        heap[place], place = parent, (place - 1) // 2
    heap[place] = item


@equivalent(heapq.heappush)
def _push(heap: Any, item: Any) -> None:
    heap.append(item)
    _rise(heap, len(heap) - 1, item)


@equivalent(heapq.heappop)
def _pop(heap: Any) -> Any:
    """The gap sinks to a leaf and the last item rises from there, which leaves the list as Python does."""
    last, gap = heap.pop(), 0
    if not heap:
        return last
    least, size = heap[0], len(heap)
    while (child := 2 * gap + 1) < size:
        if child + 1 < size and not heap[child] < heap[child + 1]:
            child += 1
        heap[gap], gap = heap[child], child
    _rise(heap, gap, last)
    return least
