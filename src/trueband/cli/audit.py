"""`trueband audit`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from trueband.cli.calibrate import _option


def audit(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Outcomes with bands or quantiles, from any tool.")
    ],
    by: Annotated[
        str | None, _option("COL", "horizon, series, period, size or any column, or several with commas.")
    ] = None,
    out: Annotated[Path | None, _option("FILE", "Where to write the table: .csv, .tsv or .parquet.")] = None,
    report: Annotated[Path | None, _option("FILE", "Write a page for forecasters: .html.")] = None,
    y: Annotated[str | None, _option("COL", "The column of outcomes.", "--y")] = None,
    time: Annotated[str | None, _option("COL", "The time column, or several with commas.", "--time")] = None,
    id: Annotated[
        str | None, _option("COL", "The column that tells series apart, or several with commas.", "--id")
    ] = None,
    forecast: Annotated[str | None, _option("COL", "The forecast to audit, or several with commas.")] = None,
    band: Annotated[
        str | None, _option("LOWER,UPPER", "A band's columns, if their names do not give its level.")
    ] = None,
    level: Annotated[float | None, _option("PERCENT", "The coverage that --band promises.")] = None,
    history: Annotated[Path | None, _option("FILE", "Earlier outcomes, for trueband's own bands.")] = None,
    ahead: Annotated[int | None, _option("N", "How many steps ahead the forecasts are. Default: 1.")] = None,
    no_compare: Annotated[
        bool,
        typer.Option("--no-compare", help="Do not make trueband's own bands, which take most of the time."),
    ] = False,
    freq: Annotated[str | None, _option("STEP", "Such as 15min, D, B or MS.")] = None,
    missing: Annotated[list[str] | None, _option("CODE", "As in `calibrate`.")] = None,
    date_format: Annotated[str | None, _option("FORMAT", "As in `calibrate`.")] = None,
    timezone: Annotated[str | None, _option("ZONE", "As in `calibrate`.")] = None,
    decimal: Annotated[str | None, _option("MARK", "As in `calibrate`.")] = None,
    separator: Annotated[str | None, _option("CHAR", "As in `calibrate`.")] = None,
    encoding: Annotated[str | None, _option("NAME", "As in `calibrate`.")] = None,
    sheet: Annotated[str | None, _option("NAME", "As in `calibrate`.")] = None,
) -> None:
    """Say whether a file's bands kept their promise, and what trueband's would have done."""
    given: dict[str, Any] = locals() | {"missing": tuple(missing or ()), "repeats": None}

    from dataclasses import fields

    from trueband.compiled import compiling_announced
    from trueband.daily.audit import AuditFiles, audit_file
    from trueband.data.files.options import ReadOptions
    from trueband.data.roles import Stated, stated_band

    options = ReadOptions(**{field.name: given[field.name] for field in fields(ReadOptions)})
    stated = Stated(band=stated_band([name.strip() for name in band.split(",")] if band else None, level))
    with compiling_announced():
        for line in audit_file(
            AuditFiles(file, history, out, report), options, stated, by, ahead, not no_compare
        ):
            print(line, flush=True)
