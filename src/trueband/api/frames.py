"""Bands for a long frame of forecasts, in the layouts that forecasting libraries write."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
import pandas as pd

from trueband.api.banding import Contents, TableBands, band, beyond_ahead, checked_aggregates, superseded
from trueband.api.columns import Columns
from trueband.api.request import Limits, Request
from trueband.data.roles import Roles
from trueband.data.time.placement import Freq
from trueband.methods.registry import DEFAULT
from trueband.support.advice import advises_its_arguments
from trueband.support.errors import InputError
from trueband.support.messages import Origin, names
from trueband.table.layout import Layout, lay_out
from trueband.table.steps import Name, Panel, Points

Frame = TypeVar("Frame")


@advises_its_arguments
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
    """A copy of a frame of forecasts, with `<forecast>-lo-<level>` and `<forecast>-hi-<level>` added.

    Each row's band uses only what was known at its cutoff. Later rows, and the order of the rows, do not
    change it.

    Parameters
    ----------
    frame : pandas, Polars, Arrow or DuckDB table
        A row for each forecast, as `cross_validation` gives in statsforecast. It has times (`ds`), outcomes
        (`y`) and one or more columns of forecasts, and may have series ids (`unique_id`), cutoffs (`cutoff`)
        and the model's own quantiles (`model-lo-80`). Rows whose outcome is still to come have a blank `y`,
        and get bands too.
    level : float or list of float, default 90
        The coverage of each band, in percent. A band always contains those of lower levels.
    history : table, optional
        Earlier outcomes, with the same id, time and outcome columns as `frame`. It may overlap the frame:
        each row sees it only up to its own cutoff. Auto needs it for good bands from a short backtest.
    forecasts : str or list of str, optional
        The columns of forecasts. By default: `forecast` if there is such a column, or else every numeric
        column that has no other role.
    covariates : str or list of str, optional
        Columns that were known at the cutoff and may explain the errors, such as a promotion. They may hold
        numbers, text or booleans, with gaps. Auto learns from them.
    quantiles : float or list of float, optional
        Single quantiles to add, as shares. 0.98 adds `<forecast>-q-98`.
    cumulative : bool, default False
        Whether to replace outcomes and forecasts by their running totals from each cutoff, and give bands for
        those, as for demand over a lead time. The frame must have cutoffs.
    aggregates : list of list of str, optional
        Sums over series, which get rows and bands of their own after the frame's rows. Each item lists the id
        columns that one kind of sum keeps: `[["store"], []]` asks for each store's total and the grand total.
    pool : bool or str, default True
        Which series learn from each other's errors: all, none, or those that have the same value in the
        column of this name.
    ahead : int, optional
        For a frame without cutoffs, how many steps before its time each forecast was made. By default 1.
    method : str or callable, default "Auto"
        The name of a built-in method, or a method of your own: see `method`.
    seasonal_period : int, optional
        The number of steps in a season. By default it follows from the time step: 24 for hours, 7 for days,
        12 for months and so on.
    limits : (float or None, float or None), optional
        The least and the greatest value of any bound, such as (0, 1) for shares. None leaves a side free.
    freq : str, int or pandas offset, optional
        The time step, such as "D". By default it is found from the times. "rows" takes each row of a series
        as one step, whatever its time.
    id_col : str or list of str, default "unique_id"
        The column or columns that tell series apart.
    time_col : str, default "ds"
        The column of times: datetimes, ISO dates or whole numbers.
    target_col : str, default "y"
        The column of outcomes. With a `history`, the frame need not have it.
    cutoff_col : str, default "cutoff"
        The column with the time of the last outcome that each forecast could use.
    **settings
        `score`, `minsize` and the method's settings, as in `intervals`.

    Returns
    -------
    table of the same kind as `frame`
        Its rows are in the same order. A new band replaces the model's own band of that level.

    References
    ----------
    docs/auto.md describes how the default method uses the history, the covariates and the pool.

    Examples
    --------
    >>> import numpy as np, pandas as pd, trueband as tb
    >>> sales = np.random.default_rng(0).poisson(40, 100)
    >>> frame = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=100), "y": sales, "model": 40.0})
    >>> bands = tb.calibrate(frame, level=[80, 95], limits=(0, None))
    >>> list(bands)
    ['ds', 'y', 'model', 'model-lo-95', 'model-lo-80', 'model-hi-80', 'model-hi-95']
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
    if freq == "rows" and id_col and not roles.id:
        columns.refuse_joined_series(roles)
    panel = Panel(series, pools, freq, ahead or 1, seasonal_period, summed=bool(aggregates))
    layouts = lay_out(points, earlier, panel, Origin())
    del earlier  # Free it now, as a long history takes gigabytes.

    added: dict[str, np.ndarray] = {}
    sums: list[TableBands] = []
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
            warnings.warn(warning, stacklevel=3)

    result = _with_columns(columns.frame, added, superseded(columns, contents, added))
    result = _with_sums(result, sums, roles, columns) if sums else result
    source: Any = nw.from_native(frame, pass_through=True)
    return (result.lazy(source.implementation) if isinstance(source, nw.LazyFrame) else result).to_native()


def read_history(
    history: Columns, roles: Roles, rows: Points, series: list[Name]
) -> tuple[Points, list[Name]]:
    """The series and time of each row of the history, and the names of all series.

    A series that is only in the history is added to the names, since it still counts in its pool and in sums.
    """
    times, (codes, own) = history.times(roles.time[0], like=rows.time), history.names(roles.id)
    known = set(series)
    if len(times) and known.isdisjoint(own):
        raise InputError(f"No series of the history is in the frame. Compare their {names(roles.id)}.")
    series = [*series, *(name for name in own if name not in known)]
    places = {name: code for code, name in enumerate(series)}
    return Points(np.array([places[name] for name in own], np.int32)[codes], times), series


def refuse_conflicts_in_history(layout: Layout, y: np.ndarray | None) -> None:
    """Refuse two different outcomes for one series and time, or the order of rows would pick between them."""
    if y is None or not len(y):
        return
    slots = layout.history_slots
    is_filled = np.zeros(slots.max() + 2, bool)
    is_filled[slots] = True
    if np.count_nonzero(is_filled) == len(slots):  # No time is repeated.
        return
    values = layout.outcomes(np.full(len(layout.table.y), np.nan), y)[slots]
    if ((values != y) & ~np.isnan(y) & (slots >= 0)).any():
        raise InputError(
            "The history has two outcomes for one series and time. Keep one of them, or add them up."
        )


def _columns_of(banded: TableBands, roles: Roles) -> dict[str, np.ndarray]:
    return {roles.y: banded.y} | banded.forecasts | banded.bands


def _with_columns(
    frame: nw.DataFrame[Any], added: dict[str, np.ndarray], replacements: dict[str, str | None]
) -> nw.DataFrame[Any]:
    """The frame with the new columns. One that replaces an old column takes its position.

    `replacements` is the result of `superseded`.
    """
    labels = {str(label): label for label in frame.columns}  # In pandas a label may be a number, such as 0.1.
    renamed = {new: old for old, new in replacements.items() if new and new not in labels}
    gone = [labels[old] for old, new in replacements.items() if old != new and old not in renamed.values()]
    if replacements:
        frame = frame.drop(gone).rename({old: new for new, old in renamed.items()})
    if isinstance(native := frame.to_native(), pd.DataFrame):
        # Arrays are assigned by position, which is safe even if the index repeats its labels.
        return nw.from_native(native.assign(**added))
    return frame.with_columns(nw.new_series(*each, backend=frame.implementation) for each in added.items())


def _with_sums(
    frame: nw.DataFrame[Any], sums: list[TableBands], roles: Roles, given: Columns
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
