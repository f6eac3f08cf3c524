"""Pictures of the race."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled.window import draw_circle, load_pygame, text, to_frame
from gym_simplerace.collision import HALF_LENGTH, HALF_WIDTH
from gym_simplerace.drivers import DRIVERS, NOBODY
from gym_simplerace.state import FIELD_SIZE
from gym_simplerace.waypoints import RADIUS

pygame = load_pygame()

BORDER = 40  # Shown around the field, since cars swing wide.
BANNER = 32
VIEW = int(FIELD_SIZE) + 2 * BORDER
TRAIL_STEPS = 60

OUTSIDE, FIELD, INK = (226, 229, 233), (250, 250, 248), (33, 37, 41)
WAYPOINT = (0, 158, 115)
CAR_COLOURS = ((0, 114, 178), (213, 94, 0))  # Distinct under colour blindness.

Position = NDArray[np.float64]


class RacePainter:
    """Draws one race frame by frame, remembering the cars' trails."""

    def __init__(self, names: tuple[str, str] | None = None) -> None:
        self._names = names
        self._trails: list[deque[Position]] = [deque(maxlen=TRAIL_STEPS) for _ in CAR_COLOURS]
        self._last_step = -1

    def __call__(self, race: dict[str, Any], step: int) -> NDArray[np.uint8]:
        cars = [race["a"]] if race["opponent"] == NOBODY else [race["a"], race["b"]]
        for car, trail in zip(cars, self._trails, strict=False):
            if step == 0 or step < self._last_step:
                trail.clear()
            if step != self._last_step or not trail:
                trail.append(_position(car))
        self._last_step = step

        canvas = pygame.Surface((VIEW, BANNER + VIEW))
        canvas.fill(OUTSIDE)
        view = canvas.subsurface((0, BANNER, VIEW, VIEW))
        view.fill(FIELD, (BORDER, BORDER, FIELD_SIZE, FIELD_SIZE))
        draw_circle(view, WAYPOINT, _position(race["next_waypoint"]), RADIUS, 2)
        draw_circle(view, WAYPOINT, _position(race["waypoint"]), RADIUS)
        for _, trail, colour in zip(cars, self._trails, CAR_COLOURS, strict=False):
            _draw_trail(view, list(trail), colour)
        for car, colour in zip(cars, CAR_COLOURS, strict=False):
            _draw_car(view, car, colour)
        self._draw_banner(canvas, cars, int(race["opponent"]), step)
        return to_frame(canvas)

    def _draw_banner(self, canvas: Any, cars: list[dict[str, Any]], opponent: int, step: int) -> None:
        canvas.fill(FIELD, (0, 0, VIEW, BANNER))
        driver = next((name for name, number in DRIVERS.items() if number == opponent), "")
        left = 12
        for car, name, colour in zip(cars, self._names or ("agent", driver), CAR_COLOURS, strict=False):
            label = text(f"{name[:14]}  {int(car['score'])}", 26, colour)
            canvas.blit(label, label.get_rect(midleft=(left, BANNER // 2)))
            left += max(label.get_width() + 24, 150)
        clock = text(f"step {step}", 22, INK)
        canvas.blit(clock, clock.get_rect(midright=(VIEW - 12, BANNER // 2)))


def _position(thing: dict[str, Any]) -> Position:
    return np.array([thing["x"], thing["y"]], np.float64) + BORDER


def _draw_trail(view: Any, trail: list[Position], colour: tuple[int, int, int]) -> None:
    for age, (end, start) in enumerate(zip(trail[::-1], trail[-2::-1], strict=False)):
        faded = pygame.Color(colour).lerp(FIELD, 0.3 + 0.65 * age / TRAIL_STEPS)
        pygame.draw.line(view, faded, start, end, 2)


def _draw_car(view: Any, car: dict[str, Any], colour: tuple[int, int, int]) -> None:
    centre, ahead = _position(car), np.array([car["cos"], car["sin"]], np.float64)
    marker = centre.clip(HALF_LENGTH, VIEW - HALF_LENGTH)
    if (marker != centre).any():
        _draw_stray_marker(view, marker, centre, colour)
    nose, side = HALF_LENGTH * ahead, HALF_WIDTH * np.array([ahead[1], -ahead[0]])
    body = [centre + nose + side, centre + nose - side, centre - nose - side, centre - nose + side]
    pygame.draw.polygon(view, colour, body)
    pygame.draw.aalines(view, INK, True, body)
    windscreen = centre + 0.4 * nose
    pygame.draw.line(view, FIELD, windscreen + 0.6 * side, windscreen - 0.6 * side, 3)


def _draw_stray_marker(view: Any, marker: Position, centre: Position, colour: tuple[int, int, int]) -> None:
    """An arrow at the picture's edge toward a car beyond it, with its distance from the field."""
    outward = (centre - marker) / np.linalg.norm(centre - marker)
    across = np.array([outward[1], -outward[0]])
    base = marker - 8 * outward
    pygame.draw.polygon(view, colour, [marker + 8 * outward, base + 7 * across, base - 7 * across])
    distance = np.linalg.norm(centre - centre.clip(BORDER, BORDER + FIELD_SIZE))
    label = text(f"{distance:.0f} out", 18, colour)
    view.blit(label, label.get_rect(center=marker - 32 * outward).clamp(view.get_rect()))
