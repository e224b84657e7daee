"""Merging the state's rows with a file's as one table: which values count, and which can no longer change.

"Held" values come from the state, and "given" ones from the file. `table/layout.py` explains slots.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from trueband.daily.joining import Joined
from trueband.daily.reading import RETRACTED
from trueband.daily.state import Marks, State
from trueband.data.time.grid import Grid
from trueband.engine.loop import NEVER
from trueband.table.forecasts import Forecasts, Integers, run_starts, stretches
from trueband.table.layout import Layout
from trueband.table.steps import Panel


@dataclass(frozen=True)
class Merged:
    grid: Grid
    table: Forecasts
    rows: pd.DataFrame  # A row for each of the table's, with the columns that the state keeps.
    history: pd.DataFrame | None  # The outcomes that the history gives, with their `step`.
    # The rows to write, with their series and times. `line` is a row's index in the file, and `row` its index
    # in the table. Either is -1 if it is not there.
    shown: pd.DataFrame
    # By code: whether the file gives the series' whole past again, so that it starts afresh.
    restarts: np.ndarray
    open_from: Integers  # By code, the first cutoff that must stay open for this file to be run again.
    changed_from: int  # The first step at which the file changes anything, or asks for a band.
    left_out: int  # How many of the file's rows came too late to be used.
    late: int  # How many outcomes came late, or were revised.


class _Values(NamedTuple):
    """What the state holds, or what the file gives. NaN stands where it says nothing."""

    outcomes: np.ndarray  # For each slot.
    y: np.ndarray  # For each row. So is each of `columns`.
    columns: dict[str, np.ndarray]


class _Places(NamedTuple):
    """The series' code and the step of each of a table's rows, or of each of its slots."""

    codes: Integers
    steps: Integers

    def since(self, marks: Integers) -> np.ndarray:
        """Whether each step is at or after its series' mark."""
        return self.steps >= marks[self.codes]

    def counts(self, mask: np.ndarray, count: int) -> Integers:
        return np.bincount(self.codes[mask], minlength=count)

    def latest(self, mask: np.ndarray, count: int) -> Integers:
        latest = np.full(count, -NEVER)
        np.maximum.at(latest, self.codes[mask], self.steps[mask])
        return latest


def merge(layout: Layout, joined: Joined, state: State, panel: Panel) -> Merged:
    """Merge the held and the given values.

    A given value replaces a held one, unless that is closed. A blank erases nothing.
    """
    table, count = layout.table, len(state.names)
    edges, slot_times, _ = table.outcomes or (table.edges, table.times(), None)
    slots = _Places(table.codes.repeat(np.diff(edges)), slot_times)
    times = _Places(table.codes.repeat(np.diff(table.edges)), table.times())
    cutoffs = times._replace(steps=table.cutoffs())
    old, new = _old_and_new(layout, joined)

    closed = Marks.of(state.closed, count)
    slot_was_open = slots.since(closed.known)
    restarts = _restarts(new, ~slot_was_open, ~cutoffs.since(closed.until), slots, cutoffs, state)
    restarts &= not panel.summed or restarts[closed.until > -NEVER].all()  # A sum needs all its parts again.
    closed.until[restarts] = closed.known[restarts] = -NEVER
    # A sum is closed as far as any of its parts is, so close all series that far. A new series may still
    # bring its history.
    if panel.summed:
        closed.until[:], closed.known[closed.known > -NEVER] = np.max(closed, axis=1)
    is_open, slot_is_open = cutoffs.since(closed.until), slots.since(closed.known)
    values = {name: _replaced(old.columns[name], new.columns[name], is_open) for name in old.columns}
    outcomes = _replaced(old.outcomes, new.outcomes, slot_is_open)
    table = layout.judged_by(_replaced(old.y, new.y, slot_is_open[layout.slots]), outcomes)

    sources, places = layout.sources(), np.arange(len(table.y))[layout.places]
    is_held, is_given = np.zeros(len(table.y), bool), sources >= joined.held
    is_held[places[layout.rows < joined.held]] = True
    usable = is_held | is_open
    if panel.fill:  # Theta's forecasts go only `ahead` steps past the last outcome.
        usable &= _within_reach(table, times, sources >= 0, count)
    if panel.fill and panel.summed:  # Otherwise a series that returns would change the sums during its gap.
        usable &= (sources >= 0) | _soon_after_an_outcome(table)
        table = _without_empty_slots(table, layout, usable)
    given = np.flatnonzero(layout.rows >= joined.held)
    may_show = usable & slot_is_open[layout.slots]
    taken = given[may_show[places[given]]]
    shown, lines = places[taken], joined.lines[layout.rows[taken] - joined.held]
    if table.cutoff is None:
        is_empty = ~is_given & np.isnan([table.y, *values.values()]).all(axis=0)
        shown, lines = _with_absent_steps(table, shown, lines, is_empty & may_show, panel.fill or 0)

    # Keep the written rows open, so that the same file can be run again. That is not needed for a series with
    # nothing closed whose file has every value that the state has: a rerun would start it afresh.
    lacks = slots.counts(_lacking(old.outcomes, new.outcomes), count) > 0
    for name in values:
        lacking = _lacking(old.columns[name], new.columns[name])
        lacks |= times.counts(lacking & ~times.since(times.latest(is_given, count) + 1), count) > 0
    open_from = np.full(count, NEVER)
    np.minimum.at(open_from, cutoffs.codes[shown], cutoffs.steps[shown])
    open_from[(closed.until == -NEVER) & ~lacks] = NEVER

    revised = _differs(outcomes, old.outcomes)
    is_late = revised & ~np.isnan(outcomes) & slot_was_open & ~slots.since(cutoffs.latest(is_held, count) + 1)
    changed = np.logical_or.reduce(
        [~is_held, *(_differs(values[name], old.columns[name]) for name in values)]
    )
    changes = [slots.steps[revised], cutoffs.steps[changed & usable], times.steps[shown]]

    rows = _keys(layout, joined, sources).assign(step=times.steps, y=table.y, **values)
    shown_rows = rows[rows.columns.intersection(["series", "ds", "cutoff"])].take(shown)
    if not panel.fill and table.cutoff is None:
        # An absent step is written, but a method sees neither a row nor an outcome there, just as in a frame.
        usable &= sources >= 0
        table = _without_empty_slots(table, layout, sources >= 0)
    if not usable.all():
        table, rows = table.where(usable), rows[usable].reset_index(drop=True)
        shown = np.where(usable, np.cumsum(usable) - 1, -1)[shown]
    return Merged(
        layout.grid,
        table,
        rows,
        _history(layout, joined, slots, outcomes, slot_is_open),
        shown_rows.assign(line=lines, row=shown),
        restarts,
        open_from,
        changed_from=min(int(each.min(initial=NEVER)) for each in changes),
        left_out=len(given) - len(taken),
        late=int(np.count_nonzero(is_late)),
    )


def _old_and_new(layout: Layout, joined: Joined) -> tuple[_Values, _Values]:
    old, new = {}, {}
    for name, column in joined.columns.items():
        values = joined.rows[name].to_numpy()
        layout.refuse_conflicts({column: values}, joined.origin, joined.held)
        old[name], new[name] = map(layout.spread, _split(values, joined.held))
    old_y, new_y, old_history, new_history = old.pop("y"), new.pop("y"), None, None
    if joined.history is not None:
        old_history, new_history = _split(joined.history["y"].to_numpy(), joined.held_history)

    # An outcome is retracted only if no other row gives it a value.
    outcomes = layout.outcomes(_stated(new_y), None if new_history is None else _stated(new_history))
    outcomes = np.where(np.isnan(outcomes), layout.outcomes(new_y, new_history), outcomes)
    new_y = np.where(np.isfinite(new_y), new_y, outcomes[layout.slots])
    return _Values(layout.outcomes(old_y, old_history), old_y, old), _Values(outcomes, new_y, new)


def _split(values: np.ndarray, held: int) -> tuple[np.ndarray, np.ndarray]:
    """The held values and the new ones, each with NaN in place of the others."""
    old, new = values.copy(), values.copy()
    old[held:] = new[:held] = np.nan
    return old, new


def _stated(values: np.ndarray) -> np.ndarray:
    """The values with NaN in place of RETRACTED."""
    return np.where(values == RETRACTED, np.nan, values)


def _replaced(old: np.ndarray, new: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    return _stated(np.where(is_open & ~np.isnan(new), new, old))


def _differs(values: np.ndarray, old: np.ndarray) -> np.ndarray:
    return (values != old) & ~(np.isnan(values) & np.isnan(old))


def _lacking(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return np.isnan(new) & ~np.isnan(old)


def _restarts(
    new: _Values,
    closed_slots: np.ndarray,
    closed_rows: np.ndarray,
    slots: _Places,
    rows: _Places,
    state: State,
) -> np.ndarray:
    """By code, whether the file gives a series' whole past again.

    It does if, in every column, it has at least as many values in the closed period as the state has had.
    """
    count, had = len(state.names), state.closed_counts
    restarts = np.zeros(count, bool)
    if len(had):
        counts = [slots.counts(closed_slots & ~np.isnan(new.outcomes), count)]
        counts += [rows.counts(closed_rows & ~np.isnan(values), count) for values in new.columns.values()]
        given = np.transpose(counts)[: len(had)]
        restarts[: len(had)] = (given >= had).all(axis=1) & given.any(axis=1)
    return restarts


def _within_reach(table: Forecasts, times: _Places, has_source: np.ndarray, count: int) -> np.ndarray:
    """The rows up to a series' last given one, or to `ahead` steps after its last outcome."""
    reach = np.maximum(times.latest(has_source, count), times.latest(~np.isnan(table.y), count) + table.ahead)
    return ~times.since(reach + 1)


def _soon_after_an_outcome(table: Forecasts) -> np.ndarray:
    """The rows at most `ahead` steps after an outcome of their series. Every step must have a row."""
    rows = np.arange(len(table.y))
    latest = np.maximum.accumulate(np.where(np.isnan(table.y), -1, rows))
    return (latest >= table.edges[table.series]) & (rows - latest <= table.ahead)


def _with_absent_steps(
    table: Forecasts, given: Integers, lines: Integers, is_gap: np.ndarray, beyond: int
) -> tuple[Integers, Integers]:
    """The rows to write, with absent steps filled in, and each one's line in the file or -1.

    For each series they start just after its earlier rows. They end at its last given row, or `beyond` steps
    after its last given outcome if that is later.
    """
    if not len(given):
        return given, lines
    line_of = np.full(len(table.y), -1)
    line_of[given] = lines
    starts = run_starts(table.series[given])
    lasts = np.maximum.reduceat(given + beyond * ~np.isnan(table.y[given]), starts)
    earlier = np.append(-1, np.flatnonzero(~is_gap))
    firsts = earlier[np.searchsorted(earlier, given[starts]) - 1] + 1
    firsts = np.maximum(firsts, table.edges[table.series[given[starts]]])
    rows = stretches(firsts, lasts - firsts + 1)
    return rows, line_of[rows]


def _without_empty_slots(table: Forecasts, layout: Layout, has_source: np.ndarray) -> Forecasts:
    if not table.outcomes:
        return table
    is_given = np.zeros(len(table.outcomes.time) + 1, bool)
    is_given[layout.history_slots] = is_given[np.asarray(layout.slots)[has_source]] = True
    return table.where(np.ones(len(table.y), bool), is_given[:-1])


def _keys(layout: Layout, joined: Joined, sources: Integers) -> pd.DataFrame:
    """The series, time and cutoff of each of the table's rows.

    An absent step gets its time by counting on from the last row before it.
    """
    table, absent = layout.table, sources < 0
    keys: dict[str, object] = {"series": table.codes.repeat(np.diff(table.edges))}
    if joined.ranked:
        times = joined.rows["ds"].take(sources).reset_index(drop=True)
        return pd.DataFrame(keys | {"ds": times.convert_dtypes().mask(absent) if absent.any() else times})
    nearest = np.zeros(len(sources), np.int64)
    nearest[layout.places] = np.arange(len(layout.rows))
    nearest = np.maximum.accumulate(nearest)
    keys["ds"] = times = layout.times.array[nearest]
    if absent.any():
        behind = np.flatnonzero(absent) - np.asarray(layout.places)[nearest[absent]]
        times[absent] = layout.grid.shift(pd.Index(times[absent]), behind)
    if layout.cutoffs is not None:
        keys["cutoff"] = layout.cutoffs.array[nearest]
    return pd.DataFrame(keys, copy=False)


def _history(
    layout: Layout, joined: Joined, slots: _Places, outcomes: np.ndarray, is_open: np.ndarray
) -> pd.DataFrame | None:
    """The history to keep: the held rows, and the given ones whose slots are open."""
    if joined.history is None:
        return None
    rows = np.full(len(outcomes) + 1, -1)
    rows[layout.history_slots] = np.arange(len(joined.history))
    is_kept = np.append(is_open, False)
    is_kept[layout.history_slots[: joined.held_history]] = True
    at = np.flatnonzero(is_kept & (rows >= 0))
    return joined.history[["series", "ds"]].take(rows[at]).assign(y=outcomes[at], step=slots.steps[at])
