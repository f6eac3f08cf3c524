"""`neuroevo watch`, `play`, `draw` and `plot`."""

import itertools
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neuroevo.cli.options import AgentFile, EnvArgs, OtherEnv, agent_from, check_new, env_for, key_values
from neuroevo.errors import UsageError

Seed = Annotated[int, Option(metavar="S", min=0, help="The episode's seed.")]


def watch(
    file: AgentFile,
    video: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .gif or .mp4 instead; needs no display.")
    ] = None,
    env: OtherEnv = None,
    env_arg: EnvArgs = None,
    seed: Seed = 1,
    steps: Annotated[int | None, Option(metavar="N", min=1, help="Stop after this many.")] = None,
) -> None:
    """Show a controller's episode in a window. Escape closes it."""
    from neuroevo.reports import viewing

    if video is not None:
        check_new(video)
    arguments = key_values(env_arg)
    agent = agent_from(file, arguments)
    viewing.watch(
        agent, env_for(agent, env, arguments | {"render_mode": "rgb_array"}), video=video, seed=seed, steps=steps
    )


def play(
    env: Annotated[str, Argument(metavar="ENV", help="Such as SimpleRace-full-v0.")],
    against: Annotated[
        str | None, Option(metavar="RIVAL", help="A built-in driver's name, `champion`, or a saved agent for this env.")
    ] = None,
    env_arg: EnvArgs = None,
    seed: Seed = 1,
) -> None:
    """Play an env yourself, with the arrow keys. Any key starts, and Escape ends."""
    from neuroevo.reports.episodes import Film, Person, show
    from neuroevo.tasks.task import EnvTask
    from neuroevo.tasks.wrappers import time_limit

    is_controller = against is not None and (
        against == "champion" or against.endswith(".npz") or Path(against).is_dir()
    )
    opponent = {} if against is None or is_controller else {"opponent": against}
    task = EnvTask(env, key_values(env_arg) | opponent | {"render_mode": "rgb_array"})
    action_for_keys, played = task.declared("action_for_keys", None), task.env
    if action_for_keys is None:
        raise UsageError(f"{task.name} has no action_for_keys(right, up) method, so it cannot be played")
    if against is not None and is_controller:
        if task.declared("against", None) is None:
            raise UsageError(f"{task.name} has no place for a rival")
        rival = agent_from(task.name if against == "champion" else against)
        rival.interface.check_fits(*task.spaces())
        played = task.declared("against", None)(rival)
    episode = Film(played, Person(action_for_keys), seed, time_limit(task.env))
    show(episode, f"{task.name}: you are blue. Arrow keys start and steer", wait_for_key=True)
    print(f"Your return: {episode.total:.4g}")


def draw(
    file: AgentFile,
    out: Annotated[Path, Argument(metavar="PICTURE", help="A new .png, .pdf or .svg file.")],
    env: OtherEnv = None,
    env_arg: EnvArgs = None,
) -> None:
    """Draw an evolved network's live connections."""
    from neuroevo.reports import viewing

    check_new(out)
    arguments = key_values(env_arg)
    agent = agent_from(file, arguments)
    viewing.draw(agent, out, env=env_for(agent, env, arguments) if env or agent.recipe().complete else None)
    print(f"Wrote {out}")


def plot(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Folders that `train` wrote, or saved agents.")],
    out: Annotated[
        Path | None, Option(metavar="PICTURE", help="A new .png, .pdf or .svg file. By default, progress.png.")
    ] = None,
    x: Annotated[
        str, Option("--x", metavar="AXIS", help="timesteps, seconds, evaluations or generation.")
    ] = "timesteps",
    label: Annotated[list[str] | None, Option(metavar="TEXT", help="Once for each run. By default, its path.")] = None,
) -> None:
    """Draw the training fitness of one run, or of several in one figure."""
    from neuroevo.reports import plotting

    if out is None:
        names = (Path("progress.png" if number == 1 else f"progress-{number}.png") for number in itertools.count(1))
        out = next(name for name in names if not name.exists())
    check_new(out)
    plotting.plot(*runs, file=out, x=x, labels=label)
    print(f"Wrote {out}")
