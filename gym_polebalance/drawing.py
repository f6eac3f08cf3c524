"""Pictures of the cart and its poles."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled.window import draw_circle, load_pygame, text, to_frame
from gym_polebalance.dynamics import LONG_HALF_LENGTH, TRACK_LIMIT

pygame = load_pygame()

WIDTH, HEIGHT, TRACK_Y = 720, 240, 200
PIXELS_PER_METRE = 130
CART_SIZE = (56, 22)
HINGE_OFFSET = 12  # The poles are drawn apart so that both show.

PAPER, INK, TRACK = (250, 250, 248), (33, 37, 41), (150, 156, 163)
LONG_COLOUR, SHORT_COLOUR = (0, 114, 178), (213, 94, 0)


def paint(state: dict[str, Any], step: int) -> NDArray[np.uint8]:
    cart, canvas = state["cart"], pygame.Surface((WIDTH, HEIGHT))
    canvas.fill(PAPER)
    left, right = (WIDTH / 2 + side * TRACK_LIMIT * PIXELS_PER_METRE for side in (-1, 1))
    pygame.draw.line(canvas, TRACK, (left, TRACK_Y), (right, TRACK_Y), 2)
    for mark, size in ((left, 14), (WIDTH / 2, 6), (right, 14)):
        pygame.draw.line(canvas, TRACK, (mark, TRACK_Y - size), (mark, TRACK_Y + size), 2)

    body = pygame.Rect((0, 0), CART_SIZE)
    body.center = (round(WIDTH / 2 + float(cart["x"]) * PIXELS_PER_METRE), TRACK_Y)
    pygame.draw.rect(canvas, INK, body, border_radius=4)
    short_half_length = float(cart["short_pole"]["moment"] / cart["short_pole"]["mass"])
    for offset, half_length, angle, colour in (
        (-HINGE_OFFSET, LONG_HALF_LENGTH, cart["theta1"], LONG_COLOUR),
        (HINGE_OFFSET, short_half_length, cart["theta2"], SHORT_COLOUR),
    ):
        hinge = pygame.Vector2(body.centerx + offset, body.top)
        tip = hinge + pygame.Vector2(math.sin(angle), -math.cos(angle)) * 2 * half_length * PIXELS_PER_METRE
        pygame.draw.line(canvas, colour, hinge, tip, 5)
        draw_circle(canvas, colour, hinge, 3)
    canvas.blit(text(f"step {step}", 22, INK), (12, 10))
    return to_frame(canvas)
