"""Summarizing a series' stored outcomes for the prior.

This is done once for all the rows that are issued before the series' next outcome.
"""

import math

import numpy as np

from trueband.compiled import Record, part, subroutine, vector_part
from trueband.methods.builtin.auto.history import SHARED_SIGNED, stored_outcome, week_of, work_arrays
from trueband.methods.builtin.auto.smoothing import clip
from trueband.methods.builtin.auto.window import (
    SMOOTHERS,
    accumulate,
    change_shape,
    changes,
    detect_season,
    moments,
    remove_season,
    robust_level,
    run_smoothers,
)

NEWEST = 6  # This many of the newest values are features as they are.
BLOCKS = 5  # Stretches of the window whose means are features, each twice as long as the one before.
# In units of the typical change: a jump of SPIKE may be a spike, and one of BREAK a new regime.
SPIKE, BREAK = 12.0, 150.0


@vector_part
def _mean_change(ring: np.ndarray, limit: float) -> float:
    """The mean size of the changes that are above 0 and at most `limit`.

    The ring is read in storage order, so one of the changes may be that between its newest and oldest values.
    """
    later, total, count = ring[1:], 0.0, 0.0
    for slot in range(len(later)):
        size = abs(later[slot] - ring[slot])
        counted = 1.0 if (size > 0) & (size <= limit) else 0.0
        total += counted * size
        count += counted
    return total / max(count, 1.0)


@part
def _choose_scale(history: Record, memory: np.ndarray, period: int) -> None:
    """Set the window's `origin`, and its `scale`: the typical size of a change, ignoring zeros and spikes."""
    scale = np.inf
    for _ in range(3 if history.stored > 4 else 1):
        scale = _mean_change(memory[: history.stored], min(0.4 * history.stored, 5.0) * scale)
    # Changes that have grown for good must not be ignored as spikes. A lone spike makes only two large
    # changes, up and down. So the third largest of the last eight sets a floor under the scale.
    largest = runner_up = next_largest = 0.0
    for age in range(min(history.stored - 1, 8)):
        size = abs(
            stored_outcome(history, memory, period, age) - stored_outcome(history, memory, period, age + 1)
        )
        next_largest = max(next_largest, min(size, runner_up))
        runner_up, largest = max(runner_up, min(size, largest)), max(largest, size)
    scale = max(scale, 0.4 * next_largest)
    last = stored_outcome(history, memory, period, 0)
    history.scale = scale or 0.1 * abs(last)  # Still 0 if every outcome is.
    history.origin = last
    if history.stored > 2:  # The median of the last three.
        second, third = stored_outcome(history, memory, period, 1), stored_outcome(history, memory, period, 2)
        history.origin = min(max(last, min(second, third)), max(second, third))
    history.zero = -history.origin / (history.scale or 1.0)


@subroutine
def _load_window(history: Record, memory: np.ndarray, period: int) -> float:
    """Fill the window with the rescaled outcomes since the last huge break, and clip lone spikes.

    Returns how much was clipped off the newest value.
    """
    count, per_scale = history.stored, 1 / (history.scale or 1.0)
    window = work_arrays(memory, period, count)[0]
    for age in range(count):
        window[age] = clip((stored_outcome(history, memory, period, age) - history.origin) * per_scale, 1e9)
    newest, history.length = window[0], count
    for age in range(count if count > 2 else 0):
        newer, older = window[age - 1 if age else 2], window[age + 1 if age + 1 < count else age - 2]
        if abs(window[age] - older) > SPIKE or abs(window[age] - newer) > SPIKE:
            # A peak that comes each cycle is no spike.
            phase = window[age + period] if age + period < count else window[max(age - period, 0)]
            phase = phase if 1 < period < count and abs(phase) < BREAK else newer
            low, high = min(newer, older, phase), max(newer, older, phase)
            # A value that is very far off is probably a fault, so it is clipped all the way.
            allowed = SPIKE if low - BREAK < window[age] < high + BREAK else 0.0
            window[age] = min(max(window[age], low - allowed), high + allowed)
            if age > 1 and abs(window[age] - newer) > BREAK:
                history.length = age
                break
    return np.float64(newest - window[0])


@part
def put_scaled(target: np.ndarray, start: int, values: tuple[float, ...], factor: float) -> None:
    for index in range(len(values)):
        target[start + index] = values[index] * factor


@subroutine
def _count_zeros(window: np.ndarray, zero: np.float32) -> tuple[float, float, float, float, float]:
    """Five features for intermittent series.

    They are the share of zeros, that share among the last 12 values, the log length of the newest run of
    zeros, the share of the window taken by the oldest run, and the share of values that repeat their
    neighbour.
    """
    count = len(window)
    zeros = recent = repeats = 0
    newest, oldest = count, -1
    for age in range(count):
        is_zero = abs(window[age] - zero) < 1e-4
        zeros += is_zero
        recent += is_zero & (age < 12)
        repeats += window[age] == window[max(age - 1, 0)]
        newest, oldest = min(newest, count if is_zero else age), max(oldest, -1 if is_zero else age)
    return (
        zeros / count,
        recent / min(count, 12),
        math.log1p(newest),
        (count - 1 - oldest) / count,
        (repeats - 1) / count,
    )


@part
def _adjust_for_season(
    history: Record, period: int, window: np.ndarray, adjusted: np.ndarray, effects: np.ndarray
) -> None:
    """Choose the season, or the week if that fits better, and write the window less it to `adjusted`."""
    count = len(window)
    season = detect_season(window, adjusted) if period == 1 else period if count > period else 1
    week = week_of(period) if count > week_of(period) > period else season
    history.season, history.week = season, week
    history.week_change = changes(window, week, 12.0 + week)[1]
    history.season_change = changes(window, season, 12.0 + 3 * week)[1]
    weekly = count >= 1.5 * week and history.week_change < 0.95 * history.season_change
    history.cycle = week if weekly else season
    history.season_floor = -1e6 if history.negative else max(history.zero - 0.5, -1e6)
    if season > 1:
        kept, level = remove_season(window, adjusted, effects[: history.cycle], history.season_floor)
        history.season_kept, history.season_level = kept, level
    else:
        history.season_kept = history.season_level = effects[0] = 0.0
        for age in range(count):
            adjusted[age] = window[age]


@part
def _measure(
    history: Record, period: int, window: np.ndarray, adjusted: np.ndarray, effects: np.ndarray, excess: float
) -> None:
    """Fill the levels and drifts that cheap forecasts need, and the features that all rows share."""
    count, season, week, bank = len(window), history.season, history.week, history.bank
    history.mean, deviation, skew = moments(adjusted)
    recent_mean, recent_deviation, recent_skew = moments(window[: max(12, 2 * season)])
    history.robust_level = robust_level(adjusted, bank.level, 0.2 * bank.error)
    stride = max(1, count // 4)
    history.drift = changes(adjusted, stride, np.float64(count))[0] / stride
    history.season_drift, history.recent_season_change = changes(window, season, 1.0 + 0.5 * season)
    history.week_drift, recent_week_change = changes(window, week, 0.5 * season)
    fast_drift, fast_change = changes(adjusted, 1, 3.0)
    usual_drift, usual_change = changes(adjusted, 1, 12.0)
    shape = change_shape(adjusted, history.drift)
    lowest = highest = window[0]
    for age in range(count):
        lowest, highest = min(lowest, window[age]), max(highest, window[age])

    for age in range(NEWEST):
        history.signed[age] = adjusted[min(age, count - 1)] - bank.level
    trends = (4 * history.drift, 4 * fast_drift, 4 * usual_drift, 4 * bank.trend, history.season_drift)
    levels = (excess, lowest - bank.level, highest - bank.level, recent_mean - bank.level)
    put_scaled(history.signed, NEWEST, trends + levels, 1.0)

    for index in range(SMOOTHERS):
        history.sizes[index] = bank.errors[index]
    sizes = (
        1.0,  # The scale itself.
        fast_change,
        usual_change,
        changes(window, 1, 12.0)[1],
        changes(window, 1, 100.0)[1],
        changes(adjusted, 2, 30.0)[1],
        changes(adjusted, 4, 30.0)[1],
        changes(adjusted, 12, 40.0)[1],
        history.recent_season_change,
        history.season_change,
        recent_week_change,
        history.week_change,
        deviation,
        recent_deviation,
        moments(adjusted[:NEWEST])[1],
        moments(effects)[1],
        abs(history.drift),
    )
    put_scaled(history.sizes, SMOOTHERS, sizes + shape[:4], 1.0)

    plain = (
        math.log(count),
        1 / count,
        math.log(period),
        math.log(season),
        history.cycle / count,
        1.0 if week > season else 0.0,
        1.0 if history.cycle > season else 0.0,
        history.season_kept,
        np.float64(history.negative),
        math.log(max(history.spacing, 1.0)),
        skew + recent_skew,
    )
    put_scaled(history.plain, 0, plain + shape[4:] + _count_zeros(window, np.float32(history.zero)), 1.0)


@subroutine
def summarize(history: Record, memory: np.ndarray, period: int) -> None:
    """Update the summary in `history`, and the work arrays in `memory`, from the outcomes so far."""
    if not history.count:
        return
    _choose_scale(history, memory, period)
    excess = _load_window(history, memory, period)
    count = history.length
    sums, adjusted_sums, effects = work_arrays(memory, period, count)
    window, adjusted = sums[:count], adjusted_sums[:count]
    _adjust_for_season(history, period, window, adjusted, effects)
    run_smoothers(history.bank, adjusted)
    _measure(history, period, window, adjusted, effects[: history.cycle], excess)
    accumulate(sums)
    accumulate(adjusted_sums)
    accumulate(effects[: history.cycle + 1])
    for block in range(BLOCKS):
        end = min(4 << block, count)
        mean = (adjusted_sums[end] - adjusted_sums[end // 2]) / (end - end // 2)
        history.signed[SHARED_SIGNED - BLOCKS + block] = mean - history.bank.level
