"""The location of the next score: a robust online regression on recent scores, its errors and the cycles."""

import math

import numpy as np

from trueband.compiled import Record, fields, part
from trueband.methods.builtin.auto.longrun.cycles import FEATURES_PER_CYCLE
from trueband.methods.builtin.auto.longrun.periods import CYCLES
from trueband.methods.builtin.auto.longrun.regression import (
    move,
    predict,
    regression_fields,
    start_regression,
    take_features,
    take_ridge,
)
from trueband.methods.builtin.auto.smoothing import clip, smooth
from trueband.support.vectors import Vector, total

RECENT_FEATURES = 10
# After the recent features come those of the cycles, the `odd_step` of each cycle but the first, and one that
# the root view supplies.
FIRST_ODD_STEP = RECENT_FEATURES + CYCLES * FEATURES_PER_CYCLE
LOCATION_FEATURES = FIRST_ODD_STEP + CYCLES

FORGETTING = (0.01, 0.001)  # For the plain view, which adapts quickly, and the root view, which is slower.
START_VARIANCE, RIDGE_VARIANCE = 0.04, 0.15
HUBER = 2.0  # An error beyond this many scales counts for less.
LEVERAGE = 1e-4  # Features beyond about 100 scales count for less, or one spike would dominate the fit.
SCORE_LIMIT = 12.0
MEAN_RATE = 0.05

LOCATION = fields(
    regression=regression_fields(LOCATION_FEATURES),
    weights=(float, LOCATION_FEATURES),
    outcome=float,
    change=float,
    score=float,
    error=float,
    mean_error=float,
    mean_score=float,
    score_size=float,
)


@part
def start_location(location: Record) -> None:
    start_regression(location.regression, START_VARIANCE)


@part
def recent_features(
    location: Record, forecast: float, scale: float, wave: tuple[float, float], features: np.ndarray
) -> None:
    features[0] = location.score
    features[1] = location.mean_score
    features[2] = location.score_size
    features[3] = location.error
    features[4] = clip(location.error, 2 * scale)
    features[5] = location.mean_error
    features[6] = location.outcome - forecast
    features[7] = abs(location.change)
    features[8] = wave[0] * scale
    features[9] = wave[1] * scale


@part
def fit_location(
    location: Record, view: int, features: Vector, score: float, scale: float, ahead: int
) -> None:
    """Learn from one step, weighted by the scale that its error was expected to have."""
    regression, weights = location.regression, location.weights
    forgetting = max(FORGETTING[view] / math.sqrt(ahead), min(FORGETTING))
    index = take_ridge(regression, RIDGE_VARIANCE, forgetting)
    if index >= 0:
        move(weights, 0, regression, -weights[index])
    error = score - predict(weights, 0, features)
    # Errors that overlap in time are correlated, so `ahead` of them count as one.
    noise = ahead * scale * max(scale, abs(error) / HUBER)
    take_features(regression, features, max(noise, LEVERAGE * total(features * features)), forgetting)
    move(weights, 0, regression, error)


@part
def record_step(
    location: Record, outcome: float, score: float, error: float, scale: float, count: int
) -> None:
    """Update the recent values that features are made from.

    The running means take a clipped score, so that a spike affects only the next step.
    """
    tamed = clip(score, SCORE_LIMIT * max(location.score_size, scale))
    location.change = outcome - location.outcome if count > 1 else 0.0
    location.outcome, location.score, location.error = outcome, score, error
    location.mean_error = smooth(location.mean_error, error, MEAN_RATE, count)
    location.mean_score = smooth(location.mean_score, tamed, MEAN_RATE, count)
    location.score_size = smooth(location.score_size, abs(tamed), MEAN_RATE, count)
