"""The inputs of the prior for one forecast, as features without units. `summarize` must have run first.

Many features compare the forecast with cheap forecasts, such as the last value or the value a season ago. All
are measured in the row's unit, which is a rough estimate of how large its error will be.
"""

import math
from typing import NamedTuple

import numpy as np

from trueband.compiled import Record, part, subroutine, vector_part
from trueband.methods.builtin.auto.history import (
    BANDS,
    SHARED_PLAIN,
    SHARED_SIGNED,
    SHARED_SIZES,
    work_arrays,
)
from trueband.methods.builtin.auto.smoothing import clip
from trueband.methods.builtin.auto.summary import put_scaled
from trueband.methods.builtin.auto.window import (
    DAMPING,
    FASTEST,
    MEDIUM,
    SLOW,
    TRENDED,
    misses,
    repeated,
    season_gain,
)

# The first features are signed distances, in units, from the forecast to cheap forecasts.
TO_SMOOTHED, TO_THETA, TO_LAST, TO_SAME_PHASE, TO_PHASE_MEAN, TO_WEEK, TO_SLOW_MEAN, TO_UNBIASED = range(8)
MAIN_DISTANCES = 8
DISTANCES = 19

# The rest are the network's inputs, in three blocks: signed ratios, sizes (ratios that are never negative)
# and plain numbers. These constants are where each block starts. `summarize` computes the SHARED features of
# each block, which all rows of a cutoff have in common. After any change to a feature, the network must be
# trained again.
SIGNED = DISTANCES
OFFSETS = SIGNED + DISTANCES  # The cheap forecasts again, now measured from the smoothed forecast.
SIZES = OFFSETS + DISTANCES + SHARED_SIGNED + 9
PLAIN = SIZES + SHARED_SIZES + 24
FEATURES = PLAIN + SHARED_PLAIN + 9
PER_LENGTH = PLAIN + 1  # The feature that is 1 over the window's length.

FARTHEST = 30.0  # In units: how far any forecast may lie from the smoothed one.
# A series that is all zeros after this many outcomes is taken to be counts, with a scale of 1.
COUNTS_FROM = 10


class _Phase(NamedTuple):
    """The values at the target's phase in recent cycles, the newest first."""

    first: float
    second: float
    third: float
    mean: float
    change: float  # The mean size of the change from one cycle to the next.
    least: float
    most: float


@part
def _same_phase(history: Record, sums: np.ndarray, cycle: int, horizon: int, total: bool) -> _Phase:
    first = second = third = before = least = most = mean = repeated(sums, cycle, 0, horizon, total)
    weight, weights, distances = 1.0, 1.0, 0.0
    for back in range(cycle, min(history.length - cycle + 1, 8 * cycle), cycle):
        value = repeated(sums, cycle, back, horizon, total)
        second, third = value if back == cycle else second, value if back <= 2 * cycle else third
        weight *= 0.8
        weights += weight
        mean += weight * value
        distances += weight * abs(value - before)
        before, least, most = value, min(least, value), max(most, value)
    return _Phase(first, second, third, mean / weights, distances / max(weights - 1, 0.8), least, most)


class _Backtest(NamedTuple):
    """Weighted means of the series' backtest errors.

    All but the `overall` ones give most weight to horizons near the row's. `history.HISTORY` explains the
    rival and the halfway forecast.
    """

    bias: float
    latest: float
    overall_bias: float
    size: float
    overall_size: float
    rival_size: float
    halfway_size: float
    evidence: float
    windows: float  # Roughly the number of backtest windows, times the number of horizon bands they span.
    horizon_ratio: float  # The mean horizon of those errors, divided by the row's.


@part
def _backtest(history: Record, scale: float, horizon: int, total: bool) -> _Backtest:
    """Summarize the backtest errors for a row at this horizon.

    The error of a running total is divided by its number of steps, and is not compared with the rival.
    """
    near = weights = mean = size = latest = rival = halfway = distance = overall = bias = count = 0.0
    for band in range(BANDS):
        if history.error_counts[band]:
            theirs = history.error_horizons[band]
            ratio = min(theirs, horizon) / max(theirs, horizon)
            evidence = math.sqrt(min(history.error_counts[band], 50.0 * (1 + band)))
            weight, per_step = evidence * ratio * ratio, 1 / theirs if total else 1.0
            near += weight
            weights += evidence
            count += history.error_counts[band] / (1 << max(band - 1, 0))
            distance += weight * theirs
            mean += weight * per_step * history.error_means[band]
            size += weight * per_step * history.error_sizes[band]
            latest += weight * per_step * history.error_latest[band]
            rival += weight * history.rival_sizes[band]
            halfway += weight * history.halfway_sizes[band]
            overall += evidence * per_step * history.error_sizes[band]
            bias += evidence * per_step * history.error_means[band]
    per_near = 1 / (near * scale) if near else 0.0
    per_all = 1 / (weights * scale) if near else 0.0
    per_rival = 0.0 if total else per_near
    return _Backtest(
        mean * per_near,
        latest * per_near,
        bias * per_all,
        size * per_near,
        overall * per_all,
        rival * per_rival,
        halfway * per_rival,
        near,
        min(count, 300.0),
        distance / (near * horizon) if near else 1.0,
    )


@part
def _past_misses(
    history: Record, sums: np.ndarray, adjusted_sums: np.ndarray, horizon: int, lag: int, total: bool
) -> tuple[float, tuple[float, ...], float]:
    """The mean size of the errors that simple forecasts have made `lag` steps ahead, within the window.

    Returns a blend of them, each one separately, and the last-value forecast's at a quarter of the lag.
    """
    count, season, width = history.length, history.season, lag if total else 1
    phase_lag = season * min((horizon + season - 1) // season, max(1, count // (2 * season)))
    phase_width = min(width, phase_lag)
    last = misses(adjusted_sums, lag, width, 1, 0.0)
    few = misses(adjusted_sums, lag, width, 4, 0.0)
    many = misses(adjusted_sums, lag, width, 16, 0.0)
    drift = misses(adjusted_sums, lag, width, 1, history.drift)
    phase = misses(sums, phase_lag, phase_width, phase_width, 0.0)
    phase_drift = misses(sums, phase_lag, phase_width, phase_width, history.drift)
    nearer = misses(adjusted_sums, max(1, lag // 4), max(1, width // 4), 1, 0.0)
    blend = 0.5 * (min(last, many) + few) + 0.1 * phase + 0.1 * history.bank.error
    if season > 1:
        blend = min(blend, math.sqrt(blend * (phase + history.recent_season_change)))
    # A season that is fitted to few cycles absorbs some noise, so the errors look too small.
    blend /= math.sqrt(max(1 - history.cycle / count, 0.25))
    return blend, (last, few, many, drift, phase, phase_drift), nearer


@vector_part
def _compress(signed: np.ndarray, sizes: np.ndarray) -> None:
    """In place, squeeze ratios into a small range. Roots vectorize, where logarithms would not."""
    one, four = np.float32(1), np.float32(4)
    for index in range(len(signed)):
        size = min(abs(signed[index]), np.float32(100))
        signed[index] = np.copysign(four * (np.sqrt(np.sqrt(one + size + size)) - one), signed[index])
    for index in range(len(sizes)):
        root = np.sqrt(np.sqrt(np.sqrt(min(sizes[index], np.float32(1000)) + np.float32(0.01))))
        sizes[index] = four * (root - one / root)


@subroutine
def describe(
    history: Record,
    memory: np.ndarray,
    period: int,
    step: int,
    forecast: float,
    total: bool,
    features: np.ndarray,
) -> float:
    """Fill `features` for a forecast of `step`, and return their unit: 0 if there is nothing to measure by.

    With `total`, the forecast is of the sum of the outcomes after the last recorded one, up to `step`.
    """
    steps = max(step - history.last_step, 1)
    per_step = 1 / steps if total else 1.0  # A total is described by its mean.
    scale = history.scale or (1.0 if history.count >= COUNTS_FROM else abs(forecast) * per_step)
    if not (scale and history.count):
        for index in range(FEATURES):
            features[index] = 0.0
        return 0.0
    count, season, cycle, bank = history.length, history.season, history.cycle, history.bank
    sums, adjusted_sums, effects = work_arrays(memory, period, count)
    # Without a period, gaps are left out of the window, so one entry may stand for several steps.
    horizon = max(1, int(steps / max(history.spacing, 1.0) + 0.5)) if period == 1 == season else steps
    given = (forecast * per_step - history.origin) / scale
    phase = _same_phase(history, sums, season, horizon, total)
    week = _same_phase(history, sums, history.week, horizon, total)
    backtest = _backtest(history, scale, steps, total)

    # The smoothed forecast, which the others are measured from.
    reach = (horizon + 1) / 2 if total else np.float64(horizon)  # How many steps of trend apply.
    level = bank.level + bank.trend * reach / (1 + (1 - DAMPING) * 0.7 * (reach - 1))
    effect = repeated(effects, cycle, 0, horizon, total)
    effect *= season_gain(level, history.season_level, history.season_floor)
    lowest = -np.inf if history.negative else history.zero
    smoothed = max(level + effect, lowest)

    # The unit. For horizons longer than the window can measure, it grows with the fourth root of the horizon.
    # That is halfway between white noise (no growth) and a random walk (the square root).
    lag = max(1, min(horizon, count // 2))
    usual_miss, past_misses, nearer_miss = _past_misses(history, sums, adjusted_sums, horizon, lag, total)
    unit = (usual_miss + 0.5 / (count + 1) + 0.02) * math.sqrt(math.sqrt(horizon / lag))
    unit = max(unit, abs(given - smoothed) / FARTHEST)
    per_unit = 1 / unit

    slow_effect = effect * season_gain(bank.levels[SLOW], level, history.season_floor)
    effect_before, effect_after = effect, repeated(effects, cycle, 0, horizon + 1, total)
    if horizon > 1 or not total:
        effect_before = repeated(effects, cycle, 0, horizon - 1 or cycle, total)
    last, cycles_ahead = np.float64(adjusted_sums[1]), (reach + season - 1) // season
    newest_cycle = np.float64(sums[season]) / season
    cycle_drift = newest_cycle - (sums[2 * season] - sums[season]) / season if count >= 2 * season else 0.0
    cheap = (
        smoothed,
        bank.level + 0.5 * history.drift * reach + effect,
        last + effect,
        phase.first,
        phase.mean,
        week.mean,
        bank.levels[SLOW] + slow_effect,
        given + backtest.bias,
        last + history.drift * reach + effect,
        phase.first + history.season_drift * cycles_ahead,
        history.mean + slow_effect,
        bank.levels[TRENDED] + bank.trends[TRENDED] * reach / (1 + 0.03 * reach) + effect,
        np.float64(sums[1]),
        week.first + history.week_drift,
        history.robust_level + slow_effect,
        bank.levels[MEDIUM] + (effect_before + effect + effect_after) / 3,
        phase.first + cycle_drift * cycles_ahead,
        bank.levels[FASTEST] + bank.trends[FASTEST] * reach / (1 + 0.15 * (reach - 1)) + effect,
        smoothed + clip(history.zero - smoothed, 5 * unit),
    )
    for index in range(DISTANCES):
        offset = clip((max(cheap[index], lowest) - smoothed) * per_unit, FARTHEST)
        features[index] = features[SIGNED + index] = offset + (smoothed - given) * per_unit
        features[OFFSETS + index] = offset
    features[OFFSETS + TO_SMOOTHED] = effect * per_unit  # This offset is always 0, so the slot is reused.

    for index in range(SHARED_SIGNED):
        features[OFFSETS + DISTANCES + index] = history.signed[index] * per_unit
    signed = (
        phase.second - smoothed,
        phase.third - smoothed,
        phase.least - smoothed,
        phase.most - smoothed,
        week.first - smoothed,
        backtest.bias,
        backtest.latest,
        backtest.overall_bias,
        given - bank.level,
    )
    put_scaled(features, OFFSETS + DISTANCES + SHARED_SIGNED, signed, per_unit)

    for index in range(SHARED_SIZES):
        features[SIZES + index] = history.sizes[index] * per_unit
    sizes = (
        abs(effect_after - effect_before),
        abs(phase.first - smoothed),
        abs(given - phase.first),
        abs(given - week.mean),
        nearer_miss,
        phase.change,
        week.change,
        phase.most - phase.least,
        abs(given - smoothed),
        abs(given - phase.mean),
        abs(given - history.zero),
        abs(smoothed - history.zero),
        abs(bank.level - history.zero),
        0.0 if history.fractional else per_step / scale,  # The step between whole numbers.
        backtest.size if backtest.evidence else unit,
        backtest.overall_size if backtest.evidence else unit,
        backtest.rival_size if backtest.rival_size else unit,
        backtest.halfway_size if backtest.rival_size else unit,
    )
    put_scaled(features, SIZES + SHARED_SIZES, past_misses + sizes, per_unit)
    _compress(features[SIGNED:SIZES], features[SIZES:PLAIN])

    for index in range(SHARED_PLAIN):
        features[PLAIN + index] = history.plain[index]
    plain = (
        math.log(horizon),
        1 / horizon,
        math.log(horizon / lag),
        1.0 if total else 0.0,
        min(horizon / season, 2.0),
        backtest.evidence / (backtest.evidence + 3),
        math.log1p(backtest.windows),
        math.log(backtest.horizon_ratio),
        abs(backtest.bias) / (backtest.size + 1e-9),
    )
    put_scaled(features, PLAIN + SHARED_PLAIN, plain, 1.0)
    return unit * scale / per_step
