"""Laying out a run's rows on the grid of the earlier runs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trueband.daily.joining import Joined
from trueband.daily.state import State
from trueband.data.time.clocks import FiscalPeriods, fiscal_calendar
from trueband.data.time.grid import Grid, to_moments
from trueband.data.time.placement import label
from trueband.support.messages import option
from trueband.table.layout import Layout, lay_out
from trueband.table.steps import Panel, Points, freq_of


def lay_out_joined(joined: Joined, panel: Panel, state: State) -> list[Layout]:
    """The layouts of the joined rows. Once the state has a grid, they must fit it, and there is just one."""
    rows, history, stated = joined.rows, joined.history, panel.freq
    times = pd.Index(rows["ds"])
    grid = state.grid and _with_any_53rd_week(state.grid, times)
    freq = stated or (freq_of(grid, times[0]) if grid else None)
    cutoffs = pd.Index(rows["cutoff"], copy=False) if "cutoff" in rows else None
    points = Points(
        rows["series"].to_numpy(), times, cutoffs, rows["fold"].to_numpy() if "fold" in rows else None
    )
    past = (
        None if history is None else Points(history["series"].to_numpy(), pd.Index(history["ds"], copy=False))
    )
    layouts = lay_out(points, past, panel._replace(freq=freq), joined.origin)
    if grid is None:
        return layouts
    [layout] = layouts
    if (layout.grid.clock, layout.grid.step) != (grid.clock, grid.step):
        raise joined.origin.error("its time step is not that of the earlier runs. Start another state file.")
    if not stated:
        _refuse_strays(layout, joined, times, closed_outcomes=state.closed_counts[:, :1].sum())
    return [_at_held_steps(layout, joined)]


def _with_any_53rd_week(grid: Grid, times: pd.Index) -> Grid:
    """The grid, with its fiscal calendar found again if these times do not fit it.

    Earlier runs may not have reached a year of 53 weeks, and so could not tell when those come.
    """
    if not isinstance(clock := grid.clock, FiscalPeriods):
        return grid
    moments = to_moments(times, local=True)
    if (moments - clock.moment(clock.tick(moments)) < clock.slack).all():
        return grid
    lengths = clock.weeks.split("-")
    turned = ["-".join(lengths[at:] + lengths[:at]) for at in range(len(lengths))]
    return replace(grid, clock=fiscal_calendar(moments, turned) or clock)


def _refuse_strays(layout: Layout, joined: Joined, times: pd.Index, closed_outcomes: int) -> None:
    """Refuse a time that is off the grid, or that follows a gap longer than all the history.

    It is probably mistyped, and would stay in the state for good. The reader's own checks do not catch it,
    since they are skipped once the time step is fixed.
    """
    origin, table = joined.origin, layout.table
    if len(moved := layout.rows[layout.times != times[layout.rows]]):
        raise origin.error(
            f"the time {label(times[moved.max()])} ({origin.at(moved.max())}) is off the step of the earlier "
            f"runs. Correct it, or set {option('freq')} to move it onto that step."
        )
    if table.cutoff is None:
        sources = layout.sources()
        present = np.flatnonzero(sources >= 0)
        gaps = np.diff(present, prepend=-1) - 1
        if gaps.sum() > len(present) + closed_outcomes + table.ahead * table.count:
            row = sources[present[gaps.argmax()]]
            raise origin.error(
                f"the gap before {label(times[row])} ({origin.at(row)}) is longer than all the history. "
                f"Correct the time, or set {option('freq')} to count the absent steps as missing."
            )


def _at_held_steps(layout: Layout, joined: Joined) -> Layout:
    """The layout, shifted so that the state's rows keep the step numbers that they were saved with.

    The numbers can differ between runs: with `freq: rows` they count from the first row present, and the
    clock may have changed. A series that has no saved row is shifted as far as the first that has one.
    """
    table, held = layout.table, np.flatnonzero(layout.rows < joined.held)
    if not len(held):
        return layout
    places = np.arange(len(table.y))[layout.places][held]
    moves = joined.rows["step"].to_numpy()[layout.rows[held]].astype(np.int64) - table.times()[places]
    if not moves.any():
        return layout
    shifts = np.full(table.count, moves[0])
    shifts[table.series[places]] = moves
    return layout.shifted(shifts)
