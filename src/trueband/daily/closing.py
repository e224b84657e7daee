"""Carrying a state forward: computing the bands of its open rows, and closing those that are old enough.

`state` explains open and closed rows, and the checkpoints `closed` and `latest`.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from trueband.api.banding import TableBands, follows_horizons, last_outcomes
from trueband.daily.banding import BandingJob, WalkResult
from trueband.daily.merging import Merged
from trueband.daily.state import Checkpoints, Marks, State, is_sum
from trueband.engine.loop import NEVER
from trueband.table.forecasts import KEYS_A_SERIES, MAX_AHEAD, Forecasts, Integers, sort_key

# A row stays open for GRACE steps after its outcome, and while it is among the last GRACE cutoffs. Whatever
# those say, it closes once its cutoff is MOST_OPEN steps older than the last.
GRACE = 100
MOST_OPEN = MAX_AHEAD + GRACE
# A state that has a `latest` checkpoint closes rows only once in this many steps, since closing costs as much
# as several ordinary runs.
CLOSE_EVERY = 16

Merge = Callable[[State], Merged]  # A function that merges this run's files with the rows that a state holds.


def carry_on(job: BandingJob, state: State, merge: Merge) -> tuple[Merged, list[TableBands], State]:
    """The run's table, its bands, and the state for the next run."""
    merged, latest = merge(replace(state, older=None)), Marks.of(state.latest, len(state.names))
    if state.latest and merged.changed_from >= np.max(latest) and not merged.restarts.any():
        return merged, *_from_latest(job, merged, state, merge)
    merged = merged if state.older is None else merge(state)
    return merged, *_from_closed(job, merged, replace(state, older=None))


def _from_latest(
    job: BandingJob, merged: Merged, state: State, merge: Merge
) -> tuple[list[TableBands], State]:
    """The quick path, for a run that changes nothing before the `latest` checkpoint, and so resumes there."""
    closes = _is_time_to_close(merged, state)
    today = job.walk(merged.table, merged.rows, state.latest, [_after_all(merged.table, state)])
    state = replace(state, rows=merged.rows, history=merged.history)
    if closes:
        stops = _stops(job, merged.table, merged.open_from, state)
        rows, older = (_between(each, -NEVER, stops, state) for each in (state.rows, state.older))
        head, before = merge(replace(state, rows=rows, older=older)), Marks.of(state.closed, len(stops))
        early = head.table.cutoffs() < stops[head.rows["series"]]
        closing = job.walk(head.table.where(early), head.rows[early], state.closed, [stops])
        state = _closed(state, head, closing, before, stops)
    return today.banded, _with_latest(job, state, today.checkpoints[0])


def _from_closed(job: BandingJob, merged: Merged, state: State) -> tuple[list[TableBands], State]:
    """The general path, which resumes from the `closed` checkpoint and works through all open rows again."""
    table, rows, closes = merged.table, merged.rows, _is_time_to_close(merged, state)
    is_long = bool(state.latest) or len(rows) > GRACE * table.count
    keeps_latest = is_long and table.cutoff is not None and follows_horizons(job.request)
    state.latest.clear()  # Free each checkpoint early, as a panel's may take gigabytes.
    state = replace(state, rows=rows, history=merged.history, grid=merged.grid)
    open_from, nowhere = _restart(job, merged, state.closed), np.full(len(state.names), -NEVER)
    before = Marks.of(state.closed, len(state.names))
    stops = _stops(job, table, open_from, state) if closes else nowhere

    preview = job.previewed(table, before)
    previewed = None if preview is table else job.walk(preview, rows, dict(state.closed), [nowhere])
    all_stops = [stops, _after_all(table, state)] if keeps_latest else [stops]
    walked = job.walk(table, rows, state.closed if closes else dict(state.closed), all_stops)
    state = _closed(state, merged, walked, before, stops) if closes else state
    state = _with_latest(job, state, walked.checkpoints[1]) if keeps_latest else state
    return (previewed or walked).banded, state if state.closed or state.latest else replace(state, grid=None)


def _after_all(table: Forecasts, state: State) -> Integers:
    """A stop for each series that lies after every cutoff in the table."""
    return np.full(len(state.names), table.cutoffs().max(initial=-NEVER) + 1)


def _is_time_to_close(merged: Merged, state: State) -> bool:
    before, now = Marks.of(state.latest, len(state.names)).until.max(), _after_all(merged.table, state)[0]
    return not state.latest or bool(merged.restarts.any()) or now // CLOSE_EVERY > before // CLOSE_EVERY


def _restart(job: BandingJob, merged: Merged, closed: Checkpoints) -> Integers:
    """Drop the series that start afresh from `closed`. Returns each series' first cutoff to keep open.

    A pool starts afresh too if at least half of its saved series do. Otherwise the restarted series are
    calibrated alone until they have caught up with the pool. The pool's rows in this file then stay open, so
    that running the same file again gives the same bands.
    """
    table, restarts, open_from = merged.table, merged.restarts, merged.open_from.copy()
    fresh_pools = np.empty(0, np.int64)
    if (pools := job.pools(table)) is not None:
        numbers, is_saved = (
            pd.factorize(pools)[0],
            Marks.of(closed, len(restarts)).until[table.codes] > -NEVER,
        )
        afresh = (2 * np.bincount(numbers, restarts[table.codes]) >= np.bincount(numbers, is_saved))[numbers]
        fresh_pools, shown = pools[afresh], merged.shown["row"].to_numpy()
        rows = shown[(shown >= 0) & ~afresh[table.series[shown]]]
        np.minimum.at(open_from, table.codes[table.series[rows]], table.cutoffs()[rows])
    for name in list(closed) if restarts.any() else ():
        checkpoint = closed.pop(name)
        if not is_sum(name):
            keys = checkpoint.progress["key"]
            closed[name] = checkpoint.without(keys[restarts[keys // KEYS_A_SERIES]], fresh_pools)
    return open_from


def _stops(job: BandingJob, table: Forecasts, open_from: Integers, state: State) -> Integers:
    """For each series' code, the cutoff before which its rows are to be closed.

    Series that learn from each other, or are summed, must close together. Such a group is called a unit.
    """
    units = np.arange(len(state.names))
    if job.contents.aggregates:
        units[:] = 0
    elif (pools := job.pools(table)) is not None:
        units[table.codes] = len(units) + pd.factorize(pools)[0]
    last_outcome, last_cutoff = np.full((2, units.max() + 1), -NEVER)
    np.maximum.at(last_outcome, units[table.codes], last_outcomes(table))
    windows, longest = _windows(state, units)
    np.maximum.at(last_cutoff, *windows.to_numpy().T)

    stops = last_outcome - GRACE - longest + 1
    if table.cutoff is not None:
        np.minimum.at(stops, *windows.sort_values("cutoff").groupby("unit").tail(GRACE).to_numpy().T)
    stops = np.maximum(stops, last_cutoff - MOST_OPEN + 1)
    np.minimum.at(stops, units, open_from)
    return stops[units]


def _windows(state: State, units: Integers) -> tuple[pd.DataFrame, int]:
    """Each unit's distinct cutoffs among the state's rows, and the longest horizon."""
    windows, longest = [], 1
    for rows in (each for each in (state.older, state.rows) if each is not None):
        if "cutoff" not in rows:  # Only each series' last is then needed.
            rows = rows.drop_duplicates("series", keep="last")
        own, cutoffs = units[rows["series"]], state.cutoff_steps(rows)
        firsts = ~pd.Index(sort_key(own, cutoffs), copy=False).duplicated()
        windows.append(pd.DataFrame({"unit": own[firsts], "cutoff": cutoffs[firsts]}))
        longest = int((rows["step"].to_numpy() - cutoffs).max(initial=longest))
    return pd.concat(windows).drop_duplicates(), longest


def _between(
    rows: pd.DataFrame | None, first: Integers | int, stop: Integers | int, state: State
) -> pd.DataFrame | None:
    """The rows whose cutoffs are from `first` up to `stop`, which may be given for each series' code."""
    if rows is None:
        return None
    cutoffs = state.cutoff_steps(rows)
    first, stop = (np.take(each, rows["series"]) if np.ndim(each) else each for each in (first, stop))
    return rows[(first <= cutoffs) & (cutoffs < stop) & rows["ds"].notna().to_numpy()].reset_index(drop=True)


def _closed(state: State, merged: Merged, closing: WalkResult, before: Marks, stops: Integers) -> State:
    """The state with its new `closed` checkpoints, and only the rows and outcomes that those still need."""
    table, history, count = merged.table, state.history, len(stops)
    after = Marks.of(closing.checkpoints[0], count)
    needed = np.minimum.reduce([closing.needed, stops, after.until])
    rows, older = (_between(each, needed, NEVER, state) for each in (state.rows, state.older))
    if history is not None:  # Keep a blank for as long as it could make a sum missing.
        codes, steps = history["series"], history["step"]
        history = history[(steps >= after.known[codes]) & ((steps >= stops[codes]) | history["y"].isna())]

    def newly_closed(codes: Integers, steps: Integers, marks: list[Integers], values: np.ndarray) -> Integers:
        is_closed = (marks[0][codes] <= steps) & (steps < marks[1][codes])
        return np.bincount(codes[is_closed & ~np.isnan(values)], minlength=count)

    edges, times, y = table.outcomes or (table.edges, table.times(), table.y)
    columns = [newly_closed(table.codes.repeat(np.diff(edges)), times, [before.known, after.known], y)]
    for values in merged.rows.filter(like="value ").to_numpy().T:
        columns.append(
            newly_closed(table.codes[table.series], table.cutoffs(), [before.until, after.until], values)
        )
    counts, had = np.transpose(columns), state.closed_counts.reshape(-1, len(columns))
    counts[: len(had)] += had * ~merged.restarts[: len(had), None]
    return replace(
        state, rows=rows, older=older, history=history, closed=closing.checkpoints[0], closed_counts=counts
    )


def _with_latest(job: BandingJob, state: State, latest: Checkpoints) -> State:
    """The state with these as its `latest` checkpoints. Rows that they are done with move to `older`."""
    rows, older = state.rows, state.older
    assert rows is not None
    cutoffs, last_cutoffs = state.cutoff_steps(rows), np.full(len(state.names), -NEVER)
    np.maximum.at(last_cutoffs, rows["series"].to_numpy(), cutoffs)
    ends = rows["step"].to_numpy()
    if job.contents.cumulative:  # A running total needs the earlier rows of its window.
        ends = cutoffs + max(each.horizons.max(initial=0) for each in latest.values())
    if (is_done := ends <= last_cutoffs[rows["series"]]).any():
        done = _in_order_of_time(rows[is_done])
        is_sorted = older is None or done["step"].iloc[0] > older["step"].max()
        older = pd.concat([older, done], ignore_index=True)
        older = older if is_sorted else _in_order_of_time(older)
    return replace(state, rows=rows[~is_done], older=older, latest=latest)


def _in_order_of_time(rows: pd.DataFrame) -> pd.DataFrame:
    steps = rows["step"].to_numpy()
    key = sort_key(steps - steps.min(initial=NEVER), rows["series"].to_numpy())
    return rows.take(np.argsort(key, kind="stable"))
