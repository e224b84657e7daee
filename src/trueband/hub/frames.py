"""Hub forecasts in pandas or Polars frames."""

from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd

from trueband.api.frames import as_table, wrapped
from trueband.data.files.options import ReadOptions, Repeats
from trueband.data.files.table import Table
from trueband.data.hub_truth import read_hub
from trueband.hub.scores import mean_scores, score_forecasts
from trueband.hub.tracker import recalibrate
from trueband.support.messages import Origin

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


def _table(frame: Any, name: str, repeats: Repeats | None = None) -> Table:
    table = as_table(
        wrapped(frame).iter_columns(), Origin(name), ReadOptions(missing=("none",), repeats=repeats)
    )
    if not len(table.cells):
        raise Origin(name).error("there are no rows.")
    return table
