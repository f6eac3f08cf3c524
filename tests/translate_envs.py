"""Small envs in the many styles that people write them in."""

import collections
import copy
import dataclasses
import enum
import math
import time
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Move(enum.Enum):
    RIGHT, UP, LEFT, DOWN = range(4)


class GridWorld(gym.Env):
    """Enums, a dictionary of arrays, rejection sampling, and a Dict observation."""

    def __init__(self, size=5):
        self.size = size
        corner = spaces.Box(0, size - 1, (2,), int)
        self.observation_space, self.action_space = spaces.Dict(agent=corner, target=corner), spaces.Discrete(4)
        self.steps = {
            Move.RIGHT: np.array([1, 0]),
            Move.UP: np.array([0, 1]),
            Move.LEFT: np.array([-1, 0]),
            Move.DOWN: np.array([0, -1]),
        }

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.agent = self.np_random.integers(0, self.size, size=2, dtype=int)
        self.target = self.agent
        while np.array_equal(self.target, self.agent):
            self.target = self.np_random.integers(0, self.size, size=2, dtype=int)
        return {"agent": self.agent, "target": self.target}, {}

    def step(self, action):
        self.agent = np.clip(self.agent + self.steps[Move(action)], 0, self.size - 1)
        done = np.array_equal(self.agent, self.target)
        info = {
            "distance": np.linalg.norm(self.agent - self.target, ord=1),
            "text": f"at {self.agent}",
            "at": time.time(),
        }
        return {"agent": self.agent, "target": self.target}, 1 if done else 0, done, False, info


class Coins(gym.Env):
    """Lists and sets of positions, and a grid that is drawn afresh at each step."""

    observation_space, action_space = spaces.Box(0, 3, (4, 4), np.uint8), spaces.Discrete(4)
    WALLS = frozenset({(1, 1), (2, 3)})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.coins = [0, 0], []
        while len(self.coins) < 3:
            cell = tuple(self.np_random.integers(4, size=2))
            if cell not in self.coins and cell not in self.WALLS and cell != (0, 0):
                self.coins.append(cell)
        self.trail = [tuple(self.position)]
        return self._grid(), {}

    def _grid(self):
        grid = np.zeros((4, 4), np.uint8)
        for cell in self.WALLS & {(1, 1), (2, 3)}:
            grid[cell] = 3
        for row, column in self.coins:
            grid[row][column] = 2
        grid[tuple(self.position)] = 1
        return grid

    def step(self, action):
        row, column = self.position
        match action:
            case 0:
                row = max(row - 1, 0)
            case 1:
                row = min(row + 1, 3)
            case 2 | 3:
                column = (column + (1 if action == 2 else -1)) % 4
        if (row, column) not in self.WALLS:
            self.position[:] = row, column
        self.trail.append(tuple(self.position))
        reward = -0.01
        if tuple(self.position) in self.coins:
            self.coins.remove(tuple(self.position))
            reward += 1
        return self._grid(), reward, not self.coins, False, {"length": len(self.trail)}


@dataclasses.dataclass
class Vector:
    x: float = 0.0
    y: float = 0.0

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)

    def __iter__(self):
        return iter(dataclasses.asdict(self).values())

    def __rmul__(self, factor):
        return Vector(factor * self.x, factor * self.y)

    @property
    def length(self):
        return math.hypot(self.x, self.y)


class Body(NamedTuple):
    place: Vector
    speed: Vector
    fuel: float = 1.0


@dataclasses.dataclass(frozen=True)
class Settings:
    dt: float = 0.01
    substeps: int = 50


class Lander(gym.Env):
    """Dataclasses with operators, a named tuple, substeps, modes as strings, and a generator of its own."""

    observation_space = spaces.Box(-np.inf, np.inf, (5,), np.float64)
    action_space = spaces.Tuple((spaces.Box(-1, 1, (2,), np.float64), spaces.MultiBinary(1)))

    def __init__(self):
        self.settings = Settings()

    def reset(self, *, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        self.body, self.__mode = Body(Vector(self.rng.normal(), 9.0), Vector()), "falling"
        return self._observe(), {}

    def _observe(self):
        place, speed, fuel = self.body
        return np.array([*place, speed.y, fuel, {"falling": 0, "burning": 1}[self.__mode]])

    def step(self, action):
        thrust, (lit,) = action
        self.__mode = "burning" if lit and self.body.fuel > 0 else "falling"
        push = Vector(*thrust) if self.__mode == "burning" else Vector()
        for _ in range(self.settings.substeps):
            speed = self.body.speed + self.settings.dt * (push + Vector(self.rng.normal(0, 0.1), -1.6))
            self.body = self.body._replace(place=self.body.place + self.settings.dt * speed, speed=speed)
            if self.body.place.y <= 0:
                break
        self.body = self.body._replace(fuel=self.body.fuel - 0.2 * push.length)
        return self._observe(), -self.body.speed.length, self.body.place.y <= 0, False, {}


class Trading(gym.Env):
    """A window on a long table, a dictionary of state, a deque, a list that is held to a length, and `try`."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (13,)), spaces.MultiDiscrete([3, 12])

    def __init__(self):
        self.prices = 100 + np.random.default_rng(0).normal(size=(500, 2)).cumsum(axis=0)
        self.account, self.profits = {"cash": 0.0, "shares": 0}, collections.deque(maxlen=4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.trades = int(self.np_random.integers(5, 490)), []
        self.account.update(cash=1000.0, shares=0)
        self.profits.clear()
        return self._observe(), {}

    def _observe(self):
        try:
            cash_per_share = self.account["cash"] / int(self.account["shares"])
        except ZeroDivisionError:
            cash_per_share = 0
        recent = [np.mean(self.profits) if self.profits else 0, sum(self.trades), cash_per_share]
        return np.concatenate([self.prices[self.day - 5 : self.day].ravel(), recent]).astype(np.float32)

    def step(self, action):
        before, amount = copy.deepcopy(self.account), (action[0] - 1) * action[1]
        self.account["shares"] += amount
        self.account["cash"] -= amount * self.prices[self.day, 0]
        self.day += 1
        self.profits.append(self.account["cash"] - before["cash"])
        self.trades.append(amount)
        if len(self.trades) > 3:
            self.trades.pop(0)
        return self._observe(), self.profits[-1], False, self.day >= len(self.prices) - 1, {}


class Noughts(gym.Env):
    """A board that is changed in place, a generator function, and an opponent who picks among the empty cells."""

    observation_space, action_space = spaces.MultiDiscrete(np.full((3, 3), 3)), spaces.Discrete(9)

    def __init__(self):
        self.board = np.zeros((3, 3), int)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.board.fill(0)
        return self.board.copy(), {}

    def _lines(self):
        yield from [*self.board, *self.board.T]
        yield np.diag(self.board)
        yield np.diag(np.fliplr(self.board))

    def _has_won(self, player):
        return any(np.all(line == player) for line in self._lines())

    def step(self, action):
        row, column = divmod(action, 3)
        if self.board[row, column]:
            return self.board.copy(), -1, False, False, {}
        self.board[row, column] = 1
        empty = np.flatnonzero(self.board == 0)
        if self._has_won(1) or len(empty) == 0:
            return self.board.copy(), int(self._has_won(1)), True, False, {}
        self.board.flat[self.np_random.choice(empty)] = 2
        return self.board.copy(), -int(self._has_won(2)), self._has_won(2), False, {}


class Maze(gym.Env):
    """A map of text, a set of visited cells, a shuffled list, and an attribute that only `step` sets."""

    MAP = ("S..#", ".#..", "...G")
    observation_space, action_space = spaces.Tuple((spaces.Discrete(3), spaces.Discrete(4))), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.keys = ["up", "down", "left", "right"]
        self.np_random.shuffle(self.keys)
        self.at, self.visited = (0, 0), set()
        return self.at, {}

    def step(self, action):
        key = self.keys[action]
        if key == "up":
            self.heading = (-1, 0)
        elif key == "down":
            self.heading = (1, 0)
        elif key in ("left", "right"):
            self.heading = (0, -1 if key.startswith("l") else 1)
        else:
            raise ValueError(f"unknown key {key}")
        row, column = (a + b for a, b in zip(self.at, self.heading, strict=True))
        if 0 <= row < len(self.MAP) and 0 <= column < len(self.MAP[0]) and self.MAP[row][column] != "#":
            self.at = (row, column)
        reward = self.at not in self.visited
        self.visited.add(self.at)
        return self.at, reward, self.MAP[self.at[0]][self.at[1]] == "G", False, {}
