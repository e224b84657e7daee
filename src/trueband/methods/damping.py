"""Smaller default steps when outcomes arrive with a delay.

A tracker makes `ahead` updates before it sees the effect of the first. If those add up to much more than the
range of the scores, it overshoots and the threshold oscillates. Damping keeps their sum to about one range.
"""

from typing import Any, ClassVar

from pydantic import model_validator

from trueband.compiled import part
from trueband.methods.kernel import Kernel, Rate


class Damped(Kernel):
    """A method whose rate r becomes r / (1 + r damping (ahead - 1)), where r is a share of the scores' range.

    A user who gives one of `step_settings` expects the published rule, so `damping` then defaults to 0.
    """

    step_settings: ClassVar[tuple[str, ...]] = ("lr",)

    damping: Rate = 1.0

    @model_validator(mode="before")
    @classmethod
    def _keep_given_steps(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {"damping": 0.0} | given if given.keys() & cls.step_settings else given


@part
def drag(method: Damped) -> float:
    """The term that damping adds to 1 / rate."""
    return method.damping * (method.ahead - 1)


@part
def damped(method: Damped, rate: float) -> float:
    return rate / (1 + rate * drag(method)) if method.ahead > 1 else rate
