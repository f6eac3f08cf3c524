"""Evaluators that step an env in this process, and watch the clock for when more cores would pay."""

import logging
from abc import abstractmethod
from collections.abc import Sequence

from gymnasium.wrappers import NormalizeObservation, NormalizeReward

from gym_compiled.jit import working_time
from neuroevo.errors import summary_of
from neuroevo.evaluation.episodes import Episodes
from neuroevo.evaluation.parallel import Pace, ParallelEvaluator, joined
from neuroevo.evaluation.plain import JobResults, PlainEvaluator
from neuroevo.evaluation.processes import Processes
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Population
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.wrappers import is_bare, is_patched, layers_of
from neuroevo.workers import available_cores

PAYS_AFTER = 2.0
"""Seconds of episodes that could have been shared: about what starting workers costs."""

_WORTH_SHARING = 10 * Processes.latency  # Seconds in one call.
_BETWEEN_LOOKS = 0.1
# Not BipedalWalker or CarRacing, whose Box2D world outlasts a reset and carries a trace of earlier episodes.
_SAFE_MODULES = tuple(
    f"gymnasium.envs.{name}" for name in ("mujoco.", "classic_control.", "toy_text.", "box2d.lunar_lander")
)

type _Call = tuple[Population, Scaling | None, Episodes, bool]

log = logging.getLogger("neuroevo")


def is_safe_to_copy(task: EnvTask) -> bool:
    """Whether this is an env of Gymnasium's whose copies are known to play a seed alike, and to disturb nothing."""
    inner = task.env.unwrapped
    is_stock = type(inner).__module__.startswith(_SAFE_MODULES) and is_bare(task.env) and not is_patched(inner)
    return is_stock and task.has_maker and inner.render_mode != "human"


class _Clock:
    """A task's, so that it runs on through changes to the env, and from training into scoring."""

    shareable_seconds = 0.0
    is_settled = False  # On one core, and the user has been told.


class _TimedEvaluator(PlainEvaluator):
    def __init__(self, task: EnvTask, interface: Interface) -> None:
        super().__init__(task, interface)
        self._pace, self._clock = task.resource(Pace), task.resource(_Clock)

    def _is_worth_sharing(self, jobs: Sequence[int]) -> bool:
        return len(jobs) > self._pace.jobs_in(_WORTH_SHARING)

    def play_jobs(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool, jobs: Sequence[int]
    ) -> JobResults:
        """A few at a time, since one call can be the whole of a long run."""
        call, whole = (population, scaling, episodes, tallied), jobs
        parts: list[JobResults] = []
        while jobs:
            if not self._clock.is_settled and self._is_worth_sharing(jobs) and (rest := self._shared(call, jobs)):
                return joined([*parts, rest])
            count, started = self._pace.jobs_in(_BETWEEN_LOOKS), working_time()
            parts.append(super().play_jobs(*call, jobs[:count]))
            seconds, jobs = working_time() - started, jobs[count:]
            self._pace.note(seconds, len(parts[-1][0]))
            self._clock.shareable_seconds += seconds * self._is_worth_sharing(whole)
        return parts[0] if len(parts) == 1 else joined(parts)

    @abstractmethod
    def _shared(self, call: _Call, jobs: Sequence[int]) -> JobResults | None:
        """The jobs as workers played them, or None to go on here."""


class AdvisingEvaluator(_TimedEvaluator):
    """For an env that may not be safe to copy: it says once that `threads=` would help."""

    def _shared(self, call: _Call, jobs: Sequence[int]) -> None:
        if self._clock.shareable_seconds < PAYS_AFTER:
            return
        self._clock.is_settled, cores = True, available_cores()
        learns = any(isinstance(each, NormalizeObservation | NormalizeReward) for each in layers_of(self.task.env))
        if cores > 1 and not learns:
            log.warning(
                "%s is using one core of %d. threads=%d (--threads %d) would share its episodes among copies of it%s.",
                *(self.task.name, cores, cores, cores),
                "" if self.task.has_maker else ", if it were given as an id or a function",
            )


class OnDemandEvaluator(_TimedEvaluator):
    """For an env that is safe to copy. It plays here until workers have started, and again if they fail.

    Args:
        threads: If given, workers are started for the first call that is worth sharing.
    """

    def __init__(self, task: EnvTask, interface: Interface, threads: int | None) -> None:
        super().__init__(task, interface)
        self._threads, self._is_checked = threads, False
        self._parallel: ParallelEvaluator | None = None

    def _shared(self, call: _Call, jobs: Sequence[int]) -> JobResults | None:
        if self._threads is None and (self._clock.shareable_seconds < PAYS_AFTER or available_cores() == 1):
            return None
        try:
            parallel = self._workers()
            if parallel.ready_workers(len(jobs)) < 2:
                return None
            played = parallel.play_jobs(*call, jobs)
        except Exception as error:
            return self._go_on_here(summary_of(error), call, jobs)
        if not self._is_checked:  # Some changes to an env, such as a patched library, do not reach its copies.
            if PlainEvaluator.play_jobs(self, *call, jobs[:1])[0][0] != played[0][0]:
                return self._go_on_here("a copy played an episode differently", call, jobs)
            self._is_checked, self.description = True, parallel.description
        return played

    def _workers(self) -> ParallelEvaluator:
        if self._parallel is None:
            modules = [type(self.task.env.unwrapped).__module__]
            crew = Processes(self._threads or available_cores(), self.task.blueprint().code(), modules)
            self._parallel = ParallelEvaluator(self.task, self.interface, crew)
        return self._parallel

    def _go_on_here(self, reason: str, call: _Call, jobs: Sequence[int]) -> JobResults:
        played = PlainEvaluator.play_jobs(self, *call, jobs)  # An error that is the env's own is raised again.
        self._clock.is_settled, self.description = True, PlainEvaluator.description
        log.warning("Going on with one core, since workers could not play %s: %s.", self.task.name, reason)
        return played
