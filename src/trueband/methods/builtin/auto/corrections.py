"""Correcting the prior by the record: of the pool first, and then of the series, over all its horizons.

Each is two ridge regressions, one that shifts the prior's quantiles and one that stretches them. Everything
is measured in the prior's spread for that row, so that series of any size, and all horizons, can share
weights.
"""

import math

import numpy as np

from trueband.compiled import Record, fields, part, subroutine, vector_part

SHIFT, STRETCH = 0, 1
PER_KIND = (float, 2)

# What a pool has added up since it last shared. `evidence` and `rounds` are of all that it has shared.
POOL = fields(
    new_evidence=float,
    evidence=float,
    rounds=float,
    # For the shift and the stretch: how the weights' advice has agreed with later outcomes, and with itself.
    agreement=(float, (2, 2)),
    trust=PER_KIND,
    teachers=int,  # The series that have taught it.
    shared_teachers=int,
    sizes=(float, 3),  # How many series were measured, and the sums of the logs of their changes and levels.
    shared_sizes=(float, 3),
)

# Series share their shocks, so many rows from few rounds are less evidence than they seem. The ridge
# therefore grows by a share of an average round's evidence, and the weights are trusted as far as later
# rounds bear them out. Before there are any, they are trusted this far, which counts for as much as one round
# and POOL_DOUBT.
POOL_RIDGE, SHARED_SHOCKS = 40.0, 0.1
FIRST_TRUST, MOST_TRUST, POOL_DOUBT = (0.4, 0.2), 1.2, 20.0
POOL_KEPT = 0.995  # At each round.
SERIES_VARIANCE, SERIES_DRIFT = 0.04, 0.0003

_ROUNDER = 2.0**32  # Adding and subtracting this rounds to about a millionth.


@part
def exactly_summable(value: float) -> float:
    """Sums of these are exact, so a pool's result does not depend on the order of its series."""
    return (value + _ROUNDER) - _ROUNDER


@vector_part
def dot(weights: np.ndarray, features: np.ndarray) -> float:
    result = 0.0
    for index in range(len(features)):
        result += weights[index] * features[index]
    return result


@subroutine
def add_to_pool(sums: np.ndarray, features: np.ndarray, target: float, weight: float) -> None:
    """`sums` has a row for each feature: its products with the features up to it, and with the target."""
    for row in range(len(features)):
        factor, own = weight * features[row], sums[row]
        if factor:
            for column in range(row + 1):
                own[column] += exactly_summable(factor * features[column])
            own[len(features)] += exactly_summable(factor * target)


@subroutine
def measure_series(pool: Record, change: float, y: float) -> None:
    """Tell the pool how large a series' changes are beside its level, for the sake of series that are new."""
    if change > 0 and change + abs(y) < math.inf:
        pool.sizes[0] += 1
        pool.sizes[1] += exactly_summable(math.log(change))
        pool.sizes[2] += exactly_summable(math.log(change + abs(y)))


@subroutine
def share_pool(pool: Record, sums: np.ndarray, weights: np.ndarray) -> None:
    """Let what the pool has added up since its last round take effect."""
    for index in range(len(pool.sizes)):
        pool.shared_sizes[index] = pool.sizes[index]
    if pool.new_evidence:
        pool.evidence, pool.rounds = (
            POOL_KEPT * pool.evidence + pool.new_evidence,
            POOL_KEPT * pool.rounds + 1,
        )
        pool.new_evidence, pool.shared_teachers = 0.0, pool.teachers
        for kind in range(2):
            ridge = POOL_RIDGE + SHARED_SHOCKS * pool.evidence / pool.rounds
            agreed, advised = pool.agreement[kind, 0], pool.agreement[kind, 1]
            doubt = POOL_DOUBT + advised / pool.rounds
            pool.trust[kind] = min(
                max((agreed + FIRST_TRUST[kind] * doubt) / (advised + doubt), 0.0), MOST_TRUST
            )
            _refit(sums[0, kind], sums[1, kind], ridge, weights[kind])


@part
def _refit(new: np.ndarray, sums: np.ndarray, ridge: float, weights: np.ndarray) -> None:
    """Fold `new` into `sums`, and solve for the weights by Cholesky's method, with `new` as scratch."""
    size = len(weights)
    for row in range(size):
        for column in range(size + 1):
            sums[row, column] = POOL_KEPT * sums[row, column] + new[row, column]
    for row in range(size):
        for column in range(row + 1):
            rest = sums[row, column] - dot(new[row], new[column, :column])
            new[row, column] = rest / new[column, column] if column < row else math.sqrt(rest + ridge)
        weights[row] = (sums[row, size] - dot(new[row], weights[:row])) / new[row, row]
    for row in range(size - 1, -1, -1):
        weights[row] /= new[row, row]
        for column in range(row):
            weights[column] -= new[row, column] * weights[row]
    for row in range(size):
        for column in range(size + 1):
            new[row, column] = 0.0


@subroutine
def teach_series(model: np.ndarray, features: np.ndarray, target: float, noise: float, weight: float) -> None:
    """One step of a Kalman filter whose weights start at 0, and whose doubt drifts back to what it was then.

    `model` holds how far the covariance has fallen from its start, then the weights, and a row of scratch.
    """
    size = len(features)
    weights, gain = model[size], model[size + 1]
    for row in range(size):
        gain[row] = SERIES_VARIANCE * features[row] - dot(model[row], features)
    root = 1 / math.sqrt(noise / weight + max(dot(gain, features), 0.0))
    error, kept = (target - dot(weights, features)) * root, 1 - SERIES_DRIFT * weight
    for row in range(size):
        gain[row] *= root
        weights[row] += gain[row] * error
    for row in range(size):
        own, factor = model[row], gain[row]
        for column in range(size):
            own[column] = kept * (own[column] + factor * gain[column])
