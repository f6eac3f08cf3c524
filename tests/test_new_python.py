"""Envs and kernels that use the newest Python's syntax."""

import sys

import gymnasium as gym
import pytest
from gymnasium.envs.registration import EnvSpec
from translate_tools import assert_same, module, small_env

import neuroevo
from gym_compiled.ingredients import Ingredients

needs_lazy_imports = pytest.mark.skipif(sys.version_info < (3, 15), reason="`lazy import` came with Python 3.15")

DRIFTING = """
lazy from {helpers} import cos, tan
lazy import no_such_renderer

class Drifting(gym.Env):
    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-5, 5)
        return np.float32([self.x]), {{}}

    def step(self, action):
        self.x = tan(self.x) if self.x > 1e6 else self.x + action * cos(0.1)
        return np.float32([self.x]), -abs(self.x), False, False, {{}}

    def render(self):
        return no_such_renderer.draw(self.x)
"""


def test_generics_late_annotations_and_strict_map_compile():
    step = """
        def doubled[T](x: T) -> DefinedNowhere:
            return 2 * x
        try:
            share = 6 // int(action)
        except ZeroDivisionError, KeyError:
            share = 7
        return list(map(max, [doubled(action), 1], [3, share], strict=True))
    """
    assert_same(small_env(step))


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    """The name of a module that has not been imported. From any other, Python imports at once."""
    name = f"helpers_{tmp_path.name}"
    (tmp_path / f"{name}.py").write_text("from math import cos, tan\nfrom numpy.random import rand", "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    return name


@needs_lazy_imports
@pytest.mark.parametrize("compile", [True, False])
def test_a_lazy_import_neither_stops_compiling_nor_counts_as_a_change(compile, helpers, tmp_path, monkeypatch):
    kind = module(DRIFTING.format(helpers=helpers)).Drifting
    monkeypatch.setitem(gym.registry, "Drifting-v0", EnvSpec("Drifting-v0", kind, max_episode_steps=9))
    agent = neuroevo.ES(gym.make("Drifting-v0"), seed=0, compile=compile).learn(1000)
    agent.save(tmp_path / "agent.npz")
    assert agent.compiled == compile
    assert neuroevo.evaluate(neuroevo.load(tmp_path / "agent.npz")).mean() == neuroevo.evaluate(agent).mean()


@needs_lazy_imports
def test_a_kernels_lazy_import_is_seen_through(helpers):
    step = module(f"lazy from {helpers} import rand\ndef step():\n    return rand()").step
    assert Ingredients(step).random_draws == [("step", "rand")]
