"""Forecasts that repeat a past value. NumPy does this at memory speed, so nothing is compiled."""

import numpy as np

from trueband.forecasters.contract import ForecastRequest
from trueband.support.errors import InputError


def naive(y: np.ndarray, request: ForecastRequest) -> np.ndarray:
    """The latest known value."""
    return _delayed(carry_forward(y), request.ahead)


def seasonal_naive(y: np.ndarray, request: ForecastRequest) -> np.ndarray:
    """The latest known value at the same point of the season or, where there is none, at any point."""
    if request.period is None:
        raise InputError("Forecaster 'seasonal-naive' needs a seasonal_period, such as 7 for daily data.")
    lag = -(-request.ahead // request.period) * request.period
    forecasts = _delayed(carry_forward(y, request.period), lag)
    never_seen = np.isnan(forecasts)
    never_seen[:lag] = False
    return np.where(never_seen, naive(y, request), forecasts) if never_seen.any() else forecasts


def carry_forward(y: np.ndarray, period: int = 1) -> np.ndarray:
    """Fill each gap with the latest known value a whole number of periods before it, if there is one."""
    gaps = np.isnan(y)
    if not gaps.any():
        return y
    source = np.arange(-(-len(y) // period) * period)
    # Point each gap at the first cycle, so that the running maximum below prefers any later known value.
    source[: len(y)][gaps] %= period
    return y[np.maximum.accumulate(source.reshape(-1, period)).ravel()[: len(y)]]


def _delayed(values: np.ndarray, lag: int) -> np.ndarray:
    return np.concatenate([np.full(min(lag, len(values)), np.nan), values[:-lag]])
