"""Giving the columns of a frame or a file their roles."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from trueband.data.files.cells import ID_NAMES, OUTCOME_NAMES, Kind, key
from trueband.data.files.columns import (
    forecast_column,
    id_column,
    refuse_joined_series,
    time_columns,
    y_column,
)
from trueband.data.files.table import Table
from trueband.support.errors import InputError
from trueband.support.messages import option, quoted

Quantiles = dict[str, float]  # Each column's level.

_NUMBER = r"(?P<number>\d+(?:\.\d+)?)"
# How libraries name a quantile of a forecast, and its level from the number in the name. Where a name gives
# no number, the level is that of the library's default band.
_QUANTILES = {
    rf"(?P<forecast>.+)-lo-{_NUMBER}": lambda level: (100 - level) / 200,  # Nixtla's libraries, and our own.
    rf"(?P<forecast>.+)-hi-{_NUMBER}": lambda level: (100 + level) / 200,
    rf"(?P<forecast>.+)-q-{_NUMBER}": lambda percent: percent / 100,
    rf"(?P<forecast>.+)[-_]ql?{_NUMBER}(_d[\d.]+)?": lambda level: level,  # neuralforecast and darts.
    r"(?P<forecast>.+)-median": lambda _: 0.5,
    r"(q_?|forecast_)?(?P<number>0?\.\d+)": lambda level: level,  # AutoGluon, Chronos and skforecast.
    r"(?P<forecast>.+)_lower": lambda _: 0.1,  # Prophet.
    r"(?P<forecast>.+)_upper": lambda _: 0.9,
    "lower_bound": lambda _: 0.05,  # skforecast.
    "upper_bound": lambda _: 0.95,
}
# The parameters of a distribution, as neuralforecast names them, and counters that stand beside forecasts.
_NO_FORECAST = re.compile(
    r".+-(loc|scale|df|logits|total_count|log_mu|beta_[lr]|(spline|quantile)_(knot|height)_\d+"
    r"|(mu|std|lambda|probs|total_count|weight)-\d+)"
    r"|index|level_\d+|Unnamed: \d+|column \d+|h|horizon|step|fold|window"
)
_POINT_NAMES = ("mean", "predictions", "prediction", "pred")  # Of AutoGluon, Chronos and skforecast.
_UNNAMED = ""  # Stands for the forecast of quantiles that name none, such as `0.1`.


class Model(NamedTuple):
    """One model's forecasts. It has a column of point forecasts, or of quantiles, or both."""

    name: str
    point: str | None
    quantiles: Quantiles  # In rising order.

    @property
    def columns(self) -> list[str]:
        return [*filter(None, [self.point]), *self.quantiles]


class Roles(NamedTuple):
    id: list[str]
    time: list[str]
    cutoff: str | None
    fold: str | None  # Numbers the windows of a backtest, and so gives the cutoffs.
    y: str  # Only the history may have this column.
    models: list[Model]
    covariates: list[str]
    spare: list[str]  # Columns of numbers that could be forecasts, in a table that has none.
    pool: str | None = None


class Stated(NamedTuple):
    """The roles that a user has named. The time and the outcome are among the table's own options."""

    id: Sequence[str] | None = None
    forecasts: Sequence[str] | None = None
    covariates: Sequence[str] = ()
    cutoff: str | None = None
    pool: str | None = None
    band: Quantiles | None = None  # The ends of a band whose names do not give its level.


def find_roles(
    table: Table, stated: Stated, history: Table | None = None, numeric: Collection[str] | None = None
) -> Roles:
    """Roles that are not stated are found from names and contents.

    A frame says which columns are `numeric`, and any of them may be a forecast. In a file they are forecasts
    only beside `ds` and `y`, or a cutoff.
    """
    is_frame = numeric is not None
    if numeric is None:
        numeric = [name for name in table.columns if table.kinds[name] is Kind.NUMBER]
    ids = list(map(table.column, stated.id)) if stated.id else _ids(table, numeric, is_frame)
    covariates = list(dict.fromkeys(map(table.column, stated.covariates)))
    pool = table.column(stated.pool) if stated.pool else None
    cutoff = table.column(stated.cutoff) if stated.cutoff else table.find("cutoff")
    fold = None if cutoff else table.find("fold")
    taken, evident_y = [*ids, *covariates, pool, cutoff, fold], table.find(table.options.y or "y")
    if evident_y in covariates:
        raise table.origin.error(f"{quoted(evident_y)} is the outcome, so it cannot be a covariate.")

    free = [name for name in table.columns if name not in (*taken, evident_y)]
    quantiles = _quantiles(free, evident_y)
    if stated.band:
        quantiles = {_UNNAMED: {table.column(name): level for name, level in stated.band.items()}}
    if stated.forecasts is None:
        forecasts = _evident_forecasts(table, free, quantiles)
    else:
        forecasts = [_stated_forecast(table, name, quantiles) for name in stated.forecasts]
    taken += [*forecasts, *(column for own in quantiles.values() for column in own)]
    time = time_columns(table, [*taken, *quantiles])
    y = _outcome_of_history(table, history, [*ids, *time, *covariates, *filter(None, [pool])])
    y = y or y_column(table, [*taken, *time, *quantiles])
    if stated.id is None and not (ids or cutoff or fold):
        refuse_joined_series(table, time, [name for name in free if name not in (*taken, *time, y)])

    spare = [name for name in numeric if name not in (*taken, *time, y) and not _NO_FORECAST.fullmatch(name)]
    if stated.forecasts is None and not forecasts:
        any_number = is_frame or cutoff or fold or [key(name) for name in (*time, y)] == ["ds", "y"]
        forecasts = [name for name in spare if any_number or name in quantiles]
        forecasts += [name for name, own in quantiles.items() if name and _stand_alone(name, own, table)]
        if not forecasts and _stand_alone("forecast", quantiles.get(_UNNAMED, {}), table):
            forecasts = ["forecast"]
    unnamed = quantiles.get(_UNNAMED, {}) if len(forecasts) == 1 else {}
    models = [_model(table, name, unnamed | quantiles.get(name, {})) for name in dict.fromkeys(forecasts)]
    return Roles(
        ids, time, cutoff, fold if models else None, y, models, covariates, [] if models else spare, pool
    )


def stated_band(columns: Sequence[str] | None, level: float | None) -> Quantiles | None:
    """The quantiles that a band's lower and upper column hold, from its level in percent."""
    if columns is None and level is None:
        return None
    if columns is None or len(set(columns)) != 2 or level is None or not 1 <= level < 100:
        raise InputError(
            f"Give {option('band')} a lower and an upper column, and {option('level')} a percent such as 90."
        )
    return {columns[0]: round((100 - level) / 200, 12), columns[1]: round((100 + level) / 200, 12)}


def band_level(column: str, forecast: str) -> tuple[str, float] | None:
    """The end and the level, if this is a band or a quantile of the forecast as we write them."""
    found = re.fullmatch(rf"{re.escape(forecast)}-(lo|hi|q)-{_NUMBER}", column)
    return (found[1], float(found[2])) if found else None


def _ids(table: Table, numeric: Collection[str], by_name_only: bool) -> list[str]:
    named = [name for name in table.columns if key(name) in ID_NAMES]
    if not named and "level" in table.columns and "level" not in numeric and "pred" in table.columns:
        return ["level"]  # skforecast's name for a series.
    return named[:1] if by_name_only else list(filter(None, [id_column(table)]))


def _quantiles(columns: list[str], y: str | None) -> dict[str, Quantiles]:
    """The columns that hold quantiles, by the forecast that they name. darts names the outcome instead."""
    found: dict[str, Quantiles] = {}
    for column in columns:
        for pattern, level_of in _QUANTILES.items():
            if not (match := re.fullmatch(pattern, column)):
                continue
            parts = match.groupdict()
            forecast, level = parts.get("forecast", _UNNAMED), level_of(float(parts.get("number", 0)))
            is_stray = column.endswith(("_lower", "_upper")) and forecast not in (*columns, y)
            if 0 < level < 1 and not is_stray:
                found.setdefault(_UNNAMED if forecast == y else forecast, {})[column] = round(level, 12)
                break
    return found


def _evident_forecasts(table: Table, free: list[str], quantiles: dict[str, Quantiles]) -> list[str]:
    """The one column whose name says that it is the forecast, so that other numbers are not."""
    if called := forecast_column(table, free):
        return [called]
    if "yhat" in quantiles and "yhat" in free:  # Prophet puts the parts of its forecast beside it.
        return ["yhat"]
    if _UNNAMED in quantiles or "fold" in table.columns:
        return [name for name in _POINT_NAMES if name in free][:1]
    return []


def _stated_forecast(table: Table, name: str, quantiles: dict[str, Quantiles]) -> str:
    has_only_quantiles = name in quantiles or (name == "forecast" and _UNNAMED in quantiles)
    if has_only_quantiles and not table.find(name):
        return name
    return table.column(name).removesuffix("-median")


def _outcome_of_history(table: Table, history: Table | None, keys: list[str]) -> str | None:
    """Its name, if the table has no outcomes of its own, as forecasts of the future do not."""
    if history is None or table.find(table.options.y or "y"):
        return None
    y = y_column(history, list(map(history.find, keys)))
    return None if table.find(y) or OUTCOME_NAMES.intersection(map(key, table.columns)) else y


def _stand_alone(name: str, quantiles: Quantiles, table: Table) -> bool:
    """Whether these are the quantiles of a model that gave no point forecast."""
    levels = quantiles.values()
    return name not in table.columns and min(levels, default=1) <= 0.5 <= max(levels)


def _model(table: Table, name: str, quantiles: Quantiles) -> Model:
    """Of two columns for one level, the later counts."""
    by_level = {level: column for column, level in quantiles.items()}
    rising = {column: level for level, column in sorted(by_level.items())}
    return Model(name, name if name in table.columns else None, rising)
