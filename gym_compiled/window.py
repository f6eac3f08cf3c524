"""Pictures: pygame surfaces as frames, and a window that shows frames. pygame loads on first use.

Drawing uses only what pygame-ce and plain pygame share, since installing one overwrites the other.
"""

import functools
import math
import os
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray


def load_pygame() -> ModuleType:
    """Import pygame without its greeting, which would land in programs' standard output."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    return pygame


@functools.lru_cache(maxsize=64)  # Loading the font is slow, and most labels stay from frame to frame.
def text(words: str, size: int, colour: tuple[int, int, int]) -> Any:
    """A surface that shows `words` in pygame's built-in font. Do not draw on it."""
    pygame = load_pygame()
    if not pygame.font.get_init():  # Someone else's `pygame.quit()` kills the fonts too.
        pygame.font.init()
    return pygame.font.Font(None, size).render(words, True, colour)


def draw_circle(surface: Any, colour: tuple[int, int, int], centre: Any, radius: float, width: int = 0) -> None:
    """A smooth disc, or a ring of the given width. Plain pygame has no call for it."""
    pygame = load_pygame()
    corner = np.floor(np.subtract(centre, radius + 1))
    pixels = np.arange(2 * math.ceil(radius) + 4)
    distance = np.hypot(*np.meshgrid(*(corner - centre)[:, None] + pixels, indexing="ij"))
    depth = np.minimum(radius - distance, distance - (radius - width)) if width else radius - distance
    stamp = pygame.Surface(distance.shape, pygame.SRCALPHA)
    stamp.fill(colour)
    pygame.surfarray.pixels_alpha(stamp)[...] = 255 * np.clip(depth + 0.5, 0, 1)
    surface.blit(stamp, corner.tolist())


def to_frame(surface: Any) -> NDArray[np.uint8]:
    """A surface as a new (height, width, 3) array."""
    pixels = bytearray(load_pygame().image.tobytes(surface, "RGB"))
    return np.frombuffer(pixels, np.uint8).reshape(surface.get_height(), surface.get_width(), 3)


class Window:
    """A window that opens with its first frame and keeps frames to a rate."""

    def __init__(self) -> None:
        self._screen: Any = None
        self._clock: Any = None

    def show(self, frame: NDArray[np.uint8], title: str, frames_per_second: int) -> None:
        pygame = load_pygame()
        if self._screen is None or not pygame.display.get_init():
            pygame.display.init()
            pygame.display.set_caption(title)
            self._screen = pygame.display.set_mode((frame.shape[1], frame.shape[0]))
            self._clock = pygame.time.Clock()
        pygame.surfarray.blit_array(self._screen, frame.swapaxes(0, 1))
        pygame.event.pump()
        self._clock.tick(frames_per_second)
        pygame.display.flip()

    def close(self) -> None:
        if self._screen is not None:
            load_pygame().display.quit()
            self._screen = None
