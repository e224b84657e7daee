"""Telling the user what the bands achieved, in words and in a figure."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from trueband import metrics
from trueband.api.banding import beyond_ahead
from trueband.api.request import Request, band_name
from trueband.daily.closing import GRACE
from trueband.daily.merging import Merged
from trueband.daily.output import Shown, forecast_name
from trueband.data.roles import Roles
from trueband.support.messages import names, quoted
from trueband.table.forecasts import Forecasts
from trueband.table.steps import Name


def arrivals(state: Path, before: list[Name], after: list[Name]) -> list[str]:
    """A line that announces a new state or new series, since a mistyped path or name would start afresh."""
    if not before:
        return [f"Started a new state in {state}."]
    new = [", ".join(name) for name in after[len(before) :]]
    return [f"New series: {names(new)}."] if new else []


def describe(roles: Roles, parts: list[Shown], levels: tuple[float, ...]) -> Iterator[str]:
    models = [model.name for model in roles.models]
    made = f"forecasts from {names(models)}" if models else "forecasts by the Theta method"
    yield f"Outcomes from {quoted(roles.y)}, {made}."
    if roles.spare:
        yield f"Not used: {names(roles.spare)}. If one holds your forecasts, name it with --forecast."
    own = [part.banded for part in parts if part.banded.kept_ids is None]
    y = np.concatenate([part.y for part in own])
    for model in own[0].forecasts:
        made_here = ~np.isnan(np.concatenate([part.forecasts[model] for part in own]))
        for level in levels:
            ends = (band_name(model, end, level) for end in ("lo", "hi"))
            lower, upper = (np.concatenate([part.bands[end] for part in own])[made_here] for end in ends)
            if len(lower):
                record = _record(y[made_here], lower, upper)
                yield f"{quoted(forecast_name(roles, model))} at {level:.12g}%: {record}"


def _record(y: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> str:
    """A phrase on a band's coverage and width. Unbounded bands cover anything, so they are left out."""
    widths = metrics.widths(lower, upper)
    bounded = np.isfinite(widths) | np.isfinite(upper) & (lower == -np.inf).all()
    if not bounded.any():
        return (
            "every band is unbounded, as too few outcomes were known at the cutoffs. Give earlier outcomes "
            "with --history, or more backtest windows."
        )
    scored, unbounded = bounded & ~np.isnan(y), np.count_nonzero(~bounded)
    hits = metrics.covered(y, lower, upper)[scored]
    coverage = f"coverage {hits.mean():.1%} of {len(hits):,} outcomes" if len(hits) else "no outcome yet"
    rest = f". {unbounded:,} more bands are unbounded, for want of earlier outcomes." if unbounded else "."
    return f"{coverage}, median width {metrics.width_quantiles(widths[bounded], 0.5):.4g}{rest}"


def notes(merged: Merged, request: Request, pool_column: str | None) -> Iterator[str]:
    table, rows = merged.table, merged.shown["row"].to_numpy()
    if table.count > 1 and request.joint and request.rule(request.alphas, joint=True).longest_round:
        yield _pooling(table, pool_column)
    if warning := beyond_ahead(request, table, rows[rows >= 0]):
        yield warning
    if merged.late:
        yield (
            f"Late or revised outcomes: {merged.late:,}. Later bands treat them as on time. "
            "If outcomes are always this late, raise --ahead."
        )
    if merged.left_out:
        yield (
            f"Left out {merged.left_out:,} rows that the state has closed: it takes changes to the last "
            f"{GRACE} steps only. To revise older ones, run on the whole history."
        )


def _pooling(table: Forecasts, column: str | None) -> str:
    if table.pools is None:
        return f"Each of the {table.count:,} series was calibrated alone."
    pools = len(np.unique(table.pools))
    by = quoted(column) if column else "the day or time at which their steps begin"
    return f"Pooled {table.count:,} series" + (f" in {pools:,} pools, by {by}." if pools > 1 else ".")


def plot(path: Path, parts: list[Shown], series: list[Name], y: str, levels: tuple[float, ...]) -> None:
    """A panel for each series and forecast. Where a time has several forecasts, the latest is drawn."""
    from trueband.report import bands

    panels = []
    for keys, banded in (part for part in parts if part.banded.kept_ids is None):
        keys = keys.reset_index(drop=True).dropna(subset="ds")
        keys = keys.sort_values(list(keys.columns.drop("line"))).drop_duplicates(
            ["series", "ds"], keep="last"
        )
        for code, rows in keys.groupby("series"):
            times, at = pd.Index(rows["ds"]), rows.index.to_numpy()
            times = times.tz_localize(None) if times.dtype.kind == "M" else times.astype(float)
            for model, forecast in banded.forecasts.items():
                title = ", ".join([*(series[code] or [y]), *[model] * (len(banded.forecasts) > 1)])
                ends = {
                    level: [banded.bands[band_name(model, end, level)] for end in ("lo", "hi")]
                    for level in levels
                }
                drawn = {level: (lower[at], upper[at]) for level, (lower, upper) in ends.items()}
                panels.append(bands.Banded(title, times.to_numpy(), banded.y[at], drawn, forecast[at]))
    bands.draw_bands(path, panels)
