"""The evaluator for a Python env that has been translated into a kernel, with the real env at hand."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.spaces import Discrete

from neuroevo.evaluation.compiled import Rollouts, refuse_endless
from neuroevo.evaluation.episodes import Episodes, Results
from neuroevo.evaluation.plain import PlainEvaluator, policy_actor
from neuroevo.evaluation.predictors import actor_of
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Population
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.episode import ENDLESS
from neuroevo.tasks.generators import turns
from neuroevo.tasks.masks import MaskFirst
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.wrappers import time_limit

if TYPE_CHECKING:
    from gym_compiled.translate import Translation

COMPILED = "compiled from its Python"
LASTING_CHANGE = "after an episode that changed the env for good"

_CHECKED_SEEDS = 8
_LONGEST_REPLAY = 5000


class _Checked(set[str]):
    """The sources of kernels that have agreed with a task's env. A curriculum may ask for one in every generation."""


def checked_translation(task: EnvTask, interface: Interface) -> Translation:
    """Raises `Untranslatable`, also if the kernel does not play some episodes as the env does."""
    from gym_compiled.translate import Untranslatable, translate  # Large, and envs with a kernel have no use for it.

    seeds, checked = task.seed_range()[:_CHECKED_SEEDS], task.resource(_Checked)
    with task.lock:
        env, origin = task.env, interface.origin
        if interface.masked:
            if not isinstance(env.action_space, Discrete):
                raise Untranslatable("masks of actions that are not Discrete")
            env, origin = MaskFirst(env), None if origin is None else np.pad(origin, (interface.flags, 0))
        translation = translate(env, origin)
        if translation.source not in checked:
            task.interruptions += 1
            if problem := translation.mismatch(seeds):
                raise Untranslatable(problem)
            checked.add(translation.source)
    return translation


def is_audited(generation: int) -> bool:
    """Generations 1, 2, 4, 8 and so on: a trained policy gets to places that the first check's actions did not."""
    return generation & (generation - 1) == 0


def audit(translation: Translation, task: EnvTask, policy: Any, seed: int) -> str | None:
    """Have a policy play the real env, and say where the kernel, given the same actions, does otherwise."""
    with task.lock, turns.take():  # Past a flag, the env may draw from the global generators.
        task.interruptions += 1
        act = policy_actor(policy) if type(policy) is Policy else actor_of(policy)
        return translation.mismatch_with(seed, act, _LONGEST_REPLAY)


class TranslatedEvaluator(PlainEvaluator):
    """Gives the real env's episodes to rounding. Success tests, and episodes that the kernel flags, use the env."""

    compiled = True
    description = COMPILED

    def __init__(self, task: EnvTask, interface: Interface, threads: int) -> None:
        super().__init__(task, interface)
        translation = self.translation = checked_translation(task, interface)
        self._rollouts = Rollouts(translation.kernel, translation.entry_points(), interface, threads)
        self._time_limit = time_limit(task.env)
        self._game = self._rollouts.game(translation.setups(), translation.time_limit or self._time_limit or ENDLESS)

    def is_current(self) -> bool:
        return super().is_current() and self.translation.is_current()

    def audit(self, policy: Any, seed: int) -> str | None:
        return audit(self.translation, self.task, policy, seed)

    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        if episodes.starts is not None or episodes.step_limit is not None:
            return super().play(population, scaling, episodes, tallied)
        if not population.is_in_memory:
            return self.play_in_parts(population, scaling, episodes, tallied, self._rollouts.lanes)
        results, sums, steps = self._rollouts.play(self._game, population, scaling, episodes, tallied)
        if not math.isfinite(np.add.reduce(results["total"])):
            flagged: Sequence[int] = np.flatnonzero(~np.isfinite(results["total"])).tolist()
            results[flagged], real_sums = self.play_jobs(population, scaling, episodes, tallied, flagged)
            if sums is not None:
                sums[[job for job in flagged if job < len(sums)]] = real_sums
            steps = int(results["length"].sum())
            if not self.translation.is_current():
                self.failure = LASTING_CHANGE
        if self._time_limit is None:
            refuse_endless(self.task.name, results, episodes)
        return Results.of(results, episodes.each, steps, sums)
