"""L1-penalised quantile regression, solved exactly: minimise sum pinball(y - b - X w) + penalty sum |w|.

Residuals and coefficients are all free variables whose cost has one kink, at zero. So this is the simplex
method of Barrodale and Roberts (1973), which steps over kinks for as long as the cost keeps falling.
"""

import numpy as np

from trueband.compiled import part, subroutine

_FLAT = 1e-9  # Slopes do not carry the units of y, so one tolerance serves all data.
_PIVOTS_PER_ROW = 50  # This limit ends any cycling among tied vertices. A typical fit needs under one.


@subroutine
def fit_quantile_lasso(x: np.ndarray, y: np.ndarray, level: float, penalty: float) -> np.ndarray:
    """The coefficients, with the intercept last."""
    rows, columns = len(y), x.shape[1] + 1
    # The variables are the coefficients and then the residuals. `up` and `down` are the cost of each for a
    # unit above and below zero. Each basic variable equals value - tableau @ the other variables.
    tableau, value = np.ones((rows, columns)), y.copy()
    up, down = np.full(columns + rows, penalty), np.full(columns + rows, penalty)
    up[columns - 1] = down[columns - 1] = 0.0
    basic, others = np.arange(columns, columns + rows), np.arange(columns)
    cost = np.empty(rows)  # The slope of each basic variable's cost, on the side of zero where it is.
    for row in range(rows):
        up[columns + row], down[columns + row] = level, 1 - level
        cost[row] = level if y[row] >= 0 else level - 1
        for column in range(columns - 1):
            tableau[row, column] = x[row, column]
    saving = np.empty(columns)
    for _ in range(_PIVOTS_PER_ROW * rows):
        column, sign, slope = _steepest(tableau, cost, others, up, down, saving)
        row = _last_kink(tableau[:, column], value, cost, basic, up, down, sign, slope) if sign else -1
        if row < 0:
            break
        _pivot(tableau, value, row, column)
        basic[row], others[column] = others[column], basic[row]
        cost[row] = up[basic[row]] if sign > 0 else -down[basic[row]]
    coefficients = np.zeros(columns)
    for row in range(rows):
        if basic[row] < columns:
            coefficients[basic[row]] = value[row]
    return coefficients


@part
def _steepest(
    tableau: np.ndarray,
    cost: np.ndarray,
    others: np.ndarray,
    up: np.ndarray,
    down: np.ndarray,
    saving: np.ndarray,
) -> tuple[int, int, float]:
    """The column to move from zero, its direction and the cost's slope. The direction is 0 at the optimum."""
    saving[:] = 0.0
    for row in range(len(cost)):
        for column in range(len(others)):
            saving[column] += cost[row] * tableau[row, column]
    best, sign, least = 0, 0, 0.0
    for column in range(len(others)):
        rising = saving[column] > 0
        slope = (up[others[column]] if rising else down[others[column]]) - abs(saving[column])
        if slope < least - _FLAT:
            best, sign, least = column, 1 if rising else -1, slope
    return best, sign, least


@part
def _last_kink(
    rates: np.ndarray,
    value: np.ndarray,
    cost: np.ndarray,
    basic: np.ndarray,
    up: np.ndarray,
    down: np.ndarray,
    sign: int,
    slope: float,
) -> int:
    """Pass the basic variables' zeros, nearest first, and return the row at which the cost stops falling."""
    row = -1
    while slope < -_FLAT:
        row, nearest = -1, np.inf
        for each in range(len(value)):
            rate = sign * rates[each]
            if rate * cost[each] > 0 and abs(rate) > _FLAT and value[each] / rate < nearest:
                row, nearest = each, value[each] / rate
        if row < 0:
            break
        slope += (up[basic[row]] + down[basic[row]]) * abs(rates[row])
        cost[row] = -down[basic[row]] if cost[row] > 0 else up[basic[row]]
    return row


@part
def _pivot(tableau: np.ndarray, value: np.ndarray, row: int, column: int) -> None:
    inverse, tableau[row, column] = 1 / tableau[row, column], 1.0
    chosen = tableau[row]
    value[row] *= inverse
    for each in range(len(chosen)):
        chosen[each] *= inverse
    for other in range(len(value)):
        if other != row:
            factor, tableau[other, column] = tableau[other, column], 0.0
            value[other] -= factor * value[row]
            for each in range(len(chosen)):
                tableau[other, each] -= factor * chosen[each]
