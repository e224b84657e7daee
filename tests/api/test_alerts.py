import numpy as np
import pytest
from scipy import integrate, stats

import trueband as tb
from trueband.api import alerts


def sound(series, steps, seed=0):
    """Outcomes around 100, with heavy tails and shocks that all series share."""
    rng = np.random.default_rng(seed)
    y = 100 + 2 * rng.standard_t(4, (steps, series)) + 2 * rng.normal(size=(steps, 1))
    return y, np.full(y.shape, 100.0)


def raised(y, forecast, half_width=6.0):
    """The step at which each alert first stands."""
    tests, first, series = alerts.tests_for(y.shape[1]), {}, np.arange(y.shape[1])
    lower, upper = forecast - half_width, forecast + half_width
    for step, row in enumerate(zip(y, forecast, lower, upper, strict=True)):
        alerts.observe(tests, alerts.Outcomes(series, 0.0 * series + step, 0.0 * series + 1, *row), 0.1)
        first = dict.fromkeys((alert[:2] for alert in alerts.standing(tests)), step) | first
    return first


def test_the_evidence_is_a_fair_bet_on_sound_values():
    def weighted(t):
        return np.exp(alerts._rise_evidence(t / np.sqrt(2))) * stats.t.pdf(t, 4)

    assert integrate.quad(weighted, -np.inf, 0)[0] + integrate.quad(weighted, 0, np.inf)[0] == pytest.approx(
        1
    )
    sound_misses = 0.15 / 1.05
    ratios = np.exp([alerts._miss_evidence(missed, 0.1) for missed in (1, 0)])
    assert ratios @ [sound_misses, 1 - sound_misses] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_a_year_of_sound_series_raises_nothing(seed):
    assert raised(*sound(200, 365, seed)) == {}


def test_a_holiday_raises_nothing():
    y, forecast = sound(50, 150)
    y[100] = 0
    assert raised(y, forecast) == {}


def test_halved_forecasts_are_found_in_two_outcomes_for_a_panel_and_four_for_a_series():
    y, forecast = sound(50, 110)
    forecast[100:, 7] /= 2
    assert raised(y[:104], forecast[:104]) == {("forecasts too low", 7): 103}
    forecast[100:] = 50
    assert raised(y[:102], forecast[:102]) == {("forecasts too low", None): 101}


def test_each_fault_raises_its_own_kind():
    y, forecast = sound(9, 140)
    half_width = np.full(y.shape, 6.0)
    forecast[100:, 0] += 30
    half_width[100:, :3] = 6, 30, 0.5
    y[100:, 3] = np.nan
    assert set(raised(y, forecast, half_width)) == {
        ("forecasts too high", 0),
        ("lost coverage", 0),
        ("wider bands", 1),
        ("lost coverage", 2),
        ("outcomes stopped", 3),
    }


def test_a_calibrator_keeps_its_bounds_and_resumes_its_alerts_until_they_end(tmp_path):
    y, forecast = (each[:, 0] for each in sound(1, 130))
    forecast[100:110] /= 2
    live, bounds, found = tb.Calibrator(method="P", watch=True), [], []
    for step in range(130):
        bounds.append(live.predict(forecast[step]))
        if step in (0, 102):
            live.save(tmp_path / "state.npz")
            live = tb.Calibrator.load(tmp_path / "state.npz")
        live.update(y[step])
        found.append([alert for alert in live.alerts if alert.kind == "forecasts too low"])
    np.testing.assert_array_equal(np.transpose(bounds), tb.intervals(y, forecast, method="P"))
    assert not any(found[:102]) and not found[-1]
    assert found[103] == found[109] == [("forecasts too low", 0, 100)]


@pytest.mark.parametrize("minsize", [0, 9])
def test_plain_numbers_leave_the_same_tests_as_a_panel_of_one(minsize):
    y, forecast = (each[:, 0].round().astype(int) for each in sound(1, 300))
    forecast[200:] //= 2
    single, panel = (tb.Calibrator(method="P", ahead=2, minsize=minsize, watch=True) for _ in range(2))
    for step in range(300):
        np.testing.assert_array_equal(
            single.predict(forecast[step]), np.ravel(panel.predict([forecast[step]]))
        )
        if step:
            single.update(None if step % 50 == 0 else y[step - 1])
            panel.update(None if step % 50 == 0 else [y[step - 1]])
    ours, expected = (live.__getstate__().arrays for live in (single, panel))
    assert expected["tests"]["count"].any()
    for name in ("tests", "watched"):
        np.testing.assert_array_equal(ours[name], expected[name])


def test_a_calibrator_that_does_not_watch_says_so():
    with pytest.raises(tb.InputError, match="watch=True"):
        _ = tb.Calibrator(method="P").alerts
