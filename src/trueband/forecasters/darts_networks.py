"""Rescaling a series for darts' neural networks, which learn badly from values that are far from 0 and 1."""

import copy
import math
from importlib import import_module
from typing import Any

import numpy as np

from trueband.support.errors import spelled

# Likelihoods with a restricted range, by darts' name for each. All others allow any real number.
_POSITIVE = ("exponential", "gamma", "halfnormal", "lognormal", "weibull")
_UNIT = ("bernoulli", "beta", "continuousbernoulli", "dirichlet")
_COUNTS = ("geometric", "negativebinomial", "poisson")


def likelihood_named(word: str) -> Any:
    """darts' likelihood object for a name such as `gaussian`, since a config can hold only the name."""
    module = import_module("darts.utils.likelihood_models.torch")
    kinds = {
        kind.__name__.removesuffix("Likelihood").removesuffix("Regression").lower(): kind
        for kind in module.TorchLikelihood.__subclasses__()
        if kind.__module__ == module.__name__
    }
    return kinds[spelled("likelihood", word, kinds)]()


def scaling(likelihood: Any, history: np.ndarray) -> tuple[float, float, Any]:
    """The centre to subtract from a series, the spread to divide it by, and the likelihood to use then."""
    word = likelihood.type.value if likelihood else None
    if word in _UNIT:
        return 0.0, 1.0, likelihood
    if word in _POSITIVE:
        return 0.0, float(np.abs(history).mean()) or 1.0, likelihood
    centre, spread = float(history.mean()), float(history.std()) or 1.0
    if word not in _COUNTS:
        return centre, spread, likelihood
    # With a whole centre and a power of two, counts come back exactly as they were.
    centre, spread = round(centre), 2.0 ** round(math.log2(spread))
    return centre, spread, _for_standardised(likelihood, centre, spread)


def _for_standardised(counting: Any, centre: float, spread: float) -> Any:
    """A copy of a likelihood for counts that works on a rescaled series.

    Rescaled counts are no longer whole numbers. So the copy undoes the scaling before it computes a loss or
    draws a sample.
    """

    def unscaled(output: Any) -> Any:
        first, output = output[..., 0], output.clone()
        # The first output sets the mean. A geometric's is a logit, which is minus the log of the mean.
        is_logit = counting.type.value == "geometric"
        output[..., 0] = first - math.log(max(centre, 1)) if is_logit else centre + spread * first
        return output

    def compute_loss(output: Any, target: Any, *others: Any) -> Any:
        return counting.compute_loss(unscaled(output), centre + spread * target, *others)

    scaled = copy.copy(counting)
    scaled.compute_loss = compute_loss
    scaled.sample = lambda output: (counting.sample(unscaled(output)) - centre) / spread
    return scaled
