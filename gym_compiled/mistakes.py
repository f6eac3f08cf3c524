"""Short messages for kernels that do not compile.

Numba keeps an error in a helper only as text, indented within its caller's, so the text is what is read.
"""

import contextlib
import linecache
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import errors, types

import gym_compiled
from gym_compiled.blocks import BlockType

_NUMBA, _HERE = Path(numba.__file__).resolve().parent, Path(__file__).resolve().parent
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_HEADING = r"Failed in nopython mode pipeline.*\n"
_PLACE = re.compile(r'^( *)(?:File "(.+)", line (\d+):|During: .* at (.+) \((\d+)\)$)', re.MULTILINE)

_LANES = r"(?<![a-z\d])(?:bool|u?int\d+|float\d+)x\d+"
_BLOCK = r"(?:BlockType|_OneLaneType)_\w+"
_UNMARKED = r"Untyped global name '(\w+)'.*'function'|Unknown attribute '(\w+)' of type Module"
_CALL = r"No implementation of function Function\((.*)\) found for signature: >>> (.*?)\((.*)\)"

# What stands in for a function of Python, `math` or NumPy, where ours has another name.
_COUNTERPARTS = {
    "min": "minimum", "fmin": "minimum", "max": "maximum", "fmax": "maximum", "clip": "clamp", "pow": "power",
    "round": "rint", "any": "any_lane", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2",
    "int": "as_int64", "int64": "as_int64", "float": "as_float64", "float64": "as_float64", "float32": "as_float32",
    "norm": "hypot", "square": "power",
}  # fmt: skip

_NO_BRANCHES = (
    "Lanes hold many episodes, so they are neither true nor false. Write where(mask, a, b) in place of `if`, "
    "and (a) & (b), (a) | (b) and ~(a) in place of `and`, `or` and `not`. For rare events, write `for lane in mask:`, "
    "and for a loop, `while any_lane(mask):`."
)


class KernelError(ValueError):
    """A kernel cannot be compiled. Numba's own report is in `__context__`."""


@contextlib.contextmanager
def explaining_mistakes(function: Callable[..., Any], arguments: tuple[types.Type, ...]) -> Iterator[None]:
    """Turn Numba's report on a kernel's function into the line at fault, and what to write instead."""
    try:
        yield
    except errors.NumbaError as error:
        report = _COLOUR.sub("", str(error))
        # The innermost function is reported first.
        place = next((each for each in _PLACE.finditer(report) if _is_users(each[2] or each[4])), None)
        if place is None:
            file, line = function.__code__.co_filename, function.__code__.co_firstlineno
        else:
            file, line = place[2] or place[4], int(place[3] or place[5])
            report = re.split(f"{_HEADING}(?={place[1]}\\S)", report[: place.start()])[-1]
        file = file if file.startswith("<") else str(Path(file).resolve())
        source, advice = linecache.getline(file, line).strip(), _advice(_complaint(report), arguments)
        raise KernelError(f"cannot compile the kernel at {file}, line {line}:\n    {source}\n{advice}") from None


def _is_users(file: str) -> bool:
    path = Path(file).resolve()
    return path.parent != _HERE and not path.is_relative_to(_NUMBA)


def _complaint(report: str) -> str:
    """The opening of a report on one line, without the list of all that Numba tried."""
    opening = re.split(r"There are \d+ candidate|Known signatures|During: ", re.sub(_HEADING, "", report))[0]
    return " ".join(opening.split())


def _advice(complaint: str, arguments: tuple[types.Type, ...]) -> str:
    if match := re.search(_UNMARKED, complaint):
        return f"Compiled code cannot use {match[1] or match[2]}. If it is your function, put @inline above its def."
    read = re.search(rf"Unknown attribute '(?P<field>\w+)' of type (?P<block>{_BLOCK})", complaint)
    if match := read or re.search(rf"Cannot resolve setattr: \((?P<block>{_BLOCK})\)\.(?P<field>\w+)", complaint):
        fields = _fields(match["block"], (each.layout for each in arguments if isinstance(each, BlockType)))
        if fields and match["field"] not in fields:
            return f"This block has no field {match['field']!r}. Its class declares {', '.join(fields)}."
    if re.search(rf"Cannot cast {_LANES} to \w+:", complaint):
        return "This puts lanes where one number belongs. Take one lane's number, as in state[lane].x."
    if match := re.search(_CALL, complaint):
        return _advice_on_call(match[1], match[1] if match[2].startswith("<") else match[2], match[3])
    return complaint


def _advice_on_call(function: str, name: str, operands: str) -> str:
    readable = re.sub(_LANES, lambda lanes: f"{lanes[0].partition('x')[0]} lanes", operands)
    readable = re.sub(r"Literal\[\w+\]\((.*?)\)", r"\1", re.sub(r"_OneLaneType_\w+", "one lane of a block", readable))
    readable = re.sub(r"\w*(?:RowsType|rows)_\w+ lanes\w*", "rows", re.sub(_BLOCK, "a block", readable))
    refusal = f"{name} cannot take ({readable})."
    ours = _COUNTERPARTS.get(name, name)
    if operands.startswith("BlockType") and hasattr(gym_compiled.draws, name):
        return f"{refusal} To draw a random number, give one lane, as in state[lane], or give one of `draws` a mask."
    if not re.search(_LANES, operands):
        return refusal
    if name in ("bool", "truth", "not_"):
        return _NO_BRANCHES
    if name in ("getitem", "setitem"):
        return f"{refusal} For an index in each lane, write gather(table, index). For one lane, write state[lane].x."
    if name in ("absolute", "fabs"):
        return f"{refusal} Write abs(x)."
    if ours in gym_compiled.__all__ and not function.startswith(repr(getattr(gym_compiled, ours))):
        return f"This {name} does not work on lanes. Write gym_compiled.{ours} in its place."
    return f"{refusal} Lanes take Python's operators and the functions of gym_compiled."


def _fields(block: str, layouts: Iterable[Any]) -> tuple[str, ...]:
    """The fields of the block whose type has this name, among these dtypes and those inside them."""
    for layout in layouts:
        if layout.names:
            if BlockType(layout).name.rpartition("x")[0].partition("_")[2] in block:
                return layout.names
            if inner := _fields(block, (layout[name] for name in layout.names)):
                return inner
    return ()
