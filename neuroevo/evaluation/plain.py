"""The evaluator for any Gymnasium env: its episodes one after another in Python, with the network compiled."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled.env import choices_of
from neuroevo.evaluation.episodes import RESULT, Episodes, Evaluator, Results
from neuroevo.networks.interface import Interface
from neuroevo.networks.layout import Layout, Population, alone, checked_weights, weights_reader
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling
from neuroevo.networks.stepper import NOT_FINITE, Stepper, decide
from neuroevo.tasks.episode import Arena, BadObservation, Ending, play
from neuroevo.tasks.generators import GlobalDraws
from neuroevo.tasks.masks import Masks
from neuroevo.tasks.task import EnvTask
from neuroevo.tasks.wrappers import time_limit_set

type Actor = Callable[[Any], Any]
"""Gives the action for each observation of one episode."""

type JobResults = tuple[NDArray[np.void], NDArray[np.float64]]
"""Some jobs' RESULT records, and the observation sums of those that were tallied."""


def play_in_turn(
    arena: Arena,
    draws: GlobalDraws,
    episodes: Episodes,
    jobs: Sequence[int],
    actor_for: Callable[[int], Actor],
    after: Callable[[int], None] | None = None,
) -> list[Ending]:
    """Play each job's episode to its end before the next begins, as a loop of your own would."""

    def play_these(some: Sequence[int], seed_generators: Callable[[int], None] | None) -> list[Ending]:
        endings = []
        for job in some:
            seed = episodes.seed(job)
            if seed_generators:
                seed_generators(seed)
            endings.append(play(arena.episode(seed, episodes.options(job), episodes.step_limit), actor_for(job)))
            if after:
                after(job)
        return endings

    if episodes.step_limit is None:
        return draws.repeatably(play_these, jobs)
    with time_limit_set(arena.env, episodes.step_limit):
        return draws.repeatably(play_these, jobs)


class NetworkPlayer:
    """Plays networks on one env, in this process or in a worker."""

    def __init__(self, arena: Arena, draws: GlobalDraws, interface: Interface) -> None:
        self._arena, self._draws, self._interface = arena, draws, interface
        self._last = np.zeros(interface.inputs, np.float32)
        self._write_last = interface.writer(self._last)
        masks = arena.masks() if interface.masked else None
        self._controls = functools.lru_cache(maxsize=32)(functools.partial(_controls, interface, masks))

    def play_jobs(
        self,
        population: Population,
        scaling: Scaling | None,
        episodes: Episodes,
        tallied: bool,
        jobs: Sequence[int],
        first_network: int = 0,  # If the population is a part of the one that the jobs are numbered by.
    ) -> JobResults:
        weights_of, (stepper, actors) = weights_reader(population), self._controls(population.layout)
        stepper.plan.scale_by(scaling)
        sums: dict[int, NDArray[np.float64]] = {}
        taken, most = -1, episodes.tallied_jobs * tallied

        def actor_for(job: int) -> Actor:
            nonlocal taken
            if taken != job // episodes.each:
                stepper.take(weights_of((taken := job // episodes.each) - first_network))
            stepper.start()
            return actors[job < most]

        def keep_sums(job: int) -> None:
            if episodes.described:
                self._write_last(self._arena.last_observation)
                sums[job] = np.vstack([stepper.moments, self._last])
            elif job < most:
                sums[job] = stepper.moments.copy()

        endings = play_in_turn(self._arena, self._draws, episodes, jobs, actor_for, keep_sums if tallied else None)
        return np.array(endings, RESULT), np.array(list(sums.values())).reshape(-1, episodes.rows, len(stepper.inputs))


def _controls(interface: Interface, masks: Masks | None, layout: Layout) -> tuple[Stepper, list[Actor]]:
    stepper = Stepper(layout, interface)
    actors = [actor(stepper, interface, tallied) for tallied in (False, True)]
    return stepper, actors if masks is None else [_obeying(masks, each, stepper, interface) for each in actors]


def _obeying(masks: Masks, act: Actor, stepper: Stepper, interface: Interface) -> Actor:
    legal = stepper.legal

    def act_legally(observation: Any) -> Any:
        mask = masks()
        is_usual = type(mask) is np.ndarray and mask.shape == legal.shape
        legal[...] = mask if is_usual else interface.legal(mask, 1)[0]
        try:
            return act(observation)
        except BadObservation:
            interface.legal(mask, 1)  # This says so, if the mask is to blame.
            raise

    return act_legally


def policy_actor(policy: Policy) -> Actor:
    """For one episode. It acts as `predict` does, and sooner. With masks, it takes what `MaskFirst` observes."""
    stepper = Stepper(policy.network.layout, policy.interface)
    stepper.plan.scale_by(policy.scaling)
    stepper.take(checked_weights(alone(policy.network))[0])
    act = actor(stepper, policy.interface, tallied=False)

    def act_legally(both: tuple[Any, Any]) -> Any:
        stepper.legal[...], observation = both
        return act(observation)

    return act_legally if policy.interface.masked else act


def actor(stepper: Stepper, interface: Interface, tallied: bool) -> Actor:
    actions, decode = stepper.actions, interface.decode
    write, shape = interface.writer(stepper.inputs), interface.plain_shape
    inputs = stepper.inputs.reshape(shape or -1)
    # As the NumPy integers that `predict` gives, which Gymnasium's envs also check fastest.
    space: Any = interface.action_space
    choices = {each: space.dtype.type(each) for each in choices_of(space)}

    def act(observation: Any) -> Any:
        if type(observation) is np.ndarray and observation.shape == shape:  # The commonest case saves a call.
            inputs[...] = observation
        else:
            try:
                write(observation)
            except (ValueError, TypeError, LookupError) as error:
                raise BadObservation(interface.misfit(error)) from None
        choice = decide(stepper.address, tallied)
        if choice == NOT_FINITE:
            raise BadObservation
        return choices[choice] if choices else decode(actions)

    return act


class PlainEvaluator(Evaluator):
    """Steps the task's own env, so that any env or wrapper behaves as it would for you."""

    task: EnvTask
    description = "stepped in Python"

    def __init__(self, task: EnvTask, interface: Interface) -> None:
        super().__init__(task, interface)
        self._player = NetworkPlayer(Arena(task.env, task.name), task.draws, interface)

    def play_jobs(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool, jobs: Sequence[int]
    ) -> JobResults:
        with self.task.lock:
            self.task.interruptions += 1
            return self._player.play_jobs(population, scaling, episodes, tallied, jobs)

    def play(
        self, population: Population, scaling: Scaling | None, episodes: Episodes, tallied: bool = False
    ) -> Results:
        results, sums = self.play_jobs(population, scaling, episodes, tallied, range(len(population) * episodes.each))
        return Results.of(results, episodes.each, int(results["length"].sum()), sums if tallied else None)
