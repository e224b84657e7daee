"""The bands of every model in a long table, and of its totals: the part that frames and files share."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from trueband.api.request import Request
from trueband.engine.run import Resumption
from trueband.support.errors import InputError, unknown
from trueband.table.forecasts import KEYS_A_SERIES, Forecasts, Integers
from trueband.table.roles import Model
from trueband.table.totals import group_sums, learnt_once, running_totals


class Contents(NamedTuple):
    """What a table holds beside its times and outcomes, and what is to be derived from it."""

    models: list[Model]
    covariates: dict[str, bool]  # Whether each holds text.
    cumulative: bool = False
    aggregates: Sequence[Sequence[str]] = ()  # For each kind of sum, the id columns that it keeps.

    @property
    def columns(self) -> list[str]:
        return [*(column for model in self.models for column in model.columns), *self.covariates]


class Banded(NamedTuple):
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
    groups: Sequence[Integers] = (),
    resumption: Resumption | None = None,
) -> Iterator[Banded]:
    """`values` has each of `contents.columns` for the table's rows. For each of the aggregates, `groups` has
    the number of the sum that each series goes into, by the series' code."""
    if contents.cumulative and table.cutoff is None:
        raise InputError("Running totals start at each cutoff, so `cumulative` needs a column of cutoffs.")
    assert table.keys is not None
    for kind, kept_ids in enumerate([None, *contents.aggregates]):
        rows: Integers | slice = slice(None)
        bands: dict[str, np.ndarray] = {}
        y, forecasts = table.y, {}
        for model in contents.models:
            own = _with_model(table, model, contents, values)
            if kind:
                own, rows = group_sums(own, groups[kind - 1][table.keys // KEYS_A_SERIES], -kind)
            own = running_totals(own) if contents.cumulative else own
            y, forecasts[model.name] = own.y, own.forecast
            bands |= request.columns(
                model.name, learnt_once(own), resumption, f"sum {kind}" if kind else "own"
            )
        yield Banded(kept_ids, rows, y, forecasts, bands)


def _with_model(
    table: Forecasts, model: Model, contents: Contents, values: dict[str, np.ndarray]
) -> Forecasts:
    columns, levels = {}, tuple(model.quantiles.values())
    if levels:
        columns["quantiles"] = np.column_stack([values[name] for name in model.quantiles])
    if contents.covariates:
        columns["covariates"] = np.column_stack([values[name] for name in contents.covariates])
    if model.point:
        forecast = values[model.point]
    else:  # The median, or the mean of the two quantiles nearest to it.
        middle = np.clip(
            [np.searchsorted(levels, 0.5, "right") - 1, np.searchsorted(levels, 0.5)], 0, len(levels) - 1
        )
        forecast = columns["quantiles"][:, middle].mean(axis=1)
    labels = tuple(contents.covariates.values())
    return replace(table, forecast=forecast, columns=columns, levels=levels, labels=labels)


def label_codes(labels: pd.Series) -> np.ndarray:
    """A number for each text that does not depend on the other texts. NaN where one is missing."""
    codes, distinct = pd.factorize(labels)
    numbers = [zlib.crc32(text.encode()) if (text := str(each).strip()) else np.nan for each in distinct]
    return np.array([*numbers, np.nan], float)[codes]


def checked_aggregates(
    aggregates: object, ids: list[str], spell: Callable[[str], str] = str
) -> list[list[str]]:
    """The id columns that each kind of sum keeps."""
    if not isinstance(aggregates, list | tuple) or any(isinstance(kept, str) for kept in aggregates):
        raise InputError("`aggregates` lists the id columns that each sum keeps, such as [['store'], []].")
    kinds = [[spell(name) for name in kept] for kept in aggregates]
    for kept in kinds:
        for name in set(kept) - set(ids):
            raise unknown("id column", name, ids)
        if set(kept) == set(ids):
            raise InputError(f"The aggregate {kept} keeps every id column, so it would sum over nothing.")
    return kinds
