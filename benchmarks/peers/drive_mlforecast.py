"""mlforecast's conformal intervals on a panel, around a model that only repeats the week before."""

from functools import partial

import numpy as np
import pandas as pd
from inputs import HORIZON, LEVELS, WINDOWS
from mlforecast import MLForecast
from mlforecast.utils import PredictionIntervals
from sklearn.base import BaseEstimator
from trial import compete_on_sales


class LastWeek(BaseEstimator):
    def fit(self, x: pd.DataFrame, y: np.ndarray) -> "LastWeek":
        return self

    def predict(self, x: pd.DataFrame) -> np.ndarray:
        return x["lag7"].to_numpy()


def forecast(past: pd.DataFrame, with_bands: bool) -> pd.DataFrame:
    intervals = PredictionIntervals(WINDOWS - 1, HORIZON) if with_bands else None
    return model.fit(past, prediction_intervals=intervals).predict(
        HORIZON, level=LEVELS if with_bands else None
    )


model = MLForecast(LastWeek(), "D", lags=[7])
compete_on_sales(
    "PredictionIntervals", forecast, partial(model.cross_validation, n_windows=WINDOWS - 1, h=HORIZON)
)
