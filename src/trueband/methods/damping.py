"""Smaller default steps under a delay.

A tracker takes `ahead` steps before it sees what the first of them did. If those add up to much more than the
range of the scores, it overshoots and the threshold swings. Damping keeps their sum to about one range.
"""

from typing import Any, ClassVar

from pydantic import model_validator

from trueband.compiled import part
from trueband.methods.kernel import Kernel, Rate


class Damped(Kernel):
    """A method whose rate r, a step as a share of the range, becomes r / (1 + r damping (ahead - 1)).

    Whoever gives one of `step_settings` gets the published rule, so `damping` then defaults to 0.
    """

    step_settings: ClassVar[tuple[str, ...]] = ("lr",)

    damping: Rate = 1.0

    @model_validator(mode="before")
    @classmethod
    def _keep_given_steps(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"damping": 0.0} | given if given.keys() & cls.step_settings else given


@part
def drag(method: Damped) -> float:
    """What the delay adds to the reciprocal of a rate."""
    return method.damping * (method.ahead - 1)


@part
def damped(method: Damped, rate: float) -> float:
    return rate / (1 + rate * drag(method)) if method.ahead > 1 else rate
