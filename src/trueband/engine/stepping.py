"""The fast path of a `Calibrator` for one series: `predict` and `update` as single calls of compiled code.

These calls do not release Python's interpreter lock, so they are safe between threads without a lock of our
own.
"""

import math
from collections.abc import Callable
from functools import cache
from types import MethodType
from typing import Any, NamedTuple

import numba
import numpy as np

from trueband.compiled import compiled, fields
from trueband.engine.loop import WAITING
from trueband.engine.pinning import Pinned, call_at, pin, pinned_in, unpin
from trueband.engine.walk import Walk

# `issued` counts the predictions and `known` the outcomes. The fast path predicts only while `issued` is
# below `room`, and a `room` of 0 turns it off for outcomes too. `loop` and `arrays` are the addresses in
# `Loop`.
COUNTS = fields(issued=int, known=int, room=int, loop=int, arrays=int)


class Cells(NamedTuple):
    counts: np.ndarray
    forecast: np.ndarray
    waiting: np.ndarray
    results: np.ndarray


class _Address(int):
    """An address that keeps the objects behind it alive."""

    kept: Any


def stepper(walk: Walk, counts: np.ndarray) -> tuple[Callable[[float], Any], Callable[[float], bool]]:
    """`predict` and `update` for a live walk of one series.

    They return None and False for any case that they cannot handle, such as a full ring. The caller then
    takes the slow path.
    """
    buffers = walk.buffers
    counts["loop"], counts["arrays"] = walk.loop.address, walk.loop.arrays
    pinning, predict, update = _compiled_steps()
    address, kept = pinned_in(pinning, Cells(counts, buffers.forecast, buffers.waiting, buffers.results))
    # A bound method passes its first argument on faster than `functools.partial` does.
    first = _Address(address)
    first.kept = kept, walk
    return MethodType(predict, first), MethodType(update, first)


@cache
def _compiled_steps() -> list[Any]:
    rings = np.empty((2, 2), WAITING), np.empty((2, 2))
    cells = numba.typeof(Cells(np.empty(1, COUNTS), np.empty(1), *rings))
    functions: list[Any] = [
        compiled(each, allocates=False, frees_gil=False) for each in (_pin, _predict, _update)
    ]
    signatures = [(cells, numba.int64[::1]), *[(Pinned(cells), numba.float64)] * 2]
    return [function.compile(signature) for function, signature in zip(functions, signatures, strict=True)]


def _pin(cells: Cells, memory: np.ndarray) -> Any:
    return pin(cells, memory)


def _predict(pinned: Any, forecast: float) -> tuple[float, float] | None:
    cells = unpin(pinned)
    counts = cells.counts[0]
    is_full = counts.issued - counts.known >= cells.waiting.shape[1]
    if counts.issued >= counts.room or is_full or not math.isfinite(forecast):
        return None
    cells.forecast[0] = forecast
    counts.issued += 1
    call_at(counts.loop, counts.arrays, counts.issued, counts.known)
    return cells.results[0, 0], cells.results[1, 0]


def _update(pinned: Any, y: float) -> bool:
    """Store the outcome. The method learns from it later, when the first step that may use it is issued."""
    cells = unpin(pinned)
    counts = cells.counts[0]
    if counts.known >= counts.issued or not counts.room or math.isinf(y):
        return False
    cells.waiting[0, counts.known & (cells.waiting.shape[1] - 1)].y = y
    counts.known += 1
    return True
