"""What earlier releases saved opens, scores as it did, and goes on."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from toy_envs import train

import neuroevo
from neuroevo.papers.catalogue import PAPERS
from neuroevo.papers.runs import read_runs

VERSION_1 = Path(__file__).parent / "data/version-1"
RETURNS = json.loads((VERSION_1 / "returns.json").read_text("utf-8"))


@pytest.mark.parametrize("name", RETURNS)
def test_an_agent(name, tmp_path):
    path = shutil.copy(VERSION_1 / f"agents/{name}.npz", tmp_path)
    agent = neuroevo.load(path)
    if name in neuroevo.AGENTS:
        assert neuroevo.evaluate(agent, episodes=3).tolist() == RETURNS[name]
        agent.learn(evaluations=1, callback=neuroevo.Checkpoint(path))
        assert train(neuroevo.load(path), 1).status.generation == 6
    else:
        agent.save(path)
        assert neuroevo.evaluate(neuroevo.load(path), episodes=3) == pytest.approx(RETURNS[name], rel=1e-3)


def test_a_comparison(cli, tmp_path):
    def scores():
        with (tmp_path / "out/results.csv").open(newline="") as file:
            return {(row["agent"], row["seed"]): row["score"] for row in csv.DictReader(file)}

    shutil.copytree(VERSION_1 / "comparison", tmp_path / "out")
    before = scores()
    code, _, err = cli("compare out/experiment.toml --out out --seeds 2 --jobs 1")
    assert (code, len(scores())) == (0, 4), err
    assert before.items() < scores().items()


def test_a_table_of_runs():
    runs = read_runs(VERSION_1 / "runs.csv")
    assert len(runs.of("increase 3", "NDE", "solved")) == 10
    assert PAPERS["nde"].tables(runs)
    runs.check_all_were_read()
