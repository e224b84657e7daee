"""The .tsf files of the Monash forecasting archive, in which each line is a series."""

import re
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trueband.data.time.clocks import Months
from trueband.data.time.frequency import parse_freq
from trueband.data.time.grid import Grid
from trueband.support.errors import InputError
from trueband.support.messages import Origin, quoted


def is_tsf(raw: bytes) -> bool:
    return bool(re.search(rb"(?m)^@attribute ", raw[:20_000]) and re.search(rb"(?m)^@data\s", raw[:20_000]))


def read_tsf(text: str, name: str) -> tuple[pa.Table, Origin]:
    """A long table, and the line that each of its rows came from. The attributes name the series."""
    lines = {at: line.strip() for at, line in enumerate(text.splitlines(), 1) if re.match(r"[^#@\s]", line)}
    kinds = re.findall(r"(?m)^@attribute \S+ (\w+)", text)
    origin = Origin(name, "line", list(lines).__getitem__)
    series = [line.split(":") for line in lines.values()]
    if bad := [row for row, fields in enumerate(series) if len(fields) != len(kinds) + 1]:
        raise origin.error(f"{origin.at(bad[0])} must have {len(kinds)} attributes and then its values.")
    values = pc.split_pattern(pa.array([fields[-1] for fields in series], pa.string()), ",")
    rows, y = pc.list_parent_indices(values).to_numpy(), values.flatten()
    times = steps = np.arange(len(rows)) - values.offsets.to_numpy()[rows]
    if "date" in kinds and (stated := re.search(r"(?m)^@frequency (\S+)", text)):
        written = [fields[kinds.index("date")] for fields in series]
        starts = pd.to_datetime(written, format="%Y-%m-%d %H-%M-%S", errors="coerce")
        if bad := np.flatnonzero(starts.isna()).tolist():
            raise origin.error(f"{origin.cells(bad[:1], [written[bad[0]]])} is not a starting time.")
        try:
            grid = Grid(*parse_freq(stated[1].replace("half_hourly", "30min").replace("_", " ")))
        except InputError:
            raise origin.error(f"its @frequency, {quoted(stated[1])}, is not a time step.") from None
        if isinstance(grid.clock, Months) and (starts.day > 28).any():  # Not every month has such a day.
            starts = starts.to_period("M").to_timestamp()
        times = grid.shift(starts[rows], steps).to_numpy()
    ids = [fields[0] for fields in series]
    if len(set(ids)) < len(ids):
        ids = [" / ".join(compress(fields, (kind != "date" for kind in kinds))) for fields in series]
    y = pc.if_else(pc.equal(y, "?"), None, y)
    cells = pa.table({"unique_id": pa.array(ids, pa.string()).take(rows), "ds": times, "y": y})
    return cells, origin.among(rows)
