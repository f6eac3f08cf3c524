"""`neuroevo compare`."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from neuroevo.cli.options import (
    INTERRUPTED,
    Compile,
    EnvArgs,
    Evaluations,
    Seconds,
    Timesteps,
    default_folder,
    key_values,
)

Out = Annotated[
    Path | None, Option(metavar="DIR", help="By default, a folder under runs/. Finished runs in it are kept.")
]
Jobs = Annotated[int | None, Option(metavar="N", help="Runs at a time. By default, one for each core.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler instead.")]
References = Annotated[
    list[str] | None,
    Option(
        metavar="[LABEL=]POLICY",
        help="A line to compare with: a saved agent, a policy built into the env, or ppo:model.zip. "
        "A .zip holds pickles, which can run any code: give only one that you trust.",
    ),
]
Imported = Annotated[
    list[Path] | None,
    Option("--import", metavar="CSV", help="Another library's runs: agent, seed, timesteps, seconds and score."),
]
HangSeconds = Annotated[
    float | None,
    Option(metavar="S", help="Stop a run that is stuck for so long. By default, twice a budget in seconds, plus 30."),
]


def compare(
    env: Annotated[str, Argument(metavar="ENV", help="A Gymnasium id, module:Id, or an experiment's .toml file.")],
    agents: Annotated[str | None, Option(metavar="A,B,...", help="See `neuroevo list`.")] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Runs of each agent. 5 by default.")] = None,
    seconds: Seconds = None,
    timesteps: Timesteps = None,
    evaluations: Evaluations = None,
    env_arg: EnvArgs = None,
    first_seed: Annotated[
        int | None, Option(metavar="S", help="0 by default. If given, other seeds may share --out.")
    ] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="Unseen episodes to score on. 120 by default.")] = None,
    threshold: Annotated[list[float] | None, Option(metavar="SCORE", help="Report the cost of reaching it.")] = None,
    until_solved: Annotated[bool | None, Option(help="Stop at the success tests, and rank by the cost.")] = None,
    reference: References = None,
    imported: Imported = None,
    hang_seconds: HangSeconds = None,
    compile: Compile = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    out: Out = None,
) -> None:
    """Train several agents with several seeds under one budget, and write report.html."""
    name = Path(env).stem if env.lower().endswith(".toml") else env
    run_experiment(
        env,
        out or default_folder(name, "compare"),
        agents=agents,
        seeds=seeds,
        seconds=seconds,
        timesteps=timesteps,
        evaluations=evaluations,
        env_args=key_values(env_arg),
        first_seed=first_seed,
        episodes=episodes,
        thresholds=threshold or None,
        until_solved=until_solved,
        references=list(map(_reference_table, reference or ())),
        imported=imported,
        hang_seconds=hang_seconds,
        compile=compile,
        jobs=jobs,
        cluster=cluster,
    )


def _reference_table(text: str) -> dict[str, str]:
    """A path may have an equals sign too, as a sweep's folders do."""
    labelled = None if Path(text).exists() else re.fullmatch(r"(?P<label>[^=:/\\]+)=(?P<policy>.+)", text)
    return labelled.groupdict() if labelled else {"policy": text}


def run_experiment(env: str | Path, out: Path, quietly: bool = False, **options: Any) -> Any:
    """Exits if a run fails. `quietly` leaves the tables out unless one does."""
    from neuroevo.comparison import compare

    try:
        command = shlex.join(["neuroevo", *sys.argv[1:]])
        comparison = compare(env, out=out, progress_bar=True, command=command, **options)
    except KeyboardInterrupt:
        print(f"Interrupted. What is done is kept in {out}: the same command goes on from there.", file=sys.stderr)
        raise Exit(INTERRUPTED) from None

    from neuroevo.reports.terminal import plain_console, show

    if comparison.failures or not quietly:
        show(comparison, plain_console())
    if not comparison.is_partial:
        print(f"\nReport: {out / 'report.html'}")
    if comparison.failures:
        raise Exit(1)
    return comparison
