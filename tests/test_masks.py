"""Action masks. The envs here raise at any illegal action."""

import csv

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import neuroevo
from gym_compiled import Mirror
from neuroevo.networks.interface import Interface
from neuroevo.networks.policy import Policy

TAXI = next(id for id in gym.registry if id.startswith("Taxi-"))


class Picking(gym.Env):
    """Take three of six prizes, each at most once."""

    observation_space, action_space = spaces.Box(0, 1, (6,)), spaces.Discrete(6, start=2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.prizes, self.free, self.taken = self.np_random.random(6).astype(np.float32), np.ones(6, np.bool_), 0
        return self.prizes.copy(), self.info()

    def step(self, action):
        if not self.free[action - 2]:
            raise ValueError("illegal action")
        self.free[action - 2], self.taken = False, self.taken + 1
        return self.prizes.copy(), float(self.prizes[action - 2]), self.taken == 3, False, self.info()

    def info(self):
        return {}


class ByMethod(Picking):
    def action_masks(self):
        return self.free


class ByInfo(Picking):
    def info(self):
        return {"action_mask": self.free.astype(np.int8)}


class Switches(gym.Env):
    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, space, mask, only):
        self.action_space, self.mask, self.only = space, mask, only

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def action_masks(self):
        return self.mask

    def step(self, action):
        assert np.array_equal(action, self.only)
        return np.ones(1, np.float32), 1.0, True, False, {}


def by_hand(agent, env, seed):
    (observation, _), total, ended = env.reset(seed=seed), 0, False
    while not ended:
        observation, reward, ended, *_ = env.step(agent.predict(observation, action_masks=env.free)[0])
        total += reward
    return total


@pytest.mark.parametrize("env", [ByMethod, ByInfo])
def test_a_kernel_and_python_train_alike_and_score_as_a_loop_by_hand(env, tmp_path):
    compiled, plain = (neuroevo.CMAES(env, seed=0, hidden=0, compile=each).learn(20_000) for each in (True, False))
    assert np.array_equal(compiled.champion.network.weights, plain.champion.network.weights)
    compiled.save(tmp_path / "agent.npz")
    returns = neuroevo.evaluate(neuroevo.load(tmp_path / "agent.npz"), env, episodes=50)
    assert returns.tolist() == [by_hand(plain, env(), seed) for seed in range(50)]
    assert returns.mean() > 1.9  # Chance gets 1.5, and the best three of six uniform numbers average 15/7.


def test_masks_can_be_turned_off():
    with pytest.raises(ValueError, match="illegal action"):
        neuroevo.ES(ByMethod, seed=0, masks=False, compile=False).learn(100)


def test_taxi_is_never_fined():
    agent = neuroevo.ES(TAXI, seed=0, pairs=2, hidden=0, compile=False, rematch_episodes=1).learn(1)
    assert neuroevo.evaluate(agent, episodes=5).min() >= -200  # A step costs 1, and an illegal one may cost 10.
    unmasked = Policy(agent.policy.network, Interface(*agent.task.spaces()), agent.policy.scaling)
    assert neuroevo.evaluate(unmasked, TAXI, episodes=5).min() < -200


@pytest.mark.parametrize("name", ["es", "ppo"])
@pytest.mark.parametrize(
    ("space", "mask", "only"),
    [
        (spaces.MultiDiscrete([2, 3], start=[0, -1]), [False, True, True, False, False], [1, -1]),
        (spaces.MultiDiscrete([2, 3]), (np.int8([1, 0]), np.int8([0, 0, 1])), [0, 2]),
        (spaces.MultiBinary(3), np.array([0, 1, 1, 0, 0, 1]), [1, 0, 1]),
    ],
)
def test_several_choices_and_bits(name, space, mask, only):
    settings = {"n_envs": 1, "n_epochs": 1} if name == "ppo" else {}
    agent = neuroevo.agent_class(name)(Switches(space, mask, only), seed=0, **settings).learn(1)
    assert neuroevo.evaluate(agent, episodes=2).tolist() == [1, 1]


def test_predict_takes_the_best_legal_action_also_in_a_mirror():
    layout = neuroevo.Layout(inputs=1, hidden=(), outputs=3, bias=False)
    mirror = Mirror(observation_signs=(-1,), action_signs=(-1,), pivot=0)
    interface = Interface(spaces.Box(-1, 1, (1,)), spaces.Discrete(3, start=-1), mirror)
    policy = Policy(neuroevo.Network(layout, np.float32([1, 2, 3])), interface, None)
    observations = np.float32([[1], [1], [1], [-1], [-1], [-1]])
    masks = [[1, 1, 1], [1, 1, 0], [1, 0, 0], [1, 1, 1], [0, 1, 1], [0, 0, 1]]
    assert policy.predict(observations, action_masks=masks)[0].tolist() == [1, 0, -1, -1, 0, 1]


@pytest.mark.parametrize(
    ("mask", "message"), [(np.zeros(3), "no legal action"), (np.ones(4), "has 3 flags"), (True, "has 3 flags")]
)
def test_a_bad_mask_is_named(mask, message):
    agent = neuroevo.ES(Switches(spaces.Discrete(3), mask, 0), seed=0, compile=False)
    for use in (lambda: agent.learn(1), lambda: agent.predict(np.ones(1), action_masks=mask)):
        with pytest.raises(neuroevo.UsageError, match=message):
            use()


def test_masks_need_an_env_that_has_them():
    for name, settings in (("es", {"masks": True}), ("maskableppo", {})):
        with pytest.raises(neuroevo.UsageError, match="which CartPole-v1 lacks"):
            neuroevo.agent_class(name)("CartPole-v1", **settings)


def test_a_comparison_gives_masks_to_all(tmp_path):
    agents = ["es", {"name": "ppo", "settings": {"n_envs": 2, "n_steps": 128, "n_epochs": 1}}]
    neuroevo.compare(ByInfo, agents, seeds=1, timesteps=600, episodes=5, jobs=1, compile=False, out=tmp_path)
    with (tmp_path / "results.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["score"]) > 0 for row in csv.DictReader(file)] == [True, True]
    assert "PPO is MaskablePPO" in (tmp_path / "report.html").read_text()


def test_a_comparison_gives_masks_to_none_if_one_agent_cannot_take_them(tmp_path, caplog):
    options = {"seeds": 1, "timesteps": 600, "episodes": 1, "jobs": 1, "compile": False, "out": tmp_path}
    with pytest.raises(neuroevo.UsageError, match="maskableppo has them, and dqn cannot"):
        neuroevo.compare(ByInfo, ["maskableppo", "dqn"], **options)
    agents = [{"name": "es", "settings": {"pairs": 1, "rematch_episodes": 1, "hidden": 0}}, "a2c"]
    comparison = neuroevo.compare(TAXI, agents, **options)
    assert [run.definition.settings.get("masks") for run in comparison.runs] in ([False, None], [None, False])
    assert "because a2c cannot take them" in caplog.text
