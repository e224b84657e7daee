"""Making one day's file agree with the earlier ones: the same names for series, and the same clock."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trueband.daily.reading import Name, Source, without_repeats
from trueband.daily.state import TIMES, State
from trueband.data.files.columns import appearance
from trueband.data.files.options import ReadOptions
from trueband.data.files.times import keeps_to_wall_clock
from trueband.data.time.clocks import DAY, Fixed
from trueband.data.time.placement import fit_times, label
from trueband.support.messages import Origin, option, quoted

Key = tuple[str, str]  # A table, and `ds` or `cutoff`.


class Joined(NamedTuple):
    """The state's rows and then the file's, which have their `line` in its table. Likewise the history."""

    rows: pd.DataFrame
    history: pd.DataFrame | None
    held: int  # How many of the rows are the state's,
    held_history: int  # and how many of the history's.
    names: list[Name]
    origin: Origin


def join(state: State, source: Source, history: Source | None, options: ReadOptions) -> Joined:
    origin = source.table.origin
    codes, names = match_series(state.names, source.names, origin)
    tables = {"held": state.rows, "held history": state.history}
    tables["new"] = source.rows.assign(series=codes[source.rows["series"]], line=np.arange(len(source.rows)))
    columns = {("new", name): pair for name, pair in source.times.items()}
    if history:
        codes = match_series(names, history.names, history.table.origin)[0]
        if (codes >= len(names)).all():
            raise history.table.origin.error(f"none of its series is in {origin.name}. Compare their names.")
        tables["new history"] = history.rows.assign(series=codes[history.rows["series"]])
        columns["new history", "ds"] = history.times["ds"]
    given = {part: rows for part, rows in tables.items() if rows is not None and len(rows)}
    for part in given.keys() & {"held", "held history"}:
        columns |= {
            (part, name): (pd.Index(given[part][name]), None) for name in TIMES if name in given[part]
        }
    series = np.concatenate([given[part]["series"] for part, name in columns if name == "ds"])
    for (part, name), times in on_one_clock(columns, series, options.timezone, origin).items():
        given[part] = given[part].assign(**{name: times.as_unit("us") if times.dtype.kind == "M" else times})

    new, held = given["new"], len(given.get("held", ()))
    if "fold" in new:
        new["cutoff"] = new["ds"].mask(new["fold"] >= 0)
    if held and source.localized and getattr(new["ds"].dtype, "tz", None):
        settle_repeated_hour(new, given["held"], list(source.reading.columns), origin)
    if "cutoff" not in new:
        given["new"], origin = without_repeats(new, options, origin)
    if history:
        past = without_repeats(given["new history"], options, history.table.origin)[0]
        given["new history"] = past[past["series"] < len(names)]

    def number(row: int) -> Any:
        return origin.number(row - held) if row >= held else "of an earlier run"

    rows, past = (
        pd.concat(parts, ignore_index=True)
        if (parts := [given[each] for each in pair if each in given])
        else None
        for pair in (("held", "new"), ("held history", "new history"))
    )
    return Joined(rows, past, held, len(given.get("held history", ())), names, replace(origin, number=number))


def match_series(known: list[Name], given: list[Name], origin: Origin) -> tuple[np.ndarray, list[Name]]:
    """Each given name's place among all the names, and those names: the known ones, and then the new."""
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
    """What is left of a name when a spreadsheet or a person has written it again."""
    if re.fullmatch(r"[+-]?\d{1,15}(\.\d*)?([eE][+-]?\d+)?", name):
        return str(float(name))
    return appearance(name).casefold()


def on_one_clock(
    columns: dict[Key, tuple[pd.Index, pd.DatetimeIndex | None]],
    series: np.ndarray,
    zone: str | None,
    origin: Origin,
) -> dict[Key, pd.Index]:
    """Times and cutoffs from several tables, all as instants or all as a wall clock shows them.

    Each column is as `read_instants` gives it. `series` has a code for each time in the `ds` columns.
    """
    if len({times.dtype.kind for times, _ in columns.values()}) > 1:
        raise origin.error("the times, cutoffs and earlier rows must all have dates, or all step numbers.")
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
    """In place: tell which of autumn's two like-named hours a row is in, where its own file does not show.

    Such a row was read as the first. It is the second if its series runs on past both in this file.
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
