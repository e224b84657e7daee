import numpy as np
import pandas as pd
import pytest

import trueband as tb
from trueband.methods.registry import find_method

RANDOM = np.random.default_rng(0)
FORECAST = RANDOM.normal(size=500).cumsum()
Y = FORECAST + RANDOM.standard_t(4, 500)
QUANTILES = FORECAST[:, None] + [-1.0, 0.0, 0.5]


def q(scores, alpha, method="PI"):
    return find_method(method).function(scores, alpha)["q"]


def assert_band(ours, lower, upper):
    empty = lower > upper + 1e-12
    np.testing.assert_allclose(ours, np.where(empty, np.nan, [lower, upper]), atol=1e-12)


@pytest.mark.parametrize("method", ["Trail", "ACI", "ACI (clipped)", "P", "PI", "PID"])
def test_signed_residuals_are_two_runs_at_half_alpha(method):
    lower, upper = FORECAST - q(FORECAST - Y, 0.1, method), FORECAST + q(Y - FORECAST, 0.1, method)
    assert_band(tb.intervals(Y, FORECAST, 0.2, method=method), lower, upper)


def test_the_other_scores_follow_their_definitions():
    low, high = QUANTILES[:, 0], QUANTILES[:, -1]
    absolute, larger = q(abs(Y - FORECAST), 0.2), q(np.maximum(low - Y, Y - high), 0.2)
    for score, forecast, lower, upper in [
        ("absolute-residual", FORECAST, FORECAST - absolute, FORECAST + absolute),
        ("cqr-symmetric", QUANTILES, low - larger, high + larger),
        ("cqr-asymmetric", QUANTILES, low - q(low - Y, 0.1), high + q(Y - high, 0.1)),
        ("upper", FORECAST, FORECAST - np.inf, FORECAST + q(Y - FORECAST, 0.2)),
    ]:
        assert_band(tb.intervals(Y, forecast, 0.2, method="PI", score=score), lower, upper)


@pytest.mark.parametrize("score", ["cqr-symmetric", "cqr-asymmetric"])
def test_crossed_quantiles_are_put_in_order(score):
    np.testing.assert_array_equal(
        tb.intervals(Y, QUANTILES[:, ::-1], score=score), tb.intervals(Y, QUANTILES, score=score)
    )


def fixed(scores, alpha, upper):
    return np.full(len(scores), 1.0 if upper else -3.0)


def test_an_empty_interval_is_nan_at_both_ends():
    assert np.isnan(tb.intervals(Y, FORECAST, method=fixed)).all()


def test_minsize_widens_to_exactly_that_about_the_centre():
    lower, upper = tb.intervals(Y, FORECAST, method="P")
    wide_lower, wide_upper = tb.intervals(Y, FORECAST, method="P", minsize=4)
    real = ~np.isnan(lower)
    assert 0.1 < np.mean(upper - lower < 4) < 0.9
    np.testing.assert_allclose((wide_upper - wide_lower)[real], np.maximum(upper - lower, 4)[real])
    np.testing.assert_allclose((wide_upper + wide_lower)[real], (upper + lower)[real])


def test_supplied_scores_replace_the_computed_ones():
    pairs = RANDOM.normal(size=(500, 2))
    ours = tb.intervals(Y, FORECAST, 0.2, method="PI", scores=pairs)
    assert_band(ours, FORECAST - q(pairs[:, 0], 0.1), FORECAST + q(pairs[:, 1], 0.1))


def test_a_good_scalar_scorecast_narrows_the_band():
    lower, upper = tb.intervals(Y, FORECAST, method="PID", scorecasts=0.99 * (Y - FORECAST))
    assert np.nanmedian(upper - lower) < 0.1


def test_steps_without_a_forecast_get_nan_and_feed_nothing():
    late = np.r_[np.full(50, np.nan), FORECAST[50:]]
    bounds = np.array(tb.intervals(Y, late, method="PI"))
    assert np.isnan(bounds[:, :50]).all()
    np.testing.assert_array_equal(bounds[:, 50:], tb.intervals(Y[50:], FORECAST[50:], method="PI"))


def test_a_plain_function_gets_aligned_data_and_its_settings():
    def from_column(scores, alpha, lr, data, factor, **context):
        assert not np.isnan(scores[0])
        return {"q": data["radius"] * lr * factor}

    late, data = np.r_[np.nan, FORECAST[1:]], pd.DataFrame({"radius": np.arange(500.0)})
    _, upper = tb.intervals(Y, late, method=from_column, data=data, lr=2, factor=3)
    np.testing.assert_allclose(upper, late + 6 * data["radius"])


@pytest.mark.parametrize("ahead", [1, 4])
def test_a_plain_function_that_cannot_take_gaps_sees_only_arrived_scores(ahead):
    def naive_trail(scores, alpha, ahead):
        pasts = (scores[: max(step - ahead + 1, 0)][-30:] for step in range(len(scores)))
        return [
            np.quantile(past, 1 - alpha, method="higher") if len(past) >= 20 else np.inf for past in pasts
        ]

    y = np.where(np.arange(500) % 17 > 13, np.nan, Y)
    np.testing.assert_allclose(
        tb.intervals(y, FORECAST, ahead=ahead, method=naive_trail),
        tb.intervals(y, FORECAST, ahead=ahead, method="Trail", weight_length=30),
    )


def test_a_panel_large_enough_for_threads_equals_its_solo_runs():
    panel = RANDOM.normal(size=(700, 500))
    bounds = np.array(tb.intervals(panel, 0 * panel, method="P"))
    for row in (0, 261, 262, 699):
        np.testing.assert_array_equal(bounds[:, row], tb.intervals(panel[row], 0 * Y, method="P"))


def test_lists_and_empty_input_are_accepted():
    assert tb.intervals([1, 2, None], [1, 1, 1])[0].shape == (3,)
    assert tb.intervals([], [])[1].shape == (0,)


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("P", {"lr": 0.3}),
        ("P", {"proportional_lr": False}),
        ("P", {"T_burnin": 20}),
        ("PI", {"Csat": 9}),
        ("PI", {"KI": 1}),
        ("PI", {"integrate": False}),
        ("PID", {"scorecast": False}),
        ("ACI", {"window_length": 50}),
        ("Trail", {"weight_length": 50}),
    ],
)
def test_each_option_changes_the_result(method, option):
    changed, default = (
        tb.intervals(Y, FORECAST, method=method, **option),
        tb.intervals(Y, FORECAST, method=method),
    )
    assert not np.array_equal(changed, default, equal_nan=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"alpha": alpha}, "alpha is") for alpha in (-5, 0, 1, np.nan, 90, "0.1")),
        *(({"ahead": ahead}, "ahead is") for ahead in (0, 1.5, 10**9)),
        ({"seasonal_period": 10**9}, "seasonal_period is"),
        ({"minsize": -1}, "minsize is"),
        ({"method": "P", "lr": -1}, "lr is"),
        ({"method": "PI", "csat": 1}, "Did you mean 'Csat'"),
        ({"method": fixed, "window": 3}, "Unknown fixed setting 'window'"),
        ({"score": "signed"}, "Unknown score"),
        ({"score": "cqr-symmetric"}, "forecast for cqr-symmetric has shape"),
        ({"y": Y[:, None], "forecast": FORECAST[:, None]}, "500 series of one step"),
        ({"forecast": FORECAST[1:]}, "must match"),
        ({"y": np.r_[Y[1:], np.inf]}, r"y\[499\] is infinite"),
        ({"y": ["high"] * 500}, "numbers only"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, message):
    with pytest.raises(tb.InputError, match=message):
        tb.intervals(**{"y": Y, "forecast": FORECAST} | options)


def test_masked_outcomes_are_missing():
    coded = np.where(np.arange(500) % 9, Y, -999)
    masked, missing = np.ma.masked_equal(coded, -999), np.where(coded == -999, np.nan, Y)
    np.testing.assert_array_equal(tb.intervals(masked, FORECAST), tb.intervals(missing, FORECAST))
