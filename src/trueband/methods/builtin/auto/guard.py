"""The guarantee, which rests on counts alone and so holds whatever the model does.

While a side's misses in n outcomes exceed alpha n by its whole allowance, its threshold is unbounded. So the
last miss came at a step that was issued within the allowance, with at most `ahead` outcomes still to come.
"""

import math

import numpy as np

from trueband.compiled import Record, part

HEAD_START, DEVIATIONS = 20.0, 2.0
COUNTS_FROM = 10  # This many outcomes show whether a series can be negative, and whether it is whole.
FREE_SHARE, STIFFNESS = 0.5, 10.0


@part
def allowance(alpha: float, outcomes: int, ahead: int) -> float:
    return math.sqrt(ahead) * (HEAD_START + DEVIATIONS * math.sqrt(alpha * outcomes))


@part
def margin(misses: float, alpha: float, outcomes: int, ahead: int) -> float:
    """The scales to add to a threshold: none until half the allowance is spent, and without limit at its end.

    On data that is merely awkward, such as sparse counts, this stops the misses before it has to be infinite.
    """
    if misses - alpha * outcomes <= FREE_SHARE * HEAD_START:  # The usual case, which needs no roots.
        return 0.0
    spent = (misses - alpha * outcomes) / allowance(alpha, outcomes, ahead)
    return STIFFNESS * max(spent - FREE_SHARE, 0.0) / (1 - spent) if spent < 1 else math.inf


@part
def as_counts(end: float, history: Record, forecast: float) -> float:
    """A bounded end that is not negative, and whole, if every outcome so far was."""
    if history.count < COUNTS_FROM:
        return end
    end = end if history.fractional else np.rint(end)
    return (end if history.negative or forecast < 0 else max(end, 0.0)) + 0.0  # Never -0.
