"""Trains the shipped pole controllers: for each length, the first seed whose solution is robust.

Some solutions are chaotic, and fall if the start moves by 1e-13.
"""

import itertools
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np

import gym_polebalance  # noqa: F401
import neuroevo
from gym_compiled import SuccessTest

POLE, STARTS = "DoublePole-damping-v0", 256

nudges = np.random.default_rng(0).normal(size=(STARTS, 6)) * np.geomspace(1e-13, 2e-3, STARTS)[:, None]
starts = [{"state": np.add([0, 0, 0.07, 0, 0, 0], nudge)} for nudge in nudges]
perturbed = SuccessTest(name="perturbed", starts=starts, steps=100_000, passes_needed=STARTS)

for length in range(4):
    env = gym.make(POLE, pole_increase=length)
    env.unwrapped.success_tests = [perturbed]  # type: ignore[attr-defined]
    for seed in itertools.count():
        agent = neuroevo.CMAES(POLE, seed=seed, env_args={"pole_increase": length}).learn(evaluations=20_000)
        if agent.solved and neuroevo.run_success_tests(agent, env)[0].passed:
            agent.save(Path(sys.argv[1], f"pole-{length}.npz"))
            print(f"length {length}: seed {seed}", *neuroevo.run_success_tests(agent))
            break
