"""What a user can say about a table file, to settle what the file itself leaves open."""

import codecs
import re
from dataclasses import dataclass
from typing import Literal, get_args

from trueband.support.errors import InputError, unknown
from trueband.support.messages import option, quoted

Repeats = Literal["mean", "median", "sum", "min", "max", "first", "last"]
DATE_ORDERS = ("day-first", "month-first", "year-first")
STEPS, CDC_WEEKS, PERIODS = CALENDARS = ("steps", "cdc-weeks", "13-periods")
_SEPARATORS: dict[str | None, str] = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    """Each field is a key of a config's `dataset:` mapping, and an option of the command line."""

    time: str | None = None  # The time column, or several with commas between them.
    y: str | None = None  # The column of outcomes. Several with commas, or `all`, are a series each.
    id: str | None = None  # The column that tells series apart, or several with commas between them.
    forecast: str | None = None  # The column of forecasts.
    freq: str | None = None  # The time step, such as 15min, D, B or MS; `rows` makes each row a step.
    missing: tuple[str | float, ...] = ()  # Codes that stand for a missing value, such as -999.
    date_format: str | None = None  # day-first, month-first, year-first, or a pattern such as %d%m%Y.
    timezone: str | None = None  # The zone of local times, such as Europe/Paris.
    repeats: Repeats | None = None  # How to combine rows that share a step.
    decimal: Literal[".", ","] | None = None  # The decimal mark.
    separator: str | None = None  # One character, `tab` or `space`.
    encoding: str | None = None  # Such as cp1250.
    sheet: str | None = None  # The sheet of a workbook.

    def __post_init__(self) -> None:
        if isinstance(self.missing, str | int | float):
            object.__setattr__(self, "missing", (self.missing,))
        if self.separator in _SEPARATORS:
            object.__setattr__(self, "separator", _SEPARATORS[self.separator])
        if self.repeats and self.repeats not in get_args(Repeats):
            raise unknown("way to combine repeats", self.repeats, get_args(Repeats))
        formats = [*DATE_ORDERS, *CALENDARS]
        if self.date_format and "%" not in self.date_format and self.date_format not in formats:
            raise unknown("date format", self.date_format, [*formats, "a pattern such as %d.%m.%Y"])
        if self.decimal not in (None, ".", ","):
            raise InputError(f"{option('decimal')} must be '.' or ',', not {quoted(self.decimal)}.")
        if self.separator and not re.fullmatch(r"[\t -!#-~]", self.separator):
            raise InputError(f"{option('separator')} must be one character, not {quoted(self.separator)}.")
        if self.encoding:
            _check_encoding(self.encoding)
        if self.timezone:
            _check_timezone(self.timezone)


def _check_encoding(name: str) -> None:
    try:
        codecs.lookup(name)
    except (LookupError, ValueError):
        raise InputError(f"Unknown encoding {quoted(name)}. Give one such as utf-8 or cp1250.") from None


def _check_timezone(name: str) -> None:
    from zoneinfo import ZoneInfo, available_timezones

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        alike = [
            zone for zone in sorted(available_timezones()) if name.lower().replace(" ", "_") in zone.lower()
        ]
        hint = alike[0] if alike else "Europe/Paris"
        raise InputError(f"Unknown time zone {quoted(name)}. Give a name such as {hint}.") from None
