"""The rival methods beside the published programs' outputs, and what their settings and sides must do."""

import numpy as np
import pandas as pd
import pytest

import trueband as tb
from trueband.methods.registry import find_method

RIVALS = ["DtACI", "AgACI", "SF-OGD", "SAOCP", "NexCP", "Decaying", "LQT", "ECI", "COP", "KT"]
ONLINE_CONFORMAL_ETA = np.sqrt(3 / 100 * (np.log(800) + 2) / (0.1**2 * 0.9**2 / 3))


@pytest.fixture(scope="module")
def golden(shared):
    return pd.read_csv(shared / "golden/rivals/synthetic.csv")


def thresholds(method, scores, **settings):
    return find_method(method).function(scores, 0.1, **settings)["q"]


def noise(steps):
    return np.random.default_rng(0).standard_t(5, steps)


@pytest.mark.parametrize(
    ("column", "method", "settings"),
    [
        ("sfogd", "SF-OGD", {"max_scale": 10}),
        ("sfogd_default", "SF-OGD", {"max_scale": 1}),
        ("decay_ogd", "Decaying", {"c": 1}),
        ("sqt_fixed", "LQT", {"lr_type": "fixed", "lr": 0.1, "p_order_qt": 0, "bias": 1}),
        ("sqt_decaying", "LQT", {"lr_type": "decaying", "lr": 1, "p_order_qt": 0, "bias": 1}),
        ("sqt_proportional", "LQT", {"lr_type": "proportional", "lr": 0.1, "p_order_qt": 0, "bias": 1}),
        ("lqt2_fixed", "LQT", {"lr_type": "fixed", "lr": 0.01, "p_order_qt": 2, "bias": 1}),
        ("lqt2_decaying", "LQT", {"lr_type": "decaying", "lr": 0.1, "p_order_qt": 2, "bias": 1}),
        ("eci", "ECI", {"lr": 0.1, "c": 1}),
        ("eci_cutoff", "ECI", {"lr": 0.1, "c": 1, "cutoff": 1}),
        ("eci_integral", "ECI", {"lr": 0.1, "c": 1, "integral": True}),
    ],
)
def test_settings_with_units_give_the_published_program(golden, column, method, settings):
    ours = thresholds(method, golden["score"], **settings)
    np.testing.assert_allclose(ours, golden[column], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("column", "method", "settings"),
    [("faci", "DtACI", {"eta": ONLINE_CONFORMAL_ETA, "sigma": 0.005}), ("nexcp", "NexCP", {"rho": 0.975})],
)
def test_quantiles_equal_the_published_program_once_ten_scores_can_bound_one(
    golden, column, method, settings
):
    ours = thresholds(method, golden["score"], **settings)
    assert np.isposinf(ours[:10]).all()
    np.testing.assert_allclose(ours[10:], golden[column][10:], rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("column", "method", "settings"),
    [("saocp", "SAOCP", {"max_scale": 10, "lifetime": 8}), ("cop", "COP", {"lr": 0.1, "scale": 0.5})],
)
def test_saocp_and_cop_have_the_published_coverage_and_width(golden, column, method, settings):
    ours = thresholds(method, golden["score"], **settings)[10:]
    scores, theirs = golden["score"][10:], golden[column][10:]
    assert np.mean(scores <= ours) == pytest.approx(np.mean(scores <= theirs), abs=0.02)
    assert ours.mean() == pytest.approx(theirs.mean(), rel=0.03)


@pytest.mark.parametrize("method", RIVALS)
@pytest.mark.parametrize("ahead", [1, 4])
def test_two_sides_at_once_equal_two_one_sided_runs(method, ahead):
    y = noise(1500).round(1) + 1
    y[::17] = np.nan
    lower, upper = tb.intervals(y, np.zeros(1500), 0.2, ahead, method)
    below, above = -thresholds(method, -y, ahead=ahead), thresholds(method, y, ahead=ahead)
    empty = below > above
    np.testing.assert_array_equal([lower, upper], np.where(empty, np.nan, [below, above]))


OPTIONS = {
    "DtACI": {"lr": 0.002, "window_length": 50, "eta": 20, "sigma": 0.1, "clip_levels": False},
    "AgACI": {"lr": 0.002, "window_length": 50},
    "SF-OGD": {"max_scale": 3, "T_burnin": 20},
    "SAOCP": {"max_scale": 3, "T_burnin": 20, "lifetime": 3},
    "NexCP": {"rho": 0.9, "weight_at_infinity": True},
    "Decaying": {"lr": 0.3, "c": 1, "decay": 0.8, "T_burnin": 20},
    "LQT": {"lr": 0.3, "lr_type": "proportional", "p_order_qt": 8, "bias": 1, "T_burnin": 20},
    "ECI": {"lr": 0.3, "c": 1, "cutoff": 0.5, "integral": True, "accumulate": True, "T_burnin": 20},
    "COP": {"lr": 0.3, "scale": 2, "T_burnin": 20},
    "KT": {"wealth": 1, "T_burnin": 20},
}


@pytest.mark.parametrize("method", RIVALS)
def test_each_setting_changes_the_result(method):
    shared_by_all = set(find_method("Trail").kernel.setting_names())
    shared_by_all.add("damping")  # It needs a delay, and has tests of its own.
    assert set(find_method(method).kernel.setting_names()) - shared_by_all <= OPTIONS[method].keys()
    scores = noise(500)
    for key, value in OPTIONS[method].items():
        assert not np.allclose(thresholds(method, scores, **{key: value}), thresholds(method, scores)), key


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("LQT", {"lr_type": "linear"}, "lr_type.*fixed, decaying, proportional"),
        ("LQT", {"p_order_qt": 9}, "p_order_qt"),
        ("NexCP", {"rho": 1.5}, "rho"),
        ("SF-OGD", {"max_scale": 0}, "max_scale"),
        ("SAOCP", {"lifetime": 0}, "lifetime"),
        ("KT", {"wealth": -1}, "wealth"),
    ],
)
def test_a_bad_setting_is_refused_by_name(method, settings, message):
    with pytest.raises(tb.InputError, match=message):
        thresholds(method, noise(5), **settings)


@pytest.mark.parametrize("method", ["DtACI", "AgACI", "NexCP"])
def test_five_scores_give_no_finite_quantile(method):
    assert np.isposinf(thresholds(method, noise(6))).all()


@pytest.mark.parametrize("method", RIVALS)
def test_coverage_stays_near_its_target_with_a_delay(method):
    y = np.convolve(noise(8003), np.ones(4), "valid")
    lower, upper = tb.intervals(y, np.zeros(8000), ahead=4, method=method)
    assert np.mean(((lower <= y) & (y <= upper))[500:]) == pytest.approx(0.9, abs=0.03)


def test_decaying_keeps_its_bound_on_square_waves():
    scores = np.where(np.arange(3000) % 400 < 200, 1.0, 0.0)
    q = thresholds("Decaying", scores, c=1)
    assert abs(np.mean(scores > q) - 0.1) <= (1 + 1) / (3000 * 3000**-0.6)


def test_eci_is_finite_where_its_sigmoid_would_overflow():
    assert np.isfinite(thresholds("ECI", np.r_[noise(50), -1e6, 1e6, noise(50)], c=1)).all()
