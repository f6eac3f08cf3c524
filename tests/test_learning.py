"""`learn`: budgets, targets, callbacks, and envs that are not what they seem."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import fingerprint, play, small, train

import neuroevo
from gym_polebalance.env import DoublePoleEnv
from neuroevo import Checkpoint, ProgressLog, UsageError
from neuroevo.agents.budget import Budget


def test_a_budget_in_another_unit_or_after_a_lower_total_counts_from_now():
    agent = small("hill", "Steer-v0").learn(evaluations=30)
    before = agent.num_timesteps
    assert agent.learn(1000).num_timesteps >= before + 1000
    assert agent.learn_until(Budget("timesteps", 10)).learn(1000).num_timesteps >= before + 2000


def test_a_run_toward_a_target_resumes_exactly_from_any_generation():
    moments = []
    whole = small("hill", "Steer-v0", episodes=1)
    whole.learn(10**6, lambda agent: moments.append(copy.deepcopy(agent)), target_return=15.3)
    assert whole.stopped_by == "target"
    assert sum(agent.status.fitness >= 15.3 for agent in moments) > 1  # Some scores were only lucky.
    for agent in moments[-12:]:
        assert fingerprint(agent.learn(10**6, target_return=15.3)) == fingerprint(whole)


@pytest.mark.parametrize("callback", [Checkpoint, ProgressLog])
def test_running_a_script_again_does_not_destroy_its_training(callback, tmp_path):
    path = tmp_path / "file"
    agent = small("hill", "Steer-v0").learn(500, callback(path)).learn(500, callback(path))
    before = path.read_bytes()
    with pytest.raises(UsageError, match="overwrite=True"):
        small("hill", "Steer-v0").learn(100, callback(path))
    assert path.read_bytes() == before
    small("hill", "Steer-v0").learn(100, callback(path, overwrite=True))
    assert path.read_bytes() != before
    with pytest.raises(UsageError, match="cannot be called"):
        agent.learn(100, object())


def test_a_function_that_returns_the_same_env_counts_as_an_instance():
    env, agent = gym.make("CartPole-v1"), train(small("es", "CartPole-v1"), 1)

    class Batched:
        predicts_batches, predict = True, agent.policy.predict

    assert neuroevo.evaluate(Batched(), lambda: env, 4).tolist() == [play(agent, env, seed) for seed in range(4)]


def test_an_attribute_changed_between_calls_changes_the_champions_fitness():
    env = gym.make("Steer-v0", noise=0)
    agent = train(small("hill", env, normalise=False), 10)
    env.unwrapped.gain = -1
    assert train(agent, 1).status.fitness == play(agent, env, 0) < 0


def test_a_subclass_of_a_deterministic_env_may_be_noisy():
    class Noisy(DoublePoleEnv):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + self.np_random.normal(), *rest

    assert [neuroevo.HillClimber(kind()).settings["episodes"] for kind in (DoublePoleEnv, Noisy)] == [1, 5]


def test_truncation_does_not_pass_a_success_test():
    class Impatient(gym.Wrapper):
        def step(self, action):
            return *super().step(action)[:3], True, {}

    env = Impatient(gym.make("DoublePole-damping-v0"))
    assert [verdict.passes for verdict in neuroevo.run_success_tests(small("hill", env))] == [0, 0]


def test_a_limit_that_an_instance_cannot_honour_is_refused():
    with pytest.raises(UsageError, match="already ends after 500 steps"):
        neuroevo.ES(gym.make("CartPole-v1"), max_episode_steps=2000)


def test_predict_refuses_a_wrong_or_non_finite_observation():
    agent = small("hill", "Steer-v0")
    for observation, message in [([1, 2, 3], r"it has shape \(3,\)"), (np.array([0, np.nan]), "NaN")]:
        with pytest.raises(UsageError, match=message):
            agent.predict(observation)
