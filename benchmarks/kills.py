"""Kills a run at 20 random moments, resumes it each time, and compares it with an unbroken one."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import neuroevo

KILLS = 20


def contents(folder: Path) -> tuple[Any, ...]:
    """Everything that a run saved, but for its timings."""
    with np.load(folder / "agent.npz") as archive:
        arrays = {name: archive[name].tobytes() for name in archive if name != "header"}
        arrays["history"] = repr(archive["history"][["generation", "evaluations", "timesteps", "fitness"]].tolist())
        header = json.loads(archive["header"].item())
    header["progress"] |= {"seconds": 0, "test_seconds": 0}
    log = np.loadtxt(folder / "progress.csv", delimiter=",", skiprows=1, usecols=(0, 1, 2, 4))
    return json.dumps(header), arrays, log.tobytes()


def survives(env: str, agent: str, root: Path, rng: random.Random) -> bool:
    def train(name: str, timesteps: float) -> list[str]:
        options = f"--agent {agent} --timesteps {timesteps} --checkpoint-seconds 0.005 --threads 1 --resume"
        options += " --env-arg max_episode_steps=25"  # So that generations end between kills.
        return [sys.executable, "-m", "neuroevo", "train", env, *options.split(), "--out", str(root / name)]

    log = root / "broken/progress.csv"
    for _ in range(KILLS):
        before = log.stat().st_mtime_ns if log.exists() else 0
        with subprocess.Popen(train("broken", 1e15), stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and not (log.exists() and log.stat().st_mtime_ns > before):
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.8))
            process.kill()
    total = round(1.2 * neuroevo.load(root / "broken/agent.npz").num_timesteps)
    for name in ("broken", "whole"):
        subprocess.run(train(name, total), capture_output=True, check=True)
    return contents(root / "broken") == contents(root / "whole")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="CartPole-v1")
    parser.add_argument("--agents", nargs="+", default=list(neuroevo.AGENTS))
    options = parser.parse_args()
    for name in options.agents:
        with tempfile.TemporaryDirectory() as temporary:
            same = survives(options.env, name, Path(temporary), random.Random(name))
        print(f"{name}: {'bit-identical' if same else 'DIFFERENT'} after {KILLS} kills", flush=True)
