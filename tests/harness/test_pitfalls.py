"""Faults that tools of this kind have shipped, through `trueband run`."""

import numpy as np
import pandas as pd
import pytest

FEEDBACK = {name: {"lrs": 0.1} for name in ("P", "PI", "PID")}
NOISE = np.random.default_rng(3).normal(size=2000)


def coverage(work, y, **keys):
    work.series(y=y, forecast=0.0)
    return [row["coverage"] for row in work.rows(**{"methods": FEEDBACK} | keys)]


@pytest.mark.parametrize(
    "option",
    [
        {"alpha": 0.2},
        {"ahead": 2},
        {"T_burnin": 50},
        {"seasonal_period": 12},
        {"score": "absolute-residual"},
        {"minsize": 4},
        {"forecasters": "theta"},
        {"forecasters": {"name": "ar", "log": True}},
        {"forecasters": {"name": "ar", "refit_every": 20}},
        {"forecasters": {"name": "ar", "ahead": 2}},
        {"forecasters": {"name": "ar", "order": 1}},
        {"methods": {"PID": {"lrs": 0.2}}},
        {"methods": {"PID": {"lrs": 0.1, "Csat": 9}}},
    ],
    ids=str,
)
def test_every_option_changes_the_bounds_though_the_cache_is_warm(work, option):
    work.series(y=20 + NOISE[:400] + 5 * (np.arange(400) % 12 == 0))
    plain = {"methods": {"PID": {"lrs": 0.1}}}
    assert not np.allclose(work.bounds(**plain), work.bounds(**plain | option), equal_nan=True)


@pytest.mark.parametrize("unit", [1e9, 1e-9])
def test_scaling_the_data_scales_the_figures_and_keeps_the_ratio(work, unit):
    found = []
    for scale in (1, unit):
        work.series(y=NOISE[:400] * scale)
        [row] = work.rows()
        found.append([row["coverage"], row["mean_width"] / scale, work.result()["leaderboard"][0]["ratio"]])
    assert found[0] == pytest.approx(found[1], rel=1e-6)


def test_missing_outcomes_are_neither_hits_nor_misses(work):
    gapped = np.insert(NOISE, [500] * 100 + [900], np.nan)
    assert coverage(work, gapped, methods={"P": {"lrs": 0.1}}) == coverage(
        work, NOISE, methods={"P": {"lrs": 0.1}}
    )


def test_changing_an_outcome_moves_no_bound_until_it_has_arrived(work):
    keys = {"ahead": 5, "methods": {"PID": {"lrs": 0.1}}}
    work.series(y=NOISE[:400])
    before = work.bounds(**keys)
    work.series(y=NOISE[:400] + 30 * (np.arange(400) == 200))
    moved = ~np.isclose(before, work.bounds(**keys), rtol=0, atol=0, equal_nan=True).all(axis=0)
    assert moved.argmax() == 205


def test_on_a_straight_line_the_naive_error_at_horizon_h_is_h(work):
    work.series(y=np.arange(300.0))
    work.rows(ahead=7, forecasters="naive")
    [case] = work.result()["cases"]
    assert set((case["y"] - case["forecast"])[7:]) == {7}


@pytest.mark.parametrize(
    "y",
    [
        np.r_[np.zeros(200), NOISE],
        100 + 1e-6 * NOISE,
        NOISE + 1e4 * (np.arange(2000) == 300),
        NOISE * 1.005 ** np.arange(2000),
    ],
    ids=["flat then noise", "offset", "spike", "growing"],
)
def test_coverage_holds_on_awkward_scores(work, y):
    assert min(coverage(work, y)) > 0.85


def test_a_level_of_a_billion_keeps_its_coverage(work):
    work.series(y=1e9 + NOISE)
    assert work.rows()[0]["coverage"] == pytest.approx(0.9, abs=0.01)


def test_a_constant_series_is_covered_and_has_no_ratio_to_rank(work):
    assert min(coverage(work, np.zeros(300))) >= 0.9 and work.result()["leaderboard"] == []


def test_each_tail_misses_half_of_an_odd_alpha_on_skewed_errors(work):
    work.series(y=np.random.default_rng(0).exponential(size=5000), forecast=1.0)
    [row] = work.rows(alpha=0.025)
    assert row["alpha"] == 0.025
    assert [row["below_share"], row["above_share"]] == pytest.approx([0.0125, 0.0125], abs=0.002)


def test_too_few_scores_give_an_unbounded_interval_and_no_rank(work):
    work.series(y=NOISE[:300], forecast=0.0)
    lower, upper = work.bounds(methods="Trail", T_burnin=4, score="absolute-residual")
    assert (lower[5], upper[5]) == (-np.inf, np.inf)
    assert work.result()["leaderboard"][0]["note"] == "unbounded"


@pytest.mark.parametrize("column", ["cutoff", "Cut-off date", "fold"])
@pytest.mark.parametrize("apart", [24, 12], ids=["end to end", "overlapping"])
@pytest.mark.parametrize("dataset", ["s.csv", "load"])
def test_forecasts_with_cutoffs_learn_nothing_from_after_them(work, column, apart, dataset):
    folds, horizons = np.divmod(np.arange(480), 24)
    cutoffs = pd.Timestamp("2024-01-01") + pd.to_timedelta(apart * folds, "h")
    frame = pd.DataFrame({"y": np.sin(apart * folds + horizons), "forecast": 0.0})
    frame["ds"] = cutoffs + pd.to_timedelta(horizons + 1, "h")
    frame[column] = folds if column == "fold" else cutoffs
    work.write(
        "datasets.py",
        f"""
        import pandas as pd, trueband as tb
        dates = {["ds"] if column == "fold" else ["ds", column]}
        tb.dataset("load")(lambda: pd.read_csv("s.csv", index_col="ds", parse_dates=dates))
        """,
    )
    uppers = []
    for jump in (0, 100):
        frame.assign(y=frame["y"] + jump * (frame["ds"] > cutoffs[-25])).to_csv("s.csv", index=False)
        work.rows(dataset=dataset)
        uppers.append(work.result()["tables"][0]["runs"][0]["upper"][0])
    np.testing.assert_array_equal(uppers[0][:-24], uppers[1][:-24])
    assert (uppers[0][-24:] != uppers[1][-24:]).any()


def test_the_best_score_is_first_and_its_lost_coverage_is_shown(work):
    work.write("methods/fixed.py", "def fixed(scores, alpha, lr):\n    return [lr] * len(scores)")
    work.series(forecast=0)
    finished = work.run(methods={"fixed": {"lrs": [1.2, 9]}})
    first, second = work.table("results/leaderboards/x.csv")
    shown = [(row["rank"], row["lr"], row["lost_share"], row["note"]) for row in (first, second)]
    assert shown == [("1", "1.2", "1.0", "lost coverage"), ("2", "9.0", "0.0", "")]
    assert "lost share" in finished.out
    assert "fixed, lr 1.2 ranks first. It lost coverage: it fell short on 1 of 1 series" in finished.out


def test_a_misspelt_setting_of_the_example_method_is_refused(work, root):
    work.write("methods/example.py", (root / "methods/relative_tracker.py").read_text())
    work.series()
    finished = work.run(methods={"Relative tracker": {"windwo": 10}})
    assert finished.code == 2 and "Unknown Relative tracker setting 'windwo'" in finished.err
