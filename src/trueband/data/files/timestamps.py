"""Turning one column of text or numbers into times."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from trueband.data.files.cells import DATE_NAMES, PART_NAMES, key, range_start
from trueband.data.files.dates import ENDING, STAMP, calendar_days, read_dates
from trueband.data.files.options import DATE_ORDERS, STEPS, YEARS
from trueband.data.files.table import Table
from trueband.support.messages import option, quoted

Times = NDArray[np.datetime64]

# Hours east of Greenwich.
_ZONES = {"": 0, "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2}
_ZONES |= {"EET": 2, "EEST": 3, "BST": 1, "JST": 9, "AEST": 10, "AEDT": 11}
_ZONES |= {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_SEVERAL_ZONES = ("CST", "BST")  # On their own, these may as well be China and Bangladesh.
_COUNTS = re.compile("t|[nik]|.*step.*|.*idx|index|day|week|hour|tick|iter(ation)?")  # These are not years.


@dataclass(frozen=True)
class Stamps:
    """Times as a wall clock shows them, under each order of day and month that suits every row."""

    readings: dict[str, Times]
    offsets: NDArray[np.timedelta64] | None = None  # From UTC.


def read_stamps(table: Table, column: str) -> Stamps | pd.Index:
    """An index if the column leaves nothing open, and otherwise its possible readings."""
    cells, pattern = table.cells[column], table.options.date_format
    if cells.null_count:
        raise _unreadable(table, column, cells.is_null().to_numpy())
    if pa.types.is_timestamp(cells.type):
        return pd.DatetimeIndex(cells.to_pandas()).rename(None)
    if pa.types.is_integer(cells.type) and column == "step":
        return pd.Index(cells.cast(pa.int64()).to_numpy(), copy=False)
    if pattern and "%" in pattern:
        return _by_pattern(table, column, pattern)
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if not pa.types.is_integer(cells.type):
            cells[:1].cast(pa.timestamp("us"))  # A cast that fails is slow on a long column.
            return pd.DatetimeIndex(cells.cast(pa.timestamp("us")).to_numpy(), copy=False)
    text = _starts(table, column)
    for number_type in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            text[:1].cast(number_type)
            numbers = text.cast(number_type).to_numpy()
            if pattern == STEPS and (numbers % 1 == 0).all():
                return pd.Index(numbers.astype(np.int64))
            if (times := _from_numbers(numbers, "year" if pattern == YEARS else key(column))) is not None:
                return times
    return _from_text(table, column, text)


def _starts(table: Table, column: str) -> pa.ChunkedArray:
    """A column as text, in which a range of times stands for its start."""
    text = table.text(column)
    if range_start(first := text[0].as_py()) == first:
        return text
    codes, ranges = pd.factorize(text.to_pandas())
    return pa.chunked_array([list(map(range_start, ranges))]).take(codes)


def _unreadable(table: Table, column: str, bad: NDArray[np.bool_]) -> Exception:
    rows, text = np.flatnonzero(bad), table.text(column)
    cells = table.origin.cells(rows.tolist(), (text[int(row)] for row in rows))
    advice = f"Correct them, or give their pattern as {option('date_format')}, such as %d.%m.%Y"
    if bad.all():
        advice += f", or name another column with {option('time')}"
        advice += f", or set {option('time', 'none')} to take the rows in order"
    return table.origin.error(f"{quoted(column)} must hold times, but has {cells}. {advice}.")


def _by_pattern(table: Table, column: str, pattern: str) -> pd.Index:
    zoned = "%z" in pattern.lower()
    text = _starts(table, column).to_numpy()
    if re.search("%[UVW]", pattern) and not re.search("%[aAuw]", pattern):
        text, pattern = text + " 1", pattern + " %u"  # A week is dated by its Monday.
    if not re.search("%[YyGcx]", pattern):
        text, pattern = text + " 1900", pattern + " %Y"  # From Python 3.15 on, a day must have a year.
    try:
        times = pd.to_datetime(text, format=pattern, errors="coerce", utc=zoned)
    except re.error:
        raise table.origin.error(
            f"{option('date_format')} names a part twice. For a range, give the pattern of its start."
        ) from None
    except ValueError as error:
        raise table.origin.error(f"{option('date_format')} cannot be used: {error}.") from None
    if times.hasnans:
        raise _unreadable(table, column, times.isna())
    return times


def _from_numbers(numbers: np.ndarray, name: str) -> pd.Index | None:
    """Years, dates without separators, Unix times, spreadsheet day numbers, or else step numbers."""
    low, high = numbers.min(), numbers.max()
    if not (abs(float(low)) < 2**63 and high < 2**63):
        return None
    whole = numbers.dtype.kind == "i" or bool((numbers % 1 == 0).all())
    if whole and (packed := _packed(numbers.astype(np.int64))) is not None:
        return packed
    named_year = name in PART_NAMES["year"]
    # Whole numbers under another name are years only if they end in modern times.
    like_years = low >= 1600 and (1900 <= high <= 2100 or (not whole and high <= 2200))
    if (low >= 1 and high <= 9999 and named_year) or (like_years and not _COUNTS.fullmatch(name)):
        months = (numbers - 1970) * 12
        if np.abs(months - months.round()).max() < 0.05:
            return pd.DatetimeIndex(months.round().astype(np.int64).astype("M8[M]").astype("M8[us]"))
    if low >= 10_000 and high < 80_000 and (name in DATE_NAMES or "date" in name or not whole):
        seconds = ((numbers - 25_569) * 86_400).round()  # Spreadsheets count 1 January 1970 as day 25,569.
        return pd.DatetimeIndex(seconds.astype(np.int64).astype("M8[s]").astype("M8[us]"))
    typical = np.median(np.abs(numbers[:: len(numbers) // 100 + 1]))
    for unit, per_second in (("s", 1), ("ms", 1e3), ("us", 1e6), ("ns", 1e9)):
        if 3e8 <= high / per_second < 5e9 and low / per_second > -5e9 and typical / per_second > 1e7:
            return pd.to_datetime(numbers, unit=unit, utc=True).round("us" if whole else "ms")
    # Long numbers under a name such as `date` or `week` are dates in some other form, with jumps in them.
    dated = typical >= 10_000 and re.search("date|datum|month|week|period|day", name)
    return pd.Index(numbers.astype(np.int64)) if whole and not dated else None


def _packed(numbers: NDArray[np.int64]) -> pd.Index | None:
    """202401, 20240131, and so on down to the second."""
    digits = len(str(numbers.max()))
    if digits not in (6, 8, 10, 12, 14):
        return None
    full = numbers * 10 ** (14 - digits) + (1_000_000 if digits == 6 else 0)
    month, day, hour, minute, second = (full // 10**power % 100 for power in (8, 6, 4, 2, 0))
    year = full // 10**10
    days = calendar_days(year, month, day)
    real = ~np.isnat(days) & (hour <= 24) & (minute < 60) & (second < 60)
    # A few bad dates among good ones are faults to name, and no reason to read all as something else.
    if np.mean(real & (year >= (1600 if digits <= 8 else 1900)) & (year <= 2200)) < (
        0.6 if digits <= 8 else 1
    ):
        return None
    return pd.DatetimeIndex(
        np.where(real, days, np.datetime64("NaT", "D")) + (3600 * hour + 60 * minute + second).astype("m8[s]")
    ).as_unit("us")


@dataclass(frozen=True)
class _Pieces:
    """A column's dates, and its endings: a time of day and a zone. Each distinct one is parsed once."""

    dates: pa.DictionaryArray
    endings: pa.StructArray
    codes: np.ndarray  # Each row's ending.

    def clock(self, hours: int = 24) -> NDArray[np.timedelta64]:
        """Each row's time since midnight, or NaT where there is no such time."""
        hour, minute, second = (
            self._number("hour", "whole_hour"),
            self._number("minute"),
            self._number("second"),
        )
        half = pc.utf8_lower(self._field("half", "whole_half"))
        early, late = (pc.starts_with(half, letter).to_numpy(zero_copy_only=False) for letter in "ap")
        hour = np.where((early | late) & (hour <= 12), hour % 12 + 12 * late, hour)
        seconds = 3600 * hour + 60 * minute + second
        real = (minute < 60) & (second < 60) & (seconds <= 3600 * hours)
        return np.where(real, (seconds * 1e6).round().astype("m8[us]"), np.timedelta64("NaT", "us"))[
            self.codes
        ]

    def _field(self, *spellings: str) -> pa.Array:
        return pc.binary_join_element_wise(*map(self.endings.field, spellings), "")

    def _number(self, *spellings: str) -> np.ndarray:
        text = pc.replace_substring(self._field(*spellings), ",", ".")
        return pc.utf8_lpad(text, 1, "0").cast(pa.float64()).to_numpy()


def _split(column: pa.ChunkedArray) -> _Pieces:
    text = column.combine_chunks()
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(text, "NFKC")
    if re.fullmatch(r"\d{8}T\d{4,6}\D*|[\d-]{10}[T ]\d\d", text[0].as_py()):
        text = pc.replace_substring_regex(text, r"^(\d{8}T\d\d)(\d\d)(\d\d)?", r"\1:\2:\3")
        text = pc.replace_substring_regex(text, r"^([\d-]{10}[T ]\d\d)$|:(\D*)$", r"\1:00\2")
    # The pattern is slow. Where every ending is as long as the first, it need see only the distinct ones.
    first = re.match(STAMP, text[0].as_py())
    if first and (cut := first.end("date") - first.end()):
        tails = pc.utf8_slice_codeunits(text, cut).dictionary_encode()
        if pc.all(pc.match_substring_regex(tails.dictionary, rf"(?i)^[ T]{ENDING}$")).as_py():
            dates = pc.utf8_slice_codeunits(text, 0, cut).dictionary_encode()
            return _Pieces(dates, pc.extract_regex(tails.dictionary, STAMP), tails.indices.to_numpy())
    distinct = text.dictionary_encode()
    parts = pc.extract_regex(distinct.dictionary, STAMP)
    return _Pieces(
        parts.field("date").dictionary_encode().take(distinct.indices), parts, distinct.indices.to_numpy()
    )


def read_clock(table: Table, column: str) -> NDArray[np.timedelta64]:
    """A column of times of day, such as 13:30 or 1:30 PM. Beside a date, 25:00 is in the next day."""
    text = _starts(table, column)
    clock = _split(text).clock(hours=48)
    bare = pc.match_substring_regex(text, r"(?i)^\d\d?(?:[:h][\d:.,]+)?\s*(?:[ap]\.?m\.?)?$").to_numpy()
    if (bad := np.isnat(clock) | ~bare | pc.utf8_is_digit(text).to_numpy()).any():
        raise _unreadable(table, column, bad)
    return clock


def _offset(zone: str) -> np.timedelta64:
    name, sign, hours, minutes = re.findall(r"([A-Z]*)\s*(?:([+-])(\d\d?):?(\d\d)?$)?", zone.upper())[0]
    if not zone or int(hours or 0) > 14 or (name not in _ZONES and not sign):
        return np.timedelta64("NaT", "m")
    stated = int(f"{sign}1") * (60 * int(hours) + int(minutes or 0)) if sign else 60 * _ZONES[name]
    return np.timedelta64(stated, "m")


def _from_text(table: Table, column: str, text: pa.ChunkedArray) -> Stamps:
    pieces = _split(text)
    dates, zones = pieces.dates, pieces.endings.field("zone").dictionary_encode()
    codes, clock = dates.indices.to_numpy(), pieces.clock()
    days = read_dates(written := dates.dictionary.to_pylist())
    if (stated := table.options.date_format) and stated in DATE_ORDERS:
        days = {stated: days[stated]}
    nearest = min(days.values(), key=lambda each: np.isnat(each).sum())
    if (bad := np.isnat(nearest)[codes] | np.isnat(clock)).any():
        raise _unreadable(table, column, bad)
    coarse = sum(bool(re.fullmatch(r"\d{4}|.*Q.*", each)) for each in written)
    if coarse >= 3 and len(np.unique(nearest)) <= len(written) - 3:
        raise table.origin.error(
            f"it holds several tables: {quoted(column)} has years or quarters, and then their parts. "
            "Save each as a file of its own."
        )
    distinct: dict[bytes, str] = {}
    for order, each in days.items():
        if not np.isnat(each).any():
            distinct.setdefault(each.tobytes(), order)
    readings = {order: days[order][codes] + clock for order in distinct.values()}

    names = zones.dictionary.to_pylist()
    # One zone throughout, even an unknown one, moves no time against another.
    if len(names) == 1 and (names[0] in _SEVERAL_ZONES or np.isnat(_offset(names[0]))):
        return Stamps(readings)
    offsets = np.array([_offset(name) for name in names])[zones.indices.to_numpy()][pieces.codes]
    if len(rows := np.flatnonzero(np.isnat(offsets))):
        cells = table.origin.cells(rows.tolist(), (text[int(row)] for row in rows))
        raise table.origin.error(
            f"{quoted(column)} gives time zones, but no known one in {cells}. Write every time with an "
            f"offset such as +01:00, or write none with one and set {option('timezone')}."
        )
    return Stamps(readings, offsets)
