"""utilsforecast's `evaluate`, for coverage and the interval score. An audit adds tails and a verdict."""

from functools import partial

import polars as pl
from inputs import HORIZON, LEVELS, WINDOWS, true_bands
from timing import least_seconds
from trial import SERIES, report
from utilsforecast.evaluation import evaluate
from utilsforecast.losses import coverage, winkler_score

for series in SERIES:
    bands = true_bands(series, WINDOWS, HORIZON)
    for library, given in {"pandas": bands, "Polars": pl.from_pandas(bands)}.items():
        for by in (None, "series"):
            job = partial(
                evaluate, given, [coverage, winkler_score], level=LEVELS, agg_fn=None if by else "mean"
            )
            report(
                "audit", name="evaluate", series=series, seconds=least_seconds(job), library=library, by=by
            )
