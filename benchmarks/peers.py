"""Times one peer: `python peers.py NAME [ARGUMENT ...]` prints its rate. See peers.txt."""

import itertools
import logging
import os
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


def gymnax_evosax(env_id: str, population: str = "64") -> Work:
    """Whole generations of OpenAI's ES on a 16-16 network, in one XLA program on one core.

    In its favour, it does not normalise, and steps that come after an episode's end count as work.
    """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    import gymnax
    import jax
    import optax
    from evosax.algorithms import Open_ES
    from jax import numpy as jnp

    env, settings = gymnax.make(env_id)
    key, count, steps = jax.random.key(0), int(population), settings.max_steps_in_episode
    is_discrete = hasattr(env.action_space(settings), "n")
    sizes = (env.reset(key, settings)[0].size, 16, 16, env.num_actions)
    network = [(jnp.zeros(shape), jnp.zeros(shape[1])) for shape in itertools.pairwise(sizes)]
    search = Open_ES(count, network, optimizer=optax.adam(0.05), std_schedule=optax.constant_schedule(0.2))

    def episode(layers: Any, key: Any) -> Any:
        def step(carry: Any, key: Any) -> Any:
            values, state, total, live = carry
            for index, (weights, biases) in enumerate(layers):
                values = (jax.nn.relu(values) if index else values) @ weights + biases
            action = values.argmax() if is_discrete else 2 * jnp.tanh(values)
            observation, state, reward, ended, _ = env.step_env(key, state, action, settings)
            return (observation, state, total + live * jnp.squeeze(reward), live & ~ended), None

        return jax.lax.scan(step, (*env.reset(key, settings), 0.0, True), jax.random.split(key, steps))[0][2]

    @jax.jit
    def generation(state: Any, key: Any) -> Any:
        ask, play, tell = jax.random.split(key, 3)
        candidates, state = search.ask(ask, state, search.default_params)
        returns = jax.vmap(episode)(candidates, jax.random.split(play, count))
        return search.tell(tell, candidates, -returns, state, search.default_params)[0]

    def work() -> float:
        state = search.init(key, network, search.default_params)
        for each in jax.random.split(key, 20):
            state = generation(state, each)
        jax.block_until_ready(state)
        return 20 * count * steps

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
