"""Writing pages, figures and CSV files, each whole or not at all."""

import base64
import csv
import io
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from neuroevo.disk import replacing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MINIMAL_COLUMNS = ("env", "agent", "seed", "score", "timesteps", "seconds")


def rendered(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("neuroevo.reports", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return templates.get_template(template).render(values)


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, rendered(template, **values))


def save_figure(figure: Figure, stem: Path) -> str:
    """Write a figure as PDF and PNG, and return the PNG in base 64, for a page."""
    for extension, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
        picture = _picture(figure, format=extension, dpi=200, metadata=metadata)
        _write(stem.with_name(f"{stem.name}.{extension}"), picture)
        figure.set_layout_engine("none")  # The first layout serves both.
    return base64.b64encode(picture).decode()


def small_picture(figure: Figure) -> str:
    """A PNG in base 64, for a notebook, whose file has to hold it."""
    return base64.b64encode(_picture(figure, format="png", dpi=120)).decode()


def _picture(figure: Figure, **options: Any) -> bytes:
    figure.savefig(picture := io.BytesIO(), **options)
    return picture.getvalue()


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]) if rows else _MINIMAL_COLUMNS)
    writer.writeheader()
    writer.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)
    write_text(path, text.getvalue())


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a label as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def write_text(path: Path, text: str) -> None:
    _write(path, text.encode())


def _write(path: Path, contents: bytes) -> None:
    with replacing(path) as file:
        file.write(contents)
