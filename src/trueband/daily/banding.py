"""From a file's rows and the state before them, to the rows' bands and the state after."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trueband.daily.forecasts import own_forecasts
from trueband.daily.reading import Source, grid_times
from trueband.daily.resume import Resumer
from trueband.daily.state import State
from trueband.daily.steps import Steps
from trueband.data.clocks import DAY, Fixed
from trueband.data.grid import Grid
from trueband.data.placing import label
from trueband.data.wording import option
from trueband.methods.panel import run_panel
from trueband.online.batch import Runner
from trueband.online.lanes import (
    Timeline,
    freq_of,
    lay_out,
    refuse_conflicts,
    shared_outcomes,
    timeline,
    timelines,
)
from trueband.online.levels import Bands
from trueband.online.saved import Arrays

_KEYS = ("series", "ds", "cutoff")


@dataclass(frozen=True)
class Banded:
    table: pd.DataFrame  # `series` is a place in `ids`. The other columns are those of the output.
    ids: list[str]
    whole_days: bool  # No time step is less than a day.
    state: State | None
    closed: int  # Rows of the file that came too long after their time to be used.
    late: int


def band(source: Source, bands: Bands, freq: str | None, state: State | None) -> Banded:
    source = (state or State({})).joined(source)
    lines = _timelines(source, freq, state)
    request = bands.request(bands.levels[0])
    parts, kept, closed, late = [], [], 0, 0
    streams: Arrays = {}
    for line in lines:
        _align(source, line, freq)
        period, strides = bands.settings.get("seasonal_period"), source.rows["stride"].to_numpy()
        for lanes in lay_out(line, request.kernel.ahead, period, strides):
            steps = Steps(lanes, source)
            resumer = Resumer(steps, state.streams) if state else None
            if source.reading.cutoff:
                _check_windows(steps, source)
            elif state and state.grid and not freq:
                _check_gaps(steps, source)
            shown = steps.shown() & (steps.given >= 0 if source.reading.cutoff else True)
            columns = _columns(steps, source, bands, resumer or run_panel)
            keys = _keys(steps, source, np.flatnonzero(shown), None if freq == "rows" else line.grid)
            parts.append(keys.assign(**{name: values[shown] for name, values in columns.items()}))
            if resumer:
                at, values = steps.kept()
                kept.append(_keys(steps, source, at, None).assign(**values))
                streams |= resumer.after
                closed += int(np.count_nonzero((steps.given >= 0) & ~steps.is_open))
                late += steps.late()
    table = pd.concat(parts)
    table = table.sort_index() if source.reading.cutoff else table.sort_values("series", kind="stable")
    if state:
        rows, grid = pd.concat(kept, ignore_index=True), lines[0].grid if streams else None
        state = replace(state, reading=source.reading, ids=source.ids, rows=rows, grid=grid, streams=streams)
    whole_days = all(line.grid.clock != Fixed() or line.grid.step % DAY == 0 for line in lines)
    return Banded(table.reset_index(drop=True), source.ids, whole_days or freq == "rows", state, closed, late)


def _timelines(source: Source, freq: str | None, state: State | None) -> list[Timeline]:
    rows, origin, settled = source.rows, source.origin, state.grid if state else None
    if freq == "rows" and "cutoff" in rows:
        raise origin.error(f"a file with cutoffs needs a time step, not {option('freq', 'rows')}.")
    times, cutoffs = grid_times(rows, freq), pd.Index(rows["cutoff"]) if "cutoff" in rows else None
    step = 1 if freq == "rows" else freq or (freq_of(settled, times[0]) if settled else None)
    if not state:
        return timelines(times, cutoffs, rows["series"].to_numpy(), step, origin)
    line = timeline(times, cutoffs, rows["series"].to_numpy(), step, origin)
    if settled and (line.grid.clock, line.grid.step) != (settled.clock, settled.step):
        raise origin.error("its time step is not that of the earlier runs. Start another state file.")
    if settled and not freq and len(moved := line.order[line.times != times[line.order]]):
        raise origin.error(
            f"the time {label(times[moved.max()])} ({origin.at(moved.max())}) is off the step of the earlier "
            f"runs. Correct it, or set {option('freq')} to move it onto that step."
        )
    return [line]


def _align(source: Source, line: Timeline, freq: str | None) -> None:
    """In place, move times onto their grid, and give each time's outcome to all of its forecasts."""
    rows = source.rows
    if freq and freq != "rows":
        rows["ds"] = line.times[np.argsort(line.order)]
    if line.horizons is not None:
        y, given = rows["y"].to_numpy(), rows["given"].to_numpy()
        fresh = shared_outcomes(line, np.where(given, y, np.nan))
        rows["y"] = shared_outcomes(line, np.where(np.isnan(fresh), y, fresh))
        if "retracts y" in rows:
            gone = np.isnan(fresh) & (
                shared_outcomes(line, rows["retracts y"].where(lambda r: r > 0).to_numpy()) > 0
            )
            rows.loc[gone, ["y", "retracts y"]] = np.nan, 1.0


def _check_windows(steps: Steps, source: Source) -> None:
    lanes, rows, origin = steps.lanes, source.rows, source.origin
    given = rows["given"].to_numpy()[lanes.rows]
    columns = {
        name: rows[role].to_numpy() for name, role in zip(source.names, source.values[1:], strict=True)
    }
    refuse_conflicts(
        replace(lanes, rows=lanes.rows[given], steps=np.asarray(lanes.steps)[given]), columns, origin
    )
    if (steps.before["stride"][steps.resumed] != lanes.stride).any():
        raise origin.error(
            "its cutoffs are not spaced as those of the earlier runs were. Run once on the whole history."
        )


def _check_gaps(steps: Steps, source: Source) -> None:
    """A mistyped year would stay in the state for good. With the grid settled, nothing else catches it."""
    present = np.flatnonzero(steps.row >= 0)
    gaps = np.diff(present, prepend=-1) - 1
    if gaps.sum() > len(present) + steps.before["span"].sum() + steps.lanes.ahead * len(steps.starts):
        row = steps.row[present[gaps.argmax()]]
        raise source.origin.error(
            f"the gap before {label(source.rows['ds'][row])} ({source.origin.at(row)}) is longer than all "
            f"the history. Correct the time, or set {option('freq')} to count the absent steps as missing."
        )


def _columns(steps: Steps, source: Source, bands: Bands, run: Runner) -> dict[str, np.ndarray]:
    y, *forecasts = steps.values.values()
    forecasts = forecasts or [own_forecasts(steps.lanes, y, run)]
    columns = {"y": y, **dict(zip(source.names, forecasts, strict=True))}
    for name, forecast in zip(source.names, forecasts, strict=True):
        columns |= bands.around(name, steps.lanes, y, forecast, run)
    return columns


def _keys(steps: Steps, source: Source, at: np.ndarray, grid: Grid | None) -> pd.DataFrame:
    """The series, time and cutoff of some steps, indexed by row. A step with no row counts on from one."""
    nearest = np.maximum.accumulate(np.where(steps.row >= 0, steps.all, 0))[at]
    keys = source.rows[[name for name in _KEYS if name in source.rows]].take(steps.row[nearest])
    if (absent := at != nearest).any():
        times = keys["ds"].array.copy()
        if grid:
            times[absent] = grid.shift(pd.Index(times[absent]), (at - nearest)[absent])
        keys["ds"] = times if grid else keys["ds"].convert_dtypes().mask(absent)
    return keys
