"""`learn`: budgets, targets, callbacks, and envs that are not what they seem."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import fingerprint, play, small, train

import neuroevo
from gym_polebalance.env import DoublePoleEnv
from neuroevo import Budget, Checkpoint, ProgressLog, UsageError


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


def test_an_attribute_that_a_callback_changes_reaches_the_kernel():
    def run(wrap, change):
        env = gym.make("SimpleRace-standard-v0", opponent="none", max_episode_steps=200)

        def curriculum(agent):
            if change and agent.status.generation == 2:
                env.unwrapped.opponent = "sensible"

        return fingerprint(small("es", wrap(env), episodes=4).learn(evaluations=48, callback=curriculum))

    assert run(lambda env: env, True) == run(gym.Wrapper, True) != run(lambda env: env, False)


def test_a_curriculum_goes_on_from_a_solved_env_to_a_harder_one():
    env = gym.make("DoublePole-damping-v0")

    def lengthen(agent):
        if agent.solved:
            env.unwrapped.pole_increase = 2

    agent = neuroevo.NDE(env, seed=0).learn(evaluations=10**5, callback=lengthen)
    assert (agent.stopped_by, env.unwrapped.pole_increase) == ("solved", 2)
    assert all(verdict.passed for verdict in neuroevo.run_success_tests(agent, env))


def test_scores_from_another_env_do_not_survive_a_save(tmp_path):
    longer = gym.make("DoublePole-damping-v0", pole_increase=3)
    neuroevo.pretrained("DoublePole-damping-v0").save(tmp_path / "base.npz")
    neuroevo.load(tmp_path / "base.npz", longer).save(tmp_path / "longer.npz")
    assert neuroevo.load(tmp_path / "base.npz").learn(evaluations=1).stopped_by == "solved"
    assert neuroevo.load(tmp_path / "longer.npz").learn(evaluations=1).stopped_by == "budget"


def test_a_refused_run_leaves_the_log_whole(tmp_path):
    callbacks = [ProgressLog(tmp_path / "log.csv"), Checkpoint(tmp_path / "agent.npz")]
    agent = small("hill", "Steer-v0").learn(evaluations=3, callback=callbacks)
    agent.save(tmp_path / "early.npz")
    agent.learn(evaluations=20, callback=callbacks)
    log = (tmp_path / "log.csv").read_bytes()
    with pytest.raises(UsageError, match=r"agent\.npz holds other training"):
        neuroevo.load(tmp_path / "early.npz").learn(evaluations=1, callback=callbacks)
    assert (tmp_path / "log.csv").read_bytes() == log


def test_a_log_goes_on_after_a_target_was_confirmed(tmp_path):
    agent = small("hill", "Steer-v0").learn(evaluations=3, callback=ProgressLog(tmp_path / "log.csv"))
    assert agent.learn(1000, ProgressLog(tmp_path / "log.csv"), target_return=-100).stopped_by == "target"
    agent.learn(evaluations=2, callback=ProgressLog(tmp_path / "log.csv"))
    assert (tmp_path / "log.csv").read_text("utf-8").splitlines()[-1].startswith(f"{agent.status.generation},")


def test_a_checkpoint_follows_its_agent_to_another_env_and_no_other_agent(tmp_path):
    checkpoint = Checkpoint(tmp_path / "agent.npz")
    small("hill", "CartPole-v1").learn(evaluations=2, callback=checkpoint)
    with pytest.raises(UsageError, match="holds other training"):
        small("hill", "Steer-v0").learn(evaluations=5).learn(1, checkpoint)
    small("hill", "DoublePole-damping-v0").learn(evaluations=2).save(checkpoint.path)
    neuroevo.load(checkpoint.path, "DoublePole-nonmarkov-v0").learn(1, checkpoint)
    assert neuroevo.load(checkpoint.path).recipe().id == "DoublePole-nonmarkov-v0"


@pytest.mark.parametrize("total", [1000, Budget("steps", 1000), Budget("seconds", -1)])
def test_a_bad_total_is_named(total):
    with pytest.raises(UsageError, match=r"[Bb]udget"):
        small("hill", "Steer-v0").learn_until(total)


def test_every_public_name_is_there():
    assert all(hasattr(neuroevo, name) for name in neuroevo.__all__)


def test_ctrl_c_inside_a_compiled_operators_return_is_still_ctrl_c(monkeypatch):
    def advance(*_):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    agent = small("hill", "Steer-v0")
    monkeypatch.setattr(type(agent.algorithm), "advance", advance)
    with pytest.raises(KeyboardInterrupt):
        agent.learn(1)
