"""An experiment's files: the HTML report, its figures, and the data as CSV."""

from pathlib import Path

from neuroevo.experiments import statistics
from neuroevo.experiments.results import Findings
from neuroevo.experiments.store import slug
from neuroevo.experiments.toml_file import as_toml
from neuroevo.reports.clips import Clip
from neuroevo.reports.figures import figures, style
from neuroevo.reports.networks import draw_input_use, has_masks
from neuroevo.reports.tables import number, tables
from neuroevo.reports.writing import rendered, save_figure, small_picture, write_csv, write_page, write_text

_MAX_INPUT_FIGURES = 4  # For each env. curves.csv has the numbers for all.


def write_report(comparison: Findings, folder: Path, clips: dict[str, Clip] | None = None) -> None:
    experiment_file = as_toml(comparison.experiment)
    write_text(folder / "experiment.toml", experiment_file)
    write_csv(folder / "results.csv", comparison.rows())
    write_csv(folder / "curves.csv", comparison.curve_rows())
    write_csv(folder / "summary.csv", comparison.summary_rows())
    if comparison.references:
        write_csv(folder / "references.csv", comparison.reference_rows())
    elif _is_table_of_references(folder / "references.csv"):
        (folder / "references.csv").unlink()

    pictures = {}
    with style():
        for env in comparison.envs:
            drawn = figures(env) if env.agents else {}
            masked = [agent for agent in env.agents if has_masks(agent)][:_MAX_INPUT_FIGURES]
            drawn |= {f"inputs-of-{slug(agent.label)}": draw_input_use(agent) for agent in masked}
            pictures[env.label] = {
                name: save_figure(figure, folder / "figures" / f"{slug(env.label)}-{name}")
                for name, figure in drawn.items()
            }

    write_page(
        folder / "report.html",
        "report.html",
        title=comparison.experiment.title or "Comparison of agents",
        comparison=comparison,
        experiment=comparison.experiment,
        pictures=pictures,
        clips=clips or {},
        experiment_file=experiment_file,
        machines=[dict(each) for each in dict.fromkeys(tuple(run.machine.items()) for run in comparison.runs) if each],
        tables=tables,
        number=number,
        statistics=statistics,
    )


def _is_table_of_references(path: Path) -> bool:
    """An earlier report's, and not a file of the user's that has that name."""
    return path.is_file() and path.read_bytes().startswith(b"env,reference,episodes,scored_on,")


def as_html(comparison: Findings) -> str:
    """The report's verdicts, tables and main figures, as part of another page."""
    with style():
        pictures = {
            env.label: {name: small_picture(figure) for name, figure in (figures(env) if env.agents else {}).items()}
            for env in comparison.envs
        }
    return rendered(
        "notebook.html", comparison=comparison, experiment=comparison.experiment, pictures=pictures, tables=tables
    )
