"""One run of `trueband calibrate`, in an order that lets it be killed anywhere and run again."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trueband.api.banding import Contents, checked_aggregates, pool_names
from trueband.api.request import Request
from trueband.daily import summary
from trueband.daily.alerts import Found, alerts_path, describe_alerts, watch, write_alerts
from trueband.daily.aligning import lay_out_joined
from trueband.daily.audit import check_report_path, report_bands
from trueband.daily.banding import BandingJob
from trueband.daily.closing import carry_on
from trueband.daily.joining import join, with_codes
from trueband.daily.merging import Merged, merge
from trueband.daily.output import output_table, shown_rows
from trueband.daily.reading import Source, read_sources
from trueband.daily.state import State
from trueband.daily.writing import check_paths, check_table_path, without_formulas, write_table
from trueband.data.files.columns import listed
from trueband.data.files.options import ReadOptions
from trueband.data.roles import Stated
from trueband.data.time.clocks import DAY, Fixed
from trueband.support.messages import option, quoted
from trueband.support.progress import Stage
from trueband.table.steps import Panel


class Files(NamedTuple):
    input: Path
    out: Path
    history: Path | None = None
    state: Path | None = None
    plot: Path | None = None
    report: Path | None = None


class Shape(NamedTuple):
    """How the file's series and columns relate, as the command line says it."""

    covariates: Sequence[str] = ()
    pool: str | None = None  # A column, or `none`.
    cumulative: bool = False
    aggregates: Sequence[str] = ()


class _Given(NamedTuple):
    """The run's files, with the state's codes for their series."""

    source: Source
    history: Source | None
    options: ReadOptions
    panel: Panel

    def merged_with(self, state: State) -> list[Merged]:
        """A table for each grid."""
        joined = join(state, self.source, self.history, self.options)
        return [
            merge(layout, joined, state, self.panel) for layout in lay_out_joined(joined, self.panel, state)
        ]


def calibrate_file(
    files: Files, options: ReadOptions, request: Request, shape: Shape, stage: Stage
) -> tuple[list[str], list[Found]]:
    """Write the bands and then the state. Returns the lines to print, and the alerts.

    A run gives the same output whether or not the state has already seen its rows. So a run that was killed
    can simply be repeated.
    """
    _check_files(files)
    settings = _settings(request, options, shape)
    with take_turn(files.state):
        is_resumed = files.state and files.state.exists()
        state = (
            State.load(files.state)
            if files.state and is_resumed
            else State(settings, request.method_settings())
        )
        request, known = request.keeping(state.method), state.names
        given, state = _read(files, options, request, shape, state)
        source, names, roles = given.source, state.names, given.source.reading.roles
        kinds = [listed(source.table, text) or [] for text in shape.aggregates]
        texts = {name: name in source.reading.labels for name in roles.covariates}
        sums = checked_aggregates(kinds, roles, names, source.table.column)
        job = BandingJob(request, Contents(roles.models, texts, shape.cumulative, sums))

        stage("Calibrating")
        if files.state:
            merged, banded, state = carry_on(job, state, lambda held: given.merged_with(held)[0])
            results = [(merged, banded)]
        else:
            results = [
                (each, job.band(job.previewed(each.table), each.rows, []))
                for each in given.merged_with(state)
            ]

        alerts = []
        for merged, banded in results:
            found, tests = watch(merged, banded[0], max(request.levels), names, state.alerts)
            alerts += found

        stage("Writing")
        parts = [part for result in results for part in shown_rows(*result)]
        table = output_table(parts, source, job.contents, names)
        if len(table):
            grids = (merged.grid for merged, _ in results)
            whole_days = options.freq == "rows" or all(
                each.clock != Fixed() or each.step % DAY == 0 for each in grids
            )
            write_table(without_formulas(table, files.out), files.out, whole_days)
            if files.plot:
                summary.plot(files.plot, parts, names, roles.y, request.levels)
            if files.report:
                report_bands(files.report, f"Bands for {files.input.name}", table, roles, request.levels)
        write_alerts(alerts, files.out)
        if files.state:
            replace(state, alerts=tests).save(files.state)
    lines = [
        *(summary.arrivals(files.state, known, names) if files.state else []),
        *summary.describe(roles, parts, request.levels),
        *(note for merged, _ in results for note in summary.notes(merged, request, roles.pool)),
        f"Wrote {len(table):,} rows to {files.out}." if len(table) else f"{files.out} was not written.",
        *describe_alerts(alerts, files.out),
    ]
    return lines, alerts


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


def _read(
    files: Files, options: ReadOptions, request: Request, shape: Shape, state: State
) -> tuple[_Given, State]:
    """Read the files. Returns them, and the state updated with their new series and how they were read."""
    stated = Stated(covariates=shape.covariates, pool=None if shape.pool == "none" else shape.pool)
    source, history = read_sources(files.input, files.history, options, stated, state.reading)
    roles, origin = source.reading.roles, source.table.origin
    if files.state:
        state.require(_settings(request, options, shape), source.reading, files.state)
    _check_columns(source, request, files)

    source = with_codes(state.names, source)
    if history:
        history = with_codes(source.names, history)
        if history.rows["series"].min() >= len(source.names):
            raise history.table.origin.error(f"none of its series is in {origin.name}. Compare their names.")
    names = (history or source).names
    pools = [*state.pools, *[""] * (len(names) - len(state.pools))]
    if roles.pool:
        labels = source.table.text(roles.pool).to_pandas().rename(roles.pool)
        pools = pool_names(pools, source.rows["series"].to_numpy(), labels, origin)

    # Row numbers do not line up in time across series, so pooling them could look ahead.
    is_pooled = shape.pool != "none" and bool(roles.time)
    ahead = request.kernel.ahead
    panel = Panel(
        names,
        pools if is_pooled else None,
        options.freq,
        ahead,
        request.settings.get("seasonal_period"),
        fill=0 if roles.models else ahead,
        one_grid=files.state is not None,
        summed=bool(shape.aggregates),
    )
    return _Given(source, history, options, panel), replace(
        state, reading=source.reading, names=names, pools=pools
    )


def _settings(request: Request, options: ReadOptions, shape: Shape) -> dict[str, Any]:
    """The settings that must stay the same from run to run.

    They go through JSON, so that they compare equal to saved ones. Options of `shape` that are not set are
    left out.
    """
    settings: dict[str, Any] = {
        "method": request.method.name,
        "level": request.levels,
        "limits": request.limits,
    }
    settings |= request.settings | {"score": request.score.name, "minsize": request.minsize}
    settings |= {"ahead": request.kernel.ahead, "freq rows": options.freq == "rows"}
    others = shape._asdict() | {"covariates": None, "quantiles": request.quantiles}
    return json.loads(json.dumps(settings | {name: value for name, value in others.items() if value}))


def _check_files(files: Files) -> None:
    inputs = {"the input": files.input} | ({"--history": files.history} if files.history else {})
    outputs = {f"--{name}": getattr(files, name) for name in ("state", "out", "plot", "report")}
    check_paths(inputs, outputs | {"the file of alerts": alerts_path(files.out)})
    check_report_path(files.report)
    check_table_path(files.out)
    if files.plot:
        from trueband.report.bands import check_figure_path

        check_figure_path(files.plot)


def _check_columns(source: Source, request: Request, files: Files) -> None:
    roles, origin = source.reading.roles, source.table.origin
    if roles.cutoff and request.settings.get("ahead"):
        raise origin.error("its cutoffs say how far ahead each forecast is. Leave out --ahead.")
    if files.state and not roles.time:
        raise origin.error(
            f"--state needs times, to tell new rows from old. Name them with {option('time')}."
        )
    points = [model.point for model in roles.models]
    for name in {"unique_id", "ds", "cutoff", "y"}.intersection(points if len(points) > 1 else ()):
        raise origin.error(f"a forecast cannot be called {name!r}. Rename it, or set {option('forecast')}.")
    # One day's rows may well have no outcome yet, but a whole file without any is a mistake.
    needed = [] if files.state else points if files.history else [roles.y, *points]
    for name, column in source.reading.columns.items():
        if column in needed and not np.isfinite(source.rows[name]).any():
            raise origin.error(f"{quoted(column)} holds no number.")
