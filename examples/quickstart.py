"""The three steps: make an env, evolve a controller, and compare that with PPO."""

import gymnasium as gym

import gym_simplerace  # noqa: F401  (Registers the ids.)
import neuroevo

env = gym.make("SimpleRace-extended-v0")

agent = neuroevo.MemeticClimber(env, seed=0).learn(evaluations=2_000)
print(f"Waypoints a race: {neuroevo.evaluate(agent, env, episodes=300).mean():.1f}")
agent.save("memetic.npz")

print(neuroevo.compare(env, ["memetic", "ppo"], seeds=1, seconds=2, points=4, out="comparison"))
