"""The inputs and the targets of the regressions in `corrections`.

All weights have the same ridge penalty. So each feature is multiplied by a constant, and a larger constant
lets that feature have a larger effect.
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
SIZE_SLOPE = 0.4  # Roughly the slope of log(mean `size_of`) against the log of a stretch.
COVARIATE_RATE = 0.001

KNOT_SHARES = np.diff([0, *np.convolve(KNOT_LEVELS, [0.5, 0.5], "valid"), 1])  # The probability of each knot.
LOW_DECILE, LOW_TAIL = KNOT_LEVELS.index(0.1), KNOT_LEVELS.index(0.025)

# Running means of recent errors, in the data's units. There is one such record for a series, one for each of
# its horizons, and one for each phase of its season.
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

# A lesson is what the prior and the corrections said about one row. It is kept until the row's outcome
# arrives, so that they can learn from it.
LESSON = fields(
    step=int,  # The row's step plus one, so that 0 means no lesson.
    centre=float,  # The prior's median, less the forecast.
    spread=float,  # Its standard deviation, if it were normal.
    lean=float,  # The prior's mean of the standardized, clipped error.
    size=float,  # The prior's mean of `size_of` the standardized error.
    weight=float,
    bias=float,  # The mean error at the row's phase, shrunk towards 0 as far as noise could explain it.
    advised=PER_KIND,  # The shift and the log stretch that the pool's regressions predict.
    pooled=PER_KIND,  # Those, times the pool's trust.
    total=PER_KIND,  # Those, plus the series' own corrections.
)


@part
def size_of(error: float) -> float:
    """A robust measure of a standardized error's size.

    It grows slowly, so that a few large errors do not dominate. The constant keeps it from being steep near
    0, where the errors of counts pile up.
    """
    return math.sqrt(min(abs(error), ERROR_LIMIT) + 0.3)


@subroutine
def standardize(knots: np.ndarray, unit: float, lesson: Record) -> float:
    """Rescale the prior's quantiles to a median of 0 and a spread of 1, and note the old ones in `lesson`.

    Returns a factor from 0 to 1 for any shift. It is near 0 if the lower half of the prior has no width. That
    happens for sparse counts, which pile up at zero and must not be shifted away from it.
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
    """Fill in the features that every table has, for both the shift and the stretch.

    - `distances`: from the forecast to the prior's cheap forecasts, in the prior's `unit`.
    - `records`: the RECENT records of the series, the horizon, the phase of the season and that of the week.
    - `steps`: the number of steps since the last outcome, how many of those are beyond the row's horizon, and
      the number of outcomes so far.
    - `others`: the median, skew and spread of the user's model, and the long-run model's location. Any may be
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
        as_usual * _log_error_size(series, per_spread),
        as_usual * _log_error_size(horizon, per_spread),
        as_usual * _log_error_size(horizon, per_spread * min(level, 3.0)),
        as_usual * _log_error_size(phase, per_spread),
        as_usual * _log_error_size(week, per_spread),
    )
    for index in range(len(stretches)):
        stretch[index] = stretches[index] if math.isfinite(stretches[index]) else 0.0


@part
def _log_error_size(recent: Record, per_spread: float) -> float:
    """Roughly the log of the recent errors' size over the prior's spread, or 0 if there are no errors yet."""
    return soft_log(0.1 + recent.error_size * per_spread) if recent.count else 0.0


@subroutine
def covariate_features(
    features: np.ndarray, values: np.ndarray, seen: np.ndarray, earlier: np.ndarray
) -> None:
    """Add each covariate's standardized value, and its change since this horizon's last row."""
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
    """The regression targets for one outcome: the shift and the log stretch that it suggests.

    Each is the correction that was issued, plus a step in the direction of the outcome.
    """
    shift, stretch = corrections[SHIFT], math.exp(corrections[STRETCH])
    error = ((score - lesson.centre) / lesson.spread - shift) / stretch
    wider = (size_of(error) / lesson.size - 1) / SIZE_SLOPE
    return shift + stretch * (clip(error, SHIFT_LIMIT) - lesson.lean), corrections[STRETCH] + wider


@subroutine
def remember(recent: Record, lesson: Record, score: float, forecast: float, fast: float, slow: float) -> None:
    """Update a RECENT record with one outcome. `fast` and `slow` are the rates of its running means."""
    error = lesson.centre + clip(score - lesson.centre, ERROR_LIMIT * lesson.spread)
    surprise = 3 * (size_of((score - lesson.centre) / lesson.spread) / lesson.size - 1)
    recent.count += 1
    recent.error, recent.earlier_error = error, recent.error
    # Adding to the count shrinks a mean towards 0 while it rests on few values.
    recent.mean_error = smooth(recent.mean_error, error, fast, recent.count + 1)
    recent.bias = smooth(recent.bias, error, slow, recent.count)
    recent.error_size = smooth(recent.error_size, abs(error), fast, recent.count)
    recent.surprise = smooth(recent.surprise, surprise, 2 * fast, recent.count + 2)
    recent.slow_surprise = smooth(recent.slow_surprise, surprise, slow, recent.count + 4)
    recent.level = smooth(recent.level, abs(forecast + error), slow, recent.count)
