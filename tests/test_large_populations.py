"""The candidates of `es` and `ars` are made in parts when there are too many weights to hold."""

import functools
import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import fingerprint, small, train

import neuroevo
from neuroevo.algorithms.compiled_random import standard_normal
from neuroevo.algorithms.es_parts import Antithetic


def hold_nothing(monkeypatch):
    for module in ("es", "ars"):
        monkeypatch.setattr(f"neuroevo.algorithms.{module}.Antithetic", functools.partial(Antithetic, most_kept=0))
    monkeypatch.setattr("neuroevo.evaluation.episodes._WEIGHTS_IN_A_PART", 1)


@pytest.mark.parametrize("width", [1, 37, 64, 200])
def test_any_rows_of_noise_can_be_drawn_alone(width):
    table = standard_normal(5, (70, width))
    for first, end in [(0, 1), (1, 2), (3, 9), (69, 70)]:
        assert (standard_normal(5, (end - first, width), first) == table[first:end]).all()


def test_candidates_are_the_centre_plus_and_minus_noise_and_pickle_as_the_centre():
    layout = neuroevo.Layout(inputs=30, hidden=(), outputs=3)
    centre = neuroevo.Network(layout, np.arange(layout.size, dtype=np.float32))
    noise = standard_normal(7, (50, layout.size)) / 2
    expected = np.stack([centre.weights + noise, centre.weights - noise], axis=1).reshape(100, -1)
    held = Antithetic(centre, 0.5, 7, 50)
    assert len(pickle.dumps(held)) < expected.nbytes / 20
    for candidates in (held, pickle.loads(pickle.dumps(held))):
        for first, end in [(0, 100), (3, 4), (3, 8), (4, 7), (97, 200)]:
            assert np.array_equal(candidates.part(first, end).weights, expected[first:end])
        assert np.array_equal(candidates[-1].weights, expected[-1])
        assert np.array_equal(candidates.weights, expected)


@pytest.mark.parametrize("name", ["es", "ars"])
@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("Steer-v0", {"episodes": 2}),
        ("SimpleRace-standard-v0", {"max_episode_steps": 60, "normalise": True, "mirror": False, "episodes": 3}),
        (neuroevo.FitnessFunction(lambda network: network([1.0])[0], inputs=1, outputs=1), {}),
        (lambda: gym.make_vec("CartPole-v1", 3, "sync", max_episode_steps=12), {}),
    ],
    ids=["python", "kernel", "function", "vector"],
)
def test_a_run_in_parts_has_the_same_bits(name, env, settings, monkeypatch):
    def run():
        return fingerprint(train(small(name, env, pairs=37, threads=1, **settings), 2))

    expected = run()
    hold_nothing(monkeypatch)
    assert run() == expected


@pytest.mark.parametrize("env", ["Steer-v0", "DoublePole-markov-v0"])
def test_memory_does_not_grow_with_pairs_times_weights(env):
    agent = small("es", env, hidden=(400, 400), pairs=256, threads=1, max_episode_steps=1, stop_when_solved=False)
    whole = 512 * agent.champion.network.weights.nbytes
    train(small("es", env, threads=1), 1)  # Tracing the compiler would take long.
    tracemalloc.start()
    try:
        train(agent, 1)
        assert tracemalloc.get_traced_memory()[1] < whole / 4
    finally:
        tracemalloc.stop()
