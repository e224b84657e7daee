"""One algorithm on one random split of a network's outputs."""

import math
import warnings

import numpy as np

from trueband.binned.bins import Bins, Support
from trueband.binned.calibrator import BinnedCalibrator, fixed_intervals
from trueband.binned.choice import LevelWarning
from trueband.harness.results import Row
from trueband.metrics import covered, interval_score, widths
from trueband.tasks.binned.config import UNCALIBRATED
from trueband.tasks.binned.npz import Outputs

METRICS = ("coverage", "mean_width", "median_width", "interval_score", "infinite_share", "temperature")


def run_trial(
    outputs: Outputs, algorithm: str, levels: list[float], support: Support | None, seed: int
) -> list[Row]:
    """A row for each level: calibrated on half the rows, and scored on the others."""
    logits, labels, edges, centers = outputs
    Bins.checked(edges, centers, support).labels(labels, "the held-out labels")
    validation, test = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
    if algorithm == UNCALIBRATED:
        lowers, uppers = fixed_intervals(logits[test], edges, centers, levels, support=support)
        chosen = [(1.0, "")] * len(levels)
    else:
        calibrator = BinnedCalibrator(edges, centers, levels, algorithm, support=support)
        with warnings.catch_warnings(action="ignore", category=LevelWarning):  # The rows carry the notes.
            lowers, uppers = calibrator.fit(logits[validation], labels[validation]).predict(logits[test])
        chosen = [(choice.rule.temperature, choice.note) for choice in calibrator.choices]
    return [
        {"level": level, **_metrics(labels, test, lower, upper, level), "temperature": heat, "note": note}
        for level, lower, upper, (heat, note) in zip(levels, lowers, uppers, chosen, strict=True)
    ]


def _metrics(labels: np.ndarray, test: np.ndarray, lower: np.ndarray, upper: np.ndarray, level: float) -> Row:
    """Ends are cut to the range of the labels for width and score, which one open end would make infinite."""
    cut_lower, cut_upper = np.clip([lower, upper], labels.min(), labels.max())
    y, sizes = labels[test], widths(cut_lower, cut_upper)
    return {
        "coverage": covered(y, lower, upper).mean(),
        "mean_width": sizes.mean(),
        "median_width": np.median(sizes),
        "interval_score": interval_score(y, cut_lower, cut_upper, 1 - level).mean(),
        "infinite_share": np.mean(widths(lower, upper) == math.inf),
    }
