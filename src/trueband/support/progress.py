"""A progress bar for a job that turns out to be slow."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Timer

PATIENCE = 2.0  # Seconds.
Stage = Callable[[str], object]  # A callback that takes the name of each stage as it begins.


@contextmanager
def slow_progress() -> Iterator[Stage]:
    """Show the stage and the time so far, once the block has run for a while, and only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda name: None
        return
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    columns = (*Progress.get_default_columns()[:2], TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, timer = bar.add_task("Reading", total=None), Timer(PATIENCE, bar.start)
    timer.start()
    try:
        yield lambda name: bar.update(task, description=name)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
