"""State on disk: an .npz file of plain arrays, with a JSON header, a format number and a checksum."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from trueband.atomic import atomic_path
from trueband.errors import InputError
from trueband.methods.stream import Stream

FORMAT = 1

Header = dict[str, Any]
Arrays = dict[str, np.ndarray]
Choice = np.ndarray | slice
ALL = slice(None)


def write_state(path: Path, kind: str, header: Header, arrays: Arrays) -> None:
    text = json.dumps({"format": FORMAT, "kind": kind, **header}, default=lambda value: value.tolist())
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        np.savez(file, checksum=_checksum(members), **members)


@contextmanager
def open_state(path: Path, kind: str) -> Iterator[tuple[Header, Arrays]]:
    """A state file's contents. Whatever the block finds amiss in them is reported as a fault of the file."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays["header"].tobytes())
        if header["format"] > FORMAT:
            raise InputError(f"it has format {header['format']}, from a later trueband. Upgrade to open it.")
        if arrays.pop("checksum") != _checksum(arrays):
            raise ValueError("wrong checksum")
        if header["kind"] != kind:
            raise InputError(f"it is the state of {header['kind']}, not of {kind}.")
        yield header, arrays
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    except Exception as error:  # Bytes gone wrong can raise nearly anything in zipfile and NumPy.
        raise InputError(
            f"{path}: this is damaged, or is not a state file. Restore it from a copy, or start a new one."
        ) from error


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    """Compiled code trusts the indices in a state, so one that was edited must not get that far."""
    total = 0
    for name in sorted(arrays):
        array = np.ascontiguousarray(arrays[name])
        total = zlib.crc32(f"{name}{array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return total


def stream_arrays(stream: Stream, name: str, series: Choice = ALL) -> Arrays:
    """Some series' state. Records lose their padding, whose bytes would differ from run to run."""
    parts = {
        "settings": stream.settings,
        "states": stream.states[series],
        "memories": stream.memories[series],
        "tickets": stream.tickets[series],
    }
    return {f"{name}.{key}": array.astype(_packed(array.dtype), copy=False) for key, array in parts.items()}


def restore_stream(stream: Stream, arrays: Arrays, name: str, series: Choice = ALL) -> None:
    """Put the arrays from `stream_arrays` into these series of a fresh stream, if they fit it."""
    settings, states, memories, tickets = (
        arrays[f"{name}.{key}"] for key in ("settings", "states", "memories", "tickets")
    )
    kernel, count = stream.kernel, len(stream.states[series])
    fits = (
        settings.tobytes() == stream.settings.astype(_packed(stream.settings.dtype)).tobytes()
        and (states.dtype, tickets.dtype) == (_packed(kernel.state), _packed(kernel.ticket))
        and (states.ndim, memories.ndim, tickets.ndim) == (1, 2, 2)
        and len(states) == len(memories) == len(tickets) == count
        and tickets.shape[1].bit_count() == 1
        and memories.shape[1] >= kernel.memory_size(int(states["issued"].max(initial=0)))
        and (np.diff([states["arrived"], states["settled"], states["issued"]], axis=0, prepend=0) >= 0).all()
        and (states["issued"] - states["settled"] <= tickets.shape[1]).all()
    )
    if not fits:
        raise InputError(f"the saved arrays do not fit the method {kernel.name!r}. Start a new state.")
    stream.memories = np.zeros((len(stream.states), memories.shape[1]))
    stream.tickets = np.zeros((len(stream.states), tickets.shape[1]), kernel.ticket)
    stream.states[series], stream.memories[series], stream.tickets[series] = states, memories, tickets


def _packed(record: np.dtype) -> np.dtype:
    if record.subdtype:
        return np.dtype((_packed(record.base), record.shape))
    return np.dtype([(name, _packed(record[name])) for name in record.names]) if record.names else record
