"""Your own fitness function in place of an env: NEAT learns XOR."""

import numpy as np

import neuroevo

INPUTS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
WANTED = np.array([-1, 1, 1, -1])  # Outputs lie in [-1, 1].


def fitness(network):
    error = np.abs(network(INPUTS)[:, 0] - WANTED).sum() / 2
    return (4 - error) ** 2


task = neuroevo.FitnessFunction(fitness, inputs=2, outputs=1)
agent = neuroevo.NEAT(task, seed=0).learn(evaluations=100_000, target_return=15)
print("Signs:", np.sign(agent.predict(INPUTS)[0][:, 0]).astype(int))
