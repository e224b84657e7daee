"""statsforecast's conformal rule, without its model. All steps go in one call, as if they were horizons."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from statsforecast.models import _add_conformal_distribution_intervals
from trial import ALPHA, WARM_UP, Bounds, Entry, compete


def distribution(y: np.ndarray, forecast: np.ndarray) -> Bounds:
    windows, level = sliding_window_view(abs(y - forecast)[:-1], WARM_UP).T, round(100 * (1 - ALPHA))
    bands = _add_conformal_distribution_intervals({"mean": forecast[WARM_UP:]}, windows, [level])
    return bands[f"lo-{level}"], bands[f"hi-{level}"]


compete(Entry("conformal_distribution", distribution, "Nixtla", ("short", "long")))
