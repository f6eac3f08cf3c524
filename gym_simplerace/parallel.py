"""The two-car race as a PettingZoo parallel env. Needs the `pettingzoo` extra."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from gym_compiled.env import checked_actions
from gym_simplerace import RACE_STEPS
from gym_simplerace.duel import DuelEnv

CARS = ("car_0", "car_1")


class SimpleRaceParallelEnv(ParallelEnv):
    """Both cars are agents. Each has the spaces, observations and rewards of the Gymnasium env.

    `car_0` starts where that env's agent does. Reset options are that env's, and others are ignored,
    as PettingZoo requires.
    """

    metadata = DuelEnv.metadata | {"name": "simplerace_v0", "is_parallelizable": True}

    def __init__(
        self,
        sensors: str = "full",
        discrete: bool = False,
        max_cycles: int = RACE_STEPS,
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(max_cycles, int | np.integer) or max_cycles < 1:
            raise ValueError(f"max_cycles must be a whole number of 1 or more, not {max_cycles!r}")
        self.race = DuelEnv(sensors, discrete, render_mode, names=CARS)
        self.possible_agents, self.max_cycles, self.render_mode = (list(CARS), max_cycles, render_mode)
        self.agents: list[str] = []
        self.observation_spaces = {car: copy.deepcopy(self.race.seat.observation_space) for car in CARS}
        self.action_spaces = {car: copy.deepcopy(self.race.seat.action_space) for car in CARS}

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, NDArray[np.float32]], dict[str, dict[str, Any]]]:
        known = {name: value for name, value in (options or {}).items() if name in ("cars", "waypoints")}
        observations, _ = self.race.reset(seed=seed, options=known)
        self.agents, self._steps = list(CARS), 0
        return dict(zip(CARS, observations, strict=True)), {car: {} for car in CARS}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise ResetNeeded("no race is on: call reset()")
        if actions.keys() != set(CARS):
            raise ValueError(f"give an action for each of {CARS}, not for {tuple(actions)}")
        both = np.array([checked_actions(actions[car], self.action_spaces[car], ()) for car in CARS])
        observations, *_ = self.race.step(both.reshape(len(CARS), -1))
        self._steps += 1
        is_over = self._steps >= self.max_cycles
        if is_over:
            self.agents = []
        return (
            dict(zip(CARS, observations, strict=True)),
            dict(zip(CARS, self.race.rewards(), strict=True)),
            dict.fromkeys(CARS, False),
            dict.fromkeys(CARS, is_over),
            {car: {} for car in CARS},
        )

    def render(self) -> Any:
        return self.race.render()

    def close(self) -> None:
        self.race.close()
