"""The report of the online task: intervals issued step by step around a forecaster."""

from collections.abc import Iterator
from functools import partial

from trueband.report.parts import Exhibit, Record, Section
from trueband.tasks.online.report import cases, grids
from trueband.tasks.online.report.comparison import (
    ComparedRuns,
    can_compare,
    comparison_figure,
    comparison_table,
    comparisons,
)
from trueband.tasks.online.report.explorer import band_explorer
from trueband.tasks.online.report.standings import (
    headline,
    leaderboard_table,
    ratio_chart,
    run_table,
    width_chart,
)

__all__ = ["exhibits", "headline", "sections"]


def sections(result: Record) -> Iterator[Section]:
    if result["leaderboard"]:
        yield from filter(None, [ratio_chart(result), width_chart(result)])
        yield leaderboard_table(result)
    if cases.drawable(result):
        yield band_explorer(result)
    yield run_table(result)


def exhibits(result: Record) -> Iterator[Exhibit]:
    drawable = cases.drawable(result)
    wanted = comparisons(result) if drawable else []
    by_series: dict[str, list[Record]] = {}
    for case in drawable:
        by_series.setdefault(case["dataset"], []).append(case)
    for series, same_series in by_series.items():
        for case in same_series:
            yield from _case_figures(case, wanted)
        for comparison in wanted:
            table = partial(comparison_table, same_series, comparison)
            yield Exhibit((series, comparison.name), table, f"Table of {comparison.title}")
    if result["leaderboard"]:
        yield Exhibit(("leaderboard",), partial(leaderboard_table, result), "Leaderboard")


def _case_figures(case: Record, wanted: list[ComparedRuns]) -> Iterator[Exhibit]:
    folder, last = (case["dataset"], case["forecaster"]), slice(-grids.ZOOM, None)
    for comparison in wanted:
        if can_compare(case, comparison):
            figure = partial(comparison_figure, case, comparison)
            yield Exhibit((*folder, comparison.name), figure, f"Bands and coverage of {comparison.title}")
    for number, page in enumerate(grids.pages(case), 1):
        figures = [
            ("coverage", partial(grids.coverage_grid, page), "Every run's rolling coverage"),
            ("bands", partial(grids.band_grid, page), "Every run's band"),
            ("bands zoomed", partial(grids.band_grid, page, last), "Every run's band over the last steps"),
        ]
        if case["score"] != "upper":  # there, the band already is the threshold
            title = "Every run's upper bound less the forecast, over the last steps"
            figures.append(("thresholds zoomed", partial(grids.threshold_grid, page, last), title))
        suffix = f", page {number}" if number > 1 else ""
        yield from (Exhibit((*folder, name + suffix), make, title + suffix) for name, make, title in figures)
