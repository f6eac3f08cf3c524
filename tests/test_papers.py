"""Reproducing the papers: the command, the verdicts, and the pages that publish them."""

import csv
import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest

import neuroevo
from neuroevo import UsageError
from neuroevo.experiments.experiment import experiment_from
from neuroevo.experiments.plan import plan
from neuroevo.experiments.toml_file import read_experiment_file
from neuroevo.papers.catalogue import PAPERS
from neuroevo.papers.claims import Claim, Finding, Published, all_of, claims_table, higher, same_figure, same_mean
from neuroevo.papers.runs import Runs, read_runs
from neuroevo.reports.tables import as_markdown
from neuroevo.tasks.seeds import Seeds

PAGES = Path(__file__).parent.parent / "docs/papers"


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def jobs_of(name):
    return plan(experiment_from(read_experiment_file(PAPERS[name].experiment_file)))


@pytest.fixture
def shortened(tmp_path, monkeypatch):
    def shorten(name, evaluations):
        text = PAPERS[name].experiment_file.read_text("utf-8")
        text = re.sub(r"(?m)^evaluations = .*", f"evaluations = {evaluations}", text)
        text = re.sub(r'id = "SimpleRace.*', r"\g<0>\nargs = { max_episode_steps = 100 }", text)
        file = tmp_path / "short.toml"
        file.write_text(text.replace("episodes = 900", "episodes = 30").replace("points = 60", "points = 6"), "utf-8")
        monkeypatch.setitem(PAPERS, name, dataclasses.replace(PAPERS[name], experiment_file=file))

    return shorten


def test_a_quick_look_counts_toward_the_whole_and_redraws_from_its_csv(cli, shortened, tmp_path):
    shortened("nde", 1000)
    code, out, err = cli("reproduce nde --runs 1 --jobs 1")
    assert (code, "too few runs" in out, "confirmed" in out) == (0, True, False), err
    assert re.search(r"\d+ of \d+ runs, \d:\d\d:\d\d left", err)
    records = {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/nde-paper/runs/*/*/*.json")}

    assert cli("reproduce nde --runs 2 --jobs 1")[0] == 0
    assert records == {path: path.stat().st_mtime_ns for path in records}
    folder = tmp_path / "runs/nde-paper/reproduction"
    rows = rows_of(folder / "runs.csv")
    assert len(rows) == 2 * len(records)
    assert {row["evaluations"] for row in rows if row["solved"] == "0"} == {"1000"}

    assert cli(f"reproduce nde --from-csv {folder}/runs.csv --out again")[0] == 0
    for name in ("tables.md", "figure-1.png", "index.html"):
        assert (tmp_path / "again" / name).read_bytes() == (folder / name).read_bytes()


def test_the_memetic_paper_has_all_its_figures(cli, shortened, tmp_path):
    shortened("memetic", 1000)
    code, out, err = cli("reproduce memetic --runs 1 --out out")
    assert (code, "too few runs" in out) == (0, True), err
    assert {f"figure-{number}.pdf" for number in range(1, 9)} < {each.name for each in tmp_path.glob("out/*/*.pdf")}
    for row in rows_of(tmp_path / "out/reproduction/runs.csv"):
        assert float(row["score_20000"]) == pytest.approx(float(row["score"]), abs=0.051)
        if row["agent"] == "hill connected=1.0":
            assert (row["connections"], row["from_input_8"]) == ({"standard": "60", "extended": "114"}[row["env"]], "6")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("memetik", "Did you mean 'memetic'"),
        ("nde --runs 0", "--runs"),
        ("nde --from-csv missing.csv", "cannot read missing.csv"),
        (f"nde --from-csv {PAGES}/memetic/runs.csv", "Is it from this paper"),
        (f"nde --from-csv {PAGES}/nde/runs.csv --runs 3", "trains nothing"),
        (f"nde --from-csv {PAGES}/nde/runs.csv --out mine", "mine already exists"),
        ("nde --out mine", "reproduction already exists"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(cli, tmp_path, arguments, message):
    (tmp_path / "mine/reproduction").mkdir(parents=True)
    code, _, err = cli(f"reproduce {arguments}")
    assert (code, message in err) == (2, True), err
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "reproduction"]


HEADER = "format_version,env,agent,seed,score\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER.replace("seed", "run"), "no column named seed"),
        (HEADER + "1,e,a,0", "line 2 has no number for score of a on e with seed 0"),
        (HEADER + "1,e,a,0,1\n1,e,a,0.0,2", "line 3 repeats the run of a on e with seed 0"),
        (HEADER + "1,e,a,0,nan", "line 2: score must be a number, not 'nan'"),
        (HEADER + "1,e,a,,1", "line 2: seed must be a whole number"),
        (HEADER + "2,e,a,0,1", "format version 2"),
        *(
            (f"{HEADER.strip()},{column}\n1,e,a,0,1,1\n1,e,a,1,1,{value}", f"line 3: {column} must be .*not '{value}'")
            for column, values in {
                "solved": (2, -1, 0.5),
                "evaluations": (-5, 0, "1.500", "1e400"),
                "neurons": (-1, 2.5),
                "from_input_17": (-1,),
                "evaluations_to_drive": (-1,),
                "fitness_500": (-1, "inf", "#REF!"),
            }.items()
            for value in values
        ),
    ],
)
def test_a_spoilt_csv_is_refused(tmp_path, text, message):
    (tmp_path / "runs.csv").write_text(text, "utf-8")
    with pytest.raises(UsageError, match=message):
        read_runs(tmp_path / "runs.csv").of("e", "a", "score")


def test_a_csv_that_a_spreadsheet_sorted_and_saved_reads_the_same(tmp_path):
    (tmp_path / "runs.csv").write_text(HEADER + "1,e,a,10,7\n1,e,a,9,5\n,,,,\n", "utf-8-sig", newline="\r\n")
    assert read_runs(tmp_path / "runs.csv").of("e", "a", "score").tolist() == [5, 7]


@pytest.mark.parametrize(("separator", "mark"), [(";", ","), ("\t", ","), ("\t", "."), (",", ",")])
def test_the_published_runs_read_the_same_from_any_locale(tmp_path, separator, mark):
    rows = rows_of(PAGES / "memetic/runs.csv")[:20]
    with (tmp_path / "runs.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow([name.title() for name in rows[0]] + ["My notes"])
        for row in rows:
            writer.writerow(
                [cell if name == "agent" else cell.replace(".", mark) for name, cell in row.items()] + ["?"]
            )
    runs = read_runs(tmp_path / "runs.csv")
    for column in ("score", "connections", "fitness_20000"):
        assert runs.of("standard", "hill connected=1.0", column).tolist() == [float(row[column]) for row in rows]


def test_a_misspelt_label_is_not_dropped(tmp_path):
    rows = rows_of(PAGES / "nde/runs.csv")
    rows[0]["agent"] = "nde"
    with pytest.raises(UsageError, match="a run of 'nde' on 'increase 0'"):
        PAPERS["nde"].write(Runs(rows, "runs.csv"), tmp_path)
    assert not list(tmp_path.iterdir())


def test_verdicts_follow_the_runs():
    values = np.random.default_rng(0).normal(10, 1, 50)
    assert [same_mean(values, Published(mean, 1, 50)).holds for mean in (9, 10, 11)] == [False, True, False]
    assert not same_mean(values, Published(100, 1000, 10)).holds
    assert [same_figure(np.mean, values, mean, 50).holds for mean in (9, 10, 11)] == [False, True, False]
    assert [higher(values + gap, values).holds for gap in (-1, 0.1, 1)] == [False, False, True]
    claims = [Claim("", "", Finding("", holds), assumed) for holds in (True, False) for assumed in (False, True)]
    verdicts = [row[-1] for row in claims_table("", claims, runs=5).rows]
    assert verdicts == ["confirmed", "rests on an assumption", "not confirmed", "not confirmed"]


def test_what_a_verdict_needs():
    assert Published.of(np.array([1.0, 3, 5])) == (3, 2, 3)
    # t = 2 / √(1/2 + 0), on the one degree of freedom of the side that varies: p = 1 - 2 atan(t) / π.
    assert Published(2, 1, 2).p_against(Published(0, 0, 50)) == pytest.approx(0.2163, abs=1e-4)
    assert not higher(np.array([1.0, 2, 3]), np.array([11.0, 12, 13])).holds
    assert all_of(Finding("a", True), Finding("b", False)) == ("a; b", False)
    assert claims_table("", [Claim("", "", Finding("", True))], runs=4).rows[0][-1] == "too few runs"

    values = np.tile([-1.0, 1], 50)  # Their mean is 0 ± 0.2, which for a figure from 100 more runs is ± 0.28.
    assert [same_figure(np.mean, values, figure, 100).holds for figure in (-0.33, -0.24, 0.24, 0.33)] == [0, 1, 1, 0]


def test_runs_just_like_the_nde_papers_own_agree_with_its_table():
    from neuroevo.papers.nde_claims import PUBLISHED

    rows = rows_of(PAGES / "nde/runs.csv")
    scores = (np.arange(10) - 4.5) / np.arange(10).std(ddof=1)
    for row in rows:
        if row["agent"] in PUBLISHED:
            mean, deviation, _ = PUBLISHED[row["agent"]][int(row["env"][-1])]
            row["evaluations"] = mean + deviation * scores[int(row["seed"]) - 1000]
    tables = {table.title: table.rows for table in PAPERS["nde"].tables(Runs(rows, "rows"))}
    assert all(ours.endswith("p = 1") for _, _, ours, _ in tables["Table 1, without a bias"])
    for _, paper, ours, _ in tables["Conclusions, without a bias"][:8]:
        assert re.sub(r" \[.*\]", "", ours) == paper


@pytest.mark.parametrize("name", PAPERS)
def test_a_page_shows_the_tables_of_the_whole_experiment(name):
    rows, page = rows_of(PAGES / name / "runs.csv"), (PAGES / f"{name}.md").read_text("utf-8")
    planned = [(job.definition.env, job.definition.agent, str(job.seed)) for job in jobs_of(name)]
    assert sorted((row["env"], row["agent"], row["seed"]) for row in rows) == sorted(planned)
    for table in PAPERS[name].tables(read_runs(PAGES / name / "runs.csv")):
        assert as_markdown(table) in page, table.title


@pytest.mark.parametrize(
    ("name", "env", "label", "evaluations", "column", "offset"),
    [
        *(("nde", "increase 0", label, 10**6, "evaluations", 0) for label in ("NDE", "NEAT", "ESP")),
        ("memetic", "standard", "simultaneous", 1000, "score_1000", 1248982714524894707),
        ("memetic", "standard", "inverse", 1000, "score_1000", 2097046964894179650),
    ],
)
def test_todays_code_gives_the_published_runs(name, env, label, evaluations, column, offset, monkeypatch):
    # The published runs drew their training episodes from these ranges. On the pole, every seed plays alike.
    monkeypatch.setattr(Seeds, "drawn", lambda _, within: Seeds(offset, len(within)))
    [job] = [job for job in jobs_of(name) if (job.definition.env, job.definition.agent, job.seed) == (env, label, 1001)]
    agent = job.agent(job.task(), seed=job.seed, threads=1, **job.definition.settings).learn(evaluations=evaluations)
    now = agent.num_evaluations if name == "nde" else round(float(neuroevo.evaluate(agent, episodes=900).mean()), 1)
    assert now == read_runs(PAGES / name / "runs.csv").of(env, label, column)[1]
