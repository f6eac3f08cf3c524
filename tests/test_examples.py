"""The examples, and the code in the docs, run as written."""

import re
import runpy
import shutil
from pathlib import Path
from unittest import mock

import pygame
import pytest

from neuroevo.experiments.experiment import experiment_from
from neuroevo.experiments.plan import plan
from neuroevo.experiments.toml_file import read_experiment_file

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Run a script that registers nothing in this process, and return its output."""

    def run(name):
        monkeypatch.chdir(tmp_path)
        runpy.run_path(str(ROOT / f"examples/{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(("example", "least"), [("own_env", -5), ("own_kernel", -5)])
def test_examples_that_learn(python, tmp_path, example, least):
    out = python("-W", "error", shutil.copy(ROOT / f"examples/{example}.py", tmp_path)).stdout
    assert float(re.search(r"Mean return: (\S+)", out)[1]) > least


def test_the_fitness_function_example(run_example):
    assert run_example("own_fitness") == "Signs: [-1  1  1 -1]\n"


def test_the_pycma_example(run_example):
    assert float(re.search(r"pycma: (\S+)", run_example("with_pycma"))[1]) > -250  # Chance scores about -1,200.


def test_the_pyribs_example(run_example, tmp_path):
    styles, best = re.search(r"(\d+) styles, .* (\S+)", run_example("with_pyribs")).groups()
    assert int(styles) > 150
    assert float(best) > 9
    assert (tmp_path / "driving_styles.png").read_bytes().startswith(b"\x89PNG")


def test_the_optuna_example(run_example):
    best, pruned = re.search(r"Optuna: (\S+) .* (\d+) trials pruned", run_example("with_optuna")).groups()
    assert float(best) > -250
    assert int(pruned) > 0


@pytest.mark.figures
def test_the_three_steps(run_example, tmp_path):
    out = run_example("quickstart")
    assert re.search(r"Waypoints a race: 1\d\.(.|\n)*auto +1 (.|\n)*ppo +1 ", out)
    assert "<h2>SimpleRace-extended-v0</h2>" in (tmp_path / "comparison/report.html").read_text("utf-8")
    assert "#" not in (tmp_path / "comparison/experiment.toml").read_text("utf-8")


@pytest.mark.parametrize(
    "file",
    sorted([*ROOT.glob("examples/*.toml"), *ROOT.glob("benchmarks/*.toml")]),
    ids=lambda file: file.name,
)
def test_experiment_files_can_be_planned(file):
    assert len(plan(experiment_from(read_experiment_file(file)))) >= 5


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(page, "python")), str(page), "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_toml_and_links_in_the_docs(page, tmp_path):
    for text in blocks(page, "toml"):
        (tmp_path / "experiment.toml").write_text(text, "utf-8")
        assert plan(experiment_from(read_experiment_file(tmp_path / "experiment.toml")))
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]+)', page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_an_algorithm_from_a_script_learns_and_can_be_compared(python, tmp_path):
    comparing = 'print(neuroevo.compare("CartPole-v1", "cem", seeds=1, evaluations=40, episodes=1).failures)'
    (tmp_path / "script.py").write_text((ROOT / "examples/own_algorithm.py").read_text("utf-8") + comparing, "utf-8")
    out = python("-W", "error", "script.py").stdout
    assert float(re.search(r"Mean return: (\S+)", out)[1]) > 450
    assert out.endswith("[]\n")


def commands(page):
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line.partition("#")[0].removeprefix("neuroevo ") for line in lines if line.startswith("neuroevo ")]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_in_the_docs_run_on_small_budgets(page, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(pygame.time, "Clock", mock.Mock)  # So that `watch` does not wait for each frame.
    monkeypatch.setattr("neuroevo.papers.catalogue.save_figure", lambda figure, stem: "")  # test_papers.py renders.
    for folder in ("examples", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for command in commands(page):
        if command.startswith("reproduce") and "--from-csv" not in command:
            continue  # test_papers.py runs these.
        command = re.sub(r"--(timesteps|evaluations|seconds|episodes) \S+", "--\\1 1", command)
        code, _, err = cli(command + " --seeds 1 --seconds 0.1 --episodes 3" * command.startswith("compare"))
        assert code == 0, (command, err)
