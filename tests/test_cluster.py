"""One run on a Dask cluster."""

import copy
import os
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import pytest
from distributed import Client, LocalCluster
from toy_envs import Counted, Steer, fingerprint, small, train

import neuroevo
from neuroevo import UsageError


@pytest.fixture(scope="module")
def client():
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def add_worker(client):
    options = "--host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard --dashboard-address 127.0.0.1:0"
    command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address, *options.split()]
    workers = []

    def add():
        workers.append(subprocess.Popen(command, cwd=Path(__file__).parents[1], stderr=subprocess.DEVNULL))
        return workers[-1]

    yield add
    for worker in workers:
        worker.kill()
        worker.wait()


def test_a_run_has_the_same_bits_while_workers_join_and_die(client, add_worker, tmp_path, cli):
    log, trap = tmp_path / "log", tmp_path / "trap"

    class Mortal(Counted):
        def reward(self, action):
            if trap.exists():  # The only worker dies in mid-episode.
                trap.unlink()
                os._exit(1)
            return super().reward(action)

    def replace_the_worker():
        first.wait()
        add_worker()

    expected, first = fingerprint(train(small("es", Mortal, threads=1), 4)), add_worker()
    with small("es", lambda: Mortal(log), cluster=client) as agent:
        train(agent, 2)
        assert log.read_text() == "++"  # Ours, and the worker's, which it has kept.
        trap.touch()
        threading.Thread(target=replace_the_worker, daemon=True).start()
        assert fingerprint(train(agent, 2)) == expected
        assert "on a Dask cluster" in agent.stepping
    assert log.read_text() == "+++--"
    assert (client.status, len(client.nthreads())) == ("running", 1)

    command = "train Steer-v0 --agent cmaes --no-compile --out run --resume --evaluations"
    assert cli(f"{command} 10")[0] == 0
    code, _, errors = cli(f"{command} 40 --cluster {client.scheduler.address}")
    assert (code, "on a Dask cluster" in errors) == (0, True)
    alone = neuroevo.CMAES("Steer-v0", seed=0, compile=False).learn(evaluations=40)
    with copy.deepcopy(neuroevo.load(Path("run/agent.npz"), cluster=client)) as loaded:
        assert fingerprint(loaded) == fingerprint(alone)
        assert fingerprint(train(loaded, 1)) == fingerprint(train(alone, 1))


def test_a_compiled_env_stays_on_this_machine(client, caplog):
    agent = train(small("es", "DoublePole-markov-v0", cluster=client), 1)
    assert agent.compiled
    assert "not on the cluster" in caplog.text


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        (Steer(), {}, "needs copies"),
        (neuroevo.FitnessFunction(print, inputs=1, outputs=1), {}, "needs copies"),
        (lambda: gym.wrappers.NormalizeReward(gym.make("Steer-v0")), {}, "learns as it is played"),
        (lambda: gym.make_vec("CartPole-v1", 2), {}, "is a vector env"),
        ("Steer-v0", {"cluster": 5}, "must be a Dask scheduler's address"),
        ("Steer-v0", {"cluster": "nonsense://127.0.0.1"}, "cannot reach"),
        ("Steer-v0", {"evaluator": print}, "give only one"),
    ],
)
def test_what_cannot_go_to_a_cluster_is_refused(client, env, options, message):
    with pytest.raises(UsageError, match=message):
        small("es", env, **{"cluster": client} | options).learn(1)


def test_a_baseline_is_refused_a_cluster(client, cli):
    code, _, errors = cli(f"train Steer-v0 --agent ppo --cluster {client.scheduler.address}")
    assert (code, "for evolved agents" in errors) == (2, True)
