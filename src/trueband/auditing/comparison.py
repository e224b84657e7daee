"""What trueband's bands would have done on the audited rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trueband import metrics
from trueband.api.frames import calibrate
from trueband.api.request import band_name
from trueband.auditing.rows import Band, Rows
from trueband.support.errors import InputError


def compare(rows: Rows, history: Any = None, ahead: int | None = None) -> Iterator[str]:
    """For each band with two ends, a sentence on how trueband's own would have done.

    The frame's columns must have the default names of `calibrate`, such as `ds`.
    """
    bands, roles = [band for band in rows.bands if band.lower and band.upper], rows.roles
    if not (bands and np.isfinite(rows.y).any()):
        return
    try:
        banded = calibrate(
            rows.columns.frame.to_native(),
            sorted({band.level for band in bands}),
            forecasts=[band.forecast for band in bands],
            history=history,
            ahead=ahead,
            freq=rows.freq,
            id_col=roles.id or "unique_id",
        )
    except InputError as error:
        yield f"trueband could not make bands of its own for these rows. {error}"
        return
    for band in bands:
        ends = (banded[band_name(band.forecast, end, band.level)].to_numpy() for end in ("lo", "hi"))
        yield _beside(band, np.array([rows.y, *rows.ends(band), *ends]))
    if roles.cutoff or roles.fold:
        yield "Each of trueband's bands used only the outcomes that were known at its cutoff."
    else:
        yield f"With no cutoffs, trueband took the horizon to be {ahead or 1}. Set it with --ahead."


def _beside(band: Band, columns: np.ndarray) -> str:
    """A sentence that compares the audited band with trueband's.

    `columns` has five arrays: the outcomes, the audited band's ends and trueband's. Only rows that are finite
    in all five count.
    """
    y, *ends = columns[:, np.isfinite(columns).all(axis=0)]
    if not len(y):
        return f"No outcome has a bounded band both from {band.title} and from trueband."
    given, ours = (
        f"covered {metrics.covered(y, lower, upper).mean():.1%} and scored "
        f"{metrics.interval_score(y, lower, upper, 1 - band.level / 100).mean():.4g}"
        for lower, upper in (ends[:2], ends[2:])
    )
    return f"On the same {len(y):,} rows, trueband's band would have {ours}, where {band.title} {given}."
