"""The papers that can be reproduced, and the files that a reproduction leaves."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from neuroevo.experiments.records import Run
from neuroevo.experiments.toml_file import read_experiment_file
from neuroevo.papers import memetic_claims, memetic_figures, memetic_runs, nde_claims, nde_figures, nde_runs
from neuroevo.papers.runs import Row, Runs
from neuroevo.reports.figures import style
from neuroevo.reports.tables import Table, as_markdown
from neuroevo.reports.writing import save_figure, write_csv, write_page, write_text


@dataclass(frozen=True)
class Paper:
    """Attributes:
    row: What is kept of a run.
    key: How to read the tables.
    """

    experiment_file: Path
    row: Callable[[Run], Row]
    tables: Callable[[Runs], list[Table]]
    figures: Callable[[Runs], dict[str, Figure]]
    key: str

    def keep(self, finished: list[Run], folder: Path) -> Runs:
        rows = list(map(self.row, finished))
        write_csv(folder / "runs.csv", rows)
        return Runs(rows, str(folder / "runs.csv"))

    def write(self, runs: Runs, folder: Path) -> list[Table]:
        """Write the figures and the tables, and one page of both."""
        with style():
            tables, figures = self.tables(runs), self.figures(runs)
            runs.check_all_were_read()
            pictures = {name: save_figure(figure, folder / name) for name, figure in figures.items()}
        title = read_experiment_file(self.experiment_file)["title"]
        write_text(folder / "tables.md", "\n".join(f"### {each.title}\n\n{as_markdown(each)}" for each in tables))
        write_page(folder / "index.html", "paper.html", title=title, key=self.key, tables=tables, pictures=pictures)
        return tables


_HERE = Path(__file__).parent
_KEY = "Brackets and bands are 95% bootstrap intervals over runs, and ± is a standard deviation. "

PAPERS = {
    "memetic": Paper(
        _HERE / "memetic.toml",
        memetic_runs.row,
        memetic_claims.tables,
        memetic_figures.figures,
        _KEY + 'Scores are on unseen races. "Beats", "higher" and "more" show a difference of means, and "sooner" '
        f"the chance that a run of the one reaches {memetic_runs.DRIVING} before a run of the other.",
    ),
    "nde": Paper(
        _HERE / "nde.toml",
        nde_runs.row,
        nde_claims.tables,
        nde_figures.figures,
        _KEY + "An unsolved run counts as its whole budget. Conclusions show the mean evaluations that the one saves "
        "over the other. Neurons are the median and range of the solutions, with the output.",
    ),
}
