"""Making one day's file agree with the earlier ones: the same names for series, and the same clock."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trueband.daily.reading import Instants, Source, without_repeats
from trueband.daily.state import TIMES, State
from trueband.data.files.ids import appearance
from trueband.data.files.options import ReadOptions
from trueband.data.files.times import keeps_to_wall_clock
from trueband.data.time.clocks import DAY, Fixed
from trueband.data.time.placement import fit_times, label
from trueband.support.messages import Origin, option, quoted
from trueband.table.forecasts import Integers
from trueband.table.steps import Name

Key = tuple[str, str]  # A table, and `ds` or `cutoff`.


class Joined(NamedTuple):
    """The state's rows followed by the file's, and likewise for the history. The state's are "held"."""

    rows: pd.DataFrame
    history: pd.DataFrame | None
    held: int  # How many of `rows` come from the state.
    held_history: int  # How many of `history` come from the state.
    lines: Integers  # For each of the other rows, its index in the file's table, or -1 if it was combined.
    columns: dict[str, str]  # As in `Reading`.
    ranked: bool  # Each row is a step, whatever its time.
    origin: Origin


def with_codes(known: list[Name], source: Source) -> Source:
    """The source with the codes that its series have in `known`. New series get the codes after those."""
    codes, names = _match_series(known, source.names, source.table.origin)
    return replace(source, rows=source.rows.assign(series=codes[source.rows["series"]]), names=names)


def join(state: State, source: Source, history: Source | None, options: ReadOptions) -> Joined:
    origin, values = source.table.origin, source.reading.columns
    tables = {"older": state.older, "held": state.rows, "held history": state.history}
    tables |= {
        "new": source.rows.assign(line=np.arange(len(source.rows))),
        "new history": history and history.rows,
    }
    parts = {part: rows for part, rows in tables.items() if rows is not None and len(rows)}
    times = {
        (part, name): (pd.Index(rows[name], copy=False), None)
        for part, rows in parts.items()
        for name in rows.columns.intersection(TIMES)
    }
    times |= {("new", name): instants for name, instants in source.times.items()}
    times |= {("new history", "ds"): history.times["ds"]} if history else {}
    series = np.concatenate([parts[part]["series"] for part, name in times if name == "ds"])
    for (part, name), own in on_one_clock(times, series, options.timezone, origin).items():
        parts[part] = parts[part].assign(**{name: own.as_unit("us") if own.dtype.kind == "M" else own})

    new = parts["new"]
    if "fold" in new:
        new["cutoff"] = new["ds"].mask(new["fold"] >= 0)
    held = _stacked(parts.get("older"), parts.get("held"))
    if held is not None and source.localized and getattr(new["ds"].dtype, "tz", None):
        settle_repeated_hour(new, held, list(values), origin)
    if "cutoff" not in new:
        new, origin = without_repeats(new, options, origin)
    past = history and without_repeats(parts["new history"], options, history.table.origin)[0]
    count = 0 if held is None else len(held)

    def number(row: int) -> Any:
        return origin.number(row - count) if row >= count else "of an earlier run"

    return Joined(
        _stacked(held, new.drop(columns="line")),
        _stacked(parts.get("held history"), past),
        count,
        len(parts.get("held history", ())),
        new["line"].to_numpy(),
        values,
        options.freq == "rows",
        replace(origin, number=number),
    )


def _stacked(first: pd.DataFrame | None, second: pd.DataFrame | None) -> Any:
    return (
        second
        if first is None
        else first
        if second is None
        else pd.concat([first, second], ignore_index=True)
    )


def _match_series(known: list[Name], given: list[Name], origin: Origin) -> tuple[np.ndarray, list[Name]]:
    """The code of each given name, and all names: the known ones, and then the new.

    A new name is refused if it looks like a retyped form of a known one that this file lacks, as 6 does of
    06.
    """
    places = {tuple(map(appearance, name)): place for place, name in enumerate(known)}
    places |= {name: place for place, name in enumerate(known)}
    codes = np.array([places.get(name, places.get(tuple(map(appearance, name)), -1)) for name in given])
    new = [name for name, code in zip(given, codes, strict=True) if code < 0]
    absent = [known[place] for place in np.setdiff1d(np.arange(len(known) * bool(new)), codes)]
    twins = {tuple(map(_as_retyped, name)): name for name in absent}
    for name in new:
        if twin := twins.get(tuple(map(_as_retyped, name))):
            raise origin.error(
                f"the series {quoted(', '.join(name))} is new, but the other files had "
                f"{quoted(', '.join(twin))}. If they are the same, spell them alike. If they are two series, "
                "give a row of each in this file."
            )
    codes[codes < 0] = len(known) + np.arange(len(new))
    return codes, [*known, *new]


def _as_retyped(name: str) -> str:
    """A name without the differences that retyping causes, such as case and leading zeros."""
    if re.fullmatch(r"[+-]?\d{1,15}(\.\d*)?([eE][+-]?\d+)?", name):
        return str(float(name))
    return appearance(name).casefold()


def on_one_clock(
    columns: dict[Key, Instants],
    series: np.ndarray,
    zone: str | None,
    origin: Origin,
) -> dict[Key, pd.Index]:
    """The times and cutoffs of several tables, either all as exact instants or all as local clock times.

    `series` has a code for each time in the `ds` columns.
    """
    if len({times.dtype.kind == "M" for times, _ in columns.values()}) > 1:
        raise origin.error(
            "the times, cutoffs and earlier rows must all have dates, or all step numbers. "
            f"If whole numbers are misread, set {option('date_format')} to years or steps."
        )
    zones = {getattr(times, "tz", None) for times, _ in columns.values()}
    chosen = {key: times for key, (times, _) in columns.items()}
    if len(zones) > 1 or any(wall is not None for _, wall in columns.values()):
        walls = {
            key: times.tz_localize(None) if wall is None else wall for key, (times, wall) in columns.items()
        }
        if zone:
            return {key: _in_zone(times, zone) for key, times in chosen.items()}
        if None in zones:
            _check_wall_clock(_all_times(walls), series, origin)
            return walls
        chosen = {key: times.tz_convert("UTC") for key, times in chosen.items()}
        return walls if keeps_to_wall_clock(_all_times(walls), _all_times(chosen), series) else chosen
    return chosen


def _all_times(columns: dict[Key, pd.Index]) -> pd.Index:
    first, *others = (times for (_, name), times in columns.items() if name == "ds")
    return first.append(others)


def _in_zone(times: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    if times.tz:
        return times.tz_convert(zone)
    return times.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")


def _check_wall_clock(wall: pd.Index, series: np.ndarray, origin: Origin) -> None:
    grid = fit_times(wall, series).grid
    if grid.clock == Fixed() and grid.step <= DAY // 24:
        raise origin.error(
            "some of the times, here or in earlier runs, have an offset from UTC and some have none. "
            f"Set {option('timezone')} to the zone of those that have none."
        )


def settle_repeated_hour(new: pd.DataFrame, old: pd.DataFrame, values: list[str], origin: Origin) -> None:
    """In place, decide which hour a local time means when the clocks go back and an hour comes twice.

    A row whose own file does not show that was read as the first hour. If the state already has that hour,
    the row is moved to the second when its series goes on past both in this file. If the series does not, and
    the row's values differ from the state's, it is refused.
    """
    times = pd.DatetimeIndex(new["ds"])
    wall = times.tz_localize(None)
    second = wall.tz_localize(times.tz, ambiguous=np.zeros(len(wall), bool), nonexistent="shift_forward")
    keys = [name for name in ("series", "cutoff") if name in new]
    for row in np.flatnonzero(second != times):
        own = (new[keys] == new.loc[row, keys]).all(axis=1).to_numpy()
        held = old[(old[keys] == new.loc[row, keys]).all(axis=1) & (old["ds"] == times[row])]
        if held.empty or second[row] in times[own] or (own & (second == times) & (times < times[row])).any():
            continue
        if (times[own] > second[row]).any():
            new.loc[row, "ds"] = second[row]
        elif (abs(held[values].to_numpy() - new.loc[row, values].to_numpy(float)) > 0).any():
            raise origin.error(
                f"the clocks went back, so {label(wall[row])} ({origin.at(int(row))}) came twice, and the "
                "state has other values for the first. Give both rows in one file, or write the time with "
                "its offset from UTC."
            )
