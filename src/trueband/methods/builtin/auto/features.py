"""The features by which the pool and the series correct the prior, and what an outcome asks of them.

Each feature's factor sets how far its weight is expected to stray from 0, since all share one ridge.
"""

import math

import numpy as np

from trueband.compiled import Record, fields, part, subroutine
from trueband.methods.builtin.auto.corrections import PER_KIND, SHIFT, STRETCH
from trueband.methods.builtin.auto.description import MAIN_DISTANCES, TO_SAME_PHASE, TO_SMOOTHED, TO_WEEK
from trueband.methods.builtin.auto.prior import KNOT_LEVELS, KNOTS, MEDIAN
from trueband.methods.builtin.auto.smoothing import clip, smooth, soft_log

FIXED_FEATURES = 24
FEATURES_PER_COVARIATE = 2
FEATURE_LIMIT, SHIFT_LIMIT, ERROR_LIMIT = 4.0, 2.0, 6.0  # In the prior's spreads.
SIZE_SLOPE = 0.4  # How the log of `size_of` grows with the log of a stretch, about.
COVARIATE_RATE = 0.001

KNOT_SHARES = np.diff([0, *np.convolve(KNOT_LEVELS, [0.5, 0.5], "valid"), 1])  # The probability of each knot.
LOW_DECILE, LOW_TAIL = KNOT_LEVELS.index(0.1), KNOT_LEVELS.index(0.025)

# The record of a series, of one of its horizons or of one phase of its season, in the data's units.
RECENT = fields(
    count=int,
    error=float,
    earlier_error=float,
    mean_error=float,
    bias=float,  # A slower mean.
    error_size=float,
    surprise=float,  # How much larger than the prior expected the errors were.
    slow_surprise=float,
    level=float,
)
COVARIATE = fields(count=int, mean=float, variance=float)

# One row's prior and corrections, kept until its outcome arrives.
LESSON = fields(
    step=int,  # Plus one, so that 0 is no lesson.
    centre=float,  # The prior's median, from the forecast.
    spread=float,  # Its standard deviation, if it were normal.
    lean=float,  # What the prior expects of the clipped error,
    size=float,  # and of its `size_of`.
    weight=float,
    bias=float,  # The mean error at its phase, as far as that stands out from the noise.
    advised=PER_KIND,  # The pool's shift and log stretch,
    pooled=PER_KIND,  # as much of those as it is trusted,
    total=PER_KIND,  # and those with the series' own added.
)


@part
def size_of(error: float) -> float:
    """Grows slowly, so that a few large errors do not rule, and is flat near 0, where counts pile up."""
    return math.sqrt(min(abs(error), ERROR_LIMIT) + 0.3)


@subroutine
def standardize(knots: np.ndarray, unit: float, lesson: Record) -> float:
    """Turn the knots into spreads from their median. Returns how far the prior may be shifted, from 0 to 1.

    Sparse counts pile up at zero, where the lower half of the prior has no width, and must stay there.
    """
    median, high_decile, high_tail = knots[MEDIAN], KNOTS - 1 - LOW_DECILE, KNOTS - 1 - LOW_TAIL
    spread = (knots[high_tail] - knots[LOW_TAIL] + knots[high_decile] - knots[LOW_DECILE]) / 6.5 + 0.01
    lesson.centre, lesson.spread, lesson.lean, lesson.size = unit * median, unit * spread, 0.0, 0.0
    for index in range(KNOTS):
        knots[index] = (knots[index] - median) / spread
        lesson.lean += KNOT_SHARES[index] * clip(knots[index], SHIFT_LIMIT)
        lesson.size += KNOT_SHARES[index] * size_of(knots[index])
    return min(-2 * knots[LOW_DECILE] / max(knots[high_decile], 1e-9), 1.0) ** 2


@subroutine
def fixed_features(
    features: np.ndarray,
    lesson: Record,
    distances: np.ndarray,
    records: np.ndarray,
    unit: float,
    forecast: float,
    steps: tuple[int, int, int],
    others: tuple[float, float, float, float],
) -> None:
    """`distances` are to the prior's cheap forecasts, in its `unit`. `records` are those of the series, the
    horizon, the phase and the phase of the week.

    `steps` counts those since the last outcome, those of them beyond the row's horizon, and the outcomes so
    far. `others` has the model's own median, skew and spread, and the long-run model's location, each perhaps
    NaN.
    """
    series, horizon, phase, week = records[0], records[1], records[2], records[3]
    (reach, beyond, outcomes), (own_median, own_skew, own_spread, location) = steps, others
    centre, per_spread = lesson.centre, 1 / lesson.spread
    shift, stretch = features[SHIFT], features[STRETCH]
    for index in range(MAIN_DISTANCES):
        shift[index] = 0.5 * clip((distances[index] * unit - centre) * per_spread, FEATURE_LIMIT)
    level = abs(forecast + centre) / series.level if series.level else math.nan
    carried = min(level, 3.0) / math.sqrt(reach)  # For errors that grow with the level, and fade with time.
    shifts = (
        0.3 * lesson.spread,
        -centre,
        location - centre,
        own_median - centre,
        own_skew,
        series.error / reach,
        series.earlier_error * 0.5 / reach,
        series.error * 0.7 * carried,
        series.mean_error,
        series.mean_error * carried,
        horizon.error * 0.5,
        horizon.mean_error,
        phase.error * 0.4,
        phase.mean_error - series.mean_error,
        week.error * 0.4,
        week.mean_error - series.mean_error,
    )
    for index in range(len(shifts)):
        value = shifts[index] * per_spread
        shift[MAIN_DISTANCES + index] = clip(value, FEATURE_LIMIT) if math.isfinite(value) else 0.0
    as_usual = 0.0 if beyond else 0.3  # Past errors say little of the size of one from further ahead.
    stretches = (
        0.5,
        0.3 * math.log(reach),
        0.5 * math.log1p(beyond),
        4 / (outcomes + 2),
        1.0 if outcomes == 0 else 0.0,
        0.5 * soft_log(0.05 + level),
        0.5 * soft_log(lesson.spread / unit),
        0.5 * soft_log(0.5 + abs(centre) * per_spread),
        0.3 * soft_log(0.5 + 2 * abs(shift[TO_SMOOTHED])),
        0.3 * soft_log(0.5 + 2 * abs(shift[TO_SAME_PHASE])),
        0.3 * soft_log(0.5 + 2 * abs(shift[TO_WEEK])),
        soft_log(own_spread * per_spread),
        0.5 * series.surprise,
        series.slow_surprise,
        0.3 * horizon.surprise,
        0.5 * horizon.slow_surprise,
        0.4 * phase.surprise,
        0.4 * week.surprise,
        0.5 * soft_log(0.5 + abs(series.error) * per_spread / reach),
        as_usual * _beside(series, per_spread),
        as_usual * _beside(horizon, per_spread),
        as_usual * _beside(horizon, per_spread * min(level, 3.0)),
        as_usual * _beside(phase, per_spread),
        as_usual * _beside(week, per_spread),
    )
    for index in range(len(stretches)):
        stretch[index] = stretches[index] if math.isfinite(stretches[index]) else 0.0


@part
def _beside(recent: Record, per_spread: float) -> float:
    return soft_log(0.1 + recent.error_size * per_spread) if recent.count else 0.0


@subroutine
def covariate_features(
    features: np.ndarray, values: np.ndarray, seen: np.ndarray, earlier: np.ndarray
) -> None:
    """Each covariate in deviations from its mean so far, and its change since this horizon's last row."""
    for index in range(len(values)):
        known, value, deviation, change = seen[index], values[index], 0.0, 0.0
        if abs(value) < 1e150:  # It is not missing, and its square is finite.
            known.count += 1
            distance = value - known.mean
            known.mean = smooth(known.mean, value, COVARIATE_RATE, known.count)
            known.variance = smooth(
                known.variance, distance * (value - known.mean), COVARIATE_RATE, known.count
            )
            if known.variance > 0:
                deviation = clip((value - known.mean) / math.sqrt(known.variance), FEATURE_LIMIT)
            change, earlier[index] = deviation - earlier[index], deviation
        at = FIXED_FEATURES + FEATURES_PER_COVARIATE * index
        features[SHIFT, at], features[SHIFT, at + 1] = 0.4 * deviation, 0.4 * change
        features[STRETCH, at], features[STRETCH, at + 1] = 0.3 * deviation, 0.4 * (abs(change) - 0.4)


@part
def targets(lesson: Record, corrections: np.ndarray, score: float) -> tuple[float, float]:
    """The shift and the log stretch that this outcome alone asks for, starting from those issued."""
    shift, stretch = corrections[SHIFT], math.exp(corrections[STRETCH])
    error = ((score - lesson.centre) / lesson.spread - shift) / stretch
    wider = (size_of(error) / lesson.size - 1) / SIZE_SLOPE
    return shift + stretch * (clip(error, SHIFT_LIMIT) - lesson.lean), corrections[STRETCH] + wider


@subroutine
def remember(recent: Record, lesson: Record, score: float, forecast: float, fast: float, slow: float) -> None:
    error = lesson.centre + clip(score - lesson.centre, ERROR_LIMIT * lesson.spread)
    surprise = 3 * (size_of((score - lesson.centre) / lesson.spread) / lesson.size - 1)
    recent.count += 1
    recent.error, recent.earlier_error = error, recent.error
    # A count that starts above 1 draws a young mean towards 0.
    recent.mean_error = smooth(recent.mean_error, error, fast, recent.count + 1)
    recent.bias = smooth(recent.bias, error, slow, recent.count)
    recent.error_size = smooth(recent.error_size, abs(error), fast, recent.count)
    recent.surprise = smooth(recent.surprise, surprise, 2 * fast, recent.count + 2)
    recent.slow_surprise = smooth(recent.slow_surprise, surprise, slow, recent.count + 4)
    recent.level = smooth(recent.level, abs(forecast + error), slow, recent.count)
