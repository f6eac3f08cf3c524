"""The race with both cars driven from outside: the same rules, with twice the rows."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gym_compiled import Kernel, KernelEnv, Outcome, Rows, option_array
from gym_compiled.blocks import rows_from
from gym_compiled.env import Painter, checked_actions, has_own_generator
from gym_simplerace.env import SimpleRaceEnv
from gym_simplerace.full_sensors import FULL, sense_full
from gym_simplerace.kernels import CAR_FIELDS, SETUP, advance, from_number, from_outputs, reset
from gym_simplerace.sensors import EXTENDED, STANDARD, sense_extended, sense_standard
from gym_simplerace.state import Race

_STANDARD_ROWS, _EXTENDED_ROWS, _FULL_ROWS = len(STANDARD), len(EXTENDED), len(FULL)


def step_box(race: Race, actions: Rows, outcome: Outcome) -> None:
    advance(race, from_outputs(race, actions), from_outputs(race, rows_from(actions, 2)))


def step_discrete(race: Race, actions: Rows, outcome: Outcome) -> None:
    advance(race, from_number(race, actions), from_number(race, rows_from(actions, 1)))


def observe_standard(race: Race, observations: Rows) -> None:
    sense_standard(race, race.a, race.b, observations)
    sense_standard(race, race.b, race.a, rows_from(observations, _STANDARD_ROWS))


def observe_extended(race: Race, observations: Rows) -> None:
    sense_extended(race, race.a, race.b, observations)
    sense_extended(race, race.b, race.a, rows_from(observations, _EXTENDED_ROWS))


def observe_full(race: Race, observations: Rows) -> None:
    sense_full(race, race.a, race.b, observations)
    sense_full(race, race.b, race.a, rows_from(observations, _FULL_ROWS))


class DuelEnv(KernelEnv):
    """Observations and actions have a row for each car. Rewards are read from `rewards()`.

    Attributes:
        seat: The one-car env whose spaces each row has.
    """

    metadata = SimpleRaceEnv.metadata

    def __init__(self, sensors: str, discrete: bool, render_mode: str | None, names: tuple[str, str]) -> None:
        # Any opponent makes car B present. This kernel never asks it to drive.
        self.seat, self.names = SimpleRaceEnv(sensors, "sensible", discrete), names
        observe = {"standard": observe_standard, "extended": observe_extended, "full": observe_full}[sensors]
        kernel = Kernel(
            state=Race, setup=SETUP, reset=reset, observe=observe, step=step_discrete if discrete else step_box
        )
        bounds = np.stack([self.seat.observation_space.high] * 2)
        actions = spaces.Box(0, 8, (2, 1)) if discrete else spaces.Box(-1, 1, (2, 2))
        super().__init__(kernel, spaces.Box(-bounds, bounds), actions, render_mode)

    def setup(self, options: Mapping[str, Any]) -> NDArray[np.void]:
        if "cars" in options:
            option_array(options, "cars", (2, len(CAR_FIELDS)))
        return self.seat.setup(options)

    def rewards(self) -> list[float]:
        race = self._batch.blocks[0]
        return [float(race[car]["taken"][0]) for car in "ab"]

    def painter(self) -> Painter:
        from gym_simplerace.drawing import RacePainter  # pygame is slow to import.

        return RacePainter(self.names)


class AgainstRival(gym.Env[Any, Any]):
    """The one-car env's interface, with a policy of the caller's as the opponent."""

    metadata = SimpleRaceEnv.metadata

    def __init__(self, sensors: str, discrete: bool, render_mode: str | None, rival: Any) -> None:
        self._duel = DuelEnv(sensors, discrete, render_mode, ("agent", "rival"))
        self._rival, self.render_mode = rival, render_mode
        self.observation_space, self.action_space = (self._duel.seat.observation_space, self._duel.seat.action_space)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if has_own_generator(self):
            self._duel.np_random = self.np_random
        (own, self._rivals_view), info = self._duel.reset(seed=seed, options=options)
        self._rivals_memory = None
        return own, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        rivals_action, self._rivals_memory = self._rival.predict(
            self._rivals_view, self._rivals_memory, deterministic=True
        )
        both = [checked_actions(each, self.action_space, ()) for each in (action, rivals_action)]
        (own, self._rivals_view), *_ = self._duel.step(np.reshape(both, (2, -1)))
        return own, self._duel.rewards()[0], False, False, {}

    def render(self) -> Any:
        return self._duel.render()

    def close(self) -> None:
        self._duel.close()
