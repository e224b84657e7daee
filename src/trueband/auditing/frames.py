"""`tb.audit`"""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import pyarrow as pa

from trueband.api.columns import Columns
from trueband.auditing.groups import find_keys
from trueband.auditing.rows import Rows
from trueband.auditing.scores import audit_table
from trueband.data.roles import stated_band
from trueband.data.time.placement import Freq


def audit(
    frame: Any,
    by: str | Sequence[str] | None = None,
    *,
    forecasts: str | Sequence[str] | None = None,
    band: Sequence[str] | None = None,
    level: float | None = None,
    freq: Freq | None = None,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    cutoff_col: str = "cutoff",
) -> Any:
    """Whether a frame's bands or quantiles kept their promise, whoever made them.

    The result is a frame with a row for each forecast, level and group. It has `rows`, `coverage` with its
    95% interval from `coverage_low` to `coverage_high`, `below_share`, `above_share`, `median_width`,
    `interval_score` and a `verdict`: "honest", "too narrow", "too wide" or "too few rows". Rows with no
    outcome or no bounded band are left out.

    - `frame`: outcomes, and bands such as `model-lo-90` and `model-hi-90` or quantiles such as `0.1`.
    - `by`: "horizon", "series", "period", "size" (of the forecast), any column, or a list of these.
    - `forecasts`: the forecasts to audit. By default, all that have bands.
    - `band` and `level`: the lower and upper column of a band whose names do not say its level, and that
      level in percent.
    - `freq` and the names of columns: as in `calibrate`.

    >>> import numpy as np, pandas as pd, trueband as tb
    >>> y = np.random.default_rng(0).normal(size=1000)
    >>> frame = pd.DataFrame({"ds": range(1000), "y": y, "model-lo-90": -1.0, "model-hi-90": 1.0})
    >>> tb.audit(frame)["verdict"].item()
    'too narrow'
    """
    columns = Columns(frame)
    named = {"id": id_col, "time": time_col, "y": target_col, "cutoff": cutoff_col}
    roles = columns.roles(named, forecasts, (), None, None, stated_band(band, level))
    rows = Rows(columns, roles, freq)
    table = audit_table(rows, find_keys(rows, [by] if isinstance(by, str) else list(by or ()))).reset_index(
        drop=True
    )
    library = columns.frame.implementation
    return table if library.is_pandas() else nw.from_arrow(pa.table(table), backend=library).to_native()
