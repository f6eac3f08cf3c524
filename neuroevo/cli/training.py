"""`neuroevo train`."""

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
    Threads,
    Timesteps,
    agent_from,
    default_folder,
    key_values,
    lineage_of,
)
from neuroevo.errors import UsageError

_NOT_SETTINGS = {
    "seed": "--seed",
    "threads": "--threads",
    "cluster": "--cluster",
    "env_args": "--env-arg",
    "env": "ENV",
    "evaluator": "Python",
    "init": "--init",
    "compile": "--compile or --no-compile",
}
_DEFAULT_AGENT, _DEFAULT_SECONDS = "auto", 10
_ENDINGS = {"budget": "Finished", "solved": "Solved", "target": "Reached the target", None: "Interrupted"}


def train(
    env: Annotated[str, Argument(metavar="ENV", help="A Gymnasium id, or module:Id.")],
    agent: Annotated[str | None, Option(metavar="NAME", help="auto by default. See `neuroevo list`.")] = None,
    evaluations: Evaluations = None,
    timesteps: Timesteps = None,
    seconds: Seconds = None,
    seed: Annotated[int | None, Option(metavar="S", help="0 by default.")] = None,
    set: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A setting: see `neuroevo list NAME`.")] = None,
    env_arg: EnvArgs = None,
    init: Annotated[
        str | None, Option(metavar="FILE", help="Start from a saved agent's policy, or an env id's shipped one.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, a folder under runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in DIR. The budget is its total.")] = False,
    target_return: Annotated[float | None, Option(metavar="R", help="Stop on reaching this mean return.")] = None,
    threads: Threads = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Play the episodes on this Dask scheduler.")] = None,
    compile: Compile = None,
    checkpoint_seconds: Annotated[float, Option(metavar="S", help="The time between saves.")] = 10,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also log to DIR/tensorboard.")] = False,
) -> None:
    """Train one agent, and write agent.npz and progress.csv. Ctrl-C saves and exits.

    Without a budget it trains for 10 seconds. With --resume, the agent and the budget are by default the run's own,
    and --set changes a setting from there on.
    """
    from neuroevo.agents.budget import budget_from
    from neuroevo.agents.callbacks import Checkpoint, ProgressLog, TensorBoard
    from neuroevo.agents.files import read_saved
    from neuroevo.catalogue import BASELINES, agent_class
    from neuroevo.disk import exclusive

    amounts = (timesteps, evaluations, seconds)
    budget = None if amounts == (None, None, None) else budget_from(*amounts)
    settings, env_args = key_values(set), key_values(env_arg)
    for name in _NOT_SETTINGS.keys() & settings.keys():
        raise UsageError(f"{name} is not a setting: use {_NOT_SETTINGS[name]}")
    if "max_episode_steps" in settings:
        env_args["max_episode_steps"] = settings.pop("max_episode_steps")
    options: dict[str, Any] = {"threads": threads} | ({} if compile is None else {"compile": compile})
    make: Any = agent_class(agent or _DEFAULT_AGENT)
    if cluster is not None:
        if make.name in BASELINES:
            raise UsageError(f"--cluster is for evolved agents, and {agent} is not one")
        options["cluster"] = cluster
    if out is None and resume:
        out = _folder_to_resume(env, agent, seed)
    out = out or default_folder(env, agent or _DEFAULT_AGENT, seed or 0)
    file = out / "agent.npz"
    saved = read_saved(file) if file.exists() else None
    source = None if init is None else agent_from(init, env_args if init == env else None)
    if source is not None and {source.name, make.name} & {*BASELINES}:
        raise UsageError("--init starts an evolved agent from an evolved agent, and takes no baseline on either side")
    if resume and saved is not None and saved.holds_work:
        learner = _resumed(saved, file, env, agent or saved.agent, seed, source, env_args, options | settings)
    else:
        options |= {} if source is None else {"init": source}
        learner = make(env, seed=seed or 0, env_args=env_args, **options, **settings)
        _check_free(out, saved, resume)
        if resume:
            print(f"There is no run in {out} to resume: starting a new one.", file=sys.stderr)

    for line in lineage_of(learner):
        print(line, file=sys.stderr)
    if budget is None:
        budget = learner.goal or budget_from(seconds=_DEFAULT_SECONDS)
        print(f"Training {learner.name} for {budget} in all. --seconds or --timesteps changes that.", file=sys.stderr)

    # The log may be ahead of the checkpoint, or behind it. It is the checkpoint that says whose the folder is.
    checkpoint = Checkpoint(file, checkpoint_seconds)
    callbacks: list[Any] = [ProgressLog(out / "progress.csv", overwrite=True), checkpoint]
    if tensorboard:
        callbacks.append(TensorBoard(out / "tensorboard"))
    learner.check_can_learn(budget)
    with exclusive(out), learner:
        if checkpoint.obstacle(learner):
            raise UsageError(f"another process has just written to {out}. Run this again")
        try:
            learner.learn_until(budget, callbacks, target_return=target_return, progress_bar=True)
        except KeyboardInterrupt:
            learner.stopped_by = None
            learner.save(file)  # In case it was the last save that Ctrl-C cut short.
    _summarise(learner, file)
    if learner.stopped_by is None:
        if hasattr(learner, "champion"):
            print("Add --resume to the same command to go on.", file=sys.stderr)
        raise Exit(INTERRUPTED)


def _folder_to_resume(env: str, agent: str | None, seed: int | None) -> Path | None:
    """Among the default folders of this env's runs. One with the default for whatever was left out comes first."""
    from neuroevo.agents.catalogue import AGENTS

    if (default_folder(env, agent or _DEFAULT_AGENT, seed or 0) / "agent.npz").exists():
        return None
    stems = [default_folder(env, name) for name in ([agent] if agent else AGENTS)]
    pattern = "-[0-9]*/agent.npz" if seed is None else f"-{seed}/agent.npz"
    found = sorted(file.parent for stem in stems for file in stem.parent.glob(stem.name + pattern))
    if len(found) > 1:
        raise UsageError(f"several runs could be resumed: {', '.join(map(str, found))}. Choose one with --out")
    return found[0] if found else None


def _check_free(out: Path, saved: Any, resume: bool) -> None:
    """A run that failed in its first generation, or was killed before it saved one, is no loss."""
    from neuroevo.catalogue import BASELINES

    taken = ["results.csv", "runs/.experiment"]
    if saved is not None and saved.holds_work:
        taken.append("agent.npz")
    elif saved is None and not resume:
        taken.append("progress.csv")
    for name in taken:
        if (out / name).exists():
            can_resume = saved is not None and saved.agent not in BASELINES
            advice = "Choose another --out" + ", or go on with --resume" * can_resume
            raise UsageError(f"{out} already holds another run ({name}). {advice}")


def _resumed(
    saved: Any,
    file: Path,
    env: str,
    name: str,
    seed: int | None,
    source: Any,
    env_args: dict[str, Any],
    options: dict[str, Any],
) -> Any:
    """The saved agent with any new settings, unless the command asks for another run."""
    from dataclasses import replace

    from neuroevo.agents.lineage import digest_of
    from neuroevo.catalogue import agent_class
    from neuroevo.tasks.rebuilding import named

    make: Any = agent_class(name)
    arguments = {key: value for key, value in env_args.items() if key not in ("render_mode", *saved.env.unsaved)}
    recipe = replace(saved.env, id=env, arguments=saved.env.arguments | arguments, alteration="")
    asked = replace(saved.identity, agent=name, seed=saved.seed if seed is None else seed, env=recipe)
    if source is not None:
        asked = replace(asked, init=digest_of(source.policy))
    if difference := saved.identity.difference(asked, make.default_settings()):
        advice = "Resume it in Python, with env=" if saved.env.alteration else "Resume it as it was started"
        raise UsageError(f"{file} holds another run, with {difference}. {advice}, or choose another --out")
    return make.from_saved(saved, named(saved.env, env, env_args), **options)


def _summarise(learner: Any, file: Path) -> None:
    status = learner.status
    evaluations = f"{status.evaluations:,} evaluations, " if status.evaluations else ""
    print(
        f"{_ENDINGS[learner.stopped_by]} after {evaluations}{status.timesteps:,} steps and "
        f"{status.seconds:.3g} s. Training fitness: {status.fitness:.4g}."
    )
    if status.test_timesteps:
        print(f"Success tests took another {status.test_timesteps:,} steps and {status.test_seconds:.3g} s.")
    print(f"Saved {file}")
