"""What one run leaves for the next: the latest rows, and the method's state from just before them.

The latest rows are open. A run can work through them again, so their outcomes may still come late or be
revised. The rows before them are closed: they are no longer stored, and count only through the method's
state. That state is saved in the checkpoints called `closed`.

If many rows are open, working through them every day would be slow. So the state may also have `latest`
checkpoints, from after all of its rows. An ordinary next day resumes from those.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.daily.reading import Reading, extremes, model_names
from trueband.data.roles import Model, Roles
from trueband.data.time.grid import Grid, to_moments
from trueband.engine.checkpoint import Checkpoint, Saved
from trueband.engine.loop import NEVER
from trueband.engine.saving import DAILY, open_state, write_state
from trueband.support.errors import InputError
from trueband.table.forecasts import KEYS_A_SERIES, Integers
from trueband.table.steps import Name

TIMES = ("ds", "cutoff")
_FRAMES = ("rows", "older", "history")
Checkpoints = dict[str, Checkpoint]


class Marks(NamedTuple):
    """How far checkpoints have come, by each series' code."""

    until: Integers  # Rows with an earlier cutoff are closed.
    known: Integers  # Outcomes with an earlier time are closed.

    @classmethod
    def of(cls, checkpoints: Checkpoints, count: int) -> Self:
        marks = cls(*np.full((2, count), -NEVER))
        for progress in (each.progress for name, each in checkpoints.items() if not is_sum(name)):
            for mark, name in zip(marks, cls._fields, strict=True):
                np.maximum.at(mark, progress["key"] // KEYS_A_SERIES, progress[name])
        return marks


def is_sum(checkpoint_name: str) -> bool:
    return not checkpoint_name.startswith("own")


@dataclass(frozen=True)
class State:
    settings: dict[str, Any]  # As they were asked for.
    method: dict[str, Any]  # The method's settings, with the defaults as they were at the first run.
    reading: Reading | None = None
    names: list[Name] = field(default_factory=list)
    pools: list[str] = field(default_factory=list)  # Each series' value in the column that names its pool.
    rows: pd.DataFrame | None = None  # `series`, the times, `step`, and the reading's columns.
    # Open rows that only a run from `closed` needs. They are not in `rows`.
    older: pd.DataFrame | None = None
    history: pd.DataFrame | None = None  # The open outcomes that a history gave.
    # For each series, how many values have closed in each of the reading's columns.
    closed_counts: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    grid: Grid | None = None  # Set for good with the first checkpoint. Until then, each run finds it anew.
    closed: Checkpoints = field(default_factory=dict)
    latest: Checkpoints = field(default_factory=dict)
    alerts: dict[str, np.ndarray] = field(default_factory=dict)  # The state of the tests for alerts.

    def save(self, path: Path) -> None:
        assert self.rows is not None and self.reading is not None
        dated = self.rows["ds"].dtype.kind == "M"
        header = {name: getattr(self, name) for name in ("settings", "method", "names", "pools")} | {
            "reading": self.reading._asdict() | {"roles": self.reading.roles._replace(spare=[])._asdict()},
            "grid": self.grid and {**asdict(self.grid), "counts": type(self.grid.clock).__name__},
            "dated": dated,
            "zone": pa.array(self.rows["ds"][:0]).type.tz if dated else None,
        }
        arrays = {"closed_counts": self.closed_counts}
        arrays |= {f"alerts.{name}": each for name, each in self.alerts.items()}
        for part in _FRAMES:
            arrays |= _arrays(getattr(self, part), part)
        checkpoints = {f"closed {name}": each for name, each in self.closed.items()}
        checkpoints |= {f"latest {name}": each for name, each in self.latest.items()}
        write_state(path, DAILY, Saved(header, arrays, checkpoints))

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_state(path, DAILY) as (header, arrays, checkpoints):
            rows, older, history = (_frame(_prefixed(arrays, f"{part}."), header) for part in _FRAMES)
            roles = header["reading"]["roles"]
            roles = Roles(**roles | {"models": [Model(*model) for model in roles["models"]]})
            reading = Reading(**header["reading"] | {"roles": roles})
            for name in reading.columns if not reading.extremes else ():
                reading.extremes[name] = extremes(arrays[f"rows.{name}"])
            return cls(
                header["settings"],
                header["method"],
                reading,
                list(map(tuple, header["names"])),
                header["pools"],
                rows,
                older,
                history,
                arrays["closed_counts"],
                header["grid"] and Grid.from_description(header["grid"]),
                _prefixed(checkpoints, "closed "),
                _prefixed(checkpoints, "latest "),
                _prefixed(arrays, "alerts."),
            )

    def cutoff_steps(self, rows: pd.DataFrame) -> Integers:
        """The step of the cutoff of each of these rows, which come from the state."""
        if "cutoff" not in rows or self.grid is None:
            return rows["step"].to_numpy() - self.settings["ahead"]
        cutoffs, times = (pd.Index(rows[name], copy=False) for name in ("cutoff", "ds"))
        return rows["step"].to_numpy() - self.grid.steps_between(cutoffs, times)

    def require(self, settings: dict[str, Any], reading: Reading, path: Path) -> None:
        """Refuse to go on with other settings or other columns."""
        was, now = self.settings | _roles(self.reading or reading), settings | _roles(reading)
        for name in was | now:
            if was.get(name) != now.get(name):
                raise InputError(
                    f"{path} was made with {name} {was.get(name)!r}, but this run has {now.get(name)!r}. "
                    "Keep to the same settings, or start another state file."
                )


def _roles(reading: Reading) -> dict[str, Any]:
    roles = reading.roles._asdict() | {"forecast": model_names(reading.roles)}
    return {
        f"the {role} column": roles[role]
        for role in ("id", "time", "cutoff", "fold", "y", "forecast", "covariates")
    }


def _prefixed(named: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): each for name, each in named.items() if name.startswith(prefix)}


def _arrays(rows: pd.DataFrame | None, part: str) -> dict[str, np.ndarray]:
    return {
        f"{part}.{name}": to_moments(pd.Index(column, copy=False), False)
        if name in TIMES
        else column.to_numpy()
        for name, column in (rows.items() if rows is not None and len(rows) else ())
    }


def _frame(columns: dict[str, Any], header: dict[str, Any]) -> pd.DataFrame | None:
    for name in columns.keys() & TIMES if header["dated"] else ():
        times = pd.DatetimeIndex(columns[name].view("M8[us]"), copy=False)
        columns[name] = times.tz_localize("UTC").tz_convert(header["zone"]) if header["zone"] else times
    return pd.DataFrame(columns, copy=False) if columns else None
