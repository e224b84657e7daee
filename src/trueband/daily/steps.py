"""One run's steps: where held and given rows fall, which steps to show, and which to close."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from trueband.daily.reading import Source
from trueband.daily.state import ANCHOR
from trueband.data.clocks import Integers
from trueband.methods.kernel import MAX_AHEAD
from trueband.online.lanes import Lanes

# A lane's steps stay open until there is an outcome this many steps later, or a row `MOST_OPEN` steps later.
GRACE = 100
MOST_OPEN = MAX_AHEAD + GRACE


class Steps:
    """The steps of some lanes. A step is a place in the flat arrays, and so is each lane's landmark."""

    def __init__(self, lanes: Lanes, source: Source) -> None:
        rows, self.own = source.rows, not source.reading.forecasts
        self.lanes = lanes = _padded(lanes, lanes.ahead if self.own else 0)
        self.starts, self.lengths = lanes.edges[:-1], np.diff(lanes.edges)
        self.all = np.arange(lanes.edges[-1])
        given = rows["given"].to_numpy()[lanes.rows]
        self.given, self.held = self._rows_at(given), self._rows_at(~given)
        new, old = ({name: _take(rows[name], at) for name in source.values} for at in (self.given, self.held))
        retracted = {
            name: _take(rows.get(f"retracts {name}", 0.0 * rows["y"]), self.given) > 0 for name in new
        }
        blank = {name: np.isnan(new[name]) & ~retracted[name] for name in new}
        self.first_given, self.last_given = self._first(self.given >= 0), self._last(self.given >= 0)

        # Before a lane's anchor there is only the saved state, unless the file holds all of that again.
        self.anchor = self._last(_take(rows["stride"], self.held) > 0)
        anchored = self.anchor >= self.starts
        self.before = {name: rows[name].to_numpy()[self.held[self.anchor]] * anchored for name in ANCHOR}
        from_start = self.first_given <= self.anchor - self.before["span"] / lanes.stride
        filled = ~np.logical_or.reduce(list(blank.values()))
        enough = self._count(filled & self._until(self.anchor)) >= self.before["scored"]
        again = anchored & from_start & enough & (self.last_given >= self.anchor)
        self.resumed = anchored & ~again
        self.opened = np.where(self.resumed, self.anchor + 1, self.starts)

        # The open steps whose outcomes an earlier run's bands could have used.
        self._usable = self._until(self._last(self.held >= 0) - lanes.ahead) & ~self._until(self.anchor)
        self._old_y, self._new_y = _take(rows["held y"], self.held), new["y"]

        self.values = {name: np.where(blank[name], old[name], new[name]) for name in new}
        self._borrowed = np.logical_or.reduce([blank[name] & ~np.isnan(old[name]) for name in new])
        self.row = np.where(self.given >= 0, self.given, self.held)

    def _rows_at(self, chosen: np.ndarray) -> Integers:
        """The chosen row at each step, or -1."""
        rows = np.full(len(self.all), -1)
        rows[np.asarray(self.lanes.steps)[chosen]] = self.lanes.rows[chosen]
        return rows

    def each(self, per_lane: np.ndarray) -> np.ndarray:
        return np.repeat(per_lane, self.lengths)

    def _until(self, landmark: Integers) -> np.ndarray:
        return self.all <= self.each(landmark)

    def _count(self, marked: np.ndarray) -> Integers:
        return np.add.reduceat(marked, self.starts, dtype=np.int64)

    def _last(self, marked: np.ndarray) -> Integers:
        """Each lane's last marked step, or the one before the lane."""
        return np.maximum(np.maximum.reduceat(np.where(marked, self.all, -1), self.starts), self.starts - 1)

    def _first(self, marked: np.ndarray) -> Integers:
        """Each lane's first marked step, or the one after the lane."""
        firsts = np.minimum.reduceat(np.where(marked, self.all, len(self.all)), self.starts)
        return np.minimum(firsts, self.lanes.edges[1:])

    @cached_property
    def is_open(self) -> np.ndarray:
        return ~self._until(self.opened - 1)

    def shown(self) -> np.ndarray:
        """The open steps that the file spans, the absent ones just before it, and our next forecasts."""
        before = self._last((self.row >= 0) & self._until(self.first_given - 1))
        last = self.last_given
        if self.own:
            last = np.maximum(last, self._last(~np.isnan(self._new_y)) + self.lanes.ahead)
        in_file = self.last_given >= self.starts
        return self.is_open & ~self._until(before) & self._until(np.where(in_file, last, -1))

    def late(self) -> int:
        """The outcomes that are new or changed, though a band that could have used them was issued before."""
        y = self.values["y"]
        return int(np.count_nonzero(self._usable & ~np.isnan(y) & (y != self._old_y)))

    @cached_property
    def closing(self) -> Integers:
        """Each lane's anchor after this run, or the step before the lane.

        The same file must give the same output again, so its rows stay open unless it holds all of the lane.
        """
        present = self.row >= 0
        due = np.maximum(self._last(~np.isnan(self.values["y"])) - GRACE, self._last(present) - MOST_OPEN)
        lacking = self._count((self._borrowed | present & (self.given < 0)) & self._until(self.last_given))
        whole = ~self.resumed & (lacking == 0) & (self.last_given >= self.starts)
        due = np.minimum(due, np.where(whole, self.last_given, self.first_given - 1))
        return np.maximum(self._last(present & self._until(due)), self.opened - 1)

    def kept(self) -> tuple[Integers, dict[str, np.ndarray]]:
        """The steps whose rows the state keeps, with their values and anchor columns."""
        steps = np.flatnonzero((self.row >= 0) & ~self._until(self.closing - 1))
        closed = self.closing >= self.starts
        earlier = {name: values * self.resumed for name, values in self.before.items()}
        anchors = {
            "stride": np.full(len(closed), self.lanes.stride),
            "span": earlier["span"]
            + (self.closing - np.maximum(self.opened - 1, self.starts)) * self.lanes.stride,
            "scored": earlier["scored"]
            + self._count(_scored(self.values) & self.is_open & self._until(self.closing)),
            "slot": np.cumsum(closed) - 1,
        }
        columns = {name: values[steps] for name, values in self.values.items()}
        for name, values in anchors.items():
            columns[name] = np.zeros(len(steps), np.int64)
            columns[name][np.searchsorted(steps, self.closing[closed])] = values[closed]
        return steps, columns


def _padded(lanes: Lanes, extra: int) -> Lanes:
    """With so many more steps at the end of each lane, and every row's step spelt out."""
    steps = np.arange(lanes.edges[-1])[lanes.steps]
    if not extra:
        return replace(lanes, steps=steps)
    steps += extra * (np.searchsorted(lanes.edges, steps, "right") - 1)
    return replace(lanes, edges=lanes.edges + extra * np.arange(len(lanes.edges)), steps=steps)


def _take(column: pd.Series, rows: Integers) -> np.ndarray:
    return np.where(rows >= 0, column.to_numpy()[rows], np.nan)


def _scored(values: dict[str, np.ndarray]) -> np.ndarray:
    return ~np.logical_or.reduce([np.isnan(column) for column in values.values()])
