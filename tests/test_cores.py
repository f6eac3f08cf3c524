"""Handing episodes out to workers, and when that begins unasked."""

import contextlib
import os
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import pendulum
from toy_envs import Steer, fingerprint, small, train

import neuroevo
from neuroevo.evaluation import batches, on_demand, processes
from neuroevo.evaluation.crew import Crew, Worker
from neuroevo.evaluation.parallel import Pace, ParallelEvaluator, batch_size
from neuroevo.tasks.task import EnvTask


class Scripted(Crew):
    """Three workers in this process. The first is slow: it replies only when no other has anything to do."""

    place, advice, latency = "by a script", "", 1e-9

    def __init__(self, forgets_every=0):
        self.crew, self.inbox, self.sent, self.forgets_every = [Worker() for _ in range(3)], {}, [], forgets_every

    def hired(self, owner, jobs):
        return contextlib.nullcontext()

    def workers(self):
        return self.crew

    def send(self, worker, message):
        assert worker not in self.inbox
        self.inbox[worker] = message
        self.sent.append((self.crew.index(worker), pickle.loads(message), len(message)))

    def replies(self):
        if self.forgets_every and len(self.sent) % self.forgets_every == 0:
            batches.close_env()
        worker = max(self.inbox, key=self.crew.index)
        return [(worker, batches.answer(self.inbox.pop(worker)))]

    def release(self, owner):
        batches.answer(pickle.dumps(owner))

    def agent(self, name, env="Steer-v0", **settings):
        def evaluator(task, interface, *_):
            return ParallelEvaluator(task, interface, self)

        return small(name, env, evaluator=evaluator, **settings)


@pytest.mark.parametrize("name", ["es", "ars", "cmaes", "auto"])
@pytest.mark.parametrize("forgets_every", [0, 7])
def test_late_replies_and_workers_that_lose_their_env_leave_the_run_alone(name, forgets_every):
    with Scripted(forgets_every).agent(name, episodes=3) as agent:
        assert fingerprint(train(agent, 2)) == fingerprint(train(small(name, "Steer-v0", threads=1, episodes=3), 2))


def test_a_batch_that_no_worker_survives_ends_the_run():
    crew = Scripted()
    crew.replies = lambda: [(crew.inbox.popitem()[0], None)]
    with pytest.raises(neuroevo.UsageError, match="took several workers down"):
        crew.agent("es").learn(1)


def first_call(crew):
    return [each for each in crew.sent if each[1].call.id == crew.sent[0][1].call.id]


def test_a_slow_worker_gets_less_to_do_and_es_sends_each_only_the_centre():
    crew = Scripted()
    with crew.agent("es", hidden=(50, 50), pairs=20) as agent:
        train(agent, 1)
    sent, network = first_call(crew), agent.champion.network.weights.nbytes
    assert sorted(job for _, batch, _ in sent for job in batch.jobs) == list(range(40))
    assert [worker for worker, *_ in sent].count(0) == 1
    assert [batch.setup.pickled is not None for _, batch, _ in sent] == [True] * 3 + [False] * (len(sent) - 3)
    assert all(network < len(batch.call.pickled) < 1.2 * network for _, batch, _ in sent[:3])
    assert all(size < network / 10 for *_, size in sent[3:])


def test_other_agents_send_only_the_networks_of_the_batch():
    crew = Scripted()
    with crew.agent("cmaes", population=12, episodes=1) as agent:
        train(agent, 1)
    assert sum(len(batch.weights) for _, batch, _ in first_call(crew)) == 12


@pytest.mark.parametrize(
    ("seconds", "sizes"),
    [(None, [1] * 16), (1000, [1] * 16), (10, [4, 3, 3, 2, 1, 1, 1, 1]), (2, [4, 3, 3, 2, 2, 2]), (0.01, [8, 8])],
)
def test_batches_shrink_toward_the_end_within_limits_set_by_latency(seconds, sizes):
    pace, left, made = Pace(), 16, []
    if seconds:
        pace.note(seconds, 1)
    while left:
        made.append(batch_size(left, 16, 2, pace, latency=1))
        left -= made[-1]
    assert made == sizes


@pytest.mark.parametrize(
    ("env", "is_safe"),
    [
        ("Pendulum-v1", True),
        (lambda: gym.make("FrozenLake-v1"), True),
        (gym.make("Pendulum-v1"), False),
        (lambda: gym.wrappers.RecordEpisodeStatistics(gym.make("Pendulum-v1")), False),
        (type("Mine", (pendulum.PendulumEnv,), {}), False),
        ("Steer-v0", False),
    ],
)
def test_only_gymnasiums_own_envs_are_copied_unasked(env, is_safe):
    assert on_demand.is_safe_to_copy(EnvTask(env)) == is_safe


@pytest.fixture
def pays_at_once(monkeypatch):
    monkeypatch.setattr(on_demand, "PAYS_AFTER", 0)
    monkeypatch.setattr(on_demand, "_WORTH_SHARING", 0)
    monkeypatch.setattr(on_demand, "available_cores", lambda: 2)


def swinging(**options):
    return small("ars", "Pendulum-v1", max_episode_steps=20, **options)


def on_workers():
    """An agent that was given no `threads`, and has gone over to workers."""
    small("es", "Steer-v0", threads=2).learn(1).close()
    for worker in processes._pool(os.getpid())._idle:
        worker.has_started or worker.connection.poll(120)
    agent = train(swinging(), 1)
    assert "in 2 processes" in agent.stepping
    return agent


def test_a_short_run_starts_no_workers_and_a_longer_one_does_not_wait_for_them(monkeypatch, request):
    asked = []
    monkeypatch.setattr(ParallelEvaluator, "ready_workers", lambda _, jobs: asked.append(jobs) or 0)
    monkeypatch.setattr(ParallelEvaluator, "play_jobs", None)
    expected = fingerprint(train(swinging(), 2))
    assert not asked
    request.getfixturevalue("pays_at_once")
    assert fingerprint(train(swinging(), 2)) == expected
    assert asked[0] == 6


@pytest.mark.usefixtures("pays_at_once")
def test_gymnasiums_envs_go_over_to_workers_with_the_same_bits(monkeypatch, caplog):
    agent, alone = on_workers(), train(swinging(threads=1), 1)
    expected = neuroevo.evaluate(train(alone, 2), episodes=9, threads=1)
    turns = agent.task.interruptions
    assert fingerprint(train(agent, 2)) == fingerprint(alone)
    assert agent.task.interruptions == turns  # Nothing was played here.
    assert np.array_equal(neuroevo.evaluate(agent, episodes=9), expected)
    assert not caplog.messages


@pytest.mark.usefixtures("pays_at_once")
@pytest.mark.parametrize("trouble", ["differently", "could not be sent"])
def test_a_run_that_did_not_ask_for_workers_goes_on_without_them(trouble, monkeypatch, caplog):
    on_workers()
    if trouble == "differently":
        monkeypatch.setattr(np, "clip", lambda value, low, high: np.minimum(value, high / 4))
    else:
        monkeypatch.setattr("neuroevo.evaluation.parallel.Setup", lambda *_: (each for each in ()))
    assert fingerprint(train(swinging(), 2)) == fingerprint(train(swinging(threads=1), 2))
    [message] = caplog.messages
    assert trouble in message


@pytest.mark.usefixtures("pays_at_once")
def test_any_other_env_is_told_once_that_threads_would_help(caplog):
    train(small("es", "Steer-v0", threads=1), 2)
    assert not caplog.messages
    neuroevo.evaluate(train(small("es", "Steer-v0"), 3), episodes=4)
    train(small("es", Steer(), max_episode_steps=5), 3)
    by_id, as_instance = caplog.messages
    assert "threads=2" in by_id
    assert ["id or a function" in each for each in (by_id, as_instance)] == [False, True]


def test_an_error_in_a_worker_comes_back_as_it_was_and_the_next_run_is_unharmed():
    class Broken(Steer):
        def step(self, action):
            raise ZeroDivisionError("no gears")

    with pytest.raises(ZeroDivisionError, match="no gears") as caught, Scripted().agent("es", Broken) as agent:
        agent.learn(1)
    assert "in step" in str(caught.value.__cause__)
    assert "episode with seed" in caught.value.__notes__[0]
    with Scripted().agent("es") as agent:
        assert agent.learn(1).status.generation == 1
