"""What `blend` learns from its tuning rows: how to soften the softmax, and how to place each end."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from trueband.binned.bins import Bins
from trueband.binned.logits import Logits
from trueband.binned.softmax import Softmax
from trueband.metrics import pinball_loss

# The quantiles that are blended, beside the two that the level itself names.
BLENDED_SHARES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98)
# A temperature is judged on these quantiles of this many rows. Using the same at every level steadies it.
_JUDGED_SHARES, _JUDGED_ROWS = np.array([0.05, 0.25, 0.75, 0.95]), 1000
# A network learns each bin apart from its neighbours. This much blur, in standard deviations, evens them out.
_BLUR = 0.5
# How hard an end is pulled toward its starting point, and the rounding of its loss, in typical widths.
_PENALTY, _ROUNDING = 6.0, 0.04
_REGRESSION_ROUNDS = 20


def tune_softmax(
    logits: Logits, labels: np.ndarray, bins: Bins, rows: np.ndarray, *, wary: bool
) -> tuple[float, int]:
    """A temperature and a blur.

    Be `wary` where no regression follows that could repair a poor choice. Then there is no blur, and a
    temperature must beat 1 by more than a standard error.
    """
    logits, labels = logits[rows[:_JUDGED_ROWS]], labels[rows[:_JUDGED_ROWS]]
    shares = _JUDGED_SHARES[:, None]

    @cache
    def losses(temperature: float) -> np.ndarray:
        quantiles = Softmax(logits, bins, temperature).quantiles(_JUDGED_SHARES)
        return np.sum(pinball_loss(labels - quantiles, shares) / np.sqrt(shares * (1 - shares)), axis=0)

    def loss(temperature: float) -> float:
        extra = losses(temperature) - losses(1.0)
        return extra.mean() + wary * extra.std() / math.sqrt(len(extra))

    best = min([1.0, *logits.temperatures()[::3].tolist()], key=loss)
    for factor in (2, 2, math.sqrt(2), 2**0.25):
        best = min(best, best / factor, best * factor, key=loss)
    _, deviations = Softmax(logits, bins, best).moments(np.arange(len(bins) + 1.0))
    return best, 0 if wary else round(_BLUR * float(np.median(deviations)))


def tune_ends(terms: np.ndarray, shares: np.ndarray, labels: np.ndarray, width: float) -> np.ndarray:
    """Each end's weights on the terms: 1, the mean, the standard deviation and the quantiles at `shares`.

    The last two shares are the ends' own. Each quantile is first averaged with that of a normal of the same
    mean and deviation, which is less noisy. A regression then moves the end along a few directions.
    """
    one, mean, deviation, *quantiles = np.eye(len(terms))
    steadied = [
        (quantile + mean + NormalDist().inv_cdf(share) * deviation) / 2
        for quantile, share in zip(quantiles, shares, strict=True)
    ]
    median = steadied[BLENDED_SHARES.index(0.5)]

    def tuned(start: np.ndarray, share: float) -> np.ndarray:
        # All directions bear one penalty, so a shorter one is used less freely.
        directions = np.array(
            [
                *(other - start for other in steadied[:-2]),
                0.5 * (np.quantile(labels, share) * one - start),  # Toward ignoring the network.
                0.5 * (median - np.median(labels) * one),  # Away from the middle, if the network is timid.
                0.3 * width * one,
            ]
        )
        features, residuals = directions @ terms / width, (labels - start @ terms) / width
        return start + quantile_regression(features, residuals, share, _PENALTY, _ROUNDING) @ directions

    return np.array([tuned(steadied[end], shares[end]) for end in (-2, -1)])


def quantile_regression(
    features: np.ndarray, targets: np.ndarray, share: float, penalty: float, rounding: float
) -> np.ndarray:
    """Weights w that minimise sum(pinball_loss(targets - w @ features, share)) + penalty |w|^2 / 2.

    The loss's corner is rounded within `rounding` of 0. Each round minimises a parabola that lies above the
    loss and touches it at the last round's residuals, so the loss never rises.
    """
    weights, ridge = np.zeros(len(features)), 2 * penalty * np.eye(len(features))
    for _ in range(_REGRESSION_ROUNDS):
        curvatures = 1 / np.maximum(np.abs(targets - weights @ features), rounding)
        pull = features @ (curvatures * targets + 2 * share - 1)
        weights = np.linalg.solve((features * curvatures) @ features.T + ridge, pull)
    return weights
