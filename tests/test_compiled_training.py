"""Training on a Python env that is compiled: it must be as right as training on the env itself."""

import re
import statistics

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import Recorded, Steer, fingerprint, quick, small, train

import neuroevo
from gym_compiled.translate import Translation, translation
from neuroevo import UsageError
from neuroevo.experiments.experiment import experiment_from
from neuroevo.experiments.job import run_job
from neuroevo.experiments.plan import plan

MAKERS = {"es": lambda env, **more: small("es", env, **more), "ppo": lambda env, **more: quick("ppo", env, **more)}
each_learner = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


@pytest.mark.parametrize("name", neuroevo.AGENTS)
def test_it_trains_as_in_python_and_resumes_exactly_on_any_threads(name, tmp_path, monkeypatch):
    monkeypatch.setattr("neuroevo.evaluation.compiled._WORTH_A_THREAD", 1e-12)
    compiled, plain = (train(small(name, "Steer-v0", compile=choice, threads=1), 3) for choice in (None, False))
    assert (compiled.compiled, plain.compiled) == (True, False)
    assert fingerprint(compiled) == fingerprint(plain)  # Steer's arithmetic is exact in both.
    for agent in (compiled, plain):
        agent.save(tmp_path / "agent.npz")
        loaded = neuroevo.load(tmp_path / "agent.npz", threads=3 if agent is compiled else 1)
        assert loaded.compiled == agent.compiled
        assert fingerprint(train(loaded, 2)) == fingerprint(train(agent, 2))


def test_a_baseline_gets_the_compiled_vector_env():
    compiled, plain = (quick("ppo", "Steer-v0", compile=choice).learn(512) for choice in (True, False))
    assert (compiled.compiled, plain.compiled) == (True, False)
    assert compiled.status.fitness == pytest.approx(plain.status.fitness, rel=1e-6)


@each_learner
def test_an_env_with_lasting_effects_is_stepped_in_python_and_says_why(make):
    env = Recorded(gym.make("Steer-v0"))
    agent = make(env, compile=None).learn(100)
    assert (agent.compiled, agent.num_timesteps) == (False, env.steps)
    assert "Steer-v0 is stepped in Python: " in agent.stepping
    assert "toy_envs.py:" in agent.stepping
    with pytest.raises(UsageError, match=r"compile=True, but Steer-v0 cannot be compiled: .*toy_envs.py:\d+"):
        make(env, compile=True)


@each_learner
def test_a_changed_attribute_takes_effect(make):
    agent, log = make("Steer-v0", compile=True), []

    def curriculum(agent):
        log.append(agent.status.fitness)
        agent.task.env.unwrapped.gain = -100.0
        return len(log) < 2

    assert agent.learn(10**6, curriculum).compiled
    assert log[0] > 0 > -100 > log[1]


class Rare(Steer):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.x > 0.9:
            reward += statistics.NormalDist().inv_cdf(self.x / 10)
        return observation, reward, *rest


def test_flagged_episodes_are_played_on_the_real_env():
    compiled, plain = (train(small("es", Rare, max_episode_steps=8, compile=each), 4) for each in (True, False))
    assert compiled._search.evaluator.translation.flags
    assert fingerprint(compiled) == fingerprint(plain)


@pytest.fixture
def wrong_kernels(monkeypatch):
    """Kernels give twice the reward. Call the result to make the check before first use blind to that."""
    emit = translation.emit

    def doubled(*arguments, **keywords):
        source, *rest = emit(*arguments, **keywords)
        return re.sub(r"(outcome\.reward = )(.*)", r"\1 2 * (\2)", source), *rest

    monkeypatch.setattr(translation, "emit", doubled)
    return lambda: monkeypatch.setattr(Translation, "mismatch", lambda *_, **__: None)


@each_learner
def test_a_wrong_kernel_is_not_used(make, wrong_kernels):
    agent = make("Steer-v0", compile=None)
    assert (agent.compiled, "in the kernel" in agent.stepping) == (False, True)


@each_learner
def test_a_kernel_that_the_champion_shows_to_be_wrong_is_dropped(make, wrong_kernels, caplog, tmp_path):
    wrong_kernels()
    agent = make("Steer-v0", compile=None)
    assert agent.compiled
    assert not train(agent, 2).compiled
    assert "does not agree with it: with seed" in caplog.text
    if agent.name == "es":
        assert fingerprint(agent) == fingerprint(train(make("Steer-v0"), 2))
        agent.save(tmp_path / "agent.npz")
        assert not neuroevo.load(tmp_path / "agent.npz").compiled


def test_the_champion_is_replayed_at_doubling_generations(monkeypatch):
    agent, audited = small("hill", "Steer-v0", compile=True), []
    monkeypatch.setattr(Translation, "mismatch_with", lambda *_: audited.append(agent.status.generation + 1))
    train(agent, 20)
    assert audited == [1, 2, 4, 8, 16]


def test_reported_scores_come_from_the_real_env(wrong_kernels, monkeypatch):
    wrong_kernels()
    monkeypatch.setattr(Translation, "mismatch_with", lambda *_: None)
    agent = train(small("hill", "Steer-v0", compile=True), 2)
    assert agent.status.fitness > 16 >= neuroevo.evaluate(agent, episodes=20).max()
    [job] = plan(experiment_from({"env": "Steer-v0", "agent": "hill", "seeds": 1, "evaluations": 3, "episodes": 20}))
    run, _ = run_job(job)
    assert run.compiled
    assert run.final.score <= 16


def test_a_wrapper_over_a_kernel_is_compiled_to_the_same_bits():
    def shaped():
        env = gym.make("SimpleRace-standard-v0", max_episode_steps=100)
        return gym.wrappers.TransformReward(env, lambda reward: 2 * reward - 0.25)

    assert len({fingerprint(train(small("es", shaped, compile=each, episodes=2), 2)) for each in (True, False)}) == 1


def test_an_input_far_from_zero_keeps_its_precision():
    class Far(Steer):
        observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)

        def observe(self):
            return np.array([self.x + 1e9])

    compiled, plain = (train(small("es", Far, max_episode_steps=8, compile=each), 3) for each in (True, False))
    assert fingerprint(compiled) == fingerprint(plain)


def test_the_command_line_says_how_an_env_is_stepped(cli, monkeypatch):
    monkeypatch.setattr("neuroevo.cli.checking._TIMED_SECONDS", 0.01)
    assert "Steer-v0 is compiled from its Python." in cli("train Steer-v0 --agent hill --evaluations 1 --out a")[2]
    assert "is stepped in Python." in cli("train Steer-v0 --agent hill --evaluations 1 --no-compile --out b")[2]
    out = cli("check Steer-v0")[1]
    assert all(text in out for text in ("Seeds repeat: yes", "Compiles: yes", "times its"))
    out = cli("check Counted-v0")[1]
    assert all(text in out for text in ("Compiles: no", "toy_envs.py:", "self.episodes += self.counts"))


class Ratchet(Steer):
    def tighten(self):
        self.gain *= 2

    def step(self, action):
        if self.np_random.random() < 0.002:
            max(len([*{1, self.x}]), self.tighten() or 0)  # The translator gives up before it gets to the change.
        return super().step(action)


@each_learner
def test_a_lasting_change_that_only_a_flagged_episode_shows_ends_compiling(make, monkeypatch):
    for module in ("agents.agent", "baselines.baseline"):
        monkeypatch.setattr(f"neuroevo.{module}.is_audited", lambda _: False)
    agent = make(lambda: gym.wrappers.TimeLimit(Ratchet(), 8), compile=None)
    assert agent.compiled
    assert not agent.learn(4000).compiled
    assert "changed the env for good" in agent.stepping
