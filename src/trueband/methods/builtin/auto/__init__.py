"""Auto, the default method: a learned model of the scores inside a guard that counts misses."""

import math
from statistics import NormalDist

import numpy as np

from trueband.compiled import Record
from trueband.methods.builtin.auto.cycles import PLAIN, ROOT, ROW, ring_sizes
from trueband.methods.builtin.auto.feedback import track_offset, track_quantiles
from trueband.methods.builtin.auto.guard import allowance, margin
from trueband.methods.builtin.auto.learning import take_outcome
from trueband.methods.builtin.auto.mixing import reweigh
from trueband.methods.builtin.auto.model import MODEL_SIZE, PLAN, PREDICTION, ROW_SIZE, model_in, start_model
from trueband.methods.builtin.auto.periods import given_periods
from trueband.methods.builtin.auto.predicting import predict_views, side_threshold
from trueband.methods.builtin.auto.repeats import REPEATS, is_stuck
from trueband.methods.kernel import LOWER, PER_SIDE, UPPER, Kernel, state_fields, ticket_fields
from trueband.methods.plain import plain_function
from trueband.support.vectors import load, total

WARM_UP = 5  # Outcomes before the first bounded threshold.
OVERFLOW = 1e290


class Auto(Kernel):
    """Predict where the score will fall and how far it will stray, then let feedback correct what is left.

    Twelve experts each issue location + scale x quantile, and are mixed by their record. There is nothing to
    set. Because it corrects the forecast, the band need not contain it. It is never empty.

    On any sequence, among T outcomes a side has at most alpha T + sqrt(ahead) (20 + 2 sqrt(alpha T)) + ahead
    misses: while it is over that allowance, its threshold is unbounded.
    """

    name = "Auto"
    never_empty = True
    state = state_fields(plan=PLAN, misses=PER_SIDE, repeats=REPEATS)
    ticket = ticket_fields(prediction=PREDICTION, proposed=PER_SIDE)

    @classmethod
    def miss_bound(cls, alpha: float, outcomes: int, ahead: int) -> float:
        return alpha * outcomes + allowance(alpha, outcomes, ahead) + ahead

    def start(self, states: np.ndarray) -> None:
        normal, periods = NormalDist(), given_periods(self.seasonal_period)
        quantile = -normal.inv_cdf(self.alpha)
        # Where the density is thin, a quantile has to move further to change its miss rate.
        thinness = normal.pdf(normal.inv_cdf(0.05)) / normal.pdf(quantile)
        mean_error = math.sqrt(2 / math.pi)
        sizes = ring_sizes(periods)
        paces = math.sqrt(thinness) / self.ahead, thinness / self.ahead**0.25
        states["plan"] = (periods, sizes, sum(sizes), quantile / mean_error, *paces)

    def memory_size(self, steps: int) -> int:
        return MODEL_SIZE + ROW_SIZE * (sum(ring_sizes(given_periods(self.seasonal_period))) + self.ahead)

    def prepare(self, state: Record, memory: np.ndarray, ticket: Record) -> None:
        model, proposed = model_in(memory), ticket.proposed
        ticket.prediction.made = model.count > 0
        if not ticket.prediction.made:  # Every score so far was the same.
            proposed[UPPER], proposed[LOWER] = state.repeats.score, -state.repeats.score
            return
        predict_views(model, memory[MODEL_SIZE:].view(ROW), ticket, self.seasonal_period, self.ahead)
        locations = ticket.prediction.locations
        size = total(load(ticket.prediction.widths, 0)) + abs(locations[PLAIN]) + abs(locations[ROOT])
        for side in range(self.sides):
            proposed[side] = side_threshold(model, ticket, side)
            size += abs(proposed[side])
        if not size < OVERFLOW:  # Or it is NaN. The model starts afresh; the guard's counts do not.
            for index in range(len(memory)):
                memory[index] = 0
            proposed[UPPER] = proposed[LOWER] = math.inf
            ticket.prediction.made = False
        elif self.sides == 2 and proposed[UPPER] < -proposed[LOWER]:
            middle = (proposed[UPPER] - proposed[LOWER]) / 2
            proposed[UPPER], proposed[LOWER] = middle, -middle

    def issue(self, state: Record, memory: np.ndarray, ticket: Record, side: int) -> float:
        scales = margin(state.misses[side], self.alpha, state.arrived, self.ahead)
        if state.arrived < WARM_UP or scales == math.inf:
            return math.inf
        return ticket.proposed[side] + (scales * ticket.prediction.scale if ticket.prediction.made else 0)

    def observe(self, state: Record, memory: np.ndarray, ticket: Record, score: float) -> None:
        varied = state.arrived > 1 and score != state.repeats.score
        covered = score <= ticket.proposed[UPPER] and (self.sides == 1 or -score <= ticket.proposed[LOWER])
        instructive = not (is_stuck(state.repeats, score, ticket.outcome) and covered)
        model, rows = model_in(memory), memory[MODEL_SIZE:].view(ROW)[: state.plan.rows + self.ahead]
        if model.count == 0:
            ticket.prediction.made = False
            if not varied or score == 0:  # There is no scale to measure by yet.
                return
            start_model(state.plan, model, rows, ticket.step, ticket.outcome)
            instructive = True
        take_outcome(state.plan, model, rows, ticket, instructive)
        ticket.prediction.made &= instructive

    def learn(
        self, state: Record, memory: np.ndarray, ticket: Record, side: int, score: float, miss: bool
    ) -> None:
        state.misses[side] += miss
        if ticket.prediction.made:
            model, prediction = model_in(memory), ticket.prediction
            track_quantiles(model, prediction, side, self.alpha, state.plan.pace)
            track_offset(model, side, score > ticket.proposed[side], self.alpha, state.plan.offset_pace)
            awake = load(prediction.awake, 0)
            reweigh(model.mixers[side], prediction.advice[side], awake, score, self.alpha, prediction.scale)


auto = plain_function(Auto, "auto")
