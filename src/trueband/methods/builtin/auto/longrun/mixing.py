"""Mixing the experts' thresholds into one, for one side.

The weights are those of ML-Poly (Gaillard, Stoltz and van Erven 2014, arXiv:1402.2044) on the pinball loss,
linearised at the mixture, with old regret fading. An expert that lacks its inputs for a step is asleep: it
has no weight, and gains no regret.
"""

from trueband.compiled import Record, fields, part
from trueband.support.vectors import Vector, load, store, total

VIEWS, EXPERTS_PER_VIEW = 3, 4
EXPERTS = VIEWS * EXPERTS_PER_VIEW
PER_EXPERT = (float, EXPERTS)

REGRET_DECAY, REGRET_LIMIT = 0.9995, 5.0
LEAST_REGRET = -8.0  # So that an expert who was wrong for long comes back soon once it is right.
LEAST_WEIGHT = 1e-9  # So that the weights are equal while nobody is ahead.

MIXER = fields(regrets=PER_EXPERT, squared_regrets=PER_EXPERT)
ADVICE = fields(thresholds=PER_EXPERT, mixture=float)


@part
def mix(mixer: Record, advice: Record, awake: Vector) -> float:
    """The weighted mean of the thresholds of the experts that are awake."""
    weights = max(load(mixer.regrets, 0), 0.0) / (load(mixer.squared_regrets, 0) + 1.0)
    weights = (weights + LEAST_WEIGHT) * awake
    advice.mixture = total(weights * load(advice.thresholds, 0)) / total(weights)
    return advice.mixture


@part
def reweigh(mixer: Record, advice: Record, awake: Vector, score: float, alpha: float, scale: float) -> None:
    """An expert gains weight as far as moving the mixture towards it would have helped."""
    slope = ((score > advice.mixture) - alpha) / scale
    regrets = (load(advice.thresholds, 0) - advice.mixture) * slope
    regrets = min(max(regrets, -REGRET_LIMIT), REGRET_LIMIT) * awake
    store(mixer.regrets, 0, max(load(mixer.regrets, 0) * REGRET_DECAY + regrets, LEAST_REGRET))
    store(mixer.squared_regrets, 0, load(mixer.squared_regrets, 0) * REGRET_DECAY + regrets * regrets)
