"""One method's intervals on one series, with each outcome judged, and how to thin them for drawing.

Each block of steps is reduced to one value, so that a long series keeps its extremes and its misses.
"""

from dataclasses import dataclass, fields

import numpy as np

from trueband import metrics


@dataclass(frozen=True)
class Track:
    """Arrays of one length. `scored` marks the steps that have both an outcome and an interval."""

    y: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    scored: np.ndarray

    def __getitem__(self, steps: slice) -> "Track":
        return Track(*(getattr(self, field.name)[steps] for field in fields(self)))

    @property
    def missed(self) -> np.ndarray:
        """NaN bounds hold nothing, so an empty interval is a miss."""
        return self.scored & ~metrics.covered(self.y, self.lower, self.upper)

    def rolling_coverage(self, window: int) -> np.ndarray:
        """At each scored step, the share covered among the last `window` scored ones; NaN until that many."""
        steps = np.flatnonzero(self.scored)
        window = max(1, min(window, len(steps)))
        coverage = np.full(len(self.y), np.nan)
        coverage[steps[window - 1 :]] = metrics.rolling_coverage(~self.missed[steps], window)
        return coverage


def stride_for(steps: int, most: int) -> int:
    """The shortest block that leaves no more than `most` blocks."""
    return max(1, -(-steps // max(most, 1)))


def lowest(values: np.ndarray, stride: int) -> np.ndarray:
    """Each block's least value; NaN only where the whole block is."""
    return np.fmin.reduceat(values, np.arange(0, len(values), stride))


def highest(values: np.ndarray, stride: int) -> np.ndarray:
    return np.fmax.reduceat(values, np.arange(0, len(values), stride))
