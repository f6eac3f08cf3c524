"""The command line, as a user runs it."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time

import gymnasium as gym
import psutil
import pytest
import toy_envs
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy_envs import fingerprint

import neuroevo
from neuroevo.disk import exclusive

TRAIN = "train SimpleRace-standard-v0 --agent hill --out run"


def log(folder):
    with (folder / "progress.csv").open() as file:
        return [{k: v for k, v in row.items() if "seconds" not in k} for row in csv.DictReader(file)]


def test_train_evaluate_export_and_resume(cli, tmp_path):
    options = "--seed 3 --set sigma=0.2 --set hidden=4,3 --env-arg opponent=none --env-arg discrete=true"
    code, out, err = cli(f"{TRAIN} --evaluations 20 {options} --tensorboard")
    assert (code, "Finished after 20 evaluations" in out) == (0, True)
    assert "sigma=0.2" in err
    assert "episodes=30" in err  # The preset is shown.
    assert cli(f"{TRAIN} --evaluations 5e1 {options} --resume")[0] == 0

    arguments = {"opponent": "none", "discrete": True}
    unbroken = neuroevo.HillClimber("SimpleRace-standard-v0", seed=3, sigma=0.2, hidden=(4, 3), env_args=arguments)
    assert fingerprint(neuroevo.load(tmp_path / "run/agent.npz")) == fingerprint(unbroken.learn(evaluations=50))
    assert [int(row["evaluations"]) for row in log(tmp_path / "run")] == list(range(1, 51))
    events = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload()
    assert events.Tensors("train/fitness")[-1].step == 20 * 60_000

    result = json.loads(cli("evaluate run/agent.npz --episodes 6 --seed 2 --json")[1])
    assert result["returns"] == neuroevo.evaluate(unbroken, episodes=6, seed=2).tolist()
    assert cli("export run policy.py")[0] == 0
    assert "already exists" in cli("export run policy.py")[2]


def test_train_needs_only_an_env(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("neuroevo.cli.training._DEFAULT_SECONDS", 0.01)
    code, _, err = cli("train SimpleRace-standard-v0")
    agent = neuroevo.load(tmp_path / "runs/SimpleRace-standard-v0-auto-0/agent.npz")
    assert (code, agent.name, agent.goal) == (0, "auto", neuroevo.Budget("seconds", 0.01))
    assert "Training auto for 0.01 seconds" in err


def test_resuming_finds_the_one_default_folder_that_fits(cli):
    train = "train SimpleRace-standard-v0"
    cli(f"{train} --agent hill --seed 4 --evaluations 3")
    assert "Saved runs/SimpleRace-standard-v0-hill-4/agent.npz" in cli(f"{train} --resume")[1]
    cli(f"{train} --agent hill --seed 5 --evaluations 2")
    assert "several runs could be resumed" in cli(f"{train} --resume")[2]
    assert "Finished after 2 evaluations" in cli(f"{train} --resume --seed 5")[1]


def test_resuming_keeps_the_runs_agent_and_budget_unless_told_otherwise(cli):
    cli(f"{TRAIN} --evaluations 3")
    assert "Finished after 3 evaluations" in cli("train SimpleRace-standard-v0 --out run --resume")[1]
    assert "Finished after 5 evaluations" in cli("train SimpleRace-standard-v0 --out run --resume --evaluations 5")[1]


def test_evaluate_reports_both_success_tests(cli):
    assert "Solved after" in cli("train DoublePole-damping-v0 --agent cmaes --evaluations 1e5 --out run")[1]
    out = cli("evaluate run --episodes 1")[1]
    assert "endurance: passed" in out
    assert "generalisation: passed" in out
    assert json.loads(cli("evaluate run --env-arg pole_increase=3 --json")[1])["solved"] is False


def test_a_target_return_and_an_env_from_a_module(cli):
    out = cli("train toy_envs:Steer-v0 --agent cmaes --timesteps 1e6 --target-return 14 --out run")[1]
    assert "Reached the target" in out
    assert "--env" in cli("evaluate run")[2]
    assert json.loads(cli("evaluate run --env toy_envs:Steer-v0 --json")[1])["mean"] > 13


def test_list(cli):
    out = cli("list")[1]
    assert all(name in out for name in [*neuroevo.AGENTS, "ppo", "SimpleRace-extended-v0", "DoublePole-damping-v0"])
    out = cli("list memetic")[1]
    assert all(text in out for text in ("local_steps=50", "Preset for SimpleRace-*", "The paper's m"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train SimpleRace-extnded-v0 --agent hill --seconds 1", "SimpleRace-standard-v0, SimpleRace-extended-v0"),
        ("train nowhere:Env-v0 --agent hill --seconds 1", "No module named 'nowhere'"),
        ("train CartPole-v1 --agent memtic --seconds 1", "Did you mean 'memetic'? Choose from: auto, hill,"),
        (f"{TRAIN} --seconds 1 --set sigm=1", "Did you mean 'sigma'? Choose from: hidden,"),
        (f"{TRAIN} --seconds 1 --set sigma=-1", "sigma=-1: Expected `float` > 0"),
        (f"{TRAIN} --seconds 1 --set sigma=nan", "sigma='nan'"),
        (f"{TRAIN} --seconds 1 --set sigma", "KEY=VALUE"),
        (f"{TRAIN} --seconds 1 --set seed=1", "use --seed"),
        (f"{TRAIN} --seconds 1 --env-arg opponent=fast", "choose from competition"),
        (f"{TRAIN} --seconds 1 --env-arg laps=3", "laps"),
        (f"{TRAIN} --seconds 1 --seed -1", "seed must be a whole number"),
        (f"{TRAIN} --evaluations 0", "budget in evaluations must be a whole number of 1 or more"),
        (f"{TRAIN} --seconds nan", "positive number"),
        (f"{TRAIN} --seconds 1 --timesteps 5", "got timesteps and seconds"),
        ("train CartPole-v1 --agent ppo --evaluations 5", "timesteps or seconds"),
        ("train FrozenLake-v1 --agent hill --seconds 1 --env-arg map_name=5x5", "map_name='5x5': KeyError"),
        ("export SimpleRace-full-v0 policy.pt", "must end in .py or .onnx"),
        ("evaluate missing.npz", "No such file"),
        ("compare CartPole-v1 --agents hill,sac --seconds 1", "sac needs a Box action space"),
        ("compare Pendulum-v1 --agents dqn --seconds 1", "dqn needs a Discrete action space"),
        ("compare CartPole-v1 --agents hill,ppo --evaluations 9", "ppo makes no evaluations"),
        ("compare CartPole-v1 --agents hill,hill --seconds 1", "both called 'hill'"),
        ("compare CartPole-v1 --agents hill --seconds 1 --seeds 0", "seeds=0"),
        ("compare CartPole-v1 --agents hill --seconds 1 --jobs 999", "a core for each run"),
        ("compare CartPole-v1 --seconds 1", "name the agents"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(cli, tmp_path, command, message):
    code, _, err = cli(command)
    assert (code, list(tmp_path.iterdir())) == (2, [])
    assert message in err


@pytest.mark.parametrize(
    ("again", "message"),
    [
        (f"{TRAIN} --evaluations 9", "already holds another run"),
        (f"{TRAIN} --evaluations 9 --resume --seed 1", "seed 0, not 1"),
        (f"{TRAIN} --evaluations 9 --resume --set hidden=3", "hidden cannot be changed"),
        (f"{TRAIN} --evaluations 9 --resume --env-arg opponent=none", "opponent"),
        ("train SimpleRace-extended-v0 --agent hill --out run --evaluations 9 --resume", "with env"),
        ("train SimpleRace-standard-v0 --agent es --out run --evaluations 9 --resume", "with agent"),
        ("compare SimpleRace-standard-v0 --agents hill --out run --evaluations 9", "holds agent.npz"),
    ],
)
def test_another_run_is_never_overwritten(cli, tmp_path, again, message):
    cli(f"{TRAIN} --evaluations 2")
    before = {path: path.read_bytes() for path in (tmp_path / "run").iterdir()}
    code, _, err = cli(again)
    assert (code, message in err) == (2, True), err
    assert {path: path.read_bytes() for path in (tmp_path / "run").iterdir()} == before


def test_a_run_that_is_interrupted_and_killed_ends_as_an_unbroken_one(cli, tmp_path):
    command = "train toy_envs:Steer-v0 --agent neat --set population=20 --checkpoint-seconds 0.02 --resume"
    progress = tmp_path / "broken/progress.csv"
    for stop, code in [(signal.SIGINT, 130), (signal.SIGKILL, -9), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]:
        size = progress.stat().st_size if progress.exists() else 0
        arguments = [sys.executable, "-m", "neuroevo", *command.split(), "--out", "broken", "--timesteps", "1e12"]
        with subprocess.Popen(arguments, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            while process.poll() is None and not (progress.exists() and progress.stat().st_size > size + 1000):
                time.sleep(0.005)
            process.send_signal(stop)
            output = process.communicate()[0].decode()
        assert (process.returncode, "Traceback" in output) == (code, False), output

    total = neuroevo.load(tmp_path / "broken/agent.npz").num_timesteps + 20_000
    for folder in ("broken", "whole"):
        assert cli(f"{command} --out {folder} --timesteps {total}")[0] == 0
    assert len({fingerprint(neuroevo.load(tmp_path / folder / "agent.npz")) for folder in ("broken", "whole")}) == 1
    assert log(tmp_path / "broken") == log(tmp_path / "whole")


def test_help_loads_no_heavy_library(python):
    imported = python("-X", "importtime", "-m", "neuroevo", "--help").stderr
    assert not [name for name in ("numpy", "numba", "gymnasium", "torch") if f" {name}\n" in imported]


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "sb3_contrib", None)
    assert "the 'sb3' extra" in cli("train CartPole-v1 --agent ppo --seconds 1")[2]


def test_following_the_advice_to_set_a_time_limit_works(cli, monkeypatch):
    monkeypatch.setattr("neuroevo.tasks.episode.ENDLESS", 300)
    command = "train CliffWalking-v1 --agent hill --evaluations 2"
    assert "--env-arg max_episode_steps=N" in cli(command)[2]
    assert cli(f"{command} --env-arg max_episode_steps=20")[0] == 0


def test_a_folder_in_use_is_refused(cli, tmp_path):
    with exclusive(tmp_path / "run"):
        assert "another process is writing" in cli(f"{TRAIN} --evaluations 2")[2]


def test_a_run_on_a_wrapped_env_is_not_resumed_on_the_bare_one(cli, tmp_path):
    negated = gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: -reward)
    neuroevo.HillClimber(negated, seed=0).learn(evaluations=2).save(tmp_path / "out/agent.npz")
    before = (tmp_path / "out/agent.npz").read_bytes()
    code, _, err = cli("train CartPole-v1 --agent hill --evaluations 5 --out out --resume")
    assert (code, "an id does not rebuild" in err) == (2, True)
    assert (tmp_path / "out/agent.npz").read_bytes() == before


@pytest.mark.parametrize("error", [EOFError, BrokenPipeError, KeyError])
def test_an_envs_own_error_is_shown_in_one_line(cli, monkeypatch, error):
    def step(self, action):
        raise error("the simulator hung up")

    monkeypatch.setattr(toy_envs.Steer, "step", step)
    code, _, err = cli("train Steer-v0 --agent hill --evaluations 1")
    assert code == 2
    assert re.search(rf"Error: {error.__name__}: .*hung up.* \(test_cli.py, line \d+\) This was at step 1", err)


def test_ctrl_c_ends_a_long_compiled_call():
    agent = neuroevo.pretrained("SimpleRace-full-v0")
    neuroevo.evaluate(agent, episodes=1)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):  # Else it takes days.
        neuroevo.evaluate(agent, gym.make("SimpleRace-full-v0", max_episode_steps=2 * 10**9), 10**5, threads=1)
    assert neuroevo.evaluate(agent, episodes=3).mean() > 15


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE  # In a container, nobody may reap orphans.
    except psutil.NoSuchProcess:
        return False


def test_workers_end_with_a_killed_parent(tmp_path):
    command = "-m neuroevo train toy_envs:Counted-v0 --agent es --threads 2 --timesteps 1e12 --out run"
    log = tmp_path / "run/progress.csv"
    with subprocess.Popen([sys.executable, *command.split()], cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (log.exists() and log.read_text().count("\n") > 1):
            time.sleep(0.02)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert len(children) >= 2
    deadline = time.monotonic() + 60
    while any(map(is_alive, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_alive, children))
