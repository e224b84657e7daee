"""One side's threshold from Auto's sources: each has a weight to start with, which its record then moves.

The weights are exponentiated gradients of the pinball loss (Kivinen and Warmuth 1997), with old regret
fading.
"""

import math

import numpy as np

from trueband.compiled import Record, fields, part
from trueband.methods.builtin.auto.smoothing import clip

SOURCES = 6
(
    POOLED,  # The prior, as the pool corrects it.
    CORRECTED,  # That, as the series corrects it.
    OWN,  # The model's own quantiles.
    OWN_RECENTRED,  # Those, around the corrected centre.
    PLAIN_RECORD,  # The mean and the size of the errors so far, with no prior.
    LONG_RUN,
) = range(SOURCES)

SIDE = fields(regrets=(float, SOURCES), offsets=(float, SOURCES), evidence=float)
# Thresholds without their offsets, in spreads from the forecast. NaN where a source is silent.
OFFERS = fields(thresholds=(np.float32, SOURCES), mixture=np.float32)

REGRET_RATE, REGRET_FADING, LARGEST_REGRET = 0.1, 0.002, 8.0
FARTHEST = 3.0  # In spreads: a source further than this from the mixture counts as this far.
OFFSET_STEP, OFFSET_HEAD_START, LEAST_STEP = 0.15, 20.0, 0.003


@part
def mix(side: Record, offers: Record, starts: np.ndarray, offset_unit: float) -> float:
    weights = mixture = 0.0
    for source in range(SOURCES):
        if not math.isnan(offers.thresholds[source]):
            weight = starts[source] * math.exp(side.regrets[source])
            weights += weight
            mixture += weight * (offers.thresholds[source] + offset_unit * side.offsets[source])
    offers.mixture = mixture / weights
    return mixture / weights


@part
def judge(
    side: Record, offers: Record, score: float, pace: Record, stretch: float, trust: float, weight: float
) -> None:
    """Move each source's weight by how much it would have helped, and some offsets by their own misses."""
    alpha = pace.alpha
    side.evidence += weight
    slope = REGRET_RATE * weight * ((score > offers.mixture) - alpha) / math.sqrt(alpha * (1 - alpha))
    step = (
        weight
        * pace.offset_pace
        * max(OFFSET_STEP / math.sqrt(side.evidence + OFFSET_HEAD_START), LEAST_STEP)
    )
    for source in range(SOURCES):
        threshold = offers.thresholds[source] + trust * stretch * side.offsets[source]
        if not math.isnan(threshold):
            regret = slope * clip((threshold - offers.mixture) / stretch, FARTHEST)
            faded = side.regrets[source] * (1 - REGRET_FADING * weight)
            side.regrets[source] = clip(faded + regret, LARGEST_REGRET)
            if source in (CORRECTED, OWN_RECENTRED, PLAIN_RECORD):
                side.offsets[source] += step * ((score > threshold) - alpha)
