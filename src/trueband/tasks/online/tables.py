"""Data sets that are tables: many series in one, with forecasts from cutoffs or with none yet."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from trueband.api.banding import Contents, with_model
from trueband.api.columns import Columns
from trueband.api.frames import read_history, refuse_conflicts_in_history
from trueband.data.contract import cutoff_column
from trueband.data.files.cells import Kind
from trueband.data.files.columns import listed
from trueband.data.files.ids import read_ids, read_names
from trueband.data.files.table import Table
from trueband.data.files.times import read_times
from trueband.data.roles import Model, Roles, Stated, find_roles
from trueband.support.messages import Origin, option
from trueband.table.forecasts import KEYS_A_SERIES, Forecasts
from trueband.table.layout import lay_out
from trueband.table.steps import Panel
from trueband.tasks.online.config import SeriesEntry

_BLANK = "\0"  # The name of a column of missing forecasts, which no file has.
_NO_MODEL = Model("", _BLANK, {})


@dataclass(frozen=True)
class LongTable:
    name: str
    models: dict[str, Forecasts]  # Its own forecasts, by the model's name.
    steps: Forecasts  # If it has none: a row for each step of each series, with a blank forecast.
    ids: list[str]
    groups: list[str] | None  # The group of each series.
    ahead: int | None = None  # The horizon that a registered data set comes with.


def table_of_file(
    name: str, table: Table, history: Table | None, entry: SeriesEntry, period: int | None
) -> LongTable:
    roles = _roles(table, history, entry, numeric=None)
    rows = _typed(table, roles, [*roles.covariates, *entry.past_covariates], [roles.pool, entry.group])
    past = None
    if history:
        y = history.find(roles.y)
        history = replace(history, options=replace(history.options, y=history.options.y or y))
        own = find_roles(history, Stated(roles.id, forecasts=[]))._replace(cutoff=None, fold=None)
        past = _typed(history, own, [], []).rename(columns={own.y: roles.y, own.time[0]: roles.time[0]})
        past = past.rename(columns=dict(zip(own.id, roles.id, strict=False)))
    return _laid_out(
        name, Columns(rows), past, roles._replace(time=roles.time[:1]), entry, period, table.origin
    )


def table_of_frame(name: str, frame: Any, history: Any, entry: SeriesEntry, period: int | None) -> LongTable:
    columns, past = Columns(frame), None if history is None else Columns(history, "the history")
    numeric = [each for each in columns if columns.holds_numbers(each)]
    options = entry.read_options()
    roles = _roles(columns.table(options), past.table(options) if past else None, entry, numeric)
    return _laid_out(name, columns, history, roles, entry, period, Origin(f"Data set {name!r}"))


def _roles(table: Table, history: Table | None, entry: SeriesEntry, numeric: list[str] | None) -> Roles:
    cutoff = cutoff_column(table.columns)
    stated = Stated(
        listed(table, table.options.id),
        listed(table, table.options.forecast),
        # Listing them all keeps them from being taken for forecasts.
        [*entry.covariates, *entry.past_covariates, *filter(None, [entry.group])],
        None if cutoff == table.find("fold") else cutoff,
        entry.pool if isinstance(entry.pool, str) else None,
    )
    roles = find_roles(table, stated, history, numeric)
    if not roles.time:
        raise table.origin.error(f"a table needs times. Name their column with {option('time')}.")
    if not roles.models and (roles.cutoff or history):
        raise table.origin.error(f"cutoffs or a history need forecasts. Name them with {option('forecast')}.")
    return roles._replace(covariates=list(map(table.column, entry.covariates)))


def _typed(table: Table, roles: Roles, covariates: list[str], labels: list[str | None]) -> pd.DataFrame:
    """The file's columns that have a role, as times, numbers and text."""
    series = read_names(table, roles.id)[0]
    columns: dict[str, Any] = {
        name: table.text(table.column(name)).to_pandas() for name in filter(None, labels)
    }
    for name in [*roles.id, *filter(None, [roles.fold])]:
        columns[name] = pd.Categorical.from_codes(*read_ids(table, name))
    for name in covariates:
        is_number = table.kinds[table.column(name)] is Kind.NUMBER
        columns[name] = (table.numbers if is_number else table.values)(table.column(name))
    for name in [roles.y, *(column for model in roles.models for column in model.columns)]:
        columns[name] = table.numbers(name) if name in table.columns else np.nan
    for names in [roles.time, *([[roles.cutoff]] if roles.cutoff else [])]:
        columns[names[0]] = read_times(table, names, series)
    return pd.DataFrame(columns)


def _laid_out(
    name: str,
    columns: Columns,
    history: Any,
    roles: Roles,
    entry: SeriesEntry,
    period: int | None,
    origin: Origin,
) -> LongTable:
    y = columns.numbers(roles.y) if roles.y in columns else np.full(len(columns.frame), np.nan)
    points, series = columns.points(roles, y)
    earlier, earlier_y = None, None
    if history is not None:
        past = Columns(history, "the history")
        (earlier, series), earlier_y = read_history(past, roles, points, series), past.numbers(roles.y)
    pools = columns.pools(roles.pool, points, len(series)) if entry.pool else None
    panel = Panel(
        series,
        pools,
        entry.read_options().freq,
        period=period,
        fill=None if roles.models else 0,
        one_grid=True,
    )
    [layout] = lay_out(points, earlier, panel, origin)

    contents, late = (
        Contents(roles.models, {each: not columns.holds_numbers(each) for each in names})
        for names in (roles.covariates, entry.past_covariates)
    )
    given = columns.of_contents(contents) | columns.of_contents(late)
    layout.refuse_conflicts({roles.y: y} | given, origin)
    refuse_conflicts_in_history(layout, earlier_y)
    values, y = {key: layout.spread(column) for key, column in given.items()}, layout.spread(y)
    table = layout.judged_by(y, layout.outcomes(y, earlier_y))
    values[_BLANK] = np.full(len(y), np.nan)
    tables = {model.name: with_model(table, model, contents, values) for model in [*roles.models, _NO_MODEL]}
    for each in tables.values() if late.covariates else ():
        each.columns["past_covariates"] = np.column_stack([values[key] for key in late.covariates])

    assert table.keys is not None
    codes, steps = table.keys // KEYS_A_SERIES, tables.pop("")
    groups = columns.pools(entry.group, points, len(series)) if entry.group else None
    ids = [" / ".join(series[code]) or name for code in codes]
    return LongTable(name, tables, steps, ids, groups and [groups[code] for code in codes])
