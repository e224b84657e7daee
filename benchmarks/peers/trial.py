"""What a driver does in its peer's environment: time its jobs, and print each result as a line of JSON."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from inputs import HORIZON, LEVELS, sales, walks
from timing import least_seconds

ALPHA = 0.1
WARM_UP = 100  # Steps that a peer may take as its calibration set. They count as work that it did.
SHAPES = {"short": (2000,), "long": (100_000,), "panel": (1000, 500)}
SERIES = (100, 3000)  # In a small panel, and in a large one.

Bounds = tuple[np.ndarray, np.ndarray]


class Entry(NamedTuple):
    """`run(y, forecast)` gives the bounds of the last steps, at least of all after WARM_UP."""

    name: str
    run: Callable[[np.ndarray, np.ndarray], Bounds]
    method: str  # trueband's name for it, or for the nearest that it has.
    sizes: tuple[str, ...] = ("short",)
    live: bool = False  # Compare with the live Calibrator too.


def coverage(y: np.ndarray, bounds: Bounds) -> float:
    lower, upper, outcomes = (np.asarray(each)[..., WARM_UP - y.shape[-1] :] for each in (*bounds, y))
    return float(np.mean((lower <= outcomes) & (outcomes <= upper)))


def around(forecast: np.ndarray, radii: list[float] | np.ndarray) -> Bounds:
    centres = forecast[-len(radii) :]
    return centres - radii, centres + radii


def best_of(run: Callable[..., Bounds], size: str) -> tuple[float, float]:
    """Steps a CPU second, and the coverage of a first run, which also warms the caches."""
    y, forecast = walks(*SHAPES[size])
    covered = coverage(y, run(y, forecast))
    return y.size / least_seconds(partial(run, y, forecast)), covered


def report(task: str, **found: Any) -> None:
    print(json.dumps({"task": task} | found))


def compete(*entries: Entry) -> None:
    for name, run, method, sizes, live in entries:
        for size in sizes:
            with redirect_stdout(sys.stderr):
                rate, covered = best_of(run, size)
            report("steps", name=name, method=method, size=size, live=live, rate=rate, covered=covered)


def past_sales(series: int) -> Any:
    """The outcomes of `inputs.sales` that were known at its last cutoff."""
    import pandas as pd

    backtest, history = sales(series)
    known = backtest.loc[backtest["ds"] <= backtest["cutoff"].max(), history.columns]
    return pd.concat([history, known]).sort_values(["unique_id", "ds"], ignore_index=True)


def compete_on_sales(name: str, forecast: Callable[[Any, bool], Any], backtest: Callable[[Any], Any]) -> None:
    """The peer's time is what asking for bands adds to its forecast of the last window."""
    for series in SERIES:
        past = past_sales(series)
        assert forecast(past, True).filter(like="-lo-").dropna().shape == (series * HORIZON, len(LEVELS))
        jobs = partial(forecast, past, True), partial(forecast, past, False), partial(backtest, past)
        banded, plain, backtested = map(least_seconds, jobs)
        note = f"; its backtest alone, which trueband needs, takes {backtested:.3g} s"
        report(
            "bands", name=name, series=series, seconds=banded - plain, methods=["Nixtla", "Auto"], note=note
        )
