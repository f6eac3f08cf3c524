"""`watch` and `draw` from Python, outside a notebook."""

import base64
import io
import pickle
import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.wrappers import NormalizeObservation, TimeLimit, TransformReward
from PIL import Image
from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from toy_envs import fingerprint, globals_now, small, train

import neuroevo
from neuroevo import UsageError
from neuroevo.reports.episodes import _as_gif


class Drift(gym.Env):
    """It draws from the global generator, and is not told its render mode when made."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    observation_space, action_space = gym.spaces.Box(-np.inf, np.inf, (1,)), gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        self.place = np.float32([5 + np.random.rand()])  # noqa: NPY002
        return self.place, {}

    def step(self, action):
        self.place = self.place + action
        return self.place, -float(self.place[0]), False, False, {}

    def render(self):
        return np.zeros((4, 4, 3), np.uint8) if self.render_mode == "rgb_array" else None


def drift():
    return TimeLimit(Drift(), 6)


def cart():
    return gym.make("CartPole-v1", max_episode_steps=4)


@pytest.mark.parametrize(
    "make",
    [cart, lambda: TransformReward(cart(), lambda reward: -reward), drift, lambda: NormalizeObservation(drift())],
)
def test_watching_shows_the_scored_episode_and_changes_nothing(make, tmp_path, capsys):
    env, before = make(), globals_now()
    agent = train(small("hill", env), 2)
    neuroevo.watch(agent, video=tmp_path / "video.gif", seed=3)
    assert (env.render_mode, globals_now()) == (None, before)
    assert capsys.readouterr().out.endswith(f"Return: {neuroevo.evaluate(agent, episodes=1, seed=3)[0]:.4g}\n")
    assert fingerprint(train(agent, 2)) == fingerprint(train(small("hill", make()), 4))
    if make is cart:
        assert pickle.dumps(agent)


def test_an_sb3_model_is_watched_through_its_normalisation(tmp_path, capsys):
    model = A2C("MlpPolicy", VecNormalize(DummyVecEnv([drift])), seed=0).learn(10)
    neuroevo.watch(model, drift, video=tmp_path / "video.gif")
    assert capsys.readouterr().out.endswith(f"Return: {neuroevo.evaluate(model, drift, 1, seed=1)[0]:.4g}\n")
    with pytest.raises(UsageError, match="give the env for this A2C to play"):
        neuroevo.watch(model)
    with pytest.raises(UsageError, match="only evolved networks"):
        neuroevo.draw(model)


def test_what_cannot_be_watched(tmp_path):
    blank = TimeLimit(type("Blank", (Drift,), {"render": lambda self: None})(), 3)
    for agent, message in [
        ("agent.npz", "needs a predict method"),
        (small("hill", "Steer-v0"), "needs a render method"),
        (small("hill", blank), r"render must return uint8 .* not None"),
        (neuroevo.ES(neuroevo.FitnessFunction(id, inputs=1, outputs=1)), "no episodes"),
    ]:
        with pytest.raises(UsageError, match=message):
            neuroevo.watch(agent, video=tmp_path / "video.gif")
    assert not list(tmp_path.iterdir())


def test_a_gif_is_shrunk_to_fit_and_keeps_its_frames():
    frames = np.random.default_rng(0).integers(256, size=(5, 64, 64, 3), dtype=np.uint8)
    gif = _as_gif(iter(frames), 10, most_bytes=len(_as_gif(iter(frames), 10)) - 1)
    with Image.open(io.BytesIO(gif)) as video:
        assert (video.size, video.n_frames) == ((32, 32), 5)


def test_a_drawing_has_the_names_of_an_env_that_no_file_can_rebuild(tmp_path):
    def words(figure):
        return {text.get_text() for text in figure.axes[0].texts}

    agent = small("hill", TimeLimit(type("Named", (Drift,), {"observation_names": ("place",)})(), 3))
    agent.save(tmp_path / "agent.npz")
    assert "place" in words(neuroevo.draw(agent))
    assert "input 0" in words(neuroevo.draw(neuroevo.load(tmp_path / "agent.npz")))


def test_a_report_shows_the_best_run_and_an_env_that_cannot_render_is_refused_at_once(tmp_path):
    options = {"seeds": 3, "evaluations": 3, "episodes": 3, "points": 1, "jobs": 1, "video": True}
    runs = neuroevo.compare("CartPole-v1", "hill", out=tmp_path / "cart", **options).runs
    best, page = max(run.final.score for run in runs), (tmp_path / "cart/report.html").read_text("utf-8")
    seed, gif = re.search(r"best run: hill with seed (\d)", page)[1], re.search(r"image/gif;base64,([^\"]+)", page)[1]
    assert runs[int(seed)].final.score == best > min(run.final.score for run in runs)
    assert Image.open(io.BytesIO(base64.b64decode(gif))).n_frames > 1
    with pytest.raises(UsageError, match="needs a render method"):
        neuroevo.compare("Steer-v0", "hill", out=tmp_path / "steer", **options)
    assert not (tmp_path / "steer").exists()
