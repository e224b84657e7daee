"""Turning a wide table into a long one, which has a row for each value."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trueband.data.files.categories import groups, labels, subset
from trueband.data.files.cells import (
    BLANKS,
    DATE_NAMES,
    OUTCOME_NAMES,
    PACKED,
    TIME_NAMES,
    Kind,
    key,
    kind_of,
    range_start,
)
from trueband.data.files.columns import id_column, listed, measures, time_columns
from trueband.data.files.dates import month_number
from trueband.data.files.large import read_large_table
from trueband.data.files.options import ReadOptions
from trueband.data.files.table import Table, read_table
from trueband.data.files.times import part_of, read_times
from trueband.support.messages import quoted

_YEAR = re.compile(r"(?:[A-Z]{1,2} ?)?((?:1[6-9]|2[01])\d\d)(?: \[YR\d+\])?")
_NUMBERED = re.compile(r"(\D*)([0-9]{1,9})")
_PARTS_OF_A_DAY = ("", "h", "he", "hh", "hr", "hour", "p", "period", "interval")
_PARTS_OF_A_YEAR = {4: "quarter", 12: "month", 13: "period", 52: "week", 53: "week"}  # By their number.
_FEWEST_STEPS = 8  # Fewer numbered columns are more likely separate measurements.


class Header(NamedTuple):
    """What the names of the columns of values stand for."""

    name: str  # The long table's column for them.
    labels: dict[str, str]  # Its cell for each column of values.
    time: list[str]  # The long table's columns of times.


class Wide(NamedTuple):
    """A table with several columns of values."""

    table: Table
    header: Header
    ids: list[str]  # The long table's columns that tell series apart.

    @property
    def has_series_in_rows(self) -> bool:
        return self.header.time == [self.header.name]

    def beside(self) -> Table:
        """The other columns of times and text. A number beside a whole row is no forecast, so it goes."""
        table, time, cells = self.table, self.header.time, {}
        for column in (name for name in table.columns if name not in self.header.labels):
            if column in time:
                cells[column] = table.cells[column]
            elif column in self.ids or table.kinds[column] is Kind.TEXT:
                text = table.text(column).combine_chunks()
                if column in self.ids and len(self.ids) > 1:
                    text = pc.replace_substring_regex(text, "^$", "-")
                coded = text.dictionary_encode()  # A name is held once, not for each value.
                index_type = pa.from_numpy_dtype(np.min_scalar_type(-1 - len(coded.dictionary)))
                cells[column] = coded.cast(pa.dictionary(index_type, pa.string()))
        options = replace(
            table.options, y="y", time=",".join(time) or "none", id=",".join(self.ids) or "none"
        )
        return replace(table, cells=pa.table(cells), options=options)

    def labels(self) -> pa.Array:
        """The long table's cell for each column of values."""
        written = pa.array(self.header.labels.values())
        return written.cast(pa.int64()) if self.header.name == "step" else written

    def values(self) -> Table:
        """The columns of values, one under the other, as the column `y`."""
        table, size = self.table, len(self.table.cells)
        columns = (each.cast(pa.string()) for each in table.cells.select(list(self.header.labels)).columns)
        y = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
        if any(
            "\\time" in column.casefold() for column in table.columns
        ):  # Eurostat puts flags after values.
            y = pc.replace_substring_regex(y, r" [a-z]+\s*$", "")
        origin = replace(table.origin, number=lambda at: table.origin.number(at % size))
        return replace(table, cells=pa.table({"y": y}), origin=origin)

    def melted(self) -> Table:
        """The long table, with a row for each value."""
        y, size = self.values().cells["y"], len(self.table.cells)
        y = (y if y.nbytes < 2**31 else y.cast(pa.large_string())).combine_chunks()
        kept = _is_given(y).reshape(-1, size)
        if self.has_series_in_rows:  # Each runs from its first value to its last.
            kept = np.maximum.accumulate(kept) & np.maximum.accumulate(kept[::-1])[::-1]
        elif self.header.name in self.ids:
            kept[:] = kept.any(1, keepdims=True)
        if not kept.any():
            raise self.table.origin.error("there are no rows of data.")
        grids = np.indices(kept.shape, np.int32, sparse=True)
        places, rows = (np.broadcast_to(each, kept.shape).T[kept.T] for each in grids)
        beside = self.beside()
        cells = {column: beside.cells[column].take(rows) for column in beside.columns}
        cells |= {self.header.name: self.labels().take(places), "y": y.take(places * size + rows)}
        return replace(beside, cells=pa.table(cells), origin=beside.origin.among(rows))


def read_long_table(path: str | Path, options: ReadOptions | None = None) -> Table:
    """A table file, reshaped if its columns are times or if `y` names several."""
    return as_long(read_long_or_wide(path, options))


def as_long(table: Table | Wide) -> Table:
    return table.melted() if isinstance(table, Wide) else table


def read_long_or_wide(path: str | Path, options: ReadOptions | None = None) -> Table | Wide:
    table = _in_named_zone(
        read_large_table(Path(path), options or ReadOptions()) or read_table(path, options)
    )
    y = table.options.y or "y"
    if table.find(y):
        return table
    if key(y) == "all" or "," in y:
        return _series_in_columns(table, y)
    if y != "y" or listed(table, table.options.forecast):
        return table
    if OUTCOME_NAMES.intersection(map(key, table.columns)) or not (header := _header(table)):
        return table
    if len(table.cells) > 2 and re.fullmatch("(?i)(grand )?totals?", str(table.cells[0][-1]).strip()):
        table = replace(table, cells=table.cells[:-1])
    others = [column for column in table.columns if column not in header.labels and column not in header.time]
    ids = listed(table, table.options.id)
    return Wide(
        table, header, _naming_rows(table, others, header) if ids is None else [*map(table.column, ids)]
    )


def _in_named_zone(table: Table) -> Table:
    """Grid operators put the zone above their ranges of times, and an empty row in spring's lost hour."""
    column = table.columns[0]
    zone, first = re.search(r"\b([CEW])ET/\1EST\b", column), str(table.cells[column][0])
    if not zone or range_start(first) == first:
        return table
    wall = read_times(replace(table, options=replace(table.options, timezone=None)), [column])
    name = table.options.timezone or f"{zone[1]}ET"
    exists = wall.tz_localize(name, ambiguous=np.ones(len(wall), bool), nonexistent="NaT").notna()
    for other in measures(table, table.columns):
        exists |= _is_given(table.text(other))
    return replace(subset(table, np.flatnonzero(exists)), options=replace(table.options, timezone=name))


def _is_given(cells: pa.Array | pa.ChunkedArray) -> np.ndarray:
    words = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    return ~pc.is_in(words, pa.array([None, *BLANKS], cells.type)).to_numpy(zero_copy_only=False)


def _series_in_columns(table: Table, y: str) -> Wide:
    stated = [table.column(name) for name in listed(table, y) or () if key(y) != "all"]
    ids = list(map(table.column, listed(table, table.options.id) or filter(None, [id_column(table)])))
    time = time_columns(table, [*ids, *stated])
    values = stated or measures(table, [name for name in table.columns if name not in (*ids, *time)])
    if not values:
        raise table.origin.error("no column holds the numbers to predict.")
    name = "column" if "series" in table.columns else "series"
    return Wide(table, Header(name, {column: column for column in values}, time), [*ids, name])


def _header(table: Table) -> Header | None:
    """The columns that are times, if there are any. Others, such as `Annual`, are not among them."""
    dates = [name for name in table.columns if table.kinds[name] is Kind.DATE or key(name) in DATE_NAMES]
    _refuse_unread_layouts(table, bool(dates))
    columns = [name for name in table.columns if name not in dates]
    parts = {part: name for name in columns if (part := part_of(name)) not in (None, "minute", "second")}
    day = dates[:1] or [parts[part] for part in ("year", "month", "day") if part in parts]
    if (dates or len(day) == 3) and (clocks := _times_of_day(columns)):
        has_own = any(re.search(r"\d:\d\d", cell.replace("00:00:00", "")) for cell in table.sample(day[0]))
        return None if has_own else Header("time of day", clocks, [*day, "time of day"])
    if table.columns[0] in dates:
        return None
    year = parts.get("year", columns[0])
    if not _YEAR.fullmatch(year) and (sample := table.sample(year)) and all(map(_YEAR.fullmatch, sample)):
        return _within_a_year(table, columns, year, parts.get("month"))

    years = {column: found[1] for column in columns if (found := _YEAR.fullmatch(column))}
    days = {column: column for column in columns if kind_of(column) is Kind.DATE or PACKED.fullmatch(column)}
    prefix, steps = _numbered(columns[1:])
    if len(years) >= max(3, len(steps)):
        named = [column for column in columns[:1] if all(map(month_number, table.sample(column) or [""]))]
        return Header("year", years, ["year", *(list(parts.values()) or named)])
    if len(days) >= max(3, len(steps)):
        return Header("ds", days, ["ds", *(name for name in columns[:1] if table.kinds[name] is Kind.CLOCK)])
    is_timed = dates or parts or TIME_NAMES.intersection(map(key, columns))
    has_names = table.kinds[columns[0]] is Kind.TEXT or key(columns[0]).endswith("id")
    if is_timed or not has_names or prefix == "column":
        return None
    steps = steps or {column: str(at) for at, column in enumerate(filter(month_number, columns), 1)}
    return Header("step", steps, ["step"]) if len(steps) >= _FEWEST_STEPS else None


def _refuse_unread_layouts(table: Table, is_dated: bool) -> None:
    """Otherwise the user would be asked which of the months or hours is the outcome."""
    months = {month_number(column): column for column in table.columns if month_number(column)}
    prefix, hours = _numbered(table.columns)
    has_years = any(all(map(_YEAR.match, table.sample(column) or [""])) for column in table.columns[:2])
    if len(months) == 12 and (first := next(iter(months.values()))) != months[1] and has_years:
        doubt = f"its years begin in {quoted(first)}, so the months' years are in doubt"
    elif is_dated and prefix in _PARTS_OF_A_DAY and len(hours) in (25, 50, 100):
        doubt = "its days have columns for the hour that repeats when the clocks go back, which are not read"
    else:
        return
    raise table.origin.error(f"{doubt}. Save it with a row for each value, and its date and time.")


def _within_a_year(table: Table, columns: list[str], year: str, month: str | None) -> Header | None:
    """Months, quarters, periods or weeks beside a year, or days beside a year and a month."""
    prefix, numbers = _numbered(columns)
    if month:
        return Header("day", numbers, [year, month, "day"]) if len(numbers) == 31 else None
    if len(months := {column: number for column in columns if (number := month_number(column))}) >= 12:
        return Header("month", {column: column for column in months}, [year, "month"])
    if (prefix, len(numbers)) == ("m", 13):  # The Bureau of Labor Statistics calls a year's average M13.
        numbers.popitem()
    name = _PARTS_OF_A_YEAR.get(len(numbers), "")
    return Header(name, numbers, [year, name]) if name and name.startswith(prefix) else None


def _numbered(columns: list[str]) -> tuple[str, dict[str, str]]:
    """The largest set of names such as d_1, d_2, d_3 that count up by one: their prefix and numbers."""
    sets: dict[str, dict[str, str]] = {}
    for found in filter(None, map(_NUMBERED.fullmatch, columns)):
        sets.setdefault(found[1], {})[found[0]] = found[2]
    prefix, numbers = max(sets.items(), key=lambda each: len(each[1]), default=("", {}))
    return key(prefix), numbers if (np.diff(list(map(int, numbers.values()))) == 1).all() else {}


def _times_of_day(columns: list[str]) -> dict[str, str]:
    """Columns such as 13:30, or the numbered hours, half hours or quarter hours of a whole day."""
    clocks = {column: range_start(column) for column in columns if kind_of(column) is Kind.CLOCK}
    if len(clocks) >= 3:
        last = list(clocks)[-1]
        return clocks | ({last: "24:00"} if re.fullmatch("0?0:00(:00)?", clocks[last]) else {})
    prefix, numbers = _numbered(columns)
    if prefix not in _PARTS_OF_A_DAY or len(numbers) not in (24, 48, 96):
        return {}
    starts = range(0, 1440, 1440 // len(numbers))
    return {column: f"{at // 60}:{at % 60:02}" for column, at in zip(numbers, starts, strict=True)}


def _naming_rows(table: Table, others: list[str], header: Header) -> list[str]:
    """One column that tells apart the rows of a time or, failing that, as many as it takes."""
    size, start = len(table.cells), table.columns.index(next(iter(header.labels)))
    texts = [name for name in others if table.kinds[name] is Kind.TEXT]
    likely = [name for name in others if name in (*texts, table.columns[0]) or key(name).endswith("id")]
    candidates = [*likely, *(name for name in table.columns[:start] if name in others)]
    times = [labels(table, name).codes for name in header.time if name != header.name]
    codes = {name: labels(table, name).codes for name in candidates}

    def count(names: list[str]) -> int:
        return groups(size, [*times, *map(codes.__getitem__, names)]).max() + 1

    found = [name for name in likely if count([name]) == size > count([])][:1]
    for name in candidates:
        found += [name] if count([*found, name]) > count(found) else []
    return found
