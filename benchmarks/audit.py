"""`tb.audit` beside utilsforecast's `evaluate`, its false findings, and the report for 10,000 series.

utilsforecast is no dependency. To time it too: `uv run --with utilsforecast python benchmarks audit`.
"""

import shutil
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import NormalDist
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
from playwright.sync_api import sync_playwright
from timing import Figure, command_seconds, show, side_by_side

import trueband as tb

LEVELS = [80, 95]


def _backtest(series: int, windows: int, horizon: int, shared: float = 0.3, seed: int = 0) -> pd.DataFrame:
    """Random walks with their true bands. `shared` is the part of each step's variance that all share."""
    rng, shape = np.random.default_rng(seed), (series, windows, horizon)
    steps = shared**0.5 * rng.normal(size=shape[1:]) + (1 - shared) ** 0.5 * rng.normal(size=shape)
    y = 100 + steps.reshape(series, -1).cumsum(axis=1).ravel()
    forecast, days = y - steps.cumsum(axis=2).ravel(), pd.date_range("2020", periods=windows * horizon + 1)
    frame = pd.DataFrame(
        {
            "unique_id": pd.Index([f"item {number}" for number in range(series)]).repeat(windows * horizon),
            "ds": np.tile(days[1:], series),
            "cutoff": np.tile(days[:-1:horizon].repeat(horizon), series),
            "y": y,
            "model": forecast,
        }
    )
    spread = np.tile(np.sqrt(np.arange(1, horizon + 1)), series * windows)
    for level in LEVELS:
        half = NormalDist().inv_cdf(0.5 + level / 200) * spread
        frame[f"model-lo-{level}"], frame[f"model-hi-{level}"] = forecast - half, forecast + half
    return frame


def _speed(frame: pd.DataFrame) -> Iterator[Figure]:
    """The peer gives coverage and the interval score alone, with no tails, widths or uncertainty."""
    for library, given in {"pandas": frame, "Polars": pl.from_pandas(frame)}.items():
        for by in (None, "series"):
            jobs = [partial(tb.audit, given, by)]
            if find_spec("utilsforecast"):
                from utilsforecast.evaluation import evaluate
                from utilsforecast.losses import coverage, winkler_score

                mean = None if by else "mean"
                jobs.append(partial(evaluate, given, [coverage, winkler_score], level=LEVELS, agg_fn=mean))
            ours, *peer = side_by_side(jobs, rounds=4)
            note = f"{peer[0] / ours:.1f} times as fast as utilsforecast" if peer else "no peer is installed"
            yield Figure(
                f"{len(frame):,} rows, {library}, {'by series' if by else 'overall'}", ours, "CPU s", note
            )
    (ours,) = side_by_side([partial(tb.audit, frame, "horizon")], rounds=2)
    yield Figure(f"{len(frame):,} rows, pandas, by horizon", ours, "CPU s")


def _false_findings() -> Iterator[Figure]:
    for windows, shared in ((1, 0.3), (3, 0.3), (3, 0.7), (20, 0.3)):
        panels = (_backtest(50, windows, 6, shared, seed).assign(panel=seed) for seed in range(1000))
        verdicts = tb.audit(pd.concat(panels), by="panel").query("level == 95")["verdict"]
        name = f"true 95% bands called too narrow, {windows} windows, {shared:.0%} of variance shared"
        note = f"too wide: {(verdicts == 'too wide').mean():.1%}"
        yield Figure(name, 100 * (verdicts == "too narrow").mean(), "%", note)


def _report(frame: pd.DataFrame, folder: Path) -> Iterator[Figure]:
    frame.to_parquet(folder / "bands.parquet")
    command = [sys.executable, "-m", "trueband", "audit", "bands.parquet", "--no-compare"]
    yield Figure("the command, with --no-compare", command_seconds(command, folder)[0], "CPU s")
    seconds, _ = command_seconds([*command, "--report", "audit.html"], folder)
    megabytes = (folder / "audit.html").stat().st_size / 1e6
    yield Figure("the same with --report", seconds, "CPU s", f"{megabytes:.1f} MB")
    if chromium := shutil.which("chromium"):
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            session, start = page.context.new_cdp_session(page), time.perf_counter()
            session.send("Performance.enable")
            page.goto((folder / "audit.html").as_uri())
            page.wait_for_selector("[data-ready]")
            clock = f"{time.perf_counter() - start:.1f} s on the clock"
            spent = {
                each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]
            }
            yield Figure("drawing that report, in Chromium's renderer", spent["ProcessTime"], "CPU s", clock)


def measure() -> Iterator[Figure]:
    frame = _backtest(10_000, 10, 30)
    yield from _speed(frame)
    with TemporaryDirectory() as folder:
        yield from _report(frame, Path(folder))
    yield from _false_findings()


if __name__ == "__main__":
    show(measure())
