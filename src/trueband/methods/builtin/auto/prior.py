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

from trueband.compiled import part, subroutine
from trueband.methods.builtin.auto.description import DISTANCES, FEATURES, PER_LENGTH
from trueband.methods.builtin.auto.layer import apply_layer, choose_above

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

LAYERS = INPUTS, FIRST, SECOND, THIRD, OUTPUTS = (FEATURES - DISTANCES, 160, 160, 128, SHIFT + 1)
WIDEST = max(LAYERS)
SCRATCH = 2 * WIDEST  # The float32 entries that `predict_prior` works in.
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


@part
def _run_network(weights: np.ndarray, inputs: np.ndarray, values: np.ndarray, chosen: np.ndarray) -> None:
    """Leave the outputs in `values`. The layers are written out, since each width must be a constant."""
    apply_layer(weights, inputs, values, chosen, choose_above(inputs, -np.inf, chosen), FIRST)
    weights = weights[(INPUTS + 1) * FIRST :]
    apply_layer(weights, values, values, chosen, choose_above(values[:FIRST], 0.0, chosen), SECOND)
    weights = weights[(FIRST + 1) * SECOND :]
    apply_layer(weights, values, values, chosen, choose_above(values[:SECOND], 0.0, chosen), THIRD)
    weights = weights[(SECOND + 1) * THIRD :]
    apply_layer(weights, values, values, chosen, choose_above(values[:THIRD], 0.0, chosen), OUTPUTS)


@part
def _bounded_exp(value: np.float32) -> np.float32:
    return np.exp(min(max(value, np.float32(-LARGEST_LOG)), np.float32(LARGEST_LOG)))


@subroutine
def predict_prior(weights: np.ndarray, features: np.ndarray, scratch: np.ndarray, knots: np.ndarray) -> None:
    """Fill `knots` with the quantiles of outcome less forecast, in units, at KNOT_LEVELS."""
    values = scratch[:WIDEST]
    _run_network(weights, features[DISTANCES:FEATURES], values, scratch[WIDEST:].view(np.int32))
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
