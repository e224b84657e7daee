"""The clocks that every benchmark shares."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

ENOUGH_SECONDS = 0.5


class Figure(NamedTuple):
    """One measured number. `note` holds what it is compared with."""

    name: str
    value: float
    unit: str
    note: str = ""


def show(figures: Iterable[Figure]) -> None:
    """Print a Markdown table, a row as soon as it is measured."""
    print("| what | measured | beside |\n|---|---|---|")
    for name, value, unit, note in figures:
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        print(f"| {name} | {number} {unit} | {note} |", flush=True)


def cpu_seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several calls, after one that warms caches."""
    job()
    return min(_timed(job) for _ in range(repeats))


def least_seconds(job: Callable[[], object]) -> float:
    """The least CPU time of as many calls as fit in ENOUGH_SECONDS, or of one long call."""
    seconds: list[float] = []
    while sum(seconds) < ENOUGH_SECONDS:
        seconds.append(_timed(job))
    return min(seconds)


def _timed(job: Callable[[], object]) -> float:
    """CPU seconds on all threads, and in the commands that the job runs."""
    start = time.process_time() + _children_seconds()
    job()
    return time.process_time() + _children_seconds() - start


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def command_seconds(command: Sequence[object], folder: Path | None = None) -> tuple[float, float]:
    """CPU seconds, children included, and wall seconds of one command."""
    before, start = _children_seconds(), time.perf_counter()
    subprocess.run([str(word) for word in command], cwd=folder, check=True, capture_output=True)
    return _children_seconds() - before, time.perf_counter() - start


def peak_gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
