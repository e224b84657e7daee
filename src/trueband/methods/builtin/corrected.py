"""Quantile trackers that add a correction to the tracked threshold before they issue it: ECI and COP."""

import math

import numpy as np

from trueband.compiled import Record, part
from trueband.methods.damping import Damped, damped
from trueband.methods.kernel import FROM_DATA, PER_SIDE, SIGN, Rate, given_or, state_fields
from trueband.methods.plain import plain_function
from trueband.methods.recent import RECENT, RangeScaled, recent_window, within_reach

SLOPE = 4.0  # ECI's default c is this over the range, which makes 1/c about one standard deviation.
DISCOUNT = 0.95


class Corrected(Damped, RangeScaled):
    """What ECI and COP share: the recent scores, and a threshold in two parts."""

    lrs = (0.5, 0.1, 0.05, None)

    lr: Rate = 0.1

    def issue(self, state: Record, memory: np.ndarray, ticket: Record, side: int) -> float:
        return state.tracker[side] + state.correction[side]


class ECI(Corrected):
    """Error-quantified conformal inference: quantile tracking, plus a term for how near the miss was.

        h += step (miss - alpha)
        q = h + step u,    where u = x f'(x), x = score - q and f(x) = sigmoid(c x)

    By default h is kept near the latest scores, so that it recovers from spikes and flat stretches.

    Parameters
    ----------
    lr : float, default 0.1
        The step, as a share of the range of the scores before the one that is being judged.
    c : float, optional
        The slope of the sigmoid, in 1 over the units of the scores. The default is 4 over their range. If you
        give it, the rule is the published one, whose first step is `lr` itself.
    cutoff : float, default 0
        u counts only if |x| is at least this many ranges.
    integral : bool, default False
        Whether to replace u by a mean of the earlier u, discounted by 0.95 for each step.
    accumulate : bool, default False
        Whether u stays in h, as it would in gradient descent on a smoothed loss. The authors' program drops
        it after one step. u is negative on average, so keeping it covers far less.

    References
    ----------
    Wu, Hu, Bao, Xia and Zou 2025, "Error-quantified conformal inference for time series", arXiv:2502.00818.

    Examples
    --------
    >>> import numpy as np, trueband as tb
    >>> scores = np.random.default_rng(0).normal(size=2000)
    >>> q = tb.methods.eci(scores, alpha=0.1)["q"]
    >>> print(f"{np.mean(scores > q):.1f} of the scores are missed")
    0.1 of the scores are missed
    """

    name = "ECI"
    step_settings = ("lr", "c")
    state = state_fields(
        recent=RECENT, tracker=PER_SIDE, correction=PER_SIDE, total=PER_SIDE, weight=PER_SIDE
    )

    c: Rate = FROM_DATA
    cutoff: Rate = 0.0
    integral: bool = False
    accumulate: bool = False

    def learn(
        self, state: Record, memory: np.ndarray, ticket: Record, side: int, score: float, miss: bool
    ) -> None:
        reach, excess = state.recent.earlier_spread, score - ticket.threshold[side]
        lr, has_units = damped(self, self.lr), not math.isnan(self.c)
        step = lr if has_units and state.arrived == 1 and not self.cutoff else lr * reach
        term = _error_term(excess * given_or(self.c, SLOPE / reach if reach > 0 else 0.0))
        term *= abs(excess) >= self.cutoff * reach
        if self.integral:
            earlier = state.total[side] / max(state.weight[side], 1.0)
            state.total[side] = DISCOUNT * state.total[side] + term
            state.weight[side] = DISCOUNT * state.weight[side] + 1
            term = earlier
        moved = state.tracker[side] + step * (miss - self.alpha + term * self.accumulate)
        state.tracker[side] = moved if has_units else within_reach(state.recent, side, moved, lr * self.ahead)
        state.correction[side] = 0.0 if self.accumulate else step * term


class COP(Corrected):
    """Quantile tracking, plus a correction from the distribution of the latest scores.

        h += step (miss - alpha)
        q = h - scale step (F(h) - (1 - alpha))

    F is the distribution function of the last `T_burnin` scores. Until there are that many, q = h. h is kept
    near those scores, so that it recovers from spikes and flat stretches.

    Parameters
    ----------
    lr : float, default 0.1
        The step, as a share of the range of the scores before the one that is being judged.
    scale : float, default 0.5
        The size of the correction, relative to the step.

    References
    ----------
    Hu, Wu, Xia and Zou 2026, arXiv:2512.07770.

    Examples
    --------
    >>> import numpy as np, trueband as tb
    >>> scores = np.random.default_rng(0).normal(size=2000)
    >>> q = tb.methods.cop(scores, alpha=0.1)["q"]
    >>> print(f"{np.mean(scores > q):.1f} of the scores are missed")
    0.1 of the scores are missed
    """

    name = "COP"
    state = state_fields(recent=RECENT, tracker=PER_SIDE, correction=PER_SIDE)

    scale: Rate = 0.5

    def learn(
        self, state: Record, memory: np.ndarray, ticket: Record, side: int, score: float, miss: bool
    ) -> None:
        lr = damped(self, self.lr)
        step = lr * state.recent.earlier_spread
        moved = state.tracker[side] + step * (miss - self.alpha)
        state.tracker[side] = hidden = within_reach(state.recent, side, moved, lr * self.ahead)
        if state.recent.full:
            window, above = recent_window(self.T_burnin), 0
            for index in range(np.uintp(window)):
                above += SIGN[side] * memory[index] > hidden
            state.correction[side] = self.scale * step * (above / window - self.alpha)


@part
def _error_term(x: float) -> float:
    """x times the sigmoid's slope at x, in a form that cannot overflow."""
    tail = math.exp(-abs(x))
    return x * tail / (1 + tail) ** 2 if tail > 0 else 0.0


eci = plain_function(ECI, "eci")
cop = plain_function(COP, "cop")
