"""Small envs and helpers that the tests share."""

import os
import pickle
import random
import time
import types

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import gym_polebalance  # noqa: F401
import gym_simplerace  # noqa: F401
import neuroevo
from neuroevo.tasks.wrappers import kernel_env

SMALL = {
    "auto": {"round_generations": 1, "patience": 2},
    "memetic": {"local_steps": 3},
    "constrained": {"local_steps": 3, "first_stage": 1, "first_share": 0.3},
    "inverse": {"local_steps": 3, "flip_probability": 0.3},
    "population": {"local_steps": 2, "population": 2, "crossover": "similar_masks"},
    "sharedmask": {"local_generations": 2, "population": 2},
    "coevolution": {"population": 2},
    "nde": {"chromosomes": 5, "stagnation_time": 1, "max_species": 2},
    "neat": {"population": 12, "add_node": 0.3, "add_link": 0.5, "stagnation": 2},
    "esp": {"subpopulation": 8, "trials": 1, "stagnation": 1, "hidden": 2},
    "cmaes": {"hidden": 2, "population": 8, "patience": 3},
    "es": {"pairs": 4, "hidden": (4, 3)},
    "ars": {"pairs": 3},
}
"""Settings with short generations that soon reach every branch: growth, bursts and restarts."""


def _stepping(env):
    """Translating takes a second for each new env, so tests that are not about that step theirs in Python."""
    is_ours = isinstance(env, str) and env.startswith(("SimpleRace", "DoublePole"))
    return {} if is_ours or (isinstance(env, gym.Env) and kernel_env(env)) else {"compile": False}


def small(name, env, seed=0, **settings):
    return neuroevo.AGENTS[name](env, seed=seed, **_stepping(env) | SMALL.get(name, {}) | settings)


QUICK = {
    "ppo": {"n_steps": 32, "n_epochs": 1},
    "recurrentppo": {"n_steps": 32, "n_epochs": 1, "lstm_hidden_size": 4},
    "sac": {"train_freq": 64, "batch_size": 16},
    "dqn": {"train_freq": 64, "gradient_steps": 1, "learning_starts": 100},
}


def quick(name, env, seed=0, **settings):
    return neuroevo.agent_class(name)(env, seed=seed, hidden=8, **_stepping(env) | QUICK.get(name, {}) | settings)


def train(agent, generations):
    goal = agent.status.generation + generations
    return agent.learn(10**15, lambda agent: agent.status.generation < goal)


def fingerprint(agent):
    """All of a run but its timings."""
    status = agent.status._replace(seconds=0, test_seconds=0)
    scaling = agent.policy.scaling
    return (repr(status), agent.champion.network.weights.tobytes(), scaling and scaling.scale.tobytes())


def globals_now():
    """The global generators' states, and torch's thread count."""
    import torch

    legacy = np.random.get_state()  # noqa: NPY002
    return pickle.dumps((random.getstate(), legacy, torch.get_rng_state().numpy(), torch.get_num_threads()))


def play(agent, env, seed, options=None):
    """An episode's return, by the plainest possible loop."""
    observation, _ = env.reset(seed=seed, options=options)
    total, state, ended = 0.0, None, False
    while not ended:
        action, state = agent.predict(observation, state)
        observation, reward, terminated, truncated, _ = env.step(action)
        total, ended = total + float(reward), terminated or truncated
    return total


class Steer(gym.Env):
    """Bring a point to the origin. An episode ends early if it strays."""

    observation_space = spaces.Box(-100, 100, (2,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, noise=1.0, gain=1.0):
        self.noise, self.gain = noise, gain

    @property
    def deterministic(self):
        return self.noise == 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = 1 + self.noise * self.np_random.uniform(-2, 0)
        return self.observe(), {}

    def step(self, action):
        self.x += 0.4 * float(action[0])
        return self.observe(), self.gain * (2 - abs(self.x)), bool(abs(self.x) > 1.5), False, {}

    def observe(self):
        return np.array([self.x, 50.0], np.float32)


class Recorded(gym.Wrapper):
    """An outside count of steps, and of the seeds of episodes that were stepped."""

    def __init__(self, env):
        super().__init__(env)
        self.steps, self.seeds = 0, set()

    def reset(self, *, seed=None, options=None):
        self.last_seed = seed
        return super().reset(seed=seed, options=options)

    def step(self, action):
        self.steps += 1
        self.seeds.add(self.last_seed)
        return super().step(action)


class AnySpaces(gym.Env):
    """Random observations and rewards. It refuses any action that is not in its space."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.steps += 1
        return self.observation_space.sample(), self.np_random.random(), self.steps == 3, False, {}


class Fragile(Steer):
    """Steer, until someone trains on it for long: then it raises, or takes its process down."""

    def __init__(self, how):
        super().__init__()
        self.how, self.steps = how, 0

    def step(self, action):
        self.steps += 1
        if self.steps > 1000:
            if self.how == "crash":
                os._exit(9)
            raise RuntimeError("the motor burnt out")
        return super().step(action)


class Sign(gym.Env):
    """Ten steps, and a point for each at which the action names the sign of the first input."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)

    def draw(self):
        return self.np_random.uniform(-1, 1, 2).astype(np.float32)

    def observe(self):
        self.x = self.draw()
        return self.x

    def reward(self, action):
        return float(action == (self.x[0] > 0))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        reward = self.reward(action)
        self.steps += 1
        return self.observe(), reward, self.steps == 10, False, {}


class Counted(Sign):
    """It writes + to its log when it is made and - when it is closed, and counts its episodes."""

    def __init__(self, log=os.devnull, counts=True):
        self.log, self.counts, self.episodes, self.made_at = str(log), counts, 0, time.time()
        self.note("+")

    def reset(self, *, seed=None, options=None):
        self.episodes += self.counts
        return super().reset(seed=seed)

    def close(self):
        self.note("-")

    def note(self, mark):
        with open(self.log, "a") as file:  # noqa: PTH123
            file.write(mark)


CONFIG, RATE = types.SimpleNamespace(rate=1, unrelated=1), 1
LONG = [1] * 100


class Pay(Sign):
    """One step, whose reward is the product of numbers that are kept in all sorts of places."""

    grade = 1

    def __init__(self):
        self.wage, self.rates, self.ledger = 1.0, np.ones(2), types.SimpleNamespace(rate=1, paid=0)

    def bonus(self):
        return 1

    def step(self, action):
        own = self.wage * self.rates[0] * self.ledger.rate * getattr(self, "tip", 1) * self.bonus()
        self.ledger.paid += 1
        return self.observe(), own * self.grade * CONFIG.rate * RATE, True, False, {}


gym.register("Pay-v0", Pay)
gym.register("Counted-v0", Counted)
gym.register("Steer-v0", Steer, max_episode_steps=8)
gym.register("Fragile-v0", Fragile, max_episode_steps=8)
