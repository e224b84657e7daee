"""Figures over all data sets: coverage broken down, mean ranks, sweeps and the joint leaderboard."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import rankdata

from trueband.harness.results import read_result
from trueband.tasks.online import report
from trueband.tasks.online.report import ranks, sweeps
from trueband.tasks.online.report.breakdown import coverage_breakdowns

SAMPLE = Path(__file__).parents[1] / "samples" / "format-2" / "sweep" / "online.pkl"
RUNS = [("A", None), ("B", 0.1), ("B", 0.5), ("C", None)]


def test_the_critical_difference_is_demsars():
    # His table 5(a) has q = 2.569 for four methods, and his example gets 1.25 on 14 data sets.
    assert ranks.critical_difference(4, 14) == pytest.approx(2.569 * np.sqrt(20 / 84), abs=1e-3)
    assert ranks.alike_runs(np.array([1.0, 1.5, 2.0, 2.8, 5.0]), 1.0) == [(0, 2), (2, 3)]


def test_mean_ranks_are_those_of_the_scores(made_up):
    result = made_up(list("stuvw"), runs=RUNS)
    scores = np.reshape([row["interval_score"] for row in result["summary"]], (5, 4))
    expected = dict(zip(RUNS, rankdata(scores, axis=1).mean(axis=0), strict=True))
    board = result["leaderboard"]
    assert ranks.mean_ranks(board) == pytest.approx([expected[row["method"], row["lr"]] for row in board])


def test_series_are_broken_down_by_data_set_and_time(made_up):
    result = made_up(["s", "t"], runs=RUNS[:1], steps=220)
    hits = np.array([abs(case["y"] - case["forecast"])[20:] <= 1.6 for case in result["cases"]])
    found = {each.title: each for each in coverage_breakdowns(result)}
    assert found["Coverage by time"].lines["A"] == pytest.approx(hits.reshape(2, 10, 20).mean(axis=(0, 2)))
    groups = found["Coverage by group"]
    assert dict(zip(groups.x, groups.lines["A"], strict=True)) == dict(
        zip("st", hits.mean(axis=1), strict=True)
    )


def test_a_table_is_broken_down_by_horizon_group_and_width():
    result = sweeps.problems(read_result(SAMPLE))["level 80; ahead 3"]
    [table] = result["tables"]
    run = table["runs"][0]
    hits = (run["lower"][0] <= table["y"]) & (table["y"] <= run["upper"][0])
    found = {each.title: (each.x, each.lines[run["method"]]) for each in coverage_breakdowns(result)}
    assert found["Coverage by horizon"][1] == pytest.approx(hits.reshape(-1, 3).mean(axis=0))
    groups = np.array(table["groups"])[table["series"]]
    for group, coverage in zip(*found["Coverage by group"], strict=True):
        assert coverage == pytest.approx(hits[groups == group].mean())
    by_width = hits[np.argsort((run["upper"][0] - run["lower"][0]) / table["scale"])]
    assert found["Coverage by width"][1] == pytest.approx(by_width.reshape(5, -1).mean(axis=1))


def test_a_sweep_is_one_page_with_each_ratio_under_its_own_setting():
    result = read_result(SAMPLE)
    table = next(report.sections(result))
    assert table.columns[1:] == [
        f"{level}\nahead {ahead}" for ahead in (1, 3) for level in ("level 80", "alpha 0.2")
    ]
    [auto] = [row for row in table.rows if row[0] == "Auto"]
    assert auto[1:] == [row["ratio"] for row in result["leaderboard"] if row["method"] == "Auto"]
    assert report.headline(result).startswith("4 settings ranked apart.")


def test_the_joint_leaderboard_gets_a_report_latex_and_a_diagram(cli):
    for name in ("sunspots", "us-gdp"):
        Path(f"{name}.yaml").write_text(f"dataset: {name}\nmethods: {{Trail: , P: {{lrs: 0.1}}}}\n")
    assert cli("run", "sunspots.yaml", "us-gdp.yaml").code == 0
    for name in ("sunspots", "us-gdp"):
        Path(f"results/{name}.pkl").unlink()
    assert cli("plot").code == 0
    folder = Path("results/plots/joint leaderboard")
    assert "ranks first over 2 data sets" in (folder / "report.html").read_text()
    assert "Trail" in (folder / "leaderboard.tex").read_text()
    assert (folder / "critical-difference.pdf").read_bytes().startswith(b"%PDF")
