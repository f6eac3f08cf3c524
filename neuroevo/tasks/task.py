"""The one object through which agents, baselines, `evaluate` and `compare` reach an env."""

import contextlib
import copy
import functools
import os
import threading
import warnings
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium as gym

from gym_compiled import KernelEnv
from neuroevo.errors import UsageError, summary_of
from neuroevo.tasks.blueprints import Blueprint
from neuroevo.tasks.edits import EditTracker, checksum
from neuroevo.tasks.episode import Arena, needs_single_env
from neuroevo.tasks.fingerprint import Path, differences
from neuroevo.tasks.generators import GlobalDraws, States
from neuroevo.tasks.making import EnvLike, Made, first_env
from neuroevo.tasks.masks import KEY, can_be_masked, method_of
from neuroevo.tasks.recipes import Recipe, can_be_saved
from neuroevo.tasks.seeds import MAX_EPISODES, SEED_RANGES
from neuroevo.tasks.wrappers import Env, custom_layers, is_bare, kernel_env, time_limit


class Task(ABC):
    """What an agent is trained on. The defaults are those of a task that is no env, and never changes.

    Attributes:
        id: The registered id, which presets go by.
        revision: Counts the changes that others have made to the task.
        reconfigurations: Counts those that cannot have come from merely playing it.
    """

    id: str | None = None
    revision = reconfigurations = 0

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def deterministic(self) -> bool:
        """Whether every seed gives the same episode."""

    @abstractmethod
    def spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        """Those of observations and of actions."""

    def declared(self, name: str, default: Any) -> Any:
        """An attribute that an env may declare, such as `success_tests`."""
        return default

    def seed_range(self) -> range:
        """Where training seeds may lie. From the first call on, changes to the task are noticed."""
        return SEED_RANGES[0]

    def has_masks(self) -> bool:
        """Whether it says which actions are legal."""
        return False

    def in_use(self) -> contextlib.AbstractContextManager[object]:
        """Play inside this. Whatever changes outside it is taken to be the user's doing."""
        return contextlib.nullcontext()

    def recipe(self) -> Recipe:
        return Recipe(None, {}, alteration=self.name)

    def shares_env_with(self, other: Task) -> bool:
        return self is other

    def close(self) -> None:  # noqa: B027
        """Close every env that the task made. They are made again if it is used again."""


class EnvTask(Task):
    """An env, its copies, and the changes that its user makes to it.

    Attributes:
        draws: Whether it uses the global random generators.
        interruptions: Counts the times that the env may have lost an episode in progress.
    """

    def __init__(
        self,
        env: EnvLike,
        arguments: Mapping[str, Any] | None = None,
        draws: States | None = None,
        made: Made | None = None,
    ) -> None:
        """For what may be a vector env, call `task_for`."""
        self._id_given, self._arguments = env if isinstance(env, str) else None, dict(arguments or {})
        self._env, self._maker = made or first_env(env, self._arguments, draws)
        if made is None and isinstance(self._env, gym.vector.VectorEnv):
            _close_all([self._env] * bool(self._maker), os.getpid())
            raise needs_single_env(self._id_given or type(self._env.unwrapped).__name__)
        self.id = getattr(self._env.unwrapped.spec, "id", None)
        self.draws, self.interruptions = GlobalDraws(), 0
        self._tracker: EditTracker | None = None
        self._seed_range: range | None = None
        self._unsteady: set[Path] = set()
        self._first_info: dict[str, None] = {}  # Only its keys.
        self._is_as_its_id_says: bool | None = True if isinstance(env, str) else None
        self._take_charge()

    def _take_charge(self) -> None:
        self._copies: list[Env] = []
        self._closed: Blueprint | None = None
        self._blueprint: tuple[int, Blueprint] | None = None
        self._open: list[Any] = [self._env] if self._maker else []
        # An env that another task made would be closed with that one, so it is kept alive.
        self._owner = None if self._maker else _owners.get(id(self._env.unwrapped))
        if self._maker:
            _owners[id(self._env.unwrapped)] = self
        weakref.finalize(self, _close_all, self._open, os.getpid())

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_env": self.env, "_copies": [], "_open": [], "_owner": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._take_charge()

    @property
    def env(self) -> Env:
        """The env itself. A change to its attributes reaches its copies and its kernel."""
        if self._closed is not None:
            self._env, self._closed = self._closed.build(self._unsteady), None
            self._open.append(self._env)
            before, self._tracker = self._tracker, None
            if before is not None:
                self.track().go_on_from(before)
                self.track().revision += 1  # Evaluators hold the old env.
        return self._env

    @property
    def sample(self) -> Env:
        """The env whose classes and spaces choose the presets."""
        return self.env

    @property
    def name(self) -> str:
        return self.id or type(self._env.unwrapped).__name__

    @property
    def lock(self) -> threading.RLock:
        """Held while the env is stepped. All tasks on one env have the same."""
        return _lock_of(self._env.unwrapped)

    def spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(self._env, name, None), gym.Space):
                raise UsageError(f"{self.name} needs an {name}, from gymnasium.spaces")
        return self._env.observation_space, self._env.action_space

    def declared(self, name: str, default: Any) -> Any:
        return getattr(self._env.unwrapped, name, default)

    @property
    def deterministic(self) -> bool:
        """An env's word for this counts only if no wrapper, or subclass of a kernel's env, could add noise."""
        env = self._env
        is_itself = kernel_env(env) is not None if isinstance(env.unwrapped, KernelEnv) else is_bare(env)
        return is_itself and self.declared("deterministic", False) is True

    def reset(self, seed: int, env: Env | None = None, is_checked: bool = False) -> Any:
        """The first observation of an episode that is not going to be played."""
        arena = Arena(self.env if env is None else env, self.name, is_checked)
        self.interruptions += env is None

        def reset(_: Any, seed_generators: Any) -> list[Any]:
            seed_generators(seed)
            observation = copy.deepcopy(arena.reset(seed))
            self._first_info = dict.fromkeys(arena.first_info or ())
            return [observation]

        with self.lock:
            return self.draws.seeded(reset, range(1), may_clear=False)[0]

    def seed_range(self) -> range:
        self.track()
        assert self._seed_range is not None
        return self._seed_range

    def has_masks(self) -> bool:
        if not can_be_masked(self.spaces()[1]):
            return False
        self.track()  # It resets the env.
        return method_of(self.env) is not None or KEY in self._first_info

    def _reset_as_usual(self, env: Env | None = None) -> None:
        if self._seed_range is not None:
            self.reset(self._seed_range.start, env)
            return
        for seeds in SEED_RANGES:
            try:
                self.reset(seeds.stop + MAX_EPISODES - 1, env)
            except UsageError:
                raise
            except Exception as error:
                refusal = error
            else:
                self._seed_range = seeds
                self.reset(seeds.start, env, is_checked=True)
                return
        self.reset(0, env)  # If this fails too, the seed was not the trouble.
        raise UsageError(
            f"{self.name} refuses seeds up to 2**31 - 1, which training needs: {summary_of(refusal)}. "
            "Have its reset take the seed modulo what it can use"
        )

    @property
    def is_tracked(self) -> bool:
        return self._tracker is not None

    def track(self) -> EditTracker:
        """Notice changes from now on. The first call resets the env."""
        env = self.env
        if self._tracker is None:
            with self.lock:
                self._tracker = EditTracker(env, self._reset_as_usual)
        return self._tracker

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        self.env  # noqa: B018  (Opens it again.)
        tracker = self._tracker
        if tracker is None:
            yield
            return
        with self.lock:
            tracker.before_playing(self._reset_as_usual)
        try:
            if tracker.revision != self.revision:
                for each in self._copies:
                    self.blueprint().update(each)
                self.revision, self.reconfigurations = tracker.revision, tracker.reconfigurations
            yield
        finally:
            with self.lock:
                tracker.after_playing()

    def disturbances(self) -> object:
        """This changes when someone plays the env."""
        return self.interruptions, self.env.unwrapped.np_random  # A seeded reset replaces it.

    def first_observations(self, seeds: range) -> list[Any]:
        with self.in_use():
            return [self.reset(seed) for seed in seeds]

    def shares_env_with(self, other: Task) -> bool:
        return isinstance(other, EnvTask) and other._env.unwrapped is self._env.unwrapped

    @property
    def has_maker(self) -> bool:
        """Whether it came as an id or a function, so that more can be made."""
        return self._maker is not None

    def blueprint(self) -> Blueprint:
        assert self._maker is not None
        tracker = self.track()
        if self._blueprint is None or self._blueprint[0] != tracker.revision:
            self._blueprint = (tracker.revision, Blueprint.of(tracker, self._maker, self.name))
        return self._blueprint[1]

    def copies(self, count: int) -> list[Env]:
        """New envs that follow this one's changes. None at all if a process cannot have so many."""
        made: list[Env] = []
        blueprint = self.blueprint() if self._maker else None
        while blueprint is not None and len(made) < count:
            try:
                env = blueprint.build(self._unsteady)
            except Exception:  # An emulator may allow one at a time.
                break
            if any(env.unwrapped is each.unwrapped for each in (self._env, *made)):
                break
            made.append(env)
        if len(made) < count:
            _close_all(made, os.getpid())
        self._copies += made
        self._open += made
        return made

    def is_open(self, env: Env) -> bool:
        """Whether this is the task's env, or a copy that has not been closed."""
        return any(env is each for each in (self.env, *self._copies))

    def resource[Resource](self, kind: type[Resource]) -> Resource:
        """The task's one object of a class, which is forgotten when the task is closed, and closed if it can be."""
        if not any(type(each) is kind for each in self._open):
            self._open.append(kind())
        return next(each for each in self._open if type(each) is kind)

    def lasting(self) -> set[Path]:
        """Where the episodes so far have left a trace in the env that outlasts a reset."""
        with self.in_use(), self.lock:
            return self.track().lasting(self._reset_as_usual)

    def recipe(self) -> Recipe:
        """It leaves the env alone, which may be in mid-episode."""
        tracker, spec = self._tracker or self.track(), self._env.unwrapped.spec
        if self._id_given is not None:
            id, arguments = self._id_given, dict(self._arguments)
        elif spec is not None:
            id, arguments = spec.id, spec.kwargs | {"max_episode_steps": time_limit(self._env) or -1}
        else:
            id, arguments = None, {}
        arguments.pop("render_mode", None)
        unsaved = tuple(name for name, value in arguments.items() if not can_be_saved(value))
        arguments = {name: value for name, value in arguments.items() if name not in unsaved}
        with self.lock:
            if self._is_as_its_id_says is None:
                self._is_as_its_id_says = id is not None and (bool(unsaved) or self._is_made_by(id, arguments))
            is_altered = bool(tracker.alterations()) or not self._is_as_its_id_says
            checks = tracker.checks() | (tracker.checks("local") if is_altered or unsaved else {})
        if is_altered or (unsaved and self._id_given is None and not is_bare(self._env)):
            layers = [type(layer).__qualname__ for layer in custom_layers(self._env)]
            return Recipe(id, arguments, unsaved, f"{checksum((layers, sorted(checks.items()))):08x}")
        return Recipe(id, arguments, unsaved, checks=checks)

    def _is_made_by(self, id: str, arguments: Mapping[str, Any]) -> bool:
        tracker = self.track()
        try:
            with warnings.catch_warnings(action="ignore"), contextlib.closing(first_env(id, arguments)[0]) as fresh:
                new = EditTracker(fresh, functools.partial(self._reset_as_usual, fresh))
        except Exception:  # Perhaps only one may exist at a time. That must not prevent a save.
            return False
        unlike = differences(tracker.original, new.original)
        return not any(tracker.configures(path, new) for path in unlike)

    def close(self) -> None:
        self.renew()
        self._copies = []
        _close_all(self._open, os.getpid())

    def renew(self) -> None:
        """Close the env, if the task made it, so that its next use gets a new one with the same edits."""
        if (tracker := self._tracker) is None or (maker := self._maker) is None:
            self._shut(self._unedited)
        else:
            self._shut(lambda: Blueprint.of(tracker, maker, self.name))

    def _unedited(self) -> Blueprint:
        assert self._maker is not None
        return Blueprint(self._maker, self.name, {}, set(), set(), {})

    def _shut(self, blueprint: Callable[[], Blueprint]) -> None:
        if self._maker is not None and self._closed is None:
            self._closed = blueprint()
            self._open[:] = [each for each in self._open if each is not self._env]
            self._env.close()


def _close_all(resources: list[Any], owner: int) -> None:
    with contextlib.ExitStack() as stack:  # One that fails must not leave the others open.
        while resources and owner == os.getpid():
            if hasattr(resource := resources.pop(), "close"):
                stack.callback(resource.close)


_owners: weakref.WeakValueDictionary[int, EnvTask] = weakref.WeakValueDictionary()
_locks: dict[int, threading.RLock] = {}


def _lock_of(env: Env) -> threading.RLock:
    if id(env) not in _locks:
        _locks.setdefault(id(env), threading.RLock())
        weakref.finalize(env, _locks.pop, id(env), None)
    return _locks[id(env)]
