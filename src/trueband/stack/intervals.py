"""Conformal intervals from out-of-fold residuals, scaled by how little the model knows about a row."""

from numbers import Real

import numpy as np

from trueband.metrics import conformal_rank
from trueband.stack.base import Columns
from trueband.stack.folds import Partition
from trueband.stack.panel import Panel
from trueband.support.errors import InputError


def require_alpha(alpha: object) -> None:
    if not isinstance(alpha, Real) or not 0 < float(alpha) < 1:
        raise InputError(f"`alpha` must lie between 0 and 1, such as 0.1 for 90% intervals, not {alpha!r}.")


def scale_inputs(columns: Columns, prediction: np.ndarray) -> np.ndarray:
    """The log kriging error, the log disagreement of neighbours, and the prediction itself."""
    return np.column_stack([columns.log_spreads.mean(axis=2), prediction])


class Calibration:
    """Split conformal prediction on signed residuals over a fitted scale (Lei and others 2018, section 5.2).

    The scale is the kriging error, adjusted by a log-linear fit of the residuals' sizes to the
    `scale_inputs`.
    """

    def __init__(self, scale_inputs: np.ndarray, residuals: np.ndarray) -> None:
        self.reach, self.centre = np.quantile(scale_inputs, [0.001, 0.999], axis=0), scale_inputs.mean(axis=0)
        self.units = np.array([1, 1, np.ptp(self.reach[:, -1]) / 6 or np.inf])
        x, sizes = self._scaled(scale_inputs), np.abs(residuals)
        excess = np.log(sizes + (0.2 * sizes.mean() or 1.0)) - x[:, 0]
        # The penalty keeps the kriging error's own slope at 1 unless the rows say otherwise.
        penalty = (20 + 0.002 * len(x)) * np.eye(x.shape[1])
        self.slopes = np.linalg.solve(x.T @ x + penalty, x.T @ (excess - excess.mean()))
        self.slopes[0] += 1
        self.scores = np.sort(residuals / self._scale(scale_inputs))

    def interval(self, scale_inputs: np.ndarray, alpha: float) -> tuple[np.ndarray, np.ndarray]:
        """Each tail misses alpha / 2. With too few rows for that, the two share alpha, or have no bound."""
        scores, count = self.scores, len(self.scores)
        if (rank := conformal_rank(count, 1 - alpha / 2)) <= count:
            low, high = scores[count - rank], scores[rank - 1]
        else:
            high = np.abs(scores).max() if conformal_rank(count, 1 - alpha) <= count else np.inf
            low = -high
        scale = self._scale(scale_inputs)
        return scale_inputs[:, -1] + low * scale, scale_inputs[:, -1] + high * scale

    def _scaled(self, scale_inputs: np.ndarray) -> np.ndarray:
        return (np.clip(scale_inputs, *self.reach) - self.centre) / self.units

    def _scale(self, scale_inputs: np.ndarray) -> np.ndarray:
        """Beyond all that was calibrated, as on a day with no readings, it grows with the kriging error."""
        return np.exp(
            self._scaled(scale_inputs) @ self.slopes + np.maximum(scale_inputs[:, 0] - self.reach[1, 0], 0)
        )


def held_out_intervals(
    panel: Panel, partition: Partition, scale_inputs: np.ndarray, alpha: float
) -> np.ndarray:
    """Lower and upper bounds for the training rows. Each fold's come from other folds' residuals only."""
    bounds, residuals = np.empty((2, len(panel))), panel.y - scale_inputs[:, -1]
    for cell in partition.cells:
        train, test = partition.split(panel, cell)
        bounds[:, test] = Calibration(scale_inputs[train], residuals[train]).interval(
            scale_inputs[test], alpha
        )
    return bounds
