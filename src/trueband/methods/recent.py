"""The range of the most recent scores. Methods scale their steps by it, so that rates have no units."""

import numpy as np

from trueband.compiled import Record, fields, part
from trueband.methods.kernel import UPPER, Kernel

RECENT = fields(low=float, high=float, earlier_spread=float, slot=int, full=bool)

LEAST_WINDOW = 10  # The range of fewer scores is often so small that `within_reach` would cost coverage.


class RangeScaled(Kernel):
    """A method whose `state.recent` holds the range of the last `T_burnin` scores."""

    def memory_size(self, steps: int) -> int:
        return recent_size(self.T_burnin, steps)

    def observe(self, state: Record, memory: np.ndarray, ticket: Record, score: float) -> None:
        remember(state.recent, memory, self.T_burnin, score)


@part
def recent_window(window: int) -> int:
    """How many scores are kept when `window` are asked for."""
    return max(window, LEAST_WINDOW)


def recent_size(window: int, steps: int) -> int:
    """The floats that `remember` uses, at the start of the memory that it is given."""
    return min(recent_window(window), steps)


@part
def remember(recent: Record, memory: np.ndarray, window: int, score: float) -> None:
    """Add a score, and forget the one that is `window` scores old."""
    window = recent_window(window)
    # The range without this score, so that an outlier does not enlarge the step that it causes.
    recent.earlier_spread = spread(recent)
    slot = np.uintp(recent.slot)
    leaving, memory[slot] = memory[slot], score
    low, high = min(recent.low, score), max(recent.high, score)
    if recent.full:
        # The whole window must be searched only if the score that left was an extreme.
        if (leaving <= low or leaving >= high) and leaving != score:
            low = high = score
            for index in range(np.uintp(window)):
                low, high = min(low, memory[index]), max(high, memory[index])
    elif slot == 0:
        low = high = score
    recent.low, recent.high = low, high
    recent.slot += 1
    if recent.slot == window:
        recent.slot, recent.full = 0, True


@part
def spread(recent: Record) -> float:
    return recent.high - recent.low


@part
def magnitude(recent: Record) -> float:
    """The largest absolute value among the recent scores."""
    return max(recent.high, -recent.low)


@part
def within_reach(recent: Record, side: int, threshold: float, ranges: float) -> float:
    """Clip a threshold to within `ranges` times the range of the recent scores, and at least one range.

    Steps are scaled by that range, so they shrink when the scores go flat or a spike leaves the window.
    Without this, a threshold that was left far away would then never come back.
    """
    low, high = (recent.low, recent.high) if side == UPPER else (-recent.high, -recent.low)
    slack = max(ranges, 1.0) * (high - low)
    return min(max(threshold, low - slack), high + slack)
