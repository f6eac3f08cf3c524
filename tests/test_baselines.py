"""Stable-Baselines3's agents behind our interface."""

import json

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from toy_envs import AnySpaces, Recorded, globals_now, play, quick

import neuroevo
from neuroevo import UsageError
from neuroevo.baselines.lanes import lanes_for
from neuroevo.baselines.policy import torch_threads
from neuroevo.baselines.vec_env import TrainingVecEnv
from neuroevo.catalogue import BASELINES
from neuroevo.networks.interface import Interface
from neuroevo.tasks.task import EnvTask


@pytest.mark.parametrize("name", [name for name in BASELINES if name != "maskableppo"])  # See test_masks.py.
def test_it_repeats_saves_and_acts_with_its_normalisation(name, tmp_path):
    id, before = "CartPole-v1" if name == "dqn" else "Steer-v0", globals_now()
    agent, again = (quick(name, id, normalise=True).learn(500) for _ in range(2))
    agent.save(tmp_path / "agent.npz")
    loaded = neuroevo.load(tmp_path / "agent.npz")
    returns = neuroevo.evaluate(agent, episodes=20)
    assert globals_now() == before
    assert (
        returns.tolist()
        == neuroevo.evaluate(again, episodes=20).tolist()
        == neuroevo.evaluate(loaded, episodes=20).tolist()
    )
    assert returns[:3] == pytest.approx([play(loaded, gym.make(id), seed) for seed in range(3)], rel=1e-4)

    observation = gym.make(id).reset(seed=0)[0]
    normalised = agent.model.get_vec_normalize_env().normalize_obs(observation)
    assert not np.allclose(normalised, observation)
    assert loaded.predict(observation)[0] == pytest.approx(agent.model.predict(normalised, deterministic=True)[0])
    with pytest.raises(UsageError, match="cannot resume"):
        loaded.learn(100)


def test_runs_share_no_episodes_and_count_their_steps():
    seen = []
    for name, seed in [("ppo", 0), ("ppo", 1), ("a2c", 0)]:
        envs = []
        agent = quick(name, lambda envs=envs: envs.append(Recorded(gym.make("Steer-v0"))) or envs[-1], seed).learn(500)
        assert agent.num_timesteps == sum(env.steps for env in envs)
        seen += [seed for env in envs for seed in env.seeds if seed is not None]
    assert len(set(seen)) == len(seen) == 3 * 8
    assert min(seen) >= 2**31


@pytest.mark.parametrize(
    "env",
    [
        lambda: gym.make("DoublePole-markov-v0", random_start=True, max_episode_steps=12),
        lambda: gym.make("CartPole-v1", max_episode_steps=15),
    ],
)
@pytest.mark.parametrize("compile", [True, False])
def test_the_adapter_steps_as_sb3s_own_vec_env(env, compile):
    task, seeds = EnvTask(env), iter(range(5, 9))
    task.seed_range()
    interface = Interface(*task.spaces())
    ours = TrainingVecEnv(lanes_for(task, interface, 4, compile), task.name, interface, seeds.__next__)
    theirs, endings = DummyVecEnv([env] * 4), set()
    theirs.seed(5)
    theirs.action_space.seed(0)
    assert np.array_equal(ours.reset(), theirs.reset())
    for _ in range(80):
        actions = np.array([theirs.action_space.sample() for _ in range(4)])
        (*one, our_infos), (*other, their_infos) = ours.step(actions), theirs.step(actions)
        assert all(map(np.array_equal, one, other, strict=True))
        for lane in np.flatnonzero(one[2]):
            for key in ("terminal_observation", "TimeLimit.truncated"):
                assert np.array_equal(our_infos[lane][key], their_infos[lane][key])
            endings.add(our_infos[lane]["TimeLimit.truncated"])
    assert endings == {False, True}


@pytest.mark.parametrize(
    "acted",
    [spaces.Discrete(3, start=4), spaces.MultiDiscrete([2, 3]), spaces.MultiBinary(2), spaces.Box(2, 5, (2, 2))],
)
def test_other_spaces(acted):
    observed = spaces.Dict(a=spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 255, (2, 2), np.uint8)]))
    env = AnySpaces(observed, acted)
    assert quick("ppo", env).learn(200).predict(env.reset(seed=0)[0])[0] in acted


def test_dqn_explores_by_its_share_of_a_budget_in_seconds():
    assert quick("dqn", "CartPole-v1").learn(seconds=0.2).model.exploration_rate == 0.04


def test_ppo_learns_through_the_command_line(cli):
    assert (
        cli("train Steer-v0 --agent ppo --timesteps 8000 --set n_steps=64 --set learning_rate=3e-3 --out run")[0] == 0
    )
    assert json.loads(cli("evaluate run --episodes 50 --json")[1])["mean"] > 14
    assert "only evolved agents" in cli("export run policy.py")[2]


@torch_threads(1)
def test_evaluate_takes_a_raw_sb3_model_and_applies_its_vec_normalize():
    lanes = VecNormalize(DummyVecEnv([lambda: gym.make("Steer-v0", noise=0)]), norm_reward=False)
    model = sb3.A2C("MlpPolicy", lanes, seed=0).learn(200)
    lanes.training = False
    expected, _ = evaluate_policy(model, lanes, 1, warn=False)
    assert neuroevo.evaluate(model, gym.make("Steer-v0", noise=0), 2) == pytest.approx([expected] * 2, rel=1e-5)
    verdicts = neuroevo.run_success_tests(
        sb3.PPO("MlpPolicy", gym.make("DoublePole-markov-v0"), seed=0), "DoublePole-markov-v0"
    )
    assert [(each.starts, each.passed) for each in verdicts] == [(1, False), (625, False)]


def weights(agent):
    return np.concatenate([array.ravel() for array in agent.policy.parameters.weights.values()])


def test_annealing_spans_each_call_however_short():
    agent, rates = quick("ppo", "Steer-v0", anneal=True, learning_rate=1.0), []
    for rollouts in (1, 1, 20):
        agent.learn(256 * rollouts, lambda agent: rates.append(agent.model.policy.optimizer.param_groups[0]["lr"]))
    assert rates == pytest.approx([0.9, 0.9, *np.linspace(0.95, 0, 20)])


def test_a_callbacks_random_numbers_do_not_change_the_run():
    undisturbed = weights(quick("ppo", "Steer-v0", n_epochs=2).learn(768))
    disturbed = quick("ppo", "Steer-v0", n_epochs=2).learn(768, lambda _: torch.rand(3))
    assert np.array_equal(weights(disturbed), undisturbed)


def test_scoring_from_a_callback_does_not_leak_into_training():
    env = Recorded(gym.make("Steer-v0"))

    def score(agent):
        training = env.seeds.copy()
        neuroevo.evaluate(agent, env, episodes=2)
        env.seeds = training

    quick("ppo", env).learn(768, score)
    seeds = env.seeds - {None}  # Automatic resets take none.
    assert len(seeds) == 3
    assert min(seeds) >= 2**31


def test_a_changed_attribute_reaches_the_vector_env():
    def run(increase):
        env = gym.make("DoublePole-markov-v0")
        agent = quick("ppo", env, n_envs=8, batch_size=256).learn(256)
        env.unwrapped.pole_increase = increase
        return weights(agent.learn(256))

    assert not np.array_equal(run(0), run(3))


def test_the_private_parts_of_sb3_that_we_lean_on_are_there():
    model, calls = sb3.A2C("MlpPolicy", gym.make("Steer-v0"), seed=0), []
    assert {"_last_obs", "_last_episode_starts", "_last_original_obs", "_current_progress_remaining"} < set(vars(model))
    model._last_obs, model._last_episode_starts = model.env.reset() + 7, np.ones(1, bool)
    model._update_current_progress_remaining = lambda *arguments: calls.append(arguments)
    model._current_progress_remaining, model.lr_schedule = 0.25, lambda remaining: remaining
    model.learn(5, reset_num_timesteps=False)
    assert (calls, model.policy.optimizer.param_groups[0]["lr"]) == ([(5, 5)], 0.25)
    assert model.rollout_buffer.observations.flat[1] == 57  # It went on from our observation.
