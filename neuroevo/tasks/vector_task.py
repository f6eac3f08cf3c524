"""The task of a vector env, and the choice between that and a single env's."""

import contextlib
import copy
import functools
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv

from gym_compiled import KernelVectorEnv
from neuroevo.tasks.blueprints import Blueprint
from neuroevo.tasks.edits import EditTracker, checksum
from neuroevo.tasks.episode import needs_single_env
from neuroevo.tasks.fingerprint import Path
from neuroevo.tasks.generators import States
from neuroevo.tasks.making import EnvLike, Made, first_env
from neuroevo.tasks.recipes import VECTOR, Recipe, can_be_saved
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.vector_arena import VectorArena
from neuroevo.tasks.vector_layers import is_just, is_pool, lane_arguments, step_limit, vector_layers
from neuroevo.tasks.wrappers import Env, time_limit

_turns: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()


def task_for(env: EnvLike, arguments: Mapping[str, Any] | None = None, draws: States | None = None) -> EnvTask:
    """The task of an id, an env or a function, whether that gives a single env or a vector env."""
    made = first_env(env, arguments or {}, draws)
    return (VectorTask if isinstance(made[0], VectorEnv) else EnvTask)(env, arguments, made=made)


class _AsMade(Blueprint):
    def build(self, unsteady: set[Path]) -> Env:
        return self.make()


class VectorTask(EnvTask):
    """A vector env is always stepped itself, and never copied, so edits to it need no tracking to take effect."""

    def __init__(self, env: EnvLike, arguments: Mapping[str, Any] | None, made: Made) -> None:
        super().__init__(env, arguments, made=made)
        self._arena: VectorArena | None = None
        self._lane: EnvTask | None = None
        self._lane_changes = (0, 0)
        self._vector: Any = self._env
        self.id = self.id or (self.lane.id if self.lane else None)
        self.arena  # noqa: B018  (Refuses what cannot be played.)

    @property
    def env(self) -> Any:
        if (env := super().env) is not self._vector:  # It has been closed, and made again.
            self._vector, self._arena, self._lane, self._lane_changes = env, None, None, (0, 0)
            self.revision += 1
        return env

    @property
    def arena(self) -> VectorArena:
        env = self.env
        self._arena = self._arena or VectorArena(env, self.name)
        return self._arena

    @property
    def lane(self) -> EnvTask | None:
        """The task of the first of the single envs that it is made of, or of that one's like. Some have none."""
        inner = self._vector.unwrapped
        if self._lane is None and isinstance(inner, SyncVectorEnv):
            self._lane = EnvTask(inner.envs[0])
        elif self._lane is None and isinstance(inner, AsyncVectorEnv):
            self._lane = EnvTask(inner.env_fns[0])
        elif self._lane is None and isinstance(inner, KernelVectorEnv):
            self._lane = EnvTask(inner.env)
        return self._lane

    @property
    def single_envs(self) -> list[Env]:
        """Its lanes, if stepping them directly is just the same."""
        return self.env.unwrapped.envs if is_just(self.env, SyncVectorEnv) else []

    @property
    def sample(self) -> Env:
        is_unwrapped = len(vector_layers(self.env)) == 1
        return self.lane.env if self.lane and is_unwrapped else self.env

    def spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        return self._vector.single_observation_space, self._vector.single_action_space

    def declared(self, name: str, default: Any) -> Any:
        """Success tests need starts and a time limit of their own, and so are taken on `lane`, if that is the same."""
        if name in ("success_tests", "stop_when_solved") and not is_just(self._vector, SyncVectorEnv, AsyncVectorEnv):
            return default
        return self.lane.declared(name, default) if self.lane else super().declared(name, default)

    @property
    def deterministic(self) -> bool:
        """Only where an edit would be noticed, since old scores are then kept."""
        return bool(self.single_envs and self.lane and self.lane.deterministic and self._has_like_lanes)

    @functools.cached_property
    def _has_like_lanes(self) -> bool:
        lanes = [EnvTask(env) for env in self.single_envs[1:]]
        return self.lane is not None and all(
            each.deterministic and each.track().checks() == self.lane.track().checks() for each in lanes
        )

    @property
    def time_limit(self) -> int | None:
        """The env's own, where that is known."""
        inner = self._vector.unwrapped
        if is_pool(inner):  # One that has none says 2**31 - 1.
            return limit if (limit := inner.config["max_episode_steps"]) < 2**31 - 1 else None
        limit = getattr(inner, "max_episode_steps", None) or getattr(inner.spec, "max_episode_steps", None)
        return (self.lane and time_limit(self.lane.env)) or (limit if isinstance(limit, int) and limit > 0 else None)

    @contextlib.contextmanager
    def turn(self) -> Iterator[VectorArena]:
        """For whoever is about to reset the env, so that anyone who is in mid-episode gets to know."""
        with self.lock:
            _turns[self.env.unwrapped] = _turns.get(self.env.unwrapped, 0) + 1
            yield self.arena

    def disturbances(self) -> object:
        inner = self.env.unwrapped
        return _turns.get(inner), inner.np_random_seed

    def reset(self, seed: int, env: Env | None = None, is_checked: bool = False) -> Any:
        def reset(_: Any, seed_generators: Any) -> list[Any]:
            seed_generators(seed)
            return [copy.deepcopy(arena.split(arena.reset(seed))[0])]

        with self.turn() as arena:
            return self.draws.seeded(reset, range(1), may_clear=False)[0]

    def seed_range(self) -> range:
        self.arena.seeds_lanes  # noqa: B018  (Finding out takes resets, which must not disturb restored statistics.)
        if self.lane is not None:  # A seed that it refused would take a worker process down.
            return self.lane.seed_range()
        if self._seed_range is None:
            self._reset_as_usual()
        assert self._seed_range is not None
        return self._seed_range

    def has_masks(self) -> bool:
        return self.lane is not None and self.lane.has_masks()

    def track(self) -> EditTracker:
        raise needs_single_env(self.name)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        self.env  # noqa: B018  (Opens it again.)
        if (lane := self.lane) is None:
            yield
            return
        with lane.in_use():
            self.revision += lane.revision - self._lane_changes[0]
            self.reconfigurations += lane.reconfigurations - self._lane_changes[1]
            self._lane_changes = lane.revision, lane.reconfigurations
            yield

    def lasting(self) -> set[Path]:
        return self.lane.lasting() if self.lane else set()

    def blueprint(self) -> Blueprint:
        assert self._maker is not None
        return _AsMade(**vars(self._unedited()))

    def recipe(self) -> Recipe:
        """Only an id can rebuild it. Else the id is that of its lanes, which can be made alone for scoring."""
        lane = self.lane.recipe() if self.lane else Recipe(None, {})
        arguments = self._arguments
        if self._id_given is None:
            arguments = lane_arguments(getattr(self._vector.unwrapped.spec, "kwargs", {})) | lane.arguments
            arguments |= {"max_episode_steps": limit} if (limit := step_limit(self._vector)) else {}
        unsaved = tuple(name for name, value in arguments.items() if not can_be_saved(value))
        arguments = {name: value for name, value in arguments.items() if name not in (*unsaved, "render_mode")}
        if self._id_given is not None:
            return Recipe(self._id_given, arguments, unsaved)
        layers = [type(layer).__qualname__ for layer in vector_layers(self._vector)]
        return Recipe(self.id, arguments, unsaved, f"{VECTOR}{checksum((layers, lane.alteration)):08x}")

    def renew(self) -> None:
        """A new pool would have the old one's seed, and so play again the episodes that were trained on."""
        if not is_pool(self._vector):
            self._shut(self.blueprint)

    def close(self) -> None:
        self._shut(self.blueprint)
        if self._lane is not None:
            self._lane.close()
        super().close()
