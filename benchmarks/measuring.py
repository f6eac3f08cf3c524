"""What the sections of speed.py share: work to time, and ways to time it."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from timing import Work, rate, yardstick

from neuroevo.agents.budget import Budget
from neuroevo.catalogue import agent_class

RACE, POLE = "SimpleRace-extended-v0", "DoublePole-damping-v0"
SEED = 2000  # No setting was tuned on seeds from 1000 up.
ROUNDS = 3
HERE = Path(__file__).parent

Row = tuple[str, str, str]
"""What, the result, and the target."""


def best_rates(*works: Work) -> list[float]:
    return list(np.max([[rate(work) for work in works] for _ in range(ROUNDS + 1)][1:], axis=0))


def in_y(what: str, work: Work, target: str) -> Row:
    ours, y = best_rates(work, yardstick())
    return what, f"{ours / y:,.{int(ours < 20 * y)}f} Y ({ours / 1e6:.3g}M steps/s)", target


def training(name: str, env: Any, seconds: float = 0.25, after: float = 0.5, **settings: Any) -> Work:
    """Training by the wall clock, once past its first moments, when cars stand still."""
    agent = agent_class(name)(env, **{"seed": SEED, "threads": 1} | settings).learn(seconds=after, progress_bar=False)

    def work() -> float:
        before, total = agent.num_timesteps, Budget("seconds", agent.status.seconds + seconds)
        return agent.learn_until(total, progress_bar=False).num_timesteps - before  # type: ignore[no-any-return]

    return work


def peer(python: str | None, *arguments: object) -> float:
    if python is None:
        return np.nan
    command = [python, str(HERE / "peers.py"), *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, stdout=subprocess.PIPE, check=True)
    return float(result.stdout.split()[-1])


def seconds_of(*commands: list[str], **environment: str) -> float:
    """The wall time of Python commands that run side by side, in a new folder."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        quiet: Any = {
            "cwd": folder,
            "env": os.environ | environment,
            "stdout": subprocess.DEVNULL,
            "stderr": subprocess.DEVNULL,
        }
        running = [subprocess.Popen([sys.executable, *each], **quiet) for each in commands]
        if {process.wait() for process in running} != {0}:
            raise RuntimeError(f"failed: {commands}")
        return time.perf_counter() - started
