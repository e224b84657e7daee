"""Runs with a state give the values of one run on everything."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trueband as tb

RUN = ("calibrate", "in.csv", "--truth", "truth.csv", "--out", "out.csv", "--state", "state.npz")


@pytest.fixture
def resume(cli):
    def run(forecasts, truth, *options, **style):
        forecasts.to_csv("in.csv", index=False, **style)
        truth.to_csv("truth.csv", index=False, **style)
        done = cli(*RUN, *options)
        assert done.code == 0, done.err
        return pd.read_csv("out.csv", float_precision="round_trip")["value"].set_axis(forecasts.index)

    return run


def assert_same(values, forecasts, truth):
    np.testing.assert_array_equal(values, tb.calibrate_hub(forecasts, truth)["value"][values.index])


@pytest.mark.parametrize("seed", range(3))
def test_appending_shuffling_or_splitting_rows_moves_no_earlier_value(make_hub, resume, seed):
    rng = np.random.default_rng(seed)
    forecasts, truth = make_hub(24, ("06", "12", "48", "US"), horizons=(-1, 0, 2))
    forecasts = pd.concat([forecasts.assign(model_id=name) for name in "ab"], ignore_index=True)
    forecasts["value"] += rng.normal(size=len(forecasts))
    joins_late = (forecasts["location"] == "06") & (forecasts["reference_date"] < "2022-04")
    forecasts = forecasts[~joins_late & (rng.random(len(forecasts)) < 0.9)]
    truth["as_of"] = truth["target_end_date"] + pd.to_timedelta(rng.integers(0, 12, len(truth)), "D")
    revised = truth.sample(frac=0.3, random_state=seed)
    revised["observation"] += 15
    revised["as_of"] += pd.to_timedelta(rng.integers(1, 60, len(revised)), "D")
    truth = pd.concat([truth, revised], ignore_index=True)

    since = pd.Timestamp("2000-01-01")
    for day in [*np.sort(rng.choice(forecasts["reference_date"].unique()[5:], 3, replace=False)), "2030"]:
        made, known = forecasts.query("reference_date < @day"), truth.query("as_of < @day")
        made, known = (each.sample(frac=1, random_state=seed) for each in (made, known))
        assert_same(tb.calibrate_hub(made, known)["value"], forecasts, truth)
        news = known if rng.random() < 0.5 else known[known["as_of"] >= since]
        assert_same(resume(made[made["reference_date"] >= since], news), forecasts, truth)
        since = day


def test_a_first_round_needs_no_outcome_and_an_old_outcome_may_be_revised(make_hub, resume):
    forecasts, truth = make_hub(12, horizons=(1,))
    week = forecasts["reference_date"].rank(method="dense")
    first = forecasts[week == 1]
    np.testing.assert_array_equal(resume(first, truth[:4]), first["value"])
    resume(forecasts[week.between(2, 11)], truth[4:])
    before = resume(forecasts[week == 12], truth[-1:])
    truth.loc[10:13, "observation"] += 40
    after = resume(forecasts[week == 12], truth.loc[10:13])
    assert_same(after, forecasts, truth)
    assert (after != before).any()


def test_files_given_again_change_nothing_and_blanks_erase_nothing(make_hub, resume):
    forecasts, truth = make_hub(12)
    last = forecasts["reference_date"] == forecasts["reference_date"].max()
    for run in ("first", "second"):
        assert_same(resume(forecasts[~last].assign(note=run), truth), forecasts, truth)
    blanks = forecasts.assign(value=forecasts["value"].where(last)), truth.assign(observation=np.nan)
    values = resume(*blanks, "--date-format=%d.%m.%Y", date_format="%d.%m.%Y", sep=";", decimal=",")
    assert values[~last].isna().all()
    assert_same(values[last], forecasts, truth)


def test_a_corrected_forecast_replaces_the_stored_one_of_its_own_task(make_hub, resume):
    forecasts, truth = make_hub(12)
    forecasts = pd.concat([forecasts.assign(variant=name) for name in "ab"], ignore_index=True)
    week = forecasts["reference_date"].rank(method="dense")
    resume(forecasts[week < 12], truth)
    wrong = (week == 3) & (forecasts["variant"] == "a")
    forecasts.loc[wrong, "value"] += 30
    resume(forecasts[wrong], truth)
    assert_same(resume(forecasts[week == 12], truth), forecasts, truth)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.assign(model_id="new"), "start a new state"),
        (lambda rows: pd.concat([rows, rows[:1]]), "lines 2, 114 give the same quantile"),
    ],
)
def test_a_refused_file_leaves_the_state_as_it_was(cli, make_hub, resume, change, message):
    forecasts, truth = make_hub(4)
    resume(forecasts, truth)
    before = Path("state.npz").read_bytes()
    change(forecasts).to_csv("in.csv", index=False)
    done = cli(*RUN)
    assert done.code == 2 and message in " ".join(done.err.split())
    assert Path("state.npz").read_bytes() == before
