"""Comparisons: fairness, resuming, failures, the cluster and the report."""

import csv
import dataclasses
import json
import multiprocessing
import re
import shutil
import subprocess
import sys
import threading
import time
import tomllib
from pathlib import Path
from unittest import mock

import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from distributed import Client, LocalCluster

import neuroevo
from neuroevo import UsageError
from neuroevo.experiments.experiment import experiment_from
from neuroevo.experiments.job import run_job
from neuroevo.experiments.plan import plan
from neuroevo.experiments.toml_file import as_toml

PPO = {"name": "ppo", "label": "ppo", "settings": {"n_steps": 32, "n_epochs": 1, "hidden": 8}}


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def scores(comparison):
    assert not comparison.failures
    return [(row["agent"], row["seed"], row["timesteps"], row["score"]) for row in comparison.curve_rows()]


def run_here(**values):
    return [run_job(job)[0] for job in plan(experiment_from({"seeds": 1} | values))]


@pytest.mark.workers
def test_this_process_two_workers_and_a_cluster_that_loses_a_worker_agree(tmp_path):
    from concurrent.futures import ThreadPoolExecutor

    def compare(**where):
        agents = ["cmaes", PPO | {"max_seeds": 1}]  # Each worker that runs PPO takes seconds to import torch.
        return scores(neuroevo.compare("Steer-v0", agents, seeds=7, timesteps=3000, episodes=6, points=4, **where))

    with mock.patch("neuroevo.experiments.workers.can_start_workers", return_value=False):
        expected = compare()
    assert compare(jobs=2) == expected
    with (
        LocalCluster(
            n_workers=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as background,
    ):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        options = [
            "--host",
            "127.0.0.1",
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        ]
        workers = [subprocess.Popen([*command, *options, "--name", name], stderr=subprocess.DEVNULL) for name in "ab"]
        try:
            client.wait_for_workers(2, timeout=120)
            running = background.submit(compare, cluster=cluster.scheduler_address, out=tmp_path)
            while not running.done() and not list(tmp_path.glob("runs/*/*/*.json")):
                time.sleep(0.01)
            workers[0].kill()
            assert len(list(tmp_path.glob("runs/*/*/*.json"))) < 8
            assert running.result() == expected
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_no_point_uses_experience_beyond_its_x():
    [run] = run_here(env="Steer-v0", agent="cmaes", timesteps=9000, episodes=5)
    assert run.curve[0].timesteps == 0
    assert len(run.curve) > 8
    agent = neuroevo.CMAES("Steer-v0", seed=0)
    for point in run.curve[1:]:
        agent.learn(point.timesteps - agent.num_timesteps)
        assert (agent.num_timesteps, neuroevo.evaluate(agent, episodes=5).mean()) == (point.timesteps, point.score)
    assert run.final.timesteps <= 9000 < agent.learn(1).num_timesteps


@pytest.mark.parametrize("until_solved", [None, False])
def test_runs_stop_when_solved_only_if_that_is_what_is_measured(until_solved):
    [run] = run_here(
        env="DoublePole-damping-v0", agent="cmaes", evaluations=20_000, until_solved=until_solved, episodes=2
    )
    assert run.episodes_identical
    assert (run.final.evaluations < 19_000) == (until_solved is None)
    assert until_solved is False or run.solution is run.final


def test_an_experiment_goes_on_and_never_mixes_results(cli, tmp_path):
    command = "compare Steer-v0 --timesteps 2000 --episodes 4 --jobs 1 --out out"
    code, out, _ = cli(f"{command} --agents hill --seeds 2")
    assert (code, "Too few seeds" in out) == (0, True)
    first, second = sorted((tmp_path / "out").glob("runs/*/hill/*.json"))
    kept = first.stat().st_mtime_ns
    second.unlink()  # As if killed before it finished.

    assert cli(f"{command} --agents hill,es --seeds 3")[0] == 0
    rows = table(tmp_path / "out/results.csv")
    assert [(row["agent"], row["seed"]) for row in rows] == [
        (agent, seed) for agent in ("hill", "es") for seed in "012"
    ]
    assert first.stat().st_mtime_ns == kept
    champion = neuroevo.load(first.with_suffix(".npz"))
    assert neuroevo.evaluate(champion, episodes=4).mean() == float(rows[0]["score"])

    for change, message in [
        ("--timesteps 3000", "budget 2,000 timesteps, not 3,000"),
        ("--seeds 1", "which this experiment lacks"),
    ]:
        code, _, err = cli(f"{command} --agents hill,es --seeds 3 {change}")
        assert (code, message in err) == (2, True), err
    for env, agent, message in [
        ("Steer-v0", {"name": "es", "label": "es", "settings": {"sigma": 1}}, "sigma 0.2, not 1.0"),
        ({"id": lambda: gym.make("Steer-v0", gain=2), "label": "Steer-v0"}, "es", "env behaved differently"),
    ]:
        with pytest.raises(UsageError, match=message):
            neuroevo.compare([env], ["hill", agent], seeds=3, timesteps=2000, episodes=4, out=tmp_path / "out")
    assert table(tmp_path / "out/results.csv") == rows
    assert cli("compare out/experiment.toml --out out")[0] == 0  # It describes these very runs.


@pytest.mark.workers
def test_failing_runs_are_reported_while_the_others_finish():
    envs = [{"id": "Fragile-v0", "args": {"how": how}} for how in ("crash", "raise")]
    comparison = neuroevo.compare([*envs, "Steer-v0"], "hill", seeds=1, timesteps=2000, jobs=1)
    assert [run.definition.env for run in comparison.runs] == ["Steer-v0"]
    assert "its worker failed" in str(comparison)
    assert "RuntimeError: the motor burnt out (toy_envs.py, line" in str(comparison)


def test_an_env_registered_in_main_works_in_workers(python, tmp_path):
    (tmp_path / "script.py").write_text("""
import gymnasium as gym, neuroevo, toy_envs
class Mine(toy_envs.Steer):
    pass
gym.register("Mine-v0", "__main__:Mine", max_episode_steps=5)
print(neuroevo.ES("Mine-v0", threads=2).learn(100).status.generation)
wrapped = lambda: gym.Wrapper(gym.make("Mine-v0"))
print(len(neuroevo.compare(["Mine-v0", wrapped], ["hill"], seeds=1, timesteps=100, jobs=1).runs))
""")
    assert python("script.py").stdout.split() == ["1", "2"]


@pytest.mark.figures
def test_the_report_from_a_file_with_grids_and_awkward_labels(cli, tmp_path):
    label = "=1+1 <script>[b]$x_$ ../é"
    (tmp_path / "experiment.toml").write_text(
        f"""\ufeff
title = "<h1>"
seeds = 2
evaluations = 40
episodes = 3
thresholds = [1, 99]

[[env]]
id = "Steer-v0"
args = {{ noise = 0 }}

[[agent]]
name = "hill"
label = "{label}"
grid = {{ sigma = [0.1, 0.5] }}

[[agent]]
name = "cmaes"
evaluations = 30
""",
        encoding="utf-8",
    )
    code, out, _ = cli("compare experiment.toml --out out --jobs 1")
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert code == 0
    for said in ("budgets are unequal", "episode is identical", "under 10 generations", "not reached (0/2)"):
        assert said in out
        assert said in page
    assert f"{label} sigma=0.5" in out
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "neuroevo compare experiment.toml --out out --jobs 1" in page
    assert not re.search(r'(src|href)="(?!data:)|url\(|@import', page)
    assert table(tmp_path / "out/results.csv")[0]["agent"] == f"'{label} sigma=0.1"
    assert len(tomllib.loads((tmp_path / "out/experiment.toml").read_text("utf-8"))["agent"]) == 3
    assert sorted(path.suffix for path in (tmp_path / "out/figures").iterdir()) == [".pdf"] * 4 + [".png"] * 4
    assert len(list((tmp_path / "out/runs").glob("*/*/*.json"))) == 6


@pytest.mark.figures
def test_the_figures_of_many_agents_that_run_until_solved(tmp_path):
    hills = {"name": "hill", "evaluations": 2, "grid": {"sigma": np.arange(1, 22) / 8}}
    agents = [{"name": "cmaes", "evaluations": 20_000}, hills]
    comparison = neuroevo.compare("DoublePole-damping-v0", agents, seeds=2, episodes=1, points=1, out=tmp_path)
    assert {run.solution is None for run in comparison.runs} == {False, True}
    assert len(list(tmp_path.glob("figures/*.png"))) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('seed = 3\nenv = "Steer-v0"\nagent = "hill"', "Did you mean 'seeds'?"),
        ('seconds = 1\nenv = "Steer-v0"\n[[agent]]\nname = "hill"\nsetings = {}', "Did you mean 'settings'?"),
        ('seconds = 1\nenv = "Steer-v0"\n[[agent]]\nname = "hill"\ngrid = { sgma = [1] }', "Did you mean 'sigma'?"),
        ('seconds = 1\nenv = "Steer-v0"\n[[agent]]\nname = "hill"\nenvs = ["Ster-v0"]', "Did you mean 'Steer-v0'?"),
        ('seconds = 1\nenv = "Steer-v0"\n[[agent]]\nlabel = "hill"', "missing required field `name`"),
        ('env = "Steer-v0"\nagent = "hill"', "exactly one budget"),
        ('seconds = 1\nagent = "hill"', "at least one [[env]]"),
        ("seconds = 1,5", "not valid TOML"),
        ('seconds = 1\nseeds = 99999\nenv = "Steer-v0"\nagent = ["hill", "es"]', "the limit is 100,000"),
    ],
)
def test_a_bad_file_names_its_fault(cli, tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    code, _, err = cli("compare bad.toml")
    assert (code, message in err) == (2, True), err


def test_envs_that_cannot_be_compared_fairly_are_refused():
    wrapped = gym.Wrapper(gym.make("Steer-v0"))
    for env, message in [
        (wrapped, "Give a function"),
        (lambda: wrapped, "Give a function"),
        (lambda: gym.wrappers.NormalizeObservation(gym.make("Steer-v0")), "statistics of its own"),
    ]:
        with pytest.raises(UsageError, match=message):
            neuroevo.compare(env, "hill", timesteps=10)


@pytest.mark.parametrize("table", [{"args": {"gain": np.array([2.0])}}, {"grid": {"gain": [(1, 2)]}}])
def test_env_arguments_keep_their_types(table):
    experiment = experiment_from({"env": {"id": "Steer-v0"} | table, "agent": "hill", "evaluations": 1})
    assert isinstance(experiment.env[0].args["gain"], np.ndarray | tuple)
    assert as_toml(experiment).startswith("# Some values cannot be written")


def test_a_numpy_grid_gives_plain_numbers():
    table = {"id": "Steer-v0", "grid": {"gain": np.arange(2)}}
    experiment = experiment_from({"env": table, "agent": "hill", "evaluations": 1})
    assert [type(env.args["gain"]) for env in experiment.env] == [int, int]


@pytest.mark.workers
def test_a_scripts_own_subclass_of_an_algorithm_reaches_the_workers(monkeypatch):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Bold(neuroevo.HillClimber.algorithm_class):
        sigma: float = 1.0

    class BoldClimber(neuroevo.Agent):
        name, algorithm_class = "bold", Bold

    monkeypatch.setitem(neuroevo.AGENTS, "bold", BoldClimber)
    comparison = neuroevo.compare("Steer-v0", "bold", seeds=1, evaluations=3, episodes=2)
    assert [row["evaluations"] for row in comparison.rows()] == [3], comparison.failures


@pytest.mark.workers
def test_what_cannot_be_sent_to_a_worker_is_named():
    lock = threading.Lock()
    comparison = neuroevo.compare(lambda: lock and gym.make("Steer-v0"), "hill", seeds=1, evaluations=1)
    assert "cannot pickle '_thread.lock'" in comparison.failures[0].error


class Scenarios(toy_envs.Sign):
    """Each reset takes the next scenario, and actions change nothing."""

    day = -1

    def reset(self, *, seed=None, options=None):
        self.day += 1
        return super().reset(seed=seed)

    def reward(self, action):
        return float(self.day % 20)


def test_all_agents_are_scored_on_the_same_scenarios():
    runs = run_here(env=Scenarios, agent=["es", "hill", PPO], timesteps=1500, episodes=7, points=3)
    assert len({point.score for run in runs for point in run.curve}) == 1
    policies = [toy_envs.small("es", Scenarios), toy_envs.quick("ppo", Scenarios)]
    assert len({tuple(np.diff(neuroevo.evaluate(each, Scenarios, 7))) for each in policies}) == 1


def test_scenarios_that_all_copies_share_are_refused():
    class Shared(Scenarios):
        def reset(self, *, seed=None, options=None):
            Shared.day += 1
            return toy_envs.Sign.reset(self, seed=seed)

    with pytest.raises(UsageError, match="all its copies share day"):
        neuroevo.compare(Shared, "hill", timesteps=10)


@pytest.mark.parametrize("draw", [lambda env: 0, lambda env: np.random.random(), lambda env: env.own.random()])  # noqa: NPY002
def test_a_stored_run_counts_only_while_its_agent_gets_its_score(draw, tmp_path):
    def maker(prize):
        class Goal(toy_envs.Sign):
            def __init__(self):
                self.own = np.random.default_rng(len(list(tmp_path.iterdir())))  # Another in each comparison.

            def reward(self, action):  # Random play does not meet the prize, and the untrained policy does.
                self.still = (action == 0) + (self.still if self.steps else 0)
                return prize * (self.still == 10) + draw(self)

        return Goal

    def compare(prize):
        return neuroevo.compare(maker(prize), "hill", seeds=1, timesteps=10, episodes=30, jobs=1, out=tmp_path)

    assert compare(1).rows() == compare(1).rows()
    with pytest.raises(UsageError, match="env behaved differently: its agent scored"):
        compare(100)


@pytest.mark.parametrize("damage", [{"curve": []}, {"solved_at": 99}, {"seed": "x"}, {"curve": [{"score": None}]}])
def test_a_damaged_record_is_named(damage, cli, tmp_path):
    shutil.copytree(Path(__file__).parent / "data/version-1/comparison", tmp_path / "out")
    [path] = tmp_path.glob("out/runs/*/hill/*.json")
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | {"run": record["run"] | damage}))
    assert "seed-0.json is damaged" in cli("compare out/experiment.toml --out out")[2]


@pytest.mark.workers
def test_a_daemon_process_runs_its_jobs_itself(monkeypatch):
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    assert len(scores(neuroevo.compare("Steer-v0", "hill", seeds=2, evaluations=2, episodes=1, points=1))) == 4
    assert neuroevo.ES("Steer-v0", threads=2).learn(1).status.generation == 1


def test_timed_runs_get_a_whole_core_each(monkeypatch, tmp_path):
    for cpu in range(4):
        (tmp_path / f"cpu{cpu}/topology").mkdir(parents=True)
        (tmp_path / f"cpu{cpu}/topology/thread_siblings_list").write_text(f"{cpu % 2},{cpu % 2 + 2}")
    monkeypatch.setattr("neuroevo.workers._TOPOLOGY", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda only_physical_cores=False: 4)
    with pytest.raises(UsageError, match="jobs can be 1 to 2 here"):
        neuroevo.compare("Steer-v0", "hill", seconds=1, jobs=3)


def test_a_time_limit_is_given_as_to_an_agent():
    options = {"seeds": 1, "evaluations": 1, "episodes": 1, "compile": False, "max_episode_steps": 2}
    [run] = neuroevo.compare(toy_envs.Steer, [{"name": "hill", "settings": {"episodes": 1}}], **options).runs
    assert run.final.timesteps == 4  # The contender's episode and the champion's.
