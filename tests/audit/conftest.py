from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def backtest():
    """Random walks with last-value forecasts. At a `width` of 1 the bands are the true ones."""

    def make(series=20, windows=8, horizon=4, width=1.0, shared=0.0, seed=0):
        rng, shape = np.random.default_rng(seed), (series, windows, horizon)
        steps = shared**0.5 * rng.normal(size=shape[1:]) + (1 - shared) ** 0.5 * rng.normal(size=shape)
        y = 100 + steps.reshape(series, -1).cumsum(axis=1).ravel()
        forecast = y - steps.cumsum(axis=2).ravel()
        days = pd.date_range("2024-01-01", periods=windows * horizon + 1)
        columns = {
            "unique_id": np.repeat([f"s{number:02}" for number in range(series)], windows * horizon),
            "ds": np.tile(days[1:], series),
            "cutoff": np.tile(days[:-1:horizon].repeat(horizon), series),
            "y": y,
            "model": forecast,
        }
        spread = width * np.tile(np.sqrt(np.arange(1, horizon + 1)), series * windows)
        for level in (80, 95):
            half = NormalDist().inv_cdf(0.5 + level / 200) * spread
            columns |= {f"model-lo-{level}": forecast - half, f"model-hi-{level}": forecast + half}
        return pd.DataFrame(columns)

    return make
