"""What a built-in method is: validated settings, a record of state, and four small compiled steps."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trueband.compiled import Record, fields, part
from trueband.engine.loop import inlined
from trueband.engine.rule import Extent, Row, Rule, Store
from trueband.support.errors import InputError, unknown
from trueband.support.sources import source_stamp
from trueband.table.forecasts import KEYS_A_SERIES, MAX_AHEAD

MAX_PERIOD = 100_000
MAX_WINDOW = 10**9

Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Window = Annotated[int, Field(ge=1, le=MAX_WINDOW)]

# The default of a setting that carries the scores' units: estimate it from the scores that have arrived.
FROM_DATA = math.nan

# The upper side bounds the score itself. The lower side bounds its negative.
UPPER, LOWER = 0, 1
SIGN = (1.0, -1.0)
PER_SIDE = (float, 2)

EPSILON = float(np.finfo(float).eps)


def state_fields(**own: Any) -> np.dtype:
    """A method's state. Each also counts the steps issued, those settled since, and the scores among them."""
    return fields(issued=int, settled=int, arrived=int, **own)


def ticket_fields(**own: Any) -> np.dtype:
    """What is kept of one step from the time its thresholds are issued until its outcome arrives."""
    return fields(step=int, forecast=float, scorecast=float, outcome=float, threshold=PER_SIDE, **own)


class Kernel(BaseModel):
    """A method with its settings. Subclass it, and write `issue` and whichever other steps it needs.

    For each step, `prepare` runs once and `issue` once a side. `ahead` steps later, unless the outcome is
    missing, `observe` runs once and `learn` once a side. What both sides share belongs in `prepare` and
    `observe`. The four are compiled by numba: in them `self` is a record of the settings, `state` and
    `ticket` are records of the types below, and `memory` is the series' own row of floats, at first zero.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    name: ClassVar[str] = "method"
    aliases: ClassVar[tuple[str, ...]] = ()
    lrs: ClassVar[tuple[float | None, ...]] = (None,)  # The rates that the harness tries.
    state: ClassVar[np.dtype] = state_fields()
    ticket: ClassVar[np.dtype] = ticket_fields()
    traces: ClassVar[tuple[str, ...]] = ()  # Per-side ticket fields that the plain function returns.
    reads_scorecasts: ClassVar[bool] = False
    never_empty: ClassVar[bool] = False

    alpha: float = Field(0.1, gt=0, lt=1)  # The miss rate of one side.
    ahead: int = Field(1, ge=1, le=MAX_AHEAD)
    seasonal_period: int = Field(1, ge=1, le=MAX_PERIOD)
    T_burnin: int = Field(100, ge=0, le=MAX_WINDOW)
    lr: Rate = 0.0
    sides: int = Field(1, ge=1, le=2)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # The source is read now, as an edit or upgrade may change it before the kernel is first compiled.
        source_stamp(cls.__module__)

    @classmethod
    def configure(cls, **settings: Any) -> Self:
        """Validate settings. None stands for the default."""
        try:
            return cls(**{key: value for key, value in settings.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0])
            if fault["type"] == "extra_forbidden":
                raise unknown(f"{cls.name} setting", key, cls.setting_names()) from None
            raise InputError(f"{key} is {fault['input']!r}: {fault['msg'].lower()}.") from None

    @classmethod
    def setting_names(cls) -> list[str]:
        return [key for key in cls.model_fields if key != "sides"]

    @classmethod
    def miss_bound(cls, alpha: float, outcomes: int, ahead: int) -> float | None:
        """The most misses of one side that any sequence can cause, if the method promises a number."""
        return None

    def rule(self, alphas: Sequence[float]) -> Rule:
        """What the engine runs to get a lower and an upper bound at each of these miss rates of a side."""
        return KernelRule(self, alphas)

    def start(self, states: np.ndarray) -> None:
        """Fill in whatever does not start at zero, for all series at once."""

    def memory_size(self, steps: int) -> int:
        """The floats of memory needed for this many steps. More are added at the end as steps go by."""
        return 0

    def prepare(self, state: Record, memory: np.ndarray, ticket: Record) -> None:
        """Look at the step that is about to be issued."""

    def issue(self, state: Record, memory: np.ndarray, ticket: Record, side: int) -> float:
        """This side's threshold."""
        raise NotImplementedError

    def observe(self, state: Record, memory: np.ndarray, ticket: Record, score: float) -> None:
        """Take in the upper side's score. `state.arrived` already counts it."""

    def learn(
        self, state: Record, memory: np.ndarray, ticket: Record, side: int, score: float, miss: bool
    ) -> None:
        """Take in this side's score, and whether it exceeded the threshold that was issued for it."""


class KernelState(NamedTuple):
    states: np.ndarray  # [series, level]
    memories: np.ndarray
    tickets: np.ndarray
    settings: np.ndarray  # [timing, level]
    timings: np.ndarray  # Each series' place in `settings`, if there are several.
    scorecasts: np.ndarray


class KernelRule(Rule):
    """A kernel on the engine, with a state of its own for each series, horizon and level.

    Where cutoffs are s steps apart, horizon h is a sequence of every s-th step with a delay of ceil(h / s).
    """

    State = KernelState
    by_horizon = True

    def __init__(self, kernel: Kernel, alphas: Sequence[float]) -> None:
        self.kernel, self.alphas, self.name, self.width = kernel, alphas, kernel.name, 2 * len(alphas)

    def build(self, extent: Extent) -> dict[str, Store | np.ndarray]:
        kind, levels = type(self.kernel), len(self.alphas)
        kernels, timings = self._kernels(extent)
        size = max(kernel.memory_size(extent.steps) for row in kernels for kernel in row)
        settings = [[tuple(vars(kernel).values()) for kernel in row] for row in kernels]
        return {
            "states": Store("series", kind.state, (levels,)),
            "memories": Store("series", float, (levels, size)),
            "tickets": Store("row", kind.ticket, (levels,)),
            "settings": np.array(settings, _settings_type(kind)),
            "timings": timings,
            "scorecasts": np.ascontiguousarray(extent.table.columns.get("scorecast", ()), float),
        }

    def start(self, state: KernelState, extent: Extent) -> None:
        for timing, kernels in enumerate(self._kernels(extent)[0]):
            series = state.timings == timing if len(state.timings) else slice(None)
            for level, kernel in enumerate(kernels):
                states = state.states[series, level]
                kernel.start(states)
                state.states[series, level] = states

    def steps(self) -> tuple[Any, ...]:
        return self.record, *_steps(type(self.kernel)), self.share

    def _kernels(self, extent: Extent) -> tuple[list[list[Kernel]], np.ndarray]:
        """The kernel at each level, for each delay and season that the table has, and each series' row."""
        table, strides = extent.table, extent.strides
        timings, places = [(table.ahead, table.period)], np.empty(0, np.int64)
        if table.cutoff is not None and table.keys is not None and table.count:
            delays = -(-(table.keys % KEYS_A_SERIES) // strides)
            pairs = np.stack([delays, table.period // np.gcd(table.period, strides)])
            codes = delays * (MAX_PERIOD + 1) + pairs[1]
            _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
            timings = pairs.T[firsts].tolist()
        return [[self._timed(alpha, *timing) for alpha in self.alphas] for timing in timings], places

    def _timed(self, alpha: float, ahead: int, period: int) -> Kernel:
        kernel = self.kernel
        if (alpha, ahead, period) == (kernel.alpha, kernel.ahead, kernel.seasonal_period):
            return kernel
        return kernel.model_copy(update={"alpha": alpha, "ahead": ahead, "seasonal_period": period})


@cache
def _settings_type(kind: type[Kernel]) -> np.dtype:
    return fields(**{key: field.annotation for key, field in kind.model_fields.items()})


@cache
def _steps(kind: type[Kernel]) -> tuple[Any, Any]:
    """The engine's `issue` and `learn`, made of this kernel's four steps."""
    prepare, threshold, observe, update = map(inlined, (kind.prepare, kind.issue, kind.observe, kind.learn))

    def issue(arrays: KernelState, row: Row, issued: np.ndarray) -> None:
        series, slot, timing = _places(arrays, row)
        for level in range(np.uintp(arrays.states.shape[1])):
            method, ticket = arrays.settings[timing, level], arrays.tickets[series, slot, level]
            state, memory = arrays.states[series, level], arrays.memories[series, level]
            ticket.step = max(row.step, state.issued)  # Cutoffs may come closer together than at first.
            state.issued = ticket.step + 1
            ticket.forecast = row.forecast
            ticket.scorecast = arrays.scorecasts[row.number] if len(arrays.scorecasts) else math.nan
            ticket.threshold[UPPER] = ticket.threshold[LOWER] = math.inf
            prepare(method, state, memory, ticket)
            for side in range(1 + (method.sides > 1)):
                ticket.threshold[side] = threshold(method, state, memory, ticket, side)
            issued[np.uintp(2 * level)] = -add_outward(-row.forecast, ticket.threshold[LOWER])
            issued[np.uintp(2 * level + 1)] = add_outward(row.forecast, ticket.threshold[UPPER])

    def learn(arrays: KernelState, row: Row, issued: np.ndarray, y: float) -> None:
        series, slot, timing = _places(arrays, row)
        for level in range(np.uintp(arrays.states.shape[1])):
            method, ticket = arrays.settings[timing, level], arrays.tickets[series, slot, level]
            state, memory = arrays.states[series, level], arrays.memories[series, level]
            ticket.outcome, state.settled, score = y, ticket.step + 1, y - row.forecast
            state.arrived += 1
            observe(method, state, memory, ticket, score)
            for side in range(1 + (method.sides > 1)):
                own = SIGN[side] * score
                update(method, state, memory, ticket, side, own, own > ticket.threshold[side])

    issue.__module__ = learn.__module__ = kind.__module__  # Its source is then part of the cache's stamp.
    return issue, learn


@part
def _places(arrays: KernelState, row: Row) -> tuple[Any, Any, Any]:
    """Unsigned, which spares numba its check for indices that count from the end."""
    series = np.uintp(row.series)
    return series, np.uintp(row.slot), np.uintp(arrays.timings[series] if len(arrays.timings) else 0)


@part
def given_or(setting: float, estimate: float) -> float:
    """The setting, unless it was left at FROM_DATA."""
    return estimate if math.isnan(setting) else setting


@part
def add_outward(base: float, threshold: float) -> float:
    """base + threshold, nudged up where cancellation could drop a value whose score meets the threshold."""
    total = base + threshold
    if base != 0 and abs(total) < 2 * abs(threshold):
        return total + EPSILON * abs(threshold)
    return total
