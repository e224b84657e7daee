"""Default steps suit the delay, and steps that are given stay as they were given."""

import numpy as np
import pandas as pd
import pytest

import trueband as tb
from trueband.methods.registry import find_method, registered_methods
from trueband.metrics import interval_score

NOISE = np.random.default_rng(0).normal(size=(4, 3000))
DAMPED = ["P", "PI", "PID", "Decaying", "SF-OGD", "SAOCP", "LQT", "ECI", "COP"]


def band(y, method, ahead, **settings):
    return np.array(tb.intervals(y, np.zeros_like(y), ahead=ahead, method=method, **settings))


def score(y, method, ahead, **settings):
    """An empty interval is scored as one of no width at the forecast."""
    ends = band(y, method, ahead, **settings)[..., 200:]
    return interval_score(y[..., 200:], *np.where(np.isnan(ends), 0, ends), 0.1).mean()


@pytest.mark.parametrize("method", [entry.name for entry in registered_methods() if entry.builtin])
@pytest.mark.parametrize("ahead", [12, 48])
def test_defaults_score_near_trail_on_noise(method, ahead):
    assert score(NOISE, method, ahead) < 1.25 * score(NOISE, "Trail", ahead)


@pytest.mark.parametrize("method", DAMPED)
def test_the_harness_tries_the_default_rate(method):
    assert None in find_method(method).lrs


@pytest.mark.parametrize("method", DAMPED)
def test_damping_acts_only_with_a_delay(method):
    y = NOISE[0, :500]
    np.testing.assert_array_equal(band(y, method, 1), band(y, method, 1, damping=0))
    assert not np.allclose(band(y, method, 2), band(y, method, 2, damping=0), equal_nan=True)


@pytest.mark.parametrize(
    ("method", "given"),
    [
        *((method, {"lr": 0.1}) for method in ("P", "PI", "PID", "Decaying", "LQT", "ECI", "COP")),
        ("P", {"proportional_lr": False}),
        ("Decaying", {"c": 1}),
        ("ECI", {"c": 1}),
        ("LQT", {"bias": 1}),
        ("SF-OGD", {"max_scale": 3}),
        ("SAOCP", {"max_scale": 3}),
    ],
)
def test_a_given_step_is_not_damped(method, given):
    y = NOISE[0, :500]
    np.testing.assert_array_equal(band(y, method, 12, **given), band(y, method, 12, damping=0, **given))


@pytest.mark.parametrize(
    ("method", "lr"), [("P", 0.1), ("PI", 0.1), ("ECI", 0.1), ("COP", 0.1), ("LQT", 0.05)]
)
def test_a_delay_adds_to_the_reciprocal_of_the_default_rate(method, lr):
    y = NOISE[0, :500]
    np.testing.assert_allclose(band(y, method, 12), band(y, method, 12, lr=1 / (1 / lr + 11)), atol=1e-9)


def test_pid_drops_a_theta_forecast_that_misleads():
    y = NOISE[0] + 5 * np.sin(np.arange(3000) * np.pi / 24)  # Half a cycle on, the sign has turned.
    assert score(y, "PID", 24) < 1.1 * score(y, "PI", 24)


def test_pid_keeps_a_theta_forecast_that_helps():
    y = NOISE[0] + 5 * np.sin(np.arange(3000) * np.pi / 12)
    assert score(y, "PID", 12, seasonal_period=24) < 0.6 * score(y, "PI", 12)


@pytest.mark.parametrize("method", DAMPED)
def test_a_horizon_from_cutoffs_is_damped_like_the_same_ahead(method):
    y, steps = NOISE[0, :400], np.arange(400)
    frame = pd.DataFrame({"ds": steps, "cutoff": steps - 12, "y": y, "forecast": 0.0})
    bounds = tb.calibrate(frame, level=90, method=method)[["forecast-lo-90", "forecast-hi-90"]]
    np.testing.assert_allclose(bounds.T, band(y, method, 12))
