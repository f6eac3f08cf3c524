"""Compiling and caching, in new processes."""

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import small, train

import neuroevo
from gym_compiled import Kernel
from neuroevo import UsageError

RUN = """
import neuroevo, hashlib
for env in ("SimpleRace-extended-v0", "DoublePole-damping-v0"):
    agent = neuroevo.ES(env, seed=0, hidden=5, normalise=True).learn(evaluations=600)
    returns = neuroevo.evaluate(agent, episodes=40)
    print(hashlib.sha256(agent.state.centre.weights.tobytes() + returns.tobytes()).hexdigest())
"""


def test_fresh_cached_and_narrower_builds_give_the_same_bits(python, tmp_path, capsys):
    import llvmlite.binding

    narrower = {}
    if llvmlite.binding.get_host_cpu_features().get("avx2"):
        narrower = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    fresh = python("-c", RUN, NUMBA_CACHE_DIR=str(tmp_path), **narrower).stdout
    assert len(fresh.splitlines()) == 2
    exec(RUN, {})
    assert fresh == python("-c", RUN, NUMBA_CACHE_DIR=str(tmp_path), **narrower).stdout == capsys.readouterr().out


def poisoned_step(state, actions, outcome):
    state.cart.x += 1
    outcome.reward = 1 / (state.cart.x - 3)


def poisoned_observe(state, observations):
    observations[0] = observations[1] = 0
    observations[2] = 1 / (state.cart.x - 2)


@pytest.mark.parametrize(("parts", "step"), [({}, 3), ({"observe": poisoned_observe}, 2)])
def test_the_compiled_evaluator_reports_non_finite_numbers(parts, step):
    env = gym.make("DoublePole-nonmarkov-v0")
    env.unwrapped.kernel = Kernel(**vars(env.unwrapped.kernel) | {"step": poisoned_step} | parts)
    with pytest.raises(
        UsageError, match=rf"DoublePole-nonmarkov-v0 gave a NaN .* at step {step} of the episode with seed \d+"
    ):
        small("es", env).learn(100)


def test_a_kernel_without_a_time_limit_asks_for_one():
    with pytest.raises(UsageError, match="max_episode_steps"):
        neuroevo.HillClimber(gym.make("SimpleRace-standard-v0").unwrapped).learn(1)


def test_an_env_that_seeds_numpys_legacy_generator_trains():
    class Legacy(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            np.random.RandomState(seed)
            return super().reset(seed=seed)

    assert train(small("hill", Legacy(gym.make("Steer-v0"))), 3).num_evaluations == 3


def test_mirroring_makes_the_policy_symmetric_on_every_path():
    env = gym.make("SimpleRace-full-v0")
    agent = train(small("es", env, mirror=True, normalise=True, pairs=16), 30)
    observation, mirror = env.reset(seed=1)[0], env.unwrapped.mirror
    action = agent.predict(observation)[0]
    assert np.array_equal(agent.predict(observation * mirror.observation_signs)[0], action * mirror.action_signs)
    assert np.array_equal(neuroevo.evaluate(agent, env, 6), neuroevo.evaluate(agent, gym.Wrapper(env), 6))
