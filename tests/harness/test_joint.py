from pathlib import Path

import pytest

JOINT = "results/leaderboards/joint/all.csv"


@pytest.fixture
def run_both(work):
    """Runs Trail in two configs that differ by the given keys, and returns what was printed."""
    work.series()
    work.series("t.csv", seed=1)

    def run(first, second):
        work.config("x.yaml", **{"methods": "Trail"} | first)
        work.config("y.yaml", **{"methods": "Trail"} | second)
        finished = work.cli("run", "x.yaml", "y.yaml")
        assert finished.code == 0, finished.err
        return finished.out

    return run


def own_ratios(work):
    return [work.table(f"results/leaderboards/{name}.csv")[0]["ratio"] for name in "xy"]


def test_configs_on_other_data_are_ranked_on_what_they_all_ran(work, run_both):
    run_both({"methods": ["Trail", "P"]}, {"dataset": "t.csv", "T_burnin": 50})
    [row] = work.table(JOINT)
    assert (row["method"], row["datasets"]) == ("Trail", "2")


@pytest.mark.parametrize(
    "change",
    [
        {"alpha": 0.2},
        {"alpha": 0.2, "dataset": "t.csv"},
        {"ahead": 3},
        {"score": "absolute-residual"},
        {"minsize": 5},
        {"T_burnin": 50},
        {"seasonal_period": 5},
    ],
    ids=str,
)
def test_configs_that_pose_different_problems_are_ranked_apart(work, run_both, change):
    run_both({}, change)
    rows, (key, value) = work.table(JOINT), next(iter(change.items()))
    assert [row["ratio"] for row in rows] == own_ratios(work)
    assert [row["rank"] for row in rows] == ["1", "1"]
    assert rows[0][key] != rows[1][key] and rows[1][key].startswith(str(value))


def test_each_setting_of_a_method_is_an_entry_and_a_shared_run_counts_once(work, run_both):
    printed = run_both(*({"methods": {"Trail": {"weight_length": n}, "P": {"lrs": 0.1}}} for n in (30, 200)))
    rows = {row["settings"]: row for row in work.table(JOINT)}
    for name, settings in (("x", "weight_length=30"), ("y", "weight_length=200")):
        [own] = [row for row in work.table(f"results/leaderboards/{name}.csv") if row["method"] == "Trail"]
        assert rows[settings]["ratio"] == own["ratio"] and settings in printed
    assert (len(rows), rows[""]["cases"]) == (3, "1")


def test_settings_that_ran_on_different_data_give_no_row_and_leave_no_stale_file(work, run_both):
    run_both({}, {"dataset": "t.csv"})
    printed = run_both({}, {"dataset": "t.csv", "methods": {"Trail": {"weight_length": 30}}})
    assert "No joint leaderboard" in printed and not Path(JOINT).exists()
