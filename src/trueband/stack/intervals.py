"""Conformal intervals from out-of-fold residuals, scaled by how little the model knows about a row."""

from numbers import Real

import numpy as np

from trueband.metrics import conformal_rank
from trueband.stack.base import BaseColumns
from trueband.stack.panel import SitePanel
from trueband.stack.recipe import Recipe
from trueband.support.errors import InputError

# The edges of the bins, as quantiles of the predictions. High predictions get the finest bins.
BIN_EDGES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
LEAST_BIN_ROWS = 200


def require_alpha(alpha: object) -> None:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise InputError(f"`alpha` must lie between 0 and 1, such as 0.1 for 90% intervals, not {alpha!r}.")


def scale_inputs(columns: BaseColumns, prediction: np.ndarray) -> np.ndarray:
    """What a row's scale depends on: the logs of two spreads (see `kriging.Inputs`), and the prediction."""
    return np.column_stack([columns.log_spreads.mean(axis=2), prediction])


class Calibration:
    """Split conformal prediction on signed residuals over a fitted scale (Lei and others 2018, section 5.2).

    The scale is the kriging error, adjusted by a log-linear fit of the residuals' sizes to the
    `scale_inputs`. The scores' quantiles are taken in bins of the prediction (Boström and Johansson 2020), so
    that high and low days are covered alike. They are interpolated between bins, so that a map has no steps.
    Rows in the same one of `groups`, such as a site, tend to miss together, so they count as fewer rows.
    """

    def __init__(self, scale_inputs: np.ndarray, residuals: np.ndarray, groups: np.ndarray) -> None:
        self.reach, self.centre = np.quantile(scale_inputs, [0.001, 0.999], axis=0), scale_inputs.mean(axis=0)
        self.units = np.array([1, 1, np.ptp(self.reach[:, -1]) / 6 or np.inf])
        x, sizes = self._scaled(scale_inputs), np.abs(residuals)
        excess = np.log(sizes + (0.2 * sizes.mean() or 1.0)) - x[:, 0]
        # The penalty keeps the kriging error's own slope at 1 unless the rows say otherwise.
        penalty = (20 + 0.002 * len(x)) * np.eye(x.shape[1])
        self.slopes = np.linalg.solve(x.T @ x + penalty, x.T @ (excess - excess.mean()))
        self.slopes[0] += 1
        order = np.argsort(scale_inputs[:, -1], kind="stable")
        self.scores, self.cuts = (
            (residuals / self._scale(scale_inputs))[order],
            _cuts(scale_inputs[order, -1]),
        )
        self.knots = np.array([np.median(each) for each in np.split(scale_inputs[order, -1], self.cuts)])
        bins = zip(np.split(self.scores, self.cuts), np.split(groups[order], self.cuts), strict=True)
        self.shortfalls = np.array([_shortfall(*each) for each in bins])

    def margins(self, scale_inputs: np.ndarray, alpha: float) -> np.ndarray:
        """What to add to each prediction for its lower bound, and for its upper bound."""
        bins = zip(np.split(self.scores, self.cuts), self.shortfalls, strict=True)
        tails = np.array([_tails(scores, alpha, shortfall) for scores, shortfall in bins])
        if np.isfinite(tails).all():
            ends = [np.interp(scale_inputs[:, -1], self.knots, each) for each in tails.T]
        # Some bin is too small for this alpha. Use the largest score, or infinity if even all rows are too
        # few.
        else:
            widest = np.abs(np.append(_tails(self.scores, alpha), self.scores)).max()
            ends = [np.full(1, -widest), np.full(1, widest)]
        return np.array(ends) * self._scale(scale_inputs)

    def _scaled(self, scale_inputs: np.ndarray) -> np.ndarray:
        return (np.clip(scale_inputs, *self.reach) - self.centre) / self.units

    def _scale(self, scale_inputs: np.ndarray) -> np.ndarray:
        """Each row's scale.

        Inputs are clipped to the range that was calibrated. Beyond that range, as on a day with no readings,
        the scale still grows in proportion to the kriging error.
        """
        return np.exp(
            self._scaled(scale_inputs) @ self.slopes + np.maximum(scale_inputs[:, 0] - self.reach[1, 0], 0)
        )


def _cuts(predictions: np.ndarray) -> list[int]:
    """Where bins start among sorted predictions. Ties stay together, and a small bin joins the next."""
    cuts, rows = [0], len(predictions)
    for share in BIN_EDGES:
        cut = int(np.searchsorted(predictions, predictions[int(share * rows)]))
        if cuts[-1] + LEAST_BIN_ROWS <= cut <= rows - LEAST_BIN_ROWS:
            cuts.append(cut)
    return cuts[1:]


def _shortfall(scores: np.ndarray, groups: np.ndarray) -> float:
    """How much more often than planned a tail misses in a new group: 1 / effective rows - 1 / rows.

    Conformal ranks allow for the second term. Effective rows follow from the design effect (Kish 1965).
    """
    variances = []
    for missed in (scores < np.quantile(scores, 0.05), scores > np.quantile(scores, 0.95)):
        totals = np.bincount(groups, missed - missed.mean())
        variances.append(np.sum(totals**2) / (missed.var() or 1.0) / len(scores) ** 2)
    return max(float(np.mean(variances)) - 1 / len(scores), 0.0)


def _tails(scores: np.ndarray, alpha: float, shortfall: float = 0.0) -> tuple[float, float]:
    """The lower and upper quantile of the scores, each of which misses alpha / 2.

    With too few rows for that, both are the largest absolute score. With too few even for alpha, they are
    infinite.
    """
    count, miss = len(scores), alpha / 2
    if conformal_rank(count, 1 - miss) <= count:
        # Nearly `miss - shortfall`, but always above 0.
        rank = min(conformal_rank(count, 1 - miss / (1 + shortfall / miss)), count)
        ordered = np.sort(scores)
        return ordered[count - rank], ordered[rank - 1]
    high = np.abs(scores).max() if conformal_rank(count, 1 - alpha) <= count else np.inf
    return -high, high


def calibrate(
    panel: SitePanel, recipe: Recipe, scale_inputs: np.ndarray, rows: np.ndarray | slice
) -> Calibration:
    """Calibrate on these rows' residuals, grouped by what the scheme holds out: places, or else days."""
    groups = panel.place if recipe.scheme.holds.places else panel.day - panel.day.min()
    return Calibration(scale_inputs[rows], panel.y[rows] - scale_inputs[rows, -1], groups[rows])


def held_out_intervals(
    panel: SitePanel, recipe: Recipe, scale_inputs: np.ndarray, alpha: float
) -> np.ndarray:
    """Lower and upper bounds for the training rows. Each fold's are calibrated on the other folds."""
    bounds, partition = np.empty((2, len(panel))), recipe.partition(panel, 0)
    for cell in partition.cells:
        train, test = partition.split(panel, cell)
        calibration = calibrate(panel, recipe, scale_inputs, train)
        unlimited = scale_inputs[test, -1] + calibration.margins(scale_inputs[test], alpha)
        bounds[:, test] = np.clip(unlimited, *recipe.floor_and_ceiling(panel.y[train]))
    return bounds
