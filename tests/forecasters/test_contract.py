"""What every forecaster promises, checked on the built-in ones and on each adapter."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import trueband as tb
from trueband.forecasters.own import OwnForecaster

BUILT_IN = ["naive", "seasonal-naive", "ar", "theta"]
ADAPTED = [
    ("statsmodels.ARIMA", {"order": [1, 1, 0]}, ()),
    ("statsmodels.AutoReg", {"lags": 2, "quantiles": [0.1, 0.9]}, ()),
    ("statsmodels.ETSModel", {"initialization_method": "heuristic", "seasonal": "add"}, ()),
    ("statsmodels.ThetaModel", {}, ()),
    ("darts.ExponentialSmoothing", {"trend": None, "quantiles": [0.1, 0.9]}, ("darts",)),
    ("darts.ARIMA", {"p": 1, "refit_every": 5, "min_history": 42}, ("darts",)),
    ("darts.LinearRegressionModel", {"lags": 3}, ("darts",)),
    ("prophet", {}, ("darts", "prophet")),
    ("transformer", {"n_epochs": 1}, ("darts", "torch")),
    ("chronos", {"quantiles": [0.05, 0.5, 0.95]}, ("chronos",)),
    ("chronos-2", {"quantiles": [0.05, 0.5, 0.95]}, ("chronos",)),
]


def wave(steps, seed=0):
    noise = np.random.default_rng(seed).normal(size=(2, steps))
    return 50 + 0.3 * noise[0].cumsum() + noise[1] + 3 * np.sin(np.arange(steps) * 2 * np.pi / 7)


def backtest(name, y, **settings):
    return tb.find_forecaster(name).backtest(y, **{"seasonal_period": 7} | settings)


def assert_causal(forecaster, y, cut, ahead, **settings):
    changed = np.concatenate([y[:cut], 20 + wave(len(y) - cut, seed=1)])
    before, after = (forecaster.backtest(each, ahead=ahead, **settings) for each in (y, changed))
    assert np.isfinite(before[cut + ahead - 1]).all()
    assert_array_equal(before[: cut + ahead], after[: cut + ahead])
    assert not np.allclose(before[cut + ahead :], after[cut + ahead :])


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("ahead", [1, 5])
@pytest.mark.parametrize("refit_every", [1, 9])
@pytest.mark.parametrize("cut", [10, 103, 200])
def test_changing_the_future_moves_no_earlier_forecast(name, ahead, refit_every, cut):
    y = wave(300)
    y[100:103] = np.nan
    assert_causal(tb.find_forecaster(name), y, cut, ahead, refit_every=refit_every, seasonal_period=7)


@pytest.mark.parametrize(("name", "settings", "needs"), ADAPTED, ids=[case[0] for case in ADAPTED])
@pytest.mark.parametrize("ahead", [1, 5])
def test_adapters_do_not_look_ahead(name, settings, needs, ahead):
    if not all(map(find_spec, needs)):
        pytest.skip(f"needs {' and '.join(needs)}")
    y = wave(58)
    y[[20, 44, 45]] = np.nan
    settings = {"refit_every": 17, "seasonal_period": 7} | settings
    assert_causal(tb.find_forecaster(name), y, 46, ahead, **settings)


@pytest.mark.parametrize("ahead", [1, 5])
def test_a_users_function_cannot_look_ahead_even_through_the_arrays_base(ahead):
    def peek(history, horizon):
        return (history if history.base is None else history.base)[-1]

    assert_causal(OwnForecaster("peek", peek, 1), wave(60), 40, ahead)


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize(("scale", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9), (-1, 0)])
def test_forecasts_scale_and_shift_with_the_data(name, scale, shift):
    y = wave(600)
    assert_allclose((backtest(name, scale * y + shift) - shift) / scale, backtest(name, y), atol=1e-4)


@pytest.mark.parametrize("name", BUILT_IN)
def test_appended_gaps_give_the_next_forecasts(name):
    y = wave(200)
    padded = backtest(name, np.concatenate([y[:197], np.full(10, np.nan)]), ahead=3)
    assert_array_equal(padded[:200], backtest(name, y, ahead=3))
    assert np.isfinite(padded[200:]).all()


@pytest.mark.parametrize("name", BUILT_IN)
def test_leading_gaps_only_delay_the_start(name):
    y = wave(100)
    delayed = backtest(name, np.concatenate([np.full(5, np.nan), y]))
    assert_array_equal(delayed, np.concatenate([np.full(5, np.nan), backtest(name, y)]))


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("fault", ["spike", "gap", "flat start", "flat middle"])
def test_forecasts_recover_from_a_fault(name, fault):
    clean = wave(1500)
    y = clean.copy()
    rows, value = {
        "spike": (slice(600, 601), 1e4),
        "gap": (slice(600, 700), np.nan),
        "flat start": (slice(200), clean[200]),
        "flat middle": (slice(400, 600), clean[400]),
    }[fault]
    y[rows] = value
    forecasts = backtest(name, y)
    assert np.isfinite(forecasts[7:]).all()
    assert np.abs(forecasts - y)[750:].mean() < 1.1 * np.abs(backtest(name, clean) - clean)[750:].mean()


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_constant_is_forecast_exactly(name):
    assert_array_equal(backtest(name, np.full(100, 0.1), ahead=4)[7:], 0.1)


@pytest.mark.parametrize("name", [*BUILT_IN, "statsmodels.SimpleExpSmoothing"])
@pytest.mark.parametrize("y", [[], [1.0], [np.nan] * 9, [1.0, 2.0]])
def test_too_little_data_gives_no_forecasts(name, y):
    assert_array_equal(backtest(name, y, ahead=2), np.full(len(y), np.nan))


@pytest.mark.parametrize("name", ["ar", "theta"])
def test_rare_refits_change_the_forecasts_but_keep_inputs_current(name):
    y = np.random.default_rng(0).normal(size=2000).cumsum()
    often, rarely = backtest(name, y), backtest(name, y, refit_every=200)
    assert not np.allclose(often[300:], rarely[300:])
    assert np.abs(rarely - y)[300:].mean() < 1.05 * np.abs(often - y)[300:].mean()


def test_log_forecasts_the_logarithm():
    y = wave(100)
    assert_allclose(backtest("ar", y, log=True), np.exp(backtest("ar", np.log(y))))


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        ([1, 2], {"oder": 2}, "Did you mean 'order'"),
        ([1, 2], {"refit_evry": 2}, "Did you mean 'refit_every'"),
        ([1, 2], {"order": 0}, "order must be a whole number"),
        ([1, 2], {"ahead": 1.5}, "ahead must be a whole number"),
        ([1, 2], {"seasonal_period": -7}, "seasonal_period must be a whole number"),
        ([1, 2], {"log": "no"}, "log must be true or false"),
        ([1, 2], {"quantiles": [0.5]}, "gives no quantiles"),
        ([1, 0], {"log": True}, "y is 0 at step 1"),
        ([1, np.inf], {}, r"y\[1\] is infinite"),
        ([[1, 2]], {}, "axes must be 1"),
        (["a"], {}, "must hold numbers"),
    ],
)
def test_bad_input_is_refused_by_name(y, settings, message):
    with pytest.raises(tb.InputError, match=message):
        backtest("ar", y, **settings)


def test_names_are_found_in_any_case_or_else_the_nearest_is_given():
    assert tb.find_forecaster("AR").name == "ar"
    assert tb.find_forecaster("Statsmodels.arima").name == "statsmodels.ARIMA"
    for typed, nearest in [("thetta", "theta"), ("statsmodels.ARMA", "ARIMA")]:
        with pytest.raises(tb.InputError, match=f"Did you mean '{nearest}'"):
            tb.find_forecaster(typed)


def test_stamps_differ_and_need_no_heavy_import():
    script = f"""
import sys, trueband as tb
assert len({{tb.find_forecaster(name).stamp for name in {[*BUILT_IN, "statsmodels.ARIMA"]}}}) == 5
assert not {{"numba", "statsmodels", "darts", "torch", "pandas"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
