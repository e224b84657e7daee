"""Quantile tracking with a step that decays."""

import math

import numpy as np
from pydantic import Field

from trueband.compiled import Record
from trueband.methods.damping import Damped, drag
from trueband.methods.kernel import FROM_DATA, PER_SIDE, Rate, given_or, state_fields
from trueband.methods.plain import plain_function
from trueband.methods.recent import RECENT, RangeScaled, remember, within_reach

RANGES = 4.0  # The default c, in ranges. At the 500th score, the step is then a tenth of the range.


class Decaying(Damped, RangeScaled):
    """Quantile tracking with a step that shrinks over time.

        q += lr c n^-decay (miss - alpha),    after n scores, starting from q = 0

    The threshold settles on stable scores, and is slow to follow a late shift. If `c` is given, there is no
    delay and the scores lie in [0, B], then the miss rate after N outcomes is within (B + first step) / (N
    last step) of alpha.

    Parameters
    ----------
    lr : float, default 1
        A factor on every step.
    c : float, optional
        The size of the steps, in the units of the scores. The default is 4 times the range of the latest
        scores, and q is then kept near those scores.
    decay : float, default 0.6
        How fast the step shrinks, from 0 to 1.

    References
    ----------
    Angelopoulos, Barber and Bates 2024, "Online conformal prediction with decaying step sizes",
    arXiv:2402.01139.

    Examples
    --------
    >>> import numpy as np, trueband as tb
    >>> scores = np.random.default_rng(0).normal(size=2000)
    >>> q = tb.methods.decaying(scores, alpha=0.1)["q"]
    >>> print(f"{np.mean(scores > q):.1f} of the scores are missed")
    0.1 of the scores are missed
    """

    name = "Decaying"
    lrs = (1.0, 0.5, 0.25, None)
    step_settings = ("lr", "c")
    state = state_fields(recent=RECENT, tracker=PER_SIDE, step=float)

    lr: Rate = 1.0
    c: Rate = FROM_DATA
    decay: float = Field(0.6, ge=0, le=1)

    def issue(self, state: Record, memory: np.ndarray, ticket: Record, side: int) -> float:
        return state.tracker[side]

    def observe(self, state: Record, memory: np.ndarray, ticket: Record, score: float) -> None:
        remember(state.recent, memory, self.T_burnin, score)
        c = given_or(self.c, RANGES * state.recent.earlier_spread)
        decayed = state.arrived**-self.decay
        state.step = self.lr * c * decayed / (1 + self.lr * RANGES * decayed * drag(self))

    def learn(
        self, state: Record, memory: np.ndarray, ticket: Record, side: int, score: float, miss: bool
    ) -> None:
        moved = state.tracker[side] + state.step * (miss - self.alpha)
        state.tracker[side] = within_reach(state.recent, side, moved, 1.0) if math.isnan(self.c) else moved


decaying = plain_function(Decaying, "decaying")
