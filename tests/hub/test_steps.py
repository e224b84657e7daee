"""A truth whose step is finer than the targets'."""

import numpy as np
import pandas as pd
import pytest

import trueband as tb

DATE = "target_end_date"


def by_day(truth, days=7):
    """Each outcome spread unevenly over the days up to its date."""
    daily = truth.merge(pd.Series(range(days), name="back"), "cross")
    daily[DATE] -= pd.to_timedelta(daily["back"], "D")
    return daily.assign(observation=daily["observation"] * daily.pop("back") / sum(range(days)))


def assert_same_values(ours, expected):
    np.testing.assert_allclose(ours["value"], expected["value"], rtol=1e-9)


LAYOUTS = {
    "hubverse": lambda f: f,
    "no unit in the name": lambda f: f.assign(target="inc hosp"),
    "horizon 0 alone": lambda f: f.query("horizon == 0").drop(columns="target"),
    "every other week": lambda f: f[f["reference_date"].rank(method="dense") % 2 == 0].drop(columns="target"),
    "no end date": lambda f: f.drop(columns=DATE),
    "European": lambda f: f.assign(
        target=(f["horizon"] + 1).astype(str) + " wk ahead inc death",
        forecast_date=f["reference_date"] - pd.Timedelta(days=5),
    ).drop(columns=["horizon", "reference_date"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_daily_truth_is_refused_for_weekly_targets_until_it_is_summed(make_hub, layout):
    forecasts, truth = make_hub()
    forecasts = LAYOUTS[layout](forecasts)
    for function in (tb.calibrate_hub, tb.score_hub):
        with pytest.raises(tb.InputError, match=r"7 dates in the 7 days.*repeats='sum'"):
            function(forecasts, by_day(truth))
        pd.testing.assert_frame_equal(
            function(forecasts, by_day(truth), repeats="sum"), function(forecasts, truth), rtol=1e-9
        )


def test_the_command_names_the_option_and_the_option_works(cli, make_hub, tmp_path):
    forecasts, truth = make_hub()
    forecasts.to_csv("in.csv", index=False)
    by_day(truth).rename(columns={DATE: "date", "observation": "value"}).to_csv("truth.csv", index=False)
    run = ("calibrate", "in.csv", "--truth", "truth.csv", "--out", "out.csv")
    refused = cli(*run)
    assert refused.code == 2 and "--repeats sum" in refused.err and not (tmp_path / "out.csv").exists()
    assert cli(*run, "--repeats", "sum").code == 0
    assert_same_values(pd.read_csv("out.csv"), tb.calibrate_hub(forecasts, truth))


def test_a_week_that_lacks_a_day_has_no_outcome(make_hub):
    forecasts, truth = make_hub()
    daily = by_day(truth).sample(frac=0.95, random_state=0)
    complete = np.bincount(daily.index // 7, minlength=len(truth)) == 7
    assert 0.5 < complete.mean() < 0.9
    assert_same_values(
        tb.calibrate_hub(forecasts, daily, repeats="sum"), tb.calibrate_hub(forecasts, truth[complete])
    )


def test_a_revised_day_revises_its_week_when_it_is_released(make_hub):
    forecasts, truth = make_hub()
    truth["as_of"] = truth[DATE] + pd.Timedelta(days=4)
    daily, later = by_day(truth), pd.Timedelta(days=21)
    wednesdays = daily[daily[DATE].dt.day_of_week == 2]
    daily, weekly = (
        pd.concat([first, part.assign(observation=part["observation"] + 30, as_of=part["as_of"] + later)])
        for first, part in ((daily, wednesdays), (truth, truth))
    )
    assert_same_values(tb.calibrate_hub(forecasts, daily, repeats="sum"), tb.calibrate_hub(forecasts, weekly))


def test_each_target_and_location_is_summed_only_if_it_needs_it(make_hub):
    weekly, truth = make_hub()
    days, totals = by_day(truth), by_day(truth).assign(target="wk cum hosp")
    daily = weekly.assign(target="inc hosp", horizon=7 * weekly["horizon"])
    parts = [
        (weekly, truth, pd.concat([days.query("location == 'US'"), truth.query("location != 'US'")])),
        (daily, days[days[DATE].dt.day_of_week == 5], days),
        (weekly.assign(target="wk cum hosp"), totals[totals[DATE].dt.day_of_week == 5], totals),
    ]
    forecasts = pd.concat(f for f, _, _ in parts)
    given = pd.concat(t.assign(target=f["target"][0]) for f, _, t in parts)
    expected = pd.concat(tb.calibrate_hub(f, t) for f, t, _ in parts)
    assert_same_values(tb.calibrate_hub(forecasts, given, repeats="sum"), expected)
    for f, saturdays, every_day in parts[1:]:
        assert_same_values(tb.calibrate_hub(f, every_day), tb.calibrate_hub(f, saturdays))


@pytest.mark.parametrize("repeats", ["mean", "max", "last"])
def test_days_can_be_combined_in_other_ways(make_hub, repeats):
    forecasts, truth = make_hub()
    daily = by_day(truth).eval("observation = observation + 80")
    weekly = daily.sort_values(DATE).groupby(["location", pd.Grouper(key=DATE, freq="W-SAT")]).agg(repeats)
    assert_same_values(
        tb.calibrate_hub(forecasts, daily, repeats=repeats), tb.calibrate_hub(forecasts, weekly.reset_index())
    )


@pytest.mark.parametrize("freq", ["ME", "MS", "QE"])
def test_months_and_quarters_are_summed_by_the_calendar(make_hub, freq):
    days = pd.date_range("2020-01-01", "2027-12-31", name=DATE)
    daily = pd.Series(np.random.default_rng(0).gamma(3, size=len(days)), days, name="observation")
    totals = daily.resample(freq).sum()
    forecasts, _ = make_hub(locations=["US"], horizons=[1])
    ends = totals.index[np.arange(len(forecasts)) // 7]
    forecasts = forecasts.assign(target="cases", reference_date=ends - pd.Timedelta(days=1), **{DATE: ends})
    forecasts["horizon"] = 0
    with pytest.raises(tb.InputError, match="repeats='sum'"):
        tb.score_hub(forecasts, daily.reset_index())
    pd.testing.assert_frame_equal(
        tb.score_hub(forecasts, daily.reset_index(), repeats="sum"),
        tb.score_hub(forecasts, totals.reset_index()),
    )


def test_horizons_that_could_be_days_or_weeks_need_their_dates(make_hub):
    forecasts, truth = make_hub()
    with pytest.raises(tb.InputError, match="Add a column 'target_end_date'"):
        tb.calibrate_hub(forecasts.drop(columns=["target", DATE]), by_day(truth))
