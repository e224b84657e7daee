"""Telling the user what the bands achieved, in words and in a figure."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from trueband import metrics
from trueband.daily.banding import Banded
from trueband.daily.reading import Source
from trueband.daily.steps import GRACE
from trueband.data.wording import names, quoted
from trueband.online.levels import band_name
from trueband.online.scores import Pair


def describe(source: Source, banded: Banded, levels: tuple[float, ...]) -> Iterator[str]:
    reading, table = source.reading, banded.table
    made = (
        f"forecasts from {names(reading.forecasts)}" if reading.forecasts else "forecasts by the Theta method"
    )
    yield f"Outcomes from {quoted(reading.y)}, {made}."
    if source.spare:
        yield f"Not used: {names(source.spare)}. If one holds your forecasts, name it with --forecast."
    for name in source.names:
        scored = table[table["y"].notna() & table[name].notna()]
        for level in levels if len(scored) else ():
            lower, upper = _band(scored, name, level)
            coverage, widths = (
                metrics.covered(scored["y"].to_numpy(), lower, upper).mean(),
                metrics.widths(lower, upper),
            )
            unbounded = np.count_nonzero(np.isinf(widths))
            yield (
                f"{quoted(name)} at {level:.12g}%: coverage {coverage:.1%} of {len(scored):,} outcomes, "
                f"median width {metrics.width_quantiles(widths, 0.5):.4g}"
                + (f", {unbounded:,} unbounded." if unbounded else ".")
            )
    if banded.late:
        yield (
            f"Late or revised outcomes: {banded.late:,}. Later bands treat them as on time. "
            "If outcomes are always this late, raise --ahead."
        )
    if banded.closed:
        yield (
            f"Left out {banded.closed:,} rows that the state has closed: it takes changes to the last "
            f"{GRACE} steps only. To revise older ones, run on the whole history."
        )


def arrivals(state: Path, before: list[str], after: list[str]) -> list[str]:
    """A mistyped path or name starts afresh, so whatever is new is announced."""
    if not before:
        return [f"Started a new state in {state}."]
    return [f"New series: {names(after[len(before) :])}."] if len(after) > len(before) else []


def _band(table: pd.DataFrame, name: str, level: float) -> Pair:
    return table[band_name(name, "lo", level)].to_numpy(), table[band_name(name, "hi", level)].to_numpy()


def plot(path: Path, source: Source, banded: Banded, levels: tuple[float, ...]) -> None:
    """A panel for each series and forecast. Where a time has several forecasts, the latest is drawn."""
    from trueband.report import bands

    table, panels = banded.table.dropna(subset="ds"), []
    if "cutoff" in table:
        table = table.sort_values(["series", "ds", "cutoff"]).drop_duplicates(["series", "ds"], keep="last")
    for series, rows in table.groupby("series"):
        times = rows["ds"].dt.tz_localize(None) if rows["ds"].dtype.kind == "M" else rows["ds"].astype(float)
        for name in source.names:
            title = ", ".join([banded.ids[series] or source.reading.y, *[name] * (len(source.names) > 1)])
            drawn = {level: _band(rows, name, level) for level in levels}
            panels.append(
                bands.Banded(title, times.to_numpy(), rows["y"].to_numpy(), drawn, rows[name].to_numpy())
            )
    bands.draw_bands(path, panels)
