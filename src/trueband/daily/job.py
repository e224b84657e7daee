"""One run of `trueband calibrate`, in an order that lets it be killed anywhere and run again."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from trueband.daily import summary
from trueband.daily.banding import Banded, band
from trueband.daily.output import check_paths, check_table_path, without_formulas, write_table
from trueband.daily.reading import Source, read_source
from trueband.daily.state import State
from trueband.data.options import ReadOptions
from trueband.data.wording import option, quoted
from trueband.online.levels import Bands


def calibrate_file(
    file: Path,
    out: Path,
    options: ReadOptions,
    bands: Bands,
    state: Path | None = None,
    plot: Path | None = None,
) -> list[str]:
    """Write the bands, then the state, and return what to tell the user.

    A run gives the same output whether or not the state has seen its rows, so a rerun finishes a killed one.
    """
    check_paths({"the input": file}, {"--state": state, "--out": out, "--plot": plot})
    check_table_path(out)
    if plot:
        from trueband.report.bands import check_figure_path

        check_figure_path(plot)
    settings = _settings(bands, options)
    with _turn(state):
        before = None if state is None else State.load(state) if state.exists() else State(settings)
        source = read_source(
            file, options, before.reading if before else None, before.rows if before else None
        )
        if state and before:
            before.require(settings, source.reading, state)
        _check(source, bands, resumable=state is not None)
        banded = band(source, bands, options.freq, before)
        if len(banded.table):
            write_table(without_formulas(_output(source, banded), out), out, banded.whole_days)
            if plot:
                summary.plot(plot, source, banded, bands.levels)
        if state and banded.state:
            banded.state.save(state)
    wrote = f"Wrote {len(banded.table):,} rows to {out}." if len(banded.table) else f"{out} was not written."
    news = summary.arrivals(state, before.ids, banded.ids) if state and before else []
    return [*news, *summary.describe(source, banded, bands.levels), wrote]


@contextmanager
def _turn(state: Path | None) -> Iterator[None]:
    """Wait for any other run on this state. The system frees the lock of a run that dies."""
    if state is None:
        yield
        return
    from filelock import FileLock

    state = state.resolve()
    with FileLock(state.with_name(f".{state.name}.lock")):
        yield


def _settings(bands: Bands, options: ReadOptions) -> dict[str, Any]:
    """All that must stay the same from run to run, as it reads back from JSON."""
    request = bands.request(bands.levels[0])
    settings: dict[str, Any] = {"method": request.method.name, "level": bands.levels, "limits": bands.limits}
    settings |= bands.settings | {"ahead": request.kernel.ahead}
    return json.loads(json.dumps(settings | {"freq rows": options.freq == "rows"}))


def _check(source: Source, bands: Bands, resumable: bool) -> None:
    reading, origin = source.reading, source.origin
    if reading.cutoff and bands.settings.get("ahead"):
        raise origin.error("its cutoffs say how far ahead each forecast is. Leave out --ahead.")
    if resumable and not reading.time:
        raise origin.error(
            f"--state needs times, to tell new rows from old. Name them with {option('time')}."
        )
    for name in {"series", "unique_id", "ds", "cutoff", "y"}.intersection(source.names):
        raise origin.error(f"a forecast cannot be called {name!r}. Rename it, or set {option('forecast')}.")
    # One day's rows may well have no outcome yet, but a whole file without any is a mistake.
    for role, name in zip(source.values, [reading.y, *reading.forecasts], strict=True):
        if not resumable and source.rows[role].isna().all():
            raise origin.error(f"{quoted(name)} holds no number.")


def _output(source: Source, banded: Banded) -> pa.Table:
    table = banded.table
    columns = {name: pa.array(table[name]) for name in table.columns.drop("series")}
    if source.reading.id:
        ids = pa.array(banded.ids, pa.string()).take(table["series"].to_numpy())
        columns = {"unique_id": ids.cast(source.id_type), **columns}
    return pa.table(columns)
