"""Turning a wide table into a long one, which has a row for each value."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trueband.data.files.categories import groups, labels, subset
from trueband.data.files.cells import BLANKS, OUTCOME_NAMES, TIME_NAMES, Kind, key, kind_of, range_start
from trueband.data.files.columns import id_column, listed, measures, time_columns
from trueband.data.files.dates import month_number
from trueband.data.files.options import ReadOptions
from trueband.data.files.table import Table, read_table
from trueband.data.files.times import part_of, read_times

_YEAR = re.compile(r"(?:[A-Z]{1,2} ?)?((?:1[6-9]|2[01])\d\d)(?: \[YR\d+\])?")
_NUMBERED = re.compile(r"(\D*)(\d+)")
_PARTS_OF_A_DAY = ("", "h", "he", "hh", "hr", "hour", "p", "period", "interval")
_FEWEST_STEPS = 8  # Fewer numbered columns are more likely separate measurements.


class Header(NamedTuple):
    """What the names of the columns of values stand for."""

    name: str  # The long table's column for them.
    labels: dict[str, str]  # Its cell for each column of values.
    time: list[str]  # The long table's columns of times.


def read_long_table(path: str | Path, options: ReadOptions | None = None) -> Table:
    """A table file, reshaped if its columns are times or if `y` names several."""
    table = _in_named_zone(read_table(path, options))
    y = table.options.y or "y"
    if table.find(y):
        return table
    if key(y) == "all" or "," in y:
        return _series_in_columns(table, y)
    if y != "y" or OUTCOME_NAMES.intersection(map(key, table.columns)) or not (header := _header(table)):
        return table
    others = [column for column in table.columns if column not in (*header.labels, *header.time)]
    ids = listed(table, table.options.id)
    ids = _naming_rows(table, others, header) if ids is None else list(map(table.column, ids))
    return _melted(table, header, ids)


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


def _is_given(text: pa.ChunkedArray) -> np.ndarray:
    return ~pc.is_in(pc.ascii_lower(text), pa.array(sorted(BLANKS))).to_numpy()


def _series_in_columns(table: Table, y: str) -> Table:
    stated = [table.column(name) for name in listed(table, y) or () if key(y) != "all"]
    ids = list(map(table.column, listed(table, table.options.id) or filter(None, [id_column(table)])))
    time = time_columns(table, [*ids, *stated])
    values = stated or measures(table, [name for name in table.columns if name not in (*ids, *time)])
    if not values:
        raise table.origin.error("no column holds the numbers to predict.")
    name = "column" if "series" in table.columns else "series"
    return _melted(table, Header(name, {column: column for column in values}, time), [*ids, name])


def _header(table: Table) -> Header | None:
    """The columns that are times, if there are any. Others, such as `Annual`, are not among them."""
    columns = [column for column in table.columns if table.kinds[column] is not Kind.DATE]
    dates = [column for column in table.columns if table.kinds[column] is Kind.DATE]
    parts = {part: column for column in columns if (part := part_of(column))}
    if dates or {"year", "month", "day"} <= set(parts):
        day = dates[:1] or [parts["year"], parts["month"], parts["day"]]
        clocks = _times_of_day(columns)
        return Header("time of day", clocks, [*day, "time of day"]) if clocks else None

    months = {column: column for column in columns if month_number(column)}
    quarters = {column: column for column in columns if re.fullmatch("Q[1-4]", column)}
    if len(months) >= 12 or len(quarters) == 4:
        name, year = "month" if len(months) >= 12 else "quarter", parts.get("year", columns[0])
        dated = all(map(_YEAR.fullmatch, table.sample(year)))
        return Header(name, months if name == "month" else quarters, [year, name]) if dated else None

    years = {column: found[1] for column in columns if (found := _YEAR.fullmatch(column))}
    steps = _numbered(columns)[1]
    if len(years) >= max(3, len(steps)) and "year" not in parts:
        named = [column for column in columns[:1] if all(map(month_number, table.sample(column) or [""]))]
        return Header("year", years, ["year", *(list(parts.values()) or named)])
    days = {column: column for column in columns if kind_of(column) is Kind.DATE}
    if len(days) >= max(3, len(steps)):
        return Header("ds", days, ["ds", *(name for name in columns[:1] if table.kinds[name] is Kind.CLOCK)])
    timed = parts or TIME_NAMES.intersection(map(key, columns))
    has_names = table.kinds[columns[0]] is Kind.TEXT or key(columns[0]).endswith("id")
    steps = {column: step for column, step in steps.items() if column != columns[0]}
    return (
        Header("step", steps, ["step"]) if len(steps) >= _FEWEST_STEPS and has_names and not timed else None
    )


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
    size, is_text = len(table.cells), {column: table.kinds[column] is Kind.TEXT for column in others}
    candidates = [name for name in others if is_text[name] or name == table.columns[0] or "id" in key(name)]
    times = [labels(table, name).codes for name in header.time if name != header.name]
    codes = {name: labels(table, name).codes for name in candidates}

    def count(names: list[str]) -> int:
        return groups(size, [*times, *map(codes.__getitem__, names)]).max() + 1

    found = [name for name in candidates if count([name]) == size > count([])][:1]
    for name in candidates:
        found += [name] if count([*found, name]) > count(found) else []
    return found


def _melted(table: Table, header: Header, ids: list[str]) -> Table:
    """Of the other columns only text is kept, since a number beside a whole row is no forecast."""
    values = [table.text(column) for column in header.labels]
    if any("\\time" in column.casefold() for column in table.columns):  # Eurostat puts flags after values.
        values = [pc.replace_substring_regex(column, " [a-z]+$", "") for column in values]
    filled = np.column_stack(list(map(_is_given, values)))
    if header.time == [header.name]:  # A row is a series, from its first value to its last.
        filled = np.maximum.accumulate(filled, 1) & np.maximum.accumulate(filled[:, ::-1], 1)[:, ::-1]
    elif header.name in ids:
        filled[:] = filled.any(0)
    rows, places = np.nonzero(filled)
    if not len(rows):
        raise table.origin.error("there are no rows of data.")
    y = pa.chunked_array([chunk for column in values for chunk in column.chunks])
    cells = {
        column: pc.replace_substring_regex(table.text(column), "^$", "-").take(rows)
        if column in ids and len(ids) > 1
        else table.cells[column].take(rows)
        for column in table.columns
        if column in (*ids, *header.time)
        or (table.kinds[column] is Kind.TEXT and column not in header.labels)
    }
    cells[header.name] = pa.array(header.labels.values()).take(places)
    cells["y"] = y.take(places * len(table.cells) + rows)
    options = replace(table.options, y="y", time=",".join(header.time) or "none", id=",".join(ids) or "none")
    return replace(table, cells=pa.table(cells), origin=table.origin.among(rows), options=options)
