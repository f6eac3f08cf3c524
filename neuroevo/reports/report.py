"""An experiment's files: the HTML report, its figures, and the data as CSV."""

import base64
import csv
import io
import warnings
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from neuroevo.agents.files import replacing
from neuroevo.experiments import statistics
from neuroevo.experiments.experiment import as_toml
from neuroevo.experiments.results import Comparison
from neuroevo.experiments.store import slug
from neuroevo.reports.figures import figures, style
from neuroevo.reports.networks import draw_input_use, has_masks
from neuroevo.reports.tables import number, tables

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MAX_INPUT_FIGURES = 4  # For each env. curves.csv has the numbers for all.
_MINIMAL_COLUMNS = ("env", "agent", "seed", "score", "timesteps", "seconds")


def write_report(comparison: Comparison, folder: Path) -> None:
    experiment_file = as_toml(comparison.experiment)
    _write(folder / "experiment.toml", experiment_file.encode())
    write_csv(folder / "results.csv", comparison.rows())
    write_csv(folder / "curves.csv", comparison.curve_rows())
    write_csv(folder / "summary.csv", comparison.summary_rows())

    pictures = {}
    with style():
        for env in comparison.envs:
            drawn = figures(env) if env.agents else {}
            masked = [agent for agent in env.agents if has_masks(agent)][:_MAX_INPUT_FIGURES]
            drawn |= {f"inputs-of-{slug(agent.label)}": draw_input_use(agent) for agent in masked}
            pictures[env.label] = {
                name: base64.b64encode(save_figure(figure, folder / "figures" / f"{slug(env.label)}-{name}")).decode()
                for name, figure in drawn.items()
            }

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("neuroevo.reports", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = templates.get_template("report.html").render(
        comparison=comparison,
        pictures=pictures,
        experiment_file=experiment_file,
        machines=[dict(each) for each in dict.fromkeys(tuple(run.machine.items()) for run in comparison.runs)],
        tables=tables,
        number=number,
        statistics=statistics,
    )
    _write(folder / "report.html", page.encode())


def save_figure(figure: Figure, stem: Path) -> bytes:
    """Write a figure as PDF and PNG, and return the PNG."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        for extension, metadata in (("pdf", {"CreationDate": None}), ("png", {})):
            picture = io.BytesIO()
            figure.savefig(picture, format=extension, dpi=200, metadata=metadata)
            _write(stem.with_name(f"{stem.name}.{extension}"), picture.getvalue())
            figure.set_layout_engine("none")  # The first layout serves both.
    return picture.getvalue()


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]) if rows else _MINIMAL_COLUMNS)
    writer.writeheader()
    writer.writerows({name: _as_text(value) for name, value in row.items()} for row in rows)
    _write(path, text.getvalue().encode())


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a label as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _write(path: Path, contents: bytes) -> None:
    with replacing(path) as file:
        file.write(contents)
