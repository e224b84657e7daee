"""The report of the stack task: how well each scheme's held-out readings were predicted."""

from collections.abc import Iterator
from functools import partial

from trueband.report.parts import Exhibit, Record, Section
from trueband.tasks.stack.report import charts, figures
from trueband.tasks.stack.report.findings import data_table, headline, score_table, spread_table

__all__ = ["exhibits", "headline", "sections"]


def sections(result: Record) -> Iterator[Section]:
    yield charts.schemes_chart(result)
    yield charts.repeats_chart(result)
    yield score_table(result)
    for case in result["cases"]:
        yield charts.observed_chart(result, case)
        yield charts.site_chart(result, case)
    yield spread_table(result)
    yield data_table(result)


def exhibits(result: Record) -> Iterator[Exhibit]:
    yield Exhibit(("schemes",), partial(figures.schemes_figure, result), "Schemes side by side")
    yield Exhibit(("scores",), partial(score_table, result), "Table of scores")
    yield Exhibit(("repeats",), partial(spread_table, result), "Table of the spread over repeats")
    for case in result["cases"]:
        for name, make, title in (
            ("observed", partial(figures.observed_figure, result, case), "Observed and predicted"),
            ("sites", partial(figures.site_figure, result, case), "Map of the error by site"),
            ("base learners", partial(figures.base_figure, case), "The base learners' errors"),
            ("meta learners", partial(figures.meta_figure, result, case), "The meta-learners' errors"),
        ):
            yield Exhibit((case["scheme"], name), make, title)
