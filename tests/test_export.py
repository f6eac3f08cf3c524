"""Every export acts as `predict` does."""

import copy
import runpy
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from toy_envs import AnySpaces

import neuroevo
from gym_compiled import Mirror
from gym_compiled.spaces import assemble, leaves
from neuroevo import Layout, Network, UsageError
from neuroevo.networks.export_onnx import as_onnx
from neuroevo.networks.export_python import as_python
from neuroevo.networks.export_torch import TorchPolicy
from neuroevo.networks.interface import Interface
from neuroevo.networks.policy import Policy
from neuroevo.networks.scaling import Scaling

PLAIN = Interface(spaces.Box(-3, 3, (3,)), spaces.Box(-50, 100, (2,)))
MIRRORED = Interface(
    spaces.Box(np.array([-1, 1e7]), np.array([1, 1e7 + 1]), dtype=np.float64),
    spaces.Tuple([spaces.Box(-2, 2, ()), spaces.Discrete(3, start=-1)]),
    Mirror(observation_signs=(-1, 1), action_signs=(-1, -1), pivot=-2),
    origin=np.array([0, 1e7]),
)
_PARTS = {
    "it's": spaces.Tuple([spaces.Discrete(3, start=2), spaces.MultiBinary((2, 2))]),
    "pixels": spaces.Box(2, 127, (2, 1, 2), np.uint8),
    "dials": spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[-1, 0], [5, 0]]),
    "fine": spaces.Box(np.array([0.1, 0, -np.inf]), np.array([0.3, np.inf, np.inf]), dtype=np.float64),
}
NESTED = Interface(spaces.Dict(_PARTS), spaces.Dict(_PARTS))


def in_onnx(model, interface):
    """`predict`, for batches, through onnxruntime."""
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model)
    widths = {each.name: each.shape[-1] for each in session.get_inputs()}

    def predict(observation, state=None, episode_start=None, action_masks=None):
        observed = leaves(interface.observation_space)
        feed = {".".join(map(str, ("observation", *leaf.path))): leaf.within(observation) for leaf in observed}
        if "state" in widths:
            memory = np.zeros((len(episode_start), widths["state"]), np.float32) if state is None else state[0]
            feed["state"] = memory * ~episode_start[:, None]
        results = session.run(None, feed | ({} if action_masks is None else {"action_masks": action_masks}))
        return assemble(interface.action_space, iter(results)), results[-1:] if "state" in widths else None

    return predict


def exports_of(policy, masks=False):
    namespace = {}
    exec(as_python(policy, "a test"), namespace)
    onnx_model = in_onnx(as_onnx(policy, "a test", masks), policy.interface)
    return {"py": namespace["Policy"]().predict, "onnx": onnx_model, "torch": TorchPolicy(policy).requires_grad_(False)}


def batch_of(space, count):
    return concatenate(space, [space.sample() for _ in range(count)], create_empty_array(space, count))


def assert_alike(space, ours, theirs, label):
    for leaf in leaves(space):
        one, other = np.asarray(leaf.within(ours)), np.asarray(leaf.within(theirs))
        np.testing.assert_allclose(other, one, rtol=0, atol=1e-5, strict=True, err_msg=label)


@pytest.mark.parametrize(
    ("interface", "shape", "scales"),
    [
        (PLAIN, {"hidden": ()}, False),
        (PLAIN, {"hidden": (5, 4), "activation": "relu"}, True),
        (PLAIN, {"hidden": (6, 3), "wiring": "recurrent", "bias": False}, True),
        (MIRRORED, {"hidden": (3,), "wiring": "cascade", "activation": "logistic", "slope": 4.9}, True),
        (MIRRORED, {"hidden": (6,), "wiring": "graph", "activation": "centred logistic", "slope": 4.9}, False),
        (NESTED, {"hidden": (4,), "wiring": "recurrent"}, True),
    ],
)
def test_exports_follow_predict_through_episodes_on_their_own_memory(interface, shape, scales):
    """Weights this large make the networks with memory chaotic, so that any other rounding would grow."""
    rng, layout = np.random.default_rng(0), Layout(inputs=interface.inputs, outputs=interface.outputs, **shape)
    scaling = Scaling(*rng.uniform(0, 6, (2, layout.inputs)).astype(np.float32)) if scales else None
    spread = 2 if layout.remembers else 0.2
    policy = Policy(Network(layout, rng.normal(0, spread, layout.size).astype(np.float32)), interface, scaling)
    exports, states, state = exports_of(policy), {}, None
    interface.observation_space.seed(0)
    for step in range(20):
        observations, starts = batch_of(interface.observation_space, 4), np.arange(4) == step - 5
        actions, state = policy.predict(observations, state, starts)
        for name, export in exports.items():
            theirs, states[name] = export(observations, states.get(name), starts)
            assert_alike(interface.action_space, actions, theirs, name)
            assert states[name] is state is None or np.allclose(states[name][0], state[0], rtol=0, atol=1e-5)
    single = interface.observation_space.sample()
    for name in ("py", "torch"):
        assert_alike(interface.action_space, policy.predict(single)[0], exports[name](single)[0], name)


def test_masks_rule_out_actions_as_the_env_numbers_them_on_both_sides_of_a_mirror():
    layout = Layout(inputs=2, hidden=(), outputs=4)
    biases_only = np.float32([[0, 0, 0], [0, 0, 1], [0, 0, 2], [0, 0, 3]]).ravel()  # It likes 1, then 0, then -1.
    observations = np.array([[side, 1e7] for side in (1, 1, 1, -1, -1, -1)])
    masks = np.array([[1, 1, 1], [1, 1, 0], [1, 0, 0]] * 2, np.bool_)
    masks[4] = [0, 1, 1]
    for name, export in exports_of(Policy(Network(layout, biases_only), MIRRORED, None), masks=True).items():
        assert export(observations, action_masks=masks)[0][1].tolist() == [1, 0, -1, -1, 0, -1], name


def test_masks_have_a_flag_for_each_choice_and_none_for_other_actions():
    acted = spaces.Tuple([spaces.Discrete(2), spaces.Box(-1, 1, (2,)), spaces.MultiDiscrete([3, 2])])
    layout = Layout(inputs=3, hidden=(), outputs=9)
    policy = Policy(Network(layout, np.zeros(layout.size, np.float32)), Interface(PLAIN.observation_space, acted), None)
    for name, export in exports_of(policy, masks=True).items():
        action, _ = export(np.zeros((1, 3), np.float32), action_masks=np.bool_([[0, 1, 0, 0, 1, 1, 0]]))
        assert (action[0].tolist(), action[2].tolist()) == ([1], [[2, 0]]), name


def test_masks_force_bits():
    layout = Layout(inputs=3, hidden=(), outputs=4)
    biases_only = np.float32([[0, 0, 0, bias] for bias in (9, -9, 9, -9)]).ravel()
    policy = Policy(Network(layout, biases_only), Interface(PLAIN.observation_space, spaces.MultiBinary(4)), None)
    masks = np.bool_([[1, 0, 0, 1, 1, 1, 1, 1]])
    for name, export in exports_of(policy, masks=True).items():
        assert export(np.zeros((1, 3), np.float32), action_masks=masks)[0].tolist() == [[0, 1, 1, 0]], name


def test_the_command_goes_by_suffix(cli, tmp_path):
    agent = neuroevo.pretrained("SimpleRace-full-v0")
    observations = np.array([agent.task.env.reset(seed=seed)[0] for seed in range(30)])
    assert cli("export SimpleRace-full-v0 race.ONNX")[0] == cli("export SimpleRace-full-v0 race.py")[0] == 0
    [actions] = onnxruntime.InferenceSession(tmp_path / "race.ONNX").run(["action"], {"observation": observations})
    assert actions == pytest.approx(agent.predict(observations)[0], abs=1e-5)
    assert runpy.run_path(tmp_path / "race.py")["Policy"]().act(observations) == pytest.approx(actions, abs=1e-5)
    assert "need discrete actions" in cli("export SimpleRace-full-v0 masked.onnx --action-masks")[2]


def test_an_agent_that_trained_with_masks_is_exported_with_them(tmp_path):
    class Masked(AnySpaces):
        def action_masks(self):
            return np.ones(3, np.bool_)

    def inputs(masks, **options):
        env = Masked(PLAIN.observation_space, spaces.Discrete(3))
        neuroevo.ES(env, seed=0, compile=False, masks=masks).export(tmp_path / "a.onnx", **options)
        return [each.name for each in onnx.load(tmp_path / "a.onnx").graph.input]

    assert inputs(True) == ["observation", "action_masks"]
    assert inputs(False) == inputs(True, action_masks=False) == ["observation"]


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(UsageError, match="'onnx' extra"):
        neuroevo.pretrained("DoublePole-damping-v0").export(tmp_path / "pole.onnx")
    assert not list(tmp_path.iterdir())


def test_the_torch_module_has_gradients_and_weights_of_its_own():
    agent = neuroevo.ES(AnySpaces(PLAIN.observation_space, PLAIN.action_space), seed=0, hidden=4, compile=False)
    module, before = copy.deepcopy(agent.to_torch()), agent.predict(np.ones(3))[0]
    module(torch.ones(5, 3))[0].sum().backward()
    torch.optim.SGD(module.parameters(), lr=1e-3).step()
    assert (module(torch.ones(3))[0].detach().numpy() < before).all()
    assert (agent.predict(np.ones(3))[0] == before).all()


def test_matrices_are_the_layers_with_their_biases():
    network = Network(Layout(inputs=2, hidden=(2,), outputs=1), np.arange(9, dtype=np.float32))
    found = [(weights.tolist(), biases.tolist()) for weights, biases in network.matrices()]
    assert found == [([[0, 1], [3, 4]], [2, 5]), ([[6, 7]], [8])]
