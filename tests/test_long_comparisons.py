"""Comparisons that are killed, shared among processes, or stuck."""

import csv
import dataclasses
import multiprocessing
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import long_envs  # noqa: F401
import pytest
import toy_envs

import neuroevo
from neuroevo import UsageError
from neuroevo.experiments import checkpoints
from neuroevo.experiments.experiment import experiment_from
from neuroevo.experiments.plan import plan
from neuroevo.experiments.store import Store
from neuroevo.experiments.workers import _on_dask_worker

SMALL = {"episodes": 2, "compile": False}


class Killed(BaseException):
    """Nothing catches this, so the folder is left as a kill would leave it."""


@pytest.fixture
def generations(monkeypatch):
    """The generations that are run. The run is killed at the one in `kill_at`, just after a checkpoint."""

    class Log(list):
        kill_at = None

    log, save = Log(), checkpoints.Checkpoints.__call__

    def call(self, agent):
        log.append(agent.status.generation)
        if log[-1] == log.kill_at:
            self._due, log.kill_at = 0, None
            save(self, agent)
            raise Killed

    monkeypatch.setattr(checkpoints.Checkpoints, "__call__", call)
    monkeypatch.setattr("neuroevo.reports.report.figures", lambda env: {})
    return log


def timeless(comparison):
    [run] = comparison.runs
    curve = [dataclasses.replace(point, seconds=0) for point in run.curve]
    return dataclasses.replace(run, curve=curve, setup_seconds=0, scoring_seconds=0)


@pytest.mark.parametrize(
    ("name", "budget"), [("cmaes", {"timesteps": 3000}), ("neat", {"evaluations": 100}), ("hill", {"evaluations": 12})]
)
def test_a_killed_run_goes_on_to_the_same_record(name, budget, generations, tmp_path):
    def compare(out):
        agent = {"name": name, "settings": toy_envs.SMALL.get(name, {})}
        return timeless(neuroevo.compare("Steer-v0", [agent], seeds=1, out=out, **SMALL, **budget))

    unbroken, every = compare(None), generations.copy()
    generations.clear()
    for generations.kill_at in (2, every[-3]):
        with pytest.raises(Killed):
            compare(tmp_path)
    assert len(list(tmp_path.glob("runs/*/*/seed-0.checkpoint/*"))) == 1
    assert compare(tmp_path) == unbroken
    assert generations == every  # None was run twice.
    assert not list(tmp_path.rglob("*.checkpoint"))


@pytest.mark.parametrize("change", ["budget", "env", "damage"])
def test_a_checkpoint_of_something_else_is_not_used(change, generations, tmp_path, caplog):
    def compare(out, gain=1, evaluations=8):
        env = {"id": lambda: gym.make("Steer-v0", gain=gain), "label": "env"}
        return timeless(neuroevo.compare([env], "hill", seeds=1, evaluations=evaluations, out=out, **SMALL))

    generations.kill_at = 5
    with pytest.raises(Killed):
        compare(tmp_path)
    if change == "damage":
        [file] = tmp_path.glob("runs/*/*/seed-0.checkpoint/*")
        file.write_bytes(file.read_bytes()[:-9])
    other = {"budget": {"evaluations": 9}, "env": {"gain": 2}, "damage": {}}[change]
    assert compare(tmp_path, **other) == compare(None, **other)
    assert generations[5] == 1
    assert ("starts again" in caplog.text) == (change != "budget")
    assert not list(tmp_path.rglob("*.checkpoint"))


def test_ranges_of_seeds_share_a_folder_and_give_one_report(cli, generations, tmp_path):
    def scores(folder):
        with (tmp_path / folder / "results.csv").open(newline="") as file:
            return [(row["seed"], row["score"]) for row in csv.DictReader(file)]

    command = "compare Steer-v0 --agents hill --evaluations 3 --episodes 2 --no-compile"
    assert cli(f"{command} --seeds 4 --out whole")[0] == 0
    first_task = plan(experiment_from({"env": "Steer-v0", "agent": "hill", "evaluations": 3, "seeds": 2}))
    with Store(tmp_path / "shared", is_shared=True).opened(first_task):
        assert cli(f"{command} --seeds 2 --first-seed 2 --out shared")[0] == 0
        assert "with seeds 0 to 1" in cli(f"{command} --seeds 1 --first-seed 1 --out shared")[2]
    code, out, _ = cli(f"{command} --seeds 2 --first-seed 0 --out shared")
    assert (code, "no report was written" in out, "Report:" in out) == (0, True, False)
    assert "budget 3 evaluations, not 4" in cli(f"{command} --seeds 1 --first-seed 9 --evaluations 4 --out shared")[2]

    generations.clear()
    shutil.copytree(tmp_path / "shared/runs", tmp_path / "joined/runs")
    for folder in ("shared", "joined"):
        assert cli(f"{command} --seeds 4 --out {folder}")[0] == 0
        assert scores(folder) == scores("whole")
    assert not generations


def test_only_a_budget_in_seconds_has_a_limit_by_default():
    def limit(**values):
        return plan(experiment_from({"env": "Steer-v0", "agent": "hill", "seeds": 1} | values))[0].hang_seconds

    assert (limit(seconds=10), limit(timesteps=10), limit(timesteps=10, hang_seconds=7)) == (50, None, 7)
    with pytest.raises(UsageError, match="hang_seconds=0"):
        limit(seconds=1, hang_seconds=0)


@pytest.mark.workers
@pytest.mark.skipif(sys.platform == "win32", reason="The env calls the C library's sleep.")
def test_a_hung_run_is_reported_and_the_rest_go_on(monkeypatch):
    monkeypatch.setenv("TEST_PROCESS", str(os.getpid()))
    values = {"seeds": 1, "seconds": 0.05, "hang_seconds": 2, "points": 1, **SMALL}
    envs = [{"id": "Stuck-v0", "args": {"how": how}} for how in ("C", "never", "sleep")]
    comparison = neuroevo.compare(envs[:2], "hill", jobs=1, **values)
    assert [run.definition.env for run in comparison.runs] == ["Stuck-v0 how=never"]
    assert "seed 0: it hung for 0:00:02 in step (long_envs.py, line" in str(comparison)

    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)  # As Dask's workers are.
    [job] = plan(experiment_from({"env": envs[2], "agent": "hill", **values}))
    with ThreadPoolExecutor(1) as thread:
        assert "it hung" in thread.submit(_on_dask_worker, job).result().error
