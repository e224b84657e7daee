"""The alerts of a run of `trueband calibrate`: found in its bands, then printed and written beside them."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trueband.api.alerts import Outcomes, observe, standing, tests_for
from trueband.api.banding import TableBands
from trueband.api.request import band_name
from trueband.daily.merging import Merged
from trueband.data.time.grid import to_moments
from trueband.support.atomic import atomic_path
from trueband.support.messages import quoted
from trueband.table.steps import Name

MOST_PRINTED = 10
Found = dict[str, Any]  # An alert as it is written: `kind`, `forecast`, `series` and `since`.


def alerts_path(out: Path) -> Path:
    return out.parent / f"{out.stem}.alerts.json"


def watch(
    merged: Merged, banded: TableBands, level: float, names: list[Name], saved: dict[str, np.ndarray]
) -> tuple[list[Found], dict[str, np.ndarray]]:
    """Update the tests with this run's outcomes.

    Returns the alerts that now hold for the file's series, and the arrays to save for the next run.
    """
    table, rows = merged.table, merged.rows
    if not len(rows):
        return [], saved
    ahead, series = table.times() - table.cutoffs(), rows["series"].to_numpy(np.int64)
    dated = rows["ds"].dtype.kind == "M"
    times = to_moments(pd.Index(rows["ds"]), False) if dated else rows["ds"].to_numpy(float, na_value=np.nan)
    clock = _clock(merged, times, saved.get("clock"))

    # Of several forecasts for one time, the latest is watched.
    order = np.flatnonzero((times <= clock[0]) & rows["ds"].notna().to_numpy())
    order = order[np.lexsort((ahead[order], series[order], times[order]))]
    order = order[(np.diff(series[order], prepend=-1) != 0) | (np.diff(times[order], prepend=0) != 0)]

    found, arrays, shown = [], {"clock": clock}, {None, *merged.shown["series"].unique().tolist()}
    for model, forecast in banded.forecasts.items():
        lower, upper = (banded.bands[band_name(model, end, level)] for end in ("lo", "hi"))
        columns = (each[order].astype(float) for each in (times, ahead, banded.y, forecast, lower, upper))
        arrays[f"tests {model}"] = tests = tests_for(len(names), saved.get(f"tests {model}"))
        observe(tests, Outcomes(series[order], *columns), 1 - level / 100, len(banded.forecasts))
        for kind, code, since in (alert for alert in standing(tests) if alert.series in shown):
            name = None if code is None else list(names[code])
            found.append({"kind": kind, "forecast": model, "series": name, "since": _time(since, rows["ds"])})
    return found, arrays


def _clock(merged: Merged, times: np.ndarray, before: np.ndarray | None) -> np.ndarray:
    """The time up to which outcomes are due, and the time of the last row.

    An outcome is due once another outcome, or a cutoff, has reached its time. Without cutoffs, blank rows at
    the end may be the future, or outcomes that have stopped. So each later run that adds rows but no outcome
    makes one more of them due.
    """
    table = merged.table
    is_known = ~np.isnan(table.y)
    if table.cutoff is not None:
        is_known |= table.times() <= table.cutoffs().max()
    due, last = np.nanmax(np.append(times[is_known], -np.inf)), np.nanmax(times)
    if before is not None:
        due = max(due, before[0])
        waiting = times[(times > due) & (times <= before[1])]
        if table.cutoff is None and due == before[0] and last > before[1] and len(waiting):
            due = waiting.min()
        last = max(last, before[1])
    return np.array([due, last], float)


def _time(time: float, column: pd.Series) -> str | float:
    if column.dtype.kind != "M":
        return int(time) if time.is_integer() else time
    return pd.Timestamp(int(time), unit="us", tz=column.dt.tz).isoformat(" ").removesuffix(" 00:00:00")


def write_alerts(alerts: list[Found], out: Path) -> None:
    """The file exists only while there are alerts."""
    if not alerts:
        alerts_path(out).unlink(missing_ok=True)
        return
    with atomic_path(alerts_path(out)) as scratch:
        scratch.write_text(json.dumps(alerts, indent=2) + "\n")


def describe_alerts(alerts: list[Found], out: Path) -> Iterator[str]:
    for alert in alerts[:MOST_PRINTED]:
        name = alert["series"]
        where = " across the panel" if name is None else f" in {quoted(', '.join(name))}" if name else ""
        yield f"ALERT for {quoted(alert['forecast'])}: {alert['kind']}{where} since {alert['since']}."
    if alerts:
        yield f"Alerts: {len(alerts):,}, listed in {alerts_path(out)}."
