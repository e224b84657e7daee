"""What the engine runs: a rule with named state, and four compiled steps."""

from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from trueband.table.forecasts import Forecasts, Integers

ALONE = -1  # The pool of a row that has none.


class Row(NamedTuple):
    """A row that is being issued or learnt from, and the places of its state."""

    pool: int
    series: int
    horizon: int  # Its place among the table's horizons.
    slot: int  # Where its ticket is kept until its outcome arrives.
    number: int  # Its place in the table. A live run has no table to look back at.
    step: int  # Its time, counted from the start of its series.
    ahead: int  # The steps from its cutoff to its time.
    forecast: float


class Store(NamedTuple):
    """An array of state. The scope gives its first axes, and `shape` the rest.

    pool: [pool]; series: [series]; horizon: [series, horizon]; row: [series, slot].
    """

    scope: Literal["pool", "series", "horizon", "row"]
    dtype: Any = float
    shape: tuple[int, ...] = ()


class Extent(NamedTuple):
    """What a rule must make room for."""

    table: Forecasts
    steps: int  # No series gets further than this, counting its earlier runs.
    strides: Integers  # The table's steps in one step of each series. See `Rule.by_horizon`.
    is_new: np.ndarray  # Which series have issued no row yet.
    saved: dict[str, np.ndarray]  # The arrays of the checkpoint that the walk starts from, if any.


class Rule:
    """Turns what was known at each row's cutoff into `width` numbers for that row.

    The static steps are compiled by numba, and cannot allocate. Each gets a `State`: a named tuple of the
    arrays from `build`.
    """

    State: ClassVar[type]
    version: ClassVar[int] = 1  # Raised when a saved field changes its meaning, with a migration.
    # A pool shares what it has learnt at its cutoffs, and in a long table only once in this many steps.
    # Between, each series runs on by itself, with its state in the processor's cache. 0: there is no pool.
    longest_round: ClassVar[int] = 0

    has_horizons: ClassVar[bool] = False  # It keeps state for each horizon of a series.

    name: str
    width: int
    # Each horizon of a series is then a series of its own, whose step is the gap between its first cutoffs.
    by_horizon: bool = False

    def build(self, extent: Extent) -> dict[str, Store | np.ndarray]:
        """Each field of `State`: a store for the engine to allocate and save, or an array to pass on."""
        raise NotImplementedError

    def start(self, state: Any, extent: Extent) -> None:
        """Fill in whatever does not start at zero."""

    def steps(self) -> tuple[Any, ...]:
        """The functions that are compiled into the loop."""
        return self.record, self.issue, self.learn, self.share

    @staticmethod
    def record(state: Any, series: int, step: int, y: float) -> None:
        """Take in an outcome of a series, after the rows that it judges have been learnt from."""

    @staticmethod
    def issue(state: Any, row: Row, issued: np.ndarray) -> None:
        """Write the row's numbers into `issued`. A row with no forecast never gets here."""
        raise NotImplementedError

    @staticmethod
    def learn(state: Any, row: Row, issued: np.ndarray, y: float) -> None:
        """Take in a row's outcome, beside what was issued for it."""

    @staticmethod
    def share(state: Any, pool: int) -> None:
        """Every outcome that is due has arrived, in every series of the pool. Its next rows follow."""
