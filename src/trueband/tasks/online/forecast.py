"""The jobs that forecast a data set.

They have a module of their own so that editing a method does not invalidate the cached forecasts.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from trueband.compiled import compiling_announced
from trueband.forecasters.contract import Forecaster
from trueband.support.errors import InputError
from trueband.table.forecasts import Forecasts, Integers, SeriesOutcomes, edges_of


def forecast(forecaster: Forecaster, y: np.ndarray, settings: dict[str, Any]) -> np.ndarray:
    with compiling_announced():
        return forecaster.backtest(y, **settings)


def window_cutoffs(steps: Forecasts, ahead: int, windows: int, apart: int) -> list[Integers]:
    """The rows that are each series' cutoffs. The last window ends on its last outcome.

    No cutoff comes before a whole season and `ahead` steps have passed, so a short series has fewer.
    """
    found = []
    for start, stop in pairwise(steps.edges):
        known = start + np.flatnonzero(~np.isnan(steps.y[start:stop]))
        first, last = (known[0], known[-1]) if len(known) else (0, 0)
        found.append(np.arange(last - ahead, first + max(ahead, steps.period) - 2, -apart)[:windows][::-1])
    if not any(map(len, found)):
        raise InputError(f"no series is long enough for a window of {ahead:,} steps. Lower `ahead`.")
    return found


def forecast_windows(
    forecaster: Forecaster, y: np.ndarray, edges: Integers, cutoffs: list[Integers], settings: dict[str, Any]
) -> np.ndarray:
    """The forecasts of some series, which lie end to end in `y`, in the order of `window_table`'s rows."""
    paths = []
    with compiling_announced():
        for (start, stop), own in zip(pairwise(edges), cutoffs, strict=True):
            if len(own):
                first = start + np.isnan(y[start:stop]).argmin()
                paths += list(forecaster.paths(y[first:stop], own - first, **settings))
    return np.concatenate(paths)


def window_table(
    steps: Forecasts, cutoffs: list[Integers], ahead: int, forecasts: np.ndarray, levels: tuple[float, ...]
) -> Forecasts:
    """A row for each series, cutoff and horizon. With `levels`, the forecasts are quantiles."""
    starts = np.concatenate(cutoffs)
    rows, time = (starts[:, None] + np.arange(1, ahead + 1)).ravel(), steps.times()
    columns = {name: values[rows] for name, values in steps.columns.items()}
    return replace(
        steps,
        edges=edges_of([len(own) * ahead for own in cutoffs]),
        forecast=forecasts[:, np.abs(np.subtract(levels, 0.5)).argmin()] if levels else forecasts,
        y=steps.y[rows],
        time=time[rows],
        cutoff=time[starts].repeat(ahead),
        outcomes=SeriesOutcomes(steps.edges, time, steps.y),
        columns=columns | ({"quantiles": forecasts} if levels else {}),
        levels=levels,
    )
