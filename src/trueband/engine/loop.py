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
from trueband.engine.pinning import Pinned, pin, pinned_in, unpin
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


class Loop(NamedTuple):
    """The compiled loop on one walk's arrays."""

    entry: Callable[[int, int, int], None]
    address: int  # Of the same function, for callers in compiled code.
    arrays: int  # The address of the job and the state,
    kept: Any  # which this keeps alive.

    def __call__(self, most_rows: int = NEVER, most_known: int = NEVER) -> None:
        """A live run is limited to so many rows, and so many outcomes, for each series."""
        self.entry(self.arrays, most_rows, most_known)


_loops: dict[tuple[Any, ...], tuple[Any, Any, int]] = {}
inlined = cache(part)


def bind(rule: Rule, job: Job, state: Any) -> Loop:
    steps = rule.steps()
    if steps not in _loops:
        loop = _loop(*map(inlined, steps))
        loop.__name__ = "walk_" + "".join(filter(str.isalnum, rule.name))
        modules = (type(rule).__module__, *(step.__module__ for step in steps))
        arrays = numba.typeof((_as_plain(job), _as_plain(state)))
        pinning: Any = compiled(_pinning(loop.__name__), uses=modules, allocates=False)
        walking: Any = compiled(loop, uses=modules, allocates=False, for_c=True)
        # These are bare entry points, without numba's type dispatch, which costs more than a step does.
        entry = walking.compile(signature := (Pinned(arrays), numba.int64, numba.int64))
        address = numba.types.CompileResultWAP(walking.overloads[signature]).__wrapper_address__()
        _loops[steps] = pinning.compile((arrays, numba.int64[::1])), entry, address
    pinning, entry, address = _loops[steps]
    return Loop(entry, address, *pinned_in(pinning, (job, state)))


def _pinning(name: str) -> Any:
    def pinning(arrays: Any, memory: np.ndarray) -> Any:
        return pin(arrays, memory)

    pinning.__name__ = f"pin_for_{name}"
    return pinning


def _as_plain(arrays: Any) -> Any:
    """Stand-ins whose types do not depend on whether a caller's array is read-only."""
    return type(arrays)(*(np.empty((2,) * array.ndim, array.dtype) for array in arrays))


def _loop(record: Any, issue: Any, learn: Any, share: Any) -> Any:
    def walk(pinned: Any, most_rows: int, most_known: int) -> None:
        job, state = unpin(pinned)
        ahead, longest_round = job.plan[0].ahead, job.plan[0].longest_round
        live, in_order, mask = job.plan[0].live, job.plan[0].in_order, job.issued.shape[1] - 1
        for number in range(len(job.pools)):
            pool, finished = job.pools[number], False
            while not finished:
                now = _next_cutoff(job, pool) if longest_round else NEVER
                finished, gathering = now == NEVER, max(pool.closes, pool.opens) <= now < NEVER
                before, opens = now if finished or gathering else max(pool.closes, pool.opens), pool.opens
                for series in range(np.uintp(pool.first), np.uintp(pool.stop)):
                    # Local copies stay in registers, whatever the rule's steps write to memory.
                    cursor = job.cursors[series]
                    issued, arrival, offset = cursor.issued, cursor.arrival, cursor.offset
                    rows, until = min(cursor.rows, most_rows), min(cursor.until, before)
                    last = now if gathering else cursor.known - 1 if finished else -NEVER
                    place = np.intp(series), mask, cursor.origin, cursor.stride
                    while True:
                        at = series if live else np.uintp(offset + issued)
                        time, cutoff = _times(job, at, issued, ahead) if issued < rows else (NEVER, NEVER)
                        due_by = cutoff if cutoff < until else last

                        while True:
                            # The next row to be judged: its count, when that is due, what it was, and its y.
                            count, due, past, y = arrival, NEVER, (0, 0, 0.0), 0.0
                            if in_order:
                                if arrival < min(issued, most_known):
                                    waiting = job.waiting[series, np.uintp(arrival & mask)]
                                    due, y = waiting.time, waiting.y
                                    past = waiting.time, waiting.cutoff, waiting.forecast
                            elif arrival < cursor.arrivals:
                                earlier = np.uintp(job.arrivals[0, np.uintp(arrival)])
                                count, due = np.intp(earlier) - offset, job.arrivals[1, np.uintp(arrival)]
                                aimed_at, made_at = _times(job, earlier, count, ahead)
                                past = aimed_at, made_at, job.forecast[earlier]
                                y = job.arrival_y[np.uintp(arrival)]
                            when, outcome = (due, y) if in_order else _next_outcome(job, cursor)
                            if min(due, when) > due_by:
                                break
                            if due <= when:
                                arrival += 1
                                if not math.isnan(y - past[2]):
                                    row = _row(
                                        job,
                                        place,
                                        number if due >= opens else ALONE,
                                        count,
                                        np.intp(series) if live else offset + count,
                                        past,
                                    )
                                    learn(state, row, job.issued[series, np.uintp(row.slot)], y)
                            if in_order or due > when:
                                if not in_order:
                                    cursor.outcome += 1
                                if not math.isnan(outcome):
                                    record(state, place[0], _step(place, when), outcome)
                        if cutoff >= until:
                            break

                        given = time, cutoff, job.forecast[at]
                        row = _row(
                            job, place, number if cutoff >= opens else ALONE, issued, np.intp(at), given
                        )
                        numbers = job.issued[series, np.uintp(row.slot)]
                        issued += 1
                        if in_order:
                            waiting = job.waiting[series, np.uintp(row.slot)]
                            waiting.time, waiting.cutoff, waiting.forecast = given
                            waiting.y = job.y[at]
                        if math.isnan(row.forecast):
                            for column in range(np.uintp(len(numbers))):
                                numbers[column] = math.nan
                        else:
                            issue(state, row, numbers)
                        # They come in pairs, mostly. A plain loop this short would cost a fifth of a simple
                        # method.
                        for column in range(np.uintp(0), np.uintp(len(numbers)), np.uintp(2)):
                            second = min(column + np.uintp(1), np.uintp(len(numbers) - 1))
                            job.results[column, at], job.results[second, at] = (
                                numbers[column],
                                numbers[second],
                            )
                    cursor.issued, cursor.arrival = issued, arrival
                if gathering:
                    share(state, number)
                    pool.began = min(pool.began, now)
                    pool.closes = now + min(max((now - pool.began) // 8, 1), longest_round)

    return walk


@part
def _times(job: Job, at: Any, count: int, ahead: int) -> tuple[int, int]:
    time = job.time[at] if len(job.time) else count
    return time, job.cutoff[at] if len(job.cutoff) else time - ahead


@part
def _next_cutoff(job: Job, pool: Record) -> int:
    """The first that has a forecast. A step with none is no different from one with no row."""
    earliest = NEVER
    for cursor in job.cursors[pool.first : pool.stop]:
        for at in range(cursor.offset + cursor.issued, cursor.offset + cursor.rows):
            cutoff = _times(job, at, at - cursor.offset, job.plan[0].ahead)[1]
            if cutoff >= min(cursor.until, earliest):
                break
            if not math.isnan(job.forecast[at]):
                earliest = cutoff
    return earliest


@part
def _next_outcome(job: Job, cursor: Record) -> tuple[int, float]:
    if cursor.outcome < cursor.outcomes:
        return job.outcome_time[np.uintp(cursor.outcome)], job.outcome_y[np.uintp(cursor.outcome)]
    return NEVER, 0.0


@part
def _step(place: Any, time: int) -> int:
    _, _, origin, stride = place
    return time - origin if stride == 1 else (time - origin) // stride


@part
def _row(job: Job, place: Any, pool: int, count: int, number: Any, given: Any) -> Row:
    (series, mask, _, stride), (time, cutoff, forecast) = place, given
    horizon = job.places[np.uintp(time - cutoff)] if len(job.places) else 0
    ahead = time - cutoff if stride == 1 else -((cutoff - time) // stride)
    return Row(pool, series, horizon, count & mask, number, _step(place, time), ahead, forecast)
