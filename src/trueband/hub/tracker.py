"""Tracking all quantile levels at once, after MultiQT (Ding, Gibbs and Tibshirani 2025, arXiv:2512.23671).

    issued = isotonic(forecast + scale (own offset + pool's offset))
    offset += step (level - [y < issued])

As in MultiQT, an outcome is judged against the issued quantile and moves the hidden offset. The scale, the
pool and the slow shift are ours. A stream is one model's forecasts of one target at one horizon and location;
its pool is the same at every location.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from trueband.compiled import Record, compiled, fields, part
from trueband.data.files.categories import groups
from trueband.data.hub import Forecasts
from trueband.data.hub_truth import Outcomes

OWN_STEP = 0.1
POOL_STEP = 0.15  # Times the square root of the number of locations, up to 1, on their mean pull.
SLOW_SHIFT = 0.05  # Chasing errors that are weeks old moves a good forecast the wrong way. Widening does not.
ERROR_MEMORY = 10
LEAN_MEMORY = 50
SPIKE = 5  # A lone error counts as at most this many usual ones.
TIE = 1e-9  # In units of the scale.

STREAM = fields(count=int, negatives=int, signed=bool, error=float, last_error=float, lean=float)
TICKET = fields(centre=float, spread=float, scale=float, shift=float, outcome=float)


class Levels(NamedTuple):
    level: np.ndarray
    normal: np.ndarray  # How many standard deviations a normal quantile is from the median.
    gain: np.ndarray  # Outcomes are sparse in the tails, so an offset there must move further to matter.
    mirror: np.ndarray  # The place of 1 - level, or -1.


class Panel(NamedTuple):
    made: np.ndarray
    stream: np.ndarray
    pool: np.ndarray
    own_step: np.ndarray
    pool_step: np.ndarray
    edges: np.ndarray
    level_ids: np.ndarray
    values: np.ndarray


def recalibrate(forecasts: Forecasts, outcomes: Outcomes) -> np.ndarray:
    """New `forecasts.values`. Each rests on the outcomes released before the day it was made."""
    made, streams, pools = forecasts.made, forecasts.streams, forecasts.pools
    # A forecast of the past waits a day as well, so that it never learns its own outcome.
    due = np.maximum(outcomes.released, made[outcomes.forecast])
    order = np.argsort(due, kind="stable")
    rounds = groups(len(made), [pools, made])
    locations = np.bincount(rounds)[rounds]
    damping = _unresolved(streams, made, forecasts.end) ** -0.5
    steps = OWN_STEP * damping, np.minimum(POOL_STEP * locations**-0.5, 1 / locations) * damping
    panel = Panel(made, streams, pools, *steps, forecasts.edges, forecasts.level_ids, forecasts.values)
    arrivals = Outcomes(outcomes.forecast[order], due[order], outcomes.value[order])
    states, tickets = np.zeros(streams.max() + 1, STREAM), np.zeros(len(made), TICKET)
    issued = _run(panel, _levels(forecasts.levels), arrivals, states, tickets)
    return np.where(forecasts.whole, issued.round() + 0.0, issued)  # Adding 0 turns -0 into 0.


def _unresolved(streams: np.ndarray, made: np.ndarray, end: np.ndarray) -> np.ndarray:
    """How many of its stream's forecasts, itself included, await their target date when each one is made."""
    due = np.maximum(made, end)
    start = streams * (due.max() - made.min() + 1)
    issued = np.searchsorted(np.sort(start + made), start + made, "right")
    return issued - np.searchsorted(np.sort(start + due), start + made, "left")


def _levels(levels: np.ndarray) -> Levels:
    normal = np.abs([NormalDist().inv_cdf(level) for level in levels.clip(1e-6, 1 - 1e-6)])
    tame = levels.clip(0.01, 0.99)
    places = {level: place for place, level in enumerate(levels)}
    mirror = np.array([places.get(level, -1) for level in (1 - levels).round(6)])
    return Levels(levels, normal, (4 * tame * (1 - tame)) ** -0.5, mirror)


@compiled
def _run(
    panel: Panel, levels: Levels, arrivals: Outcomes, states: np.ndarray, tickets: np.ndarray
) -> np.ndarray:
    size = len(levels.level)
    own, pooled = np.zeros((len(states), size)), np.zeros((panel.pool.max() + 1, size))
    issued, pulls, sizes = np.empty(len(panel.values)), np.full(size + 1, np.nan), np.empty(size, np.int64)
    arrived = 0
    for now in range(len(tickets)):
        while arrived < len(arrivals.value) and arrivals.released[arrived] < panel.made[now]:
            past, y = arrivals.forecast[arrived], arrivals.value[arrived]
            _learn(panel, levels, past, tickets[past], y, issued, pulls, own, pooled)
            _observe(states[panel.stream[past]], tickets[past], y)
            arrived += 1
        start, stop = panel.edges[now], panel.edges[now + 1]
        stream, pool, ticket = panel.stream[now], panel.pool[now], tickets[now]
        _measure(panel, levels, start, stop, states[stream], ticket)
        for at in range(start, stop):
            place = panel.level_ids[at]
            issued[at] = panel.values[at] + ticket.scale * (own[stream, place] + pooled[pool, place])
        _isotonic(issued, start, stop, sizes)
        if not states[stream].signed:
            for at in range(start, stop):
                issued[at] = max(issued[at], 0.0)
    return issued


@part
def _measure(panel: Panel, levels: Levels, start: int, stop: int, state: Record, ticket: Record) -> None:
    """The scale is half the forecast's own spread and half its stream's recent error."""
    ticket.centre = panel.values[(start + stop - 1) // 2] / 2 + panel.values[(start + stop) // 2] / 2
    distance = normal = 0.0
    for at in range(start, stop):
        distance += abs(panel.values[at] - ticket.centre)
        normal += levels.normal[panel.level_ids[at]]
        state.signed |= panel.values[at] < 0
    ticket.spread = distance / normal if normal else 0.0
    ticket.scale = (ticket.spread + state.error) / 2 if state.count else ticket.spread
    ticket.shift = SLOW_SHIFT + (1 - SLOW_SHIFT) * state.lean**2
    ticket.outcome = np.nan


@part
def _learn(
    panel: Panel,
    levels: Levels,
    past: int,
    ticket: Record,
    y: float,
    issued: np.ndarray,
    pulls: np.ndarray,
    own: np.ndarray,
    pooled: np.ndarray,
) -> None:
    """Move the offsets. A revised outcome takes back the pull of the value that it replaces."""
    start, stop = panel.edges[past], panel.edges[past + 1]
    for at in range(start, stop):
        place, tie = panel.level_ids[at], TIE * ticket.scale
        level, gap, old_gap = levels.level[place], y - issued[at], ticket.outcome - issued[at]
        pulls[place] = _pull(level, gap, tie) - _pull(level, old_gap, tie)
    for at in range(start, stop):
        place = panel.level_ids[at]
        # What a level and its mirror have in common shifts the band. The rest changes its width.
        common = (pulls[place] + pulls[levels.mirror[place]]) / 2
        move = levels.gain[place] * (
            pulls[place] - (0.0 if math.isnan(common) else (1 - ticket.shift) * common)
        )
        own[panel.stream[past], place] += panel.own_step[past] * move
        pooled[panel.pool[past], place] += panel.pool_step[past] * move
    for at in range(start, stop):
        pulls[panel.level_ids[at]] = np.nan


@part
def _pull(level: float, gap: float, tie: float) -> float:
    """An outcome on the quantile pulls neither way, or a run of zero counts would wind the offsets down."""
    return level * (gap > tie) - (1 - level) * (gap < -tie)


@part
def _observe(state: Record, ticket: Record, y: float) -> None:
    if math.isnan(ticket.outcome):
        error, usual = abs(y - ticket.centre), max(state.error, state.last_error, ticket.spread)
        state.count += 1
        counted = min(error, SPIKE * usual) if usual else error
        state.error += (counted - state.error) / min(state.count, ERROR_MEMORY)
        state.last_error = error
        state.lean += (2 * _pull(0.5, y - ticket.centre, TIE * ticket.scale) - state.lean) / LEAN_MEMORY
        # Reported counts are negative now and then, when earlier ones are corrected.
        state.negatives += y < 0
        state.signed |= state.negatives > 2 + state.count / 10
    ticket.outcome = y


@part
def _isotonic(values: np.ndarray, start: int, stop: int, sizes: np.ndarray) -> None:
    """In place, the nearest non-decreasing values in least squares: pool adjacent violators."""
    blocks = 0
    for at in range(start, stop):
        mean, size = values[at], 1
        while blocks and values[start + blocks - 1] > mean:
            blocks -= 1
            size += sizes[blocks]
            mean += (values[start + blocks] - mean) * sizes[blocks] / size
        values[start + blocks], sizes[blocks] = mean, size
        blocks += 1
    for block in range(blocks - 1, -1, -1):
        mean = values[start + block]
        for _ in range(sizes[block]):
            stop -= 1
            values[stop] = mean
