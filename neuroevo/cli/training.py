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
    Timesteps,
    default_folder,
    key_values,
)
from neuroevo.errors import UsageError

_NOT_SETTINGS = {"seed": "--seed", "threads": "--threads", "env_args": "--env-arg", "env": "ENV", "evaluator": "Python"}
_DEFAULT_AGENT, _DEFAULT_SECONDS = "auto", 10
_LEFT_TO_THE_TASK = ("episodes", "stop_when_solved")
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
    out: Annotated[Path | None, Option(metavar="DIR", help="By default, a folder under runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in DIR. The budget is its total.")] = False,
    target_return: Annotated[float | None, Option(metavar="R", help="Stop on reaching this mean return.")] = None,
    threads: Annotated[int | None, Option(metavar="N", help="Cores to use. Results do not depend on it.")] = None,
    compile: Compile = None,
    checkpoint_seconds: Annotated[float, Option(metavar="S", help="The time between saves.")] = 10,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also log to DIR/tensorboard.")] = False,
) -> None:
    """Train one agent, and write agent.npz and progress.csv. Ctrl-C saves and exits.

    Without a budget it trains for 10 seconds. With --resume, the agent and the budget are by default the run's own.
    """
    from neuroevo.agents.budget import budget_from
    from neuroevo.agents.callbacks import Checkpoint, ProgressLog, TensorBoard
    from neuroevo.agents.files import read_saved
    from neuroevo.catalogue import agent_class
    from neuroevo.disk import exclusive

    amounts = (timesteps, evaluations, seconds)
    budget = None if amounts == (None, None, None) else budget_from(*amounts)
    settings, env_args = key_values(set), key_values(env_arg)
    for name in _NOT_SETTINGS.keys() & settings.keys():
        raise UsageError(f"{name} is not a setting: use {_NOT_SETTINGS[name]}")
    if "max_episode_steps" in settings:
        env_args["max_episode_steps"] = settings.pop("max_episode_steps")
    compile = settings.pop("compile", compile)
    options: dict[str, Any] = {"threads": threads} | ({} if compile is None else {"compile": compile})
    make: Any = agent_class(agent or _DEFAULT_AGENT)
    out = out or default_folder(env, agent or _DEFAULT_AGENT, seed or 0)
    file = out / "agent.npz"
    saved = read_saved(file) if file.exists() else None
    if resume and saved is not None and saved.generation:
        learner = _resumed(saved, file, env, agent or saved.agent, seed, settings, env_args, options)
    else:
        learner = make(env, seed=seed or 0, env_args=env_args, **options, **settings)
        _check_free(out, saved, resume)
        if resume:
            print(f"There is no run in {out} to resume: starting a new one.", file=sys.stderr)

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


def _check_free(out: Path, saved: Any, resume: bool) -> None:
    """A run that failed in its first generation, or was killed before it saved one, is no loss."""
    from neuroevo.catalogue import BASELINES

    taken = ["results.csv", "runs/.experiment"]
    if saved is not None and saved.generation:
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
    settings: dict[str, Any],
    env_args: dict[str, Any],
    options: dict[str, Any],
) -> Any:
    """The saved agent, unless the command asks for something else than it is."""
    from dataclasses import replace

    from neuroevo.agents.identity import Identity
    from neuroevo.catalogue import agent_class
    from neuroevo.tasks.rebuilding import named

    make: Any = agent_class(name)
    values = make.checked_settings(saved.settings | settings) if name == saved.agent else {}
    values |= {key: saved.settings.get(key) for key in _LEFT_TO_THE_TASK if values.get(key, 0) is None}
    arguments = {key: value for key, value in env_args.items() if key not in ("render_mode", *saved.env.unsaved)}
    recipe = replace(saved.env, id=env, arguments=saved.env.arguments | arguments, alteration="")
    asked = Identity(name, saved.seed if seed is None else seed, values, recipe)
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
