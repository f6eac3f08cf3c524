"""Double pole balancing as a Gymnasium env, and its success tests."""

import itertools
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gym_compiled import KernelEnv, SuccessTest, check_options, option_array, vector_entry_point
from gym_compiled.env import Painter
from gym_polebalance.dynamics import SHORT_HALF_LENGTH, SHORT_MASS, STATE_FIELDS, pole
from gym_polebalance.kernels import KERNELS, SETUP

STANDARD_START = (0.0, 0.0, 0.07, 0.0, 0.0, 0.0)
MAX_POLE_INCREASE = 3
OBSERVATION_BOUND = 100.0  # Gymnasium wants one; an episode ends long before it.

_KEY_FORCE = 0.2
_GRID_SCALES = np.array([2.16, 1.35, 0.06283152, 0.15009752])
_GRID_LEVELS = (-0.9, -0.5, 0.0, 0.5, 0.9)

SUCCESS_TESTS = (
    SuccessTest(name="endurance", starts=[{"state": STANDARD_START}], steps=100_000, passes_needed=1),
    SuccessTest(
        name="generalisation",
        starts=[{"state": (*(_GRID_SCALES * levels), 0, 0)} for levels in itertools.product(_GRID_LEVELS, repeat=4)],
        steps=1000,
        passes_needed=200,
    ),
)


class DoublePoleEnv(KernelEnv):
    """Keep two poles of different lengths upright on one cart.

    ## Actions
    `Box(-1, 1, (1,))`, clipped: the force on the cart, in tens of newtons, held for 0.02 s.

    ## Observations
    `markov`: x/4.8, ẋ/2, θ₁/0.52, θ̇₁/2, θ₂/0.52, θ̇₂/2. `nonmarkov` and `damping` omit the velocities.

    ## Rewards
    1 for each step that ends within limits. For `damping`, the change in Gruau's fitness, which
    is therefore the return. It is frozen after step 1,000.

    ## Start
    θ₁ = 0.07 and all else 0, or `reset(options={"state": [x, ẋ, θ₁, θ̇₁, θ₂, θ̇₂]})`.

    ## End
    Terminates when |x| > 2.4 or either |θ| > 0.628329. The registered ids truncate after 1,000 steps.

    ## Arguments
    - `pole_increase`: k from 0 to 3. The short pole is 0.1 (k + 1) m long and weighs 0.01 (k + 1) kg.
    - `random_start`: draw x, ẋ, θ₁ and θ̇₁ uniformly over the span of the generalisation test.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 50}  # noqa: RUF012
    success_tests = SUCCESS_TESTS
    action_names = ("force",)

    def __init__(
        self, task: str = "markov", pole_increase: float = 0, random_start: bool = False, render_mode: str | None = None
    ) -> None:
        if task not in KERNELS:
            raise ValueError(f"unknown task {task!r}; choose from {', '.join(KERNELS)}")
        self.pole_increase, self.random_start = pole_increase, random_start
        self.setup({})
        # A reward of 1 a step gives no push toward passing the tests.
        self.stop_when_solved = task == "damping"
        self.observation_names = STATE_FIELDS if task == "markov" else STATE_FIELDS[::2]
        observations = spaces.Box(-OBSERVATION_BOUND, OBSERVATION_BOUND, (len(self.observation_names),))
        super().__init__(KERNELS[task], observations, spaces.Box(-1, 1, (1,)), render_mode)

    @property
    def deterministic(self) -> bool:
        return not self.random_start

    def setup(self, options: Mapping[str, Any]) -> NDArray[np.void]:
        check_options(options, ("state",))
        k: Any = self.pole_increase
        if not (isinstance(k, numbers.Real) and 0 <= float(k) <= MAX_POLE_INCREASE):
            raise ValueError(f"pole_increase must be a number from 0 to {MAX_POLE_INCREASE}, not {k!r}")
        if not isinstance(self.random_start, bool | np.bool_):
            raise ValueError(f"random_start must be True or False, not {self.random_start!r}")
        short_pole = tuple(pole(SHORT_HALF_LENGTH * (float(k) + 1), SHORT_MASS * (float(k) + 1)))
        if "state" in options:
            return np.array((short_pole, option_array(options, "state", (6,)), 0), SETUP)
        if self.random_start:
            return np.array((short_pole, 0, max(_GRID_LEVELS) * _GRID_SCALES), SETUP)
        return np.array((short_pole, STANDARD_START, 0), SETUP)

    def painter(self) -> Painter:
        from gym_polebalance.drawing import paint  # pygame is slow to import.

        return paint

    def action_for_keys(self, right: int, up: int) -> NDArray[np.float32]:
        """The action of a person at the arrow keys. Each argument is -1, 0 or 1."""
        return np.array([right * _KEY_FORCE], np.float32)

    @property
    def state(self) -> NDArray[np.float64]:
        """[x, ẋ, θ₁, θ̇₁, θ₂, θ̇₂], in metres, seconds and radians."""
        cart = self.fields()["cart"]
        return np.array([cart[name] for name in STATE_FIELDS])


make_vector_env = vector_entry_point(DoublePoleEnv)
