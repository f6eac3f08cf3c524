"""Your own env: any Gymnasium env will do, and one like this is compiled as it stands."""

import gymnasium as gym
import numpy as np

import neuroevo


class Docking(gym.Env):
    """Bring a drifting boat to rest at the pier."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))  # Metres, and metres a second.
    action_space = gym.spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.boat = np.array([self.np_random.uniform(-50, 50), 0], np.float32)
        return self.boat.copy(), {}

    def step(self, action):
        self.boat[1] += action
        self.boat[0] += self.boat[1]
        return self.boat.copy(), -abs(float(self.boat[0])) / 50, False, False, {}


# With an id, saved agents can rebuild the env, and workers can make copies of it.
gym.register("Docking-v0", Docking, max_episode_steps=30)

agent = neuroevo.CMAES("Docking-v0", seed=0).learn(total_timesteps=300_000)
print(agent.stepping)
print(f"Mean return: {neuroevo.evaluate(agent).mean():.1f}")  # Never moving scores about -15.
agent.export("docking_policy.py")
