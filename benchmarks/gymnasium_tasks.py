"""Each agent with its default settings on Gymnasium's own envs: the table of docs/results.md.

A run stops early once its champion averages a little more than the goal on 100 validation episodes.
It is then scored on 100 others. LunarLander needs `pip install "gymnasium[box2d]"`.
"""

import argparse
import statistics
from typing import Any, NamedTuple

import joblib

import neuroevo

VALIDATION_SEED = 10**6


class Task(NamedTuple):
    goal: float
    margin: float
    timesteps: int
    agents: list[str]


TASKS = {
    "CartPole-v1": Task(475, 15, 2_000_000, list(neuroevo.AGENTS)),
    "Acrobot-v1": Task(-100, 8, 5_000_000, ["es", "cmaes", "nde", "neat"]),
    "Pendulum-v1": Task(-200, 20, 5_000_000, ["es", "cmaes"]),
    "LunarLander-v3": Task(200, 20, 20_000_000, ["cmaes"]),
}


def run(env: str, name: str, seed: int) -> tuple[float, int]:
    """The score of the last policy within the budget, and the steps that it took."""
    task, agent = TASKS[env], neuroevo.AGENTS[name](env, seed=seed)
    last, next_check = (agent.policy, 0), 0

    def goes_on(agent: Any) -> bool:
        nonlocal last, next_check
        if agent.num_timesteps > task.timesteps:
            return False
        last = agent.policy, agent.num_timesteps
        if agent.status.fitness < task.goal + task.margin or agent.num_timesteps < next_check:
            return True
        next_check = agent.num_timesteps + task.timesteps // 20
        return bool(neuroevo.evaluate(agent, seed=VALIDATION_SEED).mean() < task.goal + task.margin)

    agent.learn(task.timesteps, goes_on, progress_bar=False)
    return float(neuroevo.evaluate(last[0], env).mean()), last[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--agents", nargs="+")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print("| Env | Goal | Agent | Median score | Worst | Median steps |\n|---|---|---|---|---|---|")
    for env in options.envs:
        for name in options.agents or TASKS[env].agents:
            seeds = range(options.first_seed, options.first_seed + options.seeds)
            scores, steps = zip(
                *joblib.Parallel(options.jobs)(joblib.delayed(run)(env, name, seed) for seed in seeds), strict=True
            )
            score, spent = statistics.median(scores), statistics.median(steps)
            figures = f"{score:.0f} | {min(scores):.0f} | {spent / 1e6:.2f}M"
            print(f"| {env} | {TASKS[env].goal} | `{name}` | {figures} |", flush=True)
