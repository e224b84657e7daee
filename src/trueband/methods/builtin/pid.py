"""Conformal PID control: threshold = tracker (P) + integrator (I) + scorecast (D).

Angelopoulos, Candès and Tibshirani 2023, arXiv:2307.16895.
"""

import math

import numpy as np
from pydantic import Field

from trueband.compiled import Record, part
from trueband.forecasters.theta import THETA, start_theta, theta_forecast, theta_memory, theta_observe
from trueband.methods.damping import Damped, damped, drag
from trueband.methods.kernel import (
    FROM_DATA,
    PER_SIDE,
    SIGN,
    Rate,
    add_outward,
    given_or,
    state_fields,
    ticket_fields,
)
from trueband.methods.plain import plain_function
from trueband.methods.recent import RECENT, RangeScaled, recent_size, remember, spread, within_reach

# The share of the sums in `_theta_weight` that is kept at each step, so that a wild start is forgotten.
FIT_KEPT = 0.998


class P(Damped, RangeScaled):
    """Quantile tracking, also called P: raise the threshold after a miss, and lower it after a hit.

        q += step (miss - alpha),    starting from q = 0

    By default the step is `lr` times the range of the scores before the one that is being judged, and q is
    kept near those scores. With a constant step and scores in [-b, b], the miss rate after N outcomes is
    within (b + lr ahead) / (lr N) of alpha.

    Parameters
    ----------
    lr : float, default 0.1
        The tracker's step, as a share of the range of the latest scores. At 0 the tracker stays at 0.
    proportional_lr : bool, default True
        If false, the step is `lr` itself, in the units of the scores, and is never damped.

    References
    ----------
    Angelopoulos, Candès and Tibshirani 2023, "Conformal PID control for time series prediction",
    arXiv:2307.16895. The bound with a delay is from Wang and Hyndman 2024, arXiv:2410.13115.

    Examples
    --------
    >>> import numpy as np, trueband as tb
    >>> scores = np.random.default_rng(0).normal(size=2000)
    >>> q = tb.methods.quantile(scores, alpha=0.1)["q"]
    >>> print(f"{np.mean(scores > q):.1f} of the scores are missed")
    0.1 of the scores are missed
    """

    name = "Quantile"
    aliases = ("P",)
    lrs = (1.0, 0.5, 0.1, 0.05, 0.0, None)
    state = state_fields(recent=RECENT, tracker=PER_SIDE)

    lr: Rate = 0.1
    proportional_lr: bool = True

    def issue(self, state: Record, memory: np.ndarray, ticket: Record, side: int) -> float:
        return state.tracker[side]

    def learn(
        self, state: Record, memory: np.ndarray, ticket: Record, side: int, score: float, miss: bool
    ) -> None:
        _track(self, state, side, miss)


class PI(P):
    """Quantile tracking plus an integrator of all misses so far, also called PI.

        q = P's tracker + KI tan(E ln n / (Csat n))

    E is the sum of miss - alpha over the n outcomes that have arrived. Beyond pi/2 the tangent is taken to be
    infinite. That keeps |E| / n near or below pi Csat / (2 ln n) on any sequence.

    Parameters
    ----------
    lr : float, default 0.1
        The tracker's step, as a share of the range of the latest scores. At 0 the tracker stays at 0.
    proportional_lr : bool, default True
        If false, the step is `lr` itself, in the units of the scores, and is never damped.
    Csat : float, default 2
        How large an excess of misses makes the integrator infinite. A smaller value reacts sooner.
    KI : float, optional
        The integrator's gain, in the units of the scores. The default is the range of the latest scores, and
        0 turns the integrator off.
    integrate : bool, default True
        Whether to use the integrator.

    References
    ----------
    Angelopoulos, Candès and Tibshirani 2023, "Conformal PID control for time series prediction",
    arXiv:2307.16895.

    Examples
    --------
    >>> import numpy as np, trueband as tb
    >>> scores = np.random.default_rng(0).normal(size=2000)
    >>> q = tb.methods.quantile_integrator_log(scores, alpha=0.1)["q"]
    >>> print(f"{np.mean(scores > q):.1f} of the scores are missed")
    0.1 of the scores are missed
    """

    name = "Quantile+Integrator (log)"
    aliases = ("PI",)
    state = state_fields(recent=RECENT, tracker=PER_SIDE, excess=PER_SIDE, gain=float)

    Csat: float = Field(2.0, gt=0, allow_inf_nan=False)
    KI: Rate = FROM_DATA
    integrate: bool = True

    def issue(self, state: Record, memory: np.ndarray, ticket: Record, side: int) -> float:
        return state.tracker[side] + _integral(self, state, side)

    def observe(self, state: Record, memory: np.ndarray, ticket: Record, score: float) -> None:
        _rescale(self, state, memory, score)

    def learn(
        self, state: Record, memory: np.ndarray, ticket: Record, side: int, score: float, miss: bool
    ) -> None:
        _track(self, state, side, miss)
        state.excess[side] += miss - self.alpha


class PID(PI):
    """A forecast of the score, plus PI on what that forecast leaves unexplained, also called PID.

        q = scorecast + P's tracker + PI's integrator

    The scorecast is yours, if you give one. Otherwise it is a Theta forecast of the score at that step. PI's
    bound on misses holds whatever the scorecasts are.

    Theta picks its smoother by the errors one step ahead, so far ahead it can be worse than no forecast. With
    a delay and `damping`, it is therefore multiplied by the slope of past scores on their Theta forecasts,
    kept between 0 and 1.

    Parameters
    ----------
    lr : float, default 0.1
        The tracker's step, as a share of the range of the latest scores. At 0 the tracker stays at 0.
    proportional_lr : bool, default True
        If false, the step is `lr` itself, in the units of the scores, and is never damped.
    Csat : float, default 2
        How large an excess of misses makes the integrator infinite. A smaller value reacts sooner.
    KI : float, optional
        The integrator's gain, in the units of the scores. The default is the range of the latest scores, and
        0 turns the integrator off.
    integrate : bool, default True
        Whether to use the integrator.
    scorecast : bool, default True
        Whether to use scorecasts at all.
    seasonal_period : int, default 1
        The number of steps in the season of the Theta forecast.
    data : mapping or DataFrame, optional
        Its column "scorecasts", if it has one, holds your own: a number or a (lower, upper) pair for each
        step.
    upper : bool, default True
        Whether these scores are the upper side's, which picks one of each pair of scorecasts.

    References
    ----------
    Angelopoulos, Candès and Tibshirani 2023, "Conformal PID control for time series prediction",
    arXiv:2307.16895.

    Examples
    --------
    >>> import numpy as np, trueband as tb
    >>> scores = np.random.default_rng(0).normal(size=2000)
    >>> q = tb.methods.quantile_integrator_log_scorecaster(scores, alpha=0.1)["q"]
    >>> print(f"{np.mean(scores > q):.1f} of the scores are missed")
    0.1 of the scores are missed
    """

    name = "Quantile+Integrator (log)+Scorecaster"
    aliases = ("PID",)
    state = state_fields(
        recent=RECENT,
        tracker=PER_SIDE,
        excess=PER_SIDE,
        gain=float,
        theta=THETA,
        split=int,
        products=float,
        squares=float,
    )
    ticket = ticket_fields(theta_forecast=float)
    reads_scorecasts = True

    scorecast: bool = True

    def start(self, states: np.ndarray) -> None:
        start_theta(states["theta"], self.seasonal_period)
        states["split"] = theta_memory(self.seasonal_period)

    def memory_size(self, steps: int) -> int:
        return theta_memory(self.seasonal_period) + recent_size(self.T_burnin, steps)

    def prepare(self, state: Record, memory: np.ndarray, ticket: Record) -> None:
        ticket.theta_forecast = 0.0
        if not self.scorecast or (math.isnan(ticket.scorecast) and not state.arrived):
            ticket.scorecast = 0.0
        elif math.isnan(ticket.scorecast):
            ticket.theta_forecast = theta_forecast(state.theta, memory[: state.split], ticket.step)
            ticket.scorecast = ticket.theta_forecast * (_theta_weight(state) if drag(self) > 0 else 1.0)

    def issue(self, state: Record, memory: np.ndarray, ticket: Record, side: int) -> float:
        return add_outward(SIGN[side] * ticket.scorecast, state.tracker[side] + _integral(self, state, side))

    def observe(self, state: Record, memory: np.ndarray, ticket: Record, score: float) -> None:
        theta_observe(state.theta, memory[: state.split], ticket.step, score)
        _rescale(self, state, memory[state.split :], score - ticket.scorecast)
        state.products = FIT_KEPT * state.products + ticket.theta_forecast * score
        state.squares = FIT_KEPT * state.squares + ticket.theta_forecast**2


@part
def _track(p: P, state: Record, side: int, miss: bool) -> None:
    if not p.proportional_lr:
        state.tracker[side] += p.lr * (miss - p.alpha)
    elif p.lr > 0:
        lr = damped(p, p.lr)
        moved = state.tracker[side] + lr * state.recent.earlier_spread * (miss - p.alpha)
        state.tracker[side] = within_reach(state.recent, side, moved, lr * p.ahead)


@part
def _theta_weight(state: Record) -> float:
    """The least-squares slope of the scores on their Theta forecasts, kept within [0, 1]."""
    return min(max(state.products / state.squares, 0.0), 1.0) if state.squares > 0 else 0.0


@part
def _rescale(pi: PI, state: Record, memory: np.ndarray, score: float) -> None:
    remember(state.recent, memory, pi.T_burnin, score)
    state.gain = math.log(state.arrived) / (pi.Csat * state.arrived)


@part
def _integral(pi: PI, state: Record, side: int) -> float:
    if pi.KI == 0 or not pi.integrate:
        return 0.0
    angle = state.excess[side] * state.gain
    if abs(angle) >= math.pi / 2:
        return math.copysign(math.inf, angle)
    return given_or(pi.KI, spread(state.recent)) * math.tan(angle)


quantile = plain_function(P, "quantile", "lr", "ahead", "proportional_lr")
quantile_integrator_log = plain_function(
    PI, "quantile_integrator_log", "lr", "Csat", "KI", "ahead", "T_burnin", "proportional_lr"
)
quantile_integrator_log_scorecaster = plain_function(
    PID,
    "quantile_integrator_log_scorecaster",
    *("lr", "data", "T_burnin", "Csat", "KI", "upper", "ahead", "integrate", "proportional_lr", "scorecast"),
)
