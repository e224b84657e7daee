"""Recalibrating and scoring the quantile forecasts of a forecast hub."""

from dataclasses import replace
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd

from trueband.api.columns import as_table, wrapped
from trueband.data.files.options import ReadOptions, Repeats
from trueband.data.files.table import Table
from trueband.data.hub.forecasts import HubForecasts
from trueband.data.hub.scores import mean_scores, score_forecasts
from trueband.data.hub.truth import Releases, read_hub
from trueband.engine.run import run
from trueband.methods.builtin.hub import HubRule
from trueband.support.messages import Origin
from trueband.table.forecasts import Arrivals, Forecasts, run_starts, sort_key

Frame = TypeVar("Frame")


def calibrate_hub(forecasts: Frame, truth: Any, *, repeats: Repeats | None = None) -> Frame:
    """A copy of a hub's model output with its quantiles recalibrated. Only `value` changes.

    `truth` is the hub's target data, as a time series or as oracle output. Each forecast is adjusted by how
    the same model's earlier ones fared, on outcomes dated before it was made. A forecast of whole numbers
    stays whole.

    A truth with a finer step than the targets' needs `repeats`: "sum" adds up the days of each week, and
    "last" takes the value on the target's date.
    """
    frame, output = wrapped(forecasts), _table(forecasts, "forecasts")
    quantiles, outcomes = read_hub(output, _table(truth, "truth", repeats))
    column = output.column("value")
    values = output.numbers(column).copy()
    values[quantiles.rows] = recalibrate(quantiles, outcomes)
    if frame[column].dtype.is_integer():
        known = np.flatnonzero(~np.isnan(values))
        new = frame[column].cast(nw.Int64).scatter(known.tolist(), values[known].astype(np.int64))
    else:
        new = nw.new_series(column, values, backend=frame.implementation)
    return frame.with_columns(new).to_native()


def score_hub(forecasts: Any, truth: Any, *, repeats: Repeats | None = None) -> pd.DataFrame:
    """The mean weighted interval score and coverage of each model, target and horizon.

    `repeats` is as for `calibrate_hub`.
    """
    quantiles, outcomes = read_hub(_table(forecasts, "forecasts"), _table(truth, "truth", repeats))
    scores = score_forecasts(quantiles, outcomes, quantiles.values)
    return mean_scores(quantiles, scores, ["model", "target", "horizon"])


def recalibrate(forecasts: HubForecasts, releases: Releases) -> np.ndarray:
    """New `forecasts.values`. Each rests on the outcomes released before the day it was made.

    A series is one model's forecasts of one target at one horizon and location.
    """
    made, series, pools = forecasts.made, forecasts.series, forecasts.pools
    order = np.lexsort((forecasts.end, made, series, pools))
    starts, rows = run_starts(series[order]), np.empty_like(order)
    rows[order] = np.arange(len(order))
    cells = np.repeat(rows, np.diff(forecasts.edges)), forecasts.level_ids
    quantiles = np.full((len(made), len(forecasts.levels)), np.nan)
    quantiles[cells] = forecasts.values
    table = Forecasts(
        np.append(starts, len(made)),
        forecast=np.zeros(len(made)),  # The rule reads the quantiles and the arrivals in place of these two.
        y=np.full(len(made), np.nan),
        # A forecast of the past waits a day as well, so that it never learns its own outcome.
        time=np.maximum(made, forecasts.end)[order],
        cutoff=made[order] - 1,
        pools=pools[order[starts]],
        columns={"quantiles": quantiles},
        levels=tuple(forecasts.levels),
    )
    judged, due = rows[releases.forecast], np.maximum(releases.released, made[releases.forecast])
    first = np.lexsort((judged, sort_key(table.series[judged], due)))
    edges = np.searchsorted(table.series[judged[first]], np.arange(table.count + 1))
    table = replace(table, arrivals=Arrivals(edges, judged[first], due[first], releases.value[first]))
    issued = run(HubRule(dict(enumerate(table.levels))), table).T[cells]
    issued[forecasts.whole] = issued[forecasts.whole].round() + 0.0  # Adding 0 turns -0 into 0.
    return issued


def _table(frame: Any, name: str, repeats: Repeats | None = None) -> Table:
    table = as_table(
        wrapped(frame).iter_columns(), Origin(name), ReadOptions(missing=("none",), repeats=repeats)
    )
    if not len(table.cells):
        raise Origin(name).error("there are no rows.")
    return table
