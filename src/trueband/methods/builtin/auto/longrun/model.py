"""The layout of Auto's model: three views of the next score, each with four experts on either side.

The plain view regresses the score. The root view does so on the fourth roots of outcome and forecast, where
seasons multiply and noise grows with the level. The bare view trusts the forecast, less a plain bias.

Beside the model stand its rows: the cycles' rings, and then a ring of the last `ahead` steps' levels, with
NaN at gaps.
"""

import math

import numpy as np

from trueband.compiled import Record, fields, part, subroutine
from trueband.methods.builtin.auto.longrun.cycles import CYCLE, PER_VIEW, PLAIN, ROOT
from trueband.methods.builtin.auto.longrun.location import LOCATION, LOCATION_FEATURES, start_location
from trueband.methods.builtin.auto.longrun.mixing import ADVICE, EXPERTS, MIXER, PER_EXPERT, VIEWS
from trueband.methods.builtin.auto.longrun.periods import CYCLES, DETECTOR
from trueband.methods.builtin.auto.longrun.regression import regression_fields, start_regression
from trueband.methods.builtin.auto.longrun.scale import SCALE, SCALE_FEATURES, VARIANCE, start_scale
from trueband.methods.builtin.auto.smoothing import fourth_root

BARE = 2  # After the plain and root views.

PLAN = fields(periods=(int, CYCLES), ring_sizes=(int, CYCLES), rows=int)
REPEATS = fields(score=float, outcome=float, run=int, usual_run=float)

MODEL = fields(
    locations=(LOCATION, 2),
    scales=(SCALE, VIEWS),
    scale_regression=regression_fields(SCALE_FEATURES),
    detector=DETECTOR,
    cycles=(CYCLE, CYCLES),
    level=float,  # The newest outcome, unless that was a spike.
    usual_level=float,
    heights=(float, 2),  # Of that level, above a fast and a slow mean of the levels.
    peak=float,  # The size of the largest score, fading.
    count=int,  # The outcomes taken in,
    newest=int,  # and the step of the last.
    arrived=int,  # All outcomes, with those before the scores first varied.
    repeats=REPEATS,
)
# What is learnt for each level.
LEVEL = fields(
    quantiles=(float, (2, EXPERTS)),
    quantile_weights=(float, (2 * VIEWS, SCALE_FEATURES)),  # By view, and then by side.
    offsets=(float, 2),
    mixers=(MIXER, 2),
)
LEVEL_ADVICE = fields(sides=(ADVICE, 2), proposed=(float, 2))
# What is worked out when a step is issued, and needed again when its outcome arrives.
PREDICTION = fields(
    location_features=(float, (2, LOCATION_FEATURES)),
    scale_features=(float, SCALE_FEATURES),
    locations=(float, VIEWS),  # From the forecast, in each view's own terms.
    root_forecast=float,
    usual=(float, VIEWS),
    noise=PER_VIEW,
    scale=float,  # Of the score, in the tighter of the plain and bare views.
    widths=PER_EXPERT,
    awake=PER_EXPERT,
    errors=PER_EXPERT,
    excess=PER_EXPERT,  # Miss less alpha.
    made=bool,
    fresh=bool,  # The outcome of `ahead` steps before was there. Without it only the bare view is awake.
)
TICKET = fields(step=int, forecast=float, outcome=float, prediction=PREDICTION, waits=bool)


@part
def in_view(view: int, value: float) -> float:
    return fourth_root(value) if view == ROOT else value


@part
def leading_view(prediction: Record) -> int:
    return PLAIN if prediction.awake[0] else BARE


@subroutine
def start_model(plan: Record, model: Record, rows: np.ndarray, step: int, outcome: float) -> None:
    model.newest, model.level = step - 1, outcome
    for row in rows[plan.rows :]:
        row.level[PLAIN] = row.level[ROOT] = math.nan
    for location in model.locations:
        start_location(location)
    for scale in model.scales:
        start_scale(scale)
    start_regression(model.scale_regression, VARIANCE)
    first_row = 0
    for index in range(CYCLES):
        cycle = model.cycles[index]
        cycle.first_row, cycle.period, cycle.rows = first_row, plan.ring_sizes[index], plan.ring_sizes[index]
        first_row += cycle.rows


@subroutine
def start_level(level: Record, quantile: float) -> None:
    for expert in range(EXPERTS):
        level.quantiles[0, expert] = level.quantiles[1, expert] = quantile
    for row in range(2 * VIEWS):
        level.quantile_weights[row, 0] = quantile
