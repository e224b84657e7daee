"""Quantile trackers that issue their hidden threshold plus a correction: ECI and COP."""

import math

import numpy as np

from trueband.compiled import Record, part
from trueband.methods.damping import Damped, damped
from trueband.methods.kernel import FROM_DATA, PER_SIDE, SIGN, Rate, given_or, state_fields
from trueband.methods.plain import plain_function
from trueband.methods.recent import RECENT, RangeScaled, recent_window, within_reach

SLOPE = 4.0  # ECI's c times the range, which makes 1/c about one standard deviation.
DISCOUNT = 0.95


class Corrected(Damped, RangeScaled):
    """What ECI and COP share: the recent scores, and a threshold in two parts."""

    lrs = (0.5, 0.1, 0.05, None)

    lr: Rate = 0.1

    def issue(self, state: Record, memory: np.ndarray, ticket: Record, side: int) -> float:
        return state.tracker[side] + state.correction[side]


class ECI(Corrected):
    """h += step (miss - alpha), and q = h + step u, where u = x f'(x), x = score - q and f(x) = sigmoid(c x).

    The step is `lr` times the range of the `T_burnin` scores before the one judged. By default `c` is 4 over
    that range, and h stays within reach of those scores. Given `c`, the first step is `lr`, as published.

    With a delay, the default rate is lr / (1 + lr damping (ahead - 1)).

    The authors' program drops u after one step, and so does the default. With `accumulate` it stays in h, as
    it would in gradient descent on a smoothed loss; u is negative on average, so that covers far less. With a
    `cutoff`, u counts only where |x| is at least so many ranges. With `integral`, a mean of the earlier u,
    discounted by 0.95 a step, takes its place.

    Wu, Hu, Bao, Xia and Zou 2025, arXiv:2502.00818. No guarantee is quoted.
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
    """h += step (miss - alpha), and q = h - scale step (F(h) - 1 + alpha).

    F is the distribution of the last `T_burnin` scores; until there are so many, q = h. The step is `lr`
    times the range of the `T_burnin` scores before the one judged, and h stays within reach of them.

    With a delay, the default rate is lr / (1 + lr damping (ahead - 1)).

    Hu, Wu, Xia and Zou 2026, arXiv:2512.07770. No guarantee is quoted.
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
