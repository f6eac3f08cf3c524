"""Targets, champions, seeds, settings and presets."""

import json
import math
import pickle
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from toy_envs import Recorded, Sign, fingerprint, quick, small, train

import neuroevo
from neuroevo import Champion, Network, UsageError
from neuroevo.agents.target import Evidence
from neuroevo.evaluation.episodes import Results
from neuroevo.evaluation.plain import PlainEvaluator


def sampler(draw):
    return lambda count: Results(draw(count)[None], None, None, count)


def test_a_look_gives_students_bound_at_its_share_of_the_risk():
    returns = np.random.default_rng(0).normal(5, 1, 37)  # 37 = ⌈ln(1 / 0.025) / 0.1⌉.
    left = list(returns)
    evidence = Evidence().after_look(4, sampler(lambda count: np.array([left.pop() for _ in range(count)])), 10**6)
    assert (evidence.looks, evidence.timesteps) == (1, 37)
    assert evidence.bound == pytest.approx(stats.t.ppf(0.0125, 36, returns.mean(), stats.sem(returns)))


def test_the_evidence_asked_for_grows_with_the_noise_and_the_looks():
    def episodes(deviation, looks):
        rng = np.random.default_rng(3)
        evidence = Evidence(looks).after_look(0, sampler(lambda count: rng.normal(1, deviation, count)), 10**6)
        assert evidence.shows(0)
        return evidence.timesteps

    assert episodes(0, 0) == episodes(0.1, 0) < episodes(0.1, 100) == math.ceil(10 * math.log(20 * 101 * 102))
    assert episodes(4, 0) > episodes(0.1, 0)


@pytest.mark.parametrize(
    "make", [lambda seed: small("es", "Blackjack-v1", seed), lambda seed: quick("ppo", Sign, seed)]
)
def test_luck_does_not_reach_a_target(make):
    for seed in range(3):
        agent = make(seed)
        is_blackjack = agent.name == "es"  # Its best policy scores under 0, and an untrained one on Sign about 5.
        agent.learn(3000 if is_blackjack else 512, target_return=0.2 if is_blackjack else 9.5)
        assert agent.stopped_by == "budget"


def test_a_baseline_reaches_a_target_by_its_own_predictions():
    agent = quick("ppo", Sign, learning_rate=0.03, n_epochs=4).learn(50_000, target_return=8)
    assert (agent.stopped_by, neuroevo.evaluate(agent).mean() > 8) == ("target", True)


class SwingUp(gym.Env):
    observation_space, action_space = gym.spaces.Box(-8, 8, (3,)), gym.spaces.Box(-2, 2, (1,))

    def __init__(self, deterministic):
        self.deterministic = deterministic

    def observe(self):
        return np.float32([math.cos(self.angle), math.sin(self.angle), self.speed])

    def reset(self, *, seed=None, options=None):
        self.angle, self.speed, self.steps = 3.0, 0.0, 0
        return self.observe(), {}

    def step(self, action):
        self.speed = min(8, max(-8, self.speed + (15 * math.sin(self.angle) + 3 * float(action[0])) * 0.05))
        self.angle, self.steps = self.angle + self.speed * 0.05, self.steps + 1
        return self.observe(), math.cos(self.angle), self.steps >= 40, False, {}


@pytest.mark.parametrize("name", neuroevo.AGENTS)
@pytest.mark.parametrize("says_so", [True, False])
def test_new_statistics_never_make_the_champion_worse(name, says_so):
    log, agent = [], small(name, SwingUp(says_so), episodes=1, rematch_episodes=1)
    agent.learn(10**9, lambda agent: log.append(agent.status.fitness) or len(log) < 15)
    assert log == sorted(log)
    assert neuroevo.evaluate(agent, episodes=1)[0] == log[-1]


@pytest.mark.parametrize(("make", "name", "setting"), [(small, "hill", {"hidden": 2}), (quick, "ppo", {"gamma": 0.5})])
def test_settings_do_not_choose_the_episodes(make, name, setting):
    envs = [Recorded(gym.make("Steer-v0")) for _ in range(2)]
    for env, settings in zip(envs, ({}, setting), strict=True):
        train(make(name, env, **settings), 2)
    assert envs[0].seeds == envs[1].seeds


def test_an_unused_setting_changes_nothing():
    one, other = (fingerprint(train(small("hill", "Steer-v0", rematch_episodes=count), 9)) for count in (10, 11))
    assert one == other


@pytest.mark.parametrize("agent", [lambda: small("es", "Steer-v0"), lambda: quick("ppo", "Steer-v0")])
def test_settings_are_read_only(agent):
    agent = agent()
    with pytest.raises(TypeError, match="read-only"):
        agent.settings["hidden"] = 1
    with pytest.raises(TypeError, match="read-only"):
        agent.settings.update(hidden=1)
    for name in ("settings", "seed"):
        with pytest.raises(AttributeError):
            setattr(agent, name, 1)
    assert json.dumps(pickle.loads(pickle.dumps(agent.settings))) == json.dumps(dict(agent.settings))


def test_a_bad_choice_lists_the_choices():
    with pytest.raises(UsageError, match="Choose from: tanh, relu"):
        small("es", "Steer-v0", activation="gelu")


class Renamed(neuroevo.Agent):
    name, algorithm_class = "renamed", neuroevo.CMAES.algorithm_class


def test_an_envs_conventions_hold_for_any_evolved_agent():
    pole = Renamed("DoublePole-damping-v0").settings
    assert (pole["recurrent"], pole["bias"], pole["normalise"], pole["sigma"]) == (True, False, False, 1)
    assert Renamed("SimpleRace-standard-v0").settings["episodes"] == 30
    assert type("Derived", (neuroevo.CMAES,), {"name": "derived"})("DoublePole-damping-v0").settings["sigma"] == 1.5
    assert quick("ppo", "DoublePole-damping-v0").settings["normalise"]


def test_an_envs_package_ships_its_own_presets(tmp_path, monkeypatch):
    package = tmp_path / "harbour"
    package.mkdir()
    (package / "__init__.py").write_text(
        "import gymnasium, toy_envs\nclass Boat(toy_envs.Sign): ...\ngymnasium.register('Boat-v0', Boat)"
    )
    (package / "neuroevo.toml").write_text("""
[[preset]]
env = "Boat-*"
agents = ["neat"]
settings = { episodes = 3 }
[[preset]]
env = "Boat-*"
settings = { episodes = 2, hidden = 7 }
""")
    monkeypatch.syspath_prepend(tmp_path)
    hill, neat = (neuroevo.AGENTS[name]("harbour:Boat-v0").settings for name in ("hill", "neat"))
    assert (hill["episodes"], hill["hidden"], neat["episodes"]) == (2, 7, 3)


def test_an_agent_may_be_given_its_evaluator():
    class Doubling(PlainEvaluator):
        def play(self, *arguments):
            results = super().play(*arguments)
            return results._replace(returns=2 * results.returns)

    agent = small("hill", "Pay-v0", evaluator=lambda task, interface, *_: Doubling(task, interface))
    assert train(agent, 1).status.fitness == 2


def algorithm_with(annotation, value):
    @dataclass(frozen=True)
    class State:
        champion: Champion
        archive: annotation

    @dataclass(frozen=True, kw_only=True)
    class Archiving(neuroevo.Algorithm):
        def start(self, search) -> State:
            layout = search.layout(0)
            return State(Champion(Network(layout, np.zeros(layout.size, np.float32))), {})

        def advance(self, state, search):
            champion = Champion(state.champion.network, search.fitness(state.champion.network))
            return State(champion, value(champion))

    return type("Mine", (neuroevo.Agent,), {"name": "mine", "algorithm_class": Archiving})


def test_a_users_state_comes_back_from_a_file_or_is_refused_at_once(tmp_path):
    for key, annotation in [(3, dict[int, Champion]), ((1, 2), dict[tuple[int, int], Champion])]:
        kind = algorithm_with(annotation, lambda champion, key=key: {key: champion})
        train(kind("Pay-v0"), 1).save(tmp_path / "agent.npz")
        assert kind.load(tmp_path / "agent.npz").state.archive[key].fitness == 1
    for value, message in [(lambda champion: {1: champion}, "does not say"), (lambda _: {1: {2}}, "set")]:
        with pytest.raises(UsageError, match=f"could not be saved.*{message}"):
            algorithm_with(dict, value)("Pay-v0").learn(10**9)
