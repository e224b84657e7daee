"""Users' numbers as NumPy arrays."""

from typing import Any

import numpy as np

from trueband.support.errors import InputError


def as_floats(
    values: Any, name: str, dimensions: tuple[int, ...], infinite_is_missing: bool = False
) -> np.ndarray:
    """An array of float64 with one of these numbers of axes. NaN means missing; infinities are refused."""
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from None
    if isinstance(values, np.ma.MaskedArray):  # The mask may hide codes such as -999.
        array = np.where(values.mask, np.nan, array)
    if array.ndim not in dimensions:
        allowed = " or ".join(map(str, dimensions))
        raise InputError(f"{name} has shape {array.shape}, but its number of axes must be {allowed}.")
    if (infinite := np.isinf(array)).any():
        if infinite_is_missing:
            return np.where(infinite, np.nan, array)
        where = ", ".join(map(str, np.argwhere(np.atleast_1d(infinite))[0]))
        raise InputError(f"{name}[{where}] is infinite. Use NaN for a value that is missing.")
    return array
