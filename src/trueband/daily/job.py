"""One run of `trueband calibrate`, in an order that lets it be killed anywhere and run again."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trueband.api.banding import Contents, checked_aggregates
from trueband.api.request import Request
from trueband.daily import summary
from trueband.daily.closing import band_and_close, band_rows
from trueband.daily.joining import join, match_series
from trueband.daily.merging import lay_out_joined, merge
from trueband.daily.output import Shown, output_table, shown_rows
from trueband.daily.reading import Name, Source, listed, read_history, read_source
from trueband.daily.state import State
from trueband.daily.writing import check_paths, check_table_path, without_formulas, write_table
from trueband.data.files.options import ReadOptions
from trueband.data.time.clocks import DAY, Fixed
from trueband.support.messages import option, quoted
from trueband.table.layout import Spacing


class Files(NamedTuple):
    input: Path
    out: Path
    history: Path | None = None
    state: Path | None = None
    plot: Path | None = None


class Shape(NamedTuple):
    """How the file's series and columns relate, as the command line says it."""

    covariates: Sequence[str] = ()
    pool: str | None = None  # A column, or `none`.
    cumulative: bool = False
    aggregates: Sequence[str] = ()


def calibrate_file(files: Files, options: ReadOptions, request: Request, shape: Shape) -> list[str]:
    """Write the bands, then the state, and return what to tell the user.

    A run gives the same output whether or not the state has seen its rows, so a rerun finishes a killed one.
    """
    inputs = {"the input": files.input} | ({"--history": files.history} if files.history else {})
    check_paths(inputs, {"--state": files.state, "--out": files.out, "--plot": files.plot})
    check_table_path(files.out)
    if files.plot:
        from trueband.report.bands import check_figure_path

        check_figure_path(files.plot)
    settings, column = _settings(request, options, shape), None if shape.pool == "none" else shape.pool
    with take_turn(files.state):
        is_resumed = files.state is not None and files.state.exists()
        state = (
            State.load(files.state)
            if files.state and is_resumed
            else State(settings, request.method_settings())
        )
        source = read_source(files.input, options, shape.covariates, column, state.reading)
        if files.state:
            state.require(settings, source.reading, files.state)
        _check(source, request, resumable=files.state is not None)
        request, roles = request.keeping(state.method), source.reading.roles
        kinds = [listed(source.table, text) for text in shape.aggregates]
        texts = {name: name in source.reading.labels for name in roles.covariates}
        contents = Contents(
            roles.models, texts, shape.cumulative, checked_aggregates(kinds, roles.id, source.table.column)
        )
        history = read_history(files.history, options, source.reading) if files.history else None
        if not files.state:
            _check_filled(source, history is not None)
        joined = join(state, source, history, options)
        news = summary.arrivals(files.state, state.names, joined.names) if files.state else []
        state = replace(
            state, reading=source.reading, names=joined.names, pools=_pools(state, source, column)
        )
        state = replace(state, rows=None, history=None)

        # Steps that are only the order of the rows say nothing of when things happened in other series.
        is_pooled = shape.pool != "none" and bool(roles.time) and options.freq != "rows"
        pools = pd.factorize(np.array(state.pools))[0] if is_pooled else None
        ahead, period = request.kernel.ahead, request.settings.get("seasonal_period")
        spacing = Spacing(options.freq, ahead, period, pools, fill=0 if roles.models else ahead)
        groups = [_groups(joined.names, roles.id, kept) for kept in contents.aggregates]
        parts: list[Shown] = []
        notes: list[str] = []
        whole_days = True
        for layout in lay_out_joined(joined, spacing, state if files.state else None):
            merged = merge(layout, joined, source.reading.columns, state, options.freq, bool(groups))
            if files.state:
                banded, state = band_and_close(request, merged, contents, groups, state, len(joined.names))
            else:
                banded = band_rows(request, merged.table, contents, merged.rows, groups)
            parts += shown_rows(merged, banded)
            notes += summary.notes(merged, request, column)
            whole_days &= (
                layout.grid.clock != Fixed() or layout.grid.step % DAY == 0 or options.freq == "rows"
            )

        table = output_table(parts, source, joined.names)
        if len(table):
            write_table(without_formulas(table, files.out), files.out, whole_days)
        if len(table) and files.plot:
            summary.plot(files.plot, parts, joined.names, roles.y, request.levels)
        if files.state:
            state.save(files.state)
    wrote = f"Wrote {len(table):,} rows to {files.out}." if len(table) else f"{files.out} was not written."
    return [*news, *summary.describe(roles, parts, request.levels), *notes, wrote]


@contextmanager
def take_turn(state: Path | None) -> Iterator[None]:
    """Wait for any other run on this state. The system frees the lock of a run that dies."""
    if state is None:
        yield
        return
    from filelock import FileLock

    state = state.resolve()
    with FileLock(state.with_name(f".{state.name}.lock")):
        yield


def _settings(request: Request, options: ReadOptions, shape: Shape) -> dict[str, Any]:
    """All that must stay the same from run to run, as it reads back from JSON. A default is left out."""
    settings: dict[str, Any] = {
        "method": request.method.name,
        "level": request.levels,
        "limits": request.limits,
    }
    settings |= request.settings | {"score": request.score.name, "minsize": request.minsize}
    settings |= {"ahead": request.kernel.ahead, "freq rows": options.freq == "rows"}
    others = shape._asdict() | {"covariates": None, "quantiles": request.quantiles}
    return json.loads(json.dumps(settings | {name: value for name, value in others.items() if value}))


def _check(source: Source, request: Request, resumable: bool) -> None:
    roles, origin = source.reading.roles, source.table.origin
    if (roles.cutoff or roles.fold) and request.settings.get("ahead"):
        raise origin.error("its cutoffs say how far ahead each forecast is. Leave out --ahead.")
    if resumable and not roles.time:
        raise origin.error(
            f"--state needs times, to tell new rows from old. Name them with {option('time')}."
        )
    points = [model.point for model in roles.models]
    for name in {"unique_id", "ds", "cutoff", "y"}.intersection(points if len(points) > 1 else ()):
        raise origin.error(f"a forecast cannot be called {name!r}. Rename it, or set {option('forecast')}.")


def _check_filled(source: Source, has_history: bool) -> None:
    """One day's rows may well have no outcome yet, but a whole file without any is a mistake."""
    roles = source.reading.roles
    needed = [*([] if has_history else [roles.y]), *(model.point for model in roles.models)]
    for name, column in source.reading.columns.items():
        if column in needed and not np.isfinite(source.rows[name]).any():
            raise source.table.origin.error(f"{quoted(column)} holds no number.")


def _pools(state: State, source: Source, column: str | None) -> list[str]:
    """The name of each series' pool. A series that is not in the file stays in its own."""
    codes, names = match_series(state.names, source.names, source.table.origin)
    pools = np.array([*state.pools, *[""] * (len(names) - len(state.pools))], object)
    if column:
        labels, series = (
            source.table.text(source.table.column(column)).to_numpy(),
            codes[source.rows["series"]],
        )
        pools[series] = labels
        if (strays := pools[series] != labels).any():
            at = source.table.origin.at(strays.argmax())
            raise source.table.origin.error(
                f"{quoted(column)} changes within a series, on {at}. A series has one pool."
            )
    return pools.tolist()


def _groups(names: list[Name], ids: list[str], kept: Sequence[str]) -> np.ndarray:
    """The sum that each series goes into. A new series gives no earlier sum another number."""
    numbers: dict[Name, int] = {}
    keys = (tuple(name[ids.index(column)] for column in kept) for name in names)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
