"""The evaluator for a vector env."""

import functools
from typing import Any, cast

import numpy as np
from gymnasium.wrappers import TimeLimit

from neuroevo.errors import UsageError
from neuroevo.evaluation.episodes import Episodes, Evaluator, Results
from neuroevo.evaluation.lane_networks import LaneNetworks
from neuroevo.evaluation.plain import NetworkPlayer, PlainEvaluator
from neuroevo.evaluation.seating import play_on_lanes
from neuroevo.networks.forward import Plan
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Population, checked_weights
from neuroevo.networks.scaling import Scaling
from neuroevo.tasks.episode import Arena, Episode
from neuroevo.tasks.vector_task import VectorTask


def describe(task: VectorTask) -> str:
    arena = task.arena
    return f"a vector env of {arena.count:,} lanes" + ", which cannot be seeded one by one" * (not arena.seeds_lanes)


class _InTurn:
    """Stands for an `Arena`. A `SyncVectorEnv` steps its envs in turn anyway, and this way no idle one is stepped."""

    def __init__(self, task: VectorTask) -> None:
        envs, limit = task.single_envs, task.arena.step_limit
        self._count = len(envs)
        self._arena = functools.cache(
            lambda lane: Arena(TimeLimit(envs[lane], limit) if limit else envs[lane], task.name)
        )

    def episode(self, seed: int, *arguments: Any) -> Episode:
        self._latest = self._arena(seed % self._count)
        return self._latest.episode(seed, *arguments)

    @property
    def last_observation(self) -> Any:
        return self._latest.last_observation


class VectorEvaluator(Evaluator):
    task: VectorTask

    def __init__(self, task: VectorTask, interface: Interface) -> None:
        super().__init__(task, interface)
        if interface.masked:
            raise UsageError(f"an evolved agent's action masks need a single env, and {task.name} is a vector env")
        self.description = describe(task)
        self._plan = functools.lru_cache(maxsize=32)(functools.partial(Plan, interface=interface))
        self._in_turn = NetworkPlayer(cast(Arena, _InTurn(task)), task.draws, interface) if task.single_envs else None

    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        task, jobs = self.task, len(population) * episodes.each
        if episodes.step_limit is not None and task.lane is not None:  # A success test.
            with task.turn():
                return PlainEvaluator(task.lane, self.interface).play(population, scaling, episodes, tallied)
        if not population.is_in_memory:
            return self.play_in_parts(population, scaling, episodes, tallied, task.arena.count)
        if self._in_turn is not None:
            with task.turn():
                results, sums = self._in_turn.play_jobs(population, scaling, episodes, tallied, range(jobs))
        else:
            layout, weights, plan = population.layout, checked_weights(population), self._plan(population.layout)
            plan.scale_by(scaling)
            counts = (episodes.each, min(jobs, episodes.tallied_jobs) * tallied)
            networks_for = functools.partial(LaneNetworks, plan, layout, self.interface, weights, *counts)
            lasts = np.zeros((jobs * episodes.described, 1, layout.inputs))

            def keep_last(job: int, observation: Any) -> None:
                lasts[job] = self.interface.encode(observation)

            results, networks = play_on_lanes(task, episodes, jobs, networks_for, keep_last if len(lasts) else None)
            sums = np.hstack([networks.sums, lasts]) if len(lasts) else networks.sums
        return Results.of(results, episodes.each, int(results["length"].sum()), sums if tallied else None)
