"""Computing the bands of every model in a long table, and of its totals. Frames and files share this."""

import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trueband.api.request import Request, band_name
from trueband.data.roles import Model, Roles, band_level
from trueband.engine.loop import NEVER
from trueband.engine.run import Resumption
from trueband.support.errors import InputError, unknown
from trueband.support.messages import Origin, quoted
from trueband.table.forecasts import Forecasts, Integers
from trueband.table.steps import Name
from trueband.table.totals import Aggregate, group_sums, learnt_once, running_totals


class Contents(NamedTuple):
    """The table's models and covariates, and which totals are wanted."""

    models: list[Model]
    covariates: dict[str, bool]  # For each covariate's name, whether it holds text.
    cumulative: bool = False
    aggregates: Sequence[Aggregate] = ()

    @property
    def columns(self) -> list[str]:
        return [*(column for model in self.models for column in model.columns), *self.covariates]

    @property
    def has_totals(self) -> bool:
        return self.cumulative or bool(self.aggregates)


class TableBands(NamedTuple):
    """The bands of a table's own rows, or of one kind of sum over its series."""

    kept_ids: Sequence[str] | None  # None for the table's own rows.
    rows: Integers | slice  # For each result, the table's row that has its time and cutoff.
    y: np.ndarray
    forecasts: dict[str, np.ndarray]
    bands: dict[str, np.ndarray]


def band(
    request: Request,
    table: Forecasts,
    contents: Contents,
    values: dict[str, np.ndarray],
    resumptions: Sequence[Resumption] = (),
) -> list[TableBands]:
    """The bands of the table's own rows, and then those of each kind of sum.

    `values` has an array for each of `contents.columns`, with a value for each of the table's rows.
    `resumptions`, if given, has one item for each item of the result.
    """
    if contents.cumulative and table.cutoff is None:
        raise InputError("Running totals start at each cutoff, so `cumulative` needs a column of cutoffs.")
    results = []
    for kind, aggregate in enumerate([None, *contents.aggregates]):
        resumption, part = resumptions[kind] if resumptions else None, f"sum {kind}" if kind else "own"
        forecasts: dict[str, np.ndarray] = {}
        bands: dict[str, np.ndarray] = {}
        for model in contents.models:
            own = with_model(table, model, contents, values)
            own, rows = group_sums(own, aggregate) if aggregate else (own, slice(None))
            own = running_totals(own) if contents.cumulative else own
            forecasts[model.name] = own.forecast
            bands |= request.columns(model.name, learnt_once(own), resumption, part)
        results.append(TableBands(aggregate.kept_ids if aggregate else None, rows, own.y, forecasts, bands))
    return results


def with_model(
    table: Forecasts, model: Model, contents: Contents, values: dict[str, np.ndarray]
) -> Forecasts:
    """The table with one model's forecasts and quantiles, and the covariates, filled in."""
    columns, levels = {}, tuple(model.quantiles.values())
    if levels:
        columns["quantiles"] = np.column_stack([values[name] for name in model.quantiles])
    if contents.covariates:
        columns["covariates"] = np.column_stack([values[name] for name in contents.covariates])
    if model.point:
        forecast = values[model.point]
    else:  # The median, or the mean of the two quantiles nearest to it.
        middle = [np.searchsorted(levels, 0.5, "right") - 1, np.searchsorted(levels, 0.5)]
        forecast = columns["quantiles"].take(middle, axis=1, mode="clip").mean(axis=1)
    labels = tuple(contents.covariates.values())
    return replace(table, forecast=forecast, columns=columns, levels=levels, labels=labels)


def follows_horizons(request: Request) -> bool:
    """Whether the method can widen its band for any horizon, even one that it has seen no errors at.

    The other methods treat each horizon as a separate series.
    """
    return request.joint and not request.rule(request.alphas, joint=True).by_horizon


def last_outcomes(table: Forecasts) -> Integers:
    """For each of the table's series, the time of its last outcome, or -NEVER."""
    edges, time, y = table.outcomes or (table.edges, table.times(), table.y)
    filled = np.append(-1, np.flatnonzero(~np.isnan(y)))
    lasts = filled[np.searchsorted(filled, edges[1:]) - 1]
    return np.where(lasts >= edges[:-1], time[lasts], -NEVER)


def beyond_ahead(request: Request, table: Forecasts, rows: Integers | slice = slice(None)) -> str | None:
    """A warning if some of these rows lie more than `ahead` steps past their series' last outcome.

    Their bands are then too narrow, unless the method follows horizons.
    """
    ends_blank = np.isnan(table.y[table.edges[1:] - 1]).any()
    if table.cutoff is not None or not ends_blank or follows_horizons(request):
        return None
    lasts = last_outcomes(table)
    reach = np.where(lasts > -NEVER, lasts + table.ahead, NEVER).repeat(np.diff(table.edges))
    if not (count := np.count_nonzero((table.times() > reach)[rows])):
        return None
    return (
        f"Rows more than `ahead` ({table.ahead}) steps beyond their series' last outcome: {count:,}. Their "
        "bands are no wider for it. Add a column of cutoffs, raise `ahead`, or use the default method."
    )


def superseded(columns: Iterable[str], contents: Contents, bands: Collection[str]) -> dict[str, str | None]:
    """The input columns to remove, each mapped to the name of the new band column that replaces it.

    The names may differ in spelling, as `X-lo-80.0` and `X-lo-80` do. With running totals, a model's own
    quantiles are still those of single steps and would mislead, so they are removed and map to None.
    """
    replacements: dict[str, str | None] = {}
    for column in columns:
        for model in contents.models:
            if (end := band_level(column, model.name)) and band_name(model.name, *end) in bands:
                replacements[column] = band_name(model.name, *end)
            elif contents.cumulative and column in model.quantiles:
                replacements[column] = None
    return replacements


def label_codes(labels: pd.Series) -> np.ndarray:
    """A numeric code for each text, or NaN for a blank. It is a hash, so it is the same in every run."""
    codes, distinct = pd.factorize(labels)
    numbers = [zlib.crc32(text.encode()) if (text := str(each).strip()) else np.nan for each in distinct]
    return np.array([*numbers, np.nan], float)[codes]


def pool_names(known: Sequence[str], series: Integers, column: pd.Series, origin: Origin) -> list[str]:
    """The name of each series' pool: `known`, filled in from a column that names a pool in each row.

    Blank cells are ignored. A series whose rows name two pools is refused.
    """
    codes, distinct = pd.factorize(column)
    pools, labels = list(known), [*map(str, distinct), ""]
    pairs = pd.DataFrame({"series": series, "code": codes}).drop_duplicates()
    for row, own, code in pairs.itertuples():
        if pools[own] and labels[code] not in (pools[own], ""):
            raise origin.error(
                f"{quoted(column.name)} changes within a series, on {origin.at(row)}. A series has one pool."
            )
        pools[own] = pools[own] or labels[code]
    return pools


def checked_aggregates(
    aggregates: object, roles: Roles, names: Sequence[Name], spell: Callable[[str], str] = str
) -> list[Aggregate]:
    """Validate the user's `aggregates`, which list the id columns that each kind of sum keeps.

    `spell` turns a name as the user typed it into the column's own name.
    """
    if not isinstance(aggregates, list | tuple) or not all(
        isinstance(kept, list | tuple) for kept in aggregates
    ):
        raise InputError("`aggregates` lists the id columns that each sum keeps, such as [['store'], []].")
    kinds = []
    for given in aggregates:
        kept = set(map(spell, given))
        for name in kept - set(roles.id):
            raise unknown("id column", name, roles.id)
        if kept == set(roles.id):
            raise InputError(f"The aggregate {list(given)} keeps every id column, so it sums over nothing.")
        kinds.append(tuple(name for name in roles.id if name in kept))
    return [Aggregate.of(kept_ids, roles.id, names) for kept_ids in dict.fromkeys(kinds)]
