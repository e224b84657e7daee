"""What the prior knows of a series: its recent outcomes, its backtest errors, and a row's features.

`record_error` and `record_outcome` only store. `summarize` measures the stored outcomes, and must run after
the last of them and before `describe`, which turns one forecast into unit-free features.

`memory` holds a ring of outcomes, then three float32 arrays that `summarize` fills: the running sums of the
window, of the window without its season, and of the season's effects.
"""

import math
from typing import NamedTuple

import numpy as np

from trueband.compiled import Record, fields, part, subroutine, vector_part
from trueband.methods.builtin.auto.smoothing import clip, smooth
from trueband.methods.builtin.auto.window import (
    DAMPING,
    FASTEST,
    LONGEST_DETECTED,
    MEDIUM,
    SLOW,
    SMOOTHER_BANK,
    SMOOTHERS,
    TRENDED,
    accumulate,
    change_shape,
    changes,
    detect_season,
    misses,
    moments,
    remove_season,
    repeated,
    robust_level,
    run_smoothers,
    season_gain,
)

# The first features are signed distances, in units, from the forecast to cheap forecasts.
TO_SMOOTHED, TO_THETA, TO_LAST, TO_SAME_PHASE, TO_PHASE_MEAN, TO_WEEK, TO_SLOW_MEAN, TO_UNBIASED = range(8)
MAIN_DISTANCES = 8
DISTANCES = 19

# The rest are the network's inputs: signed ratios, sizes and plain numbers. `summarize` works out the shared
# ones of each kind. Any change to a feature needs new weights.
SHARED_SIGNED, SHARED_SIZES, SHARED_PLAIN = 20, 29, 18
SIGNED = DISTANCES
OFFSETS = SIGNED + DISTANCES  # The cheap forecasts again, from the smoothed one.
SIZES = OFFSETS + DISTANCES + SHARED_SIGNED + 9
PLAIN = SIZES + SHARED_SIZES + 24
FEATURES = PLAIN + SHARED_PLAIN + 9
PER_LENGTH = PLAIN + 1  # The feature that is 1 over the window's length.

NEWEST = 6  # Values that are features themselves.
BLOCKS = 5  # Stretches of the window whose means are features, each twice as long as the one before.
FARTHEST = 30.0  # In units: how far any forecast may lie from the smoothed one.
SPIKE, BREAK = 12.0, 150.0  # In typical changes.
ERROR_LIMIT = 15.0  # In the sizes of earlier errors.
COUNTS_FROM = 10  # This many zeros are taken for counts.
BANDS = 10  # Backtest errors are kept by horizon: 1, 2, 3 to 4, 5 to 8, and so on.

HISTORY = fields(
    count=int,
    last_step=int,
    head=int,  # Where the ring's next entry goes.
    stored=int,
    negative=int,  # Whether any outcome was.
    fractional=int,
    spacing=float,  # The recent mean number of steps between outcomes.
    jump=float,  # The recent mean size of the changes that were not 0.
    jumps=int,
    # Recent means of backtest errors, for each band of horizons. The rival is the seasonal naive forecast.
    error_counts=(float, BANDS),
    error_horizons=(float, BANDS),
    error_means=(float, BANDS),
    error_sizes=(float, BANDS),
    error_latest=(float, BANDS),
    rival_sizes=(float, BANDS),
    halfway_sizes=(float, BANDS),  # Of the forecast halfway to the rival.
    # The summary. Values in the window are outcomes less `origin`, over `scale`.
    length=int,  # The window's.
    season=int,
    week=int,
    cycle=int,  # Whichever of the two was taken out of the window.
    origin=float,
    scale=float,
    zero=float,  # Where an outcome of 0 would lie.
    season_floor=float,
    season_level=float,
    mean=float,
    robust_level=float,
    drift=float,
    season_drift=float,
    season_change=float,
    recent_season_change=float,
    season_kept=float,
    week_drift=float,
    week_change=float,
    bank=SMOOTHER_BANK,
    signed=(np.float32, SHARED_SIGNED),
    sizes=(np.float32, SHARED_SIZES),
    plain=(np.float32, SHARED_PLAIN),
)


@part
def _capacity(period: int) -> int:
    """Four weeks of hours or half-hours, and eight cycles of longer periods."""
    return max(300, min(28 * period, 1344), 8 * period)


@part
def _week(period: int) -> int:
    """A week's steps if the period looks like a day's, or else the period."""
    return 7 * period if period in (24, 48, 96, 144, 288) else period


@part
def history_size(period: int) -> int:
    """The floats of `memory` that go with one HISTORY record."""
    return 2 * _capacity(period) + max(_week(period), LONGEST_DETECTED) // 2 + 2


@part
def _arrays(memory: np.ndarray, period: int, length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    capacity = _capacity(period)
    work = memory[capacity:].view(np.float32)
    return work[: length + 1], work[capacity + 1 : capacity + length + 2], work[2 * capacity + 2 :]


@part
def _stored(history: Record, memory: np.ndarray, period: int, age: int) -> float:
    slot = history.head - 1 - age
    return memory[np.uintp(slot + _capacity(period) if slot < 0 else slot)]


@part
def _store(history: Record, memory: np.ndarray, period: int, y: float) -> None:
    memory[history.head] = y
    history.head = history.head + 1 if history.head + 1 < _capacity(period) else 0
    history.stored = min(history.stored + 1, _capacity(period))


@subroutine
def _fill_gap(history: Record, memory: np.ndarray, period: int, missing: int, y: float) -> None:
    """Whole missing cycles are left out. The other steps change as they did a cycle earlier."""
    for _ in range(missing % period):
        value = last = _stored(history, memory, period, 0)
        if history.stored > period:
            earlier = _stored(history, memory, period, period - 1)
            value += earlier - _stored(history, memory, period, period)
            value = min(max(value, min(last, earlier, y)), max(last, earlier, y))
        _store(history, memory, period, value)


@part
def record_outcome(history: Record, memory: np.ndarray, period: int, step: int, y: float) -> None:
    """Take a finite outcome. Steps rise, and may skip."""
    if history.count:
        gap, change = step - history.last_step, abs(y - _stored(history, memory, period, 0))
        history.spacing = smooth(history.spacing, min(gap, 8), 0.03, history.count)
        if change:
            history.jumps += 1
            change = min(change, ERROR_LIMIT * history.jump) if history.jumps > 1 else change
            history.jump = smooth(history.jump, change, 0.1, history.jumps)
        if gap > 1:
            _fill_gap(history, memory, period, gap - 1, y)
    _store(history, memory, period, y)
    history.count += 1
    history.last_step = step
    history.negative |= y < 0
    history.fractional |= y != np.floor(y)


@part
def _band(horizon: int) -> int:
    band = 0
    while band < BANDS - 1 and horizon > 1 << band:
        band += 1
    return band


@part
def record_error(
    history: Record, memory: np.ndarray, period: int, horizon: int, forecast: float, y: float
) -> None:
    """Take a backtest row whose outcome has come due, before that outcome is recorded."""
    band = _band(horizon)
    age = (horizon + period - 1) // period * period - 1
    age = age if age < history.stored else min(horizon, history.stored) - 1
    error, rival = y - forecast, y - _stored(history, memory, period, age) if history.stored else 0.0
    usual = max(history.jump, history.error_sizes[band], history.error_sizes[max(band - 1, 0)])
    if usual and (history.error_counts[band] or history.jumps > 3):
        error, rival = clip(error, ERROR_LIMIT * usual), clip(rival, ERROR_LIMIT * usual)
    history.error_counts[band] += 1
    rate = max(1 / history.error_counts[band], 0.04 / (1 + band))
    history.error_horizons[band] += rate * (horizon - history.error_horizons[band])
    history.error_means[band] += rate * (error - history.error_means[band])
    history.error_sizes[band] += rate * (abs(error) - history.error_sizes[band])
    history.error_latest[band] += max(rate, 0.6 / (1 + band)) * (error - history.error_latest[band])
    history.rival_sizes[band] += rate * (abs(rival) - history.rival_sizes[band])
    history.halfway_sizes[band] += rate * (abs(error + rival) / 2 - history.halfway_sizes[band])


@vector_part
def _mean_change(ring: np.ndarray, limit: float) -> float:
    """The mean size of the changes that are above 0 and at most `limit`. One change spans the ring's seam."""
    later, total, count = ring[1:], 0.0, 0.0
    for slot in range(len(later)):
        size = abs(later[slot] - ring[slot])
        counted = 1.0 if (size > 0) & (size <= limit) else 0.0
        total += counted * size
        count += counted
    return total / max(count, 1.0)


@part
def _choose_scale(history: Record, memory: np.ndarray, period: int) -> None:
    """The typical change that is not 0, which a few spikes do not move."""
    scale = np.inf
    for _ in range(3 if history.stored > 4 else 1):
        scale = _mean_change(memory[: history.stored], min(0.4 * history.stored, 5.0) * scale)
    # After changes have grown for good, they are no spikes. A spike makes the two largest of the last few.
    largest = runner_up = next_largest = 0.0
    for age in range(min(history.stored - 1, 8)):
        size = abs(_stored(history, memory, period, age) - _stored(history, memory, period, age + 1))
        next_largest = max(next_largest, min(size, runner_up))
        runner_up, largest = max(runner_up, min(size, largest)), max(largest, size)
    scale = max(scale, 0.4 * next_largest)
    last = _stored(history, memory, period, 0)
    history.scale = scale or 0.1 * abs(last)  # Still 0 if every outcome is.
    history.origin = last
    if history.stored > 2:  # The median of the last three.
        second, third = _stored(history, memory, period, 1), _stored(history, memory, period, 2)
        history.origin = min(max(last, min(second, third)), max(second, third))
    history.zero = -history.origin / (history.scale or 1.0)


@subroutine
def _load_window(history: Record, memory: np.ndarray, period: int) -> float:
    """Copy the outcomes since the last huge break, and cut lone spikes. Returns the newest one's excess."""
    count, per_scale = history.stored, 1 / (history.scale or 1.0)
    window = _arrays(memory, period, count)[0]
    for age in range(count):
        window[age] = clip((_stored(history, memory, period, age) - history.origin) * per_scale, 1e9)
    newest, history.length = window[0], count
    for age in range(count if count > 2 else 0):
        newer, older = window[age - 1 if age else 2], window[age + 1 if age + 1 < count else age - 2]
        if abs(window[age] - older) > SPIKE or abs(window[age] - newer) > SPIKE:
            # A peak that comes each cycle is no spike.
            phase = window[age + period] if age + period < count else window[max(age - period, 0)]
            phase = phase if 1 < period < count and abs(phase) < BREAK else newer
            low, high = min(newer, older, phase), max(newer, older, phase)
            # A reading that is very far off is a fault, and tells nothing of the tails.
            allowed = SPIKE if low - BREAK < window[age] < high + BREAK else 0.0
            window[age] = min(max(window[age], low - allowed), high + allowed)
            if age > 1 and abs(window[age] - newer) > BREAK:
                history.length = age
                break
    return np.float64(newest - window[0])


@part
def _put(target: np.ndarray, start: int, values: tuple[float, ...], factor: float) -> None:
    for index in range(len(values)):
        target[start + index] = values[index] * factor


@subroutine
def _count_zeros(window: np.ndarray, zero: np.float32) -> tuple[float, float, float, float, float]:
    """The share of zeros, in all and of late; how long they run at each end; and the share of repeats."""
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
    """Choose the season, and take it out. The week is taken out instead where it repeats better."""
    count = len(window)
    season = detect_season(window, adjusted) if period == 1 else period if count > period else 1
    week = _week(period) if count > _week(period) > period else season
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
    _put(history.signed, NEWEST, trends + levels, 1.0)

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
    _put(history.sizes, SMOOTHERS, sizes + shape[:4], 1.0)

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
    _put(history.plain, 0, plain + shape[4:] + _count_zeros(window, np.float32(history.zero)), 1.0)


@subroutine
def summarize(history: Record, memory: np.ndarray, period: int) -> None:
    """Measure the outcomes recorded so far."""
    if not history.count:
        return
    _choose_scale(history, memory, period)
    excess = _load_window(history, memory, period)
    count = history.length
    sums, adjusted_sums, effects = _arrays(memory, period, count)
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


class _Phase(NamedTuple):
    """The values at the target's phase in recent cycles, the newest first."""

    first: float
    second: float
    third: float
    mean: float
    change: float  # From one cycle to the next.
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
    """Means of the backtest errors. All but the overall ones give most weight to horizons near the row's."""

    bias: float
    latest: float
    overall_bias: float
    size: float
    overall_size: float
    rival_size: float
    halfway_size: float
    evidence: float
    count: float  # About the number of windows, times the bands that they reach.
    horizon_ratio: float  # Their horizon over the row's.


@part
def _backtest(history: Record, scale: float, horizon: int, total: bool) -> _Backtest:
    """The errors of totals are divided by their steps, and have no rival."""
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
    """How far simple forecasts have missed `lag` steps ahead: a blend, each one, and one nearer ahead."""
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
    # A pattern that is fitted to few cycles seems to leave little noise.
    blend /= math.sqrt(max(1 - history.cycle / count, 0.25))
    return blend, (last, few, many, drift, phase, phase_drift), nearer


@vector_part
def _compress(signed: np.ndarray, sizes: np.ndarray) -> None:
    """Bring ratios into a small range with roots, which use vector instructions where logarithms do not."""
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
    sums, adjusted_sums, effects = _arrays(memory, period, count)
    # Without a period the window leaves gaps out, so each of its entries stands for several steps.
    horizon = max(1, int(steps / max(history.spacing, 1.0) + 0.5)) if period == 1 == season else steps
    given = (forecast * per_step - history.origin) / scale
    phase = _same_phase(history, sums, season, horizon, total)
    week = _same_phase(history, sums, history.week, horizon, total)
    backtest = _backtest(history, scale, steps, total)

    # The smoothed forecast, which the others are measured from.
    reach = (horizon + 1) / 2 if total else np.float64(horizon)  # The steps of drift.
    level = bank.level + bank.trend * reach / (1 + (1 - DAMPING) * 0.7 * (reach - 1))
    effect = repeated(effects, cycle, 0, horizon, total)
    effect *= season_gain(level, history.season_level, history.season_floor)
    lowest = -np.inf if history.negative else history.zero
    smoothed = max(level + effect, lowest)

    # The unit. Past the lags that the window shows, it grows halfway between white noise and a random walk.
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
    features[OFFSETS + TO_SMOOTHED] = effect * per_unit  # That offset is always 0, so its place is free.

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
    _put(features, OFFSETS + DISTANCES + SHARED_SIGNED, signed, per_unit)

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
    _put(features, SIZES + SHARED_SIZES, past_misses + sizes, per_unit)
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
        math.log1p(backtest.count),
        math.log(backtest.horizon_ratio),
        abs(backtest.bias) / (backtest.size + 1e-9),
    )
    _put(features, PLAIN + SHARED_PLAIN, plain, 1.0)
    return unit * scale / per_step
