"""One network at a time has its neurons side by side and skips zeros. It must keep the lanes' bits."""

import numpy as np
import pytest
from gymnasium import spaces

import neuroevo
from neuroevo.evaluation.choice import evaluator_for
from neuroevo.evaluation.episodes import Episodes
from neuroevo.networks.interface import Interface
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@pytest.mark.parametrize(
    ("wiring", "hidden"),
    [("layered", (7, 8)), ("layered", (229, 33)), ("recurrent", (65, 9)), ("graph", (40,)), ("cascade", (35,))],
)
def test_wide_networks_play_the_episodes_of_the_lanes(wiring, hidden, activation):
    agent, rng = neuroevo.ES("DoublePole-damping-v0", seed=0), np.random.default_rng(0)
    layout = neuroevo.Layout(inputs=3, hidden=hidden, outputs=1, wiring=wiring, activation=activation)
    population = neuroevo.Population(layout, rng.normal(0, 0.15, (8, layout.size)).astype(np.float32))
    scaling = Scaling(np.float32([0.3, 0, -0.1]), np.float32([2, 3, 4]))  # The first observation has zeros.
    lanes, plain = (
        evaluator_for(agent.task, agent.interface, 1, compile).play(population, scaling, Episodes(0, 1), True)
        for compile in (True, False)
    )
    assert np.array_equal(lanes.returns, plain.returns)
    assert np.array_equal(lanes.moments, plain.moments)  # Sums of every observation, and so of every action's effect.


def test_a_one_hot_input_looks_up_its_weights():
    layout = neuroevo.Layout(inputs=100, hidden=(), outputs=40, bias=False)
    table = np.random.default_rng(0).normal(size=(40, 100)).astype(np.float32)
    interface = Interface(spaces.Discrete(100, start=-3), spaces.Box(-np.inf, np.inf, (40,)))
    policy = Policy(neuroevo.Network(layout, table.ravel()), interface, None)
    assert np.array_equal(policy.predict(np.arange(100) - 3)[0], table.T)
    assert np.array_equal(policy.predict(60)[0], table[:, 63])


def test_the_writer_fills_inputs_as_gymnasium_flattens():
    space = spaces.Dict(
        a=spaces.Box(-1, 1, (2, 2)),
        b=spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiBinary(2)]),
        c=spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-2, 7]]),
    )
    space.seed(0)
    inputs = np.full(spaces.flatdim(space), 9, np.float32)
    write = Interface(space, spaces.Discrete(2)).writer(inputs)
    for _ in range(20):
        write(observation := space.sample())
        assert np.array_equal(inputs, spaces.flatten(space, observation))
    with pytest.raises(ValueError, match="not among its choices"):
        write(observation | {"c": np.array([[3, 0], [-2, 7]])})
