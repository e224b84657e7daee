"""A rule's whole state between two cutoffs, by name, apart from any table's layout in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from trueband.compiled import fields
from trueband.engine.loop import NEVER
from trueband.table.forecasts import Integers, edges_of, stretches

# Of each series: how many rows were issued, and how many of those still wait for their outcomes. Rows with a
# cutoff before `until`, and outcomes with a time before `known`, can no longer be added or changed.
PROGRESS = fields(key=int, origin=int, stride=int, issued=int, pending=int, until=int, known=int)
ROUNDS = fields(key=int, began=int, closes=int, opens=int)


@dataclass(frozen=True)
class Checkpoint:
    """`arrays` are named `<scope>.<name>`. Series and pools are in order of their keys, and the pending rows
    in order of their series. The engine's own are `series.progress`, `pool.rounds` and `row.issued`."""

    arrays: dict[str, np.ndarray]
    horizons: Integers  # The second axis of the arrays of that scope.

    @property
    def progress(self) -> np.ndarray:
        return self.arrays["series.progress"]

    @property
    def rounds(self) -> np.ndarray:
        return self.arrays["pool.rounds"]

    def marks(self, keys: Integers) -> np.ndarray:
        """The progress of the series with these keys. One that was not saved is closed to nothing."""
        marks, found = np.zeros(len(keys), PROGRESS), np.isin(keys, self.progress["key"])
        marks["until"] = marks["known"] = -NEVER
        marks[found] = self.progress[np.searchsorted(self.progress["key"], keys[found])]
        return marks

    def take(self, series: Integers, pools: Integers) -> Self:
        """The state of these series and pools, given by their places."""
        if np.array_equal(series, range(len(self.progress))) and np.array_equal(
            pools, range(len(self.rounds))
        ):
            return self
        pending = self.progress["pending"]
        rows = stretches(edges_of(pending)[series], pending[series])
        places = {"series": series, "horizon": series, "pool": pools, "row": rows}
        arrays = {name: array.take(places[scope(name)], axis=0) for name, array in self.arrays.items()}
        return type(self)(arrays, self.horizons)

    def without(self, series: Integers, pools: Integers) -> Self:
        """The state of all series and pools but those with these keys."""
        kept = (~np.isin(self.progress["key"], series), ~np.isin(self.rounds["key"], pools))
        return self.take(*map(np.flatnonzero, kept))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The parts' series and pools together. The last part has today's fields."""
        parts = [part for part in parts[:-1] if len(part.progress) or len(part.rounds)] + [parts[-1]]
        horizons = np.unique(np.concatenate([part.horizons for part in parts]))
        arrays = dict(parts[-1].arrays)
        for name, newest in arrays.items() if len(parts) > 1 else ():
            edges = edges_of([part._length(scope(name)) for part in parts])
            shape = np.max([part.arrays.get(name, newest).shape for part in parts], axis=0)
            shape[0] = edges[-1]
            if scope(name) == "horizon":
                shape[1] = len(horizons)
            arrays[name] = np.zeros(shape, newest.dtype)
            for part, start, stop in zip(parts, edges, edges[1:], strict=False):
                if name in part.arrays:
                    columns = [np.searchsorted(horizons, part.horizons)] * (scope(name) == "horizon")
                    overlay(arrays[name], (slice(start, stop), *columns), part.arrays[name])
        whole = cls(arrays, horizons)
        return whole.take(np.argsort(whole.progress["key"]), np.argsort(whole.rounds["key"]))

    def _length(self, scope: str) -> int:
        return len(self.arrays[{"pool": "pool.rounds", "row": "row.issued"}.get(scope, "series.progress")])


class Saved(NamedTuple):
    """What a state file holds."""

    header: dict[str, Any]
    arrays: dict[str, np.ndarray]
    checkpoints: dict[str, Checkpoint]


def scope(name: str) -> str:
    return name.partition(".")[0]


def overlay(target: np.ndarray, index: tuple[Any, ...], saved: np.ndarray, axes: int | None = None) -> None:
    """`target[index] = saved`, field by field. What `saved` lacks, in names or in length, stays as it was.

    `axes` is the number of leading axes of `saved` that the index stands for, if not one for each part of it.
    """
    axes = len(index) if axes is None else axes
    if target.dtype.names and target.dtype != saved.dtype:
        for name in set(target.dtype.names) & set(saved.dtype.names or ()):
            overlay(target[name], index, saved[name], axes)
    else:
        sizes = zip(target.shape[len(index) :], saved.shape[axes:], strict=True)
        corner = tuple(slice(min(pair)) for pair in sizes)
        target[index + corner] = saved[(slice(None),) * axes + corner]
