"""Reading the columns of a pandas, Polars, Arrow or DuckDB table."""

from collections.abc import Iterable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.api.banding import Contents, label_codes, pool_names
from trueband.data.files.categories import combined
from trueband.data.files.columns import refuse_joined_series
from trueband.data.files.options import ReadOptions
from trueband.data.files.table import Table
from trueband.data.roles import Quantiles, Roles, Stated, find_roles
from trueband.support.arrays import as_floats
from trueband.support.errors import InputError
from trueband.support.messages import Origin, names, quoted
from trueband.table.forecasts import Integers
from trueband.table.steps import Name, Points

_USUAL = {"id": "unique_id", "time": "ds", "y": "y", "cutoff": "cutoff"}


class Columns(dict[str, nw.Series[Any]]):
    """A frame's columns by name.

    The named levels of a pandas index count as columns. So does an unnamed index of times, as `ds`, unless
    there is a column of that name.
    """

    def __init__(self, frame: Any, title: str = "") -> None:
        self.frame, self.origin = wrapped(frame), Origin(title.capitalize())
        super().__init__((str(column.name), column) for column in self.frame.iter_columns())
        if (index := nw.maybe_get_index(self.frame)) is not None:
            dated = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) or {"fold", "pred"} <= set(self)
            for place, name in enumerate(index.names):
                if (name := name or ("ds" if dated else None)) and str(name) not in self:
                    level = pd.Series(index.get_level_values(place), name=name)
                    self[str(name)] = nw.from_native(level, series_only=True)

    def __missing__(self, name: str) -> nw.Series[Any]:
        raise self.origin.error(f"there is no column {quoted(name)} among {names(list(self))}.")

    def roles(
        self,
        named: dict[str, Any],
        forecasts: Any,
        covariates: Any,
        pool: str | None,
        history: "Columns | None",
        band: Quantiles | None = None,
    ) -> Roles:
        """Decide which column plays which role.

        `named` has the caller's column name for each role in `_USUAL`. If that is the default name and the
        frame has no such column, the column is detected instead.
        """
        named = {
            role: name
            for role, name in named.items()
            if _listed(name) != [_USUAL[role]] or name in list(self)
        }
        time, y, cutoff = (str(named[role]) if role in named else None for role in ("time", "y", "cutoff"))
        stated = Stated(
            _listed(named.get("id")), _listed(forecasts) or None, _listed(covariates), cutoff, pool, band
        )
        numeric = [name for name in self if self.holds_numbers(name) and self[name].dtype != nw.Boolean]
        options = ReadOptions(time=time, y=y)
        roles = find_roles(
            self.table(options),
            stated,
            history.table(options) if history else None,
            numeric,
        )
        if not roles.models:
            raise InputError(f"There is no numeric column of forecasts among {names(list(self))}.")
        return roles

    def table(self, options: ReadOptions) -> Table:
        """The frame in the form that `find_roles` reads."""
        # No cell has to be inspected, so skip converting them.
        if options.time and (options.y or "y" in self):
            return Table(pa.table(dict.fromkeys(self, pa.nulls(0))), self.origin, options)
        return as_table((column.alias(name) for name, column in self.items()), self.origin, options)

    def refuse_joined_series(self, roles: Roles) -> None:
        """Refuse a frame that seems to hold several series, though no id column was found."""
        taken = [*roles.time, roles.y, *roles.covariates, *(model.name for model in roles.models)]
        table = as_table((column.alias(name) for name, column in self.items()), Origin(), ReadOptions())
        refuse_joined_series(table, roles.time, [name for name in self if name not in taken])

    def holds_numbers(self, name: str) -> bool:
        # In pandas, Decimals and booleans with gaps are objects.
        if (dtype := self[name].dtype) == nw.Object:
            kind = pd.api.types.infer_dtype(self[name].to_native())
            return kind in ("decimal", "floating", "integer", "mixed-integer-float", "boolean")
        return dtype.is_numeric() or dtype == nw.Boolean

    def numbers(self, name: str, may_be_unbounded: bool = False) -> np.ndarray:
        column = self[name]
        if column.dtype.is_temporal():
            raise self.origin.error(f"{quoted(name)} must hold numbers, not {column.dtype}.")
        if column.dtype == nw.Decimal:  # A direct cast may miss the nearest float.
            column = column.cast(nw.String).cast(nw.Float64)
        values = column.to_numpy()
        values = np.where(column.is_null().to_numpy(), np.nan, values) if values.dtype == object else values
        return as_floats(values, name, (1,), infinite_is_missing=may_be_unbounded)

    def of_contents(self, contents: Contents) -> dict[str, np.ndarray]:
        """Each of `contents.columns` as floats. A covariate that holds text becomes numeric codes."""
        points = [model.point for model in contents.models]
        return {
            name: label_codes(self[name].to_pandas())
            if contents.covariates.get(name)
            else self.numbers(name, may_be_unbounded=name not in points)
            for name in contents.columns
        }

    def times(self, name: str, like: pd.Index | None = None) -> pd.Index:
        times = _times(self[name])
        if like is not None and times.notna().any() and _kind(times) != _kind(like):
            raise self.origin.error(
                f"{quoted(name)} is {times.dtype} and the times are {like.dtype}. Give them one type."
            )
        return times

    def row_times(self, roles: Roles) -> pd.Index:
        if len(roles.time) != 1:
            raise InputError(f"Name the column of times with time_col. The columns are {names(list(self))}.")
        return self.times(roles.time[0])

    def names(self, ids: Sequence[str]) -> tuple[Integers, list[Name]]:
        """A code for each row, and the series that each code stands for."""
        columns = [_factorized(self[name]) for name in ids]
        for name, (codes, _) in zip(ids, columns, strict=True):
            if codes.min(initial=0) < 0:
                raise self.origin.error(
                    f"row {codes.argmin()} has no {quoted(name)}, so it belongs to no series."
                )
        return combined(columns, len(self.frame))

    def points(self, roles: Roles, y: np.ndarray) -> tuple[Points, list[Name]]:
        """The series, time and cutoff of each row, and the name of each series."""
        times, (codes, series) = self.row_times(roles), self.names(roles.id)
        points = Points(codes.astype(np.int32, copy=False), times)
        if roles.fold:
            blank = pd.Index(np.full(len(times), np.nan))
            return points._replace(cutoff=blank, fold=_factorized(self[roles.fold])[0]), series
        if roles.cutoff:
            points = points._replace(cutoff=self.times(roles.cutoff, like=times))
            if (bad := pd.isna(points.cutoff) & ~np.isnan(y)).any():
                raise InputError(
                    f"Row {bad.argmax()} has an outcome but no cutoff. Only rows to come may lack one."
                )
        return points, series

    def pools(self, name: str | None, points: Points, count: int) -> list[str]:
        """The name of each series' pool. With no column to say so, there is one pool."""
        pools = [""] * count
        return pool_names(pools, points.series, self[name].to_pandas(), self.origin) if name else pools


def wrapped(frame: Any) -> nw.DataFrame[Any]:
    """Any supported frame as an eager narwhals frame."""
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
    # Mixed types, such as a hub's quantile levels and category names.
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        cells = pa.array(column.to_pandas().astype("string"))
    cells = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
    return cells.cast(pa.large_string()) if pa.types.is_string_view(cells.type) else cells


def _listed(names: Any) -> list[str]:
    if names is None:
        return []
    return list(map(str, names)) if np.iterable(names) and not isinstance(names, str) else [str(names)]


def _factorized(column: nw.Series[Any]) -> tuple[Integers, list[str]]:
    """A code for each row, or -1 for a null, and the text that each code stands for."""
    native = column.to_native()
    if isinstance(native, pd.Series) and not isinstance(native.array, pd.arrays.ArrowExtensionArray):
        codes, distinct = pd.factorize(native)
        return codes, list(map(str, distinct))
    encoded = _cells(column).dictionary_encode()  # This avoids making a Python string for each cell.
    encoded = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
    return indices.to_numpy(), list(map(str, encoded.dictionary.to_pylist()))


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
