"""Intervals one step at a time, for forecasts and outcomes that arrive as time goes by."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trueband.api.alerts import Alert, Outcomes, observe, standing, tests_for
from trueband.api.request import Request
from trueband.api.scores import Pair, base_interval, join_sides, settle, side_forecasts, side_outcomes
from trueband.engine.checkpoint import Checkpoint, Saved
from trueband.engine.saving import CALIBRATOR, open_state, write_state
from trueband.engine.stepping import COUNTS, stepper
from trueband.engine.walk import Walk
from trueband.methods.registry import DEFAULT
from trueband.support.arrays import as_floats
from trueband.support.errors import InputError
from trueband.table.forecasts import Forecasts, stretches


class Calibrator:
    """`intervals` for a stream: `predict` gives the next step's bounds, and `update` takes its outcome.

    The arguments are those of `intervals`. The first forecast fixes the shape: a number for one series, or
    one value a series for a panel. A step's interval uses the outcomes that have been given, up to the one
    `ahead` steps before it. So if each comes in time, the bounds are exactly those of `intervals`.
    With `watch`, each outcome is also tested for signs of a broken model, which `alerts` lists.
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
        watch: bool = False,
        **settings: Any,
    ) -> None:
        settings |= {"ahead": ahead, "seasonal_period": seasonal_period}
        self._request = request = Request.of([alpha], method, score, minsize, **settings)
        if not request.method.builtin:
            raise InputError(
                f"{request.method.name!r} is a plain function, with no state to carry from step to step. "
                "Use tb.intervals, or a built-in method."
            )
        self._arguments = dict(
            alpha=alpha, method=request.method.name, score=score, minsize=minsize, **settings
        )
        self._arguments |= {"watch": True} if watch else {}
        self._watches, self._tests = watch, tests_for(0)
        self._watched: deque[np.ndarray] = deque()  # The forecasts and bounds of the pending steps.
        self._minsize = request.minsize
        self._lock = Lock()
        self._shape: tuple[int, ...] | None = None
        self._walks: list[Walk] = []  # One for both ends, or one for each side.
        self._bases: deque[Pair] = deque()  # Of the pending steps, if the score needs them.
        self._counts = np.zeros(1, COUNTS)
        self._issued = self._known = self._steps = 0  # There is room for `_steps` steps.
        # With one series and one walk, floats go straight to compiled code.
        self._quick_predict: Callable[[float], Any] = _declined
        self._quick_update: Callable[[float], Any] = _declined

    @property
    def pending(self) -> int:
        """How many predictions are waiting for their outcomes."""
        issued, known = self._counts.item()[:2]
        return issued - known

    @property
    def alerts(self) -> list[Alert]:
        """The alerts that stand. Series and steps are counted from 0."""
        if not self._watches:
            raise InputError("This Calibrator does not watch for alerts. Make it with watch=True.")
        with self._turn():
            return [alert._replace(since=int(alert.since)) for alert in standing(self._tests)]

    def predict(self, forecast: ArrayLike) -> tuple[Any, Any]:
        """The lower and upper bound for the next step. A forecast of NaN gives NaN."""
        if isinstance(forecast, float) and (ends := self._quick_predict(forecast)):
            if ends[1] - ends[0] >= self._minsize:
                return ends
            base = np.array([forecast])
            return self._finish(np.array(ends[:1]), np.array(ends[1:]), base, base)
        with self._turn():
            return self._predict(forecast)

    def update(self, y: ArrayLike | None) -> None:
        """Give the outcome of the oldest pending prediction. NaN or None says that it will never come."""
        if not (isinstance(y, float) and self._quick_update(y)):
            with self._turn():
                self._update(y)

    def save(self, path: str | Path) -> None:
        """Write the whole state, pending predictions included. A failed write leaves the old file."""
        write_state(Path(path), CALIBRATOR, self.__getstate__())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Carry on from where `save` left off."""
        live = cls.__new__(cls)
        with open_state(Path(path), CALIBRATOR) as saved:
            live.__setstate__(saved)
        return live

    def __repr__(self) -> str:
        given = ", ".join(f"{key}={value!r}" for key, value in self._arguments.items() if value is not None)
        return f"<Calibrator({given}): {self._counts['issued'][0]} predictions, {self.pending} pending>"

    def __getstate__(self) -> Saved:
        with self._turn():
            header = {"arguments": self._arguments, "method": self._request.method_settings()}
            header |= {"shape": self._shape, "issued": self._issued, "known": self._known}  # type: ignore[dict-item]
            checkpoints = {str(side): _checkpoint(walk) for side, walk in enumerate(self._walks)}
            arrays = {"bases": np.array(self._bases, float)}
            if self._watches:
                arrays |= {"tests": self._tests.copy(), "watched": np.array(self._watched, float)}
            return Saved(header, arrays, checkpoints)

    def __setstate__(self, saved: Saved) -> None:
        header = saved.header
        Calibrator.__init__(self, **header["arguments"])
        self._request = self._request.keeping(header["method"])
        if header["shape"] is not None:
            self._shape, self._issued, self._known = tuple(header["shape"]), header["issued"], header["known"]
            self._bases.extend(map(tuple, saved.arrays["bases"]))
            if self._watches:
                self._tests = tests_for(len(saved.arrays["tests"]) - 1, saved.arrays["tests"])
                self._watched.extend(saved.arrays["watched"].copy())
            self._start(list(saved.checkpoints.values()))
            self._counts[["issued", "known", "room"]] = self._issued, self._known, self._steps

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Keep other threads out, those in the quick steps too, and work on the counts in Python."""
        with self._lock:
            self._counts["room"] = 0
            self._issued, self._known = self._counts.item()[:2]
            try:
                yield
            finally:
                self._counts[0] = self._issued, self._known, self._steps, *self._counts.item()[3:]

    def _predict(self, forecast: ArrayLike) -> tuple[Any, Any]:
        score = self._request.score
        values = as_floats(forecast, "forecast", dimensions=(1, 2) if score.quantiles else (0, 1))
        low, high = (end.reshape(-1) for end in base_interval(score, values))
        shape = values.shape[: values.ndim - score.quantiles]
        if self._shape is None:
            self._shape, self._tests = shape, tests_for(len(low) * self._watches)
            self._start([None] * (1 if self._request.joint else score.sides))
        self._check_shape("forecast", shape)
        if self._issued >= self._steps or self._is_full():
            self._make_room()
        starts = [high] if self._request.joint else side_forecasts(score, low, high)
        for walk, start in zip(self._walks, starts, strict=True):
            walk.job.forecast[:] = start
            walk.loop(self._issued + 1, self._known)
        self._issued += 1
        ends = [walk.job.results.copy() for walk in self._walks]
        if self._request.joint:
            return self._finish(ends[0][0], ends[0][1], low, high)
        if score.symmetric:
            self._bases.append((low.copy(), high.copy()))
        return self._finish(*join_sides(score, low, high, [upper for _, upper in ends]), low, high)

    def _finish(
        self, lower: np.ndarray, upper: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> tuple[Any, Any]:
        settle(lower, upper, low, high, self._minsize, self._request.kernel.never_empty)
        if self._watches:
            self._watched.append(np.array([(low + high) / 2, lower, upper]))
        return (lower, upper) if self._shape else (lower.item(), upper.item())

    def _update(self, y: ArrayLike | None) -> None:
        if self._known == self._issued:
            raise InputError("No prediction is waiting for an outcome. Call predict before update.")
        values = np.full(self._shape or (), np.nan) if y is None else as_floats(y, "y", dimensions=(0, 1))
        self._check_shape("y", values.shape)
        low, high = self._bases.popleft() if self._bases else (values, values)
        outcomes = [values] if self._request.joint else side_outcomes(self._request.score, low, high, values)
        for walk, outcome in zip(self._walks, outcomes, strict=True):
            walk.job.waiting["y"][:, self._known % walk.slots] = outcome
        if self._watches:
            self._watch(values.flatten())
        self._known += 1

    def _watch(self, y: np.ndarray) -> None:
        time, ahead = (np.full(len(y), each, float) for each in (self._known, self._request.kernel.ahead))
        rows = Outcomes(np.arange(len(y)), time, ahead, y, *self._watched.popleft())
        observe(self._tests, rows, self._request.alphas[0])

    def _check_shape(self, name: str, shape: tuple[int, ...]) -> None:
        if shape != self._shape:
            given, first = (
                f"{each[0]} series" if each else "a single series" for each in (shape, self._shape)
            )
            raise InputError(f"{name} is for {given}, but this Calibrator's first forecast was for {first}.")

    def _is_full(self) -> bool:
        return self._issued - self._known >= self._walks[0].slots

    def _make_room(self) -> None:
        """Move to larger arrays, unless these will do for twice the steps."""
        walk, self._steps = self._walks[0], max(2 * self._issued, 128)
        if self._is_full() or walk.slots < self._request.kernel.ahead or not walk.has_room_for(self._steps):
            self._start([_checkpoint(walk) for walk in self._walks])

    def _start(self, checkpoints: list[Checkpoint] | list[None]) -> None:
        request, kernel = self._request, self._request.kernel
        self._steps, series = max(2 * self._issued, 128), self._shape[0] if self._shape else 1
        rule, slots = (
            request.rule(request.alphas, request.joint),
            self._issued - self._known + 1,
        )
        self._walks = []
        for saved in checkpoints:
            row = np.zeros((series, 1)), np.full((series, 1), np.nan)
            table = Forecasts.of_arrays(*row, kernel.ahead, kernel.seasonal_period)
            self._walks.append(Walk(rule, table, saved, slots=slots, live=self._steps))
        if not self._shape and request.joint and not self._watches:
            # The old counts stay without room, for any thread that is about to call the old steps.
            self._counts = self._counts.copy()
            self._quick_predict, self._quick_update = stepper(self._walks[0], self._counts)


def _declined(value: float) -> None:
    """The quick step of a Calibrator that has none."""


def _checkpoint(walk: Walk) -> Checkpoint:
    firsts, counts = walk.cursors["arrival"], walk.cursors["issued"] - walk.cursors["arrival"]
    return walk.checkpoint(np.repeat(np.arange(len(counts)), counts), stretches(firsts, counts))
