"""What every forecaster promises, and the checks and transforms that they share."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from trueband.support.arrays import as_floats
from trueband.support.errors import InputError, unknown
from trueband.support.sources import source_stamp

SHARED_SETTINGS = ("ahead", "refit_every", "log", "seasonal_period", "quantiles")


class Request(NamedTuple):
    """The checked settings that all forecasters take. `period` is None where no season was named."""

    ahead: int
    refit_every: int
    period: int | None
    quantiles: tuple[float, ...] | None


class Forecaster(ABC):
    """A named way to forecast each step of a series from its past."""

    name: str

    @property
    def stamp(self) -> str:
        """A digest that changes whenever the code behind the forecasts does."""
        identity = [self.name, source_stamp(type(self).__module__), *self._depends_on()]
        return hashlib.sha256("\0".join(identity).encode()).hexdigest()[:16]

    @abstractmethod
    def _depends_on(self) -> list[str]:
        """The versions or digests of code that this class's module does not import from trueband."""

    @abstractmethod
    def _check_own(self, settings: Mapping[str, Any]) -> None:
        """Refuse bad settings among those that are not shared."""

    @abstractmethod
    def _forecast(self, y: np.ndarray, request: Request, settings: dict[str, Any]) -> np.ndarray:
        """The backtest of checked input that starts with a known value and is longer than `ahead`."""

    def _gives_quantiles(self, settings: Mapping[str, Any]) -> bool:
        return False

    def check(self, settings: Mapping[str, Any]) -> None:
        """Raise InputError for a keyword of `backtest` that is unknown or has a bad value."""
        for key in ("ahead", "refit_every"):
            self._require_count(key, settings.get(key, 1))
        if settings.get("seasonal_period") is not None:
            self._require_count("seasonal_period", settings["seasonal_period"])
        if not isinstance(settings.get("log", False), bool | np.bool_):
            raise InputError(f"Forecaster {self.name!r}: log must be true or false, not {settings['log']!r}.")
        own = {key: value for key, value in settings.items() if key not in SHARED_SETTINGS}
        self._check_own(own)
        if settings.get("quantiles") is not None:
            self._require_quantiles(settings["quantiles"], own)

    def backtest(
        self,
        y: ArrayLike,
        *,
        ahead: int = 1,
        refit_every: int = 1,
        log: bool = False,
        seasonal_period: int | None = None,
        quantiles: Sequence[float] | None = None,
        **settings: Any,
    ) -> np.ndarray:
        """Element t is the forecast of `y[t]` from `y[:t-ahead+1]`, and NaN until there is one.

        NaN in `y` is a gap. Forecasts go on through gaps, so appending NaN gives those of the next steps.
        Parameters are refitted every `refit_every` steps, while their inputs stay current. With `log` the
        model forecasts ln y. With `quantiles` the result has a column for each.
        """
        shared = (ahead, refit_every, log, seasonal_period, quantiles)
        self.check(dict(zip(SHARED_SETTINGS, shared, strict=True)) | settings)
        values = _as_series(y, log)
        levels = None if quantiles is None else tuple(map(float, quantiles))
        period = None if seasonal_period is None else int(seasonal_period)
        forecasts = np.full(len(values) if levels is None else (len(values), len(levels)), np.nan)
        known = ~np.isnan(values)
        first = int(known.argmax()) if known.any() else len(values)
        if first + ahead < len(values):
            request = Request(int(ahead), int(refit_every), period, levels)
            forecasts[first:] = self._forecast(values[first:], request, settings)
        return np.exp(forecasts) if log else forecasts

    def paths(self, y: ArrayLike, cutoffs: np.ndarray, **settings: Any) -> np.ndarray:
        """Element [i, h - 1] is the forecast of `y[cutoffs[i] + h]` from `y[: cutoffs[i] + 1]`.

        The settings are those of `backtest`, and h runs up to `ahead`. `y` starts with a known value, and
        reaches `ahead` steps past the last of the rising cutoffs.
        """
        self.check(settings)
        log, levels = settings.get("log", False), settings.get("quantiles")
        request = Request(
            settings.get("ahead", 1),
            settings.get("refit_every", 1),
            settings.get("seasonal_period"),
            levels and tuple(levels),
        )
        own = {key: value for key, value in settings.items() if key not in SHARED_SETTINGS}
        forecasts = self._forecast_paths(_as_series(y, log), cutoffs, request, own)
        return np.exp(forecasts) if log else forecasts

    def _forecast_paths(
        self, y: np.ndarray, cutoffs: np.ndarray, request: Request, settings: dict[str, Any]
    ) -> np.ndarray:
        backtests = (
            self._forecast(y, request._replace(ahead=horizon), settings)[cutoffs + horizon]
            for horizon in range(1, request.ahead + 1)
        )
        return np.stack(list(backtests), axis=1)

    def _require_known(self, settings: Mapping[str, Any], own: Sequence[str]) -> None:
        for key in settings:
            if key not in own:
                raise unknown(f"{self.name} setting", key, [*own, *SHARED_SETTINGS])

    def _require_count(self, key: str, value: object, most: int = 10**7) -> None:
        if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= int(value) <= most:
            raise InputError(
                f"Forecaster {self.name!r}: {key} must be a whole number from 1 to {most:,}, not {value!r}."
            )

    def _require_quantiles(self, quantiles: Any, settings: Mapping[str, Any]) -> None:
        if not self._gives_quantiles(settings):
            raise InputError(
                f"Forecaster {self.name!r} gives no quantiles. Use a residual score, or a forecaster that "
                "gives them, such as 'chronos' or 'statsmodels.ARIMA'."
            )
        try:
            valid = len(quantiles) > 0 and all(0 < level < 1 for level in quantiles)
        except TypeError:
            valid = False
        if not valid:
            raise InputError(f"quantiles must be a list of numbers between 0 and 1, not {quantiles!r}.")


def _as_series(y: ArrayLike, log: bool) -> np.ndarray:
    """A private, writable copy: one array type means one compilation, and no model can edit the caller's."""
    values = as_floats(y, "y", dimensions=(1,)).copy()
    if log and (values <= 0).any():
        step = (values <= 0).argmax()
        raise InputError(
            f"log needs positive values, but y is {values[step]:g} at step {step}. Turn log off."
        )
    return np.log(values) if log else values
