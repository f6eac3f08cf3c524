"""Sections of speed.py: Python envs, compiled or not, and what stands between a network and an env."""

import functools
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from measuring import RACE, SEED, Row, best_rates, in_y, peer, seconds_of, training
from timing import repeating, stepping

import neuroevo
from neuroevo.catalogue import agent_class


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
