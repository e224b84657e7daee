"""A file as rows of series, time, outcome and forecasts."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.daily.joining import on_one_clock
from trueband.data.cells import Kind, key
from trueband.data.columns import forecast_column, id_column, read_ids, time_columns, y_column
from trueband.data.evenly import spread
from trueband.data.grid import to_moments
from trueband.data.hub import is_hub
from trueband.data.labels import groups
from trueband.data.options import DATE_ORDERS, ReadOptions
from trueband.data.placing import place
from trueband.data.table import Table, read_table
from trueband.data.times import read_instants, read_times
from trueband.data.wording import Origin, option
from trueband.errors import InputError
from trueband.online.levels import could_be_forecast


class Reading(NamedTuple):
    """How a file was read. A day's few rows may not show this, so the state remembers it."""

    id: str | None
    time: list[str]
    cutoff: str | None
    y: str
    forecasts: list[str]
    date_order: str | None
    decimal: Any = None
    extremes: Any = None  # For each column of numbers, its two least and two greatest values so far.


@dataclass(frozen=True)
class Source:
    """`rows` has `series` (a place in `ids`), `ds`, perhaps `cutoff`, and the columns in `values`."""

    rows: pd.DataFrame
    ids: list[str]
    reading: Reading
    names: list[str]  # What the output calls the forecasts.
    origin: Origin
    id_type: pa.DataType
    spare: list[str]  # Columns of numbers that have no role.
    earlier: pd.DataFrame | None = None  # The state's rows, on the same clock as these.
    localized: bool = False  # The times had no offset, and were put in the zone that the user named.

    @property
    def values(self) -> list[str]:
        return ["y", *(f"forecast {number}" for number in range(len(self.reading.forecasts)))]


def read_source(
    path: Path, options: ReadOptions, before: Reading | None = None, earlier: pd.DataFrame | None = None
) -> Source:
    table = read_table(path, _with_defaults(options, before) if before else options)
    if is_hub(table):
        raise table.origin.error(
            "this is a forecast hub's model output. Give its outcomes with --truth FILE."
        )
    decimal = options.decimal or table.shown_mark
    if before and before.decimal and not decimal:
        decimal = before.decimal
        table = replace(table, options=replace(table.options, decimal=decimal))
    id_name, cutoff = id_column(table), table.find("cutoff")
    series, ids = read_ids(table, id_name) if id_name else (None, [""])
    forecasts = _named_forecasts(table)
    taken = [id_name, cutoff, *(forecasts or [])]
    time = time_columns(table, taken)
    y = y_column(table, [*taken, *time])
    nixtla = [key(name) for name in (*time, y)] == ["ds", "y"]
    others = (name for name in table.columns if forecasts is None and name not in (*taken, *time, y))
    spare = [name for name in others if table.kinds[name] is Kind.NUMBER and could_be_forecast(name)]
    forecasts = forecasts or (spare if nixtla else [])
    if cutoff and not (forecasts and time):
        raise table.origin.error(f"a file with cutoffs needs {option('time')} and {option('forecast')}.")

    series = np.zeros(len(table.cells), np.int64) if series is None else series
    read = {"ds": read_instants(table, time, _sequences(table, series, cutoff))}
    times = read["ds"][0] if read["ds"][1] is None else read["ds"][1]
    order = _date_order(table, time, times) or (before.date_order if before else None)
    if cutoff:
        same_order = replace(table, options=replace(options, date_format=table.options.date_format or order))
        read["cutoff"] = read_instants(same_order, [cutoff], _sequences(table, series, time[0]))
    columns, earlier = on_one_clock(read, series, earlier, options.timezone, table.origin)
    columns = {"series": series, **columns}
    source = Source(
        pd.DataFrame(columns),
        ids,
        Reading(id_name, time, cutoff, y, forecasts, order, decimal),
        forecasts if _keeps_names(forecasts, nixtla) else ["forecast"],
        table.origin,
        table.cells[id_name].type if id_name else pa.string(),
        [] if forecasts else spare,
        earlier,
        bool(options.timezone and time) and not _has_offsets(table, time),
    )
    extremes = {}
    for role, column in zip(source.values, [y, *forecasts], strict=True):
        seen = [*((before and before.extremes) or {}).get(role, ())]
        seen += _extremes(earlier[role].to_numpy()) if earlier is not None and role in earlier else []
        source.rows[role] = numbers = table.numbers(column, seen)
        if earlier is not None:
            source.rows[f"retracts {role}"] = 1.0 * (np.isnan(numbers) & table.is_filled(column))
        extremes[role] = _extremes(np.append(numbers, seen))
    source = replace(source, reading=source.reading._replace(extremes=extremes))
    return source if cutoff else _without_repeats(source, options)


def _sequences(table: Table, series: np.ndarray, other: str | None) -> np.ndarray:
    """Groups of rows within which only a change of the clocks repeats a time."""
    if not (other and table.options.timezone):
        return series
    return groups(len(series), [series, pd.factorize(table.text(other).to_pandas())[0]])


def _has_offsets(table: Table, time: list[str]) -> bool:
    first = replace(table, cells=table.cells[:1], options=replace(table.options, timezone=None))
    with suppress(InputError):
        return getattr(read_times(first, time), "tz", None) is not None
    return False


def _extremes(numbers: np.ndarray) -> list[float]:
    ends = []
    for _ in range(2):
        if not np.isnan(numbers).all():
            ends += [float(np.nanmin(numbers)), float(np.nanmax(numbers))]
            numbers = numbers[(numbers > ends[-2]) & (numbers < ends[-1])]
    return ends


def _with_defaults(options: ReadOptions, before: Reading) -> ReadOptions:
    return replace(
        options,
        id=options.id or before.id,
        time=options.time or ",".join(before.time),
        y=options.y or before.y,
        forecast=options.forecast or ",".join(before.forecasts) or "none",
        date_format=options.date_format or before.date_order,
    )


def _named_forecasts(table: Table) -> list[str] | None:
    stated = table.options.forecast
    if stated and not table.find(stated):
        names = [] if key(stated) == "none" else stated.split(",")
        return list(dict.fromkeys(table.column(name.strip()) for name in names))
    return [found] if (found := forecast_column(table)) else None


def _keeps_names(forecasts: list[str], nixtla: bool) -> bool:
    if len(forecasts) == 1:
        return nixtla and key(forecasts[0]) not in ("forecast", "forecasts")
    return bool(forecasts)


def _date_order(table: Table, columns: list[str], times: pd.Index) -> str | None:
    """The order of day and month, if just one gives these times."""
    if not (columns and table.is_text(columns[0]) and isinstance(times, pd.DatetimeIndex)):
        return None
    rows = np.unique(np.linspace(0, len(times) - 1, 40, dtype=int))
    few, agreeing = table.cells.select(columns).take(rows), []
    wall = to_moments(times[rows], local=True)
    for order in DATE_ORDERS:
        with suppress(InputError):
            again = read_times(
                replace(table, cells=few, options=replace(table.options, date_format=order)), columns
            )
            agreeing += [order] if (to_moments(again, local=True) == wall).all() else []
    return agreeing[0] if len(agreeing) == 1 else None


def grid_times(rows: pd.DataFrame, freq: str | None) -> pd.Index:
    """What places the rows: their times or, with `freq: rows`, the times' ranks."""
    if freq != "rows":
        return pd.Index(rows["ds"])
    return pd.Index(rows["ds"].groupby(rows["series"]).rank("dense").to_numpy(np.int64))


def _without_repeats(source: Source, options: ReadOptions) -> Source:
    """Rows that share a step are combined as the options say, or refused."""
    rows, freq = source.rows, None if options.freq == "rows" else options.freq
    if not freq and not _repeats(rows["series"].to_numpy(), to_moments(pd.Index(rows["ds"]), local=False)):
        return source
    placed = place(grid_times(rows, options.freq), rows["series"], freq, source.origin)
    if not _repeats(rows["series"].to_numpy()[placed.order], placed.positions):
        return source
    parts = []
    for series, part in enumerate(
        spread(rows.drop(columns="series"), placed, options.repeats, source.origin)
    ):
        given = part["ds"].notna()
        parts.append(
            part.assign(series=series, ds=part["ds"] if options.freq == "rows" else part.index)[given]
        )
    combined = pd.concat(parts, ignore_index=True)[rows.columns]
    return replace(
        source, rows=combined, origin=Origin(source.origin.name, "combined row", lambda row: row + 1)
    )


def _repeats(series: np.ndarray, times: np.ndarray) -> bool:
    if ((series[1:] > series[:-1]) | (series[1:] == series[:-1]) & (times[1:] > times[:-1])).all():
        return False
    return bool(pd.DataFrame({"series": series, "time": times}).duplicated().any())
