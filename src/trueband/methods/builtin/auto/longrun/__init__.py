"""What one horizon of a series learns from its own long record: where its error falls, and how far it strays.

Twelve experts a side each issue location + scale x quantile, and are mixed by their record. The locations and
scales are learnt once, and serve every level.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from trueband.compiled import fields, part, subroutine
from trueband.methods.builtin.auto.longrun.cycles import PLAIN, ROOT, ring_sizes
from trueband.methods.builtin.auto.longrun.feedback import (
    quantile_step,
    regress_quantiles,
    track_offset,
    track_quantiles,
)
from trueband.methods.builtin.auto.longrun.learning import is_stuck, take_outcome
from trueband.methods.builtin.auto.longrun.mixing import reweigh
from trueband.methods.builtin.auto.longrun.model import leading_view, start_level, start_model
from trueband.methods.builtin.auto.longrun.periods import given_periods
from trueband.methods.builtin.auto.longrun.predicting import predict_views, side_threshold
from trueband.methods.kernel import LOWER, SIGN, UPPER
from trueband.support.vectors import load, total

OVERFLOW = 1e290
SHORT_DELAY = 4  # Up to this many steps ahead, feedback alone holds the level.
CLOSE = 2.0  # In scales: an error this small is no news.

# For each level. `quantile` is in scales, and the paces fit the steps to the level.
PACE = fields(alpha=float, quantile=float, pace=float, offset_pace=float)


class LongRun(NamedTuple):
    """The arrays of all series. Each series has a model at some places, and a ring of tickets for each."""

    models: np.ndarray
    rings: np.ndarray
    levels: np.ndarray
    tickets: np.ndarray
    advice: np.ndarray  # [series, ticket, level]
    plan: np.ndarray
    paces: np.ndarray


def plan_for(period: int) -> tuple[tuple[int, ...], list[int], int]:
    periods = given_periods(period)
    return periods, ring_sizes(periods), sum(ring_sizes(periods))


def pace_for(alpha: float) -> tuple[float, float, float, float]:
    normal = NormalDist()
    quantile = -normal.inv_cdf(alpha)
    # Where the density is thin, a quantile has to move further to change its miss rate.
    thinness = normal.pdf(normal.inv_cdf(0.05)) / normal.pdf(quantile)
    return alpha, quantile / math.sqrt(2 / math.pi), math.sqrt(thinness), thinness


@part
def propose(run: LongRun, series: int, place: int, slot: int, period: int, ahead: int, sides: int) -> None:
    """Fill in the thresholds that `advice` proposes, for a ticket whose step and forecast are set."""
    model, ticket, advice = run.models[series, place], run.tickets[series, slot], run.advice[series, slot]
    prediction = ticket.prediction
    prediction.made = model.count > 0
    if not prediction.made:  # Every score so far was the same.
        for each in advice:
            each.proposed[UPPER], each.proposed[LOWER] = model.repeats.score, -model.repeats.score
        return
    predict_views(model, run.rings[series, place], ticket, period, ahead)
    locations = prediction.locations
    size = total(load(prediction.widths, 0)) + abs(locations[PLAIN]) + abs(locations[ROOT])
    # Errors that overlap in time repeat each other, so a quantile learnt from n of them is off by about
    # sqrt(ahead / n) of itself. What a long delay adds to that doubt is added to the quantile.
    margin = (
        prediction.scale
        * max(math.sqrt(ahead) - math.sqrt(SHORT_DELAY), 0.0)
        / math.sqrt(model.count + ahead)
    )
    for level in range(len(advice)):
        regress_quantiles(run.levels[series, place, level], prediction, sides)
    for level in range(len(advice)):
        proposed = advice[level].proposed
        for side in range(sides):
            proposed[side] = margin * run.paces[level].quantile + side_threshold(
                model, run.levels[series, place, level], ticket, advice[level], side
            )
            size += abs(proposed[side])
        if sides == 2 and proposed[UPPER] < -proposed[LOWER]:
            middle = (proposed[UPPER] - proposed[LOWER]) / 2
            proposed[UPPER], proposed[LOWER] = middle, -middle
    if not size < OVERFLOW:  # Or it is NaN.
        _start_afresh(run, series, place, advice)
        prediction.made = False


@subroutine
def _start_afresh(run: LongRun, series: int, place: int, advice: np.ndarray) -> None:
    _clear(run.models[series, place : place + 1].view(np.uint8))
    _clear(run.rings[series, place].view(np.uint8))
    _clear(run.levels[series, place].view(np.uint8))
    for each in advice:
        each.proposed[UPPER] = each.proposed[LOWER] = math.inf


@subroutine
def _clear(memory: np.ndarray) -> None:
    for index in range(len(memory)):
        memory[index] = 0


@part
def learn_outcome(run: LongRun, series: int, place: int, slot: int, y: float, ahead: int, sides: int) -> None:
    model, ticket, plan = run.models[series, place], run.tickets[series, slot], run.plan[0]
    prediction, rings, score = (
        ticket.prediction,
        run.rings[series, place, : plan.rows + ahead],
        y - ticket.forecast,
    )
    ticket.outcome = y
    model.arrived += 1
    varied = model.arrived > 1 and score != model.repeats.score
    location = prediction.locations[leading_view(prediction)]
    expected = abs(score - location) <= CLOSE * prediction.scale if prediction.made else not varied
    instructive = not (is_stuck(model.repeats, score, y) and expected)
    if model.count == 0:
        prediction.made = False
        if not varied or score == 0:  # There is no scale to measure by yet.
            return
        start_model(plan, model, rings, ticket.step, y)
        for level in range(len(run.paces)):
            start_level(run.levels[series, place, level], run.paces[level].quantile)
        instructive = True
    take_outcome(plan, model, rings, ticket, instructive)
    if instructive and prediction.made:
        step, damping = quantile_step(model.count) / ahead, 1 / math.sqrt(ahead)
        for level in range(len(run.paces)):
            learnt, advice, pace = (
                run.levels[series, place, level],
                run.advice[series, slot, level],
                run.paces[level],
            )
            if ahead > 1:  # Other outcomes have moved the weights since this step was issued.
                regress_quantiles(learnt, prediction, sides)
            for side in range(sides):
                own = SIGN[side] * score
                track_quantiles(model, learnt, prediction, side, pace.alpha, pace.pace * step)
                track_offset(
                    learnt, side, own > advice.proposed[side], pace.alpha, pace.offset_pace * damping
                )
                awake = load(prediction.awake, 0)
                reweigh(learnt.mixers[side], advice.sides[side], awake, own, pace.alpha, prediction.scale)
