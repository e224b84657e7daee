"""The job that forecasts a series. In a module of its own, its cache outlives edits to methods."""

from typing import Any

import numpy as np

from trueband.compiled import compiling_announced
from trueband.forecasters.contract import Forecaster


def forecast(forecaster: Forecaster, y: np.ndarray, settings: dict[str, Any]) -> np.ndarray:
    with compiling_announced():
        return forecaster.backtest(y, **settings)
