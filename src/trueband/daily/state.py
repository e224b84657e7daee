"""What one run leaves for the next: the latest rows, and the methods' state just before them.

The latest rows are open: a run works through them again, so an outcome may come late or be revised. The rows
before them are closed, and live on only in the methods' state.
"""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.daily.reading import Name, Reading, extremes, model_names
from trueband.data.time.grid import Grid, to_moments
from trueband.engine.checkpoint import Checkpoint, Saved
from trueband.engine.saving import DAILY, open_state, write_state
from trueband.support.errors import InputError
from trueband.table.roles import Model, Roles

TIMES = ("ds", "cutoff")


@dataclass(frozen=True)
class State:
    settings: dict[str, Any]  # As they were asked for.
    method: dict[str, Any]  # The method's own, with its defaults as they then were.
    reading: Reading | None = None
    names: list[Name] = field(default_factory=list)
    pools: list[str] = field(default_factory=list)  # Each series' value in the column that names its pool.
    rows: pd.DataFrame | None = None  # `series`, the times, `step`, and the reading's columns.
    history: pd.DataFrame | None = None  # The open outcomes that no row holds.
    # For each series, how many values have closed in each of the reading's columns.
    closed_counts: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    grid: Grid | None = None  # Set for good when the first row closes. Until then, each run finds it anew.
    closed: dict[str, Checkpoint] = field(default_factory=dict)
    # Where many rows are open, also the state after them all, so that a plain next day need not redo them.
    latest: dict[str, Checkpoint] = field(default_factory=dict)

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
        for part, rows in (("rows", self.rows), ("history", self.history)):
            for name, column in rows.items() if rows is not None and len(rows) else ():
                is_time = name in TIMES
                arrays[f"{part}.{name}"] = (
                    to_moments(pd.Index(column), False) if is_time else column.to_numpy()
                )
        checkpoints = {f"closed {name}": each for name, each in self.closed.items()}
        checkpoints |= {f"latest {name}": each for name, each in self.latest.items()}
        write_state(path, DAILY, Saved(header, arrays, checkpoints))

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_state(path, DAILY) as (header, arrays, checkpoints):
            rows, history = (_frame(_prefixed(arrays, part), header) for part in ("rows.", "history."))
            roles = header["reading"]["roles"]
            roles = Roles(**roles | {"models": [Model(*model) for model in roles["models"]]})
            reading = Reading(**header["reading"] | {"roles": roles})
            for name in reading.columns.keys() - reading.extremes.keys():
                reading.extremes[name] = extremes(rows[name].to_numpy())
            return cls(
                header["settings"],
                header["method"],
                reading,
                list(map(tuple, header["names"])),
                header["pools"],
                rows,
                history,
                arrays["closed_counts"],
                header["grid"] and Grid.from_description(header["grid"]),
                *(_prefixed(checkpoints, part) for part in ("closed ", "latest ")),
            )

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


def _frame(columns: dict[str, Any], header: dict[str, Any]) -> pd.DataFrame:
    for name in columns.keys() & TIMES if header["dated"] else ():
        times = pd.DatetimeIndex(columns[name].view("M8[us]"))
        columns[name] = times.tz_localize("UTC").tz_convert(header["zone"]) if header["zone"] else times
    return pd.DataFrame(columns, copy=False)
