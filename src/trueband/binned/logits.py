"""A network's outputs, checked once and then read a block at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from trueband.binned.inputs import as_numbers
from trueband.support.errors import InputError

# A block should stay in the processor's cache, yet have enough rows to be worth a NumPy call for each bin.
_BLOCK_CELLS, _FEWEST_BLOCK_ROWS = 100_000, 256
# How far from 1 a row of probabilities may sum. It is generous whatever the array's type, as the values may
# once have been rounded to 16 bits, or written as text with three decimals.
_SUM_ROUNDING = 0.02

Rows = slice | np.ndarray


@dataclass(frozen=True, eq=False)
class Logits:
    values: np.ndarray  # (rows, bins). Logits stay in the user's own type and memory.
    tops: np.ndarray  # Each row's greatest logit.
    is_one_row: bool = False  # Whether it was given as a flat array.

    @classmethod
    def checked(cls, logits: ArrayLike, bins: int, name: str) -> Self:
        """Probabilities become their logs. -inf, which rules a bin out, is allowed."""
        values = as_numbers(logits, name)
        if is_one_row := values.shape == (bins,):
            values = values[None]
        if values.ndim != 2 or values.shape[1] != bins:
            raise InputError(
                f"{name} has shape {values.shape}, but must be (rows, {bins}): a column for each bin."
            )
        tops = values.max(axis=1).astype(float)
        for row in np.flatnonzero(~np.isfinite(tops)):
            fault = "is -inf in every bin" if tops[row] < 0 else f"holds {tops[row]}"
            raise InputError(
                f"row {row} of {name} {fault}, so it has no softmax. Correct it or leave it out."
            )
        if not _are_probabilities(values, name):
            return cls(values, tops, is_one_row)
        with np.errstate(divide="ignore"):
            logs = np.log(values, dtype=np.result_type(values, np.float32))
        return cls(logs, logs.max(axis=1).astype(float), is_one_row)

    @property
    def row_shape(self) -> tuple[int, ...]:
        """The shape of a result that has a value for each row."""
        return () if self.is_one_row else (len(self),)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Rows) -> "Logits":
        return Logits(self.values[rows], self.tops[rows])

    def blocks(self) -> Iterator[slice]:
        size = max(_BLOCK_CELLS // self.values.shape[1], _FEWEST_BLOCK_ROWS)
        return (slice(start, start + size) for start in range(0, len(self), size))

    def spaced(self, rows: int) -> slice:
        """A slice of at most this many rows, evenly spaced."""
        return slice(None, None, -(-len(self) // rows))

    def temperatures(self) -> np.ndarray:
        """Temperatures to try, each twice the last.

        They run from one so low that most rows have all their mass in one bin, to one so high that they are
        flat.
        """
        sample = self[self.spaced(100)]
        gaps = sample.tops[:, None] - sample.values
        leads = gaps.min(axis=1, where=gaps > 0, initial=np.inf)
        # A larger gap comes from a huge negative logit that masks a bin.
        leads = np.sort(leads[leads < 1e30])
        return 2.0 ** (np.arange(-6, 31) + (np.round(np.log2(leads[len(leads) // 2])) if len(leads) else 0))


def _are_probabilities(values: np.ndarray, name: str) -> bool:
    """Whether every row is non-negative and sums to 1. A few stray rows among such rows are refused."""

    def fitting(rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):  # Logits that mask bins may overflow a sum.
            return (rows.min(axis=1) >= 0) & (np.abs(rows.sum(axis=1, dtype=float) - 1) <= _SUM_ROUNDING)

    sample = values[:: len(values) // 100 + 1]
    if 2 * fitting(sample).sum() <= len(sample):
        return False
    for row in np.flatnonzero(~fitting(values)):
        raise InputError(
            f"{name} looks like probabilities, but row {row} sums to {values[row].sum():.3g} and its least "
            f"value is {values[row].min():.3g}. Correct it or leave it out."
        )
    return True
