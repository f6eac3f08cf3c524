"""`auto` with no settings on the field's standard tasks: the first table of docs/results.md.

Each run is scored on unseen episodes, by its last policy within the budget. Seconds are CPU time on one
thread, after compiling. Runs are added to a file as they finish, and those already in it are not made again.
Needs the `mujoco` and `box2d` extras. The agent `sb3-ars` is sb3-contrib's ARS, with RL Zoo's settings.
"""

import argparse
import json
import math
import time
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import scipy.stats

import neuroevo

VALIDATION_SEED, VALIDATION_EPISODES, MARGIN = 10**6, 10, 1.02


class Task(NamedTuple):
    target: float | None
    unit: str
    budgets: tuple[float, ...]
    episodes: int
    env_args: dict[str, Any] | None = None


TASKS = {
    "Swimmer-v5": Task(340, "steps", (1e6,), 20),
    "Hopper-v5": Task(3200, "steps", (3.5e6,), 20),
    "HalfCheetah-v5": Task(4500, "steps", (6e6,), 20),
    "LunarLanderContinuous-v3": Task(200, "steps", (1e6,), 100),
    "CartPole-v1": Task(499, "seconds", (2,), 100),
    "Pendulum-v1": Task(-165, "seconds", (2,), 300),
    "Acrobot-v1": Task(-80, "seconds", (2,), 300),
    "MountainCar-v0": Task(-103, "seconds", (2,), 300),
    "MountainCarContinuous-v0": Task(94, "seconds", (2,), 100),
    "FrozenLake-v1": Task(0.68, "seconds", (2,), 1000),
    "SimpleRace-extended-v0": Task(16, "seconds", (1, 8, 24, 62, 145), 300, {"discrete": True}),
    # These two played no part in the design.
    "InvertedDoublePendulum-v5": Task(9100, "steps", (5e5,), 20),
    "FrozenLake8x8-v1": Task(0.85, "seconds", (2,), 1000),
}

# From hyperparams/ars.yml of RL Baselines3 Zoo, which has them for version 3 of each env.
ZOO_NAMES = ("learning_rate", "delta_std", "n_delta", "n_top", "alive_bonus_offset")
ZOO = {
    "Swimmer-v5": ((0.02, 0.01, 1, 1, 0), False),
    "Hopper-v5": ((0.01, 0.025, 8, 4, -1), True),
    "HalfCheetah-v5": ((0.02, 0.03, 32, 4, 0), True),
}


class Snapshots:
    """A callback that keeps the last policy within each budget."""

    leaves_env_alone = True

    def __init__(self, task: Task, stop_early: bool) -> None:
        self.task, self.started, self.kept = task, time.process_time(), {}
        self.enough = MARGIN * task.target if stop_early and task.unit == "steps" and task.target else math.inf

    def __call__(self, agent: Any) -> bool:
        spent = agent.num_timesteps if self.task.unit == "steps" else time.process_time() - self.started
        self.kept |= {budget: (agent.policy, agent.num_timesteps) for budget in self.task.budgets if spent <= budget}
        if agent.status.fitness >= self.enough:
            returns = neuroevo.evaluate(agent, episodes=VALIDATION_EPISODES, seed=VALIDATION_SEED)
            if returns.mean() >= self.enough:
                return False
        return spent < self.task.budgets[-1]


def run_ours(env: str, name: str, seed: int, stop_early: bool) -> list[tuple[float, int]]:
    task = TASKS[env]
    if task.unit == "seconds":  # Compiles all that the run will need.
        neuroevo.AGENTS[name](env, seed=0, threads=1, env_args=task.env_args).learn(seconds=0.2)
    agent = neuroevo.AGENTS[name](env, seed=seed, threads=1, env_args=task.env_args)
    agent.learn(1)
    snapshots = Snapshots(task, stop_early)
    snapshots.started -= agent.status.seconds
    agent.learn(10**15, snapshots, progress_bar=False)
    return [(score(policy, env), steps) for policy, steps in map(snapshots.kept.get, task.budgets)]


def run_sb3_ars(env: str, seed: int) -> list[tuple[float, int]]:
    """It finishes its last update, and so goes a little over the budget."""
    import torch
    from sb3_contrib import ARS
    from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

    torch.set_num_threads(1)
    values, normalises = ZOO[env]
    lanes = VecNormalize(VecMonitor(DummyVecEnv([lambda: gym.make(env)])), norm_obs=normalises, norm_reward=False)
    model = ARS("LinearPolicy", lanes, seed=seed, **dict(zip(ZOO_NAMES, values, strict=True)))
    model.learn(int(TASKS[env].budgets[-1]))

    class Normalising:
        def predict(self, observation: Any, *_: Any, **__: Any) -> Any:
            return model.predict(lanes.normalize_obs(observation), deterministic=True)

    return [(score(Normalising(), env), model.num_timesteps)]


def score(policy: Any, env: str) -> float:
    task = TASKS[env]
    return float(neuroevo.evaluate(policy, gym.make(env, **task.env_args or {}), episodes=task.episodes).mean())


def read(file: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, file.read_text().splitlines())) if file.exists() else []


def print_table(runs: list[dict[str, Any]]) -> None:
    print("| Env | Agent | Budget | Target | Runs | Median | IQM | Worst | Median steps |\n" + "|---" * 9 + "|")
    for env, task in TASKS.items():
        for name in dict.fromkeys(run["agent"] for run in runs if run["env"] == env):
            results = np.array([run["results"] for run in runs if (run["env"], run["agent"]) == (env, name)])
            for budget, (scores, steps) in zip(task.budgets, results.transpose(1, 2, 0), strict=True):
                figures = (np.median(scores), scipy.stats.trim_mean(scores, 0.25), scores.min())
                cells = [env, name, f"{budget:,.0f} {task.unit}", task.target, len(scores)]
                cells += [*(f"{each:.4g}" for each in figures), f"{np.median(steps) / 1e6:.2f}M"]
                print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--envs", nargs="*", choices=TASKS, default=TASKS)
    parser.add_argument("--agents", nargs="+", default=["auto"])
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--steps", type=float, help="Another budget for every env.")
    parser.add_argument("--stop-early", action="store_true", help="End a run of steps once it is 2%% over the target.")
    parser.add_argument("--out", type=Path, default=Path("runs/defaults.jsonl"))
    options = parser.parse_args()
    if options.steps:
        TASKS = {env: task._replace(target=None, unit="steps", budgets=(options.steps,)) for env, task in TASKS.items()}
    options.out.parent.mkdir(parents=True, exist_ok=True)
    terms = {"steps": options.steps, "stop_early": options.stop_early}
    for env in options.envs:
        for name in options.agents:
            for seed in range(options.first_seed, options.first_seed + options.seeds):
                run = {"env": env, "agent": name, "seed": seed} | terms
                if any(run.items() <= done.items() for done in read(options.out)):
                    continue
                results = run_sb3_ars(env, seed) if name == "sb3-ars" else run_ours(env, name, seed, options.stop_early)
                with options.out.open("a") as file:
                    print(json.dumps(run | {"results": results}), file=file)
    print_table([run for run in read(options.out) if terms.items() <= run.items()])
