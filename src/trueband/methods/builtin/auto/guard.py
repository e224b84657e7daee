"""The guard, which gives Auto's guarantee. It only counts misses, so it holds whatever the model does.

A side's threshold is unbounded while its misses in n outcomes exceed alpha n by the whole allowance. An
unbounded threshold is never missed. So the last miss was issued while the excess was below the allowance, and
at most `ahead` outcomes were still to come then.
"""

import math

import numpy as np

from trueband.compiled import Record, part

HEAD_START, DEVIATIONS = 20.0, 2.0
COUNTS_FROM = 10  # This many outcomes show whether a series can be negative, and whether it is whole.
FREE_SHARE, STIFFNESS = 0.5, 10.0


@part
def allowance(alpha: float, outcomes: int, ahead: int) -> float:
    """How many misses above `alpha * outcomes` a side may have. It is B(n) in docs/auto.md."""
    return math.sqrt(ahead) * (HEAD_START + DEVIATIONS * math.sqrt(alpha * outcomes))


@part
def margin(misses: float, alpha: float, outcomes: int, ahead: int) -> float:
    """How much to widen a threshold, in units of the error's scale.

    It is 0 until half of the allowance is spent, and grows without limit as the rest goes. On data that is
    only awkward, such as sparse counts, that stops the misses before the threshold has to be infinite.
    """
    if misses - alpha * outcomes <= FREE_SHARE * HEAD_START:  # The usual case, which needs no roots.
        return 0.0
    spent = (misses - alpha * outcomes) / allowance(alpha, outcomes, ahead)
    return STIFFNESS * max(spent - FREE_SHARE, 0.0) / (1 - spent) if spent < 1 else math.inf


@part
def as_counts(end: float, history: Record, forecast: float) -> float:
    """Round a finite end if all outcomes have been whole. Keep it at 0 or more if none was negative."""
    if history.count < COUNTS_FROM:
        return end
    end = end if history.fractional else np.rint(end)
    return (end if history.negative or forecast < 0 else max(end, 0.0)) + 0.0  # Never -0.
