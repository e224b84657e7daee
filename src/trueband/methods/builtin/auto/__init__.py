"""Auto, the default method: a prior, a pool and each series' own learning, inside a guard on misses."""

from collections.abc import Sequence

from trueband.engine.rule import Rule
from trueband.methods.builtin.auto.guard import allowance
from trueband.methods.builtin.auto.rule import AutoRule
from trueband.methods.kernel import Kernel
from trueband.methods.plain import plain_function


class Auto(Kernel):
    """Predict where the error will fall and how far it will stray, then let feedback correct what is left.

    A pretrained prior gives quantiles from the series' history. The errors of other series, and then the
    series' own, correct them. There is nothing to set. Because it corrects the forecast, the band need not
    contain it. It is never empty.

    On any sequence, among T outcomes a side has at most alpha T + sqrt(ahead) (20 + 2 sqrt(alpha T)) + ahead
    misses: while it is over that allowance, its threshold is unbounded.
    """

    name = "Auto"
    never_empty = True

    @classmethod
    def miss_bound(cls, alpha: float, outcomes: int, ahead: int) -> float:
        return alpha * outcomes + allowance(alpha, outcomes, ahead) + ahead

    def rule(self, alphas: Sequence[float]) -> Rule:
        return AutoRule(alphas, self.sides)


auto = plain_function(Auto, "auto")
