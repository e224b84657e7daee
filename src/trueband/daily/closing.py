"""Banding the open rows from the state's checkpoints, and closing those that are old enough."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trueband.api.banding import Banded, Contents, band, follows_horizons, last_outcomes
from trueband.api.request import Request
from trueband.daily.merging import Merged
from trueband.daily.state import Checkpoints, Marks, State, is_sum
from trueband.data.roles import Model
from trueband.engine.loop import NEVER
from trueband.engine.run import Resumption, run
from trueband.forecasters.theta import ThetaForecasts
from trueband.table.forecasts import KEYS_A_SERIES, MAX_AHEAD, Forecasts, Integers, run_starts, sort_key

# Rows stay open for this many steps after their outcomes and for this many cutoffs, but not for `MOST_OPEN`.
GRACE = 100
MOST_OPEN = MAX_AHEAD + GRACE
# A state with a latest checkpoint closes rows only once in this many steps, since that must read them all.
CLOSE_EVERY = 16


class _Walked(NamedTuple):
    banded: list[Banded]
    checkpoints: list[Checkpoints]  # One for each of the stops.
    needed: Integers  # By code, the first cutoff among the rows that the first of those still need.


class Job(NamedTuple):
    """What is to be done with each table."""

    request: Request
    contents: Contents

    def band(self, table: Forecasts, rows: pd.DataFrame, resumptions: list[Resumption]) -> list[Banded]:
        """If the rows bring no forecasts, Theta makes them."""
        contents = self.contents
        values = {column: rows[f"value {place}"].to_numpy() for place, column in enumerate(contents.columns)}
        if not contents.models:
            blank, own = replace(table, forecast=np.zeros(len(rows))), next(iter(resumptions), None)
            values["forecast"] = run(ThetaForecasts(), blank, own, "own theta")[0]
            contents = contents._replace(models=[Model("forecast", "forecast", {})])
        return band(self.request, table, contents, values, resumptions)

    def walk(
        self, table: Forecasts, rows: pd.DataFrame, before: Checkpoints, stops: list[Integers]
    ) -> _Walked:
        """Go on from these checkpoints, and leave new ones at each of the stops."""
        own, *sums = (Resumption(before, stops) for _ in range(1 + len(self.contents.aggregates)))
        banded = self.band(table, rows, [own, *sums])
        for aggregate, resumption in zip(self.contents.aggregates, sums, strict=True):
            own.needed = np.minimum(own.needed, resumption.needed[aggregate.codes])
            own.after = [first | second for first, second in zip(own.after, resumption.after, strict=True)]
        filled = [{name: each for name, each in after.items() if len(each.progress)} for after in own.after]
        return _Walked(banded, filled, own.needed)

    def previewed(self, table: Forecasts, closed: Marks) -> Forecasts:
        """With our own forecasts of the steps to come all made from the last outcome, if the method can.

        The state must not see these. Once its outcome comes, each of those steps is forecast `ahead` before.
        """
        if self.contents.models or table.ahead == 1 or not follows_horizons(self.request):
            return table
        lasts, cutoffs = last_outcomes(table), table.cutoffs()
        last = lasts.max() if self.contents.aggregates else lasts[table.series]  # A sum has one cutoff.
        is_to_come = (table.times() > last) & (cutoffs >= closed.until[table.codes][table.series])
        return replace(table, cutoff=np.where(is_to_come, np.maximum(cutoffs, last), cutoffs))


def band_once(job: Job, merged: Merged, count: int) -> list[Banded]:
    """The bands of a run with no state. There are `count` series in all."""
    return job.band(job.previewed(merged.table, Marks.of({}, count)), merged.rows, [])


def is_plain_day(merged: Merged, state: State) -> bool:
    """Whether the run needs none of the state's older rows."""
    return _follows_latest(merged, state) and not _is_time_to_close(merged, state)


def _follows_latest(merged: Merged, state: State) -> bool:
    latest = Marks.of(state.latest, len(state.names))
    return bool(state.latest) and not merged.restarts.any() and merged.changed_from >= int(np.max(latest))


def _is_time_to_close(merged: Merged, state: State) -> bool:
    before, now = (
        Marks.of(state.latest, len(state.names)).until.max(),
        merged.table.cutoffs().max(initial=-NEVER) + 1,
    )
    return not state.latest or bool(merged.restarts.any()) or now // CLOSE_EVERY > before // CLOSE_EVERY


def band_and_close(job: Job, merged: Merged, state: State) -> tuple[list[Banded], State]:
    """The bands of the open rows, and the state for the next run."""
    table, rows, count = merged.table, merged.rows, len(state.names)
    closes, follows = _is_time_to_close(merged, state), _follows_latest(merged, state)
    units = _units(job, table)
    closed, open_from = _restarted(state, merged, units if _is_pooled(job, table) else None)
    before, stops = Marks.of(closed, count), np.full(count, -NEVER)
    if closes:
        stops[table.codes] = _stops(table, units, open_from[table.codes])[units]
        stops[:] = stops.max() if job.contents.aggregates else stops
    is_long = bool(state.latest) or len(rows) > GRACE * table.count
    keeps_latest = is_long and table.cutoff is not None and follows_horizons(job.request)
    last = [np.full(count, table.cutoffs().max(initial=0) + 1)] * keeps_latest

    if follows:
        shown = job.walk(table, rows, state.latest, last)
        early = table.cutoffs() < stops[rows["series"]]
        closing = job.walk(table.where(early), rows[early], closed, [stops]) if closes else shown
    elif (preview := job.previewed(table, before)) is not table:
        shown = job.walk(preview, rows, dict(closed), [np.full(count, -NEVER)])
        closing = job.walk(table, rows, closed, [stops])
    else:
        shown = closing = job.walk(table, rows, closed if closes else dict(closed), [stops, *last])

    state = replace(state, rows=rows, history=merged.history, closed=closed)
    state = _closed(state, merged, closing, before, stops) if closes else state
    state = _with_latest(state, merged, shown.checkpoints[-1], job.contents.cumulative) if last else state
    return shown.banded, replace(state, grid=merged.grid if state.closed or state.latest else None)


def _is_pooled(job: Job, table: Forecasts) -> bool:
    rule = job.request.rule(job.request.alphas, job.request.joint)
    return table.pools is not None and job.request.joint and rule.longest_round > 0


def _units(job: Job, table: Forecasts) -> Integers:
    """A number for each series. Those that learn from each other, or are summed, close together."""
    if job.contents.aggregates:
        return np.zeros(table.count, np.int64)
    return pd.factorize(table.pools)[0] if _is_pooled(job, table) else np.arange(table.count)


def _restarted(state: State, merged: Merged, pooled: Integers | None) -> tuple[Checkpoints, Integers]:
    """The checkpoints without whatever starts afresh, and by code the cutoff from which rows must stay open.

    A pool starts afresh with most of its series. Otherwise those series are calibrated alone until they have
    caught up with it, and their rows stay open so that the same file gives the same bands again.
    """
    table, restarts, open_from, pools = merged.table, merged.restarts, merged.open_from, np.empty(0, np.int64)
    if pooled is not None and table.pools is not None:
        is_saved = Marks.of(state.closed, len(restarts)).until[table.codes] > -NEVER
        afresh = (2 * np.bincount(pooled, restarts[table.codes]) >= np.bincount(pooled, is_saved))[pooled]
        pools, open_from = table.pools[afresh], open_from.copy()
        rows = merged.shown["row"].to_numpy()
        rows = rows[rows >= 0]
        rows = rows[~afresh[table.series[rows]]]
        np.minimum.at(open_from, table.codes[table.series[rows]], table.cutoffs()[rows])
    closed: Checkpoints = {}
    for name in list(state.closed):
        checkpoint = state.closed.pop(name)  # The old one is given up, since a panel's may take gigabytes.
        if not restarts.any():
            closed[name] = checkpoint
        elif not is_sum(name):
            keys = checkpoint.progress["key"]
            closed[name] = checkpoint.without(keys[restarts[keys // KEYS_A_SERIES]], pools)
    return closed, open_from


def _stops(table: Forecasts, units: Integers, open_from: Integers) -> Integers:
    """For each unit of series, the cutoff before which its rows are to be closed."""
    last_outcome, last_cutoff = np.full((2, units.max() + 1), -NEVER)
    np.maximum.at(last_outcome, units, last_outcomes(table))
    cutoffs = table.cutoffs()
    starts = run_starts(table.series, cutoffs)
    windows = pd.DataFrame({"unit": units[table.series[starts]], "cutoff": cutoffs[starts]})
    np.maximum.at(last_cutoff, *windows.to_numpy().T)
    stops = last_outcome - GRACE - int((table.times() - cutoffs).max(initial=1)) + 1
    if table.cutoff is not None:
        recent = windows.drop_duplicates().sort_values("cutoff").groupby("unit").tail(GRACE)
        np.minimum.at(stops, *recent.to_numpy().T)
    stops = np.maximum(stops, last_cutoff - MOST_OPEN + 1)
    np.minimum.at(stops, units, open_from)
    return stops


def _closed(state: State, merged: Merged, closing: _Walked, before: Marks, stops: Integers) -> State:
    """With the new checkpoints, and only the rows and outcomes that those still need."""
    table, rows, history, count = merged.table, merged.rows, merged.history, len(stops)
    after = Marks.of(closing.checkpoints[0], count)
    needed = np.minimum.reduce([closing.needed, stops, after.until])
    kept = rows[(table.cutoffs() >= needed[rows["series"]]) & rows["ds"].notna().to_numpy()]
    if history is not None:  # A blank stays for as long as it may make a sum missing.
        codes, steps = history["series"], history["step"]
        history = history[(steps >= after.known[codes]) & ((steps >= stops[codes]) | history["y"].isna())]

    def newly_closed(codes: Integers, steps: Integers, mark: int, values: np.ndarray) -> Integers:
        is_closed = (before[mark][codes] <= steps) & (steps < after[mark][codes])
        return np.bincount(codes[is_closed & ~np.isnan(values)], minlength=count)

    edges, times, y = table.outcomes or (table.edges, table.times(), table.y)
    columns = [newly_closed(table.codes.repeat(np.diff(edges)), times, 1, y)]
    for name in rows.filter(like="value "):
        columns.append(newly_closed(rows["series"].to_numpy(), table.cutoffs(), 0, rows[name].to_numpy()))
    counts, had = np.transpose(columns), state.closed_counts.reshape(-1, len(columns))
    counts[: len(had)] += had * ~merged.restarts[: len(had), None]
    return replace(state, rows=kept, history=history, closed=closing.checkpoints[0], closed_counts=counts)


def _with_latest(state: State, merged: Merged, latest: Checkpoints, cumulative: bool) -> State:
    """With the rows that these checkpoints have finished with set aside, in order of time."""
    rows, table = state.rows, merged.table
    assert rows is not None
    last_cutoffs = np.full(len(state.names), -NEVER)
    np.maximum.at(last_cutoffs, merged.rows["series"].to_numpy(), table.cutoffs())
    # A running total needs the earlier rows of its window.
    longest = max(int(each.horizons.max(initial=0)) for each in latest.values()) if cumulative else 0
    is_older = (table.cutoffs() + longest if cumulative else table.times())[rows.index] <= last_cutoffs[
        rows["series"]
    ]
    older = _in_order_of_time(rows[is_older])
    if state.older is not None and len(older):
        follows = older["step"].iloc[0] > state.older["step"].iloc[-1]
        older = pd.concat([state.older, older], ignore_index=True)
        older = older if follows else _in_order_of_time(older)
    older = older if len(older) else state.older
    return replace(state, rows=rows[~is_older], older=older, latest=latest)


def _in_order_of_time(rows: pd.DataFrame) -> pd.DataFrame:
    steps = rows["step"].to_numpy()
    key = sort_key(steps - steps.min(initial=NEVER), rows["series"].to_numpy())
    return rows.take(np.argsort(key, kind="stable"))
