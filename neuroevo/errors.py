"""The error for bad input, and the wording that such errors share."""

import difflib
import importlib
import numbers
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType


class UsageError(ValueError):
    """Bad input. The command line shows the message without a traceback."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> UsageError:
    """The error for a name that is not among `choices`, with the nearest of them."""
    choices = list(choices)
    return UsageError(f"unknown {kind} {name!r}.{suggestion(name, choices)} Choose from: {', '.join(choices)}")


def suggestion(name: object, choices: list[str]) -> str:
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def summary_of(error: BaseException) -> str:
    """An error in one line: ours as it is, and anyone else's with its type and place."""
    if isinstance(error, UsageError):
        return str(error)
    places = traceback.extract_tb(error.__traceback__)[-1:]
    where = [f"({Path(place.filename).name}, line {place.lineno})" for place in places]
    return " ".join([f"{type(error).__name__}: {error}".removesuffix(": "), *where, *getattr(error, "__notes__", ())])


def interrupt_behind(error: BaseException) -> BaseException:
    """The KeyboardInterrupt that led to an error, or else the error itself."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, KeyboardInterrupt):
        cause = cause.__cause__ or cause.__context__
    return cause or error


def whole_number(name: str, value: object, least: int = 1, most: int = 2**62) -> int:
    """`value` as an int, or an error that names the argument. 1e6 counts as whole."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if number.is_integer() and least <= number <= most:
            return int(value)  # type: ignore[call-overload]
    limit = f"from {least} to {most:,}" if most < 2**62 else f"of {least} or more"
    raise UsageError(f"{name} must be a whole number {limit}, not {value!r}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that only an extra installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f"this needs the {extra!r} extra ({error}). "
            f'Install gym-neuroevo again with [{extra}] after its name or path: in a clone, pip install ".[{extra}]"'
        ) from error
