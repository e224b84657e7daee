"""The report of the online task: intervals issued step by step around a forecaster."""

from collections.abc import Iterator
from functools import partial

from trueband.report.parts import Exhibit, Record, Section
from trueband.tasks.online.report import cases, grids
from trueband.tasks.online.report.comparison import (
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
    if result["leaderboard"]:
        yield Exhibit(("leaderboard",), partial(leaderboard_table, result))
    by_series: dict[str, list[Record]] = {}
    for case in cases.drawable(result):
        by_series.setdefault(case["dataset"], []).append(case)
    wanted = comparisons(result) if by_series else []
    last = slice(-grids.ZOOM, None)
    for series, same_series in by_series.items():
        for comparison in wanted:
            yield Exhibit((series, comparison.name), partial(comparison_table, same_series, comparison))
        for case in same_series:
            folder = (series, case["forecaster"])
            yield Exhibit((*folder, "coverage"), partial(grids.coverage_grid, case))
            yield Exhibit((*folder, "bands"), partial(grids.band_grid, case))
            yield Exhibit((*folder, "bands zoomed"), partial(grids.band_grid, case, last))
            if case["score"] != "upper":  # there, the band already is the threshold
                yield Exhibit((*folder, "thresholds zoomed"), partial(grids.threshold_grid, case, last))
            for comparison in wanted:
                if can_compare(case, comparison):
                    yield Exhibit((*folder, comparison.name), partial(comparison_figure, case, comparison))
