import numpy as np
import pandas as pd
import pytest

import trueband as tb
from trueband.metrics import interval_score, weighted_interval_score


def oracle_output(truth):
    rows = truth.rename(columns={"observation": "oracle_value"}).merge(
        pd.Series([0, 1], name="horizon"), "cross"
    )
    rows = rows.assign(target="wk inc hosp", as_of=rows["target_end_date"] + pd.offsets.YearEnd(2))
    categories = rows.assign(output_type="pmf", output_type_id="increase", oracle_value=1)
    return pd.concat([categories, rows.assign(output_type="quantile"), rows.assign(output_type="mean")])


TRUTHS = {
    "date and value": lambda t: t.rename(columns={"target_end_date": "date", "observation": "value"}),
    "descriptions": lambda t: t.assign(location_name="x" + t["location"], weekly_rate=t["observation"] / 9),
    "other targets": lambda t: pd.concat(
        [t.assign(target="other", observation=1), t.assign(target="wk inc hosp")]
    ),
    "one snapshot": lambda t: t.assign(as_of="2030-01-01"),
    "oracle output": oracle_output,
    "zeros lost": lambda t: t.replace({"location": {"06": "6"}}),
    "text dates": lambda t: t.assign(target_end_date=t["target_end_date"].dt.strftime("%d/%m/%Y")),
    "categories": lambda t: t.astype({"location": "category"})[::-1],
}
OUTPUTS = {
    "origin_date": lambda f: f.rename(columns={"reference_date": "origin_date"}),
    "no end date": lambda f: f.drop(columns="target_end_date"),
    "no horizon": lambda f: f.drop(columns="horizon"),
    "no target": lambda f: f.drop(columns="target"),
    "descriptions": lambda f: f.assign(
        name="x" + f["location"], month=f["reference_date"].dt.month, row=f.index
    ),
    "typed by hand": lambda f: f.assign(output_type=f["output_type"].mask(f.index == 9, " Quantile.")),
    "text levels": lambda f: f.astype({"output_type_id": str}),
    "32-bit levels": lambda f: f.astype({"output_type_id": "float32"}),
    "before the hubverse": lambda f: (
        f.assign(target=f["horizon"].astype(str) + " wk ahead inc hosp")
        .drop(columns="horizon")
        .rename(
            columns={"reference_date": "forecast_date", "output_type": "type", "output_type_id": "quantile"}
        )
    ),
}


@pytest.mark.parametrize("layout", TRUTHS)
def test_every_layout_of_the_truth_gives_the_same_quantiles(make_hub, layout):
    forecasts, truth = make_hub()
    expected = tb.calibrate_hub(forecasts, truth)
    assert (expected["value"] != forecasts["value"]).mean() > 0.9
    pd.testing.assert_frame_equal(tb.calibrate_hub(forecasts, TRUTHS[layout](truth)), expected)


@pytest.mark.parametrize("layout", OUTPUTS)
def test_every_layout_of_the_forecasts_gives_the_same_quantiles(make_hub, layout):
    forecasts, truth = make_hub()
    expected = OUTPUTS[layout](tb.calibrate_hub(forecasts, truth))
    pd.testing.assert_frame_equal(tb.calibrate_hub(OUTPUTS[layout](forecasts), truth), expected)


@pytest.mark.parametrize("column", ["model_id", "scenario_id", "age_group", "target"])
def test_each_model_and_task_equals_its_solo_run(make_hub, column):
    parts = [make_hub(), make_hub(mean=100, spread=20, levels=(0.1, 0.5, 0.8))]
    if column in ("age_group", "target"):
        parts = [
            (f, t.assign(observation=t["observation"] + 9 * n, **{column: "ab"[n]}))
            for n, (f, t) in enumerate(parts)
        ]
    parts = [(f.assign(**{column: "ab"[n]}), t) for n, (f, t) in enumerate(parts)]
    forecasts, truth = (pd.concat(frames) for frames in zip(*parts, strict=True))
    solo = pd.concat(tb.calibrate_hub(f, truth) for f, _ in parts)
    pd.testing.assert_frame_equal(tb.calibrate_hub(forecasts, truth), solo)
    assert len(tb.score_hub(forecasts, truth)) == (4 if column in ("model_id", "target") else 2)


def test_rows_that_cannot_be_recalibrated_pass_through(make_hub):
    forecasts, truth = make_hub()
    others = pd.concat(
        [
            forecasts[-3:].assign(
                output_type="pmf", output_type_id="increase", target="rate change", value=0.2
            ),
            forecasts[-3:].assign(output_type="mean", output_type_id=None),
            forecasts[-3:].assign(target="peak", horizon=np.nan, target_end_date=pd.NaT),
            forecasts[-3:].assign(location="72", value=np.nan),
        ]
    )
    given = pd.concat([others, forecasts])
    pd.testing.assert_frame_equal(
        tb.calibrate_hub(given, truth), pd.concat([others, tb.calibrate_hub(forecasts, truth)])
    )
    assert given["value"].equals(pd.concat([others, make_hub()[0]])["value"])


def test_polars_frames_give_a_polars_frame(make_hub):
    polars = pytest.importorskip("polars")
    forecasts, truth = make_hub()
    given = polars.from_pandas(forecasts).cast(
        {"location": polars.Categorical, "reference_date": polars.Date}
    )
    ours = tb.calibrate_hub(given, polars.from_pandas(truth))
    assert ours.drop("value").equals(given.drop("value"))
    np.testing.assert_array_equal(ours["value"], tb.calibrate_hub(forecasts, truth)["value"])


FAULTS = {
    "rows 0, 840 give the same quantile": lambda f, t: (pd.concat([f, f[:1]]).assign(row=range(841)), t),
    "between 0 and 1.*'2.5'": lambda f, t: (f.assign(output_type_id=100 * f["output_type_id"]), t),
    "the limit is 1,000": lambda f, t: (pd.concat([f, f]).assign(output_type_id=np.arange(1680) / 2000), t),
    "nothing to recalibrate": lambda f, t: (f.assign(output_type="sample"), t),
    "named 'reference_date'": lambda f, t: (f.drop(columns="reference_date"), t),
    "'reference_date' is empty on row 5": lambda f, t: (
        f.assign(reference_date=f["reference_date"].drop(5)),
        t,
    ),
    "Add a column 'target_end_date'": lambda f, t: (f.drop(columns=["target_end_date", "horizon"]), t),
    "must hold numbers.*row 0": lambda f, t: (f.assign(value=np.inf), t),
    "named 'observation'": lambda f, t: (f, t.rename(columns={"observation": "cases"})),
    "holds no outcome": lambda f, t: (f, t.assign(observation=np.nan)),
    "two values.*row 0.*row 80": lambda f, t: (f, pd.concat([t, t[:1].assign(observation=1)])),
    "no column 'target'": lambda f, t: (pd.concat([f, f.assign(target="deaths")]), t),
    "no column 'location'": lambda f, t: (f, t[::2].drop(columns="location")),
    "needs location '06' on 2022-01-22": lambda f, t: (f, t.assign(location="x" + t["location"])),
    "no rows": lambda f, t: (f[:0], t),
    "Polars frame": lambda f, t: (f, "truth.csv"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(make_hub, message):
    with pytest.raises(tb.InputError, match=message):
        tb.calibrate_hub(*FAULTS[message](*make_hub(levels=np.linspace(0.025, 0.975, 7))))


def test_the_score_is_a_weighted_sum_of_interval_scores_as_published():
    y = np.linspace(-5, 9, 20)
    intervals = 0.1 * interval_score(y, -2, 6, 0.2) + 0.25 * interval_score(y, 0, 3, 0.5)
    ours = weighted_interval_score(y, [-2, 0, 1, 3, 6], [0.1, 0.25, 0.5, 0.75, 0.9])
    np.testing.assert_allclose(ours, (np.abs(y - 1) / 2 + intervals) / 2.5)


def test_scores_use_each_forecasts_own_levels_and_the_latest_outcome(make_hub):
    forecasts, truth = make_hub(2, ("06",), (0,), levels=(0.1, 0.5, 0.9), spread=0)
    truth = pd.concat([truth.assign(observation=104, as_of="2030-01-02"), truth.assign(as_of="2030-01-01")])
    scores = tb.score_hub(forecasts[:-1], truth)
    expected = {
        "target": "wk inc hosp",
        "horizon": "0",
        "forecasts": 2,
        "wis": pytest.approx(3.2),
        "coverage_80": 0,
    }
    assert scores.to_dict("records") == [expected]
