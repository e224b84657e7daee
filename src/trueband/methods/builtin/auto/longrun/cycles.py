"""Seasonal features: what the series did at the same point of earlier cycles.

Each cycle has a ring buffer with a row for each step. A row holds running means over its step and the steps
one, two or more periods before it. So when the detected period changes, nothing has to be rebuilt: the means
adapt to the new period as outcomes come in.
"""

import math

import numpy as np

from trueband.compiled import Record, fields, part
from trueband.methods.builtin.auto.longrun.periods import CYCLES, DETECTED_LAGS

PLAIN, ROOT = 0, 1  # The views (see `model`) that use cycles: the data as it is, and its fourth root.
PER_VIEW = (float, 2)
Pair = tuple[float, float]

CYCLE_RATE, SLOW_CYCLE_RATE, ERROR_RATE = 0.15, 0.03, 0.35

ROW = fields(
    count=float,
    surprise=float,  # The size of the error, over its usual size, less one.
    level=PER_VIEW,
    mean_level=PER_VIEW,
    mean_error=PER_VIEW,  # The mean error of this view's predicted location.
    mean_step=PER_VIEW,  # The change over one step.
    mean_change=PER_VIEW,  # The change over `ahead` steps.
    slow_change=PER_VIEW,
)
# `odd_step` is how far the newest one-step change was from the mean of its row.
CYCLE = fields(period=int, first_row=int, rows=int, newest=int, odd_step=PER_VIEW)
FEATURES_PER_CYCLE = 5


def ring_sizes(periods: tuple[int, ...]) -> list[int]:
    return [periods[cycle] or DETECTED_LAGS[cycle][1] for cycle in range(CYCLES)]


@part
def row_ahead(cycle: Record, rows: np.ndarray, steps: int) -> Record:
    """The latest row at the same phase as the step that lies `steps` after the newest."""
    back = cycle.period - steps if steps <= cycle.period else -steps % cycle.period
    slot = cycle.newest - back
    return rows[np.uintp(cycle.first_row + slot + cycle.rows * (slot < 0))]


@part
def open_row(cycle: Record, rows: np.ndarray) -> Record:
    """Advance the ring by a step, and return the new row.

    It starts as a copy of the row one period earlier. If the step has no outcome, it stays that way.
    """
    earlier = row_ahead(cycle, rows, 1)
    cycle.newest = 0 if cycle.newest + 1 == cycle.rows else cycle.newest + 1
    slot = np.uintp(cycle.first_row + cycle.newest)
    rows[slot] = earlier
    return rows[slot]


@part
def fill_row(
    cycle: Record, row: Record, levels: Pair, steps: Pair, changes: Pair, errors: Pair, surprise: float
) -> None:
    """Update a newly opened row with its step's outcome."""
    row.count += 1
    rate, slow_rate = max(CYCLE_RATE, 1 / row.count), max(SLOW_CYCLE_RATE, 1 / row.count)
    row.surprise += max(CYCLE_RATE, 1 / (row.count + 1)) * (surprise - row.surprise)
    for view in (PLAIN, ROOT):
        row.level[view] = levels[view]
        row.mean_level[view] += rate * (levels[view] - row.mean_level[view])
        row.mean_error[view] += ERROR_RATE * (errors[view] - row.mean_error[view])
        cycle.odd_step[view] = steps[view] - row.mean_step[view]
        row.mean_step[view] += rate * cycle.odd_step[view]
        if not math.isnan(changes[view]):
            row.mean_change[view] += rate * (changes[view] - row.mean_change[view])
            row.slow_change[view] += slow_rate * (changes[view] - row.slow_change[view])


@part
def cycle_features(row: Record, view: int, newest: float, features: np.ndarray) -> None:
    """Write a cycle's five features: four estimates of the change from the newest outcome, one of the error.

    They are 0 until the series has completed one cycle.
    """
    seen = row.count > 0
    features[0] = (row.level[view] - newest) * seen
    features[1] = (row.mean_level[view] - newest) * seen
    features[2] = row.mean_error[view]
    features[3] = row.mean_change[view]
    features[4] = row.slow_change[view]
