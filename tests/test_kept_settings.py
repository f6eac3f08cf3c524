"""A comparison's folder outlives changes to defaults, and the report says which settings ran."""

import json
import shutil
from pathlib import Path

import pytest

import neuroevo
from neuroevo import UsageError
from neuroevo.experiments.defaults import notes_on_settings
from neuroevo.experiments.experiment import experiment_from
from neuroevo.experiments.job import run_job
from neuroevo.experiments.plan import plan
from neuroevo.experiments.records import Point, Run
from neuroevo.experiments.statistics import AgentSummary, EnvSummary
from neuroevo.experiments.store import Store
from neuroevo.experiments.toml_file import read_experiment_file

VERSION_1 = Path(__file__).parent / "data/version-1/comparison"


def go_on(folder, seeds, **settings):
    """Every run's definition, after running in this process those that the folder lacks."""
    agent = {"name": "hill", "label": "mine", "settings": settings}
    values = {"env": "Steer-v0", "agent": agent, "seeds": seeds, "evaluations": 2, "episodes": 2, "compile": False}
    store = Store(folder)
    with store.opened(plan(experiment_from(values))) as (jobs, done):
        outcomes = [run_job(job) for job in jobs[len(done) :]]
        for outcome in outcomes:
            store.add(*outcome)
    return [run.definition for run in [*done.values(), *(run for run, _ in outcomes)]]


def test_a_folder_keeps_what_was_left_open_and_refuses_what_was_changed(tmp_path, monkeypatch):
    assert not notes_on_settings(go_on(tmp_path, 1, hidden=3))
    monkeypatch.setattr("neuroevo.agents.learner.preset_for", lambda *_: {"episodes": 2, "hidden": 7})
    definitions = go_on(tmp_path, 2, hidden=3)
    assert [each.settings["episodes"] for each in definitions] == [5, 5]
    assert neuroevo.load(next(tmp_path.glob("runs/*/mine/seed-1.npz"))).settings["episodes"] == 5
    assert notes_on_settings(definitions[:1])[0].endswith("defaults: episodes=5 (now 2).")

    for settings, reason in [
        ({"hidden": 3, "episodes": 2}, "episodes 5, not 2"),
        ({"hidden": 4}, "hidden 3, not 4"),
        ({}, "hidden 3, not 7"),
    ]:
        with pytest.raises(UsageError, match=reason):
            go_on(tmp_path, 2, **settings)

    go_on(tmp_path, 3, hidden=3, episodes=5)  # Spelling a kept value out, once, does not bind later commands.
    assert len(go_on(tmp_path, 3, hidden=3)) == 3


def test_a_released_folder_gets_no_preset_and_its_file_tells_what_was_given(tmp_path):
    store = Store(shutil.copytree(VERSION_1, tmp_path / "out"))
    values = read_experiment_file(VERSION_1 / "experiment.toml")
    with store.opened(plan(experiment_from(values))) as (jobs, _):
        ppo = jobs[1].definition
    assert (ppo.settings["gamma"], ppo.settings["use_sde"]) == (0.99, False)
    assert (ppo.newer_defaults["gamma"], ppo.newer_defaults["use_sde"]) == (0.9, True)

    del values["agent"][1]["settings"]["n_epochs"]
    with pytest.raises(UsageError, match="n_epochs 1, not 10"), store.opened(plan(experiment_from(values))):
        pass


def test_runs_of_the_former_nde_open_but_are_not_added_to(tmp_path):
    def compare(seeds):
        return neuroevo.compare("DoublePole-damping-v0", "nde", seeds=seeds, evaluations=1, episodes=1, out=tmp_path)

    compare(1)
    [path] = tmp_path.glob("runs/*/nde/seed-0.json")
    record = json.loads(path.read_text())
    del record["run"]["definition"]["settings"]["vectors"]
    path.write_text(json.dumps(record))
    assert len(compare(1).runs) == 1
    with pytest.raises(UsageError, match="earlier form of that algorithm"):
        compare(2)


def test_the_report_names_the_untuned_baselines():
    given = {"name": "recurrentppo", "label": "given", "settings": {"gamma": 0.99}}
    agents = ["hill", "a2c", "recurrentppo", given]
    jobs = plan(experiment_from({"env": "CartPole-v1", "agent": agents, "seeds": 1, "timesteps": 9}))
    curve = [Point(generation=0, evaluations=0, timesteps=0, seconds=0, score=0)]
    summaries = [AgentSummary([Run(definition=job.definition, seed=0, curve=curve)]) for job in jobs]
    assert EnvSummary("CartPole-v1", summaries, []).notes[-1].startswith("Untuned on this env: recurrentppo ran")
