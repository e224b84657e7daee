"""The prior: a small network from a row's features to the quantiles of its error, in the row's unit.

It predicts 15 quantiles, called knots, and other levels are interpolated between them. The median is a
weighted mean of the cheap forecasts and the given one, plus a shift. Each other knot lies a positive step
further out than its neighbour, so they cannot cross. `scripts/prior/train.py` makes the weights.
"""

import math
from functools import cache
from pathlib import Path
from statistics import NormalDist

import numpy as np

from trueband.compiled import part, subroutine, vector_part
from trueband.methods.builtin.auto.description import DISTANCES, FEATURES, PER_LENGTH

_LOWER_LEVELS = (0.0005, 0.005, 0.025, 0.05, 0.1, 0.25, 0.4)
KNOT_LEVELS = (*_LOWER_LEVELS, 0.5, *(1 - level for level in reversed(_LOWER_LEVELS)))
KNOT_DEVIATES = np.array([NormalDist().inv_cdf(level) for level in KNOT_LEVELS])
KNOTS = len(KNOT_LEVELS)
MEDIAN = KNOTS // 2

# The outputs: a log weight for each cheap forecast and the given one, the log of each step between knots,
# a log scale for all the steps, and the shift.
STEPS = DISTANCES + 1
LOG_SCALE = STEPS + KNOTS - 1
SHIFT = LOG_SCALE + 1
LARGEST_LOG = 12.0

# A few outcomes cannot rule out heavy tails, and the network's tails are too light for Student's t with 3
# degrees of freedom. So the steps beyond the 95% band are stretched by 1 + TAIL_STRETCH / (4 + the window's
# length).
TAIL_STRETCH = 10.0
INNER_STEPS = MEDIAN - KNOT_LEVELS.index(0.025)

LAYERS = (FEATURES - DISTANCES, 160, 160, 128, SHIFT + 1)
WIDEST = max(LAYERS)
SCRATCH = 3 * WIDEST + 4  # The float32 entries that `predict_prior` works in.
WEIGHTS_FILE = Path(__file__).with_name("prior.npz")


@cache
def load_weights(path: Path = WEIGHTS_FILE) -> np.ndarray:
    """The network as one flat array: for each layer, the biases and then a row of weights for each input."""
    with np.load(path) as arrays:
        stored = arrays["weights"]
    # Rows that start on a cache line are read faster.
    spare = np.empty(len(stored) + 16, np.float32)
    weights = spare[-spare.ctypes.data % 64 // 4 :][: len(stored)]
    weights[:] = stored
    return weights


@vector_part
def _apply_layer(
    weights: np.ndarray, inputs: np.ndarray, least: float, outputs: np.ndarray, chosen: np.ndarray
) -> None:
    """One dense layer. Inputs at or below `least` are skipped, so a `least` of 0 applies a ReLU to them.

    The other inputs are listed in `chosen` and taken four at a time, which saves loads and stores.
    """
    width, count = len(outputs), 0
    for index in range(len(inputs)):
        chosen[np.uintp(count)] = index
        count += inputs[index] > least
    for index in range(width):
        outputs[index] = weights[index]
    for at in range(0, count - 3, 4):
        a, b, c, d = chosen[at], chosen[at + 1], chosen[at + 2], chosen[at + 3]
        by_a, by_b, by_c, by_d = inputs[a], inputs[b], inputs[c], inputs[d]
        row_a, row_b = weights[(a + 1) * width :], weights[(b + 1) * width :]
        row_c, row_d = weights[(c + 1) * width :], weights[(d + 1) * width :]
        for index in range(width):
            outputs[index] += (
                by_a * row_a[index] + by_b * row_b[index] + by_c * row_c[index] + by_d * row_d[index]
            )
    for at in range(count - count % 4, count):
        factor, row = inputs[chosen[at]], weights[(chosen[at] + 1) * width :]
        for index in range(width):
            outputs[index] += factor * row[index]


@part
def _bounded_exp(value: np.float32) -> np.float32:
    return np.exp(min(max(value, np.float32(-LARGEST_LOG)), np.float32(LARGEST_LOG)))


@subroutine
def predict_prior(weights: np.ndarray, features: np.ndarray, scratch: np.ndarray, knots: np.ndarray) -> None:
    """Fill `knots` with the quantiles of outcome less forecast, in units, at KNOT_LEVELS."""
    values, start = features[DISTANCES:FEATURES], 0
    chosen = scratch[2 * WIDEST :].view(np.int32)
    for layer in range(len(LAYERS) - 1):
        outputs = scratch[layer % 2 * WIDEST :][: LAYERS[layer + 1]]
        _apply_layer(weights[start:], values, 0.0 if layer else -np.inf, outputs, chosen)
        start += (len(values) + 1) * len(outputs)
        values = outputs
    shares, centre = np.float64(_bounded_exp(values[DISTANCES])), 0.0
    for index in range(DISTANCES):
        share = _bounded_exp(values[index])
        shares += share
        centre += share * features[index]
    scale = _bounded_exp(values[LOG_SCALE])
    knots[MEDIAN] = centre / shares + scale * values[SHIFT]
    for index in range(MEDIAN):
        if index == INNER_STEPS:
            scale *= np.float32(1 + TAIL_STRETCH / (4 + 1 / features[PER_LENGTH]))
        above, below = MEDIAN + index, MEDIAN - 1 - index
        knots[above + 1] = knots[above] + scale * _bounded_exp(values[STEPS + above])
        knots[below] = knots[below + 1] - scale * _bounded_exp(values[STEPS + below])


@part
def quantile_at(knots: np.ndarray, z: float) -> float:
    """The quantile at the standard normal deviate `z`. Past the outer knots, the slope keeps growing."""
    index = 0
    while index < KNOTS - 2 and z > KNOT_DEVIATES[index + 1]:
        index += 1
    slope = (knots[index + 1] - knots[index]) / (KNOT_DEVIATES[index + 1] - KNOT_DEVIATES[index])
    beyond = max(abs(z) - KNOT_DEVIATES[KNOTS - 1], 0.0)
    return knots[index] + slope * (z - KNOT_DEVIATES[index] + math.copysign(beyond * beyond, z))
