"""What one run leaves for the next: each lane's latest rows, and the methods' state just before them.

The latest rows are open: a run works through them again, so an outcome may come late or be revised. The rows
before them are closed, and live on only in the methods' state. A lane's last closed row stays as its anchor.
"""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.daily.joining import match_series, settle_repeated_hour
from trueband.daily.reading import Reading, Source
from trueband.data.clocks import Fixed, Months, Weekdays
from trueband.data.grid import Grid, to_moments
from trueband.errors import InputError
from trueband.online.saved import Arrays, open_state, write_state

_KIND = "`trueband calibrate`"
_CLOCKS = {clock.__name__: clock for clock in (Fixed, Months, Weekdays)}
_TIMES = ("ds", "cutoff")
_STYLE = ("date_order", "decimal", "extremes")  # How a file is written may change from day to day.

# An anchor's columns, which are 0 in other rows: its lane's stride; the steps of the grid since the lane
# began; how many closed rows had an outcome and a forecast; and the lane's place in the saved arrays.
ANCHOR = ("stride", "span", "scored", "slot")


@dataclass(frozen=True)
class State:
    settings: dict[str, Any]
    reading: Reading | None = None
    ids: list[str] = field(default_factory=list)
    rows: pd.DataFrame | None = None
    grid: Grid | None = None  # Set for good when the first row closes. Until then, each run finds it anew.
    streams: Arrays = field(default_factory=dict)

    def save(self, path: Path) -> None:
        assert self.rows is not None
        times = pd.Index(self.rows["ds"])
        dated = isinstance(times, pd.DatetimeIndex)
        grid = self.grid and {**asdict(self.grid), "counts": type(self.grid.clock).__name__}
        header = {
            "settings": self.settings,
            "reading": self.reading and self.reading._asdict(),
            "ids": self.ids,
            "grid": grid,
            "dated": dated,
            "zone": pa.array(times[:1]).type.tz if dated else None,
            "columns": list(self.rows),
        }
        rows = {
            f"rows.{name}": to_moments(pd.Index(column), local=False) if name in _TIMES else column.to_numpy()
            for name, column in self.rows.items()
        }
        write_state(path, _KIND, header, rows | self.streams)

    @classmethod
    def load(cls, path: Path) -> Self:
        with open_state(path, _KIND) as (header, arrays):
            rows = pd.DataFrame({name: arrays.pop(f"rows.{name}") for name in header["columns"]})
            for name in rows.columns.intersection(_TIMES) if header["dated"] else ():
                times = pd.DatetimeIndex(rows[name].to_numpy().view("M8[us]"))
                rows[name] = times.tz_localize("UTC").tz_convert(header["zone"]) if header["zone"] else times
            if grid := header["grid"]:
                grid = Grid(_CLOCKS[grid["counts"]](**grid["clock"]), grid["step"], grid["local"])
            return cls(header["settings"], Reading(**header["reading"]), header["ids"], rows, grid, arrays)

    def require(self, settings: dict[str, Any], reading: Reading, path: Path) -> None:
        """Refuse to go on with other settings or other columns."""
        was = self.settings | _roles(self.reading or reading)
        now = settings | _roles(reading)
        for name in was | now:
            if was.get(name) != now.get(name):
                raise InputError(
                    f"{path} was made with {name} {was.get(name)!r}, but this run has {now.get(name)!r}. "
                    "Keep to the same settings, or start another state file."
                )

    def joined(self, source: Source) -> Source:
        """The source after the held rows. `given` marks its own rows, and `held y` is y as it was."""
        new = source.rows.assign(given=True, **{"held y": np.nan}, **dict.fromkeys(ANCHOR, 0))
        if self.rows is None:
            return replace(source, rows=new)
        assert source.earlier is not None
        old, origin = source.earlier.assign(given=False, **{"held y": self.rows["y"]}), source.origin
        codes, ids = match_series(self.ids, source.ids, origin)
        new["series"] = codes[new["series"]]
        if source.localized and getattr(new["ds"].dtype, "tz", None):
            settle_repeated_hour(new, old, source.values, origin)

        def number(row: int) -> Any:
            return origin.number(row - len(old)) if row >= len(old) else "of an earlier run"

        rows = pd.concat([old, new], ignore_index=True)
        return replace(source, rows=rows, ids=ids, origin=replace(origin, number=number))


def _roles(reading: Reading) -> dict[str, Any]:
    return {f"the {role} column": name for role, name in reading._asdict().items() if role not in _STYLE}
