"""Making one day's file agree with the earlier ones: the same names for series, and the same clock."""

import re

import numpy as np
import pandas as pd

from trueband.data.clocks import DAY, Fixed
from trueband.data.columns import appearance
from trueband.data.placing import fit_times, label
from trueband.data.times import keeps_to_wall_clock
from trueband.data.wording import Origin, option, quoted


def match_series(known: list[str], given: list[str], origin: Origin) -> tuple[np.ndarray, list[str]]:
    """Each given name's place among all the names, and those names: the known ones, and then the new."""
    places = {appearance(name): place for place, name in enumerate(known)}
    places |= {name: place for place, name in enumerate(known)}
    codes = np.array([places.get(name, places.get(appearance(name), -1)) for name in given])
    new = [name for name, code in zip(given, codes, strict=True) if code < 0]
    absent = {_as_retyped(known[place]): known[place] for place in np.setdiff1d(range(len(known)), codes)}
    for name in new:
        if twin := absent.get(_as_retyped(name)):
            raise origin.error(
                f"the series {quoted(name)} is new, but earlier runs had {quoted(twin)}. If they are the "
                "same, spell it as before. If they are two series, give a row of each in this file."
            )
    codes[codes < 0] = len(known) + np.arange(len(new))
    return codes, [*known, *new]


def _as_retyped(name: str) -> str:
    """What is left of a name when a spreadsheet or a person has written it again."""
    if re.fullmatch(r"[+-]?\d{1,15}(\.\d*)?([eE][+-]?\d+)?", name):
        return str(float(name))
    return appearance(name).casefold()


def on_one_clock(
    read: dict[str, tuple[pd.Index, pd.DatetimeIndex | None]],
    series: np.ndarray,
    earlier: pd.DataFrame | None,
    zone: str | None,
    origin: Origin,
) -> tuple[dict[str, pd.Index], pd.DataFrame | None]:
    """The file's times and cutoffs, and the earlier rows, all as instants or all as a wall clock shows them.

    `read` holds each column as `read_instants` gives it.
    """
    columns = {("new", name): pair for name, pair in read.items()}
    if earlier is not None:
        columns |= {("old", name): (pd.Index(earlier[name]), None) for name in read if name in earlier}
        series = np.append(series, series.max() + 1 + earlier["series"])
    if len({times.dtype.kind for times, _ in columns.values()}) > 1:
        raise origin.error("the times, cutoffs and earlier runs must all have dates, or all step numbers.")
    zones = {getattr(times, "tz", None) for times, _ in columns.values()}
    chosen = {key: times for key, (times, _) in columns.items()}
    if len(zones) > 1 or any(wall is not None for _, wall in columns.values()):
        walls = {
            key: times.tz_localize(None) if wall is None else wall for key, (times, wall) in columns.items()
        }
        if zone:
            chosen = {key: _in_zone(times, zone) for key, times in chosen.items()}
        elif _stays_on_wall_clock(_all_times(walls), None if None in zones else chosen, series, origin):
            chosen = walls
        else:
            chosen = {key: times.tz_convert("UTC") for key, times in chosen.items()}
    if earlier is not None:
        chosen = {
            key: times.as_unit("us") if times.dtype.kind == "M" else times for key, times in chosen.items()
        }
        earlier = earlier.assign(**{name: times for (age, name), times in chosen.items() if age == "old"})
    return {name: chosen["new", name] for name in read}, earlier


def _all_times(columns: dict[tuple[str, str], pd.Index]) -> pd.Index:
    first, *others = (times for (_, name), times in columns.items() if name == "ds")
    return first.append(others)


def _in_zone(times: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    if times.tz:
        return times.tz_convert(zone)
    return times.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")


def _stays_on_wall_clock(
    wall: pd.Index, zoned: dict[tuple[str, str], pd.Index] | None, series: np.ndarray, origin: Origin
) -> bool:
    if zoned is not None:
        # One series' old and new rows have different codes, so their join is judged without the codes.
        instants = _all_times({key: times.tz_convert("UTC") for key, times in zoned.items()})
        return keeps_to_wall_clock(wall, instants, series) or keeps_to_wall_clock(wall, instants, None)
    grid = fit_times(wall, series).grid
    if grid.clock == Fixed() and grid.step <= DAY // 24:
        raise origin.error(
            "some of the times, here or in earlier runs, have an offset from UTC and some have none. "
            f"Set {option('timezone')} to the zone of those that have none."
        )
    return True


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
