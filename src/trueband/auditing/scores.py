"""The audit's table: how each band did in each group of rows, and the verdict."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from trueband import metrics
from trueband.auditing.groups import Derived, Key, groups_of
from trueband.auditing.rows import Rows
from trueband.auditing.tally import Blocks, Tally

HONEST, TOO_NARROW, TOO_WIDE, TOO_FEW = "honest", "too narrow", "too wide", "too few rows"
FIGURES = [
    *("rows", "coverage", "coverage_low", "coverage_high", "below_share", "above_share"),
    *("median_width", "interval_score", "verdict"),
]
ENOUGH_ROWS = 40  # With less evidence than this many independent rows give, a bad band could pass as honest.


def audit_table(rows: Rows, keys: Sequence[Key] = ()) -> pd.DataFrame:
    """A row for each band and group, indexed by the band's index in `rows.bands` and the group's number."""
    tables: list[pd.DataFrame] = []
    for model, bands in groupby(rows.bands, lambda band: band.model):
        if not tables or Derived.SIZE in keys:
            codes, labels = groups_of(rows, keys, model)
            labels = labels.rename(columns={name: f"by_{name}" for name in ("forecast", "level", *FIGURES)})
            blocks = None
        for band in bands:
            lower, upper = rows.ends(band)
            is_scored = ~(np.isnan(rows.y) | np.isnan(lower) | np.isnan(upper))
            if blocks is None or not np.array_equal(is_scored, blocks.is_scored):
                blocks = Blocks(codes, rows.steps[0], rows.first_steps, is_scored)
            if is_scored.any():
                tally = blocks.tally(rows.y, lower, upper, 1 - band.level / 100)
                figures = _figures(tally, band.level / 100).set_axis(blocks.filled)
            else:
                figures = pd.DataFrame(dict.fromkeys(FIGURES, np.nan) | {"rows": 0, "verdict": TOO_FEW}, [-1])
            names = pd.DataFrame({"forecast": band.forecast, "level": band.level}, figures.index)
            tables.append(pd.concat([names, labels.reindex(figures.index), figures], axis=1))
    return pd.concat(tables, keys=range(len(tables)), names=["band", "code"])


def _figures(tally: Tally, promised: float) -> pd.DataFrame:
    low, high = metrics.wilson_interval(tally.coverage, tally.effective_rows)
    faults = [high < promised, low > promised, tally.effective_rows < ENOUGH_ROWS]
    verdict = pd.array([TOO_NARROW, TOO_WIDE, TOO_FEW, HONEST], "str")[np.select(faults, [0, 1, 2], 3)]
    tails = tally.below_share, tally.above_share
    figures = (tally.rows, tally.coverage, low, high, *tails, tally.median_width, tally.score, verdict)
    return pd.DataFrame(dict(zip(FIGURES, figures, strict=True)))
