"""The race as kernels: its start, its step, and one `observe` for each set of sensors."""

import math

import numpy as np

from gym_compiled import Kernel, Lanes, Outcome, Record, Rows, inline, like, seed_stream, where
from gym_simplerace.collision import collide
from gym_simplerace.drivers import NOBODY, command
from gym_simplerace.full_sensors import sense_full
from gym_simplerace.motion import move
from gym_simplerace.sensors import sense_extended, sense_standard
from gym_simplerace.state import Car, Race
from gym_simplerace.waypoints import award_waypoints, draw_waypoint

DEAD_ZONE = 0.3
SCENARIOS = 3

CAR_FIELDS = ("x", "y", "vx", "vy", "heading", "spin", "hit")
GRID = ((200, 180, 0, 0, 0, 0, 0), (200, 220, 0, 0, math.pi, 0, 0))

_PLACING = np.dtype([(name, np.float32) for name in (*CAR_FIELDS, "cos", "sin")])
SETUP = np.dtype(
    [
        ("opponents", np.int32, SCENARIOS),  # Episodes take them in turn.
        ("a", _PLACING),
        ("b", _PLACING),
        ("waypoints_given", np.bool_),
        ("waypoints", np.float32, (2, 2)),
    ],
    align=True,
)


def reset(races: Race, lane: int, seed: int, episode: int, setup: Record) -> None:
    race = races[lane]
    seed_stream(race, seed, episode)
    race.opponent = setup.opponents[(seed % SCENARIOS + episode) % SCENARIOS]
    _place(race.a, setup.a, True)
    _place(race.b, setup.b, race.opponent != NOBODY)
    draw_waypoint(race)
    draw_waypoint(race)
    if setup.waypoints_given:
        race.waypoint.x, race.waypoint.y = setup.waypoints[0, 0], setup.waypoints[0, 1]
        race.next_waypoint.x, race.next_waypoint.y = setup.waypoints[1, 0], setup.waypoints[1, 1]


@inline
def _place(car: Car, placing: Record, present: bool) -> None:
    """An absent car stands at the origin, where no force ever acts on it."""
    car.x, car.y = present * placing.x, present * placing.y
    car.vx, car.vy = present * placing.vx, present * placing.vy
    car.heading, car.cos, car.sin = placing.heading, placing.cos, placing.sin
    car.spin, car.hit = present * placing.spin, present and placing.hit != 0
    car.taken = car.score = 0


@inline
def advance(race: Race, command_a: tuple[Lanes, Lanes], command_b: tuple[Lanes, Lanes]) -> None:
    """One step of the race, from both cars' (drive, steer)."""
    both_present = race.opponent != NOBODY
    move(race.a, *command_a)
    move(race.b, *command_b)
    collide(race, both_present)
    award_waypoints(race, both_present)


@inline
def _three_way(output: Lanes) -> Lanes:
    return where(output > DEAD_ZONE, 1, where(output < -DEAD_ZONE, -1, 0))


@inline
def from_outputs(race: Race, actions: Rows) -> tuple[Lanes, Lanes]:
    """Compared in the race's float32, where an output of 0.3 equals DEAD_ZONE."""
    return _three_way(like(race.a.x, actions[0])), _three_way(like(race.a.x, actions[1]))


@inline
def from_number(race: Race, actions: Rows) -> tuple[Lanes, Lanes]:
    """Undo number = 3 (drive + 1) + (steer + 1)."""
    number = like(race.a.x, actions[0])
    drive = where(number > 5, 1, where(number < 3, -1, 0))
    return drive, number - 4 - 3 * drive


@inline
def _race_opponent(race: Race, own_command: tuple[Lanes, Lanes], outcome: Outcome) -> None:
    advance(race, own_command, command(race.opponent, race.b, race.a, race))
    outcome.reward = race.a.taken


def step_box(race: Race, actions: Rows, outcome: Outcome) -> None:
    _race_opponent(race, from_outputs(race, actions), outcome)


def step_discrete(race: Race, actions: Rows, outcome: Outcome) -> None:
    _race_opponent(race, from_number(race, actions), outcome)


def observe_standard(race: Race, observations: Rows) -> None:
    sense_standard(race, race.a, race.b, observations)


def observe_extended(race: Race, observations: Rows) -> None:
    sense_extended(race, race.a, race.b, observations)


def observe_full(race: Race, observations: Rows) -> None:
    sense_full(race, race.a, race.b, observations)


def race_kernel(sensors: str, discrete: bool) -> Kernel:
    observe = {"standard": observe_standard, "extended": observe_extended, "full": observe_full}
    step = step_discrete if discrete else step_box
    return Kernel(state=Race, setup=SETUP, reset=reset, observe=observe[sensors], step=step)
