"""The shipped controllers, and seeing controllers."""

from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image
from toy_envs import small, train

import neuroevo
from gym_compiled import SuccessTest
from gym_compiled.window import load_pygame
from neuroevo import Layout, Network, UsageError
from neuroevo.reports.networks import live_connections

POLE = "DoublePole-damping-v0"


def test_the_race_champion_scores_over_22():
    returns = neuroevo.evaluate(neuroevo.pretrained("SimpleRace-full-v0"), episodes=3000, seed=3_000_000)
    assert returns.mean() - 2 * returns.std() / 3000**0.5 > 22


@pytest.mark.parametrize("length", range(4))
def test_pole_controllers_are_solved_and_survive_perturbed_starts(length):
    agent, env = (neuroevo.pretrained(POLE, pole_increase=length), gym.make(POLE, pole_increase=length))
    starts = (
        np.array([0, 0, 0.07, 0, 0, 0])
        + np.random.default_rng(1).normal(size=(64, 6)) * np.geomspace(1e-13, 1e-3, 64)[:, None]
    )
    perturbed = SuccessTest(
        name="perturbed", starts=[{"state": each} for each in starts], steps=100_000, passes_needed=64
    )
    env.unwrapped.success_tests += (perturbed,)
    assert [verdict.passed for verdict in neuroevo.run_success_tests(agent, env)] == [True] * 3


def test_pretrained_names_what_there_is():
    assert neuroevo.pretrained(POLE).task.env.unwrapped.pole_increase == 0
    assert neuroevo.pretrained("SimpleRace-full-v0", opponent="none").task.env.unwrapped.opponent == "none"
    for id, arguments in [("CartPole-v1", {}), (POLE, {"pole_increase": 0.5})]:
        with pytest.raises(UsageError, match=r"pole_increase=3.*SimpleRace-full-v0"):
            neuroevo.pretrained(id, **arguments)


def test_watching_in_a_window_and_as_videos(cli, tmp_path):
    assert cli(f"watch {POLE} --steps 3")[:2] == (0, "Return: 0.0003\n")
    for name in ("race.gif", "race.mp4"):
        assert cli(f"watch SimpleRace-full-v0 --steps 30 --video {name}")[0] == 0
    with Image.open(tmp_path / "race.gif") as gif:
        assert gif.n_frames == 31
    assert b"ftyp" in (tmp_path / "race.mp4").read_bytes()[:12]
    assert "already exists" in cli("watch SimpleRace-full-v0 --video race.gif")[2]
    assert ".gif or .mp4" in cli("watch SimpleRace-full-v0 --video race.txt")[2]


@pytest.mark.parametrize("rival", ["greedy", "champion"])
def test_a_person_drives_with_the_arrow_keys(cli, monkeypatch, rival):
    pygame, frames = load_pygame(), []
    monkeypatch.setattr(pygame.key, "get_pressed", lambda: defaultdict(bool, {pygame.K_UP: True, pygame.K_LEFT: True}))

    def show(self, frame, *_):
        frames.append(frame)
        if len(frames) == 3:
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_UP))

    monkeypatch.setattr("gym_compiled.window.Window.show", show)
    assert cli(f"play SimpleRace-full-v0 --against {rival} --env-arg max_episode_steps=20")[0] == 0
    assert len(frames) == 3 + 20  # Nothing moves before the first key.
    start, end = (
        np.argwhere((frame[32:] == (0, 114, 178)).all(axis=2)).mean(axis=0) for frame in (frames[0], frames[-1])
    )
    assert end[0] < start[0] - 10
    assert end[1] > start[1] + 10


def test_only_connections_that_can_affect_an_output_are_live():
    layout = Layout(inputs=2, hidden=(3,), outputs=1, bias=False)
    weights = np.float32([1, 0, 0, 2, 0, 0, 3, 0, 4])  # One neuron works, one feeds nothing, one is unfed.
    assert [each.tolist() for each in live_connections(Network(layout, weights))] == [[0, 2], [2, 5], [1, 3]]


@pytest.mark.parametrize("name", ["memetic", "neat", "esp"])
def test_drawing_a_network(cli, tmp_path, name):
    train(small(name, POLE), 10).save(tmp_path / "agent.npz")
    assert cli("draw agent.npz network.svg")[0] == 0
    assert "theta2" in (tmp_path / "network.svg").read_text("utf-8")
