"""One series under one forecaster, and the jobs that run on it. These may run in another process."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from trueband.api.arrays import intervals
from trueband.api.scores import SCORES
from trueband.compiled import compiling_announced
from trueband.methods.contract import ContractError, check_causal
from trueband.methods.registry import Method
from trueband.metrics import summarize
from trueband.support.errors import InputError
from trueband.tasks.online.baseline import rolling_band

# A run's columns in the summary, which a failed run has too.
METRICS = (*summarize(np.zeros(1), np.zeros(1), np.zeros(1), 0.5), "miss_bound", "cpu_seconds")


@dataclass(frozen=True)
class Case:
    """All that a method's run depends on, but for the method."""

    y: np.ndarray
    forecast: np.ndarray
    score: str
    alpha: float
    ahead: int
    T_burnin: int
    seasonal_period: int | None
    minsize: float
    scores: np.ndarray | None
    scorecasts: np.ndarray | None

    @cached_property
    def centre(self) -> np.ndarray:
        """The point forecast: the middle one of quantiles."""
        return self.forecast if self.forecast.ndim == 1 else np.median(self.forecast, axis=1)

    @cached_property
    def outcomes(self) -> np.ndarray:
        """The steps that have both a forecast and an outcome."""
        return np.flatnonzero(~np.isnan(self.y - self.centre))

    @property
    def first_scored(self) -> int:
        """The first step whose interval can rest on more than `T_burnin` scores."""
        return int(self.outcomes[self.T_burnin]) + self.ahead

    def require_steps_to_score(self) -> None:
        if len(self.outcomes) <= self.T_burnin or self.first_scored > self.outcomes[-1]:
            raise InputError(
                f"{len(self.outcomes):,} steps have a forecast and an outcome, which leaves none to score "
                f"after T_burnin {self.T_burnin:,} at ahead {self.ahead:,}. Lower T_burnin."
            )

    def measure(self, lower: np.ndarray, upper: np.ndarray) -> dict[str, Any]:
        rows = self.outcomes[self.outcomes >= self.first_scored]
        bounds = lower[rows], upper[rows]
        return summarize(
            self.y[rows], *bounds, self.alpha, centre=self.centre[rows], one_sided=self.one_sided
        )

    @property
    def one_sided(self) -> bool:
        return self.score == "upper"


def score_baseline(case: Case) -> float:
    band = rolling_band(case.y, case.centre, case.alpha, case.ahead, case.one_sided)
    return case.measure(*band)["interval_score"]


def vet(method: Method, settings: dict[str, Any], ahead: int, data: pd.DataFrame) -> None:
    """Refuse a user's method that looks ahead on made-up scores."""
    try:
        check_causal(method, **settings, ahead=ahead, data=data)
    except ContractError as error:
        raise InputError(str(error)) from None


def run_method(case: Case, method: Method, settings: dict[str, Any], data: pd.DataFrame | None) -> dict:
    """A method's bounds and metrics. Only a user's own method is given `data`."""
    with compiling_announced():
        _warm_up(case, method, settings)
        start = time.thread_time()
        lower, upper = _bounds(case, method, settings, data)
        seconds = time.thread_time() - start
    if data is not None:
        _refuse_look_ahead(case, method, settings, data, np.stack([lower, upper]))
    sides = SCORES[case.score].sides
    bound = method.miss_bound(case.alpha / sides, len(case.outcomes), case.ahead)
    extra = {"miss_bound": None if bound is None else sides * bound, "cpu_seconds": seconds}
    return {"lower": lower, "upper": upper, "metrics": case.measure(lower, upper) | extra}


def _bounds(case: Case, method: Method, settings: dict[str, Any], data: pd.DataFrame | None) -> Any:
    return intervals(
        case.y,
        case.forecast,
        case.alpha,
        case.ahead,
        method,
        case.seasonal_period,
        score=case.score,
        minsize=case.minsize,
        scores=case.scores,
        scorecasts=case.scorecasts,
        data=None if data is None else data.copy(),
        **{"T_burnin": case.T_burnin} | settings,
    )


_warm: set[str] = set()


def _warm_up(case: Case, method: Method, settings: dict[str, Any]) -> None:
    """Load or compile a kernel on two steps, so that this is not booked as the time of its first run."""
    if method.builtin and method.name not in _warm:
        _warm.add(method.name)
        intervals(case.y[:2], case.centre[:2], method=method, **settings)


def _refuse_look_ahead(
    case: Case, method: Method, settings: dict[str, Any], data: pd.DataFrame, bounds: np.ndarray
) -> None:
    """Run again with another future. `vet` cannot see a look-ahead that starts after a long warm-up."""
    cut = (case.first_scored + int(case.outcomes[-1])) // 2
    jump = 100 * (np.nanstd(case.y) or 1.0) * (np.arange(len(case.y)) >= cut)
    scores = None if case.scores is None else (case.scores.T + jump).T
    changed = replace(case, y=case.y + jump, scores=scores)
    again = np.stack(_bounds(changed, method, settings, data.assign(y=changed.y)))
    same = (bounds == again) | (np.isnan(bounds) & np.isnan(again))
    if len(moved := np.flatnonzero(~same.all(axis=0)[: cut + case.ahead])):
        raise InputError(
            f"{method.name} looks ahead: changing the outcomes from step {cut} on moved the interval of "
            f"step {moved[0]}."
        )
