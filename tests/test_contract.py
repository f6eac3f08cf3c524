"""What must hold for every evolved agent."""

import copy
import math
import os
import pickle
import runpy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit, TransformObservation, TransformReward
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv
from toy_envs import AnySpaces, Recorded, Steer, fingerprint, globals_now, play, small, train

import neuroevo
from neuroevo import UsageError

pytestmark = pytest.mark.parametrize("name", neuroevo.AGENTS)

RACE, POLE = "SimpleRace-extended-v0", "DoublePole-damping-v0"


def short_race(**arguments):
    return gym.make(RACE, max_episode_steps=150, **arguments)


def random_pole():
    return gym.make(POLE, random_start=True, max_episode_steps=150)


def test_a_seed_fixes_the_run_and_global_generators_are_left_alone(name):
    before = globals_now()
    first, again, other = (fingerprint(train(small(name, "Steer-v0", seed), 6)) for seed in (0, 0, 1))
    assert first == again != other
    assert globals_now() == before


def test_threads_do_not_change_the_run(name, monkeypatch):
    monkeypatch.setattr("neuroevo.evaluation.compiled._WORTH_A_THREAD", 1e-12)
    runs = {fingerprint(train(small(name, short_race(), threads=n, episodes=35, normalise=True), 3)) for n in (1, 2, 5)}
    assert len(runs) == 1


def test_worker_processes_do_not_change_the_run(name):
    assert len({fingerprint(train(small(name, "Steer-v0", threads=n), 1)) for n in (1, 2)}) == 1


@pytest.mark.parametrize("make", [short_race, random_pole])
def test_compiled_and_plain_evaluators_train_alike(name, make):
    settings = {"episodes": 2, "rematch_episodes": 2, "normalise": True, "stop_when_solved": False}
    compiled, plain = (train(small(name, env, **settings), 4) for env in (make(), gym.Wrapper(make())))
    assert fingerprint(compiled) == fingerprint(plain)


@pytest.mark.parametrize("make", [short_race, lambda: short_race(discrete=True), random_pole])
def test_evaluator_vector_lane_and_plain_loop_give_one_truth(name, make):
    env = make()
    agent = train(small(name, env, episodes=3), 8)
    returns = neuroevo.evaluate(agent, env, episodes=40, seed=5)
    assert returns[:6].tolist() == [play(agent, env, 5 + episode) for episode in range(6)]

    lanes = gym.make_vec(env.spec.id, 40, max_episode_steps=150, **env.spec.kwargs)
    observations, _ = lanes.reset(seed=5)
    totals, live, state = np.zeros(40), np.ones(40, bool), None
    while live.any():
        actions, state = agent.predict(observations, state)
        observations, rewards, terminated, truncated, _ = lanes.step(actions)
        totals += rewards * live
        live &= ~(terminated | truncated)
    assert totals.tolist() == returns.tolist()


def test_budgets_add_up(name):
    whole = small(name, "Steer-v0").learn(2500)
    parts = small(name, "Steer-v0").learn(701).learn(3).learn(total_timesteps=1796)
    assert fingerprint(parts) == fingerprint(whole)
    assert whole.num_timesteps >= 2500


def test_ctrl_c_keeps_the_last_whole_generation(name):
    class Interrupting(Recorded):
        interrupt_at = None

        def step(self, action):
            if self.steps == self.interrupt_at:
                self.interrupt_at = None
                raise KeyboardInterrupt
            return super().step(action)

    env = Interrupting(gym.make("Steer-v0"))
    agent = train(small(name, env), 3)
    before, env.interrupt_at = fingerprint(agent), env.steps + 9
    with pytest.raises(KeyboardInterrupt):
        train(agent, 1)
    assert fingerprint(agent) == before
    assert fingerprint(train(agent, 3)) == fingerprint(train(small(name, "Steer-v0"), 6))


@pytest.mark.parametrize("env", ["Steer-v0", POLE])
def test_saving_and_loading_after_every_generation_changes_nothing(name, env, tmp_path):
    agent = small(name, env)
    for _ in range(8):
        agent.save(tmp_path / "agent.npz")
        agent = train(neuroevo.load(tmp_path / "agent.npz"), 1)
    assert fingerprint(agent) == fingerprint(train(small(name, env), 8))


def test_a_copy_goes_its_own_way(name):
    agent = train(small(name, short_race(), episodes=3), 2)
    copies = [copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))]
    expected = fingerprint(train(agent, 2))
    assert [fingerprint(train(each, 2)) for each in copies] == [expected] * 2


def test_normalisation_travels_with_the_champion_and_predict_leaves_it_alone(name, tmp_path):
    agent = train(small(name, "Steer-v0"), 6)
    before, observations = fingerprint(agent), np.linspace([-2, 50], [2, 50], 9, dtype=np.float32)
    actions = agent.predict(observations)[0]
    agent.predict(observations * 40)
    agent.save(tmp_path / "agent.npz")
    assert agent.policy.scaling.scale[0] != 1
    assert fingerprint(agent) == before
    assert np.array_equal(neuroevo.load(tmp_path / "agent.npz").predict(observations)[0], actions)


@pytest.mark.parametrize("normalise", [False, True])
def test_the_champion_replays_to_its_logged_score(name, normalise):
    agent = small(name, "Steer-v0", env_args={"noise": 0}, normalise=normalise)
    snapshots = []
    agent.learn(1500, lambda agent: snapshots.append((agent.policy, agent.status.fitness)))
    for policy, fitness in snapshots:  # Later training has not touched them.
        assert play(policy, gym.make("Steer-v0", noise=0), 0) == pytest.approx(fitness, rel=1e-14)


def test_a_lucky_score_does_not_stick(name):
    env = Recorded(gym.make("Steer-v0"))
    agent = small(name, TransformReward(env, lambda reward: 1000.0 if lucky else reward))
    lucky = True
    assert train(agent, 2).status.fitness > 999
    lucky = False
    assert train(agent, 1).status.fitness <= 16


def test_scores_from_another_env_do_not_stick(name, tmp_path):
    train(small(name, "Steer-v0", env_args={"noise": 0, "gain": 100}, normalise=False), 3).save(tmp_path / "a.npz")
    agent = neuroevo.load(tmp_path / "a.npz", env=gym.make("Steer-v0", noise=0))
    for _ in range(4):
        assert train(agent, 1).status.fitness == play(agent, gym.make("Steer-v0", noise=0), 0)


@pytest.mark.parametrize("reward", [0.0, -3.0])
def test_constant_rewards_and_observations_leave_a_finite_policy(name, reward):
    env = TransformReward(TimeLimit(Steer(), 1), lambda _: reward)
    env = TransformObservation(env, lambda _: np.array([0, 7], np.float32), env.observation_space)
    agent = train(small(name, env, episodes=1, rematch_episodes=1), 60)
    assert agent.status.fitness == reward
    assert np.isfinite(agent.champion.network.weights).all()
    assert agent.predict(np.array([0, 7], np.float32))[0] in env.action_space


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("what", ["reward", "observation"])
def test_non_finite_numbers_are_reported_with_env_step_and_seed(name, what, poison):
    class Poisoned(Recorded):
        def step(self, action):
            observation, reward, *_ = super().step(action)
            if self.steps == 3:
                observation[0], reward = (observation[0], poison) if what == "reward" else (poison, reward)
            return observation, reward, False, False, {}

    env = Poisoned(gym.make("Steer-v0"))
    agent = small(name, env)
    with pytest.raises(UsageError) as error:
        agent.learn(100)
    assert (
        str(error.value) == f"Steer-v0 gave a NaN or infinite {what} at step 3 of the episode with seed {env.last_seed}"
    )
    assert agent.status.generation == 0


def test_every_kind_of_space(name, tmp_path):
    def everything():
        return spaces.Dict(
            image=spaces.Box(0, 255, (2, 2, 2), np.uint8),
            lopsided=spaces.Box(
                np.array([0.1, -np.inf, 3, -np.inf]), np.array([0.7, np.inf, np.inf, -2]), dtype=np.float64
            ),
            nested=spaces.Dict(pair=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary([2, 1])])),
            several=spaces.MultiDiscrete([2, 3], start=[5, -7]),
        )

    env = AnySpaces(everything(), everything())
    agent = train(small(name, env, episodes=1, rematch_episodes=1), 2)
    agent.export(tmp_path / "policy.py")
    exported, observation = runpy.run_path(tmp_path / "policy.py")["Policy"](), env.reset(seed=0)[0]
    ours, theirs = agent.predict(observation)[0], exported.act(observation)
    assert ours in env.action_space
    assert theirs in env.action_space
    assert np.allclose(*(spaces.flatten(env.action_space, each) for each in (ours, theirs)), rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("observations", "message"),
    [(spaces.Text(5), "Text.* is not supported"), (spaces.Box(0, 255, (600, 600, 2), np.uint8), "takes at most")],
)
def test_unsupported_or_huge_spaces_are_refused_at_construction(name, observations, message):
    with pytest.raises(UsageError, match=message):
        neuroevo.AGENTS[name](AnySpaces(observations, spaces.Discrete(2)))


def test_memory_is_cleared_only_where_an_episode_starts(name):
    agent = train(small(name, "Steer-v0", recurrent=True), 10)
    observations = np.array([[0.5, 50], [0.5, 50]], np.float32)
    fresh, (memory,) = agent.predict(observations)
    marked = memory + 0.25
    actions, (after,) = agent.predict(observations, (marked,), np.array([True, False]))
    alone, (after_alone,) = agent.predict(observations[1], (marked[1:],))
    assert (actions[0], after[0].tolist()) == (fresh[0], memory[0].tolist())
    assert (actions[1], after[1].tolist()) == (alone, after_alone[0].tolist())
    assert np.array_equal(marked, memory + 0.25)


def test_sb3s_evaluate_policy_agrees(name):
    agent = train(small(name, POLE), 15)
    lanes = DummyVecEnv([lambda: gym.make(POLE)] * 2)
    returns, _ = evaluate_policy(agent, lanes, 4, return_episode_rewards=True, warn=False)
    assert returns == pytest.approx(neuroevo.evaluate(agent, episodes=4), rel=1e-4)


def test_steps_match_an_outside_count_and_runs_share_no_episodes(name):
    envs = [Recorded(gym.make("Steer-v0")) for _ in range(3)]
    other = "es" if name == "hill" else "hill"
    for env, (agent_name, seed) in zip(envs, [(name, 0), (name, 1), (other, 0)], strict=True):
        assert train(small(agent_name, env, seed), 5).num_timesteps == env.steps
        assert min(env.seeds) >= 2**31
    assert len(set().union(*(env.seeds for env in envs))) == sum(len(env.seeds) for env in envs)


def test_an_env_that_never_ends_asks_for_a_limit(name, monkeypatch):
    monkeypatch.setattr("neuroevo.tasks.episode.ENDLESS", 300)
    with pytest.raises(UsageError, match=r"CliffWalking-v1 has no time limit.*max_episode_steps"):
        small(name, "CliffWalking-v1").learn(100)
    assert train(small(name, "CliffWalking-v1", max_episode_steps=5), 1).status.fitness <= -5


def test_wrappers_limits_subclasses_and_attributes_all_affect_fitness(name):
    from gym_polebalance.env import DoublePoleEnv

    class Generous(DoublePoleEnv):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + 10_000, *rest

    def fitness(env):
        return train(small(name, env, episodes=1), 1).status.fitness

    markov = "DoublePole-markov-v0"
    patched, changed = gym.make(markov), gym.make(markov)
    patched.unwrapped.step = lambda action: (np.zeros(6, np.float32), -7.0, True, False, {})
    changed.unwrapped.pole_increase = 3
    assert fitness(TransformReward(gym.make(markov), lambda reward: -reward)) < 0
    assert fitness(gym.make(markov, max_episode_steps=2)) == 2
    assert fitness(TimeLimit(Generous(), 50)) > 10_000
    assert fitness(patched) == -7
    assert fitness(changed) == fitness(gym.make(markov, pole_increase=3)) != fitness(gym.make(markov))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_training_goes_on_in_a_forked_child(name, monkeypatch):
    monkeypatch.setattr("neuroevo.evaluation.compiled._WORTH_A_THREAD", 1e-12)
    agent = train(small(name, short_race(), threads=2, episodes=40), 2)
    expected = fingerprint(train(copy.deepcopy(agent), 1))
    child = os.fork()
    if child == 0:
        try:
            os._exit(fingerprint(train(agent, 1)) != expected)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("make", [short_race, random_pole])
def test_the_exported_file_agrees_on_each_step(name, make, tmp_path):
    env = make()
    agent = train(small(name, env, episodes=3), 8)
    agent.export(tmp_path / "policy.py")
    exported, state = runpy.run_path(tmp_path / "policy.py")["Policy"](), None
    observation, _ = env.reset(seed=0)
    for _ in range(10):
        action, state = agent.predict(observation, state)
        assert exported.act(observation) == pytest.approx(action, abs=1e-5)
        observation, *_ = env.step(action)


def test_it_learns_with_its_defaults(name):
    agent = neuroevo.AGENTS[name]("Steer-v0", seed=0).learn(200_000, target_return=15)
    assert neuroevo.evaluate(agent, episodes=50).mean() > 13.5  # Standing still scores 12.


def test_it_learns_a_fitness_function(name):
    def closeness(network):
        return -float(np.abs(network([[1.0], [-1.0]])[:, 0] - [0.5, -0.5]).sum())

    task = neuroevo.FitnessFunction(closeness, inputs=1, outputs=1)
    agent = neuroevo.AGENTS[name](task, seed=0).learn(evaluations=20_000, target_return=-0.3)
    assert agent.stopped_by == "target"
    assert neuroevo.evaluate(agent, episodes=1)[0] == agent.status.fitness
