"""The data for the fan charts: each series' latest outcomes, forecasts and bands, packed to fit in a page."""

import json
from typing import Any

import numpy as np
import pandas as pd

from trueband import metrics
from trueband.auditing.rows import Rows
from trueband.report.page.arrays import encode_array

MOST_POINTS = 2000  # The most times that are drawn for one series.
MOST_BYTES = 4_500_000  # The budget for this data. The page also embeds Plotly, which is nearly as large.
MISSING = 65535
# Values are rounded to one of this many steps of their series' range. A coarse step is about one pixel.
_FINE, _COARSE = 65000, 250


def fan_data(rows: Rows) -> dict[str, Any]:
    """What fans.js reads. Where a time has several forecasts, the latest is kept."""
    series, steps = rows.series[0], rows.steps[0]
    point = series * len(rows.steps[1]) + steps
    order = np.lexsort((rows.first_steps, point))
    order = order[np.diff(point[order], append=-1) != 0]
    counts = np.bincount(series[order])
    later_points = np.cumsum(counts).repeat(counts) - np.arange(len(order)) - 1

    values, forecasts = _columns(rows)
    # A first guess at how many points fit, at about one byte for each packed value.
    points = min(MOST_POINTS, counts.max(), max(MOST_BYTES // len(values) // len(counts), 1))
    while True:
        packed = _packed(rows, values, order[later_points < points])
        size = len(json.dumps([packed, rows.series_names]))
        if size <= MOST_BYTES or points == 1:
            break
        points = max(int(0.95 * points * MOST_BYTES / size), 1)
    about = {"names": rows.series_names, "forecasts": forecasts, "missing": MISSING}
    return packed | about | {"limit": points if points < counts.max() else None}


def _columns(rows: Rows) -> tuple[list[np.ndarray], list[dict[str, Any]]]:
    """The arrays to draw, starting with the outcomes, and for each forecast the indices of its own arrays."""
    values = [rows.y]

    def place(column: np.ndarray) -> int:
        values.append(np.where(np.isinf(column), np.nan, column))
        return len(values) - 1

    forecasts = []
    for model in rows.roles.models:
        bands = []
        for band in sorted(
            (each for each in rows.bands if each.model == model), key=lambda each: -each.level
        ):
            lower, upper = rows.ends(band)
            bands.append({"level": band.level, "lower": place(lower), "upper": place(upper)})
            if len(bands) == 1:  # Mark the widest band's misses here, as rounding could hide a near miss.
                is_scored = ~np.isnan(rows.y) & ~np.isnan(lower) & ~np.isnan(upper)
                missed = place(np.where(is_scored & ~metrics.covered(rows.y, lower, upper), rows.y, np.nan))
        if bands:
            forecasts.append(
                {"name": model.name, "point": place(rows.centre(model)), "missed": missed, "bands": bands}
            )
    return values, forecasts


def _packed(rows: Rows, values: list[np.ndarray], kept: np.ndarray) -> dict[str, Any]:
    """The `kept` rows, with each value rounded to a whole number of steps above its series' lowest value."""
    table = np.array([column[kept] for column in values])
    counts = np.bincount(rows.series[0][kept])
    starts = np.cumsum(counts) - counts
    lows, highs = (pick.reduceat(pick.reduce(table), starts) for pick in (np.fmin, np.fmax))
    is_fine = 3 * table.size < MOST_BYTES
    units = np.where(highs > lows, highs - lows, 1) / (_FINE if is_fine else _COARSE)
    codes = np.nan_to_num(np.rint((table - lows.repeat(counts)) / units.repeat(counts)), nan=MISSING)

    times = rows.steps[1]
    is_dated = isinstance(times, pd.DatetimeIndex)
    moments = times.tz_localize(None).as_unit("ms").asi8 if is_dated else times.to_numpy()
    arrays = {"counts": counts, "lows": lows, "units": units, "times": moments[rows.steps[0][kept]]}
    packed = {name: encode_array(array.astype(float)) for name, array in arrays.items()}
    return packed | {
        "codes": encode_array(codes.astype(np.uint16).ravel()),
        "dated": is_dated,
        "fine": is_fine,
    }
