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
    """The forecaster with this name, whose `backtest` forecasts each step of a series from its past.

    Parameters
    ----------
    name : str
        One of these, in any case, or a name that you registered with `forecaster`:

        - "naive": the latest value.
        - "seasonal-naive": the latest value at the same point of the season.
        - "ar": autoregression with a constant. Its setting `order` is 3 by default.
        - "theta": the Theta method, with a season where that helps.
        - "statsmodels.<model>", such as "statsmodels.ARIMA": it takes the settings of that model and its
          `fit`.
        - "darts.<model>", such as "darts.LightGBMModel": it takes the settings of that model.
        - "prophet" and "transformer": those darts models, as the conformal PID paper set them up.
        - "chronos" and "chronos-2": the pretrained Chronos-Bolt Tiny and Chronos-2, which are downloaded on
          first use. Their setting `context_length` is how many steps they read.

    Returns
    -------
    Forecaster

    References
    ----------
    docs/configs.md shows how a config names forecasters. "theta" is from Assimakopoulos and Nikolopoulos
    2000, in the form of Hyndman and Billah 2003.

    Examples
    --------
    >>> import trueband as tb
    >>> tb.find_forecaster("seasonal-naive").backtest([1, 9, 2, 8, 3], seasonal_period=2).tolist()
    [nan, nan, 1.0, 9.0, 2.0]
    """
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
    """A decorator that registers a function of your own as a forecaster.

    The function is `f(history, horizon, **settings)`. `history` is an array of the past, with gaps filled by
    the value before them. It returns the forecast for `horizon` steps after the end of `history`, or the
    whole path of `horizon` forecasts. It sees nothing but that past, so it cannot look ahead.

    If it has a parameter `seasonal_period`, it is given the season. If it has a parameter `quantiles`, and
    that is not None, it must return a value for each of those levels. Any other parameters are its settings.

    Parameters
    ----------
    name : str
        The name for configs and `find_forecaster`. It must not be that of a built-in forecaster.
    min_history : int, default 30
        How many values the function needs. There are no forecasts until then.

    Returns
    -------
    callable
        The decorator, which returns the function unchanged.

    References
    ----------
    docs/configs.md shows how a config names forecasters.

    Examples
    --------
    >>> import numpy as np, trueband as tb
    >>> @tb.forecaster("window-median", min_history=3)
    ... def window_median(history, horizon, window=7):
    ...     return np.median(history[-window:])
    >>> tb.find_forecaster("window-median").backtest([4, 9, 5, 7, 6], window=3).tolist()
    [nan, nan, nan, 5.0, 7.0]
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
