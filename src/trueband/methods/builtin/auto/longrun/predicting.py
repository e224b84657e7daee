"""From the model and the next forecast to each side's threshold."""

import math

import numpy as np

from trueband.compiled import Record, part
from trueband.methods.builtin.auto.longrun.cycles import (
    FEATURES_PER_CYCLE,
    PLAIN,
    ROOT,
    cycle_features,
    row_ahead,
)
from trueband.methods.builtin.auto.longrun.feedback import regress_quantiles
from trueband.methods.builtin.auto.longrun.location import RECENT_FEATURES, recent_features
from trueband.methods.builtin.auto.longrun.mixing import EXPERTS_PER_VIEW, VIEWS, mix
from trueband.methods.builtin.auto.longrun.model import BARE, in_view
from trueband.methods.builtin.auto.longrun.periods import CYCLES
from trueband.methods.builtin.auto.longrun.regression import predict, prediction_variance
from trueband.methods.builtin.auto.longrun.scale import (
    OWN_FEATURES,
    cycle_feature,
    learned_factor,
    own_features,
)
from trueband.methods.builtin.auto.smoothing import clip, fourth_power
from trueband.methods.kernel import SIGN
from trueband.support.vectors import load, total

# Times the largest recent score. A regression that strays, above all to the fourth power, stops here.
THRESHOLD_LIMIT = 5.0
BIAS_DOUBT = 0.7  # In scales: a mean error smaller than this may be chance.
FAR_OUT = 12.0  # In scales: the length of a vector of features that may hold an outlier.


@part
def predict_views(model: Record, rows: np.ndarray, ticket: Record, period: int, ahead: int) -> None:
    """Each view's location and each expert's scale, which both sides share."""
    ticket.prediction.fresh = ticket.step - model.newest == ahead
    angle = 2 * math.pi * (ticket.step % period) / period
    wave = (math.sin(angle), math.cos(angle)) if period > 1 else (0.0, 0.0)
    _predict_locations(model, rows, ticket, wave)
    _predict_scales(model, ticket, wave)
    for view in (PLAIN, ROOT):
        _allow_for_doubt(model, ticket.prediction, view, ahead)


@part
def _predict_locations(model: Record, rows: np.ndarray, ticket: Record, wave: tuple[float, float]) -> None:
    prediction, steps = ticket.prediction, ticket.step - model.newest
    for view in (PLAIN, ROOT):
        location, features = model.locations[view], prediction.location_features[view]
        recent_features(location, in_view(view, ticket.forecast), model.scales[view].usual, wave, features)
        for index in range(CYCLES):
            row = row_ahead(model.cycles[index], rows, steps)
            first = RECENT_FEATURES + index * FEATURES_PER_CYCLE
            cycle_features(row, view, location.outcome, features[first:])
            prediction.scale_features[OWN_FEATURES + index] = cycle_feature(row.surprise)
        prediction.locations[view] = predict(location.weights, 0, load(prediction.location_features, view))
    bias, noise = model.locations[PLAIN].mean_score, BIAS_DOUBT * model.scales[BARE].usual
    prediction.locations[BARE] = bias * (1 - (noise / bias) ** 2) if abs(bias) > noise else 0.0


@part
def _predict_scales(model: Record, ticket: Record, wave: tuple[float, float]) -> None:
    prediction = ticket.prediction
    lead = PLAIN if prediction.fresh else BARE
    correction = prediction.locations[lead]
    expected = ticket.forecast + correction
    level = abs(expected) / model.usual_level if model.usual_level else 1.0
    step = expected - model.locations[PLAIN].outcome
    own_features(model.scales[lead], level, step, correction, wave, prediction.scale_features)
    for view in range(VIEWS):
        scale, first = model.scales[view], view * EXPERTS_PER_VIEW
        learned = scale.usual * learned_factor(scale, load(prediction.scale_features, 0))
        widths = (learned, learned, 0.7 * scale.fast + 0.3 * scale.usual, scale.slow)
        for kind in range(EXPERTS_PER_VIEW):
            prediction.widths[first + kind] = widths[kind]
            prediction.awake[first + kind] = prediction.fresh or view == BARE
        prediction.usual[view] = scale.usual
    learned_scales = prediction.widths[::EXPERTS_PER_VIEW]
    prediction.scale = min(learned_scales[lead], learned_scales[BARE])
    # How much noise each regression should expect: its settled scale, moved half way by the learned factor.
    factor = math.sqrt(learned_scales[PLAIN] / model.scales[PLAIN].usual)
    for view in (PLAIN, ROOT):
        prediction.noise[view] = factor * (0.7 * model.scales[view].usual + 0.3 * model.scales[view].slow)


@part
def _allow_for_doubt(model: Record, prediction: Record, view: int, ahead: int) -> None:
    """After an outlier the regression multiplies huge features by weights that it knows only roughly.

    As much of its location as that doubt explains is dropped, and the rest of the doubt widens the band.
    """
    features, noise = load(prediction.location_features, view), prediction.noise[view]
    if total(features * features) > (FAR_OUT * noise) ** 2:
        doubt = prediction_variance(model.locations[view].regression, features) / ahead - noise**2
        if doubt > 0:
            kept = max(1 - doubt / prediction.locations[view] ** 2, 0.0)
            prediction.locations[view] *= kept
            for expert in range(view * EXPERTS_PER_VIEW, (view + 1) * EXPERTS_PER_VIEW):
                prediction.widths[expert] = math.sqrt(prediction.widths[expert] ** 2 + kept * doubt)


@part
def side_threshold(model: Record, level: Record, ticket: Record, advice: Record, side: int) -> float:
    """Every expert's threshold is its view's location plus its scale times its quantile. Mix them."""
    prediction, sign = ticket.prediction, SIGN[side]
    thresholds = advice.sides[side].thresholds
    regress_quantiles(level, prediction, side)
    for view in range(VIEWS):
        forecast, location = in_view(view, sign * ticket.forecast), sign * prediction.locations[view]
        for expert in range(view * EXPERTS_PER_VIEW, (view + 1) * EXPERTS_PER_VIEW):
            threshold = location + prediction.widths[expert] * level.quantiles[side, expert]
            if view == ROOT:
                threshold = fourth_power(forecast + threshold) - sign * ticket.forecast
            thresholds[expert] = clip(threshold, THRESHOLD_LIMIT * model.peak)
    mixture = mix(level.mixers[side], advice.sides[side], load(prediction.awake, 0))
    return mixture + level.offsets[side] * prediction.scale
