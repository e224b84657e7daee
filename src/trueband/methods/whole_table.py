"""Methods as functions of a whole table, `f(rows, levels, ...) -> quantiles`: every series and horizon."""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from trueband.methods.plain import PlainFunction, taken_keywords
from trueband.support.errors import InputError
from trueband.table.forecasts import Forecasts, owners


def takes_table(function: PlainFunction) -> bool:
    return list(inspect.signature(function).parameters)[:2] == ["rows", "levels"]


def run_on_table(
    function: PlainFunction, table: Forecasts, levels: Sequence[float], **offered: Any
) -> np.ndarray:
    """The function's quantiles of each row's outcome, with shape (levels, rows)."""
    pools = np.arange(table.count) if table.pools is None else np.unique(table.pools, return_inverse=True)[1]
    rows = {
        "series": table.series,
        "pool": pools[table.series],
        "cutoff": table.cutoffs(),
        "time": table.times(),
        "forecast": table.forecast,
        "y": table.y,
    }
    edges, time, y = table.outcomes or (table.edges, table.times(), table.y)
    inputs = {
        "history": {"series": owners(edges), "time": time, "y": y},
        "own_quantiles": {level: table.columns["quantiles"][:, at] for at, level in enumerate(table.levels)},
        "covariates": table.columns.get("covariates"),
        "past_covariates": table.columns.get("past_covariates"),
    }
    keywords = taken_keywords(inspect.signature(function).parameters, inputs | offered)
    rising, places = np.unique(levels, return_inverse=True)
    # Copies, since the function may edit what it is given.
    quantiles = np.array(function(deepcopy(rows), rising, **deepcopy(keywords)), float)
    if quantiles.shape != (len(table.y), len(rising)):
        raise InputError(
            f"The method must return a quantile for each of its {len(table.y)} rows and {len(rising)} "
            f"levels, but gave shape {quantiles.shape}."
        )
    made = ~np.isnan(table.forecast)
    if (blank := np.isnan(quantiles).any(axis=1) & made).any():
        raise InputError(
            f"The method gave NaN in row {blank.argmax()}. While it has no quantile, it should give -inf "
            "below the median and inf above."
        )
    return np.where(made, quantiles.T[places], np.nan)
