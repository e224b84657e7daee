"""Conformal prediction beyond exchangeability: a quantile in which old scores fade."""

import math

import numpy as np
from pydantic import Field

from trueband.compiled import Record, part
from trueband.methods.heaps import LANES, ROW, entry, pop, push
from trueband.methods.kernel import FROM_DATA, MAX_WINDOW, PER_SIDE, Kernel, state_fields
from trueband.methods.plain import plain_function

NEGLIGIBLE = 1e-9  # A score is forgotten once its weight is below this.

# Each side keeps the scores above its threshold in one heap, and the negatives of the others in a second.
# A score's tag is its number in order of arrival.
ABOVE, BELOW = 0, 1


class NexCP(Kernel):
    """A weighted quantile of past scores, in which old scores fade.

        q = the least score with a share 1 - alpha of the weight at or below it
        the weight of a score of age k = rho^k

    The threshold is unbounded until there are 1/alpha scores. There is no feedback, so nothing makes up for a
    stretch of misses.

    Parameters
    ----------
    rho : float, optional
        The factor on each weight at each step, up to 1. The default is 1 - alpha/4, as in online-conformal
        1.0.2.
    weight_at_infinity : bool, default False
        Whether the coming score counts too, as an infinite one of age -1. That is the paper's form, and it
        covers more.

    References
    ----------
    Barber, Candès, Ramdas and Tibshirani 2023, "Conformal prediction beyond exchangeability",
    arXiv:2202.13415.

    Examples
    --------
    >>> import numpy as np, trueband as tb
    >>> scores = np.random.default_rng(0).normal(size=2000)
    >>> q = tb.methods.nexcp(scores, alpha=0.1)["q"]
    >>> print(f"{np.mean(scores > q):.1f} of the scores are missed")
    0.1 of the scores are missed
    """

    name = "NexCP"
    state = state_fields(
        sizes=(int, LANES), above=PER_SIDE, total=float, budget=float, rho=float, log_rho=float, horizon=int
    )

    rho: float = Field(FROM_DATA, gt=0, le=1)
    weight_at_infinity: bool = False

    def fading(self) -> tuple[float, int]:
        """The weight's factor a step, and the age at which the weight is negligible."""
        rho = 1 - self.alpha / 4 if math.isnan(self.rho) else self.rho
        return rho, math.ceil(math.log(NEGLIGIBLE, rho)) if rho < 1 else MAX_WINDOW

    def start(self, states: np.ndarray) -> None:
        states["rho"], states["horizon"] = self.fading()
        states["log_rho"] = np.log(states["rho"])

    def memory_size(self, steps: int) -> int:
        return ROW * min(steps, 2 * self.fading()[1])

    def issue(self, state: Record, memory: np.ndarray, ticket: Record, side: int) -> float:
        if state.arrived < 1 / self.alpha or state.budget < 0:
            return math.inf
        return -entry(memory, 2 * side + BELOW, 0)[0]

    def observe(self, state: Record, memory: np.ndarray, ticket: Record, score: float) -> None:
        state.total = state.rho * state.total + 1
        unseen = self.weight_at_infinity / state.rho
        state.budget = self.alpha * (state.total + unseen) - unseen  # The most weight that may lie above.
        if state.arrived % state.horizon == 0:
            _forget(state, memory)

    def learn(
        self, state: Record, memory: np.ndarray, ticket: Record, side: int, score: float, miss: bool
    ) -> None:
        above, below = 2 * side + ABOVE, 2 * side + BELOW
        is_above = state.sizes[below] == 0 or score > -entry(memory, below, 0)[0]
        _add(state, memory, above if is_above else below, score if is_above else -score, float(state.arrived))
        weight = state.rho * state.above[side] + is_above
        while state.sizes[above] and (weight > state.budget or state.sizes[below] == 0):
            weight -= _first_weight(state, memory, above)
            _move(state, memory, above, below)
        while state.sizes[below] > 1:
            raised = weight + _first_weight(state, memory, below)
            if raised > state.budget:
                break
            weight = raised
            _move(state, memory, below, above)
        state.above[side] = weight


@part
def _first_weight(state: Record, memory: np.ndarray, lane: int) -> float:
    return math.exp(state.log_rho * (state.arrived - entry(memory, lane, 0)[1]))


@part
def _add(state: Record, memory: np.ndarray, lane: int, key: float, number: float) -> None:
    push(memory, lane, state.sizes[lane], key, number)
    state.sizes[lane] += 1


@part
def _move(state: Record, memory: np.ndarray, source: int, target: int) -> None:
    key, number = entry(memory, source, 0)
    pop(memory, source, state.sizes[source])
    state.sizes[source] -= 1
    _add(state, memory, target, -key, number)


@part
def _forget(state: Record, memory: np.ndarray) -> None:
    """Build each heap again, in place, from the scores that still have weight."""
    for lane in range(LANES):
        size, state.sizes[lane] = state.sizes[lane], 0
        for index in range(size):
            key, number = entry(memory, lane, index)
            if state.arrived - number <= state.horizon:
                _add(state, memory, lane, key, number)


nexcp = plain_function(NexCP, "nexcp")
