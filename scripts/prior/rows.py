"""Training rows: a series and a forecaster are played through the same functions that Auto calls."""

import math

import numba
import numpy as np
from forecasters import ETS, MOVING_MEAN, NAIVE, choose_forecaster, forecast
from numpy.random import normal, randint, random, uniform
from series import chance, jit, log_uniform, sometimes, synthetic, textbook, vary, wander

from trueband.methods.builtin.auto.description import COUNTS_FROM, FEATURES, describe
from trueband.methods.builtin.auto.history import history_size, record_error, record_outcome
from trueband.methods.builtin.auto.summary import summarize

# A row is its features, its error, and the error at which the outcome would be 0 if it is never less.
ERROR, FLOOR, COLUMNS = FEATURES, FEATURES + 1, FEATURES + 2
NO_FLOOR = -6e4
REAL_SHARE, FAR_SHARE, TOTAL_SHARE = 0.38, 0.035, 0.25
MOST_ROWS = 64  # From one series.

# For each kind of data: its period, its share, a usual horizon, and a usual length.
KINDS = np.array(
    [
        (1, 0.08, 6, 30),
        (1, 0.14, 16, 250),
        (4, 0.07, 8, 50),
        (5, 0.03, 15, 250),
        (7, 0.25, 21, 280),
        (12, 0.16, 12, 70),
        (24, 0.14, 36, 650),
        (48, 0.025, 48, 900),
        (52, 0.06, 13, 150),
        (288, 0.012, 72, 1500),
        (96, 0.006, 96, 1000),
        (365, 0.005, 30, 1000),
        (0, 0.022, 14, 200),  # Any other period.
    ]
)


@jit
def draw_synthetic():
    """The outcomes, their signal, the period and the horizon."""
    period, _, horizon, length = KINDS[min(np.searchsorted(np.cumsum(KINDS[:, 1]), random()), len(KINDS) - 1)]
    period = int(period) or int(log_uniform(2, 170))
    length = log_uniform(1, 30) if chance(0.15) else min(length * math.exp(normal(0, 0.7)), 2400)
    horizon = log_uniform(1, 400) if chance(0.15) else horizon * math.exp(normal(0, 0.4))
    horizon = max(1, int(min(horizon, 3 * length + 30)))
    values, signal = synthetic(max(int(length), 1) + horizon + 3, period)
    return values[3:], signal[3:], period, horizon


@jit
def draw_far():
    """Horizons beyond any history, where only simple processes say what is sane."""
    period, horizon = (1, 1, 1, 7, 12, 24)[randint(6)], int(log_uniform(50, 25000))
    values, signal = textbook(int(log_uniform(10, 600)) + horizon, period)
    return values, signal, period, horizon


@jit
def draw_real(real, starts, periods):
    """Series are sorted by period, so a neighbour usually has the same one."""
    index = randint(len(periods))
    other = min(max(index + randint(-150, 150), 0), len(periods) - 1)
    period, other = periods[index], other if periods[other] == periods[index] else index
    values, signal = vary(real[starts[index] : starts[index + 1]], real[starts[other] : starts[other + 1]])
    if period > 1 and len(values) >= 60 and chance(0.12):  # Months into quarters, or quarters into years.
        group, first = 3 if period == 12 else 4, randint(3)
        end = first + (len(values) - first) // group * group
        values = values[first:end].copy().reshape(-1, group).sum(axis=1)
        signal = signal[first:end].copy().reshape(-1, group).sum(axis=1)
        period //= group
    horizon = (6 if period == 1 else 8 if period == 4 else 16) * math.exp(normal(0, 0.3))
    horizon = max(1, min(int(horizon), len(values) // 2))
    end = len(values) - int((len(values) - horizon - 1) * random() ** 2 * 0.8)
    start = randint(end - horizon) if chance(0.3) else 0
    return values[start:end].copy(), signal[start:end].copy(), period, horizon


@jit
def draw_cutoffs(last, horizon):
    """How many steps each window's forecaster has seen. The last window has no outcomes yet."""
    kind = random()
    if kind < 0.25 or horizon > 400:
        earlier, stride = 0, 1
    elif kind < 0.9:
        earlier = (1, 2, 3, 3, 3, 3, 4, 6)[randint(8)]
        stride = horizon if chance(0.4) else max(1, horizon // 2) if chance(0.7) else randint(1, horizon + 1)
    else:
        earlier = int(log_uniform(6, 300 if horizon < 8 else 60))
        stride = 1 if chance(0.6) else horizon
    gap = max(stride, horizon) if chance(0.5) else stride
    cutoffs = np.append(last - gap - stride * np.arange(earlier)[::-1], last)
    return cutoffs[cutoffs >= min(last, 1 if earlier > 6 else 5)]


@jit
def draw_forecasts(values, signal, period, cutoffs, horizon):
    kind, style = choose_forecaster(period), random()
    if horizon > 400 or (len(cutoffs) > 40 and kind == ETS):
        kind = NAIVE if chance(0.5) else MOVING_MEAN
    period = 1 if chance(0.06) else period
    size = np.median(np.abs(np.diff(values[:500]))) + 0.05 * values[: cutoffs[-1]].std()
    knowledge = min(uniform(0.2, 1.3), 1.0) if chance(0.11) else 0.0
    flaws = (
        size * sometimes(0.9 if knowledge else 0.06, 0.05, 1.0) * wander(len(values), log_uniform(0.3, 30))
    )
    bias = size * sometimes(0.06, 0.3, 40) * (1 if chance(0.5) else -1)
    flaws += size * sometimes(0.02, 1, 15) * wander(len(values), log_uniform(0.3, 30))
    late = randint(1, 2 + period // 3) if chance(0.04) else 0  # Stale inputs, or the wrong time zone.
    factor = math.exp(normal(0, 0.25)) if chance(0.03) else 1.0
    cut_at_zero = values.min() >= 0 and chance(0.4)
    forecasts = np.empty((len(cutoffs), horizon))
    for window, cutoff in enumerate(cutoffs):
        path = forecast(kind, style, values[: max(cutoff - late, 1)], period, horizon)
        if chance(0.02):  # A fit that went wrong at this cutoff alone.
            path += size * normal() * log_uniform(0.3, 10) * np.linspace(random(), 2, horizon)
        path += knowledge * (signal[cutoff : cutoff + horizon] - path) + flaws[cutoff : cutoff + horizon]
        forecasts[window] = np.maximum(factor * path + bias, 0.0 if cut_at_zero else -np.inf)
    return forecasts


@jit
def draw_recorded(length, cutoffs):
    """Which outcomes Auto gets to see. Often it has only those of the backtest."""
    recorded, steps = np.ones(length, np.bool_), np.arange(length)
    if chance(0.05):
        recorded = random(length) > log_uniform(0.01, 0.6)
    elif chance(0.015):
        recorded = steps % (2, 2, 3, 7)[randint(4)] > 0
    elif chance(0.02):
        start = randint(length)
        recorded[start : start + int(log_uniform(2, 100))] = False
    if len(cutoffs) > 1 and chance(0.22):
        recorded[: cutoffs[0]] = False
    return recorded


@numba.njit(error_model="numpy")
def play(histories, values, period, cutoffs, forecasts, total, rows):
    """Walk the steps in order, and write a few rows at some cutoffs. Returns how many."""
    history, memory = histories[0], np.zeros(history_size(period))
    windows, horizon = forecasts.shape
    recorded, outcomes = draw_recorded(len(values), cutoffs), np.empty_like(forecasts)
    for window in range(windows):
        outcomes[window] = values[cutoffs[window] : cutoffs[window] + horizon]
        if total:
            outcomes[window], forecasts[window] = np.cumsum(outcomes[window]), np.cumsum(forecasts[window])
    written = issued = oldest = 0
    for step in range(cutoffs[-1]):
        while oldest < issued and step - cutoffs[oldest] >= horizon:
            oldest += 1
        if recorded[step]:
            for window in range(oldest, issued):
                ahead = step - cutoffs[window]
                record_error(
                    history, memory, period, ahead + 1, forecasts[window, ahead], outcomes[window, ahead]
                )
            record_outcome(history, memory, period, step, values[step])
        if step + 1 < cutoffs[issued]:
            continue
        wanted = (
            4 + min(horizon // 8, 5)
            if issued == windows - 1
            else 2
            if chance(max(1.2 / windows, 0.08))
            else 0
        )
        if wanted and history.count and written < MOST_ROWS - 10 and (recorded[step] or not total):
            summarize(history, memory, period)
            for _ in range(min(wanted, horizon)):
                ahead = randint(horizon) if chance(0.7) else int(log_uniform(1, horizon + 1)) - 1
                given, row = forecasts[issued, ahead], rows[written]
                unit = describe(history, memory, period, step + 1 + ahead, given, total, row)
                # Zeros say nothing of how large a launch will be, so after them only small counts are taught.
                if unit > 0 and (history.scale > 0 or given > 1 or values.max() < 12):
                    floored = history.count >= COUNTS_FROM and not history.negative
                    row[ERROR] = min(max((outcomes[issued, ahead] - given) / unit, NO_FLOOR), -NO_FLOOR)
                    row[FLOOR] = max(-given / unit, NO_FLOOR) if floored else NO_FLOOR
                    written += 1
        issued += 1
    return written


@jit
def draw_case(real, starts, periods):
    kind = random()
    if kind < REAL_SHARE:
        values, signal, period, horizon = draw_real(real, starts, periods)
    else:
        values, signal, period, horizon = draw_far() if kind > 1 - FAR_SHARE else draw_synthetic()
    if chance(0.01):  # A faulty reading.
        values[randint(len(values))] += values.std() * log_uniform(10, 1e6) * (1 if chance(0.7) else -1)
    cutoffs = draw_cutoffs(len(values) - horizon, horizon)
    forecasts = draw_forecasts(values, signal, period, cutoffs, horizon)
    return values, 1 if chance(0.08) else period, cutoffs, forecasts


@numba.njit(error_model="numpy")
def fill_rows(seed, real, starts, periods, empty_history, rows):
    """Fill `rows`, of which the last MOST_ROWS are spare."""
    np.random.seed(seed)
    written = 0
    while written < len(rows) - MOST_ROWS:
        values, period, cutoffs, forecasts = draw_case(real, starts, periods)
        written += play(
            empty_history.copy(), values, period, cutoffs, forecasts, chance(TOTAL_SHARE), rows[written:]
        )
