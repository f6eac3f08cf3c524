"""Sections of speed.py: the race, the pole, and the algorithms alone."""

from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from measuring import POLE, RACE, SEED, Row, best_rates, in_y, peer, training
from timing import Work, stepping, vector_stepping, yardstick

import neuroevo
from neuroevo.algorithms.search import Champion, Search
from neuroevo.evaluation.choice import evaluator_for
from neuroevo.evaluation.episodes import Episodes
from neuroevo.tasks.making import announced_ids

CLIMBERS = ("hill", "simultaneous", "memetic", "constrained", "inverse")


def race(_: str | None) -> Iterator[Row]:
    for name in CLIMBERS:
        yield in_y(f"`{name}` training on the extended race", training(name, RACE), "800 Y")
    yield in_y("`es`, the paper's 6 hidden neurons", training("es", RACE, hidden=6), "500 Y")
    yield in_y("`es`, 32-32 hidden neurons", training("es", RACE, hidden=(32, 32)), "100 Y")
    for name in ("nde", "neat", "esp", "cmaes"):
        yield in_y(f"`{name}` training on the extended race", training(name, RACE), "150 Y")


def pole(_: str | None) -> Iterator[Row]:
    solved = neuroevo.NDE(POLE, seed=SEED).learn(evaluations=10**6)
    network, evaluator = solved.champion.network, evaluator_for(solved.task, solved.interface, 1)
    noise = np.random.default_rng(0).normal(1, 0.001, (1000, network.layout.size))
    population = neuroevo.Population(network.layout, np.float32(network.weights * noise))
    yield in_y(
        "Evaluating 1,000 balancing networks", lambda: evaluator.play(population, None, Episodes(0, 1)).steps, "200 Y"
    )

    for name in ("nde", "neat", "esp", "cmaes"):
        runs = [neuroevo.AGENTS[name](POLE, seed=SEED + run, threads=1).learn(evaluations=100_000) for run in range(8)]
        ours = sum(run.num_timesteps for run in runs) / sum(run.status.seconds for run in runs)
        [y] = best_rates(yardstick())
        yield (f"`{name}`, whole runs on the pole", f"{ours / y:.0f} Y ({ours / 1e6:.3g}M steps/s)", "25 Y")


class _RandomFitness(Search):
    """Lets an algorithm run with no evaluation."""

    inputs, outputs, bias, generation, deterministic = 3, 1, False, 0, True

    def __init__(self) -> None:
        self.rng = np.random.default_rng(SEED)

    def evaluate(self, *populations: Any, in_pairs: bool = False) -> Any:
        return self.rng.random(sum(map(len, populations)))

    def rescore(self, population: Any, known: Any, *, fresh: bool = False) -> Any:
        return known

    def defend(self, champion: Champion, challenger: Champion) -> Champion:
        return challenger


def generations(name: str, count: int, starts: int) -> Work:
    algorithm = neuroevo.AGENTS[name](POLE).algorithm

    def work() -> float:
        for _ in range(starts):
            state = algorithm.start(search := _RandomFitness())
            for _ in range(count):
                state = algorithm.advance(state, search)
        return starts * count

    return work


def algorithms(python: str | None) -> Iterator[Row]:
    for name, rival, target, work in (
        ("neat", "neat_python", "10×", generations("neat", 20, starts=1)),
        ("cmaes", "cmaes_library", "", generations("cmaes", 50, starts=10)),  # As many as the library is timed for.
    ):
        [ours], theirs = best_rates(work), peer(python, rival)
        what = f"A `{name}` generation without evaluation, against {rival.replace('_', '-')}"
        yield (what, f"{ours / theirs:.1f}× ({1e3 / ours:.2g} ms against {float(f'{1e3 / theirs:.3g}'):,g} ms)", target)


def envs(python: str | None) -> Iterator[Row]:
    for id in announced_ids():
        env = gym.make(id)
        action = np.full(env.action_space.shape or (), 0.5, np.float32)
        yield in_y(f"`env.step`, {id}", stepping(env, [action, -action]), "2 Y")
    for count, target in ((16, "2×"), (256, "2×"), (4096, "1×")):
        theirs = max(peer(python, "native_vector", count), peer(python, "envpool", count))
        lanes = [gym.make_vec(id, count) for id in announced_ids()]
        ratios = (
            np.array(best_rates(*(vector_stepping(each, count, each.single_action_space) for each in lanes))) / theirs
        )
        what = f"`VectorEnv.step` of {count:,}, against the faster of Gymnasium's and EnvPool's CartPole"
        yield what, f"{ratios.min():.1f}× to {ratios.max():.1f}× over the six ids", target
