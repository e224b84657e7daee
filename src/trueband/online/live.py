"""Intervals one step at a time, for forecasts and outcomes that arrive as time goes by."""

from collections import deque
from copy import deepcopy
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trueband.arrays import as_floats
from trueband.errors import InputError
from trueband.methods.registry import DEFAULT
from trueband.methods.stream import NO_SCORECASTS, Stream
from trueband.online.request import Request
from trueband.online.saved import Arrays, Header, open_state, restore_stream, stream_arrays, write_state
from trueband.online.scores import Pair, base_interval, join_sides, settle, side_forecasts, side_outcomes

_KIND = "a Calibrator"


class Calibrator:
    """`intervals` for a stream: `predict` gives the next step's bounds, and `update` takes its outcome.

    The arguments are those of `intervals`. The first forecast fixes the shape: a number for one series, or
    one value a series for a panel. A step's interval uses the outcomes that have been given, up to the one
    `ahead` steps before it. So if each comes in time, the bounds are exactly those of `intervals`.
    """

    def __init__(
        self,
        alpha: float = 0.1,
        ahead: int = 1,
        method: Any = DEFAULT,
        seasonal_period: int | None = None,
        *,
        score: str = "signed-residual",
        minsize: float = 0.0,
        **settings: Any,
    ) -> None:
        settings |= {"ahead": ahead, "seasonal_period": seasonal_period}
        self._request = request = Request.of(alpha, method, score, minsize, **settings)
        if not request.method.builtin:
            raise InputError(
                f"{request.method.name!r} is a plain function, with no state to carry from step to step. "
                "Use tb.intervals, or a built-in method."
            )
        self._arguments = dict(
            alpha=alpha, method=request.method.name, score=score, minsize=minsize, **settings
        )
        self._lock = RLock()  # Threads take turns, as they share the buffers and the compiled loop's state.
        self._minsize = request.minsize
        self._shape: tuple[int, ...] | None = None
        self._streams: list[Stream] = []
        self._bases: deque[Pair] = deque()  # Of the pending steps, if the score needs them.
        self._issued = self._known = 0
        self._steps = self._slots = 0  # There is room for so many steps, and so many of them pending.
        self._single = False  # One series and one stream: floats can go straight to compiled code.

    @property
    def pending(self) -> int:
        """How many predictions are waiting for their outcomes."""
        with self._lock:
            return self._issued - self._known

    def predict(self, forecast: ArrayLike) -> tuple[Any, Any]:
        """The lower and upper bound for the next step. A forecast of NaN gives NaN."""
        with self._lock:
            issued, known = self._issued, self._known
            # x - x is 0 for finite numbers alone.
            if self._single and isinstance(forecast, float) and forecast - forecast == 0.0:
                if issued >= self._steps or issued - known >= self._slots:
                    self._make_room()
                cells = self._cells
                cells[0] = forecast
                self._step(known)
                self._issued = issued + 1
                lower, upper = cells[1], cells[2]
                if upper - lower >= self._minsize:
                    return lower, upper
                base = self._buffers[0, 0]
                return self._finish(*self._buffers[0, 1:], base, base)
            return self._predict(forecast)

    def update(self, y: ArrayLike | None) -> None:
        """Give the outcome of the oldest pending prediction. NaN or None says that it will never come."""
        with self._lock:
            known = self._known
            if known == self._issued:
                raise InputError("No prediction is waiting for an outcome. Call predict before update.")
            # The method learns from it when the first step that may use it is issued.
            if self._single and isinstance(y, float) and y - y == 0.0:
                self._outcomes[known % self._slots] = y
            else:
                self._update(y)
            self._known = known + 1

    def save(self, path: str | Path) -> None:
        """Write the whole state, pending predictions included. A failed write leaves the old file."""
        write_state(Path(path), _KIND, *self.__getstate__())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Carry on from where `save` left off."""
        live = cls.__new__(cls)
        with open_state(Path(path), _KIND) as saved:
            live.__setstate__(saved)
        return live

    def __repr__(self) -> str:
        given = ", ".join(f"{key}={value!r}" for key, value in self._arguments.items() if value is not None)
        return f"<Calibrator({given}): {self._issued} predictions, {self.pending} pending>"

    def __getstate__(self) -> tuple[Header, Arrays]:
        with self._lock:
            arrays = {"bases": np.array(self._bases, float)}
            for side, stream in enumerate(self._streams):
                arrays |= stream_arrays(stream, str(side))
            counts = {"issued": self._issued, "known": self._known}
            return {"arguments": self._arguments, "shape": self._shape, **counts}, deepcopy(arrays)

    def __setstate__(self, saved: tuple[Header, Arrays]) -> None:
        header, arrays = saved
        Calibrator.__init__(self, **header["arguments"])
        if header["shape"] is not None:
            self._start(tuple(header["shape"]))
            self._issued, self._known = header["issued"], header["known"]
            self._bases.extend(map(tuple, arrays["bases"]))
            for side, stream in enumerate(self._streams):
                restore_stream(stream, arrays, str(side))
            self._make_room()

    def _predict(self, forecast: ArrayLike) -> tuple[Any, Any]:
        score = self._request.score
        values = as_floats(forecast, "forecast", dimensions=(1, 2) if score.quantiles else (0, 1))
        low, high = (end.reshape(-1) for end in base_interval(score, values))
        shape = values.shape[: values.ndim - score.quantiles]
        if self._shape is None:
            self._start(shape)
        self._check_shape("forecast", shape)
        if self._issued >= self._steps or self.pending >= self._slots:
            self._make_room()
        self._buffers[:, 0] = high if self._request.joint else side_forecasts(score, low, high)
        for step in self._loops:
            step(self._known)
        self._issued += 1
        if self._request.joint:
            return self._finish(self._buffers[0, 1].copy(), self._buffers[0, 2].copy(), low, high)
        if score.symmetric:
            self._bases.append((low.copy(), high.copy()))
        return self._finish(*join_sides(score, low, high, list(self._buffers[:, 2].copy())), low, high)

    def _finish(
        self, lower: np.ndarray, upper: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> tuple[Any, Any]:
        settle(lower, upper, low, high, self._minsize, self._request.kernel.never_empty)
        return (lower, upper) if self._shape else (lower.item(), upper.item())

    def _update(self, y: ArrayLike | None) -> None:
        values = np.full(self._shape or (), np.nan) if y is None else as_floats(y, "y", dimensions=(0, 1))
        self._check_shape("y", values.shape)
        low, high = self._bases.popleft() if self._bases else (values, values)
        outcomes = [values] if self._request.joint else side_outcomes(self._request.score, low, high, values)
        for stream, outcome in zip(self._streams, outcomes, strict=True):
            stream.tickets["outcome"][:, self._known % self._slots] = outcome

    def _check_shape(self, name: str, shape: tuple[int, ...]) -> None:
        if shape != self._shape:
            given, first = (
                f"{each[0]} series" if each else "a single series" for each in (shape, self._shape)
            )
            raise InputError(f"{name} is for {given}, but this Calibrator's first forecast was for {first}.")

    def _start(self, shape: tuple[int, ...]) -> None:
        request, series = self._request, shape[0] if shape else 1
        kernels = [request.joint] if request.joint else [request.kernel] * request.score.sides
        self._streams = [Stream(kernel, series) for kernel in kernels]
        self._buffers = np.zeros((len(kernels), 3, series))  # For each stream: forecast, lower, upper.
        self._shape, self._single = shape, not shape and request.joint is not None

    def _make_room(self) -> None:
        """Grow by doubling, and bind the compiled loop to the arrays as they now are."""
        self._steps = max(2 * self._issued, 128)
        series = self._buffers.shape[2]
        edges, unknown = np.arange(series + 1, dtype=np.int64), np.full(series, np.nan)
        self._loops = []
        for stream, (forecasts, lower, upper) in zip(self._streams, self._buffers, strict=True):
            stream.reserve(self._steps, self.pending + 1)
            state = (stream.settings, stream.states, stream.memories, stream.tickets)
            self._loops.append(
                partial(stream.loop, *state, edges, forecasts, NO_SCORECASTS, unknown, lower, upper)
            )
        self._slots = self._streams[0].tickets.shape[1]
        if self._single:
            # A memoryview reads and writes a float several times faster than an array does.
            self._step = self._loops[0]
            self._cells: Any = self._buffers.reshape(-1).data
            self._outcomes: Any = self._streams[0].tickets["outcome"][0].data
