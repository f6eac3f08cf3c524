"""pycma's CMA-ES on Pendulum. Needs `pip install cma`."""

import cma

import neuroevo

problem = neuroevo.Problem("Pendulum-v1", hidden=4, episodes=32, seed=0)
optimiser = cma.CMAEvolutionStrategy(problem.initial, 1.0, {"popsize": 32, "seed": 1, "verbose": -9})
for _ in range(150):
    vectors = optimiser.ask()
    optimiser.tell(vectors, list(-problem(vectors)))  # pycma minimises.

agent = problem.agent(optimiser.mean)
print(f"pycma: {neuroevo.evaluate(agent, episodes=100).mean():.0f} after {problem.num_timesteps:,} steps")
