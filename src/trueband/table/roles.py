"""Giving the columns of a frame or a file their roles."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from trueband.data.files.cells import FORECAST_NAMES, ID_NAMES, Kind, key
from trueband.data.files.columns import id_column, time_columns, y_column
from trueband.data.files.table import Table
from trueband.support.messages import names, option, quoted

_NUMBER = r"(?P<number>\d+(?:\.\d+)?)"
# How libraries name a quantile of the forecast X, and its level from the number in the name. Where a name
# gives no number, the level is that of the library's default band.
_QUANTILES = {
    rf"(?P<forecast>.+)-lo-{_NUMBER}": lambda level: (100 - level) / 200,  # Nixtla's libraries, and our own.
    rf"(?P<forecast>.+)-hi-{_NUMBER}": lambda level: (100 + level) / 200,
    rf"(?P<forecast>.+)-q-{_NUMBER}": lambda percent: percent / 100,
    rf"(?P<forecast>.+)[-_]ql?{_NUMBER}": lambda level: level,  # neuralforecast and darts.
    r"(?P<forecast>.+)-median": lambda _: 0.5,
    r"(?:q_?|forecast_)?(?P<number>0?\.\d+)": lambda level: level,  # AutoGluon, Chronos and skforecast.
    r"(?P<forecast>.+)_lower|lower_bound": lambda _: 0.1,  # Prophet and skforecast.
    r"(?P<forecast>.+)_upper|upper_bound": lambda _: 0.9,
}
# The parameters of a distribution, as neuralforecast names them, and counters that stand beside forecasts.
_NO_FORECAST = re.compile(
    r".+-(loc|scale|df|logits|total_count|log_mu|(mu|std|lambda|probs|total_count|weight)-\d+)"
    r"|index|level_\d+|Unnamed: \d+|column \d+|h|horizon|step|fold|window"
)
_POINT_NAMES = ("mean", "predictions", "prediction", "pred")


class Model(NamedTuple):
    """One model's forecasts. It has a column of point forecasts, or of quantiles, or both."""

    name: str
    point: str | None
    quantiles: dict[str, float]  # Each column's level, rising.

    @property
    def columns(self) -> list[str]:
        return [*filter(None, [self.point]), *self.quantiles]


class Roles(NamedTuple):
    id: list[str]
    time: list[str]
    cutoff: str | None
    fold: str | None  # Numbers the windows of a backtest, and so gives the cutoffs.
    y: str
    models: list[Model]
    covariates: list[str]
    spare: list[str]  # Columns of numbers that could be forecasts, in a table that has none.


def find_roles(
    table: Table,
    ids: Sequence[str] | None = None,
    forecasts: Sequence[str] | None = None,
    covariates: Sequence[str] = (),
    cutoff: str | None = None,
    numeric: Collection[str] | None = None,
    others: Sequence[str] = (),
) -> Roles:
    """Roles that are not stated, here or in the table's options, are found from names and contents.

    A frame says which columns are `numeric`, and any of them may be a forecast. In a file they are forecasts
    only beside `ds` and `y`, or a cutoff. `others` are columns that have some other use.
    """
    ids = list(map(table.column, ids)) if ids else _ids(table, numeric is not None)
    covariates = list(dict.fromkeys(map(table.column, covariates)))
    cutoff = table.column(cutoff) if cutoff else table.find("cutoff")
    fold = None if cutoff else table.find("fold")
    taken = [*ids, *covariates, *others, cutoff, fold, table.find(table.options.y or "y")]
    quantiles = _quantiles([name for name in table.columns if name not in taken])
    if forecasts is None:
        named = _evident_forecasts([name for name in table.columns if name not in taken], quantiles, table)
    else:
        named = [_stated_forecast(table, name, quantiles) for name in forecasts]

    taken = [*taken[:-1], *named, *(column for own in quantiles.values() for column in own)]
    time = time_columns(table, [*taken, *(name for name in quantiles if name)])
    y = y_column(table, [*taken, *time, *(() if table.options.y else quantiles.keys() - {table.find("y")})])
    if y in covariates:
        raise table.origin.error(f"{quoted(y)} is the outcome, so it cannot be a covariate.")
    free = [
        name for name in table.columns if name not in (*taken, *time, y) and not _NO_FORECAST.fullmatch(name)
    ]
    spare = [
        name for name in free if (table.kinds[name] is Kind.NUMBER if numeric is None else name in numeric)
    ]
    if forecasts is None and not named:
        any_number = (
            numeric is not None or cutoff or fold or [key(name) for name in (*time, y)] == ["ds", "y"]
        )
        named = [name for name in spare if any_number or quantiles.get(name)]
        named += [name for name, own in quantiles.items() if _stands_alone(name, own, table)]
    if "" in quantiles and len(named) < 2 and (named or forecasts is None):  # Bare levels, such as `0.1`.
        named = named or ["forecast"]
        quantiles[named[0]] = quantiles.get(named[0], {}) | quantiles[""]
    models = [_model(table, name, quantiles.get(name, {})) for name in dict.fromkeys(named)]
    return Roles(ids, time, cutoff, fold, y, models, covariates, [] if models else spare)


def band_level(column: str, forecast: str) -> tuple[str, float] | None:
    """The end and the level, if this is a band or a quantile of the forecast as we write them."""
    found = re.fullmatch(rf"{re.escape(forecast)}-(lo|hi|q)-{_NUMBER}", column)
    return (found[1], float(found[2])) if found else None


def _ids(table: Table, by_name_only: bool) -> list[str]:
    if "level" in table.columns and "pred" in table.columns:  # skforecast's name for a series.
        return ["level"]
    if by_name_only:
        return [name for name in table.columns if key(name) in ID_NAMES][:1]
    return list(filter(None, [id_column(table)]))


def _quantiles(columns: list[str]) -> dict[str, dict[str, float]]:
    """The columns that hold quantiles, with their levels, by the forecast that they name, or by ""."""
    found: dict[str, dict[str, float]] = {}
    for column in columns:
        for pattern, level_of in _QUANTILES.items():
            if match := re.fullmatch(pattern, column):
                parts = match.groupdict()
                if 0 < (level := round(level_of(float(parts.get("number") or 0)), 12)) < 1:
                    found.setdefault(parts.get("forecast") or "", {})[column] = level
                    break
    return found


def _evident_forecasts(free: list[str], quantiles: dict[str, dict[str, float]], table: Table) -> list[str]:
    """The one column whose name says that it is the forecast, so that other numbers are not."""
    called = [name for name in free if key(re.sub(r" \(column \d+\)$", "", name)) in FORECAST_NAMES]
    if len(called) > 1:
        raise table.origin.error(
            f"any of {names(called)} could be the forecast. Name one with {option('forecast')}."
        )
    if not called and "yhat" in quantiles:  # Prophet puts the parts of its forecast beside it.
        called = [name for name in free if name == "yhat"]
    if not called and ("" in quantiles or "fold" in table.columns):
        called = [name for name in _POINT_NAMES if name in free][:1]
    return called


def _stated_forecast(table: Table, name: str, quantiles: dict[str, dict[str, float]]) -> str:
    if name in quantiles and name not in table.columns:
        return name
    column = table.column(name)
    return column.removesuffix("-median")


def _stands_alone(name: str, quantiles: dict[str, float], table: Table) -> bool:
    """Whether these are the quantiles of a model that gave no point forecast."""
    levels = [level for column, level in quantiles.items() if not column.endswith(("_lower", "_upper"))]
    return bool(name and levels) and name not in table.columns and min(levels) <= 0.5 <= max(levels)


def _model(table: Table, name: str, quantiles: dict[str, float]) -> Model:
    by_level = {level: column for column, level in quantiles.items()}
    rising = {column: level for level, column in sorted(by_level.items())}
    return Model(name, name if name in table.columns else None, rising)
