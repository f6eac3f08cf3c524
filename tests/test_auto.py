"""Each decision that `auto` makes, and the rules of ARS and of separable CMA-ES."""

import math

import gymnasium as gym
import numpy as np
import pytest
import scipy.stats
from gymnasium import spaces
from scripted_search import ScriptedSearch
from toy_envs import AnySpaces, fingerprint, train

import neuroevo
from neuroevo import UsageError
from neuroevo.algorithms.ars import ARS
from neuroevo.algorithms.auto import Auto, is_stuck
from neuroevo.algorithms.auto_round import rank_correlation
from neuroevo.algorithms.cmaes import Distribution, constants


class Ledge(gym.Env):
    """Standing still earns 20. Any step forward earns more than a step of standing, but ends the episode."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.steps, push = self.steps + 1, float(action[0])
        return np.ones(1, np.float32), 1 + 30 * max(push, 0) ** 2, push > 0, self.steps == 20, {}


def test_autos_first_start_gets_past_standing_still_and_logs_the_envs_own_return():
    agent = train(neuroevo.Auto(Ledge, seed=0, compile=False, patience=99), 8)
    assert agent.state.start.alive_bonus == 0.99
    assert agent.status.fitness == neuroevo.evaluate(agent, episodes=1)[0] > 30


@pytest.mark.parametrize(("alive_bonus", "score"), [(0, 20), (1, pytest.approx(31, abs=0.5))])
def test_ars_gets_past_standing_still_only_without_the_alive_bonus(alive_bonus, score):
    agent = neuroevo.ARS(Ledge, seed=0, compile=False, alive_bonus=alive_bonus, sigma=0.1, learning_rate=0.2)
    assert train(agent, 25).status.fitness == score


@pytest.mark.parametrize(("noise", "fewest", "most"), [(0.0, 1, 1), (100.0, 3, 32)])
def test_auto_plays_more_episodes_only_where_noise_hides_the_ranking(noise, fewest, most):
    rng = np.random.default_rng(0)
    search = ScriptedSearch(lambda weights: math.sin(weights[0]) + noise * rng.normal(), deterministic=False)
    assert fewest <= search.run(Auto(round_generations=1, patience=99), 25).start.episodes <= most


def test_a_start_is_stuck_when_its_last_rounds_add_under_a_fiftieth():
    def stuck(*scores, leads=False):
        return is_stuck(np.array(scores, float), 2, leads)

    assert not stuck(0, 0, 0)
    assert stuck(0, 0, 0, 0)
    assert stuck(-500, -400, -399, -450)
    assert not stuck(-500, -400, -397, -450)
    late_gain = (0, 1, 2, 3, 3, 3)
    assert (stuck(*late_gain), stuck(*late_gain, leads=True)) == (True, False)


def test_auto_climbs_its_ladder_and_doubles_the_candidates_on_the_next_lap():
    search = ScriptedSearch()
    search.run(Auto(round_generations=1, patience=1), 10)
    shapes = [weights.shape for weights in search.evaluated if len(weights) > 1]
    assert shapes[::2] == [(16, 3), (16, 3), (32, 33), (64, 337), (32, 3)]


def test_auto_adds_a_hidden_layer_where_a_linear_policy_is_not_enough():
    inputs, targets = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]), np.array([[-1], [1], [1], [-1]])
    task = neuroevo.FitnessFunction(lambda network: -np.abs(network(inputs) - targets).sum(), inputs=2, outputs=1)
    agent = neuroevo.Auto(task, seed=0).learn(evaluations=20_000, target_return=-0.1)
    assert agent.stopped_by == "target"
    assert agent.champion.network.layout.hidden


def test_auto_resumes_exactly_in_every_start_and_keeps_the_champions_own_scaling(tmp_path):
    settings = {"seed": 0, "patience": 1, "round_generations": 1, "compile": False}
    agent, unbroken = (neuroevo.Auto("Steer-v0", **settings) for _ in range(2))
    scalings = {}
    while agent.state.start.number < 5:
        agent.save(tmp_path / "agent.npz")
        agent = train(neuroevo.load(tmp_path / "agent.npz"), 1)
        scale = agent.policy.scaling.scale.tolist()
        assert scalings.setdefault(agent.champion.network.weights.tobytes(), scale) == scale
    assert 1 < len(scalings) < agent.status.generation
    assert fingerprint(agent) == fingerprint(train(unbroken, agent.status.generation))


def test_auto_keeps_to_linear_policies_where_nothing_larger_fits():
    search = ScriptedSearch(inputs=140_000)
    assert Auto()._method(2, search).hidden == 0


def test_auto_takes_an_envs_conventions_but_for_episodes():
    assert neuroevo.Auto("SimpleRace-standard-v0").settings == neuroevo.Auto("Steer-v0").settings
    assert neuroevo.Auto("SimpleRace-standard-v0", episodes=7).state.start.episodes == 7
    assert neuroevo.Auto("DoublePole-damping-v0").champion.network.layout.remembers


def test_rank_correlation_is_scipys():
    one, other = np.random.default_rng(0).integers(5, size=(2, 16)).astype(float)
    assert rank_correlation(one, other) == pytest.approx(scipy.stats.spearmanr(one, other).statistic)
    assert rank_correlation(one, 0 * other) == 0


def test_ars_steps_along_its_top_directions_in_units_of_their_deviation():
    scores = iter([1, 9, 4, 5, 7, 3, 0])  # The first and last pairs are the top two. 1, 9, 7 and 3 have variance 10.
    search = ScriptedSearch(lambda weights: next(scores))
    state = search.run(ARS(pairs=3, top=2, sigma=0.5, learning_rate=0.1))
    plus, minus = search.evaluated[0][0::2], search.evaluated[0][1::2]
    assert (plus == -minus).all()
    assert state.centre.weights == pytest.approx(0.1 / (2 * math.sqrt(10)) * (-8 * plus[0] + 4 * plus[2]) / 0.5, 1e-5)
    with pytest.raises(UsageError, match="top=9 is more than pairs=8"):
        neuroevo.ARS("Steer-v0", top=9)


def test_separable_cmaes_learns_the_scale_of_each_weight_sooner_than_the_full_form():
    n, scales = 30, np.logspace(0, 2, 30)

    def after_300_generations(separable):
        rng, now = np.random.default_rng(0), Distribution.around(np.ones(n), 1.0, separable)
        for _ in range(300):
            z = rng.standard_normal((14, n))
            z = z[np.square(scales * (now.mean + now.sigma * now.steps(z))).sum(axis=1).argsort()]
            now = now.updated(z, now.steps(z))
        return now

    separable, full = after_300_generations(True), after_300_generations(False)
    assert np.corrcoef(np.log(separable.D), -np.log(scales))[0, 1] > 0.95
    assert np.abs(separable.mean).max() < 1e-3 < np.abs(full.mean).max()
    assert constants(n, 14, True).c_mu == pytest.approx(32 / 3 * constants(n, 14).c_mu)


def test_cmaes_is_separable_above_its_size_limit_and_resumes_exactly(tmp_path):
    env = AnySpaces(spaces.Discrete(500), spaces.Discrete(6))
    agent = train(neuroevo.CMAES(env, seed=0, compile=False), 1)
    assert agent.state.distribution.C.shape == (501 * 8 + 9 * 6,)
    agent.save(tmp_path / "agent.npz")
    assert fingerprint(train(neuroevo.load(tmp_path / "agent.npz", env=env), 1)) == fingerprint(train(agent, 1))
    with pytest.raises(UsageError, match="takes at most 2,000"):
        neuroevo.CMAES(env, separable=False)
