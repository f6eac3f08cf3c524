"""`watch` and `draw`, for Python and the command line alike. They import what is slow only when called."""

import contextlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuroevo.agents.learner import FilePath, Learner
from neuroevo.agents.notebook import notebook_shell
from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.predictors import as_trained, plays_with_masks
from neuroevo.reports.episodes import Film, as_source, check_can_render, show, show_inline, write_video
from neuroevo.tasks.episode import needs_single_env
from neuroevo.tasks.generators import seed_all, turns
from neuroevo.tasks.making import EnvLike
from neuroevo.tasks.rebuilding import rebuilt, task_to_play
from neuroevo.tasks.statistics import observing_with
from neuroevo.tasks.task import EnvTask, Task
from neuroevo.tasks.vector_task import VectorTask
from neuroevo.tasks.wrappers import time_limit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INLINE_STEPS = 1000


def watch(
    agent: Any,
    env: EnvLike | Task | None = None,
    *,
    video: FilePath | None = None,
    seed: int = 1,
    steps: int | None = None,
) -> None:
    """Show one episode, and print its return: under the cell in a notebook, and otherwise in a window.

    Args:
        agent: Anything with Stable-Baselines3's `predict`.
        env: An id, an env, or a function that makes one. By default, the agent's own. It needs no `render_mode`.
        video: A .gif or .mp4 file to write instead.
        steps: Stop after this many. In a notebook, 1,000 by default.
    """
    if not callable(getattr(agent, "predict", None)):
        raise UsageError(f"an agent needs a predict method, and this {type(agent).__name__} has none")
    seed, steps = whole_number("seed", seed, least=0), None if steps is None else whole_number("steps", steps)
    is_inline = video is None and notebook_shell() is not None
    with _stage(agent, env, seed) as task:
        is_capped = is_inline and steps is None and time_limit(task.env) != INLINE_STEPS
        most = INLINE_STEPS if is_capped else steps
        episode = Film(task.env, as_trained(agent), seed, most, plays_with_masks(agent, task))
        if video is not None:
            write_video(episode, Path(video))
            print(f"Wrote {video}")
        else:
            name = agent.name if isinstance(agent, Learner) else type(agent).__name__
            (show_inline if is_inline else show)(episode, f"{name} on {task.name}")
    cut = f" in the first {INLINE_STEPS:,} steps. For more, give steps="
    print(f"Return: {episode.total:.4g}" + cut * (is_capped and episode.length == INLINE_STEPS))


def clip_of(agent: Learner, task: Task, seed: int = 1) -> str:
    """The first INLINE_STEPS of an episode, as the source of an image in a page."""
    with _stage(agent, task, seed) as stage:
        return as_source(Film(stage.env, as_trained(agent), seed, INLINE_STEPS, plays_with_masks(agent, stage)))


@contextlib.contextmanager
def _stage(agent: Any, env: EnvLike | Task | None, seed: int) -> Iterator[EnvTask]:
    """A task that renders, ready for the agent to play one episode."""
    is_ours = isinstance(agent, Learner)
    with task_to_play(agent, env) as given, _rendering(given) as task:
        if is_ours:
            agent.interface.check_fits(*task.spaces())
        with observing_with(task, agent.wrapper_statistics() if is_ours else {}), turns.take():
            seed_all(seed)  # For an env that draws from the global generators, as when it is scored.
            yield task


def draw(agent: Any, file: FilePath | None = None, *, env: EnvLike | Task | None = None) -> "Figure":
    """Draw an evolved network's live connections. A notebook shows it. In a script, give a file, or call its `show`.

    Args:
        file: A .png, .pdf or .svg file to write.
        env: Names the inputs and outputs. By default the agent's own does, if it can be had.
    """
    from neuroevo.reports.figures import style
    from neuroevo.reports.networks import MAX_DRAWN_NODES, draw_network

    if not hasattr(agent, "champion"):
        kind = agent.name if isinstance(agent, Learner) else f"a {type(agent).__name__}"
        raise UsageError(f"only evolved networks can be drawn, and this is {kind}")
    whole_number("the number of nodes to draw", agent.champion.network.layout.nodes, most=MAX_DRAWN_NODES)
    inputs = outputs = ()
    # A file that cannot rebuild its env is drawn with numbers for names.
    with contextlib.suppress(*[UsageError] * (env is None)), task_to_play(agent, env) as task:
        inputs, outputs = (task.declared(f"{kind}_names", ()) for kind in ("observation", "action"))
    with style():
        return draw_network(agent.champion.network, inputs, outputs, f"{agent.name} on {agent.env_name}").deliver(file)


def check_can_be_watched(task: Task) -> EnvTask:
    if not isinstance(task, EnvTask):
        raise UsageError("a fitness function has no episodes to watch")
    if isinstance(task, VectorTask):
        raise needs_single_env(task.name)
    check_can_render(task.env)
    return task


@contextlib.contextmanager
def _rendering(given: Task) -> Iterator[EnvTask]:
    """The task, or its twin, with an env that renders to arrays. It is left as it was."""
    task = check_can_be_watched(given)
    inner = task.env.unwrapped
    mode, takes_mode = inner.render_mode, "render_mode" in inspect.signature(type(inner)).parameters
    if mode != "rgb_array" and takes_mode and (recipe := task.recipe()).complete:
        # Some envs set up their drawing when they are made, and many keep what cannot be pickled once they have drawn.
        with contextlib.closing(rebuilt(recipe, render_mode="rgb_array")) as twin, twin.in_use():
            yield twin
        return
    with task.in_use(), task.lock:
        task.interruptions += 1
        inner.render_mode = "rgb_array"
        try:
            yield task
        finally:
            inner.render_mode = mode
