"""Bands for a long frame of forecasts, in the layouts that forecasting libraries write."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd

from trueband.api.banding import Banded, Contents, band, beyond_ahead, checked_aggregates, superseded
from trueband.api.columns import Columns
from trueband.api.request import Limits, Request
from trueband.data.roles import Roles
from trueband.data.time.placement import Freq, ranks
from trueband.methods.registry import DEFAULT
from trueband.support.errors import InputError
from trueband.support.messages import FrameOrigin, Origin, names
from trueband.table.layout import Layout, lay_out
from trueband.table.steps import Name, Panel, Points

Frame = TypeVar("Frame")


def calibrate(
    frame: Frame,
    level: float | Iterable[float] = 90,
    *,
    history: Any = None,
    forecasts: str | Sequence[str] | None = None,
    covariates: str | Sequence[str] = (),
    quantiles: float | Iterable[float] | None = None,
    cumulative: bool = False,
    aggregates: Sequence[Sequence[str]] = (),
    pool: bool | str = True,
    ahead: int | None = None,
    method: Any = DEFAULT,
    seasonal_period: int | None = None,
    limits: Limits = (None, None),
    freq: Freq | None = None,
    id_col: str | Sequence[str] = "unique_id",
    time_col: str = "ds",
    target_col: str = "y",
    cutoff_col: str = "cutoff",
    **settings: Any,
) -> Frame:
    """A copy of a frame with `<forecast>-lo-<level>` and `<forecast>-hi-<level>` added.

    The frame has `ds`, `y`, perhaps `unique_id` and `cutoff`, and `forecasts`: by default, its other numeric
    columns. Each row's band uses only what was known at its cutoff. Without cutoffs, every forecast was made
    `ahead` steps before its time, by default 1. It may be a pandas, Polars, Arrow or DuckDB table.

    `history` is a frame of earlier outcomes, and `covariates` are columns that were known at the cutoff.
    Series learn from each other, unless `pool` is False, or names a column whose values keep them apart.

    `level` is in percent, and wider levels contain narrower ones. `quantiles` such as 0.98 add
    `<forecast>-q-98`. With `cumulative`, outcomes, forecasts and bands are running totals from each cutoff.
    Each of `aggregates` lists the id columns that a sum over series keeps, and adds rows for those sums.

    `limits` bound the bands, as (0, 1) does for shares. The season comes from the times' frequency unless it
    is given. `settings` are those of `intervals`.
    """
    settings |= {"ahead": ahead, "seasonal_period": seasonal_period}
    request = Request.of_levels(level, quantiles, limits, method, **settings)
    columns = Columns(frame)
    past = None if history is None else Columns(history, "the history")
    stated = {"id": id_col, "time": time_col, "y": target_col, "cutoff": cutoff_col}
    roles = columns.roles(stated, forecasts, covariates, pool if isinstance(pool, str) else None, past)
    if roles.cutoff and ahead is not None:
        raise InputError("The cutoffs say how far ahead each forecast is. Leave out ahead, or drop them.")
    y = columns.numbers(roles.y) if roles.y in columns else np.full(len(columns.frame), np.nan)
    points, series = columns.points(roles, y)
    earlier, earlier_y = None, None
    if past is not None:
        earlier, series = read_history(past, roles, points, series)
        earlier_y = past.numbers(roles.y)

    texts = {name: not columns.holds_numbers(name) for name in roles.covariates}
    contents = Contents(roles.models, texts, cumulative, checked_aggregates(aggregates or (), roles, series))
    values = columns.of_contents(contents)
    pools = columns.pools(roles.pool, points, len(series)) if pool else None
    if freq == "rows":
        if points.cutoff is not None or earlier or aggregates:
            raise InputError("Cutoffs, sums and a history need a time step, not freq='rows'.")
        if id_col and not roles.id:
            columns.refuse_joined_series(roles)
        # Ranks say nothing of when things happened in other series, so each series is alone.
        points, pools, freq = points._replace(time=ranks(points.time, points.series)), None, 1
    panel = Panel(series, pools, freq, ahead or 1, seasonal_period, summed=bool(aggregates))
    layouts = lay_out(points, earlier, panel, FrameOrigin())
    del earlier  # A long history takes gigabytes.

    added: dict[str, np.ndarray] = {}
    sums: list[Banded] = []
    for layout in layouts:
        layout.refuse_conflicts({roles.y: y} | values, Origin())
        own_y = layout.spread(y)
        refuse_conflicts_in_history(layout, earlier_y)
        table = layout.judged_by(own_y, layout.outcomes(own_y, earlier_y))
        own, *others = band(
            request, table, contents, {name: layout.spread(each) for name, each in values.items()}
        )
        for name, column in _columns_of(own, roles).items():
            if name in own.bands or contents.has_totals or (name == roles.y and name not in columns):
                added.setdefault(name, np.empty(len(y)))[layout.rows] = column[layout.places]
        sums += [each._replace(rows=layout.sources()[each.rows]) for each in others]
        if warning := beyond_ahead(request, table):
            warnings.warn(warning, stacklevel=2)

    result = _with_columns(columns.frame, added, superseded(columns, contents, added))
    result = _with_sums(result, sums, roles, columns) if sums else result
    source: Any = nw.from_native(frame, pass_through=True)
    return (result.lazy(source.implementation) if isinstance(source, nw.LazyFrame) else result).to_native()


def read_history(
    history: Columns, roles: Roles, rows: Points, series: list[Name]
) -> tuple[Points, list[Name]]:
    """Its points, and the names of all series. One that has no rows yet counts in its pool and its sums."""
    times, (codes, own) = history.times(roles.time[0], like=rows.time), history.names(roles.id)
    known = set(series)
    if len(times) and known.isdisjoint(own):
        raise InputError(f"No series of the history is in the frame. Compare their {names(roles.id)}.")
    series = [*series, *(name for name in own if name not in known)]
    places = {name: code for code, name in enumerate(series)}
    return Points(np.array([places[name] for name in own], np.int32)[codes], times), series


def refuse_conflicts_in_history(layout: Layout, y: np.ndarray | None) -> None:
    """Otherwise the order of its rows would decide which outcome counts."""
    if y is None or not len(y):
        return
    slots = layout.history_slots
    values = layout.outcomes(np.full(len(layout.table.y), np.nan), y)[slots]
    if ((values != y) & ~np.isnan(y) & (slots >= 0)).any():
        raise InputError(
            "The history has two outcomes for one series and time. Keep one of them, or add them up."
        )


def _columns_of(banded: Banded, roles: Roles) -> dict[str, np.ndarray]:
    return {roles.y: banded.y} | banded.forecasts | banded.bands


def _with_columns(
    frame: nw.DataFrame[Any], added: dict[str, np.ndarray], heirs: dict[str, str | None]
) -> nw.DataFrame[Any]:
    """A new column stands where the one that it replaces did."""
    labels = {str(label): label for label in frame.columns}  # pandas' may be numbers, such as 0.1.
    renamed = {new: old for old, new in heirs.items() if new and new not in labels}
    gone = [labels[old] for old, new in heirs.items() if old != new and old not in renamed.values()]
    if heirs:
        frame = frame.drop(gone).rename({old: new for new, old in renamed.items()})
    if isinstance(native := frame.to_native(), pd.DataFrame):
        return nw.from_native(native.assign(**added))  # By position: a joined frame repeats its index labels.
    return frame.with_columns(nw.new_series(*each, backend=frame.implementation) for each in added.items())


def _with_sums(
    frame: nw.DataFrame[Any], sums: list[Banded], roles: Roles, given: Columns
) -> nw.DataFrame[Any]:
    """The sums' rows after the frame's own. The ids that they sum over, and other columns, are null."""
    times = [*roles.time, *filter(None, [roles.cutoff, roles.fold])]
    if isinstance(native := frame.to_native(), pd.DataFrame):
        index = {name: given[name].to_native().array for name in (*roles.id, *times) if name not in native}
        native = pd.concat([pd.DataFrame(index), native.reset_index(drop=True)], axis=1)
        # NumPy's integers would turn into floats to hold a null.
        whole = native.select_dtypes(["integer", "bool"]).columns.difference(times)
        frame = nw.from_native(native.astype(native[whole].convert_dtypes().dtypes.to_dict()))
    parts = [frame]
    for each in sums:
        keys = frame.select(*(each.kept_ids or ()), *times)[each.rows]
        parts.append(_with_columns(keys, _columns_of(each, roles), {}))
    return nw.maybe_reset_index(nw.concat(parts, how="diagonal"))
