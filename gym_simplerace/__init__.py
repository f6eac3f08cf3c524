"""The CEC 2007 point-to-point car race. Importing this registers its Gymnasium ids."""

from typing import TYPE_CHECKING, Any

import gymnasium as gym

if TYPE_CHECKING:
    from gym_simplerace.builtin import Driver

RACE_STEPS = 1000

for _sensors in ("standard", "extended", "full"):
    gym.register(
        f"SimpleRace-{_sensors}-v0",
        entry_point="gym_simplerace.env:SimpleRaceEnv",
        vector_entry_point="gym_simplerace.env:make_vector_env",
        max_episode_steps=RACE_STEPS,
        kwargs={"sensors": _sensors},
    )


def parallel_env(**arguments: Any) -> Any:
    """The race for two agents, as a PettingZoo parallel env. See `SimpleRaceParallelEnv`."""
    try:
        from gym_simplerace.parallel import SimpleRaceParallelEnv
    except ModuleNotFoundError as error:
        error.add_note('The two-car env needs the "pettingzoo" extra: pip install ".[pettingzoo]"')
        raise
    return SimpleRaceParallelEnv(**arguments)


def driver(name: str, *, discrete: bool = False) -> "Driver":
    """A built-in driver, with `predict`, for `SimpleRace-full-v0`: greedy, sensible or combined.

    Args:
        discrete: Give actions for an env made with `discrete=True`.
    """
    from gym_simplerace.builtin import Driver  # Registering the ids should not load Numba.

    return Driver(name, discrete=discrete)
