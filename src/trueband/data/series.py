"""Reading a table file as series on their even grids."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.data.contract import override_cells
from trueband.data.files.columns import forecast_column, id_column, read_ids, time_columns, y_column
from trueband.data.files.options import ReadOptions as ReadOptions
from trueband.data.files.table import Table, read_table
from trueband.data.files.times import read_times
from trueband.data.time.placement import place, place_panel
from trueband.data.time.resampling import spread
from trueband.support.messages import quoted


def read_series(path: str | Path, options: ReadOptions | None = None) -> dict[str, pd.DataFrame]:
    """One frame for each id, or one under the file's stem.

    Each has a row for every step of its grid, a numeric `y`, and the file's other columns. Its index holds
    datetimes and has `freq` set, or is a RangeIndex if the file numbers its steps or has no times.
    """
    return series_in(read_table(path, options), Path(path))


def series_in(table: Table, path: Path) -> dict[str, pd.DataFrame]:
    """`read_series` for the table that was read from `path`."""
    id_name, forecast = id_column(table), forecast_column(table)
    series, ids = read_ids(table, id_name) if id_name else (None, [_stem(path)])
    time_names = time_columns(table, [id_name, forecast])
    y = y_column(table, [id_name, forecast, *time_names])
    times = read_times(table, time_names, series)
    frame = _values(table, y, forecast, dropped=[id_name, *time_names])
    codes, freq = np.zeros(len(times), np.int64) if series is None else series, table.options.freq
    if freq == "rows":
        frame["ds"] = times
        times, freq = pd.Index(pd.Series(times).groupby(codes).rank("dense").to_numpy(np.int64) - 1), None
    frames: dict[int, pd.DataFrame] = {}
    for placed in place_panel(
        codes, freq, table.origin, lambda rows, origin: place(times[rows], codes[rows], freq, origin)
    ):
        even = spread(frame, placed, table.options.repeats, table.origin)
        frames.update(zip(codes[placed.order[placed.starts]].tolist(), even, strict=True))
    return {name: frames[code] for code, name in enumerate(ids)}


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip") else path.stem


def _values(table: Table, y: str, forecast: str | None, dropped: list[str | None]) -> pd.DataFrame:
    roles = {y: "y"}
    if forecast:
        roles[forecast] = "forecasts" if forecast.casefold() == "forecasts" else "forecast"
    roles |= {name: name for name in ("scores", "scorecasts") if name in table.columns and name not in roles}
    columns = {}
    for column, role in roles.items():
        if role != "y" and pa.types.is_nested(table.cells[column].type):
            columns[role] = override_cells(table.values(column).rename(column), table.origin)
        else:
            columns[role] = table.numbers(column)
        if pd.isna(columns[role]).all():
            raise table.origin.error(f"{quoted(column)} holds no number.")
    for column in table.columns:
        if column not in (*roles, *dropped):
            # A column that was passed over must not take the role back by its name.
            clashes = column in ("y", "forecast", "forecasts")
            columns[f"{column} (unused)" if clashes else column] = table.values(column)
    return pd.DataFrame(columns, copy=False)
