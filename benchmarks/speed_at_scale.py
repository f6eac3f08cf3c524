"""Sections of speed.py: more cores, starting up, other processors, and larger jobs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from measuring import HERE, POLE, RACE, ROUNDS, SEED, Row, best_rates, seconds_of, training

import neuroevo


def cores(_: str | None) -> Iterator[Row]:
    busy = ["-c", "sum(range(100_000_000))"]
    yield ("Two bare processes, against one", f"{2 * seconds_of(busy) / seconds_of(busy, busy):.2f}×", "")
    for name in ("es", "cmaes", "nde", "neat", "esp"):
        one, two = best_rates(*(training(name, RACE, threads=threads) for threads in (1, 2)))
        yield f"`{name}` on the race, two threads against one", f"{two / one:.2f}×", "1.7×"
    compare = [
        "-m",
        "neuroevo",
        "compare",
        RACE,
        "--agents",
        "memetic",
        "--seeds",
        "4",
        "--timesteps",
        "1.2e9",
        "--jobs",
    ]
    yield (
        "`compare`, two jobs against one",
        f"{seconds_of([*compare, '1']) / seconds_of([*compare, '2']):.2f}×",
        "1.7×",
    )


def start_up(_: str | None) -> Iterator[Row]:
    step = f"import gymnasium as g; e = g.make('gym_simplerace:{RACE}'); e.reset(); e.step([0, 0])"
    for what, command, target in (
        ("`neuroevo --help`", ["-m", "neuroevo", "--help"], "0.3 s"),
        ("Start to first step, with a warm cache", ["-c", step], "1.5 s"),
    ):
        yield what, f"{min(seconds_of(command) for _ in range(ROUNDS)):.2f} s", target
    for name in ("memetic", "neat"):
        with tempfile.TemporaryDirectory() as cache:
            train = ["-m", "neuroevo", "train", RACE, "--agent", name, "--evaluations", "1"]
            yield (
                f"First `train` of `{name}` after install",
                f"{seconds_of(train, NUMBA_CACHE_DIR=cache):.1f} s",
                "25 s",
            )


def builds(_: str | None) -> Iterator[Row]:
    script = f"""
import zlib, neuroevo, timing
for name, env in (("memetic", "{RACE}"), ("esp", "{POLE}")):
    agent = neuroevo.AGENTS[name](env, seed={SEED}, threads=1, stop_when_solved=False).learn(100_000_000)
    y = max(timing.rate(timing.yardstick()) for _ in range(2))
    print(agent.num_timesteps / agent.status.seconds / y, zlib.crc32(agent.champion.network.weights))
"""
    avx2, first = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}, None
    with tempfile.TemporaryDirectory() as cache:
        for build, options in (("freshly compiled", {}), ("from the cache", {}), ("built for AVX2", avx2)):
            environment = os.environ | {"NUMBA_CACHE_DIR": cache} | options
            words = subprocess.check_output([sys.executable, "-c", script], env=environment, cwd=HERE).split()
            first = first or words[1::2]
            bits = "same bits" if words[1::2] == first else "DIFFERENT BITS"
            result = f"{float(words[0]):.0f} Y and {float(words[2]):.0f} Y, {bits}"
            yield f"`memetic` on the race and `esp` on the pole, {build}", result, "no cliff"


def memory(_: str | None) -> Iterator[Row]:
    script = """
import re, sys, neuroevo
agent = neuroevo.AGENTS[sys.argv[1]](sys.argv[2], seed=0, threads=1, stop_when_solved=False)
for share in (1, 9):
    agent.learn(evaluations=share * int(sys.argv[3]))
    print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1024)
"""
    for name, env, usual in (
        ("memetic", RACE, 20_000),
        ("neat", POLE, 50_000),
        ("nde", POLE, 50_000),
        ("es", "CartPole-v1", 1000),
    ):
        first, last = subprocess.check_output([sys.executable, "-c", script, name, env, str(usual)], text=True).split()
        yield (
            f"Peak memory of `{name}` on {env}: {usual:,} evaluations, and ten times that",
            f"{first} MB, {last} MB",
            "300 MB, flat",
        )


def growth(_: str | None) -> Iterator[Row]:
    for name, setting, small in (
        ("es", "pairs", 16),
        ("neat", "population", 100),
        ("memetic", "episodes", 30),
        ("es", "hidden", 16),
    ):
        one, ten = best_rates(*(training(name, RACE, **{setting: size}) for size in (small, 10 * small)))
        yield (
            f"Time a step of `{name}` with ten times `{setting}={small}`",
            f"{one / ten:.2f}×",
            "10×" if setting == "hidden" else "1×",
        )

    from neuroevo.reports.report import write_report

    many = neuroevo.compare(POLE, ["cmaes", "nde"], seeds=100, evaluations=300, progress_bar=False)
    seconds = []
    for runs in ([run for run in many.runs if run.seed < 10],) * 2 + (many.runs,):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            write_report(type(many)(many.experiment, runs, [], ""), Path(folder))
            seconds.append(time.perf_counter() - started)
    yield ("A report of 200 runs, against one of 20", f"{seconds[2] / seconds[1]:.1f}× ({seconds[2]:.1f} s)", "10×")
