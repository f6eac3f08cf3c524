"""The evolved agent: an algorithm joined to an evaluator."""

import dataclasses
import hashlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, get_type_hints

import numpy as np
from numpy.typing import NDArray

from gym_compiled.jit import working_time
from neuroevo import settings as settings_module
from neuroevo.agents.files import Saved, restored
from neuroevo.agents.learner import FilePath, Learner, Status
from neuroevo.agents.training import NOISY_EPISODES, Seeds, Training, TrainingSearch
from neuroevo.algorithms.search import Algorithm, Champion
from neuroevo.disk import replacing
from neuroevo.errors import UsageError, whole_number
from neuroevo.evaluation.choice import Task, evaluator_for
from neuroevo.evaluation.envs import EnvLike, EnvSource, takes_wide_seeds
from neuroevo.evaluation.episodes import Episodes, Results
from neuroevo.evaluation.function import FitnessFunction
from neuroevo.evaluation.scoring import solves
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import alone
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling, scaling_from


@dataclass(eq=False, kw_only=True, slots=True)
class Progress:
    """A run after a whole generation. It is replaced in one assignment and never changed.

    Attributes:
        state: The algorithm's.
        scaling: That under which the champion was scored.
        moments: Of all observations so far, for the next generation's scaling.
        tested: A digest of the last policy that took the success tests.
        winner: The network that passed them.
        confirmed: What the champion scored on fresh episodes after reaching a target return.
    """

    state: Any
    rng: dict[str, Any]
    seeds: Seeds
    scaling: Scaling | None
    moments: NDArray[np.float64]
    generation: int = 0
    evaluations: int = 0
    timesteps: int = 0
    seeds_used: int = 0
    seconds: float = 0.0
    lasting_fitness: float = math.inf
    test_timesteps: int = 0
    test_seconds: float = 0.0
    tested: str = ""
    winner: Champion | None = None
    confirmed: float | None = None


class Agent(Learner):
    """Base class of evolved agents. A subclass only sets `name` and `algorithm_class`.

    Args:
        env: An id, an env, a function that makes one, or a `FitnessFunction`.
        seed: Fixes the run, whatever the threads. By default a random one, kept in `agent.seed`.
        threads: Cores to use. By default all for an env with a kernel. Any other env uses one
            unless asked, and then worker processes, provided it came as an id or a function.
        env_args: Passed to `gym.make` with an id.
        max_episode_steps: A time limit for the env.
        **settings: Fields of the algorithm or of `Training`. They override the env's preset.
    """

    algorithm_class: ClassVar[type[Algorithm]]

    def __init__(
        self,
        env: EnvLike | FitnessFunction | Task,
        *,
        seed: int | None = None,
        threads: int | None = None,
        env_args: Mapping[str, Any] | None = None,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        task = self._begin(env, seed, env_args, max_episode_steps)
        is_function = isinstance(task, FitnessFunction)
        defaults = {**self.algorithm_class.training_defaults, **({"normalise": False} if is_function else {})}
        self._configure(defaults | settings_module.preset(self.name, task.id) | settings, threads)
        self._configure(self.settings | self._left_to_the_task(task), threads)
        self._state_class()  # Without one, a saved run could not be loaded.
        mirror = task.declared("mirror", None) if self.training.mirror else None
        observed, acted = task.spaces()
        self.interface = Interface(observed, acted, mirror)

        wide = isinstance(task, EnvSource) and takes_wide_seeds(task.env)
        seeds, rng = Seeds.drawn(self._episode_entropy(), wide), np.random.default_rng(self.seed)
        state = self.algorithm.start(TrainingSearch(self.training, self.interface, seeds, rng))
        moments = np.zeros((3, self.interface.inputs * self.training.normalise))
        self._progress = Progress(
            state=state, rng=dict(rng.bit_generator.state), seeds=seeds, moments=moments, scaling=None
        )
        self._task_may_differ = self._is_as_loaded = False

    @classmethod
    def settings_classes(cls) -> tuple[type[Any], ...]:
        return cls.algorithm_class, Training

    def _configure(self, settings: Mapping[str, Any], threads: int | None) -> None:
        self.threads = None if threads is None else whole_number("threads", threads, most=1024)
        self.algorithm, self.training = settings_module.build(self.settings_classes(), settings, self.name)
        self.settings = settings_module.as_dict(self.algorithm, self.training)
        self._policy: tuple[Progress, Policy] | None = None

    def _state_class(self) -> type[Any]:
        state_class: Any = get_type_hints(self.algorithm.start).get("return")
        if not dataclasses.is_dataclass(state_class):
            raise UsageError(f"{self.name}'s start method needs a return annotation: the dataclass of its state")
        return state_class  # type: ignore[return-value]

    def _left_to_the_task(self, task: Task) -> dict[str, Any]:
        """Values for the settings that were left open, once the task is known to suit the rest."""
        training = self.training
        if training.mirror and task.declared("mirror", None) is None:
            raise UsageError(f"mirror=True needs an env that declares a mirror, and {task.name} does not")
        if training.stop_when_solved and not task.declared("success_tests", ()):
            raise UsageError(f"stop_when_solved=True needs success tests, and {task.name} declares none")
        if training.normalise and isinstance(task, FitnessFunction):
            raise UsageError("normalise=True needs an env: scale a fitness function's inputs yourself")
        stops = training.stop_when_solved
        return {
            "episodes": training.episodes or (1 if task.deterministic else NOISY_EPISODES),
            "stop_when_solved": task.declared("stop_when_solved", False) if stops is None else stops,
        }

    @property
    def state(self) -> Any:
        """The algorithm's state, such as a climber's `mask`. Do not change it."""
        return self._progress.state

    @property
    def champion(self) -> Champion:
        """The network that `predict` uses, with its latest training fitness."""
        return self._progress.winner or self._progress.state.champion

    @property
    def policy(self) -> Policy:
        if self._policy is None or self._policy[0] is not self._progress:
            self._policy = (self._progress, Policy(self.champion.network, self.interface, self._progress.scaling))
        return self._policy[1]

    @property
    def solved(self) -> bool:
        return self._progress.winner is not None

    @property
    def status(self) -> Status:
        now = self._progress
        counts = (now.generation, now.evaluations, now.timesteps, now.seconds)
        return Status(*counts, self.champion.fitness, now.test_timesteps, now.test_seconds)

    def spent(self, unit: str) -> float:
        return getattr(self._progress, unit)

    def export(self, path: FilePath) -> None:
        """Write the policy as a Python file that needs only NumPy."""
        from neuroevo.networks.export import as_python  # Jinja is slow to import.

        source = as_python(self.policy, f"{self.name} on {self.recipe().id or 'its task'}")
        with replacing(path) as file:
            file.write(source.encode())

    def _prepare(self) -> None:
        now, task = self._progress, self.task
        search = self._search = TrainingSearch(self.training, self.interface, now.seeds, np.random.default_rng(0))
        search.rng.bit_generator.state = now.rng
        search.evaluator = evaluator_for(task, self.interface, self.threads)
        search.deterministic = task.deterministic
        self._is_exact = task.deterministic and not self.training.normalise
        self._continuous = self.interface.continuous()
        self._tests = task.declared("success_tests", ()) if self.training.stop_when_solved else ()

        search.exact = self._is_exact
        self._task_may_differ |= task.survey()
        # A file's scores may be from another env than its own, if it was saved before training there.
        if self._task_may_differ or self._is_as_loaded:
            self._forget_stale_scores()

    def _forget_stale_scores(self) -> None:
        """See whether what was earned on the last env holds on this one."""
        now, search = self._progress, self._search
        if self._is_exact and now.generation:
            replay = self._play(self.champion, now.scaling, Episodes(now.seeds[0], 1))
            search.exact = math.isclose(replay.returns[0, 0], self.champion.fitness, rel_tol=1e-12)
        if now.winner is not None and not self._passes_tests(now.winner, now.scaling)[0]:
            self._progress = dataclasses.replace(now, winner=None)

    def _train(self, goes_on: Callable[[], bool]) -> None:
        while True:
            self._progress = self._tested(self._next_generation())
            self._search.exact = self._is_exact
            self._task_may_differ = self._is_as_loaded = False
            if not goes_on():
                return

    def _take_up(self, progress: Progress, scaling: Scaling | None) -> None:
        search = self._search
        search.generation, search.evaluations = progress.generation, progress.evaluations
        search.timesteps, search.seeds_used = progress.timesteps, progress.seeds_used
        search.lasting_fitness, search.scaling, search.moments = progress.lasting_fitness, scaling, None

    def _next_generation(self) -> Progress:
        started, before, search = working_time(), self._progress, self._search
        self._take_up(before, scaling_from(before.moments, self._continuous) if self.training.normalise else None)
        state = self.algorithm.advance(before.state, search)
        return Progress(
            state=state,
            rng=search.rng.bit_generator.state,  # type: ignore[arg-type]
            seeds=before.seeds,
            scaling=search.scaling,
            moments=before.moments if search.moments is None else before.moments + search.moments,
            generation=before.generation + 1,
            evaluations=search.evaluations,
            timesteps=search.timesteps,
            seeds_used=search.seeds_used,
            seconds=before.seconds + working_time() - started,
            lasting_fitness=search.lasting_fitness,
            test_timesteps=before.test_timesteps,
            test_seconds=before.test_seconds,
            tested=before.tested,
        )

    def _tested(self, now: Progress) -> Progress:
        """Put the nominee to the success tests, unless it took them last or cannot pass."""
        if not self._tests:
            return now
        started, nominee = working_time(), self.algorithm.nominee(now.state)
        if nominee.fitness < now.lasting_fitness:
            return now
        scaling = b"" if now.scaling is None else now.scaling.shift.tobytes() + now.scaling.scale.tobytes()
        digest = hashlib.sha256(nominee.network.weights.tobytes() + scaling).hexdigest()
        if digest == now.tested:
            return now
        passed, steps = self._passes_tests(nominee, now.scaling)
        return dataclasses.replace(
            now,
            tested=digest,
            winner=nominee if passed else None,
            test_timesteps=now.test_timesteps + steps,
            test_seconds=now.test_seconds + working_time() - started,
        )

    def _passes_tests(self, nominee: Champion, scaling: Scaling | None) -> tuple[bool, int]:
        return solves(lambda episodes: self._play(nominee, scaling, episodes), self._tests)

    def _play(self, champion: Champion, scaling: Scaling | None, episodes: Episodes) -> Results:
        return self._search.evaluator.play(alone(champion.network), scaling, episodes)

    def _has_reached(self, target_return: float) -> bool:
        """A noisy score that reaches the target must do so again, on fresh episodes."""
        now, champion, search = self._progress, self.champion, self._search
        if self._task_may_differ or not champion.fitness >= target_return:
            return False
        if search.exact:
            return True
        confirmed = now.confirmed
        if confirmed is None:
            started = working_time()
            self._take_up(now, now.scaling)
            [confirmed] = search.rematch([champion.network])
            seconds = now.seconds + working_time() - started
            self._progress = dataclasses.replace(
                now, confirmed=confirmed, timesteps=search.timesteps, seeds_used=search.seeds_used, seconds=seconds
            )
        return confirmed >= target_return

    def _progress_to_save(self) -> Progress:
        return self._progress

    def _restore(self, saved: Saved, threads: int | None) -> None:
        self._configure(saved.settings, threads)
        self._progress = restored(saved.progress, Progress)
        self._progress.state = restored(self._progress.state, self._state_class())
        self._task_may_differ, self._is_as_loaded = self._task is not None, True

    def __getstate__(self) -> dict[str, Any]:
        # The search holds addresses of compiled code and memory, and `learn` makes a new one.
        return {name: value for name, value in vars(self).items() if name != "_search"}
