"""Banding the open rows from the state's checkpoints, and closing those that are old enough."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trueband.api.banding import Banded, Contents, band
from trueband.api.request import Request
from trueband.daily.merging import Merged, is_sum, marks
from trueband.daily.state import State
from trueband.engine.checkpoint import Checkpoint
from trueband.engine.loop import NEVER
from trueband.engine.run import Resumption, run
from trueband.forecasters.theta import ThetaForecasts
from trueband.table.forecasts import KEYS_A_SERIES, MAX_AHEAD, Forecasts, Integers, owners, run_starts
from trueband.table.roles import Model

# Rows stay open for this many steps after their outcomes and for this many cutoffs, but not for `MOST_OPEN`.
GRACE = 100
MOST_OPEN = MAX_AHEAD + GRACE


def band_rows(
    request: Request,
    table: Forecasts,
    contents: Contents,
    rows: pd.DataFrame,
    groups: Sequence[Integers],
    resumption: Resumption | None = None,
) -> list[Banded]:
    """If the rows bring no forecasts, Theta makes them."""
    numbers = (rows[name].to_numpy() for name in rows if name.startswith("value "))
    values = dict(zip(contents.columns, numbers, strict=True))
    if not contents.models:
        values["forecast"] = run(
            ThetaForecasts(), replace(table, forecast=np.zeros(len(rows))), resumption, "own theta"
        )[0]
        contents = contents._replace(models=[Model("forecast", "forecast", {})])
    return list(band(request, table, contents, values, groups, resumption))


def band_and_close(
    request: Request, merged: Merged, contents: Contents, groups: Sequence[Integers], state: State, count: int
) -> tuple[list[Banded], State]:
    """The bands of the open rows, and the state for the next run. There are `count` series in all."""
    table, rows = merged.table, merged.rows
    assert table.keys is not None
    codes = table.keys // KEYS_A_SERIES
    # Series that learn from each other, or are summed, close together.
    rule = request.rule(request.alphas, request.joint)
    is_pooled = table.pools is not None and request.joint and rule.longest_round > 0
    units = codes * (not groups) if groups or not is_pooled else pd.factorize(table.pools)[0]
    closed, whole = _restarted(state, merged, codes, units, is_pooled)
    before = marks(closed, count)
    stops = np.full(count, -NEVER)
    stops[codes] = _stops(merged, units, whole)[units]
    stops[:] = stops.max() if groups else stops

    cutoffs = table.cutoffs()
    keeps_latest = table.cutoff is not None and not rule.by_horizon and len(rows) > 4 * GRACE * table.count
    last = [np.full(count, cutoffs.max(initial=0) + 1)] * keeps_latest
    if (
        last
        and state.latest
        and not merged.restarts.any()
        and merged.changed_from >= marks(state.latest, count).max()
    ):
        early, resumption = cutoffs < stops[codes][table.series], Resumption(closed, [stops])
        band_rows(request, table.where(early), contents, rows[early], groups, resumption)
        onward = Resumption(state.latest, last)
        banded, latest = band_rows(request, table, contents, rows, groups, onward), onward.after[0]
    else:
        resumption = Resumption(closed, [stops, *last])
        banded, latest = band_rows(request, table, contents, rows, groups, resumption), resumption.after[-1]

    closed = {
        name: checkpoint for name, checkpoint in resumption.after[0].items() if len(checkpoint.progress)
    }
    after = marks(closed, count)
    needed = np.minimum(np.minimum(resumption.needed, stops), after[0])
    needed[:] = needed.min() if groups else needed
    kept = rows[(cutoffs >= needed[rows["series"]]) & rows["ds"].notna().to_numpy()]
    history = merged.history
    if history is not None:
        history = history[(history["step"] >= after[1][history["series"]]) & history["y"].notna()].drop(
            columns="step"
        )
    counts = np.zeros((count, len(contents.columns) + 1), np.int64)
    counts[: len(state.closed_counts)] = state.closed_counts.reshape(-1, counts.shape[1])
    counts = counts * ~merged.restarts[:, None] + _newly_closed(merged, before, after)
    grid = merged.grid if closed else None
    state = replace(state, rows=kept, history=history, closed_counts=counts, grid=grid, closed=closed)
    return banded, replace(state, latest=latest if last and closed else {})


def _restarted(
    state: State, merged: Merged, codes: Integers, units: Integers, is_pooled: bool
) -> tuple[dict[str, Checkpoint], np.ndarray]:
    """The checkpoints without whatever starts afresh, and by code the series that the file holds whole.

    A pool starts afresh with most of its series. Otherwise those series are calibrated alone until they have
    caught up with it, and their rows stay open so that the same file gives the same bands again.
    """
    whole, pools = merged.whole.copy(), np.empty(0, np.int64)
    if is_pooled and merged.table.pools is not None:
        is_saved = marks(state.closed, len(whole))[0][codes] > -NEVER
        afresh = 2 * np.bincount(units, merged.restarts[codes]) >= np.bincount(units, is_saved)
        whole[codes] &= afresh[units]
        pools = merged.table.pools[afresh[units]] // KEYS_A_SERIES
    closed: dict[str, Checkpoint] = {}
    for name in list(state.closed):
        checkpoint = state.closed.pop(name)  # The old one is given up, since a panel's may take gigabytes.
        series, rounds = checkpoint.progress["key"], checkpoint.rounds["key"]
        if is_sum(name):
            closed |= {} if merged.restarts.any() else {name: checkpoint}
        else:
            gone = merged.restarts[series // KEYS_A_SERIES]
            closed[name] = checkpoint.without(series[gone], rounds[np.isin(rounds // KEYS_A_SERIES, pools)])
    return closed, whole


def _stops(merged: Merged, units: Integers, whole: np.ndarray) -> Integers:
    """For each unit of series, the cutoff before which its rows are to be closed.

    The same file must give the same output again, so its rows stay open unless it holds all of their series.
    """
    table = merged.table
    unit, cutoffs = units[table.series], table.cutoffs()
    edges, times, y = table.outcomes or (table.edges, table.times(), table.y)
    last_outcome, last_cutoff = np.full((2, units.max() + 1), -NEVER)
    np.maximum.at(last_outcome, units[owners(edges)], np.where(np.isnan(y), -NEVER, times))
    windows = run_starts(table.series, cutoffs)
    np.maximum.at(last_cutoff, unit[windows], cutoffs[windows])
    stops = last_outcome - GRACE - int((table.times() - cutoffs).max(initial=1)) + 1
    if table.cutoff is not None:
        recent = pd.DataFrame({"unit": unit[windows], "cutoff": cutoffs[windows]}).drop_duplicates()
        recent = recent.sort_values("cutoff").groupby("unit").tail(GRACE)
        np.minimum.at(stops, recent["unit"].to_numpy(), recent["cutoff"].to_numpy())
    stops = np.maximum(stops, last_cutoff - MOST_OPEN + 1)
    given = merged.shown[~whole[merged.rows["series"].to_numpy()[merged.shown]]]
    np.minimum.at(stops, unit[given], cutoffs[given])
    return stops


def _newly_closed(merged: Merged, before: Integers, after: Integers) -> Integers:
    """For each series, how many values of each column lie between the old marks and the new."""
    table, rows = merged.table, merged.rows
    assert table.keys is not None

    def counted(codes: Integers, steps: Integers, mark: int, columns: list[np.ndarray]) -> list[Integers]:
        at = np.flatnonzero(steps < after[mark][codes])
        at = at[steps[at] >= before[mark][codes[at]]]
        return [
            np.bincount(codes[at], ~np.isnan(values[at]), before.shape[1]).astype(int) for values in columns
        ]

    edges, times, y = table.outcomes or (table.edges, table.times(), table.y)
    outcomes = counted((table.keys // KEYS_A_SERIES)[owners(edges)], times, 1, [y])
    values = [rows[name].to_numpy() for name in rows if name.startswith("value ")]
    return np.transpose(outcomes + counted(rows["series"].to_numpy(), table.cutoffs(), 0, values))
