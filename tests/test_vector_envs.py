"""Training and scoring on envs that exist only as vector envs."""

import csv
import functools
import multiprocessing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector as wrappers
from vector_envs import Elapsed, Fuses, Same

import neuroevo
from neuroevo import UsageError
from neuroevo.catalogue import agent_class
from neuroevo.evaluation.choice import evaluator_for
from neuroevo.evaluation.episodes import Episodes
from neuroevo.evaluation.scoring import player

NEXT, SAME, DISABLED = MODES = (AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP, AutoresetMode.DISABLED)
SMALL = {"seed": 3, "pairs": 5, "hidden": 3, "recurrent": True}


def cart(**arguments):
    return gym.make("CartPole-v1", **{"max_episode_steps": 30} | arguments)


def carts(count, mode=NEXT, kind=SyncVectorEnv, **arguments):
    return kind([cart] * count, autoreset_mode=mode, **arguments)


def outcome(env, **settings):
    agent = neuroevo.ES(env, **SMALL | settings).learn(evaluations=30)
    scores = neuroevo.evaluate(agent, env, episodes=7, seed=11)
    return agent.num_timesteps, agent.state.centre.weights.tobytes(), agent.policy.scaling.as_bytes(), scores.tolist()


@functools.cache
def single_outcome():
    return outcome(cart(), compile=False)


class Constant:
    def __init__(self, action=0):
        self.action = action

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return self.action, None


class Counting:
    """Acts 1 at an episode's first step alone, which it knows from its memory."""

    def __init__(self, batches):
        self.predicts_batches = batches

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        steps = np.where(episode_start, 0, 0 if state is None else state)
        actions = (steps == 0).astype(int)
        return actions if self.predicts_batches else actions[0], steps + 1


class OwnReset(SyncVectorEnv):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed, options=options)


class IgnoresMasks(SyncVectorEnv):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)


SEEDED = {
    "another class": lambda: carts(3, NEXT, OwnReset),
    "one that ignores masks": lambda: carts(3, NEXT, IgnoresMasks),
    "sync": lambda: carts(3),
    "one lane": lambda: Same(carts(1)),
    "two blocks": lambda: Same(carts(35)),
    "shared arrays": lambda: Same(carts(4, copy=False)),
    "episode statistics": lambda: wrappers.RecordEpisodeStatistics(carts(4)),
    "async without shared memory": lambda: carts(2, NEXT, AsyncVectorEnv, shared_memory=False),
    **{f"wrapped {mode.value}": lambda mode=mode: Same(carts(4, mode)) for mode in MODES},
    **{f"async {mode.value}": functools.partial(carts, 2, mode, AsyncVectorEnv) for mode in MODES},
}


@pytest.mark.parametrize("name", SEEDED)
def test_lanes_that_take_seeds_give_the_single_envs_run(name):
    env = SEEDED[name]()
    assert outcome(env) == single_outcome()
    assert not env.closed
    env.close()


@pytest.mark.parametrize("make", [lambda fns: Same(SyncVectorEnv(fns)), OwnReset])
def test_a_lane_that_takes_seeds_begins_its_next_episode_at_once(make):
    env, calls = make([cart] * 2), []
    step = env.step
    env.step = lambda actions: calls.append(1) or step(actions)
    lengths = neuroevo.evaluate(Constant(), env, episodes=20)
    assert len(calls) == max(lengths[::2].sum(), lengths[1::2].sum())


def test_a_wrapper_with_a_reset_of_its_own_is_never_reset_in_part():
    lengths = neuroevo.evaluate(Constant(), cart(), episodes=9)
    assert neuroevo.evaluate(Constant(), Elapsed(carts(4)), episodes=9).tolist() == list(lengths * (lengths + 1) / 2)


def test_a_kernels_vector_env_is_compiled_and_wrapped_it_gives_the_same_run():
    def lanes():
        return gym.make_vec("SimpleRace-standard-v0", 5, max_episode_steps=20)

    single = outcome(gym.make("SimpleRace-standard-v0", max_episode_steps=20), normalise=True, episodes=2)
    assert outcome(lanes, normalise=True, episodes=2) == outcome(Same(lanes()), normalise=True, episodes=2) == single
    assert neuroevo.ES(lanes()).compiled


def test_what_the_lanes_declare_holds():
    single = neuroevo.NDE("DoublePole-markov-v0", seed=0, max_episode_steps=50).learn(evaluations=200)
    lanes = gym.make_vec("DoublePole-markov-v0", 2, "sync", max_episode_steps=50)
    agent = neuroevo.NDE(lanes, seed=0).learn(evaluations=200)
    assert (agent.settings, agent.num_timesteps) == (single.settings, single.num_timesteps)
    assert neuroevo.run_success_tests(agent) == neuroevo.run_success_tests(single) != []


def test_a_network_too_wide_for_blocks():
    wide = {"hidden": (96, 96), "recurrent": False, "pairs": 15}
    assert outcome(Same(carts(5)), **wide) == outcome(cart(), compile=False, **wide)


def test_nested_and_discrete_spaces():
    def make():
        env = gym.make("Blackjack-v1", max_episode_steps=9)
        return gym.wrappers.TransformAction(env, lambda action: action["hit"] - 5, nested)

    nested = spaces.Dict(hit=spaces.Discrete(2, start=5))
    assert outcome(Same(SyncVectorEnv([make] * 12))) == outcome(make())


@pytest.mark.parametrize("mode", MODES)
def test_reset_steps_are_not_counted_and_lanes_are_kept_busy(mode):
    env = Fuses(4, mode)
    agent = neuroevo.ES(env, seed=0)
    network = agent.champion.network
    weights = np.zeros((200, network.layout.size), np.float32)
    weights[1::2, -1] = 1  # The bias of action 1.
    evaluator = evaluator_for(agent.task, agent.interface, 1)
    results = evaluator.play(neuroevo.Population(network.layout, weights), None, Episodes(0, 1))
    assert set(results.lengths.flat) == {1, 20}
    assert (results.returns == results.lengths * np.tile([[1], [2]], (100, 1))).all()
    assert 70 < (results.lengths == 1).sum() < 130
    assert results.steps == results.lengths.sum() >= env.real_steps - 3 * 20
    assert env.calls <= (results.steps + 200 * (mode is NEXT)) / 4 + 20


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("batches", [False, True])
def test_each_lane_plays_its_share_with_a_memory_of_its_own(mode, batches):
    returns = neuroevo.evaluate(Counting(batches), Fuses(3, mode, lengths=[1, 5, 20]), episodes=7)
    assert returns.tolist() == [2, 6, 21, 2, 6, 21, 2]


def test_unlike_lanes_of_a_sync_env_share_the_episodes():
    env = SyncVectorEnv([functools.partial(cart, max_episode_steps=steps) for steps in (1, 4)])
    agent = neuroevo.ES(env, seed=0)
    assert neuroevo.evaluate(agent, episodes=4).tolist() == [1, 4, 1, 4]
    assert neuroevo.evaluate(agent, Same(env), episodes=4, seed=1).tolist() == [4, 1, 4, 1]


@pytest.mark.parametrize("mode", MODES)
def test_a_time_limit_of_ours_cuts_episodes_short(mode):
    agent = neuroevo.ES(Fuses(2, mode, lengths=[2, 20]), seed=0, max_episode_steps=5)
    assert neuroevo.evaluate(Constant(), agent.task, episodes=6).tolist() == [2, 5] * 3


def test_a_time_limit_of_ours_on_a_sync_env():
    assert neuroevo.evaluate(neuroevo.ES(carts(2), max_episode_steps=3), episodes=3).tolist() == [3, 3, 3]


@pytest.mark.parametrize(("what", "lanes"), [("reward", 4), ("observation", 4), ("observation", 3)])
def test_nan_is_reported_with_its_place(what, lanes):
    agent = neuroevo.ES(Fuses(lanes, lengths=[9] * lanes, poison=what), seed=0)
    with pytest.raises(UsageError, match=f"lane 2 of Fuses gave a NaN or infinite {what} at step 3 .* seed 7"):
        neuroevo.evaluate(agent, seed=7)


def test_an_endless_lane_is_refused(monkeypatch):
    monkeypatch.setattr("neuroevo.evaluation.seating.ENDLESS", 10)
    with pytest.raises(UsageError, match="max_episode_steps"):
        neuroevo.ES(Fuses(lengths=[20] * 4)).learn(1)


def native():
    return gym.make_vec("CartPole-v1", 6, max_episode_steps=30)


def test_with_one_seed_for_all_lanes_a_run_still_resumes_exactly(tmp_path):
    whole = neuroevo.ES(native, **SMALL).learn(evaluations=40)
    assert "6 lanes, which cannot be seeded one by one" in whole.stepping
    neuroevo.ES(native(), **SMALL).learn(evaluations=20).save(tmp_path / "a.npz")
    with pytest.raises(UsageError, match=r"a vector env of CartPole-v1.*env="):
        neuroevo.load(tmp_path / "a.npz").learn(1)
    resumed = neuroevo.load(tmp_path / "a.npz", env=native()).learn(evaluations=20)
    assert resumed.state.centre.weights.tobytes() == whole.state.centre.weights.tobytes()
    whole.close()  # It is made again when it is next needed.
    assert neuroevo.evaluate(whole, episodes=9).tolist() == neuroevo.evaluate(resumed, episodes=9).tolist()
    assert neuroevo.evaluate(neuroevo.load(tmp_path / "a.npz", env="CartPole-v1"), episodes=3).max() <= 30


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.NormalizeObservation(carts(3)),
        lambda: SyncVectorEnv([lambda: gym.wrappers.NormalizeObservation(cart())] * 3),
    ],
)
def test_a_normalising_wrappers_statistics_are_saved(make, tmp_path):
    def count(env):
        return [each.count for each in ([env.obs_rms] if hasattr(env, "obs_rms") else env.get_attr("obs_rms"))]

    trained, fresh = make(), make()
    agent = neuroevo.ES(trained, **SMALL).learn(evaluations=10)
    agent.save(tmp_path / "a.npz")
    loaded = neuroevo.load(tmp_path / "a.npz", env=fresh)
    assert min(count(fresh)) > 20
    assert loaded.learn(evaluations=10).policy.scaling.is_like(agent.learn(evaluations=10).policy.scaling)
    assert count(fresh) == count(trained)


def test_an_id_with_only_a_vector_entry_point_on_the_command_line(cli):
    command = "train vector_envs:Fuses-v0 --agent es --env-arg num_envs=5 --out run"
    code, _, errors = cli(f"{command} --evaluations 64")
    assert (code, "a vector env of 5 lanes" in errors) == (0, True)
    assert cli(f"{command} --evaluations 128 --resume")[0] == 0
    assert cli("evaluate run/agent.npz --env vector_envs:Fuses-v0 --episodes 5")[0] == 0
    assert "Seeds repeat: yes" in cli("check Fuses-v0")[1]
    assert "needs a single env" in cli("watch run/agent.npz --env Fuses-v0 --video a.gif")[2]
    assert "is a vector env" in cli(f"{command}2 --compile")[2]


def test_its_file_rebuilds_such_an_id(tmp_path):
    agent = neuroevo.ES("Fuses-v0", env_args={"num_envs": 2, "lengths": [2, 9]}, max_episode_steps=4)
    agent.save(tmp_path / "a.npz")
    assert neuroevo.evaluate(Constant(), neuroevo.load(tmp_path / "a.npz").task, episodes=2).tolist() == [2, 4]


@pytest.mark.parametrize("mode", MODES)
def test_a_baseline_gets_the_steps_that_copies_of_the_env_give(mode):
    def weights(env):
        agent = agent_class("a2c")(env, seed=0, n_envs=4, n_steps=64, hidden=4, compile=False).learn(256)
        return [each.tobytes() for each in agent.policy.parameters.weights.values()]

    assert weights(carts(4, mode)) == weights(cart)


def a2c(env, steps):
    """With a list of what SB3 stores of the first lane's steps: the first input, the reward, and whether it begins."""
    agent = agent_class("a2c")(env, seed=0, n_steps=steps, hidden=4, normalise=False, normalise_reward=False)
    buffer, stored = agent.model.rollout_buffer, []
    add = buffer.add

    def record(observations, actions, rewards, starts, *rest):
        stored.append((observations[0, 0], rewards[0], starts[0]))
        add(observations, actions, rewards, starts, *rest)

    buffer.add = record
    return agent, stored


@pytest.mark.parametrize("mode", MODES)
def test_no_step_of_a_baseline_leads_from_one_episode_into_another(mode):
    env = Fuses(16, mode, lengths=[3] * 16)
    agent, stored = a2c(env, 24)
    agent.learn(1)
    left, rewards, starts = np.transpose(stored)
    assert left.tolist() == ([3, 2, 1, 0] * 6 if mode is NEXT else [3, 2, 1] * 8)
    assert (starts == (left == 3)).all()
    assert ((rewards == 0) == (left == 0)).all()
    assert agent.num_timesteps == env.real_steps


def test_a_baseline_starts_afresh_after_its_env_was_used_for_scoring():
    env = Fuses(16, SAME, lengths=[7] * 16)
    agent, stored = a2c(env, 16)
    neuroevo.evaluate(agent.learn(512), env, episodes=2)
    agent.learn(256)
    assert [stored[step][0] for step in (16, 32, 33)] == [5, 7, 6]


def test_an_sb3_model_scores_as_on_the_single_env():
    from stable_baselines3 import A2C

    model = A2C("MlpPolicy", cart(), seed=0, policy_kwargs={"net_arch": [4]})
    assert neuroevo.evaluate(model, carts(3), 5).tolist() == neuroevo.evaluate(model, cart(), 5).tolist()


def test_compare_takes_a_function_and_refuses_an_instance(tmp_path):
    options = {"seeds": 1, "timesteps": 400, "episodes": 4, "points": 1, "jobs": 1}
    agents = ["es", {"name": "a2c", "settings": {"n_steps": 64}}]
    assert not neuroevo.compare(native, agents, out=tmp_path, **options).failures
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [row["agent"].split()[0] for row in rows] == ["es", "a2c"]
    with pytest.raises(UsageError, match="Give a function"):
        neuroevo.compare(native(), ["es"], **options)


def test_an_async_env_can_be_made_in_a_comparisons_worker():
    import joblib  # noqa: F401  (Registers the start method that its workers have.)

    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("loky", force=True)
    try:
        returns = neuroevo.evaluate(Constant(), lambda: carts(1, NEXT, AsyncVectorEnv), episodes=2)
    finally:
        multiprocessing.set_start_method(before, force=True)
    assert returns.tolist() == neuroevo.evaluate(Constant(), cart, episodes=2).tolist()


@pytest.fixture
def pool():
    return functools.partial(pytest.importorskip("envpool").make_gymnasium, "CartPole-v1", num_envs=3, num_threads=1)


@pytest.mark.filterwarnings("ignore:.*precision lowered")
class TestEnvPool:
    @pytest.mark.parametrize("wrap", [lambda env: env, Same])
    def test_scores_are_those_of_a_loop_over_each_lane(self, pool, wrap):
        agent, expected = neuroevo.ES(cart(), **SMALL, compile=False).learn(evaluations=20), []
        lanes, clocks = [pool(num_envs=1, seed=5 + lane) for lane in range(3)], [0, 0, 0]
        for episode in range(10):
            lane = episode % 3 if wrap is Same else np.argmin(clocks)  # Or else the first that is free.
            (observations, _), memory, ended, total = lanes[lane].reset(), None, False, 0
            while not ended:
                actions, memory = agent.predict(observations, memory)
                observations, rewards, terminated, truncated, _ = lanes[lane].step(actions)
                total, ended = total + rewards[0], terminated[0] or truncated[0]
            expected.append(total)
            clocks[lane] += total + 1
        assert len(set(expected)) > 2
        assert neuroevo.evaluate(agent, wrap(pool(seed=5)), 10).tolist() == expected

    def test_a_run_repeats_with_the_pools_seed_and_steps_no_idle_lane(self, pool):
        env, stepped = pool(num_envs=32, seed=1), []
        send = env.send
        env.send = lambda actions, lanes: stepped.append(len(actions)) or send(actions, lanes)
        agent, twin = (neuroevo.ES(each, **SMALL).learn(evaluations=20) for each in (env, pool(num_envs=32, seed=1)))
        assert agent.state.centre.weights.tobytes() == twin.state.centre.weights.tobytes()
        assert agent.num_timesteps == sum(stepped)

    def test_a_step_that_ctrl_c_left_unanswered_does_no_harm(self, pool):
        env = pool(max_episode_steps=5)
        agent = neuroevo.ES(env, **SMALL)
        env.send(np.zeros(3, int))
        with player(agent, agent.task, 1) as play:
            assert play(Episodes(0, 3)).lengths.tolist() == [[5, 5, 5]]

    def test_a_baseline_meets_no_reset_step(self, pool):
        agent, stored = a2c(pool(), 64)
        agent.learn(1)
        _, rewards, starts = np.transpose(stored)
        assert starts[1:].any()
        assert (rewards == 1).all()

    def test_one_that_answers_out_of_order_is_refused(self, pool):
        with pytest.raises(UsageError, match="without batch_size"):
            neuroevo.ES(pool(batch_size=2))
