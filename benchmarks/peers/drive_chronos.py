"""Chronos-2's quantiles from the history alone. It makes the forecasts too, and needs no backtest."""

from functools import partial

from chronos import BaseChronosPipeline
from inputs import HORIZON, LEVELS
from timing import least_seconds
from trial import SERIES, past_sales, report

model = BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
shares = sorted(0.5 + sign * level / 200 for level in LEVELS for sign in (-1, 1))
job = partial(
    model.predict_df,
    past_sales(SERIES[0]),
    prediction_length=HORIZON,
    quantile_levels=shares,
    id_column="unique_id",
    timestamp_column="ds",
    target="y",
)
report("bands", name="Chronos-2", series=SERIES[0], seconds=least_seconds(job), methods=["Auto"])
