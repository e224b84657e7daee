import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import trueband as tb

BAND = ["model-lo-90", "model-hi-90"]


def series(name="a", steps=200, scale=1.0, freq="D", seed=0):
    rng = np.random.default_rng(seed)
    model = 20 + rng.normal(size=steps).cumsum()
    times = pd.date_range("2021-01-04", periods=steps, freq=freq)
    y = model + rng.normal(size=steps)
    return pd.DataFrame({"unique_id": name, "ds": times, "y": scale * y, "model": scale * model})


def windows(cutoffs, horizon, name="a", freq="D"):
    """A cross-validation frame, with a random walk's forecasts."""
    data = series(name, max(cutoffs) + horizon + 1, freq=freq, seed=len(name))
    return pd.concat(
        [data[at + 1 : at + 1 + horizon].assign(cutoff=data.ds[at], model=data.y[at]) for at in cutoffs],
        ignore_index=True,
    )[["unique_id", "ds", "cutoff", "y", "model"]]


def band(frame):
    return np.transpose(frame[BAND].to_numpy())


def test_columns_are_named_and_ordered_as_nixtla_does():
    frame = series().assign(other=1.0, note="text", flag=True, index=range(200), **{"model-lo-50": 0.0})
    added = ["lo-97.5", "lo-80", "hi-80", "hi-97.5"]
    result = tb.calibrate(frame, level=[97.5, 80.0])
    assert list(result) == [*frame, *(f"{model}-{end}" for model in ("model", "other") for end in added)]
    pd.testing.assert_frame_equal(result[list(frame)], frame)
    assert list(tb.calibrate(result, level=[97.5, 80])) == list(result)


@pytest.mark.parametrize(("level", "alpha"), [(90, 0.1), (97.5, 0.025), (99.9, 0.001)])
def test_a_level_is_its_alpha_and_the_season_comes_from_the_frequency(level, alpha):
    frame = series()
    expected = tb.intervals(frame.y, frame.model, alpha, ahead=2, method="PID", seasonal_period=7)
    assert_array_equal(tb.calibrate(frame, level, ahead=2, method="PID").iloc[:, -2:].T, expected)


def test_each_series_equals_its_solo_run_whatever_its_length_scale_and_step():
    parts = [
        series("short", 3),
        series("large", 500, 1e6, seed=1),
        series("weekly", 80, freq="W", seed=2),
        series("small", 300, 1e-9, seed=3),
    ]
    for chosen in (parts, [*parts, series("monthly", 60, freq="MS")]):
        result = tb.calibrate(pd.concat(chosen).sample(frac=1, random_state=0), pool=False)
        for part in chosen:
            own = result[result.unique_id == part.unique_id[0]].sort_index()
            assert_array_equal(band(own), band(tb.calibrate(part.drop(columns="unique_id"))))


@pytest.mark.parametrize(("stride", "horizon"), [(1, 4), (4, 4), (2, 5), (7, 3), (30, 2)])
def test_each_horizon_has_its_own_errors_and_its_true_delay(stride, horizon):
    frame = pd.concat([windows(range(0, 60 * stride, stride), horizon, name) for name in ("a", "bb")])
    result = tb.calibrate(frame, method="PID")
    for (_, days), lane in result.groupby(["unique_id", (result.ds - result.cutoff).dt.days.to_numpy()]):
        ahead, period = -(-days // stride), 1 if stride == 7 else 7
        assert_array_equal(band(lane), tb.intervals(lane.y, lane.model, 0.1, ahead, "PID", period))


def test_with_irregular_cutoffs_an_outcome_moves_exactly_the_bands_made_from_its_time_on():
    cutoffs = np.flatnonzero(np.random.default_rng(0).random(200) < 0.4)
    frame = windows(cutoffs, 5)
    time = frame.ds[250]
    changed = frame.assign(y=frame.y.mask(frame.ds == time, 1e3))
    moved = (band(tb.calibrate(frame, method="P")) != band(tb.calibrate(changed, method="P"))).any(axis=0)
    assert frame.cutoff[moved].min() == frame.cutoff[frame.cutoff >= time].min()


def test_last_value_forecasts_of_a_straight_line_get_bands_at_exactly_their_horizon():
    rows = [(at + h, at, at + h, at) for at in range(150) for h in (1, 2, 3)]
    result = tb.calibrate(pd.DataFrame(rows, columns=["ds", "cutoff", "y", "model"]), method="Trail").tail(3)
    assert_array_equal(band(result) - result.model.to_numpy(), [[1, 2, 3]] * 2)


def test_rows_to_come_get_bands_with_or_without_their_cutoff():
    frame = windows(range(0, 300, 3), 3)
    future = frame.tail(3).assign(y=np.nan)
    for last in (future, future.drop(columns="cutoff")):
        assert_array_equal(band(tb.calibrate(pd.concat([frame[:-3], last]))), band(tb.calibrate(frame)))


def test_an_outcome_given_under_one_cutoff_serves_all():
    frame = windows(range(100), 3)
    sparse = frame.assign(y=frame.y.mask(frame.ds.duplicated(keep="last")))
    result = tb.calibrate(sparse)
    assert_array_equal(band(result), band(tb.calibrate(frame)))
    assert_array_equal(result.y, sparse.y)


def test_absent_steps_are_missing_outcomes():
    frame = series()
    gone = np.random.default_rng(0).random(200) < 0.2
    gone[0] = False
    blank = frame.assign(y=frame.y.mask(gone), model=frame.model.mask(gone))
    assert_array_equal(band(tb.calibrate(frame[~gone], ahead=3)), band(tb.calibrate(blank, ahead=3)[~gone]))


def test_a_row_given_twice_counts_once():
    frame = series()
    twice = tb.calibrate(pd.concat([frame, frame[50:90]]))
    assert_array_equal(band(twice), band(tb.calibrate(frame).loc[twice.index]))


FORMS = {
    "categorical ids": lambda f: f.astype({"unique_id": pd.CategoricalDtype(["z", "bb", "a"])}),
    "ids in the index": lambda f: f.set_index("unique_id"),
    "nullable numbers": lambda f: f.convert_dtypes(),
    "Arrow types": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "ISO text": lambda f: f.astype({"ds": str, "cutoff": str}),
    "periods": lambda f: f.assign(ds=f.ds.dt.to_period("D"), cutoff=f.cutoff.dt.to_period("D")),
    "integers": lambda f: f.assign(ds=f.ds.dt.day_of_year, cutoff=f.cutoff.dt.day_of_year),
    "zoned": lambda f: f.assign(**{key: f[key].dt.tz_localize("Europe/Paris") for key in ("ds", "cutoff")}),
    "Polars": pl.from_pandas,
    "Polars dates": lambda f: pl.from_pandas(f).cast({"ds": pl.Date, "cutoff": pl.Date}),
    "Polars categories": lambda f: pl.from_pandas(f).cast({"unique_id": pl.Categorical}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_frame_gives_the_same_bands(form):
    frame = pd.concat([windows(range(120), 2, name) for name in ("a", "bb")], ignore_index=True)
    frame.loc[frame.ds == frame.ds[50], "y"] = np.nan
    given = FORMS[form](frame)
    result = tb.calibrate(given, seasonal_period=7)
    assert type(result) is type(given)
    assert_array_equal(band(result), band(tb.calibrate(frame)))


@pytest.mark.parametrize("options", [{}, {"limits": (15, 25)}, {"score": "absolute-residual"}, {"ahead": 3}])
@pytest.mark.parametrize("method", ["P", "ACI", "PID"])
def test_levels_are_nested_and_each_option_changes_the_bands(method, options):
    result = tb.calibrate(series(), [80, 82, 95], method=method, **options).iloc[:, 4:]
    assert (result.to_numpy()[:, 1:] >= result.to_numpy()[:, :-1])[result.notna().all(axis=1)].all()
    assert result.equals(tb.calibrate(series(), [80, 82, 95], method=method).iloc[:, 4:]) == (not options)


def test_limits_bound_even_an_unbounded_band():
    lower, upper = band(tb.calibrate(series(), limits=(0, None), method="ACI"))
    assert (lower[0], upper[0], lower.min()) == (0, np.inf, 0)


def test_other_column_names_and_a_method_of_ones_own_work():
    frame = series().rename(columns={"unique_id": "shop", "ds": "day", "y": "sold"}).assign(price=2.0)
    names = {"id_col": "shop", "time_col": "day", "target_col": "sold", "forecasts": "model"}
    result = tb.calibrate(frame, method=lambda scores, alpha: {"q": np.ones(len(scores))}, **names)
    assert list(result) == [*frame, *BAND]
    np.testing.assert_allclose(band(result), [frame.model - 1, frame.model + 1])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        *[(lambda f: f, {"level": level}, "level is") for level in (0.9, 0, 100, -5, np.nan, "90", [])],
        (lambda f: f, {"alpha": 0.1}, "level in place of alpha"),
        (lambda f: f, {"limits": (5, 1)}, "limits"),
        (lambda f: f, {"forecasts": "modle"}, "Did you mean 'model'"),
        (lambda f: f, {"id_col": "shop"}, "Unknown column 'shop'"),
        (lambda f: f.to_numpy(), {}, "pandas or Polars"),
        (lambda f: f[:0], {}, "no rows"),
        (lambda f: f.drop(columns="model"), {}, "no numeric column"),
        (lambda f: f.assign(y=np.inf), {}, "infinite"),
        (lambda f: f.assign(y="many"), {}, "numbers only"),
        (lambda f: f.assign(unique_id=None), {}, "Row 0 has no 'unique_id'"),
        (lambda f: f.assign(ds=f.ds.dt.strftime("%d/%m/%Y")), {}, "Convert it first"),
        (lambda f: f.assign(ds=f.ds.mask(f.index == 5)), {}, "Row 5 has no time"),
        (lambda f: f.assign(ds=f.ds.mask(f.index == 5, "2201-01-01")), {}, "widest gap"),
        (lambda f: pd.concat([f, f[7:8].assign(model=0.0)]), {}, "Rows 7, 200 .* differ in 'model'"),
        (lambda f: f.assign(cutoff=f.ds[100]), {}, "Row 0 forecasts 2021-01-04 from the cutoff 2021-04-14"),
        (lambda f: f.assign(cutoff=f.ds.shift(1)), {}, "Row 0 has an outcome but no cutoff"),
        (lambda f: f.assign(cutoff=f.ds), {"ahead": 2}, "Leave out ahead"),
        (lambda f: f.assign(cutoff=3), {}, "one type"),
    ],
)
def test_a_bad_frame_or_argument_is_refused_by_name(change, options, message):
    with pytest.raises(tb.InputError, match=message):
        tb.calibrate(change(series()), **options)
