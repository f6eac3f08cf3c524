"""`Problem`, and the descriptors that it shares with `Search.play`."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from vector_envs import Fuses

import neuroevo


def rows(problem, count=3):
    return np.random.default_rng(0).normal(size=(count, problem.size))


def by_hand(agent, env, seed):
    seen, total, state, ended = [env.reset(seed=seed)[0]], 0.0, None, False
    while not ended:
        action, state = agent.predict(seen[-1], state)
        observation, reward, terminated, truncated, _ = env.step(action)
        seen.append(observation)
        total, ended = total + reward, terminated or truncated
    return total, len(seen) - 1, seen[-1], np.mean(seen[:-1], axis=0, dtype=float)


class Seeds(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        return super().reset(seed=seed)


@pytest.mark.parametrize(("id", "arguments"), [("CartPole-v1", {}), ("DoublePole-markov-v0", {"random_start": True})])
def test_each_episode_is_described_as_a_loop_by_hand_would(id, arguments):
    options = {"hidden": 3, "recurrent": True, "episodes": 20, "seed": 1}  # 60 jobs: more than are tallied for scaling.
    neuroevo.ES(id)  # Registers ours.
    spy = Seeds(gym.make(id, **arguments))
    spy.seeds = []
    plain = neuroevo.Problem(spy, compile=False, **options)
    compiled = neuroevo.Problem(id, env_args=arguments, compile=True, **options)
    weights = rows(plain)
    results = [problem.play(weights) for problem in (plain, compiled)]
    seeds = spy.seeds[-20:]
    assert spy.seeds[-60:] == 3 * seeds
    for row, vector in enumerate(weights):
        agent, env = plain.agent(vector), gym.make(id, **arguments)
        expected = zip(*(by_hand(agent, env, seed) for seed in seeds), strict=True)
        for wanted, *found in zip(expected, *results, strict=True):
            np.testing.assert_allclose([each[row] for each in found], [wanted, wanted], atol=1e-5)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_env_gives_the_observation_that_ended_the_episode(mode):
    problem = neuroevo.Problem(Fuses(mode=mode), seed=0)
    played = problem.play(rows(problem), 20)
    assert set(played.lengths.ravel()) == {1, 20}
    assert np.array_equal(played.last_observations, np.stack([0 * played.lengths, played.lengths], -1))
    assert np.array_equal(played.mean_observations, np.stack([played.lengths + 1, played.lengths - 1], -1) / 2)


def test_rows_share_their_episodes_and_calls_do_not():
    problem, twin = (neuroevo.Problem("Pendulum-v1", episodes=2, seed=0, threads=each) for each in (1, 2))
    weights, before = np.repeat(rows(problem, 1), 40, axis=0), problem.num_timesteps
    first, second = problem(weights), problem(weights[0])
    assert first.shape == (40,)
    assert set(first) == {first[0]} != {second}
    assert (twin(weights)[0], twin(weights[0])) == (first[0], second)
    assert (before, problem.num_timesteps - before, problem.num_evaluations) == (32 * 200, 41 * 2 * 200, 41)


def test_a_vector_keeps_its_meaning_and_its_agent_can_be_saved(tmp_path):
    problem = neuroevo.Problem("DoublePole-damping-v0", normalise=True, seed=0)  # One start, whatever the seed.
    vector = rows(problem, 1)[0]
    score = problem(vector)
    problem(rows(problem, 50))
    problem.agent(vector).save(tmp_path / "agent.npz")
    assert problem(vector) == score == neuroevo.evaluate(neuroevo.load(tmp_path / "agent.npz"), episodes=1)[0]


def test_a_saved_vector_is_not_taken_for_an_untrained_agent(cli, tmp_path):
    problem = neuroevo.Problem(pole := "DoublePole-damping-v0", seed=0)
    problem.agent(rows(problem, 1)[0]).save(path := tmp_path / "best/agent.npz")
    before = path.read_bytes()
    with pytest.raises(neuroevo.UsageError, match="holds other training"):
        neuroevo.CMAES(pole, seed=0).learn(1, neuroevo.Checkpoint(path))
    assert "already holds another run" in cli(f"train {pole} --agent cmaes --out best --evaluations 1")[2]
    assert path.read_bytes() == before
    assert cli(f"train {pole} --out best --evaluations 1 --resume")[0] == 0
    assert neuroevo.load(path).init is not None


def test_it_can_start_from_an_agent():
    champion = neuroevo.pretrained("DoublePole-damping-v0")
    problem = neuroevo.Problem("DoublePole-damping-v0", init=champion)
    assert problem(problem.initial) == neuroevo.evaluate(champion, episodes=1)[0]


def test_a_change_to_the_env_is_noticed():
    env = gym.make("CartPole-v1")
    problem = neuroevo.Problem(env, seed=0)
    assert problem(problem.initial) > 5
    env.unwrapped.x_threshold = 0.0
    assert problem(problem.initial) == 1


def test_a_fitness_function():
    problem = neuroevo.Problem(
        neuroevo.FitnessFunction(lambda f: f([2.0])[0], inputs=1, outputs=1, bounds=None), hidden=0
    )
    assert problem([[3, 1], [-1, 0.5]]).tolist() == [7, -1.5]
    with pytest.raises(neuroevo.UsageError, match="has no observations"):
        problem.play([3, 1])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.zeros((2, 9)), r"shape \(n, 10\) or \(10,\), not \(2, 9\)"),
        (np.zeros((0, 10)), "must have shape"),
        ([[0] * 10, [0] * 9], "rows of 10 numbers"),
        ([[0] * 10, [1e300] * 10], "row 1 of the weights"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(neuroevo.UsageError, match=message):
        neuroevo.Problem("CartPole-v1", hidden=0, normalise=False)(weights)
