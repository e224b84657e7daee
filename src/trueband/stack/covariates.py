"""Covariates on one scale, with gaps filled. All of it is learnt from training rows alone."""

import numpy as np
from scipy.special import ndtri

KNOTS = np.linspace(0.002, 0.998, 101)
SAMPLED_ROWS = 20_000
FURTHEST_SD = 6.0


class NormalScores:
    """Replaces each value by the normal quantile of its rank, so that skew and outliers do no harm.

    A missing value becomes the median, and an extra column marks it. Constant columns are dropped.
    """

    def __init__(self, training: np.ndarray) -> None:
        self.knots = {}
        for number, column in enumerate(training.T):
            present = column[~np.isnan(column)]
            ordered = np.sort(present[:: len(present) // SAMPLED_ROWS + 1])
            if len(ordered) and ordered[0] < ordered[-1]:
                values, tie = np.unique(ordered[(KNOTS * len(ordered)).astype(int)], return_inverse=True)
                self.knots[number] = values, np.bincount(tie, ndtri(KNOTS)) / np.bincount(tie)
        self.gappy = np.flatnonzero(np.isnan(training).any(axis=0))

    def __call__(self, covariates: np.ndarray) -> np.ndarray:
        scores = [np.interp(covariates[:, number], *knots) for number, knots in self.knots.items()]
        return np.nan_to_num(np.column_stack([*scores, np.isnan(covariates[:, self.gappy])]).astype(float))


class Standard:
    """Scales columns to mean 0 and variance 1, and clips them so that no linear model extrapolates far."""

    def __init__(self, training: np.ndarray) -> None:
        self.mean, spread = training.mean(axis=0), training.std(axis=0)
        # Inputs are of order 1, so anything smaller than this is a constant's rounding error.
        self.scale = np.where(spread > 1e-9, spread, np.inf)

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        return np.clip((columns - self.mean) / self.scale, -FURTHEST_SD, FURTHEST_SD)


def cycle(time: np.ndarray, period: float = 365.25) -> np.ndarray:
    """The sine and cosine of the season, with variance 1. Trees would memorise the date itself."""
    angle = 2 * np.pi / period * time
    return 2**0.5 * np.column_stack([np.sin(angle), np.cos(angle)])
