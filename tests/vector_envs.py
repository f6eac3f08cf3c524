"""Vector envs for the tests. Their true returns can be worked out by hand."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space


class Fuses(VectorEnv):
    """Each episode lasts 1 or 20 steps, by the toss of a coin that all lanes share, or else as long as its lane says.

    A step's reward is 1, plus the action. An observation is the steps left, and those taken.
    """

    def __init__(self, num_envs=4, mode=AutoresetMode.NEXT_STEP, lengths=None, poison=None):
        self.num_envs, self.mode, self.lengths, self.poison = num_envs, mode, lengths, poison
        self.metadata = {"autoreset_mode": mode}
        self.single_observation_space = spaces.Box(0, 20, (2,))
        self.single_action_space = spaces.Discrete(2)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.state, self.calls, self.real_steps = np.zeros((num_envs, 2), np.float32), 0, 0

    def _light(self, chosen):
        lengths = self.lengths or self.np_random.choice([1, 20], self.num_envs)
        self.state[chosen] = np.transpose([lengths, [0] * self.num_envs])[chosen]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        takes_masks = options and self.mode is AutoresetMode.DISABLED
        self._light(options["reset_mask"] if takes_masks else np.ones(self.num_envs, bool))
        return self.state, {}

    def step(self, actions):
        assert self.action_space.contains(actions)
        spent = self.state[:, 0] == 0
        assert self.mode is AutoresetMode.NEXT_STEP or not spent.any()
        self.calls, self.real_steps = self.calls + 1, self.real_steps + int((~spent).sum())
        self.state += [-1, 1]
        ended, rewards, info = self.state[:, 0] == 0, np.where(spent, 1000.0, 1 + actions), {}
        if self.poison and self.state[2, 1] == 3:
            (rewards if self.poison == "reward" else self.state[:, 0])[2] = np.nan
        if self.mode is AutoresetMode.SAME_STEP:
            spent, info = ended, {"final_obs": self.state.copy()}
        self._light(spent)
        return self.state, rewards, ended, np.zeros(self.num_envs, bool), info


class Same(VectorWrapper):
    """Changes nothing, and leaves no shortcut."""


class Elapsed(VectorWrapper):
    """Pays the steps since its last reset, in every lane: a reset of one lane would spoil the rest."""

    def reset(self, *, seed=None, options=None):
        self.elapsed = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, actions):
        self.elapsed += 1
        observations, rewards, *rest = self.env.step(actions)
        return observations, rewards * self.elapsed, *rest


gym.register("Fuses-v0", vector_entry_point=Fuses)
