"""The scale of each view's error: running means of the errors' sizes, and a regression on those.

Each view learns a factor on its usual scale, and for each side a quantile in units of the resulting scale.
All of these regressions have the same features, so they share one covariance and one gain.
"""

import numpy as np

from trueband.compiled import Record, fields, part
from trueband.methods.builtin.auto.longrun.periods import CYCLES
from trueband.methods.builtin.auto.longrun.regression import move, predict, take_features, take_ridge
from trueband.methods.builtin.auto.smoothing import clip, smooth, soft_log
from trueband.support.vectors import Vector

OWN_FEATURES = 9
AFTER_CYCLES = OWN_FEATURES + CYCLES  # The index of the last four features, which follow those of the cycles.
SCALE_FEATURES = AFTER_CYCLES + 4

# The weights to start from: trust recent errors a little, and the long run and the cycles a little more.
START_WEIGHTS = (0.0, 0.2, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.2, 0.2, 0.2, 0.0, 0.0, 0.0, 0.0)
VARIANCE, FORGETTING = 0.02, 0.0003
FAST_RATE, USUAL_RATE, SLOW_RATE, DRIFT_RATE = 0.25, 0.02, 0.0015, 0.35
# In scales. Errors are clipped to this, so that one spike can raise the scales only by a bounded factor.
ERROR_LIMIT = 12.0
TRUSTED = 3  # This many first errors are not clipped, as there is no scale yet to clip them by.
# A scale is at most this many times the next faster one, so it soon follows errors that shrink for good.
SLOW_LIMIT = 30.0
RATIO_LIMIT = 5.0

SCALE = fields(
    fast=float,
    usual=float,
    slow=float,
    drift=float,  # The recent mean of the signed errors.
    weights=(float, SCALE_FEATURES),
)


@part
def start_scale(scale: Record) -> None:
    for index in range(SCALE_FEATURES):
        scale.weights[index] = START_WEIGHTS[index]


@part
def own_features(
    scale: Record,
    level: float,
    step: float,
    heights: np.ndarray,
    after_gap: bool,
    wave: tuple[float, float],
    features: np.ndarray,
) -> None:
    """Fill in the scale's features, apart from those of the cycles.

    `level` is the size of the predicted outcome over the usual size of outcomes, and `step` is the predicted
    outcome less the newest one. `heights` say how far the newest outcome lies above a fast and a slow mean.
    """
    per_scale = 1 / scale.usual
    features[0] = 1.0
    features[1] = soft_log(0.1 + scale.fast * per_scale)
    features[2] = soft_log(0.1 + scale.slow * per_scale)
    features[3] = soft_log(0.05 + level)
    features[4] = soft_log(0.5 + abs(step) * per_scale)
    features[5] = soft_log(0.5 + abs(heights[1]) * per_scale / 3)
    features[6] = clip(scale.drift * per_scale / 2, 4.0)
    features[7] = wave[0]
    features[8] = wave[1]
    # Errors are often skewed: a series that is high or rising may have further to fall than to climb.
    features[AFTER_CYCLES] = clip(step * per_scale / 2, 2.0)
    features[AFTER_CYCLES + 1] = clip((heights[0] + step) * per_scale / 4, 2.0)
    features[AFTER_CYCLES + 2] = clip((heights[1] + step) * per_scale / 8, 2.0)
    # After a gap the other features are less reliable. This one is large, so a few gaps suffice to learn
    # that.
    features[AFTER_CYCLES + 3] = 3.0 * after_gap


@part
def cycle_feature(surprise: float) -> float:
    return soft_log(1 + surprise / 1.3)


@part
def learned_factor(scale: Record, features: Vector) -> float:
    """The factor on the usual scale. The regression predicts its `soft_log`, which is cheap to invert."""
    exponent = clip(predict(scale.weights, 0, features), 3.0)
    return ((4 + exponent) / (4 - exponent)) ** 2


@part
def take_scale_features(regression: Record, features: Vector, ahead: int) -> None:
    take_ridge(regression, VARIANCE, FORGETTING)
    take_features(regression, features, ahead, FORGETTING)


@part
def fit_scale(scale: Record, regression: Record, features: Vector, ratio: float) -> None:
    """`ratio` is the size of an error over the usual size at the time that its features were taken."""
    move(scale.weights, 0, regression, min(ratio / learned_factor(scale, features), RATIO_LIMIT) - 1)


@part
def largest(scale: Record) -> float:
    return max(scale.fast, scale.usual, scale.slow)


@part
def record_error(scale: Record, error: float, least: float, count: int) -> float:
    """Update the running sizes with an error, counted as at least `least`. Returns the error, clipped."""
    if count > TRUSTED:
        error = clip(error, ERROR_LIMIT * largest(scale))
    size = max(abs(error), least)
    scale.fast = smooth(scale.fast, size, FAST_RATE, count)
    scale.usual = min(smooth(scale.usual, size, USUAL_RATE, count), SLOW_LIMIT * scale.fast)
    scale.slow = min(smooth(scale.slow, size, SLOW_RATE, count), SLOW_LIMIT * scale.usual)
    scale.drift = smooth(scale.drift, error, DRIFT_RATE, count)
    return error
