"""Scoring a finished policy: its returns on chosen seeds, and the env's success tests."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gym_compiled import SuccessTest
from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.choice import Task, evaluator_for
from neuroevo.evaluation.envs import EnvLike, EnvSource
from neuroevo.evaluation.episodes import MAX_EPISODES, Episodes, Results
from neuroevo.evaluation.foreign import play_predictor
from neuroevo.evaluation.function import FitnessFunction
from neuroevo.networks.layout import alone
from neuroevo.networks.policy import Policy

Player: TypeAlias = Callable[[Episodes], Results]


class Verdict(NamedTuple):
    """How a policy did in one success test."""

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
    env: EnvLike | FitnessFunction | Task | None = None,
    episodes: int = 100,
    seed: int = 0,
    *,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """The returns of `episodes` episodes, of which the i-th starts with `reset(seed=seed + i)`.

    No agent of this package trains on a seed below 2**31.

    Args:
        agent: Anything with Stable-Baselines3's `predict`. An SB3 model that was trained inside a
            `VecNormalize` gets its observations normalised by it, so give the plain env.
        env: An id, an env, or a function that makes one. By default, the agent's own.
    """
    plan = Episodes(whole_number("seed", seed, least=0), whole_number("episodes", episodes, most=MAX_EPISODES))
    return player(agent, _task(agent, env), threads)(plan).returns[0].copy()


def run_success_tests(agent: Any, env: EnvLike | Task | None = None, *, threads: int | None = None) -> list[Verdict]:
    """Put anything with `predict` to each success test that the env declares."""
    task = _task(agent, env)
    return list(verdicts(player(agent, task, threads), task.declared("success_tests", ())))


def verdicts(play: Player, tests: Sequence[SuccessTest]) -> Iterator[Verdict]:
    for test in tests:
        results = play(Episodes(0, len(test.starts), starts=test.starts, step_limit=test.steps))
        passes = int(np.count_nonzero((results.lengths == test.steps) & ~results.terminated))
        yield Verdict(test.name, passes, test.passes_needed, len(test.starts), results.steps)


def solves(play: Player, tests: Sequence[SuccessTest]) -> tuple[bool, int]:
    """Whether there are tests and all are passed, and the steps that it took to find out."""
    steps = 0
    # One test's many short starts run side by side, and so cost less than another's long one.
    for verdict in verdicts(play, sorted(tests, key=lambda test: test.steps)):
        steps += verdict.steps_taken
        if not verdict.passed:
            return False, steps
    return bool(tests), steps


def task_from(env: EnvLike | FitnessFunction | Task, arguments: dict[str, Any] | None = None) -> Task:
    return env if isinstance(env, EnvSource | FitnessFunction) else EnvSource(env, arguments)


def _task(agent: Any, env: EnvLike | Task | None) -> Task:
    if env is not None:
        return task_from(env)
    if not hasattr(agent, "task"):
        raise UsageError(f"give the env to score this {type(agent).__name__} on")
    return task_from(agent.task)


def player(agent: Any, task: Task, threads: int | None) -> Player:
    """A function that plays episodes with the agent, by the fastest way that is sure to be exact."""
    if not callable(getattr(agent, "predict", None)):
        raise UsageError(f"an agent needs a predict method, and this {type(agent).__name__} has none")
    # Our agents' `predict` is their policy's, unless a subclass or a patch has replaced it.
    policy = agent.policy if getattr(agent.predict, "defers_to_policy", False) else agent
    if hasattr(policy, "interface"):
        policy.interface.check_fits(*task.spaces())
    if type(policy) is Policy:
        evaluator = evaluator_for(task, policy.interface, None if threads is None else whole_number("threads", threads))
        return lambda episodes: evaluator.play(alone(policy.network), policy.scaling, episodes)
    if isinstance(task, FitnessFunction):
        raise UsageError("a fitness function can score only evolved agents")
    return lambda episodes: play_predictor(policy, task, episodes)
