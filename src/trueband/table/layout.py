"""From rows with times, in any order, to the steps of a `Forecasts` table, and back."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trueband.data.files.categories import groups
from trueband.data.time.frequency import seasonal_period
from trueband.data.time.grid import Grid, best_fit, to_moments
from trueband.data.time.placement import Freq, Placement, Rows, fit_times, label, place, place_panel
from trueband.support.errors import InputError
from trueband.support.messages import Origin
from trueband.table.forecasts import (
    KEYS_A_SERIES,
    MAX_AHEAD,
    Forecasts,
    Integers,
    Outcomes,
    edges_of,
    owners,
    run_starts,
    stretches,
)

_PHASES = 16_777_213  # A prime, so that round offsets do not fall together.


class Points(NamedTuple):
    """The series and time of each row of a long table."""

    series: Integers
    time: pd.Index
    cutoff: pd.Index | None = None
    # Rows with no cutoff were forecast just before the first row of their series that has the same fold.
    fold: Integers | None = None


@dataclass(frozen=True)
class Layout:
    """Where the given rows that lie on one grid are in a table, and where their outcomes are."""

    grid: Grid
    table: Forecasts  # With no forecasts yet. Its outcomes are a slot for each series and time.
    rows: Integers
    places: Integers | slice  # The table's row for each of `rows`. Those that repeat a row keep their order.
    slots: Integers | slice  # The outcome of each of the table's rows.
    history: Integers  # The given history's rows on this grid,
    history_slots: Integers  # and their outcomes.
    snapped: pd.Index | None  # The time of each of `rows`, if a stated step may have moved it.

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
        """A value for each slot, from one for each of the table's rows and of the history's."""
        if not self.table.outcomes:
            return y
        values = np.full(len(self.table.outcomes.time), np.nan)
        if history is not None:
            _scattered(values, self.history_slots, history[self.history])
        return _scattered(values, np.arange(len(values))[self.slots], y)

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
        repeated = np.flatnonzero((np.diff(self.places) == 0) & (self.rows[:-1] >= first))
        early, late = self.rows[repeated], self.rows[repeated + 1]
        for name, values in columns.items():
            first_values, last_values = values[early], values[late]
            if (differs := (first_values != last_values) & np.isfinite(first_values + last_values)).any():
                pair = [int(early[differs.argmax()]), int(late[differs.argmax()])]
                raise origin.error(
                    f"{origin.span(pair)} are for the same series and time, but differ in {name!r}. Keep one "
                    "of them, or tell them apart by a `unique_id` or `cutoff` column."
                )


def _scattered(target: np.ndarray, places: Integers, values: np.ndarray) -> np.ndarray:
    filled = ~np.isnan(values)
    target[places[filled]] = values[filled]
    return target


class Spacing(NamedTuple):
    """What is known about a table's steps beside its times."""

    freq: Freq | None = None
    ahead: int = 1  # Of rows that have no cutoffs.
    period: int | None = None  # By default, the one that the grid implies.
    pools: Integers | None = None  # A number for each series' pool.
    fill: int | None = None  # Without cutoffs: add a row for each absent step, and for so many more.
    one_grid: bool = False
    known_steps: tuple[Integers, Integers] | None = None  # Some rows, and the steps that they must be at.


def lay_out(rows: Points, history: Points | None, spacing: Spacing, origin: Origin) -> list[Layout]:
    """One layout for each grid. The step comes from the times alone, since cutoffs may lie between steps."""
    series, times, firsts, point_of = rows.series, rows.time, np.arange(len(rows.series)), None
    if rows.cutoff is not None and not times.hasnans and len(times):  # Many rows then share a time.
        point_of = groups(len(series), [series, pd.factorize(times)[0]])
        firsts = np.empty(point_of.max() + 1, np.int64)
        firsts[point_of[::-1]] = np.arange(len(series))[::-1]
        series, times = series[firsts], times[firsts]
    past = len(history.series) if history else 0
    if history:
        series, times = np.append(history.series, series), history.time.append(times)

    def number(point: int) -> object:
        return origin.number(int(firsts[point - past])) if point >= past else f"{point} of the history"

    freq = spacing.freq or (_step_of_cutoffs(rows) if len(times) == series.max(initial=0) + 1 else None)

    def place_points(points: Rows, origin: Origin) -> Placement:
        sparse = rows.cutoff is not None or history is not None
        return (_place_sparse if sparse else place)(times[points], series[points], freq, origin)

    named = replace(origin, number=number)  # type: ignore[arg-type]
    placements = (
        [place_points(slice(None), named)]
        if spacing.one_grid
        else place_panel(series, freq, named, place_points)
    )
    return [_layout(each, series, past, point_of, rows, spacing, origin) for each in placements]


def _step_of_cutoffs(rows: Points) -> Freq | None:
    """Where no series has two times, only the cutoffs show the step."""
    if rows.cutoff is None or rows.cutoff.hasnans or rows.time.hasnans:
        return None
    fit = fit_times(rows.time.append(rows.cutoff), np.tile(rows.series, 2))
    return freq_of(fit.grid, rows.time[0]) if fit.holds else None


def _place_sparse(times: pd.Index, series: Integers, freq: Freq | None, origin: Origin) -> Placement:
    """Backtest windows may lie far apart, so here a grid that is mostly empty is no sign of a fault."""
    try:
        return place(times, series, freq, origin)
    except InputError:
        if freq or times.hasnans or times.dtype.kind not in "iM" or not len(times):
            raise
        fit = best_fit(times.unique().sort_values(), np.zeros(1, np.int64))
        if not fit.holds:
            raise
    return place(times, series, freq_of(fit.grid, times[0]), origin)


def freq_of(grid: Grid, time: pd.Timestamp | int) -> Freq:
    return grid.clock.offset(grid.step, time) if isinstance(time, pd.Timestamp) else grid.step


def _layout(
    placed: Placement,
    series: Integers,
    past: int,
    point_of: Integers | None,
    given: Points,
    spacing: Spacing,
    origin: Origin,
) -> Layout:
    """The first `past` points are the history's. `point_of` finds each given row among the others."""
    placed, keys, pools = _in_pools(placed, series[placed.order[placed.starts]], spacing.pools)
    if spacing.known_steps:
        points, steps = spacing.known_steps
        placed = _aligned(placed, past + (points if point_of is None else point_of[points]), steps)
    edges, time, slot_of = _slots(placed, spacing.fill if given.cutoff is None else None)
    period = spacing.period or seasonal_period(placed.grid.index(placed.times[0], 1)) or 1
    outcomes = Outcomes(edges, time, np.empty(0))
    rows, slots, cutoff, snapped = placed.order, slot_of, None, placed.times if spacing.freq else None
    history = history_slots = np.empty(0, np.int64)
    if past or point_of is not None:
        slot_of = np.arange(len(time))[slot_of]
        own = placed.order >= past
        history, history_slots = placed.order[~own], slot_of[~own]
        rows, slots, snapped = placed.order[own] - past, slot_of[own], placed.times[own]

    places: Integers | slice = slots
    if point_of is not None and snapped is not None:
        among = np.full(point_of.max() + 1, -1)
        among[rows] = np.arange(len(rows))
        rows = np.flatnonzero((among := among[point_of]) >= 0)
        slots, snapped = np.asarray(slots)[among[rows]], snapped[among[rows]]
        order, places, cutoff = _windows(
            given, rows, snapped, owners(edges)[slots], time[slots], placed.grid, origin
        )
        rows, snapped, firsts = rows[order], snapped[order], run_starts(places)
        slots, cutoff = slots[order][firsts], cutoff[firsts]
        edges = edges_of(np.bincount(owners(edges)[slots], minlength=len(keys)))
    elif past:
        slots = _spanned(np.asarray(slots), edges, spacing.fill)
        places, edges = np.searchsorted(slots, np.asarray(places)), np.searchsorted(slots, edges)
    else:
        slots = slice(None)
    blank = np.broadcast_to(np.nan, edges[-1])
    table = Forecasts(edges, blank, blank, spacing.ahead, period, time[slots], cutoff, keys, pools)
    table = table if isinstance(slots, slice) else replace(table, outcomes=outcomes)
    places = slice(None) if len(rows) == edges[-1] and spacing.fill is None else places
    return Layout(placed.grid, table, rows, places, slots, history, history_slots, snapped)


def _in_pools(
    placed: Placement, codes: Integers, pools: Integers | None
) -> tuple[Placement, Integers, Integers | None]:
    """With each pool's series together, and the keys of the series and of their pools.

    Series whose steps are out of phase are not pooled: one's Friday is in the future of another's Monday.
    """
    if pools is None:
        return placed, codes * KEYS_A_SERIES, None
    phases = placed.grid.phases(placed.times[placed.starts])
    pools = pools[codes] * _PHASES + (phases - phases[0]) % _PHASES
    if (np.diff(pools) < 0).any():
        order = np.argsort(pools, kind="stable")
        counts = np.diff(placed.starts, append=len(placed.order))[order]
        at = stretches(placed.starts[order], counts)
        placed = Placement(
            placed.grid, placed.order[at], edges_of(counts)[:-1], placed.times[at], placed.positions[at]
        )
        codes, pools = codes[order], pools[order]
    return placed, codes * KEYS_A_SERIES, pools * KEYS_A_SERIES


def _aligned(placed: Placement, points: Integers, steps: Integers) -> Placement:
    """With these points at these steps. A series that has none moves as the first does."""
    places = np.empty(len(placed.order), np.int64)
    places[placed.order] = np.arange(len(places))
    at = places[points]
    moves = steps - placed.positions[at]
    shifts = np.full(len(placed.starts), moves[0])
    shifts[placed.series[at]] = moves
    return replace(placed, positions=placed.positions + shifts[placed.series])


def _slots(placed: Placement, fill: int | None) -> tuple[Integers, Integers, Integers | slice]:
    """A slot for each series and time: the series' edges, the slots' times, and each point's slot."""
    positions, starts = placed.positions, placed.starts
    edges = np.append(starts, len(positions))
    if fill is not None:
        firsts = positions[starts]
        counts = positions[edges[1:] - 1] - firsts + 1 + fill
        slots = edges_of(counts)
        return slots, stretches(firsts, counts), positions + np.repeat(slots[:-1] - firsts, np.diff(edges))
    fresh = np.append(True, positions[1:] != positions[:-1])
    fresh[starts] = True
    if fresh.all():
        return edges, positions, slice(None)
    slots = np.cumsum(fresh) - 1
    return np.append(slots[starts], slots[-1] + 1), positions[fresh], slots


def _spanned(slots: Integers, edges: Integers, fill: int | None) -> Integers:
    """The slots that are to be rows: these, and with `fill` all between a series' first and last of them."""
    if fill is None:
        return slots[run_starts(slots)]
    starts = run_starts(owners(edges)[slots])
    lasts = slots[np.append(starts[1:], len(slots)) - 1]
    return stretches(slots[starts], lasts - slots[starts] + 1 + fill)


def _windows(
    given: Points,
    rows: Integers,
    times: pd.Index,
    series: Integers,
    steps: Integers,
    grid: Grid,
    origin: Origin,
) -> tuple[Integers, Integers, Integers]:
    """These rows' order by series, cutoff and time, and in that order their places and cutoffs."""
    assert given.cutoff is not None
    cutoffs = given.cutoff[rows]
    if (undated := np.asarray(cutoffs.isna())).any():
        folds = np.zeros(undated.sum(), int) if given.fold is None else given.fold[rows[undated]]
        firsts = pd.Series(steps[undated]).groupby([series[undated], folds]).transform("min").to_numpy()
        filled = cutoffs.array.copy() if not undated.all() else times.array.copy()
        filled[undated] = grid.shift(times[undated], firsts - 1 - steps[undated])
        cutoffs = pd.Index(filled)
    horizons = grid.steps_between(cutoffs, times)
    if len(wrong := np.flatnonzero((horizons < 1) | (horizons > MAX_AHEAD))):
        raise origin.error(
            f"{origin.at(rows[wrong[0]])} forecasts {label(times[wrong[0]])} from the cutoff "
            f"{label(cutoffs[wrong[0]])}. A forecast must be 1 to {MAX_AHEAD:,} steps after its cutoff."
        )
    ranks, distinct = pd.factorize(to_moments(cutoffs, local=False), sort=True)
    key = (series * len(distinct) + ranks) * (horizons.max(initial=0) + 1) + horizons
    order = np.argsort(key, kind="stable")
    return order, np.cumsum(np.diff(key[order], prepend=-1) != 0) - 1, (steps - horizons)[order]
