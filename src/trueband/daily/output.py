"""The rows and columns that a run of `trueband calibrate` writes."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.api.banding import Contents, TableBands, superseded
from trueband.api.request import band_name
from trueband.daily.merging import Merged
from trueband.daily.reading import Source
from trueband.data.files.cells import FORECAST_NAMES, key
from trueband.data.roles import Roles, band_level
from trueband.table.forecasts import Integers, sort_key
from trueband.table.steps import Name


class Shown(NamedTuple):
    """Rows to write: of the file's own series, or of one kind of sum."""

    keys: pd.DataFrame  # `series`, `ds`, perhaps `cutoff`, and `line`: the row of the file's table, or -1.
    banded: TableBands


def shown_rows(merged: Merged, banded: list[TableBands]) -> Iterator[Shown]:
    """The file's own rows, and then each kind of sum at their cutoffs and times."""
    keys, table = merged.shown.drop(columns="row"), merged.table
    rows = merged.shown["row"].to_numpy()
    yield Shown(keys, _taken(banded[0], rows))
    for sums in banded[1:]:
        moments = sort_key(table.times() - table.cutoffs(), table.times() - table.times().min())
        own = np.flatnonzero(np.isin(moments[sums.rows], moments[rows[rows >= 0]]))
        members = merged.rows[keys.columns.drop("line")].take(np.asarray(sums.rows)[own])
        yield Shown(members.assign(line=-1), _taken(sums, own))


def _taken(banded: TableBands, rows: Integers) -> TableBands:
    """The bands of these rows. Row -1 is an absent step, and gets NaN."""

    def taken(values: np.ndarray) -> np.ndarray:
        return np.where(rows < 0, np.nan, values[rows])

    forecasts = {name: taken(values) for name, values in banded.forecasts.items()}
    bands = {name: taken(values) for name, values in banded.bands.items()}
    return banded._replace(y=taken(banded.y), forecasts=forecasts, bands=bands)


def output_table(parts: list[Shown], source: Source, contents: Contents, names: list[Name]) -> pa.Table:
    """Ids, times, outcomes and forecasts under their usual names, the file's other columns, and the bands.

    Rows with cutoffs keep the file's order. Others are in order of series and time. Sums come last.
    """
    tables = [_columns(part, source, contents, names) for part in parts]
    table = pa.concat_tables(tables, promote_options="permissive")
    by = "line" if "cutoff" in parts[0].keys else "series"
    last = np.iinfo(np.int64).max
    order = np.concatenate(
        [keys[by] if own.kept_ids is None else np.full(len(keys), last) for keys, own in parts]
    )
    return table.take(np.argsort(order, kind="stable")) if (np.diff(order) < 0).any() else table


def forecast_name(roles: Roles, model: str) -> str:
    """A model's name in the output.

    A lone model is renamed `forecast`, unless it has quantiles, or has a name of its own in a file with
    Nixtla's columns `ds` and `y`.
    """
    is_nixtla = [key(name) for name in (*roles.time, roles.y)] == ["ds", "y"]
    has_own_name = is_nixtla and key(model) not in FORECAST_NAMES
    keeps_name = has_own_name or len(roles.models) > 1 or any(each.quantiles for each in roles.models)
    return model if keeps_name else "forecast"


def _in_unit_of(times: pa.Array, given: list[pa.ChunkedArray]) -> pa.Array:
    """A Parquet file's timestamps keep their unit, so that the output can be joined to the input."""
    if len(given) == 1 and pa.types.is_timestamp(given[0].type) and pa.types.is_timestamp(times.type):
        with suppress(pa.ArrowInvalid):  # An earlier run may have had finer times.
            return times.cast(pa.timestamp(given[0].type.unit, times.type.tz))
    return times


def _columns(part: Shown, source: Source, contents: Contents, names: list[Name]) -> pa.Table:
    (keys, banded), roles, table = part, source.reading.roles, source.table
    columns = {}
    for place, name in enumerate(roles.id):
        if banded.kept_ids is None or name in banded.kept_ids:
            ids = pa.array([each[place] for each in names], pa.string()).cast(table.cells[name].type)
            columns[name if len(roles.id) > 1 else "unique_id"] = ids.take(keys["series"].to_numpy())
    columns["ds"] = _in_unit_of(pa.array(keys["ds"]), [table.cells[name] for name in roles.time])
    if roles.cutoff:
        columns["cutoff"] = _in_unit_of(pa.array(keys["cutoff"]), [table.cells[roles.cutoff]])

    numbers, bands = {"y": banded.y}, {}
    for model, forecast in banded.forecasts.items():
        name = forecast_name(roles, model)
        if not roles.models or model in table.columns or contents.has_totals:
            numbers[name] = forecast
        for column, values in banded.bands.items():
            if end := band_level(column, model):
                bands[band_name(name, *end)] = values
    columns |= {name: pa.array(values, from_pandas=True) for name, values in numbers.items()}

    if roles.models and banded.kept_ids is None:
        lines = pa.array(keys["line"].to_numpy(), mask=keys["line"].to_numpy() < 0)
        used = [*roles.id, *roles.time, roles.cutoff, roles.y, *banded.forecasts, *columns]
        replacements = superseded(table.columns, contents, bands)
        for column in (name for name in table.columns if name not in used):
            if column not in replacements:
                cells = pa.array(table.values(column)) if table.is_text(column) else table.cells[column]
                columns[column] = cells.take(lines)
            elif replacement := replacements[column]:
                columns[replacement] = None  # The band takes this place.
    return pa.table(columns | {name: pa.array(values, from_pandas=True) for name, values in bands.items()})
