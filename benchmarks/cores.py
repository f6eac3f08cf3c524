"""Memory with a wide network, a MuJoCo env on two cores, and one run on a cluster. Run it on an idle machine.

It prints a Markdown table. The cluster starts 32 processes, which need about 8 GB.
"""

import argparse
import logging
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from timing import rate

import neuroevo

Row = tuple[str, str, str]

SEED = 1000
HOPPER = "Hopper-v5"

# Dask's watch on itself takes a few hundredths of a core for each worker: here, over half of the machine.
UNMONITORED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
}

PEAK = """
import resource, sys, neuroevo
agent = neuroevo.ES("Humanoid-v5", seed=0, hidden=(256, 256), pairs=int(sys.argv[1]), threads=1, max_episode_steps=2)
assert agent.learn(1).champion.network.layout.inputs == 348
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
"""


def memory(_: argparse.Namespace) -> Iterator[Row]:
    # The first run fills Numba's cache: compiling takes more memory than training.
    *_, few, many = (int(subprocess.check_output([sys.executable, "-c", PEAK, pairs])) for pairs in ("16", "16", "256"))
    yield "Peak memory of `es` with a 348-256-256-17 network: 16 pairs, and 256", f"{few} MB, {many} MB", "flat"


def hopper(_: argparse.Namespace) -> Iterator[Row]:
    """Both play the very same generations, in turns, once the workers have started."""
    for name in ("ars", "auto", "es"):
        with (
            neuroevo.AGENTS[name](HOPPER, seed=SEED, threads=1) as one,
            neuroevo.AGENTS[name](HOPPER, seed=SEED, threads=2) as two,
        ):
            while "processes" not in two.stepping:
                two.learn(2000, progress_bar=False)
            one.learn_until(two.goal, progress_bar=False)
            seconds = np.sum([[1 / rate(_learning(each, 12_000)) for each in (one, two)] for _ in range(4)], axis=0)
            assert one.num_timesteps == two.num_timesteps
        yield f"`{name}` on Hopper, two cores against one", f"{seconds[0] / seconds[1]:.2f}×", "1.8×"


def _learning(agent: Any, timesteps: int) -> Callable[[], float]:
    return lambda: bool(agent.learn(timesteps, progress_bar=False))


class Sleeper(gym.Env[Any, Any]):
    """An episode has 1 to 9 steps, each of which sleeps in place of computing."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (8,))

    def __init__(self, step_seconds: float) -> None:
        self.step_seconds = step_seconds

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.left, self.goal = self.np_random.integers(1, 10), self.np_random.uniform(-1, 1, 8).astype(np.float32)
        return self.goal, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        time.sleep(self.step_seconds)
        self.left -= 1
        return self.goal, -float(np.abs(action - self.goal).sum()), bool(self.left == 0), False, {}


def cluster(options: argparse.Namespace) -> Iterator[Row]:
    """Efficiency is the time that the env slept, over the time that the workers had. Rematches count."""
    import dask
    from distributed import Client, LocalCluster

    count = options.workers
    with (
        dask.config.set(UNMONITORED),
        LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as local,
        Client(local) as client,
    ):
        client.wait_for_workers(count)
        for step_seconds in (0.05, 0.01):
            with neuroevo.ES(
                lambda seconds=step_seconds: Sleeper(seconds), seed=SEED, pairs=8 * count, compile=False, cluster=client
            ) as agent:
                before = agent.learn(evaluations=1, progress_bar=False).num_timesteps  # Workers import and make envs.
                started = time.perf_counter()
                agent.learn(evaluations=2 * 16 * count, progress_bar=False)
                slept, had = (agent.num_timesteps - before) * step_seconds, count * (time.perf_counter() - started)
            what = f"{count} workers, {8 * count} pairs, episodes that sleep {5000 * step_seconds:.0f} ms on average"
            yield f"Efficiency of `es` on {what}", f"{slept / had:.0%}", "80%" if step_seconds == 0.05 else ""


SECTIONS = {each.__name__: each for each in (memory, hopper, cluster)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--workers", type=int, default=32, help="of the cluster")
    options = parser.parse_args()
    print("| What | Measured | Target |\n|---|---|---|")
    for section in options.only:
        for row in SECTIONS[section](options):
            print("|", " | ".join(row), "|", flush=True)
