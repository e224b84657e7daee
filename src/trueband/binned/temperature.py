"""The `temperature` algorithm: keep the window's mass at the level, and soften the softmax to cover."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from trueband.binned.bins import Bins
from trueband.binned.choice import Choice
from trueband.binned.empirical import calibrate_mass
from trueband.binned.logits import Logits
from trueband.binned.window import Window, covering_tails
from trueband.metrics import conformal_rank

_SCANNED_ROWS = 1000
_COPIED_ROWS = 4000  # At most so many rows of logits are copied at a time.
_TOLERANCE = 1.003  # The search ends when its two temperatures are within this factor.


def calibrate_temperature(
    logits: Logits, labels: np.ndarray, bins: Bins, levels: Sequence[float]
) -> list[Choice]:
    """The lowest temperature that covers as many rows as the conformal rank asks for.

    Coverage can fall as the temperature rises, because the mean drifts to the middle bin. So a scan of some
    rows, from cold to hot, comes before the search on all of them.
    """
    search = _Search(logits, labels, bins)
    return list(map(search.choose, levels))


class _Search:
    def __init__(self, logits: Logits, labels: np.ndarray, bins: Bins) -> None:
        self.logits, self.labels, self.classes, self.bins = logits, labels, bins.of(labels), bins
        self.ladder = logits.temperatures().tolist()
        # What is found at one temperature serves every level.
        self.tails = cache(lambda temperature: covering_tails(logits, self.classes, bins, temperature))
        sample = np.arange(len(logits))[logits.spaced(_SCANNED_ROWS)]
        self.sample_tails = cache(lambda temperature: self._tails_of(sample, temperature))
        if len(sample) == len(logits):
            self.sample_tails = self.tails

    def choose(self, level: float) -> Choice:
        rows, tail = len(self.labels), Window.holding(level, 1.0).tail
        rank = conformal_rank(rows, level)
        promising = level - 3 * math.sqrt(level * (1 - level) / _SCANNED_ROWS)
        for hot in self.ladder:
            if np.mean(self.sample_tails(hot) >= tail) >= promising and self._hits(hot, tail) >= rank:
                found = self._lowered(hot, tail, rank)
                return Choice(level, Window(found, tail), self._hits(found, tail), rows)
        best = max(self.ladder, key=lambda tried: np.sum(self.sample_tails(tried) >= tail))
        (widened,) = calibrate_mass(self.logits, self.labels, self.bins, [level], best)
        note = (
            f"Level {level} is out of reach of temperature alone: the best found, {best:.3g}, covers "
            f"{self._hits(best, tail) / rows:.3f}. The windows were widened until they cover."
        )
        return replace(widened, note=widened.note or note)

    def _lowered(self, hot: float, tail: float, rank: int) -> float:
        """The lowest temperature near `hot` that still has `rank` hits, which are counted on every row."""
        while self._hits(cold := hot / 2, tail) >= rank:
            if cold < self.ladder[0]:
                return hot
            hot = cold
        while self._hits(cold, tail) < rank:
            cold = self._bisect(cold, hot, tail, rank)
        return cold

    def _bisect(self, cold: float, hot: float, tail: float, rank: int) -> float:
        """A guess above `cold`. A row that has one outcome at both ends is presumed to have it between."""
        at_cold, at_hot = self.tails(cold) >= tail, self.tails(hot) >= tail
        while hot / cold > _TOLERANCE:
            tried, undecided = cold * math.sqrt(hot / cold), np.flatnonzero(at_cold != at_hot)
            at_tried = at_hot.copy()
            at_tried[undecided] = self._tails_of(undecided, tried) >= tail
            if at_tried.sum() >= rank:
                hot, at_hot = tried, at_tried
            else:
                cold, at_cold = tried, at_tried
        return hot

    def _hits(self, temperature: float, tail: float) -> int:
        return int(np.sum(self.tails(temperature) >= tail))

    def _tails_of(self, rows: np.ndarray, temperature: float) -> np.ndarray:
        parts = np.split(rows, range(_COPIED_ROWS, len(rows), _COPIED_ROWS))
        return np.concatenate(
            [covering_tails(self.logits[part], self.classes[part], self.bins, temperature) for part in parts]
        )
