"""One run of `trueband audit`, and the report of `trueband calibrate`."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from trueband.api.columns import Columns
from trueband.api.request import band_name
from trueband.auditing.comparison import compare
from trueband.auditing.findings import Findings
from trueband.auditing.rows import Rows, no_bands
from trueband.daily.joining import on_one_clock
from trueband.daily.output import forecast_name
from trueband.daily.reading import RETRACTED, Source, read_sources
from trueband.daily.writing import check_paths, check_table_path, without_formulas, write_table
from trueband.data.files.columns import listed
from trueband.data.files.options import ReadOptions
from trueband.data.roles import Model, Roles, Stated
from trueband.support.errors import InputError
from trueband.support.messages import quoted

PRINTED_ROWS = 60


class AuditFiles(NamedTuple):
    input: Path
    history: Path | None = None
    out: Path | None = None
    report: Path | None = None


def audit_file(
    files: AuditFiles,
    options: ReadOptions,
    stated: Stated,
    by: str | None,
    ahead: int | None,
    is_compared: bool,
) -> Iterator[str]:
    """Write the table and the report, and yield what to tell the user as soon as it is known."""
    inputs = {"the input": files.input} | ({"--history": files.history} if files.history else {})
    check_paths(inputs, {"--out": files.out, "--report": files.report})
    if files.out:
        check_table_path(files.out)
    check_report_path(files.report)
    source, history = read_sources(files.input, files.history, options, stated, None)
    frame, *earlier = _outcomes([source, *filter(None, [history])])
    rows, names = _rows(source, frame, listed(source.table, by) or [])
    findings = Findings(rows, names)

    table = findings.asked
    yield _printed(table)
    if files.out:
        write_table(without_formulas(pa.Table.from_pandas(table, preserve_index=False), files.out), files.out)
        yield f"Wrote {len(table):,} rows to {files.out}."
    yield from ["", findings.headline(), *findings.sentences()]
    comparison = list(compare(rows, earlier[0] if earlier else None, ahead)) if is_compared else []
    yield from comparison
    if files.report:
        _write_page(files.report, f"Audit of {files.input.name}", findings, comparison)
        yield f"Wrote the report to {files.report}."


def report_bands(path: Path, title: str, table: pa.Table, given: Roles, levels: tuple[float, ...]) -> None:
    """The report of the table that `trueband calibrate` wrote, on trueband's own bands alone."""
    models = []
    for name in [forecast_name(given, model.name) for model in given.models] or ["forecast"]:
        shares = {band_name(name, "lo", level): (100 - level) / 200 for level in sorted(levels, reverse=True)}
        shares |= {band_name(name, "hi", level): (100 + level) / 200 for level in sorted(levels)}
        models.append(Model(name, name if name in table.column_names else None, shares))
    _write_page(path, title, Findings(Rows(Columns(table), _usual_roles(given, models))), [])


def check_report_path(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report's name must end in .html.")


def _write_page(path: Path, title: str, findings: Findings, comparison: list[str]) -> None:
    from trueband.auditing.page import write_page

    write_page(path, title, findings, comparison)


def _usual_roles(given: Roles, models: list[Model]) -> Roles:
    """The roles of a frame whose columns have the default names, such as `ds` and `y`."""
    ids = ["unique_id"] if len(given.id) == 1 else given.id
    return Roles(ids, ["ds"], given.cutoff and "cutoff", given.fold and "fold", "y", models, [], [])


def _outcomes(sources: list[Source]) -> list[pd.DataFrame]:
    """Each file's ids, times and outcomes, under their usual names."""
    first = sources[0]
    times = {(str(at), name): own for at, each in enumerate(sources) for name, own in each.times.items()}
    series = np.concatenate([each.rows["series"] for each in sources])
    settled = on_one_clock(times, series, first.table.options.timezone, first.table.origin)
    frames = []
    for at, source in enumerate(sources):
        ids = pd.DataFrame(source.names, columns=_usual_roles(first.reading.roles, []).id, dtype="category")
        frame = ids.take(source.rows["series"]).reset_index(drop=True)
        frame = frame.assign(**{name: settled[str(at), name] for name in source.times})
        frames.append(frame.join(source.rows.filter(["y", "fold"]).replace(RETRACTED, np.nan)))
    return frames


def _rows(source: Source, frame: pd.DataFrame, by: list[str]) -> tuple[Rows, list[str]]:
    """The file as a frame that `calibrate` can read too, and the names that `by` has in it."""
    table, given = source.table, source.reading.roles
    if not any(model.quantiles for model in given.models):
        raise no_bands(table.columns, table.origin)
    if frame["y"].isna().all():
        raise table.origin.error(f"there is no outcome in {quoted(given.y)}, so there is nothing to audit.")
    values = {
        column: source.rows[name].replace(RETRACTED, np.nan)
        for name, column in source.reading.columns.items()
    }
    models = []
    for model in given.models:
        shares = {band_name(model.name, "q", 100 * share): share for share in model.quantiles.values()}
        models.append(model._replace(quantiles=shares))
        for name, column in zip(models[-1].columns, model.columns, strict=True):
            frame[name] = values[column]
    by = [table.find(name) or name for name in by]
    for name in by:
        if name in table.columns and name not in frame:
            frame[name] = table.values(name)
    return Rows(Columns(frame), _usual_roles(given, models), table.options.freq), by


def _printed(table: pd.DataFrame) -> str:
    shares = dict.fromkeys(
        ["coverage", "coverage_low", "coverage_high", "below_share", "above_share"], "{:.1%}".format
    )
    text = table.head(PRINTED_ROWS).to_string(
        index=False, formatters=shares, float_format="{:.4g}".format, na_rep=""
    )
    more = len(table) - PRINTED_ROWS
    return text + (f"\n... and {more:,} more rows. --out writes them all." if more > 0 else "")
