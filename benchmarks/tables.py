"""Auto on tables of forecasts: a large panel with history, many levels, and a daily job with 28 horizons."""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import trueband as tb

HORIZONS = np.arange(1, 29)


def sales(series, days, cutoffs):
    """A history of daily counts with a weekly season, and 28 days of forecasts from each cutoff."""
    rng, dates = np.random.default_rng(0), pd.date_range("2020-01-01", periods=days + 28).to_numpy()
    means = rng.lognormal(1, 1, (series, 1)) * (1 + 0.3 * np.sin(2 * np.pi * np.arange(days + 28) / 7))
    y, ids = rng.poisson(means).astype(float), np.arange(series)
    y[:, days:] = np.nan
    history = {"unique_id": ids.repeat(days), "ds": np.tile(dates[:days], series), "y": y[:, :days].ravel()}
    steps = np.add.outer(cutoffs, HORIZONS).ravel()
    forecasts = {
        "unique_id": ids.repeat(len(steps)),
        "ds": np.tile(dates[steps], series),
        "cutoff": np.tile(dates[np.repeat(cutoffs, 28)], series),
        "y": y[:, steps].ravel(),
        "model": (means[:, steps] * rng.normal(1, 0.05, (series, len(steps)))).ravel(),
    }
    return pd.DataFrame(forecasts, copy=False), pd.DataFrame(history, copy=False)


def cpu(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def panel(series):
    forecasts, history = sales(series, 1000, 999 - 28 * np.arange(4)[::-1])
    seconds = cpu(lambda: tb.calibrate(forecasts, [50, 80, 95], history=history))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{series:,} series, 1,000 days of history, 4 windows of 28: {seconds:.2f} CPU s, peak {peak:.2f} GB"
    )


def levels():
    forecasts, history = sales(1000, 200, 199 - 28 * np.arange(4)[::-1])
    one, eleven = (
        cpu(lambda level=level: tb.calibrate(forecasts, level, history=history))
        for level in (90, [*range(10, 100, 10), 95, 98])
    )
    print(f"eleven levels: {eleven / one:.2f} times one")


def daily(series):
    """A year of daily cutoffs, and then the next day: its outcomes, and a new window."""
    forecasts, _ = sales(series, 366, np.arange(366))
    last = forecasts["cutoff"].max()
    first = forecasts[forecasts["cutoff"] < last]
    first = first.assign(y=first["y"].mask(first["ds"] >= last))
    parts = first, forecasts[(forecasts["cutoff"] == last) | (forecasts["ds"] == last)]
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "trueband", "calibrate", "in.parquet", "--out", "out.parquet"]
        for rows in parts:
            rows.to_parquet(Path(folder, "in.parquet"))
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            options = ["--level", "50,80,90,95", "--state", "state.npz"]
            subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        size = Path(folder, "state.npz").stat().st_size / series / 1000
    print(
        f"{series:,} series, 28 horizons, 4 levels: {size:.0f} KB a series, the next day {seconds:.2f} CPU s"
    )


def main():
    panel(10)
    for series in (3000, 30_000):
        panel(series)
    levels()
    daily(1000)


if __name__ == "__main__":
    main()
