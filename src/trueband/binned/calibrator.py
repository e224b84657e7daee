"""Fit on labelled rows once, then give intervals for any number of new ones."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trueband.binned.bins import Bins, Support
from trueband.binned.blend import calibrate_blend
from trueband.binned.choice import Choice, IntervalRule, LevelWarning, apply_rules
from trueband.binned.density import calibrate_density
from trueband.binned.inputs import Group, as_levels, rows_by_group
from trueband.binned.logits import Logits, Rows
from trueband.binned.sets import apply_as_sets, set_metrics
from trueband.binned.windows import Window, calibrate_mass, calibrate_temperature, whole_support_choice
from trueband.metrics import conformal_rank
from trueband.support.errors import InputError, spelled

# The algorithms by name. Each is given only the levels for which there are enough validation rows.
ALGORITHMS: dict[str, Callable[[Logits, np.ndarray, Bins, Sequence[float]], list[Choice]]] = {
    "temperature": calibrate_temperature,
    "empirical": calibrate_mass,
    "blend": calibrate_blend,
    "density": calibrate_density,
}
_PAPER_NAMES = {"Temperature Scaling": "temperature", "Empirical Calibration": "empirical"}


def algorithm_name(given: object, names: Iterable[str] = ALGORITHMS) -> str:
    """The one of `names` that is meant, in any case or under the name that its paper uses."""
    found = spelled("algorithm", given, [*names, *_PAPER_NAMES])
    return _PAPER_NAMES.get(found, found)


class BinnedCalibrator:
    """Calibrated intervals from a network that predicts a softmax over bins of the label.

    Call `fit` on validation rows that the network was not trained on, and then `predict` on new rows from the
    same population. This does not suit time series.

    Parameters
    ----------
    bins : array_like, shape (bins + 1,)
        The edges of the bins, in rising order. The outer two may be infinite.
    centers : array_like, shape (bins,)
        One point inside each bin.
    level : float or list of float, default 0.9
        The wanted coverage, between 0 and 1. The interval of each level contains those of lower levels.
    algorithm : str, default "blend"
        How the softmax becomes an interval.

        - "blend": each end is a learnt blend of the softmax's quantiles, moved by a conformal margin.
        - "empirical": a window of bins grows around the mean until it holds a calibrated mass.
        - "temperature": that mass is `level`, and the softmax's temperature is calibrated instead.
        - "density": the densest bins are taken first, so a set may have several pieces. See `predict_sets`.

        The paper's names "Temperature Scaling" and "Empirical Calibration" are accepted too.
    support : (float or None, float or None), optional
        The least and the greatest label that is possible, which no interval passes. None leaves a side open.
        The default is the outer edges of `bins`.

    Attributes
    ----------
    choices : list of Choice
        What `fit` settled on, for each group and level.

    References
    ----------
    "temperature" and "empirical" are from Keren, Cummins and Schuller 2018, "Calibrated prediction intervals
    for neural network regressors". "blend" builds on Romano, Patterson and Candès 2019, "Conformalized
    quantile regression". "density" is from Izbicki, Shimizu and Stern 2022, "CD-split and HPD-split". See
    docs/binned.md.

    Examples
    --------
    >>> import numpy as np
    >>> from trueband.binned import BinnedCalibrator, prepare_bins_and_centers
    >>> bins, centers = prepare_bins_and_centers(-5, 5, 40)
    >>> random = np.random.default_rng(0)
    >>> means = random.uniform(-1, 1, 4000)
    >>> logits, labels = -((centers - means[:, None]) ** 2), random.normal(means)
    >>> calibrator = BinnedCalibrator(bins, centers, level=0.9).fit(logits[:2000], labels[:2000])
    >>> lower, upper = calibrator.predict(logits[2000:])
    >>> lower.shape, calibrator.predict_sets(logits[2000:])[0].shape
    ((2000,), (2000, 1))
    >>> round(calibrator.assess(logits[2000:], labels[2000:])[0]["coverage"], 1)
    0.9
    >>> calibrator.save("calibrator.npz")
    >>> BinnedCalibrator.load("calibrator.npz").algorithm
    'blend'
    """

    def __init__(
        self,
        bins: ArrayLike,
        centers: ArrayLike,
        level: ArrayLike = 0.9,
        algorithm: str = "blend",
        *,
        support: Support | None = None,
    ) -> None:
        self.algorithm, self.level = algorithm_name(algorithm), as_levels(level, "level")
        self._bins = Bins.checked(bins, centers, support)
        self.choices: list[Choice] = []

    def fit(self, logits: ArrayLike, labels: ArrayLike, *, groups: ArrayLike | None = None) -> Self:
        """Calibrate on rows that the network was not trained on. The rows themselves are not kept.

        If there are too few rows for a level, its intervals are the whole support, with a `LevelWarning`.

        Parameters
        ----------
        logits : array_like, shape (rows, bins)
            The network's logits, log probabilities or probabilities, as an array, frame or tensor.
        labels : array_like, shape (rows,)
            The true value of each row.
        groups : array_like, shape (rows,), optional
            Text or a number for each row. Each group is then calibrated on its own rows, so that the level
            holds within it. Aim for 200 rows in each.

        Returns
        -------
        BinnedCalibrator
            This calibrator.
        """
        return self._fit(*self._labelled(logits, labels, "logits", "labels"), groups)

    def predict(self, logits: ArrayLike, *, groups: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper end of each row's interval.

        Parameters
        ----------
        logits : array_like, shape (rows, bins)
            The network's logits, log probabilities or probabilities, as an array, frame or tensor. A single
            row may be a flat array.
        groups : array_like, optional
            The group of each row, or one group for all. Give it if, and only if, `fit` had groups.

        Returns
        -------
        lower, upper : ndarray
            Their shape is (rows,) for one level, and (levels, rows) for a list. A flat row gives no axis of
            rows.
        """
        return self._predict(Logits.checked(logits, len(self._bins), "logits"), groups)

    def predict_sets(
        self, logits: ArrayLike, *, groups: ArrayLike | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ends of each piece of each row's prediction set. Only "density" gives more than one piece.

        Parameters
        ----------
        logits : array_like, shape (rows, bins)
            The network's logits, log probabilities or probabilities, as an array, frame or tensor. A single
            row may be a flat array.
        groups : array_like, optional
            The group of each row, or one group for all. Give it if, and only if, `fit` had groups.

        Returns
        -------
        lower, upper : ndarray
            As from `predict`, with a further, last axis of pieces in rising order. A row that has fewer
            pieces than others is padded with NaN.
        """
        rows = Logits.checked(logits, len(self._bins), "logits")
        sets = self._sets(rows, groups)
        lower, upper = sets.reshape(2, *self.level.shape, *rows.row_shape, sets.shape[-1])
        return lower, upper

    def assess(
        self, logits: ArrayLike, labels: ArrayLike, *, groups: ArrayLike | None = None
    ) -> list[dict[str, Any]]:
        """The coverage, width and score of the intervals or sets on labelled rows.

        Parameters
        ----------
        logits : array_like, shape (rows, bins)
            The network's logits, log probabilities or probabilities, as an array, frame or tensor.
        labels : array_like, shape (rows,)
            The true value of each row.
        groups : array_like, shape (rows,), optional
            The group of each row, to get a result for each group. It is needed if `fit` had groups, and
            allowed if not.

        Returns
        -------
        list of dict
            One for each group and level, with `level`, `coverage`, `infinite_share`, `mean_width`,
            `interval_score` and, if there are groups, `group`.
        """
        rows, y = self._labelled(logits, labels, "logits", "labels")
        lowers, uppers = self._sets(rows, None if None in self._rules() else groups)
        return [
            ({} if group is None else {"group": group}) | _summary(y[own], lower[own], upper[own], level)
            for group, own in _parts(groups, len(y))
            for level, lower, upper in zip(self.level.ravel().tolist(), lowers, uppers, strict=True)
        ]

    def save(self, path: str | Path) -> None:
        """Write the fitted calibrator to a file, which holds no pickle and no validation rows.

        Parameters
        ----------
        path : str or Path
            The file, by convention an `.npz`.
        """
        # Imported here and in `load`, because the file libraries would slow every import of this package.
        from trueband.binned.saving import write_calibrator

        self._check_fitted()
        settings = {
            "bins": self._bins.edges,
            "centers": self._bins.centers,
            "level": self.level,
            "algorithm": self.algorithm,
            "support": (self._bins.low, self._bins.high),
        }
        write_calibrator(Path(path), settings, self.choices)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """The calibrator that `save` wrote.

        Parameters
        ----------
        path : str or Path
            A file from this release or an earlier one.

        Returns
        -------
        BinnedCalibrator
        """
        from trueband.binned.saving import read_calibrator

        settings, choices = read_calibrator(Path(path))
        calibrator = cls(**settings)
        calibrator.choices = choices
        return calibrator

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

    def _fit(self, logits: Logits, labels: np.ndarray, groups: ArrayLike | None = None) -> Self:
        self.choices = [
            _in_group(choice, group)
            for group, rows in _parts(groups, len(labels))
            for choice in self._choose(logits[rows], labels[rows])
        ]
        for note in filter(None, (choice.note for choice in self.choices)):
            warnings.warn(note, LevelWarning, stacklevel=3)
        return self

    def _choose(self, logits: Logits, labels: np.ndarray) -> list[Choice]:
        levels, rows = self.level.ravel().tolist(), len(labels)
        bounded = [level for level in levels if conformal_rank(rows, level) <= rows]
        found = ALGORITHMS[self.algorithm](logits, labels, self._bins, bounded)
        by_level = {choice.level: choice for choice in found}
        return [by_level.get(level) or _unbounded(level, rows) for level in levels]

    def _predict(self, logits: Logits, groups: ArrayLike | None = None) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = self._ends(logits, groups).reshape(2, *self.level.shape, *logits.row_shape)
        return lower, upper

    def _ends(self, logits: Logits, groups: ArrayLike | None) -> np.ndarray:
        ends = np.empty((2, self.level.size, len(logits)))
        for rows, rules in self._served(groups, len(logits)):
            ends[..., rows] = apply_rules(rules, self.level, logits[rows], self._bins)
        return ends

    def _sets(self, logits: Logits, groups: ArrayLike | None) -> np.ndarray:
        if self.algorithm != "density":
            return self._ends(logits, groups)[..., None]
        return apply_as_sets(self._served(groups, len(logits)), self.level.size, logits, self._bins)

    def _served(self, groups: ArrayLike | None, rows: int) -> list[tuple[Rows, list[IntervalRule]]]:
        """The rows of each group, with that group's rule for each level."""
        rules, parts = self._rules(), _parts(groups, rows)
        if (groups is None) != (None in rules):
            raise InputError("Give `groups` both when you fit and when you predict, or at neither.")
        for group in (group for group, _ in parts if group not in rules):
            known = ", ".join(map(repr, list(rules)[:30]))
            raise InputError(f"The group {group!r} had no validation rows. Groups that had some: {known}.")
        return [(own, rules[group]) for group, own in parts]

    def _rules(self) -> dict[Group | None, list[IntervalRule]]:
        self._check_fitted()
        rules: dict[Group | None, list[IntervalRule]] = {}
        for choice in self.choices:
            rules.setdefault(choice.group, []).append(choice.rule)
        return rules

    def _check_fitted(self) -> None:
        if not self.choices:
            raise InputError("This calibrator has not been fitted. Call fit(logits, labels) first.")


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
    """Intervals for the test rows, calibrated on the validation rows, in one call.

    The arguments are those of the paper's program. `BinnedCalibrator` does the same in two steps, and also
    has groups, sets and saving.

    Parameters
    ----------
    algorithm : str
        "blend", "empirical", "temperature" or "density", as `BinnedCalibrator` describes them.
    confidence_level : float or list of float
        The wanted coverage, such as 0.9.
    validation_logits : array_like, shape (validation rows, bins)
        Logits or probabilities, for rows that the network was not trained on.
    validation_real_labels : array_like, shape (validation rows,)
        The true value of each of those rows.
    test_logits : array_like, shape (rows, bins)
        Logits or probabilities, for the rows that need intervals.
    bins : array_like, shape (bins + 1,)
        The edges of the bins, in rising order. The outer two may be infinite.
    centers : array_like, shape (bins,)
        One point inside each bin.
    support : (float or None, float or None), optional
        The least and the greatest label that is possible, which no interval passes. None leaves a side open.
        The default is the outer edges of `bins`.

    Returns
    -------
    lower, upper : ndarray
        Their shape is (rows,) for one level, and (levels, rows) for a list.

    References
    ----------
    Keren, Cummins and Schuller 2018, "Calibrated prediction intervals for neural network regressors".

    Examples
    --------
    >>> from trueband.binned import get_calibrated_pis
    >>> logits, labels = [[0, 3, 0]] * 20, [1.4] * 19 + [2.2]
    >>> bins, centers = [0, 1, 2, 3], [0.5, 1.5, 2.5]
    >>> get_calibrated_pis("empirical", 0.8, logits, labels, [[0, 3, 0], [0, 0, 5]], bins, centers)
    (array([1., 2.]), array([2., 3.]))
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
    """Uncalibrated intervals: the narrowest windows of bins around the mean that hold `level` of the mass.

    Nothing is promised about their coverage.

    Parameters
    ----------
    logits : array_like, shape (rows, bins)
        The network's logits, log probabilities or probabilities, as an array, frame or tensor. A single row
        may be a flat array.
    bins : array_like, shape (bins + 1,)
        The edges of the bins, in rising order. The outer two may be infinite.
    centers : array_like, shape (bins,)
        One point inside each bin.
    level : float or list of float, default 0.9
        The share of the softmax's mass to hold.
    temperature : float, default 1
        What the logits are divided by. A higher one gives wider intervals.
    support : (float or None, float or None), optional
        The least and the greatest label that is possible, which no interval passes. None leaves a side open.
        The default is the outer edges of `bins`.

    Returns
    -------
    lower, upper : ndarray
        Their shape is (rows,) for one level, and (levels, rows) for a list.

    References
    ----------
    Keren, Cummins and Schuller 2018, "Calibrated prediction intervals for neural network regressors".

    Examples
    --------
    >>> from trueband.binned import fixed_intervals
    >>> fixed_intervals([[0.1, 0.8, 0.1]], [0, 1, 2, 3], [0.5, 1.5, 2.5], level=0.7)
    (array([1.]), array([2.]))
    """
    if not isinstance(temperature, Real) or not 0 < float(temperature) < math.inf:
        raise InputError(f"temperature is {temperature!r}, but must be a finite number above 0.")
    levels, checked = as_levels(level, "level"), Bins.checked(bins, centers, support)
    windows = [Window.holding(mass, float(temperature)) for mass in levels.ravel()]
    rows = Logits.checked(logits, len(checked), "logits")
    lower, upper = apply_rules(windows, levels, rows, checked).reshape(2, *levels.shape, *rows.row_shape)
    return lower, upper


def _parts(groups: ArrayLike | None, rows: int) -> list[tuple[Group | None, Rows]]:
    """Each group with its rows. With no groups it is a slice, so that the logits are not copied."""
    return [(None, slice(None))] if groups is None else list(rows_by_group(groups, rows).items())


def _in_group(choice: Choice, group: Group | None) -> Choice:
    if group is None:
        return choice
    return replace(choice, group=group, note=choice.note and f"Group {group!r}: {choice.note}")


def _unbounded(level: float, rows: int) -> Choice:
    fewest = math.ceil(round(level / (1 - level), 6))
    cause = f"Level {level} needs at least {fewest:,} validation rows, not {rows:,}."
    return whole_support_choice(level, rows, cause)


def _summary(labels: np.ndarray, lower: np.ndarray, upper: np.ndarray, level: float) -> dict[str, Any]:
    covered, widths, scores = set_metrics(labels, lower, upper, level)
    return {
        "level": level,
        "coverage": float(covered.mean()),
        "infinite_share": float(np.isinf(widths).mean()),
        "mean_width": float(widths.mean()),
        "interval_score": float(scores.mean()),
    }
