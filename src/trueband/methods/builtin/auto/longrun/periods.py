"""Which three periods Auto follows: a short one, a long one, and whichever the data show most strongly.

The short one is the seasonal period, and the long one its week or year. Where those are not given they are
detected, as the lags at which the series' changes correlate best.
"""

import numpy as np

from trueband.compiled import Record, fields, part
from trueband.methods.builtin.auto.smoothing import clip, smooth

CYCLES = 3
SHORTEST, LONGEST = 3, 400
DETECTED_LAGS = ((SHORTEST, 32), (100, LONGEST), (SHORTEST, LONGEST))  # For each cycle, when it is not given.
LONGEST_WEEK = 2016  # A week of five-minute steps. A longer cycle repeats too rarely to be worth its memory.

CORRELATION_DECAY = 0.994
CHANGE_RATE = 0.02
CHANGE_LIMIT = 2.0
DETECT_EVERY = 8
LAG_BITS = 511

DETECTOR = fields(
    usual_change=float,
    count=int,
    correlations=(np.float32, LONGEST),  # Of lags 1, 2, ...
    # A ring, newest first. It is stored twice in a row, so that all lags can be read as one slice.
    changes=(np.float32, 2 * LONGEST),
)


def given_periods(seasonal_period: int) -> tuple[int, int, int]:
    """Each cycle's period, or 0 where it is to be detected."""
    if seasonal_period == 1:
        return 0, 0, 0
    longer = 52 * 7 if seasonal_period == 7 else 7 * seasonal_period
    return seasonal_period, longer if longer <= LONGEST_WEEK else 0, 0


@part
def correlate(detector: Record, change: float) -> None:
    """Update the correlation at every lag with the newest one-step change, which is 0 at a gap."""
    detector.count += 1
    detector.usual_change = smooth(detector.usual_change, abs(change), CHANGE_RATE, detector.count)
    newest = np.float32(clip(change / detector.usual_change, CHANGE_LIMIT) if change else 0.0)
    slot = np.uintp(-detector.count % LONGEST)
    earlier = detector.changes[slot + np.uintp(1) :]
    for lag in range(LONGEST):
        detector.correlations[lag] = (
            np.float32(CORRELATION_DECAY) * detector.correlations[lag] + newest * earlier[lag]
        )
    detector.changes[slot] = detector.changes[slot + np.uintp(LONGEST)] = newest


@part
def detect(detector: Record, cycle: int, ahead: int) -> int:
    """The lag in this cycle's range that correlates best. Lags shorter than `ahead` are passed over."""
    shortest, longest = DETECTED_LAGS[cycle]
    shortest = min(max(shortest, ahead), longest)
    # This is an argmax that vectorizes. Positive floats keep their order when their bits are read as
    # integers. The lowest bits are overwritten with the lag, so the largest integer also says which lag it
    # is.
    bits = detector.correlations.view(np.int32)[shortest - 1 : longest]
    best = np.int32(LAG_BITS)
    for index in range(len(bits)):
        best = max(best, np.int32((bits[index] | LAG_BITS) - index))
    return shortest + LAG_BITS - int(best & LAG_BITS)
