"""Arranging the user's rows, which have times and come in any order, as a `Forecasts` table, and back.

Three things are indexed here. A given row is a row of the user's input. A table row is a row of the
`Forecasts`, where repeated rows are merged and absent steps may be filled in. A slot is an entry of the
table's `outcomes`, of which there is one for each series and time, those of the history included.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from trueband.data.time.frequency import seasonal_period
from trueband.data.time.grid import Grid, to_moments
from trueband.data.time.placement import Placement, label, ranks
from trueband.support.messages import Origin, option
from trueband.table.forecasts import (
    KEYS_A_SERIES,
    MAX_AHEAD,
    Forecasts,
    Integers,
    SeriesOutcomes,
    edges_of,
    run_starts,
    stretches,
)
from trueband.table.steps import Panel, Points, Steps, find_steps


@dataclass(frozen=True)
class Layout:
    """The mapping between given rows, table rows and slots, for the series that share one time grid."""

    grid: Grid
    table: Forecasts  # It has times and cutoffs, but no forecasts or outcomes yet.
    rows: Integers  # The indices of the given rows, in the table's order. Repeats stay in their given order.
    times: pd.Index  # The time of each of `rows`. A stated `freq` may have moved it onto the grid.
    cutoffs: pd.Index | None  # The cutoff of each of `rows`, filled in where it was blank.
    places: Integers | slice  # The table's row for each of `rows`.
    slots: Integers | slice  # The slot of each table row.
    history_slots: np.ndarray  # The slot of each row of the history, or -1 if it is on another grid.

    def spread(self, column: np.ndarray) -> np.ndarray:
        """A value for each table row, from one for each given row. Of repeats, the last filled one counts."""
        if isinstance(self.places, slice):
            return column[self.rows]
        return _scattered(np.full(len(self.table.y), np.nan), self.places, column[self.rows])

    def sources(self) -> Integers:
        """The last given row for each of the table's rows, or -1."""
        sources = np.full(len(self.table.y), -1)
        sources[self.places] = self.rows
        return sources

    def outcomes(self, y: np.ndarray, history: np.ndarray | None) -> np.ndarray:
        """The outcome for each slot: from `y`, which has one for each table row, or else from the history."""
        if not self.table.outcomes or isinstance(self.slots, slice):
            return y
        # The extra slot catches the index -1, and is then dropped.
        values = np.full(len(self.table.outcomes.time) + 1, np.nan)
        if history is not None:
            _scattered(values, self.history_slots, history)
        return _scattered(values[:-1], self.slots, y)

    def judged_by(self, y: np.ndarray, outcomes: np.ndarray) -> Forecasts:
        """The table with its outcomes filled in. A row whose `y` is blank gets the outcome of its slot."""
        if not self.table.outcomes:
            return replace(self.table, y=y)
        y = np.where(np.isnan(y), outcomes[self.slots], y)
        return replace(self.table, y=y, outcomes=self.table.outcomes._replace(y=outcomes))

    def refuse_conflicts(self, columns: dict[str, np.ndarray], origin: Origin, first: int = 0) -> None:
        """Refuse given rows with the same series, cutoff and time but different values.

        Only the given rows from index `first` on are checked.
        """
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

    def shifted(self, shifts: Integers) -> Self:
        """A copy in which the times and cutoffs of series i are `shifts[i]` steps later."""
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
    """A layout for each time grid that the rows lie on.

    The work is done on points, where a point is a series at a time. The history's points come first, and then
    those of the rows. If there are cutoffs, `_with_cutoffs` then expands each point into its rows.
    """
    if str(panel.freq) == "rows":  # A pandas offset would try to parse the word.
        if rows.cutoff is not None or history is not None or panel.summed:
            raise origin.error(f"cutoffs, sums and a history need a time step, not {option('freq', 'rows')}.")
        # Row numbers do not line up in time across series, so pooling them could look ahead.
        rows, panel = rows._replace(time=ranks(rows.time, rows.series)), panel._replace(freq=1, pools=None)
    series, times, firsts, point_of = rows.series, rows.time, np.arange(len(rows.series)), None
    if rows.cutoff is not None and len(times):  # Many rows then share a point.
        point_of = _point_numbers(series, times)
        firsts = np.empty(point_of.max() + 1, np.int64)
        firsts[point_of[::-1]] = np.arange(len(series))[::-1]
        series, times = series[firsts], times[firsts]
    past = len(history.series) if history else 0
    if history and past:
        series = np.concatenate([history.series, series], dtype=np.int32)
        times = history.time.append(times)

    def number(point: int) -> object:
        return origin.number(int(firsts[point - past])) if point >= past else f"{point} of the history"

    named = replace(origin, number=number)  # type: ignore[arg-type]
    grids = find_steps(series, times, rows, past > 0 or point_of is not None, panel, named)
    fill, count = panel.fill if point_of is None else None, len(series)
    del series, times  # Free each stage's arrays early, as a long history takes gigabytes.
    layouts = [
        _of_points(each, past, count, panel, fill) for each in grids if each.placed.order.max() >= past
    ]
    del grids
    if point_of is not None:
        return [_with_cutoffs(layout, rows, point_of, origin) for layout in layouts]
    return layouts


def _point_numbers(series: Integers, times: pd.Index) -> Integers:
    """A number for each row, from 0, that is the same for rows with the same series and time."""
    codes, distinct = pd.factorize(times, use_na_sentinel=False)
    key = series.astype(np.int64) * len(distinct) + codes
    if key.max() > 4 * len(key):
        return pd.factorize(key)[0]
    is_used = np.zeros(key.max() + 1, bool)  # Most panels' series share their times, and need no hashing.
    is_used[key] = True
    return np.cumsum(is_used)[key] - 1


def _of_points(steps: Steps, past: int, count: int, panel: Panel, fill: int | None) -> Layout:
    """A layout with a table row for each point. The first `past` of the `count` points are only history."""
    placed = steps.placed
    outcomes, places = _slots(placed, fill)
    rows, times, history_slots = placed.order, placed.times, np.full(count if past else 0, -1, np.int32)
    slots: Integers | slice = slice(None)
    edges = outcomes.edges
    if past:
        history_slots[rows] = places
        own = np.flatnonzero(rows >= past)
        rows, times, slots = rows[own] - past, times[own], _spanned(places[own], edges, fill)
        places, edges = np.searchsorted(slots, places[own]), np.searchsorted(slots, edges)

    period = panel.period or seasonal_period(placed.grid.index(placed.times[0], 1)) or 1
    keys, pools = steps.codes * KEYS_A_SERIES, None if steps.pools is None else steps.pools * KEYS_A_SERIES
    blank, time = np.broadcast_to(np.nan, edges[-1]), outcomes.time[slots]
    table = Forecasts(
        edges, blank, blank, panel.ahead, period, time, None, keys, pools, outcomes if past else None
    )
    return Layout(
        placed.grid, table, rows, times, None, _as_slice(places, len(time)), slots, history_slots[:past]
    )


def _with_cutoffs(points: Layout, given: Points, point_of: Integers, origin: Origin) -> Layout:
    """Expand a layout of points into one with a row for each point and cutoff.

    `point_of` is the point of each given row.
    """
    table, among = points.table, np.full(point_of.max() + 1, -1)
    among[points.rows] = np.arange(len(points.rows))
    among = among[point_of]
    rows = np.flatnonzero(among >= 0)
    among = among[rows]
    times, at = points.times.take(among), np.arange(len(table.y))[points.places][among]
    cutoffs = _cutoffs(given, rows, times, table.times()[at], points.grid, table.ahead)
    horizons = _horizons(cutoffs, times, points.grid, origin.among(rows))
    series = table.series[at]
    order, places = _window_order(series, cutoffs, horizons)

    firsts = order[run_starts(places)]
    at, blank = at[firsts], np.broadcast_to(np.nan, len(firsts))
    outcomes = table.outcomes or SeriesOutcomes(table.edges, table.times(), np.empty(0))
    edges, time = np.searchsorted(series[firsts], np.arange(table.count + 1)), table.times()[at]
    table = replace(
        table,
        edges=edges,
        forecast=blank,
        y=blank,
        time=time,
        cutoff=time - horizons[firsts],
        outcomes=outcomes,
    )
    slots = at if isinstance(points.slots, slice) else points.slots[at]
    rows, times, cutoffs = rows[order], times.take(order), cutoffs.take(order)
    return Layout(
        points.grid, table, rows, times, cutoffs, _as_slice(places, len(time)), slots, points.history_slots
    )


def _as_slice(places: Integers, count: int) -> Integers | slice:
    """`slice(None)` if `places` lists each of the `count` rows once, since a slice makes no copies."""
    return slice(None) if len(places) == count and np.diff(places).all() else places


def _slots(placed: Placement, fill: int | None) -> tuple[SeriesOutcomes, np.ndarray]:
    """Empty outcomes with a slot for each series and time, and the slot of each point.

    If `fill` is not None, absent steps get slots too, and so do `fill` more steps after each series' last.
    """
    positions, starts = placed.positions, placed.starts
    ends = np.append(starts[1:], len(positions))
    if fill is not None:
        firsts = positions[starts]
        counts = positions[ends - 1] - firsts + 1 + fill
        edges = edges_of(counts)
        slots = positions + np.repeat(edges[:-1] - firsts, ends - starts)
        return SeriesOutcomes(edges, stretches(firsts, counts), np.empty(0)), slots
    fresh = np.append(True, positions[1:] != positions[:-1])
    fresh[starts] = True
    slots = fresh.astype(np.int32)  # Half the memory, for a long history.
    slots.cumsum(out=slots)
    slots -= 1
    time = positions if fresh.all() else positions[fresh]
    return SeriesOutcomes(np.append(slots[starts], len(time)), time, np.empty(0)), slots


def _spanned(slots: Integers, edges: Integers, fill: int | None) -> Integers:
    """The slots that become table rows.

    They are the given ones. With `fill`, they are all from a series' first given slot to `fill` after its
    last.
    """
    if fill is None:
        return slots[run_starts(slots)]
    starts = run_starts(np.searchsorted(edges, slots, "right"))
    lasts = slots[np.append(starts[1:], len(slots)) - 1]
    return stretches(slots[starts], lasts - slots[starts] + 1 + fill)


def _cutoffs(
    given: Points, rows: Integers, times: pd.Index, steps: Integers, grid: Grid, ahead: int
) -> pd.Index:
    """The cutoffs of these rows, with blanks filled in.

    The rows of one series and fold that lack a cutoff all get the same one: `ahead` steps before the first of
    them.
    """
    assert given.cutoff is not None
    cutoffs = given.cutoff.take(rows)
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
    """The order by series, cutoff and time, and each sorted row's index among the distinct rows."""
    ranks, distinct = pd.factorize(to_moments(cutoffs, local=False), sort=True)
    key = (series * len(distinct) + ranks) * (horizons.max() + 1) + horizons
    order = np.argsort(key, kind="stable")
    return order, np.cumsum(np.diff(key[order], prepend=-1) != 0) - 1
