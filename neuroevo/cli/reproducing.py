"""`neuroevo reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neuroevo.cli.comparing import Cluster, Jobs, Out, run_experiment
from neuroevo.cli.options import check_new, default_folder
from neuroevo.errors import UsageError, unknown


def reproduce(
    name: Annotated[str, Argument(metavar="PAPER", help="memetic or nde.")],
    runs: Annotated[
        int | None, Option(metavar="N", min=1, help="Of each agent; 3 for a quick look. By default, the paper's.")
    ] = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: Out = None,
    from_csv: Annotated[Path | None, Option(metavar="FILE", help="Train nothing: redraw from a runs.csv.")] = None,
) -> None:
    """Run a paper's experiments, draw its figures, and judge its claims."""
    from neuroevo.experiments.store import Store
    from neuroevo.papers.catalogue import PAPERS
    from neuroevo.papers.runs import read_runs
    from neuroevo.reports.terminal import plain_console, show_table

    if name not in PAPERS:
        raise unknown("paper", name, PAPERS)
    paper = PAPERS[name]
    if from_csv is None:
        out = out or default_folder(name, "paper")
        folder = out / "reproduction"
        if not Store(out).is_in_use:
            check_new(folder)
        comparison = run_experiment(paper.experiment_file, out, quietly=True, seeds=runs, jobs=jobs, cluster=cluster)
        results = paper.keep(comparison.runs, folder)
    else:
        if (runs, jobs, cluster) != (None, None, None):
            raise UsageError("--from-csv trains nothing, so it takes no --runs, --jobs or --cluster")
        folder = out or default_folder(name, "redrawn")
        check_new(folder)
        results = read_runs(from_csv)

    console = plain_console()
    for table in paper.write(results, folder):
        show_table(table, console, justify="left")
    console.print(paper.key)
    print(f"\nFigures and tables: {folder / 'index.html'}")
