"""RL Zoo's values reach Stable-Baselines3. The figures here are copied from Zoo's own files."""

import fnmatch

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import RecordEpisodeStatistics, RescaleObservation
from toy_envs import quick

import neuroevo
from neuroevo import UsageError
from neuroevo.agents.presets import presets_of
from neuroevo.catalogue import BASELINES


def make(name, env, **settings):
    return neuroevo.agent_class(name)(env, seed=0, compile=False, **settings)


@pytest.mark.parametrize("name", BASELINES)
def test_each_preset_is_valid_and_no_env_has_two(name):
    agent = neuroevo.agent_class(name)
    presets = presets_of(agent)
    for preset in presets:
        agent.checked_settings(preset.settings)
        assert all(fnmatch.filter(gym.registry, glob) for glob in preset.globs)
    assert max(sum(preset.is_for(id) for preset in presets) for id in gym.registry) == 1


def test_ppo_on_cartpole_lowers_its_learning_rate_and_clip_range_over_the_budget():
    agent, seen = make("ppo", "CartPole-v1", n_epochs=1), []
    model, env = agent.model, agent.model.get_vec_normalize_env()
    assert (model.n_envs, model.n_steps, model.batch_size, model.gae_lambda, model.gamma) == (8, 32, 256, 0.8, 0.98)
    assert (env.norm_obs, env.norm_reward) == (False, False)

    def note(agent):
        seen.append((model.policy.optimizer.param_groups[0]["lr"], model.clip_range(0)))
        return len(seen) < 2

    agent.learn(20 * 256, note)
    assert np.array(seen) == pytest.approx(np.outer([0.95, 0.9], [0.001, 0.2]))


def test_noise_has_zoos_size_in_the_envs_own_units():
    model = make("a2c", "Pendulum-v1").model
    assert (model.use_sde, model.policy.ortho_init) == (True, False)
    assert 2 * model.policy.log_std.exp().mean().item() == pytest.approx(np.exp(-2), rel=1e-3)


@pytest.mark.filterwarnings("error")
def test_a_batch_larger_than_the_rollout_is_the_rollout():
    assert make("ppo", "MountainCarContinuous-v0").model.batch_size == 8


def test_a_wrapper_that_changes_the_spaces_loses_the_preset():
    assert not make("ppo", RecordEpisodeStatistics(gym.make("Pendulum-v1"))).settings["normalise"]
    assert make("ppo", RescaleObservation(gym.make("Pendulum-v1"), np.float32(0), np.float32(900))).settings[
        "normalise"
    ]


def test_state_dependent_noise_needs_continuous_actions(monkeypatch):
    with pytest.raises(UsageError, match="use_sde needs continuous actions"):
        make("a2c", "CartPole-v1", use_sde=True)
    monkeypatch.setattr("neuroevo.agents.learner.preset_for", lambda *_: {"use_sde": True})
    assert not make("a2c", "CartPole-v1").model.use_sde


@pytest.mark.parametrize("name", ["ppo", "recurrentppo", "sac"])
def test_a_policy_with_state_dependent_noise_saves_and_acts_alike(name, tmp_path):
    agent = quick(name, "Steer-v0", use_sde=True, log_std_init=-1, normalise=False).learn(256)
    agent.save(tmp_path / "agent.npz")
    loaded, observation = neuroevo.load(tmp_path / "agent.npz"), gym.make("Steer-v0").reset(seed=0)[0]
    assert loaded.predict(observation)[0] == pytest.approx(agent.model.predict(observation, deterministic=True)[0])
    with torch.random.fork_rng():
        torch.manual_seed(0)
        assert len({loaded.predict(observation, deterministic=False)[0].tobytes() for _ in range(5)}) > 2
