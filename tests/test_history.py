"""An agent's history, its plots, and how it describes itself."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from gymnasium.wrappers import TimeLimit
from PIL import Image
from toy_envs import Steer, quick, small, train

import neuroevo
from neuroevo import UsageError
from neuroevo.agents.history import History
from neuroevo.agents.status import Status

VERSION_1 = Path(__file__).parent / "data/version-1/agents"


def untimed(agent):
    return agent.history[["generation", "evaluations", "timesteps", "fitness"]].tolist()


def fast():
    return neuroevo.HillClimber(neuroevo.FitnessFunction(lambda net: net([1.0])[0], inputs=1, outputs=1), seed=0)


@pytest.mark.parametrize("make", [lambda: small("cmaes", "Steer-v0"), lambda: quick("a2c", "Steer-v0")])
def test_pandas_reads_what_the_log_wrote_before_and_after_saving(make, tmp_path):
    agent = make()
    assert list(pd.DataFrame(agent.history)) == list(Status._fields)
    assert len(agent.history) == 0
    agent.learn(10**9, [neuroevo.ProgressLog(tmp_path / "log.csv"), lambda agent: agent.status.generation < 3])
    agent.save(tmp_path / "agent.npz")
    logged = pd.read_csv(tmp_path / "log.csv")
    assert logged["generation"].tolist() == [1, 2, 3]
    for each in (agent, neuroevo.load(tmp_path / "agent.npz")):
        pd.testing.assert_frame_equal(pd.DataFrame(each.history), logged, rtol=1e-12)


def test_a_long_run_keeps_a_sample_and_the_same_one_if_resumed(tmp_path):
    whole, broken = train(fast(), 2101), train(fast(), 2051)
    broken.save(tmp_path / "agent.npz")
    broken = train(neuroevo.load(tmp_path / "agent.npz", broken.task), 50)
    assert whole.history["generation"].tolist() == [*range(1, 1024), *range(1024, 2048, 2), *range(2048, 2101, 4), 2101]
    assert untimed(broken) == untimed(whole)


def test_the_rows_are_bounded_and_cover_all_of_a_run():
    history, generation = History(), 0
    while generation < 10**10:
        generation += history.stride - generation % history.stride
        history.record(Status(generation))
        history.record(Status(generation + 1))  # As each call of `learn` does.
        generation += history.stride == 1
        assert len(history._rows) <= 2048
    for latest in (generation + 1, 2**34 - 1):
        assert len(history.table(Status(latest))) <= 2048
    kept = history.table(Status(generation))["generation"]
    assert (kept[0], kept[-1]) == (1, generation)
    assert (np.diff(kept) <= np.maximum(1, kept[:-1] / 64)).all()


@pytest.mark.parametrize("is_saved", [False, True])
def test_ctrl_c_between_a_generation_and_its_row_loses_nothing(is_saved, tmp_path, monkeypatch):
    def interrupt_the_third(self, status, record=History.record):
        if status.generation == 3:
            raise KeyboardInterrupt
        record(self, status)

    agent = small("hill", "Steer-v0")
    with monkeypatch.context() as patch:
        patch.setattr(History, "record", interrupt_the_third)
        with pytest.raises(KeyboardInterrupt):
            train(agent, 5)
    assert agent.history["generation"].tolist() == [1, 2, 3]
    agent.save(tmp_path / "agent.npz")
    agent = neuroevo.load(tmp_path / "agent.npz") if is_saved else agent
    assert untimed(train(agent, 2)) == untimed(train(small("hill", "Steer-v0"), 5))


def test_an_old_file_starts_its_history_where_it_was_saved_and_its_folder_has_the_rest(tmp_path):
    agent = neuroevo.load(shutil.copy(VERSION_1 / "hill.npz", tmp_path / "agent.npz"))
    assert agent.history.tolist() == [agent.status]
    assert train(agent, 2).history["generation"].tolist() == [4, 5, 6]
    rows = [",".join(Status._fields), *(f"{n},{n},{10 * n},0.1,{n / 2},0,0.0" for n in (1, 2, 3, 4)), "5,5,5"]
    (tmp_path / "progress.csv").write_text("\n".join(rows), "utf-8")
    assert neuroevo.plot(tmp_path).axes[0].lines[0].get_xydata().tolist() == [[10, 0.5], [20, 1], [30, 1.5], [40, 2]]


@pytest.mark.parametrize("spoil", [lambda table: table[::-1], lambda table: table["fitness"], lambda table: table[0]])
def test_a_damaged_history_is_refused(spoil, tmp_path):
    train(fast(), 2).save(path := tmp_path / "agent.npz")
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | {"history": spoil(arrays["history"])})
    for use in (neuroevo.load, neuroevo.plot):
        with pytest.raises(UsageError, match="damaged: its history"):
            use(path)


def test_plots_have_a_line_for_each_run(tmp_path):
    seen = []
    short, long = fast().learn(evaluations=3, callback=lambda agent: seen.append(agent.status)), train(fast(), 90)
    axes = short.plot(x="seconds").axes[0]
    assert axes.lines[0].get_xydata().tolist() == [[each.seconds, each.fitness] for each in seen]
    figure = neuroevo.plot(short, long, x="generation")
    assert [line.get_xdata()[-1] for line in figure.axes[0].lines] == [len(seen), 90]
    assert (axes.get_xscale(), figure.axes[0].get_xscale()) == ("linear", "log")
    assert [text.get_text() for text in figure.legends[0].texts] == ["1. hill, seed 0", "2. hill, seed 0"]


def test_the_plot_command(cli, tmp_path):
    train(fast(), 3).save(tmp_path / "_a $x^$/agent.npz")
    fast().learn(evaluations=3, callback=neuroevo.ProgressLog(tmp_path / "log.csv")).save(tmp_path / "b.npz")
    assert cli("plot '_a $x^$' b.npz log.csv --out all.svg")[:2] == (0, "Wrote all.svg\n")
    assert "<!-- _a $x^$ -->" in (tmp_path / "all.svg").read_text("utf-8")
    (tmp_path / "progress.png").write_text("mine")
    assert cli("plot b.npz")[:2] == (0, "Wrote progress-2.png\n")
    assert Image.open(io.BytesIO((tmp_path / "progress-2.png").read_bytes())).format == "PNG"

    fast().save(tmp_path / "new.npz")
    (tmp_path / "other.csv").write_text("a,b\n")
    for arguments, message in [
        ("b.npz --out all.svg", "already exists"),
        ("b.npz --out all.txt", "must end in .png"),
        ("b.npz --x steps", "Did you mean 'timesteps'"),
        ("b.npz --label a --label b", "one for each run"),
        ("b.npz new.npz", "new.npz, which has not been trained"),
        (f"'{VERSION_1.with_name('comparison')}'", "holds a comparison"),
        ("missing", "cannot read missing"),
        ("other.csv", "not a progress log"),
        ("b.npz " * 33, "1 to 32 runs"),
    ]:
        code, _, err = cli(f"plot {arguments}")
        assert (code, message in err) == (2, True), err


def test_an_agent_describes_itself_without_its_env_and_keeps_names_as_text(tmp_path):
    agent = small("hill", TimeLimit(type("<i>&", (Steer,), {})(), 5), seed=7)
    assert repr(agent) == "<hill on <i>&, seed 7: untrained>"
    html = train(agent, 2)._repr_html_()
    assert "hill on &lt;i&gt;&amp;, seed 7" in html
    assert "<i>" not in html
    assert f"{agent.num_timesteps} steps, 2 generations" in html
    agent.save(tmp_path / "agent.npz")
    loaded = neuroevo.load(tmp_path / "agent.npz")  # Its env cannot be made.
    assert repr(loaded) == repr(agent).replace("<i>&", "its task")
    assert f">{agent.champion.fitness:.4g}<" in loaded._repr_html_()
