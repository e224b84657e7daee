"""`trueband calibrate`"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from trueband.support.errors import InputError


def _option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


def calibrate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="A CSV, Parquet or Excel file, or a folder of Parquet. With --truth, also a hub's rounds.",
        ),
    ],
    out: Annotated[Path, _option("FILE", "Where to write the bands: .csv, .tsv or .parquet.")],
    y: Annotated[
        str | None, _option("COL", "The column of outcomes, several with commas, or `all`.", "--y")
    ] = None,
    time: Annotated[str | None, _option("COL", "The time column, or several with commas.", "--time")] = None,
    id: Annotated[
        str | None, _option("COL", "The column that tells series apart, or several with commas.", "--id")
    ] = None,
    forecast: Annotated[
        str | None,
        _option("COL", "The column of forecasts, several with commas, or `none` to have them made."),
    ] = None,
    level: Annotated[
        list[str] | None, _option("PERCENT", "The coverage to keep, or several with commas. Default: 90.")
    ] = None,
    quantiles: Annotated[str | None, _option("SHARES", "Quantiles to add, such as 0.5,0.98.")] = None,
    history: Annotated[
        Path | None, _option("FILE", "Earlier outcomes, in columns of the same names.")
    ] = None,
    covariates: Annotated[str | None, _option("COLS", "Columns that were known at the cutoff.")] = None,
    cumulative: Annotated[
        bool | None, typer.Option("--cumulative", help="Running totals from each cutoff.", show_default=False)
    ] = None,
    aggregates: Annotated[
        list[str] | None,
        _option(
            "COLS", "Add sums that keep these id columns, or `none` for the grand total. May be repeated."
        ),
    ] = None,
    pool: Annotated[
        str | None,
        _option("COL", "One pool of series for each value, or `none`. Default: one pool.", "--pool"),
    ] = None,
    ahead: Annotated[int | None, _option("N", "How many steps ahead the forecasts are. Default: 1.")] = None,
    state: Annotated[
        Path | None, _option("FILE", "Carry on from the last run, and save for the next.")
    ] = None,
    truth: Annotated[
        Path | None, _option("FILE", "A forecast hub's target data, to recalibrate its quantiles.")
    ] = None,
    plot: Annotated[Path | None, _option("FILE", "Draw the bands: .pdf, .png or .svg.")] = None,
    report: Annotated[Path | None, _option("FILE", "Write a page for forecasters: .html.")] = None,
    fail_on_alert: Annotated[
        bool | None,
        typer.Option("--fail-on-alert", help="Exit with code 3 if there is an alert.", show_default=False),
    ] = None,
    lower: Annotated[float | None, _option("X", "No band goes below this, such as 0 for counts.")] = None,
    upper: Annotated[float | None, _option("X", "No band goes above this.")] = None,
    method: Annotated[str | None, _option("NAME", "The method. Default: Auto.")] = None,
    settings: Annotated[
        list[str] | None, _option("KEY=VALUE", "A setting of the method, such as lr=0.1.", "--set")
    ] = None,
    seasonal_period: Annotated[
        int | None, _option("N", "Steps in a season. Default: by the time step.")
    ] = None,
    freq: Annotated[
        str | None, _option("STEP", "Such as 15min, D, B or MS; `rows` makes each row a step.")
    ] = None,
    missing: Annotated[
        list[str] | None, _option("CODE", "A code for a missing value. May be repeated.")
    ] = None,
    date_format: Annotated[
        str | None, _option("FORMAT", "day-first, month-first, year-first, or a pattern such as %d%m%Y.")
    ] = None,
    timezone: Annotated[str | None, _option("ZONE", "The zone of local times, such as Europe/Paris.")] = None,
    repeats: Annotated[
        str | None,
        _option("HOW", "Combine rows that share a step: mean, median, sum, min, max, first, last."),
    ] = None,
    decimal: Annotated[str | None, _option("MARK", "The decimal mark.")] = None,
    separator: Annotated[str | None, _option("CHAR", "One character, `tab` or `space`.")] = None,
    encoding: Annotated[str | None, _option("NAME", "Such as cp1250.")] = None,
    sheet: Annotated[str | None, _option("NAME", "The sheet of a workbook.")] = None,
) -> None:
    """Put bands around a file's forecasts. If it has none, they are made."""
    given: dict[str, Any] = locals() | {"missing": tuple(missing or ())}

    from dataclasses import fields

    from trueband.api.request import Request
    from trueband.compiled import compiling_announced
    from trueband.daily.job import Files, Shape, calibrate_file
    from trueband.data.files.options import ReadOptions
    from trueband.methods.registry import DEFAULT
    from trueband.support.progress import slow_progress

    options = ReadOptions(**{field.name: given[field.name] for field in fields(ReadOptions)})
    if truth:
        from trueband.daily.hub import READING_OPTIONS, calibrate_hub_file, refuse_other_options
        from trueband.support.advice import advising_only

        refuse_other_options(given)
        with (
            advising_only(lambda name, _: name in READING_OPTIONS),
            compiling_announced(),
            slow_progress() as stage,
        ):
            lines = calibrate_hub_file(files, truth, out, state, options, stage)
        print("\n".join(lines))
        return
    if len(files) > 1:
        raise InputError(
            "Several files are a forecast hub's rounds, and need --truth. Otherwise give one file."
        )
    levels = [_value(word.removesuffix("%")) for text in level or ["90"] for word in text.split(",")]
    timing: dict[str, Any] = {"ahead": ahead, "seasonal_period": seasonal_period}
    shares = quantiles and [_value(word) for word in quantiles.split(",")]
    own = _settings(settings or [], given) | timing
    request = Request.of_levels(levels, shares or None, (lower, upper), method or DEFAULT, **own)
    known = [name.strip() for name in covariates.split(",")] if covariates else []
    shape = Shape(known, pool, bool(cumulative), aggregates or [])
    paths = Files(files[0], out, history, state, plot, report)
    with compiling_announced(), slow_progress() as stage:
        lines, alerts = calibrate_file(paths, options, request, shape, stage)
    print("\n".join(lines))
    if alerts and fail_on_alert:
        raise typer.Exit(3)


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _settings(pairs: list[str], options: dict[str, Any]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals or key in (*options, "limits"):
            raise InputError(f"--set takes a setting of the method, as in --set lr=0.1, not {pair!r}.")
        settings[key] = _value(text)
    return settings
