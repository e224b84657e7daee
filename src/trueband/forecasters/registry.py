"""Forecasters by name: trueband's own, other libraries' and users'."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from trueband.forecasters.builtin import BUILT_INS
from trueband.forecasters.contract import Forecaster
from trueband.forecasters.darts_adapter import DartsAdapter, Prophet, Transformer
from trueband.forecasters.own import OwnForecaster
from trueband.forecasters.pretrained import Chronos, Chronos2
from trueband.forecasters.statsmodels_adapter import StatsmodelsAdapter
from trueband.support.errors import InputError, unknown

Function = TypeVar("Function", bound=Callable[..., Any])

_SHIPPED: dict[str, Forecaster] = {
    each.name: each for each in (*BUILT_INS, Prophet(), Transformer(), Chronos(), Chronos2())
}
_LIBRARIES: dict[str, Callable[[str], Forecaster]] = {
    "darts": DartsAdapter.named,
    "statsmodels": StatsmodelsAdapter,
}
_own: dict[str, Forecaster] = {}


def find_forecaster(name: str) -> Forecaster:
    """The forecaster of this name, in any case. `darts.X` and `statsmodels.X` are those libraries' models."""
    wanted = str(name).strip()
    known = _SHIPPED | _own
    if wanted.casefold() in known:
        return known[wanted.casefold()]
    library, _, model = wanted.partition(".")
    if library.casefold() in _LIBRARIES and model:
        return _LIBRARIES[library.casefold()](model)
    names = [each.name for each in known.values()]
    raise unknown("forecaster", name, [*names, *(f"{library}.<model>" for library in _LIBRARIES)])


def is_shipped(name: str) -> bool:
    """Whether the name is one of trueband's forecasters or of a library's, and so cannot be a user's."""
    folded = name.strip().casefold()
    return folded in _SHIPPED or folded.partition(".")[0] in _LIBRARIES


def forecaster(name: str, min_history: int = 30) -> Callable[[Function], Function]:
    """Register `f(history, horizon, **settings)`, which forecasts the value `horizon` steps after `history`.

    It may return the whole path of `horizon` values instead. `history` is an array without gaps that holds at
    least `min_history` values. A function that names `seasonal_period` is given it. One that names
    `quantiles` gives a value for each of those levels whenever they are not None.
    """
    if not isinstance(name, str):
        raise InputError('A forecaster needs a name: write @tb.forecaster("mine").')
    if is_shipped(name):
        raise InputError(f"{name!r} is taken by a built-in forecaster. Give yours another name.")

    def register(function: Function) -> Function:
        registered_in = sys._getframe(1).f_code.co_filename
        _own[name.strip().casefold()] = OwnForecaster(name, function, min_history, registered_in)
        return function

    return register
