"""Envs made from text, and a comparison of kernel and env that owes nothing to `Translation.mismatch`."""

import textwrap

import numpy as np

from gym_compiled.batch import advance
from gym_compiled.generated import module_from_source
from gym_compiled.translate import translate

PRELUDE = '''
import bisect, operator, collections, copy, dataclasses, enum, functools, itertools, math, random, time, typing
import gymnasium as gym
import numpy as np
from gymnasium import spaces

TYPES = {each: code for code, each in enumerate(
    [bool, int, float, np.bool_, np.int8, np.uint8, np.int32, np.int64, np.uint64, np.float32, np.float64]
)}

def described(value):
    """A value's numbers, followed by a number for its type and shape."""
    if isinstance(value, np.ndarray):
        return [float(each) for each in value.ravel()] + [100.0 * (1 + value.ndim) + TYPES[value.dtype.type]]
    if isinstance(value, (tuple, list)):
        return [number for each in value for number in described(each)]
    return [float(value), float(TYPES[type(value)])]
'''

_SMALL_ENV = """
class Small(gym.Env):
    action_space = {action_space}

    def __init__(self):
        self.observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
{init}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng = self.np_random
{reset}
        return np.zeros(self.observation_space.shape), {{}}

    def step(self, action):
        return np.array(described(self.advance(action, self.np_random))), 0.0, False, False, {{}}

    def advance(self, action, rng):
{step}
"""


def module(text):
    return module_from_source(PRELUDE + textwrap.dedent(text))


def small_env(step, reset="pass", init="pass", before="", action_space="spaces.Discrete(4)"):
    """An env that observes what the code of `step` returns, types included."""
    parts = {"init": init, "reset": reset, "step": step}
    indented = {name: textwrap.indent(textwrap.dedent(code).strip("\n"), " " * 8) for name, code in parts.items()}
    made = module(textwrap.dedent(before) + _SMALL_ENV.format(action_space=action_space, **indented))
    env = made.Small()
    env.action_space.seed(0)
    for seed in range(100):
        env.reset(seed=seed)
        try:
            with np.errstate(all="ignore"):
                shape = env.step(env.action_space.sample())[0].shape
        except ArithmeticError, LookupError, ValueError:
            continue
        env.observation_space = made.spaces.Box(-np.inf, np.inf, shape, np.float64)
        break
    return env


def play_both(env, steps=20, lanes=32, tolerance=1e-9, translation=None):
    """Assert that each step not flagged is the env's. Returns which seeds the kernel flagged, and which raised."""
    env.reset(seed=0)
    translation = translation or translate(env)
    batch, history = translation.batch(lanes, translation.time_limit), []
    env.action_space.seed(1)
    actions = [[env.action_space.sample() for _ in range(lanes)] for _ in range(steps)]
    batch.episodes["seed"], batch.episodes["number"] = range(lanes), -1
    batch.restart(np.ones(lanes, bool))
    for row in [None, *actions]:
        if row is not None:
            batch.actions[...] = [translation.actions.flatten(action) for action in row]
            advance(batch.address, False)
        observed = np.concatenate(batch.blocks["observation"].transpose(0, 2, 1))[:lanes]
        history.append(np.column_stack((observed, batch.rewards, batch.terminated, batch.truncated)))

    flagged, raised = np.zeros((2, lanes), bool)
    for seed in range(lanes):
        for step, found in enumerate(row[seed] for row in history):
            flagged[seed] = np.isnan(history[max(step, 1)][seed, -3])
            try:
                with np.errstate(all="ignore"):
                    observation, *outcome, _ = (
                        env.step(actions[step - 1][seed]) if step else (env.reset(seed=seed)[0], 0, 0, 0, {})
                    )
            except Exception:
                raised[seed] = True
                assert flagged[seed], f"seed {seed}, step {step}: the env raises, and the kernel does not flag"
            if flagged[seed] and (step or raised[seed]):
                break
            if not flagged[seed]:
                expected = np.append(translation.observations.flatten(observation), outcome)
                wrong = np.flatnonzero(~np.isclose(found, expected, tolerance, tolerance, equal_nan=True))
                assert not len(wrong), f"seed {seed}, step {step}, {wrong}: {found[wrong]} is not {expected[wrong]}"
                if any(outcome[1:]):
                    break
    assert translation.is_current()
    return flagged, raised


def assert_same(env, **settings):
    """The kernel plays every episode, unless the env raises."""
    flagged, raised = play_both(env, **settings)
    assert (flagged == raised).all(), f"needless flags, from among {translate(env).flags}"
    assert not raised.all()
