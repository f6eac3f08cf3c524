"""`neuroevo check`."""

import linecache
from typing import Annotated, Any

from typer import Argument

from neuroevo.cli.options import EnvArgs, key_values

_TIMED_SECONDS = 0.5


def check(
    env: Annotated[str, Argument(metavar="ENV", help="A Gymnasium id, or module:Id.")], env_arg: EnvArgs = None
) -> None:
    """Say whether an env compiles, what that gains or what is in the way, and whether its seeds repeat."""
    import contextlib

    from neuroevo.evaluation.vector import describe
    from neuroevo.tasks.vector_task import VectorTask, task_for

    with contextlib.closing(task_for(env, key_values(env_arg))) as task:
        print(task.name)
        _report_seeds(task)
        if isinstance(task, VectorTask):
            print(f"Compiles: no. It is {describe(task)}.")
        else:
            _report_compiling(task)


def _report_seeds(task: Any) -> None:
    from neuroevo.tasks.probing import probe_seeding

    seeding = probe_seeding(task)
    if not seeding.repeats:
        print("Seeds repeat: no. One seed gave two different episodes, so runs will not repeat either.")
        print("  Call super().reset(seed=seed), draw from self.np_random, and have reset clear all that step changes.")
    elif task.draws.seen:
        print("Seeds repeat: yes, because neuroevo seeds the global generators that this env draws from.")
        print("  In other programs they will not. Draw from self.np_random.")
    else:
        print("Seeds repeat: yes." + " Two different seeds gave the same episode." * (not seeding.matters))


def _report_compiling(task: Any) -> None:
    from gym_compiled.translate import Untranslatable
    from gym_compiled.translate.errors import Unlikely
    from neuroevo.agents.catalogue import ES
    from neuroevo.evaluation.choice import own_kernel
    from neuroevo.evaluation.translated import checked_translation

    in_python = ES(task, seed=0, threads=1, stop_when_solved=False, compile=False)
    if own_kernel(task, in_python.interface) is not None:
        print("Compiles: yes. It has a kernel of its own.")
    else:
        try:
            with task.in_use():
                translation = checked_translation(task, in_python.interface)
        except Untranslatable as obstacle:
            print("Compiles: no, so it is stepped in Python.")
            _show(obstacle)
            return
        print(f"Compiles: yes. Its kernel is {translation.path}")
        if flags := [flag for flag in translation.flags if not isinstance(flag, Unlikely)]:
            print("An episode is played in Python if it gets to:")
            for flag in flags:
                _show(flag)
    slow, fast = map(_steps_a_second, (in_python, ES(task, seed=0, threads=1, stop_when_solved=False)))
    print(f"Speed of es on one core: {fast:,.0f} steps a second, {fast / slow:,.0f} times its {slow:,.0f} in Python.")


def _show(obstacle: Any) -> None:
    print(f"  {obstacle}")
    if line := linecache.getline(obstacle.file, obstacle.line).strip():
        print(f"      {line}")


def _steps_a_second(agent: Any) -> float:
    before = agent.learn(1, progress_bar=False).status
    after = agent.learn(seconds=_TIMED_SECONDS, progress_bar=False).status
    return float((after.timesteps - before.timesteps) / (after.seconds - before.seconds))
