"""The rows and columns that a run of `trueband calibrate` writes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.api.banding import Banded
from trueband.api.request import band_name
from trueband.daily.merging import Merged
from trueband.daily.reading import Name, Source
from trueband.data.files.cells import FORECAST_NAMES, key
from trueband.table.roles import Roles, band_level


class Shown(NamedTuple):
    """Rows to write: of the file's own series, or of one kind of sum."""

    keys: pd.DataFrame  # `series`, `ds`, perhaps `cutoff`, and `line`: the row of the file's table, or -1.
    banded: Banded


def shown_rows(merged: Merged, banded: list[Banded]) -> Iterator[Shown]:
    """The file's own rows, and then each kind of sum at their cutoffs and times."""
    table, rows, lines = merged.table, merged.shown, merged.lines
    keys = merged.rows[merged.rows.columns.intersection(["series", "ds", "cutoff"])]
    yield Shown(keys.take(rows).assign(line=lines), _taken(banded[0], rows))
    shown = pd.MultiIndex.from_arrays([table.cutoffs()[rows], table.times()[rows]]) if banded[1:] else None
    for sums in banded[1:]:
        steps = pd.MultiIndex.from_arrays([table.cutoffs()[sums.rows], table.times()[sums.rows]])
        own = np.flatnonzero(steps.isin(shown))
        yield Shown(keys.take(np.asarray(sums.rows)[own]).assign(line=-1), _taken(sums, own))


def _taken(banded: Banded, rows: np.ndarray) -> Banded:
    forecasts, bands = ({name: each[rows] for name, each in part.items()} for part in banded[3:])
    return banded._replace(y=banded.y[rows], forecasts=forecasts, bands=bands)


def output_table(parts: list[Shown], source: Source, names: list[Name]) -> pa.Table:
    """Ids, times, outcomes and forecasts under their usual names, the file's other columns, and the bands."""
    own = [part for part in parts if part.banded.kept_ids is None]
    tables = [
        _columns(part, source, names)
        for part in (*own, *(part for part in parts if part.banded.kept_ids is not None))
    ]
    table = pa.concat_tables(tables, promote_options="permissive")
    order = np.concatenate([part.keys["line" if "cutoff" in part.keys else "series"] for part in own])
    if (np.diff(order) < 0).any():
        table = table.take(np.append(np.argsort(order, kind="stable"), np.arange(len(order), len(table))))
    return table


def forecast_name(roles: Roles, model: str) -> str:
    """A lone forecast is called `forecast`, unless the file has Nixtla's layout or its quantiles."""
    nixtla = [key(name) for name in (*roles.time, roles.y)] == ["ds", "y"] and key(
        model
    ) not in FORECAST_NAMES
    keeps_name = len(roles.models) > 1 or nixtla or any(each.quantiles for each in roles.models)
    return model if keeps_name else "forecast"


def _columns(part: Shown, source: Source, names: list[Name]) -> pa.Table:
    (keys, banded), roles, cells = part, source.reading.roles, source.table.cells
    columns = {}
    for place, name in enumerate(roles.id):
        if banded.kept_ids is None or name in banded.kept_ids:
            kind = getattr(cells[name].type, "value_type", cells[name].type)
            ids = pa.array([each[place] for each in names], pa.string()).take(keys["series"].to_numpy())
            columns[name if len(roles.id) > 1 else "unique_id"] = ids.cast(kind)
    columns |= {name: pa.array(keys[name]) for name in ("ds", "cutoff") if name in keys}
    numbers = {"y": banded.y}
    bands: dict[str, np.ndarray] = {}
    for model, forecast in banded.forecasts.items():
        name = forecast_name(roles, model)
        numbers |= {name: forecast} if not roles.models or model in source.table.columns else {}
        bands |= {
            band_name(name, *end): each
            for column, each in banded.bands.items()
            if (end := band_level(column, model))
        }
    columns |= {name: pa.array(values, from_pandas=True) for name, values in numbers.items()}
    if roles.models and banded.kept_ids is None:
        lines = pa.array(keys["line"].to_numpy(), mask=keys["line"].to_numpy() < 0)
        used = [*roles.id, *roles.time, roles.cutoff, roles.y, *banded.forecasts, *columns]
        for column in (name for name in cells.column_names if name not in used):
            if respelt := _as_band(column, list(banded.forecasts), bands):
                columns[respelt] = pa.nulls(len(keys))
            else:
                other = source.table.values(column) if source.table.is_text(column) else None
                columns[column] = (cells[column] if other is None else pa.array(other)).take(lines)
    return pa.table(columns | {name: pa.array(values, from_pandas=True) for name, values in bands.items()})


def _as_band(column: str, models: Sequence[str], bands: dict[str, np.ndarray]) -> str | None:
    """The new band that takes this column's place, if any."""
    spelt = (band_name(model, *end) for model in models if (end := band_level(column, model)))
    return next((name for name in spelt if name in bands), None)
