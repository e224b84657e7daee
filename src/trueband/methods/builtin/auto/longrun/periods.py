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
LONGEST_WEEK = 2016  # Of five-minute steps. A longer cycle costs more memory than its few repeats can repay.

CORRELATION_DECAY = 0.994
CHANGE_RATE = 0.02
CHANGE_LIMIT = 2.0
DETECT_EVERY = 8
LAG_BITS = 511

DETECTOR = fields(
    usual_change=float,
    count=int,
    correlations=(np.float32, LONGEST),  # Of lags 1, 2, ...
    changes=(np.float32, 2 * LONGEST),  # Newest first, and twice over, so that all lags lie side by side.
)


def given_periods(seasonal_period: int) -> tuple[int, int, int]:
    """Each cycle's period, or 0 where it is to be detected."""
    if seasonal_period == 1:
        return 0, 0, 0
    longer = 52 * 7 if seasonal_period == 7 else 7 * seasonal_period
    return seasonal_period, longer if longer <= LONGEST_WEEK else 0, 0


@part
def correlate(detector: Record, change: float) -> None:
    """Take the change from the step before, or 0 at a gap."""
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
    """The best lag for this cycle among those that can be seen `ahead` steps back."""
    shortest, longest = DETECTED_LAGS[cycle]
    shortest = min(max(shortest, ahead), longest)
    # Read as integers, positive floats keep their order. With the lag in the last bits, one integer maximum
    # finds it, and that uses vector instructions where a search over floats does not.
    bits = detector.correlations.view(np.int32)[shortest - 1 : longest]
    best = np.int32(LAG_BITS)
    for index in range(len(bits)):
        best = max(best, np.int32((bits[index] | LAG_BITS) - index))
    return shortest + LAG_BITS - int(best & LAG_BITS)
