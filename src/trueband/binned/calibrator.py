"""Fit on labelled rows once, then give intervals for any number of new ones."""

import math
import warnings
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trueband.binned.bins import Bins, Support
from trueband.binned.blend import calibrate_blend
from trueband.binned.choice import Choice, LevelWarning, apply_rules
from trueband.binned.inputs import as_levels
from trueband.binned.logits import Logits
from trueband.binned.windows import Window, calibrate_mass, calibrate_temperature
from trueband.metrics import conformal_rank, covered, interval_score, widths
from trueband.support.errors import InputError, unknown

# Each is given only the levels that its rows can bound.
ALGORITHMS: dict[str, Callable[[Logits, np.ndarray, Bins, Sequence[float]], list[Choice]]] = {
    "temperature": calibrate_temperature,
    "empirical": calibrate_mass,
    "blend": calibrate_blend,
}


class BinnedCalibrator:
    """Intervals at one `level` or at a list of them. After `fit`, `choices` has a `Choice` for each."""

    def __init__(
        self,
        bins: ArrayLike,
        centers: ArrayLike,
        level: ArrayLike = 0.9,
        algorithm: str = "blend",
        *,
        support: Support | None = None,
    ) -> None:
        if not isinstance(algorithm, str) or algorithm not in ALGORITHMS:
            raise unknown("algorithm", algorithm, ALGORITHMS)
        self.algorithm, self.level = algorithm, as_levels(level, "level")
        self._bins = Bins.checked(bins, centers, support)
        self.choices: list[Choice] = []

    def fit(self, logits: ArrayLike, labels: ArrayLike) -> Self:
        """Calibrate on rows that the network was not trained on. None of them is kept."""
        return self._fit(*self._labelled(logits, labels, "logits", "labels"))

    def predict(self, logits: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper ends: each (rows,) for one level, or (levels, rows) for a list."""
        return self._predict(Logits.checked(logits, len(self._bins), "logits"))

    def assess(self, logits: ArrayLike, labels: ArrayLike) -> list[dict[str, float]]:
        """How each level's intervals do on labelled rows."""
        rows, y = self._labelled(logits, labels, "logits", "labels")
        lowers, uppers = np.atleast_2d(*self._predict(rows))
        return [
            {
                "level": choice.level,
                "coverage": float(covered(y, lower, upper).mean()),
                "infinite_share": float(np.isinf(widths(lower, upper)).mean()),
                "mean_width": float(widths(lower, upper).mean()),
                "interval_score": float(interval_score(y, lower, upper, 1 - choice.level).mean()),
            }
            for choice, lower, upper in zip(self.choices, lowers, uppers, strict=True)
        ]

    def _labelled(
        self, logits: ArrayLike, labels: ArrayLike, logits_name: str, labels_name: str
    ) -> tuple[Logits, np.ndarray]:
        y = self._bins.labels(labels, labels_name)
        if not len(y):
            raise InputError(
                f"{labels_name} is empty. Give labelled rows that the network was not trained on."
            )
        rows = Logits.checked(logits, len(self._bins), logits_name)
        if len(rows) != len(y):
            raise InputError(f"{logits_name} has {len(rows):,} rows, but {labels_name} has {len(y):,}.")
        return rows, y

    def _fit(self, logits: Logits, labels: np.ndarray) -> Self:
        levels, rows = self.level.ravel().tolist(), len(labels)
        bounded = [level for level in levels if conformal_rank(rows, level) <= rows]
        found = ALGORITHMS[self.algorithm](logits, labels, self._bins, bounded)
        by_level = {choice.level: choice for choice in found}
        self.choices = [by_level.get(level) or _unbounded(level, rows) for level in levels]
        for note in filter(None, (choice.note for choice in self.choices)):
            warnings.warn(note, LevelWarning, stacklevel=3)
        return self

    def _predict(self, logits: Logits) -> tuple[np.ndarray, np.ndarray]:
        if not self.choices:
            raise InputError("This calibrator has not been fitted. Call fit(logits, labels) first.")
        lower, upper = apply_rules([choice.rule for choice in self.choices], self.level, logits, self._bins)
        return lower, upper


def get_calibrated_pis(
    algorithm: str,
    confidence_level: ArrayLike,
    validation_logits: ArrayLike,
    validation_real_labels: ArrayLike,
    test_logits: ArrayLike,
    bins: ArrayLike,
    centers: ArrayLike,
    *,
    support: Support | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper ends for the test rows, calibrated on the validation rows.

    `algorithm` is "blend", "empirical" or "temperature". `bins` holds the edges.
    """
    level = as_levels(confidence_level, "confidence_level")
    calibrator = BinnedCalibrator(bins, centers, level, algorithm, support=support)
    names = "validation_logits", "validation_real_labels"
    validation = calibrator._labelled(validation_logits, validation_real_labels, *names)
    test = Logits.checked(test_logits, len(calibrator._bins), "test_logits")
    return calibrator._fit(*validation)._predict(test)


def fixed_intervals(
    logits: ArrayLike,
    bins: ArrayLike,
    centers: ArrayLike,
    level: ArrayLike = 0.9,
    temperature: float = 1.0,
    *,
    support: Support | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Uncalibrated ends: the narrowest windows that hold `level` of the softmax's own mass."""
    if not isinstance(temperature, Real) or not 0 < float(temperature) < math.inf:
        raise InputError(f"temperature is {temperature!r}, but must be a finite number above 0.")
    levels, checked = as_levels(level, "level"), Bins.checked(bins, centers, support)
    windows = [Window.holding(mass, float(temperature)) for mass in levels.ravel()]
    lower, upper = apply_rules(windows, levels, Logits.checked(logits, len(checked), "logits"), checked)
    return lower, upper


def _unbounded(level: float, rows: int) -> Choice:
    note = (
        f"Level {level} needs at least {math.ceil(round(level / (1 - level), 6)):,} validation rows, not "
        f"{rows:,}. Every interval is the whole support."
    )
    return Choice(level, Window(1.0, 0.0), rows, rows, note, whole_support=True)
