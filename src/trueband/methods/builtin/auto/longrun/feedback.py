"""Feedback from misses: each expert's quantile follows its own, and an offset follows the mixture's.

In each view, the first expert's quantile is a regression on the scale's features. The other three are plain
quantile trackers. A miss is judged against the present quantile, and not the one that was issued. Otherwise,
with a delay, each of the late outcomes would correct the same fault again.
"""

import math

from trueband.compiled import Record, part
from trueband.methods.builtin.auto.longrun.mixing import EXPERTS_PER_VIEW, VIEWS
from trueband.methods.builtin.auto.longrun.regression import move, predict
from trueband.methods.kernel import SIGN
from trueband.support.vectors import load, store

FIRST_STEP, LEAST_STEP = 0.8, 0.01
REGRESSION_GAIN = 10.0
OFFSET_STEP, LEAST_OFFSET = 0.02, -0.5  # In scales.


@part
def regress_quantiles(level: Record, prediction: Record, sides: int) -> None:
    for side in range(sides):
        for view in range(VIEWS):
            quantile = predict(level.quantile_weights, 2 * view + side, load(prediction.scale_features, 0))
            level.quantiles[side, view * EXPERTS_PER_VIEW] = quantile


@part
def quantile_step(count: int) -> float:
    return max(LEAST_STEP, FIRST_STEP / math.sqrt(count + 2))


@part
def track_quantiles(
    model: Record, level: Record, prediction: Record, side: int, alpha: float, step: float
) -> None:
    quantiles = load(level.quantiles, side)
    misses = load(prediction.errors, 0) * SIGN[side] > quantiles * load(prediction.widths, 0)
    store(prediction.excess, 0, (misses - alpha) * load(prediction.awake, 0))
    store(level.quantiles, side, quantiles + load(prediction.excess, 0) * step)
    for view in range(VIEWS):
        excess = prediction.excess[view * EXPERTS_PER_VIEW]
        move(level.quantile_weights, 2 * view + side, model.scale_regression, REGRESSION_GAIN * excess)


@part
def track_offset(level: Record, side: int, miss: bool, alpha: float, pace: float) -> None:
    """Move the offset that is added to the mixture.

    It is needed because a mean of thresholds may miss at the wrong rate even if each of them is right.
    """
    level.offsets[side] = max(level.offsets[side] + OFFSET_STEP * pace * (miss - alpha), LEAST_OFFSET)
