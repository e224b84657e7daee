"""Tables derived from a table: running totals from each cutoff, and sums over groups of series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trueband.table.forecasts import (
    KEYS_A_SERIES,
    Forecasts,
    Integers,
    Outcomes,
    owners,
    run_starts,
    sort_key,
)


def windows(table: Forecasts) -> Integers:
    """A number for each row, shared by the rows of one series and one cutoff, and rising."""
    times = table.times()
    fresh = np.append(True, times[1:] <= times[:-1])  # Two cutoffs may lie within one step.
    fresh[run_starts(table.series, table.cutoffs())] = True
    return np.cumsum(fresh[: len(times)]) - 1


def learnt_once(table: Forecasts) -> Forecasts:
    """Where several cutoffs lie within one step, only the forecasts of the first are judged."""
    if table.cutoff is None:
        return table
    times, same = table.times(), np.diff(table.cutoff) == 0
    if not (same & (np.diff(times) <= 0) & (np.diff(table.series) == 0)).any():
        return table
    repeats = pd.DataFrame({"series": table.series, "cutoff": table.cutoff, "time": times}).duplicated()
    return replace(table, y=np.where(repeats, np.nan, table.y))


def running_totals(table: Forecasts) -> Forecasts:
    """A total is missing from its window's first missing value on. Quantiles do not add up, so they go."""
    values = (
        pd.DataFrame({"forecast": table.forecast, "y": table.y}).groupby(windows(table)).cumsum(skipna=False)
    )
    columns = {name: column for name, column in table.columns.items() if name != "quantiles"}
    forecast, y = values.to_numpy().T
    return replace(table, forecast=forecast, y=y, columns=columns, levels=(), totals=True)


def group_sums(table: Forecasts, groups: Integers, pool: int) -> tuple[Forecasts, Integers]:
    """The sum over the series of each group, and for each of its rows one of the rows that went into it.

    `groups` has a number for each series, which becomes the key of its sum. A sum is missing where a part is.
    A series that has no row for a time, such as one not yet launched, adds nothing to it.
    """
    keys, groups = np.unique(groups, return_inverse=True)
    times, cutoffs = table.times(), table.cutoffs()
    series, first = groups[table.series], cutoffs.min(initial=0)
    order = np.lexsort((times, sort_key(series, cutoffs - first)))
    starts = run_starts(series[order], cutoffs[order], times[order])
    rows = order[starts]
    forecast, y = (np.add.reduceat(values[order], starts) for values in (table.forecast, table.y))
    sums = Forecasts(
        np.searchsorted(series[rows], np.arange(len(keys) + 1)),
        forecast,
        y,
        table.ahead,
        table.period,
        times[rows],
        None if table.cutoff is None else cutoffs[rows],
        keys * KEYS_A_SERIES,
        None if table.pools is None else np.full(len(keys), pool * KEYS_A_SERIES),
    )
    if table.outcomes:
        edges, time, y = table.outcomes
        series = groups[owners(edges)]
        order = np.argsort(sort_key(series, time - time.min()), kind="stable")
        starts = run_starts(series[order], time[order])
        edges = np.searchsorted(series[order[starts]], np.arange(len(keys) + 1))
        sums = replace(sums, outcomes=Outcomes(edges, time[order[starts]], np.add.reduceat(y[order], starts)))
    return sums, rows
