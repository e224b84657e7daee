"""The one loop over time. Delay, gaps, irregular cutoffs and pools are handled here, and in no method.

    for each pool, and each round of its cutoffs:
        hand over the outcomes that are due, in all of its series; share
        for each series, and each of its rows in the round:
            hand over its outcomes up to the row's cutoff: learn, record
            issue

The loop keeps its place in arrays, so it can stop at any cutoff and go on later.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np

from trueband.compiled import Record, compiled, fields, part
from trueband.engine.rule import ALONE, Row, Rule

NEVER = 2**62

PLAN = fields(ahead=int, longest_round=int, live=bool, in_order=bool)
# `began` is the pool's first cutoff, and `closes` the end of its round. What happened before `opens` is past
# changing, so rows from then that come late are calibrated alone.
POOL = fields(first=int, stop=int, began=int, closes=int, opens=int)
CURSOR = fields(
    issued=int,  # Rows are counted over all runs,
    rows=int,
    offset=int,  # and a row's place in this table is its count plus this.
    arrival=int,
    arrivals=int,
    outcome=int,
    outcomes=int,
    origin=int,  # The time of step 0.
    stride=int,
    until=int,  # Stop before this cutoff,
    known=int,  # having handed over the outcomes before this time.
)
WAITING = fields(time=int, cutoff=int, forecast=float, y=float)


class Job(NamedTuple):
    """A table, and the place reached in it. An array that the table does not have is empty.

    Outcomes come `in_order` where each series has one row a time and no other history. They then wait in a
    ring, where a live caller can put them. Otherwise they come from the arrivals and the outcomes.
    """

    plan: np.ndarray
    pools: np.ndarray
    cursors: np.ndarray
    time: np.ndarray
    cutoff: np.ndarray
    forecast: np.ndarray
    y: np.ndarray
    places: np.ndarray  # Of each number of steps ahead, among the table's horizons.
    arrivals: np.ndarray  # Two rows: the row, and when it is due.
    arrival_y: np.ndarray
    outcome_time: np.ndarray
    outcome_y: np.ndarray
    waiting: np.ndarray  # [series, slot]
    issued: np.ndarray  # [series, slot, width]
    results: np.ndarray  # [width, row]


Loop = Callable[[Job, Any, int, int], None]
_loops: dict[tuple[Any, ...], Loop] = {}
inlined = cache(part)


def loop_for(rule: Rule, job: Job, state: Any) -> Loop:
    """The compiled loop, with this rule's steps inlined. Its last arguments limit a live run."""
    steps = rule.steps()
    if steps not in _loops:
        loop = _loop(*map(inlined, steps))
        loop.__name__ = "walk_" + "".join(filter(str.isalnum, rule.name))
        modules = (type(rule).__module__, *(step.__module__ for step in steps))
        signature = numba.typeof(_as_plain(job)), numba.typeof(_as_plain(state)), numba.int64, numba.int64
        # The bare entry point spares a live caller numba's type dispatch, which costs more than a step does.
        _loops[steps] = compiled(loop, uses=modules, allocates=rule.allocates).compile(signature)  # type: ignore[attr-defined]
    return _loops[steps]


def _as_plain(arrays: Any) -> Any:
    """Stand-ins whose types do not depend on whether a caller's array is read-only."""
    return type(arrays)(*(np.empty((2,) * array.ndim, array.dtype) for array in arrays))


def _loop(record: Any, issue: Any, learn: Any, share: Any) -> Loop:
    def walk(job: Job, state: Any, most_rows: int, most_known: int) -> None:
        plan, mask = job.plan[0], job.issued.shape[1] - 1
        for number in range(len(job.pools)):
            pool, finished = job.pools[number], False
            while not finished:
                now = _next_cutoff(job, pool) if plan.longest_round else NEVER
                finished, gathering = now == NEVER, max(pool.closes, pool.opens) <= now < NEVER
                before = now if finished or gathering else max(pool.closes, pool.opens)
                for series in range(np.uintp(pool.first), np.uintp(pool.stop)):
                    cursor = job.cursors[series]
                    rows, until = min(cursor.rows, most_rows), min(cursor.until, before)
                    while True:
                        at = series if plan.live else np.uintp(cursor.offset + cursor.issued)
                        time, cutoff = _times(job, cursor, at) if cursor.issued < rows else (NEVER, NEVER)
                        due_by = cutoff
                        if cutoff >= until:
                            due_by = now if gathering else cursor.known - 1 if finished else -NEVER

                        while True:
                            count, due, past, ticket_y = _next_arrival(job, cursor, series, mask, most_known)
                            when, y = _next_outcome(job, cursor) if not plan.in_order else (due, ticket_y)
                            if min(due, when) > due_by:
                                break
                            if due <= when:
                                cursor.arrival += 1
                                if not math.isnan(ticket_y - past[2]):
                                    member = number if due >= pool.opens else ALONE
                                    row = _row(job, cursor, member, series, count, mask, past)
                                    learn(state, row, job.issued[series, np.uintp(row.slot)], ticket_y)
                            if plan.in_order or due > when:
                                cursor.outcome += 1
                                if not math.isnan(y):
                                    record(state, np.intp(series), _step(cursor, when), y)
                        if cutoff >= until:
                            break

                        member, forecast = number if cutoff >= pool.opens else ALONE, job.forecast[at]
                        row = _row(job, cursor, member, series, cursor.issued, mask, (time, cutoff, forecast))
                        issued = job.issued[series, np.uintp(row.slot)]
                        cursor.issued += 1
                        if plan.in_order:
                            waiting = job.waiting[series, np.uintp(row.slot)]
                            waiting.time, waiting.cutoff = time, cutoff
                            waiting.forecast, waiting.y = forecast, job.y[at]
                        if math.isnan(forecast):
                            for column in range(np.uintp(len(issued))):
                                issued[column] = math.nan
                        else:
                            issue(state, row, issued)
                        for column in range(np.uintp(len(issued))):
                            job.results[column, at] = issued[column]
                if gathering:
                    share(state, number)
                    pool.began = min(pool.began, now)
                    pool.closes = now + min(max((now - pool.began) // 8, 1), plan.longest_round)

    return walk


@part
def _times(job: Job, cursor: Record, at: Any) -> tuple[int, int]:
    time = job.time[at] if len(job.time) else cursor.issued
    return time, job.cutoff[at] if len(job.cutoff) else time - job.plan[0].ahead


@part
def _next_cutoff(job: Job, pool: Record) -> int:
    """The first that has a forecast. A step with none is no different from one with no row."""
    earliest = NEVER
    for cursor in job.cursors[pool.first : pool.stop]:
        for at in range(cursor.offset + cursor.issued, cursor.offset + cursor.rows):
            time = job.time[at] if len(job.time) else at - cursor.offset
            cutoff = job.cutoff[at] if len(job.cutoff) else time - job.plan[0].ahead
            if cutoff >= min(cursor.until, earliest):
                break
            if not math.isnan(job.forecast[at]):
                earliest = cutoff
    return earliest


@part
def _next_arrival(job: Job, cursor: Record, series: Any, mask: int, most_known: int) -> Any:
    """The row's count, when it is due, its time, cutoff and forecast, and its outcome."""
    if job.plan[0].in_order:
        if cursor.arrival < min(cursor.issued, most_known):
            row = job.waiting[series, np.uintp(cursor.arrival & mask)]
            return cursor.arrival, row.time, (row.time, row.cutoff, row.forecast), row.y
    elif cursor.arrival < cursor.arrivals:
        arrival = np.uintp(cursor.arrival)
        at = job.arrivals[0, arrival]
        time, cutoff = _times(job, cursor, np.uintp(at))
        past = time, cutoff, job.forecast[np.uintp(at)]
        return at - cursor.offset, job.arrivals[1, arrival], past, job.arrival_y[arrival]
    return 0, NEVER, (0, 0, 0.0), 0.0


@part
def _next_outcome(job: Job, cursor: Record) -> tuple[int, float]:
    if cursor.outcome < cursor.outcomes:
        return job.outcome_time[np.uintp(cursor.outcome)], job.outcome_y[np.uintp(cursor.outcome)]
    return NEVER, 0.0


@part
def _step(cursor: Record, time: int) -> int:
    return time - cursor.origin if cursor.stride == 1 else (time - cursor.origin) // cursor.stride


@part
def _row(job: Job, cursor: Record, pool: int, series: Any, count: int, mask: int, given: Any) -> Row:
    time, cutoff, forecast = given
    horizon = job.places[np.uintp(time - cutoff)] if len(job.places) else 0
    signed: Any = np.intp(series)
    number = signed if job.plan[0].live else cursor.offset + count
    ahead = time - cutoff if cursor.stride == 1 else -((cutoff - time) // cursor.stride)
    return Row(pool, signed, horizon, count & mask, number, _step(cursor, time), ahead, forecast)
