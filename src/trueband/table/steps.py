"""Finding the grid that a long table's times lie on, and the step of each time."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trueband.data.time.grid import Grid
from trueband.data.time.placement import Freq, Placement, Rows, fit_times, place, place_panel
from trueband.support.errors import InputError
from trueband.support.messages import Origin
from trueband.table.forecasts import Integers, edges_of, stretches

Name = tuple[str, ...]  # A series' text in each id column.


class Points(NamedTuple):
    """The series and time of each row of a long table. A series is given by its code: its place in a list."""

    series: np.ndarray
    time: pd.Index
    cutoff: pd.Index | None = None
    # Rows with no cutoff share one with the other rows of their series that have the same fold.
    fold: Integers | None = None


class Panel(NamedTuple):
    """What is known about a table's series beside their times."""

    names: Sequence[Name]
    pools: Sequence[str] | None = None  # The name of each series' pool. None: all are alone.
    freq: Freq | None = None
    ahead: int = 1  # The horizon of rows that have no cutoffs, or of the first row of each fold.
    period: int | None = None  # By default, the one that the grid implies.
    fill: int | None = None  # Without cutoffs: add a row for each absent step, and for so many more.
    one_grid: bool = False
    summed: bool = False  # The series will be added up, so their steps must line up.


class Steps(NamedTuple):
    """The points that lie on one grid, and the code and the pool's number of each series among them."""

    placed: Placement
    codes: Integers
    pools: Integers | None


def find_steps(
    series: Integers, times: pd.Index, rows: Points, sparse: bool, panel: Panel, origin: Origin
) -> list[Steps]:
    """The step comes from the times alone where they show one, since cutoffs may lie between steps.

    Series are in order of pool and name. So the order of the rows cannot change what a pool adds up.
    """
    pools = np.array([*map(_pool_number, panel.pools or [""] * len(panel.names))], np.int64)
    codes = np.array(sorted(range(len(pools)), key=panel.names.__getitem__), np.int64)
    codes = codes[np.argsort(pools[codes], kind="stable")]
    ranks = np.argsort(codes).astype(np.min_scalar_type(len(codes)))[series]

    def place_points(points: Rows, origin: Origin) -> Placement:
        try:
            return place(times[points], ranks[points], freq, origin)
        except InputError:
            # Backtest windows may lie far apart, so a grid that is mostly empty is then no sign of a fault.
            if freq or not sparse or not (step := _common_step(times[points]) or _step_with_cutoffs(rows)):
                raise
        return place(times[points], ranks[points], step, origin)

    freq = panel.freq or (_step_with_cutoffs(rows) if len(times) <= len(codes) else None)
    placements = (
        [place_points(slice(None), origin)]
        if panel.one_grid
        else place_panel(ranks, freq, origin, place_points)
    )
    found = []
    for placed in placements:
        own, phases = (
            codes[ranks[placed.order[placed.starts]]],
            placed.grid.phases(placed.times[placed.starts]),
        )
        if panel.summed and (len(placements) > 1 or np.ptp(phases)):
            raise origin.error("the series do not all have the same time steps, so they cannot be added up.")
        # Series that are out of phase are not pooled: one's Friday is in the future of another's Monday.
        found.append(
            _by_pool(placed, own, pools[own] + phases - phases[own.argmin()])
            if panel.pools
            else Steps(placed, own, None)
        )
    return found


def freq_of(grid: Grid, time: Any) -> Freq:
    return grid.clock.offset(grid.step, time) if isinstance(time, pd.Timestamp) else grid.step


def _pool_number(name: str) -> int:
    """A number that stays the same whichever other pools there are."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=5).digest()) if name else 0


def _common_step(times: pd.Index, series: Integers | None = None) -> Freq | None:
    """The step of a grid that holds all these times, however few of its steps they fill."""
    if (
        len(times)
        and not times.hasnans
        and times.dtype.kind in "iM"
        and (fit := fit_times(times, series)).holds
    ):
        return freq_of(fit.grid, times[0])
    return None


def _step_with_cutoffs(rows: Points) -> Freq | None:
    """With one row for each cutoff, the times alone may not show the step."""
    if rows.cutoff is None or not (dated := rows.cutoff.notna()).any():
        return None
    return _common_step(rows.time.append(rows.cutoff[dated]), np.append(rows.series, rows.series[dated]))


def _by_pool(placed: Placement, codes: Integers, pools: Integers) -> Steps:
    """With each pool's series together."""
    if (np.diff(pools) >= 0).all():
        return Steps(placed, codes, pools)
    order = np.argsort(pools, kind="stable")
    counts = np.diff(placed.starts, append=len(placed.order))[order]
    at = stretches(placed.starts[order], counts)
    moved = Placement(
        placed.grid, placed.order[at], edges_of(counts)[:-1], placed.times[at], placed.positions[at]
    )
    return Steps(moved, codes[order], pools[order])
