"""Times everything that users call, and prints the table of docs/speed.md. Run it on an idle machine.

Each ratio's two sides are timed in turn, best of several. Y is the rate of stepping
`gym.make("CartPole-v1")`.
"""

import argparse
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from timing import Work, rate, repeating, stepping, vector_stepping, yardstick

import neuroevo
from neuroevo.agents.budget import Budget
from neuroevo.algorithms.search import Champion, Search
from neuroevo.catalogue import agent_class
from neuroevo.evaluation.choice import evaluator_for
from neuroevo.evaluation.episodes import Episodes
from neuroevo.tasks.making import announced_ids

RACE, POLE = "SimpleRace-extended-v0", "DoublePole-damping-v0"
CLIMBERS = ("hill", "simultaneous", "memetic", "constrained", "inverse")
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


def race(_: str | None) -> Iterator[Row]:
    for name in CLIMBERS:
        yield in_y(f"`{name}` training on the extended race", training(name, RACE), "800 Y")
    yield in_y("`es`, the paper's 6 hidden neurons", training("es", RACE, hidden=6), "500 Y")
    yield in_y("`es`, 32-32 hidden neurons", training("es", RACE, hidden=(32, 32)), "100 Y")
    for name in ("nde", "neat", "esp", "cmaes"):
        yield in_y(f"`{name}` training on the extended race", training(name, RACE), "150 Y")


def pole(_: str | None) -> Iterator[Row]:
    solved = neuroevo.NDE(POLE, seed=SEED).learn(evaluations=10**6)
    network, evaluator = solved.champion.network, evaluator_for(solved.task, solved.interface, 1)
    noise = np.random.default_rng(0).normal(1, 0.001, (1000, network.layout.size))
    population = neuroevo.Population(network.layout, np.float32(network.weights * noise))
    yield in_y(
        "Evaluating 1,000 balancing networks", lambda: evaluator.play(population, None, Episodes(0, 1)).steps, "200 Y"
    )

    for name in ("nde", "neat", "esp", "cmaes"):
        runs = [neuroevo.AGENTS[name](POLE, seed=SEED + run, threads=1).learn(evaluations=100_000) for run in range(8)]
        ours = sum(run.num_timesteps for run in runs) / sum(run.status.seconds for run in runs)
        [y] = best_rates(yardstick())
        yield (f"`{name}`, whole runs on the pole", f"{ours / y:.0f} Y ({ours / 1e6:.3g}M steps/s)", "25 Y")


class _RandomFitness(Search):
    """Lets an algorithm run with no evaluation."""

    inputs, outputs, bias, generation, deterministic = 3, 1, False, 0, True

    def __init__(self) -> None:
        self.rng = np.random.default_rng(SEED)

    def evaluate(self, *populations: Any, in_pairs: bool = False) -> Any:
        return self.rng.random(sum(map(len, populations)))

    def rescore(self, population: Any, known: Any, *, fresh: bool = False) -> Any:
        return known

    def defend(self, champion: Champion, challenger: Champion) -> Champion:
        return challenger


def generations(name: str, count: int) -> Work:
    algorithm = neuroevo.AGENTS[name](POLE).algorithm

    def work() -> float:
        state = algorithm.start(search := _RandomFitness())
        for _ in range(count):
            state = algorithm.advance(state, search)
        return count

    return work


def algorithms(python: str | None) -> Iterator[Row]:
    for name, count, rival, target in (("neat", 20, "neat_python", "10×"), ("cmaes", 40, "cmaes_library", "")):
        [ours], theirs = best_rates(generations(name, count)), peer(python, rival)
        what = f"A `{name}` generation without evaluation, against {rival.replace('_', '-')}"
        yield (what, f"{ours / theirs:.1f}× ({1e3 / ours:.2g} ms against {float(f'{1e3 / theirs:.3g}'):,g} ms)", target)


def envs(python: str | None) -> Iterator[Row]:
    for id in announced_ids():
        env = gym.make(id)
        action = np.full(env.action_space.shape or (), 0.5, np.float32)
        yield in_y(f"`env.step`, {id}", stepping(env, [action, -action]), "2 Y")
    for count, target in ((16, "2×"), (256, "2×"), (4096, "1×")):
        theirs = max(peer(python, "native_vector", count), peer(python, "envpool", count))
        lanes = [gym.make_vec(id, count) for id in announced_ids()]
        ratios = (
            np.array(best_rates(*(vector_stepping(each, count, each.single_action_space) for each in lanes))) / theirs
        )
        what = f"`VectorEnv.step` of {count:,}, against the faster of Gymnasium's and EnvPool's CartPole"
        yield what, f"{ratios.min():.1f}× to {ratios.max():.1f}× over the six ids", target


def plain(python: str | None) -> Iterator[Row]:
    for id in ("CartPole-v1", "Pendulum-v1"):
        env = gym.make(id)
        env.action_space.seed(0)
        bare = stepping(env, [0, 1] if id == "CartPole-v1" else [env.action_space.sample()] * 2, 30_000)
        *ours, alone = best_rates(*(training(name, id, 0.1, 0.1, compile=False) for name in neuroevo.AGENTS), bare)
        yield (
            f"Each agent on {id} with `compile=False`, against stepping it",
            f"{min(ours) / alone:.0%} to {max(ours) / alone:.0%}",
            "80%",
        )
        for rival, name, target in (("evotorch", "EvoTorch", "2×"), ("ars", "SB3's ARS", "10×")):
            yield (f"The slowest of them, against {name}", f"{min(ours) / peer(python, rival, id):.1f}×", target)


class _Idle(gym.Env[Any, Any]):
    """Its step costs next to nothing, so that what training adds stands out."""

    def __init__(self, observations: gym.Space[Any], actions: gym.Space[Any]) -> None:
        self.observation_space, self.action_space, self.steps = observations, actions, 0
        observations.seed(0)
        self.samples = [observations.sample() for _ in range(8)]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.steps = 0
        return self.samples[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self.steps += 1
        return self.samples[self.steps & 7], 1.0, self.steps == 1000, False, {}


def networks(_: str | None) -> Iterator[Row]:
    box, choice = gym.spaces.Box(-1, 1, (8,)), gym.spaces.Discrete(4)
    wide = _Idle(gym.spaces.Box(-1, 1, (348,)), gym.spaces.Box(-1, 1, (17,)))
    agent = neuroevo.ES(wide, seed=SEED, hidden=(256, 256), pairs=1, compile=False).learn(1, progress_bar=False)
    rng, observation = np.random.default_rng(0), wide.samples[0]
    layers = [
        (rng.normal(0, 0.1, shape).astype(np.float32), np.zeros(shape[0], np.float32))
        for shape in ((256, 348), (256, 256), (17, 256))
    ]

    def with_numpy() -> Any:
        return functools.reduce(lambda values, layer: np.tanh(layer[0] @ values + layer[1]), layers, observation)

    ours, theirs = best_rates(repeating(lambda: agent.predict(observation), 5000), repeating(with_numpy, 5000))
    result = f"{theirs / ours:.2f}× ({1e6 / ours:.1f} µs against {1e6 / theirs:.1f})"
    yield "Time of `predict` with a 348-256-256-17 network, against NumPy's", result, "2× at most"

    for name, space in (
        ("`Box` of 8", box),
        ("`Discrete(16)`", gym.spaces.Discrete(16)),
        ("`Discrete(500)`", gym.spaces.Discrete(500)),
        ("`Discrete(10000)`", gym.spaces.Discrete(10_000)),
        ("`Dict` of that `Box` and `Discrete(16)`", gym.spaces.Dict(near=box, room=gym.spaces.Discrete(16))),
    ):
        env = _Idle(space, choice)
        ours, alone = best_rates(training("es", env, 0.2, 0.1, compile=False), stepping(env, [0, 1]))
        yield f"What `es` adds to a Python step, with a {name}", f"{1e6 / ours - 1e6 / alone:.1f} µs", "under 2 µs"


def problem(_: str | None) -> Iterator[Row]:
    """Both play networks around the same trained one."""
    for id, compile in ((RACE, True), ("Pendulum-v1", True), ("Pendulum-v1", False)):
        options: Any = {"seed": SEED, "threads": 1, "hidden": 8, "compile": compile}
        agent = neuroevo.CMAES(id, population=32, **options).learn(seconds=0.5, progress_bar=False)
        scorer = neuroevo.Problem(id, init=agent, episodes=agent.training.episodes, **options)
        rows = np.random.default_rng(0).normal(scorer.initial, 0.1, (32, scorer.size))

        def scoring(scorer: Any = scorer, rows: Any = rows) -> float:
            before, deadline = scorer.num_timesteps, time.perf_counter() + 0.25
            while time.perf_counter() < deadline:
                scorer(rows)
            return scorer.num_timesteps - before  # type: ignore[no-any-return]

        ours, theirs = best_rates(scoring, training("cmaes", id, population=32, **options))
        what = f"`Problem` on {id}{'' if compile else ' stepped in Python'}, against `cmaes`"
        yield what, f"{ours / theirs:.0%}", "90%"


def translated(python: str | None) -> Iterator[Row]:
    for id, target in (("CartPole-v1", "160 Y"), ("Pendulum-v1", "100 Y"), ("Acrobot-v1", "56 Y")):
        work = training("es", id, hidden=(16, 16), compile=True)
        yield in_y(f"`es`, 16-16, on {id}", work, target)
        [ours], theirs = best_rates(work), max(peer(python, "gymnax_evosax", id, count) for count in (64, 512))
        yield "The same, against gymnax with evosax", f"{ours / theirs:.1f}× ({theirs / 1e6:.3g}M steps/s)", "2×"
    for id in ("MountainCar-v0", "MountainCarContinuous-v0", "FrozenLake-v1"):
        env = gym.make(id)
        env.action_space.seed(0)
        bare = stepping(env, [env.action_space.sample() for _ in range(2)], 20_000)
        ours, alone = best_rates(training("es", id, hidden=(16, 16), compile=True), bare)
        yield f"`es`, 16-16, on {id}, against stepping it", f"{ours / alone:.0f}×", "30×"

    def shaped() -> Any:
        return gym.wrappers.TransformReward(gym.make(RACE), lambda reward: reward - 0.001)

    ours, alone = best_rates(training("memetic", shaped, compile=True), training("memetic", RACE))
    yield "`memetic` on the race with a shaped reward, against without", f"{ours / alone:.0%}", "50%"

    def first_train(id: str) -> float:
        return seconds_of(["-m", "neuroevo", "train", id, "--agent", "es", "--evaluations", "1"], NUMBA_CACHE_DIR=cache)

    with tempfile.TemporaryDirectory() as cache:
        first_train("MountainCar-v0")  # What all envs share.
        added = [first_train(id) - first_train(id) for id in ("CartPole-v1", "Pendulum-v1", "Acrobot-v1")]
    yield "What a first compile adds, after any other env", f"{min(added):.1f} to {max(added):.1f} s", "3 s"


def baselines(_: str | None) -> Iterator[Row]:
    ppo, ours = agent_class("ppo")(RACE, seed=SEED), neuroevo.MemeticClimber(RACE, seed=SEED)  # type: ignore[call-arg]
    observation = gym.make(RACE).reset(seed=0)[0]
    fast, slow = best_rates(
        repeating(lambda: ours.predict(observation), 20_000),
        repeating(lambda: ppo.model.predict(observation, deterministic=True), 1000),  # type: ignore[attr-defined]
    )
    yield ("`predict` of one observation, against SB3's", f"{fast / slow:.0f}× ({1e6 / fast:.1f} µs)", "10×")

    adapter, spent = ppo.model.env.venv, [0.0]  # type: ignore[attr-defined]
    step_wait = adapter.step_wait

    def timed() -> Any:
        started = time.perf_counter()
        result = step_wait()
        spent[0] += time.perf_counter() - started
        return result

    adapter.step_wait = timed
    ppo.learn(seconds=3, progress_bar=False)
    yield "PPO's time in our env and adapter", f"{spent[0] / ppo.status.seconds:.1%}", "under 5%"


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


SECTIONS: dict[str, Callable[[str | None], Iterator[Row]]] = {
    each.__name__: each
    for each in (
        *(race, pole, algorithms, envs, translated, plain, networks, problem),
        *(baselines, cores, start_up, builds, memory, growth),
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--peers", metavar="PYTHON", help="a Python that has peers.txt installed")
    options = parser.parse_args()
    print("| What | Measured | Target |\n|---|---|---|")
    for section in options.only:
        for row in SECTIONS[section](options.peers):
            print("|", " | ".join(row), "|", flush=True)
