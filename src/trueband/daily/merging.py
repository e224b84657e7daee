"""The state's rows and a file's as one table: which values count, and which can no longer change."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from trueband.daily.joining import Joined
from trueband.daily.reading import RETRACTED, grid_times
from trueband.daily.state import State
from trueband.data.time.grid import Grid
from trueband.data.time.placement import label
from trueband.engine.checkpoint import Checkpoint
from trueband.engine.loop import NEVER
from trueband.support.messages import option
from trueband.table.forecasts import KEYS_A_SERIES, Forecasts, Integers, owners, run_starts, stretches
from trueband.table.layout import Layout, Points, Spacing, freq_of, lay_out

Values = dict[str, np.ndarray]


@dataclass(frozen=True)
class Merged:
    """`rows` has a row for each of the table's, with the columns that the state keeps."""

    grid: Grid
    table: Forecasts
    rows: pd.DataFrame
    history: pd.DataFrame | None  # The outcomes that the history gives, with their `step`.
    shown: Integers  # The rows to write,
    lines: Integers  # and their rows in the file's table, or -1.
    restarts: np.ndarray  # By code, the series whose whole past is given again, and so starts afresh.
    whole: np.ndarray  # By code, the series of which the file holds all that is known.
    changed_from: int  # The last run's final checkpoint is of no use if it has passed this step.
    left_out: int
    late: int


def lay_out_joined(joined: Joined, spacing: Spacing, state: State | None) -> list[Layout]:
    """On the grid of the earlier runs, if that is settled."""
    rows, history, origin, freq = joined.rows, joined.history, joined.origin, spacing.freq
    settled = state.grid if state else None
    if freq == "rows" and ("cutoff" in rows or history is not None):
        raise origin.error(f"cutoffs and a history need a time step, not {option('freq', 'rows')}.")
    times, series = grid_times(rows, freq), rows["series"].to_numpy()
    spacing = spacing._replace(freq=1 if freq == "rows" else freq, one_grid=state is not None)
    if settled and joined.held:
        firsts = run_starts(series[: joined.held])
        known = firsts, rows["step"].to_numpy()[firsts].astype(np.int64)
        spacing = spacing._replace(freq=spacing.freq or freq_of(settled, times[0]), known_steps=known)
    cutoffs = pd.Index(rows["cutoff"]) if "cutoff" in rows else None
    points = Points(series, times, cutoffs, rows["fold"].to_numpy() if "fold" in rows else None)
    past = None if history is None else Points(history["series"].to_numpy(), pd.Index(history["ds"]))
    layouts = lay_out(points, past, spacing, origin)
    if state and settled:
        _check_settled(layouts[0], joined, state, times, stated=bool(freq))
    return layouts


def _check_settled(layout: Layout, joined: Joined, state: State, times: pd.Index, stated: bool) -> None:
    """A mistyped time would stay in the state for good. With the grid settled, nothing else catches it."""
    origin, settled = joined.origin, state.grid
    assert settled is not None and layout.snapped is not None
    if (layout.grid.clock, layout.grid.step) != (settled.clock, settled.step):
        raise origin.error("its time step is not that of the earlier runs. Start another state file.")
    if stated:
        return
    if len(moved := layout.rows[layout.snapped != times[layout.rows]]):
        raise origin.error(
            f"the time {label(times[moved.max()])} ({origin.at(moved.max())}) is off the step of the earlier "
            f"runs. Correct it, or set {option('freq')} to move it onto that step."
        )
    if layout.table.cutoff is None:
        sources = layout.sources()
        present = np.flatnonzero(sources >= 0)
        gaps = np.diff(present, prepend=-1) - 1
        room = len(present) + state.closed_counts[:, 0].sum() + layout.table.ahead * layout.table.count
        if gaps.sum() > room:
            row = sources[present[gaps.argmax()]]
            raise origin.error(
                f"the gap before {label(times[row])} ({origin.at(row)}) is longer than all the history. "
                f"Correct the time, or set {option('freq')} to count the absent steps as missing."
            )


def marks(checkpoints: dict[str, Checkpoint], count: int) -> Integers:
    """By each series' code: the cutoff before which its rows are closed, and the time for outcomes."""
    found = np.full((2, count), -NEVER)
    for name, checkpoint in checkpoints.items():
        progress = checkpoint.progress[: 0 if is_sum(name) else None]
        for own, mark in zip(found, ("until", "known"), strict=True):
            np.maximum.at(own, progress["key"] // KEYS_A_SERIES, progress[mark])
    return found


def is_sum(checkpoint_name: str) -> bool:
    return not checkpoint_name.startswith("own")


def merge(
    layout: Layout, joined: Joined, columns: dict[str, str], state: State, freq: str | None, summed: bool
) -> Merged:
    """New values replace held ones. A blank erases nothing, and a closed value stays as it is."""
    table, count = layout.table, len(joined.names)
    assert table.keys is not None
    codes, times, cutoffs = (table.keys // KEYS_A_SERIES)[table.series], table.times(), table.cutoffs()
    edges, slot_times, _ = table.outcomes or (table.edges, times, None)
    slot_codes = (table.keys // KEYS_A_SERIES)[owners(edges)]
    old, new = _old_and_new(layout, joined, columns)
    past = (
        (None, None)
        if joined.history is None
        else _split(joined.history["y"].to_numpy(), joined.held_history)
    )
    old_y, new_y = layout.outcomes(old["y"], past[0]), _new_outcomes(layout, new["y"], past[1])
    forecasts = list(columns)[1:]

    until, known = marks(state.closed, count)
    was_open = slot_times >= known[slot_codes]
    again = [slot_codes[~np.isnan(new_y) & ~was_open]]
    again += [codes[~np.isnan(new[name]) & (cutoffs < until[codes])] for name in forecasts]
    restarts = _restarts(again, state.closed_counts, count)
    if summed:  # A sum needs all of its parts again, and is closed wherever one of them is.
        restarts &= restarts[until > -NEVER].all()
        until, known = (np.where(mark > -NEVER, mark.max(), mark) for mark in (until, known))
    until[restarts] = known[restarts] = -NEVER
    is_open, slot_is_open = cutoffs >= until[codes], slot_times >= known[slot_codes]

    values = {name: _replaced(old[name], new[name], is_open) for name in forecasts}
    outcomes = _replaced(old_y, new_y, slot_is_open)
    new["y"] = np.where(np.isfinite(new["y"]), new["y"], new_y[layout.slots])
    table = layout.judged_by(_replaced(old["y"], new["y"], slot_is_open[layout.slots]), outcomes)

    source, places = layout.sources(), np.arange(len(times))[layout.places]
    is_held, is_given = np.zeros(len(times), bool), source >= joined.held
    is_held[places[layout.rows < joined.held]] = True
    usable = is_held | is_open
    if not forecasts:  # Our own forecasts go just so far past the last outcome.
        reach = np.where(np.isnan(table.y), np.where(source >= 0, times, -NEVER), times + table.ahead)
        usable &= times <= _latest(codes, reach, count)[codes]
    from_file = np.flatnonzero(layout.rows >= joined.held)
    from_file = from_file[np.argsort(layout.rows[from_file], kind="stable")]
    may_show = usable & slot_is_open[layout.slots]
    taken = from_file[may_show[places[from_file]]]
    shown, lines = places[taken], joined.rows["line"].to_numpy()[layout.rows[taken]].astype(np.int64)
    if table.cutoff is None:
        is_empty = ~is_given & np.isnan([table.y, *values.values()]).all(axis=0)
        shown, lines = _with_absent_steps(
            table, shown, lines, is_empty, may_show, own_forecasts=not forecasts
        )

    history = joined.history
    if history is not None:
        slots, lasts = np.unique(layout.history_slots[::-1], return_index=True)
        history = history[["series", "ds"]].take(layout.history[::-1][lasts])
        history = history.assign(y=outcomes[slots], step=slot_times[slots])
    rows = _keys(layout, joined, source, freq == "rows").assign(step=times, y=table.y, **values)
    lacking = np.logical_or.reduce([np.isnan(new[name]) & ~np.isnan(old[name]) for name in columns])
    lacking &= times <= _latest(codes[is_given], times[is_given], count)[codes]
    revised = _differs(outcomes, old_y)
    could_use = slot_times <= _latest(codes[is_held], cutoffs[is_held], count)[slot_codes]
    changed = np.logical_or.reduce([~is_held, *(_differs(values[name], old[name]) for name in forecasts)])
    starts = [
        slot_times[revised],
        cutoffs[changed & usable],
        times[shown],
        times[_differs(table.y, old["y"])],
    ]
    if not usable.all():
        table, rows, shown = (
            table.where(usable),
            rows[usable].reset_index(drop=True),
            np.cumsum(usable)[shown] - 1,
        )
    return Merged(
        layout.grid,
        table,
        rows,
        history,
        shown,
        lines,
        restarts,
        whole=(until == -NEVER) & (np.bincount(codes[lacking], minlength=count) == 0),
        changed_from=min(int(each.min(initial=NEVER)) for each in starts),
        left_out=len(from_file) - len(taken),
        late=int(np.count_nonzero(revised & ~np.isnan(outcomes) & could_use & was_open)),
    )


def _old_and_new(layout: Layout, joined: Joined, columns: dict[str, str]) -> tuple[Values, Values]:
    """For each of the table's rows, the values that the state holds and those that the file gives."""
    old, new = {}, {}
    for name, column in columns.items():
        values = joined.rows[name].to_numpy()
        layout.refuse_conflicts({column: values}, joined.origin, joined.held)
        old[name], new[name] = map(layout.spread, _split(values, joined.held))
    return old, new


def _restarts(again: list[Integers], closed_counts: Integers, count: int) -> np.ndarray:
    """A series starts afresh if the file gives as many closed values as the state has had, in every column.

    For each column, `again` has the series of each closed value that is given.
    """
    restarts = np.zeros(count, bool)
    if len(closed_counts):
        given = np.transpose([np.bincount(codes, minlength=count) for codes in again])[: len(closed_counts)]
        restarts[: len(given)] = (given >= closed_counts).all(axis=1) & given.any(axis=1)
    return restarts


def _latest(codes: Integers, steps: Integers, count: int) -> Integers:
    latest = np.full(count, -NEVER)
    np.maximum.at(latest, codes, steps)
    return latest


def _with_absent_steps(
    table: Forecasts,
    given: Integers,
    lines: Integers,
    is_empty: np.ndarray,
    may_show: np.ndarray,
    own_forecasts: bool,
) -> tuple[Integers, Integers]:
    """Each series' steps from just after its earlier rows to its last given one, or to our last forecast."""
    line_of, given = np.full(len(table.y), -1), given.copy()
    line_of[given] = lines
    given.sort()
    starts = run_starts(table.series[given])
    firsts, lasts = given[starts], given[np.append(starts[1:], len(given))[: len(starts)] - 1]
    others = np.append(-1, np.flatnonzero(~is_empty | ~may_show))
    firsts = np.maximum(others[np.searchsorted(others, firsts) - 1] + 1, table.edges[table.series[firsts]])
    if own_forecasts and len(given):
        lasts = np.maximum(
            lasts, np.maximum.reduceat(np.where(np.isnan(table.y[given]), 0, given + table.ahead), starts)
        )
    rows = stretches(firsts, lasts - firsts + 1)
    return rows, line_of[rows]


def _split(values: np.ndarray, held: int) -> tuple[np.ndarray, np.ndarray]:
    """The held values and the new ones, each with NaN in place of the others."""
    is_new = np.arange(len(values)) >= held
    return np.where(is_new, np.nan, values), np.where(is_new, values, np.nan)


def _new_outcomes(layout: Layout, y: np.ndarray, history: np.ndarray | None) -> np.ndarray:
    """An outcome is retracted only if no other row gives it a value."""
    if not layout.table.outcomes:
        return y
    past = None if history is None else np.where(history == RETRACTED, np.nan, history)
    values = layout.outcomes(np.where(y == RETRACTED, np.nan, y), past)
    return np.where(np.isnan(values), layout.outcomes(y, history), values)


def _replaced(old: np.ndarray, new: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    values = np.where(is_open & ~np.isnan(new), new, old)
    values[values == RETRACTED] = np.nan
    return values


def _differs(values: np.ndarray, old: np.ndarray) -> np.ndarray:
    return (values != old) & ~(np.isnan(values) & np.isnan(old))


def _keys(layout: Layout, joined: Joined, source: Integers, ranked: bool) -> pd.DataFrame:
    """The series, time and cutoff of each of the table's rows. A step with no row counts on from one."""
    table, grid, steps = layout.table, layout.grid, np.arange(len(source))
    nearest = np.maximum.accumulate(np.where(source >= 0, steps, 0))
    keys = joined.rows[joined.rows.columns.intersection(["series", "ds", "cutoff"])].take(source[nearest])
    keys = keys.reset_index(drop=True)
    if layout.snapped is not None and not ranked:
        last = np.zeros(len(source), np.int64)
        last[layout.places] = np.arange(len(layout.rows))
        keys["ds"] = layout.snapped[last[nearest]]
    if (absent := source < 0).any():
        times = keys["ds"].array.copy()
        if not ranked:
            times[absent] = grid.shift(pd.Index(times[absent]), (steps - nearest)[absent])
        keys["ds"] = keys["ds"].convert_dtypes().mask(absent) if ranked else times
    if "fold" in joined.rows:
        keys["cutoff"] = grid.shift(pd.Index(keys["ds"]), table.cutoffs() - table.times())
    return keys
