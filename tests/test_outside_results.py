"""References and imported runs in a comparison, and how a comparison displays."""

import base64
import csv
import re

import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from scipy import stats

import gym_simplerace
import neuroevo
from neuroevo import UsageError
from neuroevo.reports.figures import curves

HEADER = "agent,seed,timesteps,seconds,score\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compare(env="Steer-v0", agent="hill", **options):
    budget = {} if options.keys() & {"seconds", "evaluations"} else {"timesteps": 1000}
    return neuroevo.compare(
        env, [agent], **{"seeds": 1, "episodes": 4, "points": 1, "compile": False} | budget | options
    )


def importing(tmp_path, text, **options):
    (tmp_path / "theirs.csv").write_text(text, "utf-8")
    return compare(imported=tmp_path / "theirs.csv", **options)


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_reference_is_scored_on_the_comparisons_episodes(tmp_path):
    agent = toy_envs.train(toy_envs.small("es", "Steer-v0"), 1)
    agent.save("mine/agent.npz")
    returns = [toy_envs.play(agent, gym.make("Steer-v0"), seed) for seed in range(4)]
    comparison = compare(references=[agent, "mine", {"policy": tmp_path / "mine/agent.npz", "label": "file"}])
    interval = stats.ttest_1samp(returns, 0).confidence_interval()
    for label, row in zip(["es", "mine", "file"], comparison.reference_rows(), strict=True):
        assert row["reference"] == label
        assert (row["score"], row["score_low"], row["score_high"]) == pytest.approx((np.mean(returns), *interval))
    assert [row["agent"] for row in comparison.summary_rows()] == ["hill"]
    assert ("hill 1/1" in str(comparison)) == (comparison.runs[0].final.score > np.mean(returns))
    assert curves(comparison.envs[0], "timesteps").axes[0].lines[-1].get_ydata()[0] == pytest.approx(np.mean(returns))


def test_a_driver_is_scored_on_the_same_races_through_its_own_sensors():
    env_args, driver = {"opponent": "greedy", "discrete": True}, gym_simplerace.driver("sensible", discrete=True)
    references = {"object": driver, "name": "sensible"}
    comparison = compare("SimpleRace-standard-v0", env_args=env_args, compile=None, references=references)
    expected = neuroevo.evaluate(driver, gym.make("SimpleRace-full-v0", **env_args), 4).tolist()
    assert [each.returns for each in comparison.references] == [expected] * 2
    assert "name (on SimpleRace-full-v0)" in str(comparison)
    with pytest.raises(UsageError, match="SimpleRace-full-v0, which is another task"):
        compare(references=driver)


def test_an_sb3_file_needs_its_algorithm_and_its_normalisation():
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    env = VecNormalize(DummyVecEnv([lambda: gym.make("Steer-v0")]))
    model = PPO("MlpPolicy", env, n_steps=8, batch_size=8, n_epochs=1, seed=0, device="cpu").learn(8)
    model.save("model.zip")
    env.save("stats.pkl")
    before = toy_envs.globals_now()
    comparison = compare(references=[model, "ppo:model.zip:stats.pkl"])
    assert toy_envs.globals_now() == before
    assert [each.returns for each in comparison.references] == [neuroevo.evaluate(model, "Steer-v0", 4).tolist()] * 2
    for reference, message in [
        ("model.zip", "holds pickles"),
        ("ppo:model.zip", "inside a VecNormalize"),
        ("pop:model.zip", "unknown Stable-Baselines3 algorithm"),
        ("ppo:other.zip", "there is no file"),
        ("sensible", "unknown policy"),
        (object(), "needs a predict method"),
    ]:
        with pytest.raises(UsageError, match=message):
            compare(references=[reference])


def test_imported_runs_get_the_same_statistics_and_can_win(tmp_path):
    scores = [50, 51, 53, 56, 90]
    rows = "".join(f"PPO,{seed},1000,9,{score}\nPPO,{seed},400,4,1\n" for seed, score in enumerate(scores))
    quick = {"name": "hill", "settings": {"episodes": 1, "rematch_episodes": 1}}  # For 10 generations or more.
    comparison = importing(tmp_path, HEADER + rows, agent=quick, seeds=5, thresholds=[52])
    ours, theirs = comparison.summary_rows()
    assert (theirs["agent"], theirs["imported"], theirs["winner"]) == ("PPO (imported)", True, True)
    assert (theirs["iqm"], theirs["runs_to_52"], theirs["seconds_to_52"]) == (pytest.approx(160 / 3), 3, 9)
    own_scores = [row["score"] for row in comparison.rows() if not row["imported"]]
    assert ours["welch_p_against_leader"] == pytest.approx(stats.ttest_ind(scores, own_scores, equal_var=False).pvalue)
    assert "as given in theirs.csv" in str(comparison)
    assert repr(comparison).endswith("PPO (imported) 53.3 (5 runs); winner: PPO (imported)>")


@pytest.mark.parametrize(
    ("logged", "counted", "is_fair"),
    [
        ([500, 950, 1010], 950, True),
        ([500, 1024, 2000], 1024, True),
        ([500, 2000], 500, False),
        ([2000, 3000], 2000, False),
        ([800], 800, False),
    ],
)
def test_which_imported_row_counts(logged, counted, is_fair, tmp_path):
    [env] = importing(tmp_path, HEADER + "".join(f"a,0,{steps},{steps},{steps}\n" for steps in logged)).envs
    assert env.agents[1].scores.tolist() == [counted]
    assert any("budgets are unequal" in reason for reason in env.objections) != is_fair


@pytest.mark.parametrize(
    ("budget", "reason"), [({"seconds": 0.01}, "timed elsewhere"), ({"evaluations": 2}, "not count")]
)
def test_only_steps_are_a_common_budget_with_imported_runs(budget, reason, tmp_path):
    assert reason in importing(tmp_path, HEADER + "a,0,10,0.01,1", **budget).envs[0].objections[-1]


def test_an_imported_curve_starts_where_every_run_has_a_score(tmp_path):
    [env] = importing(tmp_path, HEADER + "a,0,100,1,1\na,0,1000,2,7\na,1,300,1,3\na,1,1000,2,9").envs
    x, y = curves(env, "timesteps").axes[0].lines[1].get_data()
    assert (x[0], y[0], x[-1], y[-1], set(y)) == (300, 2, 1000, 8, {2, 8})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER, "no runs"),
        ("agent,seed,steps,seconds,score\na,0,1,1,1", "no column named timesteps"),
        (HEADER + "a,0,1,1,1\n,0,2,2,2", "line 3: agent is empty"),
        (HEADER + "a,0,1,1,1\na,1,1,1,1\nTotal,1,2,2,2", "line 4: agent is 'Total', so this row seems to sum up"),
        (HEADER + "a\x1b[0m,0,1,1,1", "line 2: agent has a control character"),
        (HEADER + "\xe9,0,1,1,1\ne\u0301,0,1,1,1", "line 3 has the same agent and seed"),
        (HEADER + "a,0,1,1,nan", "line 2: score must be a number"),
        (HEADER + "a,0,1,1,1\na,0,1,2,2", "line 3 has the same agent and seed as line 2, and the same timesteps"),
        (HEADER + "a,0,1,5,1\na,0,2,4,2", "more timesteps in fewer seconds"),
        ("env," + HEADER + "Ster-v0,a,0,1,1,1", "line 2: its env, 'Ster-v0', is not"),
    ],
)
def test_a_bad_import_is_refused_before_anything_is_run(text, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        importing(tmp_path, text, out="out")
    assert not (tmp_path / "out").exists()


def test_with_several_envs_a_row_must_say_which(tmp_path):
    envs = [{"id": "Steer-v0", "grid": {"gain": [1, 2]}}]
    with pytest.raises(UsageError, match="does not say which env"):
        importing(tmp_path, HEADER + "a,0,1,1,1", env=envs)
    comparison = importing(tmp_path, "env," + HEADER + "Steer-v0 gain=2,a,0,1,1,1", env=envs)
    assert [len(env.agents) for env in comparison.envs] == [1, 2]


def test_from_a_file_and_the_command_line_into_a_report_that_repeats(cli, tmp_path):
    toy_envs.small("es", "Steer-v0").save("study/mine.npz")
    (tmp_path / "study/a.csv").write_text("Runs\n\nAgent;Seed;Timesteps;Seconds;Score\n=<b>;0;1.000;0,5;-1,25", "utf-8")
    (tmp_path / "b.csv").write_text(HEADER + "b,3,90,1,2", "utf-8")
    (tmp_path / "study/plan.toml").write_text(
        'env = "Steer-v0"\nagent = "hill"\ntimesteps = 100\nseeds = 1\nepisodes = 2\ncompile = false\n'
        'reference = "mine.npz"\n[[imported]]\nfile = "a.csv"'
    )
    assert cli("compare study/plan.toml --out out --import b.csv --reference '<i>=study/mine.npz'")[0] == 0
    assert cli("compare out/experiment.toml --out again")[0] == 0
    for out in (tmp_path / "out", tmp_path / "again"):
        rows = [
            list(map(row.get, ("agent", "score", "timesteps", "generations"))) for row in table(out / "results.csv")
        ]
        assert rows[1:] == [["'=<b> (imported)", "-1.25", "1000", ""], ["b (imported)", "2.0", "90", ""]]
        assert [row["reference"] for row in table(out / "references.csv")] == ["mine.npz", "<i>"]
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "imported from a.csv" in page
    assert not re.search("<[bi]>", page)


def test_a_notebook_shows_the_tables_and_figures_and_keeps_its_own_style(tmp_path):
    html = importing(tmp_path, HEADER + "<b>,0,1000,1,77")._repr_html_()
    assert "<td>&lt;b&gt; (imported)</td><td>1</td><td>77</td>" in html
    assert [base64.b64decode(each)[1:4] for each in re.findall('base64,(.*?)"', html)] == [b"PNG"] * 3
    rules = re.search("<style>(.*)</style>", html, re.DOTALL)[1].strip().splitlines()
    assert all(rule.strip().startswith(".neuroevo-comparison ") for rule in rules)
