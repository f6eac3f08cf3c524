"""Going on with a saved run under other settings."""

import shutil

import numpy as np
import pytest
from toy_envs import fingerprint, quick, small, train

import neuroevo
from neuroevo import Checkpoint, UsageError
from neuroevo.agents.lineage import Change


@pytest.fixture
def saved(tmp_path):
    def save(name, generations=2, **settings):
        train(small(name, "Steer-v0", episodes=1, rematch_episodes=1, **settings), generations).save(tmp_path / "a.npz")
        return tmp_path / "a.npz"

    return save


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("auto", {"episodes": 3}),
        ("hill", {"sigma": 0.5}),
        ("memetic", {"local_steps": 5}),
        ("population", {"local_steps": 4}),
        ("nde", {"weight_range": 1.0, "crossover_rate": 0.2}),
        ("neat", {"population": 20, "threshold": 0.1}),
        ("esp", {"trials": 2}),
        ("cmaes", {"sigma": 0.05, "population": 6}),
        ("es", {"pairs": 2, "learning_rate": 0.5}),
        ("ars", {"pairs": 8, "top": 6}),
    ],
)
def test_a_change_takes_effect_is_recorded_and_resumes_exactly(saved, name, change):
    path = saved(name)
    same, changed = neuroevo.load(path), neuroevo.load(path, **change)
    assert fingerprint(changed) == fingerprint(same)
    record = {Change(key, same.settings[key], value, 2, same.num_timesteps) for key, value in change.items()}
    assert set(changed.changes) == record
    changed.save(path)
    again = neuroevo.load(path, **change)
    assert again.changes == changed.changes
    assert fingerprint(train(again, 2)) == fingerprint(train(changed, 2)) != fingerprint(train(same, 2))


@pytest.mark.parametrize("separable", [False, True])
def test_cmaes_takes_steps_of_the_new_sigma_in_the_directions_that_it_has_learnt(saved, separable):
    path = saved("cmaes", 12, patience=99, separable=separable)
    old, new = (neuroevo.load(path, **change).state.distribution for change in ({}, {"sigma": 0.05}))
    steps = new.sigma * new.steps(np.eye(len(new.mean)))
    assert (steps**2).sum(axis=0).mean() == pytest.approx(0.05**2)
    assert pytest.approx(old.C / old.C.flat[0]) == new.C / new.C.flat[0]
    assert (new.mean == old.mean).all()


@pytest.mark.parametrize(
    ("name", "change", "reason"),
    [
        ("es", {"hidden": 3}, "hidden cannot be changed.*init="),
        ("es", {"activation": "tanh"}, "activation cannot be changed"),
        ("es", {"output_biases": [1]}, "output_biases cannot be changed"),
        ("es", {"normalise": False}, "normalise cannot be changed"),
        ("es", {"sigma": -1}, "invalid es setting sigma"),
        ("es", {"sigam": 1}, "Did you mean 'sigma'"),
        ("es", {"stop_when_solved": True}, "needs success tests"),
        ("hill", {"connected": 0.5}, "connected cannot be changed"),
        ("hill", {"bias": False}, "bias cannot be changed"),
        ("nde", {"chromosomes": 9}, "chromosomes cannot be changed"),
        ("cmaes", {"separable": True}, "separable cannot be changed"),
        ("auto", {"round_generations": 3}, "does not allow this round_generations"),
    ],
)
def test_a_change_that_the_state_cannot_take_is_refused(saved, name, change, reason):
    with pytest.raises(UsageError, match=reason):
        neuroevo.load(saved(name), **change)


def test_a_baseline_takes_no_change_and_is_no_source(tmp_path):
    quick("ppo", "Steer-v0").save(path := tmp_path / "ppo.npz")
    with pytest.raises(UsageError, match="settings cannot be changed"):
        neuroevo.load(path, learning_rate=0.5)
    with pytest.raises(UsageError, match="must be an evolved agent"):
        neuroevo.ES("Steer-v0", init=path)


def test_a_solved_run_can_go_on(tmp_path):
    solved = neuroevo.pretrained("DoublePole-damping-v0")
    solved.save(tmp_path / "pole.npz")
    agent = neuroevo.load(tmp_path / "pole.npz", stop_when_solved=False)
    assert (solved.solved, agent.solved, fingerprint(agent)) == (True, False, fingerprint(solved))
    assert train(agent, 1).num_evaluations > solved.num_evaluations


def test_a_checkpoint_takes_the_changed_run_but_no_other_branch_of_it(saved, tmp_path):
    path = saved("hill")
    fork = shutil.copy(path, tmp_path / "fork.npz")
    neuroevo.load(path, sigma=0.3).learn(evaluations=1, callback=Checkpoint(path))
    neuroevo.load(path, sigma=0.1).learn(evaluations=1, callback=Checkpoint(path))
    assert [(each.old, each.new) for each in neuroevo.load(path).changes] == [(0.1, 0.3), (0.3, 0.1)]
    assert "other changes" in Checkpoint(path).obstacle(train(neuroevo.load(fork), 9))

    train(neuroevo.load(fork), 1).save(path)
    assert Checkpoint(path).obstacle(train(neuroevo.load(fork, sigma=0.3), 9)) == "sigma 0.1, not 0.3"


def test_resume_with_set_says_what_it_changed_and_keeps_it(cli, tmp_path):
    command = "train Steer-v0 --agent hill --no-compile --out run --resume --evaluations"
    cli(f"{command} 2")
    line = "Changed sigma from 0.1 to 0.5 after generation 2."
    for more in ("4 --set sigma=0.5", "5 --set sigma=0.5", "6"):
        code, _, err = cli(f"{command} {more}")
        assert (code, err.count("Changed"), line in err) == (0, 1, True)
    assert neuroevo.load(tmp_path / "run/agent.npz").settings["sigma"] == 0.5
    assert len((tmp_path / "run/progress.csv").read_text().splitlines()) == 7
