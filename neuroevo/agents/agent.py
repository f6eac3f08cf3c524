"""The evolved agent: an algorithm joined to an evaluator."""

import dataclasses
import functools
import hashlib
import math
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, get_type_hints

import numpy as np

from gym_compiled.jit import working_time
from neuroevo.agents.files import Saved, check_can_be_saved, read_saved, restored
from neuroevo.agents.learner import FilePath, Learner
from neuroevo.agents.lineage import Change, Init, digest_of
from neuroevo.agents.progress import Progress
from neuroevo.agents.retuning import retuned
from neuroevo.agents.status import Status
from neuroevo.agents.training import NOISY_EPISODES, Training, TrainingSearch
from neuroevo.agents.warm_start import interface_following, settings_following
from neuroevo.algorithms.integrity import check_network, check_state
from neuroevo.algorithms.search import Algorithm, Champion
from neuroevo.errors import UsageError, import_extra, interrupt_behind, whole_number
from neuroevo.evaluation.choice import cluster_evaluator_for, evaluator_for
from neuroevo.evaluation.cluster import Cluster
from neuroevo.evaluation.episodes import Episodes, Evaluator, Results
from neuroevo.evaluation.scoring import solves
from neuroevo.evaluation.translated import is_audited
from neuroevo.networks.embedding import cannot_hold, embedded
from neuroevo.networks.export import export
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Network, alone
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling, scaling_from
from neuroevo.tasks.making import EnvLike
from neuroevo.tasks.seeds import Seeds, episode_entropy
from neuroevo.tasks.statistics import restore_statistics
from neuroevo.tasks.task import EnvTask, Task

type EvaluatorMaker = Callable[[Task, Interface, int | None, bool | None], Evaluator]

AGENTS: dict[str, type[Agent]] = {}
"""The evolved agents. Add your own to have `load` and `compare` know it."""

_LEFT_TO_THE_TASK = ("episodes", "stop_when_solved")


class Agent(Learner):
    """Base class of evolved agents. A subclass only sets `name` and `algorithm_class`.

    Args:
        env: An id, an env, a function that makes one, or a `FitnessFunction`.
        seed: Fixes the run, whatever the threads. By default a random one, kept in `agent.seed`.
        init: An evolved agent, its `policy` or its file, to start from. Settings that are not given follow it.
        threads: Cores to use. By default all for a compiled env, and for most of Gymnasium's own. Any other env
            uses one unless asked, and then worker processes, provided it came as an id or a function.
        cluster: A Dask scheduler's address, or a `distributed.Client`, whose workers play the episodes.
        env_args: Passed to `gym.make` with an id.
        max_episode_steps: A time limit for the env.
        compile: True demands that the env run as a kernel, and False forbids it. By default it does if it can.
        evaluator: Makes the `Evaluator` that plays the episodes, from the task, the interface, `threads` and `compile`.
        **settings: The agent's settings, such as `hidden=0`. They override the env's preset.
    """

    algorithm_class: ClassVar[type[Algorithm]]
    _equipment = ("threads", "evaluator", "cluster")

    def __init__(
        self,
        env: EnvLike | Task,
        *,
        seed: int | None = None,
        init: Agent | Policy | FilePath | None = None,
        threads: int | None = None,
        cluster: Any = None,
        env_args: Mapping[str, Any] | None = None,
        max_episode_steps: int | None = None,
        compile: bool | None = None,
        evaluator: EvaluatorMaker = evaluator_for,
        **settings: Any,
    ) -> None:
        self._equip(threads, evaluator, cluster)
        self._choose_compiling(compile)
        task = self._begin(env, seed, env_args, max_episode_steps, settings)
        policy = None if init is None else self._follow(source_of(init), task, settings)
        self._configure({**self.settings, **self._left_to_the_task(task)})
        if policy is None:
            mirror = task.declared("mirror", None) if self.training.mirror else None
            self.interface = self._interface_for(task, mirror, self.training.normalise)

        seeds = Seeds.drawn(episode_entropy(self.seed, self.name), task.seed_range())
        search = self._new_search(self.training, seeds, self.seed)
        state, rng = self.algorithm.start(search), dict(search.rng.bit_generator.state)
        check_can_be_saved(state, self._state_class(), self.name)
        if policy is not None:
            first = state.champion.network
            if not np.array_equal(embedded(policy.network, first).weights, np.float32(first.weights)):
                raise cannot_hold(f"{self.name}'s start method must take its first champion from search.initial")
        moments, scaling = (
            np.zeros((3, self.interface.inputs * self.training.normalise)),
            policy.scaling if policy else None,
        )
        self._progress = Progress(state=state, rng=rng, seeds=seeds, moments=moments, scaling=scaling)
        if compile:
            with task.in_use():
                self._stepper()

    def _follow(self, source: Agent | Policy, task: Task, given: Mapping[str, Any]) -> Policy:
        """Take on the interface and the settings of the policy to start from, and record it."""
        if isinstance(source, Agent):
            policy, origin = source.policy, f"{source._description()} after {source.num_timesteps:,} steps"
        else:
            policy, origin = source, "a given policy"
        network = Network(policy.network.layout, np.array(policy.network.weights, np.float32))
        if network.weights.shape != (network.layout.size,) or not np.isfinite(network.weights).all():
            raise cannot_hold(f"its layout needs {network.layout.size:,} finite weights")
        self.init = Init(origin, digest_of(policy), network)
        self.interface = interface_following(policy, task, self._is_masked(task))
        self._configure(settings_following(policy, self, self.algorithm, given))
        if isinstance(source, Agent):
            restore_statistics(task, source.wrapper_statistics())
        return policy

    def _description(self) -> str:
        return f"{self.name} on {self.recipe().id or 'its task'}"

    def _new_search(self, training: Training, seeds: Seeds, seed: int = 0) -> TrainingSearch:
        search = TrainingSearch(training, self.interface, seeds, np.random.default_rng(seed))
        search.init = self.init.network if self.init else None
        return search

    def _equip(self, threads: int | None, evaluator: EvaluatorMaker, cluster: Any) -> None:
        self.threads = None if threads is None else whole_number("threads", threads, most=1024)
        if cluster is not None and evaluator is not evaluator_for:
            raise UsageError("cluster= and evaluator= both say who plays the episodes: give only one")
        if cluster is not None:
            evaluator = functools.partial(cluster_evaluator_for, Cluster(cluster))
        self._make_evaluator = evaluator
        self._policy: tuple[Progress, Policy] | None = None
        self._search: TrainingSearch | None = None
        self._known_task: tuple[int, int] | None = None  # Its revision and reconfigurations, when last trained on.
        self._scores_hold = True
        self._was_changed = False  # In a way that only the evaluator saw.

    @classmethod
    def settings_classes(cls) -> tuple[type[Any], ...]:
        return cls.algorithm_class, Training

    @classmethod
    def default_settings(cls, task: Task | None = None) -> dict[str, Any]:
        defaults = {**super().default_settings(task), **cls.algorithm_class.training_defaults}
        return defaults if task is None or isinstance(task, EnvTask) else defaults | {"normalise": False}

    @property
    def algorithm(self) -> Algorithm:
        return self._settings[0]

    @property
    def training(self) -> Training:
        return self._settings[1]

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
        if training.normalise and not isinstance(task, EnvTask):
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
        return self._progress.champion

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
        """How far the run has come: its counts, and the champion's fitness."""
        now = self._progress
        counts = (now.generation, now.evaluations, now.timesteps, now.seconds)
        return Status(*counts, self.champion.fitness, now.test_timesteps, now.test_seconds)

    def spent(self, unit: str) -> float:
        return getattr(self._progress, unit)

    def export(self, path: FilePath, *, action_masks: bool | None = None) -> None:
        """Write the policy as a `.py` file that needs only NumPy, or as an `.onnx` model.

        Args:
            action_masks: Give the ONNX model an input for the legal actions. By default it has one if the agent
                trained with masks. The Python file always takes them.
        """
        export(self.policy, self._description(), Path(path), action_masks)

    def to_torch(self) -> Any:
        """The policy as a `torch.nn.Module`, which is called as `predict` is. Needs torch, as in the `sb3` extra."""
        import_extra("torch", "sb3")
        from neuroevo.networks.export_torch import TorchPolicy

        return TorchPolicy(self.policy)

    def _meet_task(self, task: Task, is_new: bool) -> None:
        now, self._search, self._known_task = self._progress, None, None
        evidence = now.evidence.outdated() if is_new else now.evidence
        self._progress = dataclasses.replace(now, seeds=now.seeds.within(task.seed_range()), evidence=evidence)

    def _stepper(self) -> Evaluator:
        task, old = self.task, self._search
        if old is None or not old.evaluator.is_current():
            self._was_changed |= old is not None and self._known_task == (task.revision, task.reconfigurations)
            search = self._new_search(self.training, self._progress.seeds)
            search.rng.bit_generator.state = self._progress.rng
            compile = False if self._mismatch else self._compile
            search.evaluator = self._make_evaluator(task, self.interface, self.threads, compile)
            search.deterministic = search.evaluator.deterministic
            self._search, self._continuous = search, self.interface.continuous()
        return self._ready.evaluator

    def _prepare(self) -> bool:
        self._stepper()
        task, known, was_changed = self.task, self._known_task, self._was_changed
        self._known_task, self._was_changed = (task.revision, task.reconfigurations), False
        self._tests = task.declared("success_tests", ()) if self.training.stop_when_solved else ()
        if (known != self._known_task or was_changed) and self._progress.generation:
            self._doubt_scores(is_sure=known is not None)
        if is_reconfigured := was_changed or (known is not None and known[1] != task.reconfigurations):
            self._progress = dataclasses.replace(self._progress, evidence=self._progress.evidence.outdated())
        return known is None or is_reconfigured

    @property
    def _ready(self) -> TrainingSearch:
        assert self._search is not None
        return self._search

    def _doubt_scores(self, is_sure: bool) -> None:
        """The task has changed, or is not sure to be the one on which a file's scores were earned."""
        now = self._progress
        if is_sure:
            self._scores_hold = False
        elif self._ready.deterministic and self._scores_hold:
            self._scores_hold = math.isclose(self._replayed(now), now.champion.fitness, rel_tol=1e-12)
        if now.winner is not None and not self._passes_tests(now.winner, now.scaling)[0]:
            now = dataclasses.replace(now, winner=None)
        self._progress = dataclasses.replace(now, tested="") if is_sure else now

    def _replayed(self, now: Progress) -> float:
        """The champion's return on a deterministic task as it now stands."""
        return float(self._play(now.champion, now.scaling, Episodes(now.seeds[0], 1)).returns[0, 0])

    def _train(self, goes_on: Callable[[], bool]) -> None:
        self._ready.rng.bit_generator.state = self._progress.rng  # Ctrl-C may have left it in mid-generation.
        while True:
            after = self._audited(self._next_generation())
            if self._tests:
                after = self._with_init_tested(after) if self.init and after.generation == 1 else after
                after = after if after.winner else self._tested(after, self.algorithm.nominee(after.state))
            if after.generation == 1:  # Only now may its lists and dictionaries have members.
                check_can_be_saved(after.state, self._state_class(), self.name)
            self._progress, self._scores_hold = after, True
            if not goes_on():
                return

    def _audited(self, now: Progress) -> Progress:
        """If the champion shows the evaluator to be wrong, the generation is played again on the real env."""
        evaluator = self._ready.evaluator
        mismatch = evaluator.failure
        if mismatch is None and is_audited(now.generation):
            policy = Policy(now.champion.network, self.interface, now.scaling)
            mismatch = evaluator.audit(policy, now.seeds[now.seeds_used])
        if mismatch is None:
            return now
        self._go_on_in_python(mismatch)
        self._search, self._scores_hold = None, False
        self._stepper()
        return self._next_generation()

    def _search_at(self, progress: Progress) -> TrainingSearch:
        search = self._ready
        search.generation, search.evaluations = progress.generation, progress.evaluations
        search.timesteps, search.seeds_used = progress.timesteps, progress.seeds_used
        return search

    def _next_generation(self) -> Progress:
        started, before = working_time(), self._progress
        # Weights that were tuned elsewhere mean what they do only under the scaling that came with them.
        rescales = self.training.normalise and self.init is None
        search = self._search_at(before)
        search.scaling = scaling_from(before.moments, self._continuous) if rescales else before.scaling
        search.moments, search.exact = None, search.deterministic and self._scores_hold and not rescales
        try:
            state = self.algorithm.advance(before.state, search)
        except SystemError as error:  # How Ctrl-C arrives if it strikes while a compiled operator is returning arrays.
            raise interrupt_behind(error) from None
        own_scaling = self.algorithm.champion_scaling(state)
        kept = self._kept(before, state.champion) if rescales and own_scaling is None else None
        return Progress(
            state=state,
            rng=search.rng.bit_generator.state,  # type: ignore[arg-type]
            seeds=before.seeds,
            scaling=own_scaling or (search.scaling if kept is None else before.scaling),
            moments=before.moments if search.moments is None else before.moments + search.moments,
            generation=before.generation + 1,
            evaluations=search.evaluations,
            timesteps=search.timesteps,
            seeds_used=search.seeds_used,
            seconds=before.seconds + working_time() - started,
            test_timesteps=before.test_timesteps,
            test_seconds=before.test_seconds,
            kept=kept,
            tested=before.tested,
            evidence=before.evidence.outdated(),
        )

    def _kept(self, before: Progress, successor: Champion) -> Champion | None:
        """The last champion, if with its own scaling it beats this generation's, which has the new one."""
        champion, search = before.champion, self._ready
        if not champion.fitness > successor.fitness or before.scaling is None:
            return None
        if before.kept is None and before.scaling.is_like(search.scaling):  # The algorithm has judged them fairly.
            return None
        if not (search.deterministic and self._scores_hold):
            champion = Champion(champion.network, search.replay(champion.network, before.scaling))
        return champion if champion.fitness > successor.fitness else None

    def _with_init_tested(self, now: Progress) -> Progress:
        """A policy that passes from the start must not give way to a fitter one that fails."""
        network, search = self.champion.network, self._ready
        first = Champion(network, search.replay(network, search.scaling))
        return self._tested(dataclasses.replace(now, timesteps=search.timesteps), first)

    def _tested(self, now: Progress, nominee: Champion) -> Progress:
        """Put the nominee to the success tests, unless it took them last."""
        started, scaling = working_time(), self._ready.scaling
        inputs = b"" if scaling is None else scaling.as_bytes()
        digest = hashlib.sha256(nominee.network.weights.tobytes() + inputs).hexdigest()
        if digest == now.tested:
            return now
        passed, steps = self._passes_tests(nominee, scaling)
        now.tested, now.test_timesteps = digest, now.test_timesteps + steps
        now.test_seconds += working_time() - started
        return dataclasses.replace(now, winner=nominee, kept=None, scaling=scaling) if passed else now

    def _passes_tests(self, nominee: Champion, scaling: Scaling | None) -> tuple[bool, int]:
        return solves(lambda episodes: self._play(nominee, scaling, episodes), self._tests)

    def _play(self, champion: Champion, scaling: Scaling | None, episodes: Episodes) -> Results:
        return self._ready.evaluator.play(alone(champion.network), scaling, episodes)

    def _has_reached(self, target_return: float) -> bool:
        now = self._progress
        if not now.champion.fitness >= target_return:
            return False
        if self._ready.deterministic:
            return self._scores_hold or self._replayed(now) >= target_return
        if now.evidence.may_look(now.timesteps):
            started, search = working_time(), self._search_at(now)
            sample = functools.partial(search.sample, now.champion.network, now.scaling)
            evidence = now.evidence.after_look(target_return, sample, now.timesteps)
            seconds = now.seconds + working_time() - started
            self._progress = dataclasses.replace(
                now, evidence=evidence, timesteps=search.timesteps, seeds_used=search.seeds_used, seconds=seconds
            )
        return self._progress.evidence.shows(target_return)

    def _progress_to_save(self) -> Progress:
        return self._progress

    def _restore(  # type: ignore[override]
        self, saved: Saved, threads: int | None = None, evaluator: EvaluatorMaker = evaluator_for, cluster: Any = None
    ) -> None:
        self._equip(threads, evaluator, cluster)
        now = self._progress = restored(saved.progress, Progress)
        now.state = restored(now.state, self._state_class())
        now.check(self.interface, self.training.normalise)
        search = self._new_search(self.training, now.seeds)
        if self.init is not None:
            check_network("init", self.init.network, search)
        check_state(self.algorithm, now.state, search, now.kept, now.winner)

    def _change_settings(self, values: Mapping[str, Any]) -> None:
        before, now = self.settings, self._progress
        kept = {name: before[name] for name in _LEFT_TO_THE_TASK if values.get(name) is None}
        self._configure({**before, **values, **kept})
        old = {name: value for name, value in before.items() if value != self.settings[name]}
        if not old:
            return
        state = retuned(now.state, self.algorithm, self.training, old, lambda each: self._new_search(each, now.seeds))
        now = dataclasses.replace(now, state=state)
        if "stop_when_solved" in old and self.training.stop_when_solved:
            self._left_to_the_task(self.task)  # It refuses an env without tests.
        elif "stop_when_solved" in old:
            now = dataclasses.replace(now, kept=now.winner or now.kept, winner=None, tested="")
        self._progress = now
        self.changes += tuple(
            Change(name, old[name], self.settings[name], now.generation, now.timesteps) for name in old
        )

    def __getstate__(self) -> dict[str, Any]:
        # The search holds addresses of compiled code and memory, and `learn` makes a new one.
        return vars(self) | {"_search": None}


def source_of(init: object) -> Agent | Policy:
    """What `init=` names: a path is that of a saved agent, or of its folder."""
    if isinstance(init, str | os.PathLike):
        saved = read_saved(init)
        if saved.agent not in AGENTS:
            raise UsageError(
                f"init must be an evolved agent, and {init} holds a {saved.agent!r}, which is not in AGENTS"
            )
        return AGENTS[saved.agent].from_saved(saved)
    if not isinstance(init, Agent | Policy):
        raise UsageError(
            f"init must be an evolved agent, its policy or the path of its file, not a {type(init).__name__}"
        )
    return init
