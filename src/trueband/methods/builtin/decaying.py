"""Quantile tracking with a step that decays."""

import math

import numpy as np
from pydantic import Field

from trueband.compiled import Record
from trueband.methods.damping import Damped, drag
from trueband.methods.kernel import FROM_DATA, PER_SIDE, Rate, given_or, state_fields
from trueband.methods.plain import plain_function
from trueband.methods.recent import RECENT, RangeScaled, remember, within_reach

RANGES = 4.0  # The default c. At the 500th score, the step is then a tenth of the range.


class Decaying(Damped, RangeScaled):
    """q += step (miss - alpha), from q = 0, where the step after n scores is lr c n^-decay.

    `c` defaults to 4 times the range of the last `T_burnin` scores, and q then stays within reach of them.
    The threshold settles on stable scores, and follows a late shift slowly. With a delay, a default
    step of r ranges becomes r / (1 + r damping (ahead - 1)).

    Given `c`, with no delay and scores in [0, B], the miss rate after N outcomes is within
    (B + first step) / (N last step) of alpha: sum the updates by parts.

    Angelopoulos, Barber and Bates 2024, arXiv:2402.01139.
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
