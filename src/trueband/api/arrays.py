"""Intervals for whole series at once, as they would have been issued step by step."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trueband.api.request import Request
from trueband.api.scores import SIGNED, Pair, Score, base_interval
from trueband.methods.plain import PlainFunction
from trueband.methods.registry import DEFAULT, Method
from trueband.support.arrays import as_floats
from trueband.support.errors import InputError
from trueband.table.forecasts import Forecasts

_SHORT_SERIES = 100  # Fewer steps than this may well be the horizons of one forecast.


def intervals(
    y: ArrayLike,
    forecast: ArrayLike,
    alpha: float = 0.1,
    ahead: int = 1,
    method: str | PlainFunction | Method = DEFAULT,
    seasonal_period: int | None = None,
    *,
    score: str = "signed-residual",
    minsize: float = 0.0,
    scores: ArrayLike | None = None,
    scorecasts: ArrayLike | None = None,
    data: Any = None,
    **settings: Any,
) -> Pair:
    """Lower and upper bounds that miss about `alpha` of the outcomes.

    `y` has shape (steps,) or (series, steps), and `forecast[t]` is the forecast of `y[t]`; the CQR scores
    want a further axis of quantiles on it. The interval for step t uses `y[: t - ahead + 1]` and
    `forecast[: t + 1]` only. NaN marks what is missing: a step with no outcome still gets an interval, and
    one with no forecast gets NaN. An unbounded end is infinite. An empty interval has NaN at both ends.

    `scores` replaces the computed scores and `scorecasts` PID's own. Each is shaped like `y`, or has a last
    axis of (lower, upper). `data` reaches a method of your own as it is. `settings` go to the method.
    """
    request = Request.of(
        [alpha], method, score, minsize, ahead=ahead, seasonal_period=seasonal_period, **settings
    )
    outcomes = as_floats(y, "y", dimensions=(1, 2))
    forecasts = as_floats(
        forecast, f"forecast for {score}", dimensions=(outcomes.ndim + request.score.quantiles,)
    )
    if forecasts.shape[: outcomes.ndim] != outcomes.shape:
        raise InputError(f"y has shape {outcomes.shape} but forecast has {forecasts.shape}. They must match.")
    series, steps = np.atleast_2d(outcomes).shape
    if series > 1 and steps == 1:
        raise InputError(f"y has shape {outcomes.shape}, which is {series} series of one step. Flatten it.")
    if 0 < steps < min(series, _SHORT_SERIES):
        warnings.warn(
            f"y has shape {outcomes.shape}, which is {series} separate series of {steps} steps. "
            "If its rows are forecast origins and its columns horizons, give tb.calibrate a frame with "
            "cutoffs.",
            stacklevel=2,
        )
    low, high = base_interval(request.score, forecasts)
    lower, upper = request.bounds(
        Forecasts.of_arrays(high, outcomes, request.kernel.ahead, request.kernel.seasonal_period),
        bases=[(low.ravel(), high.ravel())],
        scores=per_side(scores, "scores", outcomes, request.score),
        scorecasts=per_side(scorecasts, "scorecasts", outcomes, request.score),
        data=data,
    )[0]
    return lower.reshape(outcomes.shape), upper.reshape(outcomes.shape)


def per_side(values: ArrayLike | None, name: str, y: np.ndarray, score: Score) -> Pair | None:
    """Flat (lower, upper) arrays. One number serves both sides, negated below if it is signed."""
    if values is None:
        return None
    array = as_floats(values, name, dimensions=(y.ndim, y.ndim + 1))
    if array.shape == (*y.shape, 2):
        return array[..., 0].ravel(), array[..., 1].ravel()
    if array.shape != y.shape:
        raise InputError(
            f"{name} has shape {array.shape}. It must be {y.shape}, or {(*y.shape, 2)} for pairs."
        )
    return (-array if score == SIGNED else array).ravel(), array.ravel()
