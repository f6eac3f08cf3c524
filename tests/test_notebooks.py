"""The tutorial, and what shows under a cell, in a real kernel."""

import base64
import io
import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image

ROOT = Path(__file__).parent.parent


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Execute a notebook, in which nothing may warn, and return each code cell's outputs."""
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), os.environ["PYTHONPATH"]]))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))

    def run(notebook, client_class=NotebookClient):
        client_class(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
        cells = [cell.outputs for cell in notebook.cells if cell.cell_type == "code"]
        assert [output.text for cell in cells for output in cell if output.get("name") == "stderr"] == []
        return cells

    return run


def shown(outputs, kind):
    return [output.data[kind] for output in outputs if kind in output.get("data", ())]


def printed(outputs):
    return "".join(output.get("text", "") for output in outputs)


def frame_counts(outputs):
    gifs = re.findall(r'src="data:image/gif;base64,([^"]+)', "".join(shown(outputs, "text/html")))
    return [Image.open(io.BytesIO(base64.b64decode(gif))).n_frames for gif in gifs]


def test_the_tutorial(run):
    notebook = nbformat.read(ROOT / "examples/tutorial.ipynb", 4)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
    outputs = [output for cell in run(notebook) for output in cell]
    scores = {name: float(score) for name, score in re.findall(r"(.+): (-?[\d.]+)\n", printed(outputs))}
    assert scores["Waypoints a race, untrained"] < 1 < scores["Waypoints a race, PPO"]
    assert scores["Waypoints a race, trained"] > 12
    assert scores["Mean return, trained"] > -12  # Never moving scores -40.
    assert printed(outputs).endswith("The pilot chooses to push left\n")
    assert "Docking is compiled" in "".join(shown(outputs, "text/html"))
    assert len(shown(outputs, "image/png")) == 4
    race, boat = frame_counts(outputs)
    assert (race, boat > 20) == (251, True)


START = """
import sys, time, gymnasium as gym, numpy as np, neuroevo, toy_envs
sys.modules["ipywidgets"] = None

def render(self):
    return np.full((2, 2, 3), 255 * (self.count % 2), np.uint8)

def step(self, action):
    self.count += 1
    return 0, 1.0, False, False, {}

def reset(self, seed=None, options=None):
    self.count = 0
    return 0, {}

space = gym.spaces.Discrete(2)
Odd = type('<i>"', (gym.Env,), dict(observation_space=space, action_space=space, reset=reset, step=step, render=render,
    metadata={"render_modes": ["rgb_array"], "render_fps": 10}))
agent = neuroevo.HillClimber(Odd, max_episode_steps=1250, episodes=1, rematch_episodes=1, compile=False, seed=0)

def interrupt(agent):
    raise KeyboardInterrupt
"""


def test_what_shows_under_a_cell(run):
    updates = []

    class Client(NotebookClient):
        def process_message(self, message, cell, index):
            if message["msg_type"] == "update_display_data" and index == 1:
                updates.append(message["content"]["data"]["text/plain"])
            return super().process_message(message, cell, index)

    sources = [
        START,
        "agent.learn(evaluations=3, callback=lambda _: time.sleep(0.11))",
        "agent.learn(1, progress_bar=False);",
        "try:\n    agent.learn(10**9, interrupt)\nexcept KeyboardInterrupt:\n    print(f'{agent.num_timesteps:,}')",
        "neuroevo.watch(agent)\nneuroevo.watch(agent, steps=3)",
        "%matplotlib inline\nneuroevo.draw(agent)\nagent.plot()",
        "agent.plot().show()\nfigure = agent.plot()",
        "figure = agent.plot('curve.svg')",
        "import neuroevo.experiments.workers as workers\nworkers.can_start_workers = lambda: False\n"
        "neuroevo.compare('Steer-v0', 'hill', seeds=2, evaluations=2, episodes=1, jobs=1);",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    _, learnt, quiet, stopped, watched, two, mid_cell, saved, compared = run(notebook, Client)

    settings, bar, card = shown(learnt, "text/html")
    assert "rematch_episodes=1" in settings
    assert '<progress value="100"' in bar
    assert "Training fitness" in card
    assert any(0 < int(update.partition("%")[0]) < 100 for update in updates)
    assert not any("<i>" in html for html in shown(learnt + watched, "text/html"))
    assert shown(stopped, "text/plain")[-1] == f"0%, fitness 1250 after {printed(stopped).strip()} steps"
    assert frame_counts(watched) == [1001, 4]
    assert printed(watched) == "Return: 1000 in the first 1,000 steps. For more, give steps=\nReturn: 3\n"
    assert [len(shown(cell, "image/png")) for cell in (two, mid_cell)] == [2, 2]
    assert ["640x360" in text for text in shown(two, "text/plain")] == [False, True]  # The network, then the curve.
    assert quiet == saved == []
    assert shown(compared, "text/plain") == ["100%, 2 of 2 runs"]
