"""Times training and scoring on vector envs against their bare rate, as rows for docs/speed.md. Needs EnvPool.

The bare rate counts every lane of every `step`, with ready-made actions. Ours counts only the steps of episodes, so it
also pays for reset steps, and for lanes that wait for a generation's last episodes. The share of lanes that were in an
episode, over the calls of `step`, is given as "busy".
"""

import argparse
import functools
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import envpool
import gymnasium as gym
from timing import Work

import neuroevo
from neuroevo.evaluation.episodes import Episodes
from neuroevo.evaluation.scoring import player

SEED, ROUNDS, TARGET = 2000, 2, "85%"
EPISODES_A_LANE = 8
"""In each generation, and in scoring."""

ENVS: dict[str, tuple[Callable[..., Any], tuple[int, int]]] = {
    "sync": (functools.partial(gym.make_vec, "CartPole-v1", vectorization_mode="sync"), (8, 32)),
    "native": (functools.partial(gym.make_vec, "CartPole-v1"), (8, 256)),
    "pool": (functools.partial(envpool.make_gymnasium, "CartPole-v1"), (8, 256)),
    "mujoco": (functools.partial(envpool.make_gymnasium, "HalfCheetah-v5", max_episode_steps=50), (8, 32)),
}
NAMES = {
    "sync": "`SyncVectorEnv` of CartPole",
    "native": "Gymnasium's native CartPole",
    "pool": "EnvPool's CartPole",
    "mujoco": "EnvPool's HalfCheetah",
}


def bare(env: Any, agent: Any, calls: int) -> Work:
    """With actions that the agent took earlier, since the cost of MuJoCo's step depends on what the body does."""
    observations, actions = env.reset()[0], []
    for _ in range(calls):
        actions.append(agent.predict(observations)[0])
        observations = env.step(actions[-1])[0]

    def work() -> float:
        env.reset()
        for each in actions:
            env.step(each)
        return calls * int(env.num_envs)

    return work


def rows(name: str, lanes: int, clock: Callable[[], float]) -> Iterator[tuple[str, str, str]]:
    env, episodes = ENVS[name][0](num_envs=lanes), EPISODES_A_LANE * lanes
    agent = neuroevo.ES(env if name == "mujoco" else "CartPole-v1", seed=SEED, pairs=episodes // 2, threads=1)
    agent.learn(evaluations=episodes * (1 if name == "mujoco" else 8), progress_bar=False)  # Past its first falls.
    agent.set_env(env)

    def train() -> float:
        before = agent.num_timesteps
        return agent.learn(evaluations=episodes, progress_bar=False).num_timesteps - before

    def score() -> float:
        with player(agent, agent.task, 1) as play:
            return play(Episodes(0, episodes)).steps

    def counted_step(*arguments: Any) -> Any:
        nonlocal calls
        calls += 1
        return step(*arguments)

    def measured(work: Work) -> tuple[float, float]:
        """Its rate, and the share of lanes that were busy."""
        before, started = calls, clock()
        steps = work()
        return steps / (clock() - started), steps / max(1, calls - before) / lanes

    calls, step = 0, env.step
    if name != "sync":  # Whose envs are stepped directly.
        env.step = counted_step

    works = (bare(env, agent, 400 if name == "mujoco" else 2000), train, score)
    rounds = [list(map(measured, works)) for _ in range(ROUNDS + 1)][1:]
    (theirs, _), *ours = map(max, zip(*rounds, strict=True))
    for what, (our, busy) in zip(("`es` training", "Scoring"), ours, strict=True):
        result = f"{our / theirs:.0%} ({our / 1e6:.3g}M steps/s" + f", {busy:.0%} busy" * bool(calls) + ")"
        yield f"{what} on {NAMES[name]}, {lanes} lanes, against stepping it", result, TARGET


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=ENVS, default=ENVS)
    parser.add_argument("--cpu", action="store_true", help="go by CPU time, on a machine that is not idle")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", ".*precision lowered")
    print("| What | Measured | Target |\n|---|---|---|")
    for name in options.only:
        for lanes in ENVS[name][1]:
            for row in rows(name, lanes, time.process_time if options.cpu else time.perf_counter):
                print("|", " | ".join(row), "|", flush=True)
