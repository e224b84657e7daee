"""Pickles that hold builtins and NumPy arrays only, and a reader that can build nothing else."""

import io
import pickle
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

# Limits for `refuse_repetition`. With every shared part copied out, data may grow to MAX_GROWTH times its
# stored size, or to SMALL values if that is more.
MAX_GROWTH = 10
SMALL = 50_000
_BYTES_A_VALUE = 100  # A long text or an array counts as one value for each so many bytes.


def dumps(value: object) -> bytes:
    """Pickle `value`, with NumPy's scalars as Python's. Anything that `loads` would refuse is a TypeError."""
    return pickle.dumps(_as_builtins(value), protocol=5)


def loads(stored: bytes) -> Any:
    """Unpickle plain data. No name in the pickle is imported or called."""
    return _Reader(io.BytesIO(stored)).load()


def refuse_repetition(data: object) -> None:
    """Raise ValueError if the data refers to the same parts so often that printing it could use up memory.

    A pickle stores each part once, however many places refer to it, so a tiny file can stand for huge data.
    """
    held: dict[int, int] = {}
    written_out: dict[int, int] = {}

    def measure(value: Any) -> int:
        if (key := id(value)) not in written_out:
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            if isinstance(parts, list | tuple | set | frozenset):
                held[key] = len(parts)
                written_out[key] = len(parts) + sum(map(measure, parts))
            else:
                size = value.nbytes if isinstance(value, np.ndarray) else sys.getsizeof(value)
                held[key] = written_out[key] = size // _BYTES_A_VALUE
        return written_out[key]

    if measure(data) > max(MAX_GROWTH * sum(held.values()), SMALL):
        raise ValueError(f"it repeats its parts until it is over {MAX_GROWTH} times as large")


def _as_builtins(value: object) -> object:
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if isinstance(value, np.ndarray):
        _dtype(value.dtype)
        return np.asarray(value, order="C")
    if isinstance(value, np.generic):
        return _as_builtins(value.item())
    if isinstance(value, Mapping):
        return {_as_builtins(key): _as_builtins(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_as_builtins, value))
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _dtype(name: Any, *_: object) -> np.dtype:
    dtype = np.dtype(name, copy=True)
    if dtype.kind not in "biufMmU":
        raise TypeError(f"an array of {dtype} is not plain data")
    return dtype


def _from_buffer(buffer: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(buffer, _dtype(dtype)).reshape(shape, order=order)


# NumPy's own constructors can be made to read raw bytes as object pointers, so stand-ins take their place.
_STAND_INS = {
    "numpy.dtype": _dtype,
    "numpy.ndarray": None,
    "numpy._core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy._core.numeric._frombuffer": _from_buffer,
}


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (path := f"{module}.{name}") not in _STAND_INS:
            raise pickle.UnpicklingError(f"it holds {path!r}, which is not plain data")
        return _STAND_INS[path]
