"""The three steps: make an env, evolve a controller, and compare that with PPO."""

import gymnasium as gym

import gym_simplerace  # noqa: F401  (Registers the ids.)
import neuroevo

env = gym.make("SimpleRace-extended-v0")

agent = neuroevo.Auto(env, seed=0).learn(total_timesteps=100_000_000)
print(f"Waypoints a race: {neuroevo.evaluate(agent, env, episodes=300).mean():.1f}")
agent.save("driver.npz")

print(neuroevo.compare(env, ["auto", "ppo"], seeds=1, seconds=2, points=4, out="comparison"))
