"""Changes to an env reach its copies and its file, and the envs that we make are closed."""

import copy
import dataclasses
import gc
import importlib
import math
import os
import random
import threading

import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from gymnasium.wrappers import NormalizeObservation, TransformReward
from toy_envs import Counted, Pay, Sign, fingerprint, play, quick, small, train

import neuroevo
from neuroevo import Checkpoint, UsageError
from neuroevo.evaluation import processes

EDITS = {
    "attribute": lambda env, _: setattr(env, "wage", 100.0),
    "array": lambda env, _: env.rates.fill(100),
    "beside state": lambda env, _: setattr(env.ledger, "rate", 100),
    "new attribute": lambda env, _: setattr(env, "tip", 100),
    "method": lambda env, _: setattr(env, "bonus", lambda: 100 * env.wage),
    "config": lambda _, patch: patch.setattr(toy_envs.CONFIG, "rate", 100),
    "global": lambda _, patch: patch.setattr(toy_envs, "RATE", 100),
    "class": lambda _, patch: patch.setattr(Pay, "grade", 100),
}
LEARNERS = {
    "one env": lambda: small("es", "Pay-v0"),
    "workers": lambda: small("es", "Pay-v0", threads=2),
    "baseline": lambda: quick("ppo", "Pay-v0"),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)
def test_a_callbacks_change_reaches_every_copy_and_the_file(make, edit, monkeypatch, tmp_path):
    agent, log = make(), []

    def curriculum(agent):
        log.append(agent.status.fitness)
        if len(log) == 1:
            edit(agent.task.env.unwrapped, monkeypatch)
        return len(log) < 2

    agent.learn(10**6, curriculum).save(tmp_path / "agent.npz")
    assert log == [1, 100]
    assert neuroevo.evaluate(agent, episodes=3).tolist() == [100] * 3
    with pytest.raises(UsageError, match="cannot rebuild"):
        neuroevo.evaluate(neuroevo.load(tmp_path / "agent.npz"))


def test_a_change_that_is_undone_is_undone_everywhere():
    agent = train(small("es", "Pay-v0", threads=2), 1)
    for wage in (5.0, 1.0):
        agent.task.env.unwrapped.wage = wage
        assert (train(agent, 1).status.fitness, agent.recipe().complete) == (wage, wage == 1)


def test_a_global_that_was_changed_beforehand_reaches_workers_and_is_not_forgotten(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(toy_envs.CONFIG, "rate", 7)
        train(small("es", "Pay-v0", threads=2), 1).save(tmp_path / "agent.npz")
        assert neuroevo.load(tmp_path / "agent.npz").status.fitness == 7
        patch.setattr(toy_envs.CONFIG, "unrelated", 2)
        assert neuroevo.evaluate(neuroevo.load(tmp_path / "agent.npz"), episodes=1) == 7
    assert train(small("es", "Pay-v0", threads=2), 1).status.fitness == 1
    with pytest.raises(UsageError, match=r"another rate than when.*env="):
        neuroevo.evaluate(neuroevo.load(tmp_path / "agent.npz"))


def test_a_change_that_cannot_be_copied_stops_training():
    agent, lock = train(small("es", "Pay-v0", threads=2), 1), threading.Lock()
    agent.task.env.unwrapped.bonus = lambda: lock and 100
    with pytest.raises(UsageError, match=r"bonus was changed.*threads=1"):
        train(agent, 1)


@pytest.mark.parametrize(("id", "name"), [("DoublePole-markov-v0", "pole_increase"), ("CartPole-v1", "gravity")])
@pytest.mark.parametrize("generations", [0, 1])
def test_an_env_made_from_an_id_and_then_changed_is_saved_as_changed(id, name, generations):
    agent = small("hill", id)
    setattr(agent.task.env.unwrapped, name, 3)
    assert not (train(agent, 1) if generations else agent).recipe().complete


def test_counters_timestamps_and_play_by_hand_leave_a_file_complete(tmp_path):
    agent = small("hill", "Counted-v0")
    agent.learn(200, lambda agent: play(agent, agent.task.env, 0)).save(tmp_path / "agent.npz")
    assert neuroevo.evaluate(neuroevo.load(tmp_path / "agent.npz"), episodes=2).shape == (2,)
    assert agent.learn(5000, lambda agent: play(agent, agent.task.env, 0), target_return=1).stopped_by == "target"


def test_a_wrappers_statistics_are_saved_and_scoring_leaves_them_alone(tmp_path):
    def make():
        return NormalizeObservation(gym.make("Steer-v0"))

    agent = train(small("es", make, threads=2), 5)
    assert fingerprint(train(small("es", make, threads=1), 5)) == fingerprint(agent)
    returns = neuroevo.evaluate(agent, episodes=5).tolist()
    agent.save(tmp_path / "agent.npz")
    assert neuroevo.evaluate(neuroevo.load(tmp_path / "agent.npz"), make, 5).tolist() == returns
    assert neuroevo.evaluate(agent.policy, make, 5).tolist() != returns
    assert fingerprint(train(neuroevo.load(tmp_path / "agent.npz", make), 2)) == fingerprint(train(agent, 2))


@pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)
def test_set_env(make):
    agent = make().learn(1)
    agent.set_env(lambda: TransformReward(gym.make("Pay-v0"), lambda reward: -reward))
    assert train(agent, 1).status.fitness == -1
    with pytest.raises(UsageError, match="this env gives"):
        agent.set_env("CartPole-v1")
    assert train(agent, 1).status.fitness == -1


@pytest.mark.parametrize("name", ["es", "ppo"])
def test_envs_that_we_made_are_closed_and_made_again_if_needed(name, tmp_path):
    log = tmp_path / "log"
    make = small if name == "es" else quick
    with make(name, lambda: Counted(log), threads=2 if name == "es" else 1) as agent:
        neuroevo.evaluate(agent.learn(256), episodes=20)
        neuroevo.evaluate(agent, lambda: Counted(log), episodes=20)
    assert log.read_text().count("+") == log.read_text().count("-") > 2
    assert train(agent, 1).status.generation > 1
    agent.close()
    assert log.read_text().count("+") == log.read_text().count("-")


def test_an_env_that_we_were_given_is_left_open(tmp_path):
    env = Counted(tmp_path / "log")
    for given in (env, lambda: gym.Wrapper(env)):
        with small("hill", given) as agent:
            neuroevo.evaluate(agent.learn(1), given)
    assert (tmp_path / "log").read_text() == "+"


def test_a_comparison_makes_few_envs_and_closes_them(tmp_path):
    log, ppo = tmp_path / "log", {"name": "ppo", "settings": {"n_steps": 32, "n_epochs": 1}}
    assert not neuroevo.compare(lambda: Counted(log, counts=False), [ppo], seeds=1, timesteps=2048, jobs=1).failures
    assert log.read_text().count("+") == log.read_text().count("-") < 45


class Emulator(Sign):
    running = False

    def __init__(self):
        assert not Emulator.running, "one at a time"
        Emulator.running = True

    def close(self):
        Emulator.running = False


@pytest.mark.parametrize("n_envs", [1, 8])
def test_an_emulator_that_allows_one_instance(n_envs):
    with quick("ppo", Emulator, n_envs=n_envs, batch_size=32) as agent:
        assert neuroevo.evaluate(agent.learn(256), episodes=4).shape == (4,)
    assert not Emulator.running


def test_a_checkpoint_tells_runs_apart_by_their_envs_arguments(tmp_path):
    for first, second in [
        ({"env": "Steer-v0"}, {"env": "Steer-v0", "env_args": {"gain": 2}}),
        ({"env": "Steer-v0"}, {"env": "Steer-v0", "max_episode_steps": 3}),
        ({"env": gym.wrappers.TimeLimit(toy_envs.Steer(), 8)}, {"env": gym.wrappers.TimeLimit(toy_envs.Steer(0.5), 8)}),
    ]:
        train(small("hill", **first), 2).save(tmp_path / "agent.npz")
        with pytest.raises(UsageError, match="holds other training, with"):
            train(small("hill", **second), 3).learn(1, Checkpoint(tmp_path / "agent.npz"))
        assert train(small("hill", **first), 3).learn(1, Checkpoint(tmp_path / "agent.npz"))


def test_a_checkpoint_follows_a_curriculum(tmp_path):
    agent, checkpoint = small("hill", "Pay-v0"), Checkpoint(tmp_path / "agent.npz")
    for wage in (2.0, 3.0, 4.0):
        agent.task.env.unwrapped.wage = wage
        assert neuroevo.load(agent.learn(evaluations=2, callback=checkpoint) and checkpoint.path).status.fitness == wage


def test_a_checkpoint_takes_its_own_file_after_a_setting_is_added(tmp_path, monkeypatch):
    train(small("hill", "Steer-v0"), 2).save(tmp_path / "agent.npz")
    hill = neuroevo.HillClimber.algorithm_class
    extended = dataclasses.make_dataclass("Extended", [("novel", int, 3)], bases=(hill,), frozen=True, kw_only=True)
    monkeypatch.setattr(neuroevo.HillClimber, "algorithm_class", extended)
    assert neuroevo.load(tmp_path / "agent.npz").learn(1, Checkpoint(tmp_path / "agent.npz")).status.generation == 3


def test_a_copied_agent_keeps_its_envs_edits_and_its_file_stays_honest():
    for wage in (1.0, 3.0):
        agent = small("hill", "Pay-v0")
        agent.task.env.unwrapped.wage = wage
        twin = train(copy.deepcopy(train(agent, 1)), 1)
        assert (twin.status.fitness, twin.recipe().complete) == (wage, wage == 1)


def test_a_worker_that_dies_is_named():
    class Fatal(Sign):
        def reward(self, action):
            os._exit(1)

    with pytest.raises(UsageError, match="took its worker process down"):
        small("es", Fatal, threads=2).learn(1)


def test_the_untrained_policy_of_a_closed_agent_still_predicts():
    with small("hill", "Steer-v0") as agent:
        pass
    assert agent.predict(np.array([0, 50], np.float32))[0].tolist() == [0]


def test_a_callbacks_bookkeeping_is_no_change_and_a_real_one_does_not_hide_a_target():
    for name, is_complete in [("generation", True), ("wage", False)]:
        agent = small("hill", "Counted-v0" if is_complete else "Pay-v0")

        def note(agent, name=name):
            setattr(agent.task.env.unwrapped, name, agent.status.generation + 1.0)

        assert agent.learn(3000, note, target_return=0.5).stopped_by == "target"
        assert agent.recipe().complete == is_complete


@pytest.mark.parametrize("id", ["FrozenLake-v1", "CartPole-v1"])
def test_rendering_is_no_change(id):
    agent = train(small("hill", id, env_args={"render_mode": "rgb_array"}), 1)
    agent.task.env.render()
    assert train(agent, 1).recipe().complete


class Decaying(gym.RewardWrapper):
    def __init__(self, bonus):
        super().__init__(gym.make("Pay-v0"))
        self.bonus = bonus

    def reward(self, reward):
        self.bonus *= 0.999
        return reward + self.bonus


def test_a_wrapper_that_starts_otherwise_keeps_its_own_numbers(tmp_path):
    agent = train(small("hill", Decaying(100.0)), 2)
    agent.save(tmp_path / "agent.npz")
    bonuses = [neuroevo.load(tmp_path / "agent.npz", Decaying(start)).task.env.bonus for start in (100.0, 5.0)]
    assert bonuses == [agent.task.env.bonus, 5]


def test_an_env_in_use_is_not_closed_with_the_agent_that_made_it(tmp_path):
    agent = small("hill", lambda: Counted(tmp_path / "log"))
    agent.set_env(gym.Wrapper(agent.task.env))
    envs = [agent.task.env]
    agent = small("hill", lambda: envs[0])
    gc.collect()
    assert (tmp_path / "log").read_text() == "+"


class Cell:
    def __init__(self, env, neighbours):
        self.env, self.neighbours, self.prize = env, neighbours, 1


class Board(Sign):
    def __init__(self):
        self.goals, self.shape, self.cells = {0: 1}, None, []
        for _ in range(100):
            self.cells.append(Cell(self, self.cells[-2:]))

    def step(self, action):
        prize = self.cells[0].prize * self.goals.get(0, 4) * toy_envs.LONG[0]
        return self.observe(), self.shape(prize) if self.shape else prize, True, False, {}


def test_changes_in_odd_places_reach_workers(monkeypatch):
    monkeypatch.setattr(toy_envs, "LONG", [9] * 100)
    agent = train(small("es", Board, threads=2), 1)
    env, seen = agent.task.env, [agent.status.fitness]
    for edit in (
        lambda: env.goals.update({1: env.goals.pop(0)}),
        lambda: setattr(env.cells[0], "prize", 100),
        lambda: setattr(env, "shape", math.sqrt),
    ):
        edit()
        seen.append(train(agent, 1).status.fitness)
    assert seen == [9, 36, 3600, 60]


def test_scoring_makes_an_env_from_the_callers_generator():
    class Maze(Sign):
        def __init__(self):
            self.prize = random.random()

        def reward(self, action):
            return self.prize

    agent = small("hill", Maze)
    for seed in range(2):
        random.seed(seed)
        assert neuroevo.evaluate(agent, Maze, 1)[0] == pytest.approx(10 * random.random())


def test_workers_run_the_code_that_this_process_has(tmp_path, monkeypatch):
    def write(pay):
        text = f"import toy_envs\nclass Job(toy_envs.Pay):\n    def bonus(self):\n        return {pay}\n"
        (tmp_path / "jobs.py").write_text(text)

    def fitness():
        return train(small("es", module.Job, threads=2), 1).status.fitness

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(processes._pool(os.getpid()), "_idle", [])
    write(2)
    module = importlib.import_module("jobs")
    write(30)  # Not yet reloaded.
    assert fitness() == 2
    importlib.reload(module)
    assert fitness() == 30


def test_opening_a_closed_env_again_leaves_globals_alone(monkeypatch):
    with small("hill", "Pay-v0") as agent:
        train(agent, 1)
    monkeypatch.setattr(toy_envs, "RATE", 5)
    assert (train(agent, 1).status.fitness, toy_envs.RATE) == (5, 5)


def test_setting_what_the_env_also_changes_itself_is_a_change():
    agent = train(small("hill", "Counted-v0"), 1)
    agent.task.env.unwrapped.episodes = 1000
    assert not train(agent, 1).recipe().complete
