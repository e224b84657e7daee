"""A table's times: joined from their columns, read in the order that gives the fuller grid, and zoned."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from epiweeks import Year

from trueband.data.files.cells import PART_NAMES, Kind, key
from trueband.data.files.dates import Times, calendar_days, month_number
from trueband.data.files.options import CDC_WEEKS, PERIODS
from trueband.data.files.table import Table
from trueband.data.files.timestamps import Stamps, read_clock, read_stamps
from trueband.data.time.clocks import DAY, Fixed
from trueband.data.time.placement import fit_times, fullness, label
from trueband.support.messages import names, option, quoted

_RANGES = {
    "year": (1000, 9998),
    "quarter": (1, 4),
    "month": (1, 12),
    "period": (1, 13),
    "week": (1, 53),
    "day": (1, 31),
    "day of year": (1, 366),
    "hour": (0, 24),
    "minute": (0, 59),
    "second": (0, 59),
}
_YEAR_AND_COUNT = r"^(?:FY ?)?(?P<year>(?:19|20)\d\d)[-/ ]?(?P<letter>[WP]?)(?P<count>\d\d?)$"
_WITH_CENTURY = r"^FY ?(\d\d[-/ ]?[WP])", r"20\1"
_PART = r"(?i)^(?:[QMWHP]|HE|FY|Qtr|Quarter)?\s*(\d{1,4})(?:\.0+|[-/]\d\d)?$"  # Such as M01, 7.0 or 2023/24.
_UNITS = {"hour": "m8[h]", "minute": "m8[m]", "second": "m8[s]"}


def part_of(column: str) -> str | None:
    """The part of a date that a column is named for."""
    name = key(column)
    return next((part for part, words in PART_NAMES.items() if name in words), None)


def read_times(table: Table, columns: Sequence[str], series: np.ndarray | None = None) -> pd.Index:
    """Each row's time, as a datetime or a step number. With no columns, each row is the next step.

    `series` holds an integer code for each row of a table with several series.
    """
    times, wall = read_instants(table, columns, series)
    return wall if wall is not None and keeps_to_wall_clock(wall, times, series) else times


def read_instants(
    table: Table, columns: Sequence[str], series: np.ndarray | None = None
) -> tuple[pd.Index, pd.DatetimeIndex | None]:
    """The times, with any offset honoured. Where the offset changes, also the times as a wall clock shows."""
    if not columns:
        steps = range(len(table.cells)) if series is None else pd.Series(series).groupby(series).cumcount()
        return pd.Index(steps), None
    table, columns = _with_year_apart(table, columns)
    readings, offsets = read_stamps(table, columns[0]) if len(columns) == 1 else _joined(table, columns)
    times, zone = _fullest(readings, table, columns[0], series), table.options.timezone
    if times.hasnans:
        raise _impossible(table, columns, times.isna())
    if offsets is not None:
        instants = (times - offsets).tz_localize("UTC")
        if not zone and (offsets != offsets[0]).any():
            return instants, times
        # `timezone` would read a Timedelta of pandas 2 as no offset at all.
        times = instants.tz_convert(timezone(pd.Timedelta(offsets[0]).to_pytimedelta()))
    if zone and isinstance(times, pd.DatetimeIndex):
        times = times.tz_convert(zone) if times.tz else _localized(times, zone, table, series)
    return times, None


def _impossible(table: Table, columns: Sequence[str], bad: np.ndarray) -> Exception:
    rows = np.flatnonzero(bad).tolist()
    written = (" ".join(str(table.cells[column][row].as_py() or "") for column in columns) for row in rows)
    return table.origin.error(
        f"in {names(columns)}, there is no such time as {table.origin.cells(rows, written)}. Correct it or, "
        f"if the file has a calendar of its own, set {option('time', 'none')} to take the rows in order."
    )


def _with_year_apart(table: Table, columns: Sequence[str]) -> tuple[Table, Sequence[str]]:
    """2025-W53 or FY2024 P13 as two columns. 202405 is May, unless its column is named for weeks."""
    stated, first = table.options.date_format or "", str(table.cells[columns[0]][0]).strip()
    found = re.fullmatch(_YEAR_AND_COUNT, re.sub(*_WITH_CENTURY, first))
    if not found or len(columns) > 1 or "%" in stated or re.fullmatch(r"\d{5}", first):
        return table, columns
    text = pc.replace_substring_regex(table.text(columns[0]), *_WITH_CENTURY)
    if (parts := pc.extract_regex(text, _YEAR_AND_COUNT).combine_chunks()).null_count:
        return table, columns
    name, most = key(columns[0]).removeprefix("year"), pc.max(parts.field("count").cast(pa.int8())).as_py()
    if found["letter"] == "P" or stated == PERIODS or (name.endswith("period") and most == 13):
        count = "period"
    elif found["letter"] or stated == CDC_WEEKS or name in PART_NAMES["week"]:
        count = name if name in PART_NAMES["week"] else "week"
    else:
        return table, columns
    cells = pa.table({"year": parts.field("year"), count: parts.field("count")})
    return replace(table, cells=cells), cells.column_names


def calendar_of(table: Table, columns: Sequence[str]) -> str | None:
    """The calendar of a year and its weeks or periods, where it is not the usual one."""
    table, columns = _with_year_apart(table, columns)
    if len(columns) != 2 or not (table.kinds[columns[0]] is Kind.NUMBER or part_of(columns[0]) == "year"):
        return None
    if table.options.date_format in (CDC_WEEKS, PERIODS):
        return table.options.date_format
    part = _part_of_year(table, columns[1])
    if part != "week":
        return PERIODS if part == "period" else None
    long_years = np.unique(_part(table, columns[0], "year")[_part(table, columns[1], "week") == 53])
    only_cdc = any(Year(year).totalweeks() > Year(year, "iso").totalweeks() for year in long_years.tolist())
    is_influenza = re.search(r"(?i)\bw?ili\b", " ".join(table.columns))  # As in ILINet's files.
    return CDC_WEEKS if only_cdc or is_influenza or key(columns[1]).startswith(("mmwr", "epi")) else None


def _part_of_year(table: Table, column: str) -> str:
    """By the column's name or else by how far it counts."""
    numbers = table.text(column).to_pandas().str.extract(r"(\d+)")[0].astype(float)
    if table.text(column)[0].as_py().upper().startswith("Q"):
        return "quarter"
    if table.options.date_format == PERIODS or (numbers.max() == 13 and not part_of(column)):
        return "period"
    is_quarter = numbers.max() == 4 and (numbers.diff() == -3).any()
    unnamed = "day of year" if numbers.max() > 53 else "week" if numbers.max() > 13 else "month"
    return part_of(column) or ("quarter" if is_quarter else unnamed)


def _joined(table: Table, columns: Sequence[str]) -> Stamps:
    """A date and a time of day, or year, month, day and so on: by their names, or else in that order."""
    clocks = table.of_kind(Kind.CLOCK, columns)
    rest = [column for column in columns if column not in clocks]
    dated = bool(rest) and (table.kinds[rest[0]] is Kind.DATE or key(rest[0]) in ("date", "datum"))
    dated = dated and part_of(rest[0]) != "year"
    spare = list(_UNITS) if dated else ["year", "month", "day", *_UNITS]
    if not dated and len(rest) == 2:
        spare[1] = _part_of_year(table, rest[1])
    parts = {part_of(column) or part: column for column, part in zip(rest[dated:], spare, strict=False)}
    unusable = set(parts) - set(_UNITS) if dated else "year" not in parts
    if unusable or len(parts) < len(rest) - dated or len(clocks) > 1:
        raise table.origin.error(
            f"the columns {names(columns)} do not make a time. "
            f"Give {option('time')} a date and a time of day, or year, month and day."
        )
    numbers = {part: _part(table, column, part) for part, column in parts.items()}
    _refuse_shifted_years(table, numbers)
    clock = read_clock(table, clocks[0]) if clocks else np.timedelta64(0, "us")
    clock = sum((numbers[part].astype(unit) for part, unit in _UNITS.items() if part in numbers), clock)
    if not dated:
        return Stamps({"": pd.DatetimeIndex(_days(numbers, calendar_of(table, rest)) + clock)})
    readings, offsets = read_stamps(table, rest[0])
    if not all(isinstance(days, pd.DatetimeIndex) for days in readings.values()):
        raise table.origin.error(
            f"{quoted(rest[0])} must hold dates. Name another column with {option('time')}."
        )
    return Stamps({order: days.tz_localize(None) + clock for order, days in readings.items()}, offsets)


def _refuse_shifted_years(table: Table, parts: dict[str, np.ndarray]) -> None:
    """In a year that runs from July to June, January is not the first month of the year beside it."""
    for part, last in (("month", 12), ("week", 52)):
        if {"year", part} == set(parts):
            counts, years = parts[part], np.diff(parts["year"])
            wraps = (counts[:-1] >= last) & (counts[1:] == 1)
            if (wraps & (years == 0)).any() and ((np.diff(counts) == 1) & (years == 1)).any():
                raise table.origin.error(
                    f"its years do not begin with {part} 1, so the dates are in doubt. Give each row its "
                    f"calendar year, or set {option('time', 'none')} to take the rows in order."
                )


def _part(table: Table, column: str, part: str) -> np.ndarray:
    """The numbers in a column that holds one part of each time, such as the month."""
    codes, texts = pd.factorize(table.text(column).to_pandas())
    digits = pd.Series(texts).str.extract(_PART)[0].astype(float)
    if part == "month":
        digits = digits.fillna(pd.Series([month_number(text) for text in texts], dtype=float))
    low, high = _RANGES[part]
    if (bad := ~digits.between(low, high).to_numpy()[codes]).any():
        raise _impossible(table, [column], bad)
    return digits.to_numpy(np.int64)[codes]


def _days(parts: dict[str, np.ndarray], calendar: str | None) -> Times:
    years, ones = parts["year"], np.ones_like(parts["year"])
    if "period" in parts:
        # The file does not say when its years begin, so periods are four weeks apart from a fixed Monday.
        periods = 13 * (years - 2024) + parts["period"] - 1
        return np.datetime64("2024-01-01") + (28 * periods).astype("m8[D]")
    if "week" in parts and "month" not in parts:
        codes, distinct = pd.factorize(years)
        each = [Year(year, "cdc" if calendar == CDC_WEEKS else "iso") for year in distinct.tolist()]
        firsts = np.array([year.startdate() for year in each], "M8[D]")[codes]
        real = parts["week"] <= np.array([year.totalweeks() for year in each])[codes]
        return np.where(real, firsts + (7 * (parts["week"] - 1)).astype("m8[D]"), np.datetime64("NaT", "D"))
    if "day of year" in parts:
        return calendar_days(years, ones, ones) + (parts["day of year"] - 1).astype("m8[D]")
    months = parts.get("month", 3 * parts.get("quarter", ones) - 2)
    return calendar_days(years, months, parts.get("day", ones))


def _fullest(readings: dict[str, pd.Index], table: Table, column: str, series: np.ndarray | None) -> pd.Index:
    """Of day first, month first and year first, the reading that leaves the fewest gaps in its grid."""
    if len(readings) == 1:
        return next(iter(readings.values()))
    full = {order: fullness(times, series) for order, times in readings.items()}
    best, second = sorted(full, key=full.__getitem__, reverse=True)[:2]
    if full[best] > full[second] and full[best] >= 0.5:
        return readings[best]
    row = int((readings[best] != readings[second]).argmax())
    meanings = " or ".join(f"{readings[order][row]:%d %B %Y}".lstrip("0") for order in (best, second))
    raise table.origin.error(
        f"the dates in {quoted(column)} read either way: {table.quote(column, [row])} may be {meanings}. "
        f"Set {option('date_format')} to {' or '.join(readings)}."
    )


def keeps_to_wall_clock(wall: pd.DatetimeIndex, instants: pd.Index, series: np.ndarray | None) -> bool:
    """Whether times whose offset changes are evenly spaced on the wall clock alone, as daily ones are.

    Steps of an hour or less are always instants. There, a repeated hour can hide an absent one.
    """
    if (wall == wall.normalize()).all():
        return True
    fit = fit_times(wall, series)
    hourly = fit.grid.clock == Fixed() and fit.grid.step <= DAY // 24
    return fit.holds and not hourly and fit.fullness > fullness(instants, series)


def _localized(times: pd.DatetimeIndex, zone: str, table: Table, series: np.ndarray | None) -> pd.Index:
    if (times == times.normalize()).all():
        return times  # Plain dates are the same in any zone.
    # Of the two rows for an hour that repeats, the one nearer the file's older end is in summer time.
    is_rising = np.sign(np.diff(times.asi8)).sum() >= 0
    rows = pd.DataFrame({"time": times, "series": 0 if series is None else series})
    later = rows.duplicated(keep="first" if is_rising else "last").to_numpy()
    zoned = times.tz_localize(zone, ambiguous=~later, nonexistent="NaT")
    if len(skipped := np.flatnonzero(zoned.isna())):
        cells = table.origin.cells(skipped.tolist(), (label(times[row]) for row in skipped))
        raise table.origin.error(
            f"the clocks of {zone} skipped {cells}. "
            f"If the file ignores summer time, leave out {option('timezone')}."
        )
    return zoned
