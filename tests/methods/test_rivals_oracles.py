"""Each rival beside a slow, plain statement of its rule, on scores with gaps, ties and delay.

An oracle is a generator that yields (threshold, note) for each step. It is sent the (score, threshold, note)
of the step that falls due, or None if there is no such score. `past` lists the scores so far, that one too.
"""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import trueband as tb

ALPHA = 0.1
WINDOW = 40
RATES = 0.001 * 2.0 ** np.arange(8)


@pytest.fixture(params=[(0, 1), (1, 5), (2, 3)], ids=lambda case: f"ahead {case[1]}")
def case(request):
    """Drifting scores with gaps; in one case with many ties."""
    seed, ahead = request.param
    random = np.random.default_rng(seed)
    scores = random.standard_t(4, 600) + np.linspace(-2, 6, 600)
    scores[random.random(600) < 0.05] = np.nan
    return (scores.round() if seed == 2 else scores), ahead


def replay(oracle, scores, ahead, **settings):
    past = []
    rule, issued = oracle(past, **settings), []
    for step in range(len(scores)):
        due = step - ahead
        arrival = None if due < 0 or np.isnan(scores[due]) else (scores[due], *issued[due])
        past += [scores[due]] if arrival else []
        issued.append(rule.send(arrival))
    return np.array([threshold for threshold, _ in issued])


def agree(function, oracle, case, **settings):
    scores, ahead = case
    ours = function(scores, ALPHA, ahead=ahead, T_burnin=WINDOW, **settings)["q"]
    np.testing.assert_allclose(ours, replay(oracle, scores, ahead, **settings), rtol=0, atol=1e-7)


def earlier_range(past):
    return np.ptp(past[:-1][-WINDOW:]) if len(past) > 1 else 0.0


def near(threshold, past):
    recent = past[-WINDOW:] or [0.0]
    return np.clip(threshold, min(recent) - np.ptp(recent), max(recent) + np.ptp(recent))


def pinball(excess, level):
    return np.maximum(level * excess, (level - 1) * excess)


def quantile(past, level):
    return np.quantile(past, np.clip(1 - level - 1e-12, 0, 1), method="inverted_cdf")


def slow_dtaci(past, eta, sigma, clip_levels):
    levels, weights = np.full(8, ALPHA), np.full(8, 1 / 8)
    while True:
        arrival = yield quantile(past, weights @ levels) if len(past) >= 10 else np.inf, (levels, len(past))
        if arrival and arrival[2][1] > 10:
            score, _, (issued, known) = arrival
            share = np.mean(np.array(past[:known]) >= score)
            weights = weights * np.exp(-eta * pinball(share - issued, ALPHA))
            weights = (1 - sigma) * weights / weights.sum() + sigma / 8
            levels = levels + RATES * (ALPHA - (issued > share))
            levels = np.clip(levels, 0, 1) if clip_levels else levels


@pytest.mark.parametrize("clip_levels", [False, True])
def test_dtaci(case, clip_levels):
    agree(tb.methods.dtaci, slow_dtaci, case, eta=6, sigma=0.01, clip_levels=clip_levels)


def slow_agaci(past, window_length):
    levels, weights, variances, leads = np.full(8, ALPHA), np.full(8, 1 / 8), np.zeros(8), np.zeros(8)
    while True:
        if len(past) < 10:
            yield np.inf, None
            continue
        offers = quantile(past[-window_length:], levels)
        arrival = yield offers[0] + weights @ (offers - offers[0]), (offers, levels)
        if arrival and arrival[2]:
            score, mixture, (offers, issued) = arrival
            missed = score > np.select([issued <= 0, issued >= 1], [np.inf, -np.inf], offers)
            levels = np.where(score == offers, levels, levels + RATES * (ALPHA - missed))
            regrets = ((score <= mixture) - (1 - ALPHA)) * (mixture - offers)
            variances += 2.2 * regrets**2
            rates = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
            leads += regrets - rates * regrets**2
            if variances.all():
                weights = rates * np.exp(rates * leads) / (rates @ np.exp(rates * leads))


@pytest.mark.parametrize("window", [60, 10**6])
def test_agaci(case, window):
    agree(tb.methods.agaci, slow_agaci, case, window_length=window)


def slow_nexcp(past, rho, weight_at_infinity):
    while True:
        values, weights = np.r_[past, np.inf], rho ** np.arange(len(past), -1, -1.0)
        weights[-1] = weight_at_infinity
        order = np.argsort(values)
        reached = np.cumsum(weights[order]) >= (1 - ALPHA) * weights.sum() * (1 - 1e-13)
        yield values[order][reached.argmax()] if len(past) >= 10 else np.inf, None


@pytest.mark.parametrize(("rho", "at_infinity"), [(0.5, False), (0.85, False), (0.97, True), (1, False)])
def test_nexcp(case, rho, at_infinity):
    agree(tb.methods.nexcp, slow_nexcp, case, rho=rho, weight_at_infinity=at_infinity)


def descend(learner, excess, scale, drag=0):
    slope = 0 if excess == 0 else (excess > 0) - ALPHA
    learner.squares += slope**2
    return learner.q + (scale * slope / (np.sqrt(3 * learner.squares) + drag) if slope else 0)


def slow_sf_ogd(past, drag):
    learner = SimpleNamespace(q=0.0, squares=0.0)
    while True:
        if arrival := (yield learner.q, None):
            moved = descend(learner, arrival[0] - arrival[1], earlier_range(past), drag)
            learner.q = max(near(moved, past), min(past[-WINDOW:]))


@pytest.mark.parametrize("damping", [0, 1])
def test_sf_ogd(case, damping):
    agree(
        partial(tb.methods.sf_ogd, damping=damping), partial(slow_sf_ogd, drag=damping * (case[1] - 1)), case
    )


def slow_saocp(past, max_scale, lifetime, least_bet=1e-9, drag=0):
    def bet(learner):
        return learner.rewards / learner.age * (1 + learner.winnings) if learner.age else 0

    def mixture():
        priors = [1 / (learner.i**2 * learner.i.bit_length()) for learner in learners]
        priors = [prior / sum(priors) for prior in priors]
        bets = [p * bet(one) * (bet(one) > least_bet) for p, one in zip(priors, learners, strict=True)]
        weights = [weight / sum(bets) for weight in bets] if any(bets) else priors
        return sum(weight * learner.q for weight, learner in zip(weights, learners, strict=True))

    learners = []
    while True:
        if arrival := (yield mixture(), None):
            score, q = arrival[0], mixture()
            learners = [one for one in learners if one.age <= lifetime * (one.i & -one.i)]
            learners.append(SimpleNamespace(i=len(past), q=q, squares=0, rewards=0, winnings=0, age=0))
            loss = pinball(score - mixture(), 1 - ALPHA)
            for learner in learners:
                reward = (loss - pinball(score - learner.q, 1 - ALPHA)) / max_scale / (1 - ALPHA)
                reward = np.clip(reward, -1 if bet(learner) > least_bet else 0, 1)
                learner.winnings += reward * bet(learner)
                learner.rewards, learner.age = learner.rewards + reward, learner.age + 1
                learner.q = max(descend(learner, score - learner.q, max_scale, drag), 0)


@pytest.mark.parametrize("lifetime", [3, 16])
def test_saocp_is_one_mixture_for_each_step_of_the_delay(case, lifetime):
    scores, ahead = np.abs(case[0][:300]) + 0.01, case[1]
    ours = tb.methods.saocp(scores, ALPHA, ahead=ahead, max_scale=10, lifetime=lifetime)["q"]
    for turn in range(ahead):
        slow = replay(slow_saocp, scores[turn::ahead], 1, max_scale=10, lifetime=lifetime)
        np.testing.assert_allclose(ours[turn::ahead], slow, rtol=0, atol=1e-7)


def test_damped_saocp_is_one_mixture_whose_learners_live_half_as_long(case):
    scores, ahead = np.abs(case[0][:300]) + 0.01, case[1]
    ours = tb.methods.saocp(scores, ALPHA, ahead=ahead, max_scale=10, lifetime=6, damping=2)["q"]
    lifetime, drag = 3 if ahead > 1 else 6, 2 * np.sqrt(ahead - 1)
    slow = replay(slow_saocp, scores, ahead, max_scale=10, lifetime=lifetime, drag=drag)
    np.testing.assert_allclose(ours, slow, rtol=0, atol=1e-7)


def test_the_saocp_oracle_starts_as_the_published_program_if_rounding_errors_count_as_bets(shared):
    golden = pd.read_csv(shared / "golden/rivals/synthetic.csv")[:10]
    slow = replay(slow_saocp, golden["score"], 1, max_scale=10, lifetime=8, least_bet=0)
    np.testing.assert_allclose(slow, golden["saocp"], rtol=0, atol=1e-9)


def slow_decaying(past, lr, decay, drag):
    q = 0.0
    while True:
        if arrival := (yield q, None):
            step = earlier_range(past) / (len(past) ** decay / (4 * lr) + drag)
            q = near(q + step * ((arrival[0] > arrival[1]) - ALPHA), past)


@pytest.mark.parametrize("damping", [0, 1])
def test_decaying(case, damping):
    oracle = partial(slow_decaying, drag=damping * (case[1] - 1))
    agree(partial(tb.methods.decaying, damping=damping), oracle, case, lr=0.7, decay=0.55)


def slow_lqt(past, lr, p_order_qt):
    slopes, intercept = np.zeros(p_order_qt), 0.0
    while True:
        if len(past) < p_order_qt:
            yield 0.0, None
            continue
        lags = np.array(past[-p_order_qt:])
        q = near(intercept + slopes @ lags, past)
        intercept = q - slopes @ lags
        arrival = yield q, lags
        if arrival and arrival[2] is not None:
            move = lr * earlier_range(past) * ((arrival[0] > arrival[1]) - ALPHA)
            intercept += move
            slopes += move * arrival[2] / max(*np.abs(past[-WINDOW:]), earlier_range(past) / 2) ** 2


def test_lqt(case):
    agree(tb.methods.lqt, slow_lqt, case, lr=0.1, p_order_qt=3)


def slow_eci(past, lr, accumulate):
    hidden = q = 0.0
    while True:
        if arrival := (yield q, None):
            reach, excess = earlier_range(past), arrival[0] - arrival[1]
            x = 4 * excess / reach if reach else 0.0
            extra = lr * reach * x * (1 - np.tanh(x / 2) ** 2) / 4
            hidden = near(hidden + lr * reach * ((excess > 0) - ALPHA) + extra * accumulate, past)
            q = hidden + extra * (not accumulate)


@pytest.mark.parametrize("accumulate", [False, True])
def test_eci(case, accumulate):
    agree(tb.methods.eci, slow_eci, case, lr=0.1, accumulate=accumulate)


def slow_cop(past, lr, scale):
    hidden = q = 0.0
    while True:
        if arrival := (yield q, None):
            step = lr * earlier_range(past)
            hidden = q = near(hidden + step * ((arrival[0] > arrival[1]) - ALPHA), past)
            if len(past) >= WINDOW:
                q = hidden - scale * step * (np.mean(np.array(past[-WINDOW:]) <= hidden) - (1 - ALPHA))


def test_cop(case):
    agree(tb.methods.cop, slow_cop, case, lr=0.13, scale=0.7)


def slow_kt(past, wealth):
    fraction = 0.0
    while True:
        if arrival := (yield fraction * wealth, fraction):
            coin = (arrival[0] > arrival[1]) - ALPHA
            wealth += coin * arrival[2] * wealth
            fraction = (len(past) * fraction + coin) / (len(past) + 1)


def test_kt(case):
    agree(tb.methods.kt, slow_kt, case, wealth=np.pi)


def slow_unit_free_kt(past):
    coins, growth, sizes = [], 1.0, []
    while True:
        fraction = sum(coins) / (len(coins) + 1)
        bet = fraction * growth * 100 * np.exp(np.mean(np.log(sizes))) if sizes else None
        if arrival := (yield near(bet or 0.0, past), (fraction, bet)):
            score, _, (fraction, bet) = arrival
            sizes += [size] if (size := np.abs(past[-WINDOW:]).max()) else []
            if bet is not None:
                coins.append((score > bet) - ALPHA)
                growth *= 1 + coins[-1] * fraction


def test_kt_with_its_wealth_from_the_scores(case):
    agree(tb.methods.kt, slow_unit_free_kt, (case[0] + 0.1, case[1]))
