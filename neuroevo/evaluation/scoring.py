"""Scoring a finished policy: its returns on chosen seeds, and the env's success tests."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_compiled import SuccessTest
from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.choice import evaluator_for, exact_evaluator_for
from neuroevo.evaluation.episodes import Episodes, Player
from neuroevo.evaluation.predictors import play_predictor
from neuroevo.networks.layout import alone
from neuroevo.networks.policy import Policy
from neuroevo.tasks.making import EnvLike
from neuroevo.tasks.rebuilding import task_to_play
from neuroevo.tasks.seeds import MAX_EPISODES
from neuroevo.tasks.statistics import observing_with
from neuroevo.tasks.task import EnvTask, Task


class Verdict(NamedTuple):
    """How a policy did in one success test. It has `passed` if it lasted from `passes_needed` of the `starts`."""

    name: str
    passes: int
    passes_needed: int
    starts: int
    steps_taken: int

    @property
    def passed(self) -> bool:
        return self.passes >= self.passes_needed


def evaluate(
    agent: Any,
    env: EnvLike | Task | None = None,
    episodes: int = 100,
    seed: int = 0,
    *,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """The returns of `episodes` episodes, of which the i-th starts with `reset(seed=seed + i)`.

    No agent of this package trains on a seed below 2**30.

    Args:
        agent: Anything with Stable-Baselines3's `predict`. An SB3 model that was trained inside a
            `VecNormalize` gets its observations normalised by it, so give the plain env. One
            that takes `action_masks` gets the env's.
        env: An id, an env, a vector env, or a function that makes one. By default, the agent's own. Its own id
            keeps the arguments that it had. A vector env whose lanes cannot be seeded one by one plays episodes of
            its own choosing.
        threads: Cores to use. By default, as many as an evolved agent trains with.
    """
    plan = Episodes(whole_number("seed", seed, least=0), whole_number("episodes", episodes, most=MAX_EPISODES))
    with task_to_play(agent, env) as task, player(agent, task, threads) as play:
        return play(plan).returns[0].copy()


def run_success_tests(agent: Any, env: EnvLike | Task | None = None, *, threads: int | None = None) -> list[Verdict]:
    """Put anything with `predict` to each success test that the env declares."""
    with task_to_play(agent, env) as task, player(agent, task, threads) as play:
        return list(verdicts(play, task.declared("success_tests", ())))


def verdicts(play: Player, tests: Sequence[SuccessTest]) -> Iterator[Verdict]:
    for test in tests:
        passes, steps = _lasting(play, test, len(test.starts), test.steps)
        yield Verdict(test.name, passes, test.passes_needed, len(test.starts), steps)


def _lasting(play: Player, test: SuccessTest, starts: int, steps: int) -> tuple[int, int]:
    """From how many of the first so many starts the policy lasts so many steps, and the steps taken."""
    results = play(Episodes(0, starts, starts=test.starts, step_limit=steps))
    return int(np.count_nonzero((results.lengths == steps) & ~results.terminated)), results.steps


def solves(play: Player, tests: Sequence[SuccessTest]) -> tuple[bool, int]:
    """Whether there are tests and all are passed, and the steps that it took to find out."""
    # Most policies fail at once, so a start that must be passed is tried first. After that, one test's many short
    # starts run side by side, and so cost less than another's long one.
    tests, taken = sorted(tests, key=lambda test: test.steps), 0
    trials = [(test, 1, tests[0].steps, 1) for test in tests if test.passes_needed >= len(test.starts) > 0][:1]
    for test, starts, steps, needed in [*trials, *((t, len(t.starts), t.steps, t.passes_needed) for t in tests)]:
        passes, spent = _lasting(play, test, starts, steps)
        taken += spent
        if passes < needed:
            return False, taken
    return bool(tests), taken


@contextlib.contextmanager
def player(agent: Any, task: Task, threads: int | None, *, exact: bool = True) -> Iterator[Player]:
    """A function that plays episodes with the agent: on the real env, unless they need be right only to rounding."""
    if not callable(getattr(agent, "predict", None)):
        raise UsageError(f"an agent needs a predict method, and this {type(agent).__name__} has none")
    # Our agents' `predict` is their policy's, unless a subclass or a patch has replaced it.
    is_ours = getattr(agent.predict, "defers_to_policy", False)
    policy = agent.policy if is_ours else agent
    if hasattr(policy, "interface"):
        policy.interface.check_fits(*task.spaces())
    if threads is not None:
        threads = whole_number("threads", threads)
    elif is_ours:
        threads = getattr(agent, "threads", None)
    with task.in_use(), observing_with(task, agent.wrapper_statistics() if is_ours else {}):
        if type(policy) is Policy:
            evaluator = (exact_evaluator_for if exact else evaluator_for)(task, policy.interface, threads)
            yield lambda episodes: evaluator.play(alone(policy.network), policy.scaling, episodes)
        elif isinstance(task, EnvTask):
            yield lambda episodes: play_predictor(policy, task, episodes)
        else:
            raise UsageError("a fitness function can score only evolved agents")
