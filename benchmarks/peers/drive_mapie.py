"""MAPIE's ACI and EnbPI, a step at a time as in its tutorial, around a model that passes the forecast on."""

import numpy as np
from mapie.regression import TimeSeriesRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from trial import ALPHA, WARM_UP, Bounds, Entry, compete


class Given(RegressorMixin, BaseEstimator):
    def fit(self, x: np.ndarray, y: np.ndarray) -> "Given":
        self.fitted_, self.n_features_in_ = True, 1
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return x[:, 0]


def aci(y: np.ndarray, forecast: np.ndarray) -> Bounds:
    """Its calibration scores are left as they are, since `update` would cost it more."""
    x, bounds = forecast[:, None], []
    model = TimeSeriesRegressor(Given().fit(x, y), method="aci", cv="prefit").fit(x[:WARM_UP], y[:WARM_UP])
    for step in range(WARM_UP, len(y)):
        now = slice(step, step + 1)
        bounds.append(model.predict(x[now], confidence_level=1 - ALPHA, allow_infinite_bounds=True)[1])
        model.adapt_conformal_inference(x[now], y[now], gamma=0.005, confidence_level=1 - ALPHA)
    lower, upper = np.reshape(bounds, (-1, 2)).T
    return lower, upper


def enbpi(y: np.ndarray, forecast: np.ndarray) -> Bounds:
    """Without its search for the narrowest band, which would cost it more."""
    x, bounds = forecast[:, None], []
    model = TimeSeriesRegressor(Given().fit(x, y), method="enbpi", cv="prefit").fit(x[:WARM_UP], y[:WARM_UP])
    for step in range(WARM_UP, len(y)):
        now = slice(step, step + 1)
        bounds.append(model.predict(x[now], confidence_level=1 - ALPHA)[1])
        model.update(x[now], y[now])
    lower, upper = np.reshape(bounds, (-1, 2)).T
    return lower, upper


compete(Entry("ACI", aci, "ACI"), Entry("EnbPI", enbpi, "EnbPI"))
