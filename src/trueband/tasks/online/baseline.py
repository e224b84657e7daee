"""The leaderboard's baseline: a plain rolling band, by whose score each method's is divided."""

import numpy as np
import pandas as pd

WINDOW = 100


def rolling_band(
    y: np.ndarray, centre: np.ndarray, alpha: float, ahead: int, one_sided: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The forecast, plus or minus the 1 - alpha quantile of the last 100 absolute residuals that arrived.

    At alpha 0.1 that is their 91st smallest. A one-sided band takes the residuals with their signs.
    """
    residuals = pd.Series(y - centre if one_sided else np.abs(y - centre))
    quantiles = residuals.dropna().rolling(WINDOW, min_periods=1).quantile(1 - alpha, interpolation="higher")
    radius = quantiles.reindex(residuals.index).ffill().shift(ahead).to_numpy()
    return centre - (np.inf if one_sided else radius), centre + radius
