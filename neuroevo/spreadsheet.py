"""Reading a CSV file as spreadsheets save it: with any usual separator, decimal mark, heading case or title rows."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from neuroevo.errors import UsageError

_SEPARATORS = ",;\t|"
_SUMMARY = re.compile(r"((.* |sub)?totals?|sum|average|mean|median):?", re.IGNORECASE)
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>[-+−]?)(?=[{mark}]?[0-9])"
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:[{other} '’][0-9]{{3}})+)"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?(?P<exponent>[eE][-+]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
"""By decimal mark. The other mark, a space or an apostrophe may set thousands apart."""


@dataclass(frozen=True)
class Row:
    """Attributes:
    place: The file and the line, for errors.
    cells: By heading, in lower case and with underscores for spaces.
    decimal_marks: The one that the file uses, or both if it does not show which.
    """

    place: str
    cells: dict[str, str]
    decimal_marks: str

    def text(self, column: str) -> str:
        """A name. One that only looks like another would split a group in two."""
        text = unicodedata.normalize("NFC", self.cells[column])
        if not text:
            raise UsageError(f"{self.place}: {column} is empty. Fill it in, or delete the row if it holds no data")
        if any(unicodedata.category(letter) == "Cc" for letter in text):
            raise UsageError(f"{self.place}: {column} has a control character in it: {text!r}")
        if _SUMMARY.fullmatch(text):
            raise UsageError(f"{self.place}: {column} is {text!r}, so this row seems to sum up others. Delete it")
        return text

    def number(self, column: str, least: float = -math.inf, most: float = math.inf, *, whole: bool = False) -> float:
        text = self.cells[column]
        readings = {_number(text, mark) for mark in self.decimal_marks} - {None}
        if len(readings) > 1:
            raise UsageError(
                f"{self.place}: {column} is {text!r}, and the file does not show whether that has decimals or "
                "thousands. Save it with no thousands separators, and with commas between cells"
            )
        value = next(iter(readings), None)
        if value is None or not (math.isfinite(value) and least <= value <= most) or (whole and value % 1):
            limits = "" if value is None or least <= value <= most else f" from {least:,} to {most:,}"
            mark = f" (this file's decimal mark is {self.decimal_marks!r})" * (len(self.decimal_marks) == 1)
            raise UsageError(
                f"{self.place}: {column} must be a {'whole ' * whole}number{limits}, not {text!r}"
                + mark * (value is None and any(_number(text, each) is not None for each in _NUMBERS))
            )
        return value


def read_rows(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows under the first line that has all of `columns` among its headings. Empty rows are left out."""
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f'{path} is not text in UTF-8. In a spreadsheet, save it as "CSV UTF-8"') from None

    separator, header_line, header = _find_header(text, columns, path)
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise UsageError(f"{path}, line {header_line}: two columns are named {repeated[0]}")
    lines = [(number, cells) for number, cells in _lines(text, separator, path) if number > header_line]
    marks = _decimal_marks([cell for _, cells in lines for cell in cells], separator)

    rows, width = [], max(index for index, name in enumerate(header, 1) if name)
    for number, cells in lines:
        if any(cells[len(header) :]):
            raise UsageError(f"{path}, line {number}: there are {len(cells)} cells, and only {len(header)} headings")
        named = dict(zip(header[:width], cells + [""] * width, strict=False))  # Some leave out last cells if empty.
        named.pop("", None)
        rows.append(Row(f"{path}, line {number}", named, marks))
    return rows


def _find_header(text: str, columns: Sequence[str], path: Path) -> tuple[str, int, list[str]]:
    """The separator, the header's line number, and its headings."""
    missing = list(columns)
    for number, line in enumerate(text.split("\n"), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
            header = ["_".join(cell.lower().split()) for cell in cells]
            missing = min(missing, [name for name in columns if name not in header], key=len)
            if not missing:
                return separator, number, header
    raise UsageError(f"{path} has no column named {missing[0]}. It needs a line of headings with {', '.join(columns)}")


def _lines(text: str, separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for line in reader:
            if any(cells := [" ".join(cell.split()) for cell in line]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise UsageError(f"{path}, line {reader.line_num}: {error}") from None


def _decimal_marks(cells: list[str], separator: str) -> str:
    """The mark that more of the numbers need. 1,5 needs a decimal comma, and 1,500 can do with either."""
    votes = Counter[str]()
    for cell, count in Counter(cells).items():
        marks = [mark for mark in _NUMBERS if _number(cell, mark) is not None]
        if len(marks) == 1:
            votes[marks[0]] += count
        elif marks and separator == "," and "." in cell:  # As programs write it, 1.500 has decimals.
            votes["."] += count
    return "".join(mark for mark in _NUMBERS if votes[mark] == max(votes.values(), default=0))


def _number(text: str, decimal_mark: str) -> float | None:
    found = _NUMBERS[decimal_mark].fullmatch(text)
    if found is None:
        return None
    sign, whole, fraction, exponent = found.groups("")
    return float(f"{sign.replace('−', '-')}{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
