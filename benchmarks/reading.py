"""Reading tables and placing their times on a grid, beside pandas."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from timing import Figure, command_seconds, cpu_seconds, show

from trueband.data.series import read_series
from trueband.data.time.placement import place

# How a file is written, and what pandas has to be told to read it. trueband is told nothing.
FORMS = {
    "clean CSV": (5_000_000, {"datetime_format": "%Y-%m-%d %H:%M:%S"}, {}),
    "CSV with offsets": (500_000, {"datetime_format": "%Y-%m-%dT%H:%M:%S+01:00"}, {}),
    "CSV with day-first dates and decimal commas": (
        500_000,
        {"datetime_format": "%d.%m.%Y %H:%M", "separator": ";", "decimal_comma": True},
        {"date_format": "%d.%m.%Y %H:%M", "sep": ";", "decimal": ","},
    ),
}


def _table(rows: int) -> pl.DataFrame:
    walk = 500 + np.random.default_rng(0).normal(size=rows).cumsum() / 10
    times = pd.date_range("2000", periods=rows, freq="min").to_numpy()
    return pl.DataFrame({"ds": times, "y": walk.round(2), "forecast": np.roll(walk, 1).round(2)})


def _beside(name: str, ours: float, theirs: float, peer: str) -> Figure:
    return Figure(name, ours, "CPU s", f"{peer}: {theirs:.3g} s; ours takes {ours / theirs:.2f} of that")


def _files(path: Path) -> Iterator[Figure]:
    for name, (rows, written, told) in FORMS.items():
        _table(rows).write_csv(path, **written)
        theirs = cpu_seconds(partial(pd.read_csv, path, parse_dates=["ds"], **told), repeats=2)
        ours = cpu_seconds(partial(read_series, path), repeats=2)
        yield _beside(f"{name}, {rows:,} rows", ours, theirs, "`pandas.read_csv`")

    _table(1000).write_csv(path)
    programs = (
        "import sys; from trueband.data.series import read_series; read_series(sys.argv[1])",
        "import sys, pandas; pandas.read_csv(sys.argv[1], parse_dates=['ds'])",
    )
    ours, theirs = (
        min(command_seconds([sys.executable, "-c", program, path])[0] for _ in range(3))
        for program in programs
    )
    yield _beside("clean CSV, 1,000 rows, new process", ours, theirs, "`pandas.read_csv`")


def _panel() -> Figure:
    series, days = np.divmod(np.arange(10_000_000), 1000)
    frame = pd.DataFrame({"series": series, "ds": pd.date_range("2020", periods=1000)[days]})
    ours = cpu_seconds(lambda: place(frame["ds"], series), repeats=2)
    theirs = cpu_seconds(
        lambda: frame.sort_values(["series", "ds"]).groupby("series")["ds"].diff(), repeats=1
    )
    return _beside("grid of 10,000 series of 1,000 days", ours, theirs, "pandas sort and grouped `diff`")


def measure() -> Iterator[Figure]:
    with TemporaryDirectory() as folder:
        yield from _files(Path(folder) / "table.csv")
    yield _panel()


if __name__ == "__main__":
    show(measure())
