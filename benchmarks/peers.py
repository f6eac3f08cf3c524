"""Times one peer: `python peers.py NAME [ARGUMENT ...]` prints its rate. See peers.txt."""

import logging
import random
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from timing import Work, rate, vector_stepping


def native_vector(count: str) -> Work:
    env = gym.make_vec("CartPole-v1", int(count), vectorization_mode="vector_entry_point")
    return vector_stepping(env, int(count), env.single_action_space)


def envpool(count: str) -> Work:
    import envpool

    env = envpool.make_gymnasium("CartPole-v1", num_envs=int(count), num_threads=1)
    return vector_stepping(env, int(count), gym.spaces.Discrete(2))


def ars(env_id: str) -> Work:
    from sb3_contrib import ARS

    model = ARS("LinearPolicy", env_id, seed=0, device="cpu")
    return lambda: model.learn(20_000).num_timesteps


def evotorch(env_id: str) -> Work:
    """On Gymnasium's native vector env where there is one, which is EvoTorch's fastest way."""
    from evotorch.algorithms import PGPE
    from evotorch.neuroevolution import VecGymNE

    logging.disable(logging.INFO)
    problem = VecGymNE(env_id, "Linear(obs_length, act_length)", observation_normalization=True)
    search = PGPE(problem, popsize=100, radius_init=0.5, center_learning_rate=0.1, stdev_learning_rate=0.1)

    def work() -> float:
        before = problem.interaction_count
        while problem.interaction_count < before + 100_000:
            search.step()
        return problem.interaction_count - before  # type: ignore[no-any-return]

    return work


_NEAT_CONFIG = """
[NEAT]
fitness_criterion = max
fitness_threshold = 2
no_fitness_termination = True
pop_size = 1000
reset_on_extinction = True
[DefaultGenome]
num_inputs = 3
num_hidden = 0
num_outputs = 1
feed_forward = False
initial_connection = full_direct
compatibility_disjoint_coefficient = 1
compatibility_weight_coefficient = 3
conn_add_prob = 0.3
conn_delete_prob = 0
node_add_prob = 0.01
node_delete_prob = 0
enabled_default = True
enabled_mutate_rate = 0
activation_default = sigmoid
activation_options = sigmoid
activation_mutate_rate = 0
aggregation_default = sum
aggregation_options = sum
aggregation_mutate_rate = 0
{attributes}
[DefaultSpeciesSet]
compatibility_threshold = 4
[DefaultStagnation]
species_fitness_func = max
max_stagnation = 15
species_elitism = 1
[DefaultReproduction]
elitism = 1
survival_threshold = 0.4
min_species_size = 1
"""


def neat_python() -> Work:
    """Generations of 1,000 with the pole's settings, on random fitness: no network is built or run."""
    import neat

    fields = ("init_mean", "init_stdev", "mutate_rate", "replace_rate", "mutate_power", "min_value", "max_value")
    values = {
        "weight": (0, 0.6, 0.72, 0.08, 1, -30, 30),
        "bias": (0, 0, 0, 0, 0, 0, 0),
        "response": (1, 0, 0, 0, 0, 1, 1),
    }
    lines = (
        f"{name}_{field} = {value}" for name, each in values.items() for field, value in zip(fields, each, strict=True)
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config").write_text(_NEAT_CONFIG.format(attributes="\n".join(lines)))
        kinds = (neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation)
        config = neat.Config(*kinds, str(Path(folder, "config")))

    def score(genomes: Any, _: Any) -> None:
        for _, genome in genomes:
            genome.fitness = random.random()

    def work() -> float:
        random.seed(0)
        neat.Population(config).run(score, 20)
        return 20

    return work


def cmaes_library() -> Work:
    """Generations for the pole's four weights, on random fitness."""
    from cmaes import CMA

    def work() -> float:
        for seed in range(10):
            search = CMA(np.zeros(4), 1.5, seed=seed)
            for _ in range(50):
                search.tell([(search.ask(), random.random()) for _ in range(search.population_size)])
        return 500

    return work


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    timed = globals()[sys.argv[1]](*sys.argv[2:])
    deadline, rates = time.monotonic() + 1.5, [rate(timed)]
    while len(rates) < 2 or time.monotonic() < deadline:
        rates.append(rate(timed))
    print(max(rates))
