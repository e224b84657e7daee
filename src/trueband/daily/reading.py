"""A file as rows of series, time, outcome and forecasts."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trueband.api.banding import label_codes
from trueband.data.files.categories import groups, subset
from trueband.data.files.cells import Kind
from trueband.data.files.columns import listed
from trueband.data.files.date_parts import calendar_of
from trueband.data.files.ids import read_names
from trueband.data.files.options import CDC_WEEKS, DATE_ORDERS, PERIODS, STEPS, YEARS, ReadOptions
from trueband.data.files.table import Table
from trueband.data.files.times import read_instants, read_times
from trueband.data.files.wide import read_long_table
from trueband.data.hub.forecasts import is_hub
from trueband.data.roles import Roles, Stated, find_roles
from trueband.data.time.grid import to_moments
from trueband.data.time.placement import place, ranks
from trueband.data.time.resampling import spread
from trueband.support.errors import InputError
from trueband.support.messages import Origin, option, quoted
from trueband.table.steps import Name

Instants = tuple[pd.Index, pd.DatetimeIndex | None]  # As `read_instants` gives them.
_TRUTHS = {"true": 1.0, "false": 0.0, "": np.nan}
# Marks a cell with an explicit missing code, such as NA. Unlike a blank, it erases the stored value.
RETRACTED = np.inf


class Reading(NamedTuple):
    """How a file was read. A day's few rows may not show this, so the state remembers it."""

    roles: Roles
    labels: list[str]  # The covariates that hold text.
    date_order: str | None
    decimal: Any
    extremes: dict[str, list[float]]  # The two least and two greatest values of each column so far.

    @property
    def columns(self) -> dict[str, str]:
        """The file's name for each column of numbers in the rows."""
        own = [*(column for model in self.roles.models for column in model.columns), *self.roles.covariates]
        return {"y": self.roles.y} | {f"value {place}": name for place, name in enumerate(own)}


@dataclass(frozen=True)
class Source:
    """A file that has been read.

    `rows` has the column `series`, with an index into `names`, and the columns of `reading`. The times are
    kept separately, since their clock is decided together with the state's.
    """

    table: Table
    rows: pd.DataFrame
    times: dict[str, Instants]  # `ds`, and perhaps `cutoff`.
    names: list[Name]
    reading: Reading
    localized: bool  # The times had no offset, and were put in the zone that the user named.


def read_sources(
    path: Path, history: Path | None, options: ReadOptions, stated: Stated, before: Reading | None
) -> tuple[Source, Source | None]:
    """Read the file, and the history if there is one. `before` is how the last run read its file."""
    table = _open(path, options, before)
    if is_hub(table):
        raise table.origin.error(
            "this is a forecast hub's model output. Give its outcomes to `calibrate` with --truth FILE."
        )
    past = _open(history, replace(options, sheet=None), before) if history else None
    ids, forecasts = listed(table, table.options.id), listed(table, options.forecast)
    stated = stated._replace(id=ids, forecasts=forecasts)
    if before:
        was = before.roles
        forecasts = [model.point or model.name for model in was.models] if forecasts is None else forecasts
        stated = stated._replace(
            id=ids or was.id, forecasts=forecasts, covariates=stated.covariates or was.covariates
        )
    roles = find_roles(table, stated, past)
    if (roles.cutoff or roles.fold) and not (roles.models and roles.time):
        raise table.origin.error(f"a file with cutoffs needs {option('time')} and {option('forecast')}.")
    labels = [name for name in roles.covariates if _holds_labels(table, name)]
    if before and model_names(before.roles) == model_names(roles):  # Its quantiles may be absent for a day.
        roles, labels = roles._replace(models=before.roles.models), before.labels
    source = _source(table, roles, labels, before)
    earlier = _history(past, source.reading) if past else None
    if earlier and earlier.reading.date_order == STEPS and not source.reading.date_order:
        # If the history numbers its steps, the file does too, even if its numbers look like years.
        source = _source(
            replace(table, options=replace(table.options, date_format=STEPS)), roles, labels, before
        )
    return source, earlier


def _history(table: Table, like: Reading) -> Source:
    if not like.roles.time:
        raise table.origin.error(f"a history needs times. Name their column with {option('time')}.")
    options = table.options
    time = options.time or (",".join(like.roles.time) if all(map(table.find, like.roles.time)) else None)
    y = options.y or table.find(like.roles.y)
    table = replace(table, options=replace(options, time=time, y=y))
    roles = find_roles(table, Stated(like.roles.id, forecasts=[]))
    if len(roles.id) != len(like.roles.id):
        raise table.origin.error(
            f"it has several series, in {quoted(roles.id[0])}, but the forecasts have one."
        )
    return _source(table, roles._replace(cutoff=None), [], like._replace(extremes={}))


def _holds_labels(table: Table, column: str) -> bool:
    return table.kinds[column] not in (Kind.NUMBER, Kind.BLANK) and _truths(table, column) is None


def _truths(table: Table, column: str) -> np.ndarray | None:
    """A column of nothing but true and false as 1 and 0, which is what they are in a frame."""
    codes, words = pd.factorize(table.text(column).to_pandas())
    numbers = [_TRUTHS.get(word.casefold()) for word in words]
    return None if None in numbers else np.array(numbers)[codes]


def model_names(roles: Roles) -> list[str]:
    return [model.name.removesuffix("-median") for model in roles.models]


def _open(path: Path, options: ReadOptions, before: Reading | None) -> Table:
    if before:
        time, y = options.time or ",".join(before.roles.time), options.y or before.roles.y
        options = replace(options, time=time, y=y, date_format=options.date_format or before.date_order)
    table = read_long_table(path, options)
    decimal: Any = table.options.decimal or table.shown_mark or (before.decimal if before else None)
    return replace(table, options=replace(table.options, decimal=decimal))


def _source(table: Table, roles: Roles, labels: list[str], before: Reading | None) -> Source:
    series, names = read_names(table, roles.id)
    times = {"ds": read_instants(table, roles.time, _sequences(table, series, roles.cutoff or roles.fold))}
    wall = times["ds"][0] if times["ds"][1] is None else times["ds"][1]
    order = _date_order(table, roles.time, wall) or (before.date_order if before else None)
    if before and before.roles.time == roles.time and order in (CDC_WEEKS, PERIODS) and not before.date_order:
        raise table.origin.error(
            f"its calendar is {order}, which the earlier runs could not tell. Run on the whole history with "
            "a new state file."
        )
    if roles.cutoff:
        options = replace(table.options, date_format=table.options.date_format or order)
        times["cutoff"] = _cutoffs(replace(table, options=options), roles, series, times["ds"][0])

    reading = Reading(roles, labels, order, table.options.decimal, dict(before.extremes if before else {}))
    values = {name: _values(table, reading, name) for name in reading.columns}
    rows = pd.DataFrame({"series": series, **values}, copy=False)
    if roles.cutoff and (bad := ~table.is_filled(roles.cutoff) & np.isfinite(rows["y"].to_numpy())).any():
        raise table.origin.error(
            f"{table.origin.at(bad.argmax())} has an outcome but no cutoff. Only rows to come may lack one."
        )
    if roles.fold:
        rows["fold"] = pd.factorize(table.text(roles.fold).to_pandas())[0]
    localized = bool(table.options.timezone and roles.time) and not _has_offsets(table, roles.time)
    return Source(table, rows, times, names, reading, localized)


def _cutoffs(table: Table, roles: Roles, series: np.ndarray, times: pd.Index) -> Instants:
    """Rows to come may have none."""
    assert roles.cutoff
    filled = table.is_filled(roles.cutoff)
    if not len(rows := np.flatnonzero(filled)):
        return times.where(filled), None
    sequences = _sequences(table, series, roles.time[0])[rows]
    cutoffs, wall = read_instants(subset(table, rows), [roles.cutoff], sequences)
    if filled.all():
        return cutoffs, wall
    at = np.cumsum(filled) - 1
    return cutoffs[at].where(filled), None if wall is None else wall[at].where(filled)


def _values(table: Table, reading: Reading, name: str) -> np.ndarray:
    """Read one of the reading's columns as numbers, and update its entry in `reading.extremes`."""
    column, roles = reading.columns[name], reading.roles
    reading.extremes.setdefault(name, [])
    if column in reading.labels:
        return label_codes(table.text(column).to_pandas())
    if not table.find(column) and column not in (model.point for model in roles.models):
        return np.full(len(table.cells), np.nan)
    column = table.column(column)
    if (
        column in roles.covariates
        and table.kinds[column] is Kind.TEXT
        and (truths := _truths(table, column)) is not None
    ):
        return truths
    if any(column in model.quantiles for model in roles.models):  # A band may be unbounded.
        codes = (*table.options.missing, "inf", "-inf")
        return replace(table, options=replace(table.options, missing=codes)).numbers(column)
    numbers = table.numbers(column, reading.extremes[name])
    reading.extremes[name] = extremes(np.append(numbers, reading.extremes[name]))
    if (missing := np.isnan(numbers)).any():
        numbers[missing & table.is_filled(column)] = RETRACTED
    return numbers


def _sequences(table: Table, series: np.ndarray, other: str | None) -> np.ndarray:
    """A group number for each row, such that a time repeats within a group only when the clocks go back."""
    if not (other and table.options.timezone):
        return series
    return groups(len(series), [series, pd.factorize(table.text(other).to_pandas())[0]])


def _has_offsets(table: Table, time: list[str]) -> bool:
    first = replace(table, cells=table.cells[:1], options=replace(table.options, timezone=None))
    with suppress(InputError):
        return getattr(read_times(first, time), "tz", None) is not None
    return False


def extremes(numbers: np.ndarray) -> list[float]:
    """The two least and the two greatest distinct values, from which the reader spots codes such as -999."""
    ends = []
    for _ in range(2):
        if not np.isnan(numbers).all():
            ends += [float(np.nanmin(numbers)), float(np.nanmax(numbers))]
            numbers = numbers[(numbers > ends[-2]) & (numbers < ends[-1])]
    return ends


def _date_order(table: Table, columns: list[str], times: pd.Index) -> str | None:
    """The `date_format` that gives these times, if just one does."""
    if not isinstance(times, pd.DatetimeIndex):
        return STEPS
    if len(columns) == 1 and table.matches(columns[0], r"\d{4}"):
        return YEARS
    if (calendar := calendar_of(table, columns)) or not table.is_text(columns[0]):
        return calendar
    rows = np.unique(np.linspace(0, len(times) - 1, 40, dtype=int))
    few, agreeing = table.cells.select(columns).take(rows), []
    wall = to_moments(times[rows], local=True)
    for order in DATE_ORDERS:
        with suppress(InputError):
            again = read_times(
                replace(table, cells=few, options=replace(table.options, date_format=order)), columns
            )
            agreeing += [order] if (to_moments(again, local=True) == wall).all() else []
    return agreeing[0] if len(agreeing) == 1 else None


def without_repeats(rows: pd.DataFrame, options: ReadOptions, origin: Origin) -> tuple[pd.DataFrame, Origin]:
    """Combine rows that share a step as the options say, or refuse them. Their `line` is then -1."""
    freq, series = None if options.freq == "rows" else options.freq, rows["series"].to_numpy()
    if not freq and not _repeats(series, to_moments(pd.Index(rows["ds"]), local=False)):
        return rows, origin
    times = pd.Index(rows["ds"])
    placed = place(ranks(times, series) if options.freq == "rows" else times, series, freq, origin)
    if not _repeats(series[placed.order], placed.positions):
        return rows, origin
    parts = spread(rows.replace(RETRACTED, np.nan), placed, options.repeats, origin)
    parts = [
        part.assign(series=code, ds=part["ds"] if options.freq == "rows" else part.index)[part["ds"].notna()]
        for code, part in zip(np.unique(series), parts, strict=True)
    ]
    combined = pd.concat(parts, ignore_index=True).assign(line=-1)
    return combined, Origin(origin.name, "combined row", lambda row: row + 1)


def _repeats(series: np.ndarray, times: np.ndarray) -> bool:
    if ((series[1:] > series[:-1]) | (series[1:] == series[:-1]) & (times[1:] > times[:-1])).all():
        return False
    return bool(pd.DataFrame({"series": series, "time": times}).duplicated().any())
