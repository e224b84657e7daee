"""Forecasting each series' score from the scores of a whole panel.

This is the COVID-19 scorecaster of Angelopoulos, Candès and Tibshirani 2023, arXiv:2307.16895, with features
in standard deviations so that its penalty has no units.
"""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from trueband.api.request import Request
from trueband.api.scores import base_interval, side_forecasts, side_outcomes
from trueband.compiled import compiled, part
from trueband.forecasters.quantile_lasso import fit_quantile_lasso
from trueband.support.arrays import as_floats
from trueband.support.errors import InputError

OWN_LAGS = 2  # Besides its latest score, which every series offers.
_ROUNDING = 1e-12


def panel_scorecasts(
    y: ArrayLike,
    forecast: ArrayLike,
    alpha: float = 0.1,
    ahead: int = 1,
    *,
    score: str = "signed-residual",
    window: int = 40,
    penalty: float = 0.5,
    series: int | None = None,
) -> np.ndarray:
    """The `scorecasts` for `intervals` with PID and the same arguments, on a (series, steps) panel.

    At each step, each series' last `window` arrived scores are fitted by an L1-penalised quantile regression
    on every series' score `ahead` steps earlier, and on two more of its own. Step t uses
    `y[:, : t - ahead + 1]` only, and is NaN where the window holds no score. `penalty` 1 is about the least
    that keeps unrelated series out of the fit. With `series`, only that row is returned.
    """
    request = Request.of([alpha], "PID", score, 0.0, ahead=ahead)
    kind, outcomes = request.score, as_floats(y, "y", dimensions=(2,))
    forecasts = as_floats(forecast, f"forecast for {score}", dimensions=(2 + kind.quantiles,))
    if forecasts.shape[:2] != outcomes.shape:
        raise InputError(f"y has shape {outcomes.shape} but forecast has {forecasts.shape}. They must match.")
    _check(window, penalty, series, len(outcomes))
    wanted = np.arange(len(outcomes)) if series is None else np.array([series], np.int64)
    low, high = base_interval(kind, forecasts)
    scores = map(np.subtract, side_outcomes(kind, low, high, outcomes), side_forecasts(kind, low, high))
    level, ahead, window = 1 - request.kernel.alpha, request.kernel.ahead, min(int(window), outcomes.shape[1])
    sides = [_scorecast(side.T.copy(), wanted, level, ahead, window, float(penalty)) for side in scores]
    casts = np.stack(sides[::-1], axis=-1) if kind.sides == 2 else sides[0]
    return casts if series is None else casts[0]


def _check(window: int, penalty: float, series: int | None, count: int) -> None:
    if not isinstance(window, Integral) or window < 1:
        raise InputError(f"window must be a whole number of steps, 1 or more, not {window!r}.")
    if not isinstance(penalty, Real) or not 0 < penalty < math.inf:
        raise InputError(f"penalty must be a positive number, not {penalty!r}.")
    if series is not None and not (isinstance(series, Integral) and 0 <= series < count):
        raise InputError(f"series must be a row of y, from 0 to {count - 1}, not {series!r}.")


@compiled
def _scorecast(
    scores: np.ndarray, wanted: np.ndarray, level: float, ahead: int, window: int, penalty: float
) -> np.ndarray:
    """`scores` is (steps, series), and the result is (wanted, steps)."""
    steps, count = scores.shape
    casts = np.full((len(wanted), steps), np.nan)
    x, targets = np.empty((window + 1, count + OWN_LAGS)), np.empty(window)
    # Noise alone pulls on the likeliest of the features about this hard, times the root of the rows.
    noise = math.sqrt(2 * level * (1 - level) * math.log(count + OWN_LAGS))
    for step in range(ahead, steps):
        stop = step - ahead + 1
        start = max(stop - window - ahead - OWN_LAGS, 0)
        standard = _standardized(scores[start:stop])
        for place, series in enumerate(wanted):
            rows = 0
            for past in range(max(stop - window, 0), stop):
                if not math.isnan(scores[past, series]):
                    _features(standard, past - ahead - start, series, x[rows])
                    targets[rows] = scores[past, series]
                    rows += 1
            if rows:
                weights = fit_quantile_lasso(
                    x[:rows], targets[:rows], level, penalty * noise * math.sqrt(rows)
                )
                _features(standard, stop - 1 - start, series, x[rows])
                casts[place, step] = weights[-1]
                for column in range(count + OWN_LAGS):
                    casts[place, step] += weights[column] * x[rows, column]
    return casts


@part
def _standardized(scores: np.ndarray) -> np.ndarray:
    """Each series in standard deviations from its mean. A missing score says nothing, and so is 0."""
    standard = np.zeros(scores.shape)
    for series in range(scores.shape[1]):
        count, mean, squares = 0, 0.0, 0.0
        for score in scores[:, series]:
            if not math.isnan(score):
                count += 1
                change = score - mean
                mean += change / count
                squares += change * (score - mean)
        deviation = math.sqrt(squares / max(count, 1))
        for row, score in enumerate(scores[:, series]):
            if deviation > _ROUNDING * abs(mean) and not math.isnan(score):
                standard[row, series] = (score - mean) / deviation
    return standard


@part
def _features(standard: np.ndarray, row: int, series: int, out: np.ndarray) -> None:
    count = standard.shape[1]
    for column in range(count):
        out[column] = standard[row, column] if row >= 0 else 0.0
    for lag in range(1, OWN_LAGS + 1):
        out[count + lag - 1] = standard[row - lag, series] if row >= lag else 0.0
