"""conformalforecast's SPCI, with trueband's lags, trees, depth, bins and refits."""

import numpy as np
from conformalforecast.methods.spci import SequentialPredictiveConformalInference
from conformalforecast.quantile_regressors.qrf import QRFQuantileRegressor
from trial import ALPHA, WARM_UP, Bounds, Entry, compete


def spci(y: np.ndarray, forecast: np.ndarray) -> Bounds:
    y, forecast, bounds = y[None, :, None], forecast[None, :, None], []
    forest = QRFQuantileRegressor(n_estimators=10, min_samples_leaf=1, max_depth=2, max_samples_leaf=None)
    method = SequentialPredictiveConformalInference(
        alpha=ALPHA, window_size=20, regressor=forest, beta_grid_size=5, refit_every=50
    )
    model = method.fit(forecast[:, :WARM_UP], y[:, :WARM_UP])
    for step in range(WARM_UP, y.shape[1]):
        now = np.s_[:, step : step + 1]
        bounds.append(model.interval(forecast[now]))
        model.update(forecast[now], y[now])
    lower, upper = np.reshape(bounds, (-1, 2)).T
    return lower, upper


compete(Entry("SPCI", spci, "SPCI"))
