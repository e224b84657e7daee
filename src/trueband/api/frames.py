"""Bands for a long frame of forecasts, in the layouts that forecasting libraries write."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.api.banding import Banded, Contents, band, checked_aggregates, label_codes
from trueband.api.request import Limits, Request, band_name
from trueband.data.files.categories import groups
from trueband.data.files.options import ReadOptions
from trueband.data.files.table import Table
from trueband.data.time.placement import Freq
from trueband.methods.registry import DEFAULT
from trueband.support.arrays import as_floats
from trueband.support.errors import InputError
from trueband.support.messages import Origin, names, quoted
from trueband.table.forecasts import Integers
from trueband.table.layout import Points, Spacing, lay_out
from trueband.table.roles import Roles, band_level, find_roles

Frame = TypeVar("Frame")
Columns = dict[str, nw.Series[Any]]


def calibrate(
    frame: Frame,
    level: float | Iterable[float] = 90,
    *,
    history: Any = None,
    forecasts: str | Sequence[str] | None = None,
    covariates: str | Sequence[str] = (),
    quantiles: float | Iterable[float] | None = None,
    cumulative: bool = False,
    aggregates: Sequence[Sequence[str]] = (),
    pool: bool | str = True,
    ahead: int | None = None,
    method: Any = DEFAULT,
    seasonal_period: int | None = None,
    limits: Limits = (None, None),
    freq: Freq | None = None,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    cutoff_col: str = "cutoff",
    **settings: Any,
) -> Frame:
    """A copy of a frame with `<forecast>-lo-<level>` and `<forecast>-hi-<level>` added.

    The frame has `ds`, `y`, perhaps `unique_id` and `cutoff`, and `forecasts`: by default, its other numeric
    columns. Each row's band uses only what was known at its cutoff. Without cutoffs, every forecast was made
    `ahead` steps before its time, by default 1.

    `history` is a frame of earlier outcomes, and `covariates` are columns that were known at the cutoff.
    Series learn from each other, unless `pool` is False, or names a column whose values keep them apart.

    `level` is in percent, and wider levels contain narrower ones. `quantiles` such as 0.98 add
    `<forecast>-q-98`. With `cumulative`, outcomes, forecasts and bands are running totals from each cutoff.
    Each of `aggregates` lists the id columns that a sum over series keeps, and adds rows for those sums.

    `limits` bound the bands, as (0, 1) does for shares. The season comes from the times' frequency unless it
    is given. `settings` are those of `intervals`.
    """
    settings |= {"ahead": ahead, "seasonal_period": seasonal_period}
    request, given = Request.of_levels(level, quantiles, limits, method, **settings), wrapped(frame)
    columns = _columns(given)
    stated = {"id": _listed(id_col), "time": [time_col], "y": [target_col], "cutoff": [cutoff_col]}
    roles = _roles(columns, stated, forecasts and _listed(forecasts), _listed(covariates or ()), pool)
    texts = {name: not _holds_numbers(columns[name]) for name in roles.covariates}
    contents = Contents(roles.models, texts, cumulative, checked_aggregates(aggregates or (), roles.id))
    y, values = _outcomes(columns, roles), _values(columns, contents)
    points, past, past_y = _points(columns, None if history is None else _columns(wrapped(history)), roles)
    if points.cutoff is not None:
        _check_cutoffs(points, y, ahead)

    firsts = np.zeros(points.series.max(initial=0) + 1, np.int64)  # A row of each series.
    firsts[points.series] = np.arange(len(y))
    pools = None if not pool else 0 * firsts if pool is True else _pools(columns[str(pool)], points, firsts)
    sums = [_codes([columns[name] for name in kept], len(y))[firsts] for kept in contents.aggregates]
    added: dict[str, np.ndarray] = {}
    totals: list[Banded] = []
    for layout in lay_out(points, past, Spacing(freq, ahead or 1, seasonal_period, pools), Origin()):
        layout.refuse_conflicts({roles.y: y} | values, Origin())
        own_y, spread = layout.spread(y), {name: layout.spread(column) for name, column in values.items()}
        own, *others = band(
            request, layout.judged_by(own_y, layout.outcomes(own_y, past_y)), contents, spread, sums
        )
        for name, column in (own.bands | (_point_columns(own, roles) if cumulative else {})).items():
            added.setdefault(name, np.empty(len(y)))[layout.rows] = column[layout.places]
        totals += [total._replace(rows=layout.sources()[total.rows]) for total in others]
    result = _with_columns(given, added, [model.name for model in roles.models])
    result = _with_totals(result, totals, roles) if totals else result
    source: Any = nw.from_native(frame, pass_through=True)
    return (result.lazy(source.implementation) if isinstance(source, nw.LazyFrame) else result).to_native()


def wrapped(frame: Any) -> nw.DataFrame[Any]:
    try:
        table = nw.from_native(frame)
    except TypeError:
        raise InputError(
            f"Give a pandas or Polars frame, or an Arrow or DuckDB table, not a {type(frame).__name__}."
        ) from None
    except nw.exceptions.DuplicateError as error:
        raise InputError(" ".join(str(error).split())) from None
    return table.collect() if isinstance(table, nw.LazyFrame) else table


def as_table(columns: Iterable[nw.Series[Any]], origin: Origin, options: ReadOptions) -> Table:
    """A frame's columns, for the code that reads files."""
    return Table(pa.table({str(column.name): _cells(column) for column in columns}), origin, options)


def _cells(column: nw.Series[Any]) -> pa.Array:
    try:
        cells = column.to_arrow()
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Such as quantile levels among the names of categories.
        cells = pa.array(column.to_pandas().astype("string"))
    cells = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def _listed(names: Any) -> list[str]:
    return (
        [str(name) for name in names] if np.iterable(names) and not isinstance(names, str) else [str(names)]
    )


def _columns(frame: nw.DataFrame[Any]) -> Columns:
    """By name, with those that a pandas index holds: its named levels, or times that have no other column."""
    columns = {str(column.name): column for column in frame.iter_columns()}
    if (index := nw.maybe_get_index(frame)) is not None:
        for place, name in enumerate(index.names):
            dated = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or "fold" in columns
            if (name := name or ("ds" if dated else None)) and str(name) not in columns:
                level = pd.Series(index.get_level_values(place), name=name)
                columns[str(name)] = nw.from_native(level, series_only=True)
    return columns


def _holds_numbers(column: nw.Series[Any]) -> bool:
    if column.dtype == nw.Object:  # pandas keeps Decimals, and booleans with gaps, as objects.
        return pd.api.types.infer_dtype(column.to_native()) in ("decimal", "floating", "integer", "boolean")
    return column.dtype.is_numeric() or column.dtype == nw.Boolean


def _roles(
    columns: Columns, stated: dict[str, list[str]], forecasts: Any, covariates: list[str], pool: bool | str
) -> Roles:
    # A default name may be absent, and is then looked for. One that was typed may not.
    defaults = {"id": ["unique_id"], "time": ["ds"], "y": ["y"], "cutoff": ["cutoff"]}
    stated = {role: own for role, own in stated.items() if own != defaults[role] or own[0] in columns}
    time, y, cutoff = (stated.get(role, [None])[0] for role in ("time", "y", "cutoff"))
    options = ReadOptions(time=time, y=y)
    if time and y:  # The names are then all that is needed.
        table = Table(pa.table(dict.fromkeys(columns, pa.nulls(0))), Origin(), options)
    else:
        table = as_table((column.alias(name) for name, column in columns.items()), Origin(), options)
    numeric = [name for name, each in columns.items() if _holds_numbers(each) and each.dtype != nw.Boolean]
    others = [table.column(pool)] if isinstance(pool, str) else []
    roles = find_roles(table, stated.get("id"), forecasts or None, covariates, cutoff, numeric, others)
    if len(roles.time) != 1:
        raise InputError(f"Name the column of times with time_col. The columns are {names(list(columns))}.")
    if not roles.models:
        raise InputError(f"There is no numeric column of forecasts among {names(list(columns))}.")
    return roles


def _outcomes(columns: Columns, roles: Roles) -> np.ndarray:
    return as_floats(_numbers(columns[roles.y]), roles.y, dimensions=(1,))


def _values(columns: Columns, contents: Contents) -> dict[str, np.ndarray]:
    values, points = {}, [model.point for model in contents.models]
    for name in contents.columns:
        if contents.covariates.get(name):
            values[name] = label_codes(columns[name].to_pandas())
        else:  # A band may be unbounded, but a forecast may not.
            values[name] = as_floats(
                _numbers(columns[name]), name, (1,), infinite_is_missing=name not in points
            )
    return values


def _numbers(column: nw.Series[Any]) -> np.ndarray:
    if column.dtype.is_temporal():
        raise InputError(f"{quoted(column.name)} must hold numbers, not {column.dtype}.")
    values = column.to_numpy()
    return np.where(column.is_null().to_numpy(), np.nan, values) if values.dtype == object else values


def _points(
    columns: Columns, history: Columns | None, roles: Roles
) -> tuple[Points, Points | None, np.ndarray | None]:
    """The frame's rows, and the history's with their outcomes."""
    times = _times(columns[roles.time[0]])
    cutoffs = _times(columns[roles.cutoff]) if roles.cutoff else None
    folds = _codes([columns[roles.fold]], len(times)) if roles.fold else None
    cutoffs = pd.Index(np.full(len(times), np.nan)) if roles.fold else cutoffs
    ids = [_factorized(columns[name]) for name in roles.id]
    points = Points(_joined([codes for codes, _ in ids], len(times)), times, cutoffs, folds)
    if history is None:
        return points, None, None
    for name in (*roles.id, *roles.time, roles.y):
        if name not in history:
            raise InputError(f"The history has no column {quoted(name)}. It has {names(list(history))}.")
    past_times = _times(history[roles.time[0]])
    if _kind(past_times) != _kind(times):
        raise InputError(
            f"The times are {times.dtype} and the history's {past_times.dtype}. Give them one type."
        )
    series = _same_series(
        points.series, ids, [_factorized(history[name]) for name in roles.id], len(past_times)
    )
    if len(series) and (series < 0).all():
        raise InputError(f"No series of the history is in the frame. Compare their {names(roles.id)}.")
    known = slice(None) if (series >= 0).all() else series >= 0
    return points, Points(series[known], past_times[known]), _outcomes(history, roles)[known]


def _same_series(
    series: Integers,
    ids: list[tuple[Integers, pd.Index]],
    others: list[tuple[Integers, pd.Index]],
    count: int,
) -> Integers:
    """The frame's series for each row of the history, or -1."""
    codes = [
        own.astype(str).get_indexer(distinct.astype(str))[theirs]
        for (_, own), (theirs, distinct) in zip(ids, others, strict=True)
    ]
    if len(codes) < 2:
        return codes[0] if codes else np.zeros(count, np.int64)
    firsts = np.unique(series, return_index=True)[1]
    known = pd.MultiIndex.from_arrays([own[firsts] for own, _ in ids])
    return known.get_indexer(pd.MultiIndex.from_arrays(codes))


def _times(column: nw.Series[Any]) -> pd.Index:
    times = pd.Index(column.to_pandas())
    if isinstance(times, pd.CategoricalIndex):
        times = pd.Index(np.asarray(times))
    if isinstance(times, pd.PeriodIndex):
        return times.to_timestamp()
    if times.dtype.kind in "iuf" or isinstance(times, pd.DatetimeIndex):
        return times
    try:
        return pd.DatetimeIndex(pd.to_datetime(times, format="ISO8601"))
    except (TypeError, ValueError):
        raise InputError(
            f"{quoted(column.name)} must hold datetimes, ISO dates or whole numbers. It begins with "
            f"{quoted(times[0])}. Convert it first."
        ) from None


def _kind(times: pd.Index) -> tuple[bool, Any]:
    return times.dtype.kind == "M", getattr(times, "tz", None)


def _check_cutoffs(points: Points, y: np.ndarray, ahead: int | None) -> None:
    cutoffs, times = points.cutoff, points.time
    if ahead is not None:
        raise InputError("The cutoffs say how far ahead each forecast is. Leave out ahead, or drop them.")
    if cutoffs is None or points.fold is not None:
        return
    if _kind(cutoffs) != _kind(times):
        raise InputError(f"The times are {times.dtype} and the cutoffs {cutoffs.dtype}. Give them one type.")
    if (bad := cutoffs.isna() & ~np.isnan(y)).any():
        raise InputError(f"Row {bad.argmax()} has an outcome but no cutoff. Only rows to come may lack one.")


def _factorized(column: nw.Series[Any]) -> tuple[Integers, pd.Index]:
    native = column.to_native()
    # Arrow spares Polars' text a trip through Python objects.
    ids = native if isinstance(native, pd.Series) else pd.arrays.ArrowExtensionArray(_cells(column))
    codes, distinct = pd.factorize(ids)
    if (unnamed := codes < 0).any():
        raise InputError(f"Row {unnamed.argmax()} has no {quoted(column.name)}, so it belongs to no series.")
    return codes, pd.Index(distinct)


def _joined(codes: list[Integers], count: int) -> Integers:
    return codes[0] if len(codes) == 1 or (codes and not count) else groups(count, codes)


def _codes(columns: list[nw.Series[Any]], count: int) -> Integers:
    return _joined([_factorized(column)[0] for column in columns], count)


def _pools(column: nw.Series[Any], points: Points, firsts: Integers) -> Integers:
    codes = _factorized(column)[0]
    if (strays := codes != codes[firsts][points.series]).any():
        raise InputError(
            f"{quoted(column.name)} changes within a series, in row {strays.argmax()}. A series has one pool."
        )
    return codes[firsts]


def _point_columns(banded: Banded, roles: Roles) -> dict[str, np.ndarray]:
    return {roles.y: banded.y} | {
        model.point or model.name: banded.forecasts[model.name] for model in roles.models
    }


def _with_columns(
    frame: nw.DataFrame[Any], added: dict[str, np.ndarray], models: list[str]
) -> nw.DataFrame[Any]:
    """A new band takes the place of the old one of its level, however that was spelt."""
    spelt = {
        column: name
        for model in models
        for column in frame.columns
        if (end := band_level(str(column), model))
        and (name := band_name(model, *end)) in added.keys() - {column}
    }
    frame = frame.drop([old for old, new in spelt.items() if new in frame.columns])
    frame = frame.rename({old: new for old, new in spelt.items() if old in frame.columns}) if spelt else frame
    if isinstance(native := frame.to_native(), pd.DataFrame):
        return nw.from_native(native.assign(**added))  # By position: a joined frame repeats its index labels.
    return frame.with_columns(nw.new_series(*each, backend=frame.implementation) for each in added.items())


def _with_totals(frame: nw.DataFrame[Any], totals: list[Banded], roles: Roles) -> nw.DataFrame[Any]:
    """The sums' rows after the frame's own. The ids that they sum over, and other columns, are null."""
    if isinstance(native := frame.to_native(), pd.DataFrame):
        keys = [name for name in (*roles.id, *roles.time) if name not in native]
        frame = nw.from_native(native.reset_index(names=keys) if keys else native)
    floats = [name for name in _point_columns(totals[0], roles) if name in frame.columns]
    parts = [frame.with_columns(nw.col(floats).cast(nw.Float64))]
    for total in totals:
        keys = [*(total.kept_ids or ()), *roles.time, *filter(None, [roles.cutoff, roles.fold])]
        parts.append(
            _with_columns(frame.select(keys)[total.rows], _point_columns(total, roles) | total.bands, [])
        )
    return nw.maybe_reset_index(nw.concat(parts, how="diagonal"))
