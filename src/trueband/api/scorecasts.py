"""Forecasting each series' score from the scores of a whole panel.

This is the COVID-19 scorecaster of Angelopoulos, Candès and Tibshirani 2023, arXiv:2307.16895, with features
in standard deviations so that its penalty has no units.
"""

import math
from dataclasses import replace
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trueband.api.request import Request
from trueband.api.scores import base_interval, side_forecasts, side_outcomes
from trueband.compiled import compiled, fields, part
from trueband.engine.rule import Extent, Row, Rule, Store
from trueband.engine.run import run
from trueband.forecasters.quantile_lasso import fit_quantile_lasso
from trueband.support.arrays import as_floats
from trueband.support.errors import InputError
from trueband.table.forecasts import Forecasts

OWN_LAGS = 2  # How many of a series' own earlier scores are features, besides every series' latest.
_ROUNDING = 1e-12
SETTINGS = fields(level=float, window=int, penalty=float)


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
    """Forecasts of each series' score from the scores of a whole panel, for PID's `scorecasts`.

    This helps where errors show in some series before others, as when a wave of cases crosses a country. At
    each step, a series' recent scores are fitted by an L1-penalised quantile regression. Its features are
    every series' score `ahead` steps earlier, and the series' own two scores before that. Step t uses only
    `y[:, : t - ahead + 1]`.

    Give `intervals` the same `alpha`, `ahead` and `score`. The time grows with the square of the number of
    series, so split a panel of thousands into related groups.

    Parameters
    ----------
    y : array_like, shape (series, steps)
        The outcomes, with NaN where one is missing. Each series may have its own units.
    forecast : array_like, shaped like `y`
        The forecasts. The CQR scores need a further, last axis of quantiles.
    alpha : float, default 0.1
        The share of outcomes that the intervals may miss.
    ahead : int, default 1
        How many steps before its outcome each forecast was made.
    score : str, default "signed-residual"
        How an error is measured. `intervals` lists the choices.
    window : int, default 40
        How many of the latest known steps each fit uses.
    penalty : float, default 0.5
        The strength of the L1 penalty. 1 is about the least that keeps unrelated series out of the fit.
    series : int, optional
        The one row of `y` to compute. By default, all.

    Returns
    -------
    ndarray
        Shaped like `y`, or like one row of it if `series` is given. A score with two sides adds a last axis
        of (lower, upper). It is NaN where the window holds no score.

    References
    ----------
    Angelopoulos, Candès and Tibshirani 2023, "Conformal PID control for time series prediction",
    arXiv:2307.16895.

    Examples
    --------
    >>> import numpy as np, trueband as tb
    >>> y, forecast = np.random.default_rng(0).normal(size=(3, 200)), np.zeros((3, 200))
    >>> y[0, 1:] += 5 * y[1, :-1]  # The first series follows the second.
    >>> casts = tb.panel_scorecasts(y, forecast, alpha=0.2)
    >>> casts.shape
    (3, 200, 2)
    >>> lower, upper = tb.intervals(y, forecast, alpha=0.2, method="PID", scorecasts=casts)
    """
    request = Request.of([alpha], "PID", score, 0.0, ahead=ahead)
    kind, outcomes = request.score, as_floats(y, "y", dimensions=(2,))
    forecasts = as_floats(forecast, f"forecast for {score}", dimensions=(2 + kind.quantiles,))
    if forecasts.shape[:2] != outcomes.shape:
        raise InputError(f"y has shape {outcomes.shape} but forecast has {forecasts.shape}. They must match.")
    _check(window, penalty, series, len(outcomes))
    wanted = np.full(outcomes.shape, math.nan)  # The engine issues nothing for a row with no forecast.
    wanted[slice(None) if series is None else int(series)] = 0.0
    low, high = base_interval(kind, forecasts)
    scores = map(np.subtract, side_outcomes(kind, low, high, outcomes), side_forecasts(kind, low, high))
    rule = Scorecaster(1 - request.kernel.alpha, min(int(window), outcomes.shape[1]), float(penalty))
    tables = (Forecasts.of_arrays(wanted, side, request.kernel.ahead, 1) for side in scores)
    pools = np.zeros(len(outcomes), np.int64)
    sides = [run(rule, replace(table, pools=pools)).reshape(outcomes.shape) for table in tables]
    casts = np.stack(sides[::-1], axis=-1) if kind.sides == 2 else sides[0]
    return casts if series is None else casts[int(series)]


def _check(window: int, penalty: float, series: int | None, count: int) -> None:
    if not isinstance(window, Integral) or window < 1:
        raise InputError(f"window must be a whole number of steps, 1 or more, not {window!r}.")
    if not isinstance(penalty, Real) or not 0 < penalty < math.inf:
        raise InputError(f"penalty must be a positive number, not {penalty!r}.")
    if series is not None and not (isinstance(series, Integral) and 0 <= series < count):
        raise InputError(f"series must be a row of y, from 0 to {count - 1}, not {series!r}.")


class ScorecasterState(NamedTuple):
    scores: np.ndarray  # [pool, step, series]
    standard: np.ndarray  # [pool, step, series]: the latest scores, in standard deviations.
    stops: np.ndarray  # [pool]: the first step whose scores are not known yet.
    settings: np.ndarray
    x: np.ndarray  # Scratch space for one fit, as is `targets`.
    targets: np.ndarray


class Scorecaster(Rule):
    """Issues the scorecast of each row. The table must be one pool of series that all have the same steps."""

    State, name, width, longest_round = ScorecasterState, "scorecaster", 1, 1

    def __init__(self, level: float, window: int, penalty: float) -> None:
        self.level, self.window, self.penalty = level, window, penalty

    def build(self, extent: Extent) -> dict[str, Store | np.ndarray]:
        count, level, window = extent.table.count, self.level, self.window
        # With features of pure noise, the loss's largest gradient is about this times the root of the number
        # of rows. A penalty of that size keeps them all out of the fit.
        noise = math.sqrt(2 * level * (1 - level) * math.log(count + OWN_LAGS))
        span = min(window + extent.table.ahead + OWN_LAGS, extent.steps)
        return {
            "scores": Store("pool", float, (extent.steps, count)),
            "standard": Store("pool", float, (span, count)),
            "stops": Store("pool", int),
            "settings": np.array([(level, window, self.penalty * noise)], SETTINGS),
            "x": np.empty((window + 1, count + OWN_LAGS)),
            "targets": np.empty(window),
        }

    def start(self, state: ScorecasterState, extent: Extent) -> None:
        state.scores[:], state.stops[:] = math.nan, -extent.table.ahead

    @staticmethod
    def record(state: ScorecasterState, series: int, step: int, y: float) -> None:
        state.scores[0, step, series] = y

    @staticmethod
    def share(state: ScorecasterState, pool: int) -> None:
        state.stops[pool] += 1
        stop = max(state.stops[pool], 0)
        _standardize(state.scores[pool, max(stop - state.standard.shape[1], 0) : stop], state.standard[pool])

    @staticmethod
    def issue(state: ScorecasterState, row: Row, issued: np.ndarray) -> None:
        settings, x, targets = state.settings[0], state.x, state.targets
        scores, standard, stop = state.scores[row.pool], state.standard[row.pool], state.stops[row.pool]
        start, rows = max(stop - len(standard), 0), 0
        for past in range(max(stop - settings.window, 0), stop):
            if not math.isnan(scores[past, row.series]):
                _features(standard, past - row.ahead - start, row.series, x[rows])
                targets[rows] = scores[past, row.series]
                rows += 1
        _features(standard, stop - 1 - start, row.series, x[rows])
        penalty = settings.penalty * math.sqrt(rows)
        issued[0] = _predicted(x[: rows + 1], targets[:rows], settings.level, penalty) if rows else math.nan


@compiled  # Compiled apart from the engine's loop: allocating inside the loop would slow down every row.
def _predicted(x: np.ndarray, targets: np.ndarray, level: float, penalty: float) -> float:
    """The value at the last row of `x` of a fit on the other rows."""
    weights = fit_quantile_lasso(x[:-1], targets, level, penalty)
    value = weights[-1]
    for column in range(x.shape[1]):
        value += weights[column] * x[-1, column]
    return value


@part
def _standardize(scores: np.ndarray, standard: np.ndarray) -> None:
    """Write each score in standard deviations from its series' mean. A missing score becomes 0, the mean."""
    standard[:] = 0.0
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


@part
def _features(standard: np.ndarray, row: int, series: int, out: np.ndarray) -> None:
    count = standard.shape[1]
    for column in range(count):
        out[column] = standard[row, column] if row >= 0 else 0.0
    for lag in range(1, OWN_LAGS + 1):
        out[count + lag - 1] = standard[row - lag, series] if row >= lag else 0.0
