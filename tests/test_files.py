"""The saved file, and properties that hold for any spaces."""

import functools
import itertools
import json
import math
import operator
import runpy
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from gymnasium.wrappers import TransformReward
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_envs import AnySpaces, Steer, fingerprint, quick, small, train

import neuroevo
from neuroevo import UsageError
from neuroevo.evaluation import scoring

shapes = st.lists(st.integers(1, 3), max_size=3).map(tuple)
bounds = st.sampled_from([(-1, 1), (0.1, 0.3), (-7.5, -2), (0, np.inf), (-np.inf, 3), (-np.inf, np.inf), (0, 1e30)])
leaves = st.one_of(
    st.builds(
        lambda b, shape, dtype: spaces.Box(dtype(b[0]), dtype(b[1]), shape, dtype),
        bounds,
        shapes,
        st.sampled_from([np.float32, np.float64]),
    ),
    st.builds(
        lambda shape, dtype: spaces.Box(2, 127, shape, dtype), shapes, st.sampled_from([np.uint8, np.int8, np.int64])
    ),
    st.builds(lambda n, start: spaces.Discrete(n, start=start), st.integers(1, 4), st.integers(-3, 3)),
    st.builds(
        lambda shape, n: spaces.MultiDiscrete(np.full((2, *shape), n), start=np.full((2, *shape), -1)),
        shapes,
        st.integers(1, 3),
    ),
    st.builds(spaces.MultiBinary, st.integers(1, 3) | shapes.map(lambda shape: (2, *shape))),
)
any_space = st.recursive(
    leaves,
    lambda parts: (
        st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)
        | st.dictionaries(st.text(max_size=3), parts, min_size=1, max_size=3).map(spaces.Dict)
    ),
    max_leaves=4,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=80)
@given(any_space, any_space, st.sampled_from(list(neuroevo.AGENTS)), st.booleans())
def test_any_spaces_train_save_load_batch_and_export(tmp_path_factory, observed, acted, name, recurrent):
    folder, env = tmp_path_factory.mktemp("spaces"), AnySpaces(observed, acted)
    agent = train(small(name, env, episodes=1, rematch_episodes=1, recurrent=recurrent), 2)
    agent.save(folder / "agent.npz")
    loaded = neuroevo.load(folder / "agent.npz")
    loaded.export(folder / "policy.py")
    exported = runpy.run_path(folder / "policy.py")["Policy"]
    assert (loaded.interface.observation_space, loaded.interface.action_space) == (observed, acted)

    observations = [env.reset(seed=seed)[0] for seed in range(3)]
    batch = concatenate(observed, observations, create_empty_array(observed, 3))
    batched = iterate(batch_space(acted, 3), loaded.predict(batch)[0])
    for observation, from_batch in zip(observations, batched, strict=True):
        action = agent.predict(observation)[0]
        assert action in acted
        assert np.array_equal(spaces.flatten(acted, from_batch), spaces.flatten(acted, action))
        assert np.allclose(spaces.flatten(acted, exported().act(observation)), spaces.flatten(acted, action), atol=1e-5)
    assert fingerprint(train(neuroevo.load(folder / "agent.npz", env), 1)) == fingerprint(train(agent, 1))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "agent.npz"
    train(small("neat", "Steer-v0"), 3).save(path)
    return path


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_damaged_file_is_refused_or_unharmed(saved, where, truncate):
    data = bytearray(saved.read_bytes())
    place = int(where * len(data))
    data[place] ^= 0x5A
    damaged = saved.with_name("damaged.npz")
    damaged.write_bytes(data[:place] if truncate else data)
    try:
        outcome = fingerprint(neuroevo.load(damaged))
    except UsageError as error:
        outcome = str(error)
    assert "damaged.npz" in outcome or (not truncate and outcome == fingerprint(neuroevo.load(saved)))


def rewritten(path, target, **changes):
    with np.load(path, allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].item()) | changes
    np.savez(target, **arrays | {"header": np.array(json.dumps(header).encode())})
    return target


def test_missing_foreign_and_newer_files(saved, tmp_path):
    np.savez(tmp_path / "foreign.npz", weights=np.zeros(3))
    np.savez(tmp_path / "pickled.npz", header=np.array([print], object))
    for path, message in [
        (tmp_path / "missing.npz", "cannot read .*No such file"),
        (tmp_path / "foreign.npz", "not an agent"),
        (tmp_path / "pickled.npz", "not an agent"),
        (rewritten(saved, tmp_path / "newer.npz", format_version=3), "format version 3.*upgrade"),
        (rewritten(saved, tmp_path / "other.npz", agent="os.system"), "unknown agent"),
    ]:
        with pytest.raises(UsageError, match=message):
            neuroevo.load(path)


def test_loading_imports_nothing_that_the_file_names(saved, tmp_path):
    recipe = {"id": "this:Steer-v0", "arguments": {}, "complete": True}
    agent = neuroevo.load(rewritten(saved, tmp_path / "agent.npz", env=recipe))
    assert agent.predict([0, 50])[0].shape == (1,)
    with pytest.raises(UsageError, match="env="):
        agent.learn(10)
    assert "this" not in sys.modules


def changed_cart_pole():
    env = gym.make("CartPole-v1")
    env.unwrapped.gravity = 30
    return env


@pytest.mark.parametrize(
    ("env", "rebuilds"),
    [
        (lambda: gym.make("CartPole-v1", max_episode_steps=17), True),
        (lambda: gym.make("SimpleRace-standard-v0", opponent="greedy", discrete=True, max_episode_steps=40), True),
        (lambda: gym.make("FrozenLake-v1", is_slippery=False), True),
        (changed_cart_pole, False),
        (lambda: TransformReward(gym.make("CartPole-v1"), lambda reward: -reward), False),
        (lambda: gym.wrappers.TimeLimit(Steer(), 5), False),
    ],
)
def test_a_file_knows_whether_it_can_rebuild_its_env(env, rebuilds, tmp_path):
    agent = train(small("hill", env()), 3)
    agent.save(tmp_path / "agent.npz")
    if not rebuilds:
        with pytest.raises(UsageError, match="env= in Python, or --env"):
            neuroevo.load(tmp_path / "agent.npz").learn(10)
    loaded = neuroevo.load(tmp_path / "agent.npz", None if rebuilds else env)
    assert fingerprint(train(loaded, 3)) == fingerprint(train(agent, 3))


def test_an_env_with_other_spaces_is_refused(saved):
    with pytest.raises(UsageError, match=r"shape \(2,\).*shape \(4,\)"):
        neuroevo.load(saved, "CartPole-v1")


def test_a_kill_during_a_save_leaves_the_previous_file(saved, tmp_path, python):
    (tmp_path / "agent.npz").write_bytes(saved.read_bytes())
    script = """
import os, numpy, neuroevo
def die(file, **arrays):
    file.write(b"half a file"), file.flush(), os.kill(os.getpid(), 9)
agent, numpy.savez = neuroevo.load("agent.npz"), die
agent.save("agent.npz")
"""
    assert python("-c", script, check=False).returncode == -9
    assert (tmp_path / "agent.npz").read_bytes() == saved.read_bytes()


def test_every_agent_resumes_exactly_in_a_new_process(tmp_path, python):
    for name in neuroevo.AGENTS:
        train(small(name, "Steer-v0"), 4).save(tmp_path / f"{name}.npz")
    script = """
import neuroevo, toy_envs
for name in neuroevo.AGENTS:
    toy_envs.train(neuroevo.load(f"{name}.npz"), 4).save(f"{name}.npz")
"""
    python("-c", script)
    for name in neuroevo.AGENTS:
        assert fingerprint(neuroevo.load(tmp_path / f"{name}.npz")) == fingerprint(train(small(name, "Steer-v0"), 8))


def test_saving_leaves_the_env_alone_and_keeps_tuple_arguments(tmp_path):
    env = gym.make("FrozenLake-v1", reward_schedule=(10, -5, -1), is_slippery=False)
    agent = train(small("hill", env), 2)
    env.reset()
    position = env.step(1)[0]
    agent.save(tmp_path / "agent.npz")
    assert env.unwrapped.s == position != 0
    assert neuroevo.load(tmp_path / "agent.npz").task.env.spec.kwargs["reward_schedule"] == (10, -5, -1)


def test_a_kernel_env_that_was_played_by_hand_is_still_rebuilt(tmp_path):
    env = gym.make("DoublePole-markov-v0")
    agent = small("hill", env)
    env.step(np.ones(1, np.float32))
    train(agent, 1).save(tmp_path / "agent.npz")
    assert neuroevo.load(tmp_path / "agent.npz").recipe().complete


def test_naming_the_same_env_keeps_its_saved_arguments(tmp_path):
    small("hill", "toy_envs:Steer-v0", env_args={"gain": 3.0}).save(tmp_path / "agent.npz")
    assert neuroevo.load(tmp_path / "agent.npz", "toy_envs:Steer-v0").task.env.unwrapped.gain == 3


def test_scoring_on_the_agents_own_id_keeps_its_arguments():
    agent = small("hill", "Steer-v0", env_args={"gain": 3.0})
    own, named, plain = (neuroevo.evaluate(agent, env, 2).tolist() for env in (None, "Steer-v0", gym.make("Steer-v0")))
    assert named == own != plain


def test_scoring_uses_no_more_cores_than_the_agent_was_given(monkeypatch):
    asked, choose = [], scoring.exact_evaluator_for
    monkeypatch.setattr(scoring, "exact_evaluator_for", lambda *given: asked.append(given[2]) or choose(*given[:2], 1))
    agent = small("hill", "Steer-v0", threads=1)
    for threads in (None, 2):
        neuroevo.evaluate(agent, episodes=1, threads=threads)
    assert asked == [1, 2]


def test_a_folder_stands_for_the_agent_in_it(tmp_path):
    with pytest.raises(UsageError, match=r"agent\.npz: No such file"):
        neuroevo.load(tmp_path)
    small("hill", "Steer-v0", seed=7).save(tmp_path / "agent.npz")
    assert neuroevo.load(tmp_path).seed == 7


def test_the_header_is_strict_json(tmp_path):
    small("cmaes", "Steer-v0", env_args={"gain": math.inf}).save(tmp_path / "agent.npz")
    with np.load(tmp_path / "agent.npz") as archive:
        json.loads(archive["header"].item(), parse_constant=pytest.fail)
    agent = neuroevo.load(tmp_path / "agent.npz")
    assert (agent.state.record, agent.recipe().arguments) == (-math.inf, {"gain": math.inf})


def places_in(value, path=()):
    yield path
    for key, part in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from places_in(part, (*path, key))


@pytest.mark.parametrize("make", [lambda: small("cmaes", "Steer-v0"), lambda: quick("a2c", "Steer-v0")])
def test_an_edited_header_is_refused_or_harmless(make, tmp_path):
    train(make(), 2).save(tmp_path / "agent.npz")
    with np.load(tmp_path / "agent.npz") as archive:
        text = archive["header"].item()
    refused, junk = 0, itertools.cycle([None, -1, "x", [], 10**30, {"$array": "spaces.0.low"}, 0])
    for *parents, key in list(places_in(json.loads(text)))[1:]:
        header = json.loads(text)
        functools.reduce(operator.getitem, parents, header)[key] = next(junk)
        try:
            agent = neuroevo.load(rewritten(tmp_path / "agent.npz", tmp_path / "edited.npz", **header))
            neuroevo.evaluate(agent, episodes=1)
            train(agent, 1) if agent.name == "cmaes" else None
        except UsageError:
            refused += 1
    assert refused > 40
