"""Adding up one band's hits, misses, widths and scores in each group of rows.

Misses come together, so rows are not independent evidence. To measure that, each group is cut into blocks of
time, and the coverage of the blocks is compared. A shock may hit all the rows of one time, or all those of
one cutoff. So there are two cuts: cut 0 is by time, and cut 1 by cutoff.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from trueband import metrics
from trueband.compiled import compiled, fields, part

_covered, _widths = part(metrics.covered), part(metrics.widths)
_interval_score, _upper_score = part(metrics.interval_score), part(metrics.upper_score)
# A group's number of rows, its longest horizon less one, and its first and last step under each cut.
_EXTENT = fields(rows=int, horizon=int, first=(int, 2), last=(int, 2))
_SUMS = fields(below=int, above=int, score=float)


class Tally(NamedTuple):
    """Each array has a value for each group that has rows."""

    rows: np.ndarray
    coverage: np.ndarray
    effective_rows: np.ndarray
    below_share: np.ndarray
    above_share: np.ndarray
    median_width: np.ndarray
    score: np.ndarray


class Blocks:
    """The group and the blocks of each scored row. Bands that score the same rows can share one of these."""

    def __init__(
        self, group: np.ndarray, steps: np.ndarray, first_steps: np.ndarray, is_scored: np.ndarray
    ) -> None:
        group, steps, first_steps = (_read_only(each, np.int64) for each in (group, steps, first_steps))
        extents = np.zeros(group.max(initial=0) + 1, _EXTENT)
        extents["first"] = len(steps)
        _find_extents(extents, group, steps, first_steps, is_scored)
        (first, first_issued), last = extents["first"].T, extents["last"][:, 0]
        span, horizon = np.maximum(last - first_issued, 0) + 1, extents["horizon"] + 1
        counts = metrics.block_count(span, horizon)
        self.group, self.is_scored, self.sizes = group, is_scored, extents["rows"]
        self.filled = np.flatnonzero(self.sizes)
        self.windows = (span / horizon)[self.filled]
        self.series = self.sizes[self.filled] / (last - first + 1)[self.filled]
        self.block = np.empty((2, len(group)), np.uint8)
        self.rows = np.zeros((2, len(extents), counts.max()), np.int64)
        _find_blocks(self.block, self.rows, extents, counts, group, steps, first_steps, is_scored)

    def tally(self, y: np.ndarray, lower: np.ndarray, upper: np.ndarray, alpha: float) -> Tally:
        sums, misses = np.zeros(len(self.sizes), _SUMS), np.zeros_like(self.rows)
        starts, widths = np.cumsum(self.sizes) - self.sizes, np.empty(self.sizes.sum())
        y, lower, upper = (_read_only(each, float) for each in (y, lower, upper))
        _add_up(
            sums,
            misses,
            widths,
            starts.copy(),
            self.group,
            self.block,
            self.is_scored,
            y,
            lower,
            upper,
            alpha,
        )
        sizes, sums, rows = self.sizes[self.filled], sums[self.filled], self.rows[:, self.filled]
        hits = rows - misses[:, self.filled]
        return Tally(
            sizes,
            hits[0].sum(axis=1) / sizes,
            metrics.effective_rows(hits, rows, self.windows, self.series).min(axis=0),
            sums["below"] / sizes,
            sums["above"] / sizes,
            _medians(widths, starts[self.filled], sizes),
            sums["score"] / sizes,
        )


def _read_only(column: np.ndarray, kind: type) -> np.ndarray:
    """numba would compile again for each mix of writable, read-only and strided columns."""
    return np.broadcast_to(np.ascontiguousarray(column, kind), column.shape)


@compiled
def _find_extents(
    extents: np.ndarray, group: np.ndarray, steps: np.ndarray, first_steps: np.ndarray, is_scored: np.ndarray
) -> None:
    for row in range(len(group)):
        if is_scored[row]:
            own = extents[group[row]]
            own.rows += 1
            own.horizon = max(own.horizon, steps[row] - first_steps[row])
            for cut, step in enumerate((steps[row], first_steps[row])):
                own.first[cut], own.last[cut] = min(own.first[cut], step), max(own.last[cut], step)


@compiled
def _find_blocks(
    block: np.ndarray,
    rows: np.ndarray,
    extents: np.ndarray,
    counts: np.ndarray,
    group: np.ndarray,
    steps: np.ndarray,
    first_steps: np.ndarray,
    is_scored: np.ndarray,
) -> None:
    for row in range(len(group)):
        if is_scored[row]:
            own = extents[group[row]]
            for cut, step in enumerate((steps[row], first_steps[row])):
                span = own.last[cut] - own.first[cut] + 1
                block[cut, row] = int((step - own.first[cut]) * counts[group[row]] / span)
                rows[cut, group[row], block[cut, row]] += 1


@compiled
def _add_up(
    sums: np.ndarray,
    misses: np.ndarray,
    widths: np.ndarray,
    places: np.ndarray,
    group: np.ndarray,
    block: np.ndarray,
    is_scored: np.ndarray,
    y: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    alpha: float,
) -> None:
    """Fill in `sums`, `misses` and `widths`. Each group's widths are written from its index in `places`."""
    for row in range(len(group)):
        if not is_scored[row]:
            continue
        code, outcome, low, high = group[row], y[row], lower[row], upper[row]
        own = sums[code]
        own.below += outcome < low
        own.above += outcome > high
        if low == -np.inf:
            own.score += _upper_score(outcome, high, alpha)
        elif high == np.inf:
            own.score += _upper_score(-outcome, -low, alpha)
        else:
            own.score += _interval_score(outcome, low, high, alpha)
        for cut in range(2):
            misses[cut, code, block[cut, row]] += not _covered(outcome, low, high)
        widths[places[code]] = _widths(low, high)
        places[code] += 1


def _medians(values: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The median of each group's values. One partition is several times as fast as `np.median`."""
    medians = np.empty(len(sizes))
    for size in np.unique(sizes).tolist():  # Groups of the same size are partitioned in one call.
        same, middle = sizes == size, size // 2
        groups = sliding_window_view(values, size)[starts[same]]
        groups.partition(middle)
        upper = groups[:, middle]
        medians[same] = upper if size % 2 else (groups[:, :middle].max(axis=1) + upper) / 2
    return medians
