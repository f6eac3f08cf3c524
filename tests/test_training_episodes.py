"""Which episodes training plays, and what it learns from their observations, seen from the env's side."""

import math
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import train

import neuroevo
from neuroevo import Champion, Network, Population, Search


class OneStep(gym.Env):
    """Episodes of one step, with a noisy reward. It notes the seed of each that is played."""

    observation_space, action_space = spaces.Box(-100, 100, (1,)), spaces.Box(-1, 1, (1,))

    def __init__(self, seeds, centre):
        self.note, self.centre = seeds.append, centre

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.last_seed, self.observation = seed, np.float32([self.centre() + self.np_random.normal()])
        return self.observation.copy(), {}

    def step(self, action):
        self.note(self.last_seed)
        return self.observation.copy(), self.np_random.normal(), True, False, {}


@dataclass(frozen=True)
class State:
    champion: Champion


def probe(generation, centre=lambda: 0, **settings):
    """An agent whose generation is `generation(search, network)`, and the seeds that the last one played."""
    seeds, last_played = [], []

    @dataclass(frozen=True, kw_only=True)
    class Probing(neuroevo.Algorithm):
        def start(self, search: Search) -> State:
            return State(Champion(Network(search.layout(0), np.float32([1, 0])), 0.0))

        def advance(self, state, search):
            seeds.clear()
            generation(search, state.champion.network)
            last_played[:] = seeds
            return state

    class Probe(neuroevo.Agent):
        name, algorithm_class = "probe", Probing

    return Probe(OneStep(seeds, centre), seed=0, threads=1, **settings), last_played


def evaluating(count, **options):
    return lambda search, network: search.evaluate(
        Population(network.layout, np.tile(network.weights, (count, 1))), **options
    )


def plays_of_each(seeds):
    return np.unique(seeds, return_counts=True)[1].tolist()


def test_candidates_share_episodes_that_no_earlier_generation_played():
    agent, played = probe(evaluating(4), episodes=3)
    seen = set()
    for _ in range(5):
        train(agent, 1)
        assert plays_of_each(played) == [4, 4, 4]
        seen |= set(played)
    assert len(seen) == 15


def test_each_pair_has_episodes_of_its_own():
    agent, played = probe(evaluating(4, in_pairs=True), episodes=3)
    train(agent, 1)
    first = set(played)
    assert plays_of_each(played) == [2] * 6
    train(agent, 1)
    assert not first & set(played)


@pytest.mark.parametrize(("episodes", "rematch_episodes", "expected"), [(2, 7, 7), (9, 7, 9)])
def test_a_rematch_has_at_least_rematch_episodes(episodes, rematch_episodes, expected):
    def defending(search, network):
        search.defend(Champion(network, 0.0), Champion(Network(network.layout, -network.weights), 1.0))

    agent, played = probe(defending, episodes=episodes, rematch_episodes=rematch_episodes)
    train(agent, 1)
    assert plays_of_each(played) == [2] * expected


def test_normalisation_remembers_the_observations_of_all_generations():
    def moving(search, network):
        centres.append(0 if search.generation < 2 else 40)
        evaluating(1)(search, network)

    centres = [0]
    agent, _ = probe(moving, lambda: centres[-1], episodes=20)
    train(agent, 5)
    # The fifth generation is scaled by the first four: a mean of 20, and a deviation of about 20.
    actions = agent.predict(np.float32([[0], [20], [40]]))[0]
    assert actions[:, 0] == pytest.approx([math.tanh(-1), 0, math.tanh(1)], abs=0.03)
