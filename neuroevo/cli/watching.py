"""`neuroevo watch`, `play` and `draw`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from neuroevo.cli.options import AgentFile, EnvArgs, OtherEnv, agent_from, check_new, env_for, key_values
from neuroevo.errors import UsageError, whole_number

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
    from neuroevo.reports.episodes import Episode, show, write_video

    if video is not None:
        check_new(video)
    arguments = key_values(env_arg)
    agent = agent_from(file, arguments)
    task = env_for(agent, env, arguments | {"render_mode": "rgb_array"})
    agent.interface.check_fits(*task.spaces())
    episode = Episode(task.env, agent, seed, steps)
    if video is None:
        show(episode, f"{agent.name} on {task.name}")
    else:
        write_video(episode, video)
        print(f"Wrote {video}")
    print(f"Return: {episode.total:.4g}")


def play(
    env: Annotated[str, Argument(metavar="ENV", help="Such as SimpleRace-full-v0.")],
    against: Annotated[
        str | None, Option(metavar="RIVAL", help="A built-in driver's name, `champion`, or a saved agent for this env.")
    ] = None,
    env_arg: EnvArgs = None,
    seed: Seed = 1,
) -> None:
    """Play an env yourself, with the arrow keys. Any key starts, and Escape ends."""
    from neuroevo.reports.episodes import Episode, Person, show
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
    episode = Episode(played, Person(action_for_keys), seed, time_limit(task.env))
    show(episode, f"{task.name}: you are blue. Arrow keys start and steer", wait_for_key=True)
    print(f"Your return: {episode.total:.4g}")


def draw(
    file: AgentFile,
    out: Annotated[Path, Argument(metavar="PICTURE", help="A new .png, .pdf or .svg file.")],
    env: OtherEnv = None,
    env_arg: EnvArgs = None,
) -> None:
    """Draw an evolved network's live connections."""
    from neuroevo.reports.figures import style
    from neuroevo.reports.networks import MAX_DRAWN_NODES, draw_network

    check_new(out)
    if out.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise UsageError(f"a picture's name must end in .png, .pdf or .svg, not {out.name!r}")
    arguments = key_values(env_arg)
    agent = agent_from(file, arguments)
    if not hasattr(agent, "champion"):
        raise UsageError(f"only evolved networks can be drawn, and this is {agent.name}")
    whole_number("the number of nodes to draw", agent.champion.network.layout.nodes, most=MAX_DRAWN_NODES)
    task = env_for(agent, env, arguments) if env or agent.recipe().complete else None
    inputs, outputs = (task.declared(f"{kind}_names", ()) if task else () for kind in ("observation", "action"))
    with style():
        figure = draw_network(
            agent.champion.network, inputs, outputs, f"{agent.name} on {agent.recipe().id or 'its task'}"
        )
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=150)
    print(f"Wrote {out}")
