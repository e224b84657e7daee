"""Autoregression with a constant, fitted by least squares on all the past.

    y_t = c + phi_1 y_{t-1} + ... + phi_p y_{t-p} + error_t

The means and co-moments of the rows (y_t, ..., y_{t-p}) are updated at each step, so a refit solves p
equations however long the series is. Rows with a gap are left out of the fit, and as an input a missing value
is replaced by its own forecast. Until there are enough rows to fit, the model is a random walk.
"""

import numpy as np

from trueband.compiled import Record, compiled, fields, part
from trueband.forecasters.contract import ForecastRequest
from trueband.forecasters.spikes import JUMPS, trust

_ROWS_PER_PARAMETER = 5
_RIDGE = 1e-10
_BISECTIONS = 20


def _state_type(order: int) -> np.dtype:
    return fields(
        jumps=JUMPS,
        row=(float, order + 1),  # Newest first.
        trusts=(float, order + 1),  # The weight of each value in the row; 0 in a gap.
        weight=float,
        means=(float, order + 1),
        moments=(float, (order + 1, order + 1)),  # Only the lower triangle is kept.
        constant=float,
        phi=(float, order),
        scratch=(float, order + 1),
        factor=(float, (order, order)),
    )


@part
def _push(values: np.ndarray, newest: float) -> None:
    for lag in range(len(values) - 1, 0, -1):
        values[lag] = values[lag - 1]
    values[0] = newest


@part
def _next_value(model: Record, latest: np.ndarray) -> float:
    value = model.constant
    for lag in range(len(model.phi) - 1, -1, -1):
        value += model.phi[lag] * latest[lag]
    return value


@part
def _add_row(model: Record) -> None:
    """Welford's update, with the weight of the row's least trusted value."""
    row, means, moments, deviations = model.row, model.means, model.moments, model.scratch
    weight = 1.0
    for lag in range(len(row)):
        weight = min(weight, model.trusts[lag])
    if weight > 0:
        model.weight += weight
        share = weight / model.weight
        for i in range(len(row)):
            deviations[i] = row[i] - means[i]
            means[i] += share * deviations[i]
            for j in range(i + 1):
                moments[i, j] += weight * (1 - share) * deviations[i] * deviations[j]


@part
def _solve(model: Record) -> None:
    """Solve the normal equations, by an L D L' factorisation.

    The unknown is the difference between phi and a random walk's coefficients. So where the data do not
    determine phi, as on a constant stretch or a straight line, the model stays a random walk.
    """
    moments, factor, phi, inverses = model.moments, model.factor, model.phi, model.scratch
    for i in range(len(phi)):
        phi[i] = moments[i + 1, 0] - moments[i + 1, 1]
        pivot = moments[i + 1, i + 1] * (1 + _RIDGE)
        for j in range(i):
            entry = moments[i + 1, j + 1]
            for k in range(j):
                entry -= factor[k, i] * factor[j, k]
            factor[j, i], factor[i, j] = entry, entry * inverses[j]  # D L' above the diagonal, L below.
            pivot -= entry * factor[i, j]
            phi[i] -= factor[i, j] * phi[j]
        inverses[i] = 1 / pivot if pivot > 0 else 0.0
    for i in range(len(phi) - 1, -1, -1):
        phi[i] *= inverses[i]
        for j in range(i + 1, len(phi)):
            phi[i] -= factor[j, i] * phi[j]
    phi[0] += 1


@part
def _scale_roots(phi: np.ndarray, ratio: float, scaled: np.ndarray) -> None:
    power = 1.0
    for lag in range(len(phi)):
        power *= ratio
        scaled[lag] = phi[lag] * power


@part
def _is_stable(phi: np.ndarray, order: int) -> bool:
    """Whether every partial autocorrelation is inside (-1, 1), by Levinson's recursion. Overwrites phi."""
    for last in range(order - 1, -1, -1):
        partial = phi[last]
        if not abs(partial) < 1:
            return False
        scale = 1 / (1 - partial * partial)
        for low in range((last + 1) // 2):
            high = last - 1 - low
            phi[low], phi[high] = (
                scale * (phi[low] + partial * phi[high]),
                scale * (phi[high] + partial * phi[low]),
            )
    return True


@part
def _refit(model: Record) -> None:
    """Fit by least squares. If the fit is explosive, shrink all its roots just enough to make it stable."""
    _solve(model)
    phi = model.phi
    stable, unstable, ratio = 0.0, 1.0, 1.0
    for _ in range(_BISECTIONS):
        _scale_roots(phi, ratio, model.scratch)
        if _is_stable(model.scratch, len(phi)):
            stable = ratio
        else:
            unstable = ratio
        if stable == 1:
            break
        ratio = (stable + unstable) / 2
    _scale_roots(phi, stable, phi)
    model.constant = model.means[0]
    for lag in range(len(phi)):
        model.constant -= phi[lag] * model.means[lag + 1]


def _backtest(models: np.ndarray, y: np.ndarray, ahead: int, refit_every: int, forecasts: np.ndarray) -> None:
    model = models[0]
    path = model.scratch
    origin = y[0]  # All else is relative to it, so a large offset costs no precision.
    due = 0
    for step in range(len(y) - ahead):
        missing = np.isnan(y[step])
        _push(model.row, _next_value(model, model.row) if missing else y[step] - origin)
        _push(model.trusts, 0.0 if missing else trust(model.jumps, y[step] - origin))
        _add_row(model)
        if step >= due and model.weight >= _ROWS_PER_PARAMETER * len(model.row):
            _refit(model)
            due = step + refit_every
        for lag in range(len(path)):
            path[lag] = model.row[lag]
        for _ in range(ahead):
            _push(path, _next_value(model, path))
        forecasts[step + ahead] = origin + path[0]


_run = compiled(_backtest, allocates=False)


def ar(y: np.ndarray, request: ForecastRequest, order: int = 3) -> np.ndarray:
    """The backtest. Each order is compiled once, with its loops unrolled."""
    models, forecasts = np.zeros(1, _state_type(order)), np.full(len(y), np.nan)
    models["phi"][0, 0] = 1.0
    _run(models, y, request.ahead, request.refit_every, forecasts)
    return forecasts
