"""Seeing episodes: in a window or a notebook, as a video, or with a person at the keys."""

import base64
import contextlib
import io
import itertools
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_compiled.window import Window, load_pygame
from neuroevo.agents.notebook import Output
from neuroevo.disk import replacing
from neuroevo.errors import UsageError, import_extra
from neuroevo.evaluation.predictors import actor_of
from neuroevo.tasks.episode import Arena, Ending, total_so_far
from neuroevo.tasks.wrappers import Env, time_limit

Frame = NDArray[np.uint8]

MAX_VIDEO_STEPS = 20_000
MAX_INLINE_BYTES = 8_000_000  # The video is kept in the notebook's file.
_MAX_GIF_RATE = 25  # A GIF is held in memory whole, and browsers slow down much faster ones.
_NO_SCREEN = ("dummy", "offscreen")


def check_can_render(env: Env) -> None:
    if "rgb_array" not in env.metadata.get("render_modes", ()):
        raise UsageError(
            f"{env.unwrapped} cannot be rendered to rgb_array: it needs a render method that returns a picture, "
            'and metadata = {"render_modes": ["rgb_array"]}'
        )


class Film:
    """The frames of one episode of an env that renders to `rgb_array`. Its `total` and `length` are those so far."""

    def __init__(self, env: Env, agent: Any, seed: int, steps: int | None = None, is_masked: bool = False) -> None:
        check_can_render(env)
        self._env, self._agent, self._seed, self._steps, self._is_masked = env, agent, seed, steps, is_masked
        self.frames_per_second: int = env.metadata.get("render_fps") or 30
        self.total, self.length = 0.0, 0

    def __iter__(self) -> Iterator[Frame]:
        limit = min(filter(None, (self._steps, time_limit(self._env))), default=sys.maxsize)
        arena = Arena(self._env, str(self._env.unwrapped))
        act = actor_of(self._agent, arena.masks() if self._is_masked else None)
        episode = arena.episode(self._seed, step_limit=limit)
        answer = next(episode)
        for length in itertools.count():
            self.length = length
            self.total = answer.total if type(answer) is Ending else total_so_far(episode)
            frame = np.asarray(arena.env.render())
            if frame.dtype != np.uint8 or frame.ndim != 3 or frame.shape[2] != 3:
                given = f"{frame.dtype} of shape {frame.shape}" if frame.ndim else repr(frame.item())
                raise UsageError(f"{arena.name}'s render must return uint8 of shape (height, width, 3), not {given}")
            yield frame
            if type(answer) is Ending:
                return
            answer = episode.send(act(answer))


class Person:
    """A policy that reads the arrow keys."""

    def __init__(self, action_for_keys: Callable[[int, int], Any]) -> None:
        self._action_for_keys = action_for_keys

    def predict(self, observation: Any, **_: Any) -> tuple[Any, None]:
        pygame = load_pygame()
        held = pygame.key.get_pressed()
        right, up = (held[pygame.K_RIGHT] - held[pygame.K_LEFT], held[pygame.K_UP] - held[pygame.K_DOWN])
        return self._action_for_keys(right, up), None


def show(episode: Film, title: str, *, wait_for_key: bool = False) -> None:
    """Play an episode in a window, until it ends, or the window is closed, or Escape is pressed."""
    pygame = load_pygame()
    with contextlib.suppress(pygame.error):
        pygame.display.init()
    if not pygame.display.get_init() or (
        pygame.display.get_driver() in _NO_SCREEN and "SDL_VIDEODRIVER" not in os.environ
    ):
        raise UsageError(
            "there is no display to open a window on. A video needs none: "
            '`neuroevo watch --video FILE.gif`, or video="FILE.gif" in Python'
        )
    with contextlib.closing(Window()) as window:
        for frame in episode:
            while True:
                window.show(frame, title, episode.frames_per_second)
                keys = [event.key for event in pygame.event.get(pygame.KEYDOWN)]
                if pygame.K_ESCAPE in keys or pygame.QUIT in [event.type for event in pygame.event.get(pump=False)]:
                    return
                wait_for_key = wait_for_key and not keys
                if not wait_for_key:
                    break


def write_video(episode: Film, path: Path) -> None:
    suffix, frames = path.suffix.lower(), itertools.islice(episode, MAX_VIDEO_STEPS + 1)
    if suffix not in (".gif", ".mp4"):
        raise UsageError(f"a video's name must end in .gif or .mp4, not {path.name!r}")
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, f"video{suffix}")
        if suffix == ".gif":
            draft.write_bytes(_as_gif(frames, episode.frames_per_second))
        else:
            import_extra("imageio_ffmpeg", "mp4")
            imageio = import_extra("imageio.v2", "mp4")
            with imageio.get_writer(draft, fps=episode.frames_per_second, macro_block_size=2) as writer:
                for frame in frames:
                    writer.append_data(frame)
        with replacing(path) as file:
            file.write(draft.read_bytes())


def show_inline(episode: Film, title: str) -> None:
    """Play an episode under a notebook's cell."""
    html = f'<img alt="{escape(title)}" src="{as_source(episode)}">'
    Output().show({"text/html": html, "text/plain": f"<video of {title}>"})


def as_source(episode: Film) -> str:
    """For an `img` element. A GIF needs no extra, and no front end refuses it inside HTML."""
    gif = _as_gif(itertools.islice(episode, MAX_VIDEO_STEPS + 1), episode.frames_per_second, MAX_INLINE_BYTES)
    return f"data:image/gif;base64,{base64.b64encode(gif).decode()}"


def _as_gif(frames: Iterator[Frame], frames_per_second: int, most_bytes: int = sys.maxsize) -> bytes:
    """It is made smaller on the screen until it fits."""
    from PIL import Image

    stride = max(1, round(frames_per_second / _MAX_GIF_RATE))
    images = [
        Image.fromarray(frame).quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
        for frame in itertools.islice(frames, 0, None, stride)
    ]
    while True:
        gif, duration = io.BytesIO(), 1000 * stride / frames_per_second
        images[0].save(gif, "GIF", save_all=True, append_images=images[1:], duration=duration, loop=0)
        if gif.tell() <= most_bytes or min(images[0].size) < 2:
            return gif.getvalue()
        images = [image.resize((image.width // 2, image.height // 2)) for image in images]
