"""Auto on tables: many short series, many horizons, history, pools, own quantiles, covariates and counts."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import trueband as tb
from trueband.methods.builtin.auto import Auto
from trueband.metrics import covered, interval_score

BAND = ["model-lo-90", "model-hi-90"]


def long_frame(**columns):
    """From arrays of shape (series, steps)."""
    series, steps = next(iter(columns.values())).shape
    keys = {"unique_id": np.repeat(range(series), steps), "ds": np.tile(range(steps), series)}
    return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})


def walks(series=60, steps=70, horizon=6, windows=4, seed=0):
    """Random walks of many sizes, and a backtest of last-value forecasts."""
    rng = np.random.default_rng(seed)
    y = (100 + rng.normal(size=(series, steps)).cumsum(axis=1)) * 10 ** rng.uniform(-2, 4, (series, 1))
    history = long_frame(y=y)
    parts = [
        history[history.ds.between(cutoff + 1, cutoff + horizon)].assign(
            cutoff=cutoff, model=np.repeat(y[:, cutoff], horizon)
        )
        for cutoff in range(steps - 1 - horizon * windows, steps - 1, horizon)
    ]
    return pd.concat(parts, ignore_index=True), history


def coverage(bands):
    return covered(bands.y, *bands[BAND].to_numpy().T).mean()


def score(bands):
    return np.mean(interval_score(bands.y, *bands[BAND].to_numpy().T, 0.1))


def width(bands):
    return bands[BAND[1]] - bands[BAND[0]]


def test_history_alone_gives_honest_bands_that_grow_with_the_horizon():
    frame, history = walks(series=400, windows=1)
    bands = tb.calibrate(frame, history=history)
    by_horizon = (width(bands) / bands.model).groupby(bands.ds - bands.cutoff).median()
    assert coverage(bands) == pytest.approx(0.9, abs=0.04)
    assert by_horizon[4] / by_horizon[1] == pytest.approx(2, rel=0.2)


def test_a_backtest_alone_gives_bounded_bands_from_its_second_window_on():
    bands = tb.calibrate(walks(series=200)[0])
    later = bands[bands.cutoff > bands.cutoff.min()]
    assert np.isinf(width(bands.drop(later.index))).all() and np.isfinite(width(later)).all()
    assert coverage(later) == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cumulative", [False, True])
def test_later_outcomes_history_and_covariates_of_any_series_move_no_earlier_bound(seed, cumulative):
    rng, (frame, history) = np.random.default_rng(seed), walks(8, 90, 3 + seed, 12, seed)
    frame = pd.concat([frame, frame.assign(cutoff=frame.cutoff - 1)]).sample(frac=0.9, random_state=seed)
    frame = frame.assign(price=rng.normal(size=len(frame)), kind=rng.choice(["a", "b", None], len(frame)))
    turn, options = int(rng.choice(frame.cutoff[frame.cutoff < 80])), {"covariates": ["price", "kind"]}
    later, earlier = frame.cutoff > turn, frame.cutoff <= turn
    changed = frame.assign(
        y=frame.y.mask(frame.ds > turn, 3 * frame.y),
        model=frame.model.mask(later, 0.0),
        price=frame.price.mask(later, 50.0),
        kind=frame.kind.mask(later, "c"),
    )
    other_history = history.assign(y=history.y.mask(history.ds > turn, -1.5))
    before, after = (
        tb.calibrate(rows, history=past, cumulative=cumulative, **options)[BAND]
        for rows, past in ((frame, history), (changed, other_history))
    )
    assert_array_equal(before[earlier], after[earlier])
    assert not before[later].equals(after[later])


def test_the_pool_corrects_a_fault_that_no_one_series_has_shown_yet():
    rng, (frame, history) = np.random.default_rng(1), walks(series=300)
    history = history.assign(promo=rng.random(len(history)) < 0.3)
    history["y"] = 20 + rng.normal(size=len(history)) + 3 * history.promo
    frame = frame.drop(columns="y").merge(history).assign(model=20.9)
    pooled, alone = (
        tb.calibrate(frame, history=history, covariates="promo", pool=pool).query("cutoff == cutoff.max()")
        for pool in (True, False)
    )
    assert score(pooled) < 0.9 * score(alone)


def test_pools_by_a_column_are_kept_apart():
    frame, history = walks()
    frame["group"] = frame.unique_id % 2
    odd = frame[frame.group == 1]
    bands = tb.calibrate(frame, history=history, pool="group")
    assert_array_equal(
        bands.loc[odd.index, BAND], tb.calibrate(odd.drop(columns="group"), history=history)[BAND]
    )


def test_one_huge_and_broken_series_barely_moves_the_others():
    frame, history = walks()
    broken = frame[frame.unique_id == 0].assign(
        unique_id=-1, model=-1e12, y=lambda rows: 1e15 * (rows.ds % 2)
    )
    before = tb.calibrate(frame, history=history)
    after = tb.calibrate(pd.concat([frame, broken]), history=history)[: len(frame)]
    assert ((after[BAND] - before[BAND]).abs().max(axis=1) / width(before)).max() < 0.1


def test_a_new_product_gets_a_finite_band_at_its_first_forecast():
    frame, history = walks(windows=1)
    new = frame[frame.unique_id == 0].assign(unique_id=-1)
    bands = tb.calibrate(pd.concat([frame, new]), history=history).query("unique_id == -1")
    assert np.isfinite(width(bands)).all() and (bands[BAND[0]] < bands.model).all()


def test_a_second_run_on_its_own_output_stays_honest_and_as_good():
    frame, history = walks(series=300)
    first = tb.calibrate(frame, history=history)
    second = tb.calibrate(first, history=history)
    relative = [
        each.assign(**{key: each[key] / each.model for key in ("y", *BAND)}) for each in (first, second)
    ]
    assert not first[BAND].equals(second[BAND])
    assert score(relative[1]) == pytest.approx(score(relative[0]), rel=0.02)
    assert coverage(second) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("told", ["own quantiles", "a number", "a text"])
def test_what_was_known_of_the_noise_narrows_the_bands(told):
    rng = np.random.default_rng(0)
    stormy = rng.random((4, 700)) < 0.3
    sd = np.where(stormy, 5.0, 1.0)
    frame = long_frame(y=sd * rng.normal(size=sd.shape), model=0 * sd)
    known = np.where(rng.random(sd.size) < 0.03, np.nan, sd.ravel())
    extra = {
        "own quantiles": {"model-lo-50": -0.4 * known, "model-hi-50": 0.4 * known},
        "a number": {"wind": known},
        "a text": {"wind": pd.Series(known).map({1.0: "calm", 5.0: "storm"})},
    }[told]
    informed = tb.calibrate(frame.assign(**extra), covariates=list(extra.keys() & {"wind"}))
    assert score(informed.query("ds > 200")) < 0.8 * score(tb.calibrate(frame).query("ds > 200"))


@pytest.mark.parametrize(("steps", "slack"), [(60, 0.4), (300, 0.15)])  # A short walk may hide a trend.
def test_rows_beyond_the_last_outcome_get_their_real_horizon(steps, slack):
    y = 100 + np.random.default_rng(0).normal(size=(300, steps + 28)).cumsum(axis=1)
    model = y[:, np.clip(np.arange(steps + 28) - 1, 0, steps - 1)]
    frame = long_frame(y=y, model=model)
    future = tb.calibrate(frame.assign(y=frame.y.mask(frame.ds >= steps))).assign(y=frame.y)[
        frame.ds >= steps
    ]
    assert coverage(future) > 0.86
    assert width(future[future.ds == steps + 15]).median() == pytest.approx(3.3 * 4, rel=slack)
    lower, upper = tb.intervals(np.where(np.arange(steps + 28) < steps, y, np.nan), model)
    assert np.median((upper - lower)[:, -1]) == pytest.approx(3.3, rel=0.2)  # Arrays keep `ahead`.


def test_counts_get_whole_ends_that_are_not_negative_until_one_is_not_a_count():
    y = np.random.default_rng(0).poisson(1.5, 120).astype(float)
    y[60], y[90] = 0.5, -1.0
    bounds = np.array(tb.intervals(y, np.full(120, 0.3), alpha=0.02))
    assert (bounds[:, 10:61] % 1 == 0).all() and (bounds[1, 61:] % 1 != 0).all()
    assert bounds[0, 10:91].min() == 0 > bounds[0, 91:].min()


def test_rare_counts_are_covered_at_99_percent_by_bounded_bands():
    y = np.random.default_rng(0).poisson(0.05, (20, 3000))
    lower, upper = tb.intervals(y, np.full(y.shape, 0.05), alpha=0.01)
    assert np.isfinite(upper - lower)[:, 2:].all() and covered(y, lower, upper)[:, 2:].mean() >= 0.985


def test_the_bound_on_misses_holds_at_each_horizon_against_outcomes_that_run_away():
    y = 1.5 ** np.arange(406.0) * np.random.default_rng(0).uniform(1, 9, 406)
    rows = [(at + h, at, y[at + h], 0.0) for at in range(400) for h in range(1, 7)]
    bands = tb.calibrate(pd.DataFrame(rows, columns=["ds", "cutoff", "y", "model"]))
    misses = (bands.y > bands[BAND[1]]).groupby(bands.ds - bands.cutoff).sum()
    assert misses.max() > 0.05 * 400
    assert all(count <= Auto.miss_bound(0.05, 400, horizon) for horizon, count in misses.items())


def test_a_level_does_not_depend_on_which_others_are_asked_for():
    frame, history = walks()
    assert_array_equal(*(tb.calibrate(frame, level, history=history)[BAND] for level in (90, [20, 90, 99])))


@pytest.mark.parametrize(
    ("tool", "options", "target"),
    [
        ("panels", [], 0.80),
        ("panels", ["--no-history"], 0.85),
        ("panels", ["--cumulative"], 0.745),
        ("dayahead", [], 0.86),
        ("dayahead", ["--point"], 0.89),
    ],
)
def test_it_keeps_its_lead_on_real_tables(shared, tool, options, target):
    command = [sys.executable, shared / f"tools/score_{tool}.py", *options]
    summary = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
    assert float(summary.split()[1].rstrip(",")) <= target
