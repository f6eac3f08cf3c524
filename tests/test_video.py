"""What each kind of video needs."""

import sys

import numpy as np
import pytest
from PIL import Image

from neuroevo import UsageError
from neuroevo.reports.episodes import write_video


class Fade:
    frames_per_second, played = 10, False

    def __iter__(self):
        for shade in (0, 100, 200):
            self.played = True
            yield np.full((8, 8, 3), shade, np.uint8)


@pytest.mark.parametrize("absent", ["imageio.v2", "imageio_ffmpeg"])
def test_mp4_names_its_extra_before_playing_and_gif_needs_none(tmp_path, monkeypatch, absent):
    monkeypatch.setitem(sys.modules, absent, None)
    episode = Fade()
    with pytest.raises(UsageError, match=r"'mp4' extra"):
        write_video(episode, tmp_path / "video.mp4")
    assert (episode.played, list(tmp_path.iterdir())) == (False, [])
    write_video(episode, tmp_path / "video.gif")
    with Image.open(tmp_path / "video.gif") as video:
        assert video.n_frames == 3
