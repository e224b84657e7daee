"""From rows with times, in any order, to a `Forecasts` table, and back."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trueband.data.files.categories import groups
from trueband.data.time.frequency import seasonal_period
from trueband.data.time.grid import Grid, to_moments
from trueband.data.time.placement import Placement, label
from trueband.support.messages import Origin
from trueband.table.forecasts import (
    KEYS_A_SERIES,
    MAX_AHEAD,
    Forecasts,
    Integers,
    Outcomes,
    edges_of,
    run_starts,
    stretches,
)
from trueband.table.steps import Panel, Points, Steps, find_steps


@dataclass(frozen=True)
class Layout:
    """Where the given rows that lie on one grid are in a table, and where their outcomes are."""

    grid: Grid
    table: Forecasts  # With no values yet. Its outcomes are a slot for each series and time.
    rows: Integers  # The given rows, in the table's order. Those that repeat a row keep their own order.
    times: pd.Index  # The time of each of `rows`, which a stated step may have moved,
    cutoffs: pd.Index | None  # and its cutoff, even if it was given none.
    places: Integers | slice  # The table's row for each of `rows`.
    slots: Integers | slice  # The slot of each of the table's rows,
    history_slots: Integers  # and of each of the history's, or -1 if it is on another grid.

    def spread(self, column: np.ndarray) -> np.ndarray:
        """A value for each of the table's rows, from one for each given row. Of repeats, the last counts."""
        if isinstance(self.places, slice):
            return column[self.rows]
        return _scattered(np.full(len(self.table.y), np.nan), self.places, column[self.rows])

    def sources(self) -> Integers:
        """The last given row for each of the table's rows, or -1."""
        sources = np.full(len(self.table.y), -1)
        sources[self.places] = self.rows
        return sources

    def outcomes(self, y: np.ndarray, history: np.ndarray | None) -> np.ndarray:
        """A value for each slot, from one for each of the table's rows or else of the history's."""
        if not self.table.outcomes or isinstance(self.slots, slice):
            return y
        values = np.full(len(self.table.outcomes.time) + 1, np.nan)  # The last takes those of other grids.
        if history is not None:
            _scattered(values, self.history_slots, history)
        return _scattered(values[:-1], self.slots, y)

    def judged_by(self, y: np.ndarray, outcomes: np.ndarray) -> Forecasts:
        """The table with these outcomes. A row with no `y` of its own gets that of its time."""
        if not self.table.outcomes:
            return replace(self.table, y=y)
        y = np.where(np.isnan(y), outcomes[self.slots], y)
        return replace(self.table, y=y, outcomes=self.table.outcomes._replace(y=outcomes))

    def refuse_conflicts(self, columns: dict[str, np.ndarray], origin: Origin, first: int = 0) -> None:
        """Rows from `first` on that repeat a series, cutoff and time count once, so they must agree."""
        if isinstance(self.places, slice):
            return
        for name, values in columns.items():
            filled = np.flatnonzero((self.rows >= first) & np.isfinite(values[self.rows]))
            rows = self.rows[filled]
            if (differs := (np.diff(self.places[filled]) == 0) & (np.diff(values[rows]) != 0)).any():
                pair = rows[differs.argmax() :][:2].tolist()
                raise origin.error(
                    f"{origin.span(pair)} are for the same series and time, but differ in {name!r}. Keep one "
                    "of them, or tell them apart by a `unique_id` or `cutoff` column."
                )

    def shifted(self, shifts: Integers) -> "Layout":
        """With each of the table's series so many steps later."""
        table, moves = self.table, shifts[self.table.series]
        table = replace(
            table, time=table.times() + moves, cutoff=None if table.cutoff is None else table.cutoff + moves
        )
        if outcomes := table.outcomes:
            table = replace(
                table, outcomes=outcomes._replace(time=outcomes.time + shifts.repeat(np.diff(outcomes.edges)))
            )
        return replace(self, table=table)


def _scattered(target: np.ndarray, places: Integers, values: np.ndarray) -> np.ndarray:
    filled = ~blank if (blank := np.isnan(values)).any() else slice(None)
    target[places[filled]] = values[filled]
    return target


def lay_out(rows: Points, history: Points | None, panel: Panel, origin: Origin) -> list[Layout]:
    """One layout for each grid. A point is a series at a time: first the history's, and then the rows'."""
    series, times, firsts, point_of = rows.series, rows.time, np.arange(len(rows.series)), None
    if rows.cutoff is not None and len(times):  # Many rows then share a point.
        point_of = groups(len(series), [series, pd.factorize(times)[0]])
        firsts = np.empty(point_of.max() + 1, np.int64)
        firsts[point_of[::-1]] = np.arange(len(series))[::-1]
        series, times = series[firsts], times[firsts]
    past = len(history.series) if history else 0
    if history and past:
        series, times = np.append(history.series, series), history.time.append(times)

    def number(point: int) -> object:
        return origin.number(int(firsts[point - past])) if point >= past else f"{point} of the history"

    named = replace(origin, number=number)  # type: ignore[arg-type]
    grids = find_steps(series, times, rows, past > 0 or point_of is not None, panel, named)
    count = len(series)
    del series, times  # A long history takes gigabytes.
    return [
        _layout(steps, rows, point_of, past, count, panel, origin)
        for steps in grids
        if steps.placed.order.max() >= past
    ]


def _layout(
    steps: Steps,
    given: Points,
    point_of: Integers | None,
    past: int,
    count: int,
    panel: Panel,
    origin: Origin,
) -> Layout:
    """There are `count` points, of which `past` are the history's. `point_of` finds a row among the rest."""
    placed, fill = steps.placed, panel.fill if point_of is None else None
    outcomes, slots = _slots(placed, fill)
    rows, times, history_slots = placed.order, placed.times, np.empty(0, np.int64)
    if past:
        history_slots = np.full(count, -1)
        history_slots[rows] = slots
        own = np.flatnonzero(rows >= past)
        rows, times, slots, history_slots = rows[own] - past, times[own], slots[own], history_slots[:past]

    cutoffs, cutoff = None, None
    if point_of is not None:
        among = np.full(count - past, -1)
        among[rows] = np.arange(len(rows))
        rows = np.flatnonzero(among[point_of] >= 0)
        at = among[point_of[rows]]
        series = np.searchsorted(outcomes.edges, slots, "right")[at]
        times, slots = times[at], slots[at]
        cutoffs = _cutoffs(given, rows, times, outcomes.time[slots], placed.grid, panel.ahead)
        horizons = _horizons(cutoffs, times, placed.grid, origin.among(rows))
        order, places = _window_order(series, cutoffs, horizons)
        rows, times, cutoffs, firsts = rows[order], times[order], cutoffs[order], order[run_starts(places)]
        edges, slots = np.searchsorted(series[firsts], np.arange(len(outcomes.edges)), "right"), slots[firsts]
        time = outcomes.time[slots]
        cutoff = time - horizons[firsts]
    elif past:
        spanned = _spanned(slots, outcomes.edges, fill)
        places, edges = np.searchsorted(spanned, slots), np.searchsorted(spanned, outcomes.edges)
        slots, time = spanned, outcomes.time[spanned]
    else:
        places, edges, time = slots, outcomes.edges, outcomes.time

    blank = np.broadcast_to(np.nan, len(time))
    period = panel.period or seasonal_period(placed.grid.index(placed.times[0], 1)) or 1
    pools = None if steps.pools is None else steps.pools * KEYS_A_SERIES
    table = Forecasts(
        edges, blank, blank, panel.ahead, period, time, cutoff, steps.codes * KEYS_A_SERIES, pools
    )
    is_plain = point_of is None and not past  # The rows are then the outcomes.
    one_each = len(rows) == len(time) and np.diff(places).all()
    return Layout(
        placed.grid,
        table if is_plain else replace(table, outcomes=outcomes),
        rows,
        times,
        cutoffs,
        slice(None) if one_each else places,
        slice(None) if is_plain else slots,
        history_slots,
    )


def _slots(placed: Placement, fill: int | None) -> tuple[Outcomes, Integers]:
    """A slot for each series and time, or with `fill` for each step, and the slot of each point."""
    positions, starts = placed.positions, placed.starts
    ends = np.append(starts[1:], len(positions))
    if fill is not None:
        firsts = positions[starts]
        counts = positions[ends - 1] - firsts + 1 + fill
        edges = edges_of(counts)
        slots = positions + np.repeat(edges[:-1] - firsts, ends - starts)
        return Outcomes(edges, stretches(firsts, counts), np.empty(0)), slots
    fresh = np.append(True, positions[1:] != positions[:-1])
    fresh[starts] = True
    slots = np.cumsum(fresh)
    slots -= 1
    time = positions if fresh.all() else positions[fresh]
    return Outcomes(np.append(slots[starts], len(time)), time, np.empty(0)), slots


def _spanned(slots: Integers, edges: Integers, fill: int | None) -> Integers:
    """The slots that are to be rows: these, and with `fill` all between a series' first and last of them."""
    if fill is None:
        return slots[run_starts(slots)]
    starts = run_starts(np.searchsorted(edges, slots, "right"))
    lasts = slots[np.append(starts[1:], len(slots)) - 1]
    return stretches(slots[starts], lasts - slots[starts] + 1 + fill)


def _cutoffs(
    given: Points, rows: Integers, times: pd.Index, steps: Integers, grid: Grid, ahead: int
) -> pd.Index:
    """A row that has none was forecast `ahead` steps before the first such row of its series and fold."""
    assert given.cutoff is not None
    cutoffs = given.cutoff[rows]
    if not len(undated := np.flatnonzero(cutoffs.isna())):
        return cutoffs
    windows = [each[rows[undated]] for each in (given.series, given.fold) if each is not None]
    firsts = pd.Series(steps[undated]).groupby(windows).transform("min").to_numpy()
    filled = (times if len(undated) == len(rows) else cutoffs).array.copy()
    filled[undated] = grid.shift(times[undated], firsts - ahead - steps[undated])
    return pd.Index(filled)


def _horizons(cutoffs: pd.Index, times: pd.Index, grid: Grid, origin: Origin) -> Integers:
    horizons = grid.steps_between(cutoffs, times)
    if len(wrong := np.flatnonzero((horizons < 1) | (horizons > MAX_AHEAD))):
        raise origin.error(
            f"{origin.at(wrong[0])} forecasts {label(times[wrong[0]])} from the cutoff "
            f"{label(cutoffs[wrong[0]])}. A forecast must be 1 to {MAX_AHEAD:,} steps after its cutoff."
        )
    return horizons


def _window_order(series: Integers, cutoffs: pd.Index, horizons: Integers) -> tuple[Integers, Integers]:
    """The order by series, cutoff and time, and in that order a number for each distinct row."""
    ranks, distinct = pd.factorize(to_moments(cutoffs, local=False), sort=True)
    key = (series * len(distinct) + ranks) * (horizons.max() + 1) + horizons
    order = np.argsort(key, kind="stable")
    return order, np.cumsum(np.diff(key[order], prepend=-1) != 0) - 1
