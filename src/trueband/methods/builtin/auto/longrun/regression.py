"""Recursive least squares with forgetting.

A regression record holds only the covariance and the latest gain. The weights are kept by the callers, who
update them with `move`. So several sets of weights on the same features can share one covariance.
"""

import math

import numpy as np

from trueband.compiled import Record, fields, part
from trueband.support.vectors import Vector, load, store, total

RIDGE_EVERY = 4


def regression_fields(size: int) -> np.dtype:
    return fields(covariance=(float, (size, size)), gain=(float, size), updates=int)


@part
def start_regression(regression: Record, variance: float) -> None:
    for index in range(len(regression.gain)):
        regression.covariance[index, index] = variance


@part
def take_features(regression: Record, features: Vector, noise: float, forgetting: float) -> None:
    """Set the gain for one observation with this noise variance."""
    direction = _direction(regression, features)
    _absorb(regression, direction, noise + total(direction * features), 1 / (1 - forgetting))


@part
def prediction_variance(regression: Record, features: Vector) -> float:
    """The variance of a prediction from these features that comes from uncertainty in the weights."""
    return total(_direction(regression, features) * features)


@part
def _direction(regression: Record, features: Vector) -> Vector:
    store(regression.gain, 0, features)
    direction = load(regression.covariance, 0) * regression.gain[0]
    for row in range(1, len(regression.gain)):
        direction = direction + load(regression.covariance, row) * regression.gain[row]
    return direction


@part
def take_ridge(regression: Record, variance: float, forgetting: float) -> int:
    """Apply a ridge penalty to one weight in turn, by setting the gain as if it had been observed to be 0.

    This happens at every RIDGE_EVERY-th call, which returns the weight's index. Other calls return -1. With
    forgetting alone, the variance of an unused feature's weight would grow without end. This holds it near
    `variance`.
    """
    regression.updates += 1
    if regression.updates % RIDGE_EVERY:
        return -1
    size = len(regression.gain)
    index = regression.updates // RIDGE_EVERY % size
    if regression.covariance[index, index] == 0:  # The feature is new to a model that was saved without it.
        regression.covariance[index, index] = variance
    noise = variance / (RIDGE_EVERY * size * forgetting)
    _absorb(regression, load(regression.covariance, index), noise + regression.covariance[index, index], 1.0)
    return index


@part
def predict(weights: np.ndarray, row: int, features: Vector) -> float:
    return total(load(weights, row) * features)


@part
def move(weights: np.ndarray, row: int, regression: Record, error: float) -> None:
    store(weights, row, load(weights, row) + load(regression.gain, 0) * error)


@part
def _absorb(regression: Record, direction: Vector, variance: float, growth: float) -> None:
    """Update the covariance and set the gain. `direction` is the covariance times the features."""
    # Sharing the division between both factors keeps the covariance exactly symmetric. Forgetting would
    # blow up any asymmetry from rounding.
    root = 1 / math.sqrt(variance)
    factor = direction * root
    store(regression.gain, 0, factor)
    for row in range(len(regression.gain)):
        store(
            regression.covariance,
            row,
            (load(regression.covariance, row) - factor * regression.gain[row]) * growth,
        )
    store(regression.gain, 0, factor * root)
