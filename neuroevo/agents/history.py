"""A run's statuses so far, thinned so that their number stays bounded."""

from typing import Any, get_type_hints

import numpy as np
from numpy.typing import NDArray

from neuroevo.agents.files import damaged
from neuroevo.agents.status import Status

MAX_ROWS = 2048
ROW = np.dtype([(name, {int: "<i8", float: "<f8"}[kind]) for name, kind in get_type_hints(Status).items()])

# Numbers of n binary digits or fewer, of which only the first k may be ones, come to (n - k + 2) * 2**(k - 1).
_LEADING_DIGITS = [max(k for k in range(1, 12) if (max(n - k, 0) + 2) << (k - 1) <= MAX_ROWS) for n in range(65)]


def _stride(generation: int, latest: int) -> int:
    """The gap between the generations that are kept around this one, once a run has reached `latest`."""
    return 1 << max(0, generation.bit_length() - _LEADING_DIGITS[latest.bit_length()])


class History:
    """Every generation at first, and later the same number from each doubling of the run's length.

    Which are kept depends only on the latest generation, so a run that was stopped and resumed keeps the same.

    Attributes:
        stride: For now, only generations that are multiples of this need be recorded.
    """

    def __init__(self, table: NDArray[np.void] | None = None) -> None:
        """`table` is from a file."""
        self._rows: list[tuple[Any, ...]] = [] if table is None else checked(table).tolist()
        self.stride = 1

    def record(self, status: Status) -> None:
        """A generation that is recorded twice keeps its later status."""
        generation, stride = status.generation, _stride(status.generation, status.generation)
        if stride != self.stride:
            self._rows, self.stride = self._before(generation), stride
        while self._rows and self._rows[-1][0] >= generation:
            self._rows.pop()
        if generation and not (self._rows and generation % stride):
            self._rows.append(status)

    def _before(self, latest: int) -> list[tuple[Any, ...]]:
        """The first row is always kept: a run from an old file has nothing earlier."""
        earlier = [row for row in self._rows if row[0] < latest]
        return earlier[:1] + [row for row in earlier[1:] if row[0] % _stride(row[0], latest) == 0]

    def table(self, latest: Status) -> NDArray[np.void]:
        """It ends with `latest`, which Ctrl-C or the stride may have kept from being recorded."""
        return np.array([*self._before(latest.generation), latest] if latest.generation else [], ROW)


def checked(table: NDArray[Any]) -> NDArray[np.void]:
    """For one from a file."""
    is_table = table.dtype == ROW and table.ndim == 1 and len(table) <= MAX_ROWS
    if not (is_table and (np.diff(table["generation"], prepend=0) > 0).all()):
        raise damaged("its history is not a table of generations")
    return table
